//! An agent's heartbeat: the renewal of its Lease on the hub. On a metered link, this is most of an idle agent's traffic.

mod repeat;

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::Patch;
use kube::core::PartialObjectMeta;
use kube::{Api, Client, Config};
use repeat::RepeatedPatch;
use serde_json::{Value, json};
use tidegate_model::base::names::{AGENT, FIELD_MANAGER};
use tidegate_model::describe;

use crate::{Backoff, write};

const LONGEST_BACKOFF: Duration = Duration::from_secs(10);
/// After this many short renewals have failed in a row, the way to the hub is taken not to allow them.
const SHORT_ATTEMPTS: u32 = 3;
/// One more is then tried at every so many heartbeats.
const SHORT_RETRY: u32 = 60;

pub struct Heartbeat {
    leases: Api<PartialObjectMeta<Lease>>,
    /// The agent's namespace on the member.
    holder: String,
    interval: Duration,
    short: Option<RepeatedPatch>,
    /// The heartbeats since a short renewal last worked.
    long_beats: u32,
    /// The annotations and the time that the Lease is known to have.
    stored: Option<(Value, MicroTime)>,
}

impl Heartbeat {
    /// `config` is that of `client`, and its default namespace is the cluster's on the hub.
    pub fn new(client: Client, config: &Config, holder: &str, interval: Duration) -> Self {
        let leases = Api::namespaced(client, &config.default_namespace);
        let path = format!("{}/{AGENT}?fieldManager={FIELD_MANAGER}", leases.resource_url());
        let short = RepeatedPatch::new(config, &path);
        Self { leases, holder: holder.into(), interval, short, long_beats: 0, stored: None }
    }

    /// Renews the Lease for ever. `annotations` gives what the agent reports on it, and a change to them is sent at once.
    pub async fn run(mut self, token: impl Fn() -> String, annotations: impl Fn() -> Value) {
        let mut backoff = Backoff::default();
        loop {
            let sent = annotations();
            let pause = match self.beat(&token(), &sent).await {
                Ok(()) => {
                    backoff = Backoff::default();
                    self.interval
                }
                Err(error) => {
                    tracing::warn!("cannot check in: {}", describe(&error));
                    backoff.next(self.interval.min(LONGEST_BACKOFF))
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

    async fn beat(&mut self, token: &str, annotations: &Value) -> kube::Result<()> {
        let now = MicroTime(Timestamp::now());
        let last = self.stored.take().filter(|(stored, _)| stored == annotations).map(|(_, time)| time);
        let is_renewed = match last {
            Some(last) => self.renew_time_alone(token, &last, &now).await,
            None => false,
        };
        if !is_renewed {
            let seconds = i32::try_from(self.interval.as_secs().max(1) * 3).unwrap_or(i32::MAX);
            let whole = json!({
                "metadata": {"annotations": annotations},
                "spec": {"holderIdentity": self.holder, "leaseDurationSeconds": seconds, "renewTime": now},
            });
            self.leases.patch(AGENT, &write::patch_params(), &Patch::Merge(whole)).await?;
        }
        self.stored = Some((annotations.clone(), now));
        Ok(())
    }

    /// Returns whether that has worked. It fails on a Lease that was recreated or restored, and so may lack the rest.
    async fn renew_time_alone(&mut self, token: &str, last: &MicroTime, now: &MicroTime) -> bool {
        self.long_beats = self.long_beats.wrapping_add(1);
        let is_worth_trying = self.long_beats <= SHORT_ATTEMPTS || self.long_beats.is_multiple_of(SHORT_RETRY);
        let Some(short) = self.short.as_mut().filter(|_| is_worth_trying) else { return false };
        let patch = json!([
            {"op": "test", "path": "/spec/renewTime", "value": last},
            {"op": "add", "path": "/spec/renewTime", "value": now},
        ]);
        // On a link that has gone silent, the whole heartbeat must still come in time.
        let sent = short.send(token, patch.to_string().as_bytes(), self.interval.min(LONGEST_BACKOFF)).await;
        match &sent {
            Ok(()) => self.long_beats = 0,
            Err(error) => tracing::debug!("sends the whole heartbeat: {error}"),
        }
        sent.is_ok()
    }
}
