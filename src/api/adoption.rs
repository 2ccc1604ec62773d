//! What an agent reports of taking over from Fleet.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ModifiedStatus, ResourceKey, is_default};

/// What deploying the newest revision would do to what Fleet deployed. Afterwards only `unclaimed` is left of it.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Adoption {
    /// The revision that was compared.
    #[serde(rename = "deploymentID")]
    pub deployment_id: String,
    /// Fleet's agent still runs. The rollout skips the cluster, as it does one that is offline.
    pub waiting: bool,
    /// Fleet's release, as `namespace/name:revision`. Empty if Fleet has not deployed the bundle here.
    pub release: String,
    /// Why the revision cannot be deployed.
    pub obstacle: String,
    /// Helm would upgrade the release, and run the chart's upgrade hooks.
    pub upgrades: bool,
    /// How many objects would stay as they are.
    pub unchanged: i64,
    /// How many would be changed or created.
    pub changed: i64,
    /// Up to ten of those, with `paths` and no values.
    pub changes: Vec<ModifiedStatus>,
    /// Up to 20 objects of Fleet's release that the revision lacks. They are left alone.
    pub unclaimed: Vec<ResourceKey>,
}
