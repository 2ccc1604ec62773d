//! Fetches git repositories, OCI artifacts and Helm charts from their servers, and calls those of checks and Notifiers. The agent never does, and is built without this.

pub mod artifacts;
pub mod charts;
pub mod check;
pub mod git;
mod http;
pub mod notify;
pub mod plain;
mod reach;
mod server;

pub use globset::GlobMatcher as HostPattern;
pub use reach::{Reach, Refusal};
pub use server::{AllowedHosts, host_pattern};
pub use tidegate_model::base::network::Network;
