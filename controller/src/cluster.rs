//! Gives each Cluster a namespace on the hub and accounts that reach that namespace alone, and revokes them.

use std::sync::Arc;

use anyhow::{anyhow, ensure};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Namespace, ServiceAccount};
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, RoleBinding};
use kube::api::{DeleteParams, Patch};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};
use tidegate::api::labels;
use tidegate::names::{self, AGENT, BOOTSTRAP, RENEWAL};
use tidegate::runtime::Key;
use tidegate::runtime::connect::{describe, found};
use tidegate::runtime::write::{self, Kind};
use tidegate::syntax;

use crate::hub::{Hub, is_deleted};
use crate::ledger::Provision;

/// Each has a ClusterRole of its name, with `tidegate-` before it, that is bound within the cluster's namespace.
const ACCOUNTS: [&str; 3] = [AGENT, RENEWAL, BOOTSTRAP];
const CONTENT_ROLE: &str = "tidegate-content";

pub async fn ensure_roles(client: &Client) -> kube::Result<()> {
    let tokens = |accounts: &[&str]| json!([{"apiGroups": [""], "resources": ["serviceaccounts/token"], "resourceNames": accounts, "verbs": ["create"]}]);
    let ours = |resource: &str, verbs: &[&str]| json!({"apiGroups": ["fleet.cattle.io"], "resources": [resource], "verbs": verbs});
    let lease = json!({"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "resourceNames": [AGENT], "verbs": ["patch"]});
    for (name, rules) in [
        (
            role_of(AGENT),
            json!([
                ours("bundledeployments", &["get", "list", "watch"]),
                ours("bundledeployments/status", &["patch"]),
                lease,
                {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]},
            ]),
        ),
        (role_of(RENEWAL), tokens(&[AGENT, RENEWAL])),
        (role_of(BOOTSTRAP), tokens(&[RENEWAL])),
        // Without `list`, a Content's name is the permission to read it.
        (CONTENT_ROLE.into(), json!([ours("contents", &["get"])])),
    ] {
        apply(&Api::<ClusterRole>::all(client.clone()), &name, json!({"rules": rules})).await?;
    }
    Ok(())
}

pub async fn reconcile(hub: Arc<Hub>, key: Key) -> anyhow::Result<()> {
    let Some(cluster) = hub.caches.clusters.get(&key) else {
        hub.ledger.provisions.write().remove(&key);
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
    let done =
        standing.and_then(|found| found.uid()).map(|uid| Provision { cluster_uid: cluster.uid(), outcome: Ok(uid) });
    if done.is_some() && hub.ledger.provisions.read().get(&key) == done.as_ref() {
        return Ok(());
    }
    let result = provision(&hub.client, &key, &namespace).await;
    let outcome = result.as_ref().cloned().map_err(|error| describe(&**error));
    hub.ledger.provisions.write().insert(key.clone(), Provision { cluster_uid: cluster.uid(), outcome });
    hub.queues.cluster_status.wake(key);
    result.map(drop)
}

/// Gives the UID of the namespace.
async fn provision(client: &Client, cluster: &Key, namespace: &str) -> anyhow::Result<String> {
    syntax::dns_label(&cluster.name).map_err(|error| anyhow!(error))?;
    let marks = json!({"metadata": {
        "labels": {labels::MANAGED: "true"},
        "annotations": {labels::CLUSTER: cluster.name, labels::CLUSTER_NAMESPACE: cluster.namespace},
    }});
    let made = apply(&Api::<Namespace>::all(client.clone()), namespace, marks.clone()).await?;
    ensure!(!is_deleted(&made), "waiting for the old namespace {namespace} to finish being deleted");
    let binding = |role: &str, account: &str| {
        json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": account}],
        })
    };
    for account in ACCOUNTS {
        apply(&Api::<ServiceAccount>::namespaced(client.clone(), namespace), account, json!({})).await?;
        apply(&Api::<RoleBinding>::namespaced(client.clone(), namespace), account, binding(&role_of(account), account))
            .await?;
    }
    apply(&Api::<ClusterRoleBinding>::all(client.clone()), &content_binding(namespace), binding(CONTENT_ROLE, AGENT))
        .await?;
    apply(&Api::<Lease>::namespaced(client.clone(), namespace), AGENT, marks).await?;
    Ok(made.uid().unwrap_or_default())
}

/// The deployments go with the namespace. That orders nothing, so the member keeps what it runs.
async fn revoke(client: &Client, namespace: &str) -> kube::Result<()> {
    let now = DeleteParams::default();
    for account in ACCOUNTS {
        found(Api::<RoleBinding>::namespaced(client.clone(), namespace).delete(account, &now).await)?;
    }
    found(Api::<ClusterRoleBinding>::all(client.clone()).delete(&content_binding(namespace), &now).await)?;
    found(Api::<Namespace>::all(client.clone()).delete(namespace, &now).await).map(drop)
}

fn role_of(account: &str) -> String {
    format!("tidegate-{account}")
}

fn content_binding(namespace: &str) -> String {
    format!("{CONTENT_ROLE}-{namespace}")
}

async fn apply<K: Kind>(api: &Api<K>, name: &str, mut object: Value) -> kube::Result<K> {
    object["apiVersion"] = K::api_version(&()).into();
    object["kind"] = K::kind(&()).into();
    object["metadata"]["name"] = name.into();
    api.patch(name, &write::apply_params(), &Patch::Apply(object)).await
}
