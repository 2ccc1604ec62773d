//! The status of a Bundle.

use tidegate_api::{Bundle, BundleDisplay, BundleStatus, PartitionStatus, ResourceKey};
use tidegate_model::status::Tally;
use tidegate_model::status::conditions::{SCHEDULED, Verdict};
use tidegate_plan::rollout::{Hold, PartitionPlan};
use tidegate_runtime::dispatch::BundleReport;
use tidegate_runtime::dispatch::decide::Decision;

use super::headline;
use super::headline::{EXPEDITED, Headline};
use crate::hub::Hub;

const MOST_PARTITIONS: usize = 100;

fn count(number: usize) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}

pub async fn bundle(
    hub: &Hub,
    bundle: &Bundle,
    account: &BundleReport,
    decision: &Decision,
    keys: &[ResourceKey],
) -> anyhow::Result<()> {
    let (plan, mut tally) = (&decision.plan, Tally::default());
    account.reports.iter().for_each(|(cluster, report)| tally.add(|| cluster.to_string(), report));
    let mut headline = match tally.worst() {
        Some(_) => Headline::of(&tally, "Cluster"),
        None => Headline::other(
            "NoTargets",
            "no cluster matches; check the targets, and the clusters' labels and groups",
            false,
        ),
    };
    headline.hold = decision.holds.iter().next().map(|(hold, message)| (hold.reason(), message.clone()));
    let headline = headline.stalled_by(account.problem.as_deref());
    let window = decision.holds.get(&Hold::Window);
    let mut more = vec![window.map_or(Verdict::plain(SCHEDULED, false), |message| {
        Verdict::because(SCHEDULED, true, Hold::Window.reason(), message)
    })];
    if !decision.hurried.is_empty() {
        let (revision, clusters) = (&plan.memory.revision, decision.hurried.join(", ").replace('*', "every cluster"));
        more.push(Verdict::because(
            EXPEDITED,
            true,
            EXPEDITED,
            &format!("`tidegate approve --now` lets revision {revision} past gates and windows on {clusters}"),
        ));
    }
    let partition = |partition: &PartitionPlan| PartitionStatus {
        name: partition.name.clone(),
        count: count(partition.members.len()),
        max_unavailable: count(partition.max_unavailable),
        unavailable: count(partition.unfinished),
        summary: decision.summary_of(partition, &account.reports),
    };
    let old = bundle.status.clone().unwrap_or_default();
    let new = BundleStatus {
        conditions: headline.conditions(&old.conditions, &[account.warnings.clone(), tally.warnings()].concat(), more),
        display: BundleDisplay { ready_clusters: tally.fraction(), state: headline.state },
        summary: tally.summary,
        newly_created: count(decision.created),
        max_new: count(decision.max_new),
        unavailable: count(plan.unavailable),
        max_unavailable: count(plan.max_unavailable),
        unavailable_partitions: count(plan.unavailable_partitions),
        max_unavailable_partitions: count(plan.max_unavailable_partitions),
        partitions: plan.partitions.iter().take(MOST_PARTITIONS).map(partition).collect(),
        rollout: plan.memory.clone(),
        unrendered: decision.unrendered.clone(),
        held_removals: decision.held.clone(),
        resource_key: keys.to_vec(),
        observed_generation: account.version.generation,
    };
    let stored = headline::publish(hub, bundle, [&old, &new], |status| &status.conditions).await?;
    hub.remember_status(bundle, stored).await;
    Ok(())
}
