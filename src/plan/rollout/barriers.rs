//! What a partition waits for: its own `requireApproval`, and the gates before it.

use std::time::Duration;

use tidegate_api::{GateStatus, MissingApproval};
use tidegate_model::status::Running;
use tidegate_model::strategy::Gate;

use super::hold::Hold;
use super::order::Partition;
use super::progress::Progress;
use super::target::Exemption;
use super::{checks, gate};

/// An agent of 0.2.0 confirms a soak only by its next heartbeat, which wakes no Bundle.
pub const HEARTBEAT_POLL: Duration = Duration::from_secs(5);

/// The hold on a partition with `requireApproval` that is to change and has not been approved.
pub fn start_approval(progress: &Progress, partition: &Partition) -> Option<Hold> {
    let group = &partition.group;
    let needs_it = |index: &usize| {
        let target = &progress.targets[*index];
        let is_exempt = target.exemption.is_some_and(|exemption| exemption != Exemption::JoinsEarlier);
        target.behind && target.excluded_by.is_none() && target.own_change.is_none() && !is_exempt
    };
    let is_approved = progress.requests.may_start.contains(&group.name) || progress.skips_gates();
    let waits = group.requires_approval && !is_approved && group.members.iter().any(needs_it);
    waits.then(|| Hold::StartApproval { partition: group.name.clone() })
}

/// The approvals that these partitions lack, each with the place of its partition.
pub fn missing_approvals(
    progress: &Progress,
    partitions: &[Partition],
    states: &[GateStatus],
) -> Vec<(usize, MissingApproval)> {
    let mut missing = Vec::new();
    for (place, partition) in partitions.iter().enumerate() {
        if start_approval(progress, partition).is_some() {
            missing.push((place, MissingApproval { name: partition.group.name.clone(), to_start: true }));
        }
        let has_passed = partition.state(states).is_some_and(|state| state.passed) || progress.skips_gates();
        if partition.group.gate.as_ref().is_some_and(|gate| gate.approval) && !has_passed {
            missing.push((place, MissingApproval { name: partition.gate_name().clone(), to_start: false }));
        }
    }
    missing
}

/// What keeps a partition's gate shut, if it has one and anything does. Brings its entry in `states` up to date.
pub fn gate(progress: &mut Progress, partition: &Partition, states: &mut Vec<GateStatus>) -> Option<Hold> {
    let gate = partition.group.gate.as_ref().filter(|_| !progress.is_emergency())?;
    let shut = if progress.skips_gates() { None } else { evaluate(progress, partition, gate, states) };
    let failing =
        || is_failing(progress, partition, gate).then(|| Hold::Partition { partition: partition.group.name.clone() });
    match (shut.or_else(failing)?, &partition.first_cluster) {
        (Hold::Partition { .. }, Some(first)) => {
            let cluster = progress.targets[first.target].name.clone();
            Some(Hold::FirstCluster { partition: first.partition.clone(), cluster })
        }
        (hold, _) => Some(hold),
    }
}

/// A gate that has opened holds again while too many of its clusters are not Ready, as after a change of their own.
fn is_failing(progress: &Progress, partition: &Partition, gate: &Gate) -> bool {
    let is_failing = |index: &&usize| {
        let target = &progress.targets[**index];
        target.running == Running::Unavailable || target.is_refused() || progress.is_started(**index)
    };
    let failing = partition.judged.iter().filter(is_failing).count();
    failing > gate.max_failures || (failing > 0 && failing == partition.judged.len())
}

fn evaluate(progress: &mut Progress, partition: &Partition, gate: &Gate, states: &mut Vec<GateStatus>) -> Option<Hold> {
    let targets = progress.targets;
    let is_sound = |index: usize| {
        targets[index].offline_since.is_none() && !progress.plan.status.failed.contains(&targets[index].name)
    };
    let (ready, others): (Vec<usize>, Vec<usize>) =
        partition.judged.iter().partition(|index| progress.is_finished(**index) && is_sound(**index));
    let is_reapplying = |index: &&usize| {
        let starts_own_change = targets[**index].own_change.is_some() && progress.is_started(**index);
        (targets[**index].is_reapplying() || starts_own_change) && is_sound(**index)
    };
    // The checks of a bundle are about what it runs, and a rollout that is complete has nothing left to judge.
    let is_checked = |index: &&usize| !targets[**index].is_leaving && !progress.plan.status.complete;
    let subject = |index: &usize| targets[*index].subject(ready.contains(index));
    let checked: Vec<usize> =
        partition.judged.iter().filter(|_| !gate.checks.is_empty()).filter(is_checked).copied().collect();
    let clusters = gate::Clusters {
        checked: checked.iter().map(subject).collect(),
        ready: ready.iter().map(|index| targets[*index].evidence).chain(partition.is_vacated.then_some(None)).collect(),
        not_ready: others.len(),
        reapplying: others.iter().filter(is_reapplying).count(),
        awaits_window: partition.judged.iter().any(|index| targets[*index].awaits_window()),
    };
    let is_approved = progress.requests.approved.contains(partition.gate_name());
    let state = state_of(progress, partition, states);
    let hold = gate::evaluate(gate, state, &clusters, is_approved, progress.now)?;
    if progress.plan.status.halted.is_empty() {
        for (index, subject) in checked.iter().zip(&clusters.checked).filter(|(_, subject)| subject.is_ready) {
            progress.plan.request_checks(*index, checks::requests(gate, state, subject.name));
        }
    }
    match hold {
        Hold::Soak { until, .. } => progress.plan.wake_no_later_than(Some(until)),
        Hold::Confirmation { since, .. } => {
            for index in ready {
                // An answer to the later of two requests serves both.
                let request = progress.plan.confirmation_requests.entry(index).or_insert(since);
                *request = since.max(*request);
            }
            progress.plan.wake_no_later_than(Some(progress.now + HEARTBEAT_POLL));
        }
        _ => {}
    }
    Some(hold)
}

fn state_of<'a>(progress: &Progress, partition: &Partition, states: &'a mut Vec<GateStatus>) -> &'a mut GateStatus {
    let name = partition.gate_name();
    let at = states.iter().position(|state| state.name == *name).unwrap_or_else(|| {
        let cluster = partition.first_cluster.as_ref().map(|first| progress.targets[first.target].name.clone());
        if cluster.is_some() {
            // Another cluster was to go first, and never did.
            states.retain(|state| state.cluster.is_empty() || state.passed);
        }
        states.push(GateStatus { name: name.clone(), cluster: cluster.unwrap_or_default(), ..GateStatus::default() });
        states.len() - 1
    });
    &mut states[at]
}
