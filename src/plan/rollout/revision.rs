//! Decides when a change starts a new revision, and keeps the history of revisions.

use std::collections::BTreeSet;
use std::mem::take;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use tidegate_api::outcome::{COMPLETE, HALTED, PROGRESSING, ROLLED_BACK, SUPERSEDED};
use tidegate_api::{BundleSpec, HistoryEntry, Origin, Requests, RolloutStatus};
use tidegate_model::base::limits;
use tidegate_model::base::names::sha256_hex;
use tidegate_model::status::conditions::time;

use super::checks;

/// The inputs of a Bundle whose folder is gone.
pub const RETIRED_INPUTS: &str = "retired";

/// Two hashes: one of the Bundle and the ConfigMaps that it copies, and one of the other objects of the `hub` that say
/// what many clusters get. Pausing, or pacing the rollout differently, changes no input.
pub fn inputs_hash(spec: &BundleSpec, config_maps: &[&Value], hub: &Value) -> String {
    let inputs = BundleSpec { paused: false, rollout_strategy: Default::default(), ..spec.clone() };
    format!("{:.12}-{:.8}", sha256_hex(json!([inputs, config_maps]).to_string()), sha256_hex(hub.to_string()))
}

/// Where a change comes from that is found now. `None` if it can only come from a Cluster.
pub fn origin(status: &RolloutStatus, inputs: &str) -> Option<Origin> {
    if status.inputs == inputs {
        status.staging
    } else if status.inputs.split('-').next() == inputs.split('-').next() {
        status.staging.or(Some(Origin::Hub))
    } else {
        Some(Origin::Bundle)
    }
}

/// Starts a new revision if the inputs are new and `change` what some cluster should run. Otherwise a comment could
/// undo an approval. `change` is `None` while the answer is not known: the inputs then stay new, or they could later
/// pass through the gates of the revision before.
pub fn advance(status: &mut RolloutStatus, inputs: &str, change: Option<bool>, commit: &str, now: Timestamp) {
    if status.inputs != inputs && (change == Some(true) || status.revision.is_empty()) {
        let staging = origin(status, inputs);
        if let Some(entry) = current_mut(status).filter(|entry| entry.outcome == PROGRESSING) {
            entry.outcome = SUPERSEDED.into();
        }
        // The same inputs can come again, and what was asked of them then must not count now.
        status.revision = sha256_hex(format!("{}{inputs}", status.revision))[..12].to_owned();
        add_entry(status, new_entry(&status.revision, commit, now));
        *status = RolloutStatus { staging, ..restarted(status) };
    } else if change.is_none() {
        return;
    }
    status.inputs = inputs.into();
    current_mut(status).into_iter().for_each(|entry| entry.inputs = inputs.into());
}

/// Enters a change that came from these Clusters in the history, and returns its revision.
///
/// Changes that follow each other closely, as when many Clusters are labelled, share an entry.
pub fn record_cluster_change(
    status: &mut RolloutStatus,
    clusters: &[String],
    requests: &Requests,
    now: Timestamp,
) -> String {
    let is_open = |entry: &HistoryEntry| {
        let was_steered = requests.approved_changes.contains(&entry.revision)
            || requests.rolled_back_changes.contains(&entry.revision);
        !entry.clusters.is_empty() && entry.outcome == PROGRESSING && !was_steered
    };
    if !status.history.first().is_some_and(is_open) {
        let latest = status.history.first().map_or("", |entry| &entry.revision);
        let revision = sha256_hex(format!("{latest}{clusters:?}"));
        let commit = status.current().map_or("", |entry| &entry.commit);
        let entry = HistoryEntry { clusters: clusters.to_vec(), ..new_entry(&revision[..12], commit, now) };
        add_entry(status, entry);
    }
    let entry = &mut status.history[0];
    let all: BTreeSet<&String> = entry.clusters.iter().chain(clusters).collect();
    entry.clusters = all.into_iter().take(limits::STATUS_ENTRIES).cloned().collect();
    entry.revision.clone()
}

/// Applies `tidegate retry`. Returns the clusters that had failed.
pub(super) fn retry(status: &mut RolloutStatus, requests: &Requests) -> Vec<String> {
    if requests.retries <= status.retries {
        return Vec::new();
    }
    let mut failed = Vec::new();
    // Otherwise the retry is only for what a rollback keeps from some clusters, and the soaks and approvals stay.
    if !status.halted.is_empty() {
        failed = take(&mut status.failed);
        *status = RolloutStatus { has_hidden_inputs: status.has_hidden_inputs, ..restarted(status) };
    }
    status.retries = requests.retries;
    status.attempt = status.attempt.saturating_add(1);
    failed
}

/// Applies a retry of the whole stage.
pub fn restart(status: &mut RolloutStatus) {
    retry(status, &Requests { retries: status.retries.saturating_add(1), ..Requests::default() });
}

pub(super) fn record_outcome(status: &mut RolloutStatus, closed_gates: Option<BTreeSet<String>>) {
    let outcome = outcome(status);
    let halted = status.halted.clone();
    if let Some(entry) = current_mut(status) {
        entry.outcome = outcome.into();
        if let Some(closed_gates) = closed_gates {
            entry.closed_gates = closed_gates.into_iter().collect();
        }
        if !halted.is_empty() {
            entry.cause = halted;
        }
    }
}

pub(super) fn record_checks(status: &mut RolloutStatus) {
    let worst = checks::worst(status.gates.iter().chain(&status.earlier_gates));
    current_mut(status).into_iter().for_each(|entry| entry.checks.clone_from(&worst));
}

/// The outcome of the current revision, as the history spells it.
pub fn outcome(status: &RolloutStatus) -> &'static str {
    match status {
        RolloutStatus { rolled_back: true, .. } => ROLLED_BACK,
        RolloutStatus { halted, .. } if !halted.is_empty() => HALTED,
        RolloutStatus { complete: true, .. } => COMPLETE,
        _ => PROGRESSING,
    }
}

/// The status with its rollout at the start. What outlasts a rollout stays.
fn restarted(status: &mut RolloutStatus) -> RolloutStatus {
    let RolloutStatus { revision, inputs, staging, rules, loosened, attempt, removed, history, .. } = take(status);
    RolloutStatus { revision, inputs, staging, rules, loosened, attempt, removed, history, ..RolloutStatus::default() }
}

fn current_mut(status: &mut RolloutStatus) -> Option<&mut HistoryEntry> {
    status.history.iter_mut().find(|entry| entry.clusters.is_empty())
}

fn new_entry(revision: &str, commit: &str, now: Timestamp) -> HistoryEntry {
    HistoryEntry {
        revision: revision.into(),
        commit: commit.into(),
        started_at: time(now),
        outcome: PROGRESSING.into(),
        ..HistoryEntry::default()
    }
}

/// When the history is full, changes from Clusters never push out the Bundle's latest three revisions.
fn add_entry(status: &mut RolloutStatus, entry: HistoryEntry) {
    let history = &mut status.history;
    history.insert(0, entry);
    if history.len() > limits::STATUS_ENTRIES {
        let has_spare = history.iter().filter(|entry| entry.clusters.is_empty()).count() > 3;
        let oldest = history.iter().rposition(|entry| has_spare || !entry.clusters.is_empty());
        history.remove(oldest.unwrap_or_default());
    }
}
