//! The state of one deployment while it is being applied, pruned, corrected or removed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tidegate_api::Options;
use tidegate_model::base::object::ObjectId;
use tidegate_model::base::secrets::Masker;
use tidegate_plan::member::{BoundClaims, Occasion, Progress, PruneContext, Receivers, Record, Result, Seen, Trigger};

use super::agent::Agent;
use crate::fleet::FleetRelease;
use crate::member::{Objects, Watch};

/// Long enough for a quick hook or wave to need no report of its own.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct DeployContext<'a> {
    pub agent: &'a Agent,
    pub name: &'a str,
    pub options: &'a Options,
    /// The client with the deployment's identity.
    pub objects: Arc<Objects>,
    /// A working copy, which [`Self::save`] stores.
    pub record: Record,
    /// Whether objects leave by a prune, a rollback or a removal.
    pub trigger: Trigger<'static>,
    pub is_window_closed: bool,
    /// The revision that is being applied. Empty for a removal.
    pub revision_id: &'a str,
    pub occasion: Occasion,
    /// How long to wait for one hook, or one object of a wave, in one go.
    pub patience: Duration,
    /// The deployment's `spec.heirs`.
    pub pending_receivers: &'a [String],
    /// The deployment's `spec.approvedVolumes`.
    pub approved_volumes: &'a [String],
    /// Read before each round of deletions.
    pub bound_claims: Seen<BoundClaims>,
    /// `helm.force`, or `correctDrift.force` during a correction.
    pub is_replace_forced: bool,
    /// The manifests of the revision before.
    pub previous: BTreeMap<ObjectId, Value>,
    /// Keeps the watch on Jobs open from before one is written until the monitor has joined it.
    pub job_watch: Option<Arc<Watch>>,
    /// What Fleet deployed, while that is being adopted.
    pub fleet_release: Option<Arc<FleetRelease>>,
    /// Hides decrypted values in an error that is logged and not returned.
    pub masker: Masker,
}

impl<'a> DeployContext<'a> {
    pub fn new(agent: &'a Agent, name: &'a str, options: &'a Options) -> Result<Self> {
        Ok(Self {
            agent,
            name,
            options,
            record: agent.records.get(name)?,
            objects: agent.identity(name, options)?,
            trigger: Trigger::Prune,
            is_window_closed: false,
            revision_id: "",
            occasion: Occasion::default(),
            patience: PATIENCE,
            pending_receivers: &[],
            approved_volumes: &[],
            bound_claims: Seen::NOT_READ,
            is_replace_forced: options.helm.force == Some(true),
            previous: BTreeMap::new(),
            job_watch: None,
            fleet_release: None,
            masker: Masker::default(),
        })
    }

    pub async fn save(&self) -> Result<()> {
        self.agent.records.save(self.name, &self.record).await
    }

    /// The progress of this apply or removal. It begins with the first call.
    pub fn progress(&mut self) -> &mut Progress {
        self.record.progress.take_if(|progress| progress.revision != self.revision_id);
        let revision = self.revision_id.into();
        self.record.progress.get_or_insert_with(|| Progress { revision, run: random_run(), ..Progress::default() })
    }

    /// What the deletion rules need to know of this deployment.
    pub fn for_deletion<'b>(&'b self, receivers: &'b Seen<Receivers>) -> PruneContext<'b> {
        PruneContext {
            deployment: self.name,
            options: self.options,
            trigger: self.trigger,
            is_window_closed: self.is_window_closed,
            pending_receivers: self.pending_receivers,
            receivers,
            bound_claims: &self.bound_claims,
            approved_volumes: self.approved_volumes,
            wave_being_deleted: None,
        }
    }
}

pub fn random_run() -> String {
    format!("{:08x}", rand::random::<u32>())
}
