//! One reconciliation of one deployment: act on its spec, check and correct its objects, and report.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use kube::ResourceExt;
use parking_lot::Mutex;
use tidegate_api::BundleDeployment;
use tidegate_model::base::names::ORPHAN;
use tidegate_plan::member::{DeployError, Outcome, Result, Retry, moves, spec};
use tidegate_runtime::{Backoff, Change, Queue};

use super::act::act;
use super::memory::{Failure, Memory, Reconciliation};
use super::supervise::supervise;
use super::{checks, wait};
use crate::adopt::preview::preview;
use crate::adopt::steps::blocked_by_fleet;
use crate::context::Agent;
use crate::report;

/// The longest time between checks of something that no watch covers.
const LONGEST_POLL: Duration = Duration::from_secs(15);

pub struct Reconciler {
    pub agent: Arc<Agent>,
    /// By deployment name. An entry is taken out while its deployment is being reconciled.
    memories: Mutex<HashMap<String, Memory>>,
    /// Counts the changes to any deployment's spec.
    spec_changes: AtomicU64,
}

impl Reconciler {
    pub fn new(agent: Agent) -> Self {
        Self { agent: Arc::new(agent), memories: Mutex::default(), spec_changes: AtomicU64::default() }
    }

    /// Queues the deployments that a change on the hub concerns.
    pub fn wake(&self, change: Change<BundleDeployment>, queue: &Queue<String>) {
        let mut names = Vec::new();
        match change {
            Change::Object { before, latest, gone } => {
                names.push(latest.name_any());
                if gone && moves::may_receive(latest) {
                    *self.agent.dropped_at.lock() = Some(std::time::Instant::now());
                }
                if gone || before.is_none_or(|before| before.spec != latest.spec) {
                    self.spec_changes.fetch_add(1, Ordering::SeqCst);
                    for (name, memory) in self.memories.lock().iter() {
                        if memory.failure.as_ref().is_some_and(|failure| failure.error.waits_for_other_bundle()) {
                            names.push(name.clone());
                        }
                    }
                }
            }
            Change::Link => {
                // What failed while the hub was unreachable need not wait any longer.
                for memory in self.memories.lock().values_mut() {
                    memory.failure.take_if(|failure| failure.error.is_transient());
                }
                names.extend(self.agent.deployments.all().iter().map(|deployment| deployment.name_any()));
                names.extend(self.agent.records.names());
            }
        }
        names.into_iter().for_each(|name| queue.wake(name));
    }

    /// Returns the time after which to reconcile again, if no watch event comes first.
    pub async fn reconcile(self: Arc<Self>, name: String) -> Result<Option<Duration>> {
        let agent = &self.agent;
        let mut memory = self.memories.lock().remove(&name).unwrap_or_default();
        let record = || agent.records.get(&name).unwrap_or_default();
        let on_hub = agent.deployment(&name).filter(|found| found.metadata.deletion_timestamp.is_none());
        let deployment = match &on_hub {
            Some(orphan) if orphan.spec.deployment_id == ORPHAN => {
                Some(Arc::new(spec::orphan_removal(orphan, record())))
            }
            Some(deployment) => Some(deployment.clone()),
            // A deployment that is absent or being deleted asks for nothing. Its objects and its record stay.
            None if agent.deployments.has_listed() => return mark_idle(agent, &name).await.map(|()| None),
            None => spec::remembered(&name, record()).map(Arc::new),
        };
        let Some(deployment) = &deployment else { return Ok(None) };
        let outcome = Outcome { blocked_by_fleet: blocked_by_fleet(agent, deployment).await, ..Outcome::default() };
        let mut run = Reconciliation { agent, name: &name, deployment, memory: &mut memory, outcome };
        let again = if on_hub.is_some() {
            self.with_hub(&mut run).await
        } else {
            // Until the agent has heard from the hub, it looks after what it has applied, and deletes nothing.
            let correction = supervise(&mut run).await;
            Ok(correction.into_iter().chain(retry_or_poll(&mut run)).min())
        };
        // A spec may have changed while this deployment's memory was out of the map, where `wake` looks for it.
        let mut memories = self.memories.lock();
        let spec_changes = self.spec_changes.load(Ordering::SeqCst);
        let may_be_unblocked = memory.failure.as_ref().is_some_and(|failure| failure.may_be_unblocked(spec_changes));
        memories.insert(name, memory);
        if may_be_unblocked { Ok(Some(Duration::ZERO)) } else { again }
    }

    async fn with_hub(&self, run: &mut Reconciliation<'_>) -> Result<Option<Duration>> {
        let &mut Reconciliation { agent, deployment, .. } = run;
        let is_blocked = run.outcome.blocked_by_fleet.is_some();
        if is_blocked {
            run.memory.failure = None;
        } else {
            self.attempt(run).await;
            match run.memory.failure.as_ref().map(|failure| &failure.error) {
                Some(DeployError::Waiting(awaited)) => _ = run.outcome.waits_for.get_or_insert(awaited.message.clone()),
                Some(error) => {
                    run.outcome.has_failed_job = error.is_failed_job();
                    run.outcome.is_failure_final = error.is_final();
                    run.outcome.failure = Some(error.to_string());
                }
                None => {}
            }
            run.outcome.later_stamp.clone_from(&run.memory.later_stamp);
        }
        let correction = supervise(run).await;
        if run.outcome.record.applied.is_none() && run.memory.failure.is_none() && !deployment.spec.remove {
            run.outcome.adoption = preview(agent, deployment, is_blocked, &mut run.memory.adoption_preview).await;
        }
        run.outcome.read_back = run.memory.read_backs.read(agent, run.name, &deployment.spec.options).await;
        run.memory.monitor.iter().for_each(|monitor| run.outcome.mask(&monitor.masker));
        run.memory.fetched.iter().for_each(|fetched| run.outcome.mask(&fetched.masker()));
        checks::follow(&self.agent, run);
        let retry = retry_or_poll(run);
        let report = report::status::send(agent, deployment, &run.outcome, &mut run.memory.reported_at).await?;
        Ok([correction, retry, report].into_iter().flatten().min())
    }

    /// Acts on the spec, unless that has failed and the retry is not due.
    async fn attempt(&self, run: &mut Reconciliation<'_>) {
        let deployment = run.deployment;
        let uid = deployment.uid();
        let generation = deployment.metadata.generation;
        let spec_changes = self.spec_changes.load(Ordering::SeqCst);
        let last = run.memory.failure.as_ref().filter(|failure| failure.uid == uid && failure.generation == generation);
        match last.map(|failure| (failure, failure.error.clone())) {
            Some((_, DeployError::Waiting(awaited))) => {
                if let Ok(Some(message)) = wait::unchanged(run, &awaited).await {
                    run.outcome.waits_for = Some(message);
                    let delay = Retry::Waiting.delay(run.memory.backoff.next(Retry::LONGEST));
                    run.memory.failure.iter_mut().for_each(|failure| failure.retry_at = Instant::now() + delay);
                    return;
                }
            }
            Some((failure, _)) if failure.retry_at > Instant::now() && !failure.may_be_unblocked(spec_changes) => {
                return;
            }
            _ => {}
        }
        run.memory.diagnosis = None;
        run.memory.failure = match act(run).await {
            Ok(()) | Err(DeployError::Superseded) => None,
            Err(error) => {
                if matches!(error, DeployError::Waiting(_)) {
                    tracing::info!("{error}")
                } else {
                    tracing::warn!("{error}")
                }
                let delay = error.retry(&deployment.spec).delay(run.memory.backoff.next(Retry::LONGEST));
                Some(Failure { error, uid, generation, spec_changes, retry_at: Instant::now() + delay })
            }
        };
    }
}

/// Notes that a deployment has become an orphan, so that its drift is not corrected after a restart without the hub.
async fn mark_idle(agent: &Agent, name: &str) -> Result<()> {
    let mut record = agent.records.get(name).unwrap_or_default();
    match &mut record.accepted {
        Some(accepted) if agent.deployments.is_current() => accepted.is_idle = true,
        _ => return Ok(()),
    }
    agent.records.save(name, &record).await
}

fn retry_or_poll(Reconciliation { memory, outcome, .. }: &mut Reconciliation) -> Option<Duration> {
    if let Some(failure) = &memory.failure {
        Some(failure.retry_at.saturating_duration_since(Instant::now()))
    } else if outcome.needs_polling() || memory.read_backs.need_polling() {
        Some(memory.backoff.next(LONGEST_POLL))
    } else {
        memory.backoff = Backoff::default();
        None
    }
}
