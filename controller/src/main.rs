//! `tidegate-controller`: turns git into Bundles, and Bundles into deployments for the agents.
//!
//! Watches fill the caches and wake the queues (`wake`). `git` writes Bundles, `promotion` gives each stage its commit,
//! `bundle` writes deployments and their states to the status index, `cluster` gives agents their access, and `rollup`
//! writes the summaries from that index. `notify` tells people of those, and `audit` records what people have asked for.

mod admission;
mod audit;
mod bundle;
mod cluster;
mod collect;
mod hub;
mod metrics;
mod notify;
mod promotion;
mod rollup;
mod scope;
mod setup;
mod source;
mod wake;
mod webhook;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::Parser;
use cluster::install;
use hub::{Hub, address};
use tidegate_fetch::AllowedHosts;
use tidegate_model::base::names::{CONTROLLER_LEASE, SYSTEM_NAMESPACE};
use tidegate_model::{BoxError, Key};
use tidegate_runtime::connect::Connection;
use tidegate_runtime::process::Daemon;
use tidegate_runtime::{Queue, connect, process};

const LONGEST_BACKOFF: Duration = Duration::from_secs(15);

/// Tidegate's controller. It runs against the hub.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(flatten)]
    connection: Connection,
    /// The folder to keep clones in while the controller runs [default: the system's temporary folder]
    #[arg(long, value_name = "FOLDER")]
    cache_dir: Option<PathBuf>,
    /// How long a git server may stay silent. A whole fetch may take ten times as long
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = tidegate_model::base::syntax::duration)]
    git_timeout: Duration,
    #[command(flatten)]
    render: tidegate_render::Settings,
    #[command(flatten)]
    decryption: tidegate_keys::Settings,
    /// The address to take webhooks on, such as 0.0.0.0:8080 [default: none]
    #[arg(long, value_name = "ADDR")]
    webhook_listen: Option<SocketAddr>,
    /// Refuse a GitRepo whose repository is a path on this machine
    #[arg(long)]
    no_local_repositories: bool,
    /// A loopback or link-local address, or a range, to which submodules, charts, checks and redirects may lead. Repeat it for more
    #[arg(long, value_name = "IP[/BITS]")]
    allow_local_address: Vec<tidegate_fetch::Network>,
    /// A host that the address in the Secret of a check or a Notifier may name, such as *.example.com. Repeat it for more [default: any]
    #[arg(long, value_name = "HOST", value_parser = tidegate_fetch::host_pattern)]
    allow_host: Vec<tidegate_fetch::HostPattern>,
    /// The dashboard's address, for the links in notifications and commit statuses [default: no links]
    #[arg(long, value_name = "URL")]
    dashboard_url: Option<url::Url>,
    /// Let the Secrets of a namespace, or with * of all, use the program docker-credential-NAME. Repeat it for more
    #[arg(long, value_name = "NAMESPACE/NAME")]
    allow_credential_helper: Vec<source::AllowedHelper>,
    /// Also serve fleet_bundledeployment_state, which has seven series for each deployment
    #[arg(long)]
    deployment_metrics: bool,
    /// Look after only the objects whose label fleet.cattle.io/shard-ref is this [default: those without it]
    #[arg(long, value_name = "ID", value_parser = tidegate_model::base::syntax::dns_label_flag)]
    shard: Option<String>,
    #[command(flatten)]
    address: address::Settings,
    /// The image of the agents that the hub installs
    #[arg(long, value_name = "IMAGE", env = "TIDEGATE_AGENT_IMAGE", default_value = "tidegate")]
    agent_image: String,
    #[command(flatten)]
    operation: process::Settings,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let timeouts = source::set_timeouts(arguments.git_timeout);
    Daemon::run(arguments.operation.clone(), async |daemon| {
        timeouts?;
        tidegate_render::program::warn_of_missing();
        run(daemon, &arguments).await
    })
}

/// A standby follows the hub too, so that it can pass webhooks on, and take over at once.
async fn run(daemon: &Daemon, arguments: &Arguments) -> anyhow::Result<()> {
    let cache = source::CacheFolder::within(&arguments.cache_dir.clone().unwrap_or_else(std::env::temp_dir))?;
    let webhooks = webhook::listen(arguments.webhook_listen).await?;
    let config = arguments.connection.load_config()?;
    let client = connect::client(config.clone())?;
    connect::warn_if_unsupported(&client).await;
    let hub = Arc::new(Hub {
        address: address::Address::new(&arguments.address, config)?,
        content_key: setup::prepare(&client).await?,
        client,
        shard: arguments.shard.clone().unwrap_or_default(),
        agent_image: arguments.agent_image.clone(),
        decryption: arguments.decryption.clone(),
        cuts_tokens: Default::default(),
        probes: daemon.probes.clone(),
        pace: Default::default(),
        stopwatch: Default::default(),
        caches: Default::default(),
        queues: Default::default(),
        state: Default::default(),
        watching_since: Default::default(),
    });
    metrics::register(&hub, arguments.deployment_metrics);
    let readiness = async {
        loop {
            if hub.is_current() {
                daemon.probes.set_ready();
            } else {
                daemon.probes.set_not_ready("a watch on the hub is broken");
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    };
    let lease =
        arguments.shard.as_ref().map_or(CONTROLLER_LEASE.into(), |shard| format!("{CONTROLLER_LEASE}-shard-{shard}"));
    let lease = Key::new(SYSTEM_NAMESPACE, &lease);
    let local_addresses = arguments.allow_local_address.clone();
    let hosts = AllowedHosts { patterns: arguments.allow_host.clone(), local_addresses: local_addresses.clone() };
    let sources = source::Sources::new(
        cache.path().into(),
        !arguments.no_local_repositories,
        arguments.render.allow_remote_bases,
        local_addresses,
        arguments.allow_credential_helper.clone(),
    );
    tokio::select! {
        result = daemon.as_leader(&hub.client, &lease, work(&hub, arguments, sources, hosts)) => result,
        _ = async { tokio::join!(wake::follow(&hub), webhook::serve(&hub, webhooks), readiness) } => Ok(()),
    }
}

async fn work(
    hub: &Arc<Hub>,
    arguments: &Arguments,
    sources: source::Sources,
    hosts: AllowedHosts,
) -> anyhow::Result<()> {
    let renders = Arc::new(bundle::Renders::new(arguments.render));
    let notifiers = Arc::new(notify::Notifiers::new(hosts.clone(), arguments.dashboard_url.clone()));
    let checks = Arc::new(bundle::Checks::new(hosts));
    let sources = Arc::new(sources);
    hub.until_current().await;
    *hub.watching_since.lock() = k8s_openapi::jiff::Timestamp::now();
    tracing::info!("watching the hub");
    let queues = &hub.queues;
    let rollups = async {
        hub.until_indexed().await;
        tokio::join!(
            serve(hub, &queues.promotions, "stages of source", promotion::reconcile),
            serve(hub, &queues.source_status, "status of source", rollup::source),
            serve(hub, &queues.cluster_status, "status of Cluster", rollup::cluster),
            serve(hub, &queues.group_status, "status of ClusterGroup", rollup::group),
            serve(hub, &queues.schedule_status, "status of Schedule", rollup::schedule),
            queues.notifiers.process("Notifier", notify::WORKERS, LONGEST_BACKOFF, |key| notify::reconcile(
                hub.clone(),
                notifiers.clone(),
                key
            )),
        )
    };
    tokio::join!(
        queues.sources.process("source", source::WORKERS, LONGEST_BACKOFF, |key| source::reconcile(
            hub.clone(),
            sources.clone(),
            key
        )),
        serve(hub, &queues.bundles, "Bundle", |hub, key| bundle::reconcile(hub, renders.clone(), checks.clone(), key)),
        serve(hub, &queues.clusters, "Cluster", cluster::reconcile),
        serve(hub, &queues.credentials, "credentials of Cluster", cluster::credentials::reconcile),
        serve(hub, &queues.tokens, "ClusterRegistrationToken", cluster::token::reconcile),
        serve(hub, &queues.registrations, "ClusterRegistration", cluster::enrol::reconcile),
        queues.installs.process(
            "agent of Cluster",
            install::WORKERS,
            install::LONGEST_RETRY,
            |key| install::reconcile(hub.clone(), key)
        ),
        serve(hub, &queues.trails, "AuditTrail", audit::reconcile),
        collect::unused(hub),
        rollups,
    );
    Ok(())
}

async fn serve<K, F, E>(hub: &Arc<Hub>, queue: &Queue<K>, noun: &str, work: impl Fn(Arc<Hub>, K) -> F)
where
    K: Clone + Ord + std::fmt::Display + Send + 'static,
    F: Future<Output = Result<(), E>> + Send + 'static,
    E: Into<BoxError>,
{
    let once = |key| {
        let work = work(hub.clone(), key);
        async { work.await.map(|()| None).map_err(Into::<BoxError>::into) }
    };
    queue.process(noun, 8, LONGEST_BACKOFF, once).await;
}
