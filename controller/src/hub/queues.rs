//! The controller's work queues, one for each reconciler.

use tidegate_model::Key;
use tidegate_runtime::Queue;

#[derive(Default)]
pub struct Queues {
    pub sources: Queue<Key>,
    pub promotions: Queue<Key>,
    pub bundles: Queue<Key>,
    pub clusters: Queue<Key>,
    pub credentials: Queue<Key>,
    pub installs: Queue<Key>,
    pub tokens: Queue<Key>,
    pub registrations: Queue<Request>,
    pub source_status: Queue<Key>,
    pub cluster_status: Queue<Key>,
    pub group_status: Queue<Key>,
    pub schedule_status: Queue<Key>,
    pub notifiers: Queue<Key>,
    pub trails: Queue<Key>,
}

/// A request's name is the permission to read its answer, so the log gets only the start of it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Request(pub Key);

impl From<Key> for Request {
    fn from(key: Key) -> Self {
        Self(key)
    }
}

impl std::fmt::Display for Request {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{:.14}", self.0.namespace, self.0.name)
    }
}
