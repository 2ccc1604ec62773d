//! Fetches git repositories and Helm charts from their servers. The agent never does, and is built without this.

pub mod charts;
pub mod git;
mod http;
mod reach;

pub use reach::{Reach, Refusal};
pub use tidegate_model::base::network::Network;
