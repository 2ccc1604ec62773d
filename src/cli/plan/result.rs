//! What `tidegate plan` finds. Its JSON output is this, serialized.

use std::collections::BTreeSet;

use serde::Serialize;

use super::difference::ObjectChange;
use super::waves::Rollout;

#[derive(Default, Serialize)]
pub struct Plan {
    pub groups: Vec<Group>,
    /// With a hub: the whole change for the clusters that do not run the newest revision.
    #[serde(rename = "fromRunning")]
    pub from_running: Vec<Waiting>,
    pub rollouts: Vec<Rollout>,
    /// What will wait for a person, or changes without a rollout.
    pub notes: BTreeSet<String>,
    /// Where a cluster could come to another result.
    pub uncertain: BTreeSet<String>,
    pub errors: BTreeSet<String>,
    /// There may be changes that it does not show.
    #[serde(skip)]
    pub is_incomplete: bool,
}

/// The clusters on which one bundle changes in the same way.
#[derive(Serialize)]
pub struct Group {
    pub namespace: String,
    pub bundle: String,
    pub action: &'static str,
    pub clusters: Vec<String>,
    pub objects: Vec<ObjectChange>,
}

/// Clusters that run the same earlier revision of one bundle, and are to get the same new one.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Waiting {
    pub namespace: String,
    pub bundle: String,
    pub clusters: Vec<String>,
    /// The commit that they run, if it is known.
    pub commit: String,
    pub objects: Vec<ObjectChange>,
    /// Why `objects` is not known, if it is not.
    pub note: String,
}

impl Plan {
    /// Notes why some changes cannot be known.
    pub fn cannot_tell(&mut self, why: &str) {
        self.is_incomplete = true;
        self.uncertain.insert(why.into());
    }
}
