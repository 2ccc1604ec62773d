//! The agent's planner: from what a revision wants and what was observed, to the actions that the agent executes.
//!
//! [`apply`] runs after the render, which for a chart is inside Helm's post-renderer. [`prune`] runs once the revision
//! is applied, and [`removal`] before a deployment is removed. They take their rules from `ownership` and `deletion`.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde_json::Value;
use tidegate_api::{Options, ResourceKey};
use tidegate_model::base::object::{self, ObjectId};
use tidegate_model::manifest::{kinds, protection};

use super::deletion::{Deletion, Disposition, KeepReason, PruneContext, disposition, keeps_resources};
use super::desired::{DesiredObject, owner};
use super::error::{DeployError, Result};
use super::inventory;
use super::leftover::{Leftover, WaitReason};
use super::moves::Movable;
use super::ownership::{Claim, Ownership, Purpose, ownership};
use super::record::{AdoptionStage, Item, Record, Release};
use super::seen::{Cause, Seen};
use super::sequence::{self, Occasion, Step};

/// What was observed before an apply. `live` and `claims` have one entry for each desired object.
pub struct MemberState<'a> {
    pub options: &'a Options,
    pub inventory: &'a [Item],
    pub live: &'a [Option<Value>],
    pub claims: &'a [Claim],
    pub occasion: Occasion,
}

/// Who writes the objects.
pub enum Writer<'a> {
    Agent,
    Helm(&'a HelmState),
}

#[derive(Default)]
pub struct HelmState {
    /// The objects of the release's stored revisions, which an upgrade deletes if the chart no longer has them.
    pub released: BTreeSet<ResourceKey>,
    /// Those of them that a rollback would leave in place.
    pub deployed: BTreeSet<ResourceKey>,
    /// The indexes of the desired objects whose apply the server refuses, until they are repaired or replaced.
    pub refused: Vec<usize>,
}

#[derive(Debug, PartialEq)]
pub struct ApplyPlan {
    /// The indexes of the desired objects that have moved to another bundle, and are not written.
    pub moved: Vec<usize>,
    /// To be stored before the first action, so that the agent can be killed at any point.
    pub inventory: Vec<Item>,
    pub actions: Vec<ApplyAction>,
}

/// Each number is the index of a desired object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ApplyAction {
    /// Take over the fields that Fleet's agent set.
    AdoptFields(usize),
    /// Take over the fields of the other writer, in case the bundle has changed between a chart and another style.
    TransferFields(usize),
    /// Start the watch on Jobs, since one may finish and be cleaned up as soon as it is written.
    WatchJobs(usize),
    /// Take over the fields that git has dropped, from those who have written them too.
    TakeDroppedFields(usize),
    Run(Step),
    /// Repair or replace an object, so that Helm's apply of it succeeds.
    Prepare(usize),
    /// Keep Helm from deleting a live object.
    Protect(ResourceKey),
}

/// The indexes of the desired objects that are left to another bundle. Fails if some object is someone else's.
pub fn moved(desired: &[DesiredObject], state: &MemberState) -> Result<Vec<usize>> {
    let mut moved = Vec::new();
    for (index, (object, claim)) in desired.iter().zip(state.claims).enumerate() {
        if ownership(Purpose::Apply, &object.key, claim, state.options)? == Ownership::Leave || object.has_moved {
            moved.push(index);
        }
    }
    Ok(moved)
}

/// `desired` is sorted in the order to apply it, with CRDs first.
pub fn apply(desired: &[DesiredObject], state: &MemberState, writer: &Writer) -> Result<ApplyPlan> {
    let moved = moved(desired, state)?;
    let ours: Vec<usize> = (0..desired.len()).filter(|index| !moved.contains(index)).collect();
    let claimed = ours.iter().map(|&index| (&desired[index], state.live[index].as_ref()));
    let inventory = inventory::with_claimed(state.inventory, claimed);

    let mut actions = Vec::new();
    for &index in &ours {
        if state.claims[index].existing.is_some_and(|existing| existing.is_fleets) {
            actions.push(ApplyAction::AdoptFields(index));
        }
        if state.live[index].as_ref().and_then(owner).is_some_and(|owner| !owner.is_empty()) {
            actions.push(ApplyAction::TransferFields(index));
        }
        if state.live[index].is_some() {
            actions.push(ApplyAction::TakeDroppedFields(index));
        }
    }
    if let Some(index) = desired.iter().position(|object| object::is_job(&object.key)) {
        actions.push(ApplyAction::WatchJobs(index));
    }
    let mut steps = sequence::steps(desired, &ours, state.occasion);
    match writer {
        Writer::Agent => actions.extend(steps.into_iter().map(ApplyAction::Run)),
        Writer::Helm(helm) => {
            // Helm writes all objects at once, so the agent writes the waves before the last.
            steps.truncate(
                steps
                    .iter()
                    .rposition(|step| matches!(step, Step::Wave { is_awaited: true, .. }))
                    .map_or(0, |at| at + 1),
            );
            actions.extend(steps.into_iter().map(ApplyAction::Run));
            // Helm would meet a refusal only after its hooks, and halfway through the objects.
            actions
                .extend(helm.refused.iter().copied().filter(|index| !moved.contains(index)).map(ApplyAction::Prepare));
            actions.extend(to_protect(desired, &ours, state, helm).into_iter().map(ApplyAction::Protect));
        }
    }
    Ok(ApplyPlan { moved, inventory, actions })
}

/// Helm deletes what has left the manifest and, on a rollback, what is new to it. It does not check who owns an object
/// now, so all of those are protected, and the prune that follows decides about them.
fn to_protect(desired: &[DesiredObject], ours: &[usize], state: &MemberState, helm: &HelmState) -> Vec<ResourceKey> {
    let written: BTreeSet<ObjectId> = ours.iter().map(|&index| desired[index].id()).collect();
    let mut at_risk: Vec<ResourceKey> =
        helm.released.iter().filter(|key| !written.contains(&ObjectId::from(*key))).cloned().collect();
    if state.options.helm.atomic == Some(true) && !helm.released.is_empty() {
        let deployed: BTreeSet<ObjectId> = helm.deployed.iter().map(ObjectId::from).collect();
        for (object, live) in desired.iter().zip(state.live) {
            if live.is_some() && !deployed.contains(&object.id()) {
                at_risk.push(object.key.clone());
            }
        }
    }
    at_risk
}

/// Refuses a chart that renders nothing while the deployment has objects, unless that is allowed.
pub fn check_not_empty(desired: &[DesiredObject], had_objects: bool, options: &Options) -> Result<()> {
    if desired.is_empty() && had_objects && !protection::allows_empty(options) {
        return Err(DeployError::Bundle(
            "the chart renders no objects, so nothing is changed; to prune them all, set `allowEmpty: true`".into(),
        ));
    }
    Ok(())
}

/// The items that a prune must look at, in the order to delete them.
pub fn departing(inventory: &[Item], desired: &[ResourceKey], cx: &PruneContext) -> Vec<Item> {
    let desired: BTreeSet<ObjectId> = desired.iter().map(ObjectId::from).collect();
    let mut departing = Vec::new();
    for item in inventory.iter().filter(|item| !desired.contains(&ObjectId::from(&item.key))) {
        if disposition(item, Seen::NOT_READ, cx) != Disposition::Wait(WaitReason::RolledBack) {
            departing.push(item.clone());
        }
    }
    departing.sort_by_key(|item| Reverse((item.wave, kinds::apply_rank(&item.key))));
    departing
}

/// An item of the inventory, and what the cluster has under its name.
#[derive(Clone, Debug)]
pub struct ObservedItem {
    pub item: Item,
    pub live: Seen<Value>,
    /// The other deployments that have it in their inventories.
    pub holders: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PruneAction {
    /// Delete the object, and take it out of the inventory once it is gone.
    Delete(Deletion),
    /// Take the object out of the inventory.
    Forget(ResourceKey),
    /// Take our fields off the object, and then the object out of the inventory.
    Release(ResourceKey),
    /// Keep the object in the inventory, and show in the status why it is still there.
    Report(Leftover),
}

impl PruneAction {
    pub fn needs_observation(&self) -> bool {
        matches!(self, Self::Report(leftover) if leftover.reason.needs_observation())
    }
}

/// One action for each of the departing items.
pub fn prune(departing: &[ObservedItem], cx: &PruneContext) -> Vec<PruneAction> {
    let action = |ObservedItem { item, live, .. }: &ObservedItem| match disposition(item, live.as_ref(), cx) {
        Disposition::Delete(deletion) => PruneAction::Delete(deletion),
        Disposition::Keep(KeepReason::InEveryNamespace) => PruneAction::Release(item.key.clone()),
        Disposition::Keep(_) | Disposition::Forget => PruneAction::Forget(item.key.clone()),
        Disposition::Wait(reason) => PruneAction::Report(Leftover { key: item.key.clone(), reason }),
    };
    departing.iter().map(action).collect()
}

/// What was observed before a removal.
pub struct RemovalState<'a> {
    pub record: &'a Record,
    pub items: &'a [ObservedItem],
    /// The releases in the record that no other deployment has too.
    pub own_releases: &'a [Release],
    pub skips_hooks: bool,
}

#[derive(Debug, PartialEq)]
pub enum RemovalPlan {
    /// Nothing is deleted until everything that moves to another bundle has been taken over.
    Wait(Vec<Leftover>),
    Proceed(Box<Removal>),
}

#[derive(Debug, PartialEq)]
pub struct Removal {
    /// To be stored first. What it still lists is pruned.
    pub record: Record,
    /// The delete hooks run, and for a chart `helm uninstall` does, before the prune.
    pub uninstalls: bool,
    /// The target namespace is up for deletion after the prune.
    pub cleans_namespace: bool,
}

impl RemovalPlan {
    pub fn needs_observation(&self) -> bool {
        matches!(self, Self::Wait(leftovers) if leftovers.iter().any(|leftover| leftover.reason.needs_observation()))
    }
}

pub fn removal(state: &RemovalState, cx: &PruneContext) -> Result<RemovalPlan> {
    let mut waiting = Vec::new();
    let mut has_given_away = false;
    let mut is_agent = false;
    let has_hooks = !state.record.releases.is_empty() && !state.skips_hooks;
    for ObservedItem { item, live, holders } in state.items {
        let may_be_ours = match live {
            Seen::Absent => false,
            Seen::Present(live) => {
                is_agent |= protection::is_part_of_agent(live);
                has_given_away |= holders.iter().any(|holder| owner(live) == Some(holder));
                owner(live) == Some(cx.deployment)
            }
            // An uninstall runs its hooks once, so it waits for an answer that is likely to come. And if the object is
            // the agent's, nothing at all may be deleted.
            Seen::Unknown(Cause::Failed(error))
                if (error.is_transient() && has_hooks) || protection::may_be_part_of_agent(&item.key) =>
            {
                return Err(error.clone().context(format_args!("cannot read {}", item.key)));
            }
            // The prune reports an object that cannot be read.
            Seen::Unknown(_) => {
                has_given_away |= !holders.is_empty();
                true
            }
        };
        if may_be_ours && let Some(reason) = cx.move_hold(Movable::Object(&ObjectId::from(&item.key))) {
            waiting.push(Leftover { key: item.key.clone(), reason });
        }
    }
    // A release may move even if none of its objects does.
    for release in state.own_releases {
        if waiting.is_empty()
            && let Some(reason) = cx.move_hold(Movable::Release(release))
        {
            let Release { namespace, name } = release.clone();
            let key = ResourceKey { api_version: "helm".into(), kind: "Release".into(), namespace, name };
            waiting.push(Leftover { key, reason });
        }
    }
    if !waiting.is_empty() {
        return Ok(RemovalPlan::Wait(waiting));
    }

    let mut record = Record { applied: None, unfinished: false, ..state.record.clone() };
    // The agent never removes itself. And until an adoption is complete, the objects are Fleet's.
    let is_borrowed = is_agent || record.adoption_stage() == Some(AdoptionStage::Begun);
    let keeps_objects = is_borrowed || keeps_resources(cx.options);
    if keeps_objects {
        record.inventory.clear();
        record.marked_namespace.clear();
    }
    if is_borrowed {
        // The release stays too, so that Helm can manage it again.
        record.releases.clear();
    }
    // A chart's delete hooks would clean up after objects that live on in another bundle.
    let uninstalls = !keeps_objects && !has_given_away && !state.skips_hooks;
    Ok(RemovalPlan::Proceed(Box::new(Removal { record, uninstalls, cleans_namespace: !keeps_objects })))
}

/// The releases in the record that the applied revision does not use. Erasing their history deletes no object.
pub fn retired_releases(record: &Record) -> Vec<Release> {
    let applied = record.applied.as_ref().map_or("", |revision| &revision.release);
    record.releases.iter().filter(|release| !applied.starts_with(&format!("{release}:"))).cloned().collect()
}
