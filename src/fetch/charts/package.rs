//! A chart that came as an archive.

use sha2::{Digest, Sha256};
use tidegate_model::base::resources::Files;

use super::cache::Weigh;

#[derive(Clone, Default)]
pub struct Package {
    pub files: Files,
    /// That of the archive or, in a registry, of its manifest.
    pub digest: String,
}

impl Weigh for Package {
    const CAPACITY: usize = Files::CAPACITY;
    fn bytes(&self) -> usize {
        self.files.bytes()
    }
}

pub fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}
