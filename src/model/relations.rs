//! How the hub's objects refer to each other, and the simplest facts about them.

use k8s_openapi::api::core::v1::Namespace;
use kube::core::PartialObjectMeta;
use kube::{Resource, ResourceExt};
use tidegate_api::{Bundle, Cluster, labels};

use crate::Key;
use crate::source::Source;

pub fn is_deleted(object: &impl Resource) -> bool {
    object.meta().deletion_timestamp.is_some()
}

/// A cluster that has never checked in is offline too.
pub fn is_offline(cluster: &Cluster) -> bool {
    cluster.status.as_ref().is_none_or(|status| status.agent.offline)
}

/// The GitRepo or the HelmOp that made a Bundle. See [`Source::repo`].
pub fn repo_of(bundle: &Bundle) -> Option<Key> {
    Source::of_bundle(bundle)?.repo()
}

/// The Cluster whose namespace on the hub this is.
pub fn cluster_of(namespace: &PartialObjectMeta<Namespace>) -> Option<Key> {
    let mark = |key| namespace.labels().get(key).or(namespace.annotations().get(key));
    Some(Key::new(mark(labels::CLUSTER_NAMESPACE)?, mark(labels::CLUSTER)?))
}
