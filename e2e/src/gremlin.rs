//! A proxy before an API server that can refuse calls, lose their answers and expire watches. It speaks plain HTTP.

use std::path::Path;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use http::StatusCode;
use serde_json::json;
use tidegate_runtime::connect;
use tokio::sync::{Notify, watch};

use crate::{Cluster, RUNTIME, Relay, free_port};

pub struct Gremlin {
    /// Before the proxy.
    pub relay: Relay,
    shared: Arc<Shared>,
    task: tokio::task::AbortHandle,
}

struct Shared {
    server: kube::Client,
    /// The status with which half of the calls fail.
    failure: watch::Sender<Option<StatusCode>>,
    expiry: Notify,
}

impl Gremlin {
    pub fn before(cluster: &Cluster) -> anyhow::Result<Self> {
        let mut config = cluster.config()?;
        let port = free_port()?;
        config.auth_info = Default::default();
        config.default_retry = false;
        let server = RUNTIME.block_on(async { connect::client(config) })?;
        let shared = Arc::new(Shared { server, failure: watch::Sender::new(None), expiry: Notify::new() });
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind(("127.0.0.1", port)))?;
        let serve = axum::serve(listener, axum::Router::new().fallback(pass_on).with_state(shared.clone()));
        Ok(Self {
            relay: Relay::through(cluster, port)?,
            shared,
            task: RUNTIME.spawn(serve.into_future()).abort_handle(),
        })
    }

    /// Copies a kubeconfig, so that it goes through here.
    pub fn reroute(&self, from: &Path, to: &Path) -> anyhow::Result<()> {
        self.relay.reroute(from, to)?;
        Ok(std::fs::write(to, std::fs::read_to_string(to)?.replace("https://", "http://"))?)
    }

    pub fn fail_with(&self, status: Option<StatusCode>) {
        self.shared.failure.send_replace(status);
    }

    pub fn expire_watches(&self) {
        self.shared.expiry.notify_waiters();
    }
}

impl Drop for Gremlin {
    fn drop(&mut self) {
        self.task.abort();
    }
}

fn status(code: StatusCode) -> serde_json::Value {
    json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code.as_u16(), "message": "an injected fault"})
}

async fn pass_on(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let refusal = |code| (code, [("retry-after", "1")], status(code).to_string()).into_response();
    let failure = shared.failure.borrow().filter(|_| rand::random());
    // A server that answers 500 may have done the write all the same.
    if let Some(code) = failure.filter(|code| code.is_client_error() || rand::random()) {
        return refusal(code);
    }
    let (mut head, body) = request.into_parts();
    let is_watch = head.uri.query().is_some_and(|query| query.contains("watch=true"));
    head.headers.remove("host");
    let Ok(body) = axum::body::to_bytes(body, usize::MAX).await else { return refusal(StatusCode::BAD_REQUEST) };
    let answer = match (shared.server.send(http::Request::from_parts(head, body.into())).await, failure) {
        (Ok(answer), None) => answer.map(Body::new),
        (_, failure) => return refusal(failure.unwrap_or(StatusCode::BAD_GATEWAY)),
    };
    if !is_watch {
        return answer;
    }
    answer.map(|events| {
        let until_expiry = futures::stream::unfold(Some(events.into_data_stream()), move |events| {
            let shared = shared.clone();
            async move {
                let mut events = events?;
                tokio::select! {
                    event = events.next() => Some((event?, Some(events))),
                    () = shared.expiry.notified() => {
                        let expired = json!({"type": "ERROR", "object": status(StatusCode::GONE)});
                        Some((Ok(Bytes::from(format!("{expired}\n"))), None))
                    }
                }
            }
        });
        Body::from_stream(until_expiry)
    })
}
