//! Turns verdicts into conditions whose timestamps move only when the verdict does.

use k8s_openapi::jiff::Timestamp;
use tidegate_api::Condition;

use crate::base::limits;

pub const READY: &str = "Ready";
pub const RECONCILING: &str = "Reconciling";
pub const STALLED: &str = "Stalled";
pub const WARNING: &str = "Warning";
pub const SCHEDULED: &str = "Scheduled";
pub const DEPLOYED: &str = "Deployed";
pub const MONITORED: &str = "Monitored";

/// The reason of a condition that is false because something failed.
pub const ERROR: &str = "Error";

/// The reason of `Deployed` while the agent carries out an order.
pub const UNDER_WAY: &str = "UnderWay";

/// The reason of `Deployed` while a deletion waits for the `heirs` in the order.
pub const AWAITING_HEIRS: &str = "AwaitingHeirs";

/// The reason of `Deployed` while objects that left the bundle wait for another to take them.
pub const HANDING_OVER: &str = "HandingOver";

/// A condition without its timestamps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub type_: &'static str,
    pub holds: bool,
    pub reason: String,
    pub message: String,
}

impl Verdict {
    pub fn plain(type_: &'static str, holds: bool) -> Self {
        Self::because(type_, holds, "", "")
    }

    pub fn because(type_: &'static str, holds: bool, reason: impl ToString, message: &str) -> Self {
        Self { type_, holds, reason: reason.to_string(), message: limits::cut(message, limits::MESSAGE_BYTES) }
    }

    /// True unless there is an error.
    pub fn unless(type_: &'static str, error: Option<&str>) -> Self {
        error.map_or(Self::plain(type_, true), |error| Self::because(type_, false, ERROR, error))
    }
}

pub fn find<'a>(conditions: &'a [Condition], type_: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == type_)
}

/// Whole seconds in RFC 3339, as Kubernetes writes times.
pub fn time(at: Timestamp) -> String {
    format!("{at:.0}")
}

/// The same with milliseconds. Such texts sort as their times do.
pub fn exact_time(at: Timestamp) -> String {
    format!("{at:.3}")
}

pub fn settle(old: &[Condition], verdicts: impl IntoIterator<Item = Verdict>, now: Timestamp) -> Vec<Condition> {
    let settle_one = |Verdict { type_, holds, reason, message }| {
        let status = if holds { "True" } else { "False" };
        let unflipped = find(old, type_).filter(|old| old.status == status);
        let unchanged = unflipped.filter(|old| old.reason == reason && old.message == message);
        Condition {
            last_transition_time: unflipped.map_or_else(|| time(now), |old| old.last_transition_time.clone()),
            last_update_time: unchanged.map_or_else(|| time(now), |old| old.last_update_time.clone()),
            type_: type_.into(),
            status: status.into(),
            reason,
            message,
        }
    };
    verdicts.into_iter().map(settle_one).collect()
}
