//! Reads what Rancher Fleet has on the member: its agent, its Helm releases, and its labels and annotations.

mod detect;
pub mod marks;
mod release;
pub mod same_chart;

pub use detect::{Fleet, FoundRelease, is_held};
pub use release::FleetRelease;
