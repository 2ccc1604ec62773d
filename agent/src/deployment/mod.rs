//! One pass over one deployment: carry out its order, prune, look at what is there, and report.

mod apply;
mod chart;
mod claim;
mod deploy;
mod desired;
mod health;
mod monitor;
mod namespace;
mod prune;
mod report;
mod values;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use parking_lot::Mutex;
use tidegate::api::{BundleDeployment, BundleDeploymentStatus, Options};
use tidegate::runtime::connect::describe;
use tidegate::runtime::{Backoff, Key, write};

use crate::Agent;
use crate::member::{Objects, Record};
use desired::Desired;
use monitor::Monitor;
use report::Outcome;

/// The longest wait before a failed order is tried again.
const LONGEST_RETRY: Duration = Duration::from_secs(60);
/// From when an apply is reported as under way, and a newer order may interrupt it.
const SLOW: Duration = Duration::from_secs(5);
/// The least time between reports that differ only in how far an object has come.
const PROGRESS_REPORTS: Duration = Duration::from_secs(3);

/// What is kept in memory between passes. All of it can be found again.
#[derive(Default)]
pub struct Deployments(Mutex<HashMap<String, Memory>>);

#[derive(Default)]
struct Memory {
    /// The latest revision that was fetched, so that a retry costs no download.
    fetched: Option<Desired>,
    monitor: Option<Monitor>,
    failure: Option<Failure>,
    /// Paces the passes that no watch would start.
    backoff: Backoff,
    reported_at: Option<Instant>,
}

/// One deployment at work: who it is, as whom it acts, and what it holds so far.
pub struct Job<'a> {
    agent: &'a Agent,
    name: &'a str,
    /// The options of the order.
    options: &'a Options,
    objects: Arc<Objects>,
    record: Record,
    is_rollback: bool,
    /// The window has closed, so nothing is pruned.
    is_held: bool,
}

impl Job<'_> {
    async fn save(&self) -> anyhow::Result<()> {
        self.agent.records.save(self.name, &self.record).await
    }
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
            tracing::warn!("{message}");
            // Each try of an atomic chart runs its hooks, and rolls its workloads forth and back.
            let is_costly = order.spec.options.helm.atomic == Some(true) && message.starts_with("helm");
            let wait = memory.backoff.next(LONGEST_RETRY);
            let wait = if is_costly { (wait * 30).max(LONGEST_RETRY) } else { wait };
            Failure { order: this_order, message, retry_at: Instant::now() + wait }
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
    // The status may have been written meanwhile.
    let status =
        agent.orders.get(&Key::of(&*order)).filter(|now| now.uid() == order.uid()).and_then(|now| now.status.clone());
    let order = BundleDeployment { status, ..BundleDeployment::clone(&order) };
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
    let (name, spec) = (&order.name_any(), &order.spec);
    let (record, objects) = (agent.records.get(name)?, agent.identities.of(&spec.options.service_account)?);
    let is_too_late = tidegate::status::is_too_late(spec, Timestamp::now());
    let mut job = Job {
        agent,
        name,
        options: &spec.options,
        objects,
        record,
        is_rollback: spec.rollback && !spec.remove,
        is_held: is_too_late,
    };
    if spec.paused || spec.deployment_id.is_empty() {
        return Ok(());
    }
    if is_too_late && (spec.remove || job.record.unfinished || applied_id(&job.record) != spec.deployment_id) {
        return Ok(());
    }
    if spec.remove {
        memory.monitor = None;
        outcome.leftovers = tokio::select! {
            leftovers = deploy::remove(&mut job) => leftovers?,
            () = until_superseded(agent, order) => return Ok(()),
        };
        outcome.removed = outcome.leftovers.is_empty();
        return Ok(());
    }
    let mut is_due = job.record.unfinished || applied_id(&job.record) != spec.deployment_id;
    if !is_due && !is_too_late && spec.options.helm.redeploy_on_values_change == Some(true) {
        is_due = monitor_of(agent, name, &job.record, &mut memory.monitor).await?.sources.any_changed().await?;
    }
    if is_due {
        let desired = match memory.fetched.take().filter(|fetched| fetched.id == spec.deployment_id) {
            Some(fetched) => fetched,
            None => Desired::fetch(agent, &spec.deployment_id).await?,
        };
        let desired = memory.fetched.insert(desired);
        // A chart may wait for long, and must not keep its own fix waiting. Every step is safe to interrupt.
        memory.monitor = Some(tokio::select! {
            monitor = deploy::deploy(&mut job, desired) => monitor?,
            () = until_superseded(agent, order) => return Ok(()),
        });
        memory.fetched = None;
    }
    if let Ok(monitor) = monitor_of(agent, name, &job.record, &mut memory.monitor).await {
        outcome.leftovers = deploy::tidy(&mut job, &monitor.keys()).await?;
    }
    Ok(())
}

/// Runs beside an apply or a removal. If that is slow, the hub is told that the old revision is no longer whole, or a revert to
/// it would look Ready at once. Ends when another order comes.
async fn until_superseded(agent: &Agent, order: &BundleDeployment) {
    tokio::time::sleep(SLOW).await;
    if order
        .status
        .as_ref()
        .is_none_or(|status| status.ready || status.applied_deployment_id.is_empty() && status.conditions.is_empty())
    {
        let record = Record { unfinished: true, ..agent.records.get(&order.name_any()).unwrap_or_default() };
        let status = report::status(order, &Outcome { record, under_way: true, ..Outcome::default() });
        if let Ok(stored) = write::status(&agent.hub.client, order, &status).await {
            agent.orders.catch_up(stored.as_ref()).await;
        }
    }
    while agent.orders.get(&Key::of(order)).is_none_or(|now| {
        now.spec.paused || (now.spec.remove, &now.spec.deployment_id) == (order.spec.remove, &order.spec.deployment_id)
    }) {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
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
            let desired::Kept { objects } = agent.records.content(name, revision).await?;
            Monitor::new(agent, name, revision, objects, Vec::new()).await?
        }
    };
    Ok(slot.insert(monitor))
}

async fn observe(agent: &Agent, order: &BundleDeployment, memory: &mut Memory, outcome: &mut Outcome) {
    if outcome.record.applied.is_none() {
        return;
    }
    match monitor_of(agent, &order.name_any(), &outcome.record, &mut memory.monitor).await {
        Ok(monitor) => {
            outcome.findings = monitor.check(agent, &order.spec.options.diff).await;
            outcome.keys = monitor.keys();
        }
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
