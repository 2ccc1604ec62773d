//! Runs a command in a lab.

use std::process::ExitCode;

use anyhow::Context;
use clap::Parser;
use tidegate_e2e::{Lab, program};

/// Runs a command with a hub that has the CRDs, some members, an empty repository, and Tidegate's programs on its PATH.
///
/// Nothing of Tidegate runs yet. The command gets $KUBECONFIG for the hub, $LAB/MEMBER.kubeconfig for each member,
/// $GIT_URL, and a clone in $GIT_WORK. The lab ends with the command.
#[derive(Parser)]
#[command(name = "tidegate-lab")]
struct Arguments {
    /// The names of the members, such as a,b.
    members: String,
    /// The command and its arguments.
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    command: Vec<String>,
}

fn main() -> anyhow::Result<ExitCode> {
    let Arguments { members, command } = Arguments::parse();
    let (name, rest) = command.split_first().context("give a command")?;
    let lab = Lab::start(&members.split(',').filter(|member| !member.is_empty()).collect::<Vec<_>>())?;
    let repository = lab.git.create("repository")?;
    let own = program("tidegate")?;
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths(own.parent().map(Into::into).into_iter().chain(std::env::split_paths(&inherited)))?;
    let mut command = lab.hub.command(name.into());
    command.args(rest).env("PATH", path).env("LAB", lab.folder());
    let status = command.env("GIT_URL", &repository.url).env("GIT_WORK", &repository.folder).status();
    Ok(if status.with_context(|| format!("cannot run {name}"))?.success() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
