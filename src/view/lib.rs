//! The fleet as the commands and the dashboard show it, worked out by the controller's own planner.

pub mod drift;
mod fleet;
pub mod load;
mod per_namespace;
mod rollout;
pub mod row;
pub mod stages;
pub mod text;
pub mod why;

pub use fleet::View;
pub use rollout::{Entry, Rollout};
