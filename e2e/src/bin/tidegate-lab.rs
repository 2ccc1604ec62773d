//! Runs a command in a lab: `tidegate-lab a,b COMMAND…`. It gets a hub with the CRDs, these members and an empty
//! repository, and Tidegate's programs on its PATH. Nothing of Tidegate runs yet.

use std::process::ExitCode;

use anyhow::Context;
use tidegate_e2e::{Lab, program};

fn main() -> anyhow::Result<ExitCode> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [members, name, rest @ ..] = &arguments[..] else {
        anyhow::bail!(
            "usage: tidegate-lab MEMBER,… COMMAND…\nIt gets $KUBECONFIG for the hub, $LAB/MEMBER.kubeconfig, $GIT_URL, and a clone in $GIT_WORK."
        )
    };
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
