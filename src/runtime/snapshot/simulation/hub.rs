//! Stands in for the API server and for the controller's writes. It decides nothing that a planner does.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use k8s_openapi::jiff::Timestamp;
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};
use tidegate_api::{Assignment, Bundle, Cluster, GitRepo, SourceRevision, SourceRevisionSpec, labels};
use tidegate_model::base::names;
use tidegate_model::features::Features;
use tidegate_model::source::SourceObject;
use tidegate_model::source::is_retired;
use tidegate_model::status::conditions::exact_time;
use tidegate_model::stored::{DeploymentId, revision};
use tidegate_model::variant::Checked;
use tidegate_model::{Key, stages};
use tidegate_plan::bundle::{BundleSnapshot, Deployment, Resolved, Write};
use tidegate_plan::promotion::{self, Request, Stage, StagePlans};
use tidegate_plan::rollout;

use crate::snapshot::windows::WindowParser;
use crate::snapshot::{self, disruption, targets};
use crate::{Caches, Store};

pub const NAMESPACE: &str = "fleet";

/// By the name of each bundle, its content.
pub type Files = BTreeMap<String, String>;

#[derive(Default)]
pub struct Hub {
    pub caches: Caches,
    /// By stage, the spec of its Promotion.
    pub requests: BTreeMap<String, Request>,
    /// The `rolloutStrategy` of every bundle.
    pub strategy: Value,
    /// A target for dev that later commits give the bundle `a`.
    pub in_dev: Value,
    pub watching_since: Timestamp,
    version: u64,
}

pub fn key(name: &str) -> Key {
    Key::new(NAMESPACE, name)
}

fn object<K: serde::de::DeserializeOwned>(name: &str, mut fields: Value) -> K {
    fields["metadata"]["name"] = name.into();
    fields["metadata"]["namespace"] = NAMESPACE.into();
    serde_json::from_value(fields).unwrap()
}

impl Hub {
    pub fn store<K: Resource>(&mut self, store: fn(&Caches) -> &Store<K>, mut object: K) {
        self.version += 1;
        object.meta_mut().resource_version = Some(self.version.to_string());
        store(&self.caches).remember(object);
    }

    pub fn set_stages(&mut self, stages: Value) {
        let metadata = json!({"generation": self.version});
        self.store(
            |it| &it.gitrepos,
            object::<GitRepo>("shop", json!({"metadata": metadata, "spec": {"repo": "r", "stages": stages}})),
        );
        if self.caches.assignments.get(&key("shop")).is_none() {
            self.store(|it| &it.assignments, object::<Assignment>("shop", json!({"spec": {}})));
        }
    }

    pub fn set_cluster(&mut self, name: &str, env: &str, offline_since: Option<Timestamp>) {
        let namespace = names::cluster_namespace(NAMESPACE, name);
        let agent =
            json!({"offline": offline_since.is_some(), "lastSeen": offline_since.unwrap_or_default().to_string()});
        let fields = json!({"metadata": {"labels": {"env": env}}, "spec": {}, "status": {"namespace": namespace, "agent": agent}});
        self.store(|it| &it.clusters, object::<Cluster>(name, fields));
        let annotations =
            json!({labels::AGENT_VERSION: "1", labels::AGENT_FEATURES: Features::of_this_release().annotation("1")});
        let lease = json!({"metadata": {"namespace": namespace, "name": names::AGENT, "annotations": annotations}});
        self.store(|it| &it.leases, serde_json::from_value(lease).unwrap());
        self.caches.fleet_epoch.fetch_add(1, Ordering::SeqCst);
    }

    pub fn set_budget(&mut self, env: &str, limit: usize) {
        let spec = json!({"selector": {"matchLabels": {"env": env}}, "maxDisrupted": limit});
        self.store(|it| &it.groups, object(env, json!({"spec": spec})));
    }

    /// A bundle's content stands in its `defaultNamespace`.
    fn bundle(&self, name: &str, content: &str, labels: Value) -> Bundle {
        let mut targets = vec![json!({"clusterSelector": {}})];
        if let Some(options) = self.in_dev.as_object() {
            let mut own = json!({"clusterSelector": {"matchLabels": {"env": "dev"}}});
            own.as_object_mut().unwrap().extend(options.clone());
            targets.splice(..0, (name == "a").then_some(own));
        }
        let spec = json!({"defaultNamespace": content, "targets": targets, "rolloutStrategy": self.strategy});
        object(name, json!({"metadata": {"labels": labels}, "spec": spec}))
    }

    fn apply(&mut self, mut bundle: Bundle) {
        let old = self.caches.bundles.get(&Key::of(&bundle)).unwrap_or_default();
        bundle.metadata.generation = Some(old.metadata.generation.unwrap_or(0) + i64::from(old.spec != bundle.spec));
        let approvals = old.annotations().iter().filter(|(key, _)| key.starts_with(labels::REMOVALS_APPROVED));
        bundle.annotations_mut().extend(approvals.map(|(key, value)| (key.clone(), value.clone())));
        bundle.status.clone_from(&old.status);
        self.store(|it| &it.bundles, bundle);
    }

    /// Writes a Bundle that is of no GitRepo.
    pub fn write_by_hand(&mut self, name: &str, content: &str) {
        self.apply(self.bundle(name, content, json!({})));
    }

    pub fn publish(&mut self, commit: &str, files: &Files, is_hotfix: bool, now: Timestamp) {
        let labels = json!({labels::REPO_NAME: "shop", labels::COMMIT: commit});
        let bundles: Vec<Bundle> =
            files.iter().map(|(name, content)| self.bundle(name, content, labels.clone())).collect();
        let (packed, digest) =
            revision::pack(bundles.iter().map(|it| revision::parts_of(it.clone()).unwrap().bundle)).unwrap();
        let spec = SourceRevisionSpec {
            git_repo: "shop".into(),
            commit: commit.into(),
            read_at: exact_time(self.caches.revisions_of(&key("shop")).next_read_at(now)),
            hotfix: is_hotfix,
            without_stages: self.repo().stages().is_empty(),
            bundles: packed,
            digest,
            ..SourceRevisionSpec::default()
        };
        self.store(|it| &it.revisions, object::<SourceRevision>(&format!("{commit}-{now}"), json!({"spec": spec})));
        if is_hotfix {
            return;
        }
        for old in self.caches.bundles_of(&key("shop")).iter().filter(|old| !files.contains_key(&old.name_any())) {
            let mut old = Bundle::clone(old);
            old.annotations_mut().entry(labels::RETIRED.into()).or_insert(exact_time(now));
            self.store(|it| &it.bundles, old);
        }
        for mut bundle in bundles {
            bundle.annotations_mut().insert(labels::READ.into(), format!("{} ", exact_time(now)));
            self.apply(bundle);
        }
    }

    pub fn repo(&self) -> SourceObject {
        self.caches.source(&key("shop")).unwrap()
    }

    pub fn assignment(&self) -> Arc<Assignment> {
        self.caches.assignments.get(&key("shop")).unwrap()
    }

    pub fn reconcile_stages(&mut self, now: Timestamp) {
        let repo = self.repo();
        let rules = stages::parse(repo.stages()).unwrap();
        let mut state = snapshot::stages::promotion_state(&self.caches, &repo);
        for cluster in self.caches.clusters.all().iter().map(|cluster| Key::of(&**cluster).to_string()) {
            state.stage_of.extend(snapshot::stages::name_of(&self.caches, &rules, &cluster).map(|it| (cluster, it)));
        }
        let old = self.assignment();
        let requests: Vec<Request> = self.requests.values().cloned().collect();
        let spec = promotion::plan(&rules, &old.spec, &requests, &state, now).assignment;
        for name in state.revisions.expired(&spec) {
            self.caches.revisions.forget(&key(&name));
        }
        if spec != old.spec {
            self.store(|it| &it.assignments, Assignment { metadata: old.metadata.clone(), spec });
        }
        let layout = snapshot::stages::layout(&self.caches, &repo).unwrap_or_default();
        for wanted in layout.stages.iter().filter_map(|stage| stage.commit()).flat_map(|commit| commit.bundles.values())
        {
            if self.caches.bundles.get(&Key::of(&**wanted)).is_none() {
                let mut bundle = Bundle::clone(wanted);
                bundle.metadata.annotations = Some([(labels::RETIRED.into(), exact_time(now))].into());
                self.apply(bundle);
            }
        }
    }

    fn snapshot(&self, stored: &Arc<Bundle>, stage: Option<&Stage>, now: Timestamp) -> BundleSnapshot {
        let caches = &self.caches;
        let bundle = stage.map_or(stored.clone(), |stage| stage.view(stored));
        if let Some(stage) = stage.filter(|stage| stage.hold(&stored.name_any()).is_some()) {
            return snapshot::held(caches, bundle, stage);
        }
        let resolved = if is_retired(&bundle) {
            Resolved::retired(&bundle, Default::default())
        } else {
            self.render(&bundle, stage, now)
        };
        let start = BundleSnapshot {
            key: Key::of(&*bundle),
            intent: snapshot::deploy_intent(caches, &bundle),
            bundle: Some(bundle),
            resolved: Arc::new(resolved),
            watching_since: self.watching_since,
            ..BundleSnapshot::default()
        };
        snapshot::take(caches, start, stage, now)
    }

    fn render(&self, bundle: &Bundle, stage: Option<&Stage>, now: Timestamp) -> Resolved {
        let checked = Checked::new(&bundle.spec).unwrap();
        let desired = |one: &targets::Match| {
            let in_dev = bundle.spec.targets.first().filter(|_| one.facts.name == "d").map(|target| &target.options);
            let options = in_dev.filter(|own| !own.default_namespace.is_empty()).unwrap_or(&bundle.spec.options);
            let id = DeploymentId::new(&options.default_namespace, &Default::default());
            match options.default_namespace.contains("invalid") {
                true => Err(tidegate_model::Diagnostic::new("it does not render").into()),
                false => Ok(targets::unrendered(id.as_str(), Default::default(), options, Features::default())),
            }
        };
        let mut parser = WindowParser::new(&self.caches, now);
        let matches = targets::matching(&self.caches, bundle, &checked, stage).0;
        Resolved {
            targets: matches.iter().map(|one| one.target(bundle, &checked, desired(one), &mut parser)).collect(),
            inputs: Some(rollout::inputs_hash(&bundle.spec, &[], &Value::Null)),
            strategy: checked.strategy.clone(),
            ..Resolved::default()
        }
    }

    /// Returns each deployment that it has written, as it was before and as it is now.
    pub fn reconcile_bundle(&mut self, name: &str, now: Timestamp) -> Vec<(Arc<Deployment>, Deployment)> {
        let Some(stored) = self.caches.bundles.get(&key(name)) else { return Vec::new() };
        let all = snapshot::stages::of_bundle(&self.caches, &stored).into_iter();
        let snapshots = all.map(|stage| (stage.clone(), self.snapshot(&stored, stage.as_deref(), now))).collect();
        let budgets = disruption::read(&self.caches, &[NAMESPACE].into(), Some(""));
        let plans = StagePlans::new(Some(stored.clone()), snapshots, budgets, now);
        if plans.are_premature() {
            let last = self.caches.reports.get(&key(name)).unwrap_or_default();
            self.caches.reports.replace(&key(name), Some(Arc::new(plans.premature_report(&last))));
            return Vec::new();
        }
        let mut written = Vec::new();
        for write in plans.plans().flat_map(|plan| plan.writes.values()) {
            let mut deployment = write.deployment().clone();
            let old = self.caches.deployments.forget(&Key::of(&deployment)).unwrap_or_default();
            if !matches!(write, Write::Delete(_)) {
                *deployment.metadata.generation.get_or_insert(0) += 1;
                self.store(|it| &it.deployments, deployment.clone());
                written.push((old, deployment));
            }
        }
        if plans.are_finished() && self.caches.deployments_of(&key(name)).is_empty() {
            self.caches.bundles.forget(&key(name));
            self.caches.reports.replace(&key(name), None);
            return written;
        }
        self.caches.reports.replace(&key(name), Some(Arc::new(plans.report())));
        let observed_generation = stored.metadata.generation.unwrap_or_default();
        let status = tidegate_api::BundleStatus { observed_generation, ..plans.remembered(true) };
        if stored.status.as_ref() != Some(&status) {
            self.store(|it| &it.bundles, Bundle { status: Some(status), ..Bundle::clone(&stored) });
        }
        written
    }

    /// Approves every removal that waits in one stage. Returns how many clusters had one.
    pub fn approve_removals(&mut self, stage: &str) -> i64 {
        let mut count = 0;
        for stored in self.caches.bundles.all() {
            let Some(held) = stages::rollout_in(&stored, stage).map(|it| &it.held_removals).filter(|it| it.count > 0)
            else {
                continue;
            };
            let mut bundle = Bundle::clone(&stored);
            bundle
                .annotations_mut()
                .insert(stages::annotation_key(labels::REMOVALS_APPROVED, stage), held.latest.clone());
            self.store(|it| &it.bundles, bundle);
            count += held.count;
        }
        count
    }

    /// What is stored, as a backup has it and as a controller finds it at its start.
    pub fn copy(&self, now: Timestamp) -> Self {
        fn fill<K: Resource + Clone>(from: &Store<K>, to: &Store<K>) {
            from.all().iter().for_each(|object| to.remember(K::clone(object)));
        }
        let old = &self.caches;
        let caches = Caches::default();
        fill(&old.gitrepos, &caches.gitrepos);
        fill(&old.bundles, &caches.bundles);
        fill(&old.deployments, &caches.deployments);
        fill(&old.clusters, &caches.clusters);
        fill(&old.groups, &caches.groups);
        fill(&old.leases, &caches.leases);
        fill(&old.revisions, &caches.revisions);
        fill(&old.assignments, &caches.assignments);
        Self {
            caches,
            requests: self.requests.clone(),
            strategy: self.strategy.clone(),
            in_dev: self.in_dev.clone(),
            watching_since: now,
            version: self.version,
        }
    }
}
