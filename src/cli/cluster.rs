//! `tidegate cluster`

use std::time::Duration;

use anyhow::{Context, bail};
use kube::api::Patch;
use kube::runtime::wait::await_condition;
use kube::{Api, Client, ResourceExt};
use serde_json::json;
use tidegate::api::{Cluster, ClusterGroup};
use tidegate::runtime::kubeconfig::{Access, request_token};
use tidegate::runtime::{connect, write};
use tidegate::{names, syntax};

use super::Hub;
use super::output::{self, Format};

const CONTROLLER_TIMEOUT: Duration = Duration::from_secs(60);
const LOCAL: &str = "local";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a Cluster, and print a short-lived kubeconfig with which its agent registers
    #[command(after_help = "Example:\n  tidegate cluster add edge-01 --label env=prod > edge-01.bootstrap")]
    Add(Add),
    /// Remove from a member what it runs of deployments that the hub no longer knows
    #[command(after_help = "Example:\n  tidegate cluster remove-orphan edge-01 shop-web")]
    RemoveOrphan(super::orphan::Arguments),
}

#[derive(clap::Args)]
pub struct Add {
    /// The Cluster's name. If it exists, it gets the labels and a new kubeconfig is printed
    #[arg(value_parser = super::dns_label)]
    name: String,
    /// A label for the Cluster; can be repeated
    #[arg(short, long = "label", value_name = "KEY=VALUE", value_parser = super::label)]
    labels: Vec<(String, String)>,
    /// How long the kubeconfig is good for; at least 10m
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = ttl)]
    ttl: Duration,
    /// The hub's address as the member reaches it [default: the one in your kubeconfig]
    #[arg(long, value_name = "URL")]
    hub_url: Option<String>,
    /// The kubeconfig's format
    #[arg(short, long, default_value = "yaml")]
    output: Format,
}

fn ttl(text: &str) -> Result<Duration, String> {
    let ttl = syntax::duration(text)?;
    if ttl < Duration::from_secs(600) { Err("Kubernetes issues no token for less than 10m".into()) } else { Ok(ttl) }
}

pub async fn run(command: Command, hub: &Hub) -> anyhow::Result<()> {
    match command {
        Command::Add(arguments) => add(arguments, hub).await,
        Command::RemoveOrphan(arguments) => super::orphan::run(&arguments, hub).await,
    }
}

async fn add(add: Add, hub: &Hub) -> anyhow::Result<()> {
    let config = hub.connection.config().await?;
    let client = connect::client(config.clone())?;
    let clusters = Api::<Cluster>::namespaced(client.clone(), &hub.namespace);
    save(&client, &clusters, &add, &hub.namespace).await?;

    let namespace = names::cluster_namespace(&hub.namespace, &add.name);
    let prepared = await_condition(clusters, &add.name, |cluster: Option<&Cluster>| {
        cluster.and_then(|cluster| cluster.status.as_ref()).is_some_and(|status| status.namespace == namespace)
    });
    let Ok(prepared) = tokio::time::timeout(CONTROLLER_TIMEOUT, prepared).await else {
        bail!(
            "the Cluster exists, but has not been prepared; check that tidegate-controller runs, then run this again"
        );
    };
    prepared?;
    let (token, lifetime) =
        request_token(&client, &namespace, names::BOOTSTRAP, add.ttl).await.context("cannot get a bootstrap token")?;
    let access = Access::new(&config, add.hub_url.as_deref(), namespace, token);
    output::result(&match add.output {
        Format::Yaml => access.to_yaml(),
        Format::Json => output::json(&access.to_json()),
    })?;
    output::note(format_args!(
        "Cluster {}/{} is ready for its agent. Save the kubeconfig, and within {} minutes run against the member:\n  \
         tidegate-agent --bootstrap-kubeconfig FILE",
        hub.namespace,
        add.name,
        lifetime.as_secs() / 60
    ));
    Ok(())
}

async fn save(client: &Client, clusters: &Api<Cluster>, add: &Add, namespace: &str) -> anyhow::Result<()> {
    let mut cluster = Cluster::new(&add.name, Default::default());
    cluster.labels_mut().extend(add.labels.iter().cloned());
    if let Some(existing) = clusters.get_metadata_opt(&add.name).await? {
        if existing.metadata.deletion_timestamp.is_some() {
            bail!("the Cluster {} is being deleted; run this again once it is gone", add.name);
        }
        let patch = Patch::Merge(json!({"metadata": {"labels": cluster.labels()}}));
        return Ok(clusters.patch(&add.name, &write::patch_params(), &patch).await.map(drop)?);
    }
    // Fleet comes with this cluster and this group, and its single-cluster examples count on them.
    let is_local = (namespace, add.name.as_str()) == (names::LOCAL_WORKSPACE, LOCAL);
    if is_local {
        cluster.labels_mut().entry("name".into()).or_insert(LOCAL.into());
    }
    if connect::found(write::create_if_absent(clusters, &cluster).await)?.is_none() {
        write::ensure_namespace(client, namespace).await?;
        write::create_if_absent(clusters, &cluster).await?;
    }
    if is_local {
        let spec = serde_json::from_value(json!({"selector": {"matchLabels": {"name": LOCAL}}}))?;
        write::create_if_absent(&Api::namespaced(client.clone(), namespace), &ClusterGroup::new("default", spec))
            .await?;
    }
    Ok(())
}
