//! Tells whether the API server refuses a Promotion that names another user than the one who writes it.

use kube::api::{Patch, PatchParams};
use kube::{Api, Client};
use serde_json::json;
use tidegate_api::Promotion;
use tidegate_model::Key;
use tidegate_runtime::connect::code;

/// Whether the server checks names. That the policy exists does not show that it is enforced, so this tries a false one.
pub async fn is_checked(client: &Client, promotion: &Key) -> kube::Result<bool> {
    let api = Api::<Promotion>::namespaced(client.clone(), &promotion.namespace);
    let forged = Patch::Merge(json!({"spec": {"action": "Fetch", "requestedBy": "", "id": "a test of the policy"}}));
    match api.patch(&promotion.name, &PatchParams::default().dry_run(), &forged).await {
        Ok(_) => Ok(false),
        Err(error) if matches!(code(&error), Some(403 | 422)) => Ok(code(&error) == Some(422)),
        Err(error) => Err(error),
    }
}
