//! Creates a Cluster and gets its bootstrap kubeconfig, for `tidegate cluster add` and for the hub's own agent.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, bail};
use kube::api::Patch;
use kube::runtime::wait::await_condition;
use kube::{Api, Client, ResourceExt};
use serde_json::json;
use tidegate_api::{Cluster, ClusterGroup};
use tidegate_model::base::names;

use crate::kubeconfig::request_token;
use crate::{connect, write};

const CONTROLLER_TIMEOUT: Duration = Duration::from_secs(60);
pub const LOCAL: &str = "local";
pub const BOOTSTRAP_LIFETIME: Duration = Duration::from_secs(60 * 60);

/// Gives the Cluster's namespace, a bootstrap token and its lifetime. A Cluster that exists gets the labels.
pub async fn add(
    client: &Client,
    (workspace, name): (&str, &str),
    labels: BTreeMap<String, String>,
    ttl: Duration,
) -> anyhow::Result<(String, String, Duration)> {
    let clusters = Api::<Cluster>::namespaced(client.clone(), workspace);
    let mut cluster = Cluster::new(name, Default::default());
    cluster.metadata.labels = Some(labels);
    save(client, &clusters, cluster, workspace).await?;

    let namespace = names::cluster_namespace(workspace, name);
    let prepared = await_condition(clusters, name, |cluster: Option<&Cluster>| {
        cluster.and_then(|cluster| cluster.status.as_ref()).is_some_and(|status| status.namespace == namespace)
    });
    let Ok(prepared) = tokio::time::timeout(CONTROLLER_TIMEOUT, prepared).await else {
        bail!(
            "the Cluster exists, but has not been prepared; check that tidegate-controller runs, then run this again"
        );
    };
    prepared?;
    let (token, lifetime) =
        request_token(client, &namespace, names::BOOTSTRAP, ttl).await.context("cannot get a bootstrap token")?;
    Ok((namespace, token, lifetime))
}

async fn save(client: &Client, clusters: &Api<Cluster>, mut cluster: Cluster, workspace: &str) -> anyhow::Result<()> {
    let name = &cluster.name_any();
    if let Some(existing) = clusters.get_metadata_opt(name).await? {
        if existing.metadata.deletion_timestamp.is_some() {
            bail!("the Cluster {name} is being deleted; run this again once it is gone");
        }
        let patch = Patch::Merge(json!({"metadata": {"labels": cluster.labels()}}));
        return Ok(clusters.patch(name, &write::patch_params(), &patch).await.map(drop)?);
    }
    // Fleet comes with this cluster and this group, and its single-cluster examples count on them.
    let is_local = (workspace, name.as_str()) == (names::LOCAL_WORKSPACE, LOCAL);
    if is_local {
        cluster.labels_mut().entry("name".into()).or_insert(LOCAL.into());
    }
    if connect::found(write::create_if_absent(clusters, &cluster).await)?.is_none() {
        write::ensure_namespace(client, workspace).await?;
        write::create_if_absent(clusters, &cluster).await?;
    }
    if is_local {
        let spec = serde_json::from_value(json!({"selector": {"matchLabels": {"name": LOCAL}}}))?;
        write::create_if_absent(&Api::namespaced(client.clone(), workspace), &ClusterGroup::new("default", spec))
            .await?;
    }
    Ok(())
}
