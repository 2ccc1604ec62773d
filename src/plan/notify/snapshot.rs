//! What the notification planner is given: the objects that one Notifier selects.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tidegate_api::{Assignment, AuditTrail, Bundle, Condition, RolloutStatus, SourceStatus};
use tidegate_model::Key;
use tidegate_model::source::{SourceObject, commit_of};
use tidegate_model::status::conditions::{self, ACCEPTED, SYNCED, VERIFIED};

use crate::bundle::{BundleReport, Deployment, Version};
use crate::promotion::Revisions;

#[derive(Default)]
pub struct Snapshot {
    pub sources: Vec<SourceView>,
    pub clusters: Vec<ClusterView>,
    pub trail: Arc<AuditTrail>,
}

/// A GitRepo or a HelmOp with its Bundles, or one Bundle that has neither.
#[derive(Default)]
pub struct SourceView {
    /// As [`tidegate_model::source::Source::repo`] gives it, or that Bundle's.
    pub key: Key,
    pub object: Option<SourceObject>,
    /// The host that it is fetched from.
    pub server: String,
    /// Its path on the git host of the Notifier, if it is to get commit statuses.
    pub repository: Option<String>,
    pub assignment: Arc<Assignment>,
    pub revisions: Revisions,
    pub bundles: Vec<BundleView>,
    /// A Bundle of it is deleted, and a cluster that is online has yet to remove it.
    pub is_removing: bool,
}

pub struct BundleView {
    pub bundle: Arc<Bundle>,
    pub report: Arc<BundleReport>,
    /// Those of the clusters that are not Ready.
    pub unready: BTreeMap<Key, Arc<Deployment>>,
}

/// A Cluster whose agent has checked in at some time.
pub struct ClusterView {
    pub name: String,
    pub is_offline: bool,
    pub last_heartbeat: Timestamp,
    /// Between its heartbeats.
    pub interval: Duration,
}

impl SourceView {
    pub(super) fn status(&self) -> Option<&SourceStatus> {
        self.object.as_ref()?.status()
    }

    /// Whether its statuses describe its specs. Until then, a part of a commit could look like the whole.
    pub(super) fn is_current(&self) -> bool {
        let is_read = |object: &SourceObject| {
            let is_observed = |status: &&SourceStatus| Some(status.observed_generation) == object.meta().generation;
            object.status().filter(is_observed).is_some_and(|status| status.git_job_status != "InProgress")
        };
        let is_planned = |BundleView { bundle, report, .. }: &BundleView| {
            let observed = bundle.status.as_ref().map(|status| status.observed_generation);
            report.version == Version::of(&**bundle) && observed == bundle.metadata.generation
        };
        self.object.as_ref().is_none_or(is_read) && self.bundles.iter().all(is_planned) && !self.lags()
    }

    /// The Bundles have the next commit a moment before their source says so.
    fn lags(&self) -> bool {
        let Some((object, status)) = self.object.as_ref().zip(self.status()) else { return false };
        let Some(read) = self.revisions.iter().find(|it| it.spec.commit == status.commit && !it.spec.hotfix) else {
            return false;
        };
        let is_ahead =
            |view: &BundleView| commit_of(&view.bundle) != status.commit && Revisions::is_later(&view.bundle, read);
        reading_failure(object).is_none() && self.bundles.iter().any(is_ahead)
    }

    /// What a person calls a cluster that is given as `namespace/name`.
    pub(super) fn cluster_name(&self, cluster: &str) -> String {
        cluster.strip_prefix(&format!("{}/", self.key.namespace)).unwrap_or(cluster).into()
    }
}

impl BundleView {
    pub(super) fn name(&self) -> String {
        self.bundle.metadata.name.clone().unwrap_or_default()
    }

    /// Its rollout in a stage, or with an empty name outside of any.
    pub(super) fn rollout(&self, stage: &str) -> Option<&RolloutStatus> {
        let status = self.bundle.status.as_ref()?;
        match stage {
            "" => Some(&status.rollout),
            stage => status.stages.iter().find(|own| own.name == stage).map(|own| &own.rollout),
        }
    }
}

pub(super) fn failed<'a>(source: &'a SourceObject, type_: &str) -> Option<&'a Condition> {
    conditions::find(&source.status()?.conditions, type_).filter(|found| !found.is_true())
}

/// The first step of reading a source that has failed.
pub(super) fn reading_failure(source: &SourceObject) -> Option<&Condition> {
    [ACCEPTED, source.polling_condition(), VERIFIED, SYNCED].into_iter().find_map(|it| failed(source, it))
}
