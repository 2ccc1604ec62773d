//! A Bundle as the hub stores it: without its Helm values and patches, and without files that may hold a Secret.

use std::collections::BTreeMap;
use std::mem::take;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use tidegate_api::{AnyMap, Bundle, BundleResource, BundleSpec, Content, ObjectPatch, Options};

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

/// What the Secret holds. `values` and `options` are those of the bundle, and then those of each target.
#[derive(Serialize, Deserialize)]
struct BundleValues {
    values: Vec<AnyMap>,
    /// Empty if none is set.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    options: Vec<PrivateOptions>,
    /// The files, unless they are in Contents.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    resources: Vec<BundleResource>,
}

/// The options besides `helm.values` that may hold a secret.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PrivateOptions {
    template_values: BTreeMap<String, String>,
    patches: Vec<ObjectPatch>,
    /// `helm.chart`, if it may hold a login, a token or a key.
    chart: String,
    /// `helm.repo`, likewise.
    repo: String,
}

impl super::versioned::Format for BundleValues {
    const NEWEST: u32 = 2;

    fn lowest_version(&self) -> u32 {
        let Self { values: _, options, resources } = self;
        if options.is_empty() && resources.is_empty() { 1 } else { 2 }
    }
}

impl BundleValues {
    fn take_from(spec: &mut BundleSpec) -> Self {
        let values = spec.all_options().map(|options| take(&mut options.helm.values)).collect();
        let take_private = |options: &mut Options| PrivateOptions {
            template_values: take(&mut options.helm.template_values),
            patches: take(&mut options.patches),
            chart: take_if_private(&mut options.helm.chart),
            repo: take_if_private(&mut options.helm.repo),
        };
        let mut private: Vec<PrivateOptions> = spec.all_options().map(take_private).collect();
        if private.iter().all(|options| *options == PrivateOptions::default()) {
            private.clear();
        }
        let is_large = spec.resources.iter().map(|file| file.content.len()).sum::<usize>() > limits::CHUNK_BYTES / 2;
        let resources =
            if is_large || may_hold_secret(&spec.resources) { take(&mut spec.resources) } else { Vec::new() };
        Self { values, options: private, resources }
    }

    /// `None` if there is nothing to store.
    fn pack(&self, key: &[u8]) -> Result<Option<PackedValues>, Diagnostic> {
        let has_values = self.values.iter().any(|values| !values.0.is_empty());
        let is_needed = has_values || !self.options.is_empty() || !self.resources.is_empty();
        is_needed.then(|| PackedValues::new(self, key)).transpose()
    }

    /// What was added to the stored Bundle by hand goes on top.
    fn put_into(self, spec: &mut BundleSpec) {
        if !self.resources.is_empty() {
            let added = std::mem::replace(&mut spec.resources, self.resources);
            spec.resources.retain(|stored| added.iter().all(|file| file.name != stored.name));
            spec.resources.extend(added);
        }
        for (options, mut stored) in spec.all_options().zip(self.values) {
            crate::targeting::merge::values(&mut stored.0, take(&mut options.helm.values.0));
            options.helm.values = stored;
        }
        for (options, mut stored) in spec.all_options().zip(self.options) {
            stored.template_values.append(&mut options.helm.template_values);
            stored.patches.append(&mut options.patches);
            options.helm.template_values = stored.template_values;
            options.patches = stored.patches;
            for (url, stored) in [(&mut options.helm.chart, stored.chart), (&mut options.helm.repo, stored.repo)] {
                if url.is_empty() {
                    *url = stored;
                }
            }
        }
    }
}

/// A template or a generator can fill a Secret from any other file, so one mention counts for all of them. So does a
/// file that is not text, such as a packed subchart.
fn may_hold_secret(files: &[BundleResource]) -> bool {
    let is_plain = |bytes: &[u8]| {
        str::from_utf8(bytes).is_ok_and(|text| !text.contains('\0') && !text.to_lowercase().contains("secret"))
    };
    !resources::decode(files).is_ok_and(|files| files.values().all(|bytes| is_plain(bytes)))
}

fn take_if_private(url: &mut String) -> String {
    if url.contains(['@', '?']) { take(url) } else { String::new() }
}

/// The key for the hashes. It holds the namespace, so that a Bundle cannot refer to the files of another tenant.
fn key_of(bundle: &Bundle) -> Vec<u8> {
    format!("bundle files of {}", bundle.namespace().unwrap_or_default()).into_bytes()
}

impl Parts {
    /// Moves a Bundle's values, patches and secret files into a Secret, so that the right to read Bundles shows none of
    /// them. Files that do not fit there go into Contents.
    pub fn of(mut bundle: Bundle) -> Result<Self, Diagnostic> {
        let stored = BundleValues::take_from(&mut bundle.spec);
        Self::with(bundle, stored)
    }

    /// The same, but no file stays in the Bundle.
    pub(super) fn without_files(mut bundle: Bundle) -> Result<Self, Diagnostic> {
        let mut stored = BundleValues::take_from(&mut bundle.spec);
        stored.resources.append(&mut bundle.spec.resources);
        Self::with(bundle, stored)
    }

    fn with(mut bundle: Bundle, mut stored: BundleValues) -> Result<Self, Diagnostic> {
        let key = key_of(&bundle);
        // Text shrinks to a tenth at best, so larger files are not worth trying.
        let may_fit = stored.resources.iter().map(|file| file.content.len()).sum::<usize>() < 10 * limits::CHUNK_BYTES;
        let mut contents = Vec::new();
        let packed = match may_fit.then(|| stored.pack(&key)) {
            Some(Ok(packed)) => packed,
            _ => {
                let files = Payload { resources: take(&mut stored.resources), ..Payload::default() };
                contents = files.to_contents(&key)?;
                bundle.spec.contents_id = contents[0].name_any();
                stored.pack(&key)?
            }
        };
        let values = packed.as_ref().map(|packed| packed.secret(&bundle.namespace().unwrap_or_default()));
        bundle.spec.values_hash = packed.map(|packed| packed.hash).unwrap_or_default();
        Ok(Self { bundle, values, contents })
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
            let stored: BundleValues = values::open(secret)?;
            if stored.values.len() != spec.targets.len() + 1 {
                return Err(Diagnostic::new(
                    "the targets were edited apart from their stored values; change them in fleet.yaml",
                ));
            }
            stored.put_into(&mut spec);
        }
        Ok(spec)
    }
}
