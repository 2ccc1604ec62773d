//! A Bundle as the hub stores it: without its Helm values and, if they are large, without its files.

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use tidegate_api::{AnyMap, Bundle, BundleResource, BundleSpec, Content};

use super::values::Sealed;
use super::{Payload, values};
use crate::base::diagnostic::Diagnostic;
use crate::base::{limits, resources};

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

/// With the namespace in the name of its Content, a Bundle cannot refer to the files of another tenant.
fn key_of(bundle: &Bundle) -> Vec<u8> {
    format!("bundle files of {}", bundle.namespace().unwrap_or_default()).into_bytes()
}

impl Parts {
    pub fn of(mut bundle: Bundle) -> Result<Self, Diagnostic> {
        let key = key_of(&bundle);
        let values: Vec<AnyMap> =
            bundle.spec.all_options().map(|options| std::mem::take(&mut options.helm.values)).collect();
        let sealed = values
            .iter()
            .any(|values| !values.0.is_empty())
            .then(|| Sealed::new(&BundleValues { values }, &key))
            .transpose()?;
        bundle.spec.values_hash = sealed.as_ref().map(|sealed| sealed.hash.clone()).unwrap_or_default();

        let size = |files: &[BundleResource]| serde_json::to_vec(files).map_or(usize::MAX, |json| json.len());
        let (mut contents, plain) = (Vec::new(), size(&bundle.spec.resources));
        if plain > limits::CHUNK_BYTES {
            // Text shrinks to a tenth at best, so larger files are not worth the try.
            let files =
                (plain < 10 * limits::CHUNK_BYTES).then(|| resources::decode(&bundle.spec.resources)).transpose()?;
            match files.map(|files| resources::encode(&files, true)).filter(|files| size(files) <= limits::CHUNK_BYTES)
            {
                Some(compressed) => bundle.spec.resources = compressed,
                None => {
                    contents = Payload { resources: std::mem::take(&mut bundle.spec.resources), ..Payload::default() }
                        .seal(&key)?;
                    bundle.spec.contents_id = contents[0].name_any();
                }
            }
        }
        Ok(Self {
            values: sealed.map(|sealed| sealed.secret(&bundle.namespace().unwrap_or_default())),
            bundle,
            contents,
        })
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
