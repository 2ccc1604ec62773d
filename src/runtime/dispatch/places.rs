//! Gathers what a pass needs to know of each of a Bundle's clusters.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::Bundle;
use tidegate_model::relations::{bundle_of, cluster_of, is_deleted, source_of};
use tidegate_model::source::is_retired;
use tidegate_model::status::awaits_heirs;
use tidegate_model::targeting::Targeting;
use tidegate_model::variant::Recipe;
use tidegate_model::window::{Opening, Phase};
use tidegate_model::{Key, window};

use super::targets::{DesiredDeployment, Resolved, context, reach};
use super::windows::{Calendars, Windows};
use super::withdraw::unordered;
use super::{Caches, Deployment};

/// One cluster, as one Bundle sees it.
#[derive(Default)]
pub struct ClusterState {
    pub cluster: Key,
    pub namespace: String,
    /// Whether that namespace is ready for deployments.
    pub prepared: bool,
    pub paused: bool,
    /// If it is offline, when it was last seen.
    pub dark_since: Option<Timestamp>,
    /// `None` if the cluster is not targeted. After an error it keeps what it has.
    pub wanted: Option<Result<Arc<DesiredDeployment>, String>>,
    pub existing: Option<Arc<Deployment>>,
    /// The dependency that it would have to wait for. An error if waiting cannot help.
    pub waits_for: Option<Result<String, String>>,
    pub partitions: Vec<usize>,
    pub opening: Opening,
    /// The bundles that are no longer for this cluster. Counted only if it may decide a removal.
    pub leaving_bundles: usize,
    /// The latest `stagedAt` of its source on the cluster. Looked up only if its agent waits for heirs.
    pub last_staged_at: String,
}

impl ClusterState {
    /// What the agent says of a suspension on the member, or nothing.
    pub fn suspension(&self) -> &str {
        self.existing.as_ref().and_then(|existing| existing.status.as_ref()).map_or("", |status| &status.suspended)
    }
}

/// The targeted clusters, and then the others that still have a deployment of this Bundle.
pub fn of(
    caches: &Caches,
    key: &Key,
    bundle: Option<&Bundle>,
    resolved: &Resolved,
    now: Timestamp,
) -> Vec<ClusterState> {
    // A deployment whose Cluster is going is left alone: retiring a cluster removes nothing from it.
    let find = |cluster: &Key| caches.clusters.get(cluster).filter(|found| !is_deleted(&**found));
    let place = |cluster: &Key, namespace: &str| {
        let found = find(cluster)?;
        let agent = found.status.as_ref().map(|status| &status.agent);
        Some(ClusterState {
            cluster: cluster.clone(),
            namespace: namespace.into(),
            prepared: found.status.as_ref().is_some_and(|status| status.namespace == namespace),
            paused: found.spec.paused,
            dark_since: agent
                .is_none_or(|agent| agent.offline)
                .then(|| agent.and_then(|agent| agent.last_seen.parse().ok()).unwrap_or_default()),
            existing: caches.deployments.get(&Key::new(namespace, &key.name)),
            ..ClusterState::default()
        })
    };
    // An error in a window, or in what decides the window, must not open it.
    let shut = Opening { phase: Phase::Frozen, ..Opening::default() };
    let (mut places, mut openings) = (Vec::new(), HashMap::new());
    for target in &resolved.targets {
        let of =
            |windows: &Windows| *openings.entry(Arc::as_ptr(windows)).or_insert_with(|| window::opening(windows, now));
        let opening = target.windows.as_ref().map_or(shut, of);
        let (wanted, partitions) = (Some(target.wanted.clone()), target.partitions.clone());
        places.extend(place(&target.cluster, &target.namespace).map(|place| ClusterState {
            wanted,
            partitions,
            opening,
            ..place
        }));
    }
    let (taken, mut calendars): (BTreeSet<&str>, _) =
        (resolved.targets.iter().map(|target| target.namespace.as_str()).collect(), Calendars::default());
    let recipe = bundle.map(|bundle| Recipe::with_window_of(&bundle.spec.options)).unwrap_or_default();
    for deployment in caches.deployments.named(&key.name) {
        let namespace = deployment.namespace().unwrap_or_default();
        let is_other = !taken.contains(namespace.as_str()) && bundle_of(&*deployment).as_ref() == Some(key);
        let Some(cluster) = cluster_of(&*deployment).filter(|_| is_other).and_then(|cluster| find(&cluster)) else {
            continue;
        };
        let own = recipe.window(&context(&cluster), &cluster.spec).map_err(|error| error.to_string());
        let windows = own.and_then(|own| calendars.of(caches, &cluster, &caches.facts_of(&cluster), own));
        let opening = windows.map_or(shut, |windows| window::opening(&windows, now));
        let wanted = resolved.unresolved.clone().filter(|_| !deployment.spec.remove).map(Err);
        places.extend(place(&Key::of(&*cluster), &namespace).map(|place| ClusterState { wanted, opening, ..place }));
    }
    for place in &mut places {
        if let Some(own) = place.existing.as_ref().filter(|own| own.status.iter().any(|status| awaits_heirs(status))) {
            let mut all = caches.deployments.in_namespace(&place.namespace);
            all.retain(|one| source_of(&**one) == source_of(&**own));
            place.last_staged_at = all.iter().map(|one| &one.spec.staged_at).max().cloned().unwrap_or_default();
        }
    }
    let leaving = places.iter_mut().filter(|place| unordered(place).is_some_and(|old| old.spec.held_at.is_empty()));
    let leaving: Vec<&mut ClusterState> = leaving.collect();
    if leaving.len() <= resolved.strategy.removal_limit && bundle.is_some_and(|bundle| !is_deleted(bundle)) {
        leaving.into_iter().for_each(|place| place.leaving_bundles = leaving_bundles(caches, place));
    }
    places
}

/// Each Bundle has its own pass, so the others' targets are matched here: none may have noticed the change yet.
fn leaving_bundles(caches: &Caches, place: &ClusterState) -> usize {
    let Some(cluster) = caches.clusters.get(&place.cluster) else { return 0 };
    let facts = caches.facts_of(&cluster);
    let is_leaving = |bundle: &Arc<Bundle>| {
        let is_passed_over =
            || Targeting::new(&bundle.spec).is_ok_and(|targeting| matches!(targeting.choose(&facts), Ok(None)));
        !is_deleted(&**bundle)
            && (is_retired(bundle) || !reach(caches, bundle).0.contains(&place.cluster.namespace) || is_passed_over())
    };
    let deployed = caches.deployments.in_namespace(&place.namespace);
    let deployed =
        deployed.iter().filter(|deployment| !deployment.spec.remove && !deployment.spec.deployment_id.is_empty());
    deployed.filter_map(|deployment| caches.bundles.get(&bundle_of(&**deployment)?)).filter(is_leaving).count()
}
