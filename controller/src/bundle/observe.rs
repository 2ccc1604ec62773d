//! Gathers the planner's input for one Bundle.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{Bundle, labels};
use tidegate_model::relations::is_deleted;
use tidegate_model::source::is_retired;
use tidegate_model::{ApiError, Key};
use tidegate_plan::bundle::{BundleSnapshot, Intent, Resolved};
use tidegate_plan::promotion::Stage;
use tidegate_runtime::snapshot;

use super::resolve::Renders;
use crate::hub::Hub;

/// Whether this shard reconciles the Bundle. Once that is gone, its deployments still have its shard label.
pub fn is_owned(hub: &Hub, key: &Key, bundle: Option<&Bundle>) -> bool {
    match bundle {
        Some(bundle) => hub.owns(bundle),
        None => hub.caches.deployments_of(key).last().is_none_or(|it| hub.is_own_shard(it.label(labels::SHARD))),
    }
}

/// A snapshot for each stage. A Bundle that has none gets one for all its clusters.
pub async fn snapshots(
    hub: &Hub,
    renders: &Renders,
    key: &Key,
    stored: Option<Arc<Bundle>>,
) -> Result<Vec<(Option<Arc<Stage>>, BundleSnapshot)>, ApiError> {
    let stages = stored.as_deref().map_or(vec![None], |bundle| snapshot::stages::of_bundle(&hub.caches, bundle));
    let mut rendered = Vec::new();
    let mut all = Vec::new();
    for stage in stages {
        let own = stage.as_deref();
        let bundle = stored.as_ref().map(|stored| own.map_or(stored.clone(), |stage| stage.view(stored)));
        if let Some((bundle, own)) = bundle.clone().zip(own.filter(|stage| stage.hold(&key.name).is_some())) {
            all.push((stage.clone(), snapshot::held(&hub.caches, bundle, own)));
            continue;
        }
        let intent = intent(hub, bundle.as_deref()).await?;
        let resolved = match bundle.as_deref().filter(|_| intent.is_deploy()) {
            Some(bundle) if is_retired(bundle) => Arc::new(Resolved::retired(bundle, hub.caches.rules(&key.namespace))),
            Some(bundle) => renders.resolve(hub, bundle, own).await,
            None => Arc::default(),
        };
        let watching_since = *hub.watching_since.lock();
        let start = BundleSnapshot { key: key.clone(), bundle, intent, resolved, watching_since, ..Default::default() };
        let mut snapshot = snapshot::take(&hub.caches, start, own, Timestamp::now());
        if intent.is_deploy() {
            renders.complete(hub, &mut snapshot, own).await?;
            rendered.push(stage.clone());
        }
        all.push((stage, snapshot));
    }
    renders.keep_only(key, &rendered);
    match all.iter().find_map(|(_, snapshot)| snapshot.resolved.transient_error()) {
        Some(error) if renders.outages.is_short(key, *hub.watching_since.lock(), Timestamp::now()) => {
            return Err(error.clone());
        }
        Some(_) => {}
        None => renders.outages.end(key),
    }
    Ok(all)
}

async fn intent(hub: &Hub, bundle: Option<&Bundle>) -> kube::Result<Intent> {
    let Some(bundle) = bundle else { return Ok(Intent::Abandon) };
    if !is_deleted(bundle) {
        return Ok(snapshot::deploy_intent(&hub.caches, bundle));
    }
    let has_finalizer = bundle.finalizers().iter().any(|name| name == labels::BUNDLE_FINALIZER);
    let is_abandoned = bundle.annotations().contains_key(labels::ABANDONED);
    if !has_finalizer || is_abandoned || hub.is_being_dismantled(&bundle.namespace().unwrap_or_default()).await? {
        return Ok(Intent::Abandon);
    }
    Ok(Intent::Remove)
}
