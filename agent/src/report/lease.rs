//! The annotations of the agent's Lease on the hub: its version and features, and what no deployment accounts for.

use std::time::Duration;

use serde_json::{Value, json};
use tidegate_api::labels;
use tidegate_model::base::limits;
use tidegate_model::describe;
use tidegate_model::features::Features;

use crate::context::Agent;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const REFRESH_INTERVAL: Duration = Duration::from_secs(300);

/// A merge patch, in which null removes an annotation.
pub fn annotations(agent: &Agent) -> Value {
    let mut annotations = json!({
        labels::AGENT_VERSION: VERSION,
        labels::AGENT_FEATURES: Features::of_this_release().annotation(VERSION),
        labels::KUBERNETES_VERSION: *agent.member_version.lock(),
    });
    if !agent.deployments.is_current() {
        return annotations;
    }
    let orphans = agent.records.names().into_iter().filter(|name| agent.deployment(name).is_none());
    annotations[labels::ORPHANS] = list(orphans);

    let will_be_adopted = |bundle: &str| {
        let is_applied = agent.records.peek(bundle, |record| record.applied.is_some()) == Some(true);
        !is_applied && agent.deployment(bundle).is_some_and(|deployment| !deployment.spec.remove)
    };
    let unclaimed = agent.fleet.unclaimed(will_be_adopted);
    let unclaimed = unclaimed.iter().filter(|release| !agent.records.has_release(release));
    annotations[labels::UNCLAIMED] = list(unclaimed.map(ToString::to_string));
    annotations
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
