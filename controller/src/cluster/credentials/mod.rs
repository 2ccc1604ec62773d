//! Ends the credentials that an agent has replaced: its bootstrap kubeconfig, and each lasting token that it has used.

mod decide;

use std::sync::Arc;

use decide::Heard;
use k8s_openapi::api::core::v1::{Namespace, Secret, ServiceAccount};
use kube::api::{DeleteParams, ObjectMeta, Patch};
use kube::core::PartialObjectMetaExt;
use kube::{Api, ResourceExt};
use serde_json::json;
use tidegate_api::labels;
use tidegate_model::base::names::{self, AGENT, BOOTSTRAP, LASTING_TOKEN, RENEWAL};
use tidegate_model::relations::is_deleted;
use tidegate_model::{ApiError, BoxError, Key};
use tidegate_runtime::connect::found;
use tidegate_runtime::kubeconfig::{LONG_ABSENCE, request_token};
use tidegate_runtime::write;

use crate::hub::Hub;

pub async fn reconcile(hub: Arc<Hub>, key: Key) -> Result<(), BoxError> {
    hub.until_current().await;
    let is_served = hub.caches.clusters.get(&key).is_some_and(|cluster| hub.owns(&*cluster) && !is_deleted(&*cluster));
    // Provisioning wakes this when it is done.
    let is_provisioned = hub.state.provisions.read().get(&key).is_some_and(|provision| provision.outcome.is_ok());
    if !is_served || !is_provisioned {
        return Ok(());
    }
    let namespace = names::cluster_namespace(&key.namespace, &key.name);
    let heard = Heard::of(&hub.caches.leases.get(&Key::new(&namespace, AGENT)).unwrap_or_default());
    end_used_bootstrap(&hub, &namespace, &heard).await?;
    if shortens_tokens(&hub, &namespace).await? {
        replace_lasting_token(&hub, &namespace, &heard).await?;
    }
    Ok(())
}

/// Makes the bootstrap account anew, which ends all its tokens. That is recorded last, so a failure repeats it.
async fn end_used_bootstrap(hub: &Hub, namespace: &str, heard: &Heard) -> kube::Result<()> {
    let cached = hub.caches.namespaces.get(&Key::new("", namespace));
    let ended_for = cached.as_ref().and_then(|found| found.annotations().get(labels::REGISTERED)).map(String::as_str);
    if !decide::may_have_registered(heard, ended_for) {
        return Ok(());
    }
    let accounts = Api::<ServiceAccount>::namespaced(hub.client.clone(), namespace);
    let Some(agent) = accounts.get_metadata_opt(AGENT).await? else { return Ok(()) };
    if !decide::has_registered(heard, ended_for, &agent.metadata) {
        return Ok(());
    }
    found(accounts.delete(BOOTSTRAP, &DeleteParams::default()).await)?;
    write::apply(&accounts, BOOTSTRAP, json!({})).await?;
    let record = Patch::Merge(json!({"metadata": {"annotations": {labels::REGISTERED: agent.uid()}}}));
    let namespaces = Api::<Namespace>::all(hub.client.clone());
    hub.caches
        .namespaces
        .until_seen(&namespaces.patch_metadata(namespace, &write::patch_params(), &record).await?)
        .await;
    tracing::info!("its agent has registered, so its bootstrap kubeconfigs have ended");
    Ok(())
}

/// Many managed hubs cut every requested token to a day or two, which a switched-off member would not outlive.
async fn shortens_tokens(hub: &Hub, namespace: &str) -> Result<bool, ApiError> {
    let probe = async || {
        let (_, lifetime) = request_token(&hub.client, namespace, RENEWAL, LONG_ABSENCE).await?;
        Ok(lifetime < LONG_ABSENCE)
    };
    hub.cuts_tokens.get_or_try_init(probe).await.copied()
}

/// A token in a Secret does not expire, and ends when that Secret is deleted.
async fn replace_lasting_token(hub: &Hub, namespace: &str, heard: &Heard) -> kube::Result<()> {
    let accounts = Api::<ServiceAccount>::namespaced(hub.client.clone(), namespace);
    // An agent that registers has deleted it for a moment, and its next heartbeat wakes this.
    let Some(account) = accounts.get_metadata_opt(RENEWAL).await? else { return Ok(()) };
    let offered = account.annotations().get(labels::NEXT_TOKEN).map(String::as_str);
    let mut existing: Vec<String> =
        hub.caches.secrets.in_namespace(namespace).iter().map(|secret| secret.name_any()).collect();
    existing.retain(|name| name.starts_with(LASTING_TOKEN));
    // The token follows from the Secret's name, so a name that was used before would bring its token back.
    let fresh = format!("{LASTING_TOKEN}-{}", hex::encode(rand::random::<[u8; 16]>()));
    let plan = decide::lasting_tokens(heard, &existing, offered, &fresh);

    let secrets = Api::<Secret>::namespaced(hub.client.clone(), namespace);
    for name in plan.delete {
        found(secrets.delete(name, &DeleteParams::default()).await)?;
    }
    if let Some(name) = plan.offer {
        let annotations = json!({labels::NEXT_TOKEN: name});
        let patch = json!({"metadata": {"resourceVersion": account.resource_version(), "annotations": annotations}});
        accounts.patch_metadata(RENEWAL, &write::patch_params(), &Patch::Merge(patch)).await?;
    }
    for name in plan.create {
        let annotations = Some([("kubernetes.io/service-account.name".into(), RENEWAL.into())].into());
        let secret = Secret {
            metadata: ObjectMeta { name: Some(name.into()), annotations, ..ObjectMeta::default() },
            type_: Some("kubernetes.io/service-account-token".into()),
            ..Secret::default()
        };
        if let Some(stored) = write::create_if_absent(&secrets, &secret).await? {
            hub.caches.secrets.until_seen(&stored.metadata.into_response_partial()).await;
        }
    }
    Ok(())
}
