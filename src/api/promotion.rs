//! The kinds of `tidegate.io/v1alpha1` that move whole commits through stages.

use k8s_openapi::ByteString;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AnyMap, CheckResult, GateStatus, Signature, is_default};

/// All the Bundles of one commit, as they were read. The controller writes it once.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "tidegate.io", version = "v1alpha1", kind = "SourceRevision", category = "fleet")]
#[kube(derive = "Default", derive = "PartialEq")]
#[kube(namespaced, doc = "One commit of a GitRepo, kept so that stages can run it with no git server.")]
#[kube(printcolumn(name = "GitRepo", type_ = "string", json_path = ".spec.gitRepo"))]
#[kube(printcolumn(name = "Commit", type_ = "string", json_path = ".spec.commit"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[serde(rename_all = "camelCase")]
pub struct SourceRevisionSpec {
    /// The GitRepo, or `helmop.` and the name of a HelmOp.
    pub git_repo: String,
    /// The commit.
    pub commit: String,
    /// The chart's version, or the artifact's tag.
    pub version: String,
    /// The first line of the commit's message.
    pub subject: String,
    /// The name of the commit's author.
    pub author: String,
    /// Up to 20 commits before it, nearest first.
    pub ancestors: Vec<String>,
    /// When it was read. That orders the revisions of a GitRepo.
    pub read_at: String,
    /// Someone asked for this commit by name, and it was not the head of the GitRepo's branch.
    pub hotfix: bool,
    /// The GitRepo had no stages, so every cluster got it.
    pub without_stages: bool,
    /// Why a part of the commit could not be read. It then goes no further than the first stage.
    pub error: String,
    /// The Bundles that are neither in it nor known to be gone, because of that error.
    pub unread_bundles: Vec<String>,
    /// The fields of the GitRepo that have shaped its Bundles. A hotfix is read with those of its stage.
    pub settings: Option<AnyMap>,
    /// The signature of the commit or of its tag. It is checked again when the listed keys change or expire.
    pub signature: Option<Signature>,
    /// Gzipped JSON: the Bundles, whose files and values are in Secrets and Contents.
    #[schemars(with = "String", extend("format" = "byte"))]
    pub bundles: ByteString,
    /// A hash of that JSON.
    pub digest: String,
}

/// Which SourceRevision each stage and each pinned cluster runs. Only the controller writes it.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "tidegate.io", version = "v1alpha1", kind = "Assignment", category = "fleet")]
#[kube(derive = "Default", derive = "PartialEq")]
#[kube(namespaced, doc = "Which commit runs where, for the GitRepo of the same name.")]
#[serde(rename_all = "camelCase")]
pub struct AssignmentSpec {
    /// The stages. A GitRepo with none has the stage `all` here from a rollback until it follows its branch again.
    pub stages: Vec<StageAssignment>,
    /// The pinned clusters.
    pub pins: Vec<Pin>,
    /// The latest 20 requests of each stage, newest first.
    pub requests: Vec<HandledRequest>,
}

/// One stage's revision, and how far it has come.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StageAssignment {
    /// The stage's name.
    pub name: String,
    /// A hash of how it picks its clusters. This entry stays with those if stages exchange their names.
    pub criteria: String,
    /// What it runs.
    pub assigned: Option<AssignedRevision>,
    /// Someone has rolled it back, so it takes no commit until the next promotion by hand.
    pub held: bool,
    /// A commit that someone has promoted, and that the stage has yet to take.
    pub approved_commit: String,
    /// The SourceRevision of that commit which they were shown.
    pub approved_revision: String,
    /// When they did.
    pub approved_at: String,
    /// The state of its gate.
    pub gate: GateStatus,
    /// When its soak ended. The agents confirm that for each deployment that has changed.
    pub confirmation_request: String,
    /// The `since` of the latest revision that passed. A deployment with a later stamp has changed.
    pub passed_since: String,
    /// Since when a newer commit has waited, while nothing moved in the stage.
    pub idle_since: String,
    /// How many commits in a row gave way to a possible fix before they were Ready.
    pub superseded: i64,
    /// How often someone has run `tidegate retry`.
    pub retries: i64,
    /// What it runs and the 20 revisions before, newest first.
    pub history: Vec<StageHistoryEntry>,
}

/// The SourceRevision that some clusters are to run.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AssignedRevision {
    /// Its name.
    pub revision: String,
    /// Its commit.
    pub commit: String,
    /// The time for the deployments' stamps: when the commit was read, or when someone asked for it.
    pub since: String,
    /// It came by a rollback, so it waits for no gate, budget or window.
    pub rollback: bool,
    /// How its Bundles relate to those of the revision before.
    pub renames: Vec<BundleRename>,
}

/// What one Bundle takes over from others.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BundleRename {
    /// The Bundle.
    pub bundle: String,
    /// The Bundles that are gone, and whose objects it has.
    pub replaces: Vec<String>,
    /// Those that had its chart under other release names.
    pub renamed_from: Vec<String>,
    /// The objects that have moved into it, as `bundle/Kind/name`.
    pub moved_in: Vec<String>,
}

/// One revision that a stage has had.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StageHistoryEntry {
    /// The SourceRevision.
    pub revision: String,
    /// Its commit.
    pub commit: String,
    /// When the stage took it.
    pub started_at: String,
    /// What became of it.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub outcome: StageOutcome,
    /// Why it failed.
    pub cause: String,
    /// Up to 100 clusters that were not Ready on it, or had failed a check, when it failed.
    pub failed_clusters: Vec<String>,
    /// Up to five results of the gate's checks, worst first.
    pub checks: Vec<CheckResult>,
}

/// What became of a revision in one stage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum StageOutcome {
    /// It has yet to pass the gate.
    #[default]
    Progressing,
    /// The next stage may have it.
    Passed,
    /// It failed the gate, or a bundle's rollout halted.
    Failed,
    /// A later one came before it had passed.
    Superseded,
    /// Someone has rolled the stage back from it.
    RolledBack,
}

/// A cluster that runs one revision, whatever its stage does.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pin {
    /// The cluster, as `namespace/name`.
    pub cluster: String,
    /// What it runs.
    pub assigned: AssignedRevision,
}

/// A request that the controller has carried out or refused.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HandledRequest {
    /// The stage whose Promotion had it.
    pub stage: String,
    /// The request, as it was written.
    pub request: PromotionSpec,
    /// The commit that it turned out to mean.
    pub commit: String,
    /// When it was made.
    pub time: String,
    /// The API server has checked `requestedBy`.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub verified: bool,
    /// Why it was refused.
    pub refusal: String,
}

/// The latest request for one stage. The controller creates it empty, as `GITREPO.STAGE`.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "tidegate.io", version = "v1alpha1", kind = "Promotion", category = "fleet")]
#[kube(derive = "Default", derive = "PartialEq")]
#[kube(
    namespaced,
    doc = "Asks for a change to one stage. The right to patch it is the right to promote to that stage."
)]
#[kube(printcolumn(name = "Action", type_ = "string", json_path = ".spec.action"))]
#[kube(printcolumn(name = "Commit", type_ = "string", json_path = ".spec.commit"))]
#[kube(printcolumn(name = "By", type_ = "string", json_path = ".spec.requestedBy"))]
#[serde(rename_all = "camelCase")]
pub struct PromotionSpec {
    /// What to do.
    pub action: Option<PromotionAction>,
    /// The commit, or at least 7 of its digits, or a version. It defaults as the command of the same name does, except for `Pin`.
    #[schemars(length(max = 128))]
    pub commit: String,
    /// Which SourceRevision of that commit. There are several after an edit of the GitRepo.
    #[schemars(length(max = 253))]
    pub revision: String,
    /// With `Promote`: do not wait for the stage before, and take any commit of the remote. With `Rollback` it only records `--now`.
    pub now: bool,
    /// With `Pin` and `Unpin`: the cluster, as `namespace/name`.
    #[schemars(length(max = 317))]
    pub cluster: String,
    /// Why.
    #[schemars(length(max = 500))]
    pub reason: String,
    /// The user who writes this, as `kubectl auth whoami` shows it. Without `via`, the API server refuses any other name.
    #[schemars(length(max = 500))]
    pub requested_by: String,
    /// The account that writes this for that user, as the dashboard does. It needs the verb `vouch` on `audittrails`.
    #[schemars(length(max = 500))]
    pub via: String,
    /// Any text. Change it to make the same request again.
    #[schemars(length(max = 64))]
    pub id: String,
}

/// What a Promotion asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PromotionAction {
    /// Let the stage take a commit.
    Promote,
    /// Return the stage to a commit, and hold it there.
    Rollback,
    /// Try the commit that failed in the stage again.
    Retry,
    /// Hold one of the stage's clusters at a commit.
    Pin,
    /// Let it follow its stage again.
    Unpin,
    /// Only read a commit from the remote, so that it can be previewed.
    Fetch,
}

impl SourceRevision {
    /// Why the GitRepo's `verify` refuses it now, if it does.
    pub fn unverified(&self) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(crate::labels::UNVERIFIED).map(String::as_str)
    }
}
