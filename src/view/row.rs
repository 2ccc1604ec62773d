//! One line about a GitRepo, Bundle, Cluster or ClusterGroup.

use std::collections::BTreeMap;

use kube::api::ObjectMeta;
use serde::Serialize;
use serde_json::Value;
use tidegate_api::{Condition, NonReadyResource, PinStatus, StageState, StageStatus, StageWait, Summary, labels};
use tidegate_model::base::names::DEFAULT_WORKSPACE;
use tidegate_model::base::object::{items, text};
use tidegate_model::source::{HELMOP_PREFIX, Source};
use tidegate_model::status::conditions::{READY, RECONCILING, STALLED, WARNING};
use tidegate_model::status::{breakdown, conditions};

use crate::text::quoted;

/// Worst first.
pub const STATES: [&str; 14] = [
    "ErrApplied",
    "Stalled",
    "Offline",
    "NotReady",
    "WaitApplied",
    "Modified",
    "OutOfSync",
    "Pending",
    "Unknown",
    "WaitCheckIn",
    "NoTargets",
    "NoClusters",
    "GitUpdating",
    "Ready",
];

/// Lower is worse. A state from a later release counts as the worst.
pub fn severity(state: &str) -> usize {
    STATES.iter().position(|known| *known == state).unwrap_or_default()
}

#[derive(Serialize, PartialEq)]
#[serde(rename_all = "camelCase")]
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
    /// The version of a HelmOp's chart, or the tag of an artifact.
    pub version: String,
    /// A Bundle's source, as commands name it.
    pub gitrepo: String,
    pub actions: Vec<Action>,
    /// `message` in parts. Empty if the state is not that of its deployments.
    pub lines: Vec<Line>,
    /// The message of the `Stalled` condition, unless the first of `lines` has it.
    pub problem: String,
    pub problem_causes: Vec<String>,
    pub warning_causes: Vec<String>,
    /// A gate or a removal waits for `tidegate approve`, or a stage for `tidegate promote`.
    pub awaits_approval: bool,
    /// Those of a GitRepo or a HelmOp.
    pub stages: Vec<StageStatus>,
    pub pins: Vec<PinStatus>,
}

/// The deployments that are in one state.
#[derive(Serialize, PartialEq)]
pub struct Line {
    pub state: String,
    pub count: i64,
    /// The cluster or bundle that `detail` is about, or empty.
    pub example: String,
    pub detail: String,
}

fn lines(kind: &str, state: &str, summary: &Summary) -> Vec<Line> {
    let detail = |example: &NonReadyResource| {
        let drifted = example.modified_status.iter().map(crate::drift::sentence);
        let unhealthy = example.non_ready_status.iter().map(ToString::to_string);
        let parts = [example.message.clone()].into_iter().chain(drifted).chain(unhealthy);
        parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; ")
    };
    let mut lines: Vec<Line> = breakdown(summary)
        .map(|found| Line {
            state: found.state.to_string(),
            count: found.count,
            example: found.example.map(|example| example.name.clone()).unwrap_or_default(),
            detail: found.example.map(detail).unwrap_or_default(),
        })
        .collect();
    // What is broken comes before what only waits for it.
    lines.sort_by_key(|line| severity(&line.state));
    // A Cluster that is Offline is so by its own agent's silence, and has its own message.
    if summary.offline > 0 && kind != "Cluster" {
        let state = "Offline".into();
        lines.push(Line { state, count: summary.offline, example: String::new(), detail: String::new() });
    }
    if lines.iter().any(|line| line.state == state) && (summary.removing == 0 || state != "OutOfSync") {
        lines
    } else {
        Vec::new()
    }
}

#[derive(Clone, Serialize, PartialEq)]
pub struct Action {
    pub label: String,
    pub command: String,
}

impl Action {
    /// A call of `tidegate` in a namespace. `words` are fixed, and `names` follow them.
    pub fn new(label: &str, namespace: &str, words: &str, names: &[&str]) -> Self {
        let flag = if namespace == DEFAULT_WORKSPACE { String::new() } else { format!(" -n {}", quoted(namespace)) };
        let names: String = names.iter().map(|name| format!(" {}", quoted(name))).collect();
        Self { label: label.into(), command: format!("tidegate{flag} {words}{names}") }
    }
}

impl Row {
    /// From JSON, so that one malformed object cannot hide the others.
    pub fn new(kind: &str, metadata: &ObjectMeta, is_paused: bool, status: &Value) -> Self {
        let all: Vec<Condition> = serde_json::from_value(status["conditions"].clone()).unwrap_or_default();
        let condition = |type_| conditions::find(&all, type_).cloned().unwrap_or_default();
        let is_current = status["observedGeneration"].as_i64() == metadata.generation;
        let state = if is_current { text(status, "/display/state") } else { "Unknown" };
        let message = if is_current {
            condition(READY).message
        } else {
            "the controller has not reported on this version; if that lasts, check that it runs".into()
        };
        let namespace = metadata.namespace.clone().unwrap_or_default();
        let labels = metadata.labels.clone().unwrap_or_default();
        let bundle_labels = Some(&labels).filter(|_| kind == "Bundle");
        let commit = bundle_labels.and_then(|labels| labels.get(labels::COMMIT).cloned());
        let source = bundle_labels.and_then(|labels| Source::from_labels(&namespace, labels));
        let summary = serde_json::from_value(status["summary"].clone()).unwrap_or_default();
        let lines = lines(kind, state, &summary);
        let stalled = condition(STALLED);
        let is_in_lines = lines.first().is_some_and(|line| line.detail == stalled.message);
        let awaits_gate = kind == "Bundle" && condition(RECONCILING).reason == "Approval";
        let awaits_removal = status["heldRemovals"]["count"].is_i64();
        let of_repo =
            |field: &str| if ["GitRepo", "HelmOp"].contains(&kind) { status[field].clone() } else { Value::Null };
        let stages: Vec<StageStatus> = serde_json::from_value(of_repo("stages")).unwrap_or_default();
        let awaits_promotion = stages.iter().any(|stage| stage.waits_for == Some(StageWait::Approval));
        let mut row = Self {
            stages,
            pins: serde_json::from_value(of_repo("pins")).unwrap_or_default(),
            kind: kind.into(),
            namespace,
            name: metadata.name.clone().unwrap_or_default(),
            ready: is_current && condition(READY).is_true(),
            paused: is_paused,
            state: state.into(),
            message,
            warning: condition(WARNING).message,
            summary,
            commit: commit.unwrap_or_else(|| text(status, "/commit").into()),
            version: of_repo("version").as_str().unwrap_or_default().into(),
            gitrepo: source.and_then(|source| Some(source.repo()?.name)).unwrap_or_default(),
            labels,
            actions: Vec::new(),
            lines,
            problem: if is_in_lines { String::new() } else { stalled.message },
            problem_causes: stalled.causes,
            warning_causes: condition(WARNING).causes,
            awaits_approval: awaits_gate || awaits_removal || awaits_promotion,
        };
        row.actions = row.actions(awaits_gate, awaits_removal, status);
        row
    }

    /// Lower is worse. A deployment that is not healthy counts, even if `state` has one that only waits.
    pub fn severity(&self) -> usize {
        let broken = (self.summary.not_ready > 0).then(|| severity("NotReady"));
        broken.unwrap_or(usize::MAX).min(severity(&self.state))
    }

    pub fn name_in_commands(&self) -> String {
        format!("{}{}", if self.kind == "HelmOp" { HELMOP_PREFIX } else { "" }, self.name)
    }

    /// The commands that fit the row's state, the most useful first.
    fn actions(&self, awaits_gate: bool, awaits_removal: bool, status: &Value) -> Vec<Action> {
        let name = self.name.as_str();
        let kind = self.kind.to_lowercase();
        let is_repo = kind == "gitrepo" || kind == "helmop";
        let repo = &self.name_in_commands();
        let is_bundle = kind == "bundle";
        let is_cluster = kind == "cluster";
        let has_drift = self.summary.modified + self.summary.drifted > 0;
        let first = self.summary.non_ready_resources.first();
        let example = first.map_or("", |first| &first.name);
        let example = example.strip_prefix(&format!("{}/", self.namespace)).unwrap_or(example);
        let orphans = items(status, "/orphans").iter().filter_map(Value::as_str);
        let name_and_orphans: Vec<&str> = std::iter::once(name).chain(orphans).collect();
        let rollout = &status["rollout"];
        // A commit that cannot be rendered has reached no cluster, so a rollback would undo the good one before it.
        let is_undeployed = !status["unrendered"].is_null() && rollout["halted"].is_null();
        let is_reversible = rollout["rolledBack"] != true && rollout["irreversible"] != true;
        let can_roll_back = items(rollout, "/history").len() > 1 && is_reversible && !is_undeployed;
        let mut actions = Vec::new();
        let mut offer = |fits: bool, label, words, names: &[&str]| {
            if fits {
                actions.push(Action::new(label, &self.namespace, words, names));
            }
        };
        offer(self.paused, "Resume", "resume", &[&kind, name]);
        offer(self.stages.iter().any(|it| it.state == StageState::Failed), "See the stages", "stages", &[repo]);
        for stage in self.stages.iter().filter(|stage| stage.waits_for == Some(StageWait::Approval)) {
            offer(true, "Promote", "promote --to", &[&stage.name, repo]);
        }
        offer(awaits_gate, "Approve the gate", "approve", &[name]);
        offer(awaits_removal, "Approve the removal", "approve --removal", &[name]);
        offer(self.state == "WaitCheckIn" && is_cluster, "Join it", "cluster add", &[name]);
        offer(is_bundle && has_drift, "See the drift", "diff", &[name]);
        offer(is_cluster && has_drift, "See the drift", "diff --cluster", &[name]);
        offer(is_bundle && first.is_some(), "Ask why", "why", &[name, example]);
        offer(is_cluster && first.is_some(), "Ask why", "why", &[example, name]);
        offer(name_and_orphans.len() > 1, "Remove the orphans", "cluster remove-orphan", &name_and_orphans);
        offer(is_repo, "Poll now", "sync", &[repo]);
        offer(is_bundle && can_roll_back, "Roll back", "rollback", &[name]);
        offer(rollout["loosened"].is_string(), "Accept the weaker gates", "approve --loosen", &[name]);
        offer(rollout["halted"].is_string() || rollout["refused"].is_i64(), "Try it again", "retry", &[name]);
        offer(is_repo && !self.ready, "Wait for it", "wait", &[repo]);
        offer(!self.paused && (is_repo || is_bundle || is_cluster), "Pause", "pause", &[&kind, name]);
        actions
    }
}
