{{- /* The controller's part of the pod in _daemon.tpl. */}}

{{- define "tidegate-controller.annotations" }}{{ end }}

{{- define "tidegate-controller.args" }}
{{- $values := .root.Values }}
- --no-local-repositories
- --git-timeout={{ $values.gitTimeout }}
{{- if $values.allowRemoteBases }}
- --allow-remote-bases
{{- end }}
{{- range $values.allowedLocalAddresses }}
- {{ print "--allow-local-address=" . | quote }}
{{- end }}
{{- range $values.allowedHosts }}
- {{ print "--allow-host=" . | quote }}
{{- end }}
{{- with ($values.dashboard).url }}
- {{ print "--dashboard-url=" . | quote }}
{{- end }}
{{- if ($values.sops).allowProgram }}
- --allow-sops-program
{{- range $values.sops.servers }}
- {{ print "--sops-server=" . | quote }}
{{- end }}
{{- end }}
{{- range $values.allowedCredentialHelpers }}
- {{ print "--allow-credential-helper=" . | quote }}
{{- end }}
{{- if $values.webhook.enabled }}
- --webhook-listen={{ $values.listenAddress }}:{{ $values.webhook.port }}
{{- end }}
{{- if $values.monitoring.deploymentMetrics }}
- --deployment-metrics
{{- end }}
{{- with .shard }}
- --shard={{ . }}
{{- end }}
{{- with $values.hub.url }}
- {{ print "--hub-url=" . | quote }}
{{- end }}
{{- if $values.hub.ca }}
- --hub-ca-file=/etc/tidegate/hub/ca.crt
{{- end }}
{{- end }}

{{- define "tidegate-controller.env" }}
TIDEGATE_AGENT_IMAGE: {{ .root.Values.agentImage | default (include "tidegate.image" .root) | quote }}
{{- end }}

{{- define "tidegate-controller.files" }}
{{- if .root.Values.hub.ca }}
hub:
  configMap: {name: tidegate-join}
{{- end }}
{{- end }}

{{- define "tidegate-controller.checksums" }}
{{- with .root.Values.hub.ca }}
checksum/hub-ca: {{ sha256sum . | quote }}
{{- end }}
{{- end }}

{{- define "tidegate-controller.ports" }}
{{- if .root.Values.webhook.enabled }}
{{ include "tidegate.port" (list "webhook" .root.Values.webhook.port "") }}
{{- end }}
{{- end }}
