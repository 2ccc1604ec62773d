//! Decides which deployments have proven themselves, so that a cluster may return to them or join with them.

use tidegate_api::{HistoryEntry, LastReady};

use super::deployment::Deployment;
use super::snapshot::{BundleSnapshot, ClusterState};

/// Whether a deployment's live revision has passed the gates of its cluster's own partitions.
///
/// `history` is that of the deployment's Bundle. The gates of the revision `current` count only if that promoted it.
pub fn has_passed_gate(
    snapshot: &BundleSnapshot,
    cluster: &ClusterState,
    deployment: &Deployment,
    history: &[HistoryEntry],
    current: &str,
) -> bool {
    let promoted_by = &deployment.spec.revision;
    let Some(age) = history.iter().position(|entry| entry.revision == *promoted_by) else { return true };
    let in_force = snapshot.gate_rules().unwrap_or_default();
    let is_own = |name: &String| {
        let mut names = snapshot.resolved.strategy.partition_names().enumerate();
        let mut earlier = in_force.partitions.iter().enumerate();
        names.any(|(index, own)| own == name && cluster.partitions.contains(&index))
            || earlier.any(|(index, own)| cluster.earlier_partitions.contains(&index) && own.name(index) == *name)
    };
    // A later revision that left this cluster alone has put the same deployment through the gate.
    let counts =
        |entry: &&HistoryEntry| entry.clusters.is_empty() && (entry.revision != current || current == promoted_by);
    history[..=age].iter().filter(counts).any(|entry| !entry.closed_gates.iter().any(is_own))
}

/// An earlier deployment as the cluster may have it now: under the tenant's present rules, with the present Secrets.
pub fn as_of_now(snapshot: &BundleSnapshot, cluster: &ClusterState, earlier: &LastReady) -> Option<LastReady> {
    let mut last = LastReady { deployment_id: cluster.current_id(&earlier.deployment_id).into(), ..earlier.clone() };
    snapshot.resolved.rules.confine(&mut last.options).ok()?;
    Some(last)
}

/// What a rollback returns to on a cluster that ran this Bundle under another name.
pub fn inherited(snapshot: &BundleSnapshot, cluster: &ClusterState) -> Option<LastReady> {
    // If bundles were split or joined, no one of them can stand for what was there.
    let [only] = &cluster.predecessors[..] else { return None };
    if snapshot.siblings.is_split {
        return None;
    }
    let rollout = &only.bundle.status.as_ref()?.rollout;
    let deployment = &only.deployment;
    let is_proven = deployment.has_been_ready()
        && has_passed_gate(snapshot, cluster, deployment, &rollout.history, &rollout.revision);
    if is_proven && !deployment.spec.remove { Some(deployment.live()) } else { deployment.spec.last_ready.clone() }
}
