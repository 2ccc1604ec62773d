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
    /// Recent fetches that failed only after a long wait, so that each bundle of a commit does not wait again.
    slow_failures: HashMap<Key, (Error, Instant)>,
}

struct Entry<T> {
    value: Arc<T>,
    bytes: usize,
    used: Instant,
    expires: Option<Instant>,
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
    /// The cached value for `key`, or else the result of `fetch`. Callers of one key share a fetch; an error is kept
    /// only if it was slow to come.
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
        let held = state.find(&key, Instant::now());
        state.slow_failures.retain(|_, (_, at)| at.elapsed() < BRIEFLY);
        let slow_failure = state.slow_failures.get(&key).map(|(error, _)| error.clone());
        drop(state);
        let _lock = KeyLock { cache: self, key };
        if let Some(value) = held.filter(|value| enough(value)) {
            return Ok(value);
        }
        if let Some(error) = slow_failure {
            return Err(error);
        }
        let start = Instant::now();
        let value = Arc::new(fetch().inspect_err(|error| {
            if start.elapsed() > BRIEFLY / 2 {
                self.state.lock().slow_failures.insert(key, (error.clone(), Instant::now()));
            }
        })?);
        self.state.lock().store(key, value.clone(), keep, Instant::now());
        Ok(value)
    }
}

impl<T: Weigh> State<T> {
    fn find(&mut self, key: &Key, now: Instant) -> Option<Arc<T>> {
        self.entries.retain(|_, entry| entry.expires.is_none_or(|expires| now < expires));
        let entry = self.entries.get_mut(key)?;
        entry.used = now;
        Some(entry.value.clone())
    }

    fn store(&mut self, key: Key, value: Arc<T>, keep: Keep, now: Instant) {
        self.entries.remove(&key);
        let bytes = value.bytes() + OVERHEAD;
        let Some(room) = T::CAPACITY.checked_sub(bytes) else { return };
        let mut held: usize = self.entries.values().map(|entry| entry.bytes).sum();
        while held > room
            && let Some(oldest) = self.entries.iter().min_by_key(|(_, entry)| entry.used).map(|(key, _)| *key)
        {
            held -= self.entries.remove(&oldest).map_or(0, |entry| entry.bytes);
        }
        let expires = matches!(keep, Keep::Briefly).then(|| now + BRIEFLY);
        self.entries.insert(key, Entry { value, bytes, used: now, expires });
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
        assert!(state.find(&[2; 32], now + BRIEFLY / 2).is_some());
        assert!(state.find(&[2; 32], now + BRIEFLY).is_none());
        assert!(state.find(&[1; 32], now + BRIEFLY * 1_000).is_some());
    }

    #[test]
    fn the_least_recently_used_makes_room() {
        let mut state = State::<usize>::default();
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        state.store([1; 32], Arc::new(1_000), Keep::Always, at(0));
        state.store([2; 32], Arc::new(1_000), Keep::Always, at(1));
        state.find(&[1; 32], at(2));
        state.store([3; 32], Arc::new(1_000), Keep::Always, at(3));
        state.store([4; 32], Arc::new(9_000), Keep::Always, at(4));
        assert_eq!([1, 2, 3, 4].map(|key| state.find(&[key; 32], at(5)).is_some()), [true, false, true, false]);
    }
}
