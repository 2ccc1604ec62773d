//! The output of the Bundle planner: what to write, and what to report.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use tidegate_api::{ClusterSet, HeldRemovals, OutdatedAgents, RolloutStatus, Summary, outcome};
use tidegate_model::Key;
use tidegate_model::status::conditions::exact_time;
use tidegate_model::status::{Cause, Notice, Report, Tally};

use super::checks::HubCheck;
use super::deployment::Deployment;
use super::recent_removals::RecentRemovals;
use super::report::StageReport;
use crate::rollout::{self, Hold, PartitionPlan};

/// A write of one deployment.
#[derive(Debug, PartialEq)]
pub enum Write {
    Create(Deployment),
    Update(Deployment),
    /// An update on a cluster that has stopped being targeted. It sets `spec.remove`, or holds that for approval.
    Untarget {
        deployment: Deployment,
        /// The cluster's new record, if the removal counts against `removalLimit`. It must be stored first.
        record: Option<RecentRemovals>,
    },
    Delete(Deployment),
}

impl Write {
    pub fn deployment(&self) -> &Deployment {
        match self {
            Self::Create(deployment)
            | Self::Update(deployment)
            | Self::Untarget { deployment, .. }
            | Self::Delete(deployment) => deployment,
        }
    }
}

/// What is reported of one cluster.
#[derive(Clone, Debug, Default)]
pub struct ClusterPlan {
    /// Its state once the writes are made.
    pub report: Report,
    /// The hold on its promotion, with the message for this cluster.
    pub hold: Option<(Hold, String)>,
    /// The hold that the report's message explains. A message from the agent comes first.
    pub explained: Option<Hold>,
}

#[derive(Debug, Default)]
pub struct BundlePlan {
    /// By cluster.
    pub writes: BTreeMap<Key, Write>,
    pub clusters: BTreeMap<Key, ClusterPlan>,
    pub rollout: rollout::Plan,
    /// The targeted clusters, and then those whose removal is part of the rollout. The indexes in `rollout` refer to these.
    pub targets: Vec<Key>,
    /// The clusters that `tidegate approve --now` names for the current revision.
    pub expedited: Vec<String>,
    pub created: usize,
    pub max_new: usize,
    pub unrendered: ClusterSet,
    pub outdated_agents: OutdatedAgents,
    /// What waits for `tidegate approve`: since when on each cluster, and why.
    pub(super) awaiting_approval: Vec<(Timestamp, String)>,
    /// An approval that lies in the future. It is stored, so that time does not make it valid.
    pub(super) ignored_approval: String,
    /// Why the Bundle is Stalled.
    pub problem: Option<Notice>,
    pub warnings: Vec<Notice>,
    /// Some removal has not been requested yet, so a retired Bundle must stay.
    pub removal_waits: bool,
    /// The revision has clusters that a later plan will stage it on.
    pub(super) stages_more: bool,
    /// Something waits for another Bundle of the same source.
    pub awaits_siblings: bool,
    /// By cluster, the checks that the hub is to run.
    pub hub_checks: BTreeMap<Key, Vec<HubCheck>>,
    /// Set if the snapshot is of one stage.
    pub stage: Option<StageReport>,
    /// When time alone may change this plan.
    pub wake_at: Option<Timestamp>,
}

impl BundlePlan {
    /// Most clusters get the same as the one before, and then share it. A plan for thousands would be large otherwise.
    pub(super) fn add_write(&mut self, cluster: &Key, mut deployment: Deployment, write: fn(Deployment) -> Write) {
        if let Some(last) = self.writes.values().next_back().map(Write::deployment) {
            if last.spec == deployment.spec {
                deployment.spec = last.spec.clone();
            }
            if last.shared_labels == deployment.shared_labels {
                deployment.shared_labels = last.shared_labels.clone();
            }
        }
        self.writes.insert(cluster.clone(), write(deployment));
    }

    /// Every held cluster with its hold and message, sorted as the rollout takes them.
    pub fn holds(&self) -> impl Iterator<Item = (&Key, &Hold, &str)> {
        self.targets.iter().filter_map(|cluster| {
            let (hold, message) = self.clusters.get(cluster)?.hold.as_ref()?;
            Some((cluster, hold, message.as_str()))
        })
    }

    /// The rollout's status once the writes have been tried. `are_written` says that none of them failed.
    pub fn rollout_status(&self, are_written: bool) -> RolloutStatus {
        let mut status = self.rollout.status.clone();
        status.staging = status.staging.filter(|_| !are_written || self.stages_more);
        for entry in &mut status.history {
            // Once it has reached all its clusters, those that leave or join later are no part of it.
            let is_final = entry.outcome == outcome::COMPLETE && entry.ready == entry.desired_ready && entry.ready > 0;
            if let Some(count) = self.rollout.counts.get(&entry.revision).filter(|_| !is_final) {
                entry.ready = count.ready;
                entry.desired_ready = count.desired_ready;
            }
        }
        status
    }

    pub fn held_removals(&self) -> HeldRemovals {
        let latest = self.awaiting_approval.iter().map(|(since, _)| *since).max();
        HeldRemovals {
            count: self.awaiting_approval.len() as i64,
            latest: latest.map(exact_time).unwrap_or_default(),
            ignored_approval: self.ignored_approval.clone(),
        }
    }

    pub(super) fn first_held_removal(&self) -> Option<Notice> {
        self.awaiting_approval.first().map(|(_, message)| Notice::new(Cause::HeldRemoval, message))
    }

    /// How many clusters of one partition have the bundle or are to get it.
    pub fn size_of(&self, partition: &PartitionPlan) -> usize {
        partition.members.iter().filter(|index| self.clusters.contains_key(&self.targets[**index])).count()
    }

    /// The clusters of one partition, counted by state.
    pub fn summary_of(&self, partition: &PartitionPlan) -> Summary {
        let mut tally = Tally::default();
        for cluster in partition.members.iter().filter_map(|index| self.clusters.get(&self.targets[*index])) {
            tally.add(String::new, &cluster.report);
        }
        Summary { non_ready_resources: Vec::new(), ..tally.summary }
    }
}
