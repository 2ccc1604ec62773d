//! The HTTP server for webhooks. Anyone may call it, so connections, memory, work and time are all bounded.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::{Method, Request, StatusCode};
use axum::response::IntoResponse;
use futures::StreamExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tidegate_model::Diagnostic;
use tidegate_runtime::probes;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::provider::Provider;
use super::receiver::{Call, Receiver};
use crate::hub::Hub;

const BODY_BYTES: usize = 25 << 20;
/// The limit for all bodies together. Counted as they arrive, so that a caller who sends nothing holds none of it.
const HELD_BYTES: usize = 4 * BODY_BYTES;
const CONNECTIONS: usize = 256;
/// The calls that are checked at once. Each check reads Secrets from the hub.
const CHECKS: usize = 4;
const HEADER_TIME: Duration = Duration::from_secs(10);
const CALL_TIME: Duration = Duration::from_secs(30);
/// A refusal takes this long, so that its timing does not reveal whether a GitRepo follows the repository.
const REFUSAL_TIME: Duration = Duration::from_millis(500);

type Reply = (StatusCode, &'static str);

const TOO_LARGE: Reply = (StatusCode::PAYLOAD_TOO_LARGE, "the body is past the limit of 25 MiB\n");
const BUSY: Reply = (StatusCode::SERVICE_UNAVAILABLE, "try again later\n");

struct Server {
    receiver: Receiver,
    bytes: Semaphore,
    checks: Semaphore,
}

pub async fn listen(address: Option<SocketAddr>) -> Result<Option<TcpListener>, Diagnostic> {
    probes::listen(address, "--webhook-listen").await
}

pub async fn serve(hub: &Arc<Hub>, listener: Option<TcpListener>) {
    let Some(listener) = listener else { return };
    let receiver = Receiver::new(hub.clone());
    let server = Arc::new(Server { receiver, bytes: Semaphore::new(HELD_BYTES), checks: Semaphore::new(CHECKS) });
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < CONNECTIONS => match accepted {
                Ok((stream, _)) => drop(connections.spawn(timeout(CALL_TIME, server.clone().serve_connection(stream)))),
                Err(error) => {
                    tracing::warn!("cannot accept a webhook: {error}");
                    sleep(Duration::from_secs(1)).await;
                }
            },
        }
    }
}

impl Server {
    async fn serve_connection(self: Arc<Self>, stream: TcpStream) {
        let service = service_fn(|request| async {
            Ok::<_, Infallible>(self.answer(request).await.map(|()| (StatusCode::OK, "accepted\n")).into_response())
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIME).keep_alive(false).max_buf_size(64 << 10);
        // A call is finished even if its caller hangs up, so that its work stays within the bounds.
        let _ = http.half_close(true).serve_connection(TokioIo::new(stream), service).await;
    }

    async fn answer(&self, request: Request<Incoming>) -> Result<(), Reply> {
        let (head, body) = request.into_parts();
        // The load balancer of GKE's Ingress sends nothing to a backend that fails this.
        if matches!(head.method, Method::GET | Method::HEAD) && head.uri.path() == "/" {
            return Err((StatusCode::OK, "ok\n"));
        }
        if head.method != Method::POST {
            return Err((StatusCode::METHOD_NOT_ALLOWED, "webhooks are sent with POST\n"));
        }
        let provider = Provider::of(&head.headers).ok_or((StatusCode::BAD_REQUEST, "no known git host sent this\n"))?;
        if body.size_hint().lower() > BODY_BYTES as u64 {
            return Err(TOO_LARGE);
        }
        let mut chunks = Body::new(body).into_data_stream();
        let mut body = Vec::new();
        let mut held = self.bytes.try_acquire_many(0).map_err(|_| BUSY)?;
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| (StatusCode::BAD_REQUEST, "the body broke off\n"))?;
            let bytes = u32::try_from(chunk.len()).ok().filter(|_| body.len() + chunk.len() <= BODY_BYTES);
            held.merge(self.bytes.try_acquire_many(bytes.ok_or(TOO_LARGE)?).map_err(|_| BUSY)?);
            body.extend_from_slice(&chunk);
        }

        let check = self.checks.acquire().await.map_err(|_| BUSY)?;
        let start = Instant::now();
        if self.receiver.receive(Arc::new(Call { provider, headers: head.headers, body })).await.map_err(|_| BUSY)? {
            return Ok(());
        }
        drop(check);
        drop(held);
        sleep_until(start + REFUSAL_TIME).await;
        Err((StatusCode::UNAUTHORIZED, "not authenticated\n"))
    }
}
