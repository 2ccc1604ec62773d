//! The other Bundles of the same source. One change to that source may move objects among them.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use kube::ResourceExt;
use tidegate_api::{Bundle, State};
use tidegate_model::Key;
use tidegate_model::source::moves::Moved;
use tidegate_model::source::renames::renamed_from;
use tidegate_model::source::replacements::replaced_names;
use tidegate_model::source::{Unpublished, is_retired};

use super::report::BundleReport;
use crate::rollout::RETIRED_INPUTS;

const MAX_PENDING_RECEIVERS: usize = 3;

/// Something that may take over a deployment's objects, and whose newest revision the agent cannot see yet. The agent
/// deletes nothing while there is one. The text is stored in the deployment's `spec.heirs`.
#[derive(Clone, Debug, PartialEq)]
pub enum PendingReceiver {
    /// The Bundles of this change that are still to be written.
    RestOfChange,
    /// A part of the source that could not be read, as the publisher describes it.
    Unreadable(String),
    Bundle(String),
}

impl fmt::Display for PendingReceiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RestOfChange => f.write_str("the rest of this change"),
            Self::Unreadable(part) => f.write_str(part),
            Self::Bundle(name) => write!(f, "the bundle {name}"),
        }
    }
}

#[derive(Default)]
pub struct Siblings {
    /// Some of them are still being written.
    pub is_publishing: bool,
    /// The one that has this Bundle's chart now, under another release name.
    pub successor: Option<String>,
    /// Those that had this Bundle's chart before, until someone approves their removal.
    pub predecessors: Vec<String>,
    /// The retired ones that this Bundle replaces, as after a rename, oldest first.
    pub replaced: Vec<Arc<Bundle>>,
    /// The objects of other Bundles, of any source, that this Bundle's newest change takes over.
    pub moved_in: BTreeSet<Moved>,
    /// Those Bundles, if that change has yet to start its revision.
    pub donors: Vec<Arc<Bundle>>,
    /// A sibling with gates may turn out to be one of those, once it is rendered. Nothing may be written until then.
    pub awaits_donor: bool,
    /// Some other Bundle replaces one of those too, so each has only a part of it.
    pub is_split: bool,
    /// Those that replace this Bundle.
    replacements: Vec<String>,
    /// Those of them whose rollout is not complete.
    pub(super) unfinished_replacements: Vec<String>,
    /// Those whose targets are not known, so that they may be for any cluster.
    pub(super) unknown: Vec<PendingReceiver>,
    known: Vec<(String, Arc<BundleReport>)>,
}

impl Siblings {
    /// `all` are the source's Bundles that are not being deleted, each with its latest report.
    pub fn new(own_name: &str, all: &[(Arc<Bundle>, Option<Arc<BundleReport>>)]) -> Self {
        let mut siblings = Self::default();
        for (bundle, report) in all {
            let name = bundle.name_any();
            match Unpublished::of(bundle) {
                Some(Unpublished::InProgress) => siblings.is_publishing = true,
                Some(Unpublished::Unread(part)) => siblings.unknown.push(PendingReceiver::Unreadable(part)),
                None => {}
            }
            if name == own_name {
                siblings.find_predecessors(bundle, all);
            } else if !is_retired(bundle) {
                if replaced_names(bundle).any(|old| old == own_name) {
                    siblings.replacements.push(name.clone());
                    let is_complete =
                        bundle.status.iter().any(|it| it.rollout.complete && it.rollout.halted.is_empty());
                    siblings.unfinished_replacements.extend((!is_complete).then(|| name.clone()));
                }
                if renamed_from(bundle).any(|old| old == own_name) {
                    siblings.successor = Some(name.clone());
                }
                match report.clone().filter(|report| report.describes(bundle) && report.is_complete) {
                    Some(report) => siblings.known.push((name, report)),
                    None => siblings.unknown.push(PendingReceiver::Bundle(name)),
                }
            }
        }
        siblings
    }

    /// Notes that some folder of the source could not be read, which may be the receiver of any object.
    pub fn add_unreadable(&mut self) {
        self.unknown.push(PendingReceiver::Unreadable("the folders that could not be read".into()));
    }

    fn find_predecessors(&mut self, own: &Bundle, all: &[(Arc<Bundle>, Option<Arc<BundleReport>>)]) {
        let bundles = || all.iter().map(|(bundle, _)| bundle);
        let named = |name: &str| bundles().find(|other| other.name_any() == name);
        // The removal of a renamed chart becomes a revision only once it is approved.
        let is_unapproved = |old: &&Arc<Bundle>| {
            old.status.as_ref().is_none_or(|status| !status.rollout.inputs.starts_with(RETIRED_INPUTS))
        };
        self.predecessors =
            renamed_from(own).filter_map(named).filter(is_unapproved).map(|old| old.name_any()).collect();
        self.replaced = replaced_names(own).filter_map(named).cloned().collect();
        self.replaced.sort_by_key(|old| old.creation_timestamp());
        let replacing =
            |name| bundles().filter(|new| !is_retired(new) && replaced_names(new).any(|old| old == name)).count();
        // If a rename is dropped half way, the newer Bundle has the canaries, and so must leave first.
        let is_dropped = |new: &&Arc<Bundle>| {
            is_retired(own)
                && is_retired(new)
                && new.creation_timestamp() > own.creation_timestamp()
                && replaced_names(new).any(|old| old == own.name_any())
        };
        self.unfinished_replacements.extend(bundles().filter(is_dropped).map(|new| new.name_any()));
        self.is_split = replaced_names(own).any(|name| replacing(name) > 1);
    }

    pub(super) fn is_replaced(&self) -> bool {
        !self.replacements.is_empty()
    }

    /// Those of this Bundle's replacements that have yet to reach a cluster. `None` if none of them is for that cluster.
    pub(super) fn awaited_replacements(&self, cluster: &Key) -> Option<Vec<String>> {
        let mut awaited = None;
        for name in &self.replacements {
            let known = self.known.iter().find(|(known, _)| known == name);
            let has_arrived = match known.map(|(_, report)| report.clusters.get(cluster)) {
                Some(Some(report)) if !report.removing => report.staged && report.state != State::Pending,
                Some(_) => continue,
                None => false,
            };
            awaited.get_or_insert_with(Vec::new).extend((!has_arrived).then(|| name.clone()));
        }
        awaited
    }

    pub(super) fn pending_receivers(&self, cluster: &Key) -> Vec<PendingReceiver> {
        let mut receivers = if self.is_publishing { vec![PendingReceiver::RestOfChange] } else { Vec::new() };
        receivers.extend(self.unknown.iter().take(MAX_PENDING_RECEIVERS).cloned());
        for (name, report) in &self.known {
            if report.clusters.get(cluster).is_some_and(|report| !report.staged && !report.removing) {
                receivers.push(PendingReceiver::Bundle(name.clone()));
            }
        }
        receivers.truncate(MAX_PENDING_RECEIVERS);
        receivers
    }
}
