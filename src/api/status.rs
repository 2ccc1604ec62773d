//! The parts that the statuses of several kinds share.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::is_default;

/// The state of one deployment, ordered from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub enum State {
    /// Applied, healthy and unchanged.
    Ready,
    /// Applied, but an object is not healthy.
    NotReady,
    /// The cluster has nothing yet, and the rollout is holding it back.
    #[default]
    Pending,
    /// The cluster runs an older revision, and the rollout is holding it back.
    OutOfSync,
    /// Someone changed or deleted an object on the cluster.
    Modified,
    /// The cluster may apply a revision, and has not reported doing so.
    WaitApplied,
    /// The revision could not be rendered or applied.
    ErrApplied,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// One aspect of an object's state.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// Which aspect.
    #[serde(rename = "type")]
    pub type_: String,
    /// `True`, `False` or `Unknown`.
    pub status: String,
    /// The cause, as one word.
    pub reason: String,
    /// The cause, for a person.
    pub message: String,
    /// For `Stalled`, `Warning` and `Expedited`: one word for each thing that the message reports, up to 20.
    pub causes: Vec<String>,
    /// When the status, reason or message last changed.
    pub last_update_time: String,
    /// When the status last changed.
    pub last_transition_time: String,
}

impl Condition {
    /// Whether the status is `True`.
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }
}

/// Deployments, counted by state.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// Deployments that are Ready.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub ready: i64,
    /// All deployments that are wanted.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub desired_ready: i64,
    /// Deployments that are NotReady.
    pub not_ready: i64,
    /// Deployments that are WaitApplied.
    pub wait_applied: i64,
    /// Deployments that are ErrApplied.
    pub err_applied: i64,
    /// Deployments that are OutOfSync.
    pub out_of_sync: i64,
    /// Deployments that are Modified.
    pub modified: i64,
    /// Deployments that are Pending.
    pub pending: i64,
    /// Deployments on clusters that are offline. Overlaps the other counters.
    pub offline: i64,
    /// Deployments with an object that someone has changed or deleted. Overlaps the other counters.
    pub drifted: i64,
    /// Deployments that are no longer wanted and that their agent has yet to remove. Not in `desiredReady`.
    pub removing: i64,
    /// Up to ten deployments that are not Ready, worst first.
    pub non_ready_resources: Vec<NonReadyResource>,
}

/// A deployment that is not Ready.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NonReadyResource {
    /// The cluster on a Bundle, the bundle elsewhere.
    pub name: String,
    /// Its state.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub bundle_state: State,
    /// The cause.
    pub message: String,
    /// Some of its objects that have drifted.
    pub modified_status: Vec<ModifiedStatus>,
    /// Some of its objects that are not healthy.
    pub non_ready_status: Vec<NonReadyStatus>,
}

/// Names an object on a member.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[derive(Eq, PartialOrd, Ord, Hash)]
pub struct ResourceKey {
    /// The object's API version.
    pub api_version: String,
    /// The object's kind.
    pub kind: String,
    /// The object's namespace, if it has one.
    pub namespace: String,
    /// The object's name.
    pub name: String,
}

impl ResourceKey {
    /// The API group, which is empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }
}

/// Prints `deployment.apps web/api` or `configmap.v1 web/cfg`.
impl fmt::Display for ResourceKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = self.api_version.split('/').next().unwrap_or_default();
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{}.{suffix} {}{slash}{}", self.kind.to_lowercase(), self.namespace, self.name)
    }
}

/// An object that has drifted.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ModifiedStatus {
    /// The object.
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub key: ResourceKey,
    /// The object is wanted but absent.
    pub missing: bool,
    /// The object is present but no longer wanted.
    pub delete: bool,
    /// The merge patch that would repair the object. Secret data is masked, and a long patch is cut.
    pub patch: String,
    /// JSON Pointers to what differs, as `comparePatches` would name it. Empty if there are more than ten.
    pub paths: Vec<String>,
    /// JSON Pointers to up to ten fields that someone added. The patch does not take those out.
    pub added: Vec<String>,
    /// Up to ten fields that differ, with both values. A summary has up to three.
    pub fields: Vec<ModifiedField>,
    /// The field managers that made the change. Deleting a field or an object leaves no trace of one.
    pub manager: String,
    /// What else there is to know, such as why the drift is not corrected.
    pub note: String,
}

/// One field that has drifted.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[derive(Eq, PartialOrd, Ord)]
pub struct ModifiedField {
    /// Its JSON Pointer.
    pub path: String,
    /// What git wants, as JSON. Empty if git has nothing there. What may be secret is masked, and a long value is cut.
    pub desired: String,
    /// What is on the cluster, in the same way.
    pub live: String,
    /// The field manager that set it. A deletion leaves no trace of one.
    pub manager: String,
    /// When that manager last wrote to the object, if the server has recorded that.
    pub time: String,
}

impl fmt::Display for ModifiedStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.missing, self.delete) {
            (true, _) => write!(f, "{} missing", self.key),
            (_, true) => write!(f, "{} extra", self.key),
            _ => write!(f, "{} modified {}", self.key, self.patch),
        }?;
        if !self.manager.is_empty() {
            write!(f, " by {}", self.manager)?;
        }
        if self.note.is_empty() { Ok(()) } else { write!(f, " ({})", self.note) }
    }
}

/// An object that is not healthy.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NonReadyStatus {
    /// The object's UID.
    pub uid: String,
    /// The object.
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub key: ResourceKey,
    /// What is wrong with it.
    pub summary: HealthSummary,
}

impl fmt::Display for NonReadyStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flag = if self.summary.error { "error" } else { "progressing" };
        let guess = if self.summary.guess { " (a guess)" } else { "" };
        write!(f, "{} [{flag}] {}{guess}", self.key, self.summary.message.join(", "))
    }
}

/// What is wrong with an object.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HealthSummary {
    /// `in-progress`, `failed` or `unknown`.
    pub state: String,
    /// The object has failed.
    pub error: bool,
    /// The object is on its way.
    pub transitioning: bool,
    /// No rule and no standard condition says so. It was read from the wording of the object's status.
    pub guess: bool,
    /// The causes.
    pub message: Vec<String>,
}

/// Objects on members, counted by state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ResourceCounts {
    /// Objects that are healthy and unchanged.
    pub ready: i64,
    /// All objects that are wanted.
    pub desired_ready: i64,
    /// Objects of deployments whose revision is not applied.
    pub wait_applied: i64,
    /// Objects that someone changed.
    pub modified: i64,
    /// Objects that are no longer wanted and still present.
    pub orphaned: i64,
    /// Objects that are wanted but absent.
    pub missing: i64,
    /// Objects that could not be checked.
    pub unknown: i64,
    /// Objects that are not healthy.
    pub not_ready: i64,
}
