//! A work queue that runs each key once at a time, merges repeated wake-ups and backs off on failure.
//!
//! kube's controller runs only for objects that exist. Ours must also run for a Bundle that has been deleted while its
//! deployments still wait to be removed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::error::Error;
use std::fmt::Display;
use std::ops::Deref;
use std::time::Duration;

use parking_lot::Mutex;
use tidegate_model::{ApiError, describe};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};
use tracing::Instrument;

/// Ends a task that hangs. It is long because Helm may rightly wait for a long time.
const TASK_TIMEOUT: Duration = Duration::from_secs(2 * 60 * 60);

/// Exponential back-off, with jitter so that the clients of a server that comes back do not all call at once.
#[derive(Clone, Debug, Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    pub fn next(&mut self, longest: Duration) -> Duration {
        self.failures = (self.failures + 1).min(20);
        (Duration::from_millis(125) * (1 << self.failures)).min(longest).mul_f64(rand::random_range(0.7..=1.0))
    }
}

pub struct Queue<K> {
    due: Mutex<Due<K>>,
    changed: Notify,
}

/// When each waiting key is due, indexed both ways.
struct Due<K> {
    by_key: BTreeMap<K, Instant>,
    by_time: BTreeSet<(Instant, K)>,
}

/// What the queue has for a worker.
enum Next<K> {
    Run(K),
    /// Nothing is due before this time.
    At(Instant),
    Nothing,
}

impl<K> Default for Queue<K> {
    fn default() -> Self {
        Self { due: Mutex::new(Due { by_key: BTreeMap::new(), by_time: BTreeSet::new() }), changed: Notify::new() }
    }
}

impl<K: Clone + Ord + Display + Send + 'static> Queue<K> {
    pub fn wake(&self, key: K) {
        self.wake_after(key, Duration::ZERO);
    }

    /// Of several wake-ups for one key, the earliest counts.
    pub fn wake_after(&self, key: K, delay: Duration) {
        let at = Instant::now() + delay;
        let mut due = self.due.lock();
        match due.by_key.get(&key).copied() {
            Some(earlier) if earlier <= at => return,
            Some(later) => drop(due.by_time.remove(&(later, key.clone()))),
            None => {}
        }
        due.by_key.insert(key.clone(), at);
        due.by_time.insert((at, key));
        self.changed.notify_one();
    }

    /// Takes the first key that is due and not running, or says when one will be due.
    fn take(&self, is_running: impl Fn(&K) -> bool) -> Next<K> {
        let mut due = self.due.lock();
        let Some((at, key)) = due.by_time.iter().find(|(_, key)| !is_running(key)).cloned() else {
            return Next::Nothing;
        };
        if at > Instant::now() {
            return Next::At(at);
        }
        due.by_time.remove(&(at, key.clone()));
        due.by_key.remove(&key);
        Next::Run(key)
    }

    /// Runs `work` for each key that is woken. It may ask to run again after a while. `noun` is for the log.
    /// It fails with any boxed error, such as `BoxError`, which is logged and retried with back-off.
    pub async fn process<F, E>(&self, noun: &str, workers: usize, longest_backoff: Duration, work: impl Fn(K) -> F)
    where
        F: Future<Output = Result<Option<Duration>, E>> + Send + 'static,
        E: Deref<Target = dyn Error + Send + Sync> + Send + 'static,
    {
        let mut tasks = JoinSet::new();
        let mut running = HashMap::new();
        let mut failing = BTreeMap::<K, Backoff>::new();
        loop {
            let next = if tasks.len() < workers {
                self.take(|key| running.values().any(|other| other == key))
            } else {
                Next::Nothing
            };
            let next_at = match next {
                Next::Run(key) => {
                    let work = work(key.clone()).instrument(tracing::warn_span!("pass", kind = noun, name = %key));
                    running.insert(tasks.spawn(timeout(TASK_TIMEOUT, work)).id(), key);
                    continue;
                }
                Next::At(at) => Some(at),
                Next::Nothing => None,
            };
            let joined = tokio::select! {
                Some(joined) = tasks.join_next_with_id() => joined,
                () = self.changed.notified() => continue,
                () = sleep_until(next_at.unwrap_or_else(Instant::now)), if next_at.is_some() => continue,
            };
            let id = joined.as_ref().map_or_else(|panic| panic.id(), |(id, _)| *id);
            let Some(key) = running.remove(&id) else { continue };
            let error: &(dyn Error + 'static) = match &joined {
                Ok((_, Ok(Ok(again)))) => {
                    failing.remove(&key);
                    if let Some(delay) = again {
                        self.wake_after(key, *delay);
                    }
                    continue;
                }
                Ok((_, Ok(Err(failure)))) => &**failure,
                Ok((_, Err(timed_out))) => timed_out,
                Err(panic) => panic,
            };
            // A conflict only means that the cache was a step behind.
            if ApiError::find(error).and_then(|cause| cause.code()) != Some(409) {
                tracing::warn!(kind = noun, name = %key, "{}", describe(error));
            }
            self.wake_after(key.clone(), failing.entry(key).or_default().next(longest_backoff));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    /// The second at which each run started, within a minute. A run takes a second.
    async fn starts(
        queue: &Queue<&'static str>,
        fails: bool,
        meanwhile: impl Future<Output = ()>,
    ) -> Vec<(&'static str, u64)> {
        let log = Arc::new(Mutex::new(Vec::new()));
        let start = Instant::now();
        let run = queue.process("test", 4, Duration::from_secs(8), |key| {
            log.lock().push((key, start.elapsed().as_secs()));
            async move {
                tokio::time::sleep(Duration::from_secs(1)).await;
                assert!(!fails, "a task panics");
                Ok::<_, tidegate_model::BoxError>(None)
            }
        });
        let _ = tokio::join!(timeout(Duration::from_secs(60), run), meanwhile);
        log.lock().clone()
    }

    #[tokio::test(start_paused = true)]
    async fn wake_ups_merge_and_a_key_never_runs_twice_at_once() {
        let queue = Queue::default();
        queue.wake_after("b", Duration::from_secs(30));
        queue.wake_after("b", Duration::from_secs(5));
        queue.wake("a");
        let meanwhile = async {
            tokio::time::sleep(Duration::from_millis(100)).await;
            (0..3).for_each(|_| queue.wake("a"));
        };
        assert_eq!(starts(&queue, false, meanwhile).await, [("a", 0), ("a", 1), ("b", 5)]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_task_that_panics_is_retried_ever_more_slowly() {
        let queue = Queue::default();
        queue.wake("a");
        let runs = starts(&queue, true, async {}).await.len();
        assert!((10..=14).contains(&runs), "{runs}");
    }
}
