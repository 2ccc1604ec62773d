//! The fleet as the commands and the dashboard show it, worked out by the controller's own rules.

pub mod drift;
pub mod load;
pub mod row;
pub mod text;
pub mod why;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use load::Touch;
use parking_lot::{Mutex, RwLock};
use serde::Serialize;
use tidegate_api::{Bundle, State, Summary, labels};
use tidegate_model::Key;
use tidegate_model::base::syntax;
use tidegate_model::relations::{bundle_of, cluster_of, is_offline};
use tidegate_model::status::Report;
use tidegate_model::status::conditions::time;
use tidegate_model::window::Phase;
use tidegate_plan::rollout::{Hold, PartitionPlan, Step};
use tidegate_runtime::dispatch::decide::{Intent, explain};
use tidegate_runtime::dispatch::{Caches, Deployment, Pass, shadow};

#[derive(Default)]
pub struct View {
    pub caches: Caches,
    rollouts: RwLock<BTreeMap<Key, Arc<Rollout>>>,
    /// The Bundles to work out again; `None` for all. The outer one is `None` if nothing has changed.
    touched: Mutex<Option<Option<BTreeSet<Key>>>>,
}

/// One Bundle on all its clusters.
#[derive(Default)]
pub struct Rollout {
    pub deployments: BTreeMap<Key, Entry>,
    pub partitions: Vec<Partition>,
}

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub bundle: String,
    pub cluster: String,
    pub state: String,
    pub message: String,
    pub offline: bool,
    pub removing: bool,
    pub partition: String,
    pub hold: &'static str,
    pub commit: String,
    pub opens_at: String,
    /// The hold, with what is said of it.
    #[serde(skip)]
    pub held: Option<(Hold, String)>,
    /// The newest revision is applied there.
    #[serde(skip)]
    pub is_current: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Partition {
    name: String,
    count: usize,
    max_unavailable: usize,
    summary: Summary,
    gate: Option<Gate>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Gate {
    soak: String,
    approval: bool,
    state: &'static str,
    soak_until: String,
}

impl View {
    pub fn of(caches: Caches, now: Timestamp) -> Self {
        let view = Self { caches, ..Self::default() };
        view.touch(Touch::EveryBundle);
        view.refresh(now);
        view
    }

    pub fn touch(&self, touch: Touch) {
        let mut touched = self.touched.lock();
        match (touch, touched.get_or_insert(Some(BTreeSet::new()))) {
            (Touch::EveryBundle, bundles) => *bundles = None,
            (Touch::Bundle(key), Some(bundles)) => drop(bundles.insert(key)),
            _ => {}
        }
    }

    /// Works out what has been touched. Tells whether anything was.
    pub fn refresh(&self, now: Timestamp) -> bool {
        let Some(touched) = self.touched.lock().take() else { return false };
        let (caches, bundles) = (&self.caches, self.caches.bundles.all());
        let is_touched = |bundle: &Bundle| touched.as_ref().is_none_or(|keys| keys.contains(&Key::of(bundle)));
        for bundle in bundles.iter().filter(|bundle| is_touched(bundle)) {
            let key = Key::of(&**bundle);
            caches.reports.enter(&key, Some(Arc::new(shadow::account(caches, &key, Some(bundle)))));
        }
        let any = touched.as_ref().is_none_or(|keys| !keys.is_empty());
        for bundle in bundles.iter().filter(|bundle| is_touched(bundle) || (any && !bundle.spec.depends_on.is_empty()))
        {
            let rollout = Arc::new(Rollout::of(caches, bundle, now));
            self.rollouts.write().insert(Key::of(&**bundle), rollout);
        }
        self.rollouts.write().retain(|key, _| caches.bundles.get(key).is_some());
        true
    }

    pub fn rollout(&self, bundle: &Key) -> Arc<Rollout> {
        self.rollouts.read().get(bundle).cloned().unwrap_or_default()
    }

    /// The removals that are still under way for Bundles of these GitRepos that have left the hub.
    pub fn last_removals(&self, repos: &BTreeSet<Key>) -> Vec<Entry> {
        let is_theirs = |found: &&Arc<Deployment>| {
            let repo = bundle_of(&***found).zip(found.labels().get(labels::REPO_NAME));
            repo.is_some_and(|(bundle, repo)| repos.contains(&Key::new(&bundle.namespace, repo)))
        };
        let all = self.caches.deployments.all();
        all.iter()
            .filter(|found| found.spec.remove)
            .filter(is_theirs)
            .filter_map(|found| self.last_removal(found))
            .collect()
    }

    fn last_removal(&self, deployment: &Deployment) -> Option<Entry> {
        let bundle = bundle_of(deployment)
            .filter(|bundle| deployment.spec.remove && self.caches.bundles.get(bundle).is_none())?;
        let member = self.caches.clusters.get(&cluster_of(deployment)?)?;
        let report = Report::new(&deployment.spec, deployment.status.as_deref().unwrap_or(&Default::default()));
        Some(Entry {
            bundle: bundle.to_string(),
            cluster: Key::of(&*member).to_string(),
            state: report.state.to_string(),
            message: if member.spec.paused { "the cluster is paused".into() } else { report.message },
            offline: is_offline(&member),
            removing: true,
            ..Entry::default()
        })
    }

    pub fn rollouts(&self) -> Vec<(Key, Arc<Rollout>)> {
        self.rollouts.read().iter().map(|(key, rollout)| (key.clone(), rollout.clone())).collect()
    }
}

impl Rollout {
    fn of(caches: &Caches, bundle: &Bundle, now: Timestamp) -> Self {
        let Pass { places, decision } = shadow::pass(caches, bundle, now);
        let (plan, mut deployments) = (&decision.plan, BTreeMap::new());
        let seats: BTreeMap<&Key, usize> = decision.seats.iter().zip(0..).collect();
        let members =
            plan.partitions.iter().rev().flat_map(|one| one.members.iter().map(|seat| (*seat, one.name.as_str())));
        let partition_of: BTreeMap<usize, &str> = members.collect();
        let is_paused = Intent::of_living(caches, bundle) != Intent::Deploy { paused: false };
        for place in &places {
            let (Some(report), seat) = (decision.reports.get(&place.cluster), seats.get(&place.cluster)) else {
                continue;
            };
            let hold = seat.and_then(|seat| if let Step::Hold(hold) = &plan.steps[*seat] { Some(hold) } else { None });
            let entry = Entry {
                bundle: Key::of(bundle).to_string(),
                cluster: place.cluster.to_string(),
                state: report.state.to_string(),
                message: report.cause(),
                offline: place.dark_since.is_some(),
                removing: report.removing,
                partition: seat.and_then(|seat| partition_of.get(seat)).copied().unwrap_or_default().into(),
                hold: hold.map_or("", Hold::reason),
                commit: place.existing.as_ref().and_then(|found| given_commit(bundle, found)).unwrap_or_default(),
                opens_at: place
                    .opening
                    .opens_at
                    .filter(|_| place.opening.phase != Phase::Open)
                    .map(time)
                    .unwrap_or_default(),
                held: hold.map(|hold| (hold.clone(), explain(hold, place, &bundle.name_any(), is_paused))),
                is_current: report.current,
            };
            deployments.insert(place.cluster.clone(), entry);
        }
        let partition = |(index, one): (usize, &PartitionPlan)| {
            let written =
                bundle.spec.rollout_strategy.partitions.get(index).and_then(|partition| partition.gate.as_ref());
            Partition {
                name: one.name.clone(),
                count: one.members.len(),
                max_unavailable: one.max_unavailable,
                summary: decision.summary_of(one, &decision.reports),
                gate: written.map(|gate| Gate::of(gate, &one.name, bundle, now)),
            }
        };
        Self { deployments, partitions: plan.partitions.iter().enumerate().map(partition).collect() }
    }
}

/// The label tells of the staged revision, which a held cluster does not have.
fn given_commit(bundle: &Bundle, deployment: &Deployment) -> Option<String> {
    let spec = &deployment.spec;
    if spec.deployment_id == spec.staged_deployment_id {
        return deployment.labels().get(labels::COMMIT).cloned();
    }
    let history = &bundle.status.as_ref()?.rollout.history;
    history.iter().find(|entry| entry.revision == spec.revision).map(|entry| entry.commit.clone())
}

impl Gate {
    fn of(written: &tidegate_api::Gate, name: &str, bundle: &Bundle, now: Timestamp) -> Self {
        let known = bundle.status.iter().flat_map(|status| &status.rollout.gates).find(|gate| gate.name == name);
        let since = known.and_then(|gate| gate.ready_since.parse::<Timestamp>().ok());
        let until = since.and_then(|since| since.checked_add(syntax::duration(&written.soak).unwrap_or_default()).ok());
        let state = match until {
            _ if known.is_some_and(|gate| gate.passed) => "Passed",
            Some(until) if now < until => "Soaking",
            Some(_) if written.approval => "Approval",
            _ => "Closed",
        };
        let soak_until = until.filter(|_| state == "Soaking").map(time).unwrap_or_default();
        Self { soak: written.soak.clone(), approval: written.approval, state, soak_until }
    }
}

impl Entry {
    pub fn is_ready(&self) -> bool {
        self.state == State::Ready.to_string() && self.is_current && !self.offline
    }

    pub fn severity(&self) -> usize {
        row::severity(if self.offline && self.state == "Ready" { "Unknown" } else { &self.state })
    }
}
