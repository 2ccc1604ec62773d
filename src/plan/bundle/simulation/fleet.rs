//! A fleet of three rings that follows one folder of a repository. It stands in for all but the planner.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{Value, json};
use tidegate_api::{Bundle, LastReady, Options, Partition, Requests, RolloutStatus, labels};
use tidegate_model::Key;
use tidegate_model::features::Features;
use tidegate_model::source::is_retired;
use tidegate_model::stored::DeploymentId;
use tidegate_model::stored::values::PackedValues;
use tidegate_model::targeting::Choice;
use tidegate_model::variant::{Checked, DeploymentValues};
use tidegate_testing::parse;

use crate::bundle::*;
use crate::member::moves::is_leaving;
use crate::member::soak::HealthyTime;
use crate::member::{Disposition, Forecast};

/// An object with this in its name is never Ready. One with [`NO_CLAIM`] lacks the bundle's claim.
pub const BAD: &str = "bad";
/// The same, and its agent reports that it has failed for good.
pub const FATAL: &str = "badjob";
pub const NO_CLAIM: &str = "bare";

/// The folder, at one commit.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// The Bundle's name, or `None` if the folder is gone.
    pub name: Option<String>,
    pub base: String,
    pub overlays: [String; 3],
    pub targets: [bool; 3],
    /// A partition's `clusterName` lists its rings as digits.
    pub strategy: Value,
    pub ignores_a_condition: bool,
}

impl Source {
    /// The name of a ring's Content.
    pub fn content(&self, ring: usize) -> Option<String> {
        (self.name.is_some() && self.targets[ring]).then(|| format!("{}{}", self.base, self.overlays[ring]))
    }
}

#[derive(Default)]
pub struct Member {
    pub ring: usize,
    /// Its `templateValues`.
    pub value: String,
    /// It lacks the label that every target asks for.
    pub is_unlabelled: bool,
    /// Its agent is dead, and the hub has not noticed.
    pub is_silent: bool,
    /// Nothing is Ready on it.
    pub is_broken: bool,
    pub is_paused: bool,
    pub has_old_agent: bool,
    /// The Bundle that applied the claim last.
    pub claim_holder: Option<String>,
    pub has_lost_claim: bool,
    pub heard_at: Option<Timestamp>,
    pub healthy: BTreeMap<String, HealthyTime>,
}

#[derive(Default)]
pub struct Stored {
    pub bundle: Bundle,
    pub deployments: BTreeMap<usize, Arc<Deployment>>,
    source: Option<Source>,
    report: Option<Arc<BundleReport>>,
}

/// A write that gave a member another deployment, or asked it to remove one.
#[derive(Debug)]
pub struct Change {
    pub member: usize,
    /// What it was to run before, under any of the Bundle's names.
    pub before: Option<String>,
    pub after: Option<String>,
    pub is_rollback: bool,
}

pub struct Fleet {
    pub source: Source,
    pub members: Vec<Member>,
    /// The version of a Secret in `downstreamResources`.
    pub secret: u32,
    /// The version of the ClusterGroups.
    pub groups: u32,
    pub bundles: BTreeMap<String, Stored>,
    pub second: i64,
    pub watching_since: i64,
    commits: u32,
    start: Instant,
}

fn rings_of(partitions: &[Partition], ring: usize) -> Vec<usize> {
    (0..partitions.len()).filter(|at| partitions[*at].matcher.cluster_name.contains(&ring.to_string())).collect()
}

fn claim() -> Value {
    json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "namespace": "shop", "name": "data"})
}

impl Fleet {
    /// Each digit of `rings` is a member. All are Ready on the Content `a`, and `strategy` applies from then on.
    pub fn new(rings: &str, strategy: Value) -> Self {
        let member = |ring: char| Member { ring: ring as usize - '0' as usize, ..Member::default() };
        let mut fleet = Self {
            source: Source {
                name: Some("web".into()),
                base: "a".into(),
                overlays: Default::default(),
                targets: [true; 3],
                strategy: json!({}),
                ignores_a_condition: false,
            },
            members: rings.chars().map(member).collect(),
            secret: 0,
            groups: 0,
            bundles: BTreeMap::new(),
            second: 0,
            watching_since: 0,
            commits: 0,
            #[expect(clippy::disallowed_methods, reason = "only the times since it are used")]
            start: Instant::now(),
        };
        fleet.push(|_| ());
        fleet.settle();
        fleet.push(|source| source.strategy = strategy);
        fleet.settle();
        fleet
    }

    fn now(&self) -> Timestamp {
        Timestamp::from_second(self.second).unwrap()
    }

    /// Commits a change, and does what the publisher would.
    pub fn push(&mut self, change: impl FnOnce(&mut Source)) {
        change(&mut self.source);
        self.commits += 1;
        let now = self.now().to_string();
        let name = self.source.name.clone();
        let others: Vec<String> = self.bundles.keys().filter(|other| Some(*other) != name.as_ref()).cloned().collect();
        for other in &others {
            let annotations = self.bundles.get_mut(other).unwrap().bundle.annotations_mut();
            annotations.entry(labels::RETIRED.into()).or_insert(now.clone());
        }
        let Some(name) = name else { return };
        let stored = self.bundles.entry(name.clone()).or_default();
        let bundle = &mut stored.bundle;
        if bundle.metadata.name.replace(name).is_none() || bundle.annotations_mut().remove(labels::RETIRED).is_some() {
            bundle.annotations_mut().insert(labels::REPLACES.into(), others.join(","));
        }
        bundle.metadata.creation_timestamp.get_or_insert(Time(Timestamp::from_second(self.commits.into()).unwrap()));
        *bundle.metadata.generation.get_or_insert(0) += 1;
        bundle.labels_mut().insert(labels::COMMIT.into(), format!("c{}", self.commits));
        bundle.spec.rollout_strategy = serde_json::from_value(self.source.strategy.clone()).unwrap();
        let ignored = if self.source.ignores_a_condition { "[{type: Ready}]" } else { "[]" };
        bundle.spec.options =
            parse(&format!("{{downstreamResources: [{{kind: secret, name: s}}], ignore: {{conditions: {ignored}}}}}"));
        stored.source = Some(self.source.clone());
    }

    fn id(&self, content: &str, value: &str) -> String {
        format!("{content}:options:{value}/{}", self.secret)
    }

    fn desired(&self, stored: &Stored, member: &Member) -> Option<Desired> {
        let source = stored.source.as_ref().filter(|_| !is_retired(&stored.bundle) && !member.is_unlabelled)?;
        let content = source.content(member.ring)?;
        let keys = if content.contains(NO_CLAIM) { json!([]) } else { json!([claim()]) };
        let variant = StoredVariant {
            choice: Choice(vec![member.ring]),
            options: stored.bundle.spec.options.clone(),
            objects: Objects::Rendered(serde_json::from_value(keys).unwrap()),
            content: content.clone(),
            ..StoredVariant::default()
        };
        let id = DeploymentId::written(&self.id(&content, &member.value));
        Some(Ok(Arc::new(DesiredDeployment {
            id,
            variant: Arc::new(variant),
            values: None,
            needs: Features::default(),
        })))
    }

    fn snapshot(&self, name: &str) -> BundleSnapshot {
        let stored = &self.bundles[name];
        let bundle = &stored.bundle;
        let resolved = match stored.source.as_ref().filter(|_| !is_retired(bundle)) {
            Some(source) => Resolved {
                inputs: Some(format!(
                    "{}{:?}{:?}{}-{}",
                    source.base, source.overlays, source.targets, source.ignores_a_condition, self.groups
                )),
                strategy: Checked::new(&bundle.spec).unwrap().strategy,
                ..Resolved::default()
            },
            None => Resolved::retired(bundle, Default::default()),
        };
        let all: Vec<_> = self.bundles.values().map(|it| (Arc::new(it.bundle.clone()), it.report.clone())).collect();
        let mut snapshot = BundleSnapshot {
            key: Key::new("fleet", name),
            bundle: Some(Arc::new(bundle.clone())),
            intent: Intent::Deploy { paused: false },
            resolved: Arc::new(resolved),
            siblings: Siblings::new(name, &all),
            watching_since: Timestamp::from_second(self.watching_since).unwrap(),
            ..BundleSnapshot::default()
        };
        let mut clusters: Vec<_> = (0..self.members.len()).filter_map(|index| self.cluster(&snapshot, index)).collect();
        clusters.sort_by_key(|cluster| cluster.desired.is_none());
        snapshot.clusters = clusters;
        self.add_earlier_values(&mut snapshot);
        snapshot
    }

    fn cluster(&self, snapshot: &BundleSnapshot, index: usize) -> Option<ClusterState> {
        let stored = &self.bundles[&snapshot.key.name];
        let member = &self.members[index];
        let mut cluster = ClusterState {
            key: Key::new("fleet", &index.to_string()),
            namespace: index.to_string(),
            is_provisioned: true,
            paused: member.is_paused,
            heard_at: member.heard_at,
            agent_features: if member.has_old_agent {
                Features::parse("deployment/v1")
            } else {
                Features::of_this_release()
            },
            desired: self.desired(stored, member),
            existing: stored.deployments.get(&index).cloned(),
            partitions: rings_of(&stored.bundle.spec.rollout_strategy.partitions, member.ring),
            earlier_partitions: snapshot
                .gate_rules()
                .map(|it| rings_of(&it.partitions, member.ring))
                .unwrap_or_default(),
            ..ClusterState::default()
        };
        for bundle in snapshot.siblings.replaced.iter().filter(|_| cluster.runs_nothing()).collect::<Vec<_>>() {
            let running =
                self.bundles[&bundle.name_any()].deployments.get(&index).filter(|it| !it.spec.deployment_id.is_empty());
            cluster
                .predecessors
                .extend(running.map(|it| Predecessor { bundle: bundle.clone(), deployment: it.clone() }));
        }
        let mut removed = stored.bundle.status.iter().flat_map(|status| &status.rollout.removed);
        let is_remembered = removed.any(|entry| entry.clusters.contains(&cluster.key.to_string()));
        (cluster.desired.is_some() || cluster.existing.is_some() || is_remembered).then_some(cluster)
    }

    /// What the controller reads from values Secrets.
    fn add_earlier_values(&self, snapshot: &mut BundleSnapshot) {
        for at in 0..snapshot.clusters.len() {
            for old in ids_with_copies(snapshot, &snapshot.clusters[at]) {
                let Some((rest, _)) = old.rsplit_once('/') else { continue };
                let id = format!("{rest}/{}", self.secret);
                if id != old {
                    let values = PackedValues::new(&DeploymentValues::default(), b"key").unwrap();
                    snapshot.clusters[at].rotated.insert(old, Arc::new(Rotated { id, values }));
                }
            }
        }
        for (at, model) in models(snapshot) {
            let cluster = &mut snapshot.clusters[at];
            let member = &self.members[cluster.namespace.parse::<usize>().unwrap()];
            let deployment_id = self.id(DeploymentId::content_in(&model.spec.deployment_id), &member.value);
            cluster.earlier = Some(Earlier { deployment: LastReady { deployment_id, ..model.live() }, values: None });
        }
    }

    /// The deployment ID that a member is to run, under the newest name that it has one for.
    pub fn live(&self, member: usize) -> Option<String> {
        let mut all: Vec<_> = self.bundles.values().filter_map(|it| Some((it, it.deployments.get(&member)?))).collect();
        all.retain(|(_, it)| !it.spec.remove && !it.spec.deployment_id.is_empty());
        all.sort_by_key(|(stored, _)| is_retired(&stored.bundle));
        all.first().map(|(_, deployment)| deployment.spec.deployment_id.clone())
    }

    /// Plans one Bundle, and makes the writes.
    pub fn reconcile(&mut self, name: &str) -> (BundlePlan, Vec<Change>) {
        let before: Vec<_> = (0..self.members.len()).map(|member| self.live(member)).collect();
        let plan = plan(&self.snapshot(name), self.now());
        let stored = self.bundles.get_mut(name).unwrap();
        let mut written = BTreeMap::new();
        for (cluster, write) in &plan.writes {
            let member = cluster.name.parse().unwrap();
            let mut deployment = write.deployment().clone();
            *deployment.metadata.generation.get_or_insert(0) += 1;
            written.insert(member, deployment.spec.rollback && !deployment.spec.remove);
            match write {
                Write::Delete(_) => stored.deployments.remove(&member),
                _ => stored.deployments.insert(member, Arc::new(deployment)),
            };
        }
        let status = stored.bundle.status.get_or_insert_default();
        status.rollout = plan.rollout_status(true);
        status.held_removals = plan.held_removals();
        status.outdated_agents = plan.outdated_agents.clone();
        let clusters = plan.clusters.iter().map(|(key, cluster)| (key.clone(), cluster.report.clone())).collect();
        let version = Version::of(&stored.bundle);
        stored.report = Some(Arc::new(BundleReport { version, clusters, is_complete: true, ..Default::default() }));
        if is_retired(&stored.bundle) && !plan.removal_waits && stored.deployments.is_empty() {
            self.bundles.remove(name);
        }
        let change = |(member, is_rollback): (usize, bool)| {
            let after = self.live(member);
            (after != before[member]).then(|| Change { member, before: before[member].clone(), after, is_rollback })
        };
        let changes = written.into_iter().filter_map(change).collect();
        (plan, changes)
    }

    /// Each agent that runs does what its deployments ask, and reports.
    pub fn run_agents(&mut self) {
        let now = self.now();
        let clock = self.start + Duration::from_secs(self.second as u64);
        for (name, stored) in &mut self.bundles {
            for (index, deployment) in &mut stored.deployments {
                let member = &mut self.members[*index];
                if member.is_silent {
                    member.healthy.clear();
                } else if !deployment.spec.deployment_id.is_empty() {
                    member.heard_at = Some(now);
                    let status = member.apply(name, deployment, clock);
                    Arc::make_mut(deployment).status = Some(Arc::new(serde_json::from_value(status).unwrap()));
                }
            }
        }
    }

    /// Runs the controller and the agents until nothing changes. Returns the last plan of the newest Bundle.
    pub fn settle(&mut self) -> BundlePlan {
        for _ in 0..30 {
            let state = |fleet: &Self| -> Vec<_> {
                fleet.bundles.values().map(|it| (it.bundle.status.clone(), it.deployments.clone())).collect()
            };
            let before = state(self);
            let mut names: Vec<String> = self.bundles.keys().cloned().collect();
            names.sort_by_key(|name| Some(name) == self.source.name.as_ref());
            let last = names.iter().map(|name| self.reconcile(name).0).fold(BundlePlan::default(), |_, plan| plan);
            self.run_agents();
            if state(self) == before {
                return last;
            }
        }
        panic!("the fleet does not come to rest");
    }

    pub fn wait(&mut self, seconds: i64) -> BundlePlan {
        self.settle();
        self.second += seconds;
        self.settle()
    }

    /// The status of the Bundle of the folder, or else of the one that is being removed.
    pub fn rollout(&self) -> RolloutStatus {
        let stored = self.source.name.as_ref().map_or(self.bundles.values().next(), |name| self.bundles.get(name));
        stored.and_then(|stored| stored.bundle.status.clone()).unwrap_or_default().rollout
    }

    /// Changes the requests of every Bundle, as a command with `--gitrepo` does.
    pub fn request(&mut self, change: impl Fn(&RolloutStatus, &mut Requests)) {
        for Stored { bundle, .. } in self.bundles.values_mut() {
            let rollout = bundle.status.clone().unwrap_or_default().rollout;
            let stored =
                bundle.annotations().get(labels::REQUESTS).map(|json| serde_json::from_str::<Requests>(json).unwrap());
            let revision = rollout.revision.clone();
            let mut requests =
                stored.filter(|it| it.revision == revision).unwrap_or(Requests { revision, ..Default::default() });
            change(&rollout, &mut requests);
            bundle.annotations_mut().insert(labels::REQUESTS.into(), json!(requests).to_string());
        }
    }

    pub fn approve(&mut self) {
        self.request(|rollout, requests| {
            if let Some(next) = rollout.missing_approvals.first() {
                if next.to_start { &mut requests.may_start } else { &mut requests.approved }.push(next.name.clone());
            }
            requests
                .approved_changes
                .extend(rollout.history.iter().filter(|it| it.awaits_approval).map(|it| it.revision.clone()));
        });
    }

    pub fn retry(&mut self) {
        self.request(|rollout, requests| {
            if !rollout.halted.is_empty() {
                *requests = Requests { revision: rollout.revision.clone(), ..Requests::default() };
            }
            requests.retries = rollout.retries + 1;
            requests.rolled_back_changes.clear();
        });
    }

    /// What each member is to run: its Content and its value, or `-`.
    pub fn running(&self) -> String {
        let shown = |id: String| id.replace(":options:", "").split('/').next().unwrap().to_owned();
        (0..self.members.len()).map(|member| self.live(member).map_or("-".into(), shown)).collect::<Vec<_>>().join(" ")
    }

    pub fn secrets(&self) -> BTreeSet<String> {
        (0..self.members.len()).filter_map(|member| Some(self.live(member)?.rsplit('/').next()?.to_owned())).collect()
    }
}

impl Member {
    pub fn is_healthy_on(&self, id: &str) -> bool {
        !self.is_broken && !id.contains(BAD)
    }

    /// Returns the status that the agent reports.
    fn apply(&mut self, name: &str, deployment: &Deployment, clock: Instant) -> Value {
        let spec = &deployment.spec;
        let id = &spec.deployment_id;
        let wants_claim = !spec.remove && !id.contains(NO_CLAIM);
        // No agent prunes a claim in a rollback.
        self.claim_holder.take_if(|holder| holder == name && spec.rollback && !wants_claim && !spec.remove);
        let holds_claim = self.claim_holder.as_deref() == Some(name);
        self.has_lost_claim |= holds_claim && !wants_claim && self.deletes_claim(&spec.options, spec.remove);
        if wants_claim && !is_leaving(spec) {
            self.claim_holder = Some(name.into());
        }
        if spec.remove {
            self.healthy.remove(name);
            return json!({"removedGeneration": deployment.metadata.generation});
        }
        let old = deployment.reported();
        let is_healthy = self.is_healthy_on(id);
        let healthy_for = self.healthy.entry(name.into()).or_default().note(spec, is_healthy, clock);
        let answer = json!({"request": spec.confirmation_request, "readyMilliseconds": healthy_for.as_millis() as u64});
        let given = old.confirmation.as_ref().filter(|given| given.request == spec.confirmation_request);
        json!({
            "appliedDeploymentID": id,
            "readyDeploymentID": if is_healthy { id } else { &old.ready_deployment_id },
            "ready": is_healthy,
            "nonModified": true,
            "finalFailure": id.contains(FATAL).then(|| json!({"deploymentID": id, "attempt": spec.attempt})),
            "resourceCounts": {"desiredReady": 1},
            "appliedObjects": if wants_claim { json!([claim()]) } else { json!([]) },
            "confirmation": given.map_or(answer, |given| json!(given)),
        })
    }

    fn deletes_claim(&self, options: &Options, is_removal: bool) -> bool {
        let manifest = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}});
        let forecast = Forecast { options, is_removal, is_chart: false, is_other_release: false };
        self.has_old_agent || matches!(forecast.of_departure(&manifest), Disposition::Delete(_))
    }
}
