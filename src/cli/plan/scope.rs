//! What the comparison of each bundle needs to know about the GitRepo and the fleet.

use std::collections::BTreeSet;

use kube::ResourceExt;
use tidegate_api::{Bundle, Cluster, labels};
use tidegate_model::Key;
use tidegate_model::relations::repo_of;
use tidegate_model::stages::{self, StageRule};
use tidegate_model::targeting::ClusterFacts;
use tidegate_render::Settings;
use tidegate_runtime::Caches;

use super::arguments::Arguments;

/// One of the GitRepos that a plan is for.
pub struct Scope<'a> {
    pub settings: Settings,
    pub kube_version: Option<&'a str>,
    /// Some Cluster gets other labels, so a Bundle that stays the same may change it too.
    pub relabels: bool,
    /// The clusters that the plan is limited to, as `namespace/name`.
    pub clusters: Option<&'a BTreeSet<String>>,
    pub stages: &'a [StageRule],
    pub caches: &'a Caches,
    /// The fleet as it is, which differs from `caches` by the labels of `--relabel`.
    pub base_caches: &'a Caches,
    /// The GitRepo's namespace.
    pub namespace: &'a str,
    pub is_source_paused: bool,
    /// The folder that the plan is limited to.
    pub within: &'a str,
}

impl<'a> Scope<'a> {
    /// For all the clusters of the fleet as it is, with no stages.
    pub fn of(caches: &'a Caches, namespace: &'a str) -> Self {
        Self {
            settings: Settings::default(),
            kube_version: None,
            relabels: false,
            clusters: None,
            stages: &[],
            caches,
            base_caches: caches,
            namespace,
            is_source_paused: false,
            within: "",
        }
    }

    pub fn with(self, arguments: &'a Arguments, base_caches: &'a Caches) -> Self {
        let repository = &arguments.repository;
        let relabels = !arguments.relabel.is_empty();
        Self {
            settings: repository.settings,
            kube_version: repository.kube_version.as_deref(),
            relabels,
            base_caches,
            ..self
        }
    }

    /// The index of a cluster's stage. A pinned cluster is in none.
    pub fn stage_of(&self, bundle: &Bundle, cluster: &Key, facts: &ClusterFacts) -> Option<usize> {
        let assignment = repo_of(bundle).and_then(|repo| self.caches.assignments.get(&repo)).unwrap_or_default();
        let is_pinned = assignment.spec.pins.iter().any(|pin| pin.cluster == cluster.to_string());
        stages::stage_of(self.stages, facts).filter(|_| !is_pinned)
    }

    pub fn is_paused(&self, bundle: &Bundle, cluster: &Cluster) -> bool {
        let live = self.caches.bundles.get(&Key::new(self.namespace, &bundle.name_any()));
        let by_command = live.is_some_and(|live| live.annotations().contains_key(labels::PAUSED));
        by_command || bundle.spec.paused || cluster.spec.paused || self.is_source_paused
    }
}
