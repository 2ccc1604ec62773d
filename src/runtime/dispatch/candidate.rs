//! One targeted cluster: how the plan sees it, and what its deployment becomes after a step.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{BundleDeploymentSpec, BundleDeploymentStatus, LastReady, labels};
use tidegate_model::relations::bundle_of;
use tidegate_model::status;
use tidegate_model::status::conditions::{exact_time, time};
use tidegate_model::status::{Report, Running};
use tidegate_model::stored::DeploymentId;
use tidegate_model::window::{Opening, Phase};
use tidegate_plan::rollout::{Hold, RolloutTarget, Step};

use super::decide::BundleContext;
use super::places::ClusterState;
use super::targets::DesiredDeployment;
use super::{Deployment, stamp};

pub struct Candidate<'a> {
    pub place: &'a ClusterState,
    pub existing: Option<&'a Deployment>,
    pub wanted: Result<&'a DesiredDeployment, String>,
    pub paused: bool,
    /// Its window closed before its agent began, or it awaits Fleet, so it counts as not promoted.
    missed: bool,
    /// Nothing is applied, and Fleet's agent still runs on the member.
    awaits_fleet: bool,
}

pub fn status_of(deployment: &Deployment) -> Cow<'_, BundleDeploymentStatus> {
    deployment.status.as_deref().map_or_else(Default::default, Cow::Borrowed)
}

fn has_been_ready(deployment: &Deployment) -> bool {
    let (live, status) = (&deployment.spec.deployment_id, status_of(deployment));
    status::running(&deployment.spec, &status) == Running::Available
        || (!live.is_empty() && [&status.applied_deployment_id, &status.ready_deployment_id] == [live; 2])
}

/// What a rollback goes back to. The tenant's rules of today hold for it too.
fn fallback(spec: &BundleDeploymentSpec, orders: &BundleContext) -> Option<LastReady> {
    let mut last = spec.last_ready.clone()?;
    orders.resolved.rules.confine(&mut last.options).ok().map(|()| last)
}

/// With none left, the order is as new as anything that is staged on its cluster.
pub fn name_heirs(spec: &mut BundleDeploymentSpec, place: &ClusterState, orders: &BundleContext) {
    spec.heirs = orders.siblings.heirs(&place.cluster);
    if spec.heirs.is_empty() && spec.staged_at < place.last_staged_at {
        spec.staged_at.clone_from(&place.last_staged_at);
    }
}

/// Tells the agent until when it may start a change. A time that still holds is left alone, to save a write.
pub fn arm(spec: &mut BundleDeploymentSpec, opening: Opening, now: Timestamp) {
    let told = spec.not_after.parse::<Timestamp>().ok();
    spec.not_after = match (opening.phase, opening.until, told) {
        (Phase::Open, None, _) => String::new(),
        (Phase::Open, Some(end), Some(told)) if now < told && told <= end => return,
        (Phase::Open, Some(end), _) => time(end),
        (_, _, Some(told)) if told <= now => return,
        // The start of time is past on a member's clock too, however wrong that is.
        _ => time(Timestamp::UNIX_EPOCH),
    };
}

impl<'a> Candidate<'a> {
    pub fn new(
        orders: &BundleContext,
        place: &'a ClusterState,
        wanted: &'a Result<Arc<DesiredDeployment>, String>,
        bundle_paused: bool,
    ) -> Self {
        let bundle = orders.bundle;
        let (mut existing, mut wanted) = (place.existing.as_deref(), wanted.as_deref().map_err(String::clone));
        if let Some(other) = existing.map(bundle_of).filter(|owner| owner.as_ref() != Some(bundle)) {
            let other = other.map_or("another source".into(), |other| format!("the Bundle {other}"));
            (existing, wanted) =
                (None, Err(format!("the cluster has a deployment of this name from {other}; rename one of them")));
        }
        if let (Ok(next), Some(existing)) = (&wanted, existing) {
            let live = DeploymentId::content_in(&existing.spec.deployment_id);
            if next.variant.is_empty
                && next.variant.options.allow_empty != Some(true)
                && !live.is_empty()
                && live != next.variant.content
            {
                wanted = Err(
                    "the bundle has no objects left, so nothing is changed; to prune them all, set `allowEmpty: true`"
                        .into(),
                );
            }
        }
        // A cluster that is offline may have begun unseen.
        let is_late = |existing: &Deployment| {
            status::is_too_late(&existing.spec, orders.now) && !status::has_begun(&existing.spec, &status_of(existing))
        };
        let missed =
            place.dark_since.is_none() && existing.is_some_and(|existing| is_late(existing) && !existing.spec.rollback);
        let awaits_fleet =
            existing.is_some_and(|existing| status_of(existing).adoption.as_ref().is_some_and(|found| found.waiting));
        let (missed, paused) = (missed || awaits_fleet, bundle_paused || place.paused);
        Self { place, existing, wanted, missed, awaits_fleet, paused }
    }

    pub fn is_restaged(&self) -> bool {
        self.wanted.as_ref().is_ok_and(|wanted| {
            self.existing.is_none_or(|existing| existing.spec.staged_deployment_id != wanted.id.as_str())
        })
    }

    /// The spec as it counts: after a missed window, with what the agent has instead of what it was given.
    fn effective(&self, deployment: &'a Deployment) -> Cow<'a, BundleDeploymentSpec> {
        match self.missed {
            true => Cow::Owned(BundleDeploymentSpec {
                deployment_id: status_of(deployment).applied_deployment_id.clone(),
                ..(*deployment.spec).clone()
            }),
            false => Cow::Borrowed(&deployment.spec),
        }
    }

    pub fn seat(&self, orders: &BundleContext, revision: &str) -> RolloutTarget {
        let place = self.place;
        let mut seat = RolloutTarget {
            name: place.cluster.to_string(),
            partitions: place.partitions.clone(),
            is_new: true,
            behind: place.prepared && self.wanted.is_ok(),
            broken: self.wanted.is_err(),
            paused: self.paused || !place.suspension().is_empty(),
            waiting: place.waits_for.is_some(),
            window: place.opening.phase,
            dark_since: place
                .dark_since
                .or(self.awaits_fleet.then_some(orders.now))
                .map(|since| since.max(orders.seeing_since)),
            ..RolloutTarget::default()
        };
        let Some(existing) = self.existing else { return seat };
        let spec = self.effective(existing);
        (seat.is_new, seat.running) = (false, status::running(&spec, &status_of(existing)));
        if seat.running == Running::Unavailable {
            seat.trouble = Report::new(&spec, &status_of(existing)).cause();
        }
        seat.behind = self
            .wanted
            .as_ref()
            .is_ok_and(|wanted| [&spec.deployment_id, &existing.spec.deployment_id] != [wanted.id.as_str(); 2]);
        seat.touched = spec.revision == revision && !revision.is_empty() && !self.missed;
        // Its clock is not set while it is paused, nor while it is offline from before its promotion.
        let promoted_at = spec.promoted_at.parse().ok().filter(|_| !spec.paused).unwrap_or(orders.now);
        seat.since = orders.seeing_since.max(promoted_at);
        seat.been_ready = has_been_ready(existing);
        seat.can_roll_back = fallback(&spec, orders).is_some_and(|last| last.deployment_id != spec.deployment_id);
        seat
    }

    pub fn report(&self, next: Option<&'a Deployment>, step: &Step) -> Report {
        let report = |next: &'a Deployment| match step {
            Step::Promote | Step::RollBack => Report::new(&next.spec, &status_of(next)),
            _ => Report::new(&self.effective(next), &status_of(next)),
        };
        next.map(report).unwrap_or_default()
    }

    /// The deployment as it should be. Staging and promoting are one write when nothing holds the cluster.
    pub fn next(&self, orders: &BundleContext, step: &Step, revision: &str, is_hurried: bool) -> Option<Deployment> {
        let mut next = match self.existing {
            Some(existing) => existing.clone(),
            None if self.wanted.is_err() || !self.place.prepared || *step == Step::Hold(Hold::MaxNew) => return None,
            None => Deployment::named(&orders.bundle.name),
        };
        let (been_ready, is_suspended) = (has_been_ready(&next), !self.place.suspension().is_empty());
        if next.spec.paused && !self.paused && !been_ready {
            next.spec.promoted_at = time(orders.now);
        }
        (next.spec.paused, next.spec.remove, next.spec.skip_hooks) = (self.paused, false, false);
        if let Ok(wanted) = &self.wanted {
            self.label(&mut next, orders.bundle, orders.labels, wanted);
            next.spec.depends_on = orders.depends_on.to_vec();
            (next.spec.staged_deployment_id, next.spec.staged_options) =
                (wanted.id.as_str().into(), wanted.variant.options.clone());
        }
        let (applied, is_pruning) =
            (status_of(&next).applied_deployment_id.clone(), status_of(&next).resource_counts.orphaned > 0);
        let is_refused = stamp::refused(&next).is_some();
        let spec = &mut *next.spec;
        match (step, (*step == Step::RollBack).then(|| fallback(spec, orders)).flatten()) {
            (Step::Promote, _) => {
                let live = LastReady { deployment_id: spec.deployment_id.clone(), options: spec.options.clone() };
                spec.last_ready = if been_ready { Some(live) } else { spec.last_ready.take() };
                (spec.deployment_id, spec.options) = (spec.staged_deployment_id.clone(), spec.staged_options.clone());
                (spec.revision, spec.rollback, spec.promoted_at) = (revision.into(), false, time(orders.now));
            }
            (Step::RollBack, Some(last)) => {
                (spec.deployment_id, spec.options) = (last.deployment_id, last.options);
                (spec.revision, spec.rollback, spec.promoted_at) = (String::new(), true, time(orders.now));
            }
            // It takes its turn once Fleet's agent has stopped, with the revision that is the newest then.
            _ if self.awaits_fleet => {
                (spec.deployment_id, spec.options, spec.revision, spec.not_after) = Default::default()
            }
            // The member is ahead of a restored hub, and has this very revision.
            _ if is_refused && applied == spec.staged_deployment_id => {
                (spec.deployment_id, spec.options) = (applied.clone(), spec.staged_options.clone())
            }
            // Options that change no object, such as comparePatches, need no rollout.
            _ if spec.deployment_id == spec.staged_deployment_id && !self.paused => {
                spec.options = spec.staged_options.clone()
            }
            _ => {}
        }
        match self.place.dark_since {
            Some(_) if *step == Step::Promote => spec.promoted_at.clear(),
            _ if is_suspended && !been_ready => spec.promoted_at.clear(),
            None if spec.promoted_at.is_empty() && !spec.deployment_id.is_empty() => {
                spec.promoted_at = time(orders.now)
            }
            _ => {}
        }
        let opening = self.place.opening;
        let has_work =
            spec.deployment_id != applied || is_pruning || spec.options.helm.redeploy_on_values_change == Some(true);
        // An order that has lapsed comes back only by a promotion, and a window that is not fully known only closes.
        let may_open = self.wanted.is_ok()
            && !self.missed
            && !(matches!(step, Step::Hold(_)) && !spec.rollback && status::is_too_late(spec, orders.now));
        if matches!(step, Step::Promote | Step::RollBack) || (has_work && (may_open || opening.phase == Phase::Frozen))
        {
            let is_exempt =
                is_hurried || (spec.rollback && spec.deployment_id != applied && opening.phase != Phase::Frozen);
            arm(spec, if is_exempt { Opening::default() } else { opening }, orders.now);
        }
        spec.scheduled_at =
            opening.opens_at.filter(|_| *step == Step::Hold(Hold::Window)).map(time).unwrap_or_default();
        self.date(&mut next, orders);
        Some(next)
    }

    /// Stamps an order that is new, and names the bundles that its prune must wait for.
    fn date(&self, next: &mut Deployment, orders: &BundleContext) {
        let later = stamp::refused(next).cloned();
        let is_new =
            self.existing.is_none_or(|old| old.spec.remove || old.spec.deployment_id != next.spec.deployment_id);
        // The list is brought up to date only for an agent that waits for it. Most have nothing to prune.
        let awaits_heirs = status::awaits_heirs(&status_of(next));
        if awaits_heirs && self.wanted.is_err() {
            // Its own next revision may want the object back.
            next.spec.heirs = vec![format!("the bundle {}", orders.bundle.name)];
        } else if ((is_new || self.is_restaged()) && self.existing.is_some()) || awaits_heirs {
            name_heirs(&mut next.spec, self.place, orders);
        }
        if self.is_restaged() {
            next.spec.staged_at = next.spec.staged_at.clone().max(orders.read_at.clone());
        }
        let (spec, held_at) = (&mut *next.spec, self.existing.map_or("", |old| &old.spec.held_at));
        spec.held_at.clear();
        if is_new && !spec.deployment_id.is_empty() {
            spec.stamp = stamp::after(&spec.stamp, &orders.read_at);
        } else if let Some(later) =
            later.filter(|_| self.wanted.is_ok() && spec.deployment_id == spec.staged_deployment_id)
        {
            // BundleContext of one time differ by the labels of a cluster, which no fetch brings up to date.
            if orders.approves(held_at) || (spec.stamp.time < later.time && later.time < orders.read_at) {
                spec.stamp = stamp::after(&later, &orders.read_at);
            } else {
                spec.held_at = if held_at.is_empty() { exact_time(orders.now) } else { held_at.into() };
            }
        }
    }

    fn label(
        &self,
        next: &mut Deployment,
        bundle: &tidegate_model::Key,
        bundle_labels: &BTreeMap<String, String>,
        wanted: &DesiredDeployment,
    ) {
        let restaged = self.is_restaged() || next.spec.staged_options != wanted.variant.options;
        let commit =
            if restaged { bundle_labels.get(labels::COMMIT) } else { next.labels().get(labels::COMMIT) }.cloned();
        let cluster = &self.place.cluster;
        let ours = [
            (labels::BUNDLE_NAME, Some(bundle.name.clone())),
            (labels::BUNDLE_NAMESPACE, Some(bundle.namespace.clone())),
            (labels::CLUSTER, Some(cluster.name.clone())),
            (labels::CLUSTER_NAMESPACE, Some(cluster.namespace.clone())),
            (labels::MANAGED, Some("true".into())),
            (labels::CONTENT_NAME, Some(wanted.variant.content.clone())),
            (labels::COMMIT, commit),
        ];
        let inherited =
            bundle_labels.iter().filter(|(key, _)| is_inherited(key)).map(|(key, value)| (key.clone(), value.clone()));
        next.metadata.labels =
            Some(inherited.chain(ours.into_iter().filter_map(|(key, value)| Some((key.into(), value?)))).collect());
        next.metadata.namespace = Some(self.place.namespace.clone());
    }
}

/// Which labels of a Bundle its deployments get, as in Fleet. The commit has a rule of its own.
fn is_inherited(key: &str) -> bool {
    let foreign = key.starts_with("kubectl.kubernetes.io/") || key.contains("cattle.io/");
    key != labels::COMMIT && (!foreign || key.starts_with("fleet.cattle.io/"))
}
