//! The types that pace a rollout, and that record how far it has come.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Matcher, Options, is_default};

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
    /// How many of the clusters need not be Ready.
    #[schemars(range(max = u32::MAX))]
    pub max_failures: u32,
}

/// The state of the current revision's rollout, and the history of revisions.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutStatus {
    /// Names the inputs that last changed what some cluster should run.
    pub revision: String,
    /// The hash of the latest inputs, which may have changed nothing.
    pub inputs: String,
    /// The gates that the rollout has reached.
    pub gates: Vec<GateStatus>,
    /// The partitions with `requireApproval` that the revision is to change, and that have no approval yet.
    pub unapproved: Vec<String>,
    /// The clusters that have failed, up to 100.
    pub failed: Vec<String>,
    /// Why no further cluster gets this revision.
    pub halted: String,
    /// The clusters that got it return to their last Ready deployment.
    pub rolled_back: bool,
    /// Every cluster that could be reached has been Ready on it. Later failures do not count against the revision.
    pub complete: bool,
    /// It is complete or has halted, and no cluster that got it has a Ready deployment to return to.
    pub irreversible: bool,
    /// How often `tidegate retry` has started it again.
    #[schemars(range(max = u32::MAX))]
    pub retries: u32,
    /// The latest ten revisions, newest first.
    pub history: Vec<HistoryEntry>,
}

/// The state of one gate.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GateStatus {
    /// The partition's name.
    pub name: String,
    /// Since when enough of its clusters have been Ready.
    pub ready_since: String,
    /// Their agents have confirmed that they were Ready for the whole soak.
    pub soaked: bool,
    /// The gate has opened, and stays open for this revision.
    pub passed: bool,
}

/// One revision of a Bundle.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HistoryEntry {
    /// The revision.
    pub revision: String,
    /// The commit that brought it.
    pub commit: String,
    /// When its rollout began.
    pub started_at: String,
    /// `Progressing`, `Complete`, `Halted`, `RolledBack` or `Superseded`.
    pub outcome: String,
    /// Why it last halted or was rolled back.
    pub cause: String,
    /// The partitions whose gates it has not passed. Their clusters are never rolled back to it.
    pub closed_gates: Vec<String>,
}

/// What people have asked of one revision's rollout. It is the JSON in a Bundle's annotation `tidegate.io/requests`.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Requests {
    /// The revision. For any other, none of this counts.
    pub revision: String,
    /// The partitions whose gates are approved.
    pub approved: Vec<String>,
    /// The partitions with `requireApproval` that may start.
    pub may_start: Vec<String>,
    /// The clusters that go past gates and windows, as `namespace/name`; `*` is all.
    pub now: Vec<String>,
    /// Roll the revision back.
    pub rollback: bool,
    /// Start the rollout again, if this is more than its own `retries`.
    pub retries: u32,
}

/// A deployment that was Ready, and that a rollback returns to.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LastReady {
    /// Its ID.
    #[serde(rename = "deploymentID")]
    pub deployment_id: String,
    /// Its options.
    pub options: Options,
}
