//! Reads a list of conditions whose types Tidegate has no rule for.

use std::collections::BTreeMap;

use serde_json::Value;
use tidegate_model::base::object::text;

use super::problem::{IGNORED, NOT_OBSERVED, Problem, cause, is_observed};
use super::words::{Tone, Words};

/// Each of these sums up an object.
const SUMMARIES: [&str; 3] = ["Ready", "Available", "Healthy"];
/// Operators agree on what these mean.
const STANDARD: [&str; 6] = ["Ready", "Available", "Stalled", "Reconciling", "Failed", "Degraded"];
/// These are about the whole object, so they count even beside a summary that is true.
const OVERALL: [&str; 13] = [
    "Synced",
    "Reconciled",
    "Accepted",
    "Admitted",
    "Programmed",
    "ResolvedRefs",
    "Valid",
    "Succeeded",
    "Successful",
    "Deployed",
    "Installed",
    "Applied",
    "Established",
];
/// A type with one of these may well be false on a healthy object, as an autoscaler that is not active.
const OPTIONAL: [&str; 8] = ["active", "running", "complete", "completed", "backup", "upgrade", "update", "updates"];

pub struct Conditions<'a> {
    object: &'a Value,
    /// The latest of each type. Some operators append one for each change.
    latest: BTreeMap<&'a str, &'a Value>,
}

fn status_of(condition: &Value) -> Option<bool> {
    let status = &condition["status"];
    status.as_bool().or_else(|| status.as_str()?.to_lowercase().parse().ok())
}

impl<'a> Conditions<'a> {
    /// `part` is the object's status, or a part of that.
    pub fn of(object: &'a Value, part: &'a Value) -> Self {
        let all = part["conditions"].as_array().into_iter().flatten();
        let mut all: Vec<&Value> = all.filter(|it| !it["status"].is_null()).collect();
        all.sort_by_key(|condition| text(condition, "/lastTransitionTime"));
        Self { object, latest: all.into_iter().map(|condition| (text(condition, "/type"), condition)).collect() }
    }

    pub fn has(&self, type_: &str) -> bool {
        self.latest.contains_key(type_)
    }

    pub fn is_true(&self, type_: &str) -> bool {
        self.latest.get(type_).is_some_and(|it| status_of(it) == Some(true) || it["status"] == IGNORED)
    }

    pub fn names_generation(&self, type_: &str) -> bool {
        self.latest.get(type_).is_some_and(|condition| is_observed(self.object, condition).is_some())
    }

    pub fn has_true_summary(&self) -> bool {
        SUMMARIES.iter().any(|type_| self.is_true(type_))
    }

    /// Whether any says that something has gone well.
    pub fn have_success(&self) -> bool {
        let is_success = |words: Words| words.name_success() && !words.name_failure() && !words.is_negated();
        self.latest.keys().any(|type_| self.is_true(type_) && is_success(Words::of(type_)))
    }

    pub fn problems(&self) -> Vec<Problem> {
        let heeded = || self.latest.iter().filter(|(_, condition)| condition["status"] != IGNORED);
        let is_stale = |condition: &Value| is_observed(self.object, condition) == Some(false);
        let has_stale_summary = heeded().any(|(type_, it)| SUMMARIES.contains(type_) && is_stale(it));
        if has_stale_summary || (heeded().next().is_some() && heeded().all(|(_, it)| is_stale(it))) {
            return vec![Problem::in_progress(NOT_OBSERVED)];
        }
        let problem = |(type_, condition): (&&str, &&Value)| {
            let problem = self.problem(type_, condition)?;
            if STANDARD.contains(type_) {
                return Some(problem);
            }
            (!self.is_left_over(condition)).then(|| problem.guessed())
        };
        heeded().filter(|(_, condition)| !is_stale(condition)).filter_map(problem).collect()
    }

    /// Whether it was true before the object became Ready. Some operators never take a condition back.
    fn is_left_over(&self, condition: &Value) -> bool {
        let since = |condition| text(condition, "/lastTransitionTime");
        // Within one second, a step ends before the object is Ready.
        let is_step = Words::of(text(condition, "/type")).has(&["initializing", "pending", "waiting", "creating"]);
        let is_later = |other| since(other) > since(condition) || (is_step && since(other) == since(condition));
        let is_later_ready = |(type_, other): (&&str, &&'a Value)| {
            type_.eq_ignore_ascii_case("ready") && status_of(other) == Some(true) && is_later(other)
        };
        status_of(condition) == Some(true) && !since(condition).is_empty() && self.latest.iter().any(is_later_ready)
    }

    fn problem(&self, type_: &str, condition: &Value) -> Option<Problem> {
        let name = Words::of(type_);
        let reason = Words::of(text(condition, "/reason"));
        let status = status_of(condition);
        let stated = format!("{type_} is {}", condition["status"].as_str().unwrap_or("not true"));
        let message = match cause(condition, "") {
            cause if cause.is_empty() => stated,
            cause if STANDARD.contains(&type_) => cause,
            cause => format!("{stated}: {cause}"),
        };
        let blames = reason.name_failure() && reason.first() != "no";
        let unmet = || if blames { Problem::failed(&message).guessed() } else { Problem::in_progress(&message) };
        if name.name_failure() {
            let has_failed = status == Some(!name.is_negated());
            let failure =
                if type_ == "Stalled" { Problem::failed(&message).for_good() } else { Problem::failed(&message) };
            return has_failed.then_some(failure);
        }
        let has_ended_badly = name.has(&["complete", "completed", "finished"]) && reason.last() == "failed";
        if status == Some(true) && (has_ended_badly || (name.name_lack() && !self.has_true_summary())) {
            return Some(Problem::failed(&message));
        }
        if name.is_negated() {
            return (status == Some(true) && name.has(&["ready", "available"])).then(unmet);
        }
        if name.name_activity() && !name.name_success() {
            // A Deployment's `Progressing` stays true once all is done, and only the reason says so.
            let is_done = name.last() == "progressing" && reason.name_success() && !reason.is_negated();
            return match status {
                Some(true) => (!is_done).then(|| Problem::in_progress(&message)),
                Some(false) => (type_ == "Progressing" && blames).then(unmet),
                None => (type_ == "Progressing").then(unmet),
            };
        }
        // The Operator SDK's operators for Ansible say so while their playbook runs.
        if type_ == "Running"
            && status == Some(true)
            && reason.has(&["running"])
            && (!condition["ansibleResult"].is_null() || condition["message"] == "Running reconciliation")
        {
            return Some(Problem::in_progress(&message));
        }
        let is_overall = SUMMARIES.contains(&type_) || OVERALL.contains(&type_);
        let is_needed = name.name_success() && !name.has(&OPTIONAL);
        // With nothing true beside it, a condition that is false is all that the operator has to say.
        let is_idle = name.has(&["paused", "suspended"]) || name.name_lack() || name.tone() == Tone::Unfinished;
        let stands_alone = || self.latest.keys().all(|other| !self.is_true(other)) && !is_idle;
        let counts =
            is_overall || (!self.has_true_summary() && (is_needed || (status.is_some() && (blames || stands_alone()))));
        (counts && status != Some(true)).then(unmet)
    }
}
