//! The status of a GitRepo or a HelmOp.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Condition, PinStatus, ResourceCounts, ResourceKey, StageStatus, Summary, is_default};

/// What was read from the source, and how far it has come.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceStatus {
    /// `Ready`, `Reconciling`, `Stalled`, `Warning`, `Accepted`, `GitPolling` (`Polled` on a HelmOp), `Synced` and, with `spec.verify`, `Verified`.
    pub conditions: Vec<Condition>,
    /// The latest commit that was read into Bundles. `Synced` names the folders that could not be read.
    pub commit: String,
    /// The chart's version, or the artifact's tag. `commit` is then a hash that stands for it.
    pub version: String,
    /// The digest of the chart's archive, or of the manifest in a registry.
    pub digest: String,
    /// Up to 20 commits before `commit`, nearest first.
    pub ancestors: Vec<String>,
    /// Those of `commit` and `ancestors` in which a folder could not be read, or rendered for no cluster.
    pub broken_commits: Vec<String>,
    /// Which commit each stage has. With no `spec.stages`, it lists the stage `all` while a rollback holds that.
    pub stages: Vec<StageStatus>,
    /// The pinned clusters.
    pub pins: Vec<PinStatus>,
    /// The latest commit that was seen on the remote.
    pub polling_commit: String,
    /// When a poll last found something new. Polls that find nothing write nothing.
    pub last_polling_triggered: String,
    /// The generation that this status describes.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub observed_generation: i64,
    /// The `forceSyncGeneration` that the Bundles were last given.
    pub update_generation: i64,
    /// Reading the repository is `InProgress`, `Current` or `Failed`.
    pub git_job_status: String,
    /// The deployments of all its Bundles, counted by state.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub summary: Summary,
    /// The clusters on which all of them are Ready.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub ready_clusters: i64,
    /// The clusters that any of them is for.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub desired_ready_clusters: i64,
    /// Their objects, counted by state.
    pub resource_counts: ResourceCounts,
    /// The same for each of up to 200 clusters, by `namespace/name`. Those that are not Ready come first.
    pub per_cluster_resource_counts: BTreeMap<String, ResourceCounts>,
    /// Up to 300 of those objects. Those that are not Ready come first.
    pub resources: Vec<SourceResource>,
    /// Short texts for tables.
    pub display: SourceDisplay,
}

/// One object of a source, on all its clusters.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceResource {
    /// The object.
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub key: ResourceKey,
    /// Its group and its kind in lower case, as `apps.deployment`.
    #[serde(rename = "type")]
    pub type_: String,
    /// Its namespace and name, as `shop/web`.
    pub id: String,
    /// Its worst state on any cluster.
    pub state: String,
    /// `perClusterState` was cut, or some cluster has more that is wrong than its report names.
    pub incomplete_state: bool,
    /// The clusters, by its state there.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub per_cluster_state: PerClusterState,
}

/// Clusters as `namespace/name`, by the state of one object there.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PerClusterState {
    /// It is healthy and unchanged.
    pub ready: Vec<String>,
    /// The cluster lacks the newest revision.
    pub wait_applied: Vec<String>,
    /// The cluster has nothing yet.
    pub pending: Vec<String>,
    /// Someone changed it.
    pub modified: Vec<String>,
    /// It is no longer wanted, and still there.
    pub orphaned: Vec<String>,
    /// It is wanted and absent.
    pub missing: Vec<String>,
    /// The cluster is offline, or its report does not say.
    pub unknown: Vec<String>,
    /// It is not healthy.
    pub not_ready: Vec<String>,
}

/// Short texts for tables.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceDisplay {
    /// Ready and wanted deployments, as `2/3`.
    pub ready_bundle_deployments: String,
    /// `GitUpdating`, `Stalled`, `NoTargets`, or the worst state of any deployment.
    pub state: String,
    /// Why it is not Ready.
    pub message: String,
    /// The message is about an error.
    pub error: bool,
}
