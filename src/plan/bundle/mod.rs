//! Decides what a Bundle's deployments should be on each cluster, and what to report of them.
//!
//! [`plan`] turns a [`BundleSnapshot`] into a [`BundlePlan`]. The controller carries the plan out, and `tidegate why`,
//! `wait` and `ui` explain it.
//!
//! A targeted cluster goes through `candidate` (what the rollout planner sees), `holds` (what keeps it waiting) and
//! `next` (its new deployment). A cluster that is no longer targeted goes through `removal` (whether it may
//! lose the bundle) and `leaver` (when). `revisions` says which revision each change belongs to.
//!
//! A Bundle whose GitRepo has stages is planned once for each stage, as that stage's commit has it. `stage` has the
//! rules that then apply, and `standing` tells the promotion planner how far each cluster is.

mod candidate;
mod checks;
mod context;
mod copies;
mod dependencies;
mod deployment;
mod desired;
#[cfg(test)]
mod fixture;
mod held;
mod holds;
mod joining;
mod labels;
mod leaver;
mod next;
mod notices;
mod output;
mod planner;
mod proof;
mod recent_removals;
mod refusal;
mod removal;
mod removal_states;
#[cfg(test)]
mod removal_tests;
mod report;
mod revisions;
mod siblings;
#[cfg(test)]
mod simulation;
mod snapshot;
mod stage;
mod standing;
mod state;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod volume_tests;

pub use checks::HubCheck;
pub use copies::ids_with_copies;
pub use dependencies::Dependencies;
pub use deployment::Deployment;
pub use desired::{Desired, DesiredDeployment, Objects, ResolveError, Resolved, StoredVariant, Target, Windows};
pub use held::hold_all;
pub use joining::models;
pub use output::{BundlePlan, ClusterPlan, Write};
pub use planner::{plan, plan_within};
pub use recent_removals::{RecentRemovals, StoredRemovals};
pub use report::{BundleReport, STAGE_VERSION, StageReport, Standing, Version};
pub use siblings::Siblings;
pub use snapshot::{BundleSnapshot, ClusterState, Earlier, Head, Intent, Predecessor, Rotated};
pub use stage::StageContext;
