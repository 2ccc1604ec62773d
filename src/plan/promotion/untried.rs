//! Finds the changes that passed the earlier stages with less proof than their verdicts suggest.

use std::collections::BTreeMap;

use kube::ResourceExt;
use tidegate_api::{Bundle, BundleSpec, SourceRevision, StageAssignment, StageOutcome};
use tidegate_model::stored::revision;
use tidegate_model::targeting::{ClusterFacts, Targeting};

use super::revisions::Revisions;

/// One stage, and those before it.
pub struct Case<'a> {
    pub revisions: &'a Revisions,
    pub own: &'a StageAssignment,
    pub earlier: Vec<&'a StageAssignment>,
    pub own_clusters: Vec<&'a ClusterFacts>,
    pub earlier_clusters: Vec<&'a ClusterFacts>,
}

impl Case<'_> {
    /// By the name of each revision on its way here: a Bundle that it changes here, and that has left all earlier
    /// stages since this stage's commit. A bundle may be leaving because it fails, so its removal proves no change.
    pub fn withdrawn(&self) -> BTreeMap<String, String> {
        let mut found = BTreeMap::new();
        let current = self.own.assigned.as_ref().and_then(|assigned| self.revisions.get(&assigned.revision));
        let Some(current) = current.filter(|_| !self.earlier.is_empty()) else { return found };
        let newer = self.revisions.iter().take_while(|it| it.spec.read_at > current.spec.read_at);
        let newer: Vec<&SourceRevision> = newer.filter(|it| !it.spec.hotfix).collect();
        if newer.is_empty() {
            return found;
        }
        let here = revision::open(current);
        // If a revision cannot be opened, any bundle may have been in the earlier stages then.
        let mut is_past_unknown = here.is_err();
        let here = here.unwrap_or_default();
        let mut tried: BTreeMap<String, Bundle> = here.clone();
        tried.retain(|_, bundle| is_for_any(&bundle.spec, &self.earlier_clusters));
        for revision in newer.into_iter().rev() {
            let Ok(bundles) = revision::open(revision) else {
                is_past_unknown = true;
                continue;
            };
            // A bundle that is new here may be a tried one, whose folder was renamed as it left.
            let has_lost_one = tried.keys().any(|name| !bundles.contains_key(name));
            for (name, bundle) in bundles {
                let may_have_left =
                    is_past_unknown || tried.contains_key(&name) || (has_lost_one && !here.contains_key(&name));
                let is_targeted_alike = |old: &Bundle| {
                    (&old.spec.targets, &old.spec.target_restrictions)
                        == (&bundle.spec.targets, &bundle.spec.target_restrictions)
                };
                if tried.get(&name).is_some_and(is_targeted_alike) || is_for_any(&bundle.spec, &self.earlier_clusters) {
                    tried.insert(name, bundle);
                } else if may_have_left && self.changes(here.get(&name), &bundle) {
                    found.entry(revision.name_any()).or_insert(name);
                }
            }
        }
        found
    }

    /// Whether some cluster of this stage may get something that it does not have.
    fn changes(&self, old: Option<&Bundle>, new: &Bundle) -> bool {
        let inputs = |bundle: &Bundle, cluster| {
            let targeting = Targeting::new(&bundle.spec).ok()?;
            let options = targeting.options(&targeting.choose(cluster).ok()??);
            Some((options, bundle.spec.contents_id.clone(), bundle.spec.values_hash.clone()))
        };
        self.own_clusters.iter().any(|cluster| {
            inputs(new, cluster).is_some_and(|new| Some(new) != old.and_then(|old| inputs(old, cluster)))
        })
    }

    /// The Bundles of the stage's open commit whose change has failed in an earlier stage, each with that stage. The
    /// mend may be for that stage alone, as in its overlay, which no one can tell from here.
    pub fn mended(&self) -> BTreeMap<String, String> {
        let revision = |name: &String| self.revisions.get(name);
        let history = &self.own.history;
        let open = history.first().filter(|entry| entry.outcome != StageOutcome::Passed);
        let passed = history.iter().find(|entry| entry.outcome == StageOutcome::Passed);
        let mut found = BTreeMap::new();
        let Some((open, passed)) =
            open.and_then(|it| revision(&it.revision)).zip(passed.and_then(|it| revision(&it.revision)))
        else {
            return found;
        };
        let is_between =
            |it: &&SourceRevision| passed.spec.read_at < it.spec.read_at && it.spec.read_at < open.spec.read_at;
        for stage in &self.earlier {
            let failed = stage.history.iter().filter(|entry| entry.outcome == StageOutcome::Failed);
            for failed in failed.filter_map(|entry| revision(&entry.revision)).filter(is_between) {
                found.extend(Revisions::changed_between(passed, failed).into_iter().map(|it| (it, stage.name.clone())));
            }
        }
        found
    }
}

/// One whose targets cannot be read fails where it is planned, and so counts.
fn is_for_any(spec: &BundleSpec, clusters: &[&ClusterFacts]) -> bool {
    Targeting::new(spec).map_or(true, |it| clusters.iter().any(|cluster| !matches!(it.choose(cluster), Ok(None))))
}
