//! Sorts a fleet into the partitions that a rollout walks, and picks the clusters that each gate goes by.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tidegate_api::{Check, GateStatus, HistoryEntry};
use tidegate_model::strategy::{Gate, Group, Strategy};
use tidegate_model::window::Phase;

use super::output::FirstCluster;
use super::target::{Exemption, RolloutTarget};

pub struct Partition {
    pub group: Group,
    /// The members whose health decides its gate.
    pub judged: Vec<usize>,
    /// Set if it is not one of the strategy's, but the first cluster of the one that follows. It has that one's name.
    pub first_cluster: Option<FirstCluster>,
    /// The bundle has left all its clusters, and only removals follow. Its gate then needs no Ready cluster.
    pub is_vacated: bool,
}

impl Partition {
    pub fn gate_name(&self) -> &String {
        self.first_cluster.as_ref().map_or(&self.group.name, |first| &first.gate)
    }

    pub fn state<'a>(&self, states: &'a [GateStatus]) -> Option<&'a GateStatus> {
        states.iter().find(|state| state.name == *self.gate_name())
    }
}

/// The strategy's partitions. Its percentages count only the clusters that stay.
///
/// A cluster that the bundle is leaving may match no partition any more. It then goes with the last.
pub fn groups(targets: &[RolloutTarget], strategy: &Strategy, of: fn(&RolloutTarget) -> &[usize]) -> Vec<Group> {
    let staying: Vec<&[usize]> = targets.iter().take_while(|target| !target.is_leaving).map(of).collect();
    let mut groups = strategy.groups(&staying);
    for (index, target) in targets.iter().enumerate().skip(staying.len()) {
        let last = groups.len() - 1;
        let place = if groups[0].is_manual { of(target).first().copied().unwrap_or(last) } else { 0 };
        groups[place.min(last)].members.push(index);
    }
    for group in groups.iter_mut().filter(|group| group.members.is_empty() && strategy.elsewhere.contains(&group.name))
    {
        group.gate = None;
    }
    groups
}

/// Whether the rollout goes on without it: it is excluded, was offline before its turn, or leaves by its own labels.
pub fn is_skipped(target: &RolloutTarget, strategy: &Strategy) -> bool {
    let lacks_revision = (target.behind && target.own_change.is_none()) || !target.promoted;
    let was_offline = target.offline_since.is_some() && (lacks_revision || target.is_leaving);
    target.excluded_by.is_some()
        || (strategy.skips_offline && was_offline)
        || (target.is_leaving && target.own_change.is_some())
}

/// `states` are the stored states of the gates, which remember who went first.
pub fn partitions(
    targets: &[RolloutTarget],
    strategy: &Strategy,
    groups: Vec<Group>,
    states: &[GateStatus],
    history: &[HistoryEntry],
) -> Vec<Partition> {
    let previous = history.iter().filter(|entry| entry.clusters.is_empty()).nth(1);
    let fleet = Fleet { targets, strategy };
    let waiting = fleet.waiting_from(&groups);
    let mut partitions = Vec::new();
    let only_removes =
        targets.iter().any(|target| target.is_leaving) && targets.iter().all(|it| it.is_leaving || !it.is_changed());
    let of_stage = |stage: &String| EarlierGate {
        partition: format!("the stage {stage}"),
        gate: Gate::default(),
        tried: None,
        was_shut: false,
    };
    let mut gates_before = Vec::from_iter(strategy.failed_in.iter().map(of_stage));
    for (mut group, waiting) in groups.into_iter().zip(waiting) {
        let judged = fleet.judged(&group);
        if let Some(first) = fleet.first_cluster(&group, &judged, &mut gates_before, states) {
            let has_followers = waiting.iter().any(|index| first.judged != [*index]);
            partitions.extend(has_followers.then_some(first));
        }
        // A canary that is offline still runs the bundle, and has yet to try its removal.
        let has_left = |target: &RolloutTarget| {
            target.is_leaving && (target.offline_since.is_none() || target.own_change.is_some())
        };
        let is_vacated =
            only_removes && judged.is_empty() && group.members.iter().all(|index| has_left(&targets[*index]));
        if let Some(gate) = group.gate.as_mut().filter(|_| !judged.is_empty() || is_vacated) {
            let members = || judged.iter().map(|index| &targets[*index]);
            let is_proven =
                |target: &RolloutTarget| target.is_only_renamed || target.exemption == Some(Exemption::Returns);
            gates_before.push(EarlierGate {
                partition: group.name.clone(),
                gate: gate.clone(),
                tried: members().filter(|target| target.is_changed() && !is_proven(target)).map(Tried::of).max(),
                was_shut: previous.is_some_and(|entry| entry.closed_gates.contains(&group.name)),
            });
            let is_relabelled =
                |target: &RolloutTarget| target.own_change.as_ref().is_some_and(|it| it.is_other_variant);
            // What these clusters run has passed this gate before, and soaking it again would show nothing.
            if !members().any(|target| target.is_changed() || is_relabelled(target)) {
                gate.soak = Duration::ZERO;
                gate.checks.clear();
            }
        }
        partitions.push(Partition { group, judged, first_cluster: None, is_vacated });
    }
    partitions
}

struct EarlierGate {
    partition: String,
    gate: Gate,
    /// The newest thing that its own clusters try.
    tried: Option<Tried>,
    /// The revision before this one did not pass it.
    was_shut: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tried {
    Removal,
    /// With the time at which the hub read it.
    Change(Option<Timestamp>),
}

impl Tried {
    fn of(target: &RolloutTarget) -> Self {
        if target.is_leaving { Self::Removal } else { Self::Change(target.revised_at) }
    }
}

impl EarlierGate {
    /// Whether the gate's own clusters prove nothing of a cluster's change: that is newer than all they try, or it has
    /// not passed, and they have since got a change, such as a fix, that the cluster has not.
    fn has_missed(&self, target: &RolloutTarget) -> bool {
        let own = Some(Tried::of(target));
        target.is_untried || own > self.tried || (self.was_shut && !target.is_leaving && own < self.tried)
    }
}

struct Fleet<'a> {
    targets: &'a [RolloutTarget],
    strategy: &'a Strategy,
}

impl Fleet<'_> {
    /// For each group, up to two clusters of it or of a later one that have yet to get the revision.
    fn waiting_from(&self, groups: &[Group]) -> Vec<Vec<usize>> {
        let mut waiting = Vec::new();
        let mut all = Vec::new();
        for group in groups.iter().rev() {
            for &index in &group.members {
                let target = &self.targets[index];
                if target.behind && target.is_changed() && waiting.len() < 2 && !waiting.contains(&index) {
                    waiting.push(index);
                }
            }
            all.push(waiting.clone());
        }
        all.reverse();
        all
    }

    /// A cluster that joined late, or is leaving, proves nothing of a change to others.
    fn judged(&self, group: &Group) -> Vec<usize> {
        let mut judged = group.members.clone();
        judged.retain(|index| !is_skipped(&self.targets[*index], self.strategy));
        if judged.iter().any(|index| !self.targets[*index].joined_late) {
            judged.retain(|index| !self.targets[*index].joined_late);
        }
        // A canary may be leaving because it fails, so its removal must open the gate for no other kind of change.
        let deploys_anywhere =
            self.targets.iter().any(|target| target.behind && target.is_changed() && !target.is_leaving);
        let deploys_here =
            judged.iter().any(|index| self.targets[*index].is_changed() && !self.targets[*index].is_leaving);
        if deploys_anywhere || deploys_here {
            judged.retain(|index| !self.targets[*index].is_leaving);
        }
        judged
    }

    /// The cluster of `group` that must pass the earlier gates which have not tried its change. Takes those out of `gates`.
    fn first_cluster(
        &self,
        group: &Group,
        judged: &[usize],
        gates: &mut Vec<EarlierGate>,
        states: &[GateStatus],
    ) -> Option<Partition> {
        let has_started = |target: &RolloutTarget| !target.behind || target.promoted;
        let can_stand_in = |index: &usize| {
            let target = &self.targets[*index];
            let is_untried =
                target.is_changed() && !target.is_only_renamed && gates.iter().any(|gate| gate.has_missed(target));
            is_untried && !target.joined_late && (has_started(target) || target.exemption.is_none())
        };
        let preference = |index: &usize| {
            let target = &self.targets[*index];
            let was_picked = has_started(target) && states.iter().any(|state| state.cluster == target.name);
            let must_wait = target.paused || target.window != Phase::Open || target.offline_since.is_some();
            [!was_picked, !has_started(target), target.is_leaving, must_wait]
        };
        let stands_for: Vec<usize> = judged.iter().copied().filter(can_stand_in).collect();
        let index = stands_for.iter().copied().min_by_key(preference)?;
        let missed: Vec<EarlierGate> = gates.extract_if(.., |gate| gate.has_missed(&self.targets[index])).collect();
        let partition = &missed.last()?.partition;
        let name = format!("{partition} on {}", self.targets[index].name);
        let soak = missed.iter().map(|it| it.gate.soak).max()?;
        let mut checks: Vec<Check> = Vec::new();
        for check in missed.iter().flat_map(|it| &it.gate.checks) {
            if !checks.contains(check) {
                checks.push(check.clone());
            }
        }
        let gate = Some(Gate { soak, approval: missed.iter().any(|it| it.gate.approval), max_failures: 0, checks });
        Some(Partition {
            group: Group { members: vec![index], limit: 1, max_unfinished: 0, gate, ..group.clone() },
            judged: vec![index],
            is_vacated: false,
            first_cluster: Some(FirstCluster { target: index, stands_for, partition: partition.into(), gate: name }),
        })
    }
}
