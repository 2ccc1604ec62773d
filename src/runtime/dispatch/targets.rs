//! Which clusters a Bundle is for, and what each should run.

use std::collections::BTreeSet;
use std::sync::Arc;

use kube::ResourceExt;
use kube::core::SelectorExt;
use tidegate_api::{Bundle, Cluster, Options, ResourceKey};
use tidegate_model::base::diagnostic::Diagnostic;
use tidegate_model::base::names;
use tidegate_model::source::folder_of;
use tidegate_model::stored::DeploymentId;
use tidegate_model::stored::values::Sealed;
use tidegate_model::strategy::Strategy;
use tidegate_model::targeting::policy::Rules;
use tidegate_model::targeting::{Choice, ClusterFacts, selector};
use tidegate_model::variant::{Checked, Recipe};
use tidegate_model::{Key, template};

use super::Caches;
use super::windows::{Calendars, Windows};

/// A variant whose Content is on the hub.
#[derive(Debug, Default)]
pub struct Stored {
    pub content: String,
    pub chunks: usize,
    pub is_empty: bool,
    pub options: Options,
    pub recipe: Recipe,
    pub keys: Vec<ResourceKey>,
    pub warnings: Vec<Diagnostic>,
}

/// What one cluster should run.
#[derive(Debug)]
pub struct DesiredDeployment {
    pub id: DeploymentId,
    pub variant: Arc<Stored>,
    pub values: Option<Sealed>,
}

pub struct Target {
    pub cluster: Key,
    /// The cluster's namespace on the hub.
    pub namespace: String,
    pub wanted: Result<Arc<DesiredDeployment>, String>,
    /// The manual partitions that it is in.
    pub partitions: Vec<usize>,
    /// `None` if they cannot be read.
    pub windows: Option<Windows>,
}

#[derive(Default)]
pub struct Resolved {
    /// In the order of the rollout.
    pub targets: Vec<Target>,
    /// Why it is not known which other clusters the Bundle is for. They then keep what they have.
    pub unresolved: Option<String>,
    /// The first error of any kind.
    pub problem: Option<String>,
    pub strategy: Strategy,
    pub rules: Rules,
    /// The hash of the inputs; empty if they are not known.
    pub inputs: String,
    pub warnings: Vec<String>,
    pub keys: Vec<ResourceKey>,
}

impl Resolved {
    /// A Bundle whose folder is gone is for no cluster, and still has its limit on removals.
    pub fn retired(bundle: &Bundle) -> Self {
        Self { strategy: Strategy::parse(&bundle.spec.rollout_strategy, 0).unwrap_or_default(), ..Self::default() }
    }
}

/// A cluster that a Bundle is for. The choice is an error if an invalid group could change it.
pub struct Chosen {
    pub cluster: Arc<Cluster>,
    pub facts: ClusterFacts,
    pub choice: Result<Choice, Diagnostic>,
}

/// The clusters in the order of the rollout, and why there may be more.
pub fn choose(caches: &Caches, bundle: &Bundle, checked: &Checked) -> (Vec<Chosen>, Option<String>) {
    let (namespaces, doubt) = reach(caches, bundle);
    let members = namespaces.iter().flat_map(|namespace| caches.members(namespace));
    let mut chosen: Vec<_> = members
        .filter_map(|(cluster, facts)| {
            Some(Chosen { choice: checked.targeting.choose(&facts).transpose()?, cluster, facts })
        })
        .collect();
    chosen.sort_by_cached_key(|one| (one.cluster.name_any(), one.cluster.namespace()));
    (chosen, doubt)
}

impl Chosen {
    /// Adds the cluster's windows and partitions to what it should run.
    pub fn target(
        &self,
        caches: &Caches,
        (bundle, checked): (&Bundle, &Checked),
        wanted: Result<Arc<DesiredDeployment>, String>,
        calendars: &mut Calendars,
    ) -> Target {
        let (Self { cluster, facts, .. }, key) = (self, Key::of(&*self.cluster));
        // Even with no revision to give it, a freeze holds a rollback.
        let own = wanted.as_ref().map_or(Ok(None), |wanted| {
            wanted.variant.recipe.window(&context(cluster), &cluster.spec).map_err(|error| said(bundle, &error))
        });
        let windows = own.and_then(|own| calendars.of(caches, cluster, facts, own));
        Target {
            namespace: names::cluster_namespace(&key.namespace, &key.name),
            cluster: key,
            wanted: windows.clone().and(wanted),
            partitions: (0..checked.partitions.len())
                .filter(|index| checked.partitions[*index].matches(facts))
                .collect(),
            windows: windows.ok(),
        }
    }
}

pub fn said(bundle: &Bundle, diagnostic: &Diagnostic) -> String {
    diagnostic.clone().under(folder_of(bundle)).to_string()
}

pub fn context(cluster: &Cluster) -> template::Context {
    template::Context {
        name: cluster.name_any(),
        namespace: cluster.namespace().unwrap_or_default(),
        labels: cluster.labels().clone(),
        annotations: cluster.annotations().clone(),
        values: cluster.spec.template_values.0.clone(),
    }
}

/// The namespaces whose Clusters the Bundle may target, and why there may be more.
pub fn reach(caches: &Caches, bundle: &Bundle) -> (BTreeSet<String>, Option<String>) {
    let own = bundle.namespace().unwrap_or_default();
    let (mappings, mut doubt) = (caches.mappings.in_namespace(&own), None);
    let mut namespaces = BTreeSet::from([own]);
    for mapping in mappings {
        let (Some(bundles), Some(others)) = (&mapping.spec.bundle_selector, &mapping.spec.namespace_selector) else {
            continue;
        };
        match (selector::parse(bundles), selector::parse(others)) {
            (Ok(bundles), _) if !bundles.matches(bundle.labels()) => {}
            (Ok(_), Ok(others)) => {
                let all = caches.namespaces.all();
                namespaces
                    .extend(all.iter().filter(|found| others.matches(found.labels())).map(|found| found.name_any()));
            }
            (Err(error), _) | (_, Err(error)) => {
                doubt =
                    Some(format!("a selector of BundleNamespaceMapping {} is invalid: {error}", mapping.name_any()));
            }
        }
    }
    (namespaces, doubt)
}
