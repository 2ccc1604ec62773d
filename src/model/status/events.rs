//! Decides which Kubernetes Events a change of conditions calls for, from their reasons and causes.

use tidegate_api::Condition;

use super::conditions::{EXPEDITED, READY, RECONCILING, STALLED, WARNING, find};
use crate::base::limits;

/// The reasons whose Events have the type `Warning`.
const ALARMING: [&str; 7] = [STALLED, WARNING, EXPEDITED, "Offline", "ErrApplied", "Modified", "NoTargets"];

#[derive(Debug, PartialEq)]
pub struct Event {
    pub is_warning: bool,
    pub reason: String,
    pub message: String,
}

/// `is_new_input`: the object has a new spec or commit, so a problem or a warning with the same cause as before is a new one.
pub fn between(old: &[Condition], new: &[Condition], is_new_input: bool) -> Vec<Event> {
    let with_new_reason = |type_| {
        let old_reason = find(old, type_).map_or("", |old| &old.reason);
        find(new, type_).filter(|new| !new.reason.is_empty() && new.reason != old_reason)
    };
    let with_new_causes = |type_| {
        let old_causes = find(old, type_).filter(|old| old.is_true()).map(|old| &old.causes);
        find(new, type_).filter(|new| new.is_true() && Some(&new.causes) != old_causes)
    };
    let renewed =
        |type_| if is_new_input { find(new, type_).filter(|new| new.is_true()) } else { with_new_causes(type_) };
    // The message of `Ready` includes the problem.
    let state = if renewed(STALLED).is_some() { find(new, READY) } else { with_new_reason(READY) };
    let changed = [state, with_new_reason(RECONCILING), renewed(WARNING), with_new_causes(EXPEDITED)];
    changed.into_iter().flatten().map(event).collect()
}

fn event(condition: &Condition) -> Event {
    let message = if condition.message.is_empty() { "Every deployment is Ready" } else { &condition.message };
    Event {
        is_warning: ALARMING.contains(&condition.reason.as_str()),
        reason: condition.reason.clone(),
        message: limits::cut(message, limits::DETAIL_BYTES),
    }
}
