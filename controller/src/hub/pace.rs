//! Slows the writes of summaries while many deployments change, so that the API server serves those first.

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;
use tidegate_model::Key;
use tokio::time::Instant;

const SECOND: Duration = Duration::from_secs(1);
/// The changes to deployments in a second from which the hub counts as busy.
const BUSY: u32 = 50;
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// The time between two writes of Cluster statuses that only show progress, while busy.
const TURN: Duration = Duration::from_millis(100);

pub struct Pace(Mutex<State>);

struct State {
    /// When the second began whose changes are being counted.
    since: Instant,
    changes: u32,
    busy_until: Instant,
    last_turn: Instant,
    turns: BTreeMap<Key, Instant>,
}

impl Default for Pace {
    fn default() -> Self {
        let now = Instant::now();
        Self(Mutex::new(State { since: now, changes: 0, busy_until: now, last_turn: now, turns: BTreeMap::new() }))
    }
}

impl Pace {
    pub fn note_change(&self) {
        let mut state = self.0.lock();
        let now = Instant::now();
        if now - state.since >= SECOND {
            state.since = now;
            state.changes = 0;
        }
        state.changes += 1;
        if state.changes >= BUSY {
            state.busy_until = now + SECOND;
        }
    }

    /// How long a summary waits for more changes. While busy, that is `busy`, which grows with what it costs.
    pub fn wait(&self, usual: Duration, busy: impl FnOnce() -> Duration) -> Duration {
        let is_busy = Instant::now() < self.0.lock().busy_until;
        if is_busy { busy().clamp(SECOND, LONGEST_WAIT) } else { usual }
    }

    /// `None` if the Cluster may be written now. Otherwise it is queued, and this is how long until it should ask again.
    pub fn turn(&self, cluster: &Key) -> Option<Duration> {
        let state = &mut *self.0.lock();
        let now = Instant::now();
        if now >= state.busy_until {
            state.last_turn = now;
            state.turns = BTreeMap::new();
            return None;
        }
        let turn = *state.turns.entry(cluster.clone()).or_insert_with(|| {
            state.last_turn = (state.last_turn + TURN).max(now);
            state.last_turn
        });
        if turn <= now {
            state.turns.remove(cluster);
        }
        let longest_wait =
            (TURN / 20 * u32::try_from(state.turns.len()).unwrap_or(u32::MAX)).clamp(SECOND, LONGEST_WAIT);
        (turn > now).then(|| (turn - now).min(longest_wait))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn clusters_take_turns_only_while_the_hub_is_busy() {
        let pace = Pace::default();
        let a = Key::new("", "a");
        let b = Key::new("", "b");
        let wait = || pace.wait(Duration::ZERO, || LONGEST_WAIT * 2);
        (1..BUSY).for_each(|_| pace.note_change());
        assert_eq!((pace.turn(&a), wait()), (None, Duration::ZERO));
        pace.note_change();
        assert_eq!(([&a, &b, &a].map(|key| pace.turn(key)), wait()), ([TURN, TURN * 2, TURN].map(Some), LONGEST_WAIT));
        tokio::time::advance(TURN).await;
        assert_eq!([&a, &b, &a].map(|key| pace.turn(key)), [None, Some(TURN), Some(TURN * 2)]);
        tokio::time::advance(SECOND).await;
        assert_eq!(([&a, &a].map(|key| pace.turn(key)), wait()), ([None; 2], Duration::ZERO));
    }
}
