//! The other Bundles of the same source. One change to that source may move objects among them.

use std::fmt;
use std::sync::Arc;

use kube::ResourceExt;
use tidegate_api::Bundle;
use tidegate_model::Key;
use tidegate_model::source::renames::renamed_from;
use tidegate_model::source::{Unpublished, is_retired};

use super::report::{BundleReport, Version};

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
    /// Those that had this Bundle's chart before.
    pub predecessors: Vec<String>,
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
                let exists = |old: &&str| all.iter().any(|(other, _)| other.name_any() == *old);
                siblings.predecessors = renamed_from(bundle).filter(exists).map(String::from).collect();
            } else if !is_retired(bundle) {
                if renamed_from(bundle).any(|old| old == own_name) {
                    siblings.successor = Some(name.clone());
                }
                match report.clone().filter(|report| report.version == Version::of(&**bundle) && report.is_complete) {
                    Some(report) => siblings.known.push((name, report)),
                    None => siblings.unknown.push(PendingReceiver::Bundle(name)),
                }
            }
        }
        siblings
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
