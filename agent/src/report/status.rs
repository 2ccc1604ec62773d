//! Writes a deployment's status to the hub, if it has changed.

use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{BundleDeployment, BundleDeploymentStatus};
use tidegate_plan::member::{Outcome, Record, Result, StatusChange, status};
use tidegate_runtime::write;

use crate::context::Agent;

/// The least time between writes that differ only in how far an object has come.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(3);

/// Returns the time until a write that was put off is due.
pub async fn send(
    agent: &Agent,
    deployment: &BundleDeployment,
    outcome: &Outcome,
    reported_at: &mut Option<Instant>,
) -> Result<Option<Duration>> {
    // With the hub unreachable, a write would hold up the next correction. Its return wakes every deployment.
    if !agent.deployments.is_current() {
        return Ok(None);
    }
    // The status may have been written since this reconciliation began.
    let cached = agent.deployment(&deployment.name_any()).filter(|cached| cached.uid() == deployment.uid());
    let deployment = BundleDeployment { status: cached.and_then(|cached| cached.status.clone()), ..deployment.clone() };
    let new = status::status(&deployment, outcome, Timestamp::now());
    let wait = reported_at.map_or(Duration::ZERO, |at| PROGRESS_INTERVAL.saturating_sub(at.elapsed()));
    match status::change(&deployment.spec, &deployment.status.clone().unwrap_or_default(), &new) {
        StatusChange::None => Ok(None),
        StatusChange::Progress if !wait.is_zero() => Ok(Some(wait)),
        StatusChange::Progress | StatusChange::Significant => {
            store(agent, &deployment, &new).await?;
            *reported_at = Some(Instant::now());
            Ok(None)
        }
    }
}

/// Reports that a slow apply or removal is under way. Otherwise a revert to the old revision would look Ready at once.
pub async fn send_under_way(agent: &Agent, deployment: &BundleDeployment) -> Result<()> {
    let old = deployment.status.clone().unwrap_or_default();
    let has_never_reported = old.applied_deployment_id.is_empty() && old.conditions.is_empty();
    if !old.ready && !has_never_reported {
        return Ok(());
    }
    let record = Record { unfinished: true, ..agent.records.get(&deployment.name_any()).unwrap_or_default() };
    let outcome =
        Outcome { record, read_back: old.read_back, checks: old.checks, is_under_way: true, ..Outcome::default() };
    store(agent, deployment, &status::status(deployment, &outcome, Timestamp::now())).await
}

async fn store(agent: &Agent, deployment: &BundleDeployment, status: &BundleDeploymentStatus) -> Result<()> {
    let stored = write::replace_status(&agent.hub.client, deployment, status).await?;
    agent.deployments.catch_up(stored.as_ref()).await;
    Ok(())
}
