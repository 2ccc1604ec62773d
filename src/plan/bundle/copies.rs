//! Keeps the copies of Secrets in `downstreamResources` current, whichever revision a cluster runs.
//!
//! A copy is part of a deployment's values, and so of its ID. An old password helps nobody, so a new one passes no gate,
//! is held by no halt, and is never rolled back.

use std::collections::BTreeSet;

use tidegate_api::{BundleDeploymentSpec, LastReady, Options};
use tidegate_model::window::Phase;

use super::context::BundleContext;
use super::snapshot::{BundleSnapshot, ClusterState};
use super::state::{DeploymentState, Stamp, not_after};

/// The IDs that the controller must look at to fill in [`ClusterState::rotated`].
pub fn ids_with_copies(snapshot: &BundleSnapshot, cluster: &ClusterState) -> BTreeSet<String> {
    let has_copies = |options: &Options| options.downstream_resources.iter().any(|copy| copy.kind == "secret");
    let predecessors = cluster.predecessors.iter().map(|predecessor| &predecessor.deployment);
    let mut ids = BTreeSet::new();
    for spec in cluster.existing.iter().chain(predecessors).map(|deployment| &deployment.spec) {
        if earlier(spec).map(|last| &last.options).chain([&spec.options, &spec.staged_options]).any(has_copies) {
            ids.extend(earlier(spec).map(|last| &last.deployment_id));
            ids.extend(spec.refused.iter().flat_map(|refused| &refused.deployment_ids));
            ids.extend([&spec.deployment_id, &spec.staged_deployment_id]);
        }
    }
    if cluster.desired.is_none() {
        let statuses = snapshot.bundle.iter().filter_map(|bundle| bundle.status.as_ref());
        let removed = statuses.flat_map(|status| &status.rollout.removed);
        let own = removed.filter(|entry| entry.clusters.contains(&cluster.key.to_string()));
        let ran = own.filter_map(|entry| entry.last_ready.as_ref()).filter(|last| has_copies(&last.options));
        ids.extend(ran.map(|last| &last.deployment_id));
    }
    let newest = cluster.desired.iter().flatten().map(|desired| desired.id.as_str()).next();
    ids.into_iter().filter(|id| Some(id.as_str()) != newest).cloned().collect()
}

fn earlier(spec: &BundleDeploymentSpec) -> impl Iterator<Item = &LastReady> {
    spec.last_ready.iter().chain(spec.cluster_change.iter().flat_map(|change| &change.previous))
}

/// Gives the live revision its present copies, if the cluster may change now.
pub fn rotate(context: &BundleContext, cluster: &ClusterState, mut state: DeploymentState) -> DeploymentState {
    let may_change = !state.paused && !state.removal.is_requested && cluster.opening.phase == Phase::Open;
    let Some(live) = state.live.as_mut().filter(|_| may_change) else { return state };
    let Some(rotated) = cluster.rotated.get(&live.id) else { return state };
    live.id.clone_from(&rotated.id);
    if cluster.existing.as_ref().is_some_and(|existing| existing.has_been_ready()) {
        state.amended = true;
        state.promoted_at = Some(context.now);
    }
    DeploymentState {
        stamp: Some(Stamp::after(state.stamp, context.read_at)),
        not_after: not_after(state.not_after, cluster.opening, context.now),
        confirmation_request: None,
        approved_volumes: Vec::new(),
        ..state
    }
}
