//! The Bundles in a SourceRevision. They hold no file and no value, so whoever may read Bundles may read these.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use tidegate_api::{Bundle, BundleSpec, SourceRevision, labels};

use super::Parts;
use super::versioned::{self, Format};
use crate::Diagnostic;
use crate::base::names::sha256_hex;
use crate::base::{gzip, limits};
use crate::source::{moves, renames};

#[derive(Serialize, Deserialize)]
struct Stored {
    bundles: BTreeMap<String, StoredBundle>,
}

#[derive(Serialize, Deserialize)]
struct StoredBundle {
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    spec: BundleSpec,
}

impl Format for Stored {
    const NEWEST: u32 = 1;

    fn lowest_version(&self) -> u32 {
        1
    }
}

/// The objects that keep one scanned Bundle. They are the same for each commit that leaves its folder alone.
pub fn parts_of(mut bundle: Bundle) -> Result<Parts, Diagnostic> {
    renames::annotate_chart(&mut bundle);
    let objects = moves::objects_hash(&bundle);
    bundle.annotations_mut().insert(labels::OBJECTS.into(), objects);
    bundle.labels_mut().remove(labels::COMMIT);
    bundle.annotations_mut().remove(labels::STAGED);
    // A pause applies at once, to whichever commit a cluster has.
    bundle.spec.paused = false;
    Parts::without_files(bundle)
}

/// A SourceRevision's `bundles` and `digest`.
pub fn pack(bundles: impl IntoIterator<Item = Bundle>) -> Result<(ByteString, String), Diagnostic> {
    let stored = |bundle: Bundle| {
        let name = bundle.name_any();
        let labels = bundle.metadata.labels.unwrap_or_default();
        (name, StoredBundle { labels, annotations: bundle.metadata.annotations.unwrap_or_default(), spec: bundle.spec })
    };
    let json = versioned::write(&Stored { bundles: bundles.into_iter().map(stored).collect() });
    let packed = gzip::pack(&json);
    if packed.len() > limits::CHUNK_BYTES {
        return Err("the settings of its bundles are too large to keep; split the GitRepo by its `paths`".into());
    }
    Ok((ByteString(packed), sha256_hex(json)[..32].into()))
}

/// Its Bundles by name, with no commit label.
pub fn open(revision: &SourceRevision) -> Result<BTreeMap<String, Bundle>, Diagnostic> {
    let unreadable = |why: String| Diagnostic::new(format!("the SourceRevision {} {why}", revision.name_any()));
    let json = gzip::unpack(&revision.spec.bundles.0, limits::PAYLOAD_BYTES);
    let json = json.map_err(|error| unreadable(format!("is damaged: {error}")))?;
    let stored: Stored = versioned::read(&json).map_err(|error| unreadable(error.to_string()))?;
    let whole = |(name, stored): (String, StoredBundle)| {
        let mut bundle = Bundle::new(&name, stored.spec);
        bundle.metadata.namespace = revision.namespace();
        bundle.metadata.labels = Some(stored.labels);
        bundle.metadata.annotations = Some(stored.annotations);
        (name, bundle)
    };
    Ok(stored.bundles.into_iter().map(whole).collect())
}
