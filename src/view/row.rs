//! One line about a GitRepo, Bundle, Cluster or ClusterGroup.

use std::collections::BTreeMap;

use kube::api::ObjectMeta;
use serde::Serialize;
use serde_json::Value;
use tidegate_api::{Condition, Summary, labels};
use tidegate_model::base::names::DEFAULT_WORKSPACE;
use tidegate_model::base::object::{items, text};
use tidegate_model::status::conditions;
use tidegate_model::status::conditions::{READY, RECONCILING, WARNING};

use crate::text::quoted;

/// Worst first.
pub const STATES: [&str; 14] = [
    "ErrApplied",
    "Stalled",
    "Offline",
    "WaitApplied",
    "Modified",
    "NotReady",
    "OutOfSync",
    "Pending",
    "Unknown",
    "WaitCheckIn",
    "NoTargets",
    "NoClusters",
    "GitUpdating",
    "Ready",
];

pub fn severity(state: &str) -> usize {
    STATES.iter().position(|known| *known == state).unwrap_or_default()
}

#[derive(Serialize, PartialEq)]
pub struct Row {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub ready: bool,
    pub paused: bool,
    pub state: String,
    pub message: String,
    pub warning: String,
    pub summary: Summary,
    pub commit: String,
    pub gitrepo: String,
    pub actions: Vec<Action>,
}

#[derive(Clone, Serialize, PartialEq)]
pub struct Action {
    pub label: String,
    pub command: String,
}

impl Action {
    /// A call of `tidegate` in a namespace. `words` are fixed, and `names` follow them.
    pub fn new(label: &str, namespace: &str, words: &str, names: &[&str]) -> Self {
        let place = if namespace == DEFAULT_WORKSPACE { String::new() } else { format!(" -n {}", quoted(namespace)) };
        let names: String = names.iter().map(|name| format!(" {}", quoted(name))).collect();
        Self { label: label.into(), command: format!("tidegate{place} {words}{names}") }
    }
}

impl Row {
    /// From JSON, so that one malformed object cannot hide the others.
    pub fn new(kind: &str, metadata: &ObjectMeta, is_paused: bool, status: &Value) -> Self {
        let all: Vec<Condition> = serde_json::from_value(status["conditions"].clone()).unwrap_or_default();
        let condition = |type_| conditions::find(&all, type_).cloned().unwrap_or_default();
        let is_current = status["observedGeneration"].as_i64() == metadata.generation;
        let (state, message) = match is_current {
            true => (text(status, "/display/state").into(), condition(READY).message),
            false => (
                "Unknown".into(),
                "the controller has not reported on this version; if that lasts, check that it runs".into(),
            ),
        };
        let labels = metadata.labels.clone().unwrap_or_default();
        let of_bundle = |key| labels.get(key).filter(|_| kind == "Bundle").cloned();
        let mut row = Self {
            kind: kind.into(),
            namespace: metadata.namespace.clone().unwrap_or_default(),
            name: metadata.name.clone().unwrap_or_default(),
            ready: is_current && condition(READY).is_true(),
            paused: is_paused,
            state,
            message,
            warning: condition(WARNING).message,
            summary: serde_json::from_value(status["summary"].clone()).unwrap_or_default(),
            commit: of_bundle(labels::COMMIT).unwrap_or_else(|| text(status, "/commit").into()),
            gitrepo: of_bundle(labels::REPO_NAME).unwrap_or_default(),
            labels,
            actions: Vec::new(),
        };
        row.actions = row.actions(is_paused, &condition(RECONCILING).reason, status);
        row
    }

    fn actions(&self, is_paused: bool, hold: &str, status: &Value) -> Vec<Action> {
        let (name, kind) = (self.name.as_str(), self.kind.to_lowercase());
        let [is_repo, is_bundle, is_cluster] = ["gitrepo", "bundle", "cluster"].map(|one| kind == one);
        let (first, has_drift) = (self.summary.non_ready_resources.first(), self.summary.modified > 0);
        let example = first.map_or("", |first| &first.name);
        let example = example.strip_prefix(&format!("{}/", self.namespace)).unwrap_or(example);
        let orphans = items(status, "/orphans").iter().filter_map(Value::as_str);
        let orphans: Vec<&str> = std::iter::once(name).chain(orphans).collect();
        let rollout = &status["rollout"];
        let may_go_back =
            items(rollout, "/history").len() > 1 && rollout["rolledBack"] != true && rollout["irreversible"] != true;
        let all: [(bool, &str, &str, &[&str]); 14] = [
            (is_paused, "Resume", "resume", &[&kind, name]),
            (is_bundle && hold == "Approval", "Approve the gate", "approve", &[name]),
            (status["heldRemovals"]["count"].is_i64(), "Approve the removal", "approve --removal", &[name]),
            (self.state == "WaitCheckIn" && is_cluster, "Join it", "cluster add", &[name]),
            (is_bundle && has_drift, "See the drift", "diff", &[name]),
            (is_cluster && has_drift, "See the drift", "diff --cluster", &[name]),
            (is_bundle && first.is_some(), "Ask why", "why", &[name, example]),
            (is_cluster && first.is_some(), "Ask why", "why", &[example, name]),
            (orphans.len() > 1, "Remove the orphans", "cluster remove-orphan", &orphans),
            (is_repo, "Poll now", "sync", &[name]),
            (is_bundle && may_go_back, "Roll back", "rollback", &[name]),
            (rollout["halted"].is_string(), "Try it again", "retry", &[name]),
            (is_repo && !self.ready, "Wait for it", "wait", &[name]),
            (!is_paused && (is_repo || is_bundle || is_cluster), "Pause", "pause", &[&kind, name]),
        ];
        all.into_iter()
            .filter(|(fits, ..)| *fits)
            .map(|(_, label, words, names)| Action::new(label, &self.namespace, words, names))
            .collect()
    }
}
