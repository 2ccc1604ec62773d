//! What is kept of each deployment between passes. All of it can be found again.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use parking_lot::Mutex;
use tidegate_api::Stamp;
use tidegate_runtime::Backoff;

use super::desired::Desired;
use super::monitor::Monitor;
use super::readback::Mirrors;
use super::{adopt, desired};
use crate::deployment::Agent;
use crate::member::Record;

#[derive(Default)]
pub struct Deployments {
    pub memories: Mutex<HashMap<String, Memory>>,
    /// Counts the changes to any order.
    pub changes: AtomicU64,
}

impl Deployments {
    /// What failed while the hub was out of reach need not wait any longer.
    pub fn hurry(&self) {
        self.memories
            .lock()
            .values_mut()
            .for_each(|memory| drop(memory.failure.take_if(|failure| failure.is_transient)));
    }

    /// Notes that some order has changed. Gives the deployments that wait for another to let go of something.
    pub fn unblock(&self) -> Vec<String> {
        self.changes.fetch_add(1, Ordering::SeqCst);
        self.memories.lock().iter().filter(|(_, memory)| memory.is_blocked).map(|(name, _)| name.clone()).collect()
    }
}

#[derive(Default)]
pub struct Memory {
    /// The latest revision that was fetched, so that a retry costs no download.
    pub fetched: Option<Desired>,
    pub monitor: Option<Monitor>,
    pub mirrors: Mirrors,
    pub survey: Option<adopt::Survey>,
    pub failure: Option<Failure>,
    /// The failure is that another deployment holds something.
    pub is_blocked: bool,
    /// The failure is that the order is older than this.
    pub later_stamp: Option<Stamp>,
    /// Paces the passes that no watch would start.
    pub backoff: Backoff,
    pub reported_at: Option<Instant>,
}

pub struct Failure {
    /// The UID and generation of the order that failed.
    pub order: (Option<String>, Option<i64>),
    /// How many changes to any order there had been.
    pub changes: u64,
    pub message: String,
    /// A server was out of reach.
    pub is_transient: bool,
    pub retry_at: Instant,
}

impl Failure {
    pub fn is_overtaken(&self, agent: &Agent, memory: &Memory) -> bool {
        memory.is_blocked && self.changes != agent.deployments.changes.load(Ordering::SeqCst)
    }
}

/// The monitor of the applied revision. After a restart it is built from what the member remembers.
pub async fn monitor_of<'a>(
    agent: &Agent,
    name: &str,
    record: &Record,
    slot: &'a mut Option<Monitor>,
) -> anyhow::Result<&'a mut Monitor> {
    let monitor = match (slot.take().filter(|monitor| monitor.id == record.applied_id()), &record.applied) {
        (Some(monitor), _) => monitor,
        (None, None) => anyhow::bail!("nothing is applied"),
        (None, Some(revision)) => {
            let desired::Kept { objects } = agent.records.content(name, revision).await?;
            Monitor::new(agent, name, revision, objects, Vec::new()).await?
        }
    };
    Ok(slot.insert(monitor))
}
