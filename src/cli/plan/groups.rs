//! Gathers the clusters that get one and the same change.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::Serialize;
use tidegate_model::Key;
use tidegate_model::base::object::ObjectId;

use super::difference::{Fate, ObjectChange, between};
use super::{Plan, waves};

/// What becomes of one bundle on some cluster.
pub struct Change {
    pub bundle: String,
    /// `add`, `change`, `redeploy` or `remove`.
    pub action: &'static str,
    pub objects: Vec<ObjectChange>,
    pub removal_limit: usize,
}

#[derive(Serialize)]
pub struct Group {
    pub namespace: String,
    pub bundle: String,
    pub action: &'static str,
    pub clusters: Vec<String>,
    pub objects: Vec<ObjectChange>,
}

#[derive(Default)]
pub struct Changes {
    /// With the namespace of each Bundle.
    by_cluster: BTreeMap<Key, Vec<(String, Rc<Change>)>>,
    pub rollouts: Vec<waves::Simulated>,
}

impl Changes {
    pub fn add(&mut self, namespace: &str, cluster: &Key, change: Rc<Change>) {
        self.by_cluster.entry(cluster.clone()).or_default().push((namespace.into(), change));
    }

    pub fn conclude(self, plan: &mut Plan, shown: &dyn Fn(&Key) -> String) {
        let mut alike = BTreeMap::<Vec<*const Change>, (&Vec<(String, Rc<Change>)>, Vec<String>)>::new();
        for (cluster, changes) in &self.by_cluster {
            alike
                .entry(changes.iter().map(|(_, change)| Rc::as_ptr(change)).collect())
                .or_insert((changes, Vec::new()))
                .1
                .push(shown(cluster));
        }
        let (mut groups, mut removals) = (BTreeMap::<_, Group>::new(), BTreeMap::<_, usize>::new());
        for (changes, clusters) in alike.values() {
            let leaving = changes.iter().filter(|(_, change)| change.action == "remove").count();
            for (namespace, change) in *changes {
                let objects = with_moves(change, changes);
                if change.action == "remove" && objects.iter().any(|object| object.action != "move") {
                    let count = removals.entry((namespace, &change.bundle)).or_default();
                    *count += clusters.len();
                    if leaving.max(*count) > change.removal_limit {
                        let (bundle, limit) = (&change.bundle, change.removal_limit);
                        plan.notes.insert(format!("the removal of {bundle} will wait for `tidegate approve`, as it is past the removalLimit of {limit}"));
                    }
                }
                let same =
                    objects.iter().map(|object| format!("{}{}", object.fingerprint, object.note)).collect::<Vec<_>>();
                let fresh = || Group {
                    namespace: namespace.clone(),
                    bundle: change.bundle.clone(),
                    action: change.action,
                    clusters: Vec::new(),
                    objects,
                };
                groups
                    .entry((namespace, &change.bundle, change.action, same))
                    .or_insert_with(fresh)
                    .clusters
                    .extend(clusters.iter().cloned());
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
        let (id, goes) = (ObjectId::from(&object.key), is_leaving(object));
        let is_counterpart = |other: &ObjectChange| {
            other.whole.is_some()
                && is_leaving(other) != goes
                && other.key.name == id.name
                && ObjectId::from(&other.key) == id
        };
        let found =
            all.iter().find_map(|(_, other)| Some((other, other.objects.iter().find(|one| is_counterpart(one))?)));
        if let Some((other, counterpart)) = found {
            if !goes {
                let fate =
                    Fate { options: &Default::default(), is_removal: false, is_chart: false, is_displaced: false };
                let edits = between(counterpart.whole.as_deref(), object.whole.as_deref(), &fate);
                (object.manifest, object.fields) =
                    (Default::default(), edits.map(|edits| edits.fields).unwrap_or_default());
                object.fingerprint += &counterpart.fingerprint;
            }
            (object.action, object.note) =
                ("move", format!("{} the bundle {}", if goes { "to" } else { "from" }, other.bundle));
        }
    }
    objects
}
