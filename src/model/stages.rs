//! A GitRepo's `stages`, checked, and the names that follow from them.

use kube::ResourceExt;
use serde_json::json;
use tidegate_api::{Bundle, BundleStatus, Matcher, Stage, StageRollout, labels};

use crate::base::names::sha256_hex;
use crate::base::syntax;
use crate::strategy::Gate;
use crate::targeting::{self, ClusterFacts, Criteria};
use crate::{Diagnostic, Key};

/// The one stage of a GitRepo that has no `stages`.
pub const ALL: &str = "all";

/// A stage's name ends the keys of annotations, which have at most 63 characters after the prefix.
const LONGEST_NAME: usize = 40;
const MAX_STAGES: usize = 20;

/// The annotations of a Bundle that exist once for each stage.
pub const APPROVALS: [&str; 2] = [labels::REQUESTS, labels::REMOVALS_APPROVED];

pub struct StageRule {
    pub name: String,
    criteria: Criteria,
    /// A hash of those. It tells a stage that has another name from one that has other clusters.
    pub criteria_hash: String,
    /// Its `approval` is never set: that is the next stage's `requires_approval`.
    pub gate: Gate,
    pub requires_approval: bool,
}

pub fn parse(stages: &[Stage]) -> Result<Vec<StageRule>, Diagnostic> {
    if stages.len() > MAX_STAGES {
        return Err(format!("spec.stages: there may be at most {MAX_STAGES}; use partitions within a stage").into());
    }
    let all_criteria = Criteria::of_each("stage", stages.iter().map(|stage| &stage.matcher))?;
    let mut rules: Vec<StageRule> = Vec::new();
    let mut is_behind_approval = false;
    for (index, (stage, criteria)) in stages.iter().zip(all_criteria).enumerate() {
        let field = |name| format!("spec.stages[{index}].{name}");
        let name = stage.matcher.name.clone();
        syntax::dns_label(&name).map_err(|error| error.prefixed(field("name")))?;
        if name.len() > LONGEST_NAME {
            return Err(format!("{}: it may have at most {LONGEST_NAME} characters", field("name")).into());
        }
        if rules.iter().any(|other| other.name == name) {
            return Err(format!("{}: two stages are called {name:?}; rename one", field("name")).into());
        }
        if targeting::is_blank(&stage.matcher) {
            let advice = "give it a clusterSelector, or `clusterSelector: {}` for all the other clusters";
            return Err(format!("spec.stages[{index}]: {name} picks no cluster; {advice}").into());
        }
        let gate = stage.gate.clone().unwrap_or_default();
        if gate.approval && index + 1 == stages.len() {
            let advice = "to ask before this one, set `requireApproval: true` on it";
            let field = field("gate.approval");
            return Err(format!("{field}: a gate holds only later stages, and there is none; {advice}").into());
        }
        rules.push(StageRule {
            name,
            criteria,
            criteria_hash: sha256_hex(json!(Matcher { name: String::new(), ..stage.matcher.clone() }).to_string())
                [..12]
                .into(),
            gate: Gate { approval: false, ..Gate::parse(&gate, &field("gate"))? },
            requires_approval: stage.require_approval || is_behind_approval,
        });
        is_behind_approval = gate.approval;
    }
    Ok(rules)
}

/// The index of the first stage that matches a cluster. `None` too if an invalid ClusterGroup could change that.
pub fn stage_of(rules: &[StageRule], cluster: &ClusterFacts) -> Option<usize> {
    let first = |facts: &ClusterFacts| rules.iter().position(|rule| rule.criteria.matches(facts));
    let known = first(cluster);
    if cluster.unreadable_groups.is_empty() {
        return known;
    }
    let groups = [cluster.groups.clone(), cluster.unreadable_groups.clone()].concat();
    known.filter(|_| first(&ClusterFacts { groups, ..cluster.clone() }) == known)
}

/// The name of the stage that has one pinned cluster. No stage of a GitRepo has a dot in its name.
pub fn pin_name(cluster: &str) -> String {
    format!("pin.{:.12}", sha256_hex(cluster))
}

/// The Promotion through which people steer a stage.
pub fn promotion_key(repo: &Key, stage: &str) -> Key {
    Key::new(&repo.namespace, &format!("{}.{stage}", repo.name))
}

/// The GitRepo and the stage of a Promotion.
pub fn of_promotion(promotion: &Key) -> Option<(Key, &str)> {
    let (repo, stage) = promotion.name.rsplit_once('.')?;
    Some((Key::new(&promotion.namespace, repo), stage))
}

/// The key of one of the [`APPROVALS`] for one stage.
pub fn annotation_key(key: &str, stage: &str) -> String {
    format!("{key}.{stage}")
}

/// Gives `bundle` the approvals and the rollout that `stored` has for one stage, in the places where a Bundle with no
/// stages has them. Planners and commands then need not know of stages.
pub fn narrow(bundle: &mut Bundle, stored: &Bundle, stage: &str) {
    for key in APPROVALS {
        bundle.annotations_mut().remove(key);
        let value = stored.annotations().get(&annotation_key(key, stage));
        bundle.annotations_mut().extend(value.map(|value| (key.to_owned(), value.clone())));
    }
    let Some(status) = &stored.status else { return };
    // A GitRepo that is given stages takes its rollouts into each of them.
    let inherited = || StageRollout {
        rollout: if stage.contains('.') { Default::default() } else { status.rollout.clone() },
        ..StageRollout::default()
    };
    let StageRollout { rollout, unrendered, outdated_agents, held_removals, .. } =
        rollout_in(stored, stage).cloned().unwrap_or_else(inherited);
    let rest = BundleStatus {
        conditions: status.conditions.clone(),
        summary: status.summary.clone(),
        observed_generation: status.observed_generation,
        ..BundleStatus::default()
    };
    bundle.status = Some(BundleStatus { rollout, unrendered, outdated_agents, held_removals, ..rest });
}

pub fn rollout_in<'a>(bundle: &'a Bundle, stage: &str) -> Option<&'a StageRollout> {
    bundle.status.as_ref()?.stages.iter().find(|rollout| rollout.name == stage)
}

#[cfg(test)]
mod tests {
    use tidegate_testing::parse as yaml;

    use super::*;

    fn rules(text: &str) -> Result<Vec<StageRule>, Diagnostic> {
        parse(&yaml::<Vec<Stage>>(text))
    }

    #[test]
    fn a_mistake_names_its_field() {
        for (stages, field) in [
            ("[{clusterName: a}]", "stages[0].name"),
            ("[{name: Dev, clusterName: a}]", "stages[0].name"),
            ("[{name: a.b, clusterName: a}]", "stages[0].name"),
            ("[{name: a, clusterName: a}, {name: a, clusterName: b}]", "stages[1].name"),
            ("[{name: a}]", "stages[0]"),
            ("[{name: a, clusterName: a, gate: {soak: soon}}]", "stages[0].gate.soak"),
            ("[{name: a, clusterName: a, gate: {approval: true}}]", "stages[0].gate.approval"),
        ] {
            let error = rules(stages).err().unwrap().to_string();
            assert!(error.contains(field), "{error}");
        }
    }

    #[test]
    fn a_gates_approval_is_asked_before_the_next_stage() {
        let rules = rules("[{name: a, clusterName: a, gate: {approval: true}}, {name: b, clusterName: b}]").unwrap();
        assert_eq!([rules[0].requires_approval, rules[1].requires_approval], [false, true]);
    }

    #[test]
    fn a_cluster_is_in_the_first_stage_that_is_known_to_match() {
        let rules = rules("[{name: dev, clusterGroup: dev}, {name: prod, clusterSelector: {}}]").unwrap();
        let invalid = "{matchExpressions: [{key: a, operator: Like}]}";
        for (name, selector, want) in
            [("dev", "{}", Some(0)), ("other", "{}", Some(1)), ("dev", invalid, None), ("other", invalid, Some(1))]
        {
            let group = yaml(&format!("{{metadata: {{name: {name}}}, spec: {{selector: {selector}}}}}"));
            assert_eq!(stage_of(&rules, &ClusterFacts::new("a", &Default::default(), [&group])), want, "{name}");
        }
    }
}
