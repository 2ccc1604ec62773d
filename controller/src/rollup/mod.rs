//! Writes the status of each kind from the ledger, whole, and only when it changed.

mod bundle;
mod cluster;
mod gitrepo;
mod headline;
mod resources;
mod schedule;

pub use bundle::bundle;
pub use cluster::{cluster, group};
pub use gitrepo::{gitrepo, reading_in};
pub use schedule::schedule;
