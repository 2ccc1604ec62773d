//! The types that pace a rollout.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Check, Matcher, is_default};

/// How fast a change spreads.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutStrategy {
    /// How many clusters may be unavailable at once: a number or a percentage. Defaults to 100%.
    #[schemars(extend("minimum" = 0, "maximum" = i32::MAX))]
    pub max_unavailable: Option<IntOrString>,
    /// How many partitions may be unavailable before the later ones wait: a number or a percentage. Defaults to 0.
    #[schemars(extend("minimum" = 0, "maximum" = i32::MAX))]
    pub max_unavailable_partitions: Option<IntOrString>,
    /// The size of automatic partitions: a number or a percentage. Defaults to 25%; 0 turns them off.
    #[schemars(extend("minimum" = 0, "maximum" = i32::MAX))]
    pub auto_partition_size: Option<IntOrString>,
    /// The number of clusters from which they are partitioned automatically. Defaults to 200.
    pub auto_partition_threshold: Option<i64>,
    /// How many deployments one reconcile may create. Defaults to 50, or a tenth of the clusters if that is more.
    pub max_new: Option<i64>,
    /// Sets of clusters that get a change one after another. A cluster in none of them gets nothing.
    pub partitions: Vec<Partition>,
    /// How long a cluster may take to be Ready. Defaults to 10m, or to the Helm timeout if that is longer.
    pub progress_deadline: String,
    /// What a failed cluster leads to. Unset, a gate halts, and elsewhere only `maxUnavailable` counts.
    pub on_failure: Option<OnFailure>,
    /// What becomes of a cluster that is offline when its turn comes. Defaults to Skip.
    pub offline: Option<OfflinePolicy>,
    /// How many deployments may be removed within 10 minutes without `tidegate approve`: this bundle from that many
    /// clusters, or that many bundles from one cluster. Defaults to 10.
    pub removal_limit: Option<u16>,
}

/// What a failed cluster leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnFailure {
    /// No further cluster gets the revision.
    Halt,
    /// The same, and those that have it return to their last Ready deployment.
    Rollback,
}

/// What becomes of a cluster that is offline when its turn comes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OfflinePolicy {
    /// It uses no budget, and catches up when it returns.
    Skip,
    /// It is promoted like any other, and uses budget until it returns.
    Wait,
}

/// A set of clusters that get a change together.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Partition {
    /// The clusters.
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub matcher: Matcher,
    /// How many of them may be unavailable at once, and unfinished when the next partition starts: a number or a
    /// percentage. 0 means one at a time. Unset here and in the strategy, all go at once, and all must finish.
    #[schemars(extend("minimum" = 0, "maximum" = i32::MAX))]
    pub max_unavailable: Option<IntOrString>,
    /// What must hold before any later partition starts. `{}` waits for all its clusters to be Ready.
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub gate: Option<Gate>,
    /// Someone must run `tidegate approve` before a revision starts on this partition.
    pub require_approval: bool,
}

impl Partition {
    /// What status calls the partition at this index.
    pub fn name(&self, index: usize) -> String {
        if self.matcher.name.is_empty() { format!("Partition {index}") } else { self.matcher.name.clone() }
    }
}

/// What must hold before any later partition starts.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Gate {
    /// How long the clusters must have stayed Ready, such as `30m`.
    pub soak: String,
    /// Someone must run `tidegate approve` before the next partition starts. The last partition cannot have it.
    pub approval: bool,
    /// How many of the clusters need not be Ready, or pass the checks.
    #[schemars(range(max = u32::MAX))]
    pub max_failures: u32,
    /// Prometheus queries and HTTP calls that must pass for each cluster.
    pub checks: Vec<Check>,
}
