//! Decides what a stage starts with when the GitRepo's list of stages is edited.

use tidegate_api::StageAssignment;
use tidegate_model::stages::StageRule;

use super::progress::PromotionState;

/// Gives each stage the name that its criteria have now. Otherwise a stage that takes another's name would take that one's
/// commit and its passes too.
pub fn follow_criteria(rules: &[StageRule], stages: &mut [StageAssignment]) {
    let is_unchanged =
        |rule: &StageRule, stage: &StageAssignment| rule.name == stage.name && rule.criteria_hash == stage.criteria;
    let mut open: Vec<&StageRule> =
        rules.iter().filter(|rule| !stages.iter().any(|it| is_unchanged(rule, it))).collect();
    let mut taken = Vec::new();
    let mut others = Vec::new();
    for stage in stages.iter_mut().filter(|stage| !rules.iter().any(|rule| is_unchanged(rule, stage))) {
        match open.iter().position(|rule| rule.criteria_hash == stage.criteria) {
            Some(at) => {
                stage.name.clone_from(&open.remove(at).name);
                taken.push(stage.name.clone());
            }
            None => others.push(stage),
        }
    }
    // No rule has a name with a dot, so such a stage counts as dropped.
    others.into_iter().filter(|stage| taken.contains(&stage.name)).for_each(|stage| stage.name.push('.'));
}

/// The stages that `rules` add to `old`, each with the commit and the hold that its clusters had. Otherwise a new name
/// would end a rollback. A stage whose clusters run nothing is left out.
pub fn successors(rules: &[StageRule], old: &[StageAssignment], state: &PromotionState) -> Vec<StageAssignment> {
    let added: Vec<&StageRule> = rules.iter().filter(|rule| old.iter().all(|stage| stage.name != rule.name)).collect();
    let is_lost = |stage: &&StageAssignment| rules.iter().all(|rule| rule.name != stage.name);
    let lost: Vec<&StageAssignment> = old.iter().filter(is_lost).collect();
    let read_at = |revision: &str| state.revisions.get(revision).map(|revision| &revision.spec.read_at);
    let commit_time = |stage: &StageAssignment| read_at(&stage.assigned.as_ref()?.revision);
    let mut successors = Vec::new();
    for (index, rule) in added.iter().enumerate() {
        // A deployment names the last commit that changed it, so its stage's commit is the nearest one from there on.
        let running = state.running.get(&rule.name).into_iter().flatten().filter_map(|name| read_at(name)).max();
        let candidates = old.iter().filter(|stage| running.is_some() && commit_time(stage) >= running);
        let nearest = candidates.min_by_key(|stage| (commit_time(stage), !stage.held, !is_lost(stage)));
        let renamed = lost.get(index).copied().filter(|_| lost.len() == added.len());
        let Some(before) = renamed.or(nearest) else { continue };
        let mut successor = StageAssignment { name: rule.name.clone(), ..before.clone() };
        if !is_lost(&before) {
            // That stage goes on, and what has passed or was approved there counts for it alone.
            successor.history.truncate(1);
            successor.approved_commit.clear();
            successor.approved_at.clear();
        }
        successors.push(successor);
    }
    successors
}

#[cfg(test)]
mod tests {
    use tidegate_model::stages;
    use tidegate_testing::parse;

    use super::*;

    /// Each word is a stage's name and then its cluster's.
    fn rules(words: &str) -> Vec<StageRule> {
        let stage = |word: &str| parse(&format!("{{name: {}, clusterName: c{}}}", &word[..1], &word[1..]));
        stages::parse(&words.split(' ').map(stage).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn a_stage_stays_with_its_clusters_when_names_are_exchanged() {
        for (edited, want) in [
            ("a1 b2 c3", "a b c"),
            ("d1 a2 c3", "d a c"),
            ("b1 a2 c3", "b a c"),
            ("b2 a1 c3", "a b c"),
            ("a4 b2 c3", "a b c"),
            ("a2 c3", "a. a c"),
            ("a1 b1 c3", "a b c"),
        ] {
            let stage = |rule: StageRule| StageAssignment {
                name: rule.name,
                criteria: rule.criteria_hash,
                ..Default::default()
            };
            let mut stages: Vec<_> = rules("a1 b2 c3").into_iter().map(stage).collect();
            follow_criteria(&rules(edited), &mut stages);
            assert_eq!(Vec::from_iter(stages.into_iter().map(|stage| stage.name)).join(" "), want, "{edited}");
        }
    }
}
