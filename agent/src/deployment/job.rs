//! One deployment at work.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use tidegate_api::Options;
use tidegate_model::base::object::ObjectId;

use super::adopt;
use crate::deployment::Agent;
use crate::member::{Objects, Record, Watch};

/// Who it is, as whom it acts, and what it holds so far.
pub struct Job<'a> {
    pub agent: &'a Agent,
    pub name: &'a str,
    /// The options of the order.
    pub options: &'a Options,
    pub objects: Arc<Objects>,
    pub record: Record,
    pub is_rollback: bool,
    /// The window has closed, so nothing is pruned.
    pub is_held: bool,
    pub heirs: &'a [String],
    pub may_replace: bool,
    /// The manifests of the revision before.
    pub previous: BTreeMap<ObjectId, Value>,
    /// It has met something that another deployment holds.
    pub is_blocked: bool,
    /// Opened before a Job is written, as that may end and be cleaned up at once.
    pub job_watch: Option<Arc<Watch>>,
    /// What Fleet deployed, while that is being adopted.
    pub legacy: Option<Arc<adopt::Legacy>>,
}

impl<'a> Job<'a> {
    pub fn new(agent: &'a Agent, name: &'a str, options: &'a Options) -> anyhow::Result<Self> {
        let (record, objects) = (agent.records.get(name)?, agent.identity(name, options)?);
        let (is_rollback, is_held, heirs, previous, is_blocked, job_watch, legacy) = Default::default();
        let may_replace = options.helm.force == Some(true);
        Ok(Self {
            agent,
            name,
            options,
            objects,
            record,
            is_rollback,
            is_held,
            heirs,
            may_replace,
            previous,
            is_blocked,
            job_watch,
            legacy,
        })
    }

    pub async fn save(&self) -> anyhow::Result<()> {
        self.agent.records.save(self.name, &self.record).await
    }
}
