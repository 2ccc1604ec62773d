//! The stages of a GitRepo, and what its status says of them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CheckResult, Gate, Matcher, is_default};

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
    /// Up to five results of the gate's checks, worst first.
    pub checks: Vec<CheckResult>,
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
    /// Its clusters are Ready, and must stay so for the soak, and pass the checks.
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
