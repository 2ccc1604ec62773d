//! Decides whether an object may be deleted. Every deletion rule is in this file.
//!
//! A prune, a removal, Helm's uninstall, a replacement, the deletion of a namespace and `tidegate plan` all ask
//! [`disposition`]. The agent can delete a deployed object only with a [`Deletion`], which only this file makes. Helm's
//! upgrade deletes nothing: it leaves that to the prune.
//!
//! To add a rule, give it a [`KeepReason`] or a [`WaitReason`]. A rule in `never_deleted` holds for every kind of
//! deletion. One in `keep_reason` or `wait_reason` holds for a prune and a removal.

use kube::api::PropagationPolicy;
use serde_json::Value;
use tidegate_api::{BundleDeploymentSpec, Options, ResourceKey, labels};
use tidegate_model::base::object::{self, ObjectId};
use tidegate_model::manifest::order::is_hook;
use tidegate_model::manifest::protection;
use tidegate_model::volumes;

use super::desired::{is_terminating, owner, uid};
use super::leftover::{WaitClass, WaitReason};
use super::moves::{self, Movable, Receivers};
use super::record::Item;
use super::seen::Seen;
use super::volumes::{BoundClaims, is_bound};

/// The annotation on a namespace that an agent created. Its value is that agent's own namespace.
pub const MADE_BY: &str = "tidegate.io/made-by";

#[derive(Clone, Debug, PartialEq)]
pub enum Disposition {
    Delete(Deletion),
    /// The object stays for good, and leaves the inventory.
    Keep(KeepReason),
    /// The object stays for now, and stays in the inventory.
    Wait(WaitReason),
    /// The object is gone, and leaves the inventory.
    Forget,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeepReason {
    #[error("keepResources is set")]
    KeepResources,
    /// Its label or its UID is not the one that this deployment wrote.
    #[error("it belongs to someone else")]
    NotOurs,
    #[error("it is part of the agent")]
    PartOfAgent,
    #[error("its resource policy is keep")]
    ResourcePolicy,
    #[error("a CRD needs deleteCRDResources")]
    Crd,
    /// Deleting the `default` ServiceAccount would void the tokens of the pods that run as it.
    #[error("Kubernetes makes it in every namespace, so only the bundle's fields are taken off")]
    InEveryNamespace,
    #[error("it is a hook")]
    Hook,
    /// A Namespace is deleted only by a removal with `deleteNamespace`.
    #[error("a Namespace is never pruned")]
    Namespace,
    #[error("this agent did not create it")]
    NamespaceNotCreatedByAgent,
    #[error("another bundle uses it")]
    NamespaceInUse,
    #[error("it holds objects that were kept")]
    NamespaceHasKeptObjects,
    /// Replacing it would lose data.
    #[error("it holds data")]
    HoldsData,
    #[error("a volume or a bound claim would be lost, and deleteVolumes is not set")]
    BoundVolume,
    /// Neither `helm.force` nor an annotation allows a replacement.
    #[error("nothing allows it to be replaced")]
    ReplaceNotAllowed,
}

/// Permission to delete the very version of an object that the rules saw.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Deletion {
    pub key: ResourceKey,
    pub uid: String,
    pub resource_version: String,
    pub propagation: PropagationPolicy,
}

/// Why the question comes up.
#[derive(Clone, Copy)]
pub enum Trigger<'a> {
    /// The applied revision no longer has the object.
    Prune,
    /// The same, where that revision is a rollback.
    Rollback,
    /// The whole deployment is being removed.
    Removal,
    /// An immutable field differs from `manifest`. `is_forced` is `helm.force` or `correctDrift.force`.
    Replace { manifest: &'a Value, is_forced: bool },
    /// A removal has finished, and the object is the deployment's target namespace.
    NamespaceCleanup(&'a NamespaceUse<'a>),
}

impl Trigger<'_> {
    /// Why objects leave a deployment that has this spec.
    pub fn of(spec: &BundleDeploymentSpec) -> Self {
        if spec.remove {
            Self::Removal
        } else if spec.rollback {
            Self::Rollback
        } else {
            Self::Prune
        }
    }
}

pub struct NamespaceUse<'a> {
    pub agent_namespace: &'a str,
    /// Another deployment targets it, or has something in it.
    pub is_used: bool,
    /// `Present` if it holds an object with our label.
    pub kept_objects: Seen<()>,
}

#[derive(Clone, Copy)]
pub struct PruneContext<'a> {
    pub deployment: &'a str,
    pub options: &'a Options,
    pub trigger: Trigger<'a>,
    pub is_window_closed: bool,
    /// The deployment's `spec.heirs`.
    pub pending_receivers: &'a [String],
    pub receivers: &'a Seen<Receivers>,
    pub bound_claims: &'a Seen<BoundClaims>,
    /// The deployment's `spec.approvedVolumes`.
    pub approved_volumes: &'a [String],
    /// The latest wave of which some object is deleted and not yet gone.
    pub wave_being_deleted: Option<i32>,
}

impl PruneContext<'_> {
    pub fn move_hold(&self, movable: Movable) -> Option<WaitReason> {
        moves::hold(movable, self.pending_receivers, self.receivers)
    }

    fn approves(&self, uid: &str) -> bool {
        !uid.is_empty() && self.approved_volumes.iter().any(|approved| approved == uid)
    }
}

pub fn disposition(item: &Item, live: Seen<&Value>, cx: &PruneContext) -> Disposition {
    if let Some(disposition) = before_reading(item, cx) {
        return disposition;
    }
    let live = match live {
        Seen::Present(live) => live,
        Seen::Absent => return Disposition::Forget,
        Seen::Unknown(cause) => return Disposition::Wait(WaitReason::Unknown(cause)),
    };
    // A StatefulSet leaves its pods and claims to its replacement.
    let keeps_dependents = matches!(cx.trigger, Trigger::Replace { .. }) && item.key.kind == "StatefulSet";
    let objection = match cx.trigger {
        Trigger::Replace { manifest, is_forced } => {
            match data_hold(&item.key, live, cx).filter(|_| !keeps_dependents) {
                Some(WaitReason::KeptVolume { .. }) => Some(Disposition::Keep(KeepReason::BoundVolume)),
                Some(unknown) => Some(Disposition::Wait(unknown)),
                None => replacement_refusal(&item.key, manifest, live, is_forced).map(Disposition::Keep),
            }
        }
        Trigger::NamespaceCleanup(usage) => namespace_objection(&item.key, live, usage, cx),
        _ => match keep_reason(item, live, cx) {
            Some(reason) => Some(Disposition::Keep(reason)),
            None => wait_reason(item, live, cx).map(Disposition::Wait),
        },
    };
    if let Some(objection) = objection {
        return objection;
    }
    Disposition::Delete(Deletion {
        key: item.key.clone(),
        uid: uid(live).into(),
        resource_version: object::text(live, "/metadata/resourceVersion").into(),
        propagation: if keeps_dependents { PropagationPolicy::Orphan } else { PropagationPolicy::Background },
    })
}

/// The rules that do not depend on the live object.
fn before_reading(item: &Item, cx: &PruneContext) -> Option<Disposition> {
    let key = &item.key;
    match cx.trigger {
        Trigger::Rollback if cx.approves(&item.uid) => None,
        // Nobody asked for a rollback in git, so it deletes no data, and nothing that the deployment took over.
        Trigger::Rollback if object::is_volume(key) || object::is_crd(key) || !item.created => {
            Some(Disposition::Wait(WaitReason::RolledBack))
        }
        Trigger::Removal | Trigger::NamespaceCleanup(_) if keeps_resources(cx.options) => {
            Some(Disposition::Keep(KeepReason::KeepResources))
        }
        Trigger::NamespaceCleanup(_) if cx.options.delete_namespace != Some(true) => {
            Some(Disposition::Keep(KeepReason::Namespace))
        }
        _ => None,
    }
}

/// Whether a removal leaves all the objects in place.
pub fn keeps_resources(options: &Options) -> bool {
    options.keep_resources == Some(true)
}

/// Why a prune or a removal never deletes this object.
fn keep_reason(item: &Item, live: &Value, cx: &PruneContext) -> Option<KeepReason> {
    let is_same_object = item.uid.is_empty() || item.uid == uid(live);
    if owner(live) != Some(cx.deployment) || !is_same_object {
        Some(KeepReason::NotOurs)
    } else if let Some(reason) = never_deleted(live) {
        Some(reason)
    } else if object::is_crd(&item.key) && cx.options.delete_crd_resources != Some(true) {
        // Deleting a CRD or a Namespace deletes much more than itself.
        Some(KeepReason::Crd)
    } else if object::is_namespace(&item.key) {
        Some(KeepReason::Namespace)
    } else if object::is_in_every_namespace(&item.key) {
        Some(KeepReason::InEveryNamespace)
    } else {
        None
    }
}

/// Why a prune or a removal does not delete this object yet.
fn wait_reason(item: &Item, live: &Value, cx: &PruneContext) -> Option<WaitReason> {
    let move_hold = || cx.move_hold(Movable::Object(&ObjectId::from(&item.key)));
    if is_terminating(live) {
        Some(WaitReason::terminating(live))
    } else if let Some(reason) = data_hold(&item.key, live, cx) {
        // One that another bundle is about to take is not offered for deletion.
        let may_move = |hold: &WaitReason| matches!(hold, WaitReason::MovingTo(_)) || hold.needs_observation();
        move_hold().filter(may_move).or(Some(reason))
    } else if item.stranded && !matches!(cx.trigger, Trigger::Removal) && !cx.approves(uid(live)) {
        move_hold().or(Some(WaitReason::StrandedVolume))
    } else if cx.is_window_closed {
        Some(WaitReason::WindowClosed)
    } else if cx.wave_being_deleted.is_some_and(|wave| item.wave < wave) {
        Some(WaitReason::LaterWave)
    } else {
        move_hold()
    }
}

/// Holds the deletion of what stores data, or would take a bound claim with it, unless someone has asked for that.
fn data_hold(key: &ResourceKey, live: &Value, cx: &PruneContext) -> Option<WaitReason> {
    if volumes::may_delete(cx.options) || cx.approves(uid(live)) {
        return None;
    }
    let loses_data = match cx.bound_claims {
        _ if object::is_volume(key) => Ok(is_bound(key, live)),
        Seen::Present(claims) => claims.depend_on(key, live),
        Seen::Absent => Ok(false),
        Seen::Unknown(cause) => Err(cause),
    };
    match loses_data {
        Ok(true) => Some(WaitReason::KeptVolume { uid: uid(live).into() }),
        Ok(false) => None,
        Err(cause) => Some(WaitReason::Unknown(cause.clone())),
    }
}

/// Why no kind of deletion takes this object. Only `tidegate.io/replace` in its manifest overrides that.
fn never_deleted(live: &Value) -> Option<KeepReason> {
    if protection::is_part_of_agent(live) {
        Some(KeepReason::PartOfAgent)
    } else if protection::is_kept(live) {
        Some(KeepReason::ResourcePolicy)
    } else {
        None
    }
}

/// Why an object may not be deleted and created anew. The annotation in its manifest overrides every other rule.
fn replacement_refusal(key: &ResourceKey, manifest: &Value, live: &Value, is_forced: bool) -> Option<KeepReason> {
    let annotation = manifest["metadata"]["annotations"][labels::REPLACE].as_str();
    if annotation == Some("true") {
        None
    } else if protection::holds_data(key) {
        Some(KeepReason::HoldsData)
    } else if let Some(reason) = never_deleted(live) {
        Some(reason)
    } else if annotation.is_some() || !is_forced {
        Some(KeepReason::ReplaceNotAllowed)
    } else {
        None
    }
}

/// A namespace is deleted only if this agent created it, and nobody has a use for it.
fn namespace_objection(
    key: &ResourceKey,
    live: &Value,
    usage: &NamespaceUse,
    cx: &PruneContext,
) -> Option<Disposition> {
    if is_terminating(live) {
        return Some(Disposition::Wait(WaitReason::terminating(live)));
    }
    if live["metadata"]["annotations"][MADE_BY] != usage.agent_namespace {
        return Some(Disposition::Keep(KeepReason::NamespaceNotCreatedByAgent));
    }
    if let Some(reason) = never_deleted(live) {
        return Some(Disposition::Keep(reason));
    }
    if usage.is_used {
        return Some(Disposition::Keep(KeepReason::NamespaceInUse));
    }
    if let Some(reason) = cx.move_hold(Movable::Object(&ObjectId::from(key))) {
        // A Namespace has no owner, so no bundle will ever take it over.
        return Some(match reason.class() {
            WaitClass::OtherBundle => Disposition::Keep(KeepReason::NamespaceInUse),
            _ => Disposition::Wait(reason),
        });
    }
    match &usage.kept_objects {
        Seen::Present(()) => Some(Disposition::Keep(KeepReason::NamespaceHasKeptObjects)),
        Seen::Absent => data_hold(key, live, cx).map(Disposition::Wait),
        Seen::Unknown(cause) => Some(Disposition::Wait(WaitReason::Unknown(cause.clone()))),
    }
}

/// What `tidegate plan` knows of a change to a bundle. It does not see the member.
pub struct Forecast<'a> {
    pub options: &'a Options,
    pub is_removal: bool,
    pub is_chart: bool,
    /// The bundle's namespace or release name changes.
    pub is_other_release: bool,
}

impl Forecast<'_> {
    /// What becomes of an object that leaves the bundle.
    pub fn of_departure(&self, manifest: &Value) -> Disposition {
        // Hooks are in no inventory, so the agent never asks about them.
        if self.is_chart && is_hook(manifest) {
            return Disposition::Keep(KeepReason::Hook);
        }
        let key = object::key(manifest);
        let unused = NamespaceUse { agent_namespace: "", is_used: false, kept_objects: Seen::Absent };
        let is_target = object::is_namespace(&key) && key.name == self.options.target_namespace();
        let trigger = match self.is_removal {
            true if is_target => Trigger::NamespaceCleanup(&unused),
            true => Trigger::Removal,
            false => Trigger::Prune,
        };
        self.decide(manifest, trigger)
    }

    /// What becomes of an object if one of its immutable fields changes.
    pub fn of_replacement(&self, old: &Value, new: &Value) -> Disposition {
        self.decide(old, Trigger::Replace { manifest: new, is_forced: self.options.helm.force == Some(true) })
    }

    /// Assumes that the object is live as its manifest has it, that the agent created it, that nobody wants it, and that a
    /// claim is bound.
    fn decide(&self, manifest: &Value, trigger: Trigger) -> Disposition {
        let key = object::key(manifest);
        let mut annotations = manifest["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
        annotations.insert(MADE_BY.into(), "".into());
        let metadata = serde_json::json!({"labels": {labels::DEPLOYMENT: ""}, "annotations": annotations});
        let live = serde_json::json!({"metadata": metadata, "status": {"phase": "Bound"}});
        let item = Item { stranded: self.is_other_release && object::is_volume(&key), key, ..Item::default() };
        let cx = PruneContext {
            deployment: "",
            options: self.options,
            trigger,
            is_window_closed: false,
            pending_receivers: &[],
            receivers: &Seen::Absent,
            bound_claims: &Seen::Absent,
            approved_volumes: &[],
            wave_being_deleted: None,
        };
        disposition(&item, Seen::Present(&live), &cx)
    }
}
