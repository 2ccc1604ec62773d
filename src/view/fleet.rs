//! Keeps a plan of every Bundle in the caches, and makes it again when a change bears on it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use k8s_openapi::jiff::Timestamp;
use parking_lot::{Mutex, RwLock};
use tidegate_api::Bundle;
use tidegate_model::Key;
use tidegate_model::relations::is_offline;
use tidegate_model::status::conditions::{self, DEPLOYED, ERROR, UNDER_WAY};
use tidegate_model::status::{Report, is_too_late};
use tidegate_plan::bundle::Deployment;
use tidegate_plan::rollout::Hold;
use tidegate_runtime::Caches;
use tidegate_runtime::snapshot::from_status;

use crate::load::Touch;
use crate::rollout::{Entry, Rollout};

#[derive(Default)]
pub struct View {
    pub caches: Arc<Caches>,
    rollouts: RwLock<BTreeMap<Key, Arc<Rollout>>>,
    /// By namespace, how often what it shows has changed.
    versions: RwLock<BTreeMap<String, u64>>,
    /// `None` if nothing has changed since the last refresh.
    stale: Mutex<Option<Stale>>,
}

/// The Bundles whose plans are out of date.
#[derive(Default)]
struct Stale {
    all: bool,
    bundles: BTreeSet<Key>,
    /// Those in which an object has changed.
    namespaces: BTreeSet<String>,
}

impl View {
    pub fn of(caches: Caches, now: Timestamp) -> Self {
        let view = Self { caches: Arc::new(caches), ..Self::default() };
        view.touch(Touch::EveryBundle);
        view.refresh(now);
        view
    }

    /// Notes a change for the next refresh.
    pub fn touch(&self, touch: Touch) {
        let mut stale = self.stale.lock();
        let stale = stale.get_or_insert_default();
        match touch {
            Touch::EveryBundle => stale.all = true,
            Touch::Bundle(key) => {
                stale.namespaces.insert(key.namespace.clone());
                stale.bundles.insert(key);
            }
            Touch::Namespace(namespace) => stale.namespaces.extend([namespace]),
            Touch::Summaries => {}
        }
    }

    /// Has a Bundle planned again although none of its objects has changed, as a window opens by time alone.
    pub fn review(&self, bundle: Key) {
        self.stale.lock().get_or_insert_default().bundles.insert(bundle);
    }

    /// It grows with each change in these namespaces, and with no other.
    pub fn version(&self, is_counted: impl Fn(&str) -> bool) -> u64 {
        self.versions.read().iter().filter(|(namespace, _)| is_counted(namespace)).map(|(_, version)| version).sum()
    }

    /// Those that have had any object.
    pub fn namespaces(&self) -> Vec<String> {
        self.versions.read().keys().cloned().collect()
    }

    /// Plans what is out of date. Returns whether anything has changed.
    pub fn refresh(&self, now: Timestamp) -> bool {
        let Some(mut stale) = self.stale.lock().take() else { return false };
        let caches = &self.caches;
        caches.fleet_epoch.fetch_add(u64::from(stale.all), Ordering::SeqCst);
        let bundles = caches.bundles.all();
        let mut changed = std::mem::take(&mut stale.namespaces);
        let is_stale = |bundle: &Bundle| stale.all || stale.bundles.contains(&Key::of(bundle));
        // The reports come first, because a plan reads those of its siblings and dependencies.
        for bundle in bundles.iter().filter(|bundle| is_stale(bundle)) {
            let key = Key::of(&**bundle);
            caches.reports.replace(&key, Some(Arc::new(from_status::report(caches, &key, Some(bundle)))));
        }
        for bundle in &bundles {
            let waits_for_others = || !bundle.spec.depends_on.is_empty() || self.rollout(&Key::of(&**bundle)).is_held();
            if is_stale(bundle) || (!stale.bundles.is_empty() && waits_for_others()) {
                let rollout = Arc::new(Rollout::of(caches, bundle, now));
                let key = Key::of(&**bundle);
                let old = self.rollouts.write().insert(key.clone(), rollout.clone());
                changed.extend(old.is_none_or(|old| !old.shows_the_same(&rollout)).then_some(key.namespace));
            }
        }
        self.rollouts.write().retain(|key, _| caches.bundles.get(key).is_some());
        changed.into_iter().for_each(|namespace| *self.versions.write().entry(namespace).or_default() += 1);
        true
    }

    pub fn rollout(&self, bundle: &Key) -> Arc<Rollout> {
        self.rollouts.read().get(bundle).cloned().unwrap_or_default()
    }

    pub fn rollouts(&self) -> BTreeMap<Key, Arc<Rollout>> {
        self.rollouts.read().clone()
    }

    /// The removals that are still under way for Bundles of these GitRepos that have left the hub.
    pub fn last_removals(&self, repos: &BTreeSet<Key>) -> Vec<Entry> {
        let is_theirs = |deployment: &Deployment| {
            deployment.source().is_some_and(|source| source.repo().is_some_and(|key| repos.contains(&key)))
        };
        let removing = self.caches.deployments.all().into_iter().filter(|found| found.spec.remove && is_theirs(found));
        removing.filter_map(|found| self.last_removal(&found)).collect()
    }

    /// The entry of a deployment that is being removed, if its Bundle has left the hub.
    pub(crate) fn last_removal(&self, deployment: &Deployment) -> Option<Entry> {
        let bundle = deployment.bundle()?;
        if !deployment.spec.remove || self.caches.bundles.get(&bundle).is_some() {
            return None;
        }
        let cluster = self.caches.clusters.get(&deployment.cluster()?)?;
        let report = Report::new(&deployment.spec, deployment.reported());
        // What the agent has begun, it ends although the window closes.
        let deployed = conditions::find(&deployment.reported().conditions, DEPLOYED);
        let has_begun_removal = deployed.is_some_and(|it| [ERROR, UNDER_WAY].contains(&it.reason.as_str()));
        let hold = if cluster.spec.paused {
            Some((Hold::Paused, "the cluster is paused".to_owned()))
        } else if is_too_late(&deployment.spec, Timestamp::now()) && !has_begun_removal {
            let message =
                "it waits for the cluster's window, or for the end of a freeze; `tidegate status` says until when";
            Some((Hold::Window, message.to_owned()))
        } else {
            None
        };
        Some(Entry {
            bundle: bundle.to_string(),
            cluster: Key::of(&*cluster).to_string(),
            state: Some(report.state),
            message: hold.as_ref().map_or(report.message, |(_, message)| message.clone()),
            hold,
            offline: is_offline(&cluster),
            removing: true,
            ..Entry::default()
        })
    }
}
