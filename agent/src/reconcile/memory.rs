//! What the agent keeps in memory about a deployment, during one reconciliation and between them.

use std::time::Instant;

use tidegate_api::{BundleDeployment, Stamp};
use tidegate_plan::member::soak::HealthyTime;
use tidegate_plan::member::{DeployError, Outcome, Result};
use tidegate_runtime::Backoff;
use tidegate_runtime::checks::Runs;

use crate::adopt::preview::Preview;
use crate::context::{Agent, DeployContext};
use crate::monitor::{Diagnosis, Monitor};
use crate::render::revision::FetchedRevision;
use crate::report::read_back::ReadBacks;

/// What the steps of one reconciliation share.
pub struct Reconciliation<'a> {
    pub agent: &'a Agent,
    pub name: &'a str,
    pub deployment: &'a BundleDeployment,
    pub memory: &'a mut Memory,
    pub outcome: Outcome,
}

/// What lasts between reconciliations. All of it can be found again after a restart.
#[derive(Default)]
pub struct Memory {
    /// The revision that failed to apply, so that a retry costs no download.
    pub fetched: Option<FetchedRevision>,
    pub monitor: Option<Monitor>,
    pub read_backs: ReadBacks,
    pub adoption_preview: Option<Preview>,
    pub failure: Option<Failure>,
    /// Looks at the pods of the object that a wave or a hook waits for.
    pub diagnosis: Option<Diagnosis>,
    /// The spec is refused, because the agent has accepted one with this later stamp.
    pub later_stamp: Option<Stamp>,
    /// Paces the reconciliations that no watch would start.
    pub backoff: Backoff,
    pub reported_at: Option<Instant>,
    pub healthy_time: HealthyTime,
    pub checks: Runs,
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

impl Memory {
    /// The monitor of the applied revision, if there is one. After a restart it is built from the member's stored copy.
    pub async fn monitor_for(&mut self, cx: &DeployContext<'_>) -> Result<Option<&mut Monitor>> {
        self.monitor.take_if(|monitor| Some(monitor.revision_id.as_str()) != cx.record.applied_id());
        if self.monitor.is_none()
            && let Some(revision) = &cx.record.applied
        {
            let objects = cx.agent.records.content(cx.name, revision).await?;
            self.monitor = Some(Monitor::new(cx, revision, objects, Default::default()).await?);
        }
        Ok(self.monitor.as_mut())
    }
}
