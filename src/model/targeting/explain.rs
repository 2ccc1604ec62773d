//! Says why a bundle is or is not for a cluster.

use super::{ClusterFacts, Targeting};

impl Targeting<'_> {
    /// What the targets come to, and what the customizations do.
    pub fn explain(&self, cluster: &ClusterFacts) -> (String, Option<String>) {
        let shown = |index: &usize| {
            let name = &self.spec.targets[*index].matcher.name;
            let terms = &self.targets[*index];
            // Fleet's name for a customization that has none.
            if name.is_empty() || *name == format!("target{index:03}") {
                format!("the entry for {terms}")
            } else {
                format!("{name:?} ({terms})")
            }
        };
        let matching = |indexes: &[usize]| indexes.iter().copied().find(|index| self.targets[*index].matches(cluster));
        let pool = if self.real.is_empty() { &self.customizations } else { &self.real };
        let Some(target) = matching(pool) else {
            let tried: Vec<String> = pool.iter().take(5).map(shown).collect();
            let labels: Vec<String> = cluster.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
            let groups: Vec<&str> = cluster.groups.iter().map(|group| group.name.as_str()).collect();
            let [tried, labels, groups] = [tried.join("; "), labels.join(", "), groups.join(", ")]
                .map(|list| if list.is_empty() { "none".into() } else { list });
            return (
                format!("none matches. Tried: {tried}. The cluster's labels: {labels}. Its groups: {groups}"),
                None,
            );
        };
        let matched = format!("{} matches", shown(&target));
        match self.choose(cluster) {
            Err(error) => (error.to_string(), None),
            Ok(Some(choice)) => {
                let used: Vec<String> =
                    choice.0.iter().filter(|index| self.customizations.contains(index)).map(shown).collect();
                (
                    matched,
                    (!self.customizations.is_empty())
                        .then(|| if used.is_empty() { "none matches".into() } else { used.join(", then ") }),
                )
            }
            Ok(None) => {
                let excludes =
                    |index: &usize| self.spec.targets[*index].do_not_deploy && self.targets[*index].matches(cluster);
                match (0..self.targets.len()).find(excludes) {
                    Some(index) => (matched, Some(format!("{} says doNotDeploy", shown(&index)))),
                    None => (format!("{matched}, but none of targetRestrictions does"), None),
                }
            }
        }
    }
}
