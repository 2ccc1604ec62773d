{{- $role := dict "root" . "daemon" "tidegate-controller" "name" "tidegate-viewer" "clusterScoped" true -}}
# What `tidegate status`, `why`, `wait`, `audit` and `ui` need. It is bound to nobody.
# It leaves out Secrets and Contents, which hold the repositories' files, and registrations, which hold tokens.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "tidegate.metadata" $role }}
rules:
  - apiGroups: [fleet.cattle.io]
    resources:
      - bundledeployments
      - bundlenamespacemappings
      - bundles
      - clustergroups
      - clusters
      - gitreporestrictions
      - gitrepos
      - helmops
      - policies
      - schedules
    verbs: [get, list, watch]
  - apiGroups: [tidegate.io]
    resources: [assignments, audittrails, notifiers, promotions, sourcerevisions]
    verbs: [get, list, watch]
  # A BundleNamespaceMapping selects namespaces by their labels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # The dashboard shows when an agent was last heard, and whether the controller runs.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [agent, tidegate-controller]
    verbs: [get]
