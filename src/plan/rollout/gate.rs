//! Decides whether one partition's gate opens: enough of its clusters are Ready, their agents confirm that they stayed
//! so for the soak, its checks have passed, and someone has approved.

use k8s_openapi::jiff::Timestamp;
use tidegate_api::GateStatus;
use tidegate_model::status::conditions::exact_time;
use tidegate_model::strategy::Gate;

use super::checks::{self, Subject};
use super::hold::Hold;
use super::target::Evidence;

/// The clusters of a partition that the rollout does not skip.
pub struct Clusters<'a> {
    /// One entry for each that is online and Ready on the revision.
    pub ready: Vec<Option<Evidence>>,
    pub not_ready: usize,
    /// How many of those were Ready, and are applying a change of their own.
    pub reapplying: usize,
    /// One of them has yet to get the revision, and its window is closed.
    pub awaits_window: bool,
    /// Those that the gate's checks are for.
    pub checked: Vec<Subject<'a>>,
}

/// Brings `state` up to date, and returns what keeps the gate shut.
pub fn evaluate(
    gate: &Gate,
    state: &mut GateStatus,
    clusters: &Clusters,
    is_approved: bool,
    now: Timestamp,
) -> Option<Hold> {
    let partition = state.name.clone();
    // A gate that is made stricter holds at once, even if it had opened.
    let has_soaked = state.ready_since.parse().is_ok_and(|since: Timestamp| since + gate.soak <= now);
    state.passed &= has_soaked && (is_approved || !gate.approval) && !checks::are_due(gate, state);
    if state.passed {
        return None;
    }
    let unsoaked = soak(gate, state, clusters, now);
    if unsoaked.is_some() && !state.soaked {
        state.passed_checks.clear();
    }
    let review = checks::review(gate, state, &clusters.checked, now);
    if unsoaked.is_some() {
        return unsoaked;
    }
    if let Some(result) = review.awaited.filter(|_| !is_enough(gate, clusters, clusters.ready.len() - review.unproven))
    {
        state.soaked = false;
        return Some(Hold::Checks { partition, result: result.to_string() });
    }
    state.soaked = true;
    state.passed_checks = checks::fingerprint(gate);
    state.soak_ended_at.clear();
    state.passed = !gate.approval || is_approved;
    if state.passed { None } else { Some(Hold::Approval { partition }) }
}

/// What the gate waits for until enough clusters are known to have been Ready for the whole soak.
fn soak(gate: &Gate, state: &mut GateStatus, clusters: &Clusters, now: Timestamp) -> Option<Hold> {
    let partition = state.name.clone();
    if clusters.awaits_window || !is_enough(gate, clusters, clusters.ready.len()) {
        if clusters.awaits_window || !is_enough(gate, clusters, clusters.ready.len() + clusters.reapplying) {
            state.ready_since.clear();
            state.soaked = false;
        }
        let is_empty = clusters.ready.is_empty() && clusters.not_ready == 0;
        return Some(if is_empty { Hold::EmptyGate { partition } } else { Hold::Partition { partition } });
    }
    let since = state.ready_since.parse().unwrap_or(now);
    state.ready_since = exact_time(since);
    let until = since + gate.soak;
    if now < until {
        // The soak may have been made longer.
        state.soaked = false;
        return Some(Hold::Soak { partition, until });
    }
    // With no soak, the Ready reports are all the evidence that there can be.
    if !state.soaked && !gate.soak.is_zero() {
        let answers =
            clusters.ready.iter().flatten().filter(|evidence| evidence.at.as_millisecond() >= until.as_millisecond());
        let (confirmed, too_short): (Vec<&Evidence>, _) = answers.partition(|evidence| evidence.ready_for >= gate.soak);
        let shortest = too_short.iter().map(|evidence| evidence.ready_for).min();
        if let Some(known) = shortest.filter(|_| !is_enough(gate, clusters, clusters.ready.len() - too_short.len())) {
            // A cluster failed and recovered unseen, or its agent was down. Only the time since then counts.
            let since = now - known;
            state.ready_since = exact_time(since);
            return Some(Hold::Soak { partition, until: since + gate.soak });
        }
        if !is_enough(gate, clusters, confirmed.len()) {
            return Some(Hold::Confirmation { partition, since: until });
        }
    }
    None
}

/// Whether the gate is content with `good` of the clusters.
fn is_enough(gate: &Gate, clusters: &Clusters, good: usize) -> bool {
    good > 0 && clusters.ready.len() + clusters.not_ready - good <= gate.max_failures
}
