//! What the controller and the agent do alike as processes: logging, ports, leader election, signals and the exit code.

use std::error::Error;
use std::io::IsTerminal;
use std::net::SocketAddr;
use std::ops::Deref;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use tidegate_model::base::syntax;
use tidegate_model::{BoxError, Diagnostic, Key, describe};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use crate::leader::Candidate;
pub use crate::leader::LeaseLost;
use crate::probes::Probes;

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

fn lease_duration(text: &str) -> Result<Duration, Diagnostic> {
    let duration = syntax::duration(text)?;
    if (3..=3600).contains(&duration.as_secs()) { Ok(duration) } else { Err("it must be from 3s to 1h".into()) }
}

pub struct Daemon {
    settings: Settings,
    pub probes: Arc<Probes>,
    candidate: tokio::sync::Mutex<Option<Candidate>>,
}

impl Daemon {
    /// Runs `work` until it fails or a signal asks to stop. Every step of a daemon is safe to interrupt.
    /// `work` fails with any boxed error, such as [`BoxError`].
    pub fn run<E>(settings: Settings, work: impl AsyncFnOnce(&Self) -> Result<(), E>) -> ExitCode
    where
        E: Deref<Target = dyn Error + Send + Sync>,
    {
        share_one_heap();
        start_log(settings.log_format);
        let daemon = Self { settings, probes: Arc::default(), candidate: Default::default() };
        let work = async { work(&daemon).await.map_or_else(|error| fail(&*error), |()| ExitCode::SUCCESS) };
        let runtime = match tokio::runtime::Runtime::new() {
            Ok(runtime) => runtime,
            Err(error) => return fail(&error),
        };
        let result = runtime.block_on(daemon.until_signal(work));
        runtime.shutdown_background();
        result.unwrap_or_else(|error| fail(&*error))
    }

    async fn until_signal(&self, work: impl Future<Output = ExitCode>) -> Result<ExitCode, BoxError> {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        self.probes.serve_probes(self.settings.probe_listen).await?;
        self.probes.serve_metrics(self.settings.metrics_listen).await?;
        tokio::select! {
            code = work => return Ok(code),
            () = self.probes.prove_liveness() => {}
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
        if let Some(candidate) = &*self.candidate.lock().await {
            candidate.release().await;
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Runs `work`, with --leader-elect only while this process holds the Lease. Losing it is an error.
    pub async fn as_leader<E: From<LeaseLost>>(
        &self,
        client: &Client,
        lease: &Key,
        work: impl Future<Output = Result<(), E>>,
    ) -> Result<(), E> {
        if !self.settings.leader_elect {
            self.probes.leading.set(1);
            return work.await;
        }
        let mut slot = self.candidate.lock().await;
        let candidate =
            slot.insert(Candidate::new(client, &lease.namespace, &lease.name, self.settings.lease_duration));
        tracing::info!("standing for the Lease {lease}");
        let acquired_at = candidate.acquire().await;
        tracing::info!("leading");
        self.probes.leading.set(1);
        tokio::select! {
            biased;
            lost = candidate.renew_until_lost(acquired_at) => Err(lost.into()),
            result = work => result,
        }
    }
}

/// glibc gives each thread a heap of its own, and what one frees no other can use. The caches are replaced from many
/// threads, so that would take half as much memory again.
#[cfg_attr(target_env = "gnu", expect(unsafe_code, reason = "it is a setting of the C library"))]
fn share_one_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes two numbers, and no other thread exists yet.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

fn fail(error: &(dyn Error + 'static)) -> ExitCode {
    tracing::error!("{}", describe(error));
    ExitCode::FAILURE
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
