//! Deletes the Contents and values that nothing refers to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Secret;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use tidegate_api::{Bundle, BundleDeployment, Content, SourceRevision, labels};
use tidegate_model::base::names;
use tidegate_model::stored::{DeploymentId, first_chunk_name, revision, values};
use tidegate_model::{Diagnostic, Key, describe};
use tidegate_plan::bundle::Deployment;
use tidegate_runtime::connect::found;
use tidegate_runtime::{intern, write};

use crate::hub::Hub;
use crate::scope;

const PAGE: u32 = 500;
const INTERVAL: Duration = Duration::from_secs(60);
/// How long an unused object stays. Each is written before what refers to it, so it is unused at first.
const GRACE: Duration = Duration::from_secs(15 * 60);

pub async fn unused(hub: &Hub) {
    let caches = &hub.caches;
    let mut unused = Unused::default();
    let params = write::delete_params(None, None);
    loop {
        // Reading the other shards' deployments is costly.
        tokio::time::sleep(if caches.unwatched.read().is_empty() { INTERVAL } else { GRACE }).await;
        if !hub.is_current() || !hub.shard.is_empty() {
            continue;
        }
        let secrets = caches.secrets.all().into_iter().filter(|secret| secret.labels().contains_key(labels::VALUES));
        let stored = caches
            .contents
            .all()
            .into_iter()
            .map(|content| Key::of(&*content))
            .chain(secrets.map(|secret| Key::of(&*secret)));
        let unwatched = caches.unwatched.read().clone();
        let mut used = references(
            caches.bundles.all().iter().map(AsRef::as_ref),
            caches.deployments.all().iter().map(AsRef::as_ref),
        );
        if let Err(error) = add_kept_commits(&caches.revisions.all(), &mut used) {
            tracing::warn!("deletes no Contents or values, as {error}");
            continue;
        }
        if let Err(error) = add_unwatched(hub, &unwatched, &mut used).await {
            tracing::warn!("deletes no Contents or values: {}", describe(&error));
            continue;
        }
        for Key { namespace, name } in unused.sweep(stored, &used, Instant::now()) {
            let deleted = match namespace.as_str() {
                "" => Api::<Content>::all(hub.client.clone()).delete(&name, &params).await.map(drop),
                _ => Api::<Secret>::namespaced(hub.client.clone(), &namespace).delete(&name, &params).await.map(drop),
            };
            if let Err(error) = found(deleted) {
                tracing::warn!("cannot delete unused content or values: {}", describe(&error));
            }
        }
    }
}

/// The Contents, which have no namespace, and the values Secrets that are referred to.
fn references<'a>(
    bundles: impl Iterator<Item = &'a Bundle>,
    deployments: impl Iterator<Item = &'a Deployment>,
) -> BTreeSet<Key> {
    let mut used = BTreeSet::new();
    for bundle in bundles {
        let own = bundle.namespace().unwrap_or_default();
        used.extend([Key::new("", &bundle.spec.contents_id), values_key(&own, &bundle.spec.values_hash)]);
        for removed in bundle.status.iter().flat_map(|status| &status.rollout.removed) {
            let Some(last) = &removed.last_ready else { continue };
            used.insert(values_key(&own, &last.templates));
            for (namespace, name) in removed.clusters.iter().filter_map(|cluster| cluster.split_once('/')) {
                used.extend(parts_of(&last.deployment_id, &names::cluster_namespace(namespace, name)));
            }
        }
    }
    for deployment in deployments {
        let spec = &deployment.spec;
        let namespace = deployment.namespace().unwrap_or_default();
        let earlier = || spec.last_ready.iter().chain(spec.cluster_change.iter().flat_map(|change| &change.previous));
        let refused = spec.refused.iter().flat_map(|refused| &refused.deployment_ids);
        let present = [&spec.staged_deployment_id, &spec.deployment_id, &deployment.reported().applied_deployment_id];
        let ids = earlier().map(|last| &last.deployment_id).chain(refused).chain(present);
        used.extend(ids.flat_map(|id| parts_of(id, &namespace)));
        let bundle = deployment.bundle().unwrap_or_default();
        let templates = earlier().map(|last| &last.templates).chain([&spec.templates]);
        used.extend(templates.map(|hash| values_key(&bundle.namespace, hash)));
    }
    used
}

/// Adds what the deployments for the Clusters of these namespaces refer to. The cache lacks those.
async fn add_unwatched(hub: &Hub, namespaces: &BTreeSet<String>, used: &mut BTreeSet<Key>) -> kube::Result<()> {
    let selector = format!("{} in ({})", labels::CLUSTER_NAMESPACE, scope::list(namespaces));
    let mut next_page = (!namespaces.is_empty()).then(|| ListParams::default().labels(&selector).limit(PAGE));
    while let Some(page) = next_page {
        let list = Api::<BundleDeployment>::all(hub.client.clone()).list(&page).await?;
        let deployments: Vec<Deployment> = list.items.into_iter().map(intern::deployment).collect();
        used.extend(references(std::iter::empty(), deployments.iter()));
        next_page = list.metadata.continue_.filter(|token| !token.is_empty()).map(|token| page.continue_token(&token));
    }
    Ok(())
}

/// Adds the files and values of every commit that a stage may go back to.
fn add_kept_commits(revisions: &[Arc<SourceRevision>], used: &mut BTreeSet<Key>) -> Result<(), Diagnostic> {
    for kept in revisions {
        used.extend(references(revision::open(kept)?.values(), std::iter::empty()));
    }
    Ok(())
}

fn values_key(namespace: &str, hash: &str) -> Key {
    Key::new(namespace, &values::secret_name(hash))
}

/// The Content and the values of a deployment ID, for the cluster that has this namespace.
fn parts_of(id: &str, namespace: &str) -> [Key; 2] {
    [Key::new("", DeploymentId::content_in(id)), values_key(namespace, DeploymentId::values_in(id).unwrap_or_default())]
}

/// Since when each has been unused.
#[derive(Default)]
struct Unused(BTreeMap<Key, Instant>);

impl Unused {
    /// Those that have been unused for the whole grace period.
    fn sweep(&mut self, stored: impl Iterator<Item = Key>, used: &BTreeSet<Key>, now: Instant) -> Vec<Key> {
        let is_used = |key: &Key| used.contains(&Key::new(&key.namespace, first_chunk_name(&key.name)));
        let since = |key: Key| (key.clone(), self.0.get(&key).copied().unwrap_or(now));
        self.0 = stored.filter(|key| !is_used(key)).map(since).collect();
        self.0.iter().filter(|(_, since)| now - **since >= GRACE).map(|(key, _)| key.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_files_of_a_kept_commit_are_in_use() {
        let bundle =
            tidegate_testing::parse("{metadata: {name: web}, spec: {resources: [{name: a.yaml, content: a}]}}");
        let parts = revision::parts_of(bundle).unwrap();
        let mut kept = SourceRevision::default();
        let mut used = BTreeSet::new();
        assert!(add_kept_commits(&[Arc::new(kept.clone())], &mut used).is_err());
        kept.spec.bundles = revision::pack([parts.bundle]).unwrap().0;
        add_kept_commits(&[Arc::new(kept)], &mut used).unwrap();
        assert!(used.contains(&Key::of(&parts.values.unwrap())), "{used:?}");
    }

    #[test]
    fn only_what_stays_unused_for_the_grace_period_goes() {
        let large = format!("s-{}", "0".repeat(61));
        let bundle = json!({"metadata": {"namespace": "fleet"}, "spec": {"contentsId": large, "valuesHash": "git"},
            "status": {"rollout": {"removed": [{"clusters": ["fleet/a"], "lastReady": {"deploymentID": "removed:1"}}]}}});
        let deployment = json!({
            "metadata": {"namespace": "edge"},
            "spec": {"stagedDeploymentID": "staged:1", "deploymentID": "live:1:mine", "lastReady": {"deploymentID": "good:1"},
                "clusterChange": {"previous": {"deploymentID": "own:1"}}},
            "status": {"appliedDeploymentID": "applied:1"},
        });
        let used = references(
            [&serde_json::from_value(bundle).unwrap()].into_iter(),
            [&tidegate_runtime::intern::deployment(serde_json::from_value(deployment).unwrap())].into_iter(),
        );
        let contents = ["staged", "live", "applied", "old", "good", "removed", "own", &large, &format!("{large}-1")]
            .map(|name| Key::new("", name));
        let secrets = [("fleet", "git"), ("edge", "mine"), ("other", "mine")]
            .map(|(namespace, hash)| Key::new(namespace, &values::secret_name(hash)));
        let stored = || contents.iter().chain(&secrets).cloned();
        let garbage = [contents[3].clone(), secrets[2].clone()];
        let mut unused = Unused::default();
        let start = Instant::now();
        assert!(unused.sweep(stored(), &BTreeSet::new(), start).is_empty());
        assert_eq!(unused.sweep(stored(), &used, start + GRACE), garbage);
        assert_eq!(unused.sweep(stored(), &BTreeSet::new(), start + GRACE), garbage);
    }
}
