//! Fetches git repositories and Helm charts from their servers. The agent never does, and is built without this.

pub mod charts;
pub mod git;
mod http;
mod network;
mod reach;

pub use network::Network;
pub use reach::{Reach, Refusal};
