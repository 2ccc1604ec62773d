//! Fetches git repositories and Helm charts from their servers. The agent never does, and is built without this.

pub mod charts;
pub mod git;
mod http;
