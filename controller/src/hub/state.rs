//! The latest outcomes of the source and Cluster reconcilers, kept in memory. Statuses are computed from these and
//! from the status index.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::{Mutex, RwLock};
use tidegate_api::AuditEntry;
use tidegate_model::status::conditions::Verdict;
use tidegate_model::{Diagnostic, Key};
use tidegate_plan::bundle::Version;
use tidegate_plan::promotion::Wanted;

/// The latest attempt to read a GitRepo or a HelmOp.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    pub version: Version,
    /// Why the spec cannot be acted on.
    pub refusal: Option<String>,
    /// Why the remote could not be asked or fetched.
    pub fetch_error: Option<String>,
    /// With `spec.verify`, who has signed `polling_commit`, or why that is refused.
    pub verified: Option<Verdict>,
    /// Why some folders are not at `commit`.
    pub sync_error: Option<String>,
    pub warnings: Vec<String>,
    pub commit: String,
    /// That of the chart or the artifact that `commit` stands for.
    pub package_version: String,
    pub digest: String,
    pub ancestors: Vec<String>,
    /// Those of `commit` and `ancestors` in which a folder could not be read, or that were broken when the next came.
    pub broken_commits: Vec<String>,
    /// The git commit from which the artifact at `commit` was made.
    pub made_from: Option<String>,
    pub polling_commit: String,
    pub force_sync_generation: i64,
}

/// The latest attempt to give a Cluster its namespace and accounts.
#[derive(Clone, Debug, PartialEq)]
pub struct Provision {
    pub cluster_uid: Option<String>,
    /// The UID of the namespace, or the error.
    pub outcome: Result<String, Diagnostic>,
    /// Its Lease has been deleted since.
    pub is_damaged: bool,
}

/// The latest attempt to install a Cluster's agent.
#[derive(Clone, Default)]
pub struct Install {
    pub cluster_uid: Option<String>,
    /// The hash of the settings of the last one that worked.
    pub inputs: String,
    pub at: Option<tokio::time::Instant>,
    pub error: Option<String>,
}

#[derive(Default)]
pub struct ControllerState {
    /// The Bundles that wait for another of their source.
    pub awaiting_siblings: Mutex<BTreeSet<Key>>,
    /// The Bundles that wait for a ClusterGroup's `maxDisrupted`.
    pub awaiting_budget: Mutex<BTreeSet<Key>>,
    /// Held from the reading of those budgets until the deployments that use them are written.
    pub disrupting: tokio::sync::Mutex<()>,
    /// This shard may need the deployments of a namespace that it has left out.
    pub scope_changed: tokio::sync::Notify,
    /// Held while Bundles are written, so that two GitRepos cannot both find a name free.
    pub publishing: tokio::sync::Mutex<()>,
    /// By GitRepo, the commits that people have asked for by name, each with the error if it could not be read.
    pub fetches: Mutex<BTreeMap<Key, BTreeMap<Wanted, Option<String>>>>,
    /// Held while a Cluster is counted and created, so that two requests of one agent cannot both find it absent.
    pub admitting: tokio::sync::Mutex<()>,
    /// By namespace, the edits without `tidegate` that its AuditTrail is to take.
    pub edits: Mutex<BTreeMap<String, Vec<AuditEntry>>>,
    pub readings: RwLock<BTreeMap<Key, Reading>>,
    pub installs: RwLock<BTreeMap<Key, Install>>,
    pub provisions: RwLock<BTreeMap<Key, Provision>>,
}
