//! Decides which clusters may move to their staged revision now, which have failed, and which go back.
//!
//! [`plan`] is a pure function of the fleet, the strategy, what it remembered last time, and the clock.

mod failures;
mod hold;
mod plan;
mod revision;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

pub use hold::Hold;
use k8s_openapi::jiff::Timestamp;
pub use plan::{PartitionPlan, Plan, Step, plan};
pub use revision::{advance, inputs_hash, outcome};
use tidegate_model::status::Running;
use tidegate_model::window::Phase;

/// What the plan sees of one targeted cluster.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RolloutTarget {
    pub name: String,
    /// The manual partitions that it is in.
    pub partitions: Vec<usize>,
    /// It has no BundleDeployment yet.
    pub is_new: bool,
    pub running: Running,
    /// What its agent says is wrong, if it is unavailable.
    pub trouble: String,
    /// There is a revision for it that it has not been given.
    pub behind: bool,
    /// The hub cannot tell what it should run.
    pub broken: bool,
    pub paused: bool,
    /// A bundle that it depends on is not there yet.
    pub waiting: bool,
    pub window: Phase,
    /// Since when it has been offline.
    pub dark_since: Option<Timestamp>,
    /// The current revision promoted it.
    pub touched: bool,
    /// Since when its agent could have begun on what it was given.
    pub since: Timestamp,
    /// It has been Ready on what it was given.
    pub been_ready: bool,
    /// It has a last Ready deployment to return to.
    pub can_roll_back: bool,
}

impl RolloutTarget {
    /// Whether a rollback of the current revision would change it.
    fn would_go_back(&self) -> bool {
        !self.behind && (self.touched || !self.been_ready) && self.can_roll_back
    }
}
