//! The hub's objects, and how they refer to each other. The CLI fills only those that it needs.

use std::sync::Arc;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use kube::core::PartialObjectMeta;
use kube::{Resource, ResourceExt};

use super::{Accounts, Deployment};
use crate::api::{
    Bundle, BundleNamespaceMapping, Cluster, ClusterGroup, ClusterRegistration, ClusterRegistrationToken, Content,
    GitRepo, GitRepoRestriction, Policy, Schedule, labels,
};
use crate::runtime::{Key, Store};
use crate::targeting::ClusterFacts;
use crate::targeting::policy::Rules;

#[derive(Default)]
pub struct Caches {
    pub gitrepos: Store<GitRepo>,
    pub bundles: Store<Bundle>,
    pub deployments: Store<Deployment>,
    pub contents: Store<PartialObjectMeta<Content>>,
    pub secrets: Store<PartialObjectMeta<Secret>>,
    pub config_maps: Store<PartialObjectMeta<ConfigMap>>,
    pub clusters: Store<Cluster>,
    pub groups: Store<ClusterGroup>,
    pub mappings: Store<BundleNamespaceMapping>,
    pub namespaces: Store<PartialObjectMeta<Namespace>>,
    pub leases: Store<Lease>,
    pub schedules: Store<Schedule>,
    pub tokens: Store<ClusterRegistrationToken>,
    pub registrations: Store<ClusterRegistration>,
    pub restrictions: Store<GitRepoRestriction>,
    pub policies: Store<Policy>,
    pub accounts: Accounts,
}

impl Caches {
    pub fn rules(&self, namespace: &str) -> Rules {
        let (restrictions, policies) =
            (self.restrictions.in_namespace(namespace), self.policies.in_namespace(namespace));
        Rules::new(
            &restrictions.iter().map(|restriction| &restriction.spec).collect::<Vec<_>>(),
            &policies.iter().map(|policy| &policy.spec).collect::<Vec<_>>(),
        )
    }

    /// The Clusters of a namespace that are not being deleted, each with what targeting sees of it.
    pub fn members(&self, namespace: &str) -> Vec<(Arc<Cluster>, ClusterFacts)> {
        let groups = self.groups.in_namespace(namespace);
        let with_facts = |cluster: Arc<Cluster>| {
            let facts = ClusterFacts::new(&cluster.name_any(), cluster.labels(), groups.iter().map(Arc::as_ref));
            (cluster, facts)
        };
        self.clusters
            .in_namespace(namespace)
            .into_iter()
            .filter(|cluster| !is_deleted(&**cluster))
            .map(with_facts)
            .collect()
    }

    pub fn facts_of(&self, cluster: &Cluster) -> ClusterFacts {
        let groups = self.groups.in_namespace(&cluster.namespace().unwrap_or_default());
        ClusterFacts::new(&cluster.name_any(), cluster.labels(), groups.iter().map(Arc::as_ref))
    }

    pub fn deployments_of(&self, bundle: &Key) -> Vec<Arc<Deployment>> {
        let mut all = self.deployments.named(&bundle.name);
        all.retain(|deployment| bundle_of(deployment).as_ref() == Some(bundle));
        all
    }

    pub fn bundles_of(&self, repo: &Key) -> Vec<Arc<Bundle>> {
        let mut bundles = self.bundles.in_namespace(&repo.namespace);
        bundles.retain(|bundle| bundle.labels().get(labels::REPO_NAME) == Some(&repo.name));
        bundles
    }
}

pub fn is_deleted(object: &impl Resource) -> bool {
    object.meta().deletion_timestamp.is_some()
}

/// So is one that has never checked in.
pub fn is_offline(cluster: &Cluster) -> bool {
    cluster.status.as_ref().is_none_or(|status| status.agent.offline)
}

/// The GitRepo that made a Bundle.
pub fn repo_of(bundle: &Bundle) -> Option<Key> {
    Some(Key::new(&bundle.namespace()?, bundle.labels().get(labels::REPO_NAME)?))
}

/// The Bundle of a deployment.
pub fn bundle_of(deployment: &Deployment) -> Option<Key> {
    Some(Key::new(deployment.labels().get(labels::BUNDLE_NAMESPACE)?, &deployment.name_any()))
}

/// The Cluster that a deployment, a Lease or a cluster namespace is for.
pub fn cluster_of(object: &impl Resource) -> Option<Key> {
    let mark = |key| object.labels().get(key).or(object.annotations().get(key));
    Some(Key::new(mark(labels::CLUSTER_NAMESPACE)?, mark(labels::CLUSTER)?))
}

/// The namespace of a deployment's Bundle, and the GitRepo or the `tidegate apply` that made it.
pub fn source_of(deployment: &impl ResourceExt) -> [Option<&String>; 3] {
    [labels::BUNDLE_NAMESPACE, labels::REPO_NAME, labels::APPLIED_AS].map(|label| deployment.labels().get(label))
}
