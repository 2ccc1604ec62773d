{{- $controller := dict "root" . "daemon" "tidegate-controller" "name" "tidegate-controller" }}
{{- $clusterWide := merge (dict "clusterScoped" true) $controller -}}
# A server-side apply needs `patch`, and `create` if the object is new. Both are checked against its name.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "tidegate.metadata" $clusterWide }}
rules:
  # It follows what users declare.
  - apiGroups: [fleet.cattle.io]
    resources:
      - bundlenamespacemappings
      - clustergroups
      - clusters
      - gitreporestrictions
      - gitrepos
      - helmops
      - policies
      - schedules
    verbs: [list, watch]
  # It sets and removes its finalizers, passes a webhook on to the leader, and moves annotations to the audit trail.
  - apiGroups: [fleet.cattle.io]
    resources: [gitrepos, helmops, clusters]
    verbs: [patch]
  # It makes Bundles from git, and stores what they render as Contents.
  - apiGroups: [fleet.cattle.io]
    resources: [bundles, contents]
    verbs: [get, list, watch, create, patch, delete]
  # It keeps commits, says which each stage runs, and makes the Promotions through which people steer that.
  - apiGroups: [tidegate.io]
    resources: [sourcerevisions, assignments, promotions]
    verbs: [list, watch, create, delete, deletecollection]
  - apiGroups: [tidegate.io]
    resources: [assignments]
    verbs: [update]
  # It sends what Notifiers ask for, and keeps the audit trail.
  - apiGroups: [tidegate.io]
    resources: [notifiers, audittrails]
    verbs: [list, watch]
  - apiGroups: [tidegate.io]
    resources: [notifiers/status]
    verbs: [patch]
  - apiGroups: [tidegate.io]
    resources: [audittrails]
    verbs: [create, update]
  # It has the API server check the name in a request, and tries in a dry run that a false one is refused.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [tidegate-promotions, tidegate-audit]
    verbs: [create, patch]
  - apiGroups: [tidegate.io]
    resources: [promotions]
    verbs: [patch]
  # It marks the kept commits that a GitRepo's `verify` refuses.
  - apiGroups: [tidegate.io]
    resources: [sourcerevisions]
    verbs: [patch]
  # It writes what each agent is to deploy.
  - apiGroups: [fleet.cattle.io]
    resources: [bundledeployments]
    verbs: [list, watch, create, update, delete]
  # It ends tokens, and answers and ends the requests that are made with them. Those tokens may create requests.
  - apiGroups: [fleet.cattle.io]
    resources: [clusterregistrationtokens]
    verbs: [list, watch, delete]
  - apiGroups: [fleet.cattle.io]
    resources: [clusterregistrations]
    verbs: [get, list, watch, create, delete]
  # It makes the Clusters that enrol.
  - apiGroups: [fleet.cattle.io]
    resources: [clusters]
    verbs: [get, create]
  # It reports.
  - apiGroups: [fleet.cattle.io]
    resources:
      - bundles/status
      - clustergroups/status
      - clusterregistrations/status
      - clusterregistrationtokens/status
      - clusters/status
      - gitrepos/status
      - helmops/status
      - schedules/status
    verbs: [patch]
  # It announces a change of verdict.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]

  # It reads credentials and downstreamResources beside a GitRepo or Bundle, which may be in any namespace.
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, list, watch]
  # It stores values beside Bundles and deployments, under names made from their hashes, and its own content key.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, delete]

  # It makes the workspaces and a namespace for each Cluster, and matches namespaces for BundleNamespaceMappings.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch, create, patch, delete]
  # It makes three accounts for each Cluster, and one for each token. An agent that registers again deletes two.
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [agent, agent-renewal, agent-bootstrap, enrolment]
    verbs: [create, patch, delete]
  # It sees whether an agent has registered again, and which lasting token that one is offered.
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [agent, agent-renewal]
    verbs: [get]
  # It hands out bootstrap and enrolment tokens. An agent trades one token for the next.
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [agent, agent-renewal, agent-bootstrap, enrolment]
    verbs: [create]
  # It defines what those accounts may do.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [tidegate-agent, tidegate-agent-renewal, tidegate-agent-bootstrap, tidegate-content, tidegate-enrolment]
    verbs: [create, patch]
  # It grants and revokes that within the Cluster's namespace.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    resourceNames: [agent, agent-renewal, agent-bootstrap, enrolment]
    verbs: [create, patch, delete]
  # It lets each agent get Contents. These bindings are named after the Clusters, so no list of names can cover them.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    verbs: [create, patch, delete]
  # It makes the Lease that an agent renews.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [agent]
    verbs: [get, create, patch]
  # It follows the agents' heartbeats, and looks for the Lease of Fleet's controller.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]

  # Without `escalate` and `bind`, it can grant only what it holds. The next two are held for that reason.
  # An agent reads its deployments.
  - apiGroups: [fleet.cattle.io]
    resources: [bundledeployments]
    verbs: [get]
  # An agent reports on them.
  - apiGroups: [fleet.cattle.io]
    resources: [bundledeployments/status]
    verbs: [patch]

  # It waits for its CRDs, and must not take their removal for a request to delete workloads.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - assignments.tidegate.io
      - audittrails.tidegate.io
      - bundledeployments.fleet.cattle.io
      - bundlenamespacemappings.fleet.cattle.io
      - bundles.fleet.cattle.io
      - clustergroups.fleet.cattle.io
      - clusterregistrations.fleet.cattle.io
      - clusterregistrationtokens.fleet.cattle.io
      - clusters.fleet.cattle.io
      - contents.fleet.cattle.io
      - gitreporestrictions.fleet.cattle.io
      - gitrepos.fleet.cattle.io
      - helmops.fleet.cattle.io
      - notifiers.tidegate.io
      - policies.fleet.cattle.io
      - promotions.tidegate.io
      - schedules.fleet.cattle.io
      - sourcerevisions.tidegate.io
    verbs: [get]
  # It refuses to start where Fleet's controller runs.
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [fleet-controller]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "tidegate.metadata" $clusterWide }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tidegate-controller}
subjects:
  - {kind: ServiceAccount, name: tidegate-controller, namespace: {{ .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "tidegate.metadata" $controller }}
rules:
  # It elects a leader, for each shard.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "tidegate.metadata" $controller }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tidegate-controller}
subjects:
  - {kind: ServiceAccount, name: tidegate-controller, namespace: {{ .Release.Namespace }}}
