//! Walks the partitions in sequence, and promotes each cluster that no gate, window or budget holds.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tidegate_api::{GateStatus, Requests, RolloutStatus};
use tidegate_model::status::Running;
use tidegate_model::strategy::{Gate, Group, Strategy};
use tidegate_model::window::Phase;

use super::hold::Hold;
use super::revision::outcome;
use super::target::RolloutTarget;
use super::{failures, gate};

/// An agent of 0.2.0 confirms a soak only by its next heartbeat, which wakes no Bundle.
const HEARTBEAT_POLL: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Stay,
    Promote,
    /// Return to the last Ready deployment.
    RollBack,
    Hold(Hold),
}

impl Step {
    pub fn hold(&self) -> Option<&Hold> {
        match self {
            Self::Hold(hold) => Some(hold),
            Self::Stay | Self::Promote | Self::RollBack => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct PartitionPlan {
    pub name: String,
    /// Indexes of targets.
    pub members: Vec<usize>,
    pub max_unavailable: usize,
    pub unfinished: usize,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// One step for each target, in the same order.
    pub steps: Vec<Step>,
    /// The new `status.rollout`. It must be stored before any step is taken.
    pub status: RolloutStatus,
    pub partitions: Vec<PartitionPlan>,
    /// The targets that are in no partition.
    pub unpartitioned: Vec<usize>,
    /// The partitions that have a gate and no cluster, and come before one that has.
    pub empty_gates: Vec<String>,
    /// The clusters that use budget once the steps are taken.
    pub unavailable: usize,
    pub max_unavailable: usize,
    pub unavailable_partitions: usize,
    pub max_unavailable_partitions: usize,
    /// For each target, whether `tidegate approve --now` lets it past gates and windows.
    pub expedited: Vec<bool>,
    /// The targets whose agents are to confirm a soak, each with the time at which it ended.
    pub confirmation_requests: BTreeMap<usize, Timestamp>,
    /// A pause or a freeze holds up the rollback of some cluster.
    pub rollback_waits: bool,
    /// When a soak or a deadline ends.
    pub wake_at: Option<Timestamp>,
}

/// Earlier targets go first. `requests` count only if they are for the revision in `status`.
pub fn plan(
    targets: &[RolloutTarget],
    strategy: &Strategy,
    status: &RolloutStatus,
    requests: &Requests,
    now: Timestamp,
) -> Plan {
    let memberships: Vec<&[usize]> = targets.iter().map(|target| target.partitions.as_slice()).collect();
    let groups = strategy.groups(&memberships);
    let none = Requests::default();
    let requests = if requests.revision == status.revision { requests } else { &none };
    let mut plan = Plan { steps: vec![Step::Stay; targets.len()], status: status.clone(), ..Plan::default() };
    plan.max_unavailable = strategy.max_unavailable(targets.len());
    plan.max_unavailable_partitions = strategy.max_unavailable_partitions(groups.len());
    let mut failed_before: &[String] = &[];
    if requests.retries > status.retries {
        let RolloutStatus { revision, inputs, history, .. } = plan.status;
        plan.status = RolloutStatus { revision, inputs, history, retries: requests.retries, ..Default::default() };
        failed_before = &status.failed;
    }
    plan.wake_at = failures::record(targets, &groups, strategy, &mut plan.status, failed_before, now);
    let mut planner = Planner { targets, strategy, requests, now, plan, created: 0 };
    planner.apply_requests();
    planner.plan.status.unapproved.clear();
    planner.plan.unavailable = (0..targets.len()).filter(|index| planner.uses_budget(*index)).count();
    // The hold that an earlier partition puts on all later ones.
    let mut blocker = None;
    for group in &groups {
        if planner.needs_approval(group) {
            planner.plan.status.unapproved.push(group.name.clone());
            blocker.get_or_insert(Hold::StartApproval { partition: group.name.clone() });
        }
        planner.promote(group, blocker.as_ref());
        let unfinished = group.members.iter().filter(|index| planner.holds_up(**index, group)).count();
        if blocker.is_none() {
            blocker = planner.blocker(group, unfinished);
        }
        planner.plan.partitions.push(PartitionPlan {
            name: group.name.clone(),
            members: group.members.clone(),
            max_unavailable: group.limit,
            unfinished,
        });
    }
    // If every cluster is done, an approval would let nobody through, so the rollout is complete without it.
    planner.finish(&groups, matches!(blocker, None | Some(Hold::Approval { .. })))
}

struct Planner<'a> {
    targets: &'a [RolloutTarget],
    strategy: &'a Strategy,
    requests: &'a Requests,
    now: Timestamp,
    plan: Plan,
    /// The deployments that this plan creates.
    created: usize,
}

impl Planner<'_> {
    /// Applies `tidegate rollback` and `tidegate approve --now`.
    fn apply_requests(&mut self) {
        let status = &mut self.plan.status;
        if self.requests.rollback && !status.rolled_back {
            status.rolled_back = self.targets.iter().any(RolloutTarget::would_roll_back);
            if status.halted.is_empty() {
                status.halted = "someone ran `tidegate rollback`".into();
            }
        }
        let is_emergency = self.requests.now.iter().any(|name| name == "*") && !status.complete;
        if is_emergency && !status.rolled_back && !self.requests.rollback {
            status.halted.clear();
        }
        // What changes for a cluster after it has applied the revision, such as a label, is no emergency.
        let is_expedited = |target: &RolloutTarget| {
            (is_emergency || self.requests.now.contains(&target.name)) && !(target.promoted && target.been_ready)
        };
        self.plan.expedited = self.targets.iter().map(is_expedited).collect();
    }

    /// Whether the rollout goes on without it, because it is excluded or was offline before its turn.
    fn is_skipped(&self, index: usize) -> bool {
        let target = &self.targets[index];
        let was_offline = target.offline_since.is_some() && (target.behind || !target.promoted);
        target.excluded_by.is_some() || (self.strategy.skips_offline && was_offline)
    }

    fn uses_budget(&self, index: usize) -> bool {
        let target = &self.targets[index];
        let went_offline =
            target.promoted && !target.behind && target.offline_since.is_some() && !self.plan.status.complete;
        self.plan.steps[index] == Step::Promote
            || (!self.is_skipped(index) && (target.running == Running::Unavailable || went_offline))
    }

    fn is_finished(&self, index: usize) -> bool {
        let target = &self.targets[index];
        !target.behind && !target.has_error && target.running == Running::Available && !self.uses_budget(index)
    }

    /// Whether it counts against its partition. Automatic partitions only pace, so they wait for no cluster's window.
    fn holds_up(&self, index: usize, group: &Group) -> bool {
        let awaits_window = self.targets[index].awaits_window() && self.plan.steps[index] != Step::Promote;
        !self.is_finished(index) && !self.is_skipped(index) && (group.is_manual || !awaits_window)
    }

    /// Whether the cluster is new to a partition that runs the revision already. It then waits for no other partition.
    fn is_joining(&self, index: usize, group: &Group) -> bool {
        let has_revision = |other: &usize| !self.targets[*other].behind && self.targets[*other].been_ready;
        self.targets[index].running == Running::Nothing
            && self.plan.status.complete
            && group.members.iter().any(has_revision)
    }

    /// Whether the partition has `requireApproval`, is to change, and has not been approved.
    fn needs_approval(&self, group: &Group) -> bool {
        let is_to_change = |index: &usize| {
            let target = &self.targets[*index];
            target.behind && target.excluded_by.is_none() && !self.is_joining(*index, group)
        };
        let is_approved =
            self.requests.may_start.contains(&group.name) || self.requests.now.iter().any(|name| name == "*");
        group.requires_approval && !is_approved && group.members.iter().any(is_to_change)
    }

    fn promote(&mut self, group: &Group, blocker: Option<&Hold>) {
        let mut in_use = group.members.iter().filter(|index| self.uses_budget(**index)).count();
        for &index in &group.members {
            let earlier = &self.plan.steps[index];
            // A cluster in several partitions goes with the first that lets it.
            if !self.targets[index].behind || *earlier == Step::Promote || (*earlier != Step::Stay && blocker.is_some())
            {
                continue;
            }
            let blocker = blocker.filter(|_| !self.is_joining(index, group));
            let hold = self.hold(index, blocker).or_else(|| self.budget_hold(index, group, in_use));
            if self.is_created(index) {
                self.created += 1;
            }
            if hold.is_none() && !self.uses_budget(index) {
                self.plan.unavailable += 1;
                in_use += 1;
            }
            self.plan.steps[index] = hold.map_or(Step::Promote, Step::Hold);
        }
    }

    /// Whether the first step for this cluster would create its deployment.
    fn is_created(&self, index: usize) -> bool {
        let target = &self.targets[index];
        target.is_new && target.excluded_by.is_none() && self.plan.steps[index] == Step::Stay
    }

    /// The first hold, other than the budget, that applies to a cluster.
    fn hold(&self, index: usize, blocker: Option<&Hold>) -> Option<Hold> {
        let target = &self.targets[index];
        let is_expedited = self.plan.expedited[index];
        let is_halted = self.plan.status.rolled_back || (!self.plan.status.halted.is_empty() && !is_expedited);
        let skips_partitions = is_expedited && self.requests.now.contains(&target.name);
        if target.excluded_by.is_some() {
            target.excluded_by.clone()
        } else if self.is_created(index) && self.created >= self.strategy.max_new(self.targets.len()) {
            Some(Hold::MaxNew)
        } else if target.paused {
            Some(Hold::Paused)
        } else if is_halted {
            Some(Hold::Halted)
        } else if blocker.is_some() && !skips_partitions {
            blocker.cloned()
        } else if self.plan.steps[index] == Step::Hold(Hold::MaxNew) {
            Some(Hold::MaxNew)
        } else if self.is_skipped(index) {
            Some(Hold::Offline)
        } else if target.window != Phase::Open && !is_expedited {
            Some(Hold::Window)
        } else {
            target.blocked_by.clone()
        }
    }

    /// The budget is the last hold, so a cluster that waits for anything else uses none of it.
    fn budget_hold(&self, index: usize, group: &Group, in_use: usize) -> Option<Hold> {
        if self.uses_budget(index) {
            // It is unavailable already, and the new revision may be the fix.
            None
        } else if self.plan.unavailable >= self.plan.max_unavailable {
            Some(Hold::Budget { limit: self.plan.max_unavailable })
        } else if in_use >= group.limit.max(1) {
            Some(Hold::Budget { limit: group.limit })
        } else {
            None
        }
    }

    /// The hold that this partition puts on the later ones, if any.
    fn blocker(&mut self, group: &Group, unfinished: usize) -> Option<Hold> {
        // An emergency keeps to the budgets, and does not wait for the partitions to finish one by one.
        let is_emergency = self.requests.now.iter().any(|name| name == "*");
        let max_unfinished = if is_emergency { group.limit } else { group.max_unfinished };
        // The failures that a gate tolerates do not count against the partition again.
        if unfinished > max_unfinished.max(group.gate.map_or(0, |gate| gate.max_failures)) {
            self.plan.unavailable_partitions += 1;
        }
        let gate = group.gate.and_then(|gate| self.gate(group, gate));
        if gate.is_none() && self.plan.unavailable_partitions > self.plan.max_unavailable_partitions {
            return Some(Hold::Partition { partition: group.name.clone() });
        }
        gate
    }

    /// What keeps a gate shut, if anything does.
    fn gate(&mut self, group: &Group, gate: Gate) -> Option<Hold> {
        let partition = group.name.clone();
        if self.requests.now.iter().any(|name| name == "*") {
            return None;
        }
        let counted: Vec<usize> = group.members.iter().copied().filter(|index| !self.is_skipped(*index)).collect();
        let is_ready = |index: &&usize| {
            let target = &self.targets[**index];
            self.is_finished(**index)
                && target.offline_since.is_none()
                && !self.plan.status.failed.contains(&target.name)
        };
        let ready: Vec<usize> = counted.iter().filter(is_ready).copied().collect();
        let clusters = gate::Clusters {
            ready: ready.iter().map(|index| self.targets[*index].evidence).collect(),
            not_ready: counted.len() - ready.len(),
            awaits_window: counted.iter().any(|index| self.targets[*index].awaits_window()),
        };
        let gates = &mut self.plan.status.gates;
        let at = gates.iter().position(|known| known.name == partition).unwrap_or_else(|| {
            gates.push(GateStatus { name: partition.clone(), ..GateStatus::default() });
            gates.len() - 1
        });
        let is_approved = self.requests.approved.contains(&partition);
        let hold = gate::evaluate(gate, &mut gates[at], &clusters, is_approved, self.now)?;
        let wake_at = match hold {
            Hold::Soak { until, .. } => Some(until),
            Hold::Confirmation { since, .. } => {
                self.plan.confirmation_requests.extend(ready.into_iter().map(|index| (index, since)));
                Some(self.now + HEARTBEAT_POLL)
            }
            _ => None,
        };
        self.plan.wake_at = self.plan.wake_at.into_iter().chain(wake_at).min();
        Some(hold)
    }

    /// Records the outcome in the status, and replaces the steps of the clusters that are rolled back.
    fn finish(mut self, groups: &[Group], gates_are_open: bool) -> Plan {
        let mut partitioned = vec![false; self.targets.len()];
        groups.iter().flat_map(|group| &group.members).for_each(|index| partitioned[*index] = true);
        self.plan.unpartitioned = (0..partitioned.len()).filter(|index| !partitioned[*index]).collect();
        let passed = &groups[..groups.iter().rposition(|group| !group.members.is_empty()).unwrap_or_default()];
        let empty = passed.iter().filter(|group| group.gate.is_some() && group.members.is_empty());
        self.plan.empty_gates = empty.map(|group| group.name.clone()).collect();
        let is_done = |index: usize| !partitioned[index] || self.is_finished(index) || self.is_skipped(index);
        let is_complete = gates_are_open
            && (0..partitioned.len()).all(is_done)
            && (0..partitioned.len()).any(|index| self.is_finished(index));
        let status = &mut self.plan.status;
        status.complete |= is_complete && status.halted.is_empty();
        let is_over = status.complete || !status.halted.is_empty();
        status.irreversible =
            is_over && !status.rolled_back && !self.targets.iter().any(RolloutTarget::would_roll_back);
        for ((target, step), is_partitioned) in self.targets.iter().zip(&mut self.plan.steps).zip(partitioned) {
            if status.rolled_back && target.would_roll_back() {
                *step = if target.paused {
                    Step::Hold(Hold::Paused)
                } else if target.window == Phase::Frozen {
                    Step::Hold(Hold::Window)
                } else {
                    Step::RollBack
                };
                self.plan.rollback_waits |= *step != Step::RollBack;
            } else if target.behind && !is_partitioned {
                *step = Step::Hold(Hold::NoPartition);
            }
        }
        let outcome = outcome(status);
        let has_passed =
            |name: &String| status.complete || status.gates.iter().any(|gate| gate.name == *name && gate.passed);
        let gated = groups.iter().filter(|group| group.gate.is_some()).map(|group| group.name.clone());
        let closed_gates = gated.filter(|name| !has_passed(name)).collect();
        if let Some(entry) = status.history.first_mut() {
            entry.outcome = outcome.into();
            entry.closed_gates = closed_gates;
            if !status.halted.is_empty() {
                entry.cause.clone_from(&status.halted);
            }
        }
        self.plan
    }
}
