//! Gives each Cluster a namespace on the hub and accounts that reach that namespace alone, and revokes them.

mod access;
pub mod enrol;
pub mod install;
mod kubeconfig;
pub mod token;

use std::sync::Arc;

use access::CONTENT_ROLE;
pub use access::ensure_roles;
use anyhow::{anyhow, ensure};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Namespace, Secret};
use k8s_openapi::api::rbac::v1::ClusterRoleBinding;
use kube::api::DeleteParams;
use kube::{Api, Client, ResourceExt};
use serde_json::json;
use tidegate_api::labels;
use tidegate_model::Key;
use tidegate_model::base::names::{AGENT, BOOTSTRAP, LASTING_TOKEN, RENEWAL};
use tidegate_model::base::{names, syntax};
use tidegate_model::error::describe;
use tidegate_model::relations::is_deleted;
use tidegate_runtime::connect::found;
use tidegate_runtime::kubeconfig::{LONG_ABSENCE, request_token};
use tidegate_runtime::write;

use crate::hub::Hub;
use crate::hub::state::Provision;

const ACCOUNTS: [&str; 3] = [AGENT, RENEWAL, BOOTSTRAP];

pub async fn reconcile(hub: Arc<Hub>, key: Key) -> anyhow::Result<()> {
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

    let standing = hub.caches.namespaces.get(&Key::new("", &namespace)).filter(|found| !is_deleted(&**found));
    let entry = |outcome| Provision { cluster_uid: cluster.uid(), outcome, is_damaged: false };
    let done = standing.and_then(|found| found.uid()).map(|uid| entry(Ok(uid)));
    if done.is_none() || hub.state.provisions.read().get(&key) != done.as_ref() {
        let result = provision(&hub.client, &key, &namespace).await;
        let outcome = result.as_ref().cloned().map_err(|error| describe(&**error));
        hub.state.provisions.write().insert(key.clone(), entry(outcome));
        hub.queues.cluster_status.wake(key.clone());
        result?;
    }
    hub.queues.installs.wake(key);
    lasting_token(&hub, &namespace).await
}

/// Gives the UID of the namespace.
async fn provision(client: &Client, cluster: &Key, namespace: &str) -> anyhow::Result<String> {
    syntax::dns_label(&cluster.name).map_err(|error| anyhow!(error))?;
    let marks = json!({"metadata": {
        "labels": {labels::MANAGED: "true"},
        "annotations": {labels::CLUSTER: cluster.name, labels::CLUSTER_NAMESPACE: cluster.namespace},
    }});
    let made = write::apply(&Api::<Namespace>::all(client.clone()), namespace, marks.clone()).await?;
    ensure!(!is_deleted(&made), "waiting for the old namespace {namespace} to finish being deleted");
    for account in ACCOUNTS {
        access::grant(client, namespace, account).await?;
    }
    let contents = access::binding(CONTENT_ROLE, namespace, AGENT);
    write::apply(&Api::<ClusterRoleBinding>::all(client.clone()), &content_binding(namespace), contents).await?;
    write::apply(&Api::<Lease>::namespaced(client.clone(), namespace), AGENT, marks).await?;
    Ok(made.uid().unwrap_or_default())
}

/// Many managed hubs cut every requested token to a day or two, which a switched-off member would not outlive.
/// There the renewal account gets a token in a Secret, which does not expire.
async fn lasting_token(hub: &Hub, namespace: &str) -> anyhow::Result<()> {
    let probe =
        async || anyhow::Ok(request_token(&hub.client, namespace, RENEWAL, LONG_ABSENCE).await?.1 < LONG_ABSENCE);
    if *hub.cuts_tokens.get_or_try_init(probe).await?
        && hub.caches.secrets.get(&Key::new(namespace, LASTING_TOKEN)).is_none()
    {
        let secret = json!({
            "metadata": {"name": LASTING_TOKEN, "annotations": {"kubernetes.io/service-account.name": RENEWAL}},
            "type": "kubernetes.io/service-account-token",
        });
        write::create_if_absent(
            &Api::<Secret>::namespaced(hub.client.clone(), namespace),
            &serde_json::from_value(secret)?,
        )
        .await?;
    }
    Ok(())
}

/// The deployments go with the namespace. That orders nothing, so the member keeps what it runs.
async fn revoke(client: &Client, namespace: &str) -> kube::Result<()> {
    let now = DeleteParams::default();
    for account in ACCOUNTS {
        access::revoke(client, namespace, account).await?;
    }
    found(Api::<ClusterRoleBinding>::all(client.clone()).delete(&content_binding(namespace), &now).await)?;
    found(Api::<Namespace>::all(client.clone()).delete(namespace, &now).await).map(drop)
}

fn content_binding(namespace: &str) -> String {
    format!("{CONTENT_ROLE}-{namespace}")
}
