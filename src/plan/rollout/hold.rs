//! Every reason for which a cluster's promotion can wait.
//!
//! To add a hold, add a variant here. If it follows from the Bundle, its siblings or the cluster's agent, return it
//! from `bundle/holds.rs`. If it is about the rollout's pace, return it from `Planner::hold` in `plan.rs`. The compiler
//! then asks for its reason, its message, and the command that `tidegate why` suggests.

use k8s_openapi::jiff::Timestamp;
use tidegate_api::State;
use tidegate_model::features::Features;

/// The variants are sorted by priority: a Bundle's `Reconciling` condition shows the first that holds any cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Hold {
    #[error("the rollout of this revision has stopped")]
    Halted,
    /// A rollback has taken this very change from the cluster, or kept it from the cluster.
    #[error("this change was rolled back")]
    RolledBack,
    /// The commit goes to a stage whole, or not at all.
    #[error("the rollout of the bundle {bundle}, of the same commit, has stopped")]
    SiblingHalted { bundle: String },
    #[error("the gate of {partition} waits for approval")]
    Approval { partition: String },
    #[error("the partition {partition} waits for approval to start")]
    StartApproval { partition: String },
    #[error("the gate of {partition} waits out its soak, until {until:.0}")]
    Soak { partition: String, until: Timestamp },
    /// The soak ended at `since`.
    #[error("the gate of {partition} waits for its agents to confirm that they were Ready throughout the soak")]
    Confirmation { partition: String, since: Timestamp },
    /// `result` is the worst of those that it waits for.
    #[error("the gate of {partition} waits for its checks to pass after the soak: {result}")]
    Checks { partition: String, result: String },
    #[error("paused")]
    Paused,
    #[error("waiting for its window")]
    Window,
    /// The bundle's chart comes from these Bundles, and installing it would replace their Helm release.
    #[error("its chart had another release name in the bundle {}", from.join(" or "))]
    Renamed { from: Vec<String> },
    /// The bundle leaves a cluster only when these Bundles, which replace it, have reached that cluster.
    #[error("it stays until the bundle {} has taken it over", by.join(" and "))]
    Replaced { by: Vec<String> },
    #[error("the bundle {bundle}, of the same commit, cannot be deployed to this cluster")]
    SiblingUnstaged { bundle: String },
    /// The cluster has no commit to run, so it keeps what it has. The message says why.
    #[error("{0}")]
    Stage(String),
    /// The removal is not part of the rollout yet. The message says why.
    #[error("{0}")]
    Removal(String),
    /// The clusters of `partition`, which may be an earlier stage, prove nothing of the change, so `cluster` must.
    #[error(
        "{partition} may not have tested this change, so {cluster} gets it first and must pass the gate of {partition}"
    )]
    FirstCluster { partition: String, cluster: String },
    #[error("{0}")]
    Dependency(DependencyWait),
    #[error("waiting its turn: maxUnavailable is {limit}")]
    Budget { limit: usize },
    #[error("{0}")]
    Disruption(DisruptionWait),
    /// An earlier partition has too many unfinished clusters, or its gate too few Ready ones.
    #[error("waiting for the partition {partition}")]
    Partition { partition: String },
    /// An earlier partition has a gate, and the rollout skips all its clusters.
    #[error(
        "the partition {partition} has a gate, and no cluster that is online with an agent that can take the revision"
    )]
    EmptyGate { partition: String },
    /// The agent would misread the new revision, so that is not even staged.
    #[error("the new revision needs {missing}, which the cluster's agent lacks; upgrade the agent")]
    AgentUpgrade { missing: Features },
    #[error("the cluster is offline, and catches up when it returns")]
    Offline,
    #[error("the cluster is in no partition, so it gets nothing; add one that matches it")]
    NoPartition,
    /// This reconcile has created as many deployments as it may. The next follows at once.
    #[error("waiting its turn: maxNew is reached")]
    MaxNew,
}

/// What a `dependsOn` entry waits for on one cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum DependencyWait {
    #[error("waiting for the new revision of the dependency {bundle}")]
    NewRevision { bundle: String },
    #[error("waiting for the dependency {bundle}, which is {state}")]
    State { bundle: String, state: State },
    #[error("waiting for the dependency {bundle}, but this cluster gets no bundle of that name")]
    NotTargeted { bundle: String },
    #[error("waiting for a dependency: no bundle for this cluster matches the selector")]
    NoMatch,
    /// This wait would never end, so the cluster is reported as failed.
    #[error("dependsOn forms a cycle, {}; take one of them out", bundles.join(" -> "))]
    Cycle { bundles: Vec<String> },
}

/// Why a ClusterGroup's `maxDisrupted` holds a cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum DisruptionWait {
    /// `by` is one of the clusters that use the budget.
    #[error("waiting for {by}, which is changing or down: maxDisrupted of the ClusterGroup {group} is {limit}")]
    Used { group: String, limit: usize, by: String },
    #[error("the ClusterGroup {group} holds every change: {error}")]
    Invalid { group: String, error: String },
}

impl Hold {
    /// The reason in conditions, Events and metrics.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Halted | Self::RolledBack | Self::SiblingHalted { .. } => "Halted",
            Self::Approval { .. } | Self::StartApproval { .. } => "Approval",
            Self::Soak { .. } | Self::Confirmation { .. } => "Soak",
            Self::Checks { .. } => "Checks",
            Self::Paused => "Paused",
            Self::Window => "Window",
            Self::Renamed { .. } | Self::Replaced { .. } | Self::Removal(_) | Self::Dependency(_) => "Dependency",
            Self::Stage(_) | Self::SiblingUnstaged { .. } => "Stage",
            Self::Budget { .. } | Self::MaxNew | Self::Disruption(_) => "Budget",
            Self::Partition { .. } | Self::FirstCluster { .. } | Self::EmptyGate { .. } | Self::NoPartition => {
                "Partition"
            }
            Self::AgentUpgrade { .. } => "AgentUpgrade",
            Self::Offline => "Offline",
        }
    }
}
