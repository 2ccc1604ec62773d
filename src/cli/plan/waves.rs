//! Simulates a rollout with the controller's rollout planner, as if each cluster were Ready at once and each gate
//! approved at once.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde::Serialize;
use tidegate_api::{Bundle, Check, CheckOutcome, CheckRequest, CheckResult, GateRules, Requests, RolloutStatus};
use tidegate_model::Key;
use tidegate_model::status::Running;
use tidegate_model::status::conditions::time;
use tidegate_model::strategy::Strategy;
use tidegate_plan::bundle::Target;
use tidegate_plan::rollout::{self, Evidence, Hold, RolloutTarget};
use tidegate_runtime::snapshot::windows::openings;

const MAX_STEPS: usize = 200;

/// A cluster, before the rollout.
pub struct SimulatedCluster {
    pub target: Target,
    pub gets_revision: bool,
    /// The revision is the first that it gets.
    pub is_new: bool,
    /// The revision removes the bundle from it.
    pub is_leaving: bool,
    /// Its partitions under the rules in force.
    pub earlier_partitions: Vec<usize>,
    /// The index of its stage, if it follows one.
    pub stage: Option<usize>,
    pub is_paused: bool,
    pub is_offline: bool,
}

pub type Simulated = Rollout<Key>;

#[derive(Serialize)]
pub struct Rollout<Name = String> {
    pub bundle: String,
    pub steps: Vec<Step<Name>>,
    #[serde(skip)]
    pub is_loosened: bool,
}

#[derive(Serialize)]
pub struct Step<Name> {
    /// `dependency`, `wave`, `soak`, `checks`, `approval`, `window` or `held`.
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
        Rollout {
            bundle: self.bundle,
            steps: self.steps.into_iter().map(name).collect(),
            is_loosened: self.is_loosened,
        }
    }
}

/// `rules` are those that are in force.
pub fn simulate(
    bundle: &Bundle,
    strategy: &Strategy,
    rules: GateRules,
    clusters: Vec<SimulatedCluster>,
    mut now: Timestamp,
) -> Simulated {
    let target = |cluster: &SimulatedCluster| RolloutTarget {
        name: cluster.target.cluster.to_string(),
        partitions: cluster.target.partitions.clone(),
        earlier_partitions: cluster.earlier_partitions.clone(),
        is_leaving: cluster.is_leaving,
        running: if cluster.is_new { Running::Nothing } else { Running::Available },
        behind: cluster.gets_revision,
        paused: cluster.is_paused,
        offline_since: cluster.is_offline.then_some(now),
        been_ready: true,
        evidence: Some(Evidence { at: Timestamp::MAX, ready_for: Duration::MAX }),
        ..RolloutTarget::default()
    };
    let mut targets: Vec<RolloutTarget> = clusters.iter().map(target).collect();
    let mut steps = Vec::new();
    let mut step = |kind, text: String, indexes: Vec<usize>| {
        steps.push(Step {
            kind,
            text,
            clusters: indexes.into_iter().map(|index| clusters[index].target.cluster.clone()).collect(),
        })
    };
    for needed in &bundle.spec.depends_on {
        let needed = if needed.name.is_empty() { "the bundles that dependsOn selects" } else { &needed.name };
        step("dependency", format!("each cluster first waits for {needed}"), Vec::new());
    }
    let mut status = RolloutStatus { rules, ..RolloutStatus::default() };
    let mut requests = Requests::default();
    rollout::review(&mut status, &targets, strategy, &[], &requests);
    let is_loosened = !status.loosened.is_empty();
    for round in 1..=MAX_STEPS {
        let openings = openings(clusters.iter().map(|cluster| cluster.target.windows.as_ref()), now);
        targets.iter_mut().zip(&openings).for_each(|(target, opening)| target.window = opening.phase);
        let plan = rollout::plan(&targets, strategy, &status, &requests, now);
        let held = |index: usize| plan.steps[index].hold();
        let holds: BTreeSet<&Hold> = (0..targets.len()).filter_map(held).collect();
        let all = |is_so: &dyn Fn(usize) -> bool| (0..targets.len()).filter(|index| is_so(*index)).collect::<Vec<_>>();
        let mut has_moved = false;
        let mut done = BTreeSet::new();
        for first in plan.first_clusters.iter().filter(|first| plan.steps[first.target] == rollout::Step::Promote) {
            let text = format!(
                "one cluster goes alone, and must pass the gate of {}, which this change does not touch",
                first.partition
            );
            step("wave", text, vec![first.target]);
            done.insert(first.target);
            has_moved = true;
        }
        for partition in &plan.partitions {
            // Those that wait only for the budget follow in the same way.
            let mut wave: Vec<usize> = partition
                .members
                .iter()
                .copied()
                .filter(|index| plan.steps[*index] == rollout::Step::Promote && !done.contains(index))
                .collect();
            let at_once = wave.len();
            let name = &partition.name;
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
        let gate = holds.iter().find(|hold| {
            matches!(hold, Hold::Soak { .. } | Hold::Checks { .. } | Hold::Approval { .. } | Hold::StartApproval { .. })
        });
        match (gate, opens_at) {
            _ if has_moved && round < MAX_STEPS => {}
            (Some(Hold::Soak { partition, until }), _) if round < MAX_STEPS => {
                let soak = now.duration_until(*until).round(k8s_openapi::jiff::Unit::Second).unwrap_or_default();
                step("soak", format!("the gate of {partition} soaks for {soak:#}"), Vec::new());
                now = *until;
            }
            (Some(Hold::Checks { partition, .. }), _) if round < MAX_STEPS => {
                let requests = plan.check_requests.values().flatten();
                step(
                    "checks",
                    checks_text(&format!("the gate of {partition}"), requests.map(|it| &it.check)),
                    Vec::new(),
                );
                for (index, requests) in &plan.check_requests {
                    targets[*index].checks.splice(..0, requests.iter().map(passed));
                }
            }
            (Some(Hold::Approval { partition }), _) if round < MAX_STEPS => {
                step(
                    "approval",
                    format!("the gate of {partition} waits for `tidegate approve {}`", bundle.name_any()),
                    Vec::new(),
                );
                requests.approved.push(partition.clone());
            }
            (Some(Hold::StartApproval { partition }), _) if round < MAX_STEPS => {
                let text = format!("the partition {partition} waits for `tidegate approve {}`", bundle.name_any());
                step("approval", text, Vec::new());
                requests.may_start.push(partition.clone());
            }
            (_, Some(opens_at)) if round < MAX_STEPS => {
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
        for index in done {
            targets[index].behind = false;
            targets[index].promoted = true;
            targets[index].running = Running::Available;
        }
        status = plan.status;
    }
    Rollout { bundle: bundle.name_any(), steps, is_loosened }
}

pub fn checks_text<'a>(gate: &str, checks: impl Iterator<Item = &'a Check>) -> String {
    let names: BTreeSet<&str> = checks.map(|check| check.name.as_str()).collect();
    format!("{gate} must pass its checks: {}", Vec::from_iter(names).join(", "))
}

fn passed(CheckRequest { run, soak_ended_at, .. }: &CheckRequest) -> CheckResult {
    let run = run.clone();
    let soak_ended_at = soak_ended_at.clone();
    CheckResult { run, soak_ended_at, outcome: CheckOutcome::Passed, ..CheckResult::default() }
}
