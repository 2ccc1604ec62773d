//! Plays a rollout through with the controller's own plan, as if each cluster were Ready at once and each gate
//! approved at once.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde::Serialize;
use tidegate_api::{Bundle, Requests, RolloutStatus};
use tidegate_model::status::Running;
use tidegate_model::status::conditions::time;
use tidegate_model::strategy::Strategy;
use tidegate_model::window::{Opening, Phase};
use tidegate_model::{Key, window};
use tidegate_plan::rollout;
use tidegate_plan::rollout::{Hold, RolloutTarget};
use tidegate_runtime::dispatch::targets::Target;

const MOST_STEPS: usize = 200;

pub struct Mover {
    pub target: Target,
    /// `None` if it gets no new revision.
    pub had_one: Option<bool>,
    pub is_paused: bool,
    pub is_offline: bool,
}

pub type Simulated = Rollout<Key>;

#[derive(Serialize)]
pub struct Rollout<Name = String> {
    pub bundle: String,
    pub steps: Vec<Step<Name>>,
}

#[derive(Serialize)]
pub struct Step<Name> {
    /// `dependency`, `wave`, `soak`, `approval`, `window` or `held`.
    pub kind: &'static str,
    pub text: String,
    pub clusters: Vec<Name>,
}

impl Simulated {
    pub fn named(self, shown: &dyn Fn(&Key) -> String) -> Rollout {
        let name = |Step { kind, text, clusters }: Step<Key>| Step {
            kind,
            text,
            clusters: clusters.iter().map(shown).collect(),
        };
        Rollout { bundle: self.bundle, steps: self.steps.into_iter().map(name).collect() }
    }
}

pub fn simulate(bundle: &Bundle, strategy: &Strategy, movers: Vec<Mover>, mut now: Timestamp) -> Simulated {
    let seat = |mover: &Mover| RolloutTarget {
        partitions: mover.target.partitions.clone(),
        running: if mover.had_one == Some(false) { Running::Nothing } else { Running::Available },
        behind: mover.had_one.is_some(),
        paused: mover.is_paused,
        dark_since: mover.is_offline.then_some(now),
        been_ready: true,
        ..RolloutTarget::default()
    };
    let (mut seats, mut steps): (Vec<RolloutTarget>, _) = (movers.iter().map(seat).collect(), Vec::new());
    let mut step = |kind, text: String, seats: Vec<usize>| {
        steps.push(Step {
            kind,
            text,
            clusters: seats.into_iter().map(|index| movers[index].target.cluster.clone()).collect(),
        })
    };
    for needed in &bundle.spec.depends_on {
        let needed = if needed.name.is_empty() { "the bundles that dependsOn selects" } else { &needed.name };
        step("dependency", format!("each cluster first waits for {needed}"), Vec::new());
    }
    let (mut memory, mut requests) = (RolloutStatus::default(), Requests::default());
    for round in 1..=MOST_STEPS {
        let openings = openings(&movers, now);
        seats.iter_mut().zip(&openings).for_each(|(seat, opening)| seat.window = opening.phase);
        let plan = rollout::plan(&seats, strategy, &memory, &requests, now);
        let held = |index: usize| if let rollout::Step::Hold(hold) = &plan.steps[index] { Some(hold) } else { None };
        let holds: BTreeSet<&Hold> = (0..seats.len()).filter_map(held).collect();
        let all = |is_so: &dyn Fn(usize) -> bool| (0..seats.len()).filter(|index| is_so(*index)).collect::<Vec<_>>();
        let (mut has_moved, mut done) = (false, BTreeSet::new());
        for partition in &plan.partitions {
            // Those that wait only for the budget follow in the same way.
            let mut wave: Vec<usize> = partition
                .members
                .iter()
                .copied()
                .filter(|index| plan.steps[*index] == rollout::Step::Promote && !done.contains(index))
                .collect();
            let (at_once, name) = (wave.len(), &partition.name);
            wave.extend(partition.members.iter().filter(|index| {
                at_once > 0 && !done.contains(*index) && matches!(held(**index), Some(Hold::Budget { .. }))
            }));
            if at_once > 0 {
                let pace = if at_once < wave.len() { format!(", {at_once} at a time") } else { String::new() };
                done.extend(wave.iter().copied());
                step("wave", format!("{name}{pace}"), wave);
                has_moved = true;
            }
        }
        let opens_at =
            all(&|index| held(index) == Some(&Hold::Window)).iter().filter_map(|index| openings[*index].opens_at).min();
        let gate = holds.iter().find(|hold| matches!(hold, Hold::Soak { .. } | Hold::Approval { .. }));
        match (gate, opens_at) {
            _ if has_moved && round < MOST_STEPS => {}
            (Some(Hold::Soak { partition, until }), _) if round < MOST_STEPS => {
                let soak = now.duration_until(*until).round(k8s_openapi::jiff::Unit::Second).unwrap_or_default();
                step("soak", format!("the gate of {partition} soaks for {soak:#}"), Vec::new());
                now = *until;
            }
            (Some(Hold::Approval { partition }), _) if round < MOST_STEPS => {
                step(
                    "approval",
                    format!("the gate of {partition} waits for `tidegate approve {}`", bundle.name_any()),
                    Vec::new(),
                );
                requests.approved.push(partition.clone());
            }
            (_, Some(opens_at)) if round < MOST_STEPS => {
                step("window", format!("a window opens at {}", time(opens_at)), Vec::new());
                now = opens_at;
            }
            _ => {
                holds
                    .iter()
                    .for_each(|hold| step("held", format!("held: {hold}"), all(&|index| held(index) == Some(hold))));
                break;
            }
        }
        done.into_iter().for_each(|index| (seats[index].behind, seats[index].running) = (false, Running::Available));
        memory = plan.memory;
    }
    Rollout { bundle: bundle.name_any(), steps }
}

fn openings(movers: &[Mover], now: Timestamp) -> Vec<Opening> {
    let (mut known, shut) = (HashMap::new(), Opening { phase: Phase::Frozen, ..Opening::default() });
    let of =
        |mover: &Mover| {
            mover.target.windows.as_ref().map_or(shut, |windows| {
                *known.entry(Arc::as_ptr(windows)).or_insert_with(|| window::opening(windows, now))
            })
        };
    movers.iter().map(of).collect()
}
