//! The Events for a change to an Assignment.

use tidegate_api::{AssignmentSpec, HandledRequest, PromotionAction, StageOutcome};
use tidegate_model::status::events::Event;

pub fn events(old: &AssignmentSpec, new: &AssignmentSpec) -> Vec<Event> {
    let mut events = Vec::new();
    let mut add = |is_warning, reason: &str, message| events.push(Event { is_warning, reason: reason.into(), message });
    for handled in new.requests.iter().take_while(|handled| old.requests.first() != Some(handled)) {
        if handled.request.action != Some(PromotionAction::Fetch) {
            let is_refused = !handled.refusal.is_empty();
            add(is_refused, if is_refused { "RequestRefused" } else { "Requested" }, describe_request(handled));
        }
    }
    for stage in &new.stages {
        let before = old.stages.iter().find(|before| before.name == stage.name);
        let name = &stage.name;
        for entry in stage.history.iter().take(2).filter(|entry| entry.outcome == StageOutcome::Failed) {
            if before.is_none_or(|before| !before.history.contains(entry)) {
                add(
                    true,
                    "StageFailed",
                    format!("{:.12} has failed in the stage {name}: {}", entry.commit, entry.cause),
                );
            }
        }
        let was = before.and_then(|before| before.assigned.as_ref()).map(|assigned| &assigned.since);
        if let Some(assigned) = stage.assigned.as_ref().filter(|assigned| Some(&assigned.since) != was) {
            let (reason, verb) = if assigned.rollback { ("RolledBack", "goes back to") } else { ("Promoted", "takes") };
            add(assigned.rollback, reason, format!("the stage {name} {verb} the commit {:.12}", assigned.commit));
        }
    }
    events
}

/// Who asked for what, and why.
fn describe_request(handled: &HandledRequest) -> String {
    let request = &handled.request;
    let commit = if handled.commit.is_empty() { &request.commit } else { &handled.commit };
    let unverified = if handled.verified { "" } else { " (unverified)" };
    let action = request.action.map(|action| format!("{action:?}")).unwrap_or_default();
    let what = [action, request.cluster.clone(), format!("{commit:.12}")].into_iter().filter(|word| !word.is_empty());
    let mut text = format!(
        "{}{unverified}: {} in the stage {}",
        request.requested_by,
        Vec::from_iter(what).join(" "),
        handled.stage
    );
    for (label, detail) in [("reason", &request.reason), ("refused", &handled.refusal)] {
        if !detail.is_empty() {
            text += &format!("; {label}: {detail}");
        }
    }
    text
}
