//! The input of the rollout planner for one cluster.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tidegate_api::CheckResult;
use tidegate_model::status::Running;
use tidegate_model::window::Phase;

use super::checks::Subject;
use super::hold::Hold;

/// One cluster that is targeted, or that the bundle is leaving.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RolloutTarget {
    pub name: String,
    /// The indexes of the manual partitions that it is in.
    pub partitions: Vec<usize>,
    /// The same under the rules in force, while the strategy has weaker ones.
    pub earlier_partitions: Vec<usize>,
    /// Its change is the bundle's removal, and the agent's report of that counts as Ready. Such targets come last.
    pub is_leaving: bool,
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
    pub exemption: Option<Exemption>,
    /// Set if its newest change came from its Cluster alone.
    pub own_change: Option<OwnChange>,
    /// It has been Ready on the current revision, and has since got a change of its own or a new copy of a Secret.
    pub is_amended: bool,
    /// It joined after the current revision had begun.
    pub joined_late: bool,
    /// An earlier revision promoted it, and did not pass its gate.
    pub is_unproven: bool,
    /// A hold that applies when its turn has come. Its partition waits for it.
    pub blocked_by: Option<Hold>,
    /// A hold that takes it out of the rollout. The other clusters go on without it.
    pub excluded_by: Option<Hold>,
    /// Its change includes one that an earlier gate's own clusters never got.
    pub is_untried: bool,
    /// It gets what it has run under the Bundle's earlier name, and so tries nothing.
    pub is_only_renamed: bool,
    /// Its live deployment is one that a rollback has refused.
    pub runs_refused: bool,
    /// Its agent is about to run a failed Job again.
    pub is_retried: bool,
    /// When the hub read the Bundle's latest change for it.
    pub revised_at: Option<Timestamp>,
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
    /// One of its objects has failed for good on its live deployment.
    pub has_failed_for_good: bool,
    /// What the checks of any gate have shown for it.
    pub checks: Vec<CheckResult>,
}

/// Why a cluster's change waits for no gate, approval or partition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exemption {
    /// It returns to its last Ready deployment.
    Returns,
    /// It is new, and its partition runs the newest revision.
    Joins,
    /// It is new, and can have the earlier revision that its partition runs.
    JoinsEarlier,
    /// Another Bundle replaces this one there, so that one's gates count.
    IsReplaced,
    /// Its stage is rolled back. No budget, window or dependency holds it either, and it cannot fail.
    RollsBack,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OwnChange {
    /// Its entry in the history.
    pub revision: String,
    /// The cluster has got it, and has a Ready deployment from before.
    pub can_roll_back: bool,
    /// It brings the cluster other files, options or templates, and not only other results of those templates.
    pub is_other_variant: bool,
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
    pub(super) fn subject(&self, is_ready: bool) -> Subject<'_> {
        Subject { name: &self.name, is_ready, results: &self.checks }
    }

    pub(super) fn awaits_window(&self) -> bool {
        self.behind && self.own_change.is_none() && !self.is_leaving && self.window != Phase::Open
    }

    /// Whether a rollback keeps its newest change from it.
    pub(super) fn is_refused(&self) -> bool {
        self.behind && self.blocked_by == Some(Hold::RolledBack)
    }

    /// Whether it is applying an amendment, and has yet to be Ready on that.
    pub(crate) fn is_reapplying(&self) -> bool {
        self.is_amended && !self.been_ready
    }

    /// Whether the current revision changes it, or has still to prove an earlier change to it.
    pub(super) fn is_changed(&self) -> bool {
        let is_to_change = self.behind && self.own_change.is_none() && self.excluded_by.is_none();
        is_to_change || self.promoted || self.is_unproven
    }

    /// Whether a rollback of the current revision would change it.
    pub(super) fn would_roll_back(&self) -> bool {
        let is_tried = self.promoted || self.is_unproven;
        let is_amended = self.is_amended || self.own_change.is_some();
        let has_revision = if is_amended { is_tried } else { !self.behind && (is_tried || !self.been_ready) };
        has_revision && self.can_roll_back
    }
}
