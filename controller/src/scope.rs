//! Narrows a shard's watch on deployments, which take most of a controller's memory, to the namespaces that it works in.
//!
//! Within a namespace it needs every deployment, whichever shard writes it: summaries, `dependsOn`, `maxDisrupted` and the
//! removal limit all look at what else a cluster runs.

use std::collections::BTreeSet;
use std::time::Duration;

use kube::api::ListParams;
use kube::runtime::watcher::Config;
use kube::{Api, Resource, ResourceExt};
use tidegate_api::{BundleDeployment, labels};
use tidegate_model::{Key, describe};
use tidegate_runtime::Store;

use crate::bundle;
use crate::hub::Hub;

/// How often it looks for namespaces that it no longer needs.
const REVIEW_INTERVAL: Duration = Duration::from_secs(10);
/// A new list holds up all work for a moment, and starts the deadlines again. It must save this many deployments.
const WORTH_A_NEW_LIST: usize = 500;

/// Runs `follow` for ever, and anew whenever the namespaces change.
pub async fn follow(hub: &Hub, follow: impl AsyncFn(Config)) {
    let caches = &hub.caches;
    while !hub.is_current_but_for_deployments() {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    let mut unwatched = BTreeSet::new();
    for namespace in of_other_shards(hub) {
        let has_own = has_stored_deployments(hub, &namespace).await;
        if !has_own.inspect_err(|error| tracing::warn!("watches {namespace}: {}", describe(error))).unwrap_or(true) {
            unwatched.insert(namespace);
        }
    }
    loop {
        // Until the new list is complete, the cache lacks what either selector leaves out.
        caches.deployments.mark_outdated();
        caches.unwatched.write().extend(unwatched.iter().cloned());
        let config = match unwatched.is_empty() {
            true => Config::default(),
            false => Config::default().labels(&format!("{} notin ({})", labels::CLUSTER_NAMESPACE, list(&unwatched))),
        };
        let until_changed = async {
            caches.deployments.until_current().await;
            adopt(hub, &unwatched);
            next(hub, &unwatched).await
        };
        unwatched = tokio::select! {
            () = follow(config) => return,
            next = until_changed => next,
        };
        tracing::info!("leaves out the deployments of these namespaces: [{}]", list(&unwatched));
    }
}

pub fn list(namespaces: &BTreeSet<String>) -> String {
    Vec::from_iter(namespaces.iter().map(String::as_str)).join(",")
}

/// Makes the new list the one that counts. The other shards' Bundles have had empty reports in what it adds.
fn adopt(hub: &Hub, unwatched: &BTreeSet<String>) {
    let added: Vec<String> = hub.caches.unwatched.read().difference(unwatched).cloned().collect();
    for other in added.iter().flat_map(|namespace| hub.caches.bundles.in_namespace(namespace)) {
        bundle::index_from_status(hub, &Key::of(&*other), Some(&other));
    }
    hub.caches.unwatched.write().clone_from(unwatched);
}

/// Waits until other namespaces than these are to be left out.
async fn next(hub: &Hub, unwatched: &BTreeSet<String>) -> BTreeSet<String> {
    loop {
        let mut wanted = of_other_shards(hub);
        if !wanted.is_superset(unwatched) || (wanted != *unwatched && !is_worth_narrowing(hub, &mut wanted)) {
            wanted.retain(|namespace| unwatched.contains(namespace));
        }
        if wanted != *unwatched && hub.is_current_but_for_deployments() {
            return wanted;
        }
        let _ = tokio::time::timeout(REVIEW_INTERVAL, hub.state.scope_changed.notified()).await;
    }
}

/// Takes out of `unneeded` the namespaces with deployments of this shard: a Bundle that is gone, or has lost its mapping,
/// may still have some to remove. Returns whether the others have enough for a new list to pay off.
fn is_worth_narrowing(hub: &Hub, unneeded: &mut BTreeSet<String>) -> bool {
    let cached = hub.caches.deployments.all();
    for own in cached.iter().filter(|it| hub.is_own_shard(it.label(labels::SHARD))) {
        own.label(labels::CLUSTER_NAMESPACE).map(|namespace| unneeded.remove(namespace));
    }
    let namespaces = cached.iter().filter_map(|deployment| deployment.label(labels::CLUSTER_NAMESPACE));
    namespaces.filter(|namespace| unneeded.contains(*namespace)).count() >= WORTH_A_NEW_LIST
}

/// The namespaces that have Clusters, and nothing of this shard's. With a mapping, a Bundle may reach any namespace.
fn of_other_shards(hub: &Hub) -> BTreeSet<String> {
    fn own<K: Resource>(hub: &Hub, store: &Store<K>) -> BTreeSet<String> {
        store.all().iter().filter(|object| hub.owns(&***object)).filter_map(|object| object.namespace()).collect()
    }
    let caches = &hub.caches;
    if caches.mappings.count() > 0 {
        return BTreeSet::new();
    }
    let mut namespaces: BTreeSet<String> = caches.clusters.all().iter().filter_map(|it| it.namespace()).collect();
    for used in [
        own(hub, &caches.clusters),
        own(hub, &caches.groups),
        own(hub, &caches.bundles),
        own(hub, &caches.gitrepos),
        own(hub, &caches.helmops),
        own(hub, &caches.notifiers),
    ] {
        namespaces.retain(|namespace| !used.contains(namespace));
    }
    namespaces
}

/// Whether the API server has a deployment of this shard's for a Cluster of the namespace.
async fn has_stored_deployments(hub: &Hub, namespace: &str) -> kube::Result<bool> {
    let shard = match hub.shard.as_str() {
        "" => format!("!{}", labels::SHARD),
        shard => format!("{}={shard}", labels::SHARD),
    };
    let selected = ListParams::default().labels(&format!("{shard},{}={namespace}", labels::CLUSTER_NAMESPACE));
    let found = Api::<BundleDeployment>::all(hub.client.clone()).list_metadata(&selected.match_any().limit(1)).await?;
    Ok(!found.items.is_empty())
}
