//! Keeps a short fault of the hub out of a Bundle's status, where it would fail a stage's commit.

use std::collections::BTreeMap;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tidegate_model::Key;

/// The Bundle is not planned meanwhile, so this also bounds how old its status gets.
const PATIENCE: SignedDuration = SignedDuration::from_mins(2);

/// By Bundle, since when every attempt at rendering it has met a transient error.
#[derive(Default)]
pub struct Outages(Mutex<BTreeMap<Key, Timestamp>>);

impl Outages {
    /// Notes such an error, and says whether it is too early to report it. The time in which the hub was away, which
    /// ended at `watching_since`, does not count.
    pub fn is_short(&self, bundle: &Key, watching_since: Timestamp, now: Timestamp) -> bool {
        let since = *self.0.lock().entry(bundle.clone()).or_insert(now);
        now < since.max(watching_since) + PATIENCE
    }

    pub fn end(&self, bundle: &Key) {
        self.0.lock().remove(bundle);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_error_that_lasts_is_reported() {
        let at = |minute: i64| Timestamp::UNIX_EPOCH + SignedDuration::from_mins(minute);
        let (outages, bundle) = (Outages::default(), Key::new("shop", "web"));
        for (minute, watching_since, is_short) in
            [(0, 0, true), (1, 0, true), (2, 0, false), (20, 19, true), (21, 19, false)]
        {
            assert_eq!(outages.is_short(&bundle, at(watching_since), at(minute)), is_short, "minute {minute}");
        }
        outages.end(&bundle);
        assert!(outages.is_short(&bundle, at(19), at(22)));
    }
}
