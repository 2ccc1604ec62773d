//! Watches the objects that we deployed or were told to read, and no others. It keeps only their versions.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Weak};

use kube::api::{ApiResource, DynamicObject, ObjectMeta};
use kube::core::PartialObjectMeta;
use kube::runtime::watcher;
use kube::{Api, Client, ResourceExt};
use parking_lot::Mutex;
use tidegate::api::{ResourceKey, labels};
use tidegate::runtime::{Change, Key, Queue, Store};
use tokio::task::AbortHandle;

type Meta = PartialObjectMeta<DynamicObject>;

/// A kind, and the one object of it if not all of ours are meant.
type Scope = (ApiResource, Option<Key>);

pub struct Watches {
    client: Client,
    queue: Arc<Queue<String>>,
    open: Mutex<HashMap<Scope, Weak<Watch>>>,
}

/// The watch on one kind. It ends when the last deployment lets go of it.
pub struct Watch {
    seen: Arc<Store<Meta>>,
    /// The deployments that have used it, which are woken by a change that names no owner.
    users: Arc<Mutex<BTreeSet<String>>>,
    task: AbortHandle,
}

impl Watches {
    pub fn new(client: Client, queue: Arc<Queue<String>>) -> Self {
        Self { client, queue, open: Mutex::default() }
    }

    /// The watch on our objects of a kind or, with `only`, on that one object, whoever's it is.
    pub fn join(&self, resource: &ApiResource, only: Option<Key>, deployment: &str) -> Arc<Watch> {
        let (mut open, scope) = (self.open.lock(), (resource.clone(), only));
        open.retain(|_, watch| watch.strong_count() > 0);
        let watch = open
            .get(&scope)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| Arc::new(self.start(resource, scope.1.as_ref())));
        open.insert(scope, Arc::downgrade(&watch));
        watch.users.lock().insert(deployment.into());
        watch
    }

    fn start(&self, resource: &ApiResource, only: Option<&Key>) -> Watch {
        let (seen, users): (Arc<Store<Meta>>, Arc<Mutex<BTreeSet<String>>>) = Default::default();
        let (client, all) = (self.client.clone(), watcher::Config::default());
        let (api, ours) = match only {
            Some(key) => (
                Api::<Meta>::namespaced_with(client, &key.namespace, resource),
                all.fields(&format!("metadata.name={}", key.name)),
            ),
            None => (Api::all_with(client, resource), all.labels(labels::DEPLOYMENT)),
        };
        let (store, to_wake, queue, by_label) = (seen.clone(), users.clone(), self.queue.clone(), only.is_none());
        let wake = move |change: Change<Meta>| {
            let versions =
                if let Change::Object { before, latest, .. } = change { [before, Some(latest)] } else { [None; 2] };
            let owners = versions.iter().flatten().filter_map(|object| object.labels().get(labels::DEPLOYMENT));
            match owners.filter(|owner| by_label && !owner.is_empty()).collect::<Vec<_>>() {
                owners if owners.is_empty() => to_wake.lock().iter().for_each(|user| queue.wake(user.clone())),
                owners => owners.into_iter().for_each(|owner| queue.wake(owner.clone())),
            }
        };
        let task = tokio::spawn(async move { store.follow_as(api, ours, |object| Ok(slim(object)), wake).await });
        Watch { seen, users, task: task.abort_handle() }
    }
}

fn slim(object: Meta) -> Meta {
    let ObjectMeta { name, namespace, resource_version, mut labels, .. } = object.metadata;
    labels.iter_mut().for_each(|labels| labels.retain(|key, _| key == labels::DEPLOYMENT));
    Meta {
        metadata: ObjectMeta { name, namespace, resource_version, labels, ..ObjectMeta::default() },
        types: None,
        ..object
    }
}

impl Watch {
    /// The object's current version, if the watch is whole and sees it.
    pub fn version_of(&self, key: &ResourceKey) -> Option<String> {
        self.seen.get(&Key::new(&key.namespace, &key.name)).filter(|_| self.seen.is_current())?.resource_version()
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.task.abort();
    }
}
