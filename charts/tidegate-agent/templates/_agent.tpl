{{- /* The agent's part of the pod in _daemon.tpl. */}}

{{- /* The agent never prunes an object with this, so no bundle can cut a member off from the hub. */}}
{{- define "tidegate-agent.annotations" }}
tidegate.io/part-of-agent: "true"
{{- end }}

{{- /* For cluster-scoped objects. On a hub, `tidegate-agent` is the name of a ClusterRole of the controller's. */}}
{{- define "tidegate-agent.clusterWideName" -}}
tidegate-member-{{ .Release.Namespace }}
{{- end }}

{{- /* The bootstrap kubeconfig in base64, or nothing. `bootstrap` comes first, so that it can follow a token. */}}
{{- define "tidegate-agent.bootstrap" -}}
{{- .Values.bootstrap | b64enc | default (nospace .Values.bootstrapBase64) }}
{{- end }}

{{- define "tidegate-agent.args" }}
{{- $values := .root.Values }}
- --system-namespace={{ .root.Release.Namespace }}
- --bootstrap-kubeconfig=/etc/tidegate/bootstrap/kubeconfig
- --checkin-interval={{ $values.checkinInterval }}
{{- if $values.local }}
- --local
{{- end }}
{{- with $values.serviceAccountNamespace }}
- --service-account-namespace={{ . }}
{{- end }}
{{- with $values.defaultServiceAccount }}
- --default-service-account={{ . }}
{{- end }}
{{- if $values.besideFleet }}
- --beside-fleet
{{- end }}
{{- if ($values.sops).allowProgram }}
- --allow-sops-program
{{- range $values.sops.servers }}
- {{ print "--sops-server=" . | quote }}
{{- end }}
{{- end }}
{{- with $values.clusterName }}
- --cluster-name={{ . }}
{{- end }}
{{- range $key, $value := $values.labels }}
- {{ printf "--label=%s=%s" $key $value | quote }}
{{- end }}
{{- end }}

{{- define "tidegate-agent.env" }}{{ end }}

{{- /* Optional, since a registered agent needs it no more, and is upgraded without it. */}}
{{- define "tidegate-agent.files" }}
bootstrap:
  secret: {secretName: tidegate-agent-bootstrap, optional: true}
{{- end }}

{{- define "tidegate-agent.checksums" }}
{{- with include "tidegate-agent.bootstrap" .root }}
checksum/bootstrap: {{ sha256sum . | quote }}
{{- end }}
{{- end }}

{{- define "tidegate-agent.ports" }}{{ end }}
