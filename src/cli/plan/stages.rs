//! Simulates a rollout stage by stage.

use std::collections::BTreeSet;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use tidegate_api::{Bundle, GateRules};
use tidegate_model::relations::repo_of;
use tidegate_model::stages::StageRule;
use tidegate_model::strategy::Strategy;

use super::waves::{self, Rollout, Simulated, SimulatedCluster, Step};

/// As [`waves::simulate`], with each stage's approval before its waves and its soak after them.
pub fn simulate(
    stages: &[StageRule],
    bundle: &Bundle,
    strategy: &Strategy,
    rules: &GateRules,
    mut clusters: Vec<SimulatedCluster>,
    now: Timestamp,
) -> Simulated {
    let mut rollout = Rollout { bundle: bundle.name_any(), steps: Vec::new(), is_loosened: false };
    let names = |clusters: &[SimulatedCluster]| {
        clusters.iter().filter(|it| it.gets_revision).map(|it| it.target.cluster.clone()).collect::<Vec<_>>()
    };
    let partitions: Vec<&str> = strategy.partition_names().collect();
    let mut strategy = strategy.clone();
    let staged = clusters.iter().filter(|cluster| cluster.stage.is_some());
    let in_use: BTreeSet<usize> = staged.flat_map(|cluster| cluster.target.partitions.clone()).collect();
    strategy.elsewhere = in_use.iter().map(|index| partitions[*index].to_owned()).collect();
    let repo = repo_of(bundle).map_or("GITREPO".into(), |repo| repo.name);
    for (index, StageRule { name, gate, requires_approval, .. }) in stages.iter().enumerate() {
        let own: Vec<_> = clusters.extract_if(.., |cluster| cluster.stage == Some(index)).collect();
        let mut step = |kind, text| rollout.steps.push(Step { kind, text, clusters: Vec::new() });
        if *requires_approval {
            step("approval", format!("the stage {name} waits for `tidegate promote {repo} --to {name}`"));
        }
        step("stage", format!("the stage {name} takes the commit"));
        let within = waves::simulate(bundle, &strategy, rules.clone(), own, now);
        rollout.is_loosened |= within.is_loosened;
        rollout.steps.extend(within.steps);
        if let Some(soak) = SignedDuration::try_from(gate.soak).ok().filter(|soak| !soak.is_zero()) {
            let text = format!("the stage {name} soaks for {soak:#}");
            rollout.steps.push(Step { kind: "soak", text, clusters: Vec::new() });
        }
        if !gate.checks.is_empty() {
            let text = waves::checks_text(&format!("the stage {name}"), gate.checks.iter());
            rollout.steps.push(Step { kind: "checks", text, clusters: Vec::new() });
        }
    }
    if let held @ [_, ..] = &names(&clusters)[..] {
        let text = "held: the cluster is pinned, or is in no stage".into();
        rollout.steps.push(Step { kind: "held", text, clusters: held.to_vec() });
    }
    rollout
}
