//! Writes the statuses that summarize many Bundles. Each is computed whole from the status index, and is written
//! only if it changed.

mod cluster;
mod gitrepo;
mod group;
mod lease;
pub mod overall;
mod resources;
mod schedule;

pub use cluster::cluster;
pub use gitrepo::{gitrepo, reading_in};
pub use group::group;
pub use schedule::schedule;
