//! Runs the checks that Bundles' plans leave to the hub, and keeps their results for the next plans.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::FutureExt;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client};
use parking_lot::Mutex;
use tidegate_api::Check;
use tidegate_fetch::AllowedHosts;
use tidegate_model::check::{self, Answer};
use tidegate_model::{Diagnostic, Key, describe};
use tidegate_plan::bundle::{BundleSnapshot, HubCheck};
use tidegate_plan::promotion::StagePlans;
use tidegate_runtime::checks::{Ask, Notify, Runs};
use tokio::sync::Semaphore;

use crate::hub::Hub;

/// How many requests of one Bundle are under way at once. A server that hangs then holds up no other Bundle's.
const CONCURRENT_REQUESTS: usize = 8;

pub struct Checks {
    allowed: Arc<AllowedHosts>,
    by_bundle: Mutex<BTreeMap<Key, OfBundle>>,
}

struct OfBundle {
    permits: Arc<Semaphore>,
    by_cluster: BTreeMap<Key, Runs>,
}

impl Checks {
    pub fn new(allowed: AllowedHosts) -> Self {
        Self { allowed: Arc::new(allowed), by_bundle: Mutex::default() }
    }

    pub fn add_results(&self, snapshot: &mut BundleSnapshot) {
        let all = self.by_bundle.lock();
        let Some(own) = all.get(&snapshot.key) else { return };
        for cluster in &mut snapshot.clusters {
            cluster.hub_checks = own.by_cluster.get(&cluster.key).map(Runs::results).unwrap_or_default();
        }
    }

    pub fn stop(&self, bundle: &Key) {
        self.by_bundle.lock().remove(bundle);
    }

    /// Starts the checks that the plans ask for, and stops the Bundle's others.
    pub fn follow(&self, hub: &Arc<Hub>, bundle: &Key, plans: &StagePlans) {
        let wanted: Vec<(&Key, &Vec<HubCheck>)> = plans.plans().flat_map(|plan| &plan.hub_checks).collect();
        if wanted.is_empty() {
            return self.stop(bundle);
        }
        let mut all = self.by_bundle.lock();
        let own = all.entry(bundle.clone()).or_insert_with(|| OfBundle {
            permits: Arc::new(Semaphore::new(CONCURRENT_REQUESTS)),
            by_cluster: BTreeMap::new(),
        });
        let asker = Asker {
            client: hub.client.clone(),
            namespace: bundle.namespace.clone(),
            allowed: self.allowed.clone(),
            permits: own.permits.clone(),
        };
        let ask: Ask = Arc::new(move |check| asker.clone().ask(check).boxed());
        let hub = hub.clone();
        let bundle = bundle.clone();
        let notify: Notify = Arc::new(move || hub.wake_bundle_soon(bundle.clone()));
        let mut before = std::mem::take(&mut own.by_cluster);
        for (cluster, checks) in wanted {
            let mut runs = before.remove(cluster).unwrap_or_default();
            runs.follow(
                checks.iter().map(|it| (it.request.clone(), it.error.clone().map_or(ask.clone(), failing))),
                &notify,
            );
            own.by_cluster.insert(cluster.clone(), runs);
        }
    }
}

fn failing(error: String) -> Ask {
    Arc::new(move |_| std::future::ready(Err(Diagnostic::new(&error))).boxed())
}

#[derive(Clone)]
struct Asker {
    client: Client,
    /// The Bundle's, where its checks' Secrets are.
    namespace: String,
    allowed: Arc<AllowedHosts>,
    permits: Arc<Semaphore>,
}

impl Asker {
    /// The Secret is read each time, so that a new token or address counts at once.
    async fn ask(self, check: Check) -> Result<Answer, Diagnostic> {
        let Self { client, namespace, allowed, permits } = self;
        let _permit = permits.acquire().await;
        let name = check.server().map_or("", |server| &server.secret_name);
        let secret = Api::<Secret>::namespaced(client, &namespace).get_opt(name).await;
        let secret = secret.map_err(|error| format!("cannot read the Secret {name}: {}", describe(&error)))?;
        let secret = secret.ok_or(format!("{namespace} has no Secret {name}; create it, with the key `address`"))?;
        let data = secret.data.into_iter().flatten().map(|(key, value)| (key, value.0)).collect();
        let path = check::path_and_query(&check);
        let asked = tokio::task::spawn_blocking(move || tidegate_fetch::check::ask(&data, &path, &allowed)).await;
        asked.map_err(|error| error.to_string())?.map_err(|error| error.prefixed(format!("the Secret {name}")))
    }
}
