//! `tidegate cluster`, and its subcommand `add`, which creates a Cluster and prints how to install its agent.

use std::time::Duration;

use anyhow::ensure;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use serde_json::Value;
use tidegate_model::base::{names, syntax};
use tidegate_model::{Diagnostic, Key};
use tidegate_runtime::connect;
use tidegate_runtime::hub::join::{self, BootstrapToken};
use tidegate_runtime::kubeconfig::Access;
use tidegate_view::text::quoted;

use crate::cli::output::Format;
use crate::cli::{Hub, output};

/// A placeholder in the printed commands. Without it they would install the agent on the hub that this shell points at.
const MEMBER: &str = "MEMBER.kubeconfig";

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
    /// The Cluster's name. If it exists, it gets the labels and values, and a new kubeconfig is printed
    #[arg(value_parser = syntax::dns_label_flag)]
    name: String,
    /// A label for the Cluster; can be repeated
    #[arg(short, long = "label", value_name = "KEY=VALUE", value_parser = syntax::label_pair)]
    labels: Vec<(String, String)>,
    /// An entry for the Cluster's templateValues, which templates read as .ClusterValues.KEY; can be repeated. 3 is a number, true a Boolean, and 0010 text
    #[arg(long = "value", value_name = "KEY=VALUE", value_parser = value_pair)]
    values: Vec<(String, Value)>,
    /// How long the kubeconfig is good for, unless an agent registers with it sooner; at least 10m
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = ttl)]
    ttl: Duration,
    /// The hub's address as the member reaches it [default: hub.url of the hub's chart, or the one in your kubeconfig]
    #[arg(long, value_name = "URL", value_parser = syntax::server_url)]
    hub_url: Option<String>,
    /// The kubeconfig's format
    #[arg(short, long, default_value = "yaml")]
    output: Format,
}

fn ttl(text: &str) -> Result<Duration, Diagnostic> {
    let ttl = syntax::duration(text)?;
    if ttl < Duration::from_secs(600) { Err("Kubernetes issues no token for less than 10m".into()) } else { Ok(ttl) }
}

fn value_pair(text: &str) -> Result<(String, Value), Diagnostic> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("write it as key=value")?;
    let typed = serde_json::from_str::<Value>(value).ok().filter(|it| it.is_boolean() || it.is_i64());
    Ok((key.into(), typed.unwrap_or(value.into())))
}

/// A proxy in front of the hub, such as Rancher's, may know its own users and no service account.
async fn is_refused(access: &Access) -> anyhow::Result<bool> {
    let answer = access.client().await?.list_core_api_versions().await;
    Ok(answer.is_err_and(|error| matches!(connect::code(&error), Some(401 | 403))))
}

pub async fn run(command: Command, hub: &Hub) -> anyhow::Result<()> {
    match command {
        Command::Add(arguments) => add(arguments, hub).await,
        Command::RemoveOrphan(arguments) => super::orphan::run(&arguments, hub).await,
    }
}

async fn add(add: Add, hub: &Hub) -> anyhow::Result<()> {
    let config = hub.connection.load_config()?;
    let client = connect::client(config.clone())?;
    // Not everyone who may add a cluster may read the ConfigMap that the hub's chart writes.
    let settings =
        Api::<ConfigMap>::namespaced(client.clone(), names::SYSTEM_NAMESPACE).get(names::JOIN_SETTINGS).await;
    let settings = settings.ok().and_then(|settings| settings.data).unwrap_or_default();
    let setting = |key: &str| settings.get(key).map(String::as_str).filter(|text| !text.is_empty());
    let hub_url = add.hub_url.as_deref().or(setting("url"));
    let key = Key::new(&hub.namespace, &add.name);
    let mut attempts = 0;
    let (access, lifetime) = loop {
        let labels = add.labels.iter().cloned().collect();
        let values = add.values.iter().cloned().collect();
        let BootstrapToken { namespace, token, lifetime } = join::add(&client, &key, labels, values, add.ttl).await?;
        let access = Access::new(&config, hub_url, namespace, token)
            .trusting(setting("ca.crt").filter(|_| add.hub_url.is_none()));
        if hub_url.is_some() || !is_refused(&access).await? {
            break (access, lifetime);
        }
        // If its agent has only just registered, the controller may have ended this token with the earlier ones.
        attempts += 1;
        ensure!(
            attempts < 3,
            "the server in your kubeconfig refuses a service account's token, as Rancher's proxy does; pass the address of \
             the hub's own API server with --hub-url, or set hub.url in the hub's chart"
        );
        tokio::time::sleep(Duration::from_millis(500)).await;
    };
    let cluster = Api::<tidegate_api::Cluster>::namespaced(client, &hub.namespace).get(&add.name).await?;
    output::result(&match add.output {
        Format::Yaml => access.to_yaml(),
        Format::Json => output::json(&access.to_json()),
    })?;
    // If the output is redirected to a file, the commands can name that file.
    let saved_to = std::fs::read_link("/proc/self/fd/1").ok().filter(|path| path.is_file());
    let file = quoted(&saved_to.map_or_else(|| format!("{}.bootstrap", add.name), |path| path.display().to_string()));
    let image: String = ["repository", "tag"]
        .iter()
        .filter_map(|key| Some(format!(" --set-string image.{key}={}", quoted(setting(key)?))))
        .collect();
    output::note(format_args!(
        "Cluster {}/{} is ready for its agent. Within {} minutes, run this, with the member's own kubeconfig in place of {MEMBER}:\n  \
         helm --kubeconfig {MEMBER} upgrade --install tidegate-agent charts/tidegate-agent -n {} --create-namespace{image} --set-file bootstrap={file}\n\
         or, without Helm:\n  tidegate-agent --kubeconfig {MEMBER} --bootstrap-kubeconfig {file}",
        hub.namespace,
        add.name,
        lifetime.as_secs() / 60,
        names::SYSTEM_NAMESPACE,
    ));
    if cluster.status.is_some_and(|status| !status.agent.last_seen.is_empty()) {
        output::note(format_args!(
            "or, if it still has its agent, to keep that one's image and values:\n  \
             helm --kubeconfig {MEMBER} upgrade tidegate-agent charts/tidegate-agent -n {} --reuse-values --set-file bootstrap={file}",
            names::SYSTEM_NAMESPACE,
        ));
    }
    Ok(())
}
