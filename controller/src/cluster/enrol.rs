//! Answers a ClusterRegistration: creates its Cluster, and hands the agent a bootstrap kubeconfig for that alone.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::Timestamp;
use kube::{Api, Resource, ResourceExt};
use serde_json::json;
use tidegate_api::{Cluster, ClusterRegistrationSpec, ClusterRegistrationStatus, ClusterRegistrationTokenSpec, labels};
use tidegate_model::Key;
use tidegate_model::base::names::{BOOTSTRAP, sha256_hex};
use tidegate_model::base::{limits, names, syntax};
use tidegate_model::relations::is_deleted;
use tidegate_runtime::connect::found;
use tidegate_runtime::kubeconfig::request_token;
use tidegate_runtime::write;

use super::token;
use crate::hub::{COALESCE, Hub, Request, time_until};

/// The agent deletes its request once it has the answer. This is for one that never comes back.
const LIFETIME: Duration = Duration::from_secs(600);

pub async fn reconcile(hub: Arc<Hub>, Request(key): Request) -> anyhow::Result<()> {
    hub.until_current().await;
    let Some(request) = hub.caches.registrations.get(&key) else { return Ok(()) };
    let token = hub.caches.namespaces.get(&Key::new("", &key.namespace)).and_then(|found| token::of_namespace(&*found));
    let token = token.and_then(|token| hub.caches.tokens.get(&token)).filter(|token| {
        let (own, uid) = (Key::of(&**token), token.uid().unwrap_or_default());
        names::token_namespace(&own.namespace, &own.name, &uid) == key.namespace
    });
    if !token.as_ref().map_or(hub.shard.is_empty(), |token| hub.owns(&**token)) {
        return Ok(());
    }
    let left = time_until(request.creation_timestamp().map(|time| time.0).unwrap_or_default() + LIFETIME);
    if left.is_zero() {
        found(
            write::api_of(&hub.client, &*request).delete(&key.name, &write::delete_params(request.uid(), None)).await,
        )?;
        return Ok(());
    }
    hub.queues.registrations.wake_after(Request(key.clone()), left);
    if request.status.is_some() {
        return Ok(());
    }
    let token =
        token.filter(|token| !is_deleted(&**token) && token::expiry(token).is_ok_and(|end| Timestamp::now() < end));
    let cluster = match &token {
        Some(token) => admit(&hub, &token.namespace().unwrap_or_default(), &token.spec, &request.spec).await?,
        None => Err("it was not made with a token that is still valid".into()),
    };
    let status = match cluster {
        Err(refusal) => {
            ClusterRegistrationStatus { refusal: limits::cut(&refusal, limits::DETAIL_BYTES), ..Default::default() }
        }
        Ok(cluster) => {
            let namespace = names::cluster_namespace(&cluster.namespace().unwrap_or_default(), &cluster.name_any());
            if cluster.status.as_ref().is_none_or(|status| status.namespace != namespace) {
                hub.queues.registrations.wake_after(Request(key), COALESCE * 2);
                return Ok(());
            }
            let (bearer, _) = request_token(&hub.client, &namespace, BOOTSTRAP, LIFETIME).await?;
            let secret = json!({
                "metadata": {"name": key.name, "ownerReferences": [request.owner_ref(&())]},
                "stringData": {"namespace": namespace, "token": bearer},
            });
            let secrets = Api::<Secret>::namespaced(hub.client.clone(), &key.namespace);
            write::create_if_absent(&secrets, &serde_json::from_value(secret)?).await?;
            tracing::info!("enrolled {}", Key::of(&cluster));
            ClusterRegistrationStatus { cluster_name: cluster.name_any(), granted: true, ..Default::default() }
        }
    };
    hub.caches.registrations.catch_up(write::status(&hub.client, &*request, &status).await?.as_ref()).await;
    Ok(())
}

/// A Cluster that exists is only ever given to the agent that made it, and keeps its labels.
async fn admit(
    hub: &Hub,
    workspace: &str,
    token: &ClusterRegistrationTokenSpec,
    request: &ClusterRegistrationSpec,
) -> kube::Result<Result<Cluster, String>> {
    let wanted = match cluster_for(token, request) {
        Ok(wanted) => wanted,
        Err(refusal) => return Ok(Err(refusal)),
    };
    let (api, name) = (Api::<Cluster>::namespaced(hub.client.clone(), workspace), wanted.name_any());
    let cluster = match api.get_opt(&name).await? {
        Some(existing) => existing,
        None => api.create(&write::post_params(), &wanted).await?,
    };
    let is_theirs = cluster.annotations().get(labels::ENROLLED_BY) == wanted.annotations().get(labels::ENROLLED_BY);
    let refusal = format!(
        "there is a Cluster {name} already; ask for another name, or join as that one with `tidegate cluster add`"
    );
    Ok(if is_theirs && !is_deleted(&cluster) { Ok(cluster) } else { Err(refusal) })
}

fn cluster_for(token: &ClusterRegistrationTokenSpec, request: &ClusterRegistrationSpec) -> Result<Cluster, String> {
    if request.client_id.is_empty() || request.client_random.len() < 32 {
        return Err("it needs a clientID, and a clientRandom of at least 32 characters".into());
    }
    let name = match request.cluster_name.as_str() {
        "" => format!("cluster-{}", &sha256_hex(&request.client_id)[..12]),
        name if syntax::matches_whole(&token.allowed_name_pattern, name)? => {
            syntax::dns_label(name).map(|()| name.to_owned())?
        }
        name => return Err(format!("the token's allowedNamePattern does not allow the name {name:?}")),
    };
    for (key, value) in
        request.cluster_labels.iter().filter(|(key, value)| token.cluster_labels.get(*key) != Some(value))
    {
        let pattern = token.allowed_labels.get(key).filter(|_| !token.cluster_labels.contains_key(key));
        if !pattern.map_or(Ok(false), |pattern| syntax::matches_whole(pattern, value))? {
            return Err(format!("the token's allowedLabels do not allow the label {key}={value}"));
        }
        syntax::label(key, value)?;
    }
    let mut cluster = Cluster::new(&name, Default::default());
    cluster.labels_mut().extend(request.cluster_labels.clone().into_iter().chain(token.cluster_labels.clone()));
    cluster.annotations_mut().insert(labels::ENROLLED_BY.into(), sha256_hex(&request.client_random));
    Ok(cluster)
}
