//! Finds out who made and who holds the objects and releases that a deployment is about to write.

use std::collections::BTreeMap;

use serde_json::Value;
use tidegate_api::ResourceKey;
use tidegate_model::base::object::ObjectId;
use tidegate_plan::member::moves::may_want;
use tidegate_plan::member::{Claim, Holder, LookAhead, Movable, Provenance, Release, uid};

use super::live::Batch;
use crate::context::{Agent, DeployContext};
use crate::helm::history::History;
use crate::render::look_ahead;

/// The claim on one object, without a look at what its holders' newest revisions have.
pub fn of_object(cx: &DeployContext<'_>, key: &ResourceKey, live: Option<&Value>) -> Claim {
    let agent = cx.agent;
    let mut holders = agent.records.holders(cx.name, &ObjectId::from(key));
    // An orphan, which the hub no longer lists, has left its objects to anyone.
    holders.retain(|name| !agent.deployments.is_current() || agent.deployment(name).is_some());
    Claim {
        existing: live.map(|live| provenance(cx, key, live)),
        holders: holders.into_iter().map(Holder::unexamined).collect(),
        is_given_up: false,
    }
}

pub fn provenance(cx: &DeployContext<'_>, key: &ResourceKey, live: &Value) -> Provenance {
    let mut provenance = Provenance::from_labels(live, cx.name);
    provenance.is_fleets = cx.fleet_release.as_ref().is_some_and(|release| release.owns(key, live));
    // The label is enough for our own objects, and the search is slow in a large inventory.
    provenance.is_recorded = !provenance.is_ours && cx.record.inventory.iter().any(|item| item.uid == uid(live));
    provenance
}

/// The claim on each desired object. It looks ahead only for an object that is not ours and has another holder.
pub async fn of_desired(cx: &DeployContext<'_>, batch: &Batch) -> Vec<Claim> {
    let mut newest = NewestRevisions { agent: cx.agent, known: BTreeMap::new() };
    let mut claims = Vec::new();
    for (desired, live) in batch.pairs() {
        let mut claim = of_object(cx, &desired.key, live);
        if !claim.existing.is_some_and(|existing| existing.is_ours) {
            let id = desired.id();
            for holder in &mut claim.holders {
                holder.may_want = newest.may_want(&holder.bundle, &id).await;
                holder.is_suspended = is_suspended(cx.agent, &holder.bundle);
                claim.is_given_up |= holder.may_want && !newest.may_want(cx.name, &id).await;
            }
        }
        claims.push(claim);
    }
    claims
}

pub async fn of_release(cx: &DeployContext<'_>, release: &Release, history: &History) -> Claim {
    let mut holders = Vec::new();
    for bundle in cx.agent.records.release_holders(cx.name, release) {
        let may_want = may_want(&look_ahead::at_newest(cx.agent, &bundle).await, Movable::Release(release));
        holders.push(Holder { bundle, may_want, is_suspended: false });
    }
    let provenance = Provenance {
        is_labelled: history.is_made_by_agent(),
        is_fleets: cx.fleet_release.as_ref().is_some_and(|fleets| fleets.release == *release),
        ..Provenance::default()
    };
    Claim { existing: history.latest_number().map(|_| provenance), holders, is_given_up: false }
}

/// Looks ahead once for each deployment, however many objects it is asked about.
struct NewestRevisions<'a> {
    agent: &'a Agent,
    known: BTreeMap<String, LookAhead>,
}

impl NewestRevisions<'_> {
    async fn may_want(&mut self, deployment: &str, id: &ObjectId) -> bool {
        if !self.known.contains_key(deployment) {
            self.known.insert(deployment.into(), look_ahead::at_newest(self.agent, deployment).await);
        }
        may_want(&self.known[deployment], Movable::Object(id))
    }
}

fn is_suspended(agent: &Agent, name: &str) -> bool {
    let Some(deployment) = agent.deployment(name) else { return false };
    deployment.status.as_ref().is_some_and(|status| !status.suspended.is_empty())
}
