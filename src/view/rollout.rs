//! One Bundle's plan, in the form that the JSON of `why` and of the dashboard has.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use serde::{Serialize, Serializer};
use tidegate_api::{Bundle, CheckResult, State, Summary};
use tidegate_model::Key;
use tidegate_model::base::syntax;
use tidegate_model::source::commit_of;
use tidegate_model::status::conditions::time;
use tidegate_model::status::{Report, Tally};
use tidegate_model::window::Phase;
use tidegate_plan::bundle::{ClusterPlan, Deployment};
use tidegate_plan::promotion::{Runs, StagePlan};
use tidegate_plan::rollout::{Hold, PartitionPlan};
use tidegate_runtime::Caches;
use tidegate_runtime::snapshot::from_status;

use crate::{drift, row};

/// One Bundle on all its clusters.
#[derive(Default)]
pub struct Rollout {
    pub deployments: BTreeMap<Key, Entry>,
    pub partitions: Vec<Partition>,
    /// As the controller should report it.
    pub tally: Tally,
    /// By the name of each stage, the Bundle as that has it. One with no stages is under the empty name.
    pub views: BTreeMap<String, Arc<Bundle>>,
}

/// One Bundle on one cluster. In JSON, what does not apply is an empty string.
#[derive(Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub bundle: String,
    pub cluster: String,
    /// `None` if the cluster is not targeted and has no deployment.
    #[serde(serialize_with = "or_empty")]
    pub state: Option<State>,
    pub message: String,
    pub offline: bool,
    pub removing: bool,
    pub partition: String,
    /// The cluster's stage, or `pinned`. Empty if it follows the branch, or is in no stage.
    pub stage: String,
    /// The commit of that stage or pin.
    pub stage_commit: String,
    /// Its key in [`Rollout::views`].
    #[serde(skip)]
    pub view: String,
    /// The hold with its message. JSON has only its reason.
    #[serde(serialize_with = "reason")]
    pub hold: Option<(Hold, String)>,
    /// The commit that brought what the cluster runs.
    pub commit: String,
    /// The commit that brought what it should run.
    pub desired_commit: String,
    #[serde(serialize_with = "or_empty")]
    pub opens_at: Option<Timestamp>,
    /// The hold that `message` explains.
    #[serde(skip)]
    pub explained: Option<Hold>,
    /// The newest revision is applied there.
    #[serde(skip)]
    pub is_current: bool,
}

fn or_empty<S: Serializer>(value: &Option<impl Display>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&value.as_ref().map(ToString::to_string).unwrap_or_default())
}

fn reason<S: Serializer>(hold: &Option<(Hold, String)>, serializer: S) -> Result<S::Ok, S::Error> {
    or_empty(&hold.as_ref().map(|(hold, _)| hold.reason()), serializer)
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Partition {
    name: String,
    count: usize,
    max_unavailable: usize,
    summary: Summary,
    gate: Option<Gate>,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct Gate {
    soak: String,
    approval: bool,
    state: GateState,
    /// Since when enough of its clusters have been Ready.
    ready_since: String,
    soak_until: String,
    /// The names of its checks.
    checks: Vec<String>,
    results: Vec<CheckResult>,
}

#[derive(PartialEq, Serialize)]
enum GateState {
    Closed,
    Soaking,
    Checking,
    Approval,
    Passed,
}

impl Rollout {
    pub(crate) fn of(caches: &Caches, bundle: &Arc<Bundle>, now: Timestamp) -> Self {
        let mut rollout = Self::default();
        from_status::plans(caches, bundle, now).all.iter().for_each(|one| rollout.add(one, now));
        rollout
    }

    pub(crate) fn shows_the_same(&self, other: &Self) -> bool {
        self.deployments == other.deployments && self.partitions == other.partitions
    }

    /// The Bundle as one of its deployments is to have it.
    pub fn view_of(&self, entry: &Entry) -> Arc<Bundle> {
        self.views.get(&entry.view).cloned().unwrap_or_default()
    }

    /// Whether a change to another Bundle may end one of its holds.
    pub(crate) fn is_held(&self) -> bool {
        let mut holds = self.deployments.values().filter_map(|entry| entry.hold.as_ref());
        holds.any(|(hold, _)| {
            matches!(hold, Hold::Disruption(_) | Hold::SiblingHalted { .. } | Hold::SiblingUnstaged { .. })
        })
    }

    fn add(&mut self, one: &StagePlan, now: Timestamp) {
        let StagePlan { stage, snapshot, plan } = one;
        let Some(bundle) = &snapshot.bundle else { return };
        let view = stage.as_ref().map(|stage| stage.name.clone()).unwrap_or_default();
        self.views.insert(view.clone(), bundle.clone());
        let assigned = stage.as_ref().filter(|stage| !matches!(stage.runs, Runs::Head));
        let commit = assigned.and_then(|stage| stage.commit()).map(|commit| commit.assigned.commit.clone());
        let gates = &plan.rollout.status.gates;
        let awaits_approval = |name: &String| {
            plan.holds().any(|(_, hold, _)| matches!(hold, Hold::Approval { partition } if partition == name))
                || gates.iter().any(|gate| gate.name == *name && gate.soaked && !gate.passed)
        };
        let mut first_partition = BTreeMap::new();
        for (_, name, partition) in one.partitions() {
            for index in &partition.members {
                first_partition.entry(&plan.targets[*index]).or_insert_with(|| name.clone());
            }
        }
        for cluster in &snapshot.clusters {
            let Some(ClusterPlan { report, hold, explained }) = plan.clusters.get(&cluster.key) else { continue };
            self.tally.add(|| cluster.key.to_string(), report);
            let entry = Entry {
                bundle: snapshot.key.to_string(),
                cluster: cluster.key.to_string(),
                state: Some(report.state),
                message: cause(report),
                offline: cluster.offline_since.is_some(),
                removing: report.removing,
                partition: first_partition.get(&cluster.key).cloned().unwrap_or_default(),
                stage: assigned.map_or("", |stage| if stage.is_pin { "pinned" } else { &stage.name }).into(),
                stage_commit: commit.clone().unwrap_or_default(),
                view: view.clone(),
                hold: hold.clone(),
                commit: cluster
                    .existing
                    .as_ref()
                    .and_then(|found| applied_commit(bundle, found))
                    .unwrap_or_default()
                    .into(),
                desired_commit: match cluster.existing.as_ref().filter(|_| report.staged && cluster.desired.is_some()) {
                    Some(found) => found.commit_label().cloned().unwrap_or_default(),
                    None if assigned.is_some() => commit.clone().unwrap_or_default(),
                    None => commit_of(bundle).into(),
                },
                opens_at: cluster.opening.opens_at.filter(|_| cluster.opening.phase != Phase::Open),
                explained: explained.clone(),
                is_current: report.current,
            };
            self.deployments.insert(cluster.key.clone(), entry);
        }
        let partition = |(index, name, planned): (usize, String, &PartitionPlan)| {
            let gate = bundle.spec.rollout_strategy.partitions.get(index).and_then(|spec| spec.gate.as_ref());
            Partition {
                name,
                count: plan.size_of(planned),
                max_unavailable: planned.max_unavailable,
                summary: plan.summary_of(planned),
                gate: gate.map(|gate| Gate::of(gate, &planned.name, bundle, awaits_approval(&planned.name), now)),
            }
        };
        self.partitions.extend(one.partitions().map(partition));
    }
}

/// As [`Report::cause`], but drift has both of its values.
fn cause(report: &Report) -> String {
    let other = Report { modified: Vec::new(), ..report.clone() }.cause();
    other.or_else(|| report.modified.first().map(drift::sentence)).unwrap_or_default()
}

/// The controller of 0.2.0 recorded no commit on a deployment that waits, and the history may still have it.
fn applied_commit<'a>(bundle: &'a Bundle, deployment: &'a Deployment) -> Option<&'a str> {
    let spec = &deployment.spec;
    let recorded = deployment.applied_commit();
    if !recorded.is_empty() || deployment.reported().applied_deployment_id != spec.deployment_id {
        return Some(recorded);
    }
    let history = &bundle.status.as_ref()?.rollout.history;
    history.iter().find(|entry| entry.revision == spec.revision).map(|entry| entry.commit.as_str())
}

impl Gate {
    fn of(spec: &tidegate_api::Gate, name: &str, bundle: &Bundle, awaits_approval: bool, now: Timestamp) -> Self {
        let stored = bundle.status.iter().flat_map(|status| &status.rollout.gates).find(|gate| gate.name == name);
        let since = stored.and_then(|gate| gate.ready_since.parse::<Timestamp>().ok());
        let until = since.and_then(|since| since.checked_add(syntax::duration(&spec.soak).unwrap_or_default()).ok());
        let state = match until {
            _ if stored.is_some_and(|gate| gate.passed) => GateState::Passed,
            _ if awaits_approval => GateState::Approval,
            _ if stored.is_some_and(|gate| !gate.soak_ended_at.is_empty()) => GateState::Checking,
            Some(until) if now < until => GateState::Soaking,
            Some(_) if stored.is_some_and(|gate| !gate.soaked) => GateState::Soaking,
            _ => GateState::Closed,
        };
        let soak_until = until.filter(|_| state == GateState::Soaking).map(time).unwrap_or_default();
        let checks = spec.checks.iter().map(|check| check.name.clone()).collect();
        let results = stored.map(|gate| gate.checks.clone()).unwrap_or_default();
        let ready_since = since.map(time).unwrap_or_default();
        Self { soak: spec.soak.clone(), approval: spec.approval, state, ready_since, soak_until, checks, results }
    }
}

impl Entry {
    pub fn is_ready(&self) -> bool {
        self.state == Some(State::Ready) && self.is_current && !self.offline
    }

    /// Lower is worse.
    pub fn severity(&self) -> usize {
        match self.state {
            Some(State::Ready) if self.offline => row::severity("Unknown"),
            state => row::severity(&state.unwrap_or_default().to_string()),
        }
    }
}
