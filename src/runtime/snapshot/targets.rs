//! Matches a Bundle's targets against the cached Clusters.

use std::collections::BTreeSet;
use std::sync::Arc;

use kube::ResourceExt;
use kube::core::SelectorExt;
use tidegate_api::{Bundle, Cluster, Options};
use tidegate_model::base::names;
use tidegate_model::features::Features;
use tidegate_model::source::folder_of;
use tidegate_model::stored::DeploymentId;
use tidegate_model::targeting::{Choice, ClusterFacts, selector};
use tidegate_model::variant::{Checked, ClusterTemplates};
use tidegate_model::{Diagnostic, Key, template};
use tidegate_plan::bundle::{Desired, DesiredDeployment, StoredVariant, Target};
use tidegate_plan::promotion::Stage;

use super::windows::WindowParser;
use crate::caches::Caches;

/// A cluster that a Bundle targets.
pub struct Match {
    pub cluster: Arc<Cluster>,
    pub facts: ClusterFacts,
    /// An error if an invalid ClusterGroup could change it.
    pub choice: Result<Choice, Diagnostic>,
}

/// Whether a cluster is one of the stage's. With no stage, every cluster is.
pub fn is_in(stage: Option<&Stage>, cluster: &Key) -> bool {
    stage.is_none_or(|stage| stage.clusters.contains(cluster))
}

/// The stage's clusters that match, sorted as the rollout takes them, and the error for which there may be more.
pub fn matching(
    caches: &Caches,
    bundle: &Bundle,
    checked: &Checked,
    stage: Option<&Stage>,
) -> (Vec<Match>, Option<Diagnostic>) {
    let (namespaces, error) = reachable_namespaces(caches, bundle);
    let mut matches = Vec::new();
    let members = |namespace: &String| caches.members_among(namespace, |cluster| is_in(stage, &Key::of(cluster)));
    for (cluster, facts) in namespaces.iter().flat_map(members) {
        if let Some(choice) = checked.targeting.choose(&facts).transpose() {
            matches.push(Match { cluster, facts, choice });
        }
    }
    matches.sort_by_cached_key(|one| (one.cluster.name_any(), one.cluster.namespace()));
    (matches, error)
}

impl Match {
    /// Adds the cluster's windows and partitions to what it should run.
    pub fn target(&self, bundle: &Bundle, checked: &Checked, desired: Desired, parser: &mut WindowParser) -> Target {
        let Self { cluster, facts, .. } = self;
        let key = Key::of(&**cluster);
        // The Schedules are read even with no revision to deploy, because a freeze holds a rollback too.
        let own = match &desired {
            Ok(desired) => desired.variant.templates.window(&template_context(cluster), &cluster.spec),
            Err(_) => Ok(None),
        };
        let windows = own.map_err(|error| in_folder(bundle, &error)).and_then(|own| parser.of(cluster, facts, own));
        let partitions = (0..checked.partitions.len()).filter(|index| checked.partitions[*index].matches(facts));
        Target {
            namespace: names::cluster_namespace(&key.namespace, &key.name),
            cluster: key,
            desired: windows.clone().map_err(Into::into).and(desired),
            partitions: partitions.collect(),
            windows: windows.ok(),
        }
    }
}

/// Stands in for a render. It has only an ID, the options that go with that, and the window of `merged_options`.
pub fn unrendered(id: &str, options: Options, merged_options: &Options, needs: Features) -> Arc<DesiredDeployment> {
    let variant = Arc::new(StoredVariant {
        content: DeploymentId::content_in(id).into(),
        options,
        templates: ClusterTemplates::with_window_of(merged_options),
        ..StoredVariant::default()
    });
    Arc::new(DesiredDeployment { id: DeploymentId::written(id), variant, values: None, needs })
}

/// The diagnostic with its path taken from the root of the Bundle's repository.
pub fn in_folder(bundle: &Bundle, diagnostic: &Diagnostic) -> Diagnostic {
    diagnostic.clone().under(folder_of(bundle))
}

pub fn template_context(cluster: &Cluster) -> template::Context {
    template::Context {
        name: cluster.name_any(),
        namespace: cluster.namespace().unwrap_or_default(),
        labels: cluster.labels().clone(),
        annotations: cluster.annotations().clone(),
        values: cluster.spec.template_values.0.clone(),
        respells: false,
    }
}

/// The namespaces whose Clusters the Bundle may target, and the error for which there may be more.
pub fn reachable_namespaces(caches: &Caches, bundle: &Bundle) -> (BTreeSet<String>, Option<Diagnostic>) {
    let own = bundle.namespace().unwrap_or_default();
    let mappings = caches.mappings.in_namespace(&own);
    let mut namespaces = BTreeSet::from([own]);
    let mut invalid = None;
    for mapping in mappings {
        let (Some(bundles), Some(others)) = (&mapping.spec.bundle_selector, &mapping.spec.namespace_selector) else {
            continue;
        };
        match (selector::parse(bundles), selector::parse(others)) {
            (Ok(bundles), _) if !bundles.matches(bundle.labels()) => {}
            (Ok(_), Ok(others)) => {
                let selected = caches.namespaces.all().into_iter().filter(|found| others.matches(found.labels()));
                namespaces.extend(selected.map(|found| found.name_any()));
            }
            (Err(error), _) | (_, Err(error)) => {
                let name = mapping.name_any();
                invalid =
                    Some(Diagnostic::new(format!("a selector of BundleNamespaceMapping {name} is invalid: {error}")));
            }
        }
    }
    (namespaces, invalid)
}
