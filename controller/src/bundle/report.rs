//! Publishes the outcome of a Bundle's plan: to the status index, for the other summaries, and to the Bundle's status.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;
use std::sync::Arc;

use tidegate_api::{BundleDisplay, BundleStatus, PartitionStatus, ResourceKey};
use tidegate_model::Key;
use tidegate_model::base::limits;
use tidegate_model::relations::is_deleted;
use tidegate_model::status::conditions::{EXPEDITED, SCHEDULED, Verdict};
use tidegate_model::status::{Cause, Tally, events};
use tidegate_model::stored::DeploymentId;
use tidegate_plan::bundle::{BundlePlan, BundleReport};
use tidegate_plan::promotion::{StagePlan, StagePlans};
use tidegate_plan::rollout::Hold;

use crate::hub::Hub;
use crate::rollup::overall::{self, Overall, OverallState};

const MAX_PARTITIONS: usize = 100;

/// `are_written` says that none of the plan's writes failed.
pub async fn publish(hub: &Hub, key: &Key, plans: &StagePlans, are_written: bool) -> kube::Result<()> {
    let bundle = plans.bundle.as_deref();
    let mut report = plans.report();
    if bundle.is_none() {
        // A Bundle that is gone still counts for its GitRepo until its objects are gone too.
        report.repo = hub.caches.reports.get(key).and_then(|last| last.repo.clone());
    }
    let report = Arc::new(report);
    let is_finished = bundle.is_none() && report.clusters.is_empty();
    index(hub, key, if is_finished { None } else { Some(report.clone()) });
    // A Bundle that is about to go needs no status.
    let Some(bundle) = bundle.filter(|bundle| !is_deleted(*bundle) && !plans.are_finished()) else { return Ok(()) };
    let old = bundle.status.clone().unwrap_or_default();
    let new = status(plans.remembered(are_written), plans, &report);
    let is_new_spec = old.observed_generation != new.observed_generation;
    let events = events::between(&old.conditions, &new.conditions, is_new_spec);
    let stored = overall::write(hub, bundle, &old, &new, events).await?;
    hub.remember_status(bundle, stored).await;
    Ok(())
}

/// Stores a Bundle's report, and wakes what depends on it.
pub fn index(hub: &Hub, bundle: &Key, report: Option<Arc<BundleReport>>) {
    let before = hub.caches.reports.replace(bundle, report.clone()).unwrap_or_default();
    let after = report.unwrap_or_default();
    if before == after {
        return;
    }
    for cluster in before.clusters.keys().chain(after.clusters.keys()) {
        if before.clusters.get(cluster) != after.clusters.get(cluster) {
            hub.wake_cluster_status(cluster);
        }
    }
    hub.wake_awaiting_siblings(&bundle.namespace);
    hub.wake_notifiers(&bundle.namespace);
    hub.state.awaiting_budget.lock().iter().for_each(|waiting| hub.wake_bundle_soon(waiting.clone()));
    hub.wake_dependants();
    for repo in before.repo.iter().chain(&after.repo) {
        hub.queues.source_status.wake_after(repo.clone(), hub.summary_wait());
        if !before.stages.is_empty() || !after.stages.is_empty() {
            hub.queues.promotions.wake_after(repo.clone(), hub.summary_wait() / 4);
        }
    }
}

/// `remembered` has the stored conditions, and what the planners must remember.
fn status(remembered: BundleStatus, plans: &StagePlans, report: &BundleReport) -> BundleStatus {
    let mut tally = Tally::default();
    report.clusters.iter().for_each(|(cluster, report)| tally.add(|| cluster.to_string(), report));
    let mut overall = if tally.worst().is_some() {
        Overall::of(&tally, "Cluster")
    } else {
        let message = "no cluster matches; check the targets, and the clusters' labels and groups";
        Overall::new(OverallState::NoTargets, message)
    };
    let most_important = holds(plans).map(|(_, hold, _)| hold).min();
    overall.hold = most_important.and_then(|hold| Some((hold.clone(), first_held_by(plans, hold)?)));
    let overall = overall.stalled_by(report.problem.clone());
    let warnings = [report.warnings.clone(), tally.warnings()].concat();
    let total = |of: fn(&BundlePlan) -> usize| plans.plans().map(of).sum::<usize>() as i64;
    BundleStatus {
        conditions: overall.conditions(&remembered.conditions, &warnings, window_conditions(plans)),
        display: BundleDisplay { ready_clusters: tally.fraction(), state: overall.state.to_string() },
        summary: tally.summary,
        newly_created: total(|plan| plan.created),
        max_new: total(|plan| plan.max_new),
        unavailable: total(|plan| plan.rollout.unavailable),
        max_unavailable: total(|plan| plan.rollout.max_unavailable),
        unavailable_partitions: total(|plan| plan.rollout.unavailable_partitions),
        max_unavailable_partitions: total(|plan| plan.rollout.max_unavailable_partitions),
        partitions: plans.all.iter().flat_map(partitions).take(MAX_PARTITIONS).collect(),
        resource_key: resource_keys(plans),
        observed_generation: report.version.generation,
        ..remembered
    }
}

fn partitions(one: &StagePlan) -> impl Iterator<Item = PartitionStatus> {
    one.partitions().map(|(_, name, partition)| PartitionStatus {
        name,
        count: one.plan.size_of(partition) as i64,
        max_unavailable: partition.max_unavailable as i64,
        unavailable: partition.unfinished as i64,
        summary: one.plan.summary_of(partition),
    })
}

fn holds(plans: &StagePlans) -> impl Iterator<Item = (&Key, &Hold, &str)> {
    plans.plans().flat_map(BundlePlan::holds)
}

/// The message for the first cluster that this kind of hold applies to.
fn first_held_by(plans: &StagePlans, kind: &Hold) -> Option<String> {
    let (cluster, _, message) = holds(plans).find(|(_, hold, _)| discriminant(*hold) == discriminant(kind))?;
    Some(format!("{}: {message}", cluster.name))
}

/// `Scheduled`, and `Expedited` while that applies.
fn window_conditions(plans: &StagePlans) -> Vec<Verdict> {
    let mut verdicts = vec![match first_held_by(plans, &Hold::Window) {
        Some(message) => Verdict::because(SCHEDULED, true, Hold::Window.reason(), &message),
        None => Verdict::plain(SCHEDULED, false),
    }];
    if let Some(plan) = plans.plans().find(|plan| !plan.expedited.is_empty()) {
        let revision = &plan.rollout.status.revision;
        let clusters = plan.expedited.join(", ").replace('*', "every cluster");
        let message = format!("`tidegate approve --now` lets revision {revision} past gates and windows on {clusters}");
        // One cause for each request, so that each leaves an Event.
        let causes = vec![Cause::Expedited; plan.expedited.len()];
        verdicts.push(Verdict { causes, ..Verdict::because(EXPEDITED, true, EXPEDITED, &message) });
    }
    verdicts
}

/// What the hub rendered, and what the agents report of charts.
fn resource_keys(plans: &StagePlans) -> Vec<ResourceKey> {
    let snapshots = || plans.all.iter().map(|one| &one.snapshot);
    let targeted = snapshots().flat_map(|snapshot| &snapshot.clusters).filter(|cluster| cluster.desired.is_some());
    let reported = targeted.filter_map(|cluster| cluster.existing.as_ref()?.status.as_ref());
    let by_content: BTreeMap<_, _> =
        reported.map(|status| (DeploymentId::content_in(&status.applied_deployment_id), &status.resources)).collect();
    let keys: BTreeSet<&ResourceKey> =
        by_content.into_values().flatten().chain(snapshots().flat_map(|snapshot| &snapshot.resolved.keys)).collect();
    keys.into_iter().take(limits::RESOURCE_KEYS).cloned().collect()
}
