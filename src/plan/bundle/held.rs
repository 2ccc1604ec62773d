//! The plan for clusters that have no commit to run: it writes nothing, and says why.

use tidegate_model::status::Report;

use super::output::{BundlePlan, ClusterPlan};
use super::snapshot::BundleSnapshot;
use crate::rollout::Hold;

pub fn hold_all(snapshot: &BundleSnapshot, hold: &Hold) -> BundlePlan {
    let mut plan = BundlePlan::default();
    for cluster in &snapshot.clusters {
        let running = cluster.existing.as_ref().map(|own| Report::new(&own.spec, own.reported()));
        let running = running.unwrap_or_default();
        let is_removed = running.removing;
        let report = if is_removed { running } else { running.unstaged() };
        let is_explained = report.message.is_empty() && !is_removed;
        let report = if is_explained { report.with_message(&hold.to_string()) } else { report };
        // The deletion of a retired Bundle would remove it from these clusters.
        plan.removal_waits |= cluster.existing.is_some() && !is_removed;
        plan.targets.push(cluster.key.clone());
        let cluster_plan = ClusterPlan {
            report: Report { offline: cluster.offline_since.is_some(), ..report },
            hold: (!is_removed).then(|| (hold.clone(), hold.to_string())),
            explained: is_explained.then(|| hold.clone()),
        };
        plan.clusters.insert(cluster.key.clone(), cluster_plan);
    }
    plan
}
