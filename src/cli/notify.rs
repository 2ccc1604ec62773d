//! `tidegate notify test`: has the controller send a test to a Notifier's receiver.
//!
//! The controller sends it, since only that shows whether the hub has a way there.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::Patch;
use serde_json::json;
use tidegate_api::{Notifier, labels};
use tidegate_model::base::syntax;
use tidegate_runtime::connect::found;
use tidegate_runtime::write;

use crate::cli::Hub;
use crate::cli::output::{self, ReportFormat};

/// The controller may be waiting for the receiver already.
const PATIENCE: Duration = Duration::from_secs(45);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Send a test message, or post a commit status again. Exits with 1 if the receiver does not take it
    #[command(after_help = "Example:\n  tidegate notify test ops")]
    Test {
        /// The Notifier
        #[arg(value_parser = syntax::short_name_flag)]
        name: String,
        /// The format
        #[arg(short, long, default_value = "text")]
        output: ReportFormat,
    },
}

pub async fn run(Command::Test { name, output }: &Command, hub: &Hub) -> anyhow::Result<()> {
    let api = Api::<Notifier>::namespaced(hub.connection.client().await?, &hub.namespace);
    let test = Timestamp::now().to_string();
    let patch = Patch::Merge(json!({"metadata": {"annotations": {labels::TEST: test}}}));
    let patched = found(api.patch_metadata(name, &write::patch_params(), &patch).await)?;
    patched.with_context(|| format!("{} has no Notifier {name}; `kubectl get notifiers` lists them", hub.namespace))?;
    let start = Instant::now();
    let status = loop {
        if let Some(status) = api.get(name).await?.status.filter(|status| status.tested == test) {
            break status;
        }
        ensure!(start.elapsed() < PATIENCE, "the controller has not answered; check that it runs");
        tokio::time::sleep(Duration::from_millis(100)).await;
    };
    ensure!(status.test_error.is_empty(), "the Notifier {name} cannot deliver: {}", status.test_error);
    Ok(output::result(&match output {
        ReportFormat::Text => format!("The receiver of {name} has taken the test.\n"),
        ReportFormat::Json => output::json(&json!({"name": name, "delivered": true})),
    })?)
}
