{{- $agent := dict "root" . "daemon" "tidegate-agent" }}
{{- $named := merge (dict "name" "tidegate-agent") $agent }}
{{- include "tidegate.companions" $agent }}
{{- with include "tidegate-agent.bootstrap" . }}
---
apiVersion: v1
kind: Secret
{{ include "tidegate.metadata" (merge (dict "name" "tidegate-agent-bootstrap") $agent) }}
data:
  kubeconfig: {{ quote . }}
{{- end }}
{{- $class := "" }}
{{- with .Values.priorityClass }}
{{- if $.Values.priorityClassName }}
{{- fail "set priorityClass or priorityClassName, not both" }}
{{- end }}
{{- $class = include "tidegate-agent.clusterWideName" $ }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
{{ include "tidegate.metadata" (merge (dict "name" $class "clusterScoped" true) $agent) }}
description: For Tidegate's agent.
value: {{ int64 .value }}
preemptionPolicy: {{ .preemptionPolicy | default "PreemptLowerPriority" }}
{{- end }}
{{- with .Values.podDisruptionBudget }}
{{- if gt (len .) 1 }}
{{- fail "set podDisruptionBudget.minAvailable or podDisruptionBudget.maxUnavailable, not both" }}
{{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "tidegate.metadata" $named }}
spec:
  {{- /* Unquoted, so that "1" becomes the number that Kubernetes wants. */}}
  {{- range $field, $amount := . }}
  {{ $field }}: {{ $amount }}
  {{- end }}
  selector:
    matchLabels: {{- include "tidegate.selector" $agent | nindent 6 }}
{{- end }}
---
{{ include "tidegate.deployment" (merge (dict "priorityClassName" $class) $named) }}
