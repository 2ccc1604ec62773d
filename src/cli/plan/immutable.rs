//! The well-known fields that no update can change. Only the API server knows them all.

use serde_json::Value;
use tidegate_model::base::object::text;

/// Each entry has some kinds, and the prefixes of the paths that are immutable in them.
const FIELDS: [(&[&str], &[&str]); 9] = [
    (&["Deployment", "DaemonSet", "ReplicaSet", "StatefulSet", "Job"], &["spec.selector"]),
    (&["StatefulSet"], &["spec.volumeClaimTemplates", "spec.serviceName", "spec.podManagementPolicy"]),
    (&["Job"], &["spec.template", "spec.completionMode"]),
    (&["Service"], &["spec.clusterIP", "spec.clusterIPs[0]"]),
    (&["PersistentVolumeClaim"], &["spec.storageClassName", "spec.accessModes", "spec.volumeMode", "spec.selector"]),
    (&["RoleBinding", "ClusterRoleBinding"], &["roleRef"]),
    (&["StorageClass"], &["provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"]),
    (&["Secret"], &["type"]),
    (&["CustomResourceDefinition"], &["spec.scope"]),
];

/// Whether the field at `path`, such as `spec.selector.matchLabels`, cannot be changed in the object `old`.
pub fn is_immutable(old: &Value, path: &str) -> bool {
    let is_below = |rest: &str| !rest.starts_with(char::is_alphanumeric);
    let starts = |parts: &[&str]| parts.iter().filter_map(|part| path.strip_prefix(part)).any(is_below);
    let kind = text(old, "/kind");
    FIELDS.iter().any(|(kinds, parts)| kinds.contains(&kind) && starts(parts))
        || (old["immutable"] == true && starts(&["data", "stringData", "binaryData", "immutable"]))
}
