//! What is wrong with an object, and the readings of conditions that all rules share.

use serde_json::Value;
use tidegate_api::HealthSummary;
use tidegate_model::base::limits;
use tidegate_model::base::object::{items, text};

/// The status that a condition gets from `ignore.conditions`. It counts as neither missing nor failing.
pub const IGNORED: &str = "Ignored";
pub const NOT_OBSERVED: &str = "its controller has not seen this version yet";

/// The mildest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    InProgress,
    /// Its controller may yet recover, as from a full quota.
    Failed,
    /// Its controller has given up.
    FailedForGood,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub severity: Severity,
    pub message: String,
    /// It follows from the wording of the status, and not from a rule or a standard condition.
    pub is_guess: bool,
    /// Its controller has not seen this version, and had given up on the one before.
    pub follows_failure: bool,
}

pub type Health = Result<(), Problem>;

impl Problem {
    pub fn in_progress(message: impl Into<String>) -> Self {
        Self { severity: Severity::InProgress, message: message.into(), is_guess: false, follows_failure: false }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self { severity: Severity::Failed, ..Self::in_progress(message) }
    }

    pub fn for_good(self) -> Self {
        Self { severity: Severity::FailedForGood, ..self }
    }

    pub fn guessed(self) -> Self {
        Self { is_guess: true, ..self }
    }

    /// Whether it is of no use to wait for the object. A guess never ends a wait.
    pub fn ends_wait(&self) -> bool {
        self.severity != Severity::InProgress && !self.is_guess
    }

    pub fn summary(&self) -> HealthSummary {
        let error = self.severity != Severity::InProgress;
        HealthSummary {
            state: if error { "failed" } else { "in-progress" }.into(),
            error,
            transitioning: !error,
            guess: self.is_guess,
            message: vec![self.to_string()],
        }
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&limits::cut(&self.message, limits::DETAIL_BYTES))
    }
}

/// Whether a status or a condition is about the object's generation. `None` if it does not say.
pub fn is_observed(object: &Value, part: &Value) -> Option<bool> {
    let observed = &part["observedGeneration"];
    // Some controllers write it as text, and older ones put a hash there.
    let as_text = || observed.as_str()?.parse().ok().filter(|number| *number > 0);
    Some(observed.as_i64().or_else(as_text)? >= object["metadata"]["generation"].as_i64().unwrap_or_default())
}

pub fn is_met(object: &Value, type_: &str) -> bool {
    ["True", IGNORED].iter().any(|status| condition(object, type_, status).is_some())
}

pub fn require(holds: bool, otherwise: &str) -> Health {
    if holds { Ok(()) } else { Err(Problem::in_progress(otherwise)) }
}

pub fn condition<'a>(object: &'a Value, type_: &str, status: &str) -> Option<&'a Value> {
    items(object, "/status/conditions").iter().find(|found| found["type"] == type_ && found["status"] == status)
}

pub fn fails_on(object: &Value, type_: &str, status: &str) -> Health {
    match condition(object, type_, status) {
        Some(found) => Err(Problem::failed(cause(found, &format!("{type_} is {status}")))),
        None => Ok(()),
    }
}

/// The message of a condition or a container state, or else its reason, or else `otherwise`.
pub fn cause(detail: &Value, otherwise: &str) -> String {
    let texts = [text(detail, "/message"), text(detail, "/reason")];
    texts.into_iter().find(|text| !text.is_empty()).unwrap_or(otherwise).into()
}
