//! An object as a revision wants it on this cluster, and the labels that tie a live object to its deployment.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tidegate_api::{ResourceKey, labels};
use tidegate_model::base::names::FIELD_MANAGER;
use tidegate_model::base::object::{self, ObjectId};
use tidegate_model::compare::ServerMutations;
use tidegate_model::stored::versioned;

pub const HELM_MANAGER: &str = "helm";
/// The label on what a chart's hooks create. Helm manages those objects, so they are in no inventory.
pub const HOOK_OF: &str = "tidegate.io/hook-of";

/// An object with its namespace and our label, ready to apply.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DesiredObject {
    pub key: ResourceKey,
    pub object: Value,
    /// It is part of a Helm release.
    pub by_helm: bool,
    /// Hashes of what the server changed in our write, so that those changes are not taken for drift.
    #[serde(default, rename = "imprint")]
    pub mutations: ServerMutations,
    /// `object` with the live values of its exempt fields. It is sent in place of `object`.
    #[serde(skip)]
    pub with_live_fields: Option<Value>,
    /// It has moved to another bundle in a newer revision, and is not written.
    #[serde(skip)]
    pub has_moved: bool,
    /// It is one of `downstreamResources`.
    #[serde(skip)]
    pub is_copy: bool,
}

impl DesiredObject {
    pub fn id(&self) -> ObjectId {
        ObjectId::from(&self.key)
    }

    pub fn to_send(&self) -> &Value {
        self.with_live_fields.as_ref().unwrap_or(&self.object)
    }

    /// Its field manager. Several bundles may define one Namespace, so each owns its own fields of it.
    pub fn manager(&self, deployment: &str) -> String {
        if self.by_helm {
            HELM_MANAGER.into()
        } else if object::is_namespace(&self.key) {
            format!("{FIELD_MANAGER}-{deployment}")
        } else {
            FIELD_MANAGER.into()
        }
    }
}

/// The member's stored copy of the objects of an applied revision.
#[derive(Default, Serialize, Deserialize)]
pub struct AppliedObjects {
    pub objects: Vec<DesiredObject>,
    /// The hooks of a bundle that is not a chart, whether or not they ran.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hooks: Vec<DesiredObject>,
    /// The values that were decrypted for it, so that messages can be masked with no key and no hub.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<String>,
}

impl versioned::Format for AppliedObjects {
    const NEWEST: u32 = 3;

    fn lowest_version(&self) -> u32 {
        match self {
            Self { secrets, .. } if !secrets.is_empty() => 3,
            Self { hooks, .. } if !hooks.is_empty() => 2,
            _ => 1,
        }
    }
}

/// The deployment that a live object's label names. It is empty on a Namespace, which bundles may share.
pub fn owner(live: &Value) -> Option<&str> {
    live["metadata"]["labels"][labels::DEPLOYMENT].as_str()
}

pub fn uid(live: &Value) -> &str {
    object::text(live, "/metadata/uid")
}

pub fn is_terminating(live: &Value) -> bool {
    !live["metadata"]["deletionTimestamp"].is_null()
}

pub fn namespace_key(name: &str) -> ResourceKey {
    ResourceKey { api_version: "v1".into(), kind: "Namespace".into(), name: name.into(), ..ResourceKey::default() }
}
