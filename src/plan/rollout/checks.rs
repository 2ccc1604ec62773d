//! Decides which of a gate's checks are to run for which clusters, and what their results mean for the gate.
//!
//! The hub and the agents run the checks, and each keeps its results in memory. The gate's state has a copy, so that
//! a restart forgets no failure.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;
use serde_json::json;
use tidegate_api::{Check, CheckOutcome, CheckRequest, CheckResult, GateStatus};
use tidegate_model::base::names::sha256_hex;
use tidegate_model::status::conditions::exact_time;
use tidegate_model::strategy::Gate;

/// The results in a gate's state, and in an entry of a history.
const STORED: usize = 100;
const SHOWN: usize = 5;

/// One of the clusters that a gate goes by.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    /// As `namespace/name`.
    pub name: &'a str,
    pub is_ready: bool,
    /// All that the hub and the cluster's agent have measured, for any gate.
    pub results: &'a [CheckResult],
}

#[derive(Default)]
pub struct Review {
    /// How many Ready clusters have yet to pass every check after the soak.
    pub unproven: usize,
    /// The worst result among those.
    pub awaited: Option<CheckResult>,
}

/// Stands for the gate's checks in `passedChecks`. Empty if it has none.
pub fn fingerprint(gate: &Gate) -> String {
    if gate.checks.is_empty() { String::new() } else { sha256_hex(json!(gate.checks).to_string())[..12].into() }
}

/// Whether the gate has checks that have yet to pass.
pub fn are_due(gate: &Gate, state: &GateStatus) -> bool {
    !gate.checks.is_empty() && state.passed_checks != fingerprint(gate)
}

fn run_of(check: &Check, state: &GateStatus) -> String {
    sha256_hex(json!([check, state.checks_since]).to_string())[..12].into()
}

/// What is known of one check for one cluster.
fn latest(check: &Check, run: &str, state: &GateStatus, cluster: Subject) -> CheckResult {
    let stored = state.checks.iter().find(|result| result.run == run && result.cluster == cluster.name);
    let live = cluster.results.iter().find(|result| result.run == run);
    // A runner that has restarted may not have heard of the last failure yet.
    let live = live.filter(|live| stored.is_none_or(|stored| live.failures >= stored.failures));
    let known = live.or(stored).cloned().unwrap_or_default();
    CheckResult { name: check.name.clone(), cluster: cluster.name.into(), run: run.into(), ..known }
}

/// The result by which a cluster has failed the gate, if there is one.
pub fn failure(gate: &Gate, state: &GateStatus, cluster: Subject) -> Option<CheckResult> {
    let failed = |check: &Check| {
        Some(latest(check, &run_of(check, state), state, cluster)).filter(|it| it.failures > check.failure_limit)
    };
    gate.checks.iter().filter(|_| are_due(gate, state)).find_map(failed)
}

/// What is to run for one Ready cluster.
pub fn requests(gate: &Gate, state: &GateStatus, cluster: &str) -> Vec<CheckRequest> {
    let request = |check: &Check| {
        let run = run_of(check, state);
        let failures = latest(check, &run, state, Subject { name: cluster, is_ready: true, results: &[] }).failures;
        CheckRequest { run, check: check.clone(), failures, soak_ended_at: state.soak_ended_at.clone() }
    };
    gate.checks.iter().filter(|_| are_due(gate, state) && !state.checks_since.is_empty()).map(request).collect()
}

/// Brings the results in `state` up to date. Its `readySince` must be so already.
pub fn review(gate: &Gate, state: &mut GateStatus, clusters: &[Subject], now: Timestamp) -> Review {
    let mut review = Review::default();
    if !are_due(gate, state) || (state.checks_since.is_empty() && clusters.iter().all(|cluster| !cluster.is_ready)) {
        return review;
    }
    if state.checks_since.is_empty() {
        state.checks_since = exact_time(now);
    }
    let soak_end = state.ready_since.parse().ok().map(|since: Timestamp| since + gate.soak);
    state.soak_ended_at = soak_end.filter(|end| *end <= now).map(exact_time).unwrap_or_default();
    let runs: Vec<String> = gate.checks.iter().map(|check| run_of(check, state)).collect();
    let mut all = Vec::new();
    for cluster in clusters {
        let mut is_proven = true;
        for (check, run) in gate.checks.iter().zip(&runs) {
            let result = latest(check, run, state, *cluster);
            let has_passed = result.outcome == CheckOutcome::Passed && result.failures <= check.failure_limit;
            if cluster.is_ready && !(has_passed && is_after_soak(&result, state)) {
                is_proven = false;
                review.awaited = review.awaited.into_iter().chain([result.clone()]).min_by_key(|it| it.outcome);
            }
            all.extend((cluster.is_ready || result.outcome != CheckOutcome::Pending).then_some(result));
        }
        review.unproven += usize::from(!is_proven);
    }
    // A cluster that is offline for a while keeps its failures.
    let is_absent = |old: &&CheckResult| runs.contains(&old.run) && clusters.iter().all(|it| it.name != old.cluster);
    all.extend(state.checks.iter().filter(|old| old.failures > 0).filter(is_absent).cloned());
    all.sort_by_key(|result| (result.failures == 0, result.outcome));
    all.truncate(STORED);
    let ready: BTreeSet<&str> = clusters.iter().filter(|it| it.is_ready).map(|it| it.name).collect();
    let unready: BTreeSet<&String> =
        all.iter().map(|it| &it.cluster).filter(|it| !ready.contains(it.as_str())).collect();
    state.unchecked = unready.into_iter().cloned().collect();
    state.checks = all;
    review
}

fn is_after_soak(result: &CheckResult, state: &GateStatus) -> bool {
    !state.soak_ended_at.is_empty() && result.soak_ended_at >= state.soak_ended_at
}

/// Whether the soak has ended, and some check has yet to be measured after that.
pub fn await_answer(state: &GateStatus) -> bool {
    let is_open = |result: &CheckResult| result.outcome != CheckOutcome::Failed && !is_after_soak(result, state);
    !state.soak_ended_at.is_empty()
        && state.checks.iter().filter(|it| !state.unchecked.contains(&it.cluster)).any(is_open)
}

/// The worst results of these gates.
pub fn worst<'a>(states: impl IntoIterator<Item = &'a GateStatus>) -> Vec<CheckResult> {
    let mut all: Vec<&CheckResult> = states.into_iter().flat_map(|state| &state.checks).collect();
    all.sort_by_key(|result| (result.outcome, &result.cluster, &result.name));
    all.dedup_by_key(|result| (&result.run, &result.cluster));
    all.into_iter().take(SHOWN).cloned().collect()
}
