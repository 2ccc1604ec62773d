//! Watches the objects that we deployed, and no others. It keeps only their versions.

use std::collections::HashMap;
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

pub struct Watches {
    client: Client,
    queue: Arc<Queue<String>>,
    open: Mutex<HashMap<ApiResource, Weak<Watch>>>,
}

/// The watch on one kind. It ends when the last deployment lets go of it.
pub struct Watch {
    seen: Arc<Store<Meta>>,
    /// The deployments that have used it, which are woken when it starts or breaks.
    users: Arc<Mutex<std::collections::BTreeSet<String>>>,
    task: AbortHandle,
}

impl Watches {
    pub fn new(client: Client, queue: Arc<Queue<String>>) -> Self {
        Self { client, queue, open: Mutex::default() }
    }

    pub fn join(&self, resource: &ApiResource, deployment: &str) -> Arc<Watch> {
        let mut open = self.open.lock();
        let watch = open.get(resource).and_then(Weak::upgrade).unwrap_or_else(|| Arc::new(self.start(resource)));
        open.insert(resource.clone(), Arc::downgrade(&watch));
        watch.users.lock().insert(deployment.into());
        watch
    }

    fn start(&self, resource: &ApiResource) -> Watch {
        let (seen, users): (Arc<Store<Meta>>, Arc<Mutex<std::collections::BTreeSet<String>>>) = Default::default();
        let (api, queue) = (Api::<Meta>::all_with(self.client.clone(), resource), self.queue.clone());
        let (store, to_wake) = (seen.clone(), users.clone());
        let wake = move |change: Change<Meta>| match change {
            Change::Object { before, latest, .. } => {
                let owners =
                    before.into_iter().chain([latest]).filter_map(|object| object.labels().get(labels::DEPLOYMENT));
                owners.for_each(|owner| queue.wake(owner.clone()));
            }
            Change::Link => to_wake.lock().iter().for_each(|user| queue.wake(user.clone())),
        };
        let ours = watcher::Config::default().labels(labels::DEPLOYMENT);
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
