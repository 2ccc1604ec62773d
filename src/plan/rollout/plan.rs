//! Walks the partitions in sequence, and promotes each cluster that no gate, window or budget holds.

use std::collections::BTreeMap;
use std::mem::take;

use k8s_openapi::jiff::Timestamp;
use tidegate_api::{GateStatus, MissingApproval, Requests, RolloutStatus};
use tidegate_model::strategy::{Group, Strategy};
use tidegate_model::window::Phase;

use super::disruption::Disruption;
use super::hold::Hold;
use super::order::Partition;
use super::output::{Count, PartitionPlan, Plan, Step};
use super::progress::Progress;
use super::target::{Exemption, RolloutTarget};
use super::{barriers, cluster_changes, failures, loosening, order, revision};

/// Earlier targets go first. `requests` count only if they are for the revision in `status`.
pub fn plan(
    targets: &[RolloutTarget],
    strategy: &Strategy,
    status: &RolloutStatus,
    requests: &Requests,
    now: Timestamp,
) -> Plan {
    plan_within(&mut Disruption::default(), targets, strategy, status, requests, now)
}

/// The same within the budgets of ClusterGroups. Each cluster that it starts is added to those.
pub fn plan_within(
    disruption: &mut Disruption,
    targets: &[RolloutTarget],
    strategy: &Strategy,
    status: &RolloutStatus,
    requests: &Requests,
    now: Timestamp,
) -> Plan {
    let none = Requests::default();
    let requests = if requests.revision == status.revision { requests } else { &none };
    let mut plan = Plan { steps: vec![Step::Stay; targets.len()], status: status.clone(), ..Plan::default() };
    let failed_before = revision::retry(&mut plan.status, requests);
    let groups = order::groups(targets, strategy, |target| &target.partitions);
    plan.max_unavailable = strategy.max_unavailable(targets.iter().filter(|target| !target.is_leaving).count());
    plan.max_unavailable_partitions = strategy.max_unavailable_partitions(groups.len());
    let own = Track {
        partitions: order::partitions(targets, strategy, groups, &plan.status.gates, &plan.status.history),
        states: take(&mut plan.status.gates),
    };
    let earlier = Track {
        partitions: loosening::earlier_partitions(&plan.status, targets, strategy),
        states: take(&mut plan.status.earlier_gates),
    };
    for Track { partitions, states } in [&earlier, &own] {
        let deadline = failures::record(targets, partitions, states, strategy, &mut plan.status, &failed_before, now);
        plan.wake_no_later_than(deadline);
    }
    plan.untried = own
        .partitions
        .iter()
        .chain(&earlier.partitions)
        .flat_map(|it| &it.first_cluster)
        .flat_map(|it| it.stands_for.clone())
        .collect();
    let progress = Progress { targets, strategy, requests, now, plan };
    Planner { progress, disruption, earlier_holds: BTreeMap::new(), is_behind_approval: false, created: 0 }
        .run(own, earlier)
}

/// The partitions of one strategy, with the states of their gates.
struct Track {
    partitions: Vec<Partition>,
    states: Vec<GateStatus>,
}

impl Track {
    /// The partitions whose gates have yet to pass.
    fn closed(&self) -> impl Iterator<Item = &Partition> {
        let has_passed = |partition: &Partition| partition.state(&self.states).is_some_and(|state| state.passed);
        self.partitions.iter().filter(move |partition| partition.group.gate.is_some() && !has_passed(partition))
    }
}

struct Planner<'a> {
    progress: Progress<'a>,
    disruption: &'a mut Disruption,
    /// By cluster, what the gates in force hold it for, while the strategy has weaker ones.
    earlier_holds: BTreeMap<usize, Option<Hold>>,
    /// The walk has passed a gate that has `approval`.
    is_behind_approval: bool,
    /// The deployments that this plan creates.
    created: usize,
}

impl Planner<'_> {
    fn run(mut self, mut own: Track, mut earlier: Track) -> Plan {
        self.apply_requests();
        let targets = self.progress.targets;
        self.progress.plan.unavailable = (0..targets.len()).filter(|index| self.progress.uses_budget(*index)).count();
        let blockers = [self.walk_earlier(&mut earlier), self.walk(&mut own)];
        self.list_missing_approvals([&earlier, &own], &blockers);
        // If every cluster is done, an approval would let nobody through, so the rollout is complete without it.
        let gates_are_open = blockers.iter().all(|blocker| matches!(blocker, None | Some(Hold::Approval { .. })));
        let was_complete = self.progress.plan.status.complete;
        self.find_gaps(&own.partitions);
        self.record_outcome(gates_are_open, [&earlier, &own]);
        self.roll_back();
        cluster_changes::settle(&mut self.progress);

        let Progress { mut plan, strategy, requests, .. } = self.progress;
        let was_asked = |partition: &Partition| {
            let Group { requires_approval, members, name, .. } = &partition.group;
            // Nobody is asked about a partition that has no cluster here, so it would keep the old rules for good.
            !requires_approval || members.is_empty() || requests.may_start.contains(name)
        };
        let has_passed_earlier = earlier.closed().next().is_none() && earlier.partitions.iter().all(was_asked);
        plan.status.gates = own.states;
        plan.status.earlier_gates = earlier.states;
        revision::record_checks(&mut plan.status);
        if plan.status.complete && !was_complete && !earlier.partitions.is_empty() && has_passed_earlier {
            loosening::accept(&mut plan.status, strategy);
        }
        let is_refused =
            |(index, target): &(usize, &RolloutTarget)| target.is_refused() || plan.refused.contains(index);
        plan.status.refused = targets.iter().enumerate().filter(is_refused).count() as i64;
        plan
    }

    /// Applies `tidegate rollback` and `tidegate approve --now`.
    fn apply_requests(&mut self) {
        let is_emergency = self.progress.is_emergency();
        let Progress { targets, requests, plan, .. } = &mut self.progress;
        let status = &mut plan.status;
        if requests.rollback && !status.rolled_back {
            status.rolled_back = targets.iter().any(RolloutTarget::would_roll_back);
            if status.halted.is_empty() {
                status.halted = "someone ran `tidegate rollback`".into();
            }
        }
        if is_emergency && !status.rolled_back && !requests.rollback {
            status.halted.clear();
        }
        // What changes for a cluster after it has applied the revision, such as a label, is no emergency.
        let is_expedited = |target: &RolloutTarget| match &target.own_change {
            Some(change) => requests.now.contains(&format!("{}@{}", target.name, change.revision)),
            None => (is_emergency || requests.now.contains(&target.name)) && !(target.promoted && target.been_ready),
        };
        plan.expedited = targets.iter().map(is_expedited).collect();
    }

    /// Notes what the gates in force hold each cluster for. Returns the hold that is left after the last.
    fn walk_earlier(&mut self, track: &mut Track) -> Option<Hold> {
        let mut is_behind_approval = false;
        let mut blocker = None;
        for partition in &track.partitions {
            blocker = blocker.or_else(|| barriers::start_approval(&self.progress, partition));
            for &index in &partition.group.members {
                let own = || {
                    cluster_changes::approval(
                        &self.progress,
                        &self.progress.targets[index],
                        &partition.group,
                        is_behind_approval,
                    )
                };
                self.earlier_holds.entry(index).or_insert_with(|| blocker.clone().or_else(own));
            }
            blocker = blocker.or_else(|| barriers::gate(&mut self.progress, partition, &mut track.states));
            is_behind_approval |= partition.group.gate.as_ref().is_some_and(|gate| gate.approval);
        }
        blocker
    }

    /// Takes the partitions in turn. Returns the hold that is left after the last.
    fn walk(&mut self, track: &mut Track) -> Option<Hold> {
        let mut blocker = None;
        for partition in &track.partitions {
            let group = &partition.group;
            blocker = blocker.or_else(|| barriers::start_approval(&self.progress, partition));
            self.promote(group, blocker.as_ref());
            let unfinished = group.members.iter().filter(|index| self.progress.holds_up(**index, group)).count();
            blocker = blocker.or_else(|| self.blocker(partition, unfinished, &mut track.states));
            self.is_behind_approval |= group.gate.as_ref().is_some_and(|gate| gate.approval);
            let plan = &mut self.progress.plan;
            match &partition.first_cluster {
                Some(first) => plan.first_clusters.push(first.clone()),
                None => plan.partitions.push(PartitionPlan {
                    name: group.name.clone(),
                    members: group.members.clone(),
                    max_unavailable: group.limit,
                    unfinished,
                }),
            }
        }
        blocker
    }

    fn promote(&mut self, group: &Group, blocker: Option<&Hold>) {
        let mut in_use = group.members.iter().filter(|index| self.progress.uses_budget(**index)).count();
        for &index in &group.members {
            let has_step = self.progress.plan.steps[index] != Step::Stay;
            // A cluster in several partitions goes with the first that lets it.
            if !self.progress.targets[index].behind
                || self.progress.is_started(index)
                || (has_step && blocker.is_some())
            {
                continue;
            }
            let step = self.step(index, group, blocker, in_use);
            if self.is_created(index) {
                self.created += 1;
            }
            let used_budget = self.progress.uses_budget(index);
            self.progress.plan.steps[index] = step;
            if self.progress.is_started(index) {
                self.disruption.start(&self.progress.targets[index].name);
            }
            if !used_budget && self.progress.uses_budget(index) {
                self.progress.plan.unavailable += 1;
                in_use += 1;
            }
        }
    }

    fn step(&self, index: usize, group: &Group, blocker: Option<&Hold>, in_use: usize) -> Step {
        let target = &self.progress.targets[index];
        if target.exemption == Some(Exemption::RollsBack) {
            return match target.excluded_by.clone().or(target.blocked_by.clone()) {
                Some(hold) => Step::Hold(hold),
                None => cluster_changes::rollback_step(target, Step::Promote),
            };
        }
        let mut barrier = self.barrier(index, group, blocker);
        let mut step = Step::Promote;
        if target.exemption == Some(Exemption::JoinsEarlier) && barrier.take().is_some() {
            step = Step::JoinEarlier;
        }
        let hold = self.hold(index, barrier).or_else(|| self.budget_hold(index, group, in_use));
        hold.or_else(|| self.disruption_hold(index)).map_or(step, Step::Hold)
    }

    /// It comes last of all, so that a cluster which waits for anything else holds up no other bundle.
    fn disruption_hold(&self, index: usize) -> Option<Hold> {
        let Progress { targets, requests, plan, .. } = &self.progress;
        let target = &targets[index];
        let is_named = target.own_change.is_some() || requests.now.contains(&target.name);
        if plan.expedited[index] && is_named {
            return None;
        }
        // A removal that is asked for early would use the budget for as long as its agent waits.
        if target.is_leaving && target.paused && self.disruption.covers(&target.name) {
            return Some(if target.window == Phase::Open { Hold::Paused } else { Hold::Window });
        }
        self.disruption.wait(&target.name).map(Hold::Disruption)
    }

    /// Whether the first step for this cluster would create its deployment.
    fn is_created(&self, index: usize) -> bool {
        let target = &self.progress.targets[index];
        target.is_new && target.excluded_by.is_none() && self.progress.plan.steps[index] == Step::Stay
    }

    /// The halt, the gate, the approval or the earlier partition that holds a cluster.
    fn barrier(&self, index: usize, group: &Group, blocker: Option<&Hold>) -> Option<Hold> {
        let Progress { targets, requests, plan, .. } = &self.progress;
        let target = &targets[index];
        let is_expedited = plan.expedited[index];
        let is_halted = plan.status.rolled_back || (!plan.status.halted.is_empty() && !is_expedited);
        let skips_partitions = is_expedited && requests.now.contains(&target.name);
        if matches!(target.exemption, Some(Exemption::Joins | Exemption::IsReplaced)) {
            None
        } else if is_halted && target.own_change.is_none() {
            Some(Hold::Halted)
        } else if target.is_refused() {
            Some(Hold::RolledBack)
        } else if skips_partitions || target.exemption == Some(Exemption::Returns) {
            None
        } else {
            let earlier = self.earlier_holds.get(&index).cloned().flatten();
            earlier
                .or(blocker.cloned())
                .or_else(|| cluster_changes::approval(&self.progress, target, group, self.is_behind_approval))
        }
    }

    /// The first hold, other than the budget, that applies to a cluster.
    fn hold(&self, index: usize, barrier: Option<Hold>) -> Option<Hold> {
        let Progress { targets, strategy, plan, .. } = &self.progress;
        let target = &targets[index];
        let blocked_by = target.blocked_by.clone().filter(|hold| *hold != Hold::RolledBack);
        if target.excluded_by.is_some() {
            target.excluded_by.clone()
        } else if target.is_leaving {
            // Once a removal is asked for, the agent itself waits out a pause or a window.
            barrier.or(blocked_by)
        } else if self.is_created(index) && self.created >= strategy.max_new(targets.len()) {
            Some(Hold::MaxNew)
        } else if target.paused {
            Some(Hold::Paused)
        } else if barrier.is_some() {
            barrier
        } else if plan.steps[index] == Step::Hold(Hold::MaxNew) {
            Some(Hold::MaxNew)
        } else if strategy.skips_offline && target.offline_since.is_some() {
            Some(Hold::Offline)
        } else if target.window != Phase::Open && !plan.expedited[index] {
            Some(Hold::Window)
        } else {
            blocked_by
        }
    }

    /// The budget is the last hold, so a cluster that waits for anything else uses none of it.
    fn budget_hold(&self, index: usize, group: &Group, in_use: usize) -> Option<Hold> {
        let plan = &self.progress.plan;
        // If it is unavailable already, the new revision may be the fix.
        if self.progress.uses_budget(index) || self.progress.targets[index].is_leaving {
            None
        } else if plan.unavailable >= plan.max_unavailable {
            Some(Hold::Budget { limit: plan.max_unavailable })
        } else if in_use >= group.limit.max(1) {
            Some(Hold::Budget { limit: group.limit })
        } else {
            None
        }
    }

    /// The hold that this partition puts on the later ones, if any.
    fn blocker(&mut self, partition: &Partition, unfinished: usize, states: &mut Vec<GateStatus>) -> Option<Hold> {
        let group = &partition.group;
        // An emergency keeps to the budgets, and does not wait for the partitions to finish one by one.
        let max_unfinished = if self.progress.is_emergency() { group.limit } else { group.max_unfinished };
        // The failures that a gate tolerates do not count against the partition again.
        let tolerated = max_unfinished.max(group.gate.as_ref().map_or(0, |gate| gate.max_failures));
        if unfinished > tolerated && partition.first_cluster.is_none() {
            self.progress.plan.unavailable_partitions += 1;
        }
        let gate = barriers::gate(&mut self.progress, partition, states);
        let plan = &self.progress.plan;
        if gate.is_none() && plan.unavailable_partitions > plan.max_unavailable_partitions {
            return Some(Hold::Partition { partition: group.name.clone() });
        }
        gate
    }

    /// Those that hold the rollout now come first, since two sets of gates need not have the same order.
    fn list_missing_approvals(&mut self, tracks: [&Track; 2], blockers: &[Option<Hold>]) {
        let of_track = |track: &Track| barriers::missing_approvals(&self.progress, &track.partitions, &track.states);
        let mut all = tracks.map(of_track).concat();
        let holds_now = |approval: &MissingApproval| {
            let partition = approval.name.clone();
            let hold = if approval.to_start { Hold::StartApproval { partition } } else { Hold::Approval { partition } };
            blockers.contains(&Some(hold))
        };
        all.sort_by_key(|(place, approval)| (!holds_now(approval), *place));
        let missing = &mut self.progress.plan.status.missing_approvals;
        missing.clear();
        for (_, approval) in all {
            if !missing.contains(&approval) {
                missing.push(approval);
            }
        }
    }

    /// Finds the clusters that are in no partition, and the gates that have no cluster.
    fn find_gaps(&mut self, partitions: &[Partition]) {
        let Progress { targets, plan, .. } = &mut self.progress;
        let groups: Vec<&Group> = partitions.iter().map(|partition| &partition.group).collect();
        let mut partitioned = vec![false; targets.len()];
        groups.iter().flat_map(|group| &group.members).for_each(|index| partitioned[*index] = true);
        plan.unpartitioned = (0..targets.len()).filter(|index| !partitioned[*index]).collect();
        for &index in plan.unpartitioned.iter().filter(|index| targets[**index].behind) {
            plan.steps[index] = Step::Hold(Hold::NoPartition);
        }
        let passed = &groups[..groups.iter().rposition(|group| !group.members.is_empty()).unwrap_or_default()];
        let empty = passed.iter().filter(|group| group.gate.is_some() && group.members.is_empty());
        plan.empty_gates = empty.map(|group| group.name.clone()).collect();
    }

    fn record_outcome(&mut self, gates_are_open: bool, tracks: [&Track; 2]) {
        let progress = &self.progress;
        let targets = progress.targets;
        let is_done = |index: usize| {
            let is_unpartitioned = progress.plan.unpartitioned.binary_search(&index).is_ok();
            is_unpartitioned || progress.is_finished(index) || progress.is_skipped(index)
        };
        let is_complete = gates_are_open
            && (0..targets.len()).all(is_done)
            && (0..targets.len()).any(|index| progress.is_finished(index));
        let plan = &mut self.progress.plan;
        let status = &mut plan.status;
        status.complete |= is_complete && status.halted.is_empty();
        let is_over = status.complete || !status.halted.is_empty();
        // A first revision can be undone only where the Bundle has taken over from another.
        let is_first = status.history.iter().filter(|entry| entry.clusters.is_empty()).count() == 1;
        status.irreversible =
            (is_over || is_first) && !status.rolled_back && !targets.iter().any(RolloutTarget::would_roll_back);
        if status.halted.is_empty() {
            plan.counts.insert(status.revision.clone(), count(targets));
        }
        let closed = tracks.into_iter().flat_map(Track::closed).filter(|_| !status.complete);
        let closed_gates = closed.map(|partition| partition.group.name.clone()).collect();
        // An invalid strategy has no gates, which must not look as if they had passed.
        let are_gates_known = status.rules == self.progress.strategy.rules
            || !status.loosened.is_empty()
            || status.rules.partitions.is_empty();
        revision::record_outcome(status, are_gates_known.then_some(closed_gates));
    }

    /// Replaces the steps of the clusters that are rolled back, and keeps the revision from those that still wait.
    fn roll_back(&mut self) {
        let Progress { targets, requests, plan, .. } = &mut self.progress;
        for (index, target) in targets.iter().enumerate() {
            let is_exempt = matches!(target.exemption, Some(Exemption::Joins | Exemption::IsReplaced));
            let waits = target.behind && target.own_change.is_none() && target.excluded_by.is_none() && !is_exempt;
            let is_overdue = target.runs_refused && target.can_roll_back && plan.steps[index] != Step::Promote;
            if (plan.status.rolled_back && target.would_roll_back()) || is_overdue {
                plan.steps[index] = cluster_changes::rollback_step(target, Step::RollBack);
                if plan.steps[index] != Step::RollBack {
                    plan.rollback_waits = true;
                    // It is stored with the deployment, so that a later revision does not end it.
                    plan.refused.extend((!target.behind && !target.is_leaving).then_some(index));
                }
            } else if waits && (plan.status.rolled_back || requests.rollback) {
                plan.refused.insert(index);
            }
        }
    }
}

/// How many of the clusters that the current revision is for have been Ready on it.
fn count(targets: &[RolloutTarget]) -> Count {
    let its = || targets.iter().filter(|target| !target.is_leaving || target.is_changed());
    let has_it = |target: &&RolloutTarget| {
        target.is_amended || target.own_change.is_some() || (!target.behind && !target.has_error && target.been_ready)
    };
    Count { ready: its().filter(has_it).count() as i64, desired_ready: its().count() as i64 }
}
