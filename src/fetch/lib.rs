//! Fetches git repositories, OCI artifacts and Helm charts from their servers, and asks those of checks. The agent never does, and is built without this.

pub mod artifacts;
pub mod charts;
pub mod check;
pub mod git;
mod http;
mod reach;

pub use globset::GlobMatcher as HostPattern;
pub use reach::{Reach, Refusal};
pub use tidegate_model::base::network::Network;
