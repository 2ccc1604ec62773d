//! The status of a Bundle.

use tidegate::api::{Bundle, BundleDisplay, BundleStatus, ResourceKey};
use tidegate::status::Tally;

use super::headline::{self, Headline};
use crate::hub::Hub;
use crate::ledger::Account;

/// The figures of the latest rollout pass.
#[derive(Debug, Default)]
pub struct Progress {
    pub unavailable: usize,
    pub max_unavailable: usize,
    pub created: usize,
}

pub async fn bundle(
    hub: &Hub,
    bundle: &Bundle,
    account: &Account,
    progress: &Progress,
    keys: &[ResourceKey],
) -> anyhow::Result<()> {
    let mut tally = Tally::default();
    account.reports.iter().for_each(|(cluster, report)| tally.add(|| cluster.to_string(), report));
    let headline = match tally.worst() {
        Some(_) => Headline::of(&tally, "Cluster"),
        None => Headline::other(
            "NoTargets",
            "no cluster matches; check the targets, and the clusters' labels and groups",
            false,
        ),
    };
    let headline = headline.stalled_by(account.problem.as_deref());
    let old = bundle.status.clone().unwrap_or_default();
    let count = |number: usize| i64::try_from(number).unwrap_or(i64::MAX);
    let new = BundleStatus {
        conditions: headline.conditions(
            &old.conditions,
            &[&account.warnings, tally.stuck.as_slice()].concat(),
            Vec::new(),
        ),
        display: BundleDisplay { ready_clusters: tally.fraction(), state: headline.state },
        summary: tally.summary,
        newly_created: count(progress.created),
        unavailable: count(progress.unavailable),
        max_unavailable: count(progress.max_unavailable),
        resource_key: keys.to_vec(),
        observed_generation: account.version.generation,
        ..BundleStatus::default()
    };
    let stored = headline::publish(hub, bundle, [&old, &new], |status| &status.conditions).await?;
    stored.into_iter().for_each(|stored| hub.caches.bundles.remember(stored));
    Ok(())
}
