//! Finds the clusters on which a revision has failed, and whether that halts its rollout.

use k8s_openapi::jiff::Timestamp;
use tidegate_api::{GateStatus, OnFailure, RolloutStatus};
use tidegate_model::status::Running;
use tidegate_model::strategy::Strategy;

use super::checks;
use super::order::Partition;
use super::target::{Exemption, RolloutTarget};

const MAX_RECORDED_FAILURES: usize = 100;

/// How far a partition's gate has come. A partition with no gate is always `Waiting`.
#[derive(Clone, Copy, PartialEq)]
enum GatePhase {
    Waiting,
    Soaking,
    AwaitingApproval,
    Passed,
}

/// When a cluster counts as failed if nothing changes, and why.
struct Deadline {
    at: Timestamp,
    cause: String,
}

/// Records new failures in `status`, and halts the rollout if there are too many. Returns the next deadline.
///
/// On a retry, a cluster that `failed_before` and is still unavailable gets no more time, unless it has a Job to run again.
pub fn record(
    targets: &[RolloutTarget],
    partitions: &[Partition],
    states: &[GateStatus],
    strategy: &Strategy,
    status: &mut RolloutStatus,
    failed_before: &[String],
    now: Timestamp,
) -> Option<Timestamp> {
    let mut upcoming = Vec::new();
    let started_at = status.current().and_then(|entry| entry.started_at.parse().ok()).unwrap_or(now);
    for partition in partitions {
        let group = &partition.group;
        let tolerated = match &group.gate {
            Some(gate) => gate.max_failures,
            None if strategy.on_failure.is_some() => 0,
            None => continue,
        };
        let phase = gate_phase(partition, states);
        let is_over = status.complete || !status.halted.is_empty();
        let gate = group.gate.as_ref().zip(partition.state(states));
        let failed_check =
            |target: &RolloutTarget| gate.and_then(|(gate, state)| checks::failure(gate, state, target.subject(true)));
        let mut failures = 0;
        let mut first_cause = None;
        for target in group.members.iter().map(|index| &targets[*index]) {
            if status.failed.contains(&target.name) {
                failures += 1;
                continue;
            }
            let is_unchanged = !target.behind && !target.is_retried && target.running == Running::Unavailable;
            // A pin starts a rollout of what the cluster may run already, and that cannot have cut it off.
            let was_away = target.been_ready && target.offline_since.is_some_and(|since| since <= started_at);
            let deadline = if is_over || (was_away && group.gate.is_none()) {
                None
            } else if let Some(result) = failed_check(target) {
                Some(Deadline { at: now, cause: format!("failed the check {}: {}", result.name, result.message) })
            } else if is_unchanged && failed_before.contains(&target.name) {
                Some(Deadline { at: now, cause: "is still not Ready".into() })
            } else {
                deadline(target, phase, strategy)
            };
            let Some(Deadline { at, cause }) = deadline else { continue };
            if at > now {
                upcoming.push(at);
                continue;
            }
            failures += 1;
            if status.failed.len() < MAX_RECORDED_FAILURES {
                status.failed.push(target.name.clone());
            }
            // The agent's own message is copied, because a rollback will replace it.
            let detail = target.failure.as_ref().map(|failure| format!(" ({failure})")).unwrap_or_default();
            first_cause.get_or_insert(format!("{} {cause}{detail}", target.name));
        }
        // A check that has failed is not measured again, so only a halt and a retry lead on from here.
        let judged = || partition.judged.iter().map(|index| &targets[*index]);
        let has_none_left = || failures >= judged().count() && judged().any(|target| failed_check(target).is_some());
        if let Some(cause) = first_cause.filter(|_| failures > tolerated || has_none_left()) {
            status.rolled_back =
                strategy.on_failure == Some(OnFailure::Rollback) && targets.iter().any(RolloutTarget::would_roll_back);
            status.halted = format!("{failures} of the clusters in {} failed: {cause}", group.name);
        }
    }
    upcoming.into_iter().min()
}

fn gate_phase(partition: &Partition, states: &[GateStatus]) -> GatePhase {
    match partition.group.gate.as_ref().zip(partition.state(states)) {
        Some((_, stored)) if stored.passed => GatePhase::Passed,
        Some((_, stored)) if stored.soaked => GatePhase::AwaitingApproval,
        // The clock does not end a soak, since the controller may have been down for all of it.
        Some((_, stored)) if !stored.ready_since.is_empty() => GatePhase::Soaking,
        _ => GatePhase::Waiting,
    }
}

fn deadline(target: &RolloutTarget, phase: GatePhase, strategy: &Strategy) -> Option<Deadline> {
    let limit = strategy.progress_deadline;
    let has_revision = !target.behind && !target.has_error && !target.paused && target.running != Running::Nothing;
    let is_unproven = !target.been_ready || ((target.promoted || target.is_unproven) && phase != GatePhase::Passed);
    // What fails on one cluster alone says nothing of the revision.
    let is_own = target.is_reapplying() || (target.is_leaving && target.own_change.is_some()) || target.joined_late;
    if !has_revision || !is_unproven || is_own || target.exemption == Some(Exemption::RollsBack) {
        return None;
    }
    match target.offline_since {
        // The change may have cut the cluster off. A mere reboot is over before the deadline.
        Some(offline) if target.promoted && !target.is_leaving => Some(Deadline {
            at: target.since.max(offline) + limit,
            cause: format!("went offline after its promotion, for more than {limit:?}"),
        }),
        Some(_) => None,
        None if target.running == Running::Available => None,
        None if !target.been_ready && target.has_failed_for_good => {
            Some(Deadline { at: target.since, cause: "has an object that has failed for good".into() })
        }
        None if !target.been_ready => {
            Some(Deadline { at: target.since + limit, cause: format!("was not Ready within {limit:?}") })
        }
        None if phase == GatePhase::Soaking => {
            Some(Deadline { at: target.since, cause: "stopped being Ready during the soak".into() })
        }
        None if phase == GatePhase::AwaitingApproval => {
            Some(Deadline { at: target.since, cause: "stopped being Ready while its gate waited for approval".into() })
        }
        None => None,
    }
}
