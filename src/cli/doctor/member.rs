//! The checks of a member: its agent's rights and credential, and the way to the hub.

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client};
use serde_json::json;
use tidegate_model::base::names::{AGENT, AGENT_CREDENTIAL};
use tidegate_model::{Key, describe};
use tidegate_runtime::connect::code;
use tidegate_runtime::kubeconfig::Access;

use super::finding::Finding;
use super::rights;
use super::server::{self, About};

const ACCOUNT: &str = "tidegate-agent";
const WAY: &str = "Way to the hub";
const REGISTER: &str = "run `tidegate cluster add` on the hub, and give the agent what that prints";

/// Whether it has an agent's account, or the credential of one that runs outside the cluster.
pub async fn is_installed(client: &Client, namespace: &str) -> bool {
    Api::<ServiceAccount>::namespaced(client.clone(), namespace).get_metadata(ACCOUNT).await.is_ok()
        || Api::<Secret>::namespaced(client.clone(), namespace).get_metadata(AGENT_CREDENTIAL).await.is_ok()
}

pub async fn check(client: &Client, member: &About, namespace: &str) -> Vec<Finding> {
    let account = Key::new(namespace, ACCOUNT);
    let mut all = rights::check(client, "Agent's rights", &account, &[("*", "*", "*")], "tidegate-agent").await;
    all.extend(Finding::unless_refused("Credential", credential(client, member, namespace).await));
    all
}

async fn credential(client: &Client, member: &About, namespace: &str) -> kube::Result<Vec<Finding>> {
    let logs = format!("see `kubectl -n {namespace} logs deployment/tidegate-agent`");
    let Some(secret) = Api::<Secret>::namespaced(client.clone(), namespace).get_opt(AGENT_CREDENTIAL).await? else {
        let message =
            format!("no agent has registered from {namespace}; {logs}, and if its bootstrap has expired, {REGISTER}");
        return Ok(vec![Finding::failed("Credential", message)]);
    };
    let kubeconfig = secret.data.and_then(|mut data| data.remove("kubeconfig")).unwrap_or_default();
    let hub = async {
        let access = Access::parse(&kubeconfig.0)?;
        Ok::<_, tidegate_model::Diagnostic>((access.config()?, access.client().await?))
    };
    Ok(match hub.await {
        Ok((config, hub)) => way_to_hub(&hub, &config, member, &logs).await,
        Err(error) => {
            vec![Finding::failed(
                "Credential",
                format!("the Secret {AGENT_CREDENTIAL} is damaged; delete it, and {REGISTER}: {error}"),
            )]
        }
    })
}

/// Calls the hub from this machine, with the agent's token.
async fn way_to_hub(hub: &Client, config: &kube::Config, member: &About, logs: &str) -> Vec<Finding> {
    let url = &config.cluster_url;
    // An agent may patch its Lease and not get it, and a dry run changes nothing.
    let leases = Api::<Lease>::namespaced(hub.clone(), &config.default_namespace);
    let lease = match leases.patch(AGENT, &PatchParams::default().dry_run(), &Patch::Merge(json!({}))).await {
        Ok(lease) => lease,
        Err(error) if matches!(code(&error), Some(401 | 403 | 404)) => {
            let cause = "its agent has not run for an hour, or its Cluster was deleted";
            return vec![Finding::failed(
                "Credential",
                format!("{url} refuses it: {cause}; {logs}, and if need be {REGISTER}"),
            )];
        }
        Err(error) => {
            let mend = "check the firewall, the proxy and hub.url. If only the member reaches the hub, run this in the agent's pod";
            return vec![Finding::failed(
                WAY,
                format!("this machine cannot reach {url}: {}; {mend}", describe(&error)),
            )];
        }
    };
    let hub_ahead_by = About::read(hub).await.ok().and_then(|about| about.ahead_by);
    // The Lease has the member's time.
    let way = match server::is_renewed(&lease, Timestamp::now() + member.ahead_by.unwrap_or_default()) {
        true => Finding::ok(WAY, format!("the agent checks in at {url}")),
        false => {
            Finding::failed(WAY, format!("this machine reaches {url}, but the agent does not check in there; {logs}"))
        }
    };
    let difference = member.ahead_by.zip(hub_ahead_by).map(|(member, hub)| member - hub);
    vec![Finding::ok("Credential", "the hub accepts it"), way, server::clock("the hub", "the member", difference)]
}
