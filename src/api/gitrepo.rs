//! GitRepo: a repository to watch, and the clusters that its bundles are for.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Condition, CorrectDrift, Decryption, HealthCheckExpr, Matcher, PinStatus, ResourceCounts, ResourceKey,
    RolloutStrategy, Stage, StageStatus, Summary, Verify, is_default,
};

/// What to read from a repository, and where to deploy it.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "fleet.cattle.io", version = "v1alpha1", kind = "GitRepo", category = "fleet")]
#[kube(derive = "Default", derive = "PartialEq")]
#[kube(namespaced, status = "GitRepoStatus", doc = "A git repository whose folders become Bundles.")]
#[kube(printcolumn(name = "Repo", type_ = "string", json_path = ".spec.repo"))]
#[kube(printcolumn(name = "Commit", type_ = "string", json_path = ".status.commit"))]
#[kube(printcolumn(name = "Ready", type_ = "string", json_path = ".status.display.readyBundleDeployments"))]
#[kube(printcolumn(name = "State", type_ = "string", json_path = ".status.display.state"))]
#[kube(printcolumn(name = "Status", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].message"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[serde(rename_all = "camelCase")]
pub struct GitRepoSpec {
    /// The repository's URL.
    #[serde_with(skip_apply)]
    pub repo: String,
    /// The branch to follow. Defaults to the remote's default branch.
    pub branch: String,
    /// A tag or a full commit ID. Wins over `branch`.
    pub revision: String,
    /// The folders to search for bundles; globs are allowed. Defaults to the whole repository.
    pub paths: Vec<String>,
    /// The bundles, listed one by one. Wins over `paths`.
    pub bundles: Vec<BundlePath>,
    /// The clusters to deploy to. Defaults to the ClusterGroup `default`.
    pub targets: Vec<Matcher>,
    /// The namespace for all objects, whatever the repository says.
    pub target_namespace: String,
    /// The service account on the member to deploy as, whatever the repository says.
    pub service_account: String,
    /// The default for each field of a Bundle's `rolloutStrategy`.
    pub rollout_strategy: RolloutStrategy,
    /// Health rules for every bundle. A bundle's own rule for the same kind wins.
    pub health_check_exprs: Vec<HealthCheckExpr>,
    /// Sets of clusters that each run one whole commit, and take it from the one before. A cluster is in the first that
    /// matches it, and one in none keeps what it has.
    pub stages: Vec<Stage>,
    /// Pause every Bundle. Polling goes on.
    pub paused: bool,
    /// Change this number to deploy again with nothing else changed.
    pub force_sync_generation: i64,
    /// The time between polls, such as `90s` or `5m`. Defaults to `15s`.
    pub polling_interval: String,
    /// Look for a new commit only on a webhook, on `tidegate sync`, when this object changes or the controller starts.
    pub disable_polling: bool,
    /// The Secret that authenticates webhooks. Defaults to `gitjob-webhook` in `tidegate-system`.
    pub webhook_secret: String,
    /// The Secret with the git credentials. Defaults to `gitcredential`, if that exists.
    pub client_secret_name: String,
    /// Decrypt the files that SOPS has encrypted. Unset, a bundle that needs such a file is an error.
    pub decryption: Option<Decryption>,
    /// Deploy only a commit or a tag that a listed key has signed.
    pub verify: Option<Verify>,
    /// PEM certificates to trust for the git server.
    #[schemars(with = "String", extend("format" = "byte"))]
    pub ca_bundle: ByteString,
    /// Do not verify the git server's certificate.
    #[serde(rename = "insecureSkipTLSVerify")]
    pub insecure_skip_tls_verify: bool,
    /// The Secret with the credentials for chart repositories.
    pub helm_secret_name: String,
    /// The Secret with chart credentials for each path.
    pub helm_secret_name_for_paths: String,
    /// A regular expression for the chart repositories that may be sent those credentials. Unset, none is.
    #[serde(rename = "helmRepoURLRegex")]
    pub helm_repo_url_regex: String,
    /// Has no effect, as bundles are not stored in OCI registries.
    pub oci_registry_secret: String,
    /// Leave the objects on the member when a bundle is removed from it.
    pub keep_resources: bool,
    /// Delete a bundle's namespace when the bundle is removed.
    pub delete_namespace: bool,
    /// Whether and how drift is undone. When enabled, wins over the repository.
    pub correct_drift: Option<CorrectDrift>,
    /// Has no effect, as images are not scanned.
    pub image_scan_interval: String,
    /// Has no effect, as images are not scanned.
    pub image_scan_commit: ImageScanCommit,
}

/// One bundle of a repository.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BundlePath {
    /// The bundle's folder.
    pub base: String,
    /// A file within it to read in place of `fleet.yaml`.
    pub options: String,
}

/// The author and message of commits of scanned image tags.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImageScanCommit {
    /// The author's name.
    pub author_name: String,
    /// The author's address.
    pub author_email: String,
    /// The template of the message.
    pub message_template: String,
}

/// What was read from the repository, and how far it has come.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GitRepoStatus {
    /// `Ready`, `Reconciling`, `Stalled`, `Warning`, `Accepted`, `GitPolling`, `Synced` and, with `spec.verify`, `Verified`.
    pub conditions: Vec<Condition>,
    /// The latest commit that was read into Bundles. `Synced` names the folders that could not be read.
    pub commit: String,
    /// Up to 20 commits before `commit`, nearest first.
    pub ancestors: Vec<String>,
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
    pub resources: Vec<GitRepoResource>,
    /// Short texts for tables.
    pub display: GitRepoDisplay,
}

/// One object of a GitRepo, on all its clusters.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GitRepoResource {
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
pub struct GitRepoDisplay {
    /// Ready and wanted deployments, as `2/3`.
    pub ready_bundle_deployments: String,
    /// `GitUpdating`, `Stalled`, `NoTargets`, or the worst state of any deployment.
    pub state: String,
    /// Why it is not Ready.
    pub message: String,
    /// The message is about an error.
    pub error: bool,
}
