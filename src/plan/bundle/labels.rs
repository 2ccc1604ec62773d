//! The name and the labels of a deployment.

use kube::api::ObjectMeta;
use tidegate_api::labels;

use super::snapshot::{BundleSnapshot, ClusterState};

/// `content` and `commit` are those of the staged revision.
pub fn set(metadata: &mut ObjectMeta, snapshot: &BundleSnapshot, cluster: &ClusterState, content: &str, commit: &str) {
    let mut all = snapshot.labels().clone();
    all.retain(|key, _| is_inherited(key));
    let own = [
        (labels::BUNDLE_NAME, snapshot.key.name.as_str()),
        (labels::BUNDLE_NAMESPACE, &snapshot.key.namespace),
        (labels::CLUSTER, &cluster.key.name),
        (labels::CLUSTER_NAMESPACE, &cluster.key.namespace),
        (labels::MANAGED, "true"),
        (labels::CONTENT_NAME, content),
    ];
    all.extend(own.map(|(key, value)| (key.into(), value.into())));
    if !commit.is_empty() {
        all.insert(labels::COMMIT.into(), commit.into());
    }
    metadata.labels = Some(all);
    metadata.name = Some(snapshot.key.name.clone());
    metadata.namespace = Some(cluster.namespace.clone());
}

/// Which labels of a Bundle its deployments get, as in Fleet. The commit has a rule of its own.
fn is_inherited(key: &str) -> bool {
    let is_foreign = key.starts_with("kubectl.kubernetes.io/") || key.contains("cattle.io/");
    key != labels::COMMIT && (!is_foreign || key.starts_with("fleet.cattle.io/"))
}
