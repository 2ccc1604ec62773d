//! What a daemon tells the kubelet and Prometheus of itself.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use parking_lot::Mutex;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::time::{Instant, sleep};

/// A main loop that has not turned for this long is stuck.
const STUCK: Duration = Duration::from_secs(60);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub struct Vitals {
    pub metrics: Mutex<Registry>,
    pub(super) leading: Gauge,
    /// What keeps the daemon from doing its work.
    readiness: Mutex<Result<(), String>>,
    turned: Mutex<Instant>,
}

impl Default for Vitals {
    fn default() -> Self {
        let (mut metrics, leading) = (Registry::default(), Gauge::default());
        metrics.register("tidegate_build", "The version", Info::new(vec![("version", env!("CARGO_PKG_VERSION"))]));
        metrics.register("tidegate_leading", "1 while this process does the work, 0 on a standby", leading.clone());
        Self {
            metrics: Mutex::new(metrics),
            leading,
            readiness: Mutex::new(Err("starting".into())),
            turned: Mutex::new(Instant::now()),
        }
    }
}

impl Vitals {
    pub fn set_readiness(&self, readiness: Result<(), String>) {
        *self.readiness.lock() = readiness;
    }

    pub fn is_leading(&self) -> bool {
        self.leading.get() == 1
    }

    /// Must be polled by the task that runs the daemon's watches and queues, so that it stops when they do.
    pub(super) async fn turn(&self) {
        loop {
            *self.turned.lock() = Instant::now();
            sleep(STUCK / 6).await;
        }
    }

    pub(super) async fn serve_probes(self: &Arc<Self>, address: Option<SocketAddr>) -> anyhow::Result<()> {
        let live = async |State(vitals): State<Arc<Self>>| {
            verdict((vitals.turned.lock().elapsed() < STUCK).then_some(()).ok_or("the main loop is stuck".into()))
        };
        let ready = async |State(vitals): State<Arc<Self>>| verdict(vitals.readiness.lock().clone());
        self.serve(address, "--probe-listen", Router::new().route("/healthz", get(live)).route("/readyz", get(ready)))
            .await
    }

    pub(super) async fn serve_metrics(self: &Arc<Self>, address: Option<SocketAddr>) -> anyhow::Result<()> {
        let metrics = async |State(vitals): State<Arc<Self>>| {
            let mut text = String::new();
            tokio::task::block_in_place(|| prometheus_client::encoding::text::encode(&mut text, &vitals.metrics.lock()))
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
    ) -> anyhow::Result<()> {
        if let Some(address) = address {
            let listener = TcpListener::bind(address).await;
            let listener = listener.with_context(|| format!("cannot listen on {address}; pass another {flag}"))?;
            tokio::spawn(axum::serve(listener, routes.with_state(self.clone())).into_future());
        }
        Ok(())
    }
}

fn verdict(result: Result<(), String>) -> impl IntoResponse {
    result.map(|()| "ok\n").map_err(|cause| (StatusCode::SERVICE_UNAVAILABLE, cause + "\n"))
}
