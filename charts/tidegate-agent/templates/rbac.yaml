{{- $name := include "tidegate-agent.clusterWideName" . }}
{{- $clusterWide := dict "root" . "daemon" "tidegate-agent" "name" $name "clusterScoped" true -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "tidegate.metadata" $clusterWide }}
# A bundle may hold any object, and a role in it any rule. A bundle's `serviceAccount` narrows this.
rules:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: ["*"]
  - nonResourceURLs: ["*"]
    verbs: ["*"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "tidegate.metadata" $clusterWide }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: tidegate-agent, namespace: {{ quote .Release.Namespace }}}
