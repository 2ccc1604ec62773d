//! The part of a render that is left to the member, because it needs encrypted files.

use serde::{Deserialize, Serialize};
use tidegate_api::Decryption;

use super::chart::{self, Chart};
use super::kustomization::Kustomization;
use crate::base::resources::{Files, as_list};
use crate::diagnostic::Diagnostic;
use crate::sops::File;

/// All files are as the repository has them, so that the member can check their MACs. A chart keeps its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Encrypted {
    pub decryption: Decryption,
    /// Raw manifests: each that is encrypted or has an encrypted patch, with its patches.
    #[serde(with = "as_list")]
    pub manifests: Files,
    /// The overlays that apply to those.
    pub overlays: Vec<String>,
    /// A kustomization that needs an encrypted file, and so is built on the member.
    pub kustomization: Option<Kustomization>,
    #[serde(with = "as_list")]
    pub values_files: Files,
}

impl Encrypted {
    /// Every file that must be decrypted.
    pub fn files(&self, chart: Option<&Chart>) -> Result<Vec<File>, Diagnostic> {
        let kustomizations = self.kustomization.iter().chain(chart.and_then(|chart| chart.kustomization.as_ref()));
        let mut all: Vec<_> = self.manifests.iter().chain(&self.values_files).collect();
        all.extend(kustomizations.flat_map(|kustomization| &kustomization.files));
        all.extend(chart.into_iter().flat_map(|chart| chart::encrypted_files(&chart.files)));
        all.into_iter().filter_map(|(name, bytes)| File::parse(name, bytes).transpose()).collect()
    }
}
