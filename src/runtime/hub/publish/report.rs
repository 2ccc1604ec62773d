//! What a run of the publisher has done, for a GitRepo's status and the output of `tidegate apply`.

use std::collections::BTreeSet;

use kube::ResourceExt;
use kube::core::ObjectMeta;
use tidegate_api::Bundle;
use tidegate_model::Diagnostic;
use tidegate_plan::publish::{KeepReason, PublishError};

#[derive(Default)]
pub struct Published {
    /// The hub's answer to each write, in order.
    pub written: Vec<(Bundle, WriteResult)>,
    /// The Bundles of the scan that the hub already had.
    pub skipped: Vec<String>,
    /// A watch that has delivered this version has delivered all that the run has changed.
    pub last_change: Option<Box<Bundle>>,
    pub retired: Vec<String>,
    /// The Bundles that the scan lacks, and that were not retired.
    pub kept: Vec<String>,
    pub errors: Vec<Diagnostic>,
    /// Whether some of the errors may clear with no change to the source.
    pub has_transient_error: bool,
}

impl Published {
    /// The Bundles that the hub now has as the scan has them.
    pub fn accepted(&self) -> BTreeSet<String> {
        self.written.iter().map(|(bundle, _)| bundle.name_any()).chain(self.skipped.iter().cloned()).collect()
    }

    pub(crate) fn add_refusal(&mut self, folder: &str, error: &PublishError) {
        self.errors.push(Diagnostic::new(error.to_string()).under(folder));
        self.has_transient_error |= error.is_transient();
    }

    pub(crate) fn add_kept(&mut self, name: String, folder: &str, reason: KeepReason) {
        // The other reasons follow from an error that is already reported, or are no error.
        if reason == KeepReason::FolderEmpty {
            let hint = "to remove what it deployed, delete the folder or set `allowEmpty: true`";
            let message = format!("has no files left, so the Bundle {name} is kept; {hint}");
            self.errors.push(Diagnostic::new(message).under(folder));
        }
        self.kept.push(name);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteResult {
    Created,
    Updated,
    Unchanged,
}

impl WriteResult {
    pub(crate) fn between(old: Option<&ObjectMeta>, new: &ObjectMeta) -> Self {
        match old {
            None => Self::Created,
            Some(old) if old.generation == new.generation && old.labels == new.labels => Self::Unchanged,
            Some(_) => Self::Updated,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Updated => "updated",
            Self::Unchanged => "unchanged",
        }
    }
}
