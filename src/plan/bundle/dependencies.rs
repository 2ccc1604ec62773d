//! `dependsOn`: holds a cluster until the bundles that this one needs run their newest revision there.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use kube::ResourceExt;
use tidegate_api::{Bundle, Dependency, State, labels};
use tidegate_model::Key;
use tidegate_model::relations::repo_of;
use tidegate_model::source::{Unpublished, is_behind, is_dependency};

use super::report::{BundleReport, STAGE_VERSION};
use crate::rollout::DependencyWait;

#[derive(Default)]
pub struct Dependencies {
    /// Each entry of `dependsOn`, with the Bundles that it matches.
    entries: Vec<(Dependency, Vec<Matched>)>,
    /// The Bundles of a cycle that this one is in, starting and ending with it.
    cycle: Vec<Matched>,
}

struct Matched {
    name: String,
    /// `None` until its newest revision has been planned.
    report: Option<Arc<BundleReport>>,
    /// It is from another commit of the same repository, as reading it has failed or the commit is still being written.
    is_at_other_commit: bool,
}

impl Dependencies {
    /// `all` are the hub's Bundles that are not being deleted, each with its latest report.
    pub fn new(bundle: &Bundle, all: &[(Arc<Bundle>, Option<Arc<BundleReport>>)]) -> Self {
        // Dependencies are written first, but in a cycle one of them comes later.
        let is_being_published = all.iter().any(|(other, _)| {
            Unpublished::of(other) == Some(Unpublished::InProgress) && repo_of(other) == repo_of(bundle)
        });
        let matched = |index: usize| {
            let (other, report) = &all[index];
            let is_current = |report: &Arc<BundleReport>| {
                report.describes(other)
                    && (report.labels == *other.labels() || other.annotations().contains_key(STAGE_VERSION))
            };
            let same_repo = repo_of(other).is_some() && repo_of(other) == repo_of(bundle);
            // The Bundles of a stage's commit all have its label. Those on the hub have that of their last change.
            let same_commit = match bundle.annotations().contains_key(STAGE_VERSION) {
                true => other.labels().get(labels::COMMIT) == bundle.labels().get(labels::COMMIT),
                false => !is_behind(other) && !is_being_published,
            };
            Matched {
                name: other.name_any(),
                report: report.clone().filter(is_current),
                is_at_other_commit: same_repo && !same_commit,
            }
        };
        let bundles: Vec<&Bundle> = all.iter().map(|(other, _)| &**other).collect();
        let entries = bundle.spec.depends_on.iter().map(|entry| {
            let indexes = (0..all.len()).filter(|index| is_dependency(bundle, entry, bundles[*index]));
            (entry.clone(), indexes.map(matched).collect())
        });
        let path = shortest_cycle(bundle, &bundles);
        Self { entries: entries.collect(), cycle: path.last().into_iter().chain(&path).copied().map(matched).collect() }
    }

    /// What the cluster must wait for, if anything.
    pub(super) fn wait(&self, cluster: &Key) -> Option<DependencyWait> {
        let wait = self.entries.iter().find_map(|(entry, matched)| wait_for(entry, matched, cluster))?;
        let targets_cluster =
            |matched: &Matched| matched.report.as_ref().is_some_and(|report| report.clusters.contains_key(cluster));
        if self.cycle.is_empty() || !self.cycle.iter().all(targets_cluster) {
            return Some(wait);
        }
        Some(DependencyWait::Cycle { bundles: self.cycle.iter().map(|matched| matched.name.clone()).collect() })
    }
}

fn wait_for(entry: &Dependency, matched: &[Matched], cluster: &Key) -> Option<DependencyWait> {
    let accepted = if entry.accepted_states.is_empty() { &[State::Ready] } else { &entry.accepted_states[..] };
    let mut is_deployed_here = false;
    for Matched { name, report, is_at_other_commit } in matched {
        let Some(report) = report.as_ref().filter(|report| report.problem.is_none() || !report.clusters.is_empty())
        else {
            return Some(DependencyWait::NewRevision { bundle: name.clone() });
        };
        let Some(report) = report.clusters.get(cluster).filter(|report| !report.removing) else { continue };
        is_deployed_here = true;
        if !accepted.contains(&report.state) {
            return Some(DependencyWait::State { bundle: name.clone(), state: report.state });
        }
        // Whoever accepts one of the other states accepts that the newest revision is not applied.
        let is_old = !report.current && matches!(report.state, State::Ready | State::NotReady | State::Modified);
        if is_old || *is_at_other_commit {
            return Some(DependencyWait::NewRevision { bundle: name.clone() });
        }
    }
    match entry.name.as_str() {
        _ if is_deployed_here => None,
        "" => Some(DependencyWait::NoMatch),
        name => Some(DependencyWait::NotTargeted { bundle: name.into() }),
    }
}

/// The indexes in `all` of the shortest path from `start` back to itself, ending with `start`. Empty if there is none.
fn shortest_cycle(start: &Bundle, all: &[&Bundle]) -> Vec<usize> {
    let mut paths = VecDeque::from([Vec::<usize>::new()]);
    let mut seen = BTreeSet::new();
    while let Some(path) = paths.pop_front() {
        let last = path.last().map_or(start, |index| all[*index]);
        for (index, next) in all.iter().enumerate() {
            if !last.spec.depends_on.iter().any(|entry| is_dependency(last, entry, next)) {
                continue;
            }
            let longer = [&path[..], &[index]].concat();
            if Key::of(*next) == Key::of(start) {
                return longer;
            }
            if seen.insert(index) {
                paths.push_back(longer);
            }
        }
    }
    Vec::new()
}
