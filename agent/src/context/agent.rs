//! What the reconciliations of all deployments share.

use std::collections::HashMap;
use std::sync::Arc;

use tidegate_api::{BundleDeployment, Options};
use tidegate_model::Key;
use tidegate_plan::member::{DeployError, DesiredKeys, Record, Result, ValuesSource};
use tidegate_runtime::{Queue, Store};

use crate::fleet::Fleet;
use crate::fleet::marks::DEFAULT_ACCOUNT;
use crate::hub::HubConnection;
use crate::member::{Identities, Keys, Objects, Records, Watches};

pub struct Agent {
    pub hub: HubConnection,
    /// The cache of this cluster's deployments on the hub.
    pub deployments: Store<BundleDeployment>,
    pub identities: Identities,
    pub records: Records,
    pub keys: Keys,
    pub watches: Watches,
    /// The deployments that are to be reconciled, by name.
    pub queue: Arc<Queue<String>>,
    /// By deployment name and revision ID. The lock also lets only one `helm` at a time look ahead.
    pub look_aheads: tokio::sync::Mutex<HashMap<(String, String), CachedLookAhead>>,
    pub fleet: Fleet,
    /// The flag `--beside-fleet`.
    pub is_beside_fleet: bool,
    pub member_version: parking_lot::Mutex<Option<String>>,
    /// When the hub last dropped a deployment that had yet to be applied.
    pub dropped_at: parking_lot::Mutex<Option<std::time::Instant>>,
}

pub struct CachedLookAhead {
    pub keys: Arc<DesiredKeys>,
    /// What the render read from the member. The entry is valid only while these are unchanged.
    pub values_sources: Vec<ValuesSource>,
}

impl Agent {
    pub fn deployment(&self, name: &str) -> Option<Arc<BundleDeployment>> {
        self.deployments.get(&Key::new(&self.hub.namespace, name))
    }

    /// The client through which a deployment acts.
    pub fn identity(&self, deployment: &str, options: &Options) -> Result<Arc<Objects>> {
        let needs_account = |record: &Record| record.adopted.as_ref().is_some_and(|adopted| adopted.needs_account);
        if self.identities.account(options).is_none() && self.records.peek(deployment, needs_account) == Some(true) {
            return Err(DeployError::invalid(format!(
                "Fleet deployed it as the service account {DEFAULT_ACCOUNT}, and it would gain the agent's rights; give \
                 the agent's chart defaultServiceAccount={DEFAULT_ACCOUNT}, or set serviceAccount in its GitRepo"
            )));
        }
        self.identities.of(options)
    }
}
