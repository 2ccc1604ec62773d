//! Keeps the view current, and notices when the hub or the controller has gone silent.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::Timestamp;
use kube::{Api, Client, ResourceExt};
use tidegate_model::Key;
use tidegate_model::base::names::{CONTROLLER_LEASE, SYSTEM_NAMESPACE};
use tidegate_model::relations::is_deleted;
use tidegate_runtime::connect::code;
use tidegate_view::View;
use tidegate_view::load::{Touch, Watches};

use super::shared::{Health, Shared};

const REFRESH_INTERVAL: Duration = Duration::from_millis(500);
/// Windows open and close with no write to the hub, so each Bundle is planned again once in this many refreshes.
const REVIEW_ROUNDS: usize = 60;
/// A hub that is frozen closes no watch, so it is asked. It has this long to answer.
const PROBE_TIMEOUT: Duration = Duration::from_secs(6);
const PROBE_INTERVAL: Duration = Duration::from_secs(2);
/// How long the controller may leave a Bundle's status wrong. Under load it takes longer, the more clusters that has.
const REPORT_TIME: Duration = Duration::from_secs(10);
const REPORT_TIME_PER_CLUSTER: Duration = Duration::from_millis(15);

/// `announce` is called once the hub has been read.
pub async fn follow(
    shared: &Arc<Shared>,
    namespace: &str,
    announce: impl Fn() -> std::io::Result<()>,
) -> anyhow::Result<()> {
    let Shared { view, client, .. } = &**shared;
    let notify = |touch| view.touch(touch);
    let watches = Watches::open(client, namespace, Some(""), &view.caches, &notify).await?;
    let probed = Cell::new(Probed { hub_answers: true, controller_is_gone: false });
    let refresh = watches.with_trails(client, namespace, &view.caches).await.follow(async |is_live| {
        let mut disagreements = Disagreements::default();
        view.touch(Touch::EveryBundle);
        for round in (0..REVIEW_ROUNDS).cycle() {
            let next = tokio::time::Instant::now() + REFRESH_INTERVAL;
            let own = shared.clone();
            let has_changed = tokio::task::spawn_blocking(move || own.view.refresh(Timestamp::now())).await?;
            let Probed { hub_answers, controller_is_gone } = probed.get();
            let hub_answers = hub_answers && is_live();
            let unreported = disagreements.lasting(view, hub_answers);
            let health = Health { is_read: true, hub_answers, controller_is_gone, unreported };
            let old = shared.health.borrow().clone();
            old.unreported
                .symmetric_difference(&health.unreported)
                .for_each(|key| view.touch(Touch::Namespace(key.namespace.clone())));
            if has_changed || old != health {
                shared.health.send_replace(health);
            }
            if !old.is_read {
                announce()?;
            }
            view.rollouts().into_keys().skip(round).step_by(REVIEW_ROUNDS).for_each(|bundle| view.review(bundle));
            tokio::time::sleep_until(next).await;
        }
        anyhow::Ok(())
    });
    tokio::select! {
        ended = refresh => ended,
        () = probe(client, &probed) => Ok(()),
    }
}

#[derive(Clone, Copy)]
struct Probed {
    hub_answers: bool,
    controller_is_gone: bool,
}

/// Reads the controller's Lease. A refusal shows as well that the hub answers.
async fn probe(client: &Client, probed: &Cell<Probed>) {
    let leases = Api::<Lease>::namespaced(client.clone(), SYSTEM_NAMESPACE);
    // Clocks may differ, so a Lease counts from when it was seen to change.
    let mut seen = (None, Instant::now());
    loop {
        let answer = tokio::time::timeout(PROBE_TIMEOUT, leases.get(CONTROLLER_LEASE)).await.ok();
        let hub_answers = answer
            .as_ref()
            .is_some_and(|it| it.as_ref().err().is_none_or(|error| code(error).is_some_and(|code| code < 500)));
        let lease = answer.and_then(Result::ok).unwrap_or_default();
        if lease.resource_version() != seen.0 {
            seen = (lease.resource_version(), Instant::now());
        }
        let lasts = lease
            .spec
            .and_then(|spec| spec.lease_duration_seconds)
            .map(|it| Duration::from_secs(it.unsigned_abs().into()));
        probed.set(Probed { hub_answers, controller_is_gone: lasts.is_some_and(|lasts| seen.1.elapsed() > lasts) });
        tokio::time::sleep(PROBE_INTERVAL).await;
    }
}

/// By Bundle, its `resourceVersion`, and since when that has had a status which its deployments contradict.
#[derive(Default)]
struct Disagreements(BTreeMap<Key, (Option<String>, Instant)>);

impl Disagreements {
    fn lasting(&mut self, view: &View, is_current: bool) -> BTreeSet<Key> {
        let mut before = std::mem::take(&mut self.0);
        let mut lasting = BTreeSet::new();
        for bundle in view.caches.bundles.all().iter().filter(|bundle| is_current && !is_deleted(&***bundle)) {
            let key = Key::of(&**bundle);
            let rollout = view.rollout(&key);
            let reported =
                bundle.status.as_ref().map(|status| (Some(status.observed_generation), status.summary.ready));
            if reported != Some((bundle.metadata.generation, rollout.tally.summary.ready)) {
                let same = before.remove(&key).filter(|(version, _)| *version == bundle.resource_version());
                let (version, since) = same.unwrap_or((bundle.resource_version(), Instant::now()));
                if since.elapsed() > REPORT_TIME + REPORT_TIME_PER_CLUSTER * rollout.deployments.len() as u32 {
                    lasting.insert(key.clone());
                }
                self.0.insert(key, (version, since));
            }
        }
        lasting
    }
}
