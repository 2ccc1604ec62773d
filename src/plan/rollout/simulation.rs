//! Random fleets under failures, outages, checks that fail, flap and go silent, new commits and controller restarts. The promises are checked from the
//! simulation's own records, and not from the planner's status.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use tidegate_api::{CheckOutcome, CheckRequest, Requests, RolloutStatus, RolloutStrategy};
use tidegate_model::check::{Measurement, run};
use tidegate_model::status::Running;
use tidegate_model::strategy::Strategy;
use tidegate_model::window::Phase;

use super::*;

const TICK: i64 = 30;
const FAULTY_TICKS: i64 = 40;
const HEALTHY_TICKS: i64 = 150;

#[derive(Default)]
struct Member {
    target: RolloutTarget,
    live_commit: u32,
    last_ready: u32,
    /// Since when it has been online and Ready on the newest commit, without a break.
    ready_since: Option<i64>,
    /// Its agent is dead, and the hub has not noticed.
    is_silent: bool,
    /// Since when its agent has watched it being Ready, and the longest such time on the newest commit.
    watched_since: Option<i64>,
    longest_watched: i64,
    confirmation_request: Option<Timestamp>,
    check_request: Option<CheckRequest>,
    /// Of the measurements on the newest commit: how many have failed, and when the latest passed, if it did.
    failed_measurements: u32,
    passed_at: Option<i64>,
}

/// What the server of the checks says of a commit.
#[derive(Clone, Copy)]
enum Metrics {
    Good,
    Failing,
    Flapping,
    Silent,
}

impl Metrics {
    fn outcome(self, random: &mut StdRng) -> CheckOutcome {
        use CheckOutcome::{Error, Failed, NoData, Passed};
        let outcomes: &[CheckOutcome] = match self {
            Self::Good => &[Passed],
            Self::Failing => &[Failed, Failed, NoData],
            Self::Flapping => &[Passed, Passed, Passed, Failed, NoData, Error],
            Self::Silent => &[NoData, Error],
        };
        outcomes[random.random_range(0..outcomes.len())]
    }
}

impl Member {
    /// What the runner of its check does in one tick.
    fn measure(&mut self, outcome: CheckOutcome, second: i64) {
        let last = self.target.checks.first();
        let is_due = |request: &&CheckRequest| !self.is_silent && !run::is_over(last, request);
        let Some(request) = self.check_request.as_ref().filter(is_due) else { return };
        let now = Timestamp::from_second(second).unwrap();
        if let Some(next) = run::next_result(last, request, Measurement { outcome, message: String::new() }, now) {
            self.target.checks = vec![next];
        }
        self.failed_measurements += u32::from(outcome == CheckOutcome::Failed);
        self.passed_at = (outcome == CheckOutcome::Passed).then_some(second);
    }

    /// What its agent does in one tick.
    fn watch(&mut self, second: i64) {
        let is_watched = self.ready_since.is_some() && !self.is_silent;
        self.watched_since = is_watched.then(|| self.watched_since.unwrap_or(second));
        let watched = self.watched_since.map_or(0, |since| second - since);
        self.longest_watched = self.longest_watched.max(watched);
        if let Some(at) = self.confirmation_request.take_if(|_| !self.is_silent) {
            self.target.evidence = Some(Evidence { at, ready_for: Duration::from_secs(watched as u64) });
        }
    }
}

struct World {
    random: StdRng,
    written: RolloutStrategy,
    members: Vec<Member>,
    commit: u32,
    is_bad: bool,
    metrics: Metrics,
    /// The gates whose checks have passed after a soak, for this commit.
    checked_gates: BTreeSet<usize>,
    status: RolloutStatus,
    requests: Requests,
    /// The gates whose conditions have been met for this commit.
    satisfied_gates: BTreeSet<usize>,
    /// For each gate, since when enough of its clusters have been Ready.
    enough_since: Vec<Option<i64>>,
    second: i64,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let count = random.random_range(1..=3);
        let partition = |index: usize, random: &mut StdRng| {
            let check = json!({"name": index.to_string(), "failureLimit": random.random_range(0..3), "http": {"secretName": "a"}});
            let checks = Vec::from_iter(random.random_bool(0.5).then_some(check));
            let gate = json!({"checks": checks, "soak": format!("{}s", random.random_range(0..120)), "approval": index + 1 < count && random.random_bool(0.3), "maxFailures": random.random_range(0..2)});
            json!({"name": index.to_string(), "maxUnavailable": random.random_range(0..4), "gate": random.random_bool(0.6).then_some(gate), "requireApproval": random.random_bool(0.2)})
        };
        let written = json!({
            "partitions": (0..count).map(|index| partition(index, &mut random)).collect::<Vec<_>>(),
            "maxUnavailable": random.random_range(1..6),
            "maxUnavailablePartitions": random.random_range(0..2),
            "progressDeadline": "3m",
            "onFailure": ([None, Some("Halt"), Some("Rollback")][random.random_range(0..3)]),
            "offline": (["Skip", "Wait"][random.random_range(0..2)]),
        });
        let member = |index: usize| Member {
            target: RolloutTarget {
                name: index.to_string(),
                partitions: vec![index % count],
                ..RolloutTarget::default()
            },
            ..Member::default()
        };
        let members = (0..random.random_range(count..12)).map(member).collect();
        let written = serde_json::from_value(written).unwrap();
        Self {
            random,
            written,
            members,
            commit: 0,
            is_bad: false,
            metrics: Metrics::Good,
            checked_gates: BTreeSet::new(),
            status: RolloutStatus::default(),
            requests: Requests::default(),
            satisfied_gates: BTreeSet::new(),
            enough_since: vec![None; count],
            second: 0,
        }
    }

    fn now(&self) -> Timestamp {
        Timestamp::from_second(self.second).unwrap()
    }

    fn push(&mut self, is_bad: bool) {
        self.commit += 1;
        self.is_bad = is_bad;
        self.metrics = Metrics::Good;
        self.satisfied_gates.clear();
        self.checked_gates.clear();
        self.enough_since.fill(None);
        for member in &mut self.members {
            member.target.promoted = false;
            member.ready_since = None;
            member.watched_since = None;
            member.longest_watched = 0;
            member.check_request = None;
            member.failed_measurements = 0;
            member.passed_at = None;
        }
    }

    /// Lets time pass. If `with_faults`, clusters also fail and go offline, and the controller restarts.
    fn tick(&mut self, with_faults: bool) {
        self.second += TICK;
        let now = self.now();
        if with_faults && self.random.random_bool(0.08) {
            let is_bad = self.random.random_bool(0.4);
            self.push(is_bad);
            self.metrics =
                [Metrics::Good, Metrics::Failing, Metrics::Flapping, Metrics::Silent][self.random.random_range(0..4)];
        }
        if self.random.random_bool(0.2) {
            self.requests = Requests {
                revision: self.status.revision.clone(),
                approved: ["0", "1", "2"].map(String::from).into(),
                may_start: ["0", "1", "2"].map(String::from).into(),
                ..Requests::default()
            };
        }
        // A restart keeps only the stored status, and sets the deadlines back.
        let restarts = with_faults && self.random.random_bool(0.1);
        self.status = serde_json::from_value(json!(self.status)).unwrap();
        for member in &mut self.members {
            let Member { target, live_commit, ready_since, is_silent, .. } = member;
            let mut chance = |likelihood| with_faults && self.random.random_bool(likelihood);
            target.offline_since = if chance(0.05) || (target.offline_since.is_some() && chance(0.8)) {
                target.offline_since.or(Some(now))
            } else {
                None
            };
            target.window = [(chance(0.2), Phase::Closed), (chance(0.05), Phase::Frozen)]
                .into_iter()
                .find(|(hit, _)| *hit)
                .map_or(Phase::Open, |(_, phase)| phase);
            target.since = if restarts { now } else { target.since };
            *is_silent = chance(0.05) || (*is_silent && chance(0.8));
            if *live_commit > 0 && target.offline_since.is_none() && !*is_silent && !chance(0.4) {
                let is_healthy = !(chance(0.03) || (self.is_bad && *live_commit == self.commit));
                target.running = if is_healthy { Running::Available } else { Running::Unavailable };
                target.been_ready = target.been_ready || is_healthy;
            }
            target.behind = *live_commit != self.commit;
            let is_ready = !target.behind && target.running == Running::Available && target.offline_since.is_none();
            *ready_since = is_ready.then(|| ready_since.unwrap_or(self.second));
            member.watch(self.second);
            if restarts {
                member.target.checks.clear();
            }
            member.measure(self.metrics.outcome(&mut self.random), self.second);
        }
        self.audit_gates();
    }

    fn is_skipped(&self, target: &RolloutTarget) -> bool {
        self.written.offline != Some(tidegate_api::OfflinePolicy::Wait)
            && target.offline_since.is_some()
            && !target.promoted
    }

    fn audit_gates(&mut self) {
        let is_current = self.status.inputs == self.commit.to_string();
        for (index, gate) in self
            .written
            .partitions
            .iter()
            .enumerate()
            .filter_map(|(index, partition)| Some((index, partition.gate.as_ref()?)))
        {
            let counted = || {
                self.members
                    .iter()
                    .filter(|member| member.target.partitions == [index] && !self.is_skipped(&member.target))
            };
            let ready = counted().filter(|member| member.ready_since.is_some()).count();
            let is_enough = ready > 0 && counted().count() - ready <= gate.max_failures as usize;
            let soak = i64::try_from(tidegate_model::base::syntax::duration(&gate.soak).unwrap().as_secs()).unwrap();
            let proven = counted().filter(|member| member.longest_watched >= soak).count();
            let is_proven = proven > 0 && counted().count() - proven <= gate.max_failures as usize;
            let is_approved = !gate.approval || (is_current && self.requests.revision == self.status.revision);
            let enough_since = is_enough.then(|| self.enough_since[index].unwrap_or(self.second));
            let soak_end = enough_since.map(|since| since + soak);
            let has_passed = |member: &&Member| {
                gate.checks
                    .iter()
                    .all(|check| member.failed_measurements <= check.failure_limit && member.passed_at >= soak_end)
            };
            let passed = counted().filter(has_passed).count();
            if soak_end.is_some() && passed > 0 && counted().count() - passed <= gate.max_failures as usize {
                self.checked_gates.insert(index);
            }
            self.enough_since[index] = enough_since;
            let is_checked = gate.checks.is_empty() || self.checked_gates.contains(&index);
            if soak_end.is_some_and(|end| self.second >= end) && is_approved && is_proven && is_checked {
                self.satisfied_gates.insert(index);
            }
        }
    }

    fn reconcile(&mut self, seed: u64) {
        let now = self.now();
        let strategy = Strategy::parse(&self.written, 0).unwrap();
        advance(&mut self.status, &self.commit.to_string(), Some(true), "", now);
        let targets: Vec<RolloutTarget> = self.members.iter().map(|member| member.target.clone()).collect();
        let down = |world: &Self| {
            world
                .members
                .iter()
                .filter(|member| member.target.running == Running::Unavailable && !world.is_skipped(&member.target))
                .count()
        };
        let before = down(self);
        let was_halted = !self.status.halted.is_empty();
        let plan = plan(&targets, &strategy, &self.status, &self.requests, now);
        for (index, at) in &plan.confirmation_requests {
            self.members[*index].confirmation_request = Some(*at);
        }
        for (index, member) in self.members.iter_mut().enumerate() {
            member.check_request = plan.check_requests.get(&index).and_then(|requests| requests.first().cloned());
            member.target.checks.retain(|result| member.check_request.iter().any(|request| request.run == result.run));
        }
        if plan.status.halted.contains("failed the check") {
            let has_failed = |member: &Member| {
                let gate = self.written.partitions.iter().flat_map(|partition| &partition.gate);
                gate.flat_map(|gate| &gate.checks).any(|check| member.failed_measurements > check.failure_limit)
            };
            assert!(self.members.iter().any(has_failed), "seed {seed}: halted with no failure beyond the limit");
        }
        for (Member { target, live_commit, last_ready, .. }, step) in self.members.iter_mut().zip(&plan.steps) {
            if *step == Step::Promote {
                assert_eq!(target.window, Phase::Open, "seed {seed}: promoted outside its window");
                let gated = (0..target.partitions[0]).filter(|index| self.written.partitions[*index].gate.is_some());
                assert!(
                    gated.into_iter().all(|index| self.satisfied_gates.contains(&index)),
                    "seed {seed}: a gate was skipped"
                );
                let needs_approval = self.written.partitions[target.partitions[0]].require_approval;
                assert!(!needs_approval || self.requests.revision == plan.status.revision, "seed {seed}: not approved");
                assert!(!was_halted, "seed {seed}: a halted revision was tried again");
                *last_ready = if target.been_ready { *live_commit } else { *last_ready };
                *live_commit = self.commit;
                target.promoted = true;
                target.can_roll_back = *last_ready > 0;
            } else if *step == Step::RollBack {
                assert_ne!(target.window, Phase::Frozen, "seed {seed}: rolled back in a freeze");
                *live_commit = *last_ready;
                target.promoted = false;
                target.can_roll_back = false;
            } else {
                continue;
            }
            target.running = Running::Unavailable;
            target.been_ready = false;
            target.since = now;
        }
        let most = strategy.max_unavailable(targets.len()).max(before);
        assert!(plan.status.rolled_back || down(self) <= most, "seed {seed}: the budget was exceeded");
        self.status = plan.status;
    }
}

#[test]
fn the_promises_hold_for_thousands_of_fleets() {
    let mut outcomes = BTreeSet::new();
    for seed in 0..2_000 {
        let mut world = World::new(seed);
        world.push(false);
        for _ in 0..FAULTY_TICKS {
            world.tick(true);
            world.reconcile(seed);
            outcomes.insert(outcome(&world.status));
            outcomes.extend(world.status.halted.contains("failed the check").then_some("HaltedByCheck"));
        }
        world.push(false);
        for _ in 0..HEALTHY_TICKS {
            world.tick(false);
            world.reconcile(seed);
            if world.status.complete {
                break;
            }
        }
        assert!(
            world.members.iter().all(|member| member.ready_since.is_some()),
            "seed {seed}: a healthy fleet did not finish"
        );
    }
    assert_eq!(outcomes, ["Complete", "Halted", "HaltedByCheck", "Progressing", "RolledBack"].into());
}
