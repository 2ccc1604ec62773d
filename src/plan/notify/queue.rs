//! The messages that wait for their receiver. They are part of a status, so they are bounded.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::json;
use tidegate_api::{EventType, Notification, NotifierStatus};
use tidegate_model::status::conditions::time;

const MESSAGES: usize = 200;
const BYTES: usize = 300_000;
/// How long a message is tried that the receiver refuses.
const REFUSED_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// Returns whether there was room. If not, what the message tells stays unreported until there is.
pub(super) fn push(status: &mut NotifierStatus, new: Notification) -> bool {
    let is_replaced = |old: &Notification| {
        new.state.is_some() && (&old.git_repos, &old.stage, &old.commit) == (&new.git_repos, &new.stage, &new.commit)
    };
    status.queue.retain(|old| !is_replaced(old));
    while status.queue.len() >= MESSAGES || json!(status.queue).to_string().len() > BYTES {
        let is_spare = |old: &Notification| {
            matches!(old.event, Some(EventType::RolloutStarted | EventType::RolloutSucceeded))
                || !old.refused_at.is_empty()
        };
        let Some(oldest) = status.queue.iter().position(is_spare) else { return false };
        status.queue.remove(oldest);
        status.dropped += 1;
    }
    status.queue.push(new);
    true
}

/// An alert and its end have one ID.
fn position(status: &NotifierStatus, sent: &Notification) -> Option<usize> {
    status.queue.iter().position(|waiting| (&waiting.id, waiting.resolved) == (&sent.id, sent.resolved))
}

pub fn delivered(status: &mut NotifierStatus, sent: &Notification, now: Timestamp) {
    if let Some(at) = position(status, sent) {
        status.queue.remove(at);
    }
    status.delivered += 1;
    status.last_delivery = time(now);
}

pub fn refused(status: &mut NotifierStatus, sent: &Notification, now: Timestamp) {
    let Some(at) = position(status, sent) else { return };
    match status.queue[at].refused_at.parse::<Timestamp>() {
        Err(_) => status.queue[at].refused_at = time(now),
        Ok(first) if first + REFUSED_FOR < now => {
            status.queue.remove(at);
            status.dropped += 1;
        }
        Ok(_) => {}
    }
}
