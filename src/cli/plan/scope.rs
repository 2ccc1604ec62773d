//! What the comparison of each bundle needs to know about the GitRepo and the fleet.

use kube::ResourceExt;
use tidegate_api::{Bundle, Cluster, labels};
use tidegate_model::Key;
use tidegate_runtime::Caches;

use super::arguments::Arguments;

/// One of the GitRepos that a plan is for.
pub struct Scope<'a> {
    pub arguments: &'a Arguments,
    pub caches: &'a Caches,
    /// The fleet as it is, which differs from `caches` by the labels of `--relabel`.
    pub base_caches: &'a Caches,
    /// The GitRepo's namespace.
    pub namespace: &'a str,
    pub is_source_paused: bool,
    /// The folder that the plan is limited to.
    pub within: &'a str,
}

impl Scope<'_> {
    pub fn is_paused(&self, bundle: &Bundle, cluster: &Cluster) -> bool {
        let live = self.caches.bundles.get(&Key::new(self.namespace, &bundle.name_any()));
        let by_command = live.is_some_and(|live| live.annotations().contains_key(labels::PAUSED));
        by_command || bundle.spec.paused || cluster.spec.paused || self.is_source_paused
    }
}
