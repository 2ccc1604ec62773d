//! Why a cluster is held back.

use std::fmt;

use k8s_openapi::jiff::Timestamp;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hold {
    Halted,
    Approval {
        partition: String,
    },
    Soak {
        partition: String,
        until: Timestamp,
    },
    Paused,
    Window,
    Dependency,
    Budget {
        limit: usize,
    },
    /// An earlier partition has too many unfinished clusters, or its gate too few Ready ones.
    Partition {
        partition: String,
    },
    /// An earlier partition has a gate, and no cluster that is online.
    EmptyGate {
        partition: String,
    },
    Offline,
    NoPartition,
    /// This pass has created as many deployments as it may. The next follows at once.
    MaxNew,
}

impl Hold {
    /// The kind of hold, as one word.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Halted => "Halted",
            Self::Approval { .. } => "Approval",
            Self::Soak { .. } => "Soak",
            Self::Paused => "Paused",
            Self::Window => "Window",
            Self::Dependency => "Dependency",
            Self::Budget { .. } | Self::MaxNew => "Budget",
            Self::Partition { .. } | Self::EmptyGate { .. } | Self::NoPartition => "Partition",
            Self::Offline => "Offline",
        }
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Halted => write!(f, "the rollout of this revision has stopped"),
            Self::Approval { partition } => write!(f, "the gate of {partition} waits for approval"),
            Self::Soak { partition, until } => {
                write!(f, "the gate of {partition} waits out its soak, until {until:.0}")
            }
            Self::Paused => write!(f, "paused"),
            Self::Window => write!(f, "waiting for its window"),
            Self::Dependency => write!(f, "waiting for a dependency"),
            Self::Budget { limit } => write!(f, "waiting its turn: maxUnavailable is {limit}"),
            Self::Partition { partition } => write!(f, "waiting for the partition {partition}"),
            Self::EmptyGate { partition } => {
                write!(f, "the partition {partition} has a gate, and no cluster that is online")
            }
            Self::Offline => write!(f, "the cluster is offline, and catches up when it returns"),
            Self::NoPartition => {
                write!(f, "the cluster is in no partition, so it gets nothing; add one that matches it")
            }
            Self::MaxNew => write!(f, "waiting its turn: maxNew is reached"),
        }
    }
}
