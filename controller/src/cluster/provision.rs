//! Gives each Cluster a namespace on the hub and service accounts that reach only that, and revokes them with it.

use std::sync::Arc;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::api::rbac::v1::ClusterRoleBinding;
use kube::api::DeleteParams;
use kube::{Api, Client, ResourceExt};
use serde_json::json;
use tidegate_api::labels;
use tidegate_model::base::names::{AGENT, BOOTSTRAP, RENEWAL};
use tidegate_model::base::{names, syntax};
use tidegate_model::relations::is_deleted;
use tidegate_model::{BoxError, Key, describe};
use tidegate_runtime::connect::found;
use tidegate_runtime::write;

use super::rbac::{self, CONTENT_ROLE};
use crate::hub::Hub;
use crate::hub::state::Provision;

const ACCOUNTS: [&str; 3] = [AGENT, RENEWAL, BOOTSTRAP];

pub async fn reconcile(hub: Arc<Hub>, key: Key) -> Result<(), BoxError> {
    let Some(cluster) = hub.caches.clusters.get(&key).filter(|cluster| hub.owns(&**cluster)) else {
        hub.state.provisions.write().remove(&key);
        return Ok(());
    };
    // The name is derived and never read from the status, so nothing can point the hub at another namespace.
    let namespace = names::cluster_namespace(&key.namespace, &key.name);
    if is_deleted(&*cluster) {
        if syntax::dns_label(&key.name).is_ok() {
            revoke(&hub.client, &namespace).await?;
        }
        return Ok(write::finalizer(&hub.client, &*cluster, labels::CLUSTER_FINALIZER, false).await?);
    }
    write::finalizer(&hub.client, &*cluster, labels::CLUSTER_FINALIZER, true).await?;

    let existing = hub.caches.namespaces.get(&Key::new("", &namespace)).filter(|found| !is_deleted(&**found));
    let attempt = |outcome| Provision { cluster_uid: cluster.uid(), outcome, is_damaged: false };
    let succeeded = existing.and_then(|found| found.uid()).map(|uid| attempt(Ok(uid)));
    let is_provisioned = succeeded.is_some() && hub.state.provisions.read().get(&key) == succeeded.as_ref();
    if !is_provisioned {
        let result = provision(&hub.client, &key, &namespace).await;
        let outcome = result.as_ref().cloned().map_err(|error| describe(&**error).into());
        hub.state.provisions.write().insert(key.clone(), attempt(outcome));
        hub.queues.cluster_status.wake(key.clone());
        result?;
    }
    hub.queues.credentials.wake(key.clone());
    hub.queues.installs.wake(key);
    Ok(())
}

/// Applies the namespace, the accounts and the Lease for the agent's heartbeat. Returns the namespace's UID.
async fn provision(client: &Client, cluster: &Key, namespace: &str) -> Result<String, BoxError> {
    syntax::dns_label(&cluster.name)?;
    let metadata = json!({"metadata": {
        "labels": {labels::MANAGED: "true"},
        "annotations": {labels::CLUSTER: cluster.name, labels::CLUSTER_NAMESPACE: cluster.namespace},
    }});
    let applied = write::apply(&Api::<Namespace>::all(client.clone()), namespace, metadata.clone()).await?;
    if is_deleted(&applied) {
        return Err(format!("waiting for the old namespace {namespace} to finish being deleted").into());
    }
    for account in ACCOUNTS {
        rbac::grant(client, namespace, account).await?;
    }
    let contents = rbac::binding(CONTENT_ROLE, namespace, AGENT);
    write::apply(&Api::<ClusterRoleBinding>::all(client.clone()), &content_binding(namespace), contents).await?;
    write::apply(&Api::<Lease>::namespaced(client.clone(), namespace), AGENT, metadata).await?;
    Ok(applied.uid().unwrap_or_default())
}

/// The deployments are deleted with the namespace. An agent removes nothing for that, so the member keeps what it runs.
async fn revoke(client: &Client, namespace: &str) -> kube::Result<()> {
    let params = DeleteParams::default();
    for account in ACCOUNTS {
        rbac::revoke(client, namespace, account).await?;
    }
    found(Api::<ClusterRoleBinding>::all(client.clone()).delete(&content_binding(namespace), &params).await)?;
    found(Api::<Namespace>::all(client.clone()).delete(namespace, &params).await).map(drop)
}

fn content_binding(namespace: &str) -> String {
    format!("{CONTENT_ROLE}-{namespace}")
}
