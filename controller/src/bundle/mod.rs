//! The Bundle reconciler, which turns a Bundle into one deployment for each of its clusters.
//!
//! `observe` renders the Bundle and takes a snapshot for each of its stages, `tidegate_plan::bundle::plan` decides,
//! `execute` writes the deployments, `checks` asks the servers that gates name, and `report` writes the status.
//! The rules are all in the planner.

mod checks;
mod earlier;
mod execute;
mod inputs;
mod keys;
mod observe;
mod outages;
mod report;
mod resolve;
mod variants;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

pub use checks::Checks;
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
pub use resolve::Renders;
use tidegate_api::Bundle;
use tidegate_model::{BoxError, Key};
use tidegate_plan::bundle::BundlePlan;
use tidegate_plan::promotion::StagePlans;
use tidegate_plan::rollout::{Disruption, Hold};
use tidegate_runtime::snapshot::{disruption, from_status, targets};

use crate::hub::{Hub, LONGEST_SLEEP, time_until};

/// A write that has failed may still have been stored. This is the time for the watch to show it.
const FAILED_WRITE_DELAY: Duration = Duration::from_secs(1);

pub async fn reconcile(hub: Arc<Hub>, renders: Arc<Renders>, checks: Arc<Checks>, key: Key) -> Result<(), BoxError> {
    hub.until_current().await;
    let bundle = hub.caches.bundles.get(&key);
    if !observe::is_owned(&hub, &key, bundle.as_deref()) {
        renders.keep_only(&key, &[]);
        renders.outages.end(&key);
        checks.stop(&key);
        index_from_status(&hub, &key, bundle.as_ref());
        return Ok(());
    }
    if let Some(bundle) = &bundle
        && !targets::reachable_namespaces(&hub.caches, bundle).0.iter().all(|it| hub.caches.has_deployments_of(it))
    {
        hub.await_watch(&hub.queues.bundles, key);
        return Ok(());
    }
    let snapshots = observe::snapshots(&hub, &renders, &key, bundle.clone()).await;
    let mut snapshots = snapshots.inspect_err(|_| index_as_unplanned(&hub, &key, bundle.as_ref()))?;
    snapshots.iter_mut().for_each(|(_, snapshot)| checks.add_results(snapshot));
    let mut plans = StagePlans::new(bundle.clone(), snapshots, Disruption::default(), Timestamp::now());
    // The budgets are read from the deployments, so no other Bundle may read them until these are written.
    let mut budget_lock = None;
    if let Some(namespaces) = budgeted_namespaces(&hub, &plans) {
        budget_lock = Some(hub.state.disrupting.lock().await);
        let budgets = disruption::read(&hub.caches, &namespaces.iter().map(String::as_str).collect(), Some(&hub.shard));
        plans = StagePlans::new(bundle, plans.into_snapshots(), budgets, Timestamp::now());
    }
    schedule_next(&hub, &key, &plans);
    if plans.are_premature() {
        let last = hub.caches.reports.get(&key).unwrap_or_default();
        report::index(&hub, &key, Some(Arc::new(plans.premature_report(&last))));
        return Ok(());
    }
    checks.follow(&hub, &key, &plans);
    let written = execute::deployments(&hub, &mut plans).await;
    if budget_lock.is_some() && written.is_err() {
        tokio::time::sleep(FAILED_WRITE_DELAY).await;
    }
    drop(budget_lock);
    if written.is_ok() && plans.plans().any(|plan| plan.created > 0 && is_held(plan, |hold| *hold == Hold::MaxNew)) {
        hub.queues.bundles.wake(key.clone());
    }
    report::publish(&hub, &key, &plans, written.is_ok()).await?;
    written?;
    Ok(execute::release(&hub, &plans).await?)
}

/// Enters a Bundle of another shard in the status index.
pub fn index_from_status(hub: &Hub, key: &Key, bundle: Option<&Arc<Bundle>>) {
    report::index(hub, key, Some(Arc::new(from_status::report(&hub.caches, key, bundle))));
}

/// No stage may pass on the Bundle's old health. And after a start, every summary waits until each Bundle has a report.
fn index_as_unplanned(hub: &Hub, key: &Key, bundle: Option<&Arc<Bundle>>) {
    let last = hub.caches.reports.get(key).map(Arc::unwrap_or_clone);
    let mut report = last.unwrap_or_else(|| from_status::report(&hub.caches, key, bundle));
    report.stages.values_mut().for_each(|stage| Arc::make_mut(stage).is_planned = false);
    report::index(hub, key, Some(Arc::new(report)));
}

fn is_held(plan: &BundlePlan, by: impl Fn(&Hold) -> bool) -> bool {
    plan.holds().any(|(_, hold, _)| by(hold))
}

/// The namespaces that have a `maxDisrupted` and a cluster which the plans would change, if there are any.
fn budgeted_namespaces(hub: &Hub, plans: &StagePlans) -> Option<BTreeSet<String>> {
    let mut namespaces = BTreeSet::new();
    for plan in plans.plans() {
        let changed = plan.targets.iter().zip(&plan.rollout.steps).filter(|(_, step)| step.changes_cluster());
        namespaces.extend(changed.map(|(cluster, _)| cluster.namespace.clone()));
    }
    namespaces.retain(|namespace| disruption::has_budgets(&hub.caches, namespace));
    (!namespaces.is_empty()).then_some(namespaces)
}

fn schedule_next(hub: &Hub, key: &Key, plans: &StagePlans) {
    if let Some(time) = plans.plans().filter_map(|plan| plan.wake_at).min() {
        hub.queues.bundles.wake_after(key.clone(), time_until(time).min(LONGEST_SLEEP));
    }
    let register = |waiting: &Mutex<BTreeSet<Key>>, waits: bool| {
        if !waits {
            waiting.lock().remove(key);
        } else if waiting.lock().insert(key.clone()) {
            // The other Bundle may have changed after the snapshot, and before this one was registered as waiting.
            hub.queues.bundles.wake(key.clone());
        }
    };
    register(&hub.state.awaiting_siblings, plans.are_premature() || plans.plans().any(|plan| plan.awaits_siblings));
    let awaits_budget = plans.plans().any(|plan| is_held(plan, |hold| matches!(hold, Hold::Disruption(_))));
    register(&hub.state.awaiting_budget, awaits_budget);
}
