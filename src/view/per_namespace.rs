//! Watches deployments in each cluster's namespace by itself, for a user who may not list them across the hub.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use kube::api::ListParams;
use kube::runtime::watcher::Config;
use kube::{Api, Client};
use tidegate_api::{BundleDeployment, Cluster};
use tidegate_model::Key;
use tidegate_plan::bundle::Deployment;
use tidegate_runtime::connect::code;
use tidegate_runtime::{Caches, Change, MaybeParsed, Store, intern};

/// How often the cached Clusters are checked for one that has come or gone.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub struct PerNamespace {
    client: Client,
    /// A store follows one watch, so each namespace has its own. `None` until the Clusters have been listed.
    stores: RefCell<Option<BTreeMap<String, Rc<Store<Deployment>>>>>,
}

impl PerNamespace {
    /// Fails unless the user may list the deployments of every Cluster in `namespace`, since an answer that silently
    /// left some out would mislead. A Cluster of another namespace shows no deployments if those may not be listed.
    pub async fn open(client: &Client, namespace: &str) -> kube::Result<Self> {
        let this = Self { client: client.clone(), stores: RefCell::default() };
        let clusters = Api::<Cluster>::namespaced(client.clone(), namespace).list(&ListParams::default()).await?;
        try_join_all(clusters.iter().filter_map(namespace_of).map(|namespace| this.probe(namespace))).await?;
        Ok(this)
    }

    fn api(&self, namespace: &str) -> Api<MaybeParsed<BundleDeployment>> {
        Api::namespaced(self.client.clone(), namespace)
    }

    async fn probe(&self, namespace: String) -> kube::Result<()> {
        self.api(&namespace).list_metadata(&ListParams::default().limit(1)).await.map(drop)
    }

    pub fn is_current(&self) -> bool {
        self.stores.borrow().as_ref().is_some_and(|stores| stores.values().all(|store| store.is_current()))
    }

    /// Copies every change into `caches` for ever. The watches start again when the set of Clusters changes.
    pub async fn follow(&self, caches: &Caches, config: Config, on_change: impl Fn(Change<Deployment>)) {
        let copy = |change: Change<Deployment>| {
            match change {
                Change::Object { latest, gone: true, .. } => drop(caches.deployments.forget(&Key::of(latest))),
                Change::Object { latest, .. } => caches.deployments.remember(latest.clone()),
                _ => {}
            }
            on_change(change);
        };
        let namespaces =
            || caches.clusters.all().iter().filter_map(|found| namespace_of(found)).collect::<BTreeSet<_>>();
        caches.clusters.until_current().await;
        loop {
            let followed = namespaces();
            let stores = self.stores_for(&followed).await;
            let parse = |object: MaybeParsed<BundleDeployment>| object.parsed().map(intern::deployment);
            let watches =
                stores.iter().map(|(name, store)| store.follow_mapped(self.api(name), config.clone(), parse, &copy));
            let changed = async {
                while namespaces() == followed {
                    tokio::time::sleep(CHECK_INTERVAL).await;
                }
            };
            tokio::select! {
                _ = join_all(watches), if !stores.is_empty() => {}
                () = changed => {}
            }
        }
    }

    /// One store for each of `namespaces` that is not forbidden. Those that exist already are kept.
    async fn stores_for(&self, namespaces: &BTreeSet<String>) -> BTreeMap<String, Rc<Store<Deployment>>> {
        let probes = join_all(namespaces.iter().map(|namespace| self.probe(namespace.clone()))).await;
        let mut old = self.stores.take().unwrap_or_default();
        let mut stores = BTreeMap::new();
        for (namespace, probe) in namespaces.iter().zip(probes) {
            if probe.err().and_then(|error| code(&error)) != Some(403) {
                stores.insert(namespace.clone(), old.remove(namespace).unwrap_or_default());
            }
        }
        self.stores.replace(Some(stores.clone()));
        stores
    }
}

/// A Cluster has no namespace until the controller has provisioned it.
fn namespace_of(cluster: &Cluster) -> Option<String> {
    cluster.status.as_ref().map(|status| status.namespace.clone()).filter(|namespace| !namespace.is_empty())
}
