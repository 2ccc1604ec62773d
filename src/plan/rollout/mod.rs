//! Decides which clusters may move to their staged revision now, which have failed, and which are rolled back.
//!
//! [`plan`] is a pure function of the clusters, the strategy, the stored rollout status and the time.

mod failures;
mod gate;
mod hold;
mod plan;
mod revision;
#[cfg(test)]
mod simulation;
mod target;
#[cfg(test)]
mod tests;

pub use hold::{DependencyWait, Hold};
pub use plan::{PartitionPlan, Plan, Step, plan};
pub use revision::{advance, inputs_hash, outcome};
pub use target::{Evidence, RolloutTarget};
