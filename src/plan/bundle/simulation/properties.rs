//! Random weeks of commits, removals, renames, relabels, new values and strategies, silent agents, rollbacks and
//! outages. The promises are checked from the simulation's own books, and not from the planner's status.

use std::collections::{BTreeMap, BTreeSet};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use tidegate_model::stored::DeploymentId;

use super::fleet::{BAD, Change, Fleet, Member, NO_CLAIM};

const TICK: i64 = 20;
const FAULTY_TICKS: usize = 60;
const SEEDS: u64 = 60;

/// The gates of the rings 0 and 1.
type Gates = [Option<Gate>; 2];

#[derive(Clone, Copy, Debug, PartialEq)]
struct Gate {
    soak: i64,
    approval: bool,
}

fn strategy(gates: Gates) -> Value {
    let partition = |ring: usize| {
        let gate = gates
            .get(ring)
            .copied()
            .flatten()
            .map(|gate| json!({"soak": format!("{}s", gate.soak), "approval": gate.approval}));
        json!({"name": format!("ring{ring}"), "clusterName": ring.to_string(), "gate": gate})
    };
    let partitions = if gates == [None; 2] { Vec::new() } else { (0..3).map(partition).collect() };
    json!({"onFailure": "Rollback", "progressDeadline": "1m", "partitions": partitions})
}

fn is_as_strict(new: Gates, old: Gates) -> bool {
    let keeps = |ring: usize| {
        old[ring].is_none_or(|old| new[ring].is_some_and(|new| new.soak >= old.soak && new.approval >= old.approval))
    };
    (0..2).all(keeps)
}

/// A Content, or `None` for the bundle's removal.
type Content = Option<String>;

fn content_of(id: &Option<String>) -> Content {
    id.as_deref().map(|id| DeploymentId::content_in(id).to_owned())
}

/// An ID less the version of the Secret.
fn without_secret(id: &Option<String>) -> Option<String> {
    id.as_deref().and_then(|id| id.split('/').next()).map(String::from)
}

/// What the simulation has seen for itself.
#[derive(Default)]
struct Books {
    written: Gates,
    /// The gates that a weaker strategy has yet to replace.
    in_force: Gates,
    /// A commit has changed some cluster since the gates were weakened.
    has_revision_since: bool,
    /// For each member, since when a running agent has seen it healthy on its Content.
    watched: BTreeMap<usize, (Content, i64)>,
    /// The longest such time, by ring and Content.
    proven: BTreeMap<(usize, Content), i64>,
    /// What git had for each ring when someone approved, or went past the gates.
    approved: BTreeSet<(usize, Content)>,
    expedited: BTreeSet<(usize, Content)>,
    was_ready: BTreeSet<(usize, Option<String>)>,
    rolled_back: BTreeSet<(usize, Option<String>)>,
    /// Which rule let each change through.
    reasons: BTreeSet<&'static str>,
}

struct Week {
    seed: u64,
    random: StdRng,
    fleet: Fleet,
    books: Books,
    names: u32,
    is_hub_down: bool,
    log: Vec<String>,
}

impl Week {
    fn new(seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let gates = Self::gates(&mut random);
        let mut fleet = Fleet::new("0121", strategy(gates));
        fleet.members.push(Member { ring: 2, has_old_agent: true, ..Member::default() });
        fleet.wait(1000);
        let mut books = Books { written: gates, in_force: gates, ..Books::default() };
        books.proven.extend((0..3).map(|ring| ((ring, Some("a".into())), i64::MAX)));
        Self { seed, random, fleet, books, names: 0, is_hub_down: false, log: vec![format!("{gates:?}")] }
    }

    fn gates(random: &mut StdRng) -> Gates {
        [0.85, 0.4].map(|likelihood| {
            let gate = Gate { soak: random.random_range(0..4) * TICK, approval: random.random_bool(0.4) };
            random.random_bool(likelihood).then_some(gate)
        })
    }

    fn fresh_name(&mut self, flaws: &[&str]) -> String {
        self.names += 1;
        let flaw = flaws.iter().find(|_| self.random.random_bool(0.25)).unwrap_or(&"");
        format!("n{}{flaw}", self.names)
    }

    fn slip(&mut self) {
        let ring = self.random.random_range(0..3);
        // The first member of each ring stays there, so that each gate has a cluster.
        let member = self.random.random_range(0..self.fleet.members.len());
        let movable = self.random.random_range(3..self.fleet.members.len());
        let kind = self.random.random_range(0..40);
        let name = self.fresh_name(&[BAD, NO_CLAIM]);
        let value = self.fresh_name(&[BAD]);
        let gates = Self::gates(&mut self.random);
        let Self { fleet, books, .. } = self;
        let in_git = (0..3).map(|ring| (ring, fleet.source.content(ring))).collect::<Vec<_>>();
        match kind {
            0..=2 => fleet.push(|source| source.base = name.clone()),
            3 => fleet.push(|source| source.overlays[ring] = name.clone()),
            4 => fleet.push(|source| source.targets[ring] = !source.targets[ring]),
            5 => {
                fleet.push(|source| source.name = source.name.is_none().then(|| "web".into()));
                books.rolled_back.clear();
            }
            6 => fleet.push(|source| source.name = Some(name.clone())),
            7 if fleet.source.name.is_some() => {
                fleet.push(|source| source.strategy = strategy(gates));
                books.written = gates;
            }
            8 => fleet.members[member].value = value.clone(),
            9 => fleet.members[movable].ring = ring,
            10 => fleet.members[movable].is_unlabelled ^= true,
            11 if fleet.members.len() < 7 => fleet.members.push(Member { ring, ..Member::default() }),
            12 => fleet.members[member].is_silent = true,
            13 => fleet.members[member].is_broken = true,
            14 => fleet.secret += 1,
            15 => fleet.request(|_, requests| requests.rollback = true),
            16 => {
                fleet.retry();
                books.rolled_back.clear();
            }
            17 => {
                fleet.request(|rollout, requests| requests.loosened.clone_from(&rollout.loosened));
                books.in_force = [None; 2];
            }
            18 if member == 0 => {
                fleet.request(|_, requests| requests.now.push("*".into()));
                books.expedited.extend(in_git);
            }
            19 => self.is_hub_down = true,
            20..=26 => {
                fleet.approve();
                books.approved.extend(in_git);
            }
            _ => return,
        }
        let gates = if kind == 7 { format!("{gates:?}") } else { String::new() };
        self.log.push(format!("slip {kind}: ring {ring} member {member} movable {movable} {name} {value} {gates}"));
    }

    fn recover(&mut self, likelihood: f64) {
        for member in &mut self.fleet.members {
            member.is_silent &= !self.random.random_bool(likelihood);
            member.is_broken &= !self.random.random_bool(likelihood);
        }
        if self.is_hub_down && self.random.random_bool(likelihood) {
            self.is_hub_down = false;
            self.fleet.watching_since = self.fleet.second;
        }
    }

    fn tick(&mut self) {
        self.fleet.second += TICK;
        self.fleet.run_agents();
        self.watch();
        if self.is_hub_down {
            return;
        }
        self.follow_gates();
        for name in self.fleet.bundles.keys().cloned().collect::<Vec<_>>() {
            for change in self.fleet.reconcile(&name).1 {
                self.log.push(format!(
                    "{} {name}: member {} {:?} -> {:?} {}",
                    self.fleet.second, change.member, change.before, change.after, change.is_rollback
                ));
                self.audit(&change);
            }
        }
        assert!(
            self.fleet.members.iter().all(|member| !member.has_lost_claim),
            "{}",
            self.report("a claim was deleted")
        );
    }

    fn report(&self, what: &str) -> String {
        format!("seed {}: {what}\n{}", self.seed, self.log.join("\n"))
    }

    fn watch(&mut self) {
        let Self { fleet, books, .. } = self;
        for (index, member) in fleet.members.iter().enumerate() {
            let live = fleet.live(index);
            let content = content_of(&live);
            // A removal that has been reported leaves nothing to watch.
            let is_watched = live.as_ref().is_none_or(|id| !member.is_silent && member.is_healthy_on(id));
            let last = books.watched.remove(&index).filter(|(last, _)| *last == content);
            if !is_watched {
                continue;
            }
            let since = last.map_or(fleet.second, |(_, since)| since);
            let longest = books.proven.entry((member.ring, content.clone())).or_default();
            *longest = (fleet.second - since).max(*longest);
            books.watched.insert(index, (content, since));
            books.was_ready.extend(live.is_some().then(|| (index, without_secret(&live))));
        }
    }

    /// The books let weaker gates in no later than the rules do.
    fn follow_gates(&mut self) {
        let Self { fleet, books, .. } = self;
        let has_newest =
            |index: usize| content_of(&fleet.live(index)) == fleet.source.content(fleet.members[index].ring);
        let has_passed = books.has_revision_since && (0..3).all(has_newest);
        let has_empty_ring = (0..3).any(|ring| fleet.live(ring).is_none() || !fleet.source.targets[ring]);
        if is_as_strict(books.written, books.in_force) || has_passed || has_empty_ring {
            books.in_force = books.written;
            books.has_revision_since = false;
        }
        books.has_revision_since |= !(0..3).all(has_newest) || !fleet.rollout().complete;
    }

    fn audit(&mut self, change: &Change) {
        let key = |id| (change.member, without_secret(id));
        assert!(
            change.is_rollback || !self.books.rolled_back.contains(&key(&change.after)),
            "{}",
            self.report("a rollback was undone")
        );
        let reason = self.reason(change).unwrap_or_else(|| panic!("{}", self.report("a gate was skipped")));
        if reason == "rollback" && change.before.is_some() {
            self.books.rolled_back.insert(key(&change.before));
        }
        if change.after.is_none() {
            self.books.watched.insert(change.member, (None, self.fleet.second));
            // What was refused goes with the deployment.
            self.books.rolled_back.retain(|(member, _)| *member != change.member);
        }
        self.books.reasons.insert(reason);
    }

    /// Why the change was allowed, if it was.
    fn reason(&self, change: &Change) -> Option<&'static str> {
        let Self { fleet, books, .. } = self;
        let ring = fleet.members[change.member].ring;
        let content = content_of(&change.after);
        let in_git = (ring, fleet.source.content(ring));
        let mut mates =
            (0..fleet.members.len()).filter(|other| *other != change.member && fleet.members[*other].ring == ring);
        let is_passed = |gates: &Gates, earlier: usize| {
            let Some(gate) = gates[earlier] else { return true };
            let longest = books.proven.get(&(earlier, fleet.source.content(earlier)));
            // A change from the Cluster alone uses the approval of the commit, which may have been for other rings.
            let is_approved = books.approved.contains(&in_git) || (content.is_none() && !books.approved.is_empty());
            longest.is_some_and(|longest| *longest >= gate.soak) && (is_approved || !gate.approval)
        };
        if without_secret(&change.before) == without_secret(&change.after) {
            Some("copied Secret")
        } else if change.is_rollback {
            Some("rollback")
        } else if (0..ring).all(|earlier| is_passed(&books.written, earlier) && is_passed(&books.in_force, earlier)) {
            Some(if content.is_some() { "gates passed" } else { "gates passed for a removal" })
        } else if books.was_ready.contains(&(change.member, without_secret(&change.after))) {
            Some("last Ready")
        } else if change.before.is_none() && mates.any(|mate| content_of(&fleet.live(mate)) == content) {
            Some("joined")
        } else {
            books.expedited.contains(&in_git).then_some("approve --now")
        }
    }

    /// With every fault gone, a good commit and a willing operator, all members get there.
    fn heal(&mut self) {
        self.recover(1.0);
        let fleet = &mut self.fleet;
        fleet.members.iter_mut().for_each(|member| *member = Member { ring: member.ring, ..Member::default() });
        fleet.push(|source| {
            source.name.get_or_insert("web".into());
            source.base = "z".into();
            source.overlays = Default::default();
            source.targets = [true; 3];
        });
        for _ in 0..12 {
            fleet.wait(3 * TICK);
            fleet.approve();
        }
        fleet.settle();
        let is_healed = fleet.running().split(' ').all(|running| running == "z") && fleet.bundles.len() == 1;
        for name in fleet.bundles.keys().cloned().collect::<Vec<_>>() {
            self.log.push(format!(
                "{name}: {:?}",
                Vec::from_iter(fleet.reconcile(&name).0.holds().map(|(_, hold, _)| hold))
            ));
        }
        assert!(is_healed, "{}", self.report(&format!("a healthy fleet did not finish: {}", self.fleet.running())));
    }
}

#[test]
fn no_cluster_changes_before_its_gates_have_passed_and_no_claim_is_deleted() {
    let mut reasons = BTreeSet::new();
    for seed in 0..SEEDS {
        let mut week = Week::new(seed);
        for _ in 0..FAULTY_TICKS {
            week.slip();
            week.tick();
            week.recover(0.3);
        }
        week.heal();
        reasons.extend(week.books.reasons);
    }
    let all = [
        "approve --now",
        "copied Secret",
        "gates passed",
        "gates passed for a removal",
        "joined",
        "last Ready",
        "rollback",
    ];
    assert_eq!(reasons, all.into(), "the draws no longer reach every rule");
}
