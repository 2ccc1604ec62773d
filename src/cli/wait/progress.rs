//! How far `tidegate wait` has come, on one hub or on several together.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

/// Worst first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Outcome {
    Failed,
    #[default]
    TimedOut,
    Ready,
}

#[derive(Clone, Default, Serialize)]
pub struct Progress {
    pub result: Outcome,
    pub ready: usize,
    pub total: usize,
    /// The offline clusters that were not waited for.
    pub skipped: BTreeSet<String>,
    /// What failed, or what is waited for.
    pub message: String,
    /// With several hubs, that of each.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub contexts: BTreeMap<String, Progress>,
}

impl Progress {
    pub fn waiting(message: &str) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    /// The worst result counts. `contexts` are the hubs' own, by the name of each.
    pub fn of_all(contexts: BTreeMap<String, Self>) -> Self {
        let Some((name, worst)) = contexts.iter().min_by_key(|(_, own)| own.result) else { return Self::default() };
        if contexts.len() == 1 {
            return worst.clone();
        }
        let skipped = contexts.iter().flat_map(|(name, own)| own.skipped.iter().map(move |it| format!("{name}: {it}")));
        Self {
            result: worst.result,
            ready: contexts.values().map(|own| own.ready).sum(),
            total: contexts.values().map(|own| own.total).sum(),
            skipped: skipped.collect(),
            message: if worst.message.is_empty() { String::new() } else { format!("{name}: {}", worst.message) },
            contexts,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Outcome::{Failed, Ready, TimedOut};
    use super::*;

    #[test]
    fn several_hubs_are_ready_only_together_and_fail_with_the_first() {
        for (east, west, want) in [(Ready, Ready, Ready), (Ready, TimedOut, TimedOut), (TimedOut, Failed, Failed)] {
            let own = |result| Progress { result, total: 2, message: "why".into(), ..Progress::default() };
            let all = Progress::of_all([("east".into(), own(east)), ("west".into(), own(west))].into());
            assert_eq!((all.result, all.total), (want, 4));
            assert!(want == Ready || all.message.starts_with("west"), "{}", all.message);
        }
    }
}
