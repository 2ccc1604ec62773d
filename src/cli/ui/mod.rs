//! `tidegate ui`: serves the dashboard and its JSON on loopback, from watches with the user's own rights.

mod api;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use api::{Shared, Update};
use axum::Router;
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, Uri, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use include_dir::{Dir, include_dir};
use k8s_openapi::jiff::Timestamp;
use serde_json::json;
use tidegate_model::base::secrets::mask_url;
use tidegate_runtime::connect;
use tidegate_view::View;
use tidegate_view::load::{Touch, Watches};
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::cli::hub::Hub;
use crate::cli::output::{self, ReportFormat};

static ASSETS: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/cli/ui/assets");
const REFRESH_INTERVAL: Duration = Duration::from_millis(500);
/// Windows open and close with no write to the hub, so every Bundle is also planned again this often.
const REPLAN_INTERVAL: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Arguments {
    /// The address to listen on, which must be on loopback. Port 0 takes any free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9480", value_parser = loopback)]
    listen: SocketAddr,
    /// Show every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// How to print the URL
    #[arg(short, long, default_value = "text")]
    output: ReportFormat,
}

fn loopback(text: &str) -> anyhow::Result<SocketAddr> {
    let address: SocketAddr =
        text.replace("localhost:", "127.0.0.1:").parse().context("write it like 127.0.0.1:9480")?;
    ensure!(
        address.ip().is_loopback(),
        "the dashboard has no login, so it listens only on loopback; forward the port with ssh"
    );
    Ok(address)
}

pub async fn run(arguments: &Arguments, hub: &Hub) -> anyhow::Result<()> {
    let config = hub.connection.load_config()?;
    let address = arguments.listen;
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; pass another --listen"))?;
    let address = listener.local_addr()?;
    let context = mask_url(config.cluster_url.to_string().trim_end_matches('/'));
    let shared = Arc::new(Shared {
        view: View::default(),
        namespace: (!arguments.all_namespaces).then(|| hub.namespace.clone()),
        updates: watch::Sender::new(Update { version: 0, live: false, context }),
    });
    let view = &shared.view;
    let client = connect::client(config)?;
    let notify = |touch| view.touch(touch);
    let follow =
        Watches::open(&client, &hub.namespace, Some(""), &view.caches, &notify).await?.follow(async |is_live| {
            let mut replanned_at = tokio::time::Instant::now();
            view.touch(Touch::EveryBundle);
            loop {
                let own = shared.clone();
                let live = is_live();
                let has_changed = tokio::task::spawn_blocking(move || own.view.refresh(Timestamp::now())).await?;
                let is_first = shared.updates.borrow().version == 0;
                shared.updates.send_if_modified(|updates| {
                    updates.version += u64::from(has_changed);
                    std::mem::replace(&mut updates.live, live) != live || has_changed
                });
                if is_first {
                    let url = format!("http://{address}/");
                    output::result(&if arguments.output == ReportFormat::Json {
                        output::json(&json!({"url": url}))
                    } else {
                        url + "\n"
                    })?;
                }
                if replanned_at.elapsed() > REPLAN_INTERVAL {
                    replanned_at = tokio::time::Instant::now();
                    view.touch(Touch::EveryBundle);
                }
                tokio::time::sleep(REFRESH_INTERVAL).await;
            }
        });
    let routes = Router::new().nest("/api/v1", api::routes()).fallback(axum::routing::get(asset));
    let routes = routes.layer(middleware::from_fn(guard)).with_state(shared.clone());
    tokio::select! {
        ended = follow => ended,
        ended = axum::serve(listener, routes) => Ok(ended?),
    }
}

/// A page elsewhere can point its own name at loopback, and would then read the hub with the user's rights.
async fn guard(request: Request, next: Next) -> Response {
    let host = request
        .headers()
        .get(header::HOST)
        .and_then(|host| host.to_str().ok()?.parse::<axum::http::uri::Authority>().ok());
    let is_local = |host: &str| {
        host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
    };
    let mut response = match host.is_some_and(|host| !host.as_str().contains('@') && is_local(host.host())) {
        true => next.run(request).await,
        false => (StatusCode::FORBIDDEN, "open the dashboard as localhost or 127.0.0.1\n").into_response(),
    };
    response.headers_mut().extend(
        [
            (header::CONTENT_SECURITY_POLICY, "default-src 'self'; frame-ancestors 'none'; base-uri 'none'"),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CACHE_CONTROL, "no-store"),
        ]
        .map(|(name, value)| (name, HeaderValue::from_static(value))),
    );
    response
}

async fn asset(uri: Uri) -> Response {
    let name = Some(uri.path().trim_start_matches('/')).filter(|name| !name.is_empty()).unwrap_or("index.html");
    let type_ = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    ASSETS.get_file(name).map_or_else(
        || api::not_found("there is no such page").into_response(),
        |file| ([(header::CONTENT_TYPE, type_)], file.contents()).into_response(),
    )
}
