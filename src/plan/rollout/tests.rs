//! Tables of rollouts over small fleets.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tidegate_api::{Requests, RolloutStatus};
use tidegate_model::status::Running;
use tidegate_model::strategy::Strategy;
use tidegate_model::window::Phase;
use tidegate_testing::parse;

use super::*;

/// Clusters c1, c2 and so on, which are Ready on an old revision. c1 and c2 are in the first manual partition, and
/// c3 to c9 in the second.
struct Fleet {
    targets: Vec<RolloutTarget>,
    strategy: Strategy,
    status: RolloutStatus,
    requests: Requests,
    second: i64,
}

impl Fleet {
    fn new(clusters: usize, strategy: &str) -> Self {
        let target = |number| RolloutTarget {
            name: format!("c{number}"),
            partitions: [(0, 1..=2), (1, 3..=9)]
                .into_iter()
                .filter(|(_, range)| range.contains(&number))
                .map(|(index, _)| index)
                .collect(),
            running: Running::Available,
            behind: true,
            been_ready: true,
            ..RolloutTarget::default()
        };
        let strategy = Strategy::parse(&parse(&format!("{{{strategy}}}")), 0).unwrap();
        Self {
            targets: (1..=clusters).map(target).collect(),
            strategy,
            status: RolloutStatus::default(),
            requests: Requests::default(),
            second: 0,
        }
    }

    fn reconcile(&mut self) -> Plan {
        let now = Timestamp::from_second(self.second).unwrap();
        let plan = plan(&self.targets, &self.strategy, &self.status, &self.requests, now);
        for (target, _) in self.targets.iter_mut().zip(&plan.steps).filter(|(_, step)| **step == Step::Promote) {
            let can_roll_back = target.running == Running::Available;
            *target = RolloutTarget {
                running: Running::Unavailable,
                behind: false,
                promoted: true,
                been_ready: false,
                is_new: false,
                since: now,
                can_roll_back,
                ..target.clone()
            };
        }
        self.status = plan.status.clone();
        plan
    }

    /// The numbers promoted in each wave, when all but the `broken` ones become Ready in between.
    fn waves(&mut self, broken: &[usize]) -> Vec<Vec<usize>> {
        let mut waves = Vec::new();
        loop {
            let steps = self.reconcile().steps;
            let wave: Vec<usize> = (1..=steps.len()).filter(|number| steps[number - 1] == Step::Promote).collect();
            for number in wave.iter().filter(|number| !broken.contains(number)) {
                self.recover(*number);
            }
            if wave.is_empty() {
                return waves;
            }
            waves.push(wave);
        }
    }

    fn recover(&mut self, number: usize) {
        self.targets[number - 1].running = Running::Available;
        self.targets[number - 1].been_ready = true;
    }

    fn hold(&mut self, number: usize) -> &'static str {
        match &self.reconcile().steps[number - 1] {
            Step::Hold(hold) => hold.reason(),
            Step::RollBack | Step::RollBackOwnChange => "RollBack",
            Step::Stay | Step::Promote | Step::JoinEarlier => "none",
        }
    }

    /// These agents say now that they have been Ready for so many seconds.
    fn confirm(&mut self, numbers: &[usize], seconds: u64) {
        let at = Timestamp::from_second(self.second).unwrap();
        for number in numbers {
            self.targets[number - 1].evidence = Some(Evidence { at, ready_for: Duration::from_secs(seconds) });
        }
    }

    fn disconnect(&mut self, numbers: &[usize]) {
        numbers
            .iter()
            .for_each(|number| self.targets[number - 1].offline_since = Timestamp::from_second(self.second).ok());
    }
}

fn gated(gate: &str, more: &str) -> Fleet {
    Fleet::new(4, &format!("partitions: [{{name: canary, gate: {{{gate}}}}}, {{name: prod}}], {more}"))
}

#[test]
fn by_default_a_large_fleet_is_partitioned_and_goes_at_once() {
    let plan = Fleet::new(230, "").reconcile();
    assert_eq!(
        plan.partitions.iter().map(|partition| partition.members.len()).collect::<Vec<_>>(),
        [57, 57, 57, 57, 2]
    );
    assert_eq!(
        (plan.partitions[4].name.as_str(), plan.unavailable, plan.max_unavailable),
        ("Partition 228 - 230", 230, 230)
    );
}

#[test]
fn the_budget_paces_updates_and_first_installs() {
    let sizes = |waves: Vec<Vec<usize>>| waves.iter().map(Vec::len).collect::<Vec<_>>();
    assert_eq!(sizes(Fleet::new(10, "maxUnavailable: 25%").waves(&[])), [2; 5]);
    assert_eq!(sizes(Fleet::new(10, "maxUnavailable: 25%").waves(&[1])), [2, 1, 1, 1, 1, 1, 1, 1, 1]);
    let mut waiting = Fleet::new(10, "maxUnavailable: 25%, offline: Wait");
    waiting.disconnect(&[1, 2]);
    assert_eq!(waiting.waves(&[1, 2]), [[1, 2]]);

    let waves = Fleet::new(230, "maxUnavailable: 10%").waves(&[]);
    assert_eq!((&waves[10], &waves[11]), (&(51..=55).collect(), &(56..=62).collect()));

    for (strategy, want) in [("maxUnavailable: 2", 2), ("maxUnavailable: 0", 1), ("", 50), ("maxNew: 7", 7)] {
        let mut fresh = Fleet::new(100, strategy);
        for target in &mut fresh.targets {
            target.running = Running::Nothing;
            target.is_new = true;
        }
        assert_eq!(fresh.reconcile().unavailable, want, "{strategy}");
    }
}

#[test]
fn manual_partitions_go_in_order() {
    let fleet = |limit| Fleet::new(10, &format!("partitions: [{{name: canary, {limit}}}, {{name: prod}}]"));
    let from = |first| (first..=9).collect::<Vec<_>>();
    assert_eq!(fleet("maxUnavailable: 1").waves(&[]), [vec![1], from(2)]);
    assert_eq!(fleet("maxUnavailable: 1").waves(&[1]), [[1]]);
    assert_eq!(fleet("maxUnavailable: 0").waves(&[]), [vec![1], vec![2], from(3)]);
    assert_eq!(fleet("").waves(&[]), [vec![1, 2], from(3)]);
    assert_eq!(fleet("").waves(&[2]), [[1, 2]]);
    assert_eq!(fleet("maxUnavailable: 100%").waves(&[1, 2]), [[1, 2]]);
    let mut overlapping = Fleet::new(9, "maxUnavailablePartitions: 1, partitions: [{name: canary}, {name: prod}]");
    assert_eq!(overlapping.waves(&[]), [from(1)]);
    assert_eq!(fleet("").reconcile().steps[9], Step::Hold(Hold::NoPartition));
}

#[test]
fn a_gate_waits_for_readiness_then_the_soak_then_an_approval_of_this_revision() {
    let mut fleet = gated("soak: 1m, approval: true", "");
    assert_eq!((fleet.waves(&[]), fleet.hold(3)), (vec![vec![1, 2]], "Soak"));
    assert_eq!(fleet.reconcile().wake_at, Timestamp::from_second(60).ok());
    fleet.second = 60;
    fleet.confirm(&[1, 2], 60);
    fleet.requests = parse("{revision: another, approved: [canary]}");
    assert_eq!(fleet.hold(3), "Approval");
    fleet.requests.revision.clear();
    assert_eq!((fleet.waves(&[]), outcome(&fleet.status)), (vec![vec![3, 4]], "Complete"));
}

#[test]
fn a_failure_halts_or_rolls_back() {
    for (gate, more, first, third, want) in [
        ("", "", "none", "Halted", "Halted"),
        ("", "onFailure: Rollback", "RollBack", "Halted", "RolledBack"),
        ("maxFailures: 1", "onFailure: Rollback", "none", "none", "Progressing"),
    ] {
        let mut fleet = gated(gate, more);
        fleet.waves(&[2]);
        fleet.second = 599;
        assert_eq!(outcome(&fleet.reconcile().status), "Progressing");
        fleet.second = 600;
        assert_eq!((fleet.hold(1), fleet.hold(3), outcome(&fleet.status)), (first, third, want), "{gate} {more}");
    }
}

#[test]
fn a_rollback_ignores_a_closed_window_but_not_a_pause_or_a_freeze() {
    let mut fleet = Fleet::new(4, "");
    fleet.targets[3].running = Running::Nothing;
    fleet.waves(&[]);
    fleet.requests.rollback = true;
    fleet.targets[0].window = Phase::Closed;
    fleet.targets[1].window = Phase::Frozen;
    fleet.targets[2].paused = true;
    assert_eq!([1, 2, 3, 4].map(|number| fleet.hold(number)), ["RollBack", "Window", "Paused", "none"]);
}

#[test]
fn losing_readiness_during_the_soak_fails_but_a_reboot_does_not() {
    let mut fleet = gated("soak: 1h", "");
    fleet.waves(&[]);
    fleet.second = 900;
    fleet.disconnect(&[1]);
    assert_eq!(fleet.hold(3), "Partition");
    fleet.targets[0].offline_since = None;
    fleet.targets[0].running = Running::Unavailable;
    assert_eq!(fleet.hold(3), "Partition");
    fleet.targets[0].running = Running::Available;
    assert_eq!(fleet.hold(3), "Soak");
    fleet.targets[0].running = Running::Unavailable;
    assert!(fleet.reconcile().status.halted.contains("c1 stopped being Ready during the soak"));
    fleet.requests.retries = 1;
    assert!(fleet.reconcile().status.halted.contains("c1 is still not Ready"));
}

#[test]
fn a_cluster_that_was_offline_is_skipped_and_one_that_goes_offline_counts() {
    let mut fleet = Fleet::new(3, "maxUnavailable: 1, onFailure: Halt");
    fleet.disconnect(&[1]);
    assert_eq!((fleet.waves(&[]), fleet.hold(1)), (vec![vec![2], vec![3]], "Offline"));
    fleet.targets[0].offline_since = None;
    assert_eq!(fleet.waves(&[]), [[1]]);

    let mut fleet = Fleet::new(3, "maxUnavailable: 1, onFailure: Halt");
    fleet.reconcile();
    fleet.disconnect(&[1]);
    assert_eq!(fleet.hold(2), "Budget");
    fleet.second = 600;
    assert_eq!(fleet.hold(2), "Halted");

    let mut fleet = gated("", "");
    fleet.disconnect(&[1, 2]);
    assert_eq!(fleet.reconcile().steps[2], Step::Hold(Hold::EmptyGate { partition: "canary".into() }));
}

#[test]
fn a_closed_window_holds_a_gate_and_a_named_partition_but_no_emergency() {
    let mut fleet = Fleet::new(4, "partitions: [{maxUnavailable: 0}, {}]");
    fleet.targets[0].window = Phase::Closed;
    assert_eq!((fleet.waves(&[]), fleet.hold(1), fleet.hold(3)), (vec![vec![2]], "Window", "Partition"));

    let mut fleet = Fleet::new(4, "autoPartitionThreshold: 2, autoPartitionSize: 2, maxUnavailable: 0");
    fleet.targets[0].window = Phase::Closed;
    assert_eq!(fleet.waves(&[]), [[2], [3], [4]]);

    let mut fleet = gated("maxFailures: 1", "");
    fleet.targets[0].window = Phase::Frozen;
    assert_eq!(fleet.waves(&[]), [[2]]);
    fleet.requests.now = vec!["c4".into()];
    assert_eq!(fleet.waves(&[]), [[4]]);
    fleet.requests.now = vec!["*".into()];
    assert_eq!(fleet.waves(&[]), [[1, 3]]);
}

#[test]
fn an_emergency_ends_a_halt_and_is_over_once_it_is_applied() {
    let mut fleet = gated("", "onFailure: Rollback");
    fleet.targets.iter_mut().for_each(|target| target.running = Running::Nothing);
    fleet.waves(&[1]);
    fleet.second = 600;
    assert_eq!(outcome(&fleet.reconcile().status), "Halted");
    fleet.requests.now = vec!["*".into()];
    assert_eq!((fleet.waves(&[]), outcome(&fleet.status)), (vec![vec![3, 4]], "Progressing"));
    fleet.targets[3].behind = true;
    fleet.targets[3].window = Phase::Frozen;
    assert_eq!(fleet.hold(4), "Window");
}

#[test]
fn a_retry_counts_once_and_goes_through_the_gate_again() {
    let mut fleet = gated("", "");
    fleet.waves(&[1]);
    fleet.second = 600;
    fleet.targets[0].failure = Some("no such image".into());
    assert!(fleet.reconcile().status.halted.ends_with("c1 was not Ready within 600s (no such image)"));
    fleet.requests.retries = 1;
    assert_eq!(fleet.hold(3), "Halted");
    fleet.recover(1);
    assert_eq!(fleet.hold(3), "Halted");
    fleet.requests.retries = 2;
    assert_eq!((fleet.waves(&[]), outcome(&fleet.status)), (vec![vec![3, 4]], "Complete"));
}

#[test]
fn a_rollback_by_hand_keeps_the_cause_of_a_halt_and_may_have_nowhere_to_go() {
    for (before, want) in [(Running::Available, "RolledBack"), (Running::Nothing, "Halted")] {
        let mut fleet = gated("", "");
        advance(&mut fleet.status, "inputs", Some(true), "c1", Timestamp::UNIX_EPOCH);
        fleet.targets.iter_mut().for_each(|target| target.running = before);
        fleet.waves(&[1]);
        fleet.second = 600;
        assert_eq!(fleet.reconcile().status.irreversible, before == Running::Nothing);
        fleet.requests = Requests { revision: fleet.status.revision.clone(), rollback: true, ..Requests::default() };
        let entry = &fleet.reconcile().status.history[0];
        assert_eq!(entry.outcome, want);
        assert!(entry.cause.contains("c1 was not Ready"), "{}", entry.cause);
    }
}

#[test]
fn gaps_in_the_partitions_are_found_while_no_change_waits() {
    for (clusters, partitions, unpartitioned, empty_gates) in [
        (4, "{gate: {}}", vec![2, 3], vec![]),
        (2, "{}, {name: last, gate: {}}", vec![], vec![]),
        (4, "{name: canary, gate: {}}, {}", vec![0, 1], vec!["canary"]),
    ] {
        let mut fleet = Fleet::new(clusters, &format!("partitions: [{partitions}]"));
        fleet.targets.iter_mut().for_each(|target| target.behind = false);
        unpartitioned.iter().for_each(|target| fleet.targets[*target].partitions.clear());
        let plan = fleet.reconcile();
        assert_eq!(plan.unpartitioned, unpartitioned, "{partitions}");
        assert_eq!(plan.empty_gates, empty_gates, "{partitions}");
    }
}

#[test]
fn a_rollout_that_needs_no_approval_is_complete_without_one() {
    let mut fleet = gated("approval: true", "");
    fleet.targets[2..].iter_mut().for_each(|target| target.behind = false);
    fleet.waves(&[]);
    assert_eq!(outcome(&fleet.status), "Complete");
}

#[test]
fn only_inputs_that_change_something_start_a_revision() {
    let mut status = RolloutStatus::default();
    let now = Timestamp::UNIX_EPOCH;
    advance(&mut status, "a", Some(true), "c1", now);
    let first = status.revision.clone();
    advance(&mut status, "b", Some(false), "c2", now);
    advance(&mut status, "hidden", None, "c3", now);
    assert_eq!(status.revision, first);
    advance(&mut status, "hidden", Some(true), "c3", now);
    assert_ne!(status.revision, first);
    (0..20).for_each(|index| advance(&mut status, ["a", "b"][index % 2], Some(true), "c3", now));
    assert!(status.history.len() == 10 && status.history.iter().all(|entry| entry.revision != first));
    assert_eq!(status.history[1].outcome, "Superseded");
}

#[test]
fn a_soak_needs_word_from_the_agents_from_after_its_end() {
    let mut fleet = gated("soak: 30s", "");
    fleet.waves(&[]);
    fleet.second = 29;
    fleet.confirm(&[1, 2], 1000);
    assert!(fleet.reconcile().confirmation_requests.is_empty());
    fleet.second = 30;
    let ended = Timestamp::from_second(30).unwrap();
    assert_eq!(fleet.reconcile().confirmation_requests, [(0, ended), (1, ended)].into());
    fleet.confirm(&[1], 30);
    assert_eq!(fleet.reconcile().steps[2], Step::Hold(Hold::Confirmation { partition: "canary".into(), since: ended }));
    fleet.confirm(&[2], 30);
    assert_eq!(fleet.waves(&[]), [[3, 4]]);
}

#[test]
fn only_the_time_that_a_canary_is_known_to_have_been_ready_counts() {
    for (gate, want) in [("", Some(125)), ("maxFailures: 1", None)] {
        let mut fleet = gated(&format!("soak: 30s, {gate}"), "");
        fleet.waves(&[]);
        fleet.second = 100;
        fleet.confirm(&[1], 100);
        fleet.confirm(&[2], 5);
        let until = want.map(|second| Timestamp::from_second(second).unwrap());
        let step = until.map_or(Step::Promote, |until| Step::Hold(Hold::Soak { partition: "canary".into(), until }));
        assert_eq!(fleet.reconcile().steps[2], step, "{gate}");
    }
}

#[test]
fn a_canary_that_breaks_at_any_time_before_its_gate_opens_has_failed() {
    for (gate, is_soaked) in [("approval: true", true), ("soak: 30s, approval: true", true), ("soak: 30s", false)] {
        let mut fleet = gated(gate, "onFailure: Rollback");
        fleet.waves(&[]);
        fleet.second = 100;
        if is_soaked {
            fleet.confirm(&[1, 2], 100);
            assert_eq!(fleet.hold(3), "Approval");
        }
        fleet.targets[0].running = Running::Unavailable;
        let status = fleet.reconcile().status;
        assert_eq!((outcome(&status), status.failed.clone()), ("RolledBack", vec!["c1".into()]), "{gate}");
    }
}

#[test]
fn require_approval_asks_before_a_partition_that_is_to_change() {
    let strategy = "partitions: [{name: canary}, {name: prod, requireApproval: true}]";
    let mut fleet = Fleet::new(4, strategy);
    assert_eq!((fleet.waves(&[]), fleet.hold(3)), (vec![vec![1, 2]], "Approval"));
    assert_eq!(fleet.status.missing_approvals, [parse("{name: prod, toStart: true}")]);
    fleet.requests = parse("{approved: [prod]}");
    assert_eq!(fleet.hold(3), "Approval");
    fleet.requests = parse("{mayStart: [prod]}");
    assert_eq!((fleet.waves(&[]), outcome(&fleet.status)), (vec![vec![3, 4]], "Complete"));

    let mut fleet = Fleet::new(4, strategy);
    fleet.targets[2..].iter_mut().for_each(|target| target.behind = false);
    fleet.waves(&[]);
    assert_eq!((outcome(&fleet.status), fleet.status.missing_approvals.len()), ("Complete", 0));
}

#[test]
fn an_approval_gate_on_the_last_partition_is_refused() {
    let strategy = parse("{partitions: [{name: canary}, {name: prod, gate: {approval: true}}]}");
    let message = Strategy::parse(&strategy, 0).unwrap_err().message;
    assert!(message.contains("partitions[1].gate.approval") && message.contains("requireApproval"), "{message}");
}

#[test]
fn a_change_of_the_canary_alone_proves_nothing_of_one_that_waits_at_its_gate() {
    // Did the revision before pass, when did the canaries change, and do they return to what they had?
    let (alone, together) = (vec![vec![1, 2], vec![3], vec![4]], vec![vec![1, 2], vec![3, 4]]);
    for (has_passed, canary_revised_at, returns, want) in
        [(false, 2, false, &alone), (true, 1, true, &alone), (false, 1, false, &together), (true, 2, false, &together)]
    {
        let mut fleet = gated("", "");
        let closed_gates = if has_passed { "" } else { "canary" };
        fleet.status.history = parse(&format!("[{{revision: r2}}, {{revision: r1, closedGates: [{closed_gates}]}}]"));
        for (index, target) in fleet.targets.iter_mut().enumerate() {
            target.revised_at = Timestamp::from_second(if index < 2 { canary_revised_at } else { 1 }).ok();
            target.exemption = (index < 2 && returns).then_some(Exemption::Returns);
        }
        assert_eq!(fleet.waves(&[]), *want, "{has_passed} {canary_revised_at} {returns}");
    }
}

#[test]
fn a_removal_passes_no_gate_whose_clusters_are_offline() {
    let mut fleet = gated("", "");
    fleet.targets.iter_mut().for_each(|target| target.is_leaving = true);
    fleet.disconnect(&[1, 2]);
    assert!(fleet.waves(&[]).concat().iter().all(|number| *number <= 2));
    assert_ne!(fleet.hold(3), "none");
}
