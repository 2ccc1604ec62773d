//! `tidegate-agent`: applies the hub's deployments on one member cluster, and reports what is really there.
//!
//! The rules are in `tidegate_plan::member`. This crate does the I/O. Each folder uses only those above it here.
//!
//! | Folder | Job |
//! |---|---|
//! | `hub`, `member`, `helm`, `fleet` | Clients for the hub, this cluster, Helm, and what Rancher Fleet has left |
//! | `context` | The state that the steps below share |
//! | `render` | From a revision to the objects that it has on this cluster |
//! | `observe` | Reads what the planner needs |
//! | `execute` | Carries out the planner's actions |
//! | `monitor` | Drift and health, and the correction of drift |
//! | `adopt` | Takes deployments over from Fleet, and hands them back |
//! | `report` | Writes statuses and the Lease's annotations |
//! | `reconcile` | Runs those steps for one deployment |

mod adopt;
mod context;
mod execute;
mod fleet;
mod helm;
mod hub;
mod member;
mod monitor;
mod observe;
mod reconcile;
mod render;
mod report;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use clap::Parser;
use context::Agent;
use fleet::{Fleet, is_held};
use hub::CredentialManager;
use hub::bootstrap::Bootstrapper;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Namespace;
use kube::Api;
use member::{Accounts, Identities, Keys, Objects, Records, Watches};
use reconcile::Reconciler;
use tidegate_model::base::{names, syntax};
use tidegate_model::{Diagnostic, Key};
use tidegate_render::program;
use tidegate_runtime::connect::{Connection, until_answered};
use tidegate_runtime::process::Daemon;
use tidegate_runtime::{Queue, Store, connect, process, write};

/// Most workers only wait, for Helm or for their turn to apply, and must leave room for drift to be reported.
const WORKERS: usize = 64;
/// How long the hub has to answer at start-up before the agent goes on with the specs that the member remembers.
const HUB_GRACE: Duration = Duration::from_secs(3);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// The longest time until the agent notices that its own key was rotated.
const KEY_INTERVAL: Duration = Duration::from_secs(60);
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
    #[command(flatten)]
    decryption: tidegate_keys::Settings,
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

fn interval(text: &str) -> Result<Duration, Diagnostic> {
    let interval = syntax::duration(text)?;
    if interval.is_zero() { Err(Diagnostic::new("it must be above zero")) } else { Ok(interval) }
}

fn main() -> ExitCode {
    if let Some(result) = helm::post_renderer::run_if_called_by_helm() {
        return result;
    }
    let arguments = Arguments::parse();
    Daemon::run(arguments.operation.clone(), async |daemon| {
        let config = arguments.connection.load_config()?;
        let namespace = &arguments.system_namespace;
        if arguments.hand_back {
            return hand_back(config, namespace).await;
        }
        let member = connect::client(config.clone())?;
        program::warn_of_missing();
        until_answered("the member", async || write::ensure_namespace(&member, namespace).await).await?;
        connect::warn_if_unsupported(&member).await;
        let bootstrapper = Bootstrapper {
            settings: arguments.joining.clone(),
            member: config.clone(),
            system_namespace: namespace.clone(),
        };
        let credentials = CredentialManager::new(&member, bootstrapper);
        tokio::spawn(credentials.clone().report_readiness(daemon.probes.clone()));
        daemon.as_leader(&member, &Key::new(namespace, LEASE), run(&arguments, config, credentials)).await
    })
}

async fn hand_back(config: kube::Config, namespace: &str) -> anyhow::Result<()> {
    let objects = Objects::new(config)?;
    let lease = Api::<Lease>::namespaced(objects.client.clone(), namespace).get_opt(LEASE).await?;
    ensure!(
        !lease.as_ref().is_some_and(is_held),
        "Tidegate's agent runs on the member; first run `kubectl -n {namespace} scale deployment/tidegate-agent \
         --replicas=0`, and wait until its pod is gone"
    );
    let records = Records::load(&objects.client, namespace).await?;
    let found = Api::<Namespace>::all(objects.client.clone()).get_metadata_opt(namespace).await?;
    ensure!(found.is_some(), "the cluster has no namespace {namespace}; check --kubeconfig and --system-namespace");
    Ok(adopt::hand_back(&objects, &records, &Fleet::detect(&objects.client).await?).await?)
}

/// Runs while this process is the leader.
async fn run(arguments: &Arguments, config: kube::Config, mut credentials: CredentialManager) -> anyhow::Result<()> {
    let member = connect::client(config.clone())?;
    let namespace = &arguments.system_namespace;
    let records = until_answered("the member", async || Records::load(&member, namespace).await).await?;
    let fleet = until_answered("the member", async || Fleet::detect(&member).await).await?;
    let hub = until_answered("the hub", async || credentials.connect().await).await?;
    tracing::info!("serving {}", hub.namespace);

    let queue = Arc::new(Queue::default());
    let reconciler = Arc::new(Reconciler::new(Agent {
        hub,
        deployments: Store::default(),
        identities: Identities::new(config, namespace, arguments.accounts.clone())?,
        fleet,
        is_beside_fleet: arguments.beside_fleet,
        records,
        keys: Keys::new(&member, namespace, arguments.decryption.clone()),
        watches: Watches::new(member, queue.clone()),
        queue: queue.clone(),
        look_aheads: Default::default(),
        dropped_at: Default::default(),
        member_version: Default::default(),
    }));
    let agent = &reconciler.agent;
    let deployments = Api::namespaced(agent.hub.client.clone(), &agent.hub.namespace);
    let reconcile = |name| {
        let reconciled = reconciler.clone().reconcile(name);
        async { anyhow::Ok(reconciled.await?) }
    };
    agent.records.names().into_iter().for_each(|name| queue.wake_after(name, HUB_GRACE));
    tokio::select! {
        result = credentials.renew_forever(&agent.hub) => Ok(result?),
        () = agent.hub.check_in(arguments.checkin_interval, namespace, || report::lease::annotations(agent)) => Ok(()),
        () = agent.keys.provide_forever(arguments.checkin_interval.min(KEY_INTERVAL)) => Ok(()),
        () = report::lease::refresh_forever(agent) => Ok(()),
        () = agent.deployments.follow(deployments, agent.hub.watch_config(), |change| reconciler.wake(change, &queue)) => Ok(()),
        () = queue.process("deployment", WORKERS, LONGEST_BACKOFF, reconcile) => Ok(()),
    }
}
