//! Decides which clusters may move to their staged revision now, which have failed, and which are rolled back.
//!
//! [`plan`] is a pure function of the clusters, the strategy, the stored rollout status and the time. `order`
//! sorts the clusters into partitions, `barriers` says what each partition waits for, and `plan` walks them.
//! `cluster_changes` has the rules for a change that came from one Cluster, and `loosening` those for weaker gates.
//! `gate` and `checks` judge one gate, for a partition or for a stage.

mod barriers;
pub(crate) mod checks;
mod cluster_changes;
mod disruption;
mod failures;
pub(crate) mod gate;
mod hold;
mod loosening;
mod order;
mod output;
mod plan;
mod progress;
mod revision;
#[cfg(test)]
mod simulation;
mod strictest;
mod target;
#[cfg(test)]
mod tests;

pub(crate) use barriers::HEARTBEAT_POLL;
pub use disruption::{Disruption, GroupBudget};
pub use hold::{DependencyWait, DisruptionWait, Hold};
pub use loosening::review;
pub use output::{Count, FirstCluster, PartitionPlan, Plan, Step};
pub use plan::{plan, plan_within};
pub use revision::{RETIRED_INPUTS, advance, inputs_hash, origin, outcome, record_cluster_change, restart};
pub use strictest::strictest;
pub use target::{Evidence, Exemption, OwnChange, RolloutTarget};
