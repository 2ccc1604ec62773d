//! What there is to say of the commits in one stage, or on all clusters of a source that has no stages.

use std::collections::BTreeSet;

use tidegate_api::CommitState;

#[derive(Default)]
pub struct Rollout {
    /// Empty if the source has no stages.
    pub stage: String,
    pub total_clusters: usize,
    /// The latest changes, newest first.
    pub changes: Vec<Change>,
    /// The latest failure, until a later commit has succeeded.
    pub failure: Option<Failure>,
    /// The commit that is Ready, if it is the latest, and no failure is left.
    pub healthy_at: Option<String>,
    pub rollback: Option<Rollback>,
    /// The commit that waits for `tidegate promote`.
    pub awaits_promotion: Option<String>,
    /// Newest first.
    pub commits: Vec<Commit>,
}

pub struct Change {
    /// The same for commits that deploy the same.
    pub id: String,
    pub commit: String,
    /// In seconds. Zero if the commit has changed nothing.
    pub started_at: i64,
    pub bundles: BTreeSet<String>,
    pub is_complete: bool,
}

#[derive(Clone, Default)]
pub struct Failure {
    pub commit: String,
    /// Tells the retries of one commit apart.
    pub attempt: String,
    /// How many Bundles it has stopped. With none, clusters fail, and the agents are still trying.
    pub stopped: usize,
    /// Other Bundles of the commit may be about to fail too.
    pub may_spread: bool,
    /// It completes "the commit ...".
    pub verb: String,
    pub bundles: BTreeSet<String>,
    pub clusters: BTreeSet<String>,
    pub causes: Vec<String>,
    /// The arguments of the command to run.
    pub command: String,
}

pub struct Rollback {
    pub id: String,
    /// In seconds.
    pub at: i64,
    /// The commit that was undone.
    pub from: String,
    /// Empty if each cluster has its own.
    pub to: String,
    pub bundles: BTreeSet<String>,
}

pub struct Commit {
    pub commit: String,
    pub state: CommitState,
    pub cause: String,
    /// When the stage took it, in seconds, if it has since taken another.
    pub past: Option<i64>,
}

pub fn seconds(time: &str) -> i64 {
    time.parse().map_or(0, k8s_openapi::jiff::Timestamp::as_second)
}
