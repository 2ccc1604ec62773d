//! Deletes the Contents that nothing refers to.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use kube::{Api, ResourceExt};
use tidegate::api::{BundleDeployment, Content};
use tidegate::content;
use tidegate::runtime::connect::{describe, found};
use tidegate::runtime::write;

use crate::hub::Hub;

const INTERVAL: Duration = Duration::from_secs(60);
/// A Content is written before the deployments that refer to it.
const GRACE: Duration = Duration::from_secs(15 * 60);

pub async fn unused_content(hub: &Hub) {
    let (api, mut unused) = (Api::<Content>::all(hub.client.clone()), Unused::default());
    loop {
        tokio::time::sleep(INTERVAL).await;
        if !hub.is_current() {
            continue;
        }
        let stored = hub.caches.contents.all().into_iter().map(|content| content.name_any());
        let deployments = hub.caches.deployments.all();
        for name in unused.sweep(stored, deployments.iter().map(AsRef::as_ref), Instant::now()) {
            if let Err(error) = found(api.delete(&name, &write::delete_params(None, None)).await) {
                tracing::warn!("cannot delete an unused Content: {}", describe(&error));
            }
        }
    }
}

/// Since when each Content has been unused.
#[derive(Default)]
struct Unused(BTreeMap<String, Instant>);

impl Unused {
    /// The Contents that have been unused for the whole grace period.
    fn sweep<'a>(
        &mut self,
        stored: impl Iterator<Item = String>,
        deployments: impl Iterator<Item = &'a BundleDeployment>,
        now: Instant,
    ) -> Vec<String> {
        let ids = deployments.flat_map(|deployment| {
            let applied = deployment.status.iter().map(|status| &status.applied_deployment_id);
            applied.chain([&deployment.spec.staged_deployment_id, &deployment.spec.deployment_id])
        });
        let used: BTreeSet<&str> = ids.map(|id| content::name_in(id)).collect();
        let since = |name: String| (name.clone(), self.0.get(&name).copied().unwrap_or(now));
        self.0 = stored.filter(|name| !used.contains(name.as_str())).map(since).collect();
        self.0.iter().filter(|(_, since)| now - **since >= GRACE).map(|(name, _)| name.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_stays_unused_for_the_grace_period_goes() {
        let deployment: BundleDeployment = serde_json::from_value(json!({
            "metadata": {},
            "spec": {"stagedDeploymentID": "staged:1", "deploymentID": "live:1"},
            "status": {"appliedDeploymentID": "applied:1"},
        }))
        .unwrap();
        let (mut unused, start) = (Unused::default(), Instant::now());
        let stored = || ["staged", "live", "applied", "old"].map(String::from).into_iter();
        assert!(unused.sweep(stored(), [].into_iter(), start).is_empty());
        assert_eq!(unused.sweep(stored(), [&deployment].into_iter(), start + GRACE), ["old"]);
        assert_eq!(unused.sweep(stored(), [].into_iter(), start + GRACE), ["old"]);
    }
}
