//! Writes the statuses that summarize many Bundles. Each is computed whole from the status index, and is written
//! only if it changed.

mod broken;
mod cluster;
mod group;
mod lease;
pub mod overall;
mod resources;
mod schedule;
mod source;

pub use broken::was_broken;
pub use cluster::cluster;
pub use group::group;
pub use schedule::schedule;
pub use source::{reading_in, source};
