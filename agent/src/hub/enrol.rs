//! Enrols with a ClusterRegistrationToken: asks the hub for a Cluster, and waits for its bootstrap token.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::api::DeleteParams;
use kube::{Api, Client, ResourceExt};
use tidegate_api::{ClusterRegistration, ClusterRegistrationSpec};
use tidegate_model::Diagnostic;
use tidegate_runtime::kubeconfig::Access;
use tidegate_runtime::write;

use super::credential::{check_version, secret_text, versioned_secret};
use super::error::HubError;

/// The Secret on the member that holds `clientRandom`, which proves to the hub that a Cluster is this agent's own.
const PROOF_SECRET: &str = "tidegate-agent-enrolment";
const ANSWER_TIMEOUT: Duration = Duration::from_secs(300);

/// What to ask the hub for. Without a name, the hub picks one.
pub async fn request(
    member: &Client,
    system_namespace: &str,
    cluster_name: Option<String>,
    cluster_labels: BTreeMap<String, String>,
) -> Result<ClusterRegistrationSpec, HubError> {
    let kube_system = Api::<Namespace>::all(member.clone()).get_metadata("kube-system").await?;
    Ok(ClusterRegistrationSpec {
        client_id: kube_system.uid().unwrap_or_default(),
        client_random: client_random(&Api::namespaced(member.clone(), system_namespace)).await?,
        cluster_name: cluster_name.unwrap_or_default(),
        cluster_labels,
    })
}

/// Sends the request with `token`, and returns the bootstrap kubeconfig that the hub answers with.
pub async fn send(token: &Access, request: ClusterRegistrationSpec) -> Result<Access, HubError> {
    let hub = token.client().await?;
    let requests = Api::namespaced(hub.clone(), &token.namespace);
    // Holders of the token may not list, so a random name keeps the others from reading the answer.
    let name = format!("request-{}", random());
    requests.create(&write::post_params(), &ClusterRegistration::new(&name, request)).await?;
    let answer = async {
        let status = loop {
            match requests.get(&name).await?.status {
                Some(status) => break status,
                None => tokio::time::sleep(Duration::from_secs(1)).await,
            }
        };
        if !status.granted {
            return Err(HubError::EnrolmentRefused(status.refusal));
        }
        let secret = Api::<Secret>::namespaced(hub, &token.namespace).get(&name).await?;
        let text = |key| secret_text(&secret, key).unwrap_or_default();
        tracing::info!("enrolled as {}", status.cluster_name);
        Ok(token.clone().into_namespace(&text("namespace"), text("token")))
    };
    let answer = tokio::time::timeout(ANSWER_TIMEOUT, answer).await;
    let _ = requests.delete(&name, &DeleteParams::default()).await;
    answer.unwrap_or(Err(HubError::EnrolmentTimedOut))
}

/// It is stored before it is used, so that an agent which is killed halfway gets the same Cluster.
async fn client_random(secrets: &Api<Secret>) -> Result<String, HubError> {
    write::create_if_absent(secrets, &versioned_secret(PROOF_SECRET, [("clientRandom", random())])).await?;
    let secret = secrets.get(PROOF_SECRET).await?;
    let damaged = || Diagnostic::new(format!("the Secret {PROOF_SECRET} is damaged; delete it"));
    check_version(PROOF_SECRET, &secret_text(&secret, "version").ok_or_else(damaged)?)?;
    Ok(secret_text(&secret, "clientRandom").ok_or_else(damaged)?)
}

fn random() -> String {
    format!("{:032x}", rand::random::<u128>())
}
