//! What the agent keeps in memory about a deployment between reconciliations. All of it can be found again.

use std::time::Instant;

use tidegate_api::Stamp;
use tidegate_plan::member::DeployError;
use tidegate_plan::member::record::Record;
use tidegate_runtime::Backoff;

use crate::adopt::preview::Preview;
use crate::context::Agent;
use crate::monitor::Monitor;
use crate::render::revision::FetchedRevision;
use crate::report::read_back::ReadBacks;

#[derive(Default)]
pub struct Memory {
    /// The revision that failed to apply, so that a retry costs no download.
    pub fetched: Option<FetchedRevision>,
    pub monitor: Option<Monitor>,
    pub read_backs: ReadBacks,
    pub adoption_preview: Option<Preview>,
    pub failure: Option<Failure>,
    /// The spec is refused, because the agent has accepted one with this later stamp.
    pub later_stamp: Option<Stamp>,
    /// Paces the reconciliations that no watch would start.
    pub backoff: Backoff,
    pub reported_at: Option<Instant>,
}

pub struct Failure {
    pub error: DeployError,
    /// The UID and generation of the deployment that failed.
    pub uid: Option<String>,
    pub generation: Option<i64>,
    /// How many changes to any deployment's spec the agent had seen before the attempt.
    pub spec_changes: u64,
    pub retry_at: Instant,
}

impl Failure {
    /// Whether it waits for another bundle, and some spec has changed since.
    pub fn may_be_unblocked(&self, spec_changes: u64) -> bool {
        self.error.waits_for_other_bundle() && self.spec_changes != spec_changes
    }
}

/// The monitor of the applied revision, if there is one. After a restart it is built from the member's stored copy.
pub async fn monitor_of<'a>(
    agent: &Agent,
    name: &str,
    record: &Record,
    slot: &'a mut Option<Monitor>,
) -> Result<Option<&'a mut Monitor>, DeployError> {
    slot.take_if(|monitor| Some(monitor.revision_id.as_str()) != record.applied_id());
    if slot.is_none()
        && let Some(revision) = &record.applied
    {
        let objects = agent.records.content(name, revision).await?;
        *slot = Some(Monitor::new(agent, name, revision, objects, Vec::new()).await?);
    }
    Ok(slot.as_mut())
}
