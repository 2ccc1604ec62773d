//! `tidegate ui`: serves the dashboard and its JSON, from one set of watches that all viewers share.
//!
//! | To find | Look in |
//! |---|---|
//! | Who a viewer is | `signin` |
//! | What they may see and do | `access` |
//! | The routes, and the actions | `api` |
//! | What keeps other sites out | `guard` |
//! | Whether what is shown is current | `follow` |
//! | The page | `assets` |

mod access;
mod api;
mod error;
mod follow;
mod guard;
mod shared;
mod signin;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Context;
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Router, middleware};
use include_dir::{Dir, include_dir};
use serde_json::json;
use shared::Shared;
use tidegate_model::base::secrets::mask_url;
use tidegate_runtime::connect;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::cli::hub::Hub;
use crate::cli::output::{self, ReportFormat};

static ASSETS: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/cli/ui/assets");

#[derive(clap::Args)]
pub struct Arguments {
    /// The address to listen on. With no --oidc-issuer it must be on loopback. Port 0 takes any free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9480", value_parser = address)]
    listen: SocketAddr,
    /// Show every namespace. With sign-in, each person sees those that RBAC lets them
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// With no sign-in: let the page approve, promote, pause and so on, as the user of the kubeconfig
    #[arg(long, conflicts_with = "issuer")]
    allow_actions: bool,
    #[command(flatten)]
    signin: signin::Settings,
    /// How to print the URL
    #[arg(short, long, default_value = "text")]
    output: ReportFormat,
}

fn address(text: &str) -> anyhow::Result<SocketAddr> {
    text.replace("localhost:", "127.0.0.1:").parse().context("write it like 127.0.0.1:9480")
}

pub async fn run(arguments: &Arguments, hub: &Hub) -> anyhow::Result<()> {
    let signin = signin::SignIn::new(&arguments.signin)?;
    let address = arguments.listen;
    if signin.is_none() && !address.ip().is_loopback() {
        let message = "with no sign-in the dashboard listens only on loopback; forward the port with ssh, or pass --oidc-issuer\n";
        clap::Error::raw(clap::error::ErrorKind::ValueValidation, message).exit();
    }
    let config = hub.connection.load_config()?;
    let listener = TcpListener::bind(address).await;
    let listener = listener.with_context(|| format!("cannot listen on {address}; pass another --listen"))?;
    let url = format!("http://{}/", listener.local_addr()?);
    let shared = Arc::new(Shared {
        namespace: (!arguments.all_namespaces && signin.is_none()).then(|| hub.namespace.clone()),
        context: if signin.is_some() {
            String::new()
        } else {
            mask_url(config.cluster_url.to_string().trim_end_matches('/'))
        },
        allows_actions: arguments.allow_actions || signin.is_some(),
        client: connect::client(config)?,
        connection: hub.connection.clone(),
        signin,
        csrf_token: signin::random_token(),
        view: Default::default(),
        health: Default::default(),
        reviews: Default::default(),
        answers: Default::default(),
    });
    let announce = || match arguments.output {
        ReportFormat::Json => output::result(&output::json(&json!({"url": url}))),
        ReportFormat::Text => output::result(&format!("{url}\n")),
    };
    let is_ready = shared.clone();
    let readiness =
        async move || if is_ready.health.borrow().is_read { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    let routes = Router::new()
        .nest("/api/v1", api::routes())
        .nest("/auth", signin::routes().with_state(shared.signin.clone()))
        .route("/healthz", get(async || "ok"))
        .route("/readyz", get(readiness))
        .fallback(get(asset))
        .layer(middleware::from_fn_with_state(shared.clone(), guard::guard))
        .with_state(shared.clone());
    // As a container's first process, it would otherwise ignore this signal.
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        ended = follow::follow(&shared, &hub.namespace, announce) => ended,
        ended = axum::serve(listener, routes) => Ok(ended?),
        _ = terminate.recv() => Ok(()),
    }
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
        || error::Failure::not_found("there is no such page").into_response(),
        |file| ([(header::CONTENT_TYPE, type_)], file.contents()).into_response(),
    )
}
