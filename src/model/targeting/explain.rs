//! Explains, for `tidegate why`, why a bundle is or is not for a cluster.

use super::choose::Targeting;
use super::matcher::ClusterFacts;

pub struct Explanation {
    /// Which target matches, or why none does.
    pub targets: String,
    /// Which customizations apply, if there is anything to say about them.
    pub customizations: Option<String>,
}

impl Targeting<'_> {
    pub fn explanation(&self, cluster: &ClusterFacts) -> Explanation {
        let matches = |index: &usize| self.targets[*index].matches(cluster);
        let candidates = if self.selecting.is_empty() { &self.customizations } else { &self.selecting };
        let Some(target) = candidates.iter().copied().find(matches) else {
            return Explanation { targets: self.no_match(candidates, cluster), customizations: None };
        };
        let mut targets = format!("{} matches", self.describe(target));
        let mut customizations = None;
        match self.choose(cluster) {
            Err(error) => targets = error.to_string(),
            Ok(Some(_)) if self.customizations.is_empty() => {}
            Ok(Some(choice)) => {
                let used = choice.0.into_iter().filter(|index| self.customizations.contains(index));
                let used: Vec<String> = used.map(|index| self.describe(index)).collect();
                customizations = Some(if used.is_empty() { "none matches".into() } else { used.join(", then ") });
            }
            Ok(None) => {
                match (0..self.targets.len()).filter(matches).find(|index| self.spec.targets[*index].do_not_deploy) {
                    Some(index) => customizations = Some(format!("{} says doNotDeploy", self.describe(index))),
                    None => targets += ", but none of targetRestrictions does",
                }
            }
        }
        Explanation { targets, customizations }
    }

    fn no_match(&self, candidates: &[usize], cluster: &ClusterFacts) -> String {
        let list = |items: Vec<String>, separator| if items.is_empty() { "none".into() } else { items.join(separator) };
        let tried = list(candidates.iter().take(5).map(|index| self.describe(*index)).collect(), "; ");
        let labels = list(cluster.labels.iter().map(|(key, value)| format!("{key}={value}")).collect(), ", ");
        let groups = list(cluster.groups.iter().map(|group| group.name.clone()).collect(), ", ");
        format!("none matches. Tried: {tried}. The cluster's labels: {labels}. Its groups: {groups}")
    }

    /// The name and the criteria of one entry.
    fn describe(&self, index: usize) -> String {
        let name = &self.spec.targets[index].matcher.name;
        let criteria = &self.targets[index];
        // `target000` is Fleet's name for a customization that has none.
        if name.is_empty() || *name == format!("target{index:03}") {
            format!("the entry for {criteria}")
        } else {
            format!("{name:?} ({criteria})")
        }
    }
}
