//! Slows down the corrections of an object that something keeps changing back.

use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use tidegate_model::base::limits;

/// This many corrections in a row come without a pause, as a person may well try more than once.
const IMMEDIATE: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(10 * 60);
/// A correction that holds for this long beyond its pause resets the count.
const RESET_AFTER: Duration = Duration::from_secs(5 * 60);

#[derive(Default)]
pub struct CorrectionBackoff {
    in_a_row: u32,
    next: Option<Instant>,
    /// The same moment by the wall clock, for the status.
    next_timestamp: Timestamp,
    failure: Option<String>,
}

impl CorrectionBackoff {
    pub fn remaining(&self) -> Duration {
        self.next.map_or(Duration::ZERO, |next| next.saturating_duration_since(Instant::now()))
    }

    /// Counts one attempt. One that failed is always followed by a pause.
    pub fn count(&mut self, failure: Option<String>) {
        let is_first = self.next.is_none_or(|next| next.elapsed() > RESET_AFTER);
        self.in_a_row = if is_first { 1 } else { self.in_a_row + 1 };
        let pause = match self.in_a_row.checked_sub(IMMEDIATE) {
            Some(doublings) => (FIRST_PAUSE * (1 << doublings.min(10))).min(LONGEST_PAUSE),
            None if failure.is_some() => FIRST_PAUSE,
            None => Duration::ZERO,
        };
        self.next = Some(Instant::now() + pause);
        self.next_timestamp = Timestamp::now() + pause;
        self.failure = failure;
    }

    /// Why the drift is still there. `managers` are the field managers that caused it, if any are known.
    pub fn explain(&self, managers: &str) -> String {
        let cause = match &self.failure {
            Some(failure) => format!("cannot correct it: {failure}"),
            None if managers.is_empty() => "something keeps undoing the correction".into(),
            None => format!("{managers} keeps changing it back; stop that, or add a comparePatch"),
        };
        let cause = limits::cut(&cause, limits::DETAIL_BYTES / 2);
        format!("{cause}; the next correction is at {:.0}", self.next_timestamp)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn corrections_in_a_row_come_ever_more_slowly() {
        let mut backoff = super::CorrectionBackoff::default();
        for seconds in [0., 0., 10., 20., 40., 80., 160., 320., 600., 600., 600.] {
            backoff.count(None);
            assert_eq!(backoff.remaining().as_secs_f64().round(), seconds);
        }
    }
}
