//! The other Bundles of one source. A change to that source may move objects among them.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::ResourceExt;
use tidegate_api::labels;
use tidegate_model::Key;
use tidegate_model::relations::is_deleted;
use tidegate_model::source::is_retired;
use tidegate_model::source::succession::renamed_from;

use super::{BundleReport, Caches, Version};

const MOST_HEIRS: usize = 3;

#[derive(Default)]
pub struct Siblings {
    /// Some of them are still being written.
    pub is_publishing: bool,
    /// The one that has this Bundle's chart now, under another release name.
    pub successor: Option<String>,
    /// Those that had this Bundle's chart before.
    pub predecessors: Vec<String>,
    /// Those of which nothing is known for any cluster.
    unknown: Vec<String>,
    known: Vec<(String, Arc<BundleReport>)>,
}

impl Siblings {
    /// `marks` are the labels of the Bundle or, once that is gone, of one of its deployments.
    pub fn of(caches: &Caches, key: &Key, marks: &BTreeMap<String, String>) -> Self {
        let source =
            [labels::REPO_NAME, labels::APPLIED_AS].into_iter().find_map(|label| Some((label, marks.get(label)?)));
        let Some((label, source)) = source else { return Self::default() };
        let mut all = caches.bundles.in_namespace(&key.namespace);
        all.retain(|bundle| bundle.labels().get(label) == Some(source) && !is_deleted(&**bundle));
        let mut siblings = Self::default();
        for bundle in &all {
            let name = bundle.name_any();
            match bundle.annotations().get(labels::UNPUBLISHED).map(String::as_str) {
                Some("") => siblings.is_publishing = true,
                unread => siblings.unknown.extend(unread.map(String::from)),
            }
            if name == key.name {
                let is_there = |old: &&str| all.iter().any(|other| other.name_any() == *old);
                siblings.predecessors = renamed_from(bundle).filter(is_there).map(String::from).collect();
            } else if !is_retired(bundle) {
                if renamed_from(bundle).any(|old| old == key.name) {
                    siblings.successor = Some(name.clone());
                }
                let account = caches.reports.get(&Key::of(&**bundle));
                match account.filter(|account| account.version == Version::of(&**bundle) && account.knows_targets) {
                    Some(account) => siblings.known.push((name, account)),
                    None => siblings.unknown.push(format!("the bundle {name}")),
                }
            }
        }
        siblings
    }

    /// Those that may be for this cluster, and whose newest revision its agent cannot see yet.
    pub fn heirs(&self, cluster: &Key) -> Vec<String> {
        let is_unseen = |account: &BundleReport| {
            account.reports.get(cluster).is_some_and(|report| !report.staged && !report.removing)
        };
        let unseen =
            self.known.iter().filter(|(_, account)| is_unseen(account)).map(|(name, _)| format!("the bundle {name}"));
        let rest = self.is_publishing.then(|| "the rest of this change".into());
        rest.into_iter().chain(self.unknown.iter().cloned()).chain(unseen).take(MOST_HEIRS).collect()
    }
}
