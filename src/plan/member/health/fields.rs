//! Reads the fields of a status, other than its conditions: states, flags, errors and counts.

use serde_json::Value;

use super::problem::Problem;
use super::words::{Tone, Words};

/// The last word of a field that holds a state.
const STATES: [&str; 7] = ["phase", "state", "status", "health", "result", "robustness", "compliant"];
/// The fields that hold the state of the whole object.
const MAIN_STATES: [&str; 6] = ["phase", "state", "status", "currentState", "overallStatus", "lifecycleState"];
const HEALTHS: [&str; 3] = ["health", "healthStatus", "healthState"];
/// A field that starts with one of these is about another time, or repeats the spec.
const NOT_NOW: [&str; 8] = ["last", "previous", "history", "desired", "target", "spec", "next", "at"];
/// These are about the present all the same.
const NOW: [&str; 2] = ["lastObservedState", "specStatus"];
const GOOD_FLAGS: [&str; 9] =
    ["ready", "healthy", "available", "pass", "passed", "success", "succeeded", "valid", "readyToUse"];
/// Some operators write one of these where there is no error.
const NO_ERROR: [&str; 5] = ["", "none", "nil", "<nil>", "n/a"];
const ERROR_TEXTS: [&str; 10] = [
    "problems",
    "error",
    "errors",
    "err",
    "errMsg",
    "errorMsg",
    "errorMessage",
    "errorDescription",
    "failureMessage",
    "failureReason",
];
const READY_COUNTS: [&str; 4] = ["readyReplicas", "availableReplicas", "numberReady", "numberAvailable"];
const UPDATED_COUNTS: [&str; 4] =
    ["updatedReplicas", "updatedReadyReplicas", "updatedAvailableReplicas", "updatedNumberScheduled"];

/// A status, or a map within it.
pub struct Part<'a> {
    /// Such as `status.ceph`.
    pub path: String,
    pub value: &'a Value,
}

impl<'a> Part<'a> {
    /// The maps within it that are about the present, down to a depth.
    pub fn nested(&self, depth: usize) -> Vec<Self> {
        let mut all = Vec::new();
        for (name, value) in self.present().filter(|(name, _)| depth > 0 && *name != "conditions") {
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            for value in items.iter().filter(|item| item.is_object()) {
                let part = Self { path: format!("{}.{name}", self.path), value };
                all.extend(part.nested(depth - 1));
                all.push(part);
            }
        }
        all
    }

    fn present(&self) -> impl Iterator<Item = (&'a str, &'a Value)> + use<'a> {
        let all = self.value.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value));
        let is_past = |words: Words| NOT_NOW.contains(&words.first()) || words.last() == "history";
        all.filter(move |(name, _)| NOW.contains(name) || !is_past(Words::of(name)))
    }

    /// Each field that holds a state, with what that suggests.
    pub fn states(&self) -> Vec<State> {
        let state = |(name, value): (&str, &Value)| {
            let tone = match value {
                Value::String(text) if STATES.contains(&Words::of(name).last()) => Words::of(text).tone(),
                // A copy of a container's state.
                Value::String(text) if name == "reason" && self.path.ends_with(".waiting") => Words::of(text).tone(),
                Value::Bool(true) if GOOD_FLAGS.contains(&name) => Tone::Good,
                Value::Bool(false) if GOOD_FLAGS.contains(&name) => Tone::Unfinished,
                Value::Bool(true) if name == "failed" || name == "error" => Tone::Bad,
                _ => return None,
            };
            let is_main = MAIN_STATES.contains(&name) || HEALTHS.contains(&name) || value.is_boolean();
            let detail = ["message", "reason"].iter().find_map(|field| self.value[field].as_str());
            let detail = detail.filter(|text| !text.is_empty()).map(|text| format!(": {text}")).unwrap_or_default();
            let message =
                format!("{}.{name} is {}{detail}", self.path, value.as_str().map_or(value.to_string(), Into::into));
            let is_running = Words::of(value.as_str().unwrap_or_default()).has(&["running"]);
            Some(State { tone, is_running, is_main, is_health: HEALTHS.contains(&name), message })
        };
        self.present().filter_map(state).collect()
    }

    pub fn error(&self) -> Option<Problem> {
        let said = |name: &&str| {
            let value = &self.value[name];
            let first = value.as_array().map_or(Some(value), |all| all.first())?;
            let text = first.as_str().or(first["message"].as_str())?;
            let is_error = !NO_ERROR.contains(&text.to_lowercase().as_str());
            is_error.then(|| Problem::failed(format!("{}.{name}: {text}", self.path)))
        };
        ERROR_TEXTS.iter().find_map(said)
    }

    /// For a status that has nothing but a sentence.
    pub fn complaint(&self) -> Option<Problem> {
        let message = self.value["message"].as_str()?;
        let words = Words::of(message);
        (words.name_failure() && !words.is_negated())
            .then(|| Problem::failed(format!("{}.message: {message}", self.path)))
    }

    /// For the counts that a Job would have.
    pub fn active_tasks(&self) -> Option<Problem> {
        let active = self.value["active"].as_i64().filter(|active| *active > 0 && self.value["succeeded"].is_i64())?;
        Some(Problem::in_progress(format!("{}.active is {active}", self.path)))
    }

    /// A count such as `readyInstances` that is below its `instances`, or one such as `ready: 1/3`.
    pub fn shortfall(&self) -> Option<Problem> {
        self.present().find_map(|(name, ready)| {
            if let Some((count, wanted)) = ready.as_str().and_then(|text| text.split_once('/')) {
                let is_count = Words::of(name).has(&["ready", "replicas", "available"]);
                return self.below(name, count.parse().ok()?, wanted.parse().ok()?).filter(|_| is_count);
            }
            let noun = name.strip_prefix("ready").filter(|noun| !noun.is_empty() && *noun != "Replicas")?;
            self.below(name, ready.as_i64()?, self.value[noun.to_lowercase()].as_i64()?)
        })
    }

    /// The same for the counts that a Deployment or a DaemonSet would have.
    pub fn missing_replicas(&self, spec: &Value) -> Option<Problem> {
        let wanted = [&self.value["desiredNumberScheduled"], &spec["replicas"], &self.value["replicas"]];
        let wanted = wanted.into_iter().find_map(Value::as_i64)?;
        // With a partition, or `OnDelete`, some pods are meant to stay as they are.
        let strategy = spec["updateStrategy"].to_string();
        let updates_all = !strategy.contains("artition") && !strategy.contains("OnDelete");
        // Go leaves out a count of zero.
        if self.value["updatedReplicas"].is_i64() && READY_COUNTS.iter().all(|name| self.value[name].is_null()) {
            return self.below("readyReplicas", 0, wanted);
        }
        let mut counts = READY_COUNTS.iter().chain(UPDATED_COUNTS.iter().filter(|_| updates_all));
        counts.find_map(|name| self.below(name, self.value[name].as_i64()?, wanted))
    }

    fn below(&self, name: &str, count: i64, wanted: i64) -> Option<Problem> {
        (count < wanted).then(|| Problem::in_progress(format!("{}.{name} is {count} of {wanted}", self.path)))
    }
}

pub struct State {
    pub tone: Tone,
    /// It is that of the whole part, and not of one aspect, as `backupState` would be.
    pub is_main: bool,
    pub is_health: bool,
    pub is_running: bool,
    message: String,
}

impl State {
    pub fn problem(&self) -> Option<Problem> {
        match self.tone {
            Tone::Bad => Some(Problem::failed(&self.message)),
            Tone::Unfinished => Some(Problem::in_progress(&self.message)),
            Tone::Good | Tone::Neutral => None,
        }
    }
}
