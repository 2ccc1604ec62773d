//! Fills the caches from a hub, as far as the user may read it.

use std::time::Duration;

use futures::future::{FutureExt, LocalBoxFuture, join_all};
use k8s_openapi::NamespaceResourceScope;
use kube::api::ListParams;
use kube::runtime::watcher::Config;
use kube::{Api, Client, ResourceExt};
use tidegate_api::{BundleDeployment, Cluster};
use tidegate_model::Key;
use tidegate_model::relations::bundle_of;
use tidegate_runtime::connect::code;
use tidegate_runtime::dispatch::{Caches, Deployment};
use tidegate_runtime::write::Kind;
use tidegate_runtime::{Change, Guard, Store};

/// What a change bears on.
pub enum Touch {
    Bundle(Key),
    EveryBundle,
    Summaries,
}

/// Watches that the user has the rights for. They run while [`Self::follow`] is polled.
pub struct Watches<'a> {
    running: Vec<LocalBoxFuture<'a, ()>>,
    checks: Vec<Box<dyn Fn() -> bool + 'a>>,
}

impl<'a> Watches<'a> {
    /// Each kind is watched in all namespaces or, failing the right, in `namespace`. `deployments` is a label
    /// selector, or `None` for no deployments.
    pub async fn open(
        client: &Client,
        namespace: &str,
        deployments: Option<&str>,
        caches: &'a Caches,
        tell: &'a dyn Fn(Touch),
    ) -> kube::Result<Self> {
        let (mut all, every) = (Self { running: Vec::new(), checks: Vec::new() }, Config::default);
        let (repos, bundles, clusters, groups, schedules, mappings) = tokio::try_join!(
            widest(client, namespace),
            widest(client, namespace),
            widest(client, namespace),
            widest(client, namespace),
            widest(client, namespace),
            widest(client, namespace),
        )?;
        all.add(&caches.gitrepos, repos, every(), move |change| tell(on_edit(&change, |_| ())));
        all.add(&caches.groups, groups, every(), move |change| tell(on_edit(&change, |_| ())));
        all.add(&caches.schedules, schedules, every(), move |change| tell(on_edit(&change, |_| ())));
        all.add(&caches.mappings, mappings, every(), move |change| tell(on_edit(&change, |_| ())));
        let reach =
            |cluster: &Cluster| cluster.status.as_ref().map(|status| (status.agent.offline, status.namespace.clone()));
        all.add(&caches.clusters, clusters, every(), move |change| tell(on_edit(&change, reach)));
        all.add(&caches.bundles, bundles, every(), move |change| match change {
            Change::Object { latest, .. } => tell(Touch::Bundle(Key::of(latest))),
            Change::Link => tell(Touch::Summaries),
        });
        if let Some(selector) = deployments {
            let api = Api::<Guard<BundleDeployment>>::all(client.clone());
            api.list_metadata(&ListParams::default().limit(1)).await?;
            let tell = move |change: Change<_>| match change {
                Change::Object { latest, .. } => tell(bundle_of(latest).map_or(Touch::Summaries, Touch::Bundle)),
                Change::Link => tell(Touch::Summaries),
            };
            let follow = caches.deployments.follow_as(
                api,
                every().labels(selector),
                |guard| guard.open().map(Deployment::from),
                tell,
            );
            all.running.push(follow.boxed_local());
            all.checks.push(Box::new(|| caches.deployments.is_current()));
        }
        // Only mappings, and a GitRepo's defaults, need these, so a user may do without the right.
        if let (Ok(restrictions), Ok(policies)) = tokio::join!(widest(client, namespace), widest(client, namespace)) {
            all.add(&caches.restrictions, restrictions, every(), |_| ());
            all.add(&caches.policies, policies, every(), |_| ());
        }
        let namespaces = Api::all(client.clone());
        if namespaces.list(&ListParams::default().limit(1)).await.is_ok() {
            let tell = move |change: Change<_>| tell(on_edit(&change, |_| ()));
            all.running.push(caches.namespaces.follow_as(namespaces, every(), Ok, tell).boxed_local());
            all.checks.push(Box::new(|| caches.namespaces.is_current()));
        }
        Ok(all)
    }

    fn add<K: Kind + Send + 'static>(
        &mut self,
        store: &'a Store<K>,
        api: Api<Guard<K>>,
        config: Config,
        tell: impl Fn(Change<K>) + 'a,
    ) {
        self.running.push(store.follow(api, config, tell).boxed_local());
        self.checks.push(Box::new(|| store.is_current()));
    }

    /// Runs `work` beside the watches, once they have all listed. It is given a test of whether they are all whole.
    pub async fn follow<T>(self, work: impl AsyncFnOnce(&dyn Fn() -> bool) -> T) -> T {
        let is_live = || self.checks.iter().all(|is_current| is_current());
        let work = async {
            while !is_live() {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            work(&is_live).await
        };
        tokio::select! {
            result = work => result,
            _ = join_all(self.running) => unreachable!("a watch never ends"),
        }
    }
}

/// A change of status alone bears on no bundle, unless `also` sees it.
fn on_edit<K: kube::Resource, T: PartialEq>(change: &Change<K>, also: impl Fn(&K) -> T) -> Touch {
    let essence =
        |object: &K| (object.meta().generation, object.labels().clone(), object.annotations().clone(), also(object));
    match change {
        Change::Object { before, latest, gone } if *gone || before.map(essence) != Some(essence(latest)) => {
            Touch::EveryBundle
        }
        _ => Touch::Summaries,
    }
}

async fn widest<K: Kind<Scope = NamespaceResourceScope>>(
    client: &Client,
    namespace: &str,
) -> kube::Result<Api<Guard<K>>> {
    let (one, all) = (ListParams::default().limit(1), Api::<Guard<K>>::all(client.clone()));
    match all.list_metadata(&one).await {
        Err(error) if code(&error) == Some(403) => {
            let own = Api::namespaced(client.clone(), namespace);
            own.list_metadata(&one).await.map(|_| own)
        }
        other => other.map(|_| all),
    }
}

/// The hub as it is now.
pub async fn snapshot(client: &Client, namespace: &str, deployments: Option<&str>) -> anyhow::Result<Caches> {
    let caches = Caches::default();
    let listed = Watches::open(client, namespace, deployments, &caches, &|_| ()).await?.follow(async |_| ());
    let listed = tokio::time::timeout(Duration::from_secs(600), listed).await;
    listed.map_err(|_| anyhow::anyhow!("the hub has stopped answering; try again"))?;
    Ok(caches)
}
