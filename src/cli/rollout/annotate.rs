//! Writes a request to a Bundle's annotation without erasing one that someone else makes at the same time.

use kube::Client;
use serde_json::{Value, json};
use tidegate_api::{Bundle, labels};
use tidegate_runtime::write;

use super::decide::{self, Action};

/// Returns what was done, for the user. The error is a [`decide::Refusal`] if the action does not apply.
pub async fn request(client: &Client, bundle: &Bundle, action: &Action) -> anyhow::Result<String> {
    let mut result = String::new();
    let patch = |current: &Bundle| {
        let decision = decide::request(action, bundle, current)?;
        result = decision.result;
        anyhow::Ok(annotation(labels::REQUESTS, json!(decision.requests).to_string()))
    };
    write::read_modify_write(&write::api_of(client, bundle), bundle.clone(), patch).await?;
    Ok(result)
}

pub async fn approve_removals(client: &Client, bundle: &Bundle) -> anyhow::Result<()> {
    let patch =
        |current: &Bundle| Ok(annotation(labels::REMOVALS_APPROVED, decide::removals_approved_until(bundle, current)?));
    write::read_modify_write(&write::api_of(client, bundle), bundle.clone(), patch).await
}

fn annotation(key: &str, value: String) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}
