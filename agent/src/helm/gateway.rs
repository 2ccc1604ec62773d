//! Gives Helm its way to the member. For a confined tenant that is a relay, which passes on only what stays within the
//! tenant's namespaces.
//!
//! Helm has no setting that limits `lookup`, and a template can build the call at run time, so only its requests tell.

use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER, USER_AGENT};
use http::{Method, StatusCode};
use kube::Client;
use serde_json::json;
use tidegate_model::base::limits;
use tidegate_model::{BoxError, describe};
use tidegate_plan::member::{Confinement, DeployError, Result};
use tidegate_render::helm::Helm;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use super::command::write_kubeconfig;
use crate::member::Objects;

/// Helm's kubeconfig works until this is dropped.
pub struct Gateway(Option<JoinHandle<std::io::Result<()>>>);

struct Relay {
    client: Client,
    confinement: Confinement,
    /// Starts each path, so that no other process on this machine can use the relay. Helm sends no token without TLS.
    secret_prefix: String,
}

impl Gateway {
    /// Writes the kubeconfig with which Helm acts as `identity`.
    pub async fn open(helm: &Helm, identity: &Objects, confinement: Option<&Confinement>) -> Result<Self> {
        let Some(confinement) = confinement.cloned() else {
            return write_kubeconfig(helm, &identity.config).map(|()| Self(None));
        };
        let failed = |error| DeployError::Member(format!("cannot listen on loopback for Helm: {error}"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(failed)?;
        let secret_prefix = format!("/{:032x}", rand::random::<u128>());
        let url = format!("http://{}{secret_prefix}", listener.local_addr().map_err(failed)?);
        let url = url.parse().map_err(|error| failed(std::io::Error::other(error)))?;
        write_kubeconfig(helm, &kube::Config::new(url))?;
        let relay = Arc::new(Relay { client: identity.client.clone(), confinement, secret_prefix });
        let routes = Router::new().fallback(answer).with_state(relay);
        Ok(Self(Some(tokio::spawn(axum::serve(listener, routes).into_future()))))
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.0.iter().for_each(JoinHandle::abort);
    }
}

async fn answer(State(relay): State<Arc<Relay>>, request: Request) -> Response {
    let target = request.uri().path_and_query().and_then(|all| all.as_str().strip_prefix(&relay.secret_prefix));
    let Some(target) = target.filter(|target| target.starts_with('/')).map(String::from) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let path = target.split('?').next().unwrap_or_default();
    if !relay.confinement.allows_request(request.method() == Method::GET, path) {
        let message = format!("{path} is outside the namespaces to which a GitRepoRestriction confines the bundle");
        return failure(StatusCode::FORBIDDEN, "Forbidden", &message);
    }
    let passed = pass_on(&relay.client, &target, request).await;
    passed.unwrap_or_else(|error| failure(StatusCode::SERVICE_UNAVAILABLE, "ServiceUnavailable", &describe(&*error)))
}

/// Only the listed headers pass, so the identity is always the client's own.
async fn pass_on(client: &Client, target: &str, request: Request) -> Result<Response, BoxError> {
    let (head, body) = request.into_parts();
    let mut outgoing = http::Request::builder().method(head.method).uri(target);
    for (name, value) in head.headers.iter().filter(|(name, _)| [ACCEPT, CONTENT_TYPE, USER_AGENT].contains(name)) {
        outgoing = outgoing.header(name, value);
    }
    let body = axum::body::to_bytes(body, limits::PAYLOAD_BYTES).await?;
    let (head, body) = client.send(outgoing.body(body.into())?).await?.into_parts();
    let mut response = Response::builder().status(head.status);
    for (name, value) in head.headers.iter().filter(|(name, _)| [CONTENT_TYPE, RETRY_AFTER].contains(name)) {
        response = response.header(name, value);
    }
    Ok(response.body(Body::new(body))?)
}

/// A refusal as the API server writes one.
fn failure(code: StatusCode, reason: &str, message: &str) -> Response {
    let status = json!({
        "apiVersion": "v1",
        "kind": "Status",
        "status": "Failure",
        "code": code.as_u16(),
        "reason": reason,
        "message": message,
    });
    (code, [(CONTENT_TYPE, "application/json")], status.to_string()).into_response()
}
