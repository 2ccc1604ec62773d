//! Builds status conditions whose timestamps move only when their content changes.

use k8s_openapi::jiff::Timestamp;
use tidegate_api::Condition;

use super::notice::{Cause, Notice};
use crate::base::limits;

const MAX_CAUSES: usize = 20;

pub const READY: &str = "Ready";
pub const RECONCILING: &str = "Reconciling";
pub const STALLED: &str = "Stalled";
pub const WARNING: &str = "Warning";
pub const SCHEDULED: &str = "Scheduled";
pub const EXPEDITED: &str = "Expedited";
pub const ACCEPTED: &str = "Accepted";
pub const GIT_POLLING: &str = "GitPolling";
pub const POLLED: &str = "Polled";
pub const SYNCED: &str = "Synced";
pub const VERIFIED: &str = "Verified";
pub const DEPLOYED: &str = "Deployed";
pub const MONITORED: &str = "Monitored";

/// The reason of a condition that is false because something failed.
pub const ERROR: &str = "Error";

/// The reason of `Deployed` while the agent applies or removes a revision.
pub const UNDER_WAY: &str = "UnderWay";

/// The reason of `Deployed` while a deletion waits for the pending receivers in `spec.heirs`.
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
    pub causes: Vec<Cause>,
}

impl Verdict {
    pub fn plain(type_: &'static str, holds: bool) -> Self {
        Self::because(type_, holds, "", "")
    }

    pub fn because(type_: &'static str, holds: bool, reason: impl ToString, message: &str) -> Self {
        let message = limits::cut(message, limits::MESSAGE_BYTES);
        Self { type_, holds, reason: reason.to_string(), message, causes: Vec::new() }
    }

    /// A true condition that reports these notices.
    pub fn reporting(type_: &'static str, reason: &str, notices: &[Notice]) -> Self {
        let messages: Vec<&str> = notices.iter().map(|notice| notice.message.as_str()).collect();
        let causes = notices.iter().map(|notice| notice.cause).collect();
        Self { causes, ..Self::because(type_, true, reason, &messages.join("; ")) }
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

/// The conditions for `verdicts`. Each keeps its timestamps from `old` as far as it is unchanged.
pub fn settle(old: &[Condition], verdicts: impl IntoIterator<Item = Verdict>, now: Timestamp) -> Vec<Condition> {
    let settle_one = |Verdict { type_, holds, reason, message, causes }| {
        let status = if holds { "True" } else { "False" };
        let same_status = find(old, type_).filter(|old| old.status == status);
        let unchanged = same_status.filter(|old| old.reason == reason && old.message == message);
        Condition {
            last_transition_time: same_status.map_or_else(|| time(now), |old| old.last_transition_time.clone()),
            last_update_time: unchanged.map_or_else(|| time(now), |old| old.last_update_time.clone()),
            type_: type_.into(),
            status: status.into(),
            reason,
            message,
            causes: causes.iter().take(MAX_CAUSES).map(Cause::to_string).collect(),
        }
    };
    verdicts.into_iter().map(settle_one).collect()
}
