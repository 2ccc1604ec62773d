//! Finds the bound claims of the whole member, since deleting their owner or their Namespace would delete them too.

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::Api;
use kube::api::ListParams;
use serde_json::json;
use tidegate_plan::member::{BoundClaims, Result, Seen, WithContext};

use crate::context::Agent;

const PAGE: u32 = 200;

/// Reads with the agent's own rights, as a claim that the deployment's account may not see is lost all the same.
pub async fn bound_claims(agent: &Agent) -> Seen<BoundClaims> {
    list(agent).await.map(Some).into()
}

async fn list(agent: &Agent) -> Result<BoundClaims> {
    let api = Api::<PersistentVolumeClaim>::all(agent.identities.own().client.clone());
    let mut claims = BoundClaims::default();
    let mut params = ListParams::default().limit(PAGE);
    loop {
        let page = api.list(&params).await.context("cannot list the PersistentVolumeClaims")?;
        page.items.iter().for_each(|claim| claims.add(&json!(claim)));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(claims);
        }
    }
}
