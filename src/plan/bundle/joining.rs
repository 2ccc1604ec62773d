//! Finds what a cluster that joins can get at once: what its partition runs now.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tidegate_api::RolloutStatus;
use tidegate_model::targeting::Choice;

use super::deployment::Deployment;
use super::desired::DesiredDeployment;
use super::proof;
use super::snapshot::{BundleSnapshot, ClusterState};
use crate::rollout::Exemption;

/// A cluster's first manual partition.
type Place = Option<usize>;

/// A cluster that has been Ready on a revision that passed its gate.
struct Peer<'a> {
    cluster: &'a ClusterState,
    deployment: &'a Arc<Deployment>,
    has_newest: bool,
}

/// What the clusters that run the Bundle show to those that join.
#[derive(Default)]
pub struct Peers<'a> {
    /// One for each partition and variant.
    models: BTreeMap<(Place, &'a Choice), Peer<'a>>,
    /// The partitions in which some cluster has been Ready.
    running: BTreeSet<Place>,
    /// What a rollback keeps from any cluster.
    refused: BTreeSet<&'a str>,
}

fn desired(cluster: &ClusterState) -> Option<&DesiredDeployment> {
    cluster.desired.as_ref()?.as_deref().ok()
}

fn place(cluster: &ClusterState) -> Place {
    cluster.partitions.first().copied()
}

/// A cluster that ran the Bundle under another name is not new.
fn is_joining(cluster: &ClusterState) -> bool {
    cluster.desired.is_some() && cluster.runs_nothing() && cluster.predecessors.is_empty()
}

impl<'a> Peers<'a> {
    pub fn new(snapshot: &'a BundleSnapshot, rollout: &RolloutStatus, attempt: u32) -> Self {
        let mut peers = Self::default();
        if !snapshot.clusters.iter().any(is_joining) {
            return peers;
        }
        for cluster in &snapshot.clusters {
            let Some((deployment, desired)) = cluster.existing.as_ref().zip(desired(cluster)) else { continue };
            let spec = &deployment.spec;
            let refused = spec.refused.iter().filter(|refused| refused.attempt >= attempt);
            peers.refused.extend(refused.flat_map(|refused| &refused.deployment_ids).map(|id| cluster.current_id(id)));
            if !deployment.has_been_ready() {
                continue;
            }
            peers.running.insert(place(cluster));
            let is_live = cluster.current_id(&spec.deployment_id) == desired.id.as_str();
            let is_proven = proof::has_passed_gate(snapshot, cluster, deployment, &rollout.history, &rollout.revision);
            // While a change of its own waits, it may still run another variant.
            if is_proven && (is_live || spec.cluster_change.is_none()) {
                let peer = Peer { cluster, deployment, has_newest: is_live };
                let model = peers.models.entry((place(cluster), &desired.variant.choice));
                // Until all of a partition have the newest revision, the earlier one is the safe one.
                if is_live {
                    model.or_insert(peer)
                } else {
                    model.insert_entry(peer).into_mut()
                };
            }
        }
        peers
    }

    fn model(&self, cluster: &'a ClusterState) -> Option<&Peer<'a>> {
        self.models.get(&(place(cluster), &desired(cluster)?.variant.choice)).filter(|_| is_joining(cluster))
    }

    /// Whether it is new to a partition that runs the Bundle already.
    pub fn is_late(&self, cluster: &ClusterState) -> bool {
        is_joining(cluster) && self.running.contains(&place(cluster))
    }

    /// Whether it is new, and its newest revision is one that was rolled back on other clusters.
    pub fn is_refused(&self, cluster: &ClusterState) -> bool {
        is_joining(cluster) && desired(cluster).is_some_and(|desired| self.refused.contains(desired.id.as_str()))
    }

    pub fn exemption(&self, cluster: &'a ClusterState, rollout: &RolloutStatus) -> Option<Exemption> {
        if cluster.earlier.is_some() {
            return Some(Exemption::JoinsEarlier);
        }
        let is_settled = rollout.complete && rollout.halted.is_empty();
        let may_have_newest = match self.model(cluster) {
            Some(peer) => peer.has_newest && (is_settled || peer.deployment.spec.revision != rollout.revision),
            None => is_settled && self.is_late(cluster),
        };
        (may_have_newest && !self.is_refused(cluster)).then_some(Exemption::Joins)
    }
}

/// The clusters that join a partition which runs an earlier revision, by index, each with a deployment that has that
/// revision. The controller makes [`ClusterState::earlier`] from it.
pub fn models(snapshot: &BundleSnapshot) -> Vec<(usize, Arc<Deployment>)> {
    let Some(status) = snapshot.bundle.as_ref().and_then(|bundle| bundle.status.as_ref()) else { return Vec::new() };
    let peers = Peers::new(snapshot, &status.rollout, status.rollout.attempt);
    let model_of = |(index, cluster)| {
        let peer = peers.model(cluster).filter(|peer| !peer.has_newest)?;
        let can_read_it = peer.cluster.agent_features.missing_from(&cluster.agent_features).is_empty();
        can_read_it.then(|| (index, peer.deployment.clone()))
    };
    snapshot.clusters.iter().enumerate().filter_map(model_of).collect()
}
