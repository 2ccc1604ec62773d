//! A hub of one Bundle for the planner's tests. It stores each plan's writes, as the controller would.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use kube::api::ObjectMeta;
use serde_json::{Value, json};
use tidegate_api::{Bundle, BundleDeploymentSpec, Options, State, labels};
use tidegate_model::Key;
use tidegate_model::features::Features;
use tidegate_model::stored::DeploymentId;
use tidegate_model::strategy::Strategy;
use tidegate_testing::parse;

use super::*;

/// A revision whose Content has this name. `needs` are features, with commas between.
pub fn revision_needing(content: &str, needs: &str) -> Option<Desired> {
    let variant =
        Arc::new(StoredVariant { content: content.into(), is_empty: content == "empty", ..Default::default() });
    let id = DeploymentId::new(content, &Options::default());
    Some(Ok(Arc::new(DesiredDeployment { id, variant, values: None, needs: Features::parse(needs) })))
}

pub fn revision(content: &str) -> Option<Desired> {
    revision_needing(content, "content/v1")
}

pub fn error() -> Option<Desired> {
    Some(Err(ResolveError::Invalid("bad".into())))
}

pub struct Hub {
    pub snapshot: BundleSnapshot,
    pub now: Timestamp,
    /// The metadata of each cluster's namespace.
    pub namespaces: BTreeMap<String, ObjectMeta>,
}

impl Hub {
    /// The Bundle `web`, for the clusters c0, c1 and so on, which have nothing yet.
    pub fn empty(clusters: usize, strategy: &str) -> Self {
        let cluster = |index| ClusterState {
            key: Key::new("fleet", &format!("c{index}")),
            namespace: format!("cluster-{index}"),
            is_provisioned: true,
            agent_features: Features::parse("content/v1"),
            desired: revision("one"),
            ..ClusterState::default()
        };
        let strategy = Strategy::parse(&parse(&format!("{{{strategy}}}")), 0).unwrap();
        let snapshot = BundleSnapshot {
            key: Key::new("fleet", "web"),
            bundle: Some(Arc::default()),
            intent: Intent::Deploy { paused: false },
            resolved: Arc::new(Resolved { strategy, ..Resolved::default() }),
            clusters: (0..clusters).map(cluster).collect(),
            ..BundleSnapshot::default()
        };
        Self { snapshot, now: Timestamp::UNIX_EPOCH, namespaces: BTreeMap::new() }
    }

    /// The same, once every cluster is Ready on the revision `one`.
    pub fn running(clusters: usize, strategy: &str) -> Self {
        let mut hub = Self::empty(clusters, strategy);
        hub.settle();
        hub
    }

    pub fn bundle(&mut self) -> &mut Bundle {
        Arc::make_mut(self.snapshot.bundle.as_mut().unwrap())
    }

    pub fn annotate(&mut self, key: &str, value: &str) {
        self.bundle().annotations_mut().insert(key.into(), value.into());
    }

    pub fn cluster(&mut self, index: usize) -> &mut ClusterState {
        &mut self.snapshot.clusters[index]
    }

    pub fn deployment(&mut self, index: usize) -> &mut Deployment {
        Arc::make_mut(self.cluster(index).existing.as_mut().unwrap())
    }

    pub fn spec(&mut self, index: usize) -> BundleDeploymentSpec {
        (*self.deployment(index).spec).clone()
    }

    pub fn report(&mut self, index: usize, status: Value) {
        self.deployment(index).status = Some(serde_json::from_value(status).unwrap());
    }

    pub fn wait(&mut self, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
    }

    /// Plans, and makes the writes.
    pub fn reconcile(&mut self) -> BundlePlan {
        let snapshot = &mut self.snapshot;
        snapshot.recently_removed_from.clear();
        for cluster in &mut snapshot.clusters {
            cluster.recent_removals = StoredRemovals::of(self.namespaces.entry(cluster.namespace.clone()).or_default());
            if cluster.recent_removals.may_include(&snapshot.key, self.now) {
                snapshot.recently_removed_from.insert(cluster.namespace.clone());
            }
        }
        let plan = plan(snapshot, self.now);
        for cluster in &mut snapshot.clusters {
            let Some(write) = plan.writes.get(&cluster.key) else { continue };
            if let Write::Untarget { record: Some(record), .. } = write {
                let annotations = [(labels::RECENT_REMOVALS.into(), record.to_annotation())];
                self.namespaces.entry(cluster.namespace.clone()).or_default().annotations = Some(annotations.into());
            }
            let mut stored = write.deployment().clone();
            *stored.metadata.generation.get_or_insert(0) += 1;
            cluster.existing = if matches!(write, Write::Delete(_)) { None } else { Some(Arc::new(stored)) };
        }
        self.bundle().status.get_or_insert_default().rollout = plan.rollout_status(true);
        self.bundle().status.get_or_insert_default().outdated_agents = plan.outdated_agents.clone();
        self.bundle().status.get_or_insert_default().held_removals = plan.held_removals();
        plan
    }

    /// Reconciles, with agents that do all that they are asked, until nothing is left to write.
    pub fn settle(&mut self) -> BundlePlan {
        while !self.reconcile().writes.is_empty() {
            for index in 0..self.snapshot.clusters.len() {
                let Some(existing) = self.cluster(index).existing.clone() else { continue };
                let removed = existing.metadata.generation.filter(|_| existing.spec.remove);
                let status = json!({
                    "appliedDeploymentID": existing.spec.deployment_id, "ready": true, "nonModified": true,
                    "resourceCounts": {"desiredReady": 1}, "removedGeneration": removed,
                });
                self.report(index, status);
            }
        }
        self.reconcile()
    }

    /// The Content that each cluster is to run, or `-`.
    pub fn live(&self) -> Vec<&str> {
        let existing = self.snapshot.clusters.iter().map(|cluster| cluster.existing.as_ref());
        existing.map(|found| found.map_or("-", |found| DeploymentId::content_in(&found.spec.deployment_id))).collect()
    }
}

pub fn states(plan: &BundlePlan) -> Vec<State> {
    plan.clusters.values().map(|cluster| cluster.report.state).collect()
}
