//! Finds the bound claims of the whole member, since deleting one of their owners or their Namespace would delete them too.

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::Api;
use kube::api::ListParams;
use serde_json::json;
use tidegate_plan::member::{BoundClaims, Cause, Result, Seen, WithContext};

use crate::context::Agent;

const PAGE: u32 = 200;

/// Reads with the agent's own rights, as a claim that the deployment's account may not see is lost all the same.
pub async fn bound_claims(agent: &Agent) -> Seen<BoundClaims> {
    let mut claims = match list(agent).await {
        Ok(claims) => claims,
        Err(error) => return Seen::Unknown(Cause::Failed(error)),
    };
    while let Some(owner) = claims.next_unread_owner() {
        let found = agent.identities.own().find(&owner.key).await;
        let found = found.context(format!("cannot read {}, on which a bound claim depends", owner.key));
        let live = Seen::from(found.map(|found| found.map(|(_, live)| live)));
        claims.add_owner(owner, live.as_ref());
    }
    Seen::Present(claims)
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
