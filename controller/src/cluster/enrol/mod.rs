//! Answers a ClusterRegistration: creates its Cluster, and gives the agent a bootstrap token for that Cluster alone.

mod admit;
mod decide;

use std::sync::Arc;

use decide::{REQUEST_LIFETIME, Refusal};
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;
use kube::{Api, Resource, ResourceExt};
use tidegate_api::{ClusterRegistration, ClusterRegistrationStatus, ClusterRegistrationToken};
use tidegate_model::base::{limits, names};
use tidegate_model::{BoxError, Key};
use tidegate_runtime::connect::found;
use tidegate_runtime::kubeconfig::request_token;
use tidegate_runtime::write;

use super::token;
use crate::hub::{COALESCE, Hub, Request, time_until};

pub async fn reconcile(hub: Arc<Hub>, Request(key): Request) -> Result<(), BoxError> {
    hub.until_current().await;
    let Some(request) = hub.caches.registrations.get(&key) else { return Ok(()) };
    let token = token_of(&hub, &key.namespace);
    // The controller without a shard refuses the requests that have no token.
    if !token.as_ref().map_or(hub.shard.is_empty(), |token| hub.owns(&**token)) {
        return Ok(());
    }
    let time_left = time_until(decide::expiry(&request));
    if time_left.is_zero() {
        let params = write::delete_params(request.uid(), None);
        found(write::api_of(&hub.client, &*request).delete(&key.name, &params).await)?;
        return Ok(());
    }
    hub.queues.registrations.wake_after(Request(key.clone()), time_left);
    if request.status.is_some() {
        return Ok(());
    }
    let desired = decide::desired_cluster(token.as_deref(), &request.spec, Timestamp::now());
    let admitted = match (desired, &token) {
        (Ok(desired), Some(token)) => admit::get_or_create(&hub, token, &desired).await?,
        (Ok(_), None) => Err(Refusal::NoValidToken),
        (Err(refusal), _) => Err(refusal),
    };
    let status = match admitted {
        Ok(cluster) => {
            let namespace = names::cluster_namespace(&cluster.namespace().unwrap_or_default(), &cluster.name_any());
            let is_provisioned = cluster.status.as_ref().is_some_and(|status| status.namespace == namespace);
            if !is_provisioned {
                hub.queues.registrations.wake_after(Request(key), COALESCE * 2);
                return Ok(());
            }
            write_bootstrap_token(&hub, &request, namespace).await?;
            tracing::info!("enrolled {}", Key::of(&cluster));
            ClusterRegistrationStatus { cluster_name: cluster.name_any(), granted: true, ..Default::default() }
        }
        Err(refusal) => refused(&refusal),
    };
    hub.caches.registrations.catch_up(write::replace_status(&hub.client, &*request, &status).await?.as_ref()).await;
    Ok(())
}

/// The token that a namespace was made for, and not a later one of the same name.
fn token_of(hub: &Hub, namespace: &str) -> Option<Arc<ClusterRegistrationToken>> {
    let key = token::of_namespace(&*hub.caches.namespaces.get(&Key::new("", namespace))?)?;
    hub.caches.tokens.get(&key).filter(|token| token::decide::namespace_for(token) == namespace)
}

/// Writes a Secret with the request's name, which is deleted with the request.
async fn write_bootstrap_token(hub: &Hub, request: &ClusterRegistration, namespace: String) -> Result<(), BoxError> {
    let (token, _) = request_token(&hub.client, &namespace, names::BOOTSTRAP, REQUEST_LIFETIME).await?;
    let owner_references = request.owner_ref(&()).map(|owner| vec![owner]);
    let secret = Secret {
        metadata: ObjectMeta { name: Some(request.name_any()), owner_references, ..ObjectMeta::default() },
        string_data: Some([("namespace".into(), namespace), ("token".into(), token)].into()),
        ..Secret::default()
    };
    let secrets = Api::namespaced(hub.client.clone(), &request.namespace().unwrap_or_default());
    write::create_if_absent(&secrets, &secret).await?;
    Ok(())
}

fn refused(refusal: &Refusal) -> ClusterRegistrationStatus {
    ClusterRegistrationStatus { refusal: limits::cut(&refusal.to_string(), limits::DETAIL_BYTES), ..Default::default() }
}
