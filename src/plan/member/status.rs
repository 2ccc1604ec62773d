//! Turns the outcome of one reconciliation into a deployment's status, and decides whether that is worth a write.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{
    Adoption, AppliedObject, BundleDeployment, BundleDeploymentDisplay, BundleDeploymentSpec, BundleDeploymentStatus,
    CheckResult, Condition, Confirmation, FinalFailure, KeptVolume, ModifiedStatus, NonReadyStatus, ReadBackStatus,
    ResourceCounts, ResourceKey, Stamp, labels,
};
use tidegate_model::base::limits::{self, STATUS_ENTRIES, STATUS_RESOURCES};
use tidegate_model::base::object::ObjectId;
use tidegate_model::base::secrets::Masker;
use tidegate_model::status::conditions::{self, DEPLOYED, MONITORED, READY, SCHEDULED, Verdict, WARNING};
use tidegate_model::status::{applied_commit, is_too_late, state};

use super::leftover::{Leftover, WaitClass, WaitReason};
use super::record::{JobState, Record};

#[derive(Default)]
pub struct Outcome {
    pub record: Record,
    /// Why the spec could not be carried out.
    pub failure: Option<String>,
    pub leftovers: Vec<Leftover>,
    /// The removal is complete.
    pub is_removed: bool,
    /// The agent is still applying or removing.
    pub is_under_way: bool,
    /// The hook or the wave that it waits for.
    pub waits_for: Option<String>,
    /// `failure` is that of a hook or of a Job.
    pub has_failed_job: bool,
    /// Nothing but `tidegate retry` or another revision can clear `failure`.
    pub is_failure_final: bool,
    pub checks: Vec<CheckResult>,
    /// The spec asked to apply again, which also removes the added fields that an apply leaves in place.
    pub is_forced: bool,
    /// The spec is refused, because the agent has accepted one with this later stamp.
    pub later_stamp: Option<Stamp>,
    /// Why nothing may be changed, if Fleet's agent is the cause.
    pub blocked_by_fleet: Option<String>,
    pub adoption: Option<Adoption>,
    pub read_back: Vec<ReadBackStatus>,
    pub findings: Findings,
    /// The objects of the applied revision.
    pub keys: Vec<ResourceKey>,
    /// How long the agent has seen the revision applied and healthy without a break.
    pub healthy_for: Duration,
}

/// The drift and health of the applied objects.
#[derive(Default)]
pub struct Findings {
    pub modified: Vec<ModifiedStatus>,
    pub non_ready: Vec<NonReadyStatus>,
    pub guessed_healthy: Vec<ResourceKey>,
    /// Some object has failed for good since the revision was applied.
    pub has_final_failure: bool,
    /// For each ConfigMap and Secret that was checked, the JSON Pointers to the keys that its manifest lacks.
    pub foreign_keys: Vec<(ObjectId, Vec<String>)>,
    pub counts: ResourceCounts,
    /// Why some object could not be checked.
    pub error: Option<String>,
    /// Something may change without a watch event.
    pub needs_polling: bool,
    /// Where and why someone has suspended the deployment.
    pub suspension: Option<String>,
    /// Which workload does not run the revision's pods because of a hand edit, and why.
    pub overridden: Option<String>,
    /// Another deployment has taken over some object.
    pub has_moved_objects: bool,
    pub job_states: Vec<(ObjectId, JobState)>,
}

impl Outcome {
    /// Whether this revision is applied, and all its objects were found healthy.
    pub fn is_healthy_at(&self, id: &str) -> bool {
        let is_checked = self.failure.is_none() && self.findings.error.is_none();
        self.record.is_at(id) && is_checked && self.findings.non_ready.is_empty() && self.findings.overridden.is_none()
    }

    /// Masks all text that comes from the member, where any controller may have repeated a secret.
    pub fn mask(&mut self, masker: &Masker) {
        let Findings { modified, non_ready, error, overridden, .. } = &mut self.findings;
        let messages = [&mut self.failure, &mut self.waits_for, error, overridden].into_iter().flatten();
        let messages = messages.chain(modified.iter_mut().map(|status| &mut status.note));
        for message in messages.chain(non_ready.iter_mut().flat_map(|status| &mut status.summary.message)) {
            *message = masker.mask(message);
        }
        let mirrored = self.read_back.iter_mut().flat_map(|status| status.object.0.values_mut());
        mirrored.for_each(|value| masker.mask_strings(value));
    }

    /// Whether something may change without a watch event.
    pub fn needs_polling(&self) -> bool {
        !self.leftovers.is_empty()
            || self.findings.error.is_some()
            || self.findings.needs_polling
            || self.blocked_by_fleet.is_some()
            || self.adoption.is_some()
    }
}

pub fn status(deployment: &BundleDeployment, outcome: &Outcome, now: Timestamp) -> BundleDeploymentStatus {
    let spec = &deployment.spec;
    let mut status = without_conditions(deployment, outcome);
    let old = deployment.status.as_ref().map_or(&[][..], |old| &old.conditions);
    let is_current = outcome.record.is_at(&spec.deployment_id);
    let failure = outcome.failure.clone().or_else(|| unresolved_failure(spec, outcome, old, now));
    let deployed = deployed_verdict(outcome, failure.as_deref(), is_current);
    let monitored = Verdict::unless(MONITORED, outcome.findings.error.as_deref());

    let is_deployed = deployed.holds && deployed.reason != conditions::AWAITING_HEIRS;
    let unhealthy = status.non_ready_status.first().map(ToString::to_string);
    let drifted = status.modified_status.first().map(ToString::to_string);
    let mut message = failure
        .or(outcome.waits_for.clone())
        .or(outcome.findings.error.clone())
        .or(unhealthy)
        .or(drifted)
        .unwrap_or_default();
    if message.is_empty() && !is_deployed {
        message.clone_from(&deployed.message);
    }
    let ready = Verdict::because(READY, is_deployed && status.ready && status.non_modified, "", &message);
    let scheduled = if status.scheduled {
        let message = format!("a change waits for the window at {}", status.scheduled_at);
        Verdict::because(SCHEDULED, true, "Window", &message)
    } else {
        Verdict::plain(SCHEDULED, false)
    };

    let display =
        BundleDeploymentDisplay { deployed: cell(&deployed), monitored: cell(&monitored), state: String::new() };
    let warning = volumes_warning(&deployment.name_any(), &status.kept_volumes);
    let verdicts = [ready, deployed, monitored, scheduled].into_iter().chain(warning);
    status.conditions = conditions::settle(old, verdicts, now);
    status.display = BundleDeploymentDisplay { state: state(spec, &status).to_string(), ..display };
    status
}

fn without_conditions(deployment: &BundleDeployment, outcome: &Outcome) -> BundleDeploymentStatus {
    let Outcome { record, findings, leftovers, .. } = outcome;
    let spec = &deployment.spec;
    // While parts of a later revision may be there, a return to the earlier one is not complete.
    let applied = record.applied.as_ref().filter(|revision| !record.unfinished || revision.id != spec.deployment_id);
    let is_known = applied.is_some() && !record.unfinished && findings.error.is_none();
    let mut modified = findings.modified.clone();
    for Leftover { key, reason } in leftovers.iter().filter(|leftover| leftover.reason.class() == WaitClass::Deletion) {
        let note = limits::cut(&reason.to_string(), limits::DETAIL_BYTES);
        modified.push(ModifiedStatus { key: key.clone(), delete: true, note, ..ModifiedStatus::default() });
    }
    let leaving = leftovers.iter().filter(|it| matches!(it.reason.class(), WaitClass::Hub | WaitClass::OtherBundle));
    let keys = &outcome.keys[..outcome.keys.len().min(STATUS_RESOURCES)];
    let generations: BTreeMap<_, _> = record.inventory.iter().map(|item| (&item.key, item.generation)).collect();
    let applied_object = |key: &ResourceKey| AppliedObject {
        key: key.clone(),
        generation: generations.get(key).copied().flatten().unwrap_or_default(),
    };
    let release = applied.map(|revision| revision.release.clone()).unwrap_or_default();
    let adopted = record.adopted.as_ref().filter(|adopted| applied.is_some() && !adopted.unclaimed.is_empty());
    let left_by_fleet = adopted.map(|adopted| Adoption { unclaimed: adopted.unclaimed.clone(), ..Adoption::default() });
    let orphaned = leftovers.iter().filter(|leftover| !leftover.is_kept_volume()).count() as i64;
    let mut status = BundleDeploymentStatus {
        kept_volumes: kept_volumes(deployment, outcome),
        confirmation: confirmation(deployment, outcome),
        applied_deployment_id: applied.map(|revision| revision.id.clone()).unwrap_or_default(),
        sync_generation: applied.map(|revision| revision.options.force_sync_generation),
        resources: if release.is_empty() { Vec::new() } else { keys.to_vec() },
        release,
        applied_objects: keys.iter().map(applied_object).collect(),
        leaving_objects: leaving.map(|leftover| leftover.key.clone()).take(STATUS_RESOURCES).collect(),
        read_back: outcome.read_back.clone(),
        suspended: findings.suspension.clone().or(outcome.blocked_by_fleet.clone()).unwrap_or_default(),
        adoption: outcome.adoption.clone().or(left_by_fleet),
        later_stamp: outcome.later_stamp.clone(),
        removed_generation: deployment.metadata.generation.filter(|_| outcome.is_removed),
        ready: is_known && findings.non_ready.is_empty(),
        has_failed_job: outcome.has_failed_job
            || (is_known && findings.job_states.iter().any(|(_, state)| matches!(state, JobState::Failed(_)))),
        final_failure: (outcome.is_failure_final || (record.is_at(&spec.deployment_id) && findings.has_final_failure))
            .then(|| FinalFailure { deployment_id: spec.deployment_id.clone(), attempt: spec.attempt }),
        guessed_healthy: findings.guessed_healthy.iter().take(STATUS_ENTRIES).cloned().collect(),
        checks: outcome.checks.clone(),
        overridden: overridden(deployment, outcome).filter(|_| is_known).unwrap_or_default(),
        non_modified: is_known && modified.is_empty(),
        incomplete_state: modified.len().max(findings.non_ready.len()) > STATUS_ENTRIES,
        non_ready_status: findings.non_ready.iter().take(STATUS_ENTRIES).cloned().collect(),
        modified_status: modified.into_iter().take(STATUS_ENTRIES).collect(),
        resource_counts: ResourceCounts { orphaned, ..findings.counts },
        scheduled: !spec.scheduled_at.is_empty(),
        scheduled_at: spec.scheduled_at.clone(),
        ..BundleDeploymentStatus::default()
    };
    let label = deployment.labels().get(labels::COMMIT);
    let reported = deployment.status.as_ref().unwrap_or(&status);
    status.applied_commit = applied_commit(&status.applied_deployment_id, spec, label, reported).to_owned();
    let was_ready =
        deployment.status.as_ref().is_some_and(|old| old.ready_deployment_id == status.applied_deployment_id);
    if (status.ready && status.overridden.is_empty()) || (was_ready && !record.unfinished) {
        status.ready_deployment_id.clone_from(&status.applied_deployment_id);
    }
    status
}

/// A new entry in `comparePatches` may hide a hand edit, and must not open the gate that this holds shut.
fn overridden(deployment: &BundleDeployment, Outcome { record, findings, .. }: &Outcome) -> Option<String> {
    let applied = record.applied.as_ref()?;
    let is_hidden = |old: &&BundleDeploymentStatus| {
        old.applied_deployment_id == applied.id && applied.options.diff != deployment.spec.options.diff
    };
    let before = deployment.status.as_ref().filter(is_hidden).map(|old| old.overridden.clone());
    findings.overridden.clone().or(before)
}

/// Each request is answered once, or the growing time would be a reason to write the status at every check.
fn confirmation(deployment: &BundleDeployment, outcome: &Outcome) -> Option<Confirmation> {
    let request = deployment.spec.confirmation_request.clone();
    if request.is_empty() {
        return None;
    }
    let given = deployment.status.as_ref().and_then(|status| status.confirmation.clone());
    let ready_milliseconds = outcome.healthy_for.as_millis() as i64;
    given.filter(|given| given.request == request).or(Some(Confirmation { request, ready_milliseconds }))
}

/// Those that the prune has kept, and those of the last report that it has not looked at, as during a pause.
fn kept_volumes(deployment: &BundleDeployment, outcome: &Outcome) -> Vec<KeptVolume> {
    let mut kept = Vec::new();
    for Leftover { key, reason } in &outcome.leftovers {
        if let WaitReason::KeptVolume { uid } = reason {
            kept.push(KeptVolume { key: key.clone(), uid: uid.clone(), ..KeptVolume::default() });
        }
    }
    for old in deployment.status.iter().flat_map(|status| &status.kept_volumes) {
        let was_examined = outcome.leftovers.iter().any(|leftover| leftover.key == old.key);
        if !was_examined && outcome.record.holds(&ObjectId::from(&old.key)) && !outcome.keys.contains(&old.key) {
            kept.push(old.clone());
        }
    }
    kept.sort_by(|one, other| one.key.cmp(&other.key));
    kept.truncate(limits::KEPT_VOLUMES);
    kept
}

fn volumes_warning(bundle: &str, kept: &[KeptVolume]) -> Option<Verdict> {
    let names: Vec<String> = kept.iter().map(|volume| volume.key.to_string()).collect();
    let command = format!("tidegate approve {bundle} --volumes");
    let message =
        format!("these have left the bundle and hold data, so they stay until `{command}`: {}", names.join(", "));
    (!kept.is_empty()).then(|| Verdict::because(WARNING, true, "KeptVolumes", &message))
}

/// A pause, a suspension or a closed window stops the retries, and the last failure must stay visible meanwhile.
fn unresolved_failure(
    spec: &BundleDeploymentSpec,
    outcome: &Outcome,
    old: &[Condition],
    now: Timestamp,
) -> Option<String> {
    let is_held = spec.paused || outcome.findings.suspension.is_some() || is_too_late(spec, now);
    let deployed = conditions::find(old, DEPLOYED)?;
    let is_unresolved = is_held && !outcome.record.is_at(&spec.deployment_id) && deployed.reason == conditions::ERROR;
    is_unresolved.then(|| deployed.message.clone())
}

fn deployed_verdict(outcome: &Outcome, failure: Option<&str>, is_current: bool) -> Verdict {
    let waiting = outcome.leftovers.iter().filter(|leftover| !leftover.is_kept_volume());
    let leftover = waiting.min_by_key(|leftover| leftover.reason.class());
    if failure.is_some() {
        Verdict::unless(DEPLOYED, failure)
    } else if let Some(Leftover { key, reason }) = leftover {
        let class = match reason.class() {
            WaitClass::Hub => conditions::AWAITING_HEIRS,
            WaitClass::Deletion | WaitClass::Approval => "Pruning",
            WaitClass::OtherBundle => conditions::HANDING_OVER,
        };
        Verdict::because(DEPLOYED, is_current, class, &format!("{key} {reason}"))
    } else if let Some(message) = &outcome.waits_for {
        Verdict::because(DEPLOYED, false, conditions::UNDER_WAY, message)
    } else if outcome.is_under_way {
        let message = "the agent is at work; a chart may be waiting for its hooks or its pods";
        Verdict::because(DEPLOYED, false, conditions::UNDER_WAY, message)
    } else if is_current {
        Verdict::plain(DEPLOYED, true)
    } else if outcome.is_removed {
        Verdict::because(DEPLOYED, false, "Removed", "")
    } else {
        Verdict::because(DEPLOYED, false, "Waiting", "")
    }
}

/// A condition as a table shows it.
fn cell(verdict: &Verdict) -> String {
    if verdict.holds {
        "True".into()
    } else if verdict.reason == conditions::ERROR {
        limits::cut(&format!("Error: {}", verdict.message), limits::DETAIL_BYTES)
    } else {
        "False".into()
    }
}

/// How much a new status differs from the stored one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatusChange {
    None,
    /// Objects that were not healthy still are not, in another way. Such writes are rate-limited.
    Progress,
    Significant,
}

/// A controller that keeps changing a field must not cause a write each time.
fn without_values(status: &BundleDeploymentStatus) -> Vec<ModifiedStatus> {
    status.modified_status.iter().map(|object| ModifiedStatus { fields: Vec::new(), ..object.clone() }).collect()
}

pub fn change(spec: &BundleDeploymentSpec, old: &BundleDeploymentStatus, new: &BundleDeploymentStatus) -> StatusChange {
    let mut new = new.clone();
    // The controller reports that a deployment waits for its turn. Repeating that would add a write to each update.
    if !spec.paused && spec.deployment_id != spec.staged_deployment_id && old.scheduled_at == new.scheduled_at {
        new.display.state.clone_from(&old.display.state);
        if spec.deployment_id.is_empty() && old.adoption == new.adoption && old.suspended == new.suspended {
            return StatusChange::None;
        }
    }
    if new == *old {
        return StatusChange::None;
    }
    let is_only_progress = new.applied_deployment_id == old.applied_deployment_id
        && new.ready == old.ready
        && new.has_failed_job == old.has_failed_job
        && new.scheduled_at == old.scheduled_at
        && new.release == old.release
        && new.final_failure == old.final_failure
        && new.checks == old.checks
        && without_values(&new) == without_values(old)
        && new.kept_volumes == old.kept_volumes
        && new.confirmation == old.confirmation
        && new.display == old.display
        && new.removed_generation == old.removed_generation
        && new.suspended == old.suspended
        && new.adoption == old.adoption;
    if is_only_progress { StatusChange::Progress } else { StatusChange::Significant }
}
