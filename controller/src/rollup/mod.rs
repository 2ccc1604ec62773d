//! Writes the status of each kind from the ledger, whole, and only when it changed.

mod bundle;
mod cluster;
mod gitrepo;
mod group;
mod headline;
mod lease;
mod resources;
mod schedule;

pub use bundle::bundle;
pub use cluster::cluster;
pub use gitrepo::{gitrepo, reading_in};
pub use group::group;
pub use schedule::schedule;
