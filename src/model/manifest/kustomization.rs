//! The input of one `kustomize build`.

use serde::{Deserialize, Serialize};

use crate::base::resources::{Files, as_list};

/// A kustomization, with every file that it needs and no other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kustomization {
    /// The name of the kustomization file.
    pub root: String,
    #[serde(with = "as_list")]
    pub files: Files,
    /// It refers to URLs, which `--allow-remote-bases` permits.
    pub remote: bool,
}
