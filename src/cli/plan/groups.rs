//! Groups the clusters that get the same change, and recognises objects that move between bundles.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::Value;
use tidegate_api::GateRules;
use tidegate_model::Key;
use tidegate_model::base::object::ObjectId;
use tidegate_plan::member::deletion::Forecast;

use super::difference::{ObjectChange, between};
use super::result::{Group, Plan};
use super::waves;

/// What becomes of one bundle on some cluster.
pub struct Change {
    pub bundle: String,
    /// `add`, `change`, `redeploy` or `remove`.
    pub action: &'static str,
    pub objects: Vec<ObjectChange>,
    /// All the objects that the cluster is to have.
    pub after: Vec<Value>,
    pub removal_limit: usize,
}

/// The changes of all bundles, before they are grouped. Clusters with the same change share one [`Change`].
#[derive(Default)]
pub struct Changes {
    /// With the namespace of each Bundle.
    by_cluster: BTreeMap<Key, Vec<(String, Rc<Change>)>>,
    pub rollouts: Vec<waves::Simulated>,
    /// The bundles whose rollout follows that of another, as in a rename, and is not shown.
    pub replaced: BTreeSet<String>,
    /// For each bundle that receives objects: the rules of the bundles that they come from.
    pub inherited: BTreeMap<String, Vec<GateRules>>,
}

impl Changes {
    pub fn add(&mut self, namespace: &str, cluster: &Key, change: Rc<Change>) {
        self.by_cluster.entry(cluster.clone()).or_default().push((namespace.into(), change));
    }

    pub fn of(&self, bundle: &Key, cluster: &Key) -> Option<&Rc<Change>> {
        let mut changes = self.by_cluster.get(cluster)?.iter();
        changes
            .find(|(namespace, change)| *namespace == bundle.namespace && change.bundle == bundle.name)
            .map(|(_, it)| it)
    }

    /// The bundle that gains this object on a cluster.
    pub fn receiver_of(&self, id: &ObjectId, cluster: &Key) -> Option<&str> {
        let gains = |object: &ObjectChange| object.action == "create" && ObjectId::from(&object.key) == *id;
        let (_, change) = self.by_cluster.get(cluster)?.iter().find(|(_, change)| change.objects.iter().any(gains))?;
        Some(&change.bundle)
    }

    /// Fills in the plan's groups and rollouts. `shown` gives the name to print for a cluster.
    pub fn add_to(self, plan: &mut Plan, shown: &dyn Fn(&Key) -> String) {
        // Moves depend on all the changes of a cluster, so they are looked for once for each distinct set.
        let mut alike = BTreeMap::new();
        for (cluster, changes) in &self.by_cluster {
            let identity: Vec<*const Change> = changes.iter().map(|(_, change)| Rc::as_ptr(change)).collect();
            let (_, clusters) = alike.entry(identity).or_insert((changes, Vec::new()));
            clusters.push(shown(cluster));
        }
        let mut groups = BTreeMap::<_, Group>::new();
        let mut removals = BTreeMap::<_, usize>::new();
        for (changes, clusters) in alike.values() {
            let removed_from_cluster = changes.iter().filter(|(_, change)| change.action == "remove").count();
            for (namespace, change) in *changes {
                let objects = with_moves(change, changes);
                if change.action == "remove" && objects.iter().any(|object| object.action != "move") {
                    let count = removals.entry((namespace, &change.bundle)).or_default();
                    *count += clusters.len();
                    if removed_from_cluster.max(*count) > change.removal_limit {
                        let bundle = &change.bundle;
                        let limit = change.removal_limit;
                        plan.notes.insert(format!(
                            "the removal of {bundle} will wait for `tidegate approve`, as it is past the removalLimit of {limit}"
                        ));
                    }
                }
                let fingerprints =
                    objects.iter().map(|object| format!("{}{}", object.fingerprint, object.note)).collect::<Vec<_>>();
                let group = groups.entry((namespace, &change.bundle, change.action, fingerprints)).or_insert(Group {
                    namespace: namespace.clone(),
                    bundle: change.bundle.clone(),
                    action: change.action,
                    clusters: Vec::new(),
                    objects,
                });
                group.clusters.extend_from_slice(clusters);
            }
        }
        plan.groups = groups.into_values().collect();
        plan.groups.iter_mut().for_each(|group| group.clusters.sort());
        plan.groups.sort_by(|one, other| {
            (&one.namespace, &one.bundle, &one.clusters).cmp(&(&other.namespace, &other.bundle, &other.clusters))
        });
        plan.rollouts = self.rollouts.into_iter().map(|rollout| rollout.named(shown)).collect();
    }
}

/// An object that one bundle loses and another gains on the same cluster is neither deleted nor created.
fn with_moves(own: &Change, all: &[(String, Rc<Change>)]) -> Vec<ObjectChange> {
    let is_leaving = |object: &ObjectChange| matches!(object.action, "delete" | "keep");
    let mut objects = own.objects.clone();
    for object in objects.iter_mut().filter(|object| object.whole.is_some()) {
        let id = ObjectId::from(&object.key);
        let leaves = is_leaving(object);
        let is_counterpart = |other: &ObjectChange| {
            other.whole.is_some()
                && is_leaving(other) != leaves
                && other.key.name == id.name
                && ObjectId::from(&other.key) == id
        };
        let found =
            all.iter().find_map(|(_, other)| Some((other, other.objects.iter().find(|one| is_counterpart(one))?)));
        if let Some((other, counterpart)) = found {
            if !leaves {
                let forecast = Forecast {
                    options: &Default::default(),
                    is_removal: false,
                    is_chart: false,
                    is_other_release: false,
                };
                let edits = between(counterpart.whole.as_deref(), object.whole.as_deref(), &forecast);
                object.manifest = Default::default();
                object.fields = edits.map(|edits| edits.fields).unwrap_or_default();
                object.fingerprint += &counterpart.fingerprint;
            }
            object.action = "move";
            object.note = format!("{} the bundle {}", if leaves { "to" } else { "from" }, other.bundle);
        }
    }
    objects
}
