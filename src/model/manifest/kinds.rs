//! What is known of Kubernetes' own kinds without asking a cluster.

use tidegate_api::ResourceKey;

const GROUPS: [&str; 22] = [
    "",
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "apiregistration.k8s.io",
    "apps",
    "authentication.k8s.io",
    "authorization.k8s.io",
    "autoscaling",
    "batch",
    "certificates.k8s.io",
    "coordination.k8s.io",
    "discovery.k8s.io",
    "events.k8s.io",
    "extensions",
    "flowcontrol.apiserver.k8s.io",
    "networking.k8s.io",
    "node.k8s.io",
    "policy",
    "rbac.authorization.k8s.io",
    "resource.k8s.io",
    "scheduling.k8s.io",
    "storage.k8s.io",
];

const CLUSTER_SCOPED: &str = "APIService CSIDriver CSINode CertificateSigningRequest ClusterRole ClusterRoleBinding \
    ClusterTrustBundle CustomResourceDefinition DeviceClass FlowSchema IPAddress IngressClass MutatingAdmissionPolicy \
    MutatingAdmissionPolicyBinding MutatingWebhookConfiguration Namespace Node PersistentVolume PodSecurityPolicy \
    PriorityClass PriorityLevelConfiguration ResourceSlice RuntimeClass ServiceCIDR StorageClass \
    ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration VolumeAttachment \
    VolumeAttributesClass";

/// Kinds that others depend on come first. `*` stands for every other kind. Admission webhooks and policies come last,
/// so that they cannot block the objects that serve them.
const APPLY_ORDER: &str = "CustomResourceDefinition Namespace PriorityClass RuntimeClass StorageClass IngressClass \
    NetworkPolicy ResourceQuota LimitRange PodDisruptionBudget ServiceAccount ClusterRole ClusterRoleBinding Role \
    RoleBinding Secret ConfigMap PersistentVolume PersistentVolumeClaim Service DaemonSet Pod ReplicationController \
    ReplicaSet Deployment StatefulSet HorizontalPodAutoscaler Job CronJob Ingress * APIService \
    ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding MutatingWebhookConfiguration \
    ValidatingWebhookConfiguration";

fn is_built_in(key: &ResourceKey) -> bool {
    !key.api_version.is_empty() && !key.kind.is_empty() && GROUPS.contains(&key.group())
}

/// Whether this kind takes a strategic merge patch. As in Fleet, the rest take a JSON merge patch.
pub fn has_merge_keys(key: &ResourceKey) -> bool {
    is_built_in(key) && !matches!(key.group(), "apiextensions.k8s.io" | "apiregistration.k8s.io")
}

/// `None` for a kind that is not built in.
pub fn is_namespaced(key: &ResourceKey) -> Option<bool> {
    is_built_in(key).then(|| !CLUSTER_SCOPED.split(' ').any(|kind| kind == key.kind))
}

/// Objects are applied by rising rank, and deleted by falling rank.
pub fn apply_rank(key: &ResourceKey) -> usize {
    let rank = |wanted: &str| APPLY_ORDER.split(' ').position(|kind| kind == wanted);
    rank(&key.kind).filter(|_| is_built_in(key)).or_else(|| rank("*")).unwrap_or_default()
}
