//! Finds the clusters on which a revision has failed, and whether that stops it.

use k8s_openapi::jiff::Timestamp;
use tidegate_api::{OnFailure, RolloutStatus};
use tidegate_model::strategy::{Group, Strategy};

use super::{RolloutTarget, Running};

const MOST_REMEMBERED: usize = 100;

/// How far a partition has come.
#[derive(Clone, Copy, PartialEq)]
enum Trial {
    Running,
    Soaking,
    /// Its gate has opened.
    Passed,
}

/// Enters new failures in `memory`, and halts if there are too many. Gives the next deadline. On a retry, those that
/// `failed_before` and still do get no more time.
pub fn judge(
    seats: &[RolloutTarget],
    groups: &[Group],
    strategy: &Strategy,
    memory: &mut RolloutStatus,
    failed_before: &[String],
    now: Timestamp,
) -> Option<Timestamp> {
    let mut deadlines = Vec::new();
    for group in groups {
        let state = group.gate.map(|gate| (gate, memory.gates.iter().find(|state| state.name == group.name)));
        let trial = match state {
            Some((_, Some(state))) if state.passed => Trial::Passed,
            Some((gate, Some(state)))
                if state.ready_since.parse().is_ok_and(|since: Timestamp| now < since + gate.soak) =>
            {
                Trial::Soaking
            }
            _ => Trial::Running,
        };
        let Some(tolerated) = group.gate.map(|gate| gate.max_failures).or(strategy.on_failure.map(|_| 0)) else {
            continue;
        };
        let (mut failures, mut cause) = (0, None);
        for seat in group.members.iter().map(|index| &seats[*index]) {
            let fails_still =
                !seat.behind && seat.running == Running::Unavailable && failed_before.contains(&seat.name);
            let due = fails_still.then(|| (now, "is still not Ready".into())).or_else(|| due(seat, trial, strategy));
            let due = due.filter(|_| !memory.complete && memory.halted.is_empty());
            let is_known = memory.failed.contains(&seat.name);
            match due {
                Some((at, why)) if at <= now && !is_known => {
                    memory.failed.extend((memory.failed.len() < MOST_REMEMBERED).then(|| seat.name.clone()));
                    // A rollback takes the agent's own report of it away.
                    let trouble = if seat.trouble.is_empty() { String::new() } else { format!(" ({})", seat.trouble) };
                    cause = cause.or(Some(format!("{} {why}{trouble}", seat.name)));
                    failures += 1;
                }
                _ if is_known => failures += 1,
                other => deadlines.extend(other.map(|(at, _)| at)),
            }
        }
        if let Some(cause) = cause.filter(|_| failures > tolerated) {
            memory.rolled_back =
                strategy.on_failure == Some(OnFailure::Rollback) && seats.iter().any(RolloutTarget::would_go_back);
            memory.halted = format!("{failures} of the clusters in {} failed: {cause}", group.name);
        }
    }
    deadlines.into_iter().min()
}

/// When a cluster counts as failed if nothing changes, and why.
fn due(seat: &RolloutTarget, trial: Trial, strategy: &Strategy) -> Option<(Timestamp, String)> {
    let deadline = strategy.progress_deadline;
    let is_given = !seat.behind && !seat.broken && !seat.paused && seat.running != Running::Nothing;
    let is_on_trial = !seat.been_ready || (seat.touched && trial != Trial::Passed);
    match seat.dark_since {
        _ if !is_given || !is_on_trial => None,
        // The change may have cut it off. A reboot is over before the deadline.
        Some(dark) if seat.touched => Some((
            seat.since.max(dark) + deadline,
            format!("went offline after its promotion, for more than {deadline:?}"),
        )),
        Some(_) => None,
        None if seat.running == Running::Available => None,
        None if !seat.been_ready => Some((seat.since + deadline, format!("was not Ready within {deadline:?}"))),
        None => (trial == Trial::Soaking).then(|| (seat.since, "stopped being Ready during the soak".into())),
    }
}
