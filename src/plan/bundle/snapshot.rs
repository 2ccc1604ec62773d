//! The input of the Bundle planner: one Bundle and all that bears on it, as the caches held them.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{Bundle, CheckResult, GateRules, LastReady, labels};
use tidegate_model::Key;
use tidegate_model::features::Features;
use tidegate_model::source::{SourceObject, commit_of, is_retired};
use tidegate_model::stored::values::PackedValues;
use tidegate_model::template;
use tidegate_model::window::Opening;

use super::dependencies::Dependencies;
use super::deployment::Deployment;
use super::desired::{Desired, Resolved};
use super::recent_removals::StoredRemovals;
use super::siblings::Siblings;
use super::stage::StageContext;
use crate::rollout::strictest;

/// What the Bundle asks of its deployments.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Intent {
    Deploy {
        paused: bool,
    },
    /// The Bundle was deleted.
    Remove,
    /// The Bundle is gone, or is going with its namespace or CRD. Removals that have begun go on, and none begins.
    #[default]
    Abandon,
}

impl Intent {
    /// For a Bundle that is not being deleted. Its source's pause applies at once, even while fetching fails.
    pub fn deploy(bundle: &Bundle, repo: Option<&SourceObject>) -> Self {
        // A pause that came from `fleet.yaml` ends when the folder is deleted. One that was set by hand does not.
        let is_paused =
            bundle.spec.paused && (!is_retired(bundle) || bundle.annotations().contains_key(labels::PAUSED));
        Self::Deploy { paused: is_paused || repo.is_some_and(SourceObject::is_paused) }
    }

    pub fn is_deploy(self) -> bool {
        matches!(self, Self::Deploy { .. })
    }

    pub fn is_paused(self) -> bool {
        self == Self::Deploy { paused: true }
    }
}

#[derive(Default)]
pub struct BundleSnapshot {
    pub key: Key,
    /// `None` once it is gone.
    pub bundle: Option<Arc<Bundle>>,
    pub repo: Option<SourceObject>,
    /// The latest commit of its source, if the Bundle is as that has it. Not set for the Bundle of a stage's commit.
    pub head: Option<Head>,
    pub intent: Intent,
    pub resolved: Arc<Resolved>,
    /// The targeted clusters, and then the others that still have a deployment of this Bundle, or lately had one.
    pub clusters: Vec<ClusterState>,
    pub siblings: Siblings,
    pub dependencies: Dependencies,
    /// Set if `bundle` is the one of a stage's commit. `clusters` are then that stage's alone.
    pub stage: Option<StageContext>,
    /// The cluster namespaces that record a recent removal of this Bundle. Read only if a removal is to be decided.
    pub recently_removed_from: BTreeSet<String>,
    /// Since when the hub has been watched without a break. No deadline counts from earlier.
    pub watching_since: Timestamp,
}

pub struct Head {
    pub commit: String,
    pub read_at: Timestamp,
}

impl BundleSnapshot {
    /// The commit that a change belongs to. An edit of a ClusterGroup thus has one commit in all the Bundles of a source.
    pub fn commit(&self) -> &str {
        self.head
            .as_ref()
            .map(|head| head.commit.as_str())
            .or(self.bundle.as_deref().map(commit_of))
            .unwrap_or_default()
    }

    pub fn labels(&self) -> &BTreeMap<String, String> {
        static NONE: BTreeMap<String, String> = BTreeMap::new();
        self.bundle.as_ref().map_or(&NONE, |bundle| bundle.labels())
    }

    /// The rules that are in force. A new Bundle starts with the gates of all that it replaces, and objects that move
    /// in bring their gates along.
    pub fn gate_rules(&self) -> Option<Cow<'_, GateRules>> {
        let own = self.bundle.iter().filter_map(|bundle| bundle.status.as_ref());
        let own = own.map(|status| &status.rollout).find(|rollout| !rollout.revision.is_empty());
        let replaced = self.siblings.replaced.iter().rev().filter(|_| own.is_none());
        let others = self.siblings.donors.iter().chain(replaced).flat_map(|bundle| &bundle.status);
        strictest(others.map(|status| &status.rollout).chain(own).map(|rollout| &rollout.rules))
    }

    /// Whether, by the stored status, an error or an old agent has kept the newest revision from being staged there.
    pub fn was_left_out(&self, cluster: &ClusterState) -> bool {
        let name = cluster.key.to_string();
        let mut statuses = self.bundle.iter().filter_map(|bundle| bundle.status.as_ref());
        statuses.any(|status| status.unrendered.has(&name) || status.outdated_agents.clusters.has(&name))
    }

    /// Whether its stage takes a cluster back to an earlier commit than it has.
    pub fn goes_back(&self, existing: &Deployment) -> bool {
        self.stage.as_ref().is_some_and(|stage| stage.later_commits.contains(&existing.live().commit))
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.bundle.as_ref()?.annotations().get(key).map(String::as_str)
    }
}

/// One cluster, as one Bundle sees it.
#[derive(Default)]
pub struct ClusterState {
    pub key: Key,
    /// The cluster's namespace on the hub.
    pub namespace: String,
    /// That namespace is ready for deployments.
    pub is_provisioned: bool,
    pub paused: bool,
    /// If it is offline, when it was last seen.
    pub offline_since: Option<Timestamp>,
    /// The agent's latest heartbeat.
    pub heard_at: Option<Timestamp>,
    pub agent_features: Features,
    /// Set if some gate of the Bundle or of its stage has checks.
    pub template_context: Option<Arc<template::Context>>,
    /// The results of the checks that the hub runs for it.
    pub hub_checks: Vec<CheckResult>,
    /// The checks of its stage go through this Bundle's deployment, as one of them must carry those.
    pub carries_stage_checks: bool,
    /// `None` if the cluster is not targeted.
    pub desired: Option<Desired>,
    pub existing: Option<Arc<Deployment>>,
    /// What it runs of the Bundles that this one replaces. Read only while it runs nothing of this one.
    pub predecessors: Vec<Predecessor>,
    pub partitions: Vec<usize>,
    /// Its partitions under [`BundleSnapshot::gate_rules`].
    pub earlier_partitions: Vec<usize>,
    /// For each of its deployment IDs that has an outdated copy of a Secret: the same with the present copy.
    pub rotated: BTreeMap<String, Arc<Rotated>>,
    /// If it is new and its partition runs an earlier revision: that revision, with this cluster's values.
    pub earlier: Option<Earlier>,
    pub opening: Opening,
    /// The Bundles that run here and no longer target the cluster. Read only if a removal is to be decided.
    pub leaving_bundles: BTreeSet<Key>,
    /// It runs two or more Bundles, and none of them targets it any more. Read only if a removal is to be decided.
    pub loses_all: bool,
    /// Read only if a removal is to be decided.
    pub recent_removals: StoredRemovals,
    /// The latest `stagedAt` of the Bundle's source here. Read only if the agent waits for pending receivers.
    pub last_staged_at: Option<Timestamp>,
}

pub struct Predecessor {
    pub bundle: Arc<Bundle>,
    pub deployment: Arc<Deployment>,
}

pub struct Rotated {
    pub id: String,
    pub values: PackedValues,
}

pub struct Earlier {
    pub deployment: LastReady,
    pub values: Option<PackedValues>,
}

impl ClusterState {
    /// The ID with the present copies of Secrets. Deployments that differ only in those are the same revision.
    pub fn current_id<'a>(&'a self, id: &'a str) -> &'a str {
        self.rotated.get(id).map_or(id, |rotated| &rotated.id)
    }

    /// The Bundle that it runs in place of this one, if someone has paused that. A rename must not end the pause.
    pub fn paused_predecessor(&self) -> Option<&Bundle> {
        let mut bundles = self.predecessors.iter().map(|predecessor| &*predecessor.bundle);
        bundles.find(|bundle| bundle.annotations().contains_key(labels::PAUSED))
    }

    /// Whether no revision has been promoted on it.
    pub fn runs_nothing(&self) -> bool {
        self.existing.as_ref().is_none_or(|existing| existing.spec.deployment_id.is_empty())
    }

    /// The agent's message, if the deployment is suspended on the member.
    pub fn suspension(&self) -> Option<&str> {
        Some(self.existing.as_ref()?.reported().suspended.as_str()).filter(|message| !message.is_empty())
    }

    /// Whether it runs the Bundle, is no longer targeted, and has not been asked to remove it.
    pub fn is_leaving(&self) -> bool {
        let is_running = |existing: &Deployment| !existing.spec.remove && !existing.spec.deployment_id.is_empty();
        self.desired.is_none() && self.existing.as_deref().is_some_and(is_running)
    }
}
