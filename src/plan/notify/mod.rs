//! Decides what a Notifier sends.
//!
//! Messages follow from the state of the hub, and not from its changes. So one that a restart has missed is still made.
//! [`plan`] compares that state with what the Notifier's status says was reported, and adds the difference to its queue.
//!
//! | To find | Look in |
//! |---|---|
//! | How far a commit has come in each stage | `rollout`, from `branch` or `stage` |
//! | When each event is due, and its text | `events` for sources, `clusters`, and `audit` |
//! | Which commit statuses there are | `statuses` |
//! | What counts as new, and what is told together | `planner` |
//! | What happens when the queue is full | `queue` |

mod audit;
mod branch;
mod clusters;
mod events;
mod fact;
mod planner;
pub mod queue;
mod rollout;
mod snapshot;
mod stage;
mod statuses;
#[cfg(test)]
mod tests;
mod wording;

pub use planner::{Gathering, Plan, plan};
pub use snapshot::{BundleView, ClusterView, Snapshot, SourceView};
pub use statuses::again;
