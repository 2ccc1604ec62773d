//! Reads the caches into the input of the Bundle planner, `tidegate_plan::bundle::plan`.

mod bundle;
mod checks;
pub mod disruption;
pub mod from_status;
mod inheritance;
#[cfg(test)]
mod simulation;
pub mod stages;
pub mod targets;
pub mod windows;

pub use bundle::{deploy_intent, held, take};
