//! Leader election on a Lease. A leader that cannot renew stops well before another candidate may start.
//!
//! Each side measures time on its own monotonic clock, so the clocks of two nodes need not agree.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::{Api, Client, ResourceExt};
use tidegate_model::describe;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::connect::code;
use crate::write;

/// Why a leader must stop. The process exits, and its successor is a candidate again.
#[derive(Debug, thiserror::Error)]
pub enum LeaseLost {
    #[error("another process has taken the Lease {0}; stopping")]
    Taken(String),
    #[error("cannot renew the Lease {0}; stopping, so that another may lead")]
    NotRenewed(String),
}

/// One process's part in the election.
pub struct Candidate {
    leases: Api<Lease>,
    name: String,
    identity: String,
    duration: Duration,
    /// The Lease's `resourceVersion`, and when that was first seen. The Lease expires if it stays the same.
    seen: Option<(Option<String>, Instant)>,
}

impl Candidate {
    pub fn new(client: &Client, namespace: &str, name: &str, duration: Duration) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "tidegate".into());
        // A container that restarts in its pod keeps its identity, so it need not wait for its own Lease to expire.
        let unique = std::env::var("TIDEGATE_POD_UID").unwrap_or_else(|_| format!("{:016x}", rand::random::<u64>()));
        Self {
            leases: Api::namespaced(client.clone(), namespace),
            name: name.into(),
            identity: format!("{host}_{unique}"),
            duration,
            seen: None,
        }
    }

    fn retry_period(&self) -> Duration {
        (self.duration / 6).mul_f64(rand::random_range(0.8..=1.0))
    }

    /// Waits to become the leader. Gives the time at which the winning request was sent.
    pub async fn acquire(&mut self) -> Instant {
        loop {
            let start = Instant::now();
            match timeout(self.duration / 3, self.try_acquire_or_renew()).await {
                Ok(Ok(true)) => return start,
                Ok(Err(error)) if code(&error) != Some(409) => {
                    tracing::warn!("cannot acquire the Lease {}: {}", self.name, describe(&error));
                }
                _ => {}
            }
            sleep(self.retry_period()).await;
        }
    }

    /// Renews the Lease until that has failed for two thirds of its duration. The last third is for requests that
    /// are still on their way.
    pub async fn renew_until_lost(&mut self, mut renewed: Instant) -> LeaseLost {
        loop {
            let deadline = renewed + self.duration * 2 / 3;
            let renew = async {
                sleep(self.retry_period()).await;
                let start = Instant::now();
                let is_held = timeout(self.duration / 4, self.try_acquire_or_renew()).await.ok()?.ok()?;
                Some((start, is_held))
            };
            match timeout_at(deadline, renew).await {
                Ok(Some((start, true))) => renewed = start,
                Ok(Some((_, false))) => return LeaseLost::Taken(self.name.clone()),
                Ok(None) => {}
                Err(_) => return LeaseLost::NotRenewed(self.name.clone()),
            }
        }
    }

    /// Lets another candidate start at once. Call it only when all work has stopped.
    pub async fn release(&self) {
        let release = async {
            let mut lease = self.leases.get(&self.name).await?;
            if lease.spec.get_or_insert_default().holder_identity.take().as_ref() == Some(&self.identity) {
                self.leases.replace(&self.name, &write::post_params(), &lease).await?;
            }
            Ok::<_, kube::Error>(())
        };
        let _ = timeout(self.duration / 3, release).await;
    }

    /// Takes or renews the Lease, unless another candidate holds it. Returns whether this one does.
    async fn try_acquire_or_renew(&mut self) -> kube::Result<bool> {
        let mut lease = self.leases.get_opt(&self.name).await?.unwrap_or_default();
        let version = lease.resource_version();
        let seen = self.seen.take().filter(|(seen, _)| *seen == version);
        let (_, since) = self.seen.insert(seen.unwrap_or((version.clone(), Instant::now())));
        let spec = lease.spec.get_or_insert_default();
        let now = Some(MicroTime(Timestamp::now()));
        let holder = spec.holder_identity.replace(self.identity.clone()).unwrap_or_default();
        if holder != self.identity {
            let lasts = Duration::from_secs(spec.lease_duration_seconds.unwrap_or_default().unsigned_abs().into());
            if !holder.is_empty() && since.elapsed() < lasts {
                return Ok(false);
            }
            spec.acquire_time.clone_from(&now);
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = Some(self.duration.as_secs_f64().ceil() as i32);
        lease.metadata.name = Some(self.name.clone());
        match version {
            Some(_) => self.leases.replace(&self.name, &write::post_params(), &lease).await?,
            None => self.leases.create(&write::post_params(), &lease).await?,
        };
        Ok(true)
    }
}
