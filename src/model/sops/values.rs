//! Encrypted files of Helm values.
//!
//! SOPS leaves a file's keys readable. So the hub merges such a file in its turn, like any other, with ciphertext for
//! values. The file itself goes to the member too, which checks its MAC and puts each plain value in its place.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::ciphertext::PREFIX;
use super::file::File;
use crate::base::resources::Files;
use crate::diagnostic::Diagnostic;
use crate::targeting::merge;

/// The folder of a Bundle that keeps the encrypted files which a scan has merged.
pub const FOLDER: &str = ".values/";

/// The values in any values file.
pub fn read(name: &str, bytes: &[u8]) -> Result<Map<String, Value>, Diagnostic> {
    let stripped = File::parse(name, bytes)?.map(|file| file.without_metadata()).transpose()?;
    merge::values_in(stripped.as_deref().unwrap_or(bytes)).map_err(|error| error.in_file(name))
}

/// Those of a Bundle's files from which some of these values come. Another cluster's files are not among them.
pub fn sources(values: &Map<String, Value>, files: &Files) -> Files {
    let mut used = BTreeSet::new();
    each_text(&mut values.clone().into(), &mut |value| {
        used.extend(value.as_str().filter(|text| text.starts_with(PREFIX)).map(String::from));
    });
    if used.is_empty() {
        return Files::new();
    }
    let is_source = |(name, bytes): &(&String, &Vec<u8>)| {
        File::parse(name, bytes).ok().flatten().is_some_and(|file| file.ciphertexts().any(|text| used.contains(text)))
    };
    let named = |(name, bytes): (&String, &Vec<u8>)| (name.strip_prefix(FOLDER).unwrap_or(name).into(), bytes.clone());
    files.iter().filter(is_source).map(named).collect()
}

/// Replaces each ciphertext that `plain` has.
pub fn fill_in(values: &mut Map<String, Value>, plain: &BTreeMap<String, Value>) {
    for value in values.values_mut() {
        each_text(value, &mut |value| {
            if let Some(found) = value.as_str().and_then(|text| plain.get(text)) {
                value.clone_from(found);
            }
        });
    }
}

fn each_text(value: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    match value {
        Value::String(_) => visit(value),
        Value::Array(items) => items.iter_mut().for_each(|item| each_text(item, visit)),
        Value::Object(map) => map.values_mut().for_each(|item| each_text(item, visit)),
        _ => {}
    }
}
