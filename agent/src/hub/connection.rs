//! A client for the hub whose token can be replaced while it is in use, and the agent's heartbeat.

use std::sync::Arc;
use std::time::Duration;

use http::header::AUTHORIZATION;
use http::{HeaderValue, StatusCode};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::Patch;
use kube::core::PartialObjectMeta;
use kube::{Api, Client};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tidegate_model::base::names;
use tidegate_model::describe;
use tidegate_model::receipt::Receipt;
use tidegate_runtime::kubeconfig::Access;
use tidegate_runtime::{Backoff, connect, write};
use tokio::sync::Notify;

use super::error::HubError;

pub struct HubConnection {
    pub client: Client,
    /// This cluster's namespace on the hub.
    pub namespace: String,
    /// The server and the namespace, without a token.
    endpoint: Access,
    authorization: Arc<Mutex<HeaderValue>>,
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
        let anonymous = connect::client(config)?;
        let authorization = Arc::new(Mutex::new(bearer(&access.token)?));
        let unauthorized = Arc::new(Notify::new());
        let header = authorization.clone();
        let notify = unauthorized.clone();
        let send = move |mut request: http::Request<_>| {
            request.headers_mut().insert(AUTHORIZATION, header.lock().clone());
            let anonymous = anonymous.clone();
            let notify = notify.clone();
            async move {
                let response = anonymous.send(request).await?;
                if response.status() == StatusCode::UNAUTHORIZED {
                    notify.notify_one();
                }
                kube::Result::<_>::Ok(response)
            }
        };
        let client = Client::new(tower::service_fn(send), &access.namespace);
        let endpoint = access.with_token(String::new());
        let receipt = Mutex::new(receipt);
        Ok(Self { client, namespace: access.namespace.clone(), endpoint, authorization, unauthorized, receipt })
    }

    /// Uses the token of `access` from now on. It must be for the same server and namespace.
    pub(super) fn replace_token(&self, access: &Access) -> Result<(), HubError> {
        if access.with_token(String::new()) != self.endpoint {
            return Err(HubError::IdentityChanged);
        }
        *self.authorization.lock() = bearer(&access.token)?;
        Ok(())
    }

    /// Renews this cluster's Lease for ever, with one patch and no read for each heartbeat. `annotations` gives what
    /// the agent reports on the Lease, and a change to them is sent at once.
    pub async fn check_in(&self, interval: Duration, system_namespace: &str, annotations: impl Fn() -> Value) {
        let leases = Api::<PartialObjectMeta<Lease>>::namespaced(self.client.clone(), &self.namespace);
        let lease_seconds = i32::try_from(interval.as_secs().max(1) * 3).unwrap_or(i32::MAX);
        let mut backoff = Backoff::default();
        loop {
            let sent = annotations();
            let now = MicroTime(Timestamp::now());
            let heartbeat = json!({
                "metadata": {"annotations": sent},
                "spec": {"holderIdentity": system_namespace, "leaseDurationSeconds": lease_seconds, "renewTime": now},
            });
            let pause = match leases.patch(names::AGENT, &write::patch_params(), &Patch::Merge(heartbeat)).await {
                Ok(_) => {
                    backoff = Backoff::default();
                    interval
                }
                Err(error) => {
                    tracing::warn!("cannot check in: {}", describe(&error));
                    backoff.next(interval.min(Duration::from_secs(10)))
                }
            };
            let changed = async {
                while annotations() == sent {
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            };
            let _ = tokio::time::timeout(pause, changed).await;
        }
    }
}

fn bearer(token: &str) -> Result<HeaderValue, HubError> {
    let mut value = HeaderValue::try_from(format!("Bearer {token}")).map_err(connect::unusable)?;
    value.set_sensitive(true);
    Ok(value)
}
