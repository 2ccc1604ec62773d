//! Random fleets under failures, outages, new commits and controller restarts. The promises are checked from the
//! simulation's own books, and not from what the plan remembers.

use std::collections::BTreeSet;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use tidegate_api::{Requests, RolloutStatus, RolloutStrategy};
use tidegate_model::strategy::Strategy;

use super::*;

const TICK: i64 = 30;
const STORMY_TICKS: i64 = 40;
const CALM_TICKS: i64 = 150;

#[derive(Default)]
struct Member {
    seat: RolloutTarget,
    given: u32,
    last_ready: u32,
    /// Since when it has been online and Ready on the newest commit, without a break.
    ready_since: Option<i64>,
}

struct World {
    random: StdRng,
    written: RolloutStrategy,
    members: Vec<Member>,
    commit: u32,
    is_bad: bool,
    memory: RolloutStatus,
    requests: Requests,
    /// The gates whose conditions have been met for this commit.
    earned: BTreeSet<usize>,
    /// For each gate, since when enough of its clusters have been Ready.
    enough_since: Vec<Option<i64>>,
    second: i64,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let count = random.random_range(1..=3);
        let partition = |index: usize, random: &mut StdRng| {
            let gate = json!({"soak": format!("{}s", random.random_range(0..120)), "approval": random.random_bool(0.3), "maxFailures": random.random_range(0..2)});
            json!({"name": index.to_string(), "maxUnavailable": random.random_range(0..4), "gate": random.random_bool(0.6).then_some(gate)})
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
            seat: RolloutTarget {
                name: index.to_string(),
                partitions: vec![index % count],
                ..RolloutTarget::default()
            },
            ..Member::default()
        };
        let members = (0..random.random_range(count..12)).map(member).collect();
        let (memory, requests, earned) = Default::default();
        let written = serde_json::from_value(written).unwrap();
        Self {
            random,
            written,
            members,
            commit: 0,
            is_bad: false,
            memory,
            requests,
            earned,
            enough_since: vec![None; count],
            second: 0,
        }
    }

    fn now(&self) -> Timestamp {
        Timestamp::from_second(self.second).unwrap()
    }

    fn push(&mut self, is_bad: bool) {
        (self.commit, self.is_bad) = (self.commit + 1, is_bad);
        self.earned.clear();
        self.enough_since.fill(None);
        self.members.iter_mut().for_each(|member| (member.seat.touched, member.ready_since) = (false, None));
    }

    /// Lets time pass. In a storm, things go wrong.
    fn tick(&mut self, stormy: bool) {
        self.second += TICK;
        let now = self.now();
        if stormy && self.random.random_bool(0.08) {
            let is_bad = self.random.random_bool(0.4);
            self.push(is_bad);
        }
        if self.random.random_bool(0.2) {
            self.requests = Requests {
                revision: self.memory.revision.clone(),
                approved: ["0", "1", "2"].map(String::from).into(),
                ..Requests::default()
            };
        }
        // A restart keeps only the stored status, and sets the deadlines back.
        let restarts = stormy && self.random.random_bool(0.1);
        self.memory = serde_json::from_value(json!(self.memory)).unwrap();
        for Member { seat, given, ready_since, .. } in &mut self.members {
            let mut chance = |likelihood| stormy && self.random.random_bool(likelihood);
            seat.dark_since = if chance(0.05) || (seat.dark_since.is_some() && chance(0.8)) {
                seat.dark_since.or(Some(now))
            } else {
                None
            };
            seat.window = [(chance(0.2), Phase::Closed), (chance(0.05), Phase::Frozen)]
                .into_iter()
                .find(|(hit, _)| *hit)
                .map_or(Phase::Open, |(_, phase)| phase);
            seat.since = if restarts { now } else { seat.since };
            if *given > 0 && seat.dark_since.is_none() && !chance(0.4) {
                let is_healthy = !(chance(0.03) || (self.is_bad && *given == self.commit));
                (seat.running, seat.been_ready) =
                    (if is_healthy { Running::Available } else { Running::Unavailable }, seat.been_ready || is_healthy);
            }
            seat.behind = *given != self.commit;
            let is_ready = !seat.behind && seat.running == Running::Available && seat.dark_since.is_none();
            *ready_since = is_ready.then(|| ready_since.unwrap_or(self.second));
        }
        self.audit_gates();
    }

    fn is_excused(&self, seat: &RolloutTarget) -> bool {
        self.written.offline != Some(tidegate_api::OfflinePolicy::Wait) && seat.dark_since.is_some() && !seat.touched
    }

    fn audit_gates(&mut self) {
        let is_current = self.memory.inputs == self.commit.to_string();
        for (index, gate) in self
            .written
            .partitions
            .iter()
            .enumerate()
            .filter_map(|(index, partition)| Some((index, partition.gate.as_ref()?)))
        {
            let counted = || {
                self.members.iter().filter(|member| member.seat.partitions == [index] && !self.is_excused(&member.seat))
            };
            let ready = counted().filter(|member| member.ready_since.is_some()).count();
            let is_enough = ready > 0 && counted().count() - ready <= gate.max_failures as usize;
            self.enough_since[index] = is_enough.then(|| self.enough_since[index].unwrap_or(self.second));
            let soak = i64::try_from(tidegate_model::base::syntax::duration(&gate.soak).unwrap().as_secs()).unwrap();
            let is_approved = !gate.approval || (is_current && self.requests.revision == self.memory.revision);
            if self.enough_since[index].is_some_and(|since| self.second - since >= soak) && is_approved {
                self.earned.insert(index);
            }
        }
    }

    fn pass(&mut self, seed: u64) {
        let (now, strategy) = (self.now(), Strategy::parse(&self.written, 0).unwrap());
        advance(&mut self.memory, &self.commit.to_string(), Some(true), "", now);
        let seats: Vec<RolloutTarget> = self.members.iter().map(|member| member.seat.clone()).collect();
        let down = |world: &Self| {
            world
                .members
                .iter()
                .filter(|member| member.seat.running == Running::Unavailable && !world.is_excused(&member.seat))
                .count()
        };
        let (before, was_halted) = (down(self), !self.memory.halted.is_empty());
        let plan = plan(&seats, &strategy, &self.memory, &self.requests, now);
        for (Member { seat, given, last_ready, .. }, step) in self.members.iter_mut().zip(&plan.steps) {
            if *step == Step::Promote {
                assert_eq!(seat.window, Phase::Open, "seed {seed}: promoted outside its window");
                let gated = (0..seat.partitions[0]).filter(|index| self.written.partitions[*index].gate.is_some());
                assert!(gated.into_iter().all(|index| self.earned.contains(&index)), "seed {seed}: a gate was skipped");
                assert!(!was_halted, "seed {seed}: a halted revision was tried again");
                *last_ready = if seat.been_ready { *given } else { *last_ready };
                (*given, seat.touched, seat.can_roll_back) = (self.commit, true, *last_ready > 0);
            } else if *step == Step::RollBack {
                assert_ne!(seat.window, Phase::Frozen, "seed {seed}: rolled back in a freeze");
                (*given, seat.touched, seat.can_roll_back) = (*last_ready, false, false);
            } else {
                continue;
            }
            (seat.running, seat.been_ready, seat.since) = (Running::Unavailable, false, now);
        }
        let most = strategy.max_unavailable(seats.len()).max(before);
        assert!(plan.memory.rolled_back || down(self) <= most, "seed {seed}: the budget was exceeded");
        self.memory = plan.memory;
    }
}

#[test]
fn the_promises_hold_for_thousands_of_fleets() {
    let mut outcomes = BTreeSet::new();
    for seed in 0..2_000 {
        let mut world = World::new(seed);
        world.push(false);
        for _ in 0..STORMY_TICKS {
            world.tick(true);
            world.pass(seed);
            outcomes.insert(outcome(&world.memory));
        }
        world.push(false);
        for _ in 0..CALM_TICKS {
            world.tick(false);
            world.pass(seed);
            if world.memory.complete {
                break;
            }
        }
        assert!(
            world.members.iter().all(|member| member.ready_since.is_some()),
            "seed {seed}: a healthy fleet did not finish"
        );
    }
    assert_eq!(outcomes, ["Complete", "Halted", "Progressing", "RolledBack"].into());
}
