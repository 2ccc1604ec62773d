//! One targeted cluster: what may be staged on it, and how the rollout planner sees it.

use std::borrow::Cow;
use std::time::Duration;

use tidegate_api::{BundleDeploymentSpec, LastReady};
use tidegate_model::features::Feature;
use tidegate_model::manifest::protection::allows_empty;
use tidegate_model::relations::bundle_of;
use tidegate_model::status::{self, Report, Running};
use tidegate_model::stored::DeploymentId;

use super::context::BundleContext;
use super::deployment::Deployment;
use super::desired::{Desired, DesiredDeployment, ResolveError};
use super::holds;
use super::snapshot::ClusterState;
use crate::rollout::{Evidence, Hold, RolloutTarget};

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
    pub paused: bool,
    /// Nothing is applied, and Fleet's agent still runs on the member.
    pub awaits_fleet: bool,
    /// Its promotion no longer counts: its window closed before its agent began, or it awaits Fleet.
    pub promotion_lapsed: bool,
}

impl<'a> Candidate<'a> {
    pub fn new(context: &'a BundleContext, cluster: &'a ClusterState, desired: &'a Desired) -> Self {
        let found = cluster.existing.as_deref();
        let existing = found.filter(|found| bundle_of(*found).as_ref() == Some(&context.snapshot.key));
        let staging = match (found, existing) {
            (Some(foreign), None) => {
                Staging::Failed(bundle_of(foreign).map_or(ResolveError::NameTakenByUnknown, ResolveError::NameTaken))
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
        let paused = context.snapshot.intent.is_paused() || cluster.paused;
        Self { context, cluster, existing, staging, paused, awaits_fleet, promotion_lapsed: is_late || awaits_fleet }
    }

    /// The revision to stage, if one can be.
    pub fn desired(&self) -> Option<&'a DesiredDeployment> {
        match self.staging {
            Staging::Possible(desired) => Some(desired),
            Staging::Held(_) | Staging::Failed(_) => None,
        }
    }

    /// Whether this plan stages another revision than the deployment has.
    pub fn is_restaged(&self) -> bool {
        let staged = self.existing.map(|existing| existing.spec.staged_deployment_id.as_str());
        self.desired().is_some_and(|desired| staged != Some(desired.id.as_str()))
    }

    /// Whether the cluster has been Ready on its live revision at some time.
    pub fn has_been_ready(&self) -> bool {
        let Some(existing) = self.existing else { return false };
        let live = &existing.spec.deployment_id;
        let reported = existing.reported();
        status::running(&existing.spec, reported) == Running::Available
            || (!live.is_empty() && reported.applied_deployment_id == *live && reported.ready_deployment_id == *live)
    }

    /// What a rollback returns to. The tenant's present rules apply to it too.
    pub fn rollback_target(&self) -> Option<LastReady> {
        let mut last = self.existing?.spec.last_ready.clone()?;
        self.context.snapshot.resolved.rules.confine(&mut last.options).ok()?;
        Some(last)
    }

    /// The spec as it counts. After a promotion has lapsed, that has the revision that the agent applied.
    pub fn effective_spec<'d>(&self, deployment: &'d Deployment) -> Cow<'d, BundleDeploymentSpec> {
        if !self.promotion_lapsed {
            return Cow::Borrowed(&deployment.spec);
        }
        let deployment_id = deployment.reported().applied_deployment_id.clone();
        Cow::Owned(BundleDeploymentSpec { deployment_id, ..(*deployment.spec).clone() })
    }

    /// `revision` is the Bundle's current one.
    pub fn rollout_target(&self, revision: &str) -> RolloutTarget {
        let BundleContext { snapshot, now, .. } = *self.context;
        let cluster = self.cluster;
        // The rollout skips a cluster that awaits Fleet, as it does one that is offline.
        let offline_since = cluster.offline_since.or(self.awaits_fleet.then_some(now));
        let excluded_by = if let Staging::Held(hold) = &self.staging { Some(hold.clone()) } else { None };
        let is_excluded = excluded_by.is_some();
        let new = RolloutTarget {
            name: cluster.key.to_string(),
            partitions: cluster.partitions.clone(),
            is_new: true,
            behind: is_excluded || (cluster.is_provisioned && self.desired().is_some()),
            has_error: matches!(self.staging, Staging::Failed(_)),
            paused: self.paused || cluster.suspension().is_some(),
            blocked_by: holds::blocking(snapshot, cluster),
            excluded_by,
            window: cluster.opening.phase,
            offline_since: offline_since.map(|since| since.max(snapshot.watching_since)),
            ..RolloutTarget::default()
        };
        let Some(existing) = self.existing else { return new };
        let spec = self.effective_spec(existing);
        let running = status::running(&spec, existing.reported());
        let is_live = |id: &str| spec.deployment_id == id && existing.spec.deployment_id == id;
        // The deadline does not run while the cluster is paused, nor while it is offline from before its promotion.
        let promoted_at = spec.promoted_at.parse().ok().filter(|_| !spec.paused).unwrap_or(now);
        RolloutTarget {
            is_new: false,
            running,
            failure: if running == Running::Unavailable {
                Report::new(&spec, existing.reported()).cause()
            } else {
                None
            },
            behind: is_excluded || self.desired().is_some_and(|desired| !is_live(desired.id.as_str())),
            promoted: spec.revision == revision && !revision.is_empty() && !self.promotion_lapsed,
            since: snapshot.watching_since.max(promoted_at),
            been_ready: self.has_been_ready(),
            can_roll_back: self.rollback_target().is_some_and(|last| last.deployment_id != spec.deployment_id),
            evidence: self.evidence(existing),
            ..new
        }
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

    /// Whether a later rollback may return to the live revision: it has been Ready, and has passed this cluster's gate.
    /// `current` is the Bundle's revision that is about to replace it.
    pub fn has_proven_live_revision(&self, current: &str) -> bool {
        let history = &self.context.rollout.history;
        let promoted_by = self.existing.map_or("", |existing| &existing.spec.revision);
        let Some(age) = history.iter().position(|entry| entry.revision == promoted_by) else {
            return self.has_been_ready();
        };
        let bundle = self.context.snapshot.bundle.iter();
        let partitions = bundle.flat_map(|bundle| &bundle.spec.rollout_strategy.partitions).enumerate();
        let own = partitions.filter(|(index, _)| self.cluster.partitions.contains(index));
        let own: Vec<String> = own.map(|(index, partition)| partition.name(index)).collect();
        // A later revision that left this cluster alone has put the same deployment through the gate.
        let mut tried = history[..=age].iter().filter(|entry| entry.revision != current || current == promoted_by);
        self.has_been_ready() && tried.any(|entry| own.iter().all(|name| !entry.closed_gates.contains(name)))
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
