//! A cache of one kind, kept current by a watch.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::fmt::Debug;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::StreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource, ResourceExt};
use parking_lot::RwLock;
use serde::de::DeserializeOwned;
use tidegate_model::{Diagnostic, Key, describe};
use tokio::sync::watch;
use tokio::time::Instant;

use crate::index::Index;
use crate::{Backoff, MaybeParsed};

const LONGEST_BACKOFF: Duration = Duration::from_secs(10);
const PAGE_TIMEOUT: Duration = Duration::from_secs(300);

/// How long the UID of a deleted object is kept. It must exceed the time that the response to a write can take.
const TOMBSTONE_LIFETIME: Duration = Duration::from_secs(300);

/// What a store reports to its owner, after the cache has been updated.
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
    index: Index<K>,
    tombstones: Tombstones,
}

/// The UIDs of the objects that the watch has lately reported as deleted.
#[derive(Default)]
struct Tombstones {
    uids: HashSet<String>,
    oldest_first: VecDeque<(Instant, String)>,
}

impl Tombstones {
    fn add(&mut self, uid: String) {
        while let Some((_, expired)) = self.oldest_first.pop_front_if(|(at, _)| at.elapsed() > TOMBSTONE_LIFETIME) {
            self.uids.remove(&expired);
        }
        self.oldest_first.push_back((Instant::now(), uid.clone()));
        self.uids.insert(uid);
    }
}

/// Where an object that enters the cache comes from.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    List,
    Watch,
    /// The response to one of our own writes, which may arrive after later events of the watch.
    Write,
}

impl<K> Default for Store<K> {
    fn default() -> Self {
        let objects = Objects { index: Index::default(), tombstones: Tombstones::default() };
        Self { objects: RwLock::new(objects), current: watch::Sender::new(false), has_listed: AtomicBool::new(false) }
    }
}

pub(crate) fn version(object: &impl Resource) -> Option<u64> {
    object.meta().resource_version.as_ref()?.parse().ok()
}

impl<K: Resource> Store<K> {
    pub fn get(&self, key: &Key) -> Option<Arc<K>> {
        self.objects.read().index.get(key).cloned()
    }

    pub fn all(&self) -> Vec<Arc<K>> {
        self.objects.read().index.all().cloned().collect()
    }

    pub fn count(&self) -> usize {
        self.objects.read().index.count()
    }

    pub fn in_namespace(&self, namespace: &str) -> Vec<Arc<K>> {
        self.objects.read().index.in_namespace(namespace).cloned().collect()
    }

    /// The objects of this name, in any namespace.
    pub fn named(&self, name: &str) -> Vec<Arc<K>> {
        self.objects.read().index.named(name).cloned().collect()
    }

    /// For an owner that has dropped the watch in order to start another.
    pub fn mark_outdated(&self) {
        self.current.send_replace(false);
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

    /// Caches the response to one of our own writes, so that the next pass does not plan from an older state. The watch
    /// still reports the write, with `before` equal to `latest`. An object that has been deleted since stays out.
    pub fn remember(&self, object: K) {
        self.insert(object, Origin::Write, &|_| ());
    }

    /// Waits briefly for the watch to deliver one of our own writes. Unlike [`Self::remember`], this hides no change
    /// from an owner that compares `before` with `latest`.
    pub async fn catch_up(&self, written: Option<&K>) {
        if let Some(written) = written.filter(|written| self.get(&Key::of(*written)).is_some()) {
            self.wait_for(written, Duration::from_secs(1), true).await;
        }
    }

    /// Like [`Self::catch_up`], but waits longer, and also for an object that the write created.
    pub async fn until_seen(&self, written: &K) {
        self.wait_for(written, Duration::from_secs(10), false).await;
    }

    async fn wait_for(&self, written: &K, timeout: Duration, may_be_gone: bool) {
        let deadline = Instant::now() + timeout;
        while Instant::now() < deadline {
            if self.get(&Key::of(written)).map_or(may_be_gone, |cached| version(&*cached) >= version(written)) {
                return;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    /// Removes an object from the cache without reporting it.
    pub fn forget(&self, key: &Key) -> Option<Arc<K>> {
        self.objects.write().index.remove(key)
    }

    /// Caches an object and reports the change. A version that is older than the cached one is ignored, unless it comes
    /// from a list: a server that was restored from a backup stays behind for good.
    fn insert(&self, mut object: K, origin: Origin, on_change: &impl Fn(Change<K>)) {
        object.meta_mut().managed_fields = None;
        let key = Key::of(&object);
        let mut objects = self.objects.write();
        if let Some(uid) = &object.meta().uid {
            if origin == Origin::Write && objects.tombstones.uids.contains(uid) {
                return;
            }
            // A deleted UID comes back after a restore, or when the object matches the watch's selector again.
            objects.tombstones.uids.remove(uid);
        }
        let before = objects.index.get(&key).cloned();
        let latest = match &before {
            Some(cached) if origin != Origin::List && version(&**cached) > version(&object) => cached.clone(),
            _ => Arc::new(object),
        };
        objects.index.insert(&key, latest.clone());
        drop(objects);
        on_change(Change::Object { before: before.as_deref(), latest: &latest, gone: false });
    }

    /// Follows a typed API for ever. An object that does not parse stays as it last did, and stops no other.
    pub async fn follow(&self, api: Api<MaybeParsed<K>>, config: watcher::Config, on_change: impl Fn(Change<K>))
    where
        K: Clone + Debug + DeserializeOwned + Send + 'static,
    {
        self.follow_mapped(api, config, MaybeParsed::parsed, on_change).await;
    }

    /// Follows an API for ever, and caches what `read` makes of each object.
    pub async fn follow_mapped<W>(
        &self,
        api: Api<W>,
        config: watcher::Config,
        read: impl Fn(W) -> Result<K, Diagnostic>,
        on_change: impl Fn(Change<K>),
    ) where
        W: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
    {
        let mut backoff = Backoff::default();
        loop {
            // Every break leads to a new list: a watch from a version ahead of a restored server would stay silent.
            let mut events = pin!(watcher::watcher(api.clone(), config.clone()));
            let mut listed = BTreeSet::new();
            let mut current_since = None;
            let error = loop {
                let next = if self.is_current() {
                    Ok(events.next().await)
                } else {
                    tokio::time::timeout(PAGE_TIMEOUT, events.next()).await
                };
                let (object, origin) = match next {
                    Ok(Some(Ok(Event::Init))) => continue,
                    Ok(Some(Ok(Event::InitApply(object)))) => (object, Origin::List),
                    Ok(Some(Ok(Event::Apply(object)))) => (object, Origin::Watch),
                    Ok(Some(Ok(Event::Delete(object)))) => {
                        self.drop_object(&object, &on_change);
                        continue;
                    }
                    Ok(Some(Ok(Event::InitDone))) => {
                        let listed = std::mem::take(&mut listed);
                        for unlisted in self.all().iter().filter(|cached| !listed.contains(&Key::of(&***cached))) {
                            self.drop_object(&**unlisted, &on_change);
                        }
                        current_since = Some(Instant::now());
                        self.has_listed.store(true, Ordering::SeqCst);
                        self.current.send_replace(true);
                        on_change(Change::Link);
                        continue;
                    }
                    Ok(Some(Err(error))) => {
                        break std::error::Error::source(&error).map_or_else(|| error.to_string(), describe);
                    }
                    Ok(None) | Err(_) => break "the server stopped answering".to_owned(),
                };
                let key = Key::of(&object);
                match read(object) {
                    Ok(object) => self.insert(object, origin, &on_change),
                    Err(error) => tracing::error!("cannot read {key} of {}: {error}", api.resource_url()),
                }
                if origin == Origin::List {
                    listed.insert(key);
                }
            };
            tracing::warn!("cannot watch {}: {error}", api.resource_url());
            if self.current.send_replace(false) {
                on_change(Change::Link);
            }
            if current_since.is_some_and(|since| since.elapsed() > LONGEST_BACKOFF) {
                backoff = Backoff::default();
            }
            tokio::time::sleep(backoff.next(LONGEST_BACKOFF)).await;
        }
    }

    /// Removes an object that the server has deleted, and reports that.
    fn drop_object(&self, deleted: &impl Resource, on_change: &impl Fn(Change<K>)) {
        if let Some(uid) = deleted.uid() {
            self.objects.write().tombstones.add(uid);
        }
        if let Some(last) = self.forget(&Key::of(deleted)) {
            on_change(Change::Object { before: Some(&last), latest: &last, gone: true });
        }
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;
    use serde_json::json;

    use super::*;

    fn object(uid: &str, version: u32) -> ConfigMap {
        let metadata = json!({"namespace": "shop", "name": "web", "uid": uid, "resourceVersion": version.to_string()});
        serde_json::from_value(json!({"metadata": metadata})).unwrap()
    }

    fn cached(store: &Store<ConfigMap>) -> Option<ConfigMap> {
        store.get(&Key::new("shop", "web")).as_deref().cloned()
    }

    #[test]
    fn a_late_response_does_not_bring_a_deleted_object_back() {
        let store = Store::default();
        store.remember(object("old", 1));
        store.drop_object(&object("old", 3), &|_| ());
        store.remember(object("old", 2));
        assert_eq!(cached(&store), None);
        assert!(store.named("web").is_empty());

        store.remember(object("new", 4));
        assert_eq!(cached(&store), Some(object("new", 4)));
    }

    #[test]
    fn the_server_may_bring_a_deleted_object_back() {
        for origin in [Origin::List, Origin::Watch] {
            let store = Store::default();
            store.drop_object(&object("old", 3), &|_| ());
            store.insert(object("old", 1), origin, &|_| ());
            store.remember(object("old", 2));
            assert_eq!(cached(&store), Some(object("old", 2)));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn tombstones_expire() {
        let mut tombstones = Tombstones::default();
        tombstones.add("first".into());
        tokio::time::advance(TOMBSTONE_LIFETIME * 2).await;
        tombstones.add("second".into());
        assert_eq!(tombstones.uids, HashSet::from(["second".into()]));
    }
}
