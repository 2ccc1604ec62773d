//! Decides whether a deployment may write over an object or a Helm release that may be someone else's.
//!
//! This is the only place that reads `helm.takeOwnership`.

use std::fmt::Display;

use serde_json::Value;
use tidegate_api::Options;
use tidegate_model::base::object;

use super::desired::{HOOK_OF, owner};
use super::error::{ConflictReason, DeployError, Result};

/// What the deployment is about to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Apply,
    /// Helm deletes whatever has a hook's name before it creates the hook.
    Hook,
    /// Applying a CRD from a chart's `crds/`. As with Helm, one that is someone else's is left alone.
    ChartCrd,
    CorrectDrift,
    /// Installing or upgrading a Helm release.
    Release,
}

/// What shows who made something that exists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Provenance {
    /// Its label names this deployment.
    pub is_ours: bool,
    /// It has Tidegate's label, for any deployment.
    pub is_labelled: bool,
    /// Its UID is in this deployment's inventory.
    pub is_recorded: bool,
    /// A hook of some deployment made it.
    pub is_hook: bool,
    /// It belongs to the release that this deployment is adopting from Fleet.
    pub is_fleets: bool,
    /// It is a Namespace, which bundles may share, since none of them prunes it.
    pub is_shared: bool,
    /// Kubernetes makes it in every namespace.
    pub is_built_in: bool,
}

impl Provenance {
    /// As far as the labels of a live object tell.
    pub fn from_labels(live: &Value, deployment: &str) -> Self {
        Self {
            is_ours: owner(live) == Some(deployment),
            is_labelled: owner(live).is_some(),
            is_hook: !live["metadata"]["labels"][HOOK_OF].is_null(),
            is_shared: object::is_namespace(&object::key(live)),
            is_built_in: object::is_in_every_namespace(&object::key(live)),
            ..Self::default()
        }
    }
}

/// Another deployment that has the object or release in its record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holder {
    pub bundle: String,
    /// Its newest revision has it too, or that is not known.
    pub may_want: bool,
    pub is_suspended: bool,
}

impl Holder {
    /// A holder whose newest revision has not been looked at.
    pub fn unexamined(bundle: String) -> Self {
        Self { bundle, may_want: true, is_suspended: false }
    }
}

/// What was observed of one object or release.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Claim {
    /// `None` if it does not exist.
    pub existing: Option<Provenance>,
    pub holders: Vec<Holder>,
    /// This deployment's own newest revision no longer has it.
    pub is_given_up: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    Take,
    /// It is left to its owner, and that is no error.
    Leave,
}

/// `name` is for the message of a conflict.
pub fn ownership(purpose: Purpose, name: &dyn Display, claim: &Claim, options: &Options) -> Result<Ownership> {
    let is_ours = claim.existing.is_some_and(|existing| existing.is_ours || existing.is_shared);
    if is_ours && matches!(purpose, Purpose::Apply | Purpose::CorrectDrift) {
        return Ok(Ownership::Take);
    }
    let mut decision = Ownership::Take;
    for holder in &claim.holders {
        if against_holder(purpose, name, claim, holder)? == Ownership::Leave {
            decision = Ownership::Leave;
        }
    }
    if decision == Ownership::Leave || !is_foreign(purpose, claim) || options.helm.take_ownership == Some(true) {
        return Ok(decision);
    }
    let message = match purpose {
        Purpose::ChartCrd => return Ok(Ownership::Leave),
        Purpose::Apply => format!(
            "{name} exists and was not deployed by Tidegate; to adopt it, set `helm: {{takeOwnership: true}}` in fleet.yaml"
        ),
        Purpose::Hook => format!(
            "the hook {name} would replace an object that Tidegate did not deploy; rename it, or set helm.takeOwnership"
        ),
        Purpose::CorrectDrift => {
            "someone else has made an object of this name; to adopt it, set helm.takeOwnership".into()
        }
        Purpose::Release => format!(
            "the Helm release {name} exists and was not deployed by Tidegate; to adopt it, set helm.takeOwnership"
        ),
    };
    Err(DeployError::Conflict { reason: ConflictReason::Foreign, message })
}

/// `takeOwnership` never takes anything from another bundle.
fn against_holder(purpose: Purpose, name: &dyn Display, claim: &Claim, holder: &Holder) -> Result<Ownership> {
    let bundle = &holder.bundle;
    let conflict = |reason, message| Err(DeployError::Conflict { reason, message });
    match purpose {
        Purpose::Apply if !holder.may_want && holder.is_suspended => conflict(
            ConflictReason::HolderSuspended,
            format!("{name} cannot be taken over while the bundle {bundle} is suspended on the member"),
        ),
        Purpose::Apply | Purpose::Release if !holder.may_want => Ok(Ownership::Take),
        // An older revision, as in a rollback, does not take back what the newest has given away.
        Purpose::Apply if claim.is_given_up => Ok(Ownership::Leave),
        Purpose::Apply => conflict(
            ConflictReason::HeldByBundle,
            format!(
                "{name} belongs to the bundle {bundle}; take it out of one of the two, and delete a folder that is left empty; after a rename of the GitRepo, delete the old one"
            ),
        ),
        Purpose::Release => conflict(
            ConflictReason::HeldByBundle,
            format!("the Helm release {name} belongs to the bundle {bundle}; set another helm.releaseName"),
        ),
        Purpose::Hook => conflict(
            ConflictReason::HookCollision,
            format!("the hook {name} would replace an object of the bundle {bundle}; rename it"),
        ),
        Purpose::CorrectDrift => conflict(ConflictReason::HeldByBundle, format!("the bundle {bundle} has it too")),
        Purpose::ChartCrd => Ok(Ownership::Leave),
    }
}

fn is_foreign(purpose: Purpose, claim: &Claim) -> bool {
    let Some(existing) = claim.existing else { return false };
    let is_managed = existing.is_labelled || existing.is_fleets;
    let is_familiar = match purpose {
        Purpose::Apply => is_managed || existing.is_hook || existing.is_recorded || existing.is_built_in,
        Purpose::Hook => is_managed || existing.is_hook,
        Purpose::ChartCrd => is_managed,
        Purpose::CorrectDrift => existing.is_recorded || existing.is_built_in,
        Purpose::Release => is_managed || !claim.holders.is_empty(),
    };
    !is_familiar
}
