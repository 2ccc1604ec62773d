//! What a scan keeps for the next one, which then reads only the folders that have changed.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::ResourceExt;
use tidegate_api::Bundle;
use tidegate_model::Diagnostic;

use super::discover::BundleFolder;
use super::inputs::Inputs;
use super::request::Request;
use super::tree::Tree;

/// What each bundle folder was read from. It holds no files, and is valid only for the same settings.
#[derive(Clone, Default)]
pub struct FolderIndex(pub(super) BTreeMap<BundleFolder, Arc<ReadFolder>>);

pub(super) struct ReadFolder {
    pub bundle: String,
    pub inputs: Inputs,
    pub warnings: Vec<Diagnostic>,
    pub differences: Vec<Diagnostic>,
}

/// The last scan of a repository, and what the hub has made of it.
#[derive(Default)]
pub struct Earlier {
    pub folders: Arc<FolderIndex>,
    /// By name, the Bundles that are still on the hub as they were published. Any other folder is read again.
    pub bundles: BTreeMap<String, Arc<Bundle>>,
}

impl Earlier {
    /// The stored Bundle of a folder that has not changed, with the labels of this scan.
    pub(super) fn unchanged(
        &self,
        tree: &dyn Tree,
        request: &Request,
        found: &BundleFolder,
    ) -> Option<(Bundle, Arc<ReadFolder>)> {
        let read = self.folders.0.get(found)?;
        let stored = self.bundles.get(&read.bundle).filter(|_| read.inputs.are_same_in(tree))?;
        let mut bundle = Bundle { metadata: stored.metadata.clone(), spec: stored.spec.clone(), status: None };
        let commit = request.labels.get_key_value(tidegate_api::labels::COMMIT);
        bundle.labels_mut().extend(commit.map(|(key, commit)| (key.clone(), commit.clone())));
        Some((bundle, read.clone()))
    }
}
