//! One pass over one deployment: carry out its order, look at what is there, correct it, and report.

mod act;
pub mod adopt;
mod agent;
mod apply;
mod chart;
mod claim;
mod deploy;
mod desired;
mod job;
mod memory;
mod monitor;
mod moves;
mod namespace;
mod order;
mod prune;
mod readback;
mod remove;
mod replace;
mod report;
mod scale;
mod values;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

pub use agent::Agent;
use job::Job;
use kube::ResourceExt;
pub use memory::Deployments;
use memory::{Failure, Memory, monitor_of};
pub use moves::Wishes;
use order::Order;
use report::Outcome;
use tidegate_api::{BundleDeployment, BundleDeploymentStatus};
use tidegate_model::Key;
use tidegate_model::base::object::ObjectId;
use tidegate_model::error::describe;
use tidegate_runtime::connect::is_transient;
use tidegate_runtime::{Backoff, write};

use crate::member::Ending;

/// The longest wait before a failed order is tried again.
const LONGEST_RETRY: Duration = Duration::from_secs(60);
/// The least time between reports that differ only in how far an object has come.
const PROGRESS_REPORTS: Duration = Duration::from_secs(3);

pub async fn reconcile(agent: Arc<Agent>, name: String) -> anyhow::Result<Option<Duration>> {
    let mut memory = agent.deployments.memories.lock().remove(&name).unwrap_or_default();
    let mut outcome = Outcome::default();
    let again = match order::find(&agent, &name).await? {
        None => return Ok(None),
        Some(Order::Standing(order)) => {
            outcome.rival = adopt::rival(&agent, &order).await;
            let correction = observe(&agent, &order, &mut memory, &mut outcome).await;
            Ok(correction.into_iter().chain(next_pass(&mut memory, &outcome)).min())
        }
        Some(Order::Hub(order)) => {
            outcome.rival = adopt::rival(&agent, &order).await;
            match outcome.rival {
                Some(_) => memory.failure = None,
                None => attempt(&agent, &order, &mut memory, &mut outcome).await,
            }
            let correction = observe(&agent, &order, &mut memory, &mut outcome).await;
            if outcome.record.applied.is_none() && outcome.failure.is_none() && !order.spec.remove {
                outcome.adoption = adopt::survey(&agent, &order, outcome.rival.is_some(), &mut memory.survey).await;
            }
            outcome.read_back = memory.mirrors.read(&agent, &name, &order.spec.options).await;
            let next = next_pass(&mut memory, &outcome);
            let report = send(&agent, &order, &outcome, &mut memory).await;
            report.map(|report| [correction, next, report].into_iter().flatten().min())
        }
    };
    let is_overtaken = memory.failure.as_ref().is_some_and(|failure| failure.is_overtaken(&agent, &memory));
    agent.deployments.memories.lock().insert(name, memory);
    if is_overtaken { Ok(Some(Duration::ZERO)) } else { again }
}

/// Acts on the order, unless it has failed and its next try is not due.
async fn attempt(agent: &Agent, order: &BundleDeployment, memory: &mut Memory, outcome: &mut Outcome) {
    let (this_order, changes) =
        ((order.uid(), order.metadata.generation), agent.deployments.changes.load(Ordering::SeqCst));
    let waiting = memory.failure.take().filter(|failure| {
        failure.order == this_order && failure.retry_at > Instant::now() && !failure.is_overtaken(agent, memory)
    });
    memory.failure = match waiting {
        Some(failure) => Some(failure),
        None => act::act(agent, order, memory, outcome).await.err().filter(|error| !error.is::<act::Superseded>()).map(
            |error| {
                let message = describe(&*error);
                tracing::warn!("{message}");
                // Each try of an atomic chart runs its hooks, and rolls its workloads forth and back.
                let is_costly = order.spec.options.helm.atomic == Some(true) && message.starts_with("helm");
                let wait = memory.backoff.next(LONGEST_RETRY);
                let wait = if is_costly { (wait * 30).max(LONGEST_RETRY) } else { wait };
                Failure {
                    order: this_order,
                    changes,
                    message,
                    is_transient: is_transient(&error),
                    retry_at: Instant::now() + wait,
                }
            },
        ),
    };
    outcome.failure = memory.failure.as_ref().map(|failure| failure.message.clone());
    outcome.later_stamp.clone_from(&memory.later_stamp);
}

fn next_pass(memory: &mut Memory, outcome: &Outcome) -> Option<Duration> {
    match &memory.failure {
        Some(failure) => Some(failure.retry_at.saturating_duration_since(Instant::now())),
        None if outcome.needs_polling() || memory.mirrors.need_polling() => {
            Some(memory.backoff.next(LONGEST_RETRY / 4))
        }
        None => {
            memory.backoff = Backoff::default();
            None
        }
    }
}

/// Checks the objects, and corrects them if the order says so. Gives the wait until there is more to do.
async fn observe(
    agent: &Agent,
    order: &BundleDeployment,
    memory: &mut Memory,
    outcome: &mut Outcome,
) -> Option<Duration> {
    let name = &order.name_any();
    outcome.record = agent.records.get(name).unwrap_or_default();
    let mut applied = outcome.record.applied.clone()?;
    applied.options.helm.take_ownership = order.spec.options.helm.take_ownership;
    let watched = async {
        let (spec, mut job) = (&order.spec, Job::new(agent, name, &applied.options)?);
        let monitor = monitor_of(agent, name, &job.record, &mut memory.monitor).await?;
        let (policy, mut findings) = (
            spec.options.correct_drift.clone().unwrap_or_default(),
            monitor.check(agent, &spec.options, &job.record).await,
        );
        let is_free = !spec.paused
            && !spec.remove
            && !job.record.unfinished
            && findings.suspension.is_none()
            && outcome.rival.is_none();
        let is_correcting = is_free && outcome.later_stamp.is_none() && (policy.enabled || outcome.is_forced);
        job.may_replace = policy.enabled && policy.force;
        if is_correcting && monitor.correct(&mut job, &spec.options.diff).await {
            findings = monitor.check(agent, &spec.options, &job.record).await;
        }
        let mut again =
            (is_correcting && policy.enabled).then(|| monitor.defer(&spec.options.diff, &mut findings)).flatten();
        // The change that gave an object away has been taken back, so the object must be claimed again.
        if findings.has_given && is_free && [&spec.staged_deployment_id, &spec.deployment_id] == [&applied.id; 2] {
            (job.record.unfinished, again) = (true, Some(Duration::ZERO));
        }
        for (id, ending) in findings.endings.iter().filter(|(_, ending)| *ending != Ending::Running) {
            let items = job.record.inventory.iter_mut().filter(|item| ObjectId::from(&item.key) == *id);
            items.for_each(|item| item.ending = Some(ending.clone()));
        }
        job.save().await?;
        (outcome.findings, outcome.keys, outcome.record) = (findings, monitor.keys(), job.record);
        anyhow::Ok(again)
    };
    watched.await.unwrap_or_else(|error| {
        outcome.findings.error = Some(describe(&*error));
        None
    })
}

/// Writes the status if it is news. Gives the wait after which a mere progress report is due.
async fn send(
    agent: &Agent,
    order: &BundleDeployment,
    outcome: &Outcome,
    memory: &mut Memory,
) -> anyhow::Result<Option<Duration>> {
    // With the hub out of reach, a write would hold up the next correction. Its return wakes every deployment.
    if !agent.orders.is_current() {
        return Ok(None);
    }
    // The status may have been written meanwhile.
    let old =
        agent.orders.get(&Key::of(order)).filter(|now| now.uid() == order.uid()).and_then(|now| now.status.clone());
    let order = &BundleDeployment { status: old.clone(), ..order.clone() };
    let status: BundleDeploymentStatus = report::status(order, outcome);
    let rest = memory.reported_at.map_or(Duration::ZERO, |at| PROGRESS_REPORTS.saturating_sub(at.elapsed()));
    match report::news(order, &old.unwrap_or_default(), &status) {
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
