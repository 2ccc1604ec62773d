//! What the passes over all deployments share.

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use serde_json::{Value, json};
use tidegate_api::{BundleDeployment, Options, labels};
use tidegate_model::Key;
use tidegate_model::base::limits;
use tidegate_model::error::describe;
use tidegate_model::features::Features;
use tidegate_runtime::Store;

use super::{Deployments, Wishes, adopt};
use crate::fleet::Fleet;
use crate::hub::Link;
use crate::member::{Identities, Objects, Records, Watches};

pub struct Agent {
    pub hub: Link,
    pub orders: Store<BundleDeployment>,
    pub identities: Identities,
    pub records: Records,
    pub watches: Watches,
    pub deployments: Deployments,
    pub wishes: Wishes,
    pub fleet: Fleet,
    pub is_beside_fleet: bool,
    pub member_version: parking_lot::Mutex<Option<String>>,
}

impl Agent {
    /// As whom a deployment acts.
    pub fn identity(&self, deployment: &str, options: &Options) -> anyhow::Result<Arc<Objects>> {
        ensure!(
            !self.identities.account(options).is_empty() || !self.records.needs_account(deployment),
            "Fleet deployed it as the service account {0}, and it would gain the agent's rights; give the agent's chart \
             defaultServiceAccount={0}, or set serviceAccount in its GitRepo",
            adopt::DEFAULT_ACCOUNT
        );
        self.identities.of(options)
    }

    /// The annotations of its Lease.
    pub fn notes(&self) -> Value {
        let mut notes = json!({
            labels::AGENT_VERSION: env!("CARGO_PKG_VERSION"),
            labels::AGENT_FEATURES: Features::of_this_release().annotation(env!("CARGO_PKG_VERSION")),
            labels::KUBERNETES_VERSION: *self.member_version.lock(),
        });
        if !self.orders.is_current() {
            return notes;
        }
        let mut orphans = self.records.names();
        orphans.retain(|name| self.orders.get(&Key::new(&self.hub.namespace, name)).is_none());
        orphans.truncate(limits::ORPHANS);
        notes[labels::ORPHANS] = (!orphans.is_empty()).then(|| orphans.join(",")).into();
        let is_awaited = |bundle: &str| {
            self.orders.get(&Key::new(&self.hub.namespace, bundle)).is_some_and(|order| !order.spec.remove)
                && !self.records.is_applied(bundle)
        };
        let mut unclaimed = self.fleet.unclaimed(is_awaited);
        unclaimed.retain(|release| self.records.release_holders("", release).is_empty());
        let unclaimed: Vec<String> = unclaimed.iter().take(limits::ORPHANS).map(ToString::to_string).collect();
        notes[labels::UNCLAIMED] = (!unclaimed.is_empty()).then(|| unclaimed.join(",")).into();
        notes
    }

    /// The member may be upgraded under a running agent, and Fleet's releases come and go.
    pub async fn follow_member(&self) {
        loop {
            if let Ok(version) = self.identities.own().client.apiserver_version().await {
                *self.member_version.lock() = Some(version.git_version);
            }
            if let Err(error) = self.fleet.scan(&self.records).await {
                tracing::warn!("cannot look for Fleet's releases: {}", describe(&error));
            }
            tokio::time::sleep(Duration::from_secs(300)).await;
        }
    }
}
