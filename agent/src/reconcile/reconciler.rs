//! One reconciliation of one deployment: act on its spec, check and correct its objects, and report.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use kube::ResourceExt;
use parking_lot::Mutex;
use tidegate_api::BundleDeployment;
use tidegate_model::base::names::ORPHAN;
use tidegate_plan::member::status::Outcome;
use tidegate_plan::member::{DeployError, Retry, spec};
use tidegate_runtime::{Backoff, Change, Queue};

use super::act::act;
use super::memory::{Failure, Memory};
use super::supervise::supervise;
use crate::adopt::preview::preview;
use crate::adopt::steps::blocked_by_fleet;
use crate::context::Agent;
use crate::report;

/// The longest time between checks of something that no watch covers.
const LONGEST_POLL: Duration = Duration::from_secs(15);

pub struct Reconciler {
    pub agent: Agent,
    /// By deployment name. An entry is taken out while its deployment is being reconciled.
    memories: Mutex<HashMap<String, Memory>>,
    /// Counts the changes to any deployment's spec.
    spec_changes: AtomicU64,
}

impl Reconciler {
    pub fn new(agent: Agent) -> Self {
        Self { agent, memories: Mutex::default(), spec_changes: AtomicU64::default() }
    }

    /// Queues the deployments that a change on the hub concerns.
    pub fn wake(&self, change: Change<BundleDeployment>, queue: &Queue<String>) {
        let mut names = Vec::new();
        match change {
            Change::Object { before, latest, gone } => {
                names.push(latest.name_any());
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
    pub async fn reconcile(self: Arc<Self>, name: String) -> Result<Option<Duration>, DeployError> {
        let agent = &self.agent;
        let mut memory = self.memories.lock().remove(&name).unwrap_or_default();
        let record = || agent.records.get(&name).unwrap_or_default();
        let again = match agent.deployment(&name).filter(|found| found.metadata.deletion_timestamp.is_none()) {
            Some(deployment) if deployment.spec.deployment_id == ORPHAN => {
                self.with_hub(&spec::orphan_removal(&deployment, record()), &mut memory).await
            }
            Some(deployment) => self.with_hub(&deployment, &mut memory).await,
            // A deployment that is absent or being deleted asks for nothing. Its objects and its record stay.
            None if agent.deployments.has_listed() => return mark_idle(agent, &name).await.map(|()| None),
            None => match spec::remembered(&name, record()) {
                Some(deployment) => Ok(without_hub(agent, &deployment, &mut memory).await),
                None => return Ok(None),
            },
        };
        // A spec may have changed while this deployment's memory was out of the map, where `wake` looks for it.
        let mut memories = self.memories.lock();
        let spec_changes = self.spec_changes.load(Ordering::SeqCst);
        let may_be_unblocked = memory.failure.as_ref().is_some_and(|failure| failure.may_be_unblocked(spec_changes));
        memories.insert(name, memory);
        if may_be_unblocked { Ok(Some(Duration::ZERO)) } else { again }
    }

    async fn with_hub(
        &self,
        deployment: &BundleDeployment,
        memory: &mut Memory,
    ) -> Result<Option<Duration>, DeployError> {
        let agent = &self.agent;
        let mut outcome = Outcome { blocked_by_fleet: blocked_by_fleet(agent, deployment).await, ..Outcome::default() };
        let is_blocked = outcome.blocked_by_fleet.is_some();
        if is_blocked {
            memory.failure = None;
        } else {
            self.attempt(deployment, memory, &mut outcome).await;
            outcome.failure = memory.failure.as_ref().map(|failure| failure.error.to_string());
            outcome.later_stamp.clone_from(&memory.later_stamp);
        }
        let correction = supervise(agent, deployment, memory, &mut outcome).await;
        if outcome.record.applied.is_none() && outcome.failure.is_none() && !deployment.spec.remove {
            outcome.adoption = preview(agent, deployment, is_blocked, &mut memory.adoption_preview).await;
        }
        outcome.read_back = memory.read_backs.read(agent, &deployment.name_any(), &deployment.spec.options).await;
        let retry = retry_or_poll(memory, &outcome);
        let report = report::status::send(agent, deployment, &outcome, &mut memory.reported_at).await?;
        Ok([correction, retry, report].into_iter().flatten().min())
    }

    /// Acts on the spec, unless that has failed and the retry is not due.
    async fn attempt(&self, deployment: &BundleDeployment, memory: &mut Memory, outcome: &mut Outcome) {
        let uid = deployment.uid();
        let generation = deployment.metadata.generation;
        let spec_changes = self.spec_changes.load(Ordering::SeqCst);
        let is_backing_off = memory.failure.as_ref().is_some_and(|failure| {
            let is_same_spec = failure.uid == uid && failure.generation == generation;
            is_same_spec && failure.retry_at > Instant::now() && !failure.may_be_unblocked(spec_changes)
        });
        if is_backing_off {
            return;
        }
        memory.failure = match act(&self.agent, deployment, memory, outcome).await {
            Ok(()) | Err(DeployError::Superseded) => None,
            Err(error) => {
                tracing::warn!("{error}");
                let delay = error.retry(&deployment.spec).delay(memory.backoff.next(Retry::LONGEST));
                Some(Failure { error, uid, generation, spec_changes, retry_at: Instant::now() + delay })
            }
        };
    }
}

/// Until the agent has heard from the hub, it looks after what it has applied, and deletes nothing.
async fn without_hub(agent: &Agent, remembered: &BundleDeployment, memory: &mut Memory) -> Option<Duration> {
    let mut outcome = Outcome { blocked_by_fleet: blocked_by_fleet(agent, remembered).await, ..Outcome::default() };
    let correction = supervise(agent, remembered, memory, &mut outcome).await;
    correction.into_iter().chain(retry_or_poll(memory, &outcome)).min()
}

/// Notes that a deployment has become an orphan, so that its drift is not corrected after a restart without the hub.
async fn mark_idle(agent: &Agent, name: &str) -> Result<(), DeployError> {
    let mut record = agent.records.get(name).unwrap_or_default();
    match &mut record.accepted {
        Some(accepted) if agent.deployments.is_current() => accepted.is_idle = true,
        _ => return Ok(()),
    }
    agent.records.save(name, &record).await
}

fn retry_or_poll(memory: &mut Memory, outcome: &Outcome) -> Option<Duration> {
    if let Some(failure) = &memory.failure {
        Some(failure.retry_at.saturating_duration_since(Instant::now()))
    } else if outcome.needs_polling() || memory.read_backs.need_polling() {
        Some(memory.backoff.next(LONGEST_POLL))
    } else {
        memory.backoff = Backoff::default();
        None
    }
}
