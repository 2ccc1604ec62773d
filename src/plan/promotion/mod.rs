//! Decides which commit each stage of a GitRepo runs.
//!
//! [`plan`] only changes the Assignment. The Bundle's planner then rolls the commit out within the stage, and reports
//! back through `progress`.
//!
//! | To find | Look in |
//! |---|---|
//! | When a stage takes a commit | `planner`, and `eligible` for which one |
//! | When a commit has passed or failed | `verdict` |
//! | What the earlier stages have passed without trying it | `untried` |
//! | What `promote`, `rollback`, `pin` and `retry` do | `requests` |
//! | Which clusters are in a stage, and which Bundles they get | `layout` |
//! | What a cluster runs while a change waits for it | `running` |
//! | What a renamed GitRepo starts with | `inherit` |
//! | How the plans of a Bundle's stages become one status | `merge` |
//!
//! Its tests need the real snapshots, and are in `src/runtime/snapshot/simulation`.

mod eligible;
mod events;
mod inherit;
mod layout;
mod merge;
mod planner;
mod progress;
pub mod renames;
mod requests;
mod revisions;
mod running;
mod stage_names;
mod status;
mod succession;
mod untried;
mod verdict;

pub use eligible::Pipeline;
pub use events::events;
pub use inherit::Rename;
pub use layout::{Commit, Layout, Runs, Stage};
pub use merge::{StagePlan, StagePlans};
pub use planner::{PromotionPlan, Wanted, plan};
pub use progress::{Progress, PromotionState};
pub use requests::{Effect, Refusal, Request, decide};
pub use revisions::Revisions;
pub use running::{Deployed, Version, Versions};
pub use status::{Description, describe};
