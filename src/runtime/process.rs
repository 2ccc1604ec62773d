//! The life of a daemon: logging, ports, leading, signals and the exit code.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use tidegate_model::error::describe;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use crate::leader::Candidate;
use crate::vitals::Vitals;

/// The flags that both daemons have.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Operation")]
#[group(id = "operation")]
pub struct Settings {
    /// Work only while holding a Lease, so that several replicas can run
    #[arg(long)]
    leader_elect: bool,
    /// How long a standby waits for a silent leader. The leader stops after two thirds of it
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = lease_duration)]
    lease_duration: Duration,
    /// The address to serve /healthz and /readyz on [default: none]
    #[arg(long, value_name = "ADDR")]
    probe_listen: Option<SocketAddr>,
    /// The address to serve /metrics on [default: none]
    #[arg(long, value_name = "ADDR")]
    metrics_listen: Option<SocketAddr>,
    /// The format of the log
    #[arg(long, default_value = "text")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

fn lease_duration(text: &str) -> Result<Duration, String> {
    let is_sane = |duration: &Duration| (3..=3600).contains(&duration.as_secs());
    Some(tidegate_model::base::syntax::duration(text)?).filter(is_sane).ok_or_else(|| "it must be from 3s to 1h".into())
}

pub struct Daemon {
    settings: Settings,
    pub vitals: Arc<Vitals>,
    candidate: tokio::sync::Mutex<Option<Candidate>>,
}

impl Daemon {
    /// Runs `work` until it fails or a signal asks to stop. Every step of a daemon is safe to interrupt.
    pub fn run(settings: Settings, work: impl AsyncFnOnce(&Self) -> anyhow::Result<()>) -> ExitCode {
        start_log(settings.log_format);
        let daemon = Self { settings, vitals: Arc::default(), candidate: Default::default() };
        let run = || {
            let runtime = tokio::runtime::Runtime::new()?;
            let result = runtime.block_on(daemon.until_signal(work));
            runtime.shutdown_background();
            result
        };
        match run() {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                tracing::error!("{}", describe(&*error));
                ExitCode::FAILURE
            }
        }
    }

    async fn until_signal(&self, work: impl AsyncFnOnce(&Self) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        self.vitals.serve_probes(self.settings.probe_listen).await?;
        self.vitals.serve_metrics(self.settings.metrics_listen).await?;
        tokio::select! {
            result = work(self) => return result,
            () = self.vitals.turn() => {}
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
        if let Some(candidate) = &*self.candidate.lock().await {
            candidate.resign().await;
        }
        Ok(())
    }

    /// Runs `work`, with --leader-elect only while this process holds the Lease. Losing it is an error.
    pub async fn lead(
        &self,
        client: &Client,
        (namespace, lease): (&str, &str),
        work: impl Future<Output = anyhow::Result<()>>,
    ) -> anyhow::Result<()> {
        if !self.settings.leader_elect {
            self.vitals.leading.set(1);
            return work.await;
        }
        let mut slot = self.candidate.lock().await;
        let candidate = slot.insert(Candidate::new(client, namespace, lease, self.settings.lease_duration));
        tracing::info!("standing for the Lease {namespace}/{lease}");
        let won = candidate.win().await;
        tracing::info!("leading");
        self.vitals.leading.set(1);
        tokio::select! {
            biased;
            lost = candidate.keep(won) => Err(lost),
            result = work => result,
        }
    }
}

fn start_log(format: LogFormat) {
    let filter = EnvFilter::try_from_default_env()
        .unwrap_or_else(|_| "warn,kube_client=off,kube_runtime=off,tidegate=info".into());
    let stderr = std::io::stderr;
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(stderr).with_target(false);
    match format {
        LogFormat::Text => log.with_ansi(stderr().is_terminal()).init(),
        LogFormat::Json => log.json().flatten_event(true).with_span_list(false).init(),
    }
}
