//! The agent's rules: what it may apply, take over and delete on a member cluster, and what it reports.
//!
//! The agent observes the cluster, passes what it saw to [`plan`], and executes the actions that come back.
//!
//! | To change | Edit |
//! |---|---|
//! | Whether an object may be deleted | [`deletion::disposition`] |
//! | Whether an existing object may be overwritten | [`ownership::ownership`] |
//! | Whether an object is moving to another bundle | [`moves`] |
//! | The order of writes and deletions | [`plan`] |
//! | Whether a deployment spec is acted on | [`spec`] |
//! | How soon a failure is retried | [`DeployError::retry`] |
//! | When an object is healthy | [`health`] |

pub mod deletion;
pub mod desired;
mod error;
pub mod health;
pub mod inventory;
pub mod leftover;
pub mod moves;
pub mod ownership;
pub mod plan;
pub mod record;
mod seen;
pub mod spec;
pub mod status;
#[cfg(test)]
mod tests;

pub use error::{ConflictReason, DeployError, Retry, WithContext};
pub use seen::{Cause, Seen};
