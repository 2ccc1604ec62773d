//! The state of each object of a GitRepo on each cluster, as Rancher's dashboard reads it, within a bounded size.

use std::collections::BTreeMap;

use tidegate_api::{GitRepoResource, PerClusterState, ResourceCounts, ResourceKey, State};
use tidegate_model::Key;
use tidegate_model::relations::cluster_of;
use tidegate_model::status::{Report, add_counts};
use tidegate_runtime::dispatch::{BundleReport, Caches};

const MOST_RESOURCES: usize = 300;
const MOST_CLUSTERS: usize = 200;
/// The clusters that all the lists of all the resources name together.
const MOST_NAMES: usize = 1_500;

/// Fleet's words, worst first.
const STATES: [&str; 8] = ["Missing", "Orphaned", "Modified", "NotReady", "Unknown", "WaitApplied", "Pending", "Ready"];
const READY: usize = 7;

#[derive(Default)]
pub struct Resources {
    /// The clusters by state, up to what could be shown, and whether there is more to it.
    objects: BTreeMap<ResourceKey, ([Vec<String>; 8], bool)>,
    counts: BTreeMap<Key, ResourceCounts>,
}

/// The state of the objects that a report does not name, and whether it may have left out some that differ.
fn usual(report: &Report) -> (&'static str, bool) {
    let (counts, named) = (report.counts, report.modified.len() + report.non_ready.len());
    let is_cut = counts.unknown > 0 || counts.desired_ready.saturating_sub(counts.ready) > named as i64;
    match report.state {
        State::Pending => ("Pending", false),
        State::WaitApplied | State::ErrApplied => ("WaitApplied", false),
        _ if is_cut || report.offline => ("Unknown", is_cut),
        State::OutOfSync => ("WaitApplied", false),
        _ => ("Ready", false),
    }
}

impl Resources {
    /// `rendered` stands in for the objects of a cluster that has reported none.
    pub fn add(&mut self, caches: &Caches, bundle: &Key, rendered: &[ResourceKey], account: &BundleReport) {
        let deployments: BTreeMap<Key, _> =
            caches.deployments_of(bundle).into_iter().filter_map(|found| Some((cluster_of(&*found)?, found))).collect();
        // Most clusters are alike, so each object is visited once for all of them.
        let mut alike = BTreeMap::<_, (Vec<&ResourceKey>, &Report, Vec<String>)>::new();
        for (cluster, report) in account.reports.iter().filter(|(_, report)| !report.removing) {
            add_counts(self.counts.entry(cluster.clone()).or_default(), report.counts);
            let status = deployments
                .get(cluster)
                .and_then(|found| found.status.as_ref())
                .filter(|status| !status.applied_objects.is_empty());
            let id = status.map(|status| status.applied_deployment_id.as_str());
            let own = (!report.modified.is_empty() || !report.non_ready.is_empty()).then_some(cluster);
            let keys = || {
                status.map_or_else(
                    || rendered.iter().collect(),
                    |status| status.applied_objects.iter().map(|one| &one.key).collect(),
                )
            };
            alike
                .entry((id, usual(report), own))
                .or_insert_with(|| (keys(), report, Vec::new()))
                .2
                .push(cluster.to_string());
        }
        for ((_, (usual, is_cut), _), (keys, report, clusters)) in alike {
            let mut states: BTreeMap<&ResourceKey, &str> = keys.into_iter().map(|key| (key, usual)).collect();
            states.extend(report.non_ready.iter().map(|one| (&one.key, "NotReady")));
            states.extend(report.modified.iter().map(|one| {
                (
                    &one.key,
                    if one.missing {
                        "Missing"
                    } else if one.delete {
                        "Orphaned"
                    } else {
                        "Modified"
                    },
                )
            }));
            for (key, state) in states {
                let (lists, is_incomplete) = self.objects.entry(key.clone()).or_default();
                let list = &mut lists[STATES.iter().position(|known| *known == state).unwrap_or(READY)];
                let room = MOST_CLUSTERS.saturating_sub(list.len());
                list.extend(clusters.iter().take(room).cloned());
                *is_incomplete |= is_cut || clusters.len() > room;
            }
        }
    }

    /// What is not Ready is left out last.
    pub fn finish(self) -> (Vec<GitRepoResource>, BTreeMap<String, ResourceCounts>) {
        let worst = |lists: &[Vec<String>; 8]| lists.iter().position(|list| !list.is_empty()).unwrap_or(READY);
        let mut objects: Vec<_> =
            self.objects.into_iter().map(|(key, (lists, is_cut))| (worst(&lists), key, lists, is_cut)).collect();
        objects.sort_by_key(|(state, ..)| *state);
        objects.truncate(MOST_RESOURCES);
        let mut room = MOST_NAMES;
        for state in 0..STATES.len() {
            for (_, _, lists, is_cut) in &mut objects {
                *is_cut |= lists[state].len() > room;
                lists[state].sort();
                lists[state].truncate(room);
                room -= lists[state].len();
            }
        }
        objects.sort_by(|one, other| one.1.cmp(&other.1));
        let resource = |(state, key, lists, incomplete_state): (usize, ResourceKey, [Vec<String>; 8], bool)| {
            let [missing, orphaned, modified, not_ready, unknown, wait_applied, pending, ready] = lists;
            GitRepoResource {
                type_: [key.group(), &key.kind.to_lowercase()].join(".").trim_start_matches('.').into(),
                id: [key.namespace.as_str(), &key.name].join("/").trim_start_matches('/').into(),
                key,
                state: STATES[state].into(),
                incomplete_state,
                per_cluster_state: PerClusterState {
                    missing,
                    orphaned,
                    modified,
                    not_ready,
                    unknown,
                    wait_applied,
                    pending,
                    ready,
                },
            }
        };
        let mut counts = Vec::from_iter(self.counts);
        counts.sort_by_key(|(_, counts)| counts.ready == counts.desired_ready);
        let counts = counts.into_iter().take(MOST_CLUSTERS).map(|(cluster, counts)| (cluster.to_string(), counts));
        (objects.into_iter().map(resource).collect(), counts.collect())
    }
}

#[cfg(test)]
mod tests {
    use tidegate_api::ModifiedStatus;

    use super::*;

    #[test]
    fn a_large_fleet_stays_within_bounds_and_keeps_what_is_wrong() {
        let key = |index: usize| ResourceKey {
            api_version: "apps/v1".into(),
            kind: "Deployment".into(),
            namespace: "monitoring".into(),
            name: format!("object-{index:04}"),
        };
        let mut account = BundleReport::default();
        let healthy = Report { state: State::Ready, ..Report::default() };
        account
            .reports
            .extend((0..2_000).map(|index| (Key::new("fleet-default", &format!("store-{index:04}")), healthy.clone())));
        let (modified, counts) = (
            vec![ModifiedStatus { key: key(999), missing: true, ..Default::default() }],
            ResourceCounts { desired_ready: 1, ..Default::default() },
        );
        account
            .reports
            .insert(Key::new("fleet-default", "zoo"), Report { state: State::Modified, modified, counts, ..healthy });
        let mut all = Resources::default();
        all.add(&Caches::default(), &Key::default(), &(0..1_000).map(key).collect::<Vec<_>>(), &account);
        let (resources, counts) = all.finish();
        let last = resources.last().unwrap();
        assert_eq!(
            (last.id.as_str(), last.type_.as_str(), last.state.as_str()),
            ("monitoring/object-0999", "apps.deployment", "Missing")
        );
        assert!(
            last.per_cluster_state.missing == ["fleet-default/zoo"]
                && last.incomplete_state
                && counts.contains_key("fleet-default/zoo")
        );
        assert!(serde_json::json!([resources, counts]).to_string().len() < 150_000);
    }
}
