//! The state of one deployment.

use k8s_openapi::jiff::Timestamp;
use tidegate_api::{
    BundleDeploymentSpec, BundleDeploymentStatus, ModifiedStatus, NonReadyStatus, ResourceCounts, State,
};

use super::conditions::{self, DEPLOYED, MONITORED};
use crate::base::limits;

/// What a cluster runs of a bundle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Running {
    #[default]
    Nothing,
    /// The revision that was promoted is applied and healthy.
    Available,
    Unavailable,
}

/// Why the agent could not apply or remove its revision, if it could not.
fn failure(status: &BundleDeploymentStatus) -> Option<&str> {
    let deployed = conditions::find(&status.conditions, DEPLOYED)?;
    (deployed.reason == conditions::ERROR).then_some(&deployed.message)
}

/// What the agent says of applying its revision or, failing that, of watching it.
pub fn message(status: &BundleDeploymentStatus) -> Option<&str> {
    let found = [DEPLOYED, MONITORED].into_iter().filter_map(|type_| conditions::find(&status.conditions, type_));
    found.map(|condition| condition.message.as_str()).find(|message| !message.is_empty())
}

/// Whether the agent has something to delete, and waits for the hub to clear the pending receivers in `spec.heirs`.
pub fn awaits_receivers(status: &BundleDeploymentStatus) -> bool {
    conditions::find(&status.conditions, DEPLOYED).is_some_and(|found| found.reason == conditions::AWAITING_HEIRS)
}

pub fn state(spec: &BundleDeploymentSpec, status: &BundleDeploymentStatus) -> State {
    if spec.deployment_id.is_empty() {
        State::Pending
    } else if failure(status).is_some() {
        State::ErrApplied
    } else if status.applied_deployment_id != spec.deployment_id {
        State::WaitApplied
    } else if !status.ready {
        State::NotReady
    } else if spec.deployment_id != spec.staged_deployment_id {
        State::OutOfSync
    } else if awaits_receivers(status) {
        State::WaitApplied
    } else if !status.non_modified {
        State::Modified
    } else {
        State::Ready
    }
}

/// Whether the agent has begun on the deployment that was promoted.
pub fn has_begun(spec: &BundleDeploymentSpec, status: &BundleDeploymentStatus) -> bool {
    let reason = conditions::find(&status.conditions, DEPLOYED).map(|deployed| deployed.reason.as_str());
    status.applied_deployment_id == spec.deployment_id
        || matches!(reason, Some(conditions::ERROR | conditions::UNDER_WAY))
}

/// The commit that brought the live revision. `label` is the deployment's commit label.
pub fn live_commit<'a>(spec: &'a BundleDeploymentSpec, label: Option<&'a String>) -> &'a str {
    match label {
        // The controller of 0.2.0 wrote no `spec.commit`.
        Some(label) if spec.commit.is_empty() && spec.deployment_id == spec.staged_deployment_id => label,
        _ => &spec.commit,
    }
}

/// The commit that brought the revision `applied`, or nothing if that is not known. `status` is the latest report.
pub fn applied_commit<'a>(
    applied: &str,
    spec: &'a BundleDeploymentSpec,
    label: Option<&'a String>,
    status: &'a BundleDeploymentStatus,
) -> &'a str {
    let live = (&spec.deployment_id, live_commit(spec, label));
    let reported = (&status.applied_deployment_id, status.applied_commit.as_str());
    let last_ready = spec.last_ready.iter().map(|last| (&last.deployment_id, last.commit.as_str()));
    let mut known = [live, reported].into_iter().chain(last_ready);
    known.find(|(id, commit)| !id.is_empty() && *id == applied && !commit.is_empty()).map_or("", |(_, commit)| commit)
}

/// Whether an object has failed for good in the present attempt at the live revision.
pub fn has_failed_for_good(spec: &BundleDeploymentSpec, status: &BundleDeploymentStatus) -> bool {
    status.final_failure.as_ref().is_some_and(|it| it.deployment_id == spec.deployment_id && it.attempt == spec.attempt)
}

/// Whether the window in which the agent may start a change has closed.
pub fn is_too_late(spec: &BundleDeploymentSpec, now: Timestamp) -> bool {
    spec.not_after.parse().is_ok_and(|end| now >= end)
}

/// Whether a removal was asked for, and no pause or window holds it.
pub fn is_being_removed(spec: &BundleDeploymentSpec, now: Timestamp) -> bool {
    spec.remove && !spec.paused && !is_too_late(spec, now)
}

/// Drift plays no part in a rollout.
pub fn running(spec: &BundleDeploymentSpec, status: &BundleDeploymentStatus) -> Running {
    match state(spec, status) {
        State::Pending => Running::Nothing,
        // Only its pruning is left, and another bundle holds that up.
        State::WaitApplied if status.applied_deployment_id == spec.deployment_id => Running::Available,
        State::ErrApplied | State::WaitApplied | State::NotReady => Running::Unavailable,
        State::OutOfSync | State::Modified | State::Ready => Running::Available,
    }
}

/// The state of one deployment, as every summary counts it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    pub state: State,
    pub message: String,
    pub modified: Vec<ModifiedStatus>,
    pub non_ready: Vec<NonReadyStatus>,
    pub counts: ResourceCounts,
    /// The cluster is offline, so this is the last that is known.
    pub offline: bool,
    /// Someone has changed or deleted one of its objects, whatever its state is.
    pub drifted: bool,
    /// The rollout counts it as failed.
    pub counted_as_failed: bool,
    /// The cluster has applied the newest revision.
    pub current: bool,
    /// The deployment is no longer wanted, and its agent has yet to remove it.
    pub removing: bool,
    /// Its removal waits for its turn in the rollout.
    pub removal_waits: bool,
    /// The cluster's deployment names the newest revision, so its agent can tell which objects that has.
    pub staged: bool,
    /// What a person should know even if the deployment is Ready.
    pub notice: String,
}

impl Report {
    pub fn new(spec: &BundleDeploymentSpec, status: &BundleDeploymentStatus) -> Self {
        let state = state(spec, status);
        let message = message(status).unwrap_or_default();
        let deployed = conditions::find(&status.conditions, DEPLOYED);
        let mut report = Self { state, removing: spec.remove, ..Self::default() };
        report.removal_waits = !spec.remove && !spec.removal_staged_at.is_empty();
        // While another revision is applied, what differs from the last one is no drift.
        let is_settled = status.applied_deployment_id == spec.deployment_id || !has_begun(spec, status);
        report.drifted = is_settled && status.modified_status.iter().any(|object| !object.delete);
        // With nothing promoted, the hold's message reports the suspension.
        if !status.suspended.is_empty() && state != State::Pending {
            report.notice = limits::cut(&status.suspended, limits::DETAIL_BYTES);
        } else if deployed.is_some_and(|found| found.reason == conditions::HANDING_OVER) {
            report.notice = limits::cut(message, limits::DETAIL_BYTES);
        } else if let Some(warning) = conditions::find(&status.conditions, conditions::WARNING) {
            report.notice = limits::cut(&warning.message, limits::DETAIL_BYTES);
        }
        let message = if message.is_empty() { &status.suspended } else { message };
        report.current = state != State::Pending
            && spec.deployment_id == spec.staged_deployment_id
            && status.applied_deployment_id == spec.deployment_id;
        if matches!(state, State::Pending | State::WaitApplied | State::ErrApplied) {
            // The agent's findings are about another revision.
            let objects = status.resource_counts.desired_ready;
            report.counts = ResourceCounts { desired_ready: objects, wait_applied: objects, ..Default::default() };
        } else {
            report.counts = status.resource_counts;
            report.modified = status.modified_status.iter().take(limits::STATUS_OBJECTS).cloned().collect();
            report.modified.iter_mut().for_each(|object| object.fields.truncate(limits::STATUS_OBJECTS));
            report.non_ready = status.non_ready_status.iter().take(limits::STATUS_OBJECTS).cloned().collect();
        }
        report.with_message(message)
    }

    /// The best explanation of its state. All unhealthy objects are named, since one may only wait for another.
    pub fn cause(&self) -> Option<String> {
        let unhealthy = self.non_ready.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        let all = [self.message.clone(), self.notice.clone(), limits::cut(&unhealthy, limits::DETAIL_BYTES)];
        all.into_iter().chain(self.modified.iter().map(ToString::to_string)).find(|message| !message.is_empty())
    }

    pub fn with_message(self, message: &str) -> Self {
        Self { message: limits::cut(message, limits::DETAIL_BYTES), ..self }
    }

    /// For a cluster whose newest revision is held back without being staged. It goes on running what it has.
    pub fn unstaged(self) -> Self {
        let state = if matches!(self.state, State::Ready | State::Modified) { State::OutOfSync } else { self.state };
        Self { state, current: false, removing: false, staged: false, ..self }
    }

    /// For a cluster whose newest revision the hub could not work out or store.
    pub fn failed(self, message: &str) -> Self {
        Self { state: State::ErrApplied, ..self.unstaged() }.with_message(message)
    }
}
