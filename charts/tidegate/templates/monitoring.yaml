{{- $controller := dict "root" . "daemon" "tidegate-controller" }}
{{- with .Values.monitoring.alerts }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "tidegate.metadata" (merge (dict "name" "tidegate" "labels" .labels) $controller) }}
spec: {{- $.Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "tidegate.metadata" (merge (dict "name" "tidegate-dashboard" "labels" .labels) $controller) }}
data:
  tidegate.json: {{ $.Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
{{- end }}
