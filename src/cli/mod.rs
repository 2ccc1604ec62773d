//! The commands and their shared flags.

mod apply;
mod check;
mod cluster;
mod crds;
mod offline;
mod orphan;
mod output;
mod render;
mod status;
mod steer;
mod workdir;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tidegate::runtime::connect::{Connection, code, describe};
use tidegate::{names, syntax};

/// Rolls what is in git out to a fleet of Kubernetes clusters.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    hub: Hub,
}

/// Where on which hub a command works.
#[derive(clap::Args)]
#[command(next_help_heading = "Hub")]
struct Hub {
    #[command(flatten)]
    connection: Connection,
    /// The namespace on the hub
    #[arg(short, long, global = true, default_value = names::DEFAULT_WORKSPACE, value_parser = dns_label)]
    namespace: String,
}

#[derive(Subcommand)]
enum Command {
    /// Print the CRDs
    #[command(after_help = "Example:\n  tidegate crds | kubectl apply --server-side -f -")]
    Crds(crds::Arguments),
    /// Manage member clusters
    #[command(subcommand)]
    Cluster(cluster::Command),
    /// Make Bundles from a folder, as a GitRepo does from git
    #[command(after_help = "Example:\n  tidegate apply shop apps/web --targets-file targets.yaml")]
    Apply(apply::Arguments),
    /// Print the objects that a cluster would get; needs no cluster
    #[command(after_help = "Example:\n  tidegate render apps/web --label env=prod")]
    Render(render::Arguments),
    /// Find mistakes in a repository, with file and line; needs no cluster
    #[command(after_help = "Example:\n  tidegate check --strict")]
    Check(check::Arguments),
    /// Print the JSON Schema of fleet.yaml, for editors
    #[command(after_help = "Example:\n  tidegate schema > fleet.schema.json")]
    Schema,
    /// Open the next gate that waits for approval, or let a held removal go ahead
    #[command(after_help = "Example:\n  tidegate approve shop-web")]
    Approve(steer::Approve),
    /// Return the clusters that the current revision reached to their last Ready deployment
    #[command(after_help = "Example:\n  tidegate rollback shop --gitrepo")]
    Rollback(steer::Subject),
    /// List the latest revisions, and what became of each
    #[command(after_help = "Example:\n  tidegate history shop-web")]
    History(steer::Subject),
    /// Show the state of GitRepos, Bundles, Clusters and ClusterGroups
    #[command(after_help = "Example:\n  tidegate status -A")]
    Status(status::Arguments),
}

pub fn main() -> ExitCode {
    let Arguments { command, hub } = Arguments::parse();
    let timeouts = tidegate::git::set_timeouts(std::time::Duration::from_secs(30));
    let run = async {
        timeouts?;
        match command {
            Command::Crds(arguments) => crds::run(&arguments),
            Command::Cluster(command) => cluster::run(command, &hub).await,
            Command::Apply(arguments) => apply::run(arguments, &hub).await,
            Command::Render(arguments) => render::run(&arguments, &hub),
            Command::Check(arguments) => check::run(&arguments),
            Command::Schema => Ok(output::result(&output::json(&tidegate::source::schema()))?),
            Command::Approve(arguments) => steer::approve(&arguments, &hub).await,
            Command::Rollback(subject) => steer::rollback(&subject, &hub).await,
            Command::History(subject) => steer::history(&subject, &hub).await,
            Command::Status(arguments) => status::run(&arguments, &hub).await,
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    match runtime.map_err(anyhow::Error::from).and_then(|runtime| runtime.block_on(run)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error)
            if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            output::note(format_args!("error: {}{}", describe(&*error), mend(&error)));
            ExitCode::FAILURE
        }
    }
}

/// What to do about a failed call to the hub.
fn mend(error: &anyhow::Error) -> &'static str {
    let Some(error) = error.downcast_ref::<kube::Error>() else { return "" };
    match code(error) {
        None => "\nCheck that the hub is up, and that KUBECONFIG or --kubeconfig and --context point at it.",
        Some(401) => "\nThe hub does not accept the kubeconfig's credentials. Log in again.",
        Some(403) => "\nAsk the hub's administrator for that right, or pick another namespace with -n.",
        Some(404) if !describe(error).contains('"') => {
            "\nThe hub lacks Tidegate's CRDs. Install them: tidegate crds | kubectl apply --server-side -f -"
        }
        Some(_) => "",
    }
}

fn dns_label(text: &str) -> Result<String, String> {
    syntax::dns_label(text).map(|()| text.to_owned())
}

fn pair(text: &str) -> Result<(String, String), String> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or_else(|| "write it as key=value".into())
}
