//! Decides whether a bundle is for a cluster, and with which options.

mod choose;
mod explain;
mod matcher;
pub mod merge;
pub mod policy;
pub mod repo_patterns;
pub mod selector;
#[cfg(test)]
mod tests;

pub use choose::{Choice, Targeting};
pub use explain::Explanation;
pub use matcher::{ClusterFacts, Criteria, Group, default_group, everyone, is_blank};
