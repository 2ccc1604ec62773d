//! `yaml.overlays`: folders whose files replace or patch those of the bundle.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{kinds, strategic};
use crate::base::resources::Files;
use crate::base::yaml::Document;
use crate::base::{object, yaml};
use crate::diagnostic::{Diagnostic, suggestion};

pub const OVERLAYS: &str = "overlays/";

/// A file after the overlays. It is parsed late, so that a base which an overlay replaces need not be valid.
pub struct File<'a> {
    /// The file that the text came from.
    pub name: &'a str,
    bytes: &'a [u8],
    patches: Vec<File<'a>>,
}

/// The files that `wanted` picks, after the overlays, sorted by their path.
pub fn apply<'a>(
    files: &'a Files,
    overlays: &[String],
    wanted: impl Fn(&str) -> bool,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<File<'a>>, Diagnostic> {
    let under = |prefix: String| {
        files.iter().filter_map(move |(name, bytes)| {
            Some((name.strip_prefix(&prefix)?, File { name, bytes, patches: Vec::new() }))
        })
    };
    let mut result: BTreeMap<&str, File> =
        under(String::new()).filter(|(path, _)| !path.starts_with(OVERLAYS)).collect();
    for overlay in overlays {
        let (patches, replacements): (Vec<_>, Vec<_>) = under(format!("{OVERLAYS}{}/", overlay.trim_matches('/')))
            .partition(|(path, _)| patched_path(path).is_some());
        if patches.is_empty() && replacements.is_empty() {
            let hint = suggestion(overlay, under(OVERLAYS.into()).filter_map(|(path, _)| path.split('/').next()));
            warnings.push(
                Diagnostic::new(format!("the overlay {overlay:?} has no files under {OVERLAYS}{hint}"))
                    .about("/yaml/overlays"),
            );
        }
        result.extend(replacements);
        for (path, patch) in patches {
            let target = patched_path(path).unwrap_or_default();
            let Some(base) = result.get_mut(target.as_str()) else {
                let hint = suggestion(&target, result.keys().copied());
                return Err(Diagnostic::new(format!("there is no file {target} to patch{hint}")).in_file(patch.name));
            };
            base.patches.push(patch);
        }
    }
    Ok(result.into_iter().filter(|(path, _)| wanted(path)).map(|(_, file)| file).collect())
}

/// `a/b_patch.yaml` patches `a/b.yaml`.
fn patched_path(path: &str) -> Option<String> {
    let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    name.contains("_patch.").then(|| format!("{folder}{}", name.replacen("_patch.", ".", 1)))
}

impl<'a> File<'a> {
    /// Its own name and text, and those of its patches.
    pub fn sources(&self) -> Vec<(&'a str, &'a [u8])> {
        [self].into_iter().chain(&self.patches).map(|file| (file.name, file.bytes)).collect()
    }

    pub fn documents(self) -> Result<Vec<Document>, Diagnostic> {
        let mut documents = yaml::read(self.bytes).map_err(|error| error.in_file(self.name))?;
        for file in self.patches {
            let name = file.name;
            for patch in file.documents()? {
                let failed = |error| {
                    Diagnostic::new(format!("cannot patch {}: {error}", self.name)).in_file(name).at_line(patch.line)
                };
                let at = patch_target(&documents, &patch.value).map_err(failed)?;
                patch_one(&mut documents[at].value, patch.value).map_err(failed)?;
            }
        }
        Ok(documents)
    }
}

/// The first document with the kind and name that the patch gives. A file's only document can be renamed.
fn patch_target(documents: &[Document], patch: &Value) -> Result<usize, Diagnostic> {
    let agrees = |document: &Document| {
        ["/kind", "/metadata/name"]
            .iter()
            .all(|at| patch.pointer(at).is_none_or(|value| document.value.pointer(at) == Some(value)))
    };
    match documents.iter().position(agrees) {
        Some(index) => Ok(index),
        None if documents.len() == 1 => Ok(0),
        None => Err("it holds no object of this kind and name".into()),
    }
}

/// A list is a JSON Patch. A map is a strategic merge patch for a built-in kind, and otherwise a JSON merge patch.
fn patch_one(base: &mut Value, patch: Value) -> Result<(), Diagnostic> {
    let key = object::key(base);
    match patch {
        Value::Array(_) => {
            let operations: json_patch::Patch = serde_json::from_value(patch)
                .map_err(|error| Diagnostic::new(format!("a list must be a JSON Patch: {error}")))?;
            json_patch::patch(base, &operations).map_err(|error| Diagnostic::new(error.to_string()))
        }
        Value::Object(patch) if kinds::has_merge_keys(&key) => strategic::patch(base, patch),
        Value::Object(_) => {
            json_patch::merge(base, &patch);
            Ok(())
        }
        _ => Err("a patch must be a map or a list".into()),
    }
}
