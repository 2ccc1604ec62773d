//! Watches the objects that we deployed or were told to read, and no others. It keeps only their versions.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use kube::api::{ApiResource, DynamicObject, ObjectMeta};
use kube::core::PartialObjectMeta;
use kube::runtime::watcher;
use kube::{Api, Client, ResourceExt};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tidegate_api::{ResourceKey, labels};
use tidegate_model::Key;
use tidegate_model::base::limits;
use tidegate_model::base::object::{items, text};
use tidegate_runtime::{Change, Queue, Store};
use tokio::task::AbortHandle;

use super::Served;

/// Longer than a pass that waits for Helm can take to come to a Job that is gone.
const JOBS_KEPT: Duration = Duration::from_secs(24 * 60 * 60);
const CATCH_UP: Duration = Duration::from_secs(2);

type Meta = PartialObjectMeta<DynamicObject>;

/// A kind, and the one object of it if not all of ours are meant.
type Scope = (ApiResource, Option<Key>);

/// How far a Job has come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    Running,
    Complete,
    Failed(String),
    /// It was deleted before its end.
    Cut,
}

impl Ending {
    pub fn of(job: &Value) -> Self {
        let holds = |type_: &str| {
            items(job, "/status/conditions").iter().find(|found| found["type"] == type_ && found["status"] == "True")
        };
        match holds("Failed") {
            Some(failed) => Self::Failed(limits::cut(text(failed, "/message"), limits::DETAIL_BYTES / 2)),
            None => holds("Complete").map_or(Self::Running, |_| Self::Complete),
        }
    }
}

pub struct Watches {
    client: Client,
    queue: Arc<Queue<String>>,
    open: Mutex<HashMap<Scope, Weak<Watch>>>,
}

/// The watch on one kind. It ends when the last deployment lets go of it.
pub struct Watch {
    shared: Arc<Shared>,
    task: AbortHandle,
}

#[derive(Default)]
struct Shared {
    seen: Store<Meta>,
    /// The deployments that have used it, which are woken by a change that names no owner.
    users: Mutex<BTreeSet<String>>,
    /// The UID and the last state of each Job. It may be cleaned up before anyone can read it.
    jobs: Mutex<HashMap<Key, (String, Ending, Instant)>>,
}

impl Watches {
    pub fn new(client: Client, queue: Arc<Queue<String>>) -> Self {
        Self { client, queue, open: Mutex::default() }
    }

    /// The watch on our objects of a kind or, with `only`, on that one object, whoever's it is.
    pub fn join(&self, served: &Served, only: Option<Key>, deployment: &str) -> Arc<Watch> {
        let (mut open, scope) = (self.open.lock(), (served.resource.clone(), only));
        open.retain(|_, watch| watch.strong_count() > 0);
        let watch = open.get(&scope).and_then(Weak::upgrade).unwrap_or_else(|| Arc::new(self.start(scope.clone())));
        open.insert(scope, Arc::downgrade(&watch));
        watch.shared.users.lock().insert(deployment.into());
        watch
    }

    fn start(&self, (resource, only): Scope) -> Watch {
        let (shared, all) = (Arc::<Shared>::default(), watcher::Config::default());
        let ours = match &only {
            Some(key) => all.fields(&format!("metadata.name={}", key.name)),
            None => all.labels(labels::DEPLOYMENT),
        };
        let (own, client, queue) = (shared.clone(), self.client.clone(), self.queue.clone());
        let task = tokio::spawn(async move {
            let wake = |change: Change<Meta>| {
                let versions =
                    if let Change::Object { before, latest, .. } = change { [before, Some(latest)] } else { [None; 2] };
                let owners = versions.iter().flatten().filter_map(|object| object.labels().get(labels::DEPLOYMENT));
                match owners.filter(|owner| only.is_none() && !owner.is_empty()).collect::<Vec<_>>() {
                    owners if owners.is_empty() => own.users.lock().iter().for_each(|user| queue.wake(user.clone())),
                    owners => owners.into_iter().for_each(|owner| queue.wake(owner.clone())),
                }
            };
            let metadata: Api<Meta> = match &only {
                Some(key) if !key.namespace.is_empty() => Api::namespaced_with(client, &key.namespace, &resource),
                None if (resource.group.as_str(), resource.kind.as_str()) == ("batch", "Job") => {
                    let read = |job: DynamicObject| {
                        let mut jobs = own.jobs.lock();
                        jobs.retain(|key, (.., at)| at.elapsed() < JOBS_KEPT || own.seen.get(key).is_some());
                        jobs.insert(
                            Key::of(&job),
                            (job.uid().unwrap_or_default(), Ending::of(&job.data), Instant::now()),
                        );
                        Ok(slim(job.metadata))
                    };
                    return own.seen.follow_as(Api::all_with(client, &resource), ours, read, wake).await;
                }
                _ => Api::all_with(client, &resource),
            };
            own.seen.follow_as(metadata, ours, |object| Ok(slim(object.metadata)), wake).await;
        });
        Watch { shared, task: task.abort_handle() }
    }
}

fn slim(ObjectMeta { name, namespace, resource_version, mut labels, .. }: ObjectMeta) -> Meta {
    labels.iter_mut().for_each(|labels| labels.retain(|key, _| key == labels::DEPLOYMENT));
    let metadata = ObjectMeta { name, namespace, resource_version, labels, ..ObjectMeta::default() };
    Meta { metadata, types: None, _phantom: std::marker::PhantomData }
}

impl Watch {
    pub fn is_current(&self) -> bool {
        self.shared.seen.is_current()
    }

    /// Waits briefly for the first list.
    pub async fn catch_up(&self) {
        let _ = tokio::time::timeout(CATCH_UP, self.shared.seen.until_current()).await;
    }

    /// The object's current version, if the watch is whole and sees it.
    pub fn version_of(&self, key: &ResourceKey) -> Option<String> {
        self.shared.seen.get(&Key::new(&key.namespace, &key.name)).filter(|_| self.is_current())?.resource_version()
    }

    /// The last state of a Job that is gone, if the watch saw it. Helm does not tell the UID of one that went at once.
    pub async fn ending_of(&self, key: &ResourceKey, uid: &str) -> Option<Ending> {
        let deadline = Instant::now() + CATCH_UP;
        while self.version_of(key).is_some() && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        let last = self.shared.jobs.lock().get(&Key::new(&key.namespace, &key.name)).cloned();
        last.filter(|(seen, ..)| uid.is_empty() || seen == uid).map(|(_, ending, _)| ending)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.task.abort();
    }
}
