//! The revisions that one plan's changes belong to: the Bundle's own, and the one for changes that came from Clusters.

use tidegate_api::{RolloutStatus, outcome};

use super::joining::Peers;

pub struct Revisions<'a> {
    /// The rollout's status, with the revisions that this plan starts.
    pub status: RolloutStatus,
    /// The revision of the changes from Clusters that this plan stages.
    pub of_clusters: String,
    pub peers: Peers<'a>,
}

impl Revisions<'_> {
    /// Whether this is the current revision, or an unfinished one that the current one carries on.
    pub fn is_under_way(&self, revision: &str) -> bool {
        let mut own = self.status.history.iter().filter(|entry| entry.clusters.is_empty());
        let is_current = own.next().is_some_and(|entry| entry.revision == revision);
        let mut unfinished =
            own.take_while(|entry| matches!(entry.outcome.as_str(), outcome::SUPERSEDED | outcome::HALTED));
        is_current || unfinished.any(|entry| entry.revision == revision)
    }

    /// Whether the history has this as a change that came from Clusters.
    pub fn is_of_clusters(&self, revision: &str) -> bool {
        self.status.history.iter().any(|entry| entry.revision == revision && !entry.clusters.is_empty())
    }
}
