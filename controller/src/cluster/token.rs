//! Gives each ClusterRegistrationToken an account in a namespace of its own, and ends both with it.
//!
//! The namespace that a request is in thus proves which token made it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::{Namespace, Secret};
use k8s_openapi::jiff::Timestamp;
use kube::api::DeleteParams;
use kube::{Api, Resource, ResourceExt};
use serde_json::json;
use tidegate_api::{ClusterRegistrationToken, ClusterRegistrationTokenStatus, labels};
use tidegate_model::Key;
use tidegate_model::base::names::ENROLMENT;
use tidegate_model::base::{names, syntax};
use tidegate_model::error::describe;
use tidegate_model::relations::is_deleted;
use tidegate_model::status::conditions;
use tidegate_model::status::conditions::{READY, Verdict};
use tidegate_runtime::connect::found;
use tidegate_runtime::kubeconfig::request_token;
use tidegate_runtime::write;

use super::access;
use crate::hub::{Hub, time_until};

pub const SECRET_TYPE: &str = "fleet.cattle.io/cluster-registration-values";
const DEFAULT_TTL: Duration = Duration::from_secs(24 * 60 * 60);
const LONGEST_TTL: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);
/// Kubernetes issues none for less. The account goes on time anyway.
const SHORTEST_TOKEN: Duration = Duration::from_secs(600);

/// The token that a namespace is for.
pub fn of_namespace(namespace: &impl Resource) -> Option<Key> {
    let (workspace, name) = namespace.annotations().get(labels::TOKEN)?.split_once('/')?;
    Some(Key::new(workspace, name)).filter(|_| namespace.name_any().starts_with(&names::token_prefix(workspace, name)))
}

/// When a token ends by its own spec.
pub fn expiry(token: &ClusterRegistrationToken) -> Result<Timestamp, String> {
    let written = if token.spec.ttl.is_empty() { "0" } else { &token.spec.ttl };
    let ttl = syntax::duration(written).map_err(|error| format!("spec.ttl: {error}"))?;
    Ok(token.creation_timestamp().map(|time| time.0).unwrap_or_default()
        + if ttl.is_zero() { DEFAULT_TTL } else { ttl.min(LONGEST_TTL) })
}

pub async fn reconcile(hub: Arc<Hub>, key: Key) -> anyhow::Result<()> {
    hub.until_current().await;
    let token = hub.caches.tokens.get(&key).filter(|token| !is_deleted(&**token));
    let current =
        token.as_ref().map(|token| names::token_namespace(&key.namespace, &key.name, &token.uid().unwrap_or_default()));
    for old in hub.caches.namespaces.all().iter().filter(|found| of_namespace(&***found).as_ref() == Some(&key)) {
        if Some(old.name_any()) != current && !is_deleted(&**old) && hub.shard.is_empty() {
            access::revoke(&hub.client, &old.name_any(), ENROLMENT).await?;
            found(Api::<Namespace>::all(hub.client.clone()).delete(&old.name_any(), &DeleteParams::default()).await)?;
        }
    }
    let (Some(token), Some(namespace)) = (token.filter(|token| hub.owns(&**token)), current) else { return Ok(()) };

    let old = token.status.clone().unwrap_or_default();
    let generation = token.metadata.generation.unwrap_or_default();
    let is_issued = old.observed_generation == generation
        && hub.caches.secrets.get(&key).is_some_and(|secret| !old.secret_name.is_empty() && is_owned(&*secret, &token));
    let issued = match old.expires.parse().ok().filter(|_| is_issued) {
        Some(expires) => Ok(expires),
        None => issue(&hub, &token, &namespace).await,
    };
    if issued.as_ref().ok().or(expiry(&token).as_ref().ok()).is_some_and(|expires| *expires <= Timestamp::now()) {
        found(write::api_of(&hub.client, &*token).delete(&key.name, &write::delete_params(token.uid(), None)).await)?;
        return Ok(());
    }
    let error = issued.as_ref().err().map(|error| describe(&**error));
    let new = ClusterRegistrationTokenStatus {
        conditions: conditions::settle(&old.conditions, [Verdict::unless(READY, error.as_deref())], Timestamp::now()),
        expires: issued.as_ref().map(|expires| conditions::time(*expires)).unwrap_or_default(),
        secret_name: if issued.is_ok() { key.name.clone() } else { String::new() },
        observed_generation: generation,
    };
    if new != old {
        hub.caches.tokens.catch_up(write::status(&hub.client, &*token, &new).await?.as_ref()).await;
    }
    hub.queues.tokens.wake_after(key, time_until(issued?).min(Duration::from_secs(600)));
    Ok(())
}

fn is_owned(secret: &impl Resource, token: &ClusterRegistrationToken) -> bool {
    secret.owner_references().iter().any(|owner| Some(&owner.uid) == token.metadata.uid.as_ref())
}

/// Writes the token's Secret. Gives the time at which it ends, which the API server may have brought forward.
async fn issue(hub: &Hub, token: &ClusterRegistrationToken, namespace: &str) -> anyhow::Result<Timestamp> {
    let (key, spec, expires) = (Key::of(token), &token.spec, expiry(token).map_err(|error| anyhow!(error))?);
    syntax::dns_label(&key.name).map_err(|error| anyhow!("metadata.name: {error}"))?;
    let patterns = spec.allowed_labels.values().chain([&spec.allowed_name_pattern]);
    patterns
        .map(|pattern| syntax::matches_whole(pattern, "").map(drop))
        .chain(spec.cluster_labels.iter().map(|(key, value)| syntax::label(key, value)))
        .collect::<Result<(), _>>()
        .map_err(|error| anyhow!("spec: {error}"))?;
    let (secrets, address) =
        (Api::<Secret>::namespaced(hub.client.clone(), &key.namespace), hub.address.get(None, None)?);
    if let Some(old) = secrets.get_opt(&key.name).await? {
        ensure!(old.type_.as_deref() == Some(SECRET_TYPE), "there is a Secret {} already; rename the token", key.name);
        found(secrets.delete(&key.name, &write::delete_params(old.uid(), None)).await)?;
    }
    let marks =
        json!({"metadata": {"labels": {labels::MANAGED: "true"}, "annotations": {labels::TOKEN: key.to_string()}}});
    write::apply(&Api::<Namespace>::all(hub.client.clone()), namespace, marks).await?;
    access::grant(&hub.client, namespace, ENROLMENT).await?;
    let asked = (time_until(expires) + Duration::from_secs(1)).max(SHORTEST_TOKEN);
    let (bearer, lifetime) = request_token(&hub.client, namespace, ENROLMENT, asked).await?;
    let kubeconfig = address.into_namespace(namespace, bearer).to_yaml();
    let secret = json!({
        "metadata": {"name": key.name, "ownerReferences": [token.owner_ref(&())]},
        "type": SECRET_TYPE,
        "stringData": {"values": format!("bootstrapBase64: {}\n", BASE64_STANDARD.encode(&kubeconfig)), "kubeconfig": kubeconfig},
    });
    let stored = secrets.create(&write::post_params(), &serde_json::from_value(secret)?).await?;
    hub.caches.secrets.until_seen(&kube::core::PartialObjectMetaExt::into_response_partial(stored.metadata)).await;
    Ok(expires.min(Timestamp::now() + lifetime + Duration::from_secs(1)))
}
