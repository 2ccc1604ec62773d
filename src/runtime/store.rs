//! A cache of one kind, kept current by a watch.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::StreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource};
use parking_lot::RwLock;
use serde::de::DeserializeOwned;
use tidegate_model::Key;
use tidegate_model::error::describe;
use tokio::sync::watch;

use crate::{Backoff, Guard};

const LONGEST_BACKOFF: Duration = Duration::from_secs(10);
const PAGE_TIMEOUT: Duration = Duration::from_secs(300);

/// What a store tells its owner, after it has taken the change in.
pub enum Change<'a, K> {
    /// `latest` is the object as it is now, or as it last was if `gone`.
    Object { before: Option<&'a K>, latest: &'a K, gone: bool },
    /// The store became current, or stopped being so.
    Link,
}

pub struct Store<K> {
    objects: RwLock<Objects<K>>,
    current: watch::Sender<bool>,
    has_listed: AtomicBool,
}

struct Objects<K> {
    by_key: BTreeMap<Key, Arc<K>>,
    /// Name, then namespace.
    by_name: BTreeSet<(String, String)>,
}

impl<K> Default for Store<K> {
    fn default() -> Self {
        let objects = Objects { by_key: BTreeMap::new(), by_name: BTreeSet::new() };
        Self { objects: RwLock::new(objects), current: watch::Sender::new(false), has_listed: AtomicBool::new(false) }
    }
}

fn version(object: &impl Resource) -> Option<u64> {
    object.meta().resource_version.as_ref()?.parse().ok()
}

impl<K: Resource> Store<K> {
    pub fn get(&self, key: &Key) -> Option<Arc<K>> {
        self.objects.read().by_key.get(key).cloned()
    }

    pub fn all(&self) -> Vec<Arc<K>> {
        self.objects.read().by_key.values().cloned().collect()
    }

    pub fn count(&self) -> usize {
        self.objects.read().by_key.len()
    }

    pub fn in_namespace(&self, namespace: &str) -> Vec<Arc<K>> {
        let objects = self.objects.read();
        let from = objects.by_key.range(Key::new(namespace, "")..);
        from.take_while(|(key, _)| key.namespace == namespace).map(|(_, object)| object.clone()).collect()
    }

    /// The objects of this name, in any namespace.
    pub fn named(&self, name: &str) -> Vec<Arc<K>> {
        let objects = self.objects.read();
        let from = objects.by_name.range((name.to_owned(), String::new())..).take_while(|(other, _)| other == name);
        from.filter_map(|(name, namespace)| objects.by_key.get(&Key::new(namespace, name)).cloned()).collect()
    }

    /// Whether the store has listed, and its watch has not broken since. Until then, absent does not mean deleted.
    pub fn is_current(&self) -> bool {
        *self.current.borrow()
    }

    /// Whether it has ever been current.
    pub fn has_listed(&self) -> bool {
        self.has_listed.load(Ordering::SeqCst)
    }

    pub async fn until_current(&self) {
        let _ = self.current.subscribe().wait_for(|current| *current).await;
    }

    /// Takes in the answer to a write of ours, so that the next pass does not plan from before it. The watch still
    /// reports the write, with `before` equal to `latest`.
    pub fn remember(&self, object: K) {
        self.insert(object, false);
    }

    /// Waits briefly for the watch to bring a write of ours. Unlike [`Self::remember`], this hides no change from
    /// those who compare `before` with `latest`.
    pub async fn catch_up(&self, written: Option<&K>) {
        if let Some(written) = written.filter(|written| self.get(&Key::of(*written)).is_some()) {
            self.wait_for(written, Duration::from_secs(1), true).await;
        }
    }

    /// The same with more patience, and also for an object that the write created.
    pub async fn until_seen(&self, written: &K) {
        self.wait_for(written, Duration::from_secs(10), false).await;
    }

    async fn wait_for(&self, written: &K, patience: Duration, may_be_gone: bool) {
        let deadline = tokio::time::Instant::now() + patience;
        while tokio::time::Instant::now() < deadline {
            if self.get(&Key::of(written)).map_or(may_be_gone, |cached| version(&*cached) >= version(written)) {
                return;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    pub fn forget(&self, key: &Key) -> Option<Arc<K>> {
        let mut objects = self.objects.write();
        objects.by_name.remove(&(key.name.clone(), key.namespace.clone()));
        objects.by_key.remove(key)
    }

    /// Gives the object as it was and as it is. A version that is behind the cache is dropped, unless it is `listed`:
    /// a server that was restored from a backup is behind for good.
    fn insert(&self, mut object: K, listed: bool) -> (Option<Arc<K>>, Arc<K>) {
        object.meta_mut().managed_fields = None;
        let (key, mut objects) = (Key::of(&object), self.objects.write());
        let before = objects.by_key.get(&key).cloned();
        let latest = before.clone().filter(|before| !listed && version(&**before) > version(&object));
        let latest = latest.unwrap_or_else(|| Arc::new(object));
        objects.by_name.insert((key.name.clone(), key.namespace.clone()));
        objects.by_key.insert(key, latest.clone());
        (before, latest)
    }

    /// Follows a typed API for ever. An object that does not parse stays as it last did, and stops no other.
    pub async fn follow(&self, api: Api<Guard<K>>, config: watcher::Config, tell: impl Fn(Change<K>))
    where
        K: Clone + Debug + DeserializeOwned + Send + 'static,
    {
        self.follow_as(api, config, Guard::open, tell).await;
    }

    /// Follows an API for ever, and keeps what `read` makes of each object.
    pub async fn follow_as<W>(
        &self,
        api: Api<W>,
        config: watcher::Config,
        read: impl Fn(W) -> Result<K, String>,
        tell: impl Fn(Change<K>),
    ) where
        W: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
    {
        let mut backoff = Backoff::default();
        loop {
            // Every break leads to a new list: a watch from a version ahead of a restored server would stay silent.
            let mut events = pin!(watcher::watcher(api.clone(), config.clone()));
            let (mut listed, mut since) = (BTreeSet::new(), None);
            let error = loop {
                let next = if self.is_current() {
                    Ok(events.next().await)
                } else {
                    tokio::time::timeout(PAGE_TIMEOUT, events.next()).await
                };
                let (object, in_list) = match next {
                    Ok(Some(Ok(Event::Init))) => continue,
                    Ok(Some(Ok(Event::InitApply(object)))) => (object, true),
                    Ok(Some(Ok(Event::Apply(object)))) => (object, false),
                    Ok(Some(Ok(Event::Delete(object)))) => {
                        self.drop_object(&Key::of(&object), &tell);
                        continue;
                    }
                    Ok(Some(Ok(Event::InitDone))) => {
                        let listed = std::mem::take(&mut listed);
                        let known = self.all().into_iter().map(|object| Key::of(&*object));
                        known.filter(|key| !listed.contains(key)).for_each(|key| self.drop_object(&key, &tell));
                        since = Some(tokio::time::Instant::now());
                        self.has_listed.store(true, Ordering::SeqCst);
                        self.current.send_replace(true);
                        tell(Change::Link);
                        continue;
                    }
                    Ok(Some(Err(error))) => {
                        break std::error::Error::source(&error).map_or_else(|| error.to_string(), describe);
                    }
                    Ok(None) | Err(_) => break "the server stopped answering".to_owned(),
                };
                let key = Key::of(&object);
                match read(object) {
                    Ok(object) => {
                        let (before, latest) = self.insert(object, in_list);
                        tell(Change::Object { before: before.as_deref(), latest: &latest, gone: false });
                    }
                    Err(error) => tracing::error!("cannot read {key} of {}: {error}", api.resource_url()),
                }
                listed.extend(in_list.then_some(key));
            };
            tracing::warn!("cannot watch {}: {error}", api.resource_url());
            if self.current.send_replace(false) {
                tell(Change::Link);
            }
            if since.is_some_and(|since| since.elapsed() > LONGEST_BACKOFF) {
                backoff = Backoff::default();
            }
            tokio::time::sleep(backoff.next(LONGEST_BACKOFF)).await;
        }
    }

    fn drop_object(&self, key: &Key, tell: &impl Fn(Change<K>)) {
        if let Some(last) = self.forget(key) {
            tell(Change::Object { before: Some(&last), latest: &last, gone: true });
        }
    }
}
