//! The types that record how far a rollout has come, and what people have asked of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CheckResult, Options, Partition, is_default};

/// The state of the current revision's rollout, and the history of revisions.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutStatus {
    /// Names the inputs that last changed what some cluster should run.
    pub revision: String,
    /// The hash of the latest inputs, which may have changed nothing.
    pub inputs: String,
    /// They came after the revision, and an error or an old agent hides what they change for some cluster.
    pub has_hidden_inputs: bool,
    /// Set until the revision is staged on all its clusters. A change that is found meanwhile is part of it.
    pub staging: Option<Origin>,
    /// The gates that the rollout has reached.
    pub gates: Vec<GateStatus>,
    /// The gates and health rules that are in force. Weaker ones replace them only once a revision has passed them.
    pub rules: GateRules,
    /// While the Bundle has weaker rules, or a waiting cluster has moved ahead of a gate: a hash of that change.
    pub loosened: String,
    /// The state of the gates in `rules`, while the Bundle has weaker ones.
    pub earlier_gates: Vec<GateStatus>,
    /// The approvals that the revision lacks, in the order in which it needs them.
    pub missing_approvals: Vec<MissingApproval>,
    /// The clusters that have failed, up to 100.
    pub failed: Vec<String>,
    /// Why no further cluster gets this revision.
    pub halted: String,
    /// The clusters that got it return to their last Ready deployment.
    pub rolled_back: bool,
    /// Every cluster that could be reached has been Ready on it. Later failures do not count against the revision.
    pub complete: bool,
    /// It is complete, has halted or is the first, and no cluster that got it has a Ready deployment to return to.
    pub irreversible: bool,
    /// How often `tidegate retry` has started it again.
    #[schemars(range(max = u32::MAX))]
    pub retries: u32,
    /// How often `tidegate retry` has run, for any revision.
    #[schemars(range(max = u32::MAX))]
    pub attempt: u32,
    /// How many clusters do not get their newest deployment, because a rollback has refused it.
    pub refused: i64,
    /// The clusters that a rollout has removed the bundle from, and what a rollback gives back to them.
    pub removed: Vec<RemovedFrom>,
    /// The latest ten revisions, newest first.
    pub history: Vec<HistoryEntry>,
}

impl RolloutStatus {
    /// The entry of `revision`. Newer entries are changes that came from Clusters.
    pub fn current(&self) -> Option<&HistoryEntry> {
        self.history.iter().find(|entry| entry.clusters.is_empty())
    }
}

/// What started a revision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Origin {
    /// The Bundle, or a ConfigMap that it copies.
    Bundle,
    /// A ClusterGroup, a BundleNamespaceMapping or a tenant's rules.
    Hub,
}

/// What judges a revision.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GateRules {
    /// The partitions, if any has a gate or needs approval.
    pub partitions: Vec<Partition>,
    /// A hash of each entry of `ignore.conditions`, with the target that it is for.
    pub ignored_conditions: Vec<String>,
    /// A hash of all `healthCheckExprs`, with the targets that they are for. Empty if there are none.
    pub health_rules: String,
    /// A stage's gate judges the revision too.
    pub in_stage: bool,
}

impl GateRules {
    /// Whether anything judges a revision.
    pub fn has_gates(&self) -> bool {
        self.in_stage || !self.partitions.is_empty()
    }
}

/// An approval that `tidegate approve` can give.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MissingApproval {
    /// The name of the partition or gate.
    pub name: String,
    /// It is for `requireApproval`, and not for `gate.approval`.
    pub to_start: bool,
}

/// Clusters from which the same deployment was removed.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RemovedFrom {
    /// The revision that removed it.
    pub revision: String,
    /// The clusters, as `namespace/name`.
    pub clusters: Vec<String>,
    /// What they ran. Unset if another Bundle has replaced this one there.
    pub last_ready: Option<LastReady>,
}

/// The state of one gate.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GateStatus {
    /// The partition's name.
    pub name: String,
    /// The cluster that stands in for the partition, as the revision changes none of its own.
    pub cluster: String,
    /// Since when enough of its clusters have been Ready.
    pub ready_since: String,
    /// Their agents have confirmed that they were Ready for the whole soak, and its checks have passed.
    pub soaked: bool,
    /// When its checks began.
    pub checks_since: String,
    /// When the soak ended, while its checks have yet to pass after that.
    pub soak_ended_at: String,
    /// A hash of the checks that have passed.
    pub passed_checks: String,
    /// Up to 100 results of its checks, worst first.
    pub checks: Vec<CheckResult>,
    /// The clusters for which its checks do not run now, as they are not Ready.
    pub unchecked: Vec<String>,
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
    /// The hash of the latest inputs that it stands for.
    pub inputs: String,
    /// If it came from the labels or values of Clusters: up to ten of those.
    pub clusters: Vec<String>,
    /// When its rollout began.
    pub started_at: String,
    /// `Progressing`, `Complete`, `Halted`, `RolledBack` or `Superseded`.
    pub outcome: String,
    /// How many clusters have been Ready on it.
    pub ready: i64,
    /// How many clusters it is for.
    pub desired_ready: i64,
    /// It came from Clusters, and one of them waits for `requireApproval`.
    pub awaits_approval: bool,
    /// Why it last halted or was rolled back.
    pub cause: String,
    /// The partitions whose gates it has not passed. Their clusters are never rolled back to it.
    pub closed_gates: Vec<String>,
    /// Up to five results of its gates' checks, worst first.
    pub checks: Vec<CheckResult>,
}

/// The values of a history entry's `outcome`.
pub mod outcome {
    /// Some cluster has yet to be Ready on it.
    pub const PROGRESSING: &str = "Progressing";
    /// Every cluster that could be reached has been Ready on it.
    pub const COMPLETE: &str = "Complete";
    /// No further cluster gets it.
    pub const HALTED: &str = "Halted";
    /// The clusters that got it return to what they ran before.
    pub const ROLLED_BACK: &str = "RolledBack";
    /// A later change came before it was complete.
    pub const SUPERSEDED: &str = "Superseded";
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
    /// The clusters that go past gates and windows, as `namespace/name`; `*` is all. With `@REVISION` after it, a
    /// cluster's own change does.
    pub now: Vec<String>,
    /// Roll the revision back.
    pub rollback: bool,
    /// The revisions that came from Clusters and are approved.
    pub approved_changes: Vec<String>,
    /// The revisions that came from Clusters and are to be rolled back.
    pub rolled_back_changes: Vec<String>,
    /// The value of `status.rollout.loosened` that is approved.
    pub loosened: String,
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
    /// The commit that brought it.
    pub commit: String,
    /// See the deployment's `spec.templates`.
    pub templates: String,
    /// How many objects it had.
    pub objects: i64,
}

/// A change to one deployment that came from its Cluster's labels or values.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterChange {
    /// Its entry in the Bundle's history.
    pub revision: String,
    /// What a rollback of this change returns to.
    pub previous: Option<LastReady>,
}

/// What a rollback has taken from a cluster, or kept from it. The cluster does not get that until `tidegate retry`.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Refused {
    /// Up to five deployment IDs, newest first.
    #[serde(rename = "deploymentIDs")]
    pub deployment_ids: Vec<String>,
    /// The bundle's removal.
    pub removal: bool,
    /// The Bundle's `status.rollout.attempt` at that time. A later attempt ends the refusal.
    #[schemars(range(max = u32::MAX))]
    pub attempt: u32,
}
