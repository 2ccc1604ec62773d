//! One pass over one deployment: carry out its order, prune, look at what is there, and report.

mod apply;
mod desired;
mod health;
mod monitor;
mod prune;
mod report;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::ResourceExt;
use parking_lot::Mutex;
use tidegate::api::{BundleDeployment, BundleDeploymentStatus};
use tidegate::runtime::connect::describe;
use tidegate::runtime::{Backoff, Key, write};

use crate::Agent;
use crate::member::Record;
use desired::Desired;
use monitor::Monitor;
use report::Outcome;

/// The longest wait before a failed order is tried again.
const LONGEST_RETRY: Duration = Duration::from_secs(60);
/// The least time between reports that differ only in how far an object has come.
const PROGRESS_REPORTS: Duration = Duration::from_secs(3);

/// What is kept in memory between passes. All of it can be found again.
#[derive(Default)]
pub struct Deployments(Mutex<HashMap<String, Memory>>);

#[derive(Default)]
struct Memory {
    /// The latest revision that was fetched, so that a retry costs no download.
    fetched: Option<Arc<Desired>>,
    monitor: Option<Monitor>,
    failure: Option<Failure>,
    /// Paces the passes that no watch would start.
    backoff: Backoff,
    reported_at: Option<Instant>,
}

struct Failure {
    /// The UID and generation of the order that failed.
    order: (Option<String>, Option<i64>),
    message: String,
    retry_at: Instant,
}

pub async fn reconcile(agent: Arc<Agent>, name: String) -> anyhow::Result<Option<Duration>> {
    let mut memory = agent.deployments.0.lock().remove(&name).unwrap_or_default();
    // A deployment that is absent or being deleted orders nothing. Its objects and its record stay.
    let order = agent.orders.get(&Key::new(&agent.hub.namespace, &name));
    let Some(order) = order.filter(|order| order.metadata.deletion_timestamp.is_none()) else { return Ok(None) };

    let mut outcome = Outcome::default();
    let this_order = (order.uid(), order.metadata.generation);
    let waiting =
        memory.failure.take().filter(|failure| failure.order == this_order && failure.retry_at > Instant::now());
    memory.failure = match waiting {
        Some(failure) => Some(failure),
        None => act(&agent, &order, &mut memory, &mut outcome).await.err().map(|error| {
            let message = describe(&*error);
            tracing::warn!("deployment {name}: {message}");
            Failure { order: this_order, message, retry_at: Instant::now() + memory.backoff.next(LONGEST_RETRY) }
        }),
    };
    outcome.failure = memory.failure.as_ref().map(|failure| failure.message.clone());
    outcome.record = agent.records.get(&name).unwrap_or_default();
    observe(&agent, &order, &mut memory, &mut outcome).await;

    let again = match &memory.failure {
        Some(failure) => Some(failure.retry_at.saturating_duration_since(Instant::now())),
        None if outcome.needs_polling() => Some(memory.backoff.next(LONGEST_RETRY / 4)),
        None => {
            memory.backoff = Backoff::default();
            None
        }
    };
    let sent = send(&agent, &order, report::status(&order, &outcome), &mut memory).await;
    agent.deployments.0.lock().insert(name, memory);
    Ok(again.into_iter().chain(sent?).min())
}

/// Changes the cluster as far as the order asks and allows.
async fn act(
    agent: &Agent,
    order: &BundleDeployment,
    memory: &mut Memory,
    outcome: &mut Outcome,
) -> anyhow::Result<()> {
    let (name, spec) = (order.name_any(), &order.spec);
    let mut record = agent.records.get(&name)?;
    if spec.paused || spec.deployment_id.is_empty() {
        return Ok(());
    }
    if spec.remove {
        memory.monitor = None;
        (record.applied, record.unfinished) = (None, false);
        agent.records.save(&name, &record).await?;
        outcome.leftovers = prune::prune(agent, &name, &spec.options, &[], &mut record).await?;
        outcome.removed = outcome.leftovers.is_empty();
        return Ok(());
    }
    if record.unfinished || applied_id(&record) != spec.deployment_id {
        let desired = match memory.fetched.clone().filter(|fetched| fetched.revision.id == spec.deployment_id) {
            Some(fetched) => fetched,
            None => Arc::new(Desired::fetch(agent, &name, &spec.deployment_id, &spec.options, &record).await?),
        };
        memory.fetched = Some(desired.clone());
        let applied = apply::apply(agent, &name, &desired, &spec.options, &mut record).await?;
        tracing::info!("deployment {name}: applied {} objects", applied.len());
        memory.monitor = Some(Monitor::after_apply(agent, &name, &spec.deployment_id, applied));
        memory.fetched = None;
    }
    if let Ok(monitor) = monitor_of(agent, &name, &record, &mut memory.monitor).await {
        outcome.leftovers = prune::prune(agent, &name, &spec.options, &monitor.keys(), &mut record).await?;
    }
    Ok(())
}

fn applied_id(record: &Record) -> &str {
    record.applied.as_ref().map_or("", |revision| &revision.id)
}

/// The monitor of the applied revision. After a restart it is built from what the member remembers.
async fn monitor_of<'a>(
    agent: &Agent,
    name: &str,
    record: &Record,
    slot: &'a mut Option<Monitor>,
) -> anyhow::Result<&'a mut Monitor> {
    let monitor = match (slot.take().filter(|monitor| monitor.id == applied_id(record)), &record.applied) {
        (Some(monitor), _) => monitor,
        (None, None) => anyhow::bail!("nothing is applied"),
        (None, Some(revision)) => {
            Monitor::resume(
                agent,
                name,
                &Desired::fetch(agent, name, &revision.id, &revision.options, record).await?,
                record,
            )
            .await?
        }
    };
    Ok(slot.insert(monitor))
}

async fn observe(agent: &Agent, order: &BundleDeployment, memory: &mut Memory, outcome: &mut Outcome) {
    if outcome.record.applied.is_none() {
        return;
    }
    match monitor_of(agent, &order.name_any(), &outcome.record, &mut memory.monitor).await {
        Ok(monitor) => outcome.findings = monitor.check(agent, &order.spec.options.diff).await,
        Err(error) => outcome.findings.error = Some(describe(&*error)),
    }
}

/// Writes the status if it is news. Gives the wait after which a mere progress report is due.
async fn send(
    agent: &Agent,
    order: &BundleDeployment,
    status: BundleDeploymentStatus,
    memory: &mut Memory,
) -> anyhow::Result<Option<Duration>> {
    let old = order.status.clone().unwrap_or_default();
    let rest = memory.reported_at.map_or(Duration::ZERO, |at| PROGRESS_REPORTS.saturating_sub(at.elapsed()));
    match report::news(order, &old, &status) {
        report::News::None => Ok(None),
        report::News::Progress if !rest.is_zero() => Ok(Some(rest)),
        _ => {
            let stored = write::status(&agent.hub.client, order, &status).await?;
            memory.reported_at = Some(Instant::now());
            agent.orders.catch_up(stored.as_ref()).await;
            Ok(None)
        }
    }
}
