//! Leader election on a Lease. A leader that cannot renew stops well before a rival may start.
//!
//! Each side measures time on its own monotonic clock, so the clocks of two nodes need not agree.

use std::time::Duration;

use anyhow::anyhow;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::{Api, Client, ResourceExt};
use tidegate_model::error::describe;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::connect::code;
use crate::write;

pub struct Candidate {
    leases: Api<Lease>,
    name: String,
    identity: String,
    duration: Duration,
    /// The version of the Lease, and since when it has been seen.
    seen: Option<(Option<String>, Instant)>,
}

impl Candidate {
    pub fn new(client: &Client, namespace: &str, name: &str, duration: Duration) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "tidegate".into());
        // A container that restarts in its pod has no rival in its former self, and need not wait for its Lease.
        let unique = std::env::var("TIDEGATE_POD_UID").unwrap_or_else(|_| format!("{:016x}", rand::random::<u64>()));
        Self {
            leases: Api::namespaced(client.clone(), namespace),
            name: name.into(),
            identity: format!("{host}_{unique}"),
            duration,
            seen: None,
        }
    }

    fn pause(&self) -> Duration {
        (self.duration / 6).mul_f64(rand::random_range(0.8..=1.0))
    }

    /// Waits to become the leader. Gives the time at which the winning request was sent.
    pub async fn win(&mut self) -> Instant {
        loop {
            let start = Instant::now();
            match timeout(self.duration / 3, self.claim()).await {
                Ok(Ok(true)) => return start,
                Ok(Err(error)) if code(&error) != Some(409) => {
                    tracing::warn!("cannot stand for the Lease {}: {}", self.name, describe(&error));
                }
                _ => {}
            }
            sleep(self.pause()).await;
        }
    }

    /// Renews the Lease until that has failed for two thirds of its duration. The last third is for requests that
    /// are still on their way.
    pub async fn keep(&mut self, mut renewed: Instant) -> anyhow::Error {
        loop {
            let deadline = renewed + self.duration * 2 / 3;
            let renew = async {
                sleep(self.pause()).await;
                (Instant::now(), timeout(self.duration / 4, self.claim()).await)
            };
            match timeout_at(deadline, renew).await {
                Ok((start, Ok(Ok(true)))) => renewed = start,
                Ok((_, Ok(Ok(false)))) => {
                    return anyhow!("another process has taken the Lease {}; stopping", self.name);
                }
                Ok(_) => {}
                Err(_) => return anyhow!("cannot renew the Lease {}; stopping, so that another may lead", self.name),
            }
        }
    }

    /// Lets a rival start at once. Call it only when all work has stopped.
    pub async fn resign(&self) {
        let resign = async {
            let mut lease = self.leases.get(&self.name).await?;
            if lease.spec.get_or_insert_default().holder_identity.take().as_ref() == Some(&self.identity) {
                self.leases.replace(&self.name, &write::post_params(), &lease).await?;
            }
            Ok::<_, kube::Error>(())
        };
        let _ = timeout(self.duration / 3, resign).await;
    }

    /// Takes or renews the Lease, unless a rival holds it.
    async fn claim(&mut self) -> kube::Result<bool> {
        let mut lease = self.leases.get_opt(&self.name).await?.unwrap_or_default();
        let version = lease.resource_version();
        let seen = self.seen.take().filter(|(seen, _)| *seen == version);
        let (_, since) = self.seen.insert(seen.unwrap_or((version.clone(), Instant::now())));
        let (spec, now) = (lease.spec.get_or_insert_default(), Some(MicroTime(Timestamp::now())));
        let holder = spec.holder_identity.replace(self.identity.clone()).unwrap_or_default();
        if holder != self.identity {
            let lasts = Duration::from_secs(spec.lease_duration_seconds.unwrap_or_default().unsigned_abs().into());
            if !holder.is_empty() && since.elapsed() < lasts {
                return Ok(false);
            }
            spec.acquire_time.clone_from(&now);
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        (spec.renew_time, spec.lease_duration_seconds) = (now, Some(self.duration.as_secs_f64().ceil() as i32));
        lease.metadata.name = Some(self.name.clone());
        match version {
            Some(_) => self.leases.replace(&self.name, &write::post_params(), &lease).await?,
            None => self.leases.create(&write::post_params(), &lease).await?,
        };
        Ok(true)
    }
}
