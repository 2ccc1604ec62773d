//! A ClusterGroup's `maxDisrupted`: the budget that all bundles and repositories share.

use std::collections::BTreeSet;

use super::hold::DisruptionWait;

/// One ClusterGroup that has `maxDisrupted`. Clusters are given as `namespace/name`.
#[derive(Clone, Debug)]
pub struct GroupBudget {
    pub name: String,
    /// The error says why it cannot be kept to. It then holds every change.
    pub limit: Result<usize, String>,
    pub members: BTreeSet<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Disruption {
    pub groups: Vec<GroupBudget>,
    /// Their clusters that are offline, or have a deployment that is changing or not Ready.
    pub disrupted: BTreeSet<String>,
}

impl Disruption {
    pub fn covers(&self, cluster: &str) -> bool {
        self.groups.iter().any(|group| group.members.contains(cluster))
    }

    /// A cluster that is disrupted already may always change, since that may be the fix.
    pub(super) fn wait(&self, cluster: &str) -> Option<DisruptionWait> {
        let is_its = |group: &&GroupBudget| group.members.contains(cluster) && !self.disrupted.contains(cluster);
        self.groups.iter().filter(is_its).find_map(|GroupBudget { name, limit, members }| match limit {
            Ok(limit) => {
                let by = self.disrupted.intersection(members).nth(limit.saturating_sub(1))?;
                Some(DisruptionWait::Used { group: name.clone(), limit: *limit, by: by.clone() })
            }
            Err(error) => Some(DisruptionWait::Invalid { group: name.clone(), error: error.clone() }),
        })
    }

    pub(super) fn start(&mut self, cluster: &str) {
        if self.covers(cluster) {
            self.disrupted.insert(cluster.into());
        }
    }
}
