//! Publishes the outcome of a Bundle's plan: to the status index, for the other summaries, and to the Bundle's status.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;
use std::sync::Arc;

use tidegate_api::{Bundle, BundleDisplay, BundleStatus, ClusterSet, PartitionStatus, ResourceKey};
use tidegate_model::Key;
use tidegate_model::base::limits;
use tidegate_model::relations::{is_deleted, repo_of};
use tidegate_model::status::conditions::{EXPEDITED, SCHEDULED, Verdict};
use tidegate_model::status::{Cause, Tally, events};
use tidegate_model::stored::DeploymentId;
use tidegate_plan::bundle::{BundlePlan, BundleReport, BundleSnapshot, Version};
use tidegate_plan::rollout::{Hold, PartitionPlan};

use super::execute;
use crate::hub::Hub;
use crate::rollup::overall::{self, Overall, OverallState};

const MAX_PARTITIONS: usize = 100;

/// `are_written` says that none of the plan's writes failed.
pub async fn publish(hub: &Hub, snapshot: &BundleSnapshot, plan: &BundlePlan, are_written: bool) -> kube::Result<()> {
    let bundle = snapshot.bundle.as_deref();
    let report = Arc::new(BundleReport {
        version: bundle.map(Version::of).unwrap_or_default(),
        // A Bundle that is gone still counts for its GitRepo until its objects are gone too.
        repo: bundle.map_or_else(|| hub.caches.reports.get(&snapshot.key)?.repo.clone(), repo_of),
        labels: snapshot.labels().clone(),
        problem: plan.problem.clone(),
        is_complete: snapshot.resolved.unresolved.is_none(),
        warnings: plan.warnings.clone(),
        clusters: plan.clusters.iter().map(|(key, cluster)| (key.clone(), cluster.report.clone())).collect(),
    });
    let is_finished = bundle.is_none() && report.clusters.is_empty();
    index(hub, &snapshot.key, if is_finished { None } else { Some(report.clone()) });
    // A Bundle that is about to go needs no status.
    let is_going = |bundle: &Bundle| is_deleted(bundle) || execute::is_finished(bundle, plan);
    let Some(bundle) = bundle.filter(|bundle| !is_going(bundle)) else { return Ok(()) };
    let old = bundle.status.clone().unwrap_or_default();
    let new = status(&old, snapshot, plan, &report, are_written);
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
    for dependant in hub.caches.bundles.all().iter().filter(|other| !other.spec.depends_on.is_empty()) {
        hub.wake_bundle_soon(Key::of(&**dependant));
    }
    for repo in before.repo.iter().chain(&after.repo) {
        hub.queues.gitrepo_status.wake_after(repo.clone(), hub.summary_wait());
    }
}

fn status(
    old: &BundleStatus,
    snapshot: &BundleSnapshot,
    plan: &BundlePlan,
    report: &BundleReport,
    are_written: bool,
) -> BundleStatus {
    let rollout = &plan.rollout;
    let mut tally = Tally::default();
    report.clusters.iter().for_each(|(cluster, report)| tally.add(|| cluster.to_string(), report));
    let mut overall = if tally.worst().is_some() {
        Overall::of(&tally, "Cluster")
    } else {
        let message = "no cluster matches; check the targets, and the clusters' labels and groups";
        Overall::new(OverallState::NoTargets, message)
    };
    let most_important = plan.holds().map(|(_, hold, _)| hold).min();
    overall.hold = most_important.and_then(|hold| Some((hold.clone(), first_held_by(plan, hold)?)));
    let overall = overall.stalled_by(plan.problem.clone());
    let warnings = [plan.warnings.clone(), tally.warnings()].concat();
    let partition = |partition: &PartitionPlan| PartitionStatus {
        name: partition.name.clone(),
        count: plan.size_of(partition) as i64,
        max_unavailable: partition.max_unavailable as i64,
        unavailable: partition.unfinished as i64,
        summary: plan.summary_of(partition),
    };
    // These say who has missed the revision, which must stay known until it is staged there.
    let forgets = |new: &ClusterSet, old: &ClusterSet| !are_written && *new == ClusterSet::default() && new != old;
    BundleStatus {
        conditions: overall.conditions(&old.conditions, &warnings, window_conditions(plan)),
        display: BundleDisplay { ready_clusters: tally.fraction(), state: overall.state.to_string() },
        summary: tally.summary,
        newly_created: plan.created as i64,
        max_new: plan.max_new as i64,
        unavailable: rollout.unavailable as i64,
        max_unavailable: rollout.max_unavailable as i64,
        unavailable_partitions: rollout.unavailable_partitions as i64,
        max_unavailable_partitions: rollout.max_unavailable_partitions as i64,
        partitions: rollout.partitions.iter().take(MAX_PARTITIONS).map(partition).collect(),
        rollout: plan.rollout_status(are_written),
        unrendered: if forgets(&plan.unrendered, &old.unrendered) { &old.unrendered } else { &plan.unrendered }.clone(),
        outdated_agents: if forgets(&plan.outdated_agents.clusters, &old.outdated_agents.clusters) {
            &old.outdated_agents
        } else {
            &plan.outdated_agents
        }
        .clone(),
        held_removals: plan.held_removals(),
        resource_key: resource_keys(snapshot),
        observed_generation: report.version.generation,
    }
}

/// The message for the first cluster that this kind of hold applies to.
fn first_held_by(plan: &BundlePlan, kind: &Hold) -> Option<String> {
    let (cluster, _, message) = plan.holds().find(|(_, hold, _)| discriminant(*hold) == discriminant(kind))?;
    Some(format!("{}: {message}", cluster.name))
}

/// `Scheduled`, and `Expedited` while that applies.
fn window_conditions(plan: &BundlePlan) -> Vec<Verdict> {
    let mut verdicts = vec![match first_held_by(plan, &Hold::Window) {
        Some(message) => Verdict::because(SCHEDULED, true, Hold::Window.reason(), &message),
        None => Verdict::plain(SCHEDULED, false),
    }];
    if !plan.expedited.is_empty() {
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
fn resource_keys(snapshot: &BundleSnapshot) -> Vec<ResourceKey> {
    let targeted = snapshot.clusters.iter().filter(|cluster| cluster.desired.is_some());
    let reported = targeted.filter_map(|cluster| cluster.existing.as_ref()?.status.as_ref());
    let by_content: BTreeMap<_, _> =
        reported.map(|status| (DeploymentId::content_in(&status.applied_deployment_id), &status.resources)).collect();
    let keys: BTreeSet<&ResourceKey> = by_content.into_values().flatten().chain(&snapshot.resolved.keys).collect();
    keys.into_iter().take(limits::RESOURCE_KEYS).cloned().collect()
}
