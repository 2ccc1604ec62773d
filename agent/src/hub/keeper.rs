//! Trades a bootstrap kubeconfig for the agent's own credential, and keeps that fresh.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client};
use tidegate_model::base::names::{AGENT, LASTING_TOKEN, RENEWAL};
use tidegate_model::error::describe;
use tidegate_runtime::connect::code;
use tidegate_runtime::kubeconfig::{Access, LONG_ABSENCE, request_token};
use tidegate_runtime::vitals::Vitals;
use tidegate_runtime::{Backoff, connect};

use super::bootstrap::{Offer, Source};
use super::credential::Credential;
use super::{Link, bearer, bootstrap};

const WORKING_LIFETIME: Duration = Duration::from_secs(60 * 60);
/// How long a member may stay switched off and still come back by itself.
const RENEWAL_LIFETIME: Duration = Duration::from_secs(365 * 24 * 60 * 60);
/// The least time between renewals, should the hub refuse even a new token.
const REST: Duration = Duration::from_secs(5);
const OFFER_RETRY: Duration = Duration::from_secs(60);
const REGISTER_AGAIN: &str =
    "run `tidegate cluster add` for this cluster, and pass its output with --bootstrap-kubeconfig";

#[derive(Clone)]
pub struct Keeper {
    secrets: Api<Secret>,
    source: Source,
    credential: Option<Credential>,
    /// The offer that the hub has turned down, which is not worth another try while the credential works.
    spent: String,
    /// How long the working token may be used before it is renewed.
    fresh_for: Duration,
}

impl Keeper {
    pub fn new(member: &Client, source: Source) -> Self {
        let secrets = Api::namespaced(member.clone(), &source.home);
        Self { secrets, source, credential: None, spent: String::new(), fresh_for: Duration::ZERO }
    }

    /// Registers if there is an offer that has not been used. With a stored credential, needs no hub.
    pub async fn link(&mut self) -> anyhow::Result<Link> {
        self.credential = Credential::load(&self.secrets).await?;
        match &self.credential {
            Some(_) => drop(tokio::time::timeout(REST * 4, self.take_new_offer()).await),
            None => {
                let offer =
                    self.source.offer().with_context(|| format!("this agent has not registered; {REGISTER_AGAIN}"))?;
                self.register(&offer.with_context(|| format!("this agent has not registered; {REGISTER_AGAIN}"))?)
                    .await?
            }
        }
        Link::new(&self.credential.as_ref().context("there is no credential")?.access).await
    }

    /// Makes the agent ready once the hub has answered it. A new pod that cannot reach the hub then never replaces
    /// one that can, and a later outage of the hub is not blamed on the pod.
    pub async fn prove_the_way(self, vitals: Arc<Vitals>) {
        let answers = async |access: &Access| match connect::client(access.config().await?)?.apiserver_version().await {
            Err(error) if code(&error) != Some(401) => Err(error).context("the hub has not answered"),
            _ => Ok(()),
        };
        let attempt = async || {
            let stored = Credential::load(&self.secrets).await?;
            // Only the leader registers, and it may be the old pod that has lost its way.
            let offer = self.source.offer().ok().flatten().filter(|_| !vitals.is_leading());
            let offer =
                offer.filter(|offer| stored.as_ref().is_none_or(|stored| stored.bootstrap_hash != offer.hash()));
            match (offer.as_ref().and_then(Offer::access), &stored) {
                (Some(offered), _) if answers(offered).await.is_ok() => Ok(()),
                (_, Some(stored)) => answers(&stored.access).await,
                (_, None) => bail!("the agent has not registered"),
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
            // A bootstrap kubeconfig that met a passing fault would run out before the next renewal.
            let patience = if self.new_offer().is_some() { self.fresh_for.min(OFFER_RETRY) } else { self.fresh_for };
            let _ = tokio::time::timeout(patience, link.refused.notified()).await;
            let renewed = self.renew().await;
            if let Some(Credential { access, .. }) = &self.credential {
                ensure!(
                    access.with_token(String::new()) == link.place,
                    "registered as another cluster, or at another address; start the agent again to serve it"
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
                    backoff.next(Duration::from_secs(if connect::is_transient(&error) { 8 } else { 30 }))
                }
            };
            tokio::time::sleep(rest).await;
        }
    }

    /// A file that is absent offers nothing.
    fn new_offer(&self) -> Option<Offer> {
        let used = self.credential.as_ref().map(|stored| stored.bootstrap_hash.clone()).unwrap_or_default();
        self.source.offer().ok().flatten().filter(|offer| ![&used, &self.spent].contains(&&offer.hash()))
    }

    /// Tells whether the agent has registered anew.
    async fn take_new_offer(&mut self) -> bool {
        let Some(offer) = self.new_offer() else { return false };
        let registered = self.register(&offer).await;
        if let Err(error) = &registered {
            tracing::warn!("going on with the stored credential: {}", describe(&**error));
            if error.downcast_ref::<kube::Error>().is_none() {
                self.spent = offer.hash();
            }
        }
        registered.is_ok()
    }

    async fn register(&mut self, offer: &Offer) -> anyhow::Result<()> {
        let register = async {
            let bootstrap = self.source.redeem(offer).await?;
            bootstrap::supersede(&bootstrap).await?;
            self.trade(&bootstrap, offer.hash()).await
        };
        match register.await {
            Err(error) if is_refusal(&error) && offer.access().is_some() => {
                bail!(
                    "the hub refuses the bootstrap kubeconfig, which may have expired ({}); {REGISTER_AGAIN}",
                    describe(&*error)
                )
            }
            other => other.inspect(|()| tracing::info!("registered with the hub")),
        }
    }

    /// If the credential was revoked or the hub has moved, a new bootstrap file in the old place is enough. A token
    /// that has been used is not used again, or deleting the Cluster would not revoke anything.
    async fn renew(&mut self) -> anyhow::Result<()> {
        if self.take_new_offer().await {
            return Ok(());
        }
        let old = self.credential.clone().context("there is no credential")?;
        match self.trade(&old.access.with_token(old.renewal_token), old.bootstrap_hash).await {
            Err(error) if is_refusal(&error) => match self.source.offer() {
                Ok(Some(offer @ Offer::Local(_))) => self.register(&offer).await,
                _ => bail!("the hub has revoked it; {REGISTER_AGAIN}"),
            },
            other => other,
        }
    }

    /// Gets a renewal token with `from`, gets a working token with that, and stores both.
    async fn trade(&mut self, from: &Access, bootstrap_hash: String) -> anyhow::Result<()> {
        let client = async |token: &str| connect::client(from.with_token(token.into()).config().await?);
        let (mut renewal_token, lasts) =
            request_token(&client(&from.token).await?, &from.namespace, RENEWAL, RENEWAL_LIFETIME).await?;
        let (renewal, mut backoff) = (client(&renewal_token).await?, Backoff::default());
        // The server's cache of accounts may trail one that has just been made anew.
        let mut tries = 0..5;
        let (working_token, lifetime) = loop {
            match request_token(&renewal, &from.namespace, AGENT, WORKING_LIFETIME).await {
                Err(error) if is_refusal(&error) && tries.next().is_some() => {
                    tokio::time::sleep(backoff.next(REST)).await
                }
                other => break other?,
            }
        };
        self.fresh_for = lifetime / 2;
        if lasts < LONG_ABSENCE {
            let lasting =
                Api::<Secret>::namespaced(client(&working_token).await?, &from.namespace).get(LASTING_TOKEN).await;
            match lasting.ok().and_then(|secret| String::from_utf8(secret.data?.remove("token")?.0).ok()) {
                // That of an account which has been made anew is dead, and lingers for a moment.
                Some(lasting)
                    if request_token(&client(&lasting).await?, &from.namespace, AGENT, WORKING_LIFETIME)
                        .await
                        .is_ok() =>
                {
                    renewal_token = lasting
                }
                _ => {
                    tracing::warn!(
                        "the hub's tokens last only {lasts:?}, and it has not made the Secret {LASTING_TOKEN} yet"
                    );
                    self.fresh_for = self.fresh_for.min(Duration::from_secs(30));
                }
            }
        }
        // The new token is used even if the member cannot store it now, so that the hub can be told of the trouble.
        let credential = self.credential.insert(Credential {
            access: from.with_token(working_token),
            renewal_token,
            bootstrap_hash,
        });
        Ok(credential.save(&self.secrets).await?)
    }
}

fn is_refusal(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref().and_then(code), Some(401 | 403 | 404))
}
