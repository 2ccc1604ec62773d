//! Tells a stage that has another name from one that has other clusters.

use tidegate_api::StageAssignment;
use tidegate_model::stages::StageRule;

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
