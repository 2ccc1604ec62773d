//! The status of a ClusterGroup.

use std::sync::Arc;

use tidegate_api::{ClusterGroupDisplay, ClusterGroupStatus, State};
use tidegate_model::Key;
use tidegate_model::base::limits;
use tidegate_model::relations::is_offline;
use tidegate_model::status::Tally;
use tidegate_model::status::conditions::Verdict;
use tidegate_model::targeting::selector;

use super::cluster::{PROCESSED, WAIT_CHECK_IN};
use super::headline;
use super::headline::{Headline, OFFLINE};
use crate::hub::Hub;

pub async fn group(hub: Arc<Hub>, key: Key) -> anyhow::Result<()> {
    let Some(group) = hub.caches.groups.get(&key).filter(|group| hub.owns(&**group)) else { return Ok(()) };
    let mut members = hub.caches.members(&key.namespace);
    members.retain(|(_, facts)| facts.groups.iter().any(|joined| joined.name == key.name));
    let (accounts, mut tally, mut not_ready) = (hub.caches.reports.all(), Tally::default(), Vec::new());
    for (cluster, facts) in &members {
        let (cluster_key, mut ready) = (Key::of(&**cluster), !is_offline(cluster));
        for (bundle, report) in
            accounts.iter().filter_map(|(bundle, account)| Some((bundle, account.reports.get(&cluster_key)?)))
        {
            tally.add(|| bundle.name.clone(), report);
            ready &= report.removing || report.state == State::Ready;
        }
        not_ready.extend((!ready).then(|| facts.name.clone()));
    }
    let (count, not_ready_count) = (i64::try_from(members.len())?, i64::try_from(not_ready.len())?);
    not_ready.truncate(limits::STATUS_ENTRIES);
    let listed = not_ready.join(",");
    let headline = match Headline::of(&tally, "Bundle") {
        _ if count == 0 => Headline::other("NoClusters", "no cluster matches spec.selector", false),
        fine if fine.is_ready() && not_ready_count > 0 => {
            let is_new = members
                .iter()
                .any(|(cluster, _)| cluster.status.as_ref().is_none_or(|status| status.agent.last_seen.is_empty()));
            Headline::other(
                if is_new { WAIT_CHECK_IN } else { OFFLINE },
                &format!("no agent is checking in for {listed}"),
                true,
            )
        }
        headline => headline,
    };
    let error = group.spec.selector.as_ref().and_then(|written| selector::parse(written).err());
    let error = error.map(|error| format!("spec.selector is invalid: {error}"));
    let headline = headline.stalled_by(error.as_deref());
    let old = group.status.clone().unwrap_or_default();
    let names = if listed.is_empty() { listed } else { format!(" ({listed})") };
    let new = ClusterGroupStatus {
        conditions: headline.conditions(&old.conditions, &[], vec![Verdict::unless(PROCESSED, error.as_deref())]),
        cluster_count: count,
        non_ready_cluster_count: not_ready_count,
        non_ready_clusters: not_ready,
        display: ClusterGroupDisplay {
            ready_clusters: format!("{}/{count}{names}", count - not_ready_count),
            ready_bundles: tally.fraction(),
            state: headline.state,
        },
        resource_counts: tally.counts,
        summary: tally.summary,
        observed_generation: group.metadata.generation.unwrap_or_default(),
    };
    let stored = headline::publish(&hub, &*group, [&old, &new], |status| &status.conditions).await?;
    hub.caches.groups.catch_up(stored.as_ref()).await;
    Ok(())
}
