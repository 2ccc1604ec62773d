//! The input of the rollout planner for one cluster.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tidegate_model::status::Running;
use tidegate_model::window::Phase;

use super::hold::Hold;

/// One targeted cluster.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RolloutTarget {
    pub name: String,
    /// The indexes of the manual partitions that it is in.
    pub partitions: Vec<usize>,
    /// It has no BundleDeployment yet.
    pub is_new: bool,
    pub running: Running,
    /// What its agent reports as wrong, if it is unavailable.
    pub failure: Option<String>,
    /// There is a revision for it that has not been promoted.
    pub behind: bool,
    /// The hub cannot work out what it should run.
    pub has_error: bool,
    pub paused: bool,
    /// A hold that applies when its turn has come. Its partition waits for it.
    pub blocked_by: Option<Hold>,
    /// A hold that takes it out of the rollout. The other clusters go on without it.
    pub excluded_by: Option<Hold>,
    pub window: Phase,
    pub offline_since: Option<Timestamp>,
    /// The current revision promoted it.
    pub promoted: bool,
    /// Since when its agent has been free to apply the live deployment. The progress deadline counts from here.
    pub since: Timestamp,
    /// It has been Ready on its live deployment.
    pub been_ready: bool,
    /// It has a last Ready deployment to return to.
    pub can_roll_back: bool,
    pub evidence: Option<Evidence>,
}

/// The latest word of a cluster's agent on its live deployment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Evidence {
    /// It was given at this time or later, by the hub's clock.
    pub at: Timestamp,
    /// How long the deployment was known to have been Ready by then.
    pub ready_for: Duration,
}

impl RolloutTarget {
    pub(super) fn awaits_window(&self) -> bool {
        self.behind && self.window != Phase::Open
    }

    /// Whether a rollback of the current revision would change it.
    pub(super) fn would_roll_back(&self) -> bool {
        !self.behind && (self.promoted || !self.been_ready) && self.can_roll_back
    }
}
