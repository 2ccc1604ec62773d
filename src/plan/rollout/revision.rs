//! Decides when a change to a Bundle starts a new revision, and keeps the history of revisions.

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use tidegate_api::{BundleSpec, HistoryEntry, RolloutStatus};
use tidegate_model::base::limits;
use tidegate_model::base::names::sha256_hex;
use tidegate_model::status::conditions::time;

const PROGRESSING: &str = "Progressing";

/// Pausing, or pacing the rollout differently, changes no input. `copies` are those of `downstreamResources`.
pub fn inputs_hash(spec: &BundleSpec, copies: &[&Value]) -> String {
    let inputs = BundleSpec { paused: false, rollout_strategy: Default::default(), ..spec.clone() };
    sha256_hex(json!([inputs, copies]).to_string())[..12].into()
}

/// Starts a new revision if the inputs are new and `change` what some cluster should run. Otherwise a comment could
/// undo an approval, or bring back a revision that was rolled back. `change` is `None` while an error hides the
/// answer: the inputs then stay new, or they could later pass through the gates of the revision before.
pub fn advance(status: &mut RolloutStatus, inputs: &str, change: Option<bool>, commit: &str, now: Timestamp) {
    if status.inputs != inputs && (change == Some(true) || status.revision.is_empty()) {
        let mut history = std::mem::take(&mut status.history);
        history
            .iter_mut()
            .filter(|entry| entry.outcome == PROGRESSING)
            .for_each(|entry| entry.outcome = "Superseded".into());
        // The same inputs can come again, and what was asked of them then must not count now.
        let revision = sha256_hex(format!("{}{inputs}", status.revision))[..12].to_owned();
        history.insert(
            0,
            HistoryEntry {
                revision: revision.clone(),
                commit: commit.into(),
                started_at: time(now),
                outcome: PROGRESSING.into(),
                ..HistoryEntry::default()
            },
        );
        history.truncate(limits::STATUS_ENTRIES);
        *status = RolloutStatus { revision, history, ..RolloutStatus::default() };
    } else if change.is_none() {
        return;
    }
    status.inputs = inputs.into();
}

/// The outcome of the current revision, as the history spells it.
pub fn outcome(status: &RolloutStatus) -> &'static str {
    match status {
        RolloutStatus { rolled_back: true, .. } => "RolledBack",
        RolloutStatus { halted, .. } if !halted.is_empty() => "Halted",
        RolloutStatus { complete: true, .. } => "Complete",
        _ => PROGRESSING,
    }
}
