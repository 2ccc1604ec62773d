//! The rules for a change that came from one Cluster's labels or values.
//!
//! Such a change has an entry in the history, and leaves the Bundle's revision with its soaks and approvals as it is.
//! It fails, and is rolled back, on its own cluster alone.

use tidegate_api::OnFailure;
use tidegate_api::outcome::{COMPLETE, PROGRESSING, ROLLED_BACK, SUPERSEDED};
use tidegate_model::status::Running;
use tidegate_model::strategy::Group;
use tidegate_model::window::Phase;

use super::hold::Hold;
use super::output::{Count, Step};
use super::progress::Progress;
use super::target::{Exemption, OwnChange, RolloutTarget};

/// The hold on a cluster's own change that needs an approval of its own. It goes with a rollout that is approved.
///
/// `requireApproval` asks for every change. A gate's approval asks for one that takes or swaps the cluster's objects.
pub fn approval(progress: &Progress, target: &RolloutTarget, group: &Group, is_behind_approval: bool) -> Option<Hold> {
    let requests = progress.requests;
    let OwnChange { revision, is_other_variant, .. } = target.own_change.as_ref()?;
    let needs_it = group.requires_approval || (is_behind_approval && (target.is_leaving || *is_other_variant));
    let goes_with_rollout =
        !progress.plan.status.complete && (requests.may_start.contains(&group.name) || !group.requires_approval);
    let is_approved = goes_with_rollout || progress.is_emergency() || requests.approved_changes.contains(revision);
    (needs_it && !is_approved).then(|| Hold::StartApproval { partition: group.name.clone() })
}

/// The step that takes a cluster back, unless a pause or a freeze holds that up.
pub fn rollback_step(target: &RolloutTarget, step: Step) -> Step {
    if target.paused && !target.is_leaving {
        Step::Hold(Hold::Paused)
    } else if target.window == Phase::Frozen {
        Step::Hold(Hold::Window)
    } else {
        step
    }
}

/// Rolls back the changes that have failed or that someone has asked to, and brings their history up to date.
pub fn settle(progress: &mut Progress) {
    let history = &progress.plan.status.history;
    for at in (0..history.len()).filter(|at| !history[*at].clusters.is_empty()).collect::<Vec<_>>() {
        let revision = progress.plan.status.history[at].revision.clone();
        let is_its = |index: &usize| {
            progress.targets[*index].own_change.as_ref().is_some_and(|change| change.revision == revision)
        };
        let members: Vec<usize> = (0..progress.targets.len()).filter(is_its).collect();
        let is_asked = progress.requests.rolled_back_changes.contains(&revision);
        let mut cause = None;
        for &index in &members {
            cause = roll_back(progress, index, is_asked).or(cause);
        }
        record(progress, at, &members, cause);
    }
}

/// Returns the cause, if the change is taken from the cluster or kept from it.
fn roll_back(progress: &mut Progress, index: usize, is_asked: bool) -> Option<String> {
    let target = &progress.targets[index];
    let can_roll_back = target.own_change.as_ref().is_some_and(|change| change.can_roll_back);
    let cause = if is_asked {
        "someone ran `tidegate rollback`".into()
    } else {
        failure(progress, index).filter(|_| can_roll_back)?
    };
    let plan = &mut progress.plan;
    if plan.steps[index] == Step::RollBack {
        // The Bundle's own revision is rolled back, which goes further.
    } else if can_roll_back {
        plan.steps[index] = rollback_step(target, Step::RollBackOwnChange);
        plan.rollback_waits |= plan.steps[index] != Step::RollBackOwnChange;
    } else if target.behind {
        plan.steps[index] = Step::Hold(Hold::RolledBack);
        plan.refused.insert(index);
    }
    Some(cause)
}

fn failure(progress: &mut Progress, index: usize) -> Option<String> {
    let target = &progress.targets[index];
    let is_trying = !target.behind && !target.been_ready && target.running == Running::Unavailable;
    let is_able = !target.paused && target.offline_since.is_none() && !target.is_leaving;
    if !is_trying || !is_able || progress.strategy.on_failure != Some(OnFailure::Rollback) {
        return None;
    }
    let detail = target.failure.as_ref().map(|failure| format!(" ({failure})")).unwrap_or_default();
    if target.has_failed_for_good {
        return Some(format!("{} has an object that has failed for good{detail}", target.name));
    }
    let limit = progress.strategy.progress_deadline;
    if progress.now < target.since + limit {
        progress.plan.wake_no_later_than(Some(target.since + limit));
        return None;
    }
    Some(format!("{} was not Ready within {limit:?}{detail}", target.name))
}

fn record(progress: &mut Progress, at: usize, members: &[usize], rollback_cause: Option<String>) {
    let plan = &mut progress.plan;
    let targets = || members.iter().map(|index| &progress.targets[*index]);
    let ready = targets().filter(|target| !target.behind && target.been_ready).count();
    let is_refused = targets().any(RolloutTarget::is_refused);
    let awaits_approval = |index: &usize| {
        matches!(plan.steps[*index], Step::Hold(Hold::StartApproval { .. }))
            && progress.targets[*index].exemption != Some(Exemption::Returns)
    };
    let awaits_approval = members.iter().any(awaits_approval);
    let entry = &mut plan.status.history[at];
    entry.awaits_approval = awaits_approval;
    if let Some(cause) = rollback_cause {
        entry.outcome = ROLLED_BACK.into();
        entry.cause = cause;
    } else if members.is_empty() {
        if entry.outcome == PROGRESSING {
            entry.outcome = SUPERSEDED.into();
        }
    } else if !is_refused && entry.outcome != COMPLETE {
        entry.outcome = if ready == members.len() { COMPLETE } else { PROGRESSING }.into();
        plan.counts.insert(entry.revision.clone(), Count { ready: ready as i64, desired_ready: members.len() as i64 });
    }
}
