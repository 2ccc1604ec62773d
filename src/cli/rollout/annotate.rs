//! Writes a request to a Bundle's annotation without erasing one that someone else makes at the same time.

use kube::Client;
use serde_json::{Value, json};
use tidegate_api::{Bundle, labels};
use tidegate_model::stages;
use tidegate_runtime::write;

use super::decide::{self, Action};
use super::in_stage;

/// Returns what was done, for the user. The error is a [`decide::Refusal`] if the action does not apply.
pub async fn request(client: &Client, bundle: &Bundle, action: &Action) -> anyhow::Result<String> {
    let mut result = String::new();
    let patch = |current: &Bundle| {
        let decision = decide::request(action, bundle, &in_stage::like(bundle, current))?;
        result = decision.result;
        anyhow::Ok(annotation(bundle, labels::REQUESTS, json!(decision.requests).to_string()))
    };
    write::read_modify_write(&write::api_of(client, bundle), bundle.clone(), patch).await?;
    Ok(result)
}

pub async fn approve_removals(client: &Client, bundle: &Bundle) -> anyhow::Result<()> {
    let patch = |current: &Bundle| {
        let until = decide::removals_approved_until(bundle, &in_stage::like(bundle, current))?;
        Ok(annotation(bundle, labels::REMOVALS_APPROVED, until))
    };
    write::read_modify_write(&write::api_of(client, bundle), bundle.clone(), patch).await
}

fn annotation(bundle: &Bundle, key: &str, value: String) -> Value {
    let key = in_stage::name(bundle).map_or(key.into(), |stage| stages::annotation_key(key, stage));
    json!({"metadata": {"annotations": {key: value}}})
}
