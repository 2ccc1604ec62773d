//! GitRepo: a repository to watch, and the clusters that its bundles are for.

use k8s_openapi::ByteString;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    CorrectDrift, Decryption, HealthCheckExpr, Matcher, RolloutStrategy, SourceStatus, Stage, Verify, is_default,
};

/// What to read from a repository, and where to deploy it.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "fleet.cattle.io", version = "v1alpha1", kind = "GitRepo", category = "fleet")]
#[kube(derive = "Default", derive = "PartialEq")]
#[kube(namespaced, status = "SourceStatus", doc = "A git repository whose folders become Bundles.")]
#[kube(printcolumn(name = "Repo", type_ = "string", json_path = ".spec.repo"))]
#[kube(printcolumn(name = "Commit", type_ = "string", json_path = ".status.commit"))]
#[kube(printcolumn(name = "Ready", type_ = "string", json_path = ".status.display.readyBundleDeployments"))]
#[kube(printcolumn(name = "State", type_ = "string", json_path = ".status.display.state"))]
#[kube(printcolumn(name = "Status", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].message"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[serde(rename_all = "camelCase")]
pub struct GitRepoSpec {
    /// The URL of a git repository, or `oci://HOST/PATH` for one that was pushed as an OCI artifact.
    #[serde_with(skip_apply)]
    pub repo: String,
    /// The branch to follow. Defaults to the remote's default branch.
    pub branch: String,
    /// A tag or a full commit ID. Wins over `branch`. For an artifact: a tag, a digest or a range of versions, and by default `latest`.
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
    /// The Secret with the credentials. For git, it defaults to `gitcredential`, if that exists.
    pub client_secret_name: String,
    /// Decrypt the files that SOPS has encrypted. Unset, a bundle that needs such a file is an error.
    pub decryption: Option<Decryption>,
    /// Deploy only a commit, a tag or an artifact that a listed key has signed.
    pub verify: Option<Verify>,
    /// PEM certificates to trust for the server.
    #[schemars(with = "String", extend("format" = "byte"))]
    pub ca_bundle: ByteString,
    /// Do not verify the server's certificate.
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
