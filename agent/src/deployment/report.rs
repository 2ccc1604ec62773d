//! Turns the outcome of a pass into a status, and decides whether that is worth a write.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use tidegate_api::{
    Adoption, AppliedObject, BundleDeployment, BundleDeploymentDisplay, BundleDeploymentStatus, ModifiedStatus,
    ReadBackStatus, ResourceCounts, ResourceKey, Stamp,
};
use tidegate_model::base::limits;
use tidegate_model::base::limits::STATUS_ENTRIES;
use tidegate_model::status::conditions;
use tidegate_model::status::conditions::{DEPLOYED, MONITORED, READY, SCHEDULED, Verdict};

use super::monitor::Findings;
use super::prune::{Delay, Leftover};
use crate::member::Record;

#[derive(Default)]
pub struct Outcome {
    pub record: Record,
    /// Why the order could not be carried out.
    pub failure: Option<String>,
    pub leftovers: Vec<Leftover>,
    /// The order to remove has been carried out.
    pub removed: bool,
    /// The order is still being carried out.
    pub under_way: bool,
    /// The order changed `forceSyncGeneration`, which also undoes what an apply leaves in place.
    pub is_forced: bool,
    pub later_stamp: Option<Stamp>,
    /// Fleet's agent runs, in the words for the status.
    pub rival: Option<String>,
    pub adoption: Option<Adoption>,
    pub read_back: Vec<ReadBackStatus>,
    pub findings: Findings,
    /// The objects of the applied revision.
    pub keys: Vec<ResourceKey>,
}

impl Outcome {
    /// Whether something may change without a watch telling of it.
    pub fn needs_polling(&self) -> bool {
        !self.leftovers.is_empty()
            || self.findings.error.is_some()
            || self.findings.needs_polling
            || self.rival.is_some()
            || self.adoption.is_some()
    }
}

pub fn status(order: &BundleDeployment, outcome: &Outcome) -> BundleDeploymentStatus {
    let Outcome { record, findings, leftovers, .. } = outcome;
    // While parts of a later revision may be there, an order to go back to the earlier one is not fulfilled.
    let applied =
        record.applied.as_ref().filter(|revision| !record.unfinished || revision.id != order.spec.deployment_id);
    let extra = leftovers.iter().filter(|leftover| leftover.kind == Delay::Extra).map(|leftover| ModifiedStatus {
        key: leftover.key.clone(),
        delete: true,
        note: limits::cut(&leftover.cause, limits::DETAIL_BYTES),
        ..ModifiedStatus::default()
    });
    let modified: Vec<ModifiedStatus> = findings.modified.iter().cloned().chain(extra).collect();
    let is_known = applied.is_some() && !record.unfinished && findings.error.is_none();
    let generations: BTreeMap<_, _> = record.inventory.iter().map(|item| (&item.key, item.generation)).collect();
    let applied_object = |key: &ResourceKey| AppliedObject {
        key: key.clone(),
        generation: generations.get(key).copied().flatten().unwrap_or_default(),
    };
    let left_by_fleet = record.adopted.iter().find(|adopted| applied.is_some() && !adopted.unclaimed.is_empty());
    let left_by_fleet =
        left_by_fleet.map(|adopted| Adoption { unclaimed: adopted.unclaimed.clone(), ..Adoption::default() });
    let mut status = BundleDeploymentStatus {
        applied_deployment_id: applied.map(|revision| revision.id.clone()).unwrap_or_default(),
        sync_generation: applied.map(|revision| revision.options.force_sync_generation),
        release: applied.map(|revision| revision.release.clone()).unwrap_or_default(),
        resources: outcome
            .keys
            .iter()
            .filter(|_| applied.is_some_and(|revision| !revision.release.is_empty()))
            .take(limits::STATUS_RESOURCES)
            .cloned()
            .collect(),
        applied_objects: outcome.keys.iter().take(limits::STATUS_RESOURCES).map(applied_object).collect(),
        read_back: outcome.read_back.clone(),
        suspended: findings.suspension.clone().or(outcome.rival.clone()).unwrap_or_default(),
        adoption: outcome.adoption.clone().or(left_by_fleet),
        later_stamp: outcome.later_stamp.clone(),
        removed_generation: order.metadata.generation.filter(|_| outcome.removed),
        ready: is_known && findings.non_ready.is_empty(),
        non_modified: is_known && modified.is_empty(),
        incomplete_state: modified.len().max(findings.non_ready.len()) > STATUS_ENTRIES,
        non_ready_status: findings.non_ready.iter().take(STATUS_ENTRIES).cloned().collect(),
        modified_status: modified.into_iter().take(STATUS_ENTRIES).collect(),
        resource_counts: ResourceCounts { orphaned: leftovers.iter().map(|_| 1).sum(), ..findings.counts },
        ..BundleDeploymentStatus::default()
    };

    let was_ready = order.status.as_ref().is_some_and(|old| old.ready_deployment_id == status.applied_deployment_id);
    if status.ready || (was_ready && !record.unfinished) {
        status.ready_deployment_id.clone_from(&status.applied_deployment_id);
    }
    (status.scheduled, status.scheduled_at) = (!order.spec.scheduled_at.is_empty(), order.spec.scheduled_at.clone());
    let scheduled = status.scheduled.then(|| {
        Verdict::because(
            SCHEDULED,
            true,
            "Window",
            &format!("a change waits for the window at {}", status.scheduled_at),
        )
    });

    let stuck = leftovers.iter().min_by_key(|leftover| (leftover.kind != Delay::Heirs, leftover.kind));
    let is_current = applied.is_some_and(|revision| revision.id == order.spec.deployment_id);
    let old = order.status.as_ref().map_or(&[][..], |old| &old.conditions);
    // A pause, a suspension or a closed window stops the retries, and does not mend the failure.
    let is_held = order.spec.paused
        || findings.suspension.is_some()
        || tidegate_model::status::is_too_late(&order.spec, Timestamp::now());
    let earlier =
        conditions::find(old, DEPLOYED).filter(|found| is_held && !is_current && found.reason == conditions::ERROR);
    let failure = outcome.failure.clone().or(earlier.map(|found| found.message.clone()));
    let deployed = match (&failure, stuck) {
        (Some(failure), _) => Verdict::unless(DEPLOYED, Some(failure)),
        (None, Some(Leftover { key, cause, kind })) => {
            let reason = match kind {
                Delay::Extra => "Pruning",
                Delay::Heirs => conditions::AWAITING_HEIRS,
                Delay::Handover => conditions::HANDING_OVER,
            };
            Verdict::because(DEPLOYED, is_current, reason, &format!("{key} {cause}"))
        }
        (None, None) if outcome.under_way => Verdict::because(
            DEPLOYED,
            false,
            conditions::UNDER_WAY,
            "the agent is at work; a chart may be waiting for its hooks or its pods",
        ),
        (None, None) if is_current => Verdict::plain(DEPLOYED, true),
        (None, None) if outcome.removed => Verdict::because(DEPLOYED, false, "Removed", ""),
        (None, None) => Verdict::because(DEPLOYED, false, "Waiting", ""),
    };
    let monitored = Verdict::unless(MONITORED, findings.error.as_deref());
    let first_finding = status
        .non_ready_status
        .iter()
        .map(ToString::to_string)
        .chain(status.modified_status.iter().map(ToString::to_string))
        .next();
    let message = failure.or(findings.error.clone()).or(first_finding).unwrap_or_default();
    let is_whole = deployed.holds && deployed.reason != conditions::AWAITING_HEIRS;
    let message = if message.is_empty() && !is_whole { deployed.message.clone() } else { message };
    let ready = Verdict::because(READY, is_whole && status.ready && status.non_modified, "", &message);

    let shown = |verdict: &Verdict| match (verdict.holds, verdict.reason.as_str()) {
        (true, _) => "True".to_owned(),
        (false, conditions::ERROR) => limits::cut(&format!("Error: {}", verdict.message), limits::DETAIL_BYTES),
        (false, _) => "False".to_owned(),
    };
    let (shown_deployed, shown_monitored) = (shown(&deployed), shown(&monitored));
    status.conditions = conditions::settle(
        old,
        [ready, deployed, monitored, scheduled.unwrap_or(Verdict::plain(SCHEDULED, false))],
        Timestamp::now(),
    );
    let state = tidegate_model::status::state(&order.spec, &status).to_string();
    status.display = BundleDeploymentDisplay { deployed: shown_deployed, monitored: shown_monitored, state };
    status
}

pub enum News {
    None,
    /// Objects that were not healthy still are not, in another way.
    Progress,
    Change,
}

pub fn news(order: &BundleDeployment, old: &BundleDeploymentStatus, new: &BundleDeploymentStatus) -> News {
    let mut same = new.clone();
    // Waiting for its turn in a rollout is the controller's news. Repeating it would add a write to each update.
    if !order.spec.paused
        && order.spec.deployment_id != order.spec.staged_deployment_id
        && old.scheduled_at == new.scheduled_at
    {
        same.display.state.clone_from(&old.display.state);
        if order.spec.deployment_id.is_empty() && (&old.adoption, &old.suspended) == (&new.adoption, &new.suspended) {
            return News::None;
        }
    }
    if same == *old {
        return News::None;
    }
    let essence = |status: &BundleDeploymentStatus| {
        (
            status.applied_deployment_id.clone(),
            status.ready,
            status.scheduled_at.clone(),
            status.release.clone(),
            status.modified_status.clone(),
            status.display.clone(),
            status.removed_generation,
            status.suspended.clone(),
            status.adoption.clone(),
        )
    };
    if essence(&same) == essence(old) { News::Progress } else { News::Change }
}
