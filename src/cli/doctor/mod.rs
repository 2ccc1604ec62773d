//! `tidegate doctor`: checks the installation on a hub or a member, and says what to mend. It changes nothing.

mod finding;
mod hub;
mod member;
mod rights;
mod server;

use std::process::ExitCode;

use anyhow::Context;
use finding::{Finding, Verdict};
use serde_json::json;
use tidegate_model::base::{names, syntax};
use tidegate_render::program;

use crate::cli::Hub;
use crate::cli::output::{self, ReportFormat};

#[derive(clap::Args)]
pub struct Arguments {
    /// Check the cluster as a hub [default: as what is installed on it]
    #[arg(long)]
    hub: bool,
    /// Check the cluster as a member
    #[arg(long)]
    member: bool,
    /// The agent's namespace on a member
    #[arg(long, value_name = "NAME", default_value = names::SYSTEM_NAMESPACE, value_parser = syntax::dns_label_flag)]
    system_namespace: String,
    /// The format
    #[arg(short, long, default_value = "text")]
    output: ReportFormat,
}

pub async fn run(arguments: &Arguments, target: &Hub) -> anyhow::Result<ExitCode> {
    let config = target.connection.load_config()?;
    let client = target.connection.client().await?;
    let about =
        server::About::read(&client).await.context("cannot reach the cluster; check --kubeconfig and --context")?;
    let is_told = arguments.hub || arguments.member;
    let is_hub = if is_told { arguments.hub } else { hub::is_installed(&client).await };
    let is_member =
        if is_told { arguments.member } else { member::is_installed(&client, &arguments.system_namespace).await };

    let mut findings = vec![about.version(), server::clock("this machine", "the cluster", about.ahead_by), programs()];
    if is_hub {
        findings.extend(hub::check(&client, &config, &target.namespace).await);
    }
    if is_member {
        findings.extend(member::check(&client, &about, &arguments.system_namespace).await);
    }
    if !is_hub && !is_member {
        let mend = "check --kubeconfig and --context, or pass --hub or --member to see what is missing";
        findings.push(Finding::failed("Installation", format!("found neither a hub nor an agent; {mend}")));
    }
    output::result(&match arguments.output {
        ReportFormat::Json => output::json(&json!({"checks": findings})),
        ReportFormat::Text => {
            let row = |it: &Finding| [it.check.into(), format!("{:?}", it.result), it.message.clone()];
            output::table(["CHECK", "RESULT", "MESSAGE"], findings.iter().map(row))
        }
    })?;
    Ok(if findings.iter().any(|it| it.result == Verdict::Failed) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// The image has both. On any other machine, only `render`, `check` and `plan` need them.
fn programs() -> Finding {
    match program::find_helm().and(program::find("kustomize")) {
        Ok(_) => Finding::ok("Programs", "this machine has helm and kustomize"),
        Err(error) => {
            Finding::warning("Programs", format!("charts or kustomizations cannot be rendered here: {error}"))
        }
    }
}
