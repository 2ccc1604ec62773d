//! The name and the labels of a deployment.

use std::collections::BTreeMap;
use std::sync::Arc;

use tidegate_api::labels;

use super::deployment::Deployment;
use super::snapshot::{BundleSnapshot, ClusterState};

/// `content` and `commit` are those of the staged revision.
pub fn set(
    deployment: &mut Deployment,
    snapshot: &BundleSnapshot,
    cluster: &ClusterState,
    content: &str,
    commit: &str,
) {
    let inherited = snapshot.labels().iter().filter(|(key, _)| is_inherited(key));
    let mut all: BTreeMap<&str, &str> = inherited.map(|(key, value)| (key.as_str(), value.as_str())).collect();
    all.extend([
        (labels::BUNDLE_NAME, snapshot.key.name.as_str()),
        (labels::BUNDLE_NAMESPACE, &snapshot.key.namespace),
        (labels::CLUSTER_NAMESPACE, &cluster.key.namespace),
        (labels::MANAGED, "true"),
        (labels::CONTENT_NAME, content),
    ]);
    if !commit.is_empty() {
        all.insert(labels::COMMIT, commit);
    }
    let present = deployment.shared_labels.iter().map(|(key, value)| (key.as_str(), value.as_str()));
    if present.ne(all.iter().map(|(key, value)| (*key, *value))) {
        deployment.shared_labels = Arc::new(all.into_iter().map(|(key, value)| (key.into(), value.into())).collect());
    }
    deployment.cluster_name = Some(cluster.key.name.clone());
    deployment.metadata.name = Some(snapshot.key.name.clone());
    deployment.metadata.namespace = Some(cluster.namespace.clone());
}

/// Which labels of a Bundle its deployments get, as in Fleet. The commit and the cluster have rules of their own.
fn is_inherited(key: &str) -> bool {
    let is_foreign = key.starts_with("kubectl.kubernetes.io/") || key.contains("cattle.io/");
    key != labels::COMMIT && key != labels::CLUSTER && (!is_foreign || key.starts_with("fleet.cattle.io/"))
}
