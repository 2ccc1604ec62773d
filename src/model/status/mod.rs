//! The state of each deployment, and the summaries, conditions and Events that are made from it.

pub mod conditions;
pub mod events;
mod notice;
mod report;
mod summary;
#[cfg(test)]
mod tests;

pub use notice::{Cause, Notice};
pub use report::{
    Report, Running, applied_commit, awaits_receivers, has_begun, has_failed_for_good, is_being_removed, is_too_late,
    live_commit, message, running, state,
};
pub use summary::{StateCount, Tally, add_counts, breakdown};
