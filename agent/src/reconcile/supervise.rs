//! Checks the applied objects of a deployment, and corrects their drift if its spec asks for that.

use std::time::{Duration, Instant};

use tidegate_model::base::object::ObjectId;
use tidegate_plan::member::{JobState, Result, inventory, spec};

use super::memory::Reconciliation;
use crate::context::DeployContext;
use crate::monitor::correct;

/// Fills in the record and the findings of the outcome. Returns the time until there is more to do.
pub async fn supervise(run: &mut Reconciliation<'_>) -> Option<Duration> {
    run.outcome.record = run.agent.records.get(run.name).unwrap_or_default();
    let again = check_and_correct(run).await.unwrap_or_else(|error| {
        run.outcome.findings.error = Some(error.to_string());
        None
    });
    let spec = &run.deployment.spec;
    let is_healthy = run.outcome.is_healthy_at(&spec.deployment_id);
    run.outcome.healthy_for = run.memory.healthy_time.note(spec, is_healthy, Instant::now());
    again
}

async fn check_and_correct(run: &mut Reconciliation<'_>) -> Result<Option<Duration>> {
    let Reconciliation { agent, name, deployment, memory, outcome } = run;
    let spec = &deployment.spec;
    let Some(mut applied) = outcome.record.applied.clone() else { return Ok(None) };
    // A correction acts under the applied revision's options. This one changes no revision, so it comes from the spec.
    applied.options.helm.take_ownership = spec.options.helm.take_ownership;
    let mut cx = DeployContext::new(agent, name, &applied.options)?;
    let Some(monitor) = memory.monitor_for(&cx).await? else { return Ok(None) };
    let mut findings = monitor.check(agent, spec, &cx.record).await;
    for (id, keys) in &findings.foreign_keys {
        inventory::note_foreign_keys(&mut cx.record.inventory, id, keys);
    }

    let policy = spec.options.correct_drift.clone().unwrap_or_default();
    let may_write = spec::allows_correction(spec, &cx.record)
        && findings.suspension.is_none()
        && outcome.blocked_by_fleet.is_none();
    let mut again = None;
    if may_write && outcome.later_stamp.is_none() && (policy.enabled || outcome.is_forced) {
        cx.is_replace_forced = policy.enabled && policy.force;
        if correct::correct(monitor, &mut cx, &spec.options.diff).await {
            findings = monitor.check(agent, spec, &cx.record).await;
        }
        if policy.enabled {
            again = correct::explain_pauses(monitor, &spec.options.diff, &mut findings);
        }
    }
    // The change that moved an object to another bundle has been reverted, so the object must be claimed again.
    let is_newest = spec.staged_deployment_id == applied.id && spec.deployment_id == applied.id;
    if findings.has_moved_objects && may_write && is_newest {
        cx.record.unfinished = true;
        again = Some(Duration::ZERO);
    }
    for (id, state) in findings.job_states.iter().filter(|(_, state)| *state != JobState::Running) {
        if let Some(item) = cx.record.inventory.iter_mut().find(|item| ObjectId::from(&item.key) == *id) {
            item.job_state = Some(state.clone());
        }
    }
    cx.save().await?;
    outcome.findings = findings;
    outcome.keys = monitor.keys();
    outcome.record = cx.record;
    Ok(again)
}
