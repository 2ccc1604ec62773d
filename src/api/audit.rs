//! AuditTrail: who has steered what in a namespace.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::is_default;

/// The latest actions of people in one namespace. Only the controller writes it, under the name `tidegate`.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "tidegate.io", version = "v1alpha1", kind = "AuditTrail", category = "fleet")]
#[kube(derive = "Default", derive = "PartialEq")]
#[kube(namespaced, doc = "Who has approved, promoted, paused, pinned, retried or rolled back what.")]
#[serde(rename_all = "camelCase")]
pub struct AuditTrailSpec {
    /// Oldest first. Up to 1,000, within 500,000 bytes.
    pub entries: Vec<AuditEntry>,
    /// The time of the newest entry that had to go.
    pub dropped_until: String,
}

/// One action of one person.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditEntry {
    /// Counts the entries of its namespace from 1.
    pub sequence: i64,
    /// Names the request.
    pub id: String,
    /// When it was made.
    pub time: String,
    /// Who made it. Empty for an edit that was made without `tidegate`.
    pub user: String,
    /// The account that made it for that user, as the dashboard does.
    pub via: String,
    /// The API server has checked that name, or that the account may vouch for it.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub verified: bool,
    /// What was asked for.
    pub action: Option<AuditAction>,
    /// The kind that it was asked of.
    pub kind: String,
    /// Up to 50 objects of that kind.
    pub names: Vec<String>,
    /// Their GitRepo, or `helmop.` and the name of their HelmOp.
    pub git_repo: String,
    /// The stage.
    pub stage: String,
    /// The commit.
    pub commit: String,
    /// What it does.
    pub detail: String,
    /// Why, from `--reason`.
    pub reason: String,
    /// Why the controller refused it.
    pub refusal: String,
}

/// What a person has asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum AuditAction {
    /// `tidegate approve`.
    Approve,
    /// `tidegate promote`.
    Promote,
    /// `tidegate pause`.
    Pause,
    /// `tidegate resume`.
    Resume,
    /// `tidegate pin`.
    Pin,
    /// `tidegate unpin`.
    Unpin,
    /// `tidegate retry`.
    Retry,
    /// `tidegate rollback`.
    Rollback,
    /// An edit by hand of the annotations that those commands write.
    Edit,
}
