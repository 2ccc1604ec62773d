//! How the hub's objects refer to each other, and the simplest facts about them.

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

/// The Bundle of a deployment.
pub fn bundle_of(deployment: &impl Resource) -> Option<Key> {
    Some(Key::new(deployment.labels().get(labels::BUNDLE_NAMESPACE)?, &deployment.name_any()))
}

/// The Cluster that a deployment, a Lease or a cluster namespace is for.
pub fn cluster_of(object: &impl Resource) -> Option<Key> {
    let mark = |key| object.labels().get(key).or(object.annotations().get(key));
    Some(Key::new(mark(labels::CLUSTER_NAMESPACE)?, mark(labels::CLUSTER)?))
}
