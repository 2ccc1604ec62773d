//! `tidegate-controller`: turns git into Bundles, and Bundles into orders for the agents.
//!
//! Watches feed caches and wake queues (`wake`). `git` writes Bundles, `bundle` writes deployments and enters their
//! states in the `ledger`, `cluster` gives agents their access, and `rollup` writes every status from the ledger.

mod bundle;
mod cluster;
mod collect;
mod git;
mod hub;
mod ledger;
mod rollup;
mod setup;
mod wake;
mod webhook;
mod windows;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use clap::Parser;
use kube::Client;
use tidegate::names::SYSTEM_NAMESPACE;
use tidegate::runtime::connect::Connection;
use tidegate::runtime::process::{self, Daemon};
use tidegate::runtime::{Key, Queue};

use hub::Hub;

const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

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
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = tidegate::syntax::duration)]
    git_timeout: Duration,
    #[command(flatten)]
    render: tidegate::render::Settings,
    /// The address to take webhooks on, such as 0.0.0.0:8080 [default: none]
    #[arg(long, value_name = "ADDR")]
    webhook_listen: Option<SocketAddr>,
    #[command(flatten)]
    operation: process::Settings,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let timeouts = git::set_timeouts(arguments.git_timeout);
    Daemon::run(arguments.operation.clone(), async |daemon| {
        timeouts?;
        let client = arguments.connection.client().await?;
        let content_key = setup::prepare(&client).await?;
        daemon.vitals.set_readiness(Ok(()));
        let work = run(daemon, &arguments, client.clone(), content_key);
        daemon.lead(&client, (SYSTEM_NAMESPACE, "tidegate-controller"), work).await
    })
}

async fn run(daemon: &Daemon, arguments: &Arguments, client: Client, content_key: Vec<u8>) -> anyhow::Result<()> {
    let parent = arguments.cache_dir.clone().unwrap_or_else(std::env::temp_dir);
    let cache = tempfile::Builder::new().prefix("tidegate-").tempdir_in(&parent);
    let cache = cache.with_context(|| format!("cannot write to {}; pass another --cache-dir", parent.display()))?;
    let webhooks = webhook::listen(arguments.webhook_listen).await?;
    let hub = Arc::new(Hub::new(client, content_key));
    let renders = Arc::new(bundle::Renders::new(arguments.render));
    let sources = Arc::new(git::Sources::new(cache.path().into()));

    let work = async {
        hub.until_current().await;
        tracing::info!("watching the hub");
        let queues = &hub.queues;
        let rollups = async {
            hub.until_accounted().await;
            tokio::join!(
                serve(&hub, &queues.gitrepo_status, "status of GitRepo", rollup::gitrepo),
                serve(&hub, &queues.cluster_status, "status of Cluster", rollup::cluster),
                serve(&hub, &queues.group_status, "status of ClusterGroup", rollup::group),
                serve(&hub, &queues.schedule_status, "status of Schedule", rollup::schedule),
            )
        };
        tokio::join!(
            queues.gitrepos.run("GitRepo", git::WORKERS, LONGEST_BACKOFF, |key| git::reconcile(
                hub.clone(),
                sources.clone(),
                key
            )),
            serve(&hub, &queues.bundles, "Bundle", |hub, key| bundle::reconcile(hub, renders.clone(), key)),
            serve(&hub, &queues.clusters, "Cluster", cluster::reconcile),
            collect::unused(&hub),
            webhook::serve(&hub, webhooks),
            rollups,
        )
    };
    let readiness = async {
        loop {
            daemon.vitals.set_readiness(hub.is_current().then_some(()).ok_or("a watch on the hub is broken".into()));
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    };
    tokio::join!(wake::follow(&hub), work, readiness);
    Ok(())
}

async fn serve<F>(hub: &Arc<Hub>, queue: &Queue<Key>, noun: &str, work: impl Fn(Arc<Hub>, Key) -> F)
where
    F: Future<Output = anyhow::Result<()>> + Send + 'static,
{
    let once = |key| {
        let work = work(hub.clone(), key);
        async { work.await.map(|()| None) }
    };
    queue.run(noun, 8, LONGEST_BACKOFF, once).await;
}
