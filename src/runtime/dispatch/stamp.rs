//! Dates orders, so that an agent can tell those of a hub that was restored from a backup.
//!
//! A stamp has the time at which the Bundle was read, not that of the write. A restored hub that goes on with an old
//! rollout thus gives old stamps, until its source brings a change.

use tidegate_api::Stamp;

use super::Deployment;

/// The stamp of the order that follows `last`, for a Bundle that was read at `time`.
pub fn after(last: &Stamp, time: &str) -> Stamp {
    if time > last.time.as_str() {
        Stamp { time: time.into(), sequence: 0 }
    } else {
        Stamp { time: last.time.clone(), sequence: last.sequence.saturating_add(1) }
    }
}

/// The stamp that the agent has, if it refuses this order as older.
pub fn refused(deployment: &Deployment) -> Option<&Stamp> {
    deployment.status.as_ref()?.later_stamp.as_ref().filter(|later| **later > deployment.spec.stamp)
}
