//! Writes a request to a Bundle's annotation without erasing one that someone else makes at the same time.

use kube::Client;
use serde_json::{Value, json};
use tidegate_api::{AuditAction, Bundle, labels};
use tidegate_model::stages;
use tidegate_runtime::write;

use super::decide::{self, Action};
use super::in_stage;
use crate::cli::author::{Author, Steering};

/// Returns what was done, for the user. The error is a [`decide::Refusal`] if the action does not apply.
pub async fn request(client: &Client, author: &Author, bundle: &Bundle, action: &Action) -> anyhow::Result<String> {
    let mut result = String::new();
    let patch = |current: &Bundle| {
        let decision = decide::request(action, bundle, &in_stage::like(bundle, current))?;
        result = decision.result;
        let patch = annotation(bundle, labels::REQUESTS, json!(decision.requests).to_string());
        let action = match action {
            Action::Approve | Action::Bypass { .. } | Action::Loosen => AuditAction::Approve,
            Action::Rollback(_) => AuditAction::Rollback,
            Action::Retry { .. } => AuditAction::Retry,
        };
        anyhow::Ok(recorded(author, bundle, patch, action, &format!("it {result}")))
    };
    write::read_modify_write(&write::api_of(client, bundle), bundle.clone(), patch).await?;
    Ok(result)
}

pub async fn approve_removals(client: &Client, author: &Author, bundle: &Bundle) -> anyhow::Result<()> {
    let patch = |current: &Bundle| {
        let until = decide::removals_approved_until(bundle, &in_stage::like(bundle, current))?;
        let patch = annotation(bundle, labels::REMOVALS_APPROVED, until);
        Ok(recorded(author, bundle, patch, AuditAction::Approve, "the removals that wait"))
    };
    write::read_modify_write(&write::api_of(client, bundle), bundle.clone(), patch).await
}

pub fn recorded(author: &Author, bundle: &Bundle, patch: Value, action: AuditAction, detail: &str) -> Value {
    let rollout = decide::rollout_of(bundle);
    let stage = in_stage::name(bundle).unwrap_or_default();
    author.record(patch, Steering { action, stage, commit: decide::commit_of(&rollout), detail })
}

fn annotation(bundle: &Bundle, key: &str, value: String) -> Value {
    let key = in_stage::name(bundle).map_or(key.into(), |stage| stages::annotation_key(key, stage));
    json!({"metadata": {"annotations": {key: value}}})
}
