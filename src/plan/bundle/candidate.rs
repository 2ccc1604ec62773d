//! One targeted cluster: what may be staged on it, and how the rollout planner sees it.

use std::borrow::Cow;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tidegate_api::{BundleDeploymentSpec, ClusterChange, LastReady, Origin, Refused};
use tidegate_model::features::Feature;
use tidegate_model::manifest::protection::allows_empty;
use tidegate_model::status::{self, Report, Running};
use tidegate_model::stored::DeploymentId;

use super::context::BundleContext;
use super::deployment::Deployment;
use super::desired::{Desired, DesiredDeployment, Objects, ResolveError};
use super::revisions::Revisions;
use super::snapshot::ClusterState;
use super::{checks, holds, proof, refusal, standing};
use crate::rollout::{Evidence, Exemption, Hold, OwnChange, RolloutTarget};

/// Whether the newest revision can be staged. Unless it can, the cluster keeps what it has.
pub enum Staging<'a> {
    Possible(&'a DesiredDeployment),
    Held(Hold),
    Failed(ResolveError),
}

pub struct Candidate<'a> {
    pub context: &'a BundleContext<'a>,
    pub cluster: &'a ClusterState,
    /// The cluster's deployment, if it belongs to this Bundle.
    pub existing: Option<&'a Deployment>,
    pub staging: Staging<'a>,
    pub refused: Refused,
    pub paused: bool,
    /// Nothing is applied, and Fleet's agent still runs on the member.
    pub awaits_fleet: bool,
    /// Its promotion no longer counts: its window closed before its agent began, or it awaits Fleet.
    pub promotion_lapsed: bool,
}

impl<'a> Candidate<'a> {
    pub fn new(context: &'a BundleContext, cluster: &'a ClusterState, desired: &'a Desired) -> Self {
        let found = cluster.existing.as_deref();
        let existing = found.filter(|found| found.belongs_to(&context.snapshot.key));
        let staging = match (found, existing) {
            (Some(foreign), None) => {
                Staging::Failed(foreign.bundle().map_or(ResolveError::NameTakenByUnknown, ResolveError::NameTaken))
            }
            _ => staging(cluster, desired, existing),
        };
        let missed_window =
            |Deployment { spec, .. }: &Deployment| status::is_too_late(spec, context.now) && !spec.rollback;
        let has_begun = |existing: &Deployment| status::has_begun(&existing.spec, existing.reported());
        // A cluster that is offline may have begun unseen.
        let is_late =
            cluster.offline_since.is_none() && existing.is_some_and(|own| missed_window(own) && !has_begun(own));
        let adoption = existing.and_then(|existing| existing.reported().adoption.as_ref());
        let awaits_fleet = adoption.is_some_and(|adoption| adoption.waiting);
        let paused = context.snapshot.intent.is_paused() || cluster.paused || cluster.paused_predecessor().is_some();
        let refused = refusal::in_force(context, cluster);
        Self {
            context,
            cluster,
            existing,
            staging,
            refused,
            paused,
            awaits_fleet,
            promotion_lapsed: is_late || awaits_fleet,
        }
    }

    /// The revision to stage, if one can be.
    pub fn desired(&self) -> Option<&'a DesiredDeployment> {
        match self.staging {
            Staging::Possible(desired) => Some(desired),
            Staging::Held(_) | Staging::Failed(_) => None,
        }
    }

    /// Whether this is the ID of the newest revision.
    pub fn is_newest(&self, id: &str) -> bool {
        self.desired().is_some_and(|desired| desired.id.as_str() == self.cluster.current_id(id))
    }

    /// Whether this plan stages another revision than the deployment has.
    pub fn is_restaged(&self) -> bool {
        self.desired().is_some()
            && self.existing.is_none_or(|existing| !self.is_newest(&existing.spec.staged_deployment_id))
    }

    /// Whether this plan stages a change that came from the Cluster alone, on top of the Bundle's current revision.
    ///
    /// If the cluster still waits for that revision or has yet to be Ready on it, the change becomes part of it.
    pub fn starts_own_change(&self) -> bool {
        let Some(existing) = self.existing.filter(|_| self.context.origin.is_none() && self.is_restaged()) else {
            return false;
        };
        let spec = &existing.spec;
        let rollout = &self.context.rollout;
        let was_leaving = spec.remove || spec.staged_deployment_id.is_empty() || self.refused.removal;
        let is_live =
            self.cluster.current_id(&spec.deployment_id) == self.cluster.current_id(&spec.staged_deployment_id);
        let is_on_trial =
            spec.revision == rollout.revision && !rollout.complete && !spec.amended && !existing.has_been_ready();
        let has_revision =
            (is_live || spec.cluster_change.is_some()) && !was_leaving && !self.may_have_missed(existing);
        has_revision && !is_on_trial && !self.is_newest(&spec.deployment_id)
    }

    /// Whether an error or an old agent may have kept the current revision from being staged here.
    fn may_have_missed(&self, existing: &Deployment) -> bool {
        let was_left_out = self.context.snapshot.was_left_out(self.cluster);
        let commit = self.context.rollout.current().map(|entry| &entry.commit);
        was_left_out && existing.commit_label() != commit
    }

    /// The deployment's `spec.clusterChange`, before any step is taken.
    pub fn own_change(&self, revisions: &Revisions) -> Option<ClusterChange> {
        let old = self.existing?.spec.cluster_change.clone();
        if !self.starts_own_change() {
            return old.filter(|_| !self.is_restaged() && !self.refused.removal);
        }
        let previous = old.and_then(|old| old.previous).filter(|_| !self.has_been_ready());
        Some(ClusterChange { revision: revisions.of_clusters.clone(), previous })
    }

    /// Whether a rollback keeps the newest revision from the cluster.
    pub fn is_refused(&self, revisions: &Revisions) -> bool {
        let Some(desired) = self.desired() else { return false };
        let has = |id: &str| refusal::has(&self.refused, self.cluster, id);
        // Other labels or values give the refused revision another ID, and do not mend it.
        let is_amended = self.context.origin != Some(Origin::Bundle)
            && self.existing.is_some_and(|own| !self.is_newest(&own.spec.deployment_id))
            && self
                .existing
                .is_some_and(|own| own.spec.cluster_change.is_none() && has(&own.spec.staged_deployment_id));
        has(desired.id.as_str()) || is_amended || revisions.peers.is_refused(self.cluster)
    }

    /// Whether its live revision was rolled back while a pause or a freeze held that up.
    fn runs_refused(&self) -> bool {
        self.existing.is_some_and(|own| refusal::has(&self.refused, self.cluster, &own.spec.deployment_id))
    }

    pub fn has_been_ready(&self) -> bool {
        self.existing.is_some_and(Deployment::has_been_ready)
    }

    /// Whether this plan has the agent run a failed Job again.
    pub fn is_retried(&self) -> bool {
        self.cluster.agent_features.has(Feature::ORDERS_OBJECTS)
            && self
                .existing
                .is_some_and(|own| own.reported().has_failed_job && own.spec.attempt != self.context.attempt)
    }

    /// What a rollback of the Bundle's revision returns to.
    pub fn rollback_target(&self) -> Option<LastReady> {
        proof::as_of_now(self.context.snapshot, self.cluster, self.existing?.spec.last_ready.as_ref()?)
    }

    /// What a rollback of the cluster's own change returns to.
    pub fn own_rollback_target(&self, change: &ClusterChange) -> Option<LastReady> {
        proof::as_of_now(self.context.snapshot, self.cluster, change.previous.as_ref()?)
    }

    /// Whether the newest revision is one that the cluster was Ready on before its live one, or before its removal.
    pub fn returns(&self) -> bool {
        let Some(Deployment { spec, .. }) = self.existing.filter(|_| !self.cluster.runs_nothing()) else {
            let removed = self.context.removed.get(self.cluster.key.to_string().as_str());
            return removed
                .and_then(|entry| entry.last_ready.as_ref())
                .is_some_and(|last| self.is_newest(&last.deployment_id));
        };
        let before_own_change = spec.cluster_change.iter().flat_map(|change| &change.previous);
        spec.last_ready.iter().chain(before_own_change).any(|last| self.is_newest(&last.deployment_id))
    }

    /// Whether that return would prune objects from a cluster that is well, as when a merge drops the newest file.
    fn return_prunes(&self) -> bool {
        let is_well = |own: &&Deployment| status::running(&own.spec, own.reported()) == Running::Available;
        let Some(existing) = self.existing.filter(is_well) else { return false };
        let last = existing.spec.last_ready.as_ref().filter(|last| self.is_newest(&last.deployment_id));
        last.is_some_and(|last| (1..existing.reported().resource_counts.desired_ready).contains(&last.objects))
    }

    /// Whether the Bundle is another one under a new name, and brings this cluster just what it has proven before.
    fn is_only_renamed(&self) -> bool {
        let snapshot = self.context.snapshot;
        let proven =
            self.existing.map_or_else(|| proof::inherited(snapshot, self.cluster), |own| own.spec.last_ready.clone());
        !snapshot.siblings.replaced.is_empty() && proven.is_some_and(|last| self.is_newest(&last.deployment_id))
    }

    /// Whether the newest revision differs from `from` in more than the values that its templates give.
    fn is_other_variant(&self, from: &LastReady) -> bool {
        let Some(desired) = self.desired() else { return false };
        let variant = &desired.variant;
        // A controller of 0.2.0 stored no templates, and a stand-in for a render has none.
        let is_known = !matches!(variant.objects, Objects::NotRendered)
            && (!from.templates.is_empty() || DeploymentId::values_in(&from.deployment_id).is_none());
        let templates = variant.stored_templates.as_ref().map_or("", |templates| &templates.hash);
        DeploymentId::without_values(&from.deployment_id) != DeploymentId::without_values(desired.id.as_str())
            || (is_known && from.templates != templates)
    }

    /// The spec as it counts. After a promotion has lapsed, that has the revision that the agent applied.
    pub fn effective_spec<'d>(&self, deployment: &'d Deployment) -> Cow<'d, BundleDeploymentSpec> {
        if !self.promotion_lapsed {
            return Cow::Borrowed(&deployment.spec);
        }
        let deployment_id = deployment.reported().applied_deployment_id.clone();
        Cow::Owned(BundleDeploymentSpec { deployment_id, ..(*deployment.spec).clone() })
    }

    pub fn rollout_target(&self, revisions: &Revisions<'a>) -> RolloutTarget {
        let revision = revisions.status.revision.as_str();
        let BundleContext { snapshot, now, .. } = *self.context;
        let cluster = self.cluster;
        // The rollout skips a cluster that awaits Fleet, as it does one that is offline.
        let offline_since = cluster.offline_since.or(self.awaits_fleet.then_some(now));
        let excluded_by = if let Staging::Held(hold) = &self.staging { Some(hold.clone()) } else { None };
        let is_excluded = excluded_by.is_some();
        let exemption = if self.returns() && !self.return_prunes() {
            Some(Exemption::Returns)
        } else {
            revisions.peers.exemption(cluster, &revisions.status)
        };
        let is_late = self.existing.is_none() && self.context.origin.is_none() && revisions.peers.is_late(cluster);
        let new = RolloutTarget {
            earlier_partitions: cluster.earlier_partitions.clone(),
            exemption,
            is_only_renamed: self.is_only_renamed(),
            revised_at: self.revised_at(),
            joined_late: is_late || exemption == Some(Exemption::Joins),
            name: cluster.key.to_string(),
            partitions: cluster.partitions.clone(),
            is_new: true,
            behind: is_excluded || (cluster.is_provisioned && self.desired().is_some()),
            has_error: matches!(self.staging, Staging::Failed(_)),
            paused: self.paused || cluster.suspension().is_some(),
            blocked_by: if self.is_refused(revisions) {
                Some(Hold::RolledBack)
            } else {
                holds::blocking(snapshot, cluster)
            },
            excluded_by,
            window: cluster.opening.phase,
            offline_since: offline_since.map(|since| since.max(snapshot.watching_since)),
            ..RolloutTarget::default()
        };
        let Some(existing) = self.existing else { return new };
        let spec = self.effective_spec(existing);
        let mut running = status::running(&spec, existing.reported());
        let mut failure =
            (running == Running::Unavailable).then(|| Report::new(&spec, existing.reported()).cause()).flatten();
        if let Some(cause) = self.overridden(revisions) {
            running = Running::Unavailable;
            failure = Some(cause.into());
        }
        let has_newest = self.is_newest(&spec.deployment_id) && self.is_newest(&existing.spec.deployment_id);
        let differs = |last: LastReady| last.deployment_id != cluster.current_id(&spec.deployment_id);
        let own_change = |change: ClusterChange| OwnChange {
            can_roll_back: self.own_rollback_target(&change).is_some_and(differs),
            is_other_variant: self
                .is_other_variant(&change.previous.clone().filter(|_| has_newest).unwrap_or_else(|| existing.live())),
            revision: change.revision,
        };
        let promoted = spec.revision == revision && !revision.is_empty() && (!self.promotion_lapsed || spec.amended);
        // The deadline does not run while the cluster is paused, nor while it is offline from before its promotion.
        let promoted_at = spec.promoted_at.parse().ok().filter(|_| !spec.paused && !self.is_retried()).unwrap_or(now);
        RolloutTarget {
            is_new: false,
            running,
            failure,
            behind: is_excluded || (self.desired().is_some() && !has_newest),
            promoted,
            own_change: self.own_change(revisions).map(own_change),
            is_amended: spec.amended && (has_newest || spec.cluster_change.is_some()),
            joined_late: new.joined_late || (spec.joined_during == revision && !revision.is_empty()),
            runs_refused: self.runs_refused(),
            is_retried: self.is_retried(),
            is_untried: spec.untried && (!self.is_restaged() || self.has_open_change(existing, revisions)),
            is_unproven: !promoted && !self.has_passed_gate(revisions),
            since: snapshot.watching_since.max(promoted_at),
            been_ready: self.has_been_ready(),
            can_roll_back: self.rollback_target().is_some_and(differs),
            evidence: self.evidence(existing),
            has_failed_for_good: status::has_failed_for_good(&spec, existing.reported()) && !self.is_retried(),
            checks: checks::results(cluster),
            ..new
        }
    }

    /// Why a cluster that is healthy counts as not Ready while a gate or a stage judges it. First aid such as
    /// `kubectl rollout undo` makes a canary healthy, and says nothing for the revision.
    pub fn overridden(&self, revisions: &Revisions) -> Option<&'a str> {
        let existing = self.existing.filter(|own| !own.reported().overridden.is_empty())?;
        let stage = self.context.snapshot.stage.as_ref();
        let is_on_trial = !self.has_passed_gate(revisions)
            || stage.is_some_and(|stage| standing::has_changed(stage, &self.cluster.existing));
        let is_healthy = status::running(&self.effective_spec(existing), existing.reported()) == Running::Available;
        (is_on_trial && is_healthy).then_some(&existing.reported().overridden)
    }

    /// The deployment's `spec.revisedAt`.
    pub fn revised_at(&self) -> Option<Timestamp> {
        let stored = self.existing.and_then(|existing| existing.spec.revised_at.parse().ok());
        let is_revised = self.is_restaged() && self.context.origin.is_some();
        if is_revised { Some(self.context.read_at) } else { stored }
    }

    fn evidence(&self, existing: &Deployment) -> Option<Evidence> {
        if !self.cluster.agent_features.has(Feature::CONFIRMS_SOAKS) {
            // Its heartbeat shows that it runs, and the hub would have seen any failure since its watch began.
            let at = self.cluster.heard_at?;
            let watched = at.duration_since(self.context.snapshot.watching_since);
            return Some(Evidence { at, ready_for: watched.try_into().unwrap_or_default() });
        }
        let answer = existing.reported().confirmation.as_ref()?;
        let at = answer.request.parse().ok().filter(|_| answer.request == existing.spec.confirmation_request)?;
        Some(Evidence { at, ready_for: Duration::from_millis(answer.ready_milliseconds.try_into().ok()?) })
    }

    /// Whether its last change has yet to arrive, was rolled back, or has not passed its gate.
    fn has_open_change(&self, existing: &Deployment, revisions: &Revisions) -> bool {
        existing.spec.deployment_id != existing.spec.staged_deployment_id || !self.has_passed_gate(revisions)
    }

    fn has_passed_gate(&self, revisions: &Revisions) -> bool {
        let history = &self.context.rollout.history;
        let current = &revisions.status.revision;
        self.existing
            .is_none_or(|own| proof::has_passed_gate(self.context.snapshot, self.cluster, own, history, current))
    }

    /// What a later rollback returns to once the Bundle's revision replaces the live one, if not what it does now.
    pub fn proven_revision(&self, revisions: &Revisions) -> Option<LastReady> {
        let existing = self.existing.filter(|_| self.has_passed_gate(revisions) && !self.runs_refused())?;
        let before_own_change = existing.spec.cluster_change.as_ref().and_then(|change| change.previous.clone());
        if existing.has_been_ready() { Some(existing.live()) } else { before_own_change }
    }
}

fn staging<'a>(cluster: &ClusterState, desired: &'a Desired, existing: Option<&Deployment>) -> Staging<'a> {
    let desired = match desired {
        Ok(desired) => desired,
        Err(error) => return Staging::Failed(error.clone()),
    };
    let variant = &desired.variant;
    let live_content = existing.map_or("", |existing| DeploymentId::content_in(&existing.spec.deployment_id));
    let would_prune_all = variant.is_empty && !live_content.is_empty() && live_content != variant.content;
    if would_prune_all && !allows_empty(&variant.options) {
        return Staging::Failed(ResolveError::Empty);
    }
    holds::excluding(cluster, desired, existing).map_or(Staging::Possible(desired), Staging::Held)
}
