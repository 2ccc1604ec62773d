//! Reads how much of each ClusterGroup's `maxDisrupted` is in use. The deployments are the only record of that.

use std::collections::BTreeSet;

use kube::ResourceExt;
use tidegate_api::{Cluster, ClusterGroup, labels};
use tidegate_model::base::names;
use tidegate_model::relations::is_offline;
use tidegate_model::status::{self, Running};
use tidegate_model::targeting::ClusterFacts;
use tidegate_model::{Key, strategy};
use tidegate_plan::bundle::Deployment;
use tidegate_plan::rollout::{Disruption, GroupBudget};

use crate::caches::Caches;

/// Whether a Cluster's namespace has a group with a budget.
pub fn has_budgets(caches: &Caches, namespace: &str) -> bool {
    caches.groups.in_namespace(namespace).iter().any(|group| group.spec.max_disrupted.is_some())
}

/// The budgets in these namespaces, for a Bundle of this shard.
pub fn read(caches: &Caches, namespaces: &BTreeSet<&str>, shard: Option<&str>) -> Disruption {
    let mut disruption = Disruption::default();
    for namespace in namespaces.iter().filter(|namespace| has_budgets(caches, namespace)) {
        let clusters = caches.members(namespace);
        for group in caches.groups.in_namespace(namespace) {
            let Some(written) = &group.spec.max_disrupted else { continue };
            let members: Vec<&Cluster> =
                clusters.iter().filter(|(_, facts)| may_be_in(facts, &group)).map(|(it, _)| &**it).collect();
            let mut shards: BTreeSet<String> = shard.map(String::from).into_iter().collect();
            for cluster in &members {
                let own = caches.deployments.in_namespace(&names::cluster_namespace(namespace, &cluster.name_any()));
                shards.extend(own.iter().map(|it| it.label(labels::SHARD).cloned().unwrap_or_default()));
                if is_offline(cluster) || own.iter().any(|deployment| is_disrupted(deployment)) {
                    disruption.disrupted.insert(Key::of(*cluster).to_string());
                }
            }
            let is_known =
                |(_, facts): &(_, ClusterFacts)| facts.unreadable_groups.iter().all(|it| it.name != group.name_any());
            let limit = match strategy::max_disrupted(written, members.len()) {
                _ if !clusters.iter().all(is_known) => Err("its selector is invalid".into()),
                Ok(_) if shards.len() > 1 => {
                    Err("maxDisrupted cannot span shards; give all that deploys to its clusters one shard".into())
                }
                limit => limit.map_err(|error| error.to_string()),
            };
            let members = members.iter().map(|cluster| Key::of(*cluster).to_string()).collect();
            disruption.groups.push(GroupBudget { name: group.name_any(), limit, members });
        }
    }
    disruption
}

fn may_be_in(cluster: &ClusterFacts, group: &ClusterGroup) -> bool {
    cluster.groups.iter().chain(&cluster.unreadable_groups).any(|own| own.name == group.name_any())
}

fn is_disrupted(deployment: &Deployment) -> bool {
    let reported = deployment.reported();
    if deployment.spec.remove {
        return reported.removed_generation != deployment.metadata.generation;
    }
    status::running(&deployment.spec, reported) == Running::Unavailable
}
