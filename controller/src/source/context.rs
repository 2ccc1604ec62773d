//! What the source reconciler keeps in memory between polls. After a restart, it reads every source again.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Instant;

use parking_lot::Mutex;
use tidegate_fetch::Network;
use tidegate_fetch::charts::{Fetcher, Helpers};
use tidegate_fetch::git::Mirrors;
use tidegate_model::base::syntax;
use tidegate_model::{Diagnostic, Key};
use tidegate_runtime::Backoff;
use tokio::sync::Semaphore;

use super::plan::Publication;

/// Most of a worker's time is spent waiting for a server, and one that hangs must leave room for the others.
pub const WORKERS: usize = 32;

/// What all GitRepos and HelmOps share.
pub struct Sources {
    /// The folder for the clones.
    pub cache: PathBuf,
    /// Whether a repository may be a path on this machine.
    pub allows_local: bool,
    pub allows_remote_bases: bool,
    /// The loopback and link-local addresses to which any repository may lead.
    pub local_addresses: Vec<Network>,
    helpers: Vec<AllowedHelper>,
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
    /// The last commit that was published, unless the hub refused some part of it for now.
    pub published: Option<Publication>,
    pub rescan: Option<Rescan>,
    /// The annotation from `tidegate sync`, as the last poll that worked saw it. `None` before the first.
    pub poll_request: Option<Option<String>>,
    /// How often in a row the server has failed.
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
    pub fn new(
        cache: PathBuf,
        allows_local: bool,
        allows_remote_bases: bool,
        local_addresses: Vec<Network>,
        helpers: Vec<AllowedHelper>,
    ) -> Self {
        Self {
            cache,
            allows_local,
            allows_remote_bases,
            local_addresses,
            helpers,
            charts: Fetcher::default(),
            memory: Mutex::default(),
            retry_permits: Semaphore::new(WORKERS / 2),
        }
    }

    pub fn helpers_for(&self, namespace: &str) -> Helpers {
        let own = self.helpers.iter().filter(|helper| ["*", namespace].contains(&&*helper.namespace));
        Helpers::Listed(own.map(|helper| helper.name.clone()).collect())
    }
}

/// A credential helper logs in as the controller's pod, so it is allowed for one namespace at a time.
#[derive(Clone)]
pub struct AllowedHelper {
    namespace: String,
    name: String,
}

impl std::str::FromStr for AllowedHelper {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let (namespace, name) = text.split_once('/').ok_or("write it as in fleet-default/ecr-login")?;
        if namespace != "*" {
            syntax::dns_label(namespace)?;
        }
        syntax::short_name(name)?;
        Ok(Self { namespace: namespace.into(), name: name.trim_start_matches("docker-credential-").into() })
    }
}
