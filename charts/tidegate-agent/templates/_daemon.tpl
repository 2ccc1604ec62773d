{{- /*
What the charts tidegate and tidegate-agent share. The file is in the agent's chart, which users copy as a lone folder,
and the hub's chart links to it. Each chart defines for itself, under the daemon's name:

  <daemon>.annotations   the annotations of every object
  <daemon>.args          the daemon's own flags
  <daemon>.env           its own environment
  <daemon>.files         its own volumes, as a map of folder names under /etc/tidegate to volume sources
  <daemon>.checksums     what it reads only when it starts
  <daemon>.ports         its own ports

The templates here take a dict of `root`, `daemon` (the program's name), `name` (the object's) and, optionally, `shard`.
*/}}

{{- define "tidegate.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "tidegate.selector" -}}
app.kubernetes.io/name: {{ .daemon }}
app.kubernetes.io/component: {{ empty .shard | ternary "main" (printf "shard-%s" .shard) }}
{{- end }}

{{- /* With `clusterScoped`, it names no namespace. `labels` adds labels. */}}
{{- define "tidegate.metadata" -}}
metadata:
  name: {{ .name }}
  {{- if not .clusterScoped }}
  namespace: {{ .root.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- $own := dict "app.kubernetes.io/name" .daemon "app.kubernetes.io/part-of" "tidegate" }}
    {{- $_ := set $own "app.kubernetes.io/instance" .root.Release.Name }}
    {{- $_ := set $own "app.kubernetes.io/managed-by" .root.Release.Service }}
    {{- merge $own (.labels | default dict) | toYaml | nindent 4 }}
  {{- with merge (include (print .daemon ".annotations") . | fromYaml) (.annotations | default dict) }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- define "tidegate.hasMetricsService" -}}
{{ if or .Values.metrics.service .Values.metrics.serviceMonitor.enabled }}true{{ end }}
{{- end }}

{{- /*
On the host's network, the old pod and the new would want the same ports. So each version of the pod listens on a
loopback address of its own, made from its hash. As `hostIP`, that also tells the scheduler which pods can share a node.
*/}}
{{- define "tidegate.deployment" -}}
{{- $values := .root.Values }}
{{- $loopback := "" }}
{{- if $values.hostNetwork }}
{{- $hash := include "tidegate.pod" . | adler32sum | int64 }}
{{- $loopback = printf "127.%d.%d.%d" (mod (div $hash 64516) 127 | add 1) (mod (div $hash 254) 254 | add 1) (mod $hash 254 | add 1) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
{{ include "tidegate.metadata" . }}
spec:
  replicas: {{ $values.replicas }}
  revisionHistoryLimit: 2
  # The old pod works on until the new one has stayed ready for a while.
  minReadySeconds: 5
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "tidegate.selector" . | nindent 6 }}
  template: {{- include "tidegate.pod" (merge (dict "loopback" $loopback) .) | nindent 4 }}
{{- end }}

{{- /* Where and as whom a pod runs. */}}
{{- define "tidegate.podSettings" -}}
{{- $values := .root.Values -}}
enableServiceLinks: false
{{- if $values.hostNetwork }}
hostNetwork: true
{{- end }}
{{- with .priorityClassName | default $values.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- range $field := list "dnsPolicy" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
{{- with get $values $field }}
{{ $field }}: {{- toYaml . | nindent 4 }}
{{- end }}
{{- end }}
securityContext:
  runAsNonRoot: true
  {{- with $values.runAsUser }}
  runAsUser: {{ int64 . }}
  runAsGroup: {{ int64 . }}
  {{- end }}
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "tidegate.pod" -}}
{{- $values := .root.Values }}
{{- $metricsLoopback := include "tidegate.hasMetricsService" .root | empty | ternary .loopback "" }}
{{- $files := include (print .daemon ".files") . | fromYaml }}
{{- $checksums := include (print .daemon ".checksums") . | fromYaml }}
{{- with $values.extraCACertificates }}
{{- $_ := set $files "ca" (dict "configMap" (dict "name" (print $.daemon "-ca"))) }}
{{- $_ := set $checksums "checksum/ca" (sha256sum .) }}
{{- end -}}
metadata:
  labels: {{- merge (include "tidegate.selector" . | fromYaml) $values.podLabels | toYaml | nindent 4 }}
  {{- with merge $checksums $values.podAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: {{ .daemon }}
  {{- include "tidegate.podSettings" . | nindent 2 }}
  containers:
    - name: {{ trimPrefix "tidegate-" .daemon }}
      image: {{ include "tidegate.image" .root | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      command: [{{ .daemon }}]
      args:
        - --leader-elect
        - --probe-listen={{ .loopback | default $values.listenAddress }}:{{ $values.probes.port }}
        - --metrics-listen={{ $metricsLoopback | default $values.listenAddress }}:{{ $values.metrics.port }}
        - --log-format={{ $values.logFormat }}
        {{- include (print .daemon ".args") . | trim | nindent 8 }}
      env: {{- include "tidegate.env" . | fromYamlArray | toYaml | nindent 8 }}
      ports:
        {{- include "tidegate.port" (list "probes" $values.probes.port .loopback) | nindent 8 }}
        {{- include "tidegate.port" (list "metrics" $values.metrics.port $metricsLoopback) | nindent 8 }}
        {{- with include (print .daemon ".ports") . | trim }}
        {{- . | nindent 8 }}
        {{- end }}
      livenessProbe:
        httpGet: {path: /healthz, port: probes{{ with .loopback }}, host: {{ . }}{{ end }}}
        periodSeconds: 10
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /readyz, port: probes{{ with .loopback }}, host: {{ . }}{{ end }}}
        periodSeconds: 5
        timeoutSeconds: 5
      resources: {{- toYaml $values.resources | nindent 8 }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- range $name, $_ := $files }}
        - {name: {{ $name }}, mountPath: /etc/tidegate/{{ $name }}, readOnly: true}
        {{- end }}
  volumes:
    - {name: tmp, emptyDir: {}}
    {{- range $name, $source := $files }}
    - name: {{ $name }}
      {{- toYaml $source | nindent 6 }}
    {{- end }}
{{- end }}

{{- /* Takes a name, a port, and a loopback address or nothing. */}}
{{- define "tidegate.port" -}}
- name: {{ index . 0 }}
  containerPort: {{ index . 1 }}
  {{- with index . 2 }}
  hostIP: {{ . }}
  hostPort: {{ index $ 1 }}
  {{- end }}
{{- end }}

{{- /* A variable in `env` replaces the chart's, since server-side apply refuses a name that is there twice. */}}
{{- define "tidegate.env" -}}
{{- $values := .root.Values }}
{{- $own := include (print .daemon ".env") . | fromYaml }}
{{- with $values.proxy.http }}{{ $_ := set $own "HTTP_PROXY" . }}{{ end }}
{{- with $values.proxy.https }}{{ $_ := set $own "HTTPS_PROXY" . }}{{ end }}
{{- $proxied := or $values.proxy.http $values.proxy.https $values.proxy.noProxy }}
{{- range $values.env }}
{{- $proxied = or $proxied (has (upper .name) (list "HTTP_PROXY" "HTTPS_PROXY")) }}
{{- end }}
{{- if $proxied }}
{{- /* Pods reach their API server by an IP address that only the kubelet knows. An empty entry is an error to kube. */}}
{{- $local := list "$(KUBERNETES_SERVICE_HOST)" "localhost" "127.0.0.1" ".svc" ".cluster.local" }}
{{- $direct := regexSplit "[,\\s]+" $values.proxy.noProxy -1 | compact | concat $local | uniq }}
{{- $_ := set $own "NO_PROXY" (has "*" $direct | ternary "*" (join "," $direct)) }}
{{- end }}
{{- /* rustls and Go read both of these. A list of folders would not do: git2 resets a variable that is not one path. */}}
{{- if $values.extraCACertificates }}
{{- $_ := set $own "SSL_CERT_FILE" "/etc/ssl/certs/ca-certificates.crt" }}
{{- $_ := set $own "SSL_CERT_DIR" "/etc/tidegate/ca" }}
{{- end }}
{{- range $values.env }}{{ $_ := unset $own .name }}{{ end }}
{{- $all := list (dict "name" "TIDEGATE_POD_UID" "valueFrom" (dict "fieldRef" (dict "apiVersion" "v1" "fieldPath" "metadata.uid"))) }}
{{- range $name, $value := $own }}{{ $all = append $all (dict "name" $name "value" $value) }}{{ end }}
{{- concat $all $values.env | toYaml }}
{{- end }}

{{- /* The objects that go with a daemon, other than its Deployments and its rights. */}}
{{- define "tidegate.companions" -}}
{{- $values := .root.Values -}}
apiVersion: v1
kind: ServiceAccount
{{ include "tidegate.metadata" (merge (dict "name" .daemon) .) }}
{{- with $values.extraCACertificates }}
---
apiVersion: v1
kind: ConfigMap
{{ include "tidegate.metadata" (merge (dict "name" (print $.daemon "-ca")) $) }}
data:
  extra.crt: {{ quote . }}
{{- end }}
{{- $metrics := merge (dict "name" (print .daemon "-metrics")) . }}
{{- if include "tidegate.hasMetricsService" .root }}
---
apiVersion: v1
kind: Service
{{ include "tidegate.metadata" (merge (dict "labels" (dict "app.kubernetes.io/component" "metrics")) $metrics) }}
spec:
  # Each pod has figures of its own, and those of one that is not ready matter most.
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: {{ .daemon }}
  ports:
    - {name: metrics, port: {{ $values.metrics.port }}, targetPort: metrics}
{{- end }}
{{- if $values.metrics.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "tidegate.metadata" (merge (dict "labels" $values.metrics.serviceMonitor.labels) $metrics) }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ .daemon }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: metrics
      # A series about an object in another namespace keeps its own `namespace` label.
      honorLabels: true
      {{- with $values.metrics.serviceMonitor.interval }}
      interval: {{ . }}
      {{- end }}
{{- end }}
{{- end }}
