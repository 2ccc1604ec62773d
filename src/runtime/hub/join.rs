//! Creates a Cluster and gets its bootstrap token, for `tidegate cluster add` and for the hub's own agent.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::Patch;
use kube::runtime::wait::{self, await_condition};
use kube::{Api, Client, ResourceExt};
use serde_json::{Map, Value, json};
use tidegate_api::{Cluster, ClusterGroup};
use tidegate_model::base::names;
use tidegate_model::{ApiError, Key};

use crate::kubeconfig::request_token;
use crate::{connect, write};

const CONTROLLER_TIMEOUT: Duration = Duration::from_secs(60);
const TOKEN_ATTEMPTS: usize = 10;
/// The name of the Cluster that stands for the hub itself.
pub const LOCAL: &str = "local";
pub const BOOTSTRAP_LIFETIME: Duration = Duration::from_secs(60 * 60);

/// Why a Cluster cannot be added. It is transient if the [`ApiError`] among its causes is.
#[derive(Debug, thiserror::Error)]
pub enum JoinError {
    #[error("{0}")]
    Api(#[from] ApiError),
    #[error("the Cluster {0} is being deleted; run this again once it is gone")]
    BeingDeleted(String),
    #[error("the Cluster exists, but has not been prepared; check that tidegate-controller runs, then run this again")]
    NotPrepared,
    #[error("cannot watch the Cluster")]
    Watch(#[source] Box<wait::Error>),
    #[error("cannot get a bootstrap token")]
    Token(#[source] ApiError),
}

impl From<kube::Error> for JoinError {
    fn from(error: kube::Error) -> Self {
        Self::Api(error.into())
    }
}

/// What an agent needs to register as one Cluster.
pub struct BootstrapToken {
    /// The Cluster's own namespace on the hub.
    pub namespace: String,
    pub token: String,
    pub lifetime: Duration,
}

/// Creates the Cluster, or adds the labels and template values if it exists. Then waits for the controller to set up its namespace.
pub async fn add(
    client: &Client,
    cluster: &Key,
    labels: BTreeMap<String, String>,
    values: Map<String, Value>,
    ttl: Duration,
) -> Result<BootstrapToken, JoinError> {
    let clusters = Api::<Cluster>::namespaced(client.clone(), &cluster.namespace);
    match clusters.get_metadata_opt(&cluster.name).await? {
        Some(existing) if existing.metadata.deletion_timestamp.is_some() => {
            return Err(JoinError::BeingDeleted(cluster.name.clone()));
        }
        Some(_) => {
            let mut patch = json!({"metadata": {"labels": labels}});
            if !values.is_empty() {
                patch["spec"] = json!({"templateValues": values});
            }
            let patch = Patch::Merge(patch);
            clusters.patch(&cluster.name, &write::patch_params(), &patch).await?;
        }
        None => create(client, cluster, labels, values).await?,
    }

    let namespace = names::cluster_namespace(&cluster.namespace, &cluster.name);
    let prepared = await_condition(clusters, &cluster.name, |found: Option<&Cluster>| {
        found.and_then(|found| found.status.as_ref()).is_some_and(|status| status.namespace == namespace)
    });
    let prepared = tokio::time::timeout(CONTROLLER_TIMEOUT, prepared).await.map_err(|_| JoinError::NotPrepared)?;
    prepared.map_err(|error| JoinError::Watch(error.into()))?;
    let (token, lifetime) = bootstrap_token(client, &namespace, ttl).await.map_err(JoinError::Token)?;
    Ok(BootstrapToken { namespace, token, lifetime })
}

/// The account is absent for a moment while the controller ends its earlier tokens.
async fn bootstrap_token(client: &Client, namespace: &str, ttl: Duration) -> Result<(String, Duration), ApiError> {
    let mut attempts = 1;
    loop {
        match request_token(client, namespace, names::BOOTSTRAP, ttl).await {
            Err(error) if error.code() == Some(404) && attempts < TOKEN_ATTEMPTS => attempts += 1,
            other => return other,
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

async fn create(
    client: &Client,
    key: &Key,
    labels: BTreeMap<String, String>,
    values: Map<String, Value>,
) -> kube::Result<()> {
    let mut cluster = Cluster::new(&key.name, Default::default());
    cluster.spec.template_values = tidegate_api::AnyMap(values);
    cluster.metadata.labels = Some(labels);
    // Fleet comes with this cluster in a group called `default`, and its single-cluster examples count on both.
    let is_local = key.namespace == names::LOCAL_WORKSPACE && key.name == LOCAL;
    if is_local {
        cluster.labels_mut().entry("name".into()).or_insert(LOCAL.into());
    }
    let clusters = Api::namespaced(client.clone(), &key.namespace);
    if connect::found(write::create_if_absent(&clusters, &cluster).await)?.is_none() {
        write::ensure_namespace(client, &key.namespace).await?;
        write::create_if_absent(&clusters, &cluster).await?;
    }
    if is_local {
        let match_labels = Some([("name".into(), LOCAL.into())].into());
        let mut group = ClusterGroup::new("default", Default::default());
        group.spec.selector = Some(LabelSelector { match_labels, ..LabelSelector::default() });
        write::create_if_absent(&Api::namespaced(client.clone(), &key.namespace), &group).await?;
    }
    Ok(())
}
