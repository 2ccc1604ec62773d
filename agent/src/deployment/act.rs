//! Changes the cluster as far as an order asks and allows.

use std::time::Duration;

use anyhow::bail;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::BundleDeployment;
use tidegate_model::Key;
use tidegate_model::status::is_too_late;
use tidegate_runtime::connect::is_transient;
use tidegate_runtime::write;

use super::desired::Desired;
use super::report::Outcome;
use super::{Job, Memory, deploy, monitor_of, order, prune, remove, report};
use crate::deployment::Agent;
use crate::member::Record;

/// From when an apply is reported as under way, and a newer order may interrupt it.
const SLOW: Duration = Duration::from_secs(5);

pub async fn act(
    agent: &Agent,
    order: &BundleDeployment,
    memory: &mut Memory,
    outcome: &mut Outcome,
) -> anyhow::Result<()> {
    let (name, spec) = (&order.name_any(), &order.spec);
    if spec.deployment_id.is_empty() {
        return Ok(());
    }
    let mut job = Job::new(agent, name, &spec.options)?;
    (job.is_rollback, job.heirs) = (spec.rollback && !spec.remove, &spec.heirs);
    job.is_held = is_too_late(spec, Timestamp::now());
    let is_due = job.record.unfinished || job.record.applied_id() != spec.deployment_id;
    memory.later_stamp = order::later_stamp(order, &job.record).filter(|_| is_due || spec.remove);
    if let Some(later) = &memory.later_stamp {
        bail!(
            "this order is older than the one of {} that the member has taken, so nothing is changed; the hub may have \
             been restored from a backup",
            later.time
        );
    }
    if !spec.remove || job.record != Record::default() {
        job.record.standing = Some(order::standing(order, &job.record));
    }
    let result = carry_out(&mut job, order, is_due, memory, outcome).await;
    // With nothing on the member, there is nothing to remember.
    if job.record.applied.is_some() && result.is_ok() {
        job.save().await?;
    }
    memory.is_blocked = job.is_blocked;
    result
}

async fn carry_out(
    job: &mut Job<'_>,
    order: &BundleDeployment,
    mut is_due: bool,
    memory: &mut Memory,
    outcome: &mut Outcome,
) -> anyhow::Result<()> {
    let (agent, name, spec) = (job.agent, job.name, &order.spec);
    if spec.paused || (job.is_held && (spec.remove || is_due)) {
        return Ok(());
    }
    let monitor = match monitor_of(agent, name, &job.record, &mut memory.monitor).await {
        // Without it, a suspension would go unseen.
        Err(error) if is_transient(&error) => return Err(error),
        monitor => monitor,
    };
    if let Ok(monitor) = monitor {
        if !is_due && !job.is_held && spec.options.helm.redeploy_on_values_change == Some(true) {
            is_due = monitor.sources.any_changed().await?;
        }
        let has_work = is_due || spec.remove || job.record.inventory.iter().any(prune::leaving(job, &monitor.keys()));
        if has_work && monitor.check(agent, &spec.options, &job.record).await.suspension.is_some() {
            return Ok(());
        }
    }
    if spec.remove {
        outcome.leftovers = tokio::select! {
            leftovers = remove::remove(job, spec.skip_hooks) => leftovers?,
            () = until_superseded(agent, order) => return Err(Superseded.into()),
        };
        outcome.removed = outcome.leftovers.is_empty();
        memory.monitor.take_if(|_| job.record.applied.is_none());
        return Ok(());
    }
    if is_due {
        let desired = match memory.fetched.take().filter(|fetched| fetched.id == spec.deployment_id) {
            Some(fetched) => fetched,
            None => Desired::fetch(agent, &spec.deployment_id).await?,
        };
        let desired = memory.fetched.insert(desired);
        let synced = job.record.applied.as_ref().map(|applied| applied.options.force_sync_generation);
        // A chart may wait for long, and must not keep its own fix waiting. Every step is safe to interrupt.
        memory.monitor = Some(tokio::select! {
            monitor = deploy::deploy(job, desired) => monitor?,
            () = until_superseded(agent, order) => return Err(Superseded.into()),
        });
        memory.fetched = None;
        outcome.is_forced = synced.is_some_and(|synced| synced != spec.options.force_sync_generation);
    }
    if let Ok(monitor) = monitor_of(agent, name, &job.record, &mut memory.monitor).await {
        outcome.leftovers = deploy::tidy(job, &monitor.keys()).await?;
    }
    Ok(())
}

/// Another order has come, and the work on this one was dropped halfway.
#[derive(Debug)]
pub struct Superseded;

impl std::fmt::Display for Superseded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "another order has come")
    }
}

impl std::error::Error for Superseded {}

/// Runs beside an apply or a removal. If that is slow, the hub is told that the old revision is no longer whole, or
/// a revert to it would look Ready at once. Ends when another order comes.
async fn until_superseded(agent: &Agent, order: &BundleDeployment) {
    tokio::time::sleep(SLOW).await;
    if order
        .status
        .as_ref()
        .is_none_or(|status| status.ready || status.applied_deployment_id.is_empty() && status.conditions.is_empty())
    {
        let record = Record { unfinished: true, ..agent.records.get(&order.name_any()).unwrap_or_default() };
        let read_back = order.status.iter().flat_map(|status| status.read_back.clone()).collect();
        let status = report::status(order, &Outcome { record, read_back, under_way: true, ..Outcome::default() });
        if let Ok(stored) = write::status(&agent.hub.client, order, &status).await {
            agent.orders.catch_up(stored.as_ref()).await;
        }
    }
    let essence =
        |BundleDeployment { spec, .. }: &BundleDeployment| (spec.remove, spec.skip_hooks, spec.deployment_id.clone());
    while agent.orders.get(&Key::of(order)).is_none_or(|now| now.spec.paused || essence(&now) == essence(order)) {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
