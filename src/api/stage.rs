//! The stages of a GitRepo, and what its status and those of its Bundles say of them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ClusterSet, Gate, HeldRemovals, Matcher, OutdatedAgents, RolloutStatus, is_default};

/// The clusters that run one commit together, such as dev or production.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stage {
    /// Its name and its clusters.
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub matcher: Matcher,
    /// What a commit must pass here before the next stage may have it. Defaults to `{}`: all clusters are Ready.
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub gate: Option<Gate>,
    /// It takes a commit only after `tidegate promote`.
    pub require_approval: bool,
}

/// Which commit one stage has, and what it waits for.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StageStatus {
    /// The stage's name.
    pub name: String,
    /// The commit that its clusters are to run. Empty until the first one reaches it.
    pub commit: String,
    /// How far that commit has come here.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub state: StageState,
    /// Why it is in that state.
    pub message: String,
    /// The clusters on which all bundles are Ready on the commit.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub ready_clusters: i64,
    /// The clusters that any bundle is for, without those that are pinned.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub desired_ready_clusters: i64,
    /// When a running soak ends.
    pub soak_until: String,
    /// It was rolled back, and takes no commit until `tidegate promote`.
    pub held: bool,
    /// The commit that it is to take next.
    pub next_commit: String,
    /// What that commit waits for.
    pub waits_for: Option<StageWait>,
}

/// How far a stage's commit has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum StageState {
    /// No commit has reached the stage.
    #[default]
    Pending,
    /// Some cluster is not Ready on it.
    Progressing,
    /// Its clusters are Ready, and must stay so for the soak.
    Soaking,
    /// It has passed the stage's gate, and the clusters are Ready.
    Passed,
    /// It goes no further.
    Failed,
}

/// What keeps a commit out of a stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum StageWait {
    /// It has yet to pass the stage before, or that stage is no longer Ready on it.
    PreviousStage,
    /// Someone must run `tidegate promote`.
    Approval,
    /// The stage is still rolling out or soaking its present commit.
    PresentCommit,
}

/// A cluster that `tidegate pin` holds at one commit.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PinStatus {
    /// The cluster, as `namespace/name`.
    pub cluster: String,
    /// The commit.
    pub commit: String,
}

/// A Bundle's rollout within one stage, or on one pinned cluster. The fields mean what they do in the Bundle's status.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StageRollout {
    /// The stage's name. For a pin, `pin.` and a hash of the cluster's name.
    pub name: String,
    /// The state of the current revision's rollout, and the history of revisions, with the fields of `status.rollout`.
    #[schemars(schema_with = "as_status_rollout")]
    pub rollout: RolloutStatus,
    /// The clusters for which the hub cannot work out the newest revision.
    pub unrendered: ClusterSet,
    /// The clusters that are held back because their agents cannot read the newest revision.
    pub outdated_agents: OutdatedAgents,
    /// The deletions that wait for `tidegate approve`.
    pub held_removals: HeldRemovals,
    /// A hash of the Bundle's spec in the commit that this describes.
    pub observed_spec: i64,
    /// How many of the stage's retries have been carried out.
    pub stage_retries: i64,
}

/// The schema is that of `status.rollout`. A second copy would make the CRD a third larger.
fn as_status_rollout(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}
