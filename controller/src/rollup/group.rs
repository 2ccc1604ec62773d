//! Computes and writes the status of a ClusterGroup.

use std::sync::Arc;

use tidegate_api::{ClusterGroupDisplay, ClusterGroupStatus, State};
use tidegate_model::Key;
use tidegate_model::base::limits;
use tidegate_model::relations::is_offline;
use tidegate_model::status::conditions::Verdict;
use tidegate_model::status::{Cause, Notice, Tally, events};
use tidegate_model::targeting::selector;
use tidegate_runtime::snapshot::disruption;

use super::cluster::PROCESSED;
use super::overall::{self, Overall, OverallState};
use crate::hub::Hub;

pub async fn group(hub: Arc<Hub>, key: Key) -> kube::Result<()> {
    let Some(group) = hub.caches.groups.get(&key).filter(|group| hub.owns(&**group)) else { return Ok(()) };
    if !hub.caches.has_deployments_of(&key.namespace) {
        hub.await_watch(&hub.queues.group_status, key);
        return Ok(());
    }
    let mut members = hub.caches.members(&key.namespace);
    members.retain(|(_, facts)| facts.groups.iter().any(|joined| joined.name == key.name));
    let reports = hub.caches.reports.all();
    let mut tally = Tally::default();
    let mut not_ready = Vec::new();
    for (cluster, facts) in &members {
        let cluster_key = Key::of(&**cluster);
        let mut ready = !is_offline(cluster);
        for (bundle, bundle_report) in &reports {
            let Some(report) = bundle_report.clusters.get(&cluster_key) else { continue };
            tally.add(|| bundle.name.clone(), report);
            ready &= report.removing || report.state == State::Ready;
        }
        if !ready {
            not_ready.push(facts.name.clone());
        }
    }
    let count = members.len() as i64;
    let not_ready_count = not_ready.len() as i64;
    not_ready.truncate(limits::STATUS_ENTRIES);
    let listed = not_ready.join(",");
    let overall = match Overall::of(&tally, "Bundle") {
        _ if count == 0 => Overall::new(OverallState::NoClusters, "no cluster matches spec.selector"),
        ready if ready.is_ready() && not_ready_count > 0 => {
            let is_new = members
                .iter()
                .any(|(cluster, _)| cluster.status.as_ref().is_none_or(|status| status.agent.last_seen.is_empty()));
            let state = if is_new { OverallState::WaitCheckIn } else { OverallState::Offline };
            Overall { is_reconciling: true, ..Overall::new(state, &format!("no agent is checking in for {listed}")) }
        }
        overall => overall,
    };
    let error = group.spec.selector.as_ref().and_then(|written| selector::parse(written).err());
    let error = error.map(|error| format!("spec.selector is invalid: {error}"));
    let budgets = disruption::read(&hub.caches, &[key.namespace.as_str()].into(), None).groups;
    let error = error.or(budgets.into_iter().find(|budget| budget.name == key.name).and_then(|it| it.limit.err()));
    let overall = overall.stalled_by(error.as_ref().map(|error| Notice::new(Cause::Spec, error)));
    let old = group.status.clone().unwrap_or_default();
    let names = if listed.is_empty() { listed } else { format!(" ({listed})") };
    let new = ClusterGroupStatus {
        conditions: overall.conditions(&old.conditions, &[], vec![Verdict::unless(PROCESSED, error.as_deref())]),
        cluster_count: count,
        non_ready_cluster_count: not_ready_count,
        non_ready_clusters: not_ready,
        display: ClusterGroupDisplay {
            ready_clusters: format!("{}/{count}{names}", count - not_ready_count),
            ready_bundles: tally.fraction(),
            state: overall.state.to_string(),
        },
        resource_counts: tally.counts,
        summary: tally.summary,
        observed_generation: group.metadata.generation.unwrap_or_default(),
    };
    let is_new_spec = old.observed_generation != new.observed_generation;
    let events = events::between(&old.conditions, &new.conditions, is_new_spec);
    let stored = overall::write(&hub, &*group, &old, &new, events).await?;
    hub.caches.groups.catch_up(stored.as_ref()).await;
    Ok(())
}
