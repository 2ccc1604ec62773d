//! A problem or a warning, with its cause as a value. Events and the dashboard go by the cause, never by the text.

use std::fmt;

use serde::{Deserialize, Serialize};
use tidegate_api::Condition;

/// The names are stored in a condition's `causes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// A spec is invalid, is refused by a restriction, or has a field that has no effect.
    Spec,
    /// A repository cannot be fetched.
    Fetch,
    /// No listed key has signed a repository's commit.
    Signature,
    /// Reading a repository's folders gave an error or a warning.
    Source,
    /// Matching or rendering a Bundle gave an error or a warning.
    Render,
    Halted,
    RolledBack,
    /// A rollback waits for a pause or a freeze to end.
    RollbackWaits,
    /// A removal waits for `tidegate approve`.
    HeldRemoval,
    /// The annotation that approves removals is ignored.
    InvalidApproval,
    /// A removal is held up, for any reason.
    Removal,
    /// An agent reports a suspension, or an object that waits for another bundle.
    Deployment,
    /// A cluster is in no partition, or a gate has no cluster.
    Partitions,
    /// A commit has failed in a stage.
    StageFailed,
    /// A cluster is in no stage or is pinned, or a stage is held.
    Stages,
    /// Weaker gates wait for `tidegate approve --loosen`.
    Loosened,
    /// `tidegate approve --now` is in effect.
    Expedited,
    /// A cluster's namespace or accounts on the hub cannot be created.
    Provisioning,
    AgentInstall,
    Orphans,
    /// Orphans have volumes, which stay until someone asks for their deletion.
    KeptVolumes,
    /// No bundle claims some of Fleet's releases.
    Unclaimed,
}

impl Cause {
    /// The causes of a stored condition, less those that this release does not know.
    pub fn all_in(condition: &Condition) -> impl Iterator<Item = Self> {
        condition.causes.iter().filter_map(|name| serde_json::from_value(name.as_str().into()).ok())
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub cause: Cause,
    pub message: String,
}

impl Notice {
    pub fn new(cause: Cause, message: impl ToString) -> Self {
        Self { cause, message: message.to_string() }
    }
}
