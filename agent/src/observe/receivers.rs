//! Finds the revisions that may take over what a deployment is about to delete. This can run Helm, so it is costly.

use std::time::Duration;

use kube::ResourceExt;
use tidegate_plan::member::moves::{Candidate, Peer, Receiver};
use tidegate_plan::member::{Receivers, Seen, moves, replacements};

use crate::context::Agent;
use crate::render::look_ahead;

/// How long a deployment that the hub has dropped still counts. If someone deleted it, the hub makes it again. If its
/// Cluster is being deleted, the deployments that waited for it go next, and must delete nothing meanwhile.
const DROPPED_COUNTS_FOR: Duration = Duration::from_secs(30);

pub async fn of(agent: &Agent, name: &str) -> Seen<Receivers> {
    let mut peers = Vec::new();
    for deployment in agent.deployments.all() {
        let other = deployment.name_any();
        peers.push(Peer {
            applied_id: agent.records.peek(&other, |record| record.applied_id().map(String::from)).flatten(),
            is_unfinished: agent.records.peek(&other, |record| record.unfinished).unwrap_or_default(),
            shares_objects: agent.records.overlap(name, &other),
            deployment,
        });
    }
    let mut all = Vec::new();
    for Candidate { bundle, relation, revision } in moves::candidates(name, &peers) {
        let rendered = look_ahead::keys(agent, &bundle, revision).await;
        all.push(Receiver::new(bundle, relation, rendered));
    }
    let replacements = replacements::awaited(name, &peers, &all);
    let has_dropped = agent.dropped_at.lock().is_some_and(|at| at.elapsed() < DROPPED_COUNTS_FOR);
    Seen::Present(Receivers {
        all,
        replacements,
        is_incomplete: has_dropped || moves::is_behind(name, &peers) || !agent.deployments.is_current(),
    })
}
