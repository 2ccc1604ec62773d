//! A least-recently-used cache of what was fetched, bounded in bytes, in which callers of one key share a fetch.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tidegate_model::base::resources::Files;

use super::Error;

/// Long enough for the bundles of one commit to share an answer.
const BRIEFLY: Duration = Duration::from_secs(30);
/// Roughly what an entry, a file or a string takes beyond its own bytes.
pub const OVERHEAD: usize = 64;

pub type Key = [u8; 32];

#[derive(Clone, Copy)]
pub enum Keep {
    /// For what never changes. It is evicted only when the cache is full.
    Always,
    Briefly,
    /// For all who poll at this interval to share one request, even one that fails.
    Polled(Duration),
}

impl Keep {
    fn max_age(self) -> Duration {
        match self {
            Self::Always => Duration::MAX,
            Self::Briefly => BRIEFLY,
            Self::Polled(interval) => interval,
        }
    }
}

/// A value whose size in memory can be estimated.
pub trait Weigh {
    /// The bytes that a cache of such values may hold.
    const CAPACITY: usize;
    fn bytes(&self) -> usize;
}

impl Weigh for Files {
    const CAPACITY: usize = 128 << 20;
    fn bytes(&self) -> usize {
        self.iter().map(|(path, content)| path.len() + content.len() + OVERHEAD).sum()
    }
}

impl Weigh for Vec<String> {
    const CAPACITY: usize = 8 << 20;
    fn bytes(&self) -> usize {
        self.iter().map(|text| text.len() + OVERHEAD).sum()
    }
}

#[derive(Default)]
pub struct Cache<T> {
    state: Mutex<State<T>>,
    released: Condvar,
}

#[derive(Default)]
struct State<T> {
    entries: HashMap<Key, Entry<T>>,
    fetching: HashSet<Key>,
    failures: HashMap<Key, Failure>,
}

struct Failure {
    error: Error,
    at: Instant,
    /// It came only after a long wait, which each bundle of a commit must not repeat.
    was_slow: bool,
}

struct Entry<T> {
    value: Arc<T>,
    bytes: usize,
    used: Instant,
    fetched: Instant,
    lifetime: Duration,
}

/// The lock on one key. Dropping it wakes the threads that wait for that key.
struct KeyLock<'a, T> {
    cache: &'a Cache<T>,
    key: Key,
}

impl<T> Drop for KeyLock<'_, T> {
    fn drop(&mut self) {
        self.cache.state.lock().fetching.remove(&self.key);
        self.cache.released.notify_all();
    }
}

impl<T: Weigh> Cache<T> {
    /// The cached value for `key`, or else the result of `fetch`. Callers of one key share a fetch; an error is
    /// repeated only if it was slow to come, or to those who poll.
    pub fn get(&self, key: Key, keep: Keep, fetch: impl FnOnce() -> Result<T, Error>) -> Result<Arc<T>, Error> {
        self.get_if(key, keep, |_| true, fetch)
    }

    /// Like [`Self::get`], but fetches again if the cached value is not `enough`.
    pub fn get_if(
        &self,
        key: Key,
        keep: Keep,
        enough: impl FnOnce(&T) -> bool,
        fetch: impl FnOnce() -> Result<T, Error>,
    ) -> Result<Arc<T>, Error> {
        let mut state = self.state.lock();
        while !state.fetching.insert(key) {
            self.released.wait(&mut state);
        }
        let is_poll = matches!(keep, Keep::Polled(_));
        let held = state.find(&key, Instant::now(), keep.max_age());
        state.failures.retain(|_, failure| failure.at.elapsed() < BRIEFLY);
        let is_shared = |failure: &&Failure| failure.was_slow || (is_poll && failure.at.elapsed() < keep.max_age());
        let failure = state.failures.get(&key).filter(is_shared).map(|failure| failure.error.clone());
        drop(state);
        let _lock = KeyLock { cache: self, key };
        if let Some(value) = held.filter(|value| is_poll || enough(value)) {
            return Ok(value);
        }
        if let Some(error) = failure {
            return Err(error);
        }
        let start = Instant::now();
        let value = Arc::new(fetch().inspect_err(|error| {
            let failure = Failure { error: error.clone(), at: Instant::now(), was_slow: start.elapsed() > BRIEFLY / 2 };
            self.state.lock().failures.insert(key, failure);
        })?);
        self.state.lock().store(key, value.clone(), keep, Instant::now());
        Ok(value)
    }

    /// The cached value, of whatever age.
    pub fn peek(&self, key: Key) -> Option<Arc<T>> {
        self.state.lock().find(&key, Instant::now(), Duration::MAX)
    }
}

impl<T: Weigh> State<T> {
    fn find(&mut self, key: &Key, now: Instant, max_age: Duration) -> Option<Arc<T>> {
        self.entries.retain(|_, entry| now - entry.fetched < entry.lifetime);
        let entry = self.entries.get_mut(key).filter(|entry| now - entry.fetched < max_age)?;
        entry.used = now;
        Some(entry.value.clone())
    }

    fn store(&mut self, key: Key, value: Arc<T>, keep: Keep, now: Instant) {
        self.entries.remove(&key);
        self.failures.remove(&key);
        let bytes = value.bytes() + OVERHEAD;
        let Some(room) = T::CAPACITY.checked_sub(bytes) else { return };
        let mut held: usize = self.entries.values().map(|entry| entry.bytes).sum();
        while held > room
            && let Some(oldest) = self.entries.iter().min_by_key(|(_, entry)| entry.used).map(|(key, _)| *key)
        {
            held -= self.entries.remove(&oldest).map_or(0, |entry| entry.bytes);
        }
        let lifetime = keep.max_age().max(BRIEFLY);
        self.entries.insert(key, Entry { value, bytes, used: now, fetched: now, lifetime });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Weigh for usize {
        const CAPACITY: usize = 2_500;
        fn bytes(&self) -> usize {
            *self
        }
    }

    #[test]
    fn only_what_may_change_expires() {
        let mut state = State::<usize>::default();
        let now = Instant::now();
        state.store([1; 32], Arc::new(1), Keep::Always, now);
        state.store([2; 32], Arc::new(2), Keep::Briefly, now);
        assert!(state.find(&[2; 32], now + BRIEFLY / 2, Duration::MAX).is_some());
        assert!(state.find(&[2; 32], now + BRIEFLY, Duration::MAX).is_none());
        assert!(state.find(&[1; 32], now + BRIEFLY * 1_000, Duration::MAX).is_some());
    }

    #[test]
    fn those_who_poll_share_one_request_whatever_comes_of_it() {
        let hourly = Keep::Polled(Duration::from_secs(3_600));
        for (answer, keep, want) in
            [(Ok(1), hourly, 1), (Err(()), hourly, 1), (Ok(1), Keep::Briefly, 3), (Err(()), Keep::Briefly, 3)]
        {
            let cache = Cache::<usize>::default();
            let mut requests = 0;
            for _ in 0..3 {
                let fetch = || {
                    requests += 1;
                    answer.map_err(|()| Error::transient("down"))
                };
                assert_eq!(cache.get_if([0; 32], keep, |_| false, fetch).is_ok(), answer.is_ok());
            }
            assert_eq!(requests, want);
        }
    }

    #[test]
    fn the_least_recently_used_makes_room() {
        let mut state = State::<usize>::default();
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        state.store([1; 32], Arc::new(1_000), Keep::Always, at(0));
        state.store([2; 32], Arc::new(1_000), Keep::Always, at(1));
        state.find(&[1; 32], at(2), Duration::MAX);
        state.store([3; 32], Arc::new(1_000), Keep::Always, at(3));
        state.store([4; 32], Arc::new(9_000), Keep::Always, at(4));
        assert_eq!(
            [1, 2, 3, 4].map(|key| state.find(&[key; 32], at(5), Duration::MAX).is_some()),
            [true, false, true, false]
        );
    }
}
