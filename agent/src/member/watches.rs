//! Watches the objects that the agent deployed or was asked to read, and no others. It keeps only their versions.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use kube::api::{ApiResource, DynamicObject, ObjectMeta};
use kube::core::PartialObjectMeta;
use kube::runtime::watcher;
use kube::{Api, Client, ResourceExt};
use parking_lot::Mutex;
use tidegate_api::{ResourceKey, labels};
use tidegate_model::{Diagnostic, Key};
use tidegate_plan::member::JobState;
use tidegate_runtime::{Change, Queue, Store};
use tokio::task::AbortHandle;

/// How long the state of a deleted Job is kept. A reconciliation that waits for Helm may come to it hours later.
const JOB_RETENTION: Duration = Duration::from_secs(24 * 60 * 60);
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(2);

type Meta = PartialObjectMeta<DynamicObject>;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Scope {
    kind: ApiResource,
    /// `None` stands for every object of the kind that has our label.
    only: Option<Key>,
}

/// All open watches. Deployments share them.
pub struct Watches {
    client: Client,
    queue: Arc<Queue<String>>,
    open: Mutex<HashMap<Scope, Weak<Watch>>>,
}

/// The watch on one scope. It ends when the last deployment drops it.
pub struct Watch {
    state: Arc<WatchState>,
    task: AbortHandle,
}

#[derive(Default)]
struct WatchState {
    store: Store<Meta>,
    /// The deployments that have joined it. A change that names no owner wakes them all.
    users: Mutex<BTreeSet<String>>,
    /// A Job may be cleaned up before anyone can read it.
    jobs: Mutex<HashMap<Key, LastSeenJob>>,
}

struct LastSeenJob {
    uid: String,
    state: JobState,
    at: Instant,
}

impl Watches {
    pub fn new(client: Client, queue: Arc<Queue<String>>) -> Self {
        Self { client, queue, open: Mutex::default() }
    }

    /// The watch on our objects of a kind or, with `only`, on that one object, whoever owns it.
    pub fn join(&self, kind: &ApiResource, only: Option<Key>, deployment: &str) -> Arc<Watch> {
        let scope = Scope { kind: kind.clone(), only };
        let mut open = self.open.lock();
        open.retain(|_, watch| watch.strong_count() > 0);
        let watch = open.get(&scope).and_then(Weak::upgrade).unwrap_or_else(|| {
            let state = Arc::<WatchState>::default();
            let task = tokio::spawn(follow(state.clone(), scope.clone(), self.client.clone(), self.queue.clone()));
            Arc::new(Watch { state, task: task.abort_handle() })
        });
        open.insert(scope, Arc::downgrade(&watch));
        watch.state.users.lock().insert(deployment.into());
        watch
    }
}

async fn follow(state: Arc<WatchState>, Scope { kind, only }: Scope, client: Client, queue: Arc<Queue<String>>) {
    let config = match &only {
        Some(key) => watcher::Config::default().fields(&format!("metadata.name={}", key.name)),
        None => watcher::Config::default().labels(labels::DEPLOYMENT),
    };
    let wake = |change: Change<Meta>| {
        let mut deployments = BTreeSet::new();
        if let Change::Object { before, latest, .. } = change
            && only.is_none()
        {
            let owners =
                before.into_iter().chain([latest]).filter_map(|object| object.labels().get(labels::DEPLOYMENT));
            deployments.extend(owners.filter(|owner| !owner.is_empty()).cloned());
        }
        if deployments.is_empty() {
            deployments.clone_from(&state.users.lock());
        }
        deployments.into_iter().for_each(|deployment| queue.wake(deployment));
    };
    if only.is_none() && kind.group == "batch" && kind.kind == "Job" {
        let read = |job: DynamicObject| {
            state.note_job(&job);
            slim(job.metadata)
        };
        return state.store.follow_mapped(Api::all_with(client, &kind), config, read, wake).await;
    }
    let api: Api<Meta> = match &only {
        Some(key) if !key.namespace.is_empty() => Api::namespaced_with(client, &key.namespace, &kind),
        _ => Api::all_with(client, &kind),
    };
    state.store.follow_mapped(api, config, |object| slim(object.metadata), wake).await;
}

impl WatchState {
    fn note_job(&self, job: &DynamicObject) {
        let last =
            LastSeenJob { uid: job.uid().unwrap_or_default(), state: JobState::of(&job.data), at: Instant::now() };
        let mut jobs = self.jobs.lock();
        jobs.retain(|key, job| job.at.elapsed() < JOB_RETENTION || self.store.get(key).is_some());
        jobs.insert(Key::of(job), last);
    }
}

/// Drops all that the store need not hold.
fn slim(ObjectMeta { name, namespace, resource_version, mut labels, .. }: ObjectMeta) -> Result<Meta, Diagnostic> {
    if let Some(labels) = &mut labels {
        labels.retain(|key, _| key == labels::DEPLOYMENT);
    }
    let metadata = ObjectMeta { name, namespace, resource_version, labels, ..ObjectMeta::default() };
    Ok(Meta { metadata, types: None, _phantom: std::marker::PhantomData })
}

impl Watch {
    pub fn is_current(&self) -> bool {
        self.state.store.is_current()
    }

    /// Waits briefly for the first list.
    pub async fn catch_up(&self) {
        let _ = tokio::time::timeout(CATCH_UP_TIMEOUT, self.state.store.until_current()).await;
    }

    /// The object's resource version, if the watch is up to date and sees it.
    pub fn version_of(&self, key: &ResourceKey) -> Option<String> {
        self.state.store.get(&Key::new(&key.namespace, &key.name)).filter(|_| self.is_current())?.resource_version()
    }

    /// The last state of a Job that is gone, if the watch saw it. `uid` is empty for one that Helm made and that was
    /// gone before it could be read.
    pub async fn last_job_state(&self, key: &ResourceKey, uid: &str) -> Option<JobState> {
        let deadline = Instant::now() + CATCH_UP_TIMEOUT;
        while self.version_of(key).is_some() && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        let jobs = self.state.jobs.lock();
        let job = jobs.get(&Key::new(&key.namespace, &key.name)).filter(|job| uid.is_empty() || job.uid == uid)?;
        Some(job.state.clone())
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.task.abort();
    }
}
