//! `dependsOn`: holds a cluster until the bundles that this one needs run their newest revision there.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use kube::ResourceExt;
use tidegate_api::{Bundle, Dependency, State, labels};
use tidegate_model::Key;
use tidegate_model::relations::{is_deleted, repo_of};
use tidegate_model::source::is_dependency;

use super::{BundleReport, Caches, Version};

pub struct Dependencies<'a> {
    bundle: &'a Bundle,
    /// The Bundles that each entry means.
    meant: Vec<Vec<Needed>>,
    /// The Bundles of a cycle that this one is in, starting and ending with it.
    cycle: Vec<Needed>,
}

struct Needed {
    name: String,
    /// `None` while its newest revision has not been worked out.
    account: Option<Arc<BundleReport>>,
    /// It is from another commit of the same repository: its turn to be read has not come, or reading it failed.
    trails: bool,
}

impl<'a> Dependencies<'a> {
    pub fn of(caches: &Caches, bundle: &'a Bundle) -> Self {
        let mut all = caches.bundles.all();
        all.retain(|other| !is_deleted(&**other));
        let needed = |other: &Bundle| {
            let account = caches.reports.get(&Key::of(other));
            let same_repo = repo_of(other).is_some() && repo_of(other) == repo_of(bundle);
            Needed {
                name: other.name_any(),
                account: account
                    .filter(|account| account.version == Version::of(other) && account.labels == *other.labels()),
                trails: same_repo && other.labels().get(labels::COMMIT) != bundle.labels().get(labels::COMMIT),
            }
        };
        let meant =
            |entry| all.iter().filter(|other| is_dependency(bundle, entry, other)).map(|other| needed(other)).collect();
        Self {
            bundle,
            meant: bundle.spec.depends_on.iter().map(meant).collect(),
            cycle: cycle(bundle, &all).into_iter().map(needed).collect(),
        }
    }

    /// What the cluster must wait for, if anything. An error if it would wait for ever.
    pub fn hold(&self, cluster: &Key) -> Option<Result<String, String>> {
        let wait = self
            .bundle
            .spec
            .depends_on
            .iter()
            .zip(&self.meant)
            .find_map(|(entry, meant)| wait_for(entry, meant, cluster))?;
        let is_here =
            |needed: &Needed| needed.account.as_ref().is_some_and(|account| account.reports.contains_key(cluster));
        if self.cycle.is_empty() || !self.cycle.iter().all(is_here) {
            return Some(Ok(wait));
        }
        let names: Vec<&str> = self.cycle.iter().map(|needed| needed.name.as_str()).collect();
        Some(Err(format!("dependsOn forms a cycle, {}; take one of them out", names.join(" -> "))))
    }
}

fn wait_for(entry: &Dependency, meant: &[Needed], cluster: &Key) -> Option<String> {
    let accepted = if entry.accepted_states.is_empty() { &[State::Ready] } else { &entry.accepted_states[..] };
    let mut any = false;
    for Needed { name, account, trails } in meant {
        let Some(account) = account.as_ref().filter(|account| account.problem.is_none() || !account.reports.is_empty())
        else {
            return Some(format!("waiting for the new revision of the dependency {name}"));
        };
        let Some(report) = account.reports.get(cluster).filter(|report| !report.removing) else { continue };
        any = true;
        // The other states say by themselves that the newest revision is not applied.
        let is_old =
            *trails || (!report.current && matches!(report.state, State::Ready | State::NotReady | State::Modified));
        if !accepted.contains(&report.state) {
            return Some(format!("waiting for the dependency {name}, which is {}", report.state));
        } else if is_old {
            return Some(format!("waiting for the new revision of the dependency {name}"));
        }
    }
    (!any).then(|| match entry.name.as_str() {
        "" => "waiting for a dependency: no bundle for this cluster matches the selector".into(),
        name => format!("waiting for the dependency {name}, but this cluster gets no bundle of that name"),
    })
}

/// The shortest way from `start` back to itself, or nothing.
fn cycle<'a>(start: &'a Bundle, all: &'a [Arc<Bundle>]) -> Vec<&'a Bundle> {
    let (mut ways, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(way) = ways.pop_front() {
        let last = way[way.len() - 1];
        for next in all.iter().filter(|next| last.spec.depends_on.iter().any(|entry| is_dependency(last, entry, next)))
        {
            let longer = [&way[..], &[next]].concat();
            if Key::of(&**next) == Key::of(start) {
                return longer;
            }
            ways.extend(seen.insert(Key::of(&**next)).then_some(longer));
        }
    }
    Vec::new()
}
