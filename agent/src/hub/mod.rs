//! The agent's way to the hub: a client whose token is renewed under it, and the heartbeat.

pub mod bootstrap;
mod credential;
mod keeper;

use std::sync::Arc;
use std::time::Duration;

use http::header::AUTHORIZATION;
use http::{HeaderValue, StatusCode};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
pub use keeper::Keeper;
use kube::api::Patch;
use kube::core::PartialObjectMeta;
use kube::{Api, Client};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tidegate_model::base::names;
use tidegate_model::error::describe;
use tidegate_runtime::kubeconfig::Access;
use tidegate_runtime::{Backoff, connect, write};
use tokio::sync::Notify;

pub struct Link {
    pub client: Client,
    /// This cluster's namespace on the hub.
    pub namespace: String,
    /// The server and that namespace.
    place: Access,
    token: Arc<Mutex<HeaderValue>>,
    /// Told when the hub does not accept the token.
    refused: Arc<Notify>,
}

impl Link {
    /// The token goes into each request as it leaves, so that renewing it breaks no watch.
    async fn new(access: &Access) -> anyhow::Result<Self> {
        let mut config = access.config().await?;
        config.auth_info = Default::default();
        let (token, refused) = (Arc::new(Mutex::new(bearer(&access.token)?)), Arc::new(Notify::new()));
        let (server, current, tell) = (connect::client(config)?, token.clone(), refused.clone());
        let send = move |mut request: http::Request<_>| {
            request.headers_mut().insert(AUTHORIZATION, current.lock().clone());
            let (server, tell) = (server.clone(), tell.clone());
            async move {
                let response = server.send(request).await?;
                if response.status() == StatusCode::UNAUTHORIZED {
                    tell.notify_one();
                }
                kube::Result::<_>::Ok(response)
            }
        };
        let client = Client::new(tower::service_fn(send), &access.namespace);
        Ok(Self {
            client,
            namespace: access.namespace.clone(),
            place: access.with_token(String::new()),
            token,
            refused,
        })
    }

    /// Renews this cluster's Lease for ever, with one blind patch a beat. A change to its annotations, which `notes`
    /// gives, brings the next beat forward.
    pub async fn check_in(&self, interval: Duration, home: &str, notes: impl Fn() -> Value) {
        let leases = Api::<PartialObjectMeta<Lease>>::namespaced(self.client.clone(), &self.namespace);
        let lasts = i32::try_from(interval.as_secs().max(1) * 3).unwrap_or(i32::MAX);
        let mut backoff = Backoff::default();
        loop {
            let told = notes();
            let beat = json!({"metadata": {"annotations": told}, "spec": {"holderIdentity": home, "leaseDurationSeconds": lasts, "renewTime": MicroTime(Timestamp::now())}});
            let pause = match leases.patch(names::AGENT, &write::patch_params(), &Patch::Merge(beat)).await {
                Ok(_) => {
                    backoff = Backoff::default();
                    interval
                }
                Err(error) => {
                    tracing::warn!("cannot check in: {}", describe(&error));
                    backoff.next(interval.min(Duration::from_secs(10)))
                }
            };
            let news = async {
                while notes() == told {
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            };
            let _ = tokio::time::timeout(pause, news).await;
        }
    }
}

fn bearer(token: &str) -> anyhow::Result<HeaderValue> {
    let mut value = HeaderValue::try_from(format!("Bearer {token}"))?;
    value.set_sensitive(true);
    Ok(value)
}
