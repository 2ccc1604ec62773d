//! Judges a custom resource that has no rule, by what operators commonly write.
//!
//! The more an operator says of the whole object, the less its parts count: it knows best which of them matter.

use serde_json::Value;

use super::conditions::Conditions;
use super::fields::{Part, State};
use super::kind::KindFacts;
use super::problem::{NOT_OBSERVED, Problem, is_observed, require};
use super::words::Tone;

/// How deep within a status its parts are looked at.
const DEPTH: usize = 3;

pub enum Certainty {
    Known,
    Guessed,
}

pub fn judge(object: &Value, facts: KindFacts) -> Result<Certainty, Problem> {
    let status = Part { path: "status".into(), value: &object["status"] };
    let conditions = Conditions::of(object, status.value);
    let is_blank = status.value.as_object().is_none_or(|fields| fields.is_empty());
    require(is_observed(object, status.value) != Some(false), NOT_OBSERVED)?;
    require(conditions.has("Ready") || !facts.has_ready, NOT_OBSERVED)?;
    if is_blank && facts.has_state {
        return Err(Problem::in_progress("it has no status yet, and its CRD shows one").guessed());
    }

    let mut problems = conditions.problems();
    // What is scaled to zero is not available, and is as it should be.
    if object["spec"]["replicas"] == 0 {
        problems.retain(|problem| problem.ends_wait() || problem.message == NOT_OBSERVED);
    }
    problems.extend(in_fields(object, &status, &conditions).into_iter().map(Problem::guessed));
    // Of two that are equal, the first is shown.
    match problems.into_iter().rev().max_by_key(|problem| (problem.severity, !problem.is_guess)) {
        Some(worst) => Err(worst),
        None if conditions.has_true_summary() || (is_blank && !facts.has_status) => Ok(Certainty::Known),
        None => Ok(Certainty::Guessed),
    }
}

fn in_fields(object: &Value, status: &Part, conditions: &Conditions) -> Vec<Problem> {
    let states = status.states();
    if conditions.is_true("Ready") {
        // A `Ready` that names no generation may be left from before the failure.
        let is_dated = conditions.names_generation("Ready");
        let failures = states.iter().filter(|state| state.is_main && state.tone == Tone::Bad && !is_dated);
        return failures.filter_map(State::problem).collect();
    }
    let has_main_state = states.iter().any(|state| state.is_main && state.tone != Tone::Neutral);
    let is_summed_up = has_main_state || conditions.has_true_summary();
    let counts = |state: &&State| state.is_main || state.tone == Tone::Bad || !is_summed_up;
    let mut problems: Vec<Problem> = states.iter().filter(counts).filter_map(State::problem).collect();
    problems.extend(status.missing_replicas(&object["spec"]).or_else(|| status.shortfall()));
    problems.extend(status.active_tasks());
    problems.extend(status.error().filter(|_| !is_summed_up));
    problems.extend(status.complaint().filter(|_| !is_summed_up && !conditions.have_success()));
    // A task may succeed although some of its attempts have failed. What only says that it runs may have a broken part.
    let is_lasting = !conditions.has_true_summary() && states.iter().any(|state| state.is_main && state.is_running);
    for part in status.nested(DEPTH) {
        if !conditions.has_true_summary() {
            problems.extend(Conditions::of(object, part.value).problems());
        }
        let is_heeded = !is_summed_up && !conditions.have_success();
        let states = part.states();
        let counts = |state: &&State| state.is_health || is_heeded || (state.tone == Tone::Bad && is_lasting);
        problems.extend(states.iter().filter(counts).filter_map(State::problem));
        if is_heeded {
            problems.extend(part.missing_replicas(&Value::Null).or_else(|| part.shortfall()).or_else(|| part.error()));
        }
    }
    problems
}
