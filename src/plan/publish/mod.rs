//! Plans the writes that make the hub's Bundles match a scan of their source.
//!
//! Only the Bundles that differ are written, so a Bundle's commit label names the commit that last changed it.
//!
//! Bundles are written one by one, and the controller must not take half of a commit for the whole: an object that
//! moves between two Bundles would be deleted in between. So the first Bundle is annotated as
//! [`Unpublished`](tidegate_model::source::Unpublished) until the last write is done.
//!
//! The publisher deletes nothing. A Bundle whose folder is gone is annotated as retired, and the controller deletes it
//! once its removal is within the limit or approved.

mod annotate;
#[cfg(test)]
mod fixtures;
pub mod kept_files;
mod planner;
#[cfg(test)]
mod properties;
mod state;
mod step;
#[cfg(test)]
mod tests;
mod up_to_date;

pub use annotate::changed_objects;
pub use planner::plan;
pub use state::SourceState;
pub use step::{KeepReason, PublishError, PublishStep};
pub use up_to_date::depends_on_folder_alone;
