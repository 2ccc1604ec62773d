{{- if (.Values.dashboard).enabled }}
{{- $own := dict "root" . "daemon" "tidegate-dashboard" "name" "tidegate-dashboard" -}}
apiVersion: v1
kind: ServiceAccount
{{ include "tidegate.metadata" $own }}
---
# What it needs beside tidegate-viewer. It impersonates nobody, so it can never do more than this.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "tidegate.metadata" (merge (dict "clusterScoped" true) $own) }}
rules:
  # It asks what each person may see and do.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # It carries out their actions.
  - apiGroups: [fleet.cattle.io]
    resources: [bundles, clusters, gitrepos, helmops]
    verbs: [patch]
  - apiGroups: [tidegate.io]
    resources: [promotions]
    verbs: [patch]
  # It may name them in the audit trail.
  - apiGroups: [tidegate.io]
    resources: [audittrails]
    verbs: [vouch]
  {{- if .Values.dashboard.previewObjects }}
  # It renders what an action would change.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  - apiGroups: [fleet.cattle.io]
    resources: [contents]
    verbs: [get]
  {{- end }}
{{- range $name, $role := dict "tidegate-dashboard" "tidegate-dashboard" "tidegate-dashboard-viewer" "tidegate-viewer" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "tidegate.metadata" (merge (dict "clusterScoped" true "name" $name) $own) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects:
  - {kind: ServiceAccount, name: tidegate-dashboard, namespace: {{ $.Release.Namespace }}}
{{- end }}
{{- end }}
