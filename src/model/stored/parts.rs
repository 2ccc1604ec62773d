//! A Bundle as the hub stores it: without its Helm values and, if they are large, without its files.

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use tidegate_api::{AnyMap, Bundle, BundleResource, BundleSpec, Content};

use super::values::PackedValues;
use super::{Payload, values};
use crate::base::{limits, resources};
use crate::diagnostic::Diagnostic;

/// The objects that one Bundle is stored as.
pub struct Parts {
    pub bundle: Bundle,
    pub values: Option<Secret>,
    pub contents: Vec<Content>,
}

/// The values of the bundle, and then those of each target.
#[derive(Serialize, Deserialize)]
struct BundleValues {
    values: Vec<AnyMap>,
}

impl super::versioned::Format for BundleValues {
    const NEWEST: u32 = 1;

    fn lowest_version(&self) -> u32 {
        let Self { values: _ } = self;
        1
    }
}

/// The key for the hashes. It holds the namespace, so that a Bundle cannot refer to the files of another tenant.
fn key_of(bundle: &Bundle) -> Vec<u8> {
    format!("bundle files of {}", bundle.namespace().unwrap_or_default()).into_bytes()
}

/// Compresses the files if they do not fit one object. If they still do not, moves them into the returned Contents.
fn shrink_files(spec: &mut BundleSpec, key: &[u8]) -> Result<Vec<Content>, Diagnostic> {
    let size = |files: &[BundleResource]| serde_json::to_vec(files).map_or(usize::MAX, |json| json.len());
    let plain_size = size(&spec.resources);
    if plain_size <= limits::CHUNK_BYTES {
        return Ok(Vec::new());
    }
    // Text shrinks to a tenth at best, so larger files are not worth trying.
    if plain_size < 10 * limits::CHUNK_BYTES {
        let compressed = resources::encode(&resources::decode(&spec.resources)?, true);
        if size(&compressed) <= limits::CHUNK_BYTES {
            spec.resources = compressed;
            return Ok(Vec::new());
        }
    }
    let contents = Payload { resources: std::mem::take(&mut spec.resources), ..Payload::default() }.to_contents(key)?;
    spec.contents_id = contents[0].name_any();
    Ok(contents)
}

impl Parts {
    /// Moves a Bundle's values into a Secret, and its files into Contents if they are too large to stay.
    pub fn of(mut bundle: Bundle) -> Result<Self, Diagnostic> {
        let key = key_of(&bundle);
        let values: Vec<AnyMap> =
            bundle.spec.all_options().map(|options| std::mem::take(&mut options.helm.values)).collect();
        let mut secret = None;
        bundle.spec.values_hash.clear();
        if values.iter().any(|values| !values.0.is_empty()) {
            let packed = PackedValues::new(&BundleValues { values }, &key)?;
            secret = Some(packed.secret(&bundle.namespace().unwrap_or_default()));
            bundle.spec.values_hash = packed.hash;
        }
        let contents = shrink_files(&mut bundle.spec, &key)?;
        Ok(Self { bundle, values: secret, contents })
    }

    /// The whole spec again, from what `contentsId` and `valuesHash` refer to.
    pub fn join(bundle: &Bundle, files: Option<Payload>, secret: Option<&Secret>) -> Result<BundleSpec, Diagnostic> {
        let mut spec = bundle.spec.clone();
        if let Some(files) = files {
            if files.name(&key_of(bundle)) != spec.contents_id {
                return Err(Diagnostic::new(
                    "contentsId names a Content that does not hold files of this namespace; take it out",
                ));
            }
            spec.resources = files.resources;
        }
        if let Some(secret) = secret {
            let BundleValues { values } = values::open(secret)?;
            if values.len() != spec.targets.len() + 1 {
                return Err(Diagnostic::new(
                    "the targets were edited apart from their stored values; change them in fleet.yaml",
                ));
            }
            for (options, mut stored) in spec.all_options().zip(values) {
                crate::targeting::merge::values(&mut stored.0, std::mem::take(&mut options.helm.values.0));
                options.helm.values = stored;
            }
        }
        Ok(spec)
    }
}
