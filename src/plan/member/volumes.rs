//! Tells which objects cannot be deleted without losing what is stored in a volume.

use std::collections::BTreeSet;

use serde_json::Value;
use tidegate_api::ResourceKey;
use tidegate_model::base::object::{self, items, text};

use super::desired::{is_terminating, uid};

/// Whether the object is a PersistentVolume, or a claim that has or once had one.
pub fn is_bound(key: &ResourceKey, live: &Value) -> bool {
    let has_volume =
        !text(live, "/spec/volumeName").is_empty() || matches!(text(live, "/status/phase"), "Bound" | "Lost");
    object::is_volume(key) && (key.kind == "PersistentVolume" || has_volume)
}

/// The objects whose deletion Kubernetes would extend to a bound claim, whoever made that claim.
#[derive(Clone, Debug, Default)]
pub struct BoundClaims {
    namespaces: BTreeSet<String>,
    owner_uids: BTreeSet<String>,
    /// The group and the kind of each owner.
    owner_kinds: BTreeSet<(String, String)>,
}

impl BoundClaims {
    /// Notes one PersistentVolumeClaim of the cluster.
    pub fn add(&mut self, claim: &Value) {
        let key = object::key(claim);
        let owners = items(claim, "/metadata/ownerReferences");
        // A claim that a Pod owns is an ephemeral volume, which is meant to end with that Pod.
        let is_ephemeral = owners.iter().any(|owner| owner["kind"] == "Pod" && owner["controller"] == true);
        if is_bound(&key, claim) && !is_terminating(claim) && !is_ephemeral {
            for owner in owners {
                let (group, _) = text(owner, "/apiVersion").split_once('/').unwrap_or_default();
                self.owner_kinds.insert((group.into(), text(owner, "/kind").into()));
                self.owner_uids.insert(text(owner, "/uid").into());
            }
            self.namespaces.insert(key.namespace);
        }
    }

    /// Whether this object is the Namespace of one of the claims, an owner, or the CRD of an owner.
    pub fn depend_on(&self, key: &ResourceKey, live: &Value) -> bool {
        if object::is_namespace(key) {
            self.namespaces.contains(&key.name)
        } else if object::is_crd(key) {
            self.owner_kinds.contains(&(text(live, "/spec/group").into(), text(live, "/spec/names/kind").into()))
        } else {
            self.owner_uids.contains(uid(live))
        }
    }
}
