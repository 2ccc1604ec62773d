//! Serves a daemon's liveness and readiness probes, and its Prometheus metrics.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::routing::get;
use parking_lot::Mutex;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;
use tidegate_model::Diagnostic;
use tokio::net::TcpListener;
use tokio::time::{Instant, sleep};

/// A main loop that has not been polled for this long is stuck.
const STUCK: Duration = Duration::from_secs(60);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub struct Probes {
    pub metrics: Mutex<Registry>,
    pub(super) leading: Gauge,
    /// Why the daemon is not ready, or `None` if it is.
    not_ready: Mutex<Option<String>>,
    last_polled: Mutex<Instant>,
}

impl Default for Probes {
    fn default() -> Self {
        let mut metrics = Registry::default();
        let leading = Gauge::default();
        metrics.register("tidegate_build", "The version", Info::new(vec![("version", env!("CARGO_PKG_VERSION"))]));
        metrics.register("tidegate_leading", "1 while this process does the work, 0 on a standby", leading.clone());
        Self {
            metrics: Mutex::new(metrics),
            leading,
            not_ready: Mutex::new(Some("starting".into())),
            last_polled: Mutex::new(Instant::now()),
        }
    }
}

impl Probes {
    pub fn set_ready(&self) {
        *self.not_ready.lock() = None;
    }

    /// `/readyz` shows the reason.
    pub fn set_not_ready(&self, reason: &str) {
        *self.not_ready.lock() = Some(reason.into());
    }

    pub fn is_leading(&self) -> bool {
        self.leading.get() == 1
    }

    /// Must be polled by the task that runs the daemon's watches and queues, so that it stops when they do.
    pub(super) async fn prove_liveness(&self) {
        loop {
            *self.last_polled.lock() = Instant::now();
            sleep(STUCK / 6).await;
        }
    }

    pub(super) async fn serve_probes(self: &Arc<Self>, address: Option<SocketAddr>) -> Result<(), Diagnostic> {
        let live = async |State(probes): State<Arc<Self>>| {
            let is_stuck = probes.last_polled.lock().elapsed() >= STUCK;
            probe_response(is_stuck.then_some("the main loop is stuck"))
        };
        let ready = async |State(probes): State<Arc<Self>>| probe_response(probes.not_ready.lock().as_deref());
        self.serve(address, "--probe-listen", Router::new().route("/healthz", get(live)).route("/readyz", get(ready)))
            .await
    }

    pub(super) async fn serve_metrics(self: &Arc<Self>, address: Option<SocketAddr>) -> Result<(), Diagnostic> {
        let metrics = async |State(probes): State<Arc<Self>>| {
            let mut text = String::new();
            tokio::task::block_in_place(|| prometheus_client::encoding::text::encode(&mut text, &probes.metrics.lock()))
                .map(|()| ([(header::CONTENT_TYPE, OPEN_METRICS)], text))
                .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
        };
        self.serve(address, "--metrics-listen", Router::new().route("/metrics", get(metrics))).await
    }

    async fn serve(
        self: &Arc<Self>,
        address: Option<SocketAddr>,
        flag: &str,
        routes: Router<Arc<Self>>,
    ) -> Result<(), Diagnostic> {
        if let Some(listener) = listen(address, flag).await? {
            tokio::spawn(axum::serve(listener, routes.with_state(self.clone())).into_future());
        }
        Ok(())
    }
}

/// Binds the address that `flag` gave, if it gave one.
pub async fn listen(address: Option<SocketAddr>, flag: &str) -> Result<Option<TcpListener>, Diagnostic> {
    let Some(address) = address else { return Ok(None) };
    let failed = |error| format!("cannot listen on {address}; pass another {flag}: {error}");
    // `[::]` takes both families, and cannot be bound on a node whose kernel has IPv6 turned off.
    let ipv4 = (address.ip() == Ipv6Addr::UNSPECIFIED).then(|| (Ipv4Addr::UNSPECIFIED, address.port()).into());
    let addresses: Vec<SocketAddr> = [address].into_iter().chain(ipv4).collect();
    Ok(Some(TcpListener::bind(&addresses[..]).await.map_err(failed)?))
}

fn probe_response(problem: Option<&str>) -> (StatusCode, String) {
    match problem {
        Some(problem) => (StatusCode::SERVICE_UNAVAILABLE, format!("{problem}\n")),
        None => (StatusCode::OK, "ok\n".into()),
    }
}
