//! Keeps the agent's credential valid: registers when there is a new bootstrap kubeconfig, and renews the tokens.

use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client};
use tidegate_model::receipt::Receipt;
use tidegate_model::{ApiError, describe};
use tidegate_runtime::Backoff;
use tidegate_runtime::connect::code;
use tidegate_runtime::kubeconfig::Access;
use tidegate_runtime::probes::Probes;

use super::bootstrap::{Bootstrapper, JoinMethod};
use super::connection::HubConnection;
use super::credential::Credential;
use super::error::HubError;
use super::tokens;

/// The least time between renewals, in case the hub refuses even a new token.
const SHORTEST_INTERVAL: Duration = Duration::from_secs(5);
/// How long start-up tries a new bootstrap kubeconfig before it goes on with the stored credential.
const REGISTRATION_TIMEOUT: Duration = Duration::from_secs(20);
const REGISTRATION_RETRY: Duration = Duration::from_secs(60);
/// How often a renewal token that is long-lived is replaced.
const RENEWAL_TOKEN_INTERVAL: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone)]
pub struct CredentialManager {
    secrets: Api<Secret>,
    bootstrapper: Bootstrapper,
    credential: Option<Credential>,
    /// Describes the last credential that is known to be stored.
    receipt: Receipt,
    /// See [`tokens::Tokens::fallback`].
    fallback_token: Option<String>,
    /// The hash of a join method that has failed for good. It is not tried again.
    rejected: Option<String>,
    /// How long the working token is used before it is renewed.
    renew_after: Duration,
    /// The last long-lived renewal token that this process has requested, and when.
    long_lived: Option<(String, Instant)>,
}

impl CredentialManager {
    pub fn new(member: &Client, bootstrapper: Bootstrapper) -> Self {
        let secrets = Api::namespaced(member.clone(), &bootstrapper.system_namespace);
        Self {
            secrets,
            bootstrapper,
            credential: None,
            receipt: Receipt::default(),
            fallback_token: None,
            rejected: None,
            renew_after: Duration::ZERO,
            long_lived: None,
        }
    }

    /// Registers if there is a join method that has not been used. With a stored credential, the hub may be down.
    pub async fn connect(&mut self) -> Result<HubConnection, HubError> {
        self.credential = Credential::load(&self.secrets).await?;
        if let Some(stored) = &self.credential {
            self.receipt = stored.receipt();
            let _ = tokio::time::timeout(REGISTRATION_TIMEOUT, self.register_if_new()).await;
        } else {
            let method = self.bootstrapper.join_method().map_err(|error| HubError::NotRegistered(Some(error)))?;
            self.register(&method.ok_or(HubError::NotRegistered(None))?).await?;
        }
        let credential = self.credential.as_ref().ok_or(HubError::NotRegistered(None))?;
        HubConnection::new(&credential.access, self.receipt.clone()).await
    }

    /// Marks the agent ready once the hub has answered it, and never unready again. A new pod that cannot reach the hub
    /// then never replaces one that can, and a later outage of the hub is not blamed on the pod.
    pub async fn report_readiness(self, probes: Arc<Probes>) {
        let mut backoff = Backoff::default();
        while let Err(error) = self.check_reachable(probes.is_leading()).await {
            probes.set_not_ready(&describe(&error));
            tokio::time::sleep(backoff.next(Duration::from_secs(30))).await;
        }
        probes.set_ready();
    }

    async fn check_reachable(&self, is_leading: bool) -> Result<(), HubError> {
        let stored = Credential::load(&self.secrets).await?;
        // Only the leader registers, and that may be an old pod which cannot reach the hub. So a standby is also
        // ready if a new bootstrap kubeconfig reaches it.
        if !is_leading
            && let Some(method) = self.unused_method(stored.as_ref())
            && let Some(access) = method.access()
            && ping(access).await.is_ok()
        {
            return Ok(());
        }
        ping(&stored.ok_or(HubError::NotRegistered(None))?.access).await
    }

    /// Renews the working token at half its lifetime, and whenever the hub answers 401.
    pub async fn renew_forever(&mut self, connection: &HubConnection) -> Result<(), HubError> {
        let mut backoff = Backoff::default();
        loop {
            let mut wait = self.renew_after;
            // A bootstrap kubeconfig that met a transient error would expire before the next renewal.
            if self.new_method().is_some() {
                wait = wait.min(REGISTRATION_RETRY);
            }
            let _ = tokio::time::timeout(wait, connection.unauthorized.notified()).await;
            let renewed = self.renew().await;
            if let Some(credential) = &self.credential {
                connection.replace_token(&credential.access)?;
            }
            connection.receipt.lock().clone_from(&self.receipt);
            let pause = match renewed {
                Ok(()) => {
                    backoff = Backoff::default();
                    SHORTEST_INTERVAL
                }
                Err(error) => {
                    tracing::warn!("cannot renew the credential: {}", describe(&error));
                    self.renew_after = Duration::ZERO;
                    backoff.next(Duration::from_secs(if error.is_transient() { 8 } else { 30 }))
                }
            };
            tokio::time::sleep(pause).await;
        }
    }

    /// The join method, unless `credential` came from it. A file that cannot be read counts as none.
    fn unused_method(&self, credential: Option<&Credential>) -> Option<JoinMethod> {
        let method = self.bootstrapper.join_method().ok()??;
        let is_used = credential.is_some_and(|credential| credential.bootstrap_hash == method.hash());
        if is_used { None } else { Some(method) }
    }

    fn new_method(&self) -> Option<JoinMethod> {
        self.unused_method(self.credential.as_ref()).filter(|method| self.rejected != Some(method.hash()))
    }

    /// Returns whether the agent has registered again.
    async fn register_if_new(&mut self) -> bool {
        let Some(method) = self.new_method() else { return false };
        let Err(error) = self.register(&method).await else { return true };
        tracing::warn!("going on with the stored credential: {}", describe(&error));
        if ApiError::find(&error).is_none() {
            self.rejected = Some(method.hash());
        }
        false
    }

    async fn register(&mut self, method: &JoinMethod) -> Result<(), HubError> {
        let register = async {
            let bootstrap = self.bootstrapper.kubeconfig(method).await?;
            tokens::revoke_earlier(&bootstrap).await?;
            self.replace_credential(&bootstrap, method.hash()).await
        };
        match register.await {
            Err(error) if error.is_denied() && method.access().is_some() => {
                Err(HubError::BootstrapRefused(describe(&error)))
            }
            other => other.inspect(|()| tracing::info!("registered with the hub")),
        }
    }

    /// If the credential was revoked or the hub has moved, a new bootstrap file at the same path is enough. A token
    /// that has been used is not used again, or deleting the Cluster would not revoke anything.
    async fn renew(&mut self) -> Result<(), HubError> {
        if self.register_if_new().await {
            return Ok(());
        }
        let old = self.credential.clone().ok_or(HubError::NotRegistered(None))?;
        let mut renewed =
            self.replace_credential(&old.access.with_token(old.renewal_token), old.bootstrap_hash.clone()).await;
        if let Some(fallback) = self.fallback_token.clone().filter(|_| renewed.as_ref().is_err_and(HubError::is_denied))
        {
            renewed = self.replace_credential(&old.access.with_token(fallback), old.bootstrap_hash).await;
        }
        match renewed {
            Err(error) if error.is_denied() => match self.bootstrapper.join_method() {
                Ok(Some(method @ JoinMethod::Local(_))) => self.register(&method).await,
                _ => Err(HubError::Revoked),
            },
            other => other,
        }
    }

    /// Requests new tokens with `from`, and stores them.
    async fn replace_credential(&mut self, from: &Access, bootstrap_hash: String) -> Result<(), HubError> {
        // It is taken, so that both tokens are requested after any failure.
        let recent =
            self.long_lived.take().filter(|(token, at)| *token == from.token && at.elapsed() < RENEWAL_TOKEN_INTERVAL);
        let tokens = match recent {
            Some(_) => tokens::request_working(from).await?,
            None => tokens::request(from).await?,
        };
        self.long_lived = recent.or_else(|| tokens.is_long_lived.then(|| (tokens.renewal.clone(), Instant::now())));
        self.renew_after = tokens.renew_after;
        self.fallback_token = tokens.fallback;
        let access = from.with_token(tokens.working);
        // The tokens are used even if the member cannot store them, so that the agent can still report to the hub.
        let credential = self.credential.insert(Credential { access, renewal_token: tokens.renewal, bootstrap_hash });
        credential.save(&self.secrets).await.map_err(|error| HubError::NotStored(error.into()))?;
        self.receipt = credential.receipt();
        Ok(())
    }
}

/// A 401 counts as an answer: an expired token shows that the hub can be reached, and will be renewed.
async fn ping(access: &Access) -> Result<(), HubError> {
    match access.client().await?.apiserver_version().await {
        Err(error) if code(&error) != Some(401) => Err(HubError::Unreachable(error.into())),
        _ => Ok(()),
    }
}
