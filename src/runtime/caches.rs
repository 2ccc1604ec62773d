//! The caches of the hub's objects, and the lookups across them. The CLI fills only those that it needs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use parking_lot::{Mutex, RwLock};
use tidegate_api::{
    Assignment, AuditTrail, Bundle, BundleNamespaceMapping, Cluster, ClusterGroup, ClusterRegistration,
    ClusterRegistrationToken, Content, GitRepo, GitRepoRestriction, HelmOp, Notifier, Policy, Promotion, Schedule,
    SourceRevision,
};
use tidegate_model::Key;
use tidegate_model::relations::{is_deleted, repo_of};
use tidegate_model::source::{Source, SourceObject};
use tidegate_model::targeting::ClusterFacts;
use tidegate_model::targeting::policy::Rules;
use tidegate_plan::bundle::{BundleReport, Deployment, Version};
use tidegate_plan::promotion::{Layout, Revisions};

use crate::store::Store;

/// The controller fills each store in `wake::follow`, and waits for it in `Hub::is_current`.
#[derive(Default)]
pub struct Caches {
    pub gitrepos: Store<GitRepo>,
    pub helmops: Store<HelmOp>,
    pub bundles: Store<Bundle>,
    pub deployments: Store<Deployment>,
    /// The namespaces of Clusters whose deployments are left out, as only other shards have anything there.
    pub unwatched: RwLock<BTreeSet<String>>,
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
    pub revisions: Store<SourceRevision>,
    pub assignments: Store<Assignment>,
    pub promotions: Store<Promotion>,
    pub notifiers: Store<Notifier>,
    pub trails: Store<AuditTrail>,
    pub reports: StatusIndex,
    /// Is incremented whenever an input of targeting changes, other than a Bundle.
    pub fleet_epoch: AtomicU64,
    /// By GitRepo, its stages as they were last worked out.
    pub layouts: Mutex<BTreeMap<Key, (LayoutInputs, Arc<Layout>)>>,
}

/// All that a GitRepo's [`Layout`] depends on.
#[derive(PartialEq)]
pub struct LayoutInputs {
    pub epoch: u64,
    pub repo: Version,
    /// Its `resourceVersion`.
    pub assignment: Option<String>,
    pub revisions: Vec<String>,
}

impl Caches {
    /// The GitRepo or the HelmOp with this key, as [`Source::repo`] gives it. If a GitRepo's name is a HelmOp's key, the
    /// older of the two keeps that.
    pub fn source(&self, key: &Key) -> Option<SourceObject> {
        let all = Source::candidates(key).into_iter().filter(|source| source.repo().as_ref() == Some(key));
        all.filter_map(|source| self.object_of(&source)).min_by_key(|found| found.meta().creation_timestamp.clone())
    }

    /// The source that a user means by a name.
    pub fn source_named(&self, named: &Key) -> Option<SourceObject> {
        self.source(named).or_else(|| self.object_of(&Source::HelmOp(named.clone())))
    }

    pub fn source_of(&self, bundle: &Bundle) -> Option<SourceObject> {
        self.object_of(&Source::of_bundle(bundle)?)
    }

    fn object_of(&self, source: &Source) -> Option<SourceObject> {
        match source {
            Source::GitRepo(key) => self.gitrepos.get(key).map(SourceObject::GitRepo),
            Source::HelmOp(key) => self.helmops.get(key).map(SourceObject::HelmOp),
            Source::Applied(_) => None,
        }
    }

    pub fn sources_in(&self, namespace: &str) -> Vec<SourceObject> {
        let gitrepos = self.gitrepos.in_namespace(namespace).into_iter().map(SourceObject::GitRepo);
        gitrepos.chain(self.helmops.in_namespace(namespace).into_iter().map(SourceObject::HelmOp)).collect()
    }

    /// The tenant rules of a namespace.
    pub fn rules(&self, namespace: &str) -> Rules {
        let restrictions = self.restrictions.in_namespace(namespace);
        let policies = self.policies.in_namespace(namespace);
        Rules::new(
            &restrictions.iter().map(|restriction| &restriction.spec).collect::<Vec<_>>(),
            &policies.iter().map(|policy| &policy.spec).collect::<Vec<_>>(),
        )
    }

    /// The Clusters of a namespace that are not being deleted, each with what targeting sees of it.
    pub fn members(&self, namespace: &str) -> Vec<(Arc<Cluster>, ClusterFacts)> {
        self.members_among(namespace, |_| true)
    }

    pub fn members_among(
        &self,
        namespace: &str,
        is_chosen: impl Fn(&Cluster) -> bool,
    ) -> Vec<(Arc<Cluster>, ClusterFacts)> {
        let groups = self.groups.in_namespace(namespace);
        let with_facts = |cluster: Arc<Cluster>| {
            let facts = ClusterFacts::new(&cluster.name_any(), cluster.labels(), groups.iter().map(Arc::as_ref));
            (cluster, facts)
        };
        let living = self.clusters.in_namespace(namespace).into_iter().filter(|cluster| !is_deleted(&**cluster));
        living.filter(|cluster| is_chosen(cluster)).map(with_facts).collect()
    }

    pub fn facts_of(&self, cluster: &Cluster) -> ClusterFacts {
        let groups = self.groups.in_namespace(&cluster.namespace().unwrap_or_default());
        ClusterFacts::new(&cluster.name_any(), cluster.labels(), groups.iter().map(Arc::as_ref))
    }

    /// Whether the deployments of the Clusters of this namespace are cached.
    pub fn has_deployments_of(&self, namespace: &str) -> bool {
        !self.unwatched.read().contains(namespace)
    }

    pub fn deployments_of(&self, bundle: &Key) -> Vec<Arc<Deployment>> {
        let mut all = self.deployments.named(&bundle.name);
        all.retain(|deployment| deployment.belongs_to(bundle));
        all
    }

    pub fn revisions_of(&self, repo: &Key) -> Revisions {
        let mut all = self.revisions.in_namespace(&repo.namespace);
        all.retain(|revision| revision.spec.git_repo == repo.name);
        Revisions::new(all)
    }

    pub fn bundles_of(&self, repo: &Key) -> Vec<Arc<Bundle>> {
        let mut bundles = self.bundles.in_namespace(&repo.namespace);
        bundles.retain(|bundle| repo_of(bundle).as_ref() == Some(repo));
        bundles
    }
}

/// The latest report of each Bundle. It is kept in memory only.
#[derive(Default)]
pub struct StatusIndex(RwLock<BTreeMap<Key, Arc<BundleReport>>>);

impl StatusIndex {
    pub fn get(&self, bundle: &Key) -> Option<Arc<BundleReport>> {
        self.0.read().get(bundle).cloned()
    }

    pub fn all(&self) -> BTreeMap<Key, Arc<BundleReport>> {
        self.0.read().clone()
    }

    /// Stores a report or, with `None`, removes it. Returns the one that it replaces.
    pub fn replace(&self, bundle: &Key, report: Option<Arc<BundleReport>>) -> Option<Arc<BundleReport>> {
        match report {
            Some(report) => self.0.write().insert(bundle.clone(), report),
            None => self.0.write().remove(bundle),
        }
    }
}
