//! What the reconcilers have found out. Every status is computed from here, so no two can disagree.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use tidegate::runtime::Key;
use tidegate::status::Report;

/// One Bundle on all its clusters.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Account {
    /// The UID and generation of the Bundle that this is about.
    pub version: Version,
    pub labels: BTreeMap<String, String>,
    pub repo: Option<Key>,
    /// What the Bundle's author must mend.
    pub problem: Option<String>,
    /// Every cluster that it is for has a report.
    pub knows_targets: bool,
    pub warnings: Vec<String>,
    pub reports: BTreeMap<Key, Report>,
}

/// The latest attempt to read a GitRepo.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    pub version: Version,
    /// Why the spec cannot be acted on.
    pub refusal: Option<String>,
    /// Why the remote could not be asked or fetched.
    pub fetch_error: Option<String>,
    /// Why some folders are not at `commit`.
    pub sync_error: Option<String>,
    pub warnings: Vec<String>,
    pub commit: String,
    pub polling_commit: String,
    pub force_sync_generation: i64,
}

/// The latest attempt to give a Cluster its namespace and accounts.
#[derive(Clone, Debug, PartialEq)]
pub struct Provision {
    pub cluster_uid: Option<String>,
    /// The UID of the namespace, or the error.
    pub outcome: Result<String, String>,
}

/// The latest attempt to install a Cluster's agent.
#[derive(Clone, Default)]
pub struct Install {
    pub cluster_uid: Option<String>,
    /// The hash of the settings of the last one that worked.
    pub inputs: String,
    pub at: Option<tokio::time::Instant>,
    pub error: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Version {
    pub uid: String,
    pub generation: i64,
}

impl Version {
    pub fn of(object: &impl kube::Resource) -> Self {
        let meta = object.meta();
        Self { uid: meta.uid.clone().unwrap_or_default(), generation: meta.generation.unwrap_or_default() }
    }
}

#[derive(Default)]
pub struct Ledger {
    accounts: RwLock<BTreeMap<Key, Arc<Account>>>,
    /// The Bundles that wait for another of their source.
    pub awaiting_siblings: Mutex<BTreeSet<Key>>,
    pub readings: RwLock<BTreeMap<Key, Reading>>,
    pub installs: RwLock<BTreeMap<Key, Install>>,
    pub provisions: RwLock<BTreeMap<Key, Provision>>,
}

impl Ledger {
    pub fn account(&self, bundle: &Key) -> Option<Arc<Account>> {
        self.accounts.read().get(bundle).cloned()
    }

    pub fn accounts(&self) -> Vec<(Key, Arc<Account>)> {
        self.accounts.read().iter().map(|(key, account)| (key.clone(), account.clone())).collect()
    }

    /// Enters or, with `None`, closes an account. Gives the one that it replaces.
    pub fn enter(&self, bundle: &Key, account: Option<Arc<Account>>) -> Option<Arc<Account>> {
        match account {
            Some(account) => self.accounts.write().insert(bundle.clone(), account),
            None => self.accounts.write().remove(bundle),
        }
    }
}
