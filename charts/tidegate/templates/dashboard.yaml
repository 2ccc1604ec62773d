{{- define "tidegate-dashboard.annotations" }}{{ end }}
{{- define "tidegate-dashboard.env" }}{{ end }}

{{- if (.Values.dashboard).enabled }}
{{- $values := .Values.dashboard }}
{{- $oidc := $values.oidc }}
{{- if not (and $oidc.issuer $oidc.clientID) }}
{{- fail "the dashboard needs sign-in; set dashboard.oidc.issuer and dashboard.oidc.clientID" }}
{{- end }}
{{- $own := dict "root" . "daemon" "tidegate-dashboard" "name" "tidegate-dashboard" }}
{{- /* The rest of `env` is the controller's, and may have its credentials. */}}
{{- $env := list }}
{{- range .Values.env }}
{{- if hasSuffix "_PROXY" (upper .name) }}{{ $env = append $env . }}{{ end }}
{{- end }}
{{- with $oidc.secretName }}
{{- $env = append $env (dict "name" "TIDEGATE_OIDC_CLIENT_SECRET" "valueFrom" (dict "secretKeyRef" (dict "name" . "key" "clientSecret"))) }}
{{- end }}
{{- $withEnv := dict "daemon" "tidegate-dashboard" "root" (dict "Values" (set (deepCopy .Values) "env" $env)) }}
apiVersion: apps/v1
kind: Deployment
{{ include "tidegate.metadata" $own }}
spec:
  # Sessions are in its memory, so there is never more than one pod.
  replicas: 1
  strategy: {type: Recreate}
  revisionHistoryLimit: 2
  selector:
    matchLabels: {{- include "tidegate.selector" $own | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "tidegate.selector" $own | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- merge (dict "checksum/ca" (sha256sum .Values.extraCACertificates)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: tidegate-dashboard
      {{- include "tidegate.podSettings" $own | nindent 6 }}
      containers:
        - name: dashboard
          image: {{ include "tidegate.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [tidegate, ui]
          args:
            - --listen={{ .Values.listenAddress }}:{{ $values.port }}
            - --session-lifetime={{ $values.sessionLifetime }}
            {{- $flags := dict "public-url" $values.url "oidc-issuer" $oidc.issuer "oidc-client-id" $oidc.clientID }}
            {{- $flags = merge $flags (dict "oidc-username-claim" $oidc.usernameClaim "oidc-username-prefix" $oidc.usernamePrefix) }}
            {{- $flags = merge $flags (dict "oidc-groups-claim" $oidc.groupsClaim "oidc-groups-prefix" $oidc.groupsPrefix) }}
            {{- range $flag, $value := $flags }}
            {{- if $value }}
            - {{ print "--" $flag "=" $value | quote }}
            {{- end }}
            {{- end }}
            {{- range $oidc.scopes }}
            - {{ print "--oidc-scope=" . | quote }}
            {{- end }}
          env: {{- include "tidegate.env" $withEnv | fromYamlArray | toYaml | nindent 12 }}
          ports:
            - {name: http, containerPort: {{ $values.port }}}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml $values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.extraCACertificates }}
            - {name: ca, mountPath: /etc/tidegate/ca, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if .Values.extraCACertificates }}
        - {name: ca, configMap: {name: tidegate-controller-ca}}
        {{- end }}
---
apiVersion: v1
kind: Service
{{ include "tidegate.metadata" (merge (dict "annotations" $values.service.annotations) $own) }}
spec:
  type: {{ $values.service.type }}
  selector: {{- include "tidegate.selector" $own | nindent 4 }}
  ports:
    - {name: http, port: {{ $values.service.port }}, targetPort: http}
{{- end }}
