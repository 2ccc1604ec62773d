//! Gets a revision's content: a new one from the hub, or the applied one from the member.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tidegate_model::base::names::sha256_hex;
use tidegate_model::base::object::ObjectId;
use tidegate_model::base::secrets::Masker;
use tidegate_model::stored::{DeploymentId, Payload, values};
use tidegate_model::variant::DeploymentValues;
use tidegate_plan::member::{Decrypted, DeployError, Result};
use tidegate_runtime::hub::read::{self, ReadError};

use crate::context::Agent;

/// A revision as the hub has it or, after [`super::decrypt::decrypt`], in plain text.
pub struct FetchedRevision {
    pub id: String,
    /// The objects or the chart, which are the same for many clusters.
    pub payload: Payload,
    /// This cluster's values, patches and copies of hub objects.
    pub overrides: DeploymentValues,
    pub decrypted: Option<Decrypted>,
    /// The values that were decrypted.
    pub secrets: Vec<String>,
}

impl FetchedRevision {
    /// Hides what was decrypted. A chart may have turned that into any text.
    pub fn masker(&self) -> Masker {
        let mut masker = Masker::default();
        masker.learn_decrypted(&self.secrets);
        if let Some(chart) = self.payload.chart.as_ref().filter(|_| self.decrypted.is_some()) {
            masker.withhold_render_of(chart.files.keys().cloned().collect());
        }
        masker
    }

    /// A hash that stays the same when only the data of copied Secrets changes. Empty if there are none.
    pub fn without_secrets(&self) -> String {
        let DeploymentValues { values, patches, copies, data_keys: _ } = &self.overrides;
        let (secrets, others): (Vec<&Value>, _) = copies.iter().partition(|copy| copy["kind"] == "Secret");
        if secrets.is_empty() {
            return String::new();
        }
        let id = DeploymentId::without_values(&self.id);
        sha256_hex(json!([id.as_str(), values, patches, others]).to_string())
    }
}

pub async fn fetch(agent: &Agent, id: &str) -> Result<FetchedRevision> {
    let hub = &agent.hub;
    let overrides = match DeploymentId::values_in(id) {
        Some(hash) => values::open(&read::values(&hub.client, &hub.namespace, hash).await.map_err(deploy_error)?)?,
        None => DeploymentValues::default(),
    };
    let payload = read::payload(&hub.client, DeploymentId::content_in(id)).await.map_err(deploy_error)?;
    Ok(FetchedRevision { id: id.into(), payload, overrides, decrypted: None, secrets: Vec::new() })
}

fn deploy_error(error: ReadError) -> DeployError {
    match error {
        ReadError::Api { what, source } => {
            DeployError::Api(source).context(format!("cannot get the {what} from the hub"))
        }
        ReadError::Invalid(diagnostic) => DeployError::Invalid(diagnostic),
    }
}

/// The objects of a deployment's applied revision, or none if the member's copy of them is lost.
pub async fn applied_manifests(agent: &Agent, deployment: &str) -> Result<BTreeMap<ObjectId, Value>> {
    let Some(applied) = agent.records.peek(deployment, |record| record.applied.clone()).flatten() else {
        return Ok(BTreeMap::new());
    };
    match agent.records.content(deployment, &applied).await {
        Ok(content) => Ok(content.objects.into_iter().map(|desired| (desired.id(), desired.object)).collect()),
        Err(error) if error.is_transient() => Err(error),
        Err(_) => Ok(BTreeMap::new()),
    }
}
