//! The state of each object of a GitRepo on each cluster, as Rancher's dashboard reads it, within a bounded size.

use std::collections::{BTreeMap, BTreeSet};

use tidegate_api::{PerClusterState, ResourceCounts, ResourceKey, SourceResource, State};
use tidegate_model::Key;
use tidegate_model::status::{Report, add_counts};
use tidegate_plan::bundle::BundleReport;
use tidegate_runtime::Caches;

const MAX_RESOURCES: usize = 300;
const MAX_CLUSTERS: usize = 200;
/// The clusters that all the lists of all the resources name together.
const MAX_NAMES: usize = 1_500;

/// Fleet's states of an object, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum ObjectState {
    Missing,
    Orphaned,
    Modified,
    NotReady,
    Unknown,
    WaitApplied,
    Pending,
    Ready,
}

/// One object on all its clusters.
#[derive(Default)]
struct Object {
    clusters: BTreeMap<ObjectState, Vec<String>>,
    /// A list of clusters was cut, or some cluster's report was.
    is_incomplete: bool,
}

impl Object {
    fn worst(&self) -> ObjectState {
        self.clusters.keys().next().copied().unwrap_or(ObjectState::Ready)
    }
}

/// Clusters on which every object has the same state. Most clusters are alike, so each object is visited once for all.
struct Alike<'a> {
    keys: Vec<&'a ResourceKey>,
    report: &'a Report,
    clusters: Vec<String>,
}

#[derive(Default)]
pub struct Resources {
    objects: BTreeMap<ResourceKey, Object>,
    counts: BTreeMap<Key, ResourceCounts>,
}

/// The state of the objects that a report does not name, and whether it may have left out some that differ.
fn default_state(report: &Report) -> (ObjectState, bool) {
    let named = (report.modified.len() + report.non_ready.len()) as i64;
    let is_cut = report.counts.unknown > 0 || report.counts.desired_ready.saturating_sub(report.counts.ready) > named;
    match report.state {
        State::Pending => (ObjectState::Pending, false),
        State::WaitApplied | State::ErrApplied => (ObjectState::WaitApplied, false),
        _ if is_cut || report.offline => (ObjectState::Unknown, is_cut),
        State::OutOfSync => (ObjectState::WaitApplied, false),
        _ => (ObjectState::Ready, false),
    }
}

impl Resources {
    /// Adds one Bundle. `rendered` stands in for the objects of a cluster that has reported none.
    pub fn add(&mut self, caches: &Caches, bundle: &Key, rendered: &[ResourceKey], bundle_report: &BundleReport) {
        let deployments: BTreeMap<Key, _> =
            caches.deployments_of(bundle).into_iter().filter_map(|found| Some((found.cluster()?, found))).collect();
        let mut groups = BTreeMap::new();
        for (cluster, report) in bundle_report.clusters.iter().filter(|(_, report)| !report.removing) {
            add_counts(self.counts.entry(cluster.clone()).or_default(), report.counts);
            let status = deployments.get(cluster).map(|found| found.reported());
            let status = status.filter(|status| !status.applied_objects.is_empty());
            let applied = status.map(|status| status.applied_deployment_id.as_str());
            // A cluster that names objects of its own is like no other.
            let unique = (!report.modified.is_empty() || !report.non_ready.is_empty()).then_some(cluster);
            let group = groups.entry((applied, default_state(report), unique)).or_insert_with(|| {
                let keys = match status {
                    Some(status) => status.applied_objects.iter().map(|object| &object.key).collect(),
                    None => rendered.iter().collect(),
                };
                Alike { keys, report, clusters: Vec::new() }
            });
            group.clusters.push(cluster.to_string());
        }
        groups.into_values().for_each(|group| self.add_alike(group));
    }

    fn add_alike(&mut self, Alike { keys, report, clusters }: Alike) {
        let (default, is_cut) = default_state(report);
        let mut states: BTreeMap<&ResourceKey, ObjectState> = keys.into_iter().map(|key| (key, default)).collect();
        states.extend(report.non_ready.iter().map(|object| (&object.key, ObjectState::NotReady)));
        states.extend(report.modified.iter().map(|object| match (object.missing, object.delete) {
            (true, _) => (&object.key, ObjectState::Missing),
            (_, true) => (&object.key, ObjectState::Orphaned),
            _ => (&object.key, ObjectState::Modified),
        }));
        for (key, state) in states {
            let object = self.objects.entry(key.clone()).or_default();
            let list = object.clusters.entry(state).or_default();
            let room = MAX_CLUSTERS.saturating_sub(list.len());
            list.extend(clusters.iter().take(room).cloned());
            object.is_incomplete |= is_cut || clusters.len() > room;
        }
    }

    /// The status's `resources` and `perClusterResourceCounts`. What is Ready is the first to be left out.
    pub fn finish(self) -> (Vec<SourceResource>, BTreeMap<String, ResourceCounts>) {
        let mut objects = Vec::from_iter(self.objects);
        objects.sort_by_key(|(_, object)| object.worst());
        objects.truncate(MAX_RESOURCES);
        let states: BTreeSet<_> = objects.iter().flat_map(|(_, object)| object.clusters.keys().copied()).collect();
        let mut room = MAX_NAMES;
        for state in states {
            for (_, object) in &mut objects {
                let Some(list) = object.clusters.get_mut(&state) else { continue };
                object.is_incomplete |= list.len() > room;
                list.sort();
                list.truncate(room);
                room -= list.len();
            }
        }
        let resources = BTreeMap::from_iter(objects).into_iter().map(|(key, object)| resource(key, object));
        let mut counts = Vec::from_iter(self.counts);
        counts.sort_by_key(|(_, counts)| counts.ready == counts.desired_ready);
        let counts = counts.into_iter().take(MAX_CLUSTERS).map(|(cluster, counts)| (cluster.to_string(), counts));
        (resources.collect(), counts.collect())
    }
}

fn resource(key: ResourceKey, mut object: Object) -> SourceResource {
    let state = format!("{:?}", object.worst());
    let mut clusters = |state| object.clusters.remove(&state).unwrap_or_default();
    SourceResource {
        type_: [key.group(), &key.kind.to_lowercase()].join(".").trim_start_matches('.').into(),
        id: [key.namespace.as_str(), &key.name].join("/").trim_start_matches('/').into(),
        key,
        state,
        incomplete_state: object.is_incomplete,
        per_cluster_state: PerClusterState {
            missing: clusters(ObjectState::Missing),
            orphaned: clusters(ObjectState::Orphaned),
            modified: clusters(ObjectState::Modified),
            not_ready: clusters(ObjectState::NotReady),
            unknown: clusters(ObjectState::Unknown),
            wait_applied: clusters(ObjectState::WaitApplied),
            pending: clusters(ObjectState::Pending),
            ready: clusters(ObjectState::Ready),
        },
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
        let mut bundle_report = BundleReport::default();
        let healthy = Report { state: State::Ready, ..Report::default() };
        bundle_report
            .clusters
            .extend((0..2_000).map(|index| (Key::new("fleet-default", &format!("store-{index:04}")), healthy.clone())));
        let modified = vec![ModifiedStatus { key: key(999), missing: true, ..Default::default() }];
        let counts = ResourceCounts { desired_ready: 1, ..Default::default() };
        bundle_report
            .clusters
            .insert(Key::new("fleet-default", "zoo"), Report { state: State::Modified, modified, counts, ..healthy });
        let mut all = Resources::default();
        all.add(&Caches::default(), &Key::default(), &(0..1_000).map(key).collect::<Vec<_>>(), &bundle_report);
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
