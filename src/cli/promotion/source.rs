//! One GitRepo's or HelmOp's stages, as the hub has them now.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, ensure};
use kube::Client;
use tidegate_api::{Assignment, BundleSpec, PromotionSpec, SourceRevision, labels};
use tidegate_model::Key;
use tidegate_model::base::{names, syntax};
use tidegate_model::source::SourceObject;
use tidegate_model::stages::{self, ALL, StageRule};
use tidegate_model::targeting::Targeting;
use tidegate_plan::promotion::{self, Deployed, Effect, Pipeline, PromotionState, Refusal, Versions};
use tidegate_runtime::{Caches, snapshot};
use tidegate_view::load;
use tidegate_view::text::commit_text;

use crate::cli::Hub;

pub struct Source {
    pub client: Client,
    /// Whether a preview may read the files of the bundles.
    pub reads_files: bool,
    pub caches: Arc<Caches>,
    pub repo: SourceObject,
    pub rules: Vec<StageRule>,
    pub assignment: Arc<Assignment>,
    pub state: PromotionState,
}

impl Source {
    pub async fn load(hub: &Hub, name: &str) -> anyhow::Result<Self> {
        let client = hub.connection.client().await?;
        let (owner, _) = hub.source(&client, name).await;
        let key = owner.repo().unwrap_or_default();
        let own = format!("{}={},{}", labels::BUNDLE_NAMESPACE, hub.namespace, owner.selector());
        let caches = load::snapshot(&client, &hub.namespace, Some(&own)).await?;
        Self::within(client, Arc::new(caches), &key)
    }

    /// From caches that are filled already.
    pub fn within(client: Client, caches: Arc<Caches>, key: &Key) -> anyhow::Result<Self> {
        let Key { namespace, name } = key;
        let repo = caches.source(key);
        let repo =
            repo.with_context(|| format!("{namespace} has no GitRepo or HelmOp {name}; `tidegate status` lists them"))?;
        let rules = stages::parse(repo.stages())?;
        ensure!(
            caches.assignments.has_listed(),
            "you may not list assignments and sourcerevisions; the role tidegate-viewer may"
        );
        let assignment = caches.assignments.get(key);
        let assignment =
            assignment.with_context(|| format!("the controller has not seen {name} yet; check that it runs"))?;
        let mut state = PromotionState { revisions: caches.revisions_of(key), ..PromotionState::default() };
        state.withdrawn = snapshot::stages::layout(&caches, &repo).map(|it| it.withdrawn.clone()).unwrap_or_default();
        for cluster in caches.clusters.all().iter().map(|cluster| Key::of(&**cluster).to_string()) {
            state.stage_of.extend(snapshot::stages::name_of(&caches, &rules, &cluster).map(|stage| (cluster, stage)));
        }
        Ok(Self { client, reads_files: true, caches, repo, rules, assignment, state })
    }

    pub fn key(&self) -> Key {
        self.repo.key()
    }

    /// A commit for the user, with the version that it stands for.
    pub fn shown(&self, commit: &str) -> String {
        let kept = self.state.revisions.iter().find(|it| it.spec.commit == commit);
        commit_text(commit, kept.map_or("", |it| &it.spec.version))
    }

    /// There is at least one.
    pub fn stage_names(&self) -> Vec<String> {
        let default = self.rules.is_empty().then(|| ALL.to_owned());
        self.rules.iter().map(|rule| rule.name.clone()).chain(default).collect()
    }

    pub fn checked(&self, stage: &str) -> anyhow::Result<String> {
        let names = self.stage_names();
        ensure!(
            names.iter().any(|name| name == stage),
            "{} has no stage {stage}; it has {}",
            self.key().name,
            names.join(", ")
        );
        Ok(stage.into())
    }

    pub fn stage_of(&self, cluster: &Key) -> anyhow::Result<String> {
        ensure!(
            self.caches.clusters.get(cluster).is_some(),
            "there is no Cluster {cluster}; `tidegate status` lists them"
        );
        let stage = self.state.stage_of.get(&cluster.to_string());
        stage.cloned().with_context(|| format!("{cluster} is in no stage, so it keeps what it has already"))
    }

    pub fn decide(&self, stage: &str, request: &PromotionSpec) -> Result<Effect<'_>, Refusal> {
        promotion::decide(&self.rules, &self.assignment.spec, &self.state, stage, request)
    }

    /// The revision that a stage has.
    pub fn current(&self, stage: &str) -> Option<&SourceRevision> {
        let assigned =
            self.assignment.spec.stages.iter().find(|own| own.name == stage).and_then(|own| own.assigned.as_ref());
        match assigned {
            Some(assigned) => self.state.revisions.get(&assigned.revision),
            None => self.state.revisions.head().filter(|_| self.rules.is_empty()),
        }
    }

    /// For clusters whose stage has no commit: the oldest revision that one of them runs.
    pub fn oldest_on(&self, clusters: &BTreeSet<String>) -> Option<&SourceRevision> {
        let names = snapshot::stages::running_on(&self.caches, &self.key(), |it| clusters.contains(&it.to_string()));
        names.iter().filter_map(|name| self.state.revisions.get(name)).min_by_key(|it| &it.spec.read_at)
    }

    pub fn pipeline(&self) -> Pipeline<'_> {
        Pipeline { rules: &self.rules, assignment: &self.assignment.spec, state: &self.state }
    }

    /// The revision that a cluster has, by its pin or its stage.
    pub fn assigned_to(&self, cluster: &str) -> Option<&SourceRevision> {
        match self.assignment.spec.pins.iter().find(|pin| pin.cluster == cluster) {
            Some(pin) => self.state.revisions.get(&pin.assigned.revision),
            None => self.current(self.state.stage_of.get(cluster)?),
        }
    }

    /// The clusters that follow a stage.
    pub fn clusters_of(&self, stage: &str) -> BTreeSet<String> {
        let is_pinned = |cluster: &String| self.assignment.spec.pins.iter().any(|pin| pin.cluster == *cluster);
        let own = self.state.stage_of.iter().filter(|(cluster, own)| *own == stage && !is_pinned(cluster));
        own.map(|(cluster, _)| cluster.clone()).collect()
    }

    /// `cluster` is `namespace/name`.
    pub fn deployed_on(&self, cluster: &str) -> Vec<Deployed> {
        let (namespace, name) = cluster.split_once('/').unwrap_or_default();
        let own = self.caches.deployments.in_namespace(&names::cluster_namespace(namespace, name));
        let source = Some(self.repo.source());
        own.iter().filter(|it| it.source() == source).map(|it| Deployed::of(it)).collect()
    }

    /// The revision that a cluster runs in full. While its stage's has yet to reach it, that is an earlier one.
    pub fn revision_on(&self, cluster: &Key) -> Option<&SourceRevision> {
        let facts = self.caches.facts_of(&*self.caches.clusters.get(cluster)?);
        let is_target = |spec: &BundleSpec| !matches!(Targeting::new(spec).and_then(|it| it.choose(&facts)), Ok(None));
        let cluster = cluster.to_string();
        Versions::new(&self.state.revisions).unchanged(
            self.assigned_to(&cluster),
            &self.deployed_on(&cluster),
            is_target,
        )
    }

    /// With `to`, the stages that are past that commit. Without, those that have `from`, or else the newest commit.
    pub fn stages_to_roll_back(&self, from: Option<&str>, to: Option<&str>) -> Vec<String> {
        let read_at = |stage: &String| self.current(stage).map(|revision| &revision.spec.read_at);
        let mut stages = self.stage_names();
        if let Some(to) = to {
            // The controller refuses a commit that it does not keep, and says so.
            let target = self.state.revisions.of_commit(to).last().map(|revision| &revision.spec.read_at);
            let is_there = |stage: &String| {
                self.current(stage).is_some_and(|it| syntax::names_commit(to, &it.spec.commit, &it.spec.version))
            };
            stages.retain(|stage| self.rules.is_empty() || (read_at(stage) > target && !is_there(stage)));
        } else if from.is_none() {
            let newest = stages.iter().filter_map(read_at).max();
            stages.retain(|stage| newest.is_some() && read_at(stage) == newest);
        }
        stages
    }
}
