//! Keeps an object until its replacement runs, where a move has changed its name or its namespace.

use kube::ResourceExt;
use tidegate_api::{BundleDeploymentStatus, ResourceKey};
use tidegate_model::source::Source;
use tidegate_model::source::moves::{Moved, WORKLOADS};

use super::moves::{Peer, Receiver, Replacement, have_same_source, is_leaving};
use super::seen::Seen;

/// What the deployment `name` must not delete yet. `receivers` are the renders of the revisions that are not applied.
pub fn awaited(name: &str, peers: &[Peer], receivers: &[Receiver]) -> Vec<Replacement> {
    let Some(own) = peers.iter().find(|peer| peer.deployment.name_any() == name) else { return Vec::new() };
    let mut all = Vec::new();
    for peer in peers.iter().filter(|peer| peer.deployment.name_any() != name && !is_leaving(&peer.deployment.spec)) {
        let bundle = peer.deployment.name_any();
        let mut replaced: Vec<Moved> = Vec::new();
        if !has_applied(peer, &peer.deployment.spec.staged_deployment_id) {
            replaced.extend(moved_in(peer).filter(|moved| moved.from == name));
        }
        if Source::of_deployment(&own.deployment).is_some() && have_same_source(&own.deployment, &peer.deployment) {
            replaced.extend(new_workloads(peer, receivers).iter().map(|kind| Moved::any(name, kind)));
        }
        all.extend(replaced.into_iter().map(|of| Replacement { bundle: bundle.clone(), of }));
    }
    // The original is gone from the old bundle, so a rollback of this one alone would leave neither.
    for moved in moved_in(own).filter(|_| own.deployment.spec.rollback) {
        let is_back = |peer: &Peer| {
            let spec = &peer.deployment.spec;
            peer.deployment.name_any() == moved.from && spec.rollback && has_applied(peer, &spec.deployment_id)
        };
        let is_undone = own.deployment.spec.deployment_id == own.deployment.spec.staged_deployment_id;
        if !is_undone && !peers.iter().any(is_back) {
            all.push(Replacement { of: Moved::any(name, &moved.kind), bundle: moved.from });
        }
    }
    all
}

fn has_applied(peer: &Peer, id: &str) -> bool {
    peer.applied_id.as_deref() == Some(id) && !peer.is_unfinished
}

fn moved_in(peer: &Peer) -> impl Iterator<Item = Moved> {
    peer.deployment.spec.moved_in.iter().filter_map(|text| Moved::parse(text))
}

/// The kinds of the workloads that it is to create, and of those that it has created and that have never been Ready.
fn new_workloads(peer: &Peer, receivers: &[Receiver]) -> Vec<String> {
    let none = BundleDeploymentStatus::default();
    let status = peer.deployment.status.as_ref().unwrap_or(&none);
    // Its report is on its way, and may name any of them.
    if peer.applied_id.as_ref().is_some_and(|id| *id != status.applied_deployment_id) && !peer.is_unfinished {
        return WORKLOADS.map(String::from).into();
    }
    let applied = |kind: &str, name: &str| {
        status.applied_objects.iter().find(|object| object.key.kind == kind && object.key.name == name)
    };
    let mut kinds = Vec::new();
    for receiver in receivers.iter().filter(|receiver| receiver.bundle == peer.deployment.name_any()) {
        if let Seen::Present(keys) = &receiver.keys {
            let added = keys.objects.iter().filter(|id| applied(&id.kind, &id.name).is_none());
            kinds.extend(added.map(|id| id.kind.clone()));
        }
    }
    if status.ready_deployment_id != status.applied_deployment_id {
        let is_new = |key: &&ResourceKey| applied(&key.kind, &key.name).is_some_and(|object| object.generation <= 1);
        let unready = status.non_ready_status.iter().map(|object| &object.key);
        kinds.extend(unready.filter(is_new).map(|key| key.kind.clone()));
    }
    kinds.retain(|kind| WORKLOADS.contains(&kind.as_str()));
    kinds
}
