//! A client for the hub whose token can be replaced while it is in use, and the agent's heartbeat.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use http::header::AUTHORIZATION;
use http::{HeaderValue, StatusCode};
use http_body_util::{BodyStream, StreamBody};
use kube::runtime::watcher;
use kube::{Client, Config};
use parking_lot::Mutex;
use serde_json::Value;
use tidegate_model::receipt::Receipt;
use tidegate_runtime::connect;
use tidegate_runtime::hub::heartbeat::Heartbeat;
use tidegate_runtime::kubeconfig::Access;
use tokio::sync::Notify;

use super::error::HubError;

/// Each new watch costs as many bytes as several heartbeats. A revoked agent keeps its watch for this long at most.
const WATCH_SECONDS: u32 = 30 * 60;
/// The server sends a bookmark on a watch each minute. After this long with nothing, the watch is opened anew, in case a
/// proxy or a load balancer has lost the connection and still answers keepalive.
const LONGEST_SILENCE: Duration = Duration::from_secs(5 * 60);

pub struct HubConnection {
    pub client: Client,
    /// This cluster's namespace on the hub.
    pub namespace: String,
    /// The server and the namespace, without a token.
    endpoint: Access,
    config: Config,
    token: Arc<Mutex<String>>,
    /// Notified when the hub answers 401.
    pub(super) unauthorized: Arc<Notify>,
    /// Describes the credential that the member has stored, which may be older than the one in use.
    pub receipt: Mutex<Receipt>,
}

impl HubConnection {
    /// The token is added to each request as it is sent, so that renewing it breaks no watch.
    pub(super) async fn new(access: &Access, receipt: Receipt) -> Result<Self, HubError> {
        let mut config = access.config()?;
        config.auth_info = Default::default();
        config.default_namespace.clone_from(&access.namespace);
        let anonymous = connect::client(config.clone())?;
        bearer(&access.token)?;
        let token = Arc::new(Mutex::new(access.token.clone()));
        let unauthorized = Arc::new(Notify::new());
        let latest = token.clone();
        let notify = unauthorized.clone();
        let send = move |mut request: http::Request<_>| {
            request.headers_mut().extend(bearer(&latest.lock()).map(|value| (AUTHORIZATION, value)));
            let anonymous = anonymous.clone();
            let notify = notify.clone();
            async move {
                let response = anonymous.send(request).await?;
                if response.status() == StatusCode::UNAUTHORIZED {
                    notify.notify_one();
                }
                kube::Result::<_>::Ok(response.map(until_silent))
            }
        };
        let client = Client::new(tower::service_fn(send), &access.namespace);
        let endpoint = access.with_token(String::new());
        let receipt = Mutex::new(receipt);
        Ok(Self { client, namespace: access.namespace.clone(), endpoint, config, token, unauthorized, receipt })
    }

    /// Uses the token of `access` from now on. It must be for the same server and namespace.
    pub(super) fn replace_token(&self, access: &Access) -> Result<(), HubError> {
        if access.with_token(String::new()) != self.endpoint {
            return Err(HubError::IdentityChanged);
        }
        bearer(&access.token)?;
        self.token.lock().clone_from(&access.token);
        Ok(())
    }

    pub fn watch_config(&self) -> watcher::Config {
        watcher::Config::default().timeout(WATCH_SECONDS)
    }

    /// Renews this cluster's Lease for ever. `annotations` gives what the agent reports on it.
    pub async fn check_in(&self, interval: Duration, system_namespace: &str, annotations: impl Fn() -> Value) {
        let heartbeat = Heartbeat::new(self.client.clone(), &self.config, system_namespace, interval);
        heartbeat.run(|| self.token.lock().clone(), annotations).await;
    }
}

fn until_silent(body: kube::client::Body) -> impl hyper::body::Body<Data = hyper::body::Bytes, Error = kube::Error> {
    StreamBody::new(
        futures::stream::unfold(BodyStream::new(body), async |mut frames| {
            let frame = tokio::time::timeout(LONGEST_SILENCE, frames.next()).await.ok()??;
            Some((frame, frames))
        })
        .fuse(),
    )
}

fn bearer(token: &str) -> Result<HeaderValue, HubError> {
    let mut value = HeaderValue::try_from(format!("Bearer {token}")).map_err(connect::unusable)?;
    value.set_sensitive(true);
    Ok(value)
}
