//! Parses the command line, and runs the command. Each command has a module of its own.

mod adoption;
mod apply;
mod audit;
mod author;
mod check;
mod cluster;
mod crds;
mod diff;
mod doctor;
mod exit;
mod health;
mod hub;
mod import;
mod notify;
mod offline;
mod orphan;
mod output;
mod pause;
mod plan;
mod promotion;
mod push;
mod reapply;
mod render;
mod rollout;
mod status;
mod style;
mod sync;
mod ui;
mod wait;
mod why;
mod workdir;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use exit::CHANGES;
use hub::{Hub, HubFlags};

/// Rolls what is in git out to a fleet of Kubernetes clusters.
#[derive(Parser)]
#[command(version, after_help = "Example:\n  tidegate status")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    hub: HubFlags,
}

#[derive(Subcommand)]
enum Command {
    /// Print the CRDs
    #[command(after_help = "Example:\n  tidegate crds | kubectl apply --server-side -f -")]
    Crds(crds::Arguments),
    /// Manage member clusters
    #[command(subcommand, after_help = "Example:\n  tidegate cluster add edge-01 > edge-01.bootstrap")]
    Cluster(cluster::Command),
    /// Make Bundles from a folder, as a GitRepo does from git
    #[command(after_help = "Example:\n  tidegate apply shop apps/web --targets-file targets.yaml")]
    Apply(apply::Arguments),
    /// Publish a folder as an OCI artifact, for a GitRepo whose repo is oci://; needs no cluster
    #[command(after_help = "Example:\n  tidegate push oci://registry.example.com/shop:1.0.0")]
    Push(push::Arguments),
    /// Print the objects that a cluster would get; needs no cluster
    #[command(after_help = "Example:\n  tidegate render apps/web --label env=prod")]
    Render(render::Arguments),
    /// Find mistakes in a repository, with file and line; needs no cluster
    #[command(after_help = "Example:\n  tidegate check --strict")]
    Check(check::Arguments),
    /// Say whether objects are healthy, as an agent would; needs no cluster
    #[command(after_help = "Example:\n  kubectl get databases -o yaml | tidegate health - --rules fleet.yaml")]
    Health(health::Arguments),
    /// Print the JSON Schema of fleet.yaml, for editors
    #[command(after_help = "Example:\n  tidegate schema > fleet.schema.json")]
    Schema,
    /// Open the next gate that waits for approval, or let a held removal go ahead
    #[command(after_help = "Example:\n  tidegate approve shop-web")]
    Approve(rollout::Approve),
    /// Let a stage take a commit
    #[command(after_help = "Example:\n  tidegate promote shop --to prod --reason 'release 42'")]
    Promote(promotion::Promote),
    /// Show which commit each stage has, what waits and for what, and who has steered it
    #[command(after_help = "Example:\n  tidegate stages shop")]
    Stages(promotion::Stages),
    /// Hold one cluster at a commit
    #[command(after_help = "Example:\n  tidegate pin shop --cluster edge-01")]
    Pin(promotion::Pin),
    /// Let a pinned cluster follow its stage, or the branch, again
    #[command(after_help = "Example:\n  tidegate unpin shop --cluster edge-01")]
    Unpin(promotion::Unpin),
    /// Return clusters to their last Ready deployment, or a whole stage or GitRepo to an earlier commit
    #[command(after_help = "Example:\n  tidegate rollback shop --gitrepo --stage prod --to 1a2b3c4")]
    Rollback(rollout::Rollback),
    /// Start a halted or rolled-back revision again, through its gates and windows, and run failed Jobs and hooks again
    #[command(after_help = "Example:\n  tidegate retry shop-web")]
    Retry(rollout::Retry),
    /// List the latest revisions, and what became of each
    #[command(after_help = "Example:\n  tidegate history shop-web")]
    History(rollout::Selection),
    /// List who has approved, promoted, paused, pinned, retried or rolled back what, when and why
    #[command(after_help = "Example:\n  tidegate audit shop --since 24h")]
    Audit(audit::Arguments),
    /// Try a Notifier
    #[command(subcommand, after_help = "Example:\n  tidegate notify test ops")]
    Notify(notify::Command),
    /// Show the state of GitRepos, HelmOps, Bundles, Clusters and ClusterGroups
    #[command(after_help = "Example:\n  tidegate status -A")]
    Status(status::Arguments),
    /// Show what the changes in a working tree will do to the fleet. Exits 0 for none, 2 for some, 1 for an error
    #[command(after_help = "Example:\n  tidegate plan --base origin/main -o markdown")]
    Plan(plan::Arguments),
    /// Explain the state of one bundle on one cluster, and what would move it
    #[command(after_help = "Example:\n  tidegate why shop-web edge-01")]
    Why(why::Arguments),
    /// Show live drift, grouped across clusters. Exits 0 for none, 2 for some, 1 for an error
    #[command(after_help = "Example:\n  tidegate diff shop-web --compare-patches")]
    Diff(diff::Arguments),
    /// Wait until a commit is Ready. Exits 0 then, 1 if it has failed, and 3 when the time is up
    #[command(after_help = "Example:\n  tidegate wait shop --commit \"$(git rev-parse HEAD)\" --label ring=canary")]
    Wait(wait::Arguments),
    /// Stop applying and removing for a GitRepo, HelmOp, Bundle or Cluster. No commit undoes it
    #[command(after_help = "Example:\n  tidegate pause cluster edge-01")]
    Pause(pause::Arguments),
    /// Go on after a pause
    #[command(after_help = "Example:\n  tidegate resume cluster edge-01")]
    Resume(pause::Arguments),
    /// Poll repositories now, or apply a bundle again on one cluster
    #[command(after_help = "Example:\n  tidegate sync shop-web --bundle --cluster edge-01")]
    Sync(sync::Arguments),
    /// Check the installation on a hub or a member, and say what to mend. Exits 1 if a check fails
    #[command(after_help = "Example:\n  tidegate doctor --kubeconfig edge-01.kubeconfig")]
    Doctor(doctor::Arguments),
    /// Serve the dashboard, on this machine or with sign-in for a team
    #[command(after_help = "Example:\n  tidegate ui -A")]
    Ui(ui::Arguments),
    /// Read a Fleet hub, and write manifests for a hub of Tidegate's and a report. Changes nothing
    #[command(after_help = "Example:\n  tidegate --kubeconfig fleet.kubeconfig import -A imported")]
    Import(import::Arguments),
    /// Show what taking over from Fleet will do on each cluster. Exits 0 if nothing changes, else 2; 1 for an error
    #[command(after_help = "Example:\n  tidegate adoption edge-01")]
    Adoption(adoption::Arguments),
    /// Print a script that completes commands and flags in a shell
    #[command(after_help = "Example:\n  source <(tidegate completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

pub fn main() -> ExitCode {
    let Arguments { command, hub } = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        // clap exits with 2 for a mistyped flag, which for these commands means that there are changes.
        Err(error)
            if error.use_stderr()
                && std::env::args_os().any(|word| word == "plan" || word == "diff" || word == "adoption") =>
        {
            let _ = error.print();
            return ExitCode::FAILURE;
        }
        Err(error) => error.exit(),
    };
    let timeouts = tidegate_fetch::git::set_timeouts(std::time::Duration::from_secs(30));
    let run = async {
        timeouts?;
        let hubs = hub.hubs();
        let takes_several = matches!(command, Command::Status(_) | Command::Wait(_));
        anyhow::ensure!(takes_several || hubs.len() == 1, "only `status` and `wait` take several contexts; name one");
        let hub = &hubs[0];
        match command {
            Command::Crds(arguments) => crds::run(&arguments),
            Command::Cluster(command) => cluster::run(command, hub).await,
            Command::Apply(arguments) => apply::run(arguments, hub).await,
            Command::Push(arguments) => push::run(&arguments),
            Command::Render(arguments) => render::run(&arguments, hub),
            Command::Check(arguments) => check::run(&arguments),
            Command::Health(arguments) => health::run(&arguments),
            Command::Schema => Ok(output::result(&output::json(&tidegate_render::scan::schema()))?),
            Command::Approve(arguments) => rollout::approve(&arguments, hub).await,
            Command::Promote(arguments) => promotion::promote(&arguments, hub).await,
            Command::Stages(arguments) => promotion::stages(&arguments, hub).await,
            Command::Pin(arguments) => promotion::pin(&arguments, hub).await,
            Command::Unpin(arguments) => promotion::unpin(&arguments, hub).await,
            Command::Rollback(arguments) => rollout::rollback(&arguments, hub).await,
            Command::Retry(arguments) => rollout::retry(&arguments, hub).await,
            Command::History(arguments) => rollout::history(&arguments, hub).await,
            Command::Audit(arguments) => audit::run(&arguments, hub).await,
            Command::Notify(command) => notify::run(&command, hub).await,
            Command::Status(arguments) => status::run(&arguments, &hubs).await,
            Command::Plan(arguments) => return plan::run(&arguments, hub).await,
            Command::Why(arguments) => why::run(&arguments, hub).await,
            Command::Diff(arguments) => return diff::run(&arguments, hub).await,
            Command::Wait(arguments) => return wait::run(&arguments, &hubs).await,
            Command::Pause(arguments) => pause::set_paused(&arguments, true, hub).await,
            Command::Resume(arguments) => pause::set_paused(&arguments, false, hub).await,
            Command::Sync(arguments) => sync::run(&arguments, hub).await,
            Command::Doctor(arguments) => return doctor::run(&arguments, hub).await,
            Command::Ui(arguments) => ui::run(&arguments, hub).await,
            Command::Import(arguments) => import::run(&arguments, hub).await,
            Command::Adoption(arguments) => return adoption::run(&arguments, hub).await,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Arguments::command(), "tidegate", &mut script);
                Ok(output::result(&String::from_utf8_lossy(&script))?)
            }
        }
        .map(|()| ExitCode::SUCCESS)
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = runtime.map_err(anyhow::Error::from).and_then(|runtime| runtime.block_on(run));
    result.unwrap_or_else(|error| exit::report(&error))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn every_help_has_an_example() {
        let mut commands = vec![super::Arguments::command()];
        commands[0].clone().debug_assert();
        while let Some(command) = commands.pop() {
            assert!(command.get_after_help().is_some_and(|help| help.to_string().contains("tidegate ")), "{command}");
            commands.extend(command.get_subcommands().cloned());
        }
    }
}
