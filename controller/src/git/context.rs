//! What the GitRepo reconciler keeps in memory between polls. After a restart, it reads every repository again.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tidegate_fetch::Network;
use tidegate_fetch::charts::Fetcher;
use tidegate_fetch::git::Mirrors;
use tidegate_model::Key;
use tidegate_runtime::Backoff;
use tokio::sync::Semaphore;

use super::plan::Publication;
use super::verify::Verifier;

/// Most of a worker's time is spent waiting for a server, and one that hangs must leave room for the others.
pub const WORKERS: usize = 32;

/// What all GitRepos share.
pub struct Sources {
    /// The folder for the clones.
    pub cache: PathBuf,
    /// Whether a repository may be a path on this machine.
    pub allows_local: bool,
    pub allows_remote_bases: bool,
    /// The loopback and link-local addresses to which any repository may lead.
    pub local_addresses: Vec<Network>,
    pub charts: Fetcher,
    pub memory: Mutex<BTreeMap<Key, RepoMemory>>,
    /// Limits the workers that retry a failed fetch, so that servers which hang cannot occupy them all.
    pub retry_permits: Semaphore,
}

#[derive(Default)]
pub struct RepoMemory {
    /// It is a new name for a GitRepo that still exists.
    pub has_predecessor: bool,
    pub mirrors: Option<Mirrors>,
    /// The keys of `spec.verify`, as this poll has read them.
    pub verifier: Option<Arc<Verifier>>,
    /// The last commit that was published, unless the hub refused some part of it for now.
    pub published: Option<Publication>,
    pub rescan: Option<Rescan>,
    /// How often in a row the git server has failed.
    pub fetch_failures: u32,
    pub backoff: Backoff,
    /// The successor for which its deletion waits, once an Event has said so.
    pub awaited: Option<String>,
}

/// When to read a commit again for which some chart server has failed. Polls for a newer commit go on meanwhile.
pub struct Rescan {
    pub commit: String,
    pub at: Instant,
    pub failures: u32,
    /// The GitRepo's annotation from `tidegate sync`. A new one ends the wait.
    pub poll_request: Option<String>,
}

impl Sources {
    pub fn new(cache: PathBuf, allows_local: bool, allows_remote_bases: bool, local_addresses: Vec<Network>) -> Self {
        Self {
            cache,
            allows_local,
            allows_remote_bases,
            local_addresses,
            charts: Fetcher::default(),
            memory: Mutex::default(),
            retry_permits: Semaphore::new(WORKERS / 2),
        }
    }
}
