{{- if ne .Release.Namespace "tidegate-system" }}
{{- fail (printf "the controller runs in tidegate-system, not in %s; pass --namespace tidegate-system --create-namespace" .Release.Namespace) }}
{{- end }}
{{- $controller := dict "root" . "daemon" "tidegate-controller" }}
{{- include "tidegate.companions" $controller }}
{{- $image := .Values.agentImage | default (include "tidegate.image" .) }}
{{- $tag := regexFind ":[^/:@]+(@.+)?$" $image }}
---
# What `tidegate cluster add` needs to know.
apiVersion: v1
kind: ConfigMap
{{ include "tidegate.metadata" (merge (dict "name" "tidegate-join") $controller) }}
data:
  url: {{ quote .Values.hub.url }}
  ca.crt: {{ quote .Values.hub.ca }}
  repository: {{ trimSuffix $tag $image | quote }}
  tag: {{ trimPrefix ":" $tag | quote }}
{{- range $shard := prepend .Values.shards "" }}
{{- $suffix := empty $shard | ternary "" (print "-shard-" $shard) }}
{{- $one := merge (dict "shard" $shard) $controller }}
---
{{ include "tidegate.deployment" (merge (dict "name" (print "tidegate-controller" $suffix)) $one) }}
{{- if $.Values.webhook.enabled }}
{{- $service := $.Values.webhook.service }}
---
apiVersion: v1
kind: Service
{{ include "tidegate.metadata" (merge (dict "name" (print "tidegate-webhook" $suffix) "annotations" $service.annotations) $one) }}
spec:
  type: {{ $service.type }}
  selector: {{- include "tidegate.selector" $one | nindent 4 }}
  ports:
    - {name: http, port: {{ $service.port }}, targetPort: webhook}
{{- end }}
{{- end }}
