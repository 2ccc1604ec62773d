//! Carries out the planner's actions on the member.
//!
//! The rules for what may be written or deleted are in `tidegate_plan::member`. Here an object is always recorded
//! before it is written, and is deleted only by the UID and version that the planner saw.

pub mod apply;
pub mod chart;
pub mod chart_hooks;
pub mod claim;
pub mod fields;
mod hooks;
pub mod jobs;
pub mod namespace;
mod post_render;
pub mod prune;
pub mod prune_protection;
pub mod release;
pub mod repair;
pub mod stale_hooks;
mod waiting;
pub mod write;
