//! What an agent reports of single objects on its member, beyond drift and health.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AnyMap, ResourceKey, is_default};

/// An object on the member to mirror into the deployment's status.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReadBack {
    /// The object. Its namespace defaults to the bundle's.
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub key: ResourceKey,
    /// JSON Pointers to the parts that are mirrored. Defaults to the whole object.
    pub json_pointers: Vec<String>,
}

/// What the agent saw of an object in `readBack`.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReadBackStatus {
    /// The object.
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub key: ResourceKey,
    /// Whether it exists.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub state: Presence,
    /// Why it is not known, or why `object` is left out.
    pub message: String,
    /// The parts that were asked for.
    pub object: AnyMap,
}

/// Whether an object exists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Presence {
    /// The agent has not been able to look.
    #[default]
    Unknown,
    /// The member has it.
    Present,
    /// The member says that it has no such object.
    Absent,
}

/// An object that the agent applied.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AppliedObject {
    /// The object.
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub key: ResourceKey,
    /// Its generation after the agent's latest write. Absent for a kind that has none.
    pub generation: i64,
}

/// An object that is no longer wanted, and that stays because deleting it would lose data: a bound claim, a volume, or
/// a Namespace or an owner that would take a bound claim with it.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KeptVolume {
    /// The object.
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub key: ResourceKey,
    /// Its UID, which an approval names.
    pub uid: String,
    /// In a Cluster's status, the orphan that it belongs to.
    pub orphan: String,
}
