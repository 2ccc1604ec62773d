//! Makes a rollback stick: a cluster does not get again what it was rolled back from, until `tidegate retry`.

use tidegate_api::Refused;

use super::context::BundleContext;
use super::snapshot::ClusterState;

const MAX_IDS: usize = 5;

/// What is refused on a cluster. One that ran the Bundle under another name keeps what was refused there.
pub fn in_force(context: &BundleContext, cluster: &ClusterState) -> Refused {
    let own = cluster.existing.iter().map(|existing| (existing, context.attempt));
    let inherited =
        cluster.predecessors.iter().filter(|_| cluster.existing.is_none()).filter_map(|predecessor| {
            Some((&predecessor.deployment, predecessor.bundle.status.as_ref()?.rollout.attempt))
        });
    let mut all = Refused { attempt: context.attempt, ..Refused::default() };
    for (deployment, attempt) in own.chain(inherited) {
        let Some(refused) = deployment.spec.refused.as_ref().filter(|it| it.attempt >= attempt) else { continue };
        all.removal |= refused.removal;
        refused.deployment_ids.iter().rev().for_each(|id| add(&mut all, cluster, id));
    }
    all
}

pub fn has(refused: &Refused, cluster: &ClusterState, id: &str) -> bool {
    refused.deployment_ids.iter().any(|other| cluster.current_id(other) == cluster.current_id(id))
}

pub fn add(refused: &mut Refused, cluster: &ClusterState, id: &str) {
    if !has(refused, cluster, id) {
        refused.deployment_ids.insert(0, id.into());
        refused.deployment_ids.truncate(MAX_IDS);
    }
}

/// The stored form.
pub fn unless_empty(refused: Refused) -> Option<Refused> {
    (refused.removal || !refused.deployment_ids.is_empty()).then_some(refused)
}
