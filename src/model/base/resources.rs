//! Turns files into a Bundle's `resources` and back.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use tidegate_api::BundleResource;

use crate::base::paths::clean;
use crate::base::{gzip, limits};
use crate::diagnostic::Diagnostic;

/// A bundle's files, by their path within it.
pub type Files = BTreeMap<String, Vec<u8>>;

/// The error for the file that takes a bundle past its limits.
pub fn too_large() -> Diagnostic {
    let mib = limits::BUNDLE_BYTES >> 20;
    let files = limits::BUNDLE_FILES;
    Diagnostic::new(format!(
        "takes the bundle past the limit of {mib} MiB or {files} files; split the bundle, or list files in .fleetignore"
    ))
}

/// Text stays readable unless `compress` is set.
pub fn encode(files: &Files, compress: bool) -> Vec<BundleResource> {
    let resource = |(name, bytes): (&String, &Vec<u8>)| {
        let (content, encoding) = match str::from_utf8(bytes) {
            Ok(text) if !compress && !text.contains('\0') => (text.to_owned(), ""),
            _ => (BASE64_STANDARD.encode(gzip::pack(bytes)), "base64+gz"),
        };
        BundleResource { name: name.clone(), content, encoding: encoding.to_owned() }
    };
    files.iter().map(resource).collect()
}

/// The reverse of [`encode`]. A resource without a name gets one, as in Fleet.
pub fn decode(resources: &[BundleResource]) -> Result<Files, Diagnostic> {
    let mut files = Files::new();
    let mut bytes_left = limits::BUNDLE_BYTES;
    for (index, resource) in resources.iter().enumerate() {
        let name = match clean(&resource.name) {
            Some(name) if name.is_empty() => format!("manifests/file{index:03}.yaml"),
            Some(name) => name,
            None => return Err(Diagnostic::new("leads out of the bundle; drop the \"..\"").in_file(&resource.name)),
        };
        let bytes = content(resource, bytes_left).map_err(|error| error.in_file(&name))?;
        bytes_left = bytes_left.checked_sub(bytes.len()).ok_or_else(|| too_large().in_file(&name))?;
        if files.insert(name.clone(), bytes).is_some() {
            return Err(Diagnostic::new("is listed twice in `resources`; rename one").in_file(&name));
        }
    }
    Ok(files)
}

fn content(resource: &BundleResource, bytes_left: usize) -> Result<Vec<u8>, Diagnostic> {
    let encoding = resource.encoding.as_str();
    let wrong = |error: &dyn std::fmt::Display| Diagnostic::new(format!("cannot be decoded as {encoding}: {error}"));
    let base64 = || BASE64_STANDARD.decode(resource.content.replace(['\n', '\r'], "")).map_err(|error| wrong(&error));
    match encoding {
        "" => Ok(resource.content.clone().into_bytes()),
        "base64" => base64(),
        "base64+gz" => gzip::unpack(&base64()?, bytes_left).map_err(|error| wrong(&error)),
        _ => Err(Diagnostic::new(format!("has the unknown encoding {encoding:?}; use base64, base64+gz or none"))),
    }
}

/// Stores [`Files`] as a list of resources, for `#[serde(with)]`.
pub mod as_list {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::*;

    /// Binary files are not gzipped here: these bytes are hashed, and another release may compress differently.
    pub fn serialize<S: Serializer>(files: &Files, serializer: S) -> Result<S::Ok, S::Error> {
        let resource = |(name, bytes): (&String, &Vec<u8>)| {
            let (content, encoding) = str::from_utf8(bytes)
                .map_or_else(|_| (BASE64_STANDARD.encode(bytes), "base64"), |text| (text.into(), ""));
            BundleResource { name: name.clone(), content, encoding: encoding.into() }
        };
        files.iter().map(resource).collect::<Vec<_>>().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Files, D::Error> {
        decode(&Vec::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
