//! The output of the rollout planner.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use tidegate_api::{CheckRequest, RolloutStatus};

use super::hold::Hold;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Stay,
    Promote,
    /// Return to the last Ready deployment.
    RollBack,
    /// Return to the deployment from before the cluster's own change.
    RollBackOwnChange,
    /// Get the earlier revision that its partition runs.
    JoinEarlier,
    Hold(Hold),
}

impl Step {
    /// Whether the cluster gets another deployment, or is asked to remove the one that it has.
    pub fn changes_cluster(&self) -> bool {
        !matches!(self, Self::Stay | Self::Hold(_))
    }

    pub fn hold(&self) -> Option<&Hold> {
        match self {
            Self::Hold(hold) => Some(hold),
            Self::Stay | Self::Promote | Self::RollBack | Self::RollBackOwnChange | Self::JoinEarlier => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct PartitionPlan {
    pub name: String,
    /// Indexes of targets.
    pub members: Vec<usize>,
    pub max_unavailable: usize,
    pub unfinished: usize,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// One step for each target, in the same order.
    pub steps: Vec<Step>,
    /// The new `status.rollout`. It must be stored before any step is taken.
    pub status: RolloutStatus,
    pub partitions: Vec<PartitionPlan>,
    pub first_clusters: Vec<FirstCluster>,
    /// The targets that those stand for.
    pub untried: BTreeSet<usize>,
    /// The targets that must not get their newest change until `tidegate retry`.
    pub refused: BTreeSet<usize>,
    /// By revision. They are apart from `status`, as they need not be stored before the steps are taken.
    pub counts: BTreeMap<String, Count>,
    /// The targets that are in no partition.
    pub unpartitioned: Vec<usize>,
    /// The partitions that have a gate and no cluster, and come before one that has.
    pub empty_gates: Vec<String>,
    /// The clusters that use budget once the steps are taken.
    pub unavailable: usize,
    pub max_unavailable: usize,
    pub unavailable_partitions: usize,
    pub max_unavailable_partitions: usize,
    /// For each target, whether `tidegate approve --now` lets it past gates and windows.
    pub expedited: Vec<bool>,
    /// The targets whose agents are to confirm a soak, each with the time at which it ended.
    pub confirmation_requests: BTreeMap<usize, Timestamp>,
    /// The checks that are to run, by target. Their templates are not filled in.
    pub check_requests: BTreeMap<usize, Vec<CheckRequest>>,
    /// A pause or a freeze holds up the rollback of some cluster.
    pub rollback_waits: bool,
    /// When a soak or a deadline ends.
    pub wake_at: Option<Timestamp>,
}

/// A cluster that goes alone and must pass a gate, as the revision changes none of that gate's own clusters.
#[derive(Clone, Debug, PartialEq)]
pub struct FirstCluster {
    /// Its index among the targets.
    pub target: usize,
    /// The targets of its partition whose change that gate has not tried, with itself.
    pub stands_for: Vec<usize>,
    /// The partition that has the gate.
    pub partition: String,
    /// What holds and approvals call the gate on this cluster.
    pub gate: String,
}

/// How far one revision has come.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Count {
    pub ready: i64,
    pub desired_ready: i64,
}

impl Plan {
    /// The rules in force and the strategy's own may ask for the same run. An answer to the later request serves both.
    pub(crate) fn request_checks(&mut self, target: usize, requests: Vec<CheckRequest>) {
        for request in requests {
            let all = self.check_requests.entry(target).or_default();
            match all.iter_mut().find(|other| other.run == request.run) {
                Some(other) => other.soak_ended_at = request.soak_ended_at.max(other.soak_ended_at.clone()),
                None => all.push(request),
            }
        }
    }

    pub(crate) fn wake_no_later_than(&mut self, time: Option<Timestamp>) {
        self.wake_at = self.wake_at.into_iter().chain(time).min();
    }
}
