//! One account of each deployment's state, and the summaries and conditions that are made from it.

pub mod conditions;
mod report;
mod summary;
#[cfg(test)]
mod tests;

pub use report::{Report, Running, awaits_heirs, has_begun, is_too_late, running, state};
pub use summary::{Tally, add_counts};
