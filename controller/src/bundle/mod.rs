//! Turns a Bundle into one deployment for each of its clusters: resolve, decide, write, report.

mod decide;
mod resolve;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use futures::StreamExt;
use kube::{Api, ResourceExt};
use tidegate::api::{Bundle, BundleDeployment, labels};
use tidegate::runtime::connect::{code, describe, found};
use tidegate::runtime::{Key, write};

pub use resolve::Renders;

use crate::hub::{COALESCE, Hub, bundle_of, cluster_of, is_deleted, repo_of};
use crate::ledger::{Account, Version};
use crate::rollup;
use decide::{Decision, Intent, Place, Write};
use resolve::Resolved;

/// How many deployments of one Bundle are written at once.
const WRITERS: usize = 16;

pub async fn reconcile(hub: Arc<Hub>, renders: Arc<Renders>, key: Key) -> anyhow::Result<()> {
    hub.until_current().await;
    let bundle = hub.caches.bundles.get(&key);
    let intent = if let Some(bundle) = &bundle { intent(&hub, bundle).await? } else { Intent::Abandon };
    let resolved = match (&bundle, intent) {
        (Some(bundle), Intent::Deploy { .. }) => renders.resolve(&hub, bundle).await?,
        _ => {
            renders.forget(&key);
            Arc::default()
        }
    };

    let places = places(&hub, &key, &resolved);
    let labels = bundle.as_ref().map(|bundle| bundle.labels().clone()).unwrap_or_default();
    let mut decision = decide::decide(&key, &labels, intent, resolved.budget, &places);
    let mut failure = None;
    if let (Intent::Deploy { .. }, Some(bundle)) = (intent, &bundle) {
        failure = guard(&hub, bundle, &mut decision).await.err();
    }
    if failure.is_none() {
        failure = carry_out(&hub, &mut decision).await.err();
    }

    let account = Arc::new(Account {
        version: bundle.as_deref().map(Version::of).unwrap_or_default(),
        repo: bundle.as_deref().and_then(repo_of),
        problem: resolved.problem.clone(),
        warnings: resolved.warnings.clone(),
        reports: std::mem::take(&mut decision.reports),
    });
    enter(&hub, &key, Some(account.clone()).filter(|account| bundle.is_some() || !account.reports.is_empty()));
    match &bundle {
        Some(bundle) if !is_deleted(&**bundle) => {
            rollup::bundle(&hub, bundle, &account, &decision.progress, &resolved.keys).await?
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
    let repo = repo_of(bundle).and_then(|repo| hub.caches.gitrepos.get(&repo));
    let (repo_paused, repo_keeps) = repo.map(|repo| (repo.spec.paused, repo.spec.keep_resources)).unwrap_or_default();
    if !is_deleted(bundle) {
        return Ok(Intent::Deploy { paused: bundle.spec.paused || repo_paused });
    }
    let owes = bundle.finalizers().iter().any(|name| name == labels::BUNDLE_FINALIZER);
    if !owes || hub.is_being_dismantled(&bundle.namespace().unwrap_or_default()).await? {
        return Ok(Intent::Abandon);
    }
    Ok(Intent::Remove { keep: repo_keeps || bundle.spec.options.keep_resources == Some(true) })
}

/// The targeted clusters, and then the others that still have a deployment of this Bundle.
fn places(hub: &Hub, bundle: &Key, resolved: &Resolved) -> Vec<Place> {
    let place = |cluster: &Key, namespace: &str, wanted| {
        // A deployment whose Cluster is going is left alone: retiring a cluster removes nothing from it.
        let found = hub.caches.clusters.get(cluster).filter(|found| !is_deleted(&**found))?;
        Some(Place {
            cluster: cluster.clone(),
            namespace: namespace.into(),
            prepared: found.status.as_ref().is_some_and(|status| status.namespace == namespace),
            paused: found.spec.paused,
            wanted,
            existing: hub.caches.deployments.get(&Key::new(namespace, &bundle.name)),
        })
    };
    let targeted = resolved
        .targets
        .iter()
        .filter_map(|target| place(&target.cluster, &target.namespace, Some(target.wanted.clone())));
    let mut places: Vec<Place> = targeted.collect();
    let taken: std::collections::BTreeSet<&str> =
        resolved.targets.iter().map(|target| target.namespace.as_str()).collect();
    for deployment in hub.caches.deployments.named(&bundle.name) {
        let namespace = deployment.namespace().unwrap_or_default();
        if let Some(cluster) = cluster_of(&*deployment)
            .filter(|_| !taken.contains(namespace.as_str()) && bundle_of(&deployment).as_ref() == Some(bundle))
        {
            let wanted = resolved.unresolved.clone().filter(|_| !deployment.spec.remove).map(Err);
            places.extend(place(&cluster, &namespace, wanted));
        }
    }
    places
}

/// What must hold before a living Bundle writes anything.
async fn guard(hub: &Hub, bundle: &Bundle, decision: &mut Decision) -> anyhow::Result<()> {
    write::finalizer(&hub.client, bundle, labels::BUNDLE_FINALIZER, true).await?;
    let withdrawals = decision.writes.iter().filter(|(_, write)| matches!(write, Write::Withdraw(_)));
    let mut namespaces: std::collections::BTreeSet<String> =
        withdrawals.map(|(cluster, _)| cluster.namespace.clone()).collect();
    if !namespaces.is_empty() {
        namespaces.extend(bundle.namespace());
    }
    // Groups and mappings vanish when their namespace or CRD is deleted, which is no change of targets.
    for namespace in namespaces {
        if hub.is_being_dismantled(&namespace).await? {
            decision.writes.retain(|(_, write)| !matches!(write, Write::Withdraw(_)));
        }
    }
    Ok(())
}

/// Makes every write that it can. A cluster whose write fails says so in its report.
async fn carry_out(hub: &Hub, decision: &mut Decision) -> anyhow::Result<()> {
    let writes = std::mem::take(&mut decision.writes).into_iter();
    let writes = writes.map(|(cluster, write)| async move { (cluster, make(hub, write).await) });
    let (mut results, mut failure) = (futures::stream::iter(writes).buffer_unordered(WRITERS), None);
    while let Some((cluster, result)) = results.next().await {
        let Err(error) = result else { continue };
        if let Some(report) = decision.reports.get_mut(&cluster).filter(|_| !matches!(code(&error), Some(404 | 409))) {
            *report = report.clone().failed(format!("the hub cannot store the deployment: {}", describe(&error)));
        }
        failure = Some(error);
    }
    failure.map_or(Ok(()), |error| Err(error.into()))
}

/// Each write names the version that it was planned from, so a plan from a stale cache changes nothing.
async fn make(hub: &Hub, write: Write) -> kube::Result<()> {
    let (Write::Create(deployment)
    | Write::Update(deployment)
    | Write::Withdraw(deployment)
    | Write::Delete(deployment)) = &write;
    let (api, key): (Api<BundleDeployment>, _) = (write::api_of(&hub.client, deployment), Key::of(deployment));
    let stored = match &write {
        Write::Create(_) => Some(api.create(&write::post_params(), deployment).await?),
        Write::Update(_) | Write::Withdraw(_) => {
            found(api.replace(&key.name, &write::post_params(), deployment).await)?
        }
        Write::Delete(_) => {
            found(api.delete(&key.name, &write::delete_params(deployment.uid(), deployment.resource_version())).await)?;
            None
        }
    };
    match stored {
        Some(stored) => hub.caches.deployments.remember(stored),
        None => {
            // The watch finds nothing left to report, so the namesakes that wait for this place are woken here.
            hub.caches.deployments.forget(&key);
            hub.wake_bundles_named(&key.name);
        }
    }
    Ok(())
}

/// Enters the account, and wakes the roll-ups that it changes.
fn enter(hub: &Hub, bundle: &Key, account: Option<Arc<Account>>) {
    let before = hub.ledger.enter(bundle, account.clone()).unwrap_or_default();
    let after = account.unwrap_or_default();
    if before == after {
        return;
    }
    for cluster in before.reports.keys().chain(after.reports.keys()) {
        if before.reports.get(cluster) != after.reports.get(cluster) {
            hub.restate_cluster(cluster);
        }
    }
    for repo in before.repo.iter().chain(&after.repo) {
        hub.queues.gitrepo_status.wake_after(repo.clone(), COALESCE);
    }
}
