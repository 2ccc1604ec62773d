//! Requests the agent's two tokens from the hub: a long-lived one for renewals, and a short-lived one for its work.

use std::time::Duration;

use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use kube::api::DeleteParams;
use kube::{Api, ResourceExt};
use serde_json::json;
use tidegate_api::labels;
use tidegate_model::base::names::{AGENT, RENEWAL};
use tidegate_runtime::connect::found;
use tidegate_runtime::kubeconfig::{Access, LONG_ABSENCE, request_token};
use tidegate_runtime::{Backoff, write};

use super::claims;
use super::credential::secret_text;
use super::error::HubError;

const WORKING_LIFETIME: Duration = Duration::from_secs(60 * 60);
/// How long a member may stay switched off and still reconnect by itself.
const RENEWAL_LIFETIME: Duration = Duration::from_secs(365 * 24 * 60 * 60);
/// The API server's cache may not yet have a service account that was just created.
const DENIALS_RETRIED: usize = 5;
/// How soon to renew again if the controller has not made the next lasting token yet.
const LASTING_RETRY: Duration = Duration::from_secs(15);

pub struct Tokens {
    pub working: String,
    pub renewal: String,
    /// Beside a lasting token: a renewal token that expires, and is never stored. A hub that is restored from a backup
    /// does not know the lasting token, and still accepts this one.
    pub fallback: Option<String>,
    pub renew_after: Duration,
    /// The renewal token lasts so long that it need not be replaced with each working token.
    pub is_long_lived: bool,
}

/// Revokes every earlier token of this Cluster's agent, by deleting its service accounts and creating them again.
pub async fn revoke_earlier(bootstrap: &Access) -> Result<(), HubError> {
    let accounts = Api::<ServiceAccount>::namespaced(bootstrap.client().await?, &bootstrap.namespace);
    for account in [AGENT, RENEWAL] {
        found(accounts.delete(account, &DeleteParams::default()).await)?;
        write::apply(&accounts, account, json!({})).await?;
    }
    Ok(())
}

/// `from` holds a bootstrap token or the previous renewal token.
pub async fn request(from: &Access) -> Result<Tokens, HubError> {
    let (renewal, renewal_lifetime) =
        request_token(&from.client().await?, &from.namespace, RENEWAL, RENEWAL_LIFETIME).await?;
    let mut backoff = Backoff::default();
    let mut denials = 0;
    let (working, lifetime) = loop {
        match working_token(&from.with_token(renewal.clone())).await {
            Err(error) if error.is_denied() && denials < DENIALS_RETRIED => denials += 1,
            other => break other?,
        }
        tokio::time::sleep(backoff.next(Duration::from_secs(5))).await;
    };
    let is_long_lived = renewal_lifetime >= LONG_ABSENCE;
    let mut tokens = Tokens { working, renewal, fallback: None, renew_after: lifetime / 2, is_long_lived };
    if !is_long_lived {
        let next = next_lasting_token(from, &tokens).await.filter(|next| *next != from.token);
        if next.is_none() {
            tracing::warn!("the hub's tokens last only {renewal_lifetime:?}, and it has no new lasting one yet");
            tokens.renew_after = tokens.renew_after.min(LASTING_RETRY);
        }
        // Until there is a new one, the old one still lets the member be switched off.
        let present = claims::lasting_secret(&from.token).map(|_| from.token.clone());
        if let Some(lasting) = next.or(present) {
            tokens.fallback = Some(std::mem::replace(&mut tokens.renewal, lasting));
        }
    }
    Ok(tokens)
}

/// Only a new working token. `from` holds a renewal token that is long-lived.
pub async fn request_working(from: &Access) -> Result<Tokens, HubError> {
    let (working, lifetime) = working_token(from).await?;
    Ok(Tokens { working, renewal: from.token.clone(), fallback: None, renew_after: lifetime / 2, is_long_lived: true })
}

async fn working_token(renewal: &Access) -> Result<(String, Duration), HubError> {
    Ok(request_token(&renewal.client().await?, &renewal.namespace, AGENT, WORKING_LIFETIME).await?)
}

/// The renewal token without expiry that the controller offers on a hub which shortens requested tokens. Only the
/// renewal account can learn the name of its Secret.
async fn next_lasting_token(hub: &Access, tokens: &Tokens) -> Option<String> {
    let client = async |token: &String| hub.with_token(token.clone()).client().await.ok();
    let accounts = Api::<ServiceAccount>::namespaced(client(&tokens.renewal).await?, &hub.namespace);
    let name = accounts.get_metadata(RENEWAL).await.ok()?.annotations().get(labels::NEXT_TOKEN)?.clone();
    let secrets = Api::<Secret>::namespaced(client(&tokens.working).await?, &hub.namespace);
    let token = secret_text(&secrets.get(&name).await.ok()?, "token")?;
    // The Secret of a deleted account stays for a moment, so its token is tried first.
    working_token(&hub.with_token(token.clone())).await.ok()?;
    Some(token)
}
