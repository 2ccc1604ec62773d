//! The roles that agents and tokens have on the hub, and the service accounts that are bound to them.

use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::{ClusterRole, RoleBinding};
use kube::api::DeleteParams;
use kube::{Api, Client};
use serde_json::{Value, json};
use tidegate_model::base::names::{AGENT, BOOTSTRAP, ENROLMENT, RENEWAL};
use tidegate_runtime::connect::found;
use tidegate_runtime::write;

/// The one role that is bound cluster-wide, as Contents are cluster-scoped.
pub const CONTENT_ROLE: &str = "tidegate-content";

/// Applies the ClusterRole `tidegate-<account>` for each account. It is bound only within the account's namespace.
pub async fn ensure_roles(client: &Client) -> kube::Result<()> {
    let rule = |group: &str, resource: &str, names: &[&str], verbs: &[&str]| json!({"apiGroups": [group], "resources": [resource], "resourceNames": names, "verbs": verbs});
    let tokens = |accounts| rule("", "serviceaccounts/token", accounts, &["create"]);
    let ours = |resource, verbs| rule("fleet.cattle.io", resource, &[], verbs);
    // Without `list`, the name of a Secret, a Content or a request is the permission to read it.
    let secrets = rule("", "secrets", &[], &["get"]);
    for (name, rules) in [
        (
            role_of(AGENT),
            json!([
                ours("bundledeployments", &["get", "list", "watch"]),
                ours("bundledeployments/status", &["patch"]),
                rule("coordination.k8s.io", "leases", &[AGENT], &["patch"]),
                secrets
            ]),
        ),
        // An annotation on the account names its next lasting token.
        (role_of(RENEWAL), json!([tokens(&[AGENT, RENEWAL]), rule("", "serviceaccounts", &[RENEWAL], &["get"])])),
        // Deleting and creating the accounts revokes the tokens of an earlier registration.
        (
            role_of(BOOTSTRAP),
            json!([tokens(&[RENEWAL]), rule("", "serviceaccounts", &[AGENT, RENEWAL], &["create", "patch", "delete"])]),
        ),
        (role_of(ENROLMENT), json!([ours("clusterregistrations", &["create", "get", "delete"]), secrets])),
        (CONTENT_ROLE.into(), json!([ours("contents", &["get"])])),
    ] {
        write::apply(&Api::<ClusterRole>::all(client.clone()), &name, json!({"rules": rules})).await?;
    }
    Ok(())
}

/// Creates a service account, and binds its role.
pub async fn grant(client: &Client, namespace: &str, account: &str) -> kube::Result<()> {
    write::apply(&Api::<ServiceAccount>::namespaced(client.clone(), namespace), account, json!({})).await?;
    let bound = binding(&role_of(account), namespace, account);
    write::apply(&Api::<RoleBinding>::namespaced(client.clone(), namespace), account, bound).await.map(drop)
}

/// Deletes an account's RoleBinding. That takes effect at once, while a namespace can take long to terminate.
pub async fn revoke(client: &Client, namespace: &str, account: &str) -> kube::Result<()> {
    found(Api::<RoleBinding>::namespaced(client.clone(), namespace).delete(account, &DeleteParams::default()).await)
        .map(drop)
}

pub fn binding(role: &str, namespace: &str, account: &str) -> Value {
    json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": account}],
    })
}

fn role_of(account: &str) -> String {
    format!("tidegate-{account}")
}
