//! What the GitRepo reconciler keeps in memory between polls. After a restart, it reads every repository again.

use std::collections::BTreeMap;
use std::path::PathBuf;

use parking_lot::Mutex;
use tidegate_fetch::Network;
use tidegate_fetch::charts::Fetcher;
use tidegate_fetch::git::Mirrors;
use tidegate_model::Key;
use tidegate_runtime::Backoff;
use tokio::sync::Semaphore;

use super::plan::Publication;

/// Most of a worker's time is spent waiting for a server, and one that hangs must leave room for the others.
pub const WORKERS: usize = 32;

/// What all GitRepos share.
pub struct Sources {
    /// The folder for the clones.
    pub cache: PathBuf,
    /// Whether a repository may be a path on this machine.
    pub allows_local: bool,
    /// The loopback and link-local addresses to which any repository may lead.
    pub local_addresses: Vec<Network>,
    pub charts: Fetcher,
    pub memory: Mutex<BTreeMap<Key, RepoMemory>>,
    /// Limits the workers that retry a failed fetch, so that servers which hang cannot occupy them all.
    pub retry_permits: Semaphore,
}

#[derive(Default)]
pub struct RepoMemory {
    pub mirrors: Option<Mirrors>,
    /// The last commit that was published, unless some part of it must be tried again.
    pub published: Option<Publication>,
    pub backoff: Backoff,
    /// The successor for which its deletion waits, once an Event has said so.
    pub awaited: Option<String>,
}

impl Sources {
    pub fn new(cache: PathBuf, allows_local: bool, local_addresses: Vec<Network>) -> Self {
        Self {
            cache,
            allows_local,
            local_addresses,
            charts: Fetcher::default(),
            memory: Mutex::default(),
            retry_permits: Semaphore::new(WORKERS / 2),
        }
    }
}
