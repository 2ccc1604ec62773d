//! Gathers the planner's input for one Bundle.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{Bundle, labels};
use tidegate_model::relations::is_deleted;
use tidegate_model::source::is_retired;
use tidegate_model::{ApiError, Key};
use tidegate_plan::bundle::{BundleSnapshot, Intent, Resolved};
use tidegate_runtime::snapshot;

use super::resolve::Renders;
use crate::hub::Hub;

/// Whether this shard reconciles the Bundle. Once that is gone, its deployments still have its shard label.
pub fn is_owned(hub: &Hub, key: &Key, bundle: Option<&Bundle>) -> bool {
    match bundle {
        Some(bundle) => hub.owns(bundle),
        None => hub.caches.deployments_of(key).last().is_none_or(|deployment| hub.owns(&**deployment)),
    }
}

/// The snapshot, and the time at which it was taken.
pub async fn snapshot(
    hub: &Hub,
    renders: &Renders,
    key: Key,
    bundle: Option<Arc<Bundle>>,
) -> Result<(BundleSnapshot, Timestamp), ApiError> {
    let intent = intent(hub, bundle.as_deref()).await?;
    let resolved = match bundle.as_deref().filter(|_| intent.is_deploy()) {
        Some(bundle) if is_retired(bundle) => Arc::new(Resolved::retired(bundle, hub.caches.rules(&key.namespace))),
        Some(bundle) => renders.resolve(hub, bundle).await,
        None => {
            renders.forget(&key);
            Arc::default()
        }
    };
    let watching_since = *hub.watching_since.lock();
    let start = BundleSnapshot { key, bundle, intent, resolved, watching_since, ..BundleSnapshot::default() };
    let now = Timestamp::now();
    let mut snapshot = snapshot::take(&hub.caches, start, now);
    if intent.is_deploy() {
        renders.complete(hub, &mut snapshot).await?;
    }
    Ok((snapshot, now))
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
