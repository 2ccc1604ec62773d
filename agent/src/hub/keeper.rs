//! Trades a bootstrap kubeconfig for the agent's own credential, and keeps that fresh.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client};
use tidegate::names::{AGENT, RENEWAL, sha256_hex};
use tidegate::runtime::Backoff;
use tidegate::runtime::connect::{self, code, describe};
use tidegate::runtime::kubeconfig::{Access, request_token};
use tidegate::runtime::vitals::Vitals;

use super::credential::Credential;
use super::{Link, bearer};

const WORKING_LIFETIME: Duration = Duration::from_secs(60 * 60);
/// How long a member may stay switched off and still come back by itself.
const RENEWAL_LIFETIME: Duration = Duration::from_secs(365 * 24 * 60 * 60);
/// The least time between renewals, should the hub refuse even a new token.
const REST: Duration = Duration::from_secs(5);
const REGISTER_AGAIN: &str =
    "run `tidegate cluster add` for this cluster, and pass its output with --bootstrap-kubeconfig";

#[derive(Clone)]
pub struct Keeper {
    secrets: Api<Secret>,
    bootstrap_file: Option<PathBuf>,
    credential: Option<Credential>,
    /// How long the working token may be used before it is renewed.
    fresh_for: Duration,
}

impl Keeper {
    pub fn new(member: &Client, home: &str, bootstrap_file: Option<PathBuf>) -> Self {
        Self {
            secrets: Api::namespaced(member.clone(), home),
            bootstrap_file,
            credential: None,
            fresh_for: Duration::ZERO,
        }
    }

    /// Registers if the bootstrap file is one that has not been used. With a stored credential, needs no hub.
    pub async fn link(&mut self) -> anyhow::Result<Link> {
        self.credential = Credential::load(&self.secrets).await?;
        let used = self.credential.as_ref().map(|stored| stored.bootstrap_hash.clone());
        let registered = match self.bootstrap() {
            Ok(Some(bootstrap)) if Some(sha256_hex(&bootstrap.token)) != used => self.register(&bootstrap).await,
            other => other.map(drop),
        };
        match (&self.credential, registered) {
            (None, Err(error)) => Err(error),
            (None, Ok(())) => bail!("this agent has not registered; {REGISTER_AGAIN}"),
            (Some(credential), registered) => {
                if let Err(error) = registered {
                    tracing::warn!("going on with the stored credential: {}", describe(&*error));
                }
                Link::new(&credential.access).await
            }
        }
    }

    /// Makes the agent ready once the hub has answered it. A new pod that cannot reach the hub then never replaces
    /// one that can, and a later outage of the hub is not blamed on the pod.
    pub async fn prove_the_way(self, vitals: Arc<Vitals>) {
        let attempt = async || {
            let stored = Credential::load(&self.secrets).await?.context("the agent has not registered");
            // Only the leader registers, and it may be the old pod that has lost its way.
            let access = match stored {
                Err(_) if !vitals.is_leading() => self.bootstrap()?.context("the agent has not registered")?,
                stored => stored?.access,
            };
            match connect::client(access.config().await?)?.apiserver_version().await {
                Err(error) if code(&error) != Some(401) => Err(error).context("the hub has not answered"),
                _ => Ok(()),
            }
        };
        let mut backoff = Backoff::default();
        while let Err(error) = attempt().await {
            vitals.set_readiness(Err(describe(&*error)));
            tokio::time::sleep(backoff.next(Duration::from_secs(30))).await;
        }
        vitals.set_readiness(Ok(()));
    }

    /// Renews both tokens at half the working token's life, and whenever the hub refuses it.
    pub async fn keep_fresh(&mut self, link: &Link) -> anyhow::Result<()> {
        let mut backoff = Backoff::default();
        loop {
            let _ = tokio::time::timeout(self.fresh_for, link.refused.notified()).await;
            let renewed = self.renew().await;
            if let Some(Credential { access, .. }) = &self.credential {
                ensure!(
                    access.namespace == link.namespace,
                    "registered as another cluster; start the agent again to serve it"
                );
                *link.token.lock() = bearer(&access.token)?;
            }
            let rest = match renewed {
                Ok(()) => {
                    backoff = Backoff::default();
                    REST
                }
                Err(error) => {
                    tracing::warn!("cannot renew the credential: {}", describe(&*error));
                    self.fresh_for = Duration::ZERO;
                    backoff.next(Duration::from_secs(30))
                }
            };
            tokio::time::sleep(rest).await;
        }
    }

    fn bootstrap(&self) -> anyhow::Result<Option<Access>> {
        let Some(path) = &self.bootstrap_file else { return Ok(None) };
        let read = || Access::parse(&std::fs::read(path)?);
        read().map(Some).with_context(|| format!("cannot read {}", path.display()))
    }

    async fn register(&mut self, bootstrap: &Access) -> anyhow::Result<()> {
        match self.trade(bootstrap, sha256_hex(&bootstrap.token)).await {
            Err(error) if is_refusal(&error) => {
                bail!(
                    "the hub refuses the bootstrap kubeconfig, which may have expired ({}); {REGISTER_AGAIN}",
                    describe(&*error)
                )
            }
            other => other.inspect(|()| tracing::info!("registered with the hub")),
        }
    }

    /// If the credential was revoked, a new bootstrap file in the old place is enough to come back.
    async fn renew(&mut self) -> anyhow::Result<()> {
        let old = self.credential.clone().context("there is no credential")?;
        match self.trade(&old.access.with_token(old.renewal_token), old.bootstrap_hash).await {
            Err(error) if is_refusal(&error) => match self.bootstrap()? {
                Some(bootstrap) => self.register(&bootstrap).await,
                None => bail!("the hub has revoked it; {REGISTER_AGAIN}"),
            },
            other => other,
        }
    }

    /// Gets a renewal token with `from`, gets a working token with that, and stores both.
    async fn trade(&mut self, from: &Access, bootstrap_hash: String) -> anyhow::Result<()> {
        let request = async |access: &Access, account, lifetime| {
            request_token(&connect::client(access.config().await?)?, &access.namespace, account, lifetime).await
        };
        let (renewal_token, _) = request(from, RENEWAL, RENEWAL_LIFETIME).await?;
        let (working_token, lifetime) =
            request(&from.with_token(renewal_token.clone()), AGENT, WORKING_LIFETIME).await?;
        // The new token is used even if the member cannot store it now, so that the hub can be told of the trouble.
        let credential = self.credential.insert(Credential {
            access: from.with_token(working_token),
            renewal_token,
            bootstrap_hash,
        });
        credential.save(&self.secrets).await?;
        self.fresh_for = lifetime / 2;
        Ok(())
    }
}

fn is_refusal(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref().and_then(code), Some(401 | 403 | 404))
}
