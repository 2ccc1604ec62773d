//! What a Bundle comes to on each cluster of a fleet, with no I/O. The controller writes what this decides, and the
//! CLI explains it.

mod account;
mod caches;
mod candidate;
pub mod decide;
mod depends;
mod deployment;
mod pass;
pub mod places;
pub mod shadow;
mod siblings;
mod stamp;
pub mod targets;
#[cfg(test)]
mod tests;
pub mod windows;
mod withdraw;

pub use account::{BundleReport, StatusIndex, Version};
pub use caches::Caches;
pub use deployment::Deployment;
pub use pass::Pass;
