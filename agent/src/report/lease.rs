//! The annotations of the agent's Lease on the hub: its version, features, receipt and public key, and what no deployment accounts for.

use std::time::Duration;

use serde_json::{Value, json};
use tidegate_api::{KeptVolume, labels};
use tidegate_model::base::limits;
use tidegate_model::base::object::{ObjectId, is_volume};
use tidegate_model::describe;
use tidegate_model::features::Features;
use tidegate_plan::member::Record;

use crate::context::Agent;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const REFRESH_INTERVAL: Duration = Duration::from_secs(300);

/// A merge patch, in which null removes an annotation.
pub fn annotations(agent: &Agent) -> Value {
    let mut annotations = json!({
        labels::AGENT_VERSION: VERSION,
        labels::AGENT_FEATURES: Features::of_this_release().annotation(VERSION),
        labels::RECEIPT: agent.hub.receipt.lock().annotation(VERSION),
        labels::KUBERNETES_VERSION: *agent.member_version.lock(),
    });
    // Until the key has been read after a restart, the one on the Lease stays.
    if let Some(recipient) = agent.keys.recipient.lock().clone() {
        annotations[labels::AGE_RECIPIENT] = recipient.into();
    }
    if !agent.deployments.is_current() {
        return annotations;
    }
    let mut orphans = Vec::new();
    let mut volumes = Vec::new();
    for name in agent.records.names().into_iter().filter(|name| agent.deployment(name).is_none()) {
        let kept = volumes_of(agent, &name);
        // Of a removed deployment, nothing is left once other bundles have taken over its volumes.
        if !kept.is_empty() || agent.records.peek(&name, Record::is_removed) != Some(true) {
            orphans.push(name);
            volumes.extend(kept);
        }
    }
    volumes.truncate(limits::KEPT_VOLUMES);
    annotations[labels::ORPHANS] = list(orphans.into_iter());
    annotations[labels::KEPT_VOLUMES] =
        if volumes.is_empty() { Value::Null } else { json!(volumes).to_string().into() };

    let will_be_adopted = |bundle: &str| {
        let is_applied = agent.records.peek(bundle, |record| record.applied.is_some()) == Some(true);
        !is_applied && agent.deployment(bundle).is_some_and(|deployment| !deployment.spec.remove)
    };
    let unclaimed = agent.fleet.unclaimed(will_be_adopted);
    let unclaimed = unclaimed.iter().filter(|release| !agent.records.has_release(release));
    annotations[labels::UNCLAIMED] = list(unclaimed.map(ToString::to_string));
    annotations
}

/// What only `remove-orphan --volumes` may delete of an orphan.
fn volumes_of(agent: &Agent, orphan: &str) -> Vec<KeptVolume> {
    let of_record = |record: &Record| {
        let items = record.inventory.iter().filter(|item| record.is_removed() || is_volume(&item.key));
        items.map(|item| KeptVolume { key: item.key.clone(), uid: item.uid.clone(), orphan: orphan.into() }).collect()
    };
    let mut volumes: Vec<KeptVolume> = agent.records.peek(orphan, of_record).unwrap_or_default();
    let is_deployed = |holder: &String| agent.deployment(holder).is_some();
    volumes.retain(|volume| !agent.records.holders(orphan, &ObjectId::from(&volume.key)).iter().any(is_deployed));
    volumes
}

fn list(names: impl Iterator<Item = String>) -> Value {
    let names: Vec<String> = names.take(limits::ORPHANS).collect();
    if names.is_empty() { Value::Null } else { names.join(",").into() }
}

/// The member may be upgraded under a running agent, and Fleet's releases come and go.
pub async fn refresh_forever(agent: &Agent) {
    loop {
        if let Ok(version) = agent.identities.own().client.apiserver_version().await {
            *agent.member_version.lock() = Some(version.git_version);
        }
        if let Err(error) = agent.fleet.scan(&agent.records).await {
            tracing::warn!("cannot look for Fleet's releases: {}", describe(&error));
        }
        tokio::time::sleep(REFRESH_INTERVAL).await;
    }
}
