//! Watches a deployment's applied objects for drift and health, and corrects drift.

mod backoff;
pub mod correct;
mod deployment;
mod diagnosis;
pub mod drift;
mod tracked;
mod values_from;

pub use deployment::{InSync, Known, Monitor};
pub use diagnosis::Diagnosis;
