//! `tidegate-agent`: carries out the hub's orders on one member, and reports what is really there.
//!
//! `hub` is the way to the hub, `member` the way to this cluster, `helm` runs Helm, `fleet` looks for what Rancher Fleet
//! has there, and `deployment` joins them.

mod deployment;
mod fleet;
mod helm;
mod hub;
mod member;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use clap::Parser;
use deployment::{Agent, Deployments, Wishes, adopt};
use fleet::{Fleet, is_held};
use hub::bootstrap::Source;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Namespace;
use kube::runtime::watcher;
use kube::{Api, ResourceExt};
use member::{Accounts, Identities, Objects, Records, Watches};
use tidegate_api::BundleDeployment;
use tidegate_model::base::{names, syntax};
use tidegate_render::program;
use tidegate_runtime::connect::{Connection, patiently};
use tidegate_runtime::process::Daemon;
use tidegate_runtime::{Change, Queue, Store, connect, process, write};

/// Most only wait, for Helm or for their turn to apply, and must leave room for drift to be reported.
const WORKERS: usize = 64;
/// How long the hub has to answer before the agent goes on under the orders that it remembers.
const HEAD_START: Duration = Duration::from_secs(3);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
const LEASE: &str = "tidegate-agent";

/// Tidegate's agent. It runs against a member cluster, and dials out to the hub.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(flatten)]
    connection: Connection,
    /// The time between heartbeats
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = interval)]
    checkin_interval: Duration,
    /// The namespace on the member that holds the agent's credential and inventory
    #[arg(long, value_name = "NAME", default_value = names::SYSTEM_NAMESPACE)]
    system_namespace: String,
    #[command(flatten)]
    accounts: Accounts,
    /// Deploy the bundles that Fleet has not deployed, although Fleet's agent runs on the member
    #[arg(long, env = "TIDEGATE_BESIDE_FLEET")]
    beside_fleet: bool,
    /// Leave every deployment to Fleet, forget it, and exit. The member's agent must be stopped first
    #[arg(long)]
    hand_back: bool,
    #[command(flatten)]
    joining: hub::bootstrap::Settings,
    #[command(flatten)]
    operation: process::Settings,
}

fn interval(text: &str) -> Result<Duration, String> {
    Some(syntax::duration(text)?).filter(|interval| !interval.is_zero()).ok_or_else(|| "it must be above zero".into())
}

fn main() -> ExitCode {
    if let Some(result) = helm::post_renderer::run_if_called_by_helm() {
        return result;
    }
    let arguments = Arguments::parse();
    Daemon::run(arguments.operation.clone(), async |daemon| {
        let config = arguments.connection.config().await?;
        let (member, home) = (connect::client(config.clone())?, &arguments.system_namespace);
        if arguments.hand_back {
            return hand_back(config, home).await;
        }
        program::warn_of_missing();
        patiently("the member", async || Ok(write::ensure_namespace(&member, home).await?)).await?;
        let keeper = hub::Keeper::new(
            &member,
            Source { settings: arguments.joining.clone(), member: config.clone(), home: home.clone() },
        );
        let readiness = keeper.clone().prove_the_way(daemon.vitals.clone());
        tokio::spawn(readiness);
        daemon.lead(&member, (home, LEASE), run(&arguments, config, keeper)).await
    })
}

async fn hand_back(config: kube::Config, home: &str) -> anyhow::Result<()> {
    let objects = Objects::new(config)?;
    let lease = Api::<Lease>::namespaced(objects.client.clone(), home).get_opt(LEASE).await?;
    ensure!(
        !lease.as_ref().is_some_and(is_held),
        "Tidegate's agent runs on the member; first run `kubectl -n {home} scale deployment/tidegate-agent --replicas=0`, \
         and wait until its pod is gone"
    );
    let records = Records::load(&objects.client, home).await?;
    let found = Api::<Namespace>::all(objects.client.clone()).get_metadata_opt(home).await?;
    ensure!(found.is_some(), "the cluster has no namespace {home}; check --kubeconfig and --system-namespace");
    adopt::hand_back(&objects, &records, &Fleet::look(&objects.client).await?).await
}

async fn run(arguments: &Arguments, config: kube::Config, mut keeper: hub::Keeper) -> anyhow::Result<()> {
    let (member, home) = (connect::client(config.clone())?, &arguments.system_namespace);
    let records = patiently("the member", async || Records::load(&member, home).await).await?;
    let fleet = patiently("the member", async || Ok(Fleet::look(&member).await?)).await?;
    let link = patiently("the hub", async || keeper.link().await).await?;
    tracing::info!("serving {}", link.namespace);

    let queue = Arc::new(Queue::default());
    let agent = Arc::new(Agent {
        hub: link,
        orders: Store::default(),
        identities: Identities::new(config, home, arguments.accounts.clone())?,
        fleet,
        is_beside_fleet: arguments.beside_fleet,
        records,
        watches: Watches::new(member, queue.clone()),
        deployments: Deployments::default(),
        wishes: Wishes::default(),
        member_version: Default::default(),
    });
    let orders = Api::namespaced(agent.hub.client.clone(), &agent.hub.namespace);
    let wake = |change: Change<BundleDeployment>| match change {
        Change::Object { before, latest, gone } => {
            queue.wake(latest.name_any());
            if gone || before.is_none_or(|before| before.spec != latest.spec) {
                agent.deployments.unblock().into_iter().for_each(|name| queue.wake(name));
            }
        }
        Change::Link => {
            agent.deployments.hurry();
            let ordered = agent.orders.all().into_iter().map(|order| order.name_any());
            ordered.chain(agent.records.names()).for_each(|name| queue.wake(name));
        }
    };
    agent.records.names().into_iter().for_each(|name| queue.wake_after(name, HEAD_START));
    tokio::select! {
        result = keeper.keep_fresh(&agent.hub) => result,
        () = agent.hub.check_in(arguments.checkin_interval, home, || agent.notes()) => Ok(()),
        () = agent.follow_member() => Ok(()),
        () = agent.orders.follow(orders, watcher::Config::default(), wake) => Ok(()),
        () = queue.run("deployment", WORKERS, LONGEST_BACKOFF, |name| deployment::reconcile(agent.clone(), name)) => Ok(()),
    }
}
