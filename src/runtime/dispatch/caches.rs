//! The hub's objects, and how they refer to each other. The CLI fills only those that it needs.

use std::sync::Arc;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use tidegate_api::{
    Bundle, BundleNamespaceMapping, Cluster, ClusterGroup, ClusterRegistration, ClusterRegistrationToken, Content,
    GitRepo, GitRepoRestriction, Policy, Schedule, labels,
};
use tidegate_model::Key;
use tidegate_model::relations::{bundle_of, is_deleted};
use tidegate_model::targeting::ClusterFacts;
use tidegate_model::targeting::policy::Rules;

use super::{Deployment, StatusIndex};
use crate::Store;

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
    pub reports: StatusIndex,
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
        all.retain(|deployment| bundle_of(&**deployment).as_ref() == Some(bundle));
        all
    }

    pub fn bundles_of(&self, repo: &Key) -> Vec<Arc<Bundle>> {
        let mut bundles = self.bundles.in_namespace(&repo.namespace);
        bundles.retain(|bundle| bundle.labels().get(labels::REPO_NAME) == Some(&repo.name));
        bundles
    }
}
