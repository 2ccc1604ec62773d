//! What the controller checks and creates on the hub before it starts.

use std::time::Duration;

use k8s_openapi::ByteString;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ListParams, ObjectMeta};
use kube::{Api, Client, ResourceExt};
use tidegate_model::ApiError;
use tidegate_model::base::names::{DEFAULT_WORKSPACE, LOCAL_WORKSPACE, SYSTEM_NAMESPACE};
use tidegate_runtime::connect::until_answered;
use tidegate_runtime::{Backoff, write};

use crate::hub::crds_are_installed;

const KEY_SECRET: &str = "tidegate-content-key";

/// Only `Api` can be transient.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("{0}")]
    Api(#[from] ApiError),
    #[error(
        "Fleet's controller runs on this cluster, in {namespace}, and both would act on the same objects; give \
         Tidegate a hub of its own"
    )]
    FleetRuns { namespace: String },
    #[error("the Secret {SYSTEM_NAMESPACE}/{KEY_SECRET} has no `key`; restore it or delete it")]
    NoKey,
}

impl From<kube::Error> for SetupError {
    fn from(error: kube::Error) -> Self {
        Self::Api(error.into())
    }
}

/// Waits for the hub and its CRDs. Returns the key with which Contents are named.
pub async fn prepare(client: &Client) -> Result<Vec<u8>, SetupError> {
    let mut backoff = Backoff::default();
    loop {
        if let Some(key) = until_answered("the hub", async || attempt(client).await).await? {
            return Ok(key);
        }
        tracing::warn!("waiting for the CRDs; install them: tidegate crds | kubectl apply --server-side -f -");
        tokio::time::sleep(backoff.next(Duration::from_secs(5))).await;
    }
}

async fn attempt(client: &Client) -> Result<Option<Vec<u8>>, SetupError> {
    if let Some(namespace) = fleet_controller(client).await? {
        return Err(SetupError::FleetRuns { namespace });
    }
    if !crds_are_installed(client).await? {
        return Ok(None);
    }
    for namespace in [SYSTEM_NAMESPACE, DEFAULT_WORKSPACE, LOCAL_WORKSPACE] {
        write::ensure_namespace(client, namespace).await?;
    }
    crate::cluster::ensure_roles(client).await?;
    crate::admission::ensure_policies(client).await?;
    content_key(client).await.map(Some)
}

/// The namespace in which Fleet's controller has pods, or holds its lease.
async fn fleet_controller(client: &Client) -> kube::Result<Option<String>> {
    let named = |name: &str| ListParams::default().fields(&format!("metadata.name={name}"));
    let deployments = Api::<Deployment>::all(client.clone()).list(&named("fleet-controller")).await?;
    let scaled_up = deployments.iter().find(|found| found.spec.as_ref().and_then(|spec| spec.replicas) != Some(0));
    let leases = Api::<Lease>::all(client.clone()).list(&named("fleet-controller-leader-election-shard")).await?;
    let held = leases.iter().find(|lease| {
        let renewed = lease.spec.as_ref().and_then(|spec| spec.renew_time.as_ref());
        renewed.is_some_and(|at| Timestamp::now().duration_since(at.0).as_secs() < 60)
    });
    Ok(scaled_up.and_then(ResourceExt::namespace).or(held.and_then(ResourceExt::namespace)))
}

async fn content_key(client: &Client) -> Result<Vec<u8>, SetupError> {
    let secrets = Api::<Secret>::namespaced(client.clone(), SYSTEM_NAMESPACE);
    let fresh = Secret {
        metadata: ObjectMeta { name: Some(KEY_SECRET.into()), ..ObjectMeta::default() },
        data: Some([("key".into(), ByteString(rand::random::<[u8; 32]>().into()))].into()),
        immutable: Some(true),
        ..Secret::default()
    };
    write::create_if_absent(&secrets, &fresh).await?;
    let key = secrets.get(KEY_SECRET).await?.data.and_then(|mut data| data.remove("key"));
    Ok(key.ok_or(SetupError::NoKey)?.0)
}
