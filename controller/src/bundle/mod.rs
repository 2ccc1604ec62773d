//! Turns a Bundle into one deployment for each of its clusters: resolve, decide, write, report.

mod inputs;
mod resolve;
mod variants;
mod writes;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
pub use resolve::Renders;
use tidegate_api::{Bundle, BundleStatus, ResourceKey, labels};
use tidegate_model::Key;
use tidegate_model::base::limits;
use tidegate_model::relations::{is_deleted, repo_of};
use tidegate_model::source::is_retired;
use tidegate_model::stored::DeploymentId;
use tidegate_plan::rollout::Hold;
use tidegate_runtime::connect::found;
use tidegate_runtime::dispatch::decide::{Decision, Intent, Write};
use tidegate_runtime::dispatch::places::ClusterState;
use tidegate_runtime::dispatch::targets::Resolved;
use tidegate_runtime::dispatch::{BundleReport, Pass, Version, shadow};
use tidegate_runtime::write;

use crate::hub::{Hub, time_until};
use crate::rollup;

/// Timers do not follow a clock that is set, so they are never trusted for longer.
const LONGEST_SLEEP: std::time::Duration = std::time::Duration::from_secs(600);

pub async fn reconcile(hub: Arc<Hub>, renders: Arc<Renders>, key: Key) -> anyhow::Result<()> {
    hub.until_current().await;
    let bundle = hub.caches.bundles.get(&key);
    // Once a Bundle is gone, its deployments still tell whose it was.
    let last = bundle.is_none().then(|| hub.caches.deployments_of(&key).pop()).flatten();
    if !bundle.as_ref().map_or_else(|| last.as_ref().is_none_or(|last| hub.owns(&**last)), |bundle| hub.owns(&**bundle))
    {
        renders.forget(&key);
        enter(&hub, &key, Some(Arc::new(shadow::account(&hub.caches, &key, bundle.as_deref()))));
        return Ok(());
    }
    let intent = if let Some(bundle) = &bundle { intent(&hub, bundle).await? } else { Intent::Abandon };
    let resolved = match (&bundle, intent) {
        (Some(bundle), Intent::Deploy { .. }) if is_retired(bundle) => Arc::new(Resolved::retired(bundle)),
        (Some(bundle), Intent::Deploy { .. }) => renders.resolve(&hub, bundle).await,
        _ => {
            renders.forget(&key);
            Arc::default()
        }
    };

    let seeing_since = *hub.seeing_since.lock();
    let Pass { places, mut decision } =
        Pass::over(&hub.caches, (&key, bundle.as_deref()), intent, &resolved, Timestamp::now(), seeing_since);
    let boundaries = places.iter().filter_map(|place| place.opening.until);
    if let Some(next) = boundaries.chain(decision.plan.wake_at).min() {
        hub.queues.bundles.wake_after(key.clone(), time_until(next).min(LONGEST_SLEEP));
    }
    // What it waited for may have come between the look at the siblings and this entry.
    if !decision.awaits_siblings {
        hub.state.awaiting_siblings.lock().remove(&key);
    } else if hub.state.awaiting_siblings.lock().insert(key.clone()) {
        hub.queues.bundles.wake(key.clone());
    }
    let mut failure = None;
    if let (Intent::Deploy { .. }, Some(bundle)) = (intent, &bundle) {
        failure = guard(&hub, bundle, &mut decision).await.err();
    }
    if failure.is_none() {
        failure = writes::carry_out(&hub, &places, &mut decision).await.err();
    }
    for (cluster, _) in &decision.writes {
        decision.reports.entry(cluster.clone()).and_modify(|unwritten| unwritten.staged = false);
    }
    if failure.is_none() && decision.holds.contains_key(&Hold::MaxNew) && decision.created > 0 {
        hub.queues.bundles.wake(key.clone());
    }

    let account = Arc::new(BundleReport {
        version: bundle.as_deref().map(Version::of).unwrap_or_default(),
        // A Bundle that is gone still counts for its GitRepo until its objects are.
        repo: bundle.as_deref().map_or_else(|| hub.caches.reports.get(&key)?.repo.clone(), repo_of),
        labels: bundle.as_ref().map(|bundle| bundle.labels().clone()).unwrap_or_default(),
        problem: decision.halt(&key.name).or(resolved.problem.clone()).or(decision.braked.clone()),
        knows_targets: resolved.unresolved.is_none(),
        warnings: [resolved.warnings.clone(), decision.gaps(&key.name)].concat(),
        reports: std::mem::take(&mut decision.reports),
    });
    enter(&hub, &key, Some(account.clone()).filter(|account| bundle.is_some() || !account.reports.is_empty()));
    match &bundle {
        Some(bundle) if !is_deleted(&**bundle) && is_retired(bundle) && decision.held.count == 0 => {
            let is_due = decision.is_withdrawn && failure.is_none() && intent == (Intent::Deploy { paused: false });
            if is_due {
                let this_version = write::delete_params(bundle.uid(), bundle.resource_version());
                found(write::api_of(&hub.client, &**bundle).delete(&key.name, &this_version).await)?;
            }
        }
        Some(bundle) if !is_deleted(&**bundle) => {
            rollup::bundle(&hub, bundle, &account, &decision, &resource_keys(&resolved, &places)).await?
        }
        Some(bundle) if failure.is_none() => {
            write::finalizer(&hub.client, &**bundle, labels::BUNDLE_FINALIZER, false).await?
        }
        _ => {}
    }
    failure.map_or(Ok(()), Err)
}

/// What the GitRepo says holds at once, even while its repository cannot be fetched.
async fn intent(hub: &Hub, bundle: &Bundle) -> kube::Result<Intent> {
    if !is_deleted(bundle) {
        return Ok(Intent::of_living(&hub.caches, bundle));
    }
    let owes = bundle.finalizers().iter().any(|name| name == labels::BUNDLE_FINALIZER);
    if !owes || hub.is_being_dismantled(&bundle.namespace().unwrap_or_default()).await? {
        return Ok(Intent::Abandon);
    }
    Ok(Intent::Remove)
}

/// What the hub rendered, and what the agents report of charts.
fn resource_keys(resolved: &Resolved, places: &[ClusterState]) -> Vec<ResourceKey> {
    let reported = places
        .iter()
        .filter(|place| place.wanted.is_some())
        .filter_map(|place| place.existing.as_ref()?.status.as_ref());
    let by_content: BTreeMap<_, _> =
        reported.map(|status| (DeploymentId::content_in(&status.applied_deployment_id), &status.resources)).collect();
    let keys: BTreeSet<&ResourceKey> = by_content.into_values().flatten().chain(&resolved.keys).collect();
    keys.into_iter().take(limits::RESOURCE_KEYS).cloned().collect()
}

/// What must hold before a living Bundle writes anything.
async fn guard(hub: &Hub, bundle: &Bundle, decision: &mut Decision) -> anyhow::Result<()> {
    write::finalizer(&hub.client, bundle, labels::BUNDLE_FINALIZER, true).await?;
    // A restart between the two writes must not find a new revision with old gates, or forget a rollback.
    let status = bundle.status.clone().unwrap_or_default();
    if status.rollout != decision.plan.memory && !decision.writes.is_empty() {
        let stored =
            write::status(&hub.client, bundle, &BundleStatus { rollout: decision.plan.memory.clone(), ..status })
                .await?;
        hub.remember_status(bundle, stored).await;
    }
    let withdrawals = decision.writes.iter().filter(|(_, write)| matches!(write, Write::Withdraw(_)));
    let mut namespaces: BTreeSet<String> = withdrawals.map(|(cluster, _)| cluster.namespace.clone()).collect();
    if !namespaces.is_empty() {
        namespaces.extend(bundle.namespace());
    }
    // Groups and mappings vanish when their namespace or CRD is deleted, which is no change of targets.
    for namespace in namespaces {
        if hub.is_being_dismantled(&namespace).await? {
            decision.writes.retain(|(_, write)| !matches!(write, Write::Withdraw(_)));
            decision.is_withdrawn = false;
        }
    }
    Ok(())
}

/// Enters the account, and wakes the roll-ups that it changes.
fn enter(hub: &Hub, bundle: &Key, account: Option<Arc<BundleReport>>) {
    let before = hub.caches.reports.enter(bundle, account.clone()).unwrap_or_default();
    let after = account.unwrap_or_default();
    if before == after {
        return;
    }
    for cluster in before.reports.keys().chain(after.reports.keys()) {
        if before.reports.get(cluster) != after.reports.get(cluster) {
            hub.restate_cluster(cluster);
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
