//! Lets an object move between bundles without being deleted, whichever bundle's change arrives first.
//!
//! The agent looks ahead: it renders revisions that are not applied yet. The receiver takes an object that its
//! holder's newest revision lacks. The holder deletes no object that another bundle's newest revision has.

use std::collections::BTreeSet;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{BundleDeployment, BundleDeploymentSpec, Options, labels};
use tidegate_model::base::object::ObjectId;
use tidegate_model::source::Source;
use tidegate_model::source::moves::Moved;

use super::error::Result;
use super::leftover::WaitReason;
use super::record::Release;
use super::seen::{Cause, Seen};

/// What can move between bundles.
#[derive(Clone, Copy)]
pub enum Movable<'a> {
    Object(&'a ObjectId),
    Release(&'a Release),
}

/// The objects and the release of one revision.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DesiredKeys {
    pub objects: BTreeSet<ObjectId>,
    pub release: Option<Release>,
    pub values: ValuesRead,
}

/// Whether a render had all the values of `valuesFrom` and of encrypted files. Without them it may lack objects. Later variants are worse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ValuesRead {
    #[default]
    All,
    SomeAbsent,
    SomeUnreadable,
}

impl DesiredKeys {
    fn contains(&self, movable: Movable) -> bool {
        match movable {
            // A look-ahead does not know the scope of a kind, so it lists every object with a namespace.
            Movable::Object(id) if id.namespace.is_empty() => self
                .objects
                .iter()
                .any(|other| other.group == id.group && other.kind == id.kind && other.name == id.name),
            Movable::Object(id) => self.objects.contains(id),
            Movable::Release(release) => self.release.as_ref() == Some(release),
        }
    }
}

/// The look-ahead at one revision. It is `Absent` if there is no such revision, or if it cannot be deployed.
pub type LookAhead = Seen<Arc<DesiredKeys>>;

/// Whether a holder's newest revision may still have something, so that no other bundle can claim it.
pub fn may_want(newest: &LookAhead, movable: Movable) -> bool {
    match newest {
        // Absent values do not block a claim: the claimant may be the bundle that creates them.
        Seen::Present(keys) => keys.contains(movable) || keys.values == ValuesRead::SomeUnreadable,
        Seen::Absent => false,
        Seen::Unknown(_) => true,
    }
}

/// How a possible receiver is related to the bundle that is about to delete something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    /// It is that bundle's own next revision, which may want the object back.
    Itself,
    SameSource,
    OtherSource,
}

/// A revision that may take something over.
#[derive(Clone, Debug)]
pub struct Receiver {
    pub bundle: String,
    pub relation: Relation,
    pub keys: LookAhead,
}

impl Receiver {
    /// A broken revision holds up deletions only within its own source: one commit can move an object and break the
    /// receiver, but one repository must not stop the pruning of all others.
    pub fn new(bundle: String, relation: Relation, rendered: Result<Arc<DesiredKeys>>) -> Self {
        let keys = match rendered {
            Ok(keys) => Seen::Present(keys),
            Err(error) if error.is_transient() || relation == Relation::SameSource => {
                Seen::Unknown(Cause::Failed(error))
            }
            Err(_) => Seen::Absent,
        };
        Self { bundle, relation, keys }
    }

    fn hold(&self, movable: Movable) -> Option<WaitReason> {
        let is_unknown = match &self.keys {
            Seen::Present(keys) if keys.contains(movable) => return Some(WaitReason::MovingTo(self.bundle.clone())),
            Seen::Present(keys) => keys.values != ValuesRead::All && self.relation != Relation::OtherSource,
            Seen::Absent => false,
            Seen::Unknown(_) => true,
        };
        is_unknown.then(|| WaitReason::ReceiverUnknown(self.bundle.clone()))
    }
}

/// An object of another bundle that is to stand in for some of this one's, under another name or namespace.
#[derive(Clone, Debug, PartialEq)]
pub struct Replacement {
    pub bundle: String,
    pub of: Moved,
}

/// Everything that may take something over from one deployment.
#[derive(Clone, Debug, Default)]
pub struct Receivers {
    pub all: Vec<Receiver>,
    /// The list may be incomplete: the agent's copy of the deployments is stale, or [`is_behind`] holds.
    pub is_incomplete: bool,
    pub replacements: Vec<Replacement>,
}

/// Why something must stay for another bundle's sake, if it must. `pending` is the deployment's `spec.heirs`.
pub fn hold(movable: Movable, pending: &[String], receivers: &Seen<Receivers>) -> Option<WaitReason> {
    if !pending.is_empty() {
        return Some(WaitReason::PendingReceivers(pending.to_vec()));
    }
    match receivers {
        Seen::Present(receivers) if receivers.is_incomplete => Some(WaitReason::LaterChange),
        Seen::Present(receivers) => receivers.all.iter().find_map(|receiver| receiver.hold(movable)).or_else(|| {
            let Movable::Object(id) = movable else { return None };
            let replacement = receivers.replacements.iter().find(|replacement| replacement.of.matches(id))?;
            Some(WaitReason::AwaitsReplacement(replacement.bundle.clone()))
        }),
        Seen::Absent => None,
        Seen::Unknown(cause) => Some(WaitReason::Unknown(cause.clone())),
    }
}

/// One of the two revisions in a deployment spec.
#[derive(Clone, Copy)]
pub struct SpecRevision<'a> {
    pub id: &'a str,
    pub options: &'a Options,
}

impl<'a> SpecRevision<'a> {
    /// The one that the agent is to apply.
    pub fn live(spec: &'a BundleDeploymentSpec) -> Self {
        Self { id: &spec.deployment_id, options: &spec.options }
    }

    /// The staged one, which the rollout may be holding back, or else the live one.
    pub fn newest(spec: &'a BundleDeploymentSpec) -> Self {
        match spec.staged_deployment_id.as_str() {
            "" => Self::live(spec),
            id => Self { id, options: &spec.staged_options },
        }
    }
}

/// Whether the deployment is being removed, or its removal waits for approval.
pub fn is_leaving(spec: &BundleDeploymentSpec) -> bool {
    spec.remove || (spec.staged_deployment_id.is_empty() && !spec.held_at.is_empty())
}

/// Whether the deployment has a revision that is still to be applied, and so may take over objects.
pub fn may_receive(deployment: &BundleDeployment) -> bool {
    let applied = deployment.status.as_ref().map_or("", |status| &status.applied_deployment_id);
    !is_leaving(&deployment.spec) && SpecRevision::newest(&deployment.spec).id != applied
}

/// A deployment, and how far the member has come with it.
pub struct Peer {
    pub deployment: Arc<BundleDeployment>,
    pub applied_id: Option<String>,
    pub is_unfinished: bool,
    /// Its inventory overlaps with that of the deployment that is about to delete something.
    pub shares_objects: bool,
}

/// A revision that the agent must render before it deletes anything.
pub struct Candidate<'a> {
    pub bundle: String,
    pub relation: Relation,
    pub revision: SpecRevision<'a>,
}

/// The revisions that may take something over from the deployment `name`, which is among the `peers`.
pub fn candidates<'a>(name: &str, peers: &'a [Peer]) -> Vec<Candidate<'a>> {
    let own = peers.iter().find(|peer| peer.deployment.name_any() == name);
    let mut candidates = Vec::new();
    if let Some(own) = own {
        let spec = &own.deployment.spec;
        let newest = SpecRevision::newest(spec);
        let current = if own.is_unfinished { Some(&spec.deployment_id) } else { own.applied_id.as_ref() };
        // A rollback exists to undo the newest revision, so that one gets no say.
        if !is_leaving(spec) && !spec.rollback && current.is_none_or(|current| current != newest.id) {
            candidates.push(Candidate { bundle: name.into(), relation: Relation::Itself, revision: newest });
        }
    }
    for peer in peers {
        let bundle = peer.deployment.name_any();
        let spec = &peer.deployment.spec;
        if bundle == name || is_leaving(spec) {
            continue;
        }
        let is_sibling = own.is_some_and(|own| have_same_source(&own.deployment, &peer.deployment));
        let relation = if is_sibling { Relation::SameSource } else { Relation::OtherSource };
        let mut revisions = vec![SpecRevision::newest(spec), SpecRevision::live(spec)];
        revisions.dedup_by_key(|revision| revision.id);
        for revision in revisions.into_iter().filter(|revision| !revision.id.is_empty()) {
            // An applied revision has claimed all its objects, unless it gave some away and was then reverted.
            let is_applied = peer.applied_id.as_deref() == Some(revision.id) && !peer.is_unfinished;
            if !is_applied || peer.shares_objects {
                candidates.push(Candidate { bundle: bundle.clone(), relation, revision });
            }
        }
    }
    candidates
}

/// Whether a later change to the source has been staged for another deployment, and perhaps not yet for this one.
pub fn is_behind(name: &str, peers: &[Peer]) -> bool {
    let mut deployments = peers.iter().map(|peer| &*peer.deployment);
    let Some(own) = deployments.clone().find(|deployment| deployment.name_any() == name) else { return false };
    if Source::of_deployment(own).is_none() {
        return false;
    }
    let staged_at = |deployment: &BundleDeployment| deployment.spec.staged_at.parse::<Timestamp>().ok();
    !own.spec.heirs.is_empty()
        || deployments.any(|other| have_same_source(own, other) && staged_at(other) > staged_at(own))
}

/// Hand-written Bundles in one namespace count as one source.
pub(super) fn have_same_source(one: &BundleDeployment, other: &BundleDeployment) -> bool {
    one.labels().get(labels::BUNDLE_NAMESPACE) == other.labels().get(labels::BUNDLE_NAMESPACE)
        && Source::of_deployment(one) == Source::of_deployment(other)
}
