//! The deployments on clusters that are no longer targeted: the order to remove, and the brake before it.

use tidegate_model::status;
use tidegate_model::status::Report;
use tidegate_model::status::conditions::exact_time;
use tidegate_model::window::Phase;
use tidegate_plan::rollout::Hold;

use super::candidate::{arm, name_heirs, status_of};
use super::decide::{BundleContext, Decision, Intent, Write, explain};
use super::places::ClusterState;
use super::{Deployment, stamp};

/// The deployment of a place that is not targeted, if it has not been ordered to go.
pub fn unordered(place: &ClusterState) -> Option<&Deployment> {
    let existing = place.existing.as_deref().filter(|_| place.wanted.is_none());
    existing.filter(|existing| !existing.spec.remove && !existing.spec.deployment_id.is_empty())
}

/// `leaving` counts the Bundle's places that are [`unordered`].
pub fn decide(place: &ClusterState, orders: &BundleContext, leaving: usize, decision: &mut Decision) {
    let Some(existing) = place.existing.as_deref() else { return };
    let (spec, status, is_living) =
        (&existing.spec, status_of(existing), matches!(orders.intent, Intent::Deploy { .. }));
    if orders.intent == Intent::Abandon && !spec.remove {
        return;
    }
    let is_done =
        spec.remove && status.removed_generation.is_some() && status.removed_generation == existing.metadata.generation;
    // With no Bundle to approve it on, an outdated order is dropped. What it was for is then an orphan.
    let is_outdated = spec.remove && stamp::refused(existing).is_some();
    if spec.deployment_id.is_empty() || is_done || (is_outdated && !is_living) {
        return decision.writes.push((place.cluster.clone(), Write::Delete(existing.clone())));
    }

    let mut next = existing.clone();
    let limit = orders.resolved.strategy.removal_limit;
    let is_approved = orders.approves(&spec.held_at) || orders.approves(&orders.renamed_at);
    // Its objects have all moved, as after a folder is renamed.
    let owns_nothing = status.ready
        && status.applied_deployment_id == spec.deployment_id
        && status.resource_counts == Default::default()
        && spec.options.delete_namespace != Some(true);
    let is_approved = is_approved || owns_nothing;
    let wait = if !is_living || (spec.remove && !is_outdated) || (is_approved && !is_outdated) {
        None
    } else if let Some(successor) = orders.siblings.successor.as_ref().filter(|_| !orders.renamed_at.is_empty()) {
        let bundle = &orders.bundle.name;
        Some(decision.brake(&orders.renamed_at, format!(
            "its chart has moved to the bundle {successor}, which would replace its Helm release by a new one; to keep the \
             release, set its name as helm.releaseName there, or else run `tidegate approve {bundle}`"
        )))
    } else if orders.siblings.is_publishing && spec.held_at.is_empty() {
        decision.awaits_siblings = true;
        Some(String::new())
    } else if is_outdated || !spec.held_at.is_empty() || leaving.max(place.leaving_bundles) > limit {
        // It stays held as the mistake is mended bit by bit. With nothing staged, its objects are free to move.
        if spec.held_at.is_empty() {
            next.spec.held_at = exact_time(orders.now);
        }
        (next.spec.remove, next.spec.staged_deployment_id) = (false, String::new());
        let cause = match stamp::refused(existing) {
            Some(_) => "the hub may have been restored from a backup".into(),
            None => format!("one change would remove more than the removalLimit of {limit} deployments"),
        };
        let mend = format!("take that back, or run `tidegate approve {}`", orders.bundle.name);
        Some(decision.brake(&next.spec.held_at, format!("the removal waits, as {cause}; {mend}")))
    } else {
        None
    };
    if wait.is_none() {
        order(&mut next, place, orders);
    }
    decision.is_withdrawn &= wait.is_none();
    decision.awaits_siblings |= status::awaits_heirs(&status);

    let report = Report { removing: true, ..Report::new(&next.spec, &status) };
    let report = match wait {
        Some(wait) => report.explained(wait),
        None if place.opening.phase == Phase::Open => report,
        None => report.explained(explain(&Hold::Window, place, &orders.bundle.name, false)),
    };
    decision.reports.insert(place.cluster.clone(), report);
    if next.spec != *spec {
        let write = if spec.remove { Write::Update(next) } else { Write::Withdraw(next) };
        decision.writes.push((place.cluster.clone(), write));
    }
}

fn order(next: &mut Deployment, place: &ClusterState, orders: &BundleContext) {
    if !next.spec.remove || status::awaits_heirs(&status_of(next)) {
        name_heirs(&mut next.spec, place, orders);
    }
    if !next.spec.remove {
        // Someone has asked for it just now, or it follows from what the Bundle says.
        let is_asked = orders.intent == Intent::Remove || !next.spec.held_at.is_empty();
        let time = if is_asked { exact_time(orders.now) } else { orders.read_at.clone() };
        next.spec.stamp = stamp::after(&next.spec.stamp, &time);
        next.spec.staged_at = next.spec.staged_at.clone().max(time);
    }
    let spec = &mut *next.spec;
    spec.held_at.clear();
    (spec.remove, spec.paused) = (true, place.paused || orders.intent == Intent::Deploy { paused: true });
    arm(spec, place.opening, orders.now);
    // A wish to keep the objects counts even if the rollout has not brought it this far.
    if orders.keep || spec.staged_options.keep_resources == Some(true) {
        spec.options.keep_resources = Some(true);
    }
}
