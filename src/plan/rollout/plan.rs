//! One pass over the partitions.

use k8s_openapi::jiff::Timestamp;
use tidegate_api::{GateStatus, Requests, RolloutStatus};
use tidegate_model::strategy::{Gate, Group, Strategy};
use tidegate_model::window::Phase;

use super::{Hold, RolloutTarget, Running, failures, outcome};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Stay,
    Promote,
    /// Return to the last Ready deployment.
    RollBack,
    Hold(Hold),
}

#[derive(Clone, Debug, PartialEq)]
pub struct PartitionPlan {
    pub name: String,
    /// Indexes of seats.
    pub members: Vec<usize>,
    pub max_unavailable: usize,
    pub unfinished: usize,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// One step for each seat, in the same order.
    pub steps: Vec<Step>,
    /// It must be stored before any step is taken.
    pub memory: RolloutStatus,
    pub partitions: Vec<PartitionPlan>,
    /// The seats that are in no partition.
    pub unplaced: Vec<usize>,
    /// The partitions that have a gate and no cluster, and come before one that has.
    pub empty_gates: Vec<String>,
    /// The clusters that use budget once the steps are taken.
    pub unavailable: usize,
    pub max_unavailable: usize,
    pub unavailable_partitions: usize,
    pub max_unavailable_partitions: usize,
    /// For each seat, whether it goes past gates and windows.
    pub hurried: Vec<bool>,
    /// A pause or a freeze holds up the rollback of some cluster.
    pub rollback_waits: bool,
    /// When a soak or a deadline ends.
    pub wake_at: Option<Timestamp>,
}

/// Earlier seats go first. `requests` count only if they are for the revision in `memory`.
pub fn plan(
    seats: &[RolloutTarget],
    strategy: &Strategy,
    memory: &RolloutStatus,
    requests: &Requests,
    now: Timestamp,
) -> Plan {
    let memberships: Vec<&[usize]> = seats.iter().map(|seat| seat.partitions.as_slice()).collect();
    let groups = strategy.groups(&memberships);
    let none = Requests::default();
    let requests = if requests.revision == memory.revision { requests } else { &none };
    let mut plan = Plan { steps: vec![Step::Stay; seats.len()], memory: memory.clone(), ..Plan::default() };
    plan.max_unavailable = strategy.max_unavailable(seats.len());
    plan.max_unavailable_partitions = strategy.max_unavailable_partitions(groups.len());
    let is_retried = requests.retries > memory.retries;
    if is_retried {
        let RolloutStatus { revision, inputs, history, .. } = plan.memory;
        plan.memory = RolloutStatus { revision, inputs, history, retries: requests.retries, ..Default::default() };
    }
    let failed_before = if is_retried { &memory.failed[..] } else { &[] };
    plan.wake_at = failures::judge(seats, &groups, strategy, &mut plan.memory, failed_before, now);
    if requests.rollback && !plan.memory.rolled_back {
        plan.memory.rolled_back = seats.iter().any(RolloutTarget::would_go_back);
        if plan.memory.halted.is_empty() {
            plan.memory.halted = "someone ran `tidegate rollback`".into();
        }
    }
    let is_emergency = requests.now.iter().any(|name| name == "*") && !plan.memory.complete;
    if is_emergency && !plan.memory.rolled_back && !requests.rollback {
        plan.memory.halted.clear();
    }
    // What changes for a cluster after it has applied the revision, such as a label, is no emergency.
    let is_hurried = |seat: &RolloutTarget| {
        (is_emergency || requests.now.contains(&seat.name)) && !(seat.touched && seat.been_ready)
    };
    plan.hurried = seats.iter().map(is_hurried).collect();
    let mut pass = Pass { seats, strategy, requests, now, plan, created: 0 };
    pass.plan.unavailable = (0..seats.len()).filter(|index| pass.uses_budget(*index)).count();
    let mut blocker = None;
    for group in &groups {
        pass.promote(group, blocker.as_ref());
        let unfinished = group.members.iter().filter(|index| pass.holds_up(**index)).count();
        if blocker.is_none() {
            let gate = group.gate.and_then(|gate| pass.gate(group, gate));
            // Those that a gate tolerates do not count against it again.
            let is_unavailable = unfinished > group.limit.max(group.gate.map_or(0, |gate| gate.max_failures));
            pass.plan.unavailable_partitions += usize::from(is_unavailable);
            let too_many = pass.plan.unavailable_partitions > pass.plan.max_unavailable_partitions;
            blocker = gate.or(too_many.then(|| Hold::Partition { partition: group.name.clone() }));
        }
        let (name, members) = (group.name.clone(), group.members.clone());
        pass.plan.partitions.push(PartitionPlan { name, members, max_unavailable: group.limit, unfinished });
    }
    // If every cluster is done, an approval has nobody to let through.
    pass.finish(&groups, matches!(blocker, None | Some(Hold::Approval { .. })))
}

struct Pass<'a> {
    seats: &'a [RolloutTarget],
    strategy: &'a Strategy,
    requests: &'a Requests,
    now: Timestamp,
    plan: Plan,
    created: usize,
}

impl Pass<'_> {
    /// Offline before its turn.
    fn is_skipped(&self, index: usize) -> bool {
        let seat = &self.seats[index];
        self.strategy.skips_offline && seat.dark_since.is_some() && (seat.behind || !seat.touched)
    }

    fn uses_budget(&self, index: usize) -> bool {
        let seat = &self.seats[index];
        let went_dark = seat.touched && !seat.behind && seat.dark_since.is_some() && !self.plan.memory.complete;
        self.plan.steps[index] == Step::Promote
            || (!self.is_skipped(index) && (seat.running == Running::Unavailable || went_dark))
    }

    fn is_finished(&self, index: usize) -> bool {
        let seat = &self.seats[index];
        !seat.behind && !seat.broken && seat.running == Running::Available && !self.uses_budget(index)
    }

    /// Whether it counts against its partition. One that waits for its window holds only a gate.
    fn holds_up(&self, index: usize) -> bool {
        let seat = &self.seats[index];
        let awaits_window = seat.behind && seat.window != Phase::Open && self.plan.steps[index] != Step::Promote;
        !self.is_finished(index) && !self.is_skipped(index) && !awaits_window
    }

    fn promote(&mut self, group: &Group, blocker: Option<&Hold>) {
        let mut in_use = group.members.iter().filter(|index| self.uses_budget(**index)).count();
        for &index in &group.members {
            let (seat, earlier) = (&self.seats[index], &self.plan.steps[index]);
            // A cluster in several partitions goes with the first that lets it.
            if !seat.behind || *earlier == Step::Promote || (*earlier != Step::Stay && blocker.is_some()) {
                continue;
            }
            let (is_hurried, is_free) = (self.plan.hurried[index], self.uses_budget(index));
            let is_halted = self.plan.memory.rolled_back || (!self.plan.memory.halted.is_empty() && !is_hurried);
            let is_hurried_by_name = is_hurried && self.requests.now.contains(&seat.name);
            let hold = match blocker.filter(|_| !is_hurried_by_name) {
                _ if seat.is_new
                    && *earlier == Step::Stay
                    && self.created >= self.strategy.max_new(self.seats.len()) =>
                {
                    Some(Hold::MaxNew)
                }
                _ if seat.paused => Some(Hold::Paused),
                _ if is_halted => Some(Hold::Halted),
                Some(blocker) => Some(blocker.clone()),
                None if *earlier == Step::Hold(Hold::MaxNew) => Some(Hold::MaxNew),
                None if self.is_skipped(index) => Some(Hold::Offline),
                None if seat.window != Phase::Open && !is_hurried => Some(Hold::Window),
                None if seat.waiting => Some(Hold::Dependency),
                // It is counted already, and the new revision may be its mend.
                None if is_free => None,
                None if self.plan.unavailable >= self.plan.max_unavailable => {
                    Some(Hold::Budget { limit: self.plan.max_unavailable })
                }
                None if in_use >= group.limit.max(1) => Some(Hold::Budget { limit: group.limit }),
                None => None,
            };
            self.created += usize::from(seat.is_new && *earlier == Step::Stay);
            let spent = usize::from(hold.is_none() && !is_free);
            (self.plan.unavailable, in_use) = (self.plan.unavailable + spent, in_use + spent);
            self.plan.steps[index] = hold.map_or(Step::Promote, Step::Hold);
        }
    }

    /// What keeps a gate shut, if anything does.
    fn gate(&mut self, group: &Group, gate: Gate) -> Option<Hold> {
        let partition = group.name.clone();
        if self.requests.now.iter().any(|name| name == "*") {
            return None;
        }
        let counted: Vec<usize> = group.members.iter().copied().filter(|index| !self.is_skipped(*index)).collect();
        let is_ready = |index: &&usize| {
            let seat = &self.seats[**index];
            self.is_finished(**index) && seat.dark_since.is_none() && !self.plan.memory.failed.contains(&seat.name)
        };
        let ready = counted.iter().filter(is_ready).count();
        let gates = &mut self.plan.memory.gates;
        let at = gates.iter().position(|known| known.name == partition).unwrap_or_else(|| {
            gates.push(GateStatus { name: partition.clone(), ..GateStatus::default() });
            gates.len() - 1
        });
        let state = &mut gates[at];
        if state.passed {
            return None;
        }
        let awaits_window =
            counted.iter().any(|index| self.seats[*index].behind && self.seats[*index].window != Phase::Open);
        if ready == 0 || awaits_window || counted.len() - ready > gate.max_failures {
            state.ready_since.clear();
            return Some(if counted.is_empty() {
                Hold::EmptyGate { partition }
            } else {
                Hold::Partition { partition }
            });
        }
        let since = state.ready_since.parse().unwrap_or(self.now);
        state.ready_since = format!("{since:.3}");
        let until = since + gate.soak;
        if self.now < until {
            self.plan.wake_at = self.plan.wake_at.into_iter().chain([until]).min();
            return Some(Hold::Soak { partition, until });
        }
        state.passed = !gate.approval || self.requests.approved.contains(&partition);
        (!state.passed).then_some(Hold::Approval { partition })
    }

    fn finish(mut self, groups: &[Group], gates_are_open: bool) -> Plan {
        let mut placed = vec![false; self.seats.len()];
        groups.iter().flat_map(|group| &group.members).for_each(|index| placed[*index] = true);
        self.plan.unplaced = (0..placed.len()).filter(|index| !placed[*index]).collect();
        let passed = &groups[..groups.iter().rposition(|group| !group.members.is_empty()).unwrap_or_default()];
        let empty = passed.iter().filter(|group| group.gate.is_some() && group.members.is_empty());
        self.plan.empty_gates = empty.map(|group| group.name.clone()).collect();
        let is_done = |index: usize| !placed[index] || self.is_finished(index) || self.is_skipped(index);
        let is_complete =
            gates_are_open && (0..placed.len()).all(is_done) && (0..placed.len()).any(|index| self.is_finished(index));
        let memory = &mut self.plan.memory;
        memory.complete |= is_complete && memory.halted.is_empty();
        let is_over = memory.complete || !memory.halted.is_empty();
        memory.irreversible = is_over && !memory.rolled_back && !self.seats.iter().any(RolloutTarget::would_go_back);
        for ((seat, step), is_placed) in self.seats.iter().zip(&mut self.plan.steps).zip(placed) {
            if memory.rolled_back && seat.would_go_back() {
                let hold =
                    seat.paused.then_some(Hold::Paused).or((seat.window == Phase::Frozen).then_some(Hold::Window));
                self.plan.rollback_waits |= hold.is_some();
                *step = hold.map_or(Step::RollBack, Step::Hold);
            } else if seat.behind && !is_placed {
                *step = Step::Hold(Hold::NoPartition);
            }
        }
        let outcome = outcome(memory);
        if let Some(entry) = memory.history.first_mut() {
            entry.outcome = outcome.into();
            if !memory.halted.is_empty() {
                entry.cause.clone_from(&memory.halted);
            }
        }
        self.plan
    }
}
