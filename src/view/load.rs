//! Fills the caches from a hub, as far as the user may read it.

use std::rc::Rc;
use std::time::Duration;

use futures::future::{FutureExt, LocalBoxFuture, join_all};
use k8s_openapi::NamespaceResourceScope;
use kube::api::ListParams;
use kube::runtime::watcher::Config;
use kube::{Api, Client, ResourceExt};
use tidegate_api::{BundleDeployment, Cluster};
use tidegate_model::{ApiError, Key};
use tidegate_plan::bundle::Deployment;
use tidegate_runtime::connect::code;
use tidegate_runtime::write::Kind;
use tidegate_runtime::{Caches, Change, MaybeParsed, Store, intern};

use crate::per_namespace::PerNamespace;

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("{0}")]
    Api(#[from] ApiError),
    #[error("the hub has stopped answering; try again")]
    TimedOut,
}

/// What a change makes out of date.
pub enum Touch {
    Bundle(Key),
    EveryBundle,
    Summaries,
    /// Any object of this namespace. It comes beside one of the others.
    Namespace(String),
}

/// Watches that the user has the rights for. They run while [`Self::follow`] is polled.
pub struct Watches<'a> {
    running: Vec<LocalBoxFuture<'a, ()>>,
    checks: Vec<Box<dyn Fn() -> bool + 'a>>,
    notify: &'a dyn Fn(Touch),
}

impl<'a> Watches<'a> {
    /// `notify` is called for each change. Each kind is watched in all namespaces or, if that is forbidden, in
    /// `namespace`. `deployments` is a label selector, or `None` for no deployments.
    pub async fn open(
        client: &Client,
        namespace: &str,
        deployments: Option<&str>,
        caches: &'a Caches,
        notify: &'a dyn Fn(Touch),
    ) -> kube::Result<Self> {
        let mut all = Self { running: Vec::new(), checks: Vec::new(), notify };
        let every = Config::default;
        let (repos, bundles, clusters, groups, schedules, mappings) = tokio::try_join!(
            widest(client, namespace),
            widest(client, namespace),
            widest(client, namespace),
            widest(client, namespace),
            widest(client, namespace),
            widest(client, namespace),
        )?;
        all.add(&caches.gitrepos, repos, every(), move |change| notify(on_edit(&change, |_| ())));
        all.add(&caches.groups, groups, every(), move |change| notify(on_edit(&change, |_| ())));
        all.add(&caches.schedules, schedules, every(), move |change| notify(on_edit(&change, |_| ())));
        all.add(&caches.mappings, mappings, every(), move |change| notify(on_edit(&change, |_| ())));
        let availability =
            |cluster: &Cluster| cluster.status.as_ref().map(|status| (status.agent.offline, status.namespace.clone()));
        all.add(&caches.clusters, clusters, every(), move |change| notify(on_edit(&change, availability)));
        all.add(&caches.bundles, bundles, every(), move |change| match change {
            Change::Object { latest, .. } => notify(Touch::Bundle(Key::of(latest))),
            Change::Link => notify(Touch::Summaries),
        });
        if let Some(selector) = deployments {
            all.add_deployments(client, namespace, every().labels(selector), caches, notify).await?;
        }
        // A role from before there were HelmOps lacks that right.
        if let Ok(helmops) = widest(client, namespace).await {
            all.add(&caches.helmops, helmops, every(), move |change| notify(on_edit(&change, |_| ())));
        }
        // Only mappings, and a GitRepo's defaults, need these, so a user may do without the right.
        if let (Ok(restrictions), Ok(policies)) = tokio::join!(widest(client, namespace), widest(client, namespace)) {
            all.add(&caches.restrictions, restrictions, every(), |_| ());
            all.add(&caches.policies, policies, every(), |_| ());
        }
        // Only stages, pins and a rollback to a commit need these.
        if let (Ok(assignments), Ok(revisions)) = tokio::join!(widest(client, namespace), widest(client, namespace)) {
            all.add(&caches.assignments, assignments, every(), move |change| notify(on_edit(&change, |_| ())));
            all.add(&caches.revisions, revisions, every(), move |change| notify(on_edit(&change, |_| ())));
        }
        let namespaces = Api::all(client.clone());
        if namespaces.list(&ListParams::default().limit(1)).await.is_ok() {
            let notify = move |change: Change<_>| notify(on_edit(&change, |_| ()));
            all.running.push(caches.namespaces.follow_mapped(namespaces, every(), Ok, notify).boxed_local());
            all.checks.push(Box::new(|| caches.namespaces.is_current()));
        }
        Ok(all)
    }

    /// Also watches the AuditTrails, if the user may.
    pub async fn with_trails(mut self, client: &Client, namespace: &str, caches: &'a Caches) -> Self {
        if let Ok(trails) = widest(client, namespace).await {
            self.add(&caches.trails, trails, Config::default(), |_| ());
        }
        self
    }

    async fn add_deployments(
        &mut self,
        client: &Client,
        namespace: &str,
        config: Config,
        caches: &'a Caches,
        notify: &'a dyn Fn(Touch),
    ) -> kube::Result<()> {
        let notify = move |change: Change<Deployment>| match change {
            Change::Object { latest, .. } => notify(latest.bundle().map_or(Touch::Summaries, Touch::Bundle)),
            _ => notify(Touch::Summaries),
        };
        let api = Api::<MaybeParsed<BundleDeployment>>::all(client.clone());
        match api.list_metadata(&ListParams::default().limit(1)).await {
            Ok(_) => {
                let parse = |object: MaybeParsed<BundleDeployment>| object.parsed().map(intern::deployment);
                self.running.push(caches.deployments.follow_mapped(api, config, parse, notify).boxed_local());
                self.checks.push(Box::new(|| caches.deployments.is_current()));
            }
            Err(error) if code(&error) == Some(403) => {
                let watches = Rc::new(PerNamespace::open(client, namespace).await?);
                let checked = watches.clone();
                self.running.push(async move { watches.follow(caches, config, notify).await }.boxed_local());
                self.checks.push(Box::new(move || checked.is_current()));
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn add<K: Kind + Send + 'static>(
        &mut self,
        store: &'a Store<K>,
        api: Api<MaybeParsed<K>>,
        config: Config,
        notify: impl Fn(Change<K>) + 'a,
    ) {
        let also = self.notify;
        let notify = move |change: Change<K>| {
            if let Change::Object { latest, .. } = &change {
                also(Touch::Namespace(latest.namespace().unwrap_or_default()));
            }
            notify(change);
        };
        self.running.push(store.follow(api, config, notify).boxed_local());
        self.checks.push(Box::new(|| store.is_current()));
    }

    /// Runs `work` beside the watches, once they have all listed. It is given a test of whether they are all unbroken.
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
    let Change::Object { before, latest, gone } = change else { return Touch::Summaries };
    let is_same = |before: &K| {
        before.meta().generation == latest.meta().generation
            && before.labels() == latest.labels()
            && before.annotations() == latest.annotations()
            && also(before) == also(latest)
    };
    if !gone && before.is_some_and(is_same) { Touch::Summaries } else { Touch::EveryBundle }
}

/// The API across the hub if the user may list there, and otherwise that of `namespace`.
async fn widest<K: Kind<Scope = NamespaceResourceScope>>(
    client: &Client,
    namespace: &str,
) -> kube::Result<Api<MaybeParsed<K>>> {
    let one = ListParams::default().limit(1);
    let all = Api::<MaybeParsed<K>>::all(client.clone());
    match all.list_metadata(&one).await {
        Err(error) if code(&error) == Some(403) => {
            let own = Api::namespaced(client.clone(), namespace);
            own.list_metadata(&one).await.map(|_| own)
        }
        other => other.map(|_| all),
    }
}

/// The hub as it is now.
pub async fn snapshot(client: &Client, namespace: &str, deployments: Option<&str>) -> Result<Caches, LoadError> {
    let caches = Caches::default();
    let watches = Watches::open(client, namespace, deployments, &caches, &|_| ()).await.map_err(ApiError::from)?;
    let listed = tokio::time::timeout(Duration::from_secs(600), watches.follow(async |_| ())).await;
    listed.map_err(|_| LoadError::TimedOut)?;
    Ok(caches)
}
