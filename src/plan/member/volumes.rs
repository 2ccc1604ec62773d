//! Tells which objects cannot be deleted without losing what is stored in a volume.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use tidegate_api::ResourceKey;
use tidegate_model::base::object::{self, items, text};

use super::desired::{is_terminating, uid};
use super::seen::{Cause, Seen};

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
    /// The owners of the claims, the owners of those, and so on.
    owner_uids: BTreeSet<String>,
    /// The group and the kind of each owner.
    owner_kinds: BTreeSet<(String, String)>,
    unread_owners: Vec<Owner>,
    /// By namespace, why one of the owners there could not be read.
    unreadable: BTreeMap<String, Cause>,
}

/// An entry of `ownerReferences`. The key has the namespace of the dependent, even if the owner is cluster-scoped.
#[derive(Clone, Debug)]
pub struct Owner {
    pub key: ResourceKey,
    uid: String,
}

impl BoundClaims {
    /// Notes one PersistentVolumeClaim of the cluster.
    pub fn add(&mut self, claim: &Value) {
        let key = object::key(claim);
        let owners = items(claim, "/metadata/ownerReferences");
        // A claim that a Pod owns is an ephemeral volume, which is meant to end with that Pod.
        let is_ephemeral = owners.iter().any(|owner| owner["kind"] == "Pod" && owner["controller"] == true);
        if is_bound(&key, claim) && !is_terminating(claim) && !is_ephemeral {
            self.add_owners_of(claim);
            self.namespaces.insert(key.namespace);
        }
    }

    /// An owner that may have owners of its own. Read it, and pass the result to [`Self::add_owner`].
    pub fn next_unread_owner(&mut self) -> Option<Owner> {
        self.unread_owners.pop()
    }

    pub fn add_owner(&mut self, owner: Owner, live: Seen<&Value>) {
        match live {
            Seen::Present(live) if uid(live) == owner.uid => self.add_owners_of(live),
            Seen::Present(_) | Seen::Absent => {}
            Seen::Unknown(cause) => _ = self.unreadable.insert(owner.key.namespace, cause),
        }
    }

    fn add_owners_of(&mut self, dependent: &Value) {
        for reference in items(dependent, "/metadata/ownerReferences") {
            let field = |pointer| text(reference, pointer).to_owned();
            let namespace = text(dependent, "/metadata/namespace").into();
            let key = ResourceKey {
                api_version: field("/apiVersion"),
                kind: field("/kind"),
                namespace,
                name: field("/name"),
            };
            self.owner_kinds.insert((key.group().into(), key.kind.clone()));
            // The API server takes any text for the name, and it goes into a URL.
            let is_plain = key.name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && key.name.chars().all(|c| c.is_ascii_alphanumeric() || "-.:_".contains(c));
            if self.owner_uids.insert(field("/uid")) && is_plain {
                self.unread_owners.push(Owner { key, uid: field("/uid") });
            }
        }
    }

    /// Whether this object is the Namespace of one of the claims, an owner, or the CRD of an owner. An error says why
    /// that is not known.
    pub fn depend_on(&self, key: &ResourceKey, live: &Value) -> Result<bool, &Cause> {
        let defined_kind = || (text(live, "/spec/group").into(), text(live, "/spec/names/kind").into());
        if self.owner_uids.contains(uid(live))
            || (object::is_namespace(key) && self.namespaces.contains(&key.name))
            || (object::is_crd(key) && self.owner_kinds.contains(&defined_kind()))
        {
            return Ok(true);
        }
        // An owner is in its dependent's namespace or in none, so the other namespaces need not wait.
        let doubt = match key.namespace.as_str() {
            "" => self.unreadable.values().next(),
            namespace => self.unreadable.get(namespace),
        };
        doubt.map_or(Ok(false), Err)
    }
}
