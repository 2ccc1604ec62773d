//! Finds the Kubernetes objects in a YAML document, unpacks lists of them, and checks their metadata.

use serde_json::Value;

use super::{argo, order};
use crate::base::limits;
use crate::base::object::text;
use crate::diagnostic::Diagnostic;

/// An object, with the file and line that define it.
#[derive(Debug)]
pub struct Manifest {
    pub value: Value,
    pub file: String,
    pub line: usize,
}

impl Manifest {
    /// An error or a warning at this object's file and line.
    pub fn diagnostic(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(message).in_file(&self.file).at_line(self.line)
    }

    /// The objects in the output of a program, which `source` names for messages.
    pub fn all_in(output: &[u8], source: &str, warnings: &mut Vec<Diagnostic>) -> Result<Vec<Self>, Diagnostic> {
        let mut found = Vec::new();
        for document in crate::base::yaml::read(output).map_err(|error| error.in_file(source))? {
            Self { value: document.value, file: source.into(), line: document.line }.unfold(&mut found, warnings)?;
        }
        Ok(found)
    }

    /// Adds the objects of this document to `found`: itself, the items of a list, or none.
    pub fn unfold(mut self, found: &mut Vec<Self>, warnings: &mut Vec<Diagnostic>) -> Result<(), Diagnostic> {
        let is_typed = |value: &Value| !value["apiVersion"].is_null() || !value["kind"].is_null();
        match &self.value {
            Value::Array(items) if items.iter().any(is_typed) => {
                return Err(self
                    .diagnostic("objects cannot stand in a bare list; separate them with \"---\", or use a v1 List"));
            }
            Value::Object(_) if !is_typed(&self.value) && is_meant_as_object(&self.value) => {
                return Err(self.diagnostic(
                    "the object has neither apiVersion nor kind; add them, or list the file in .fleetignore",
                ));
            }
            Value::Array(_) | Value::Object(_) if !is_typed(&self.value) => {
                warnings.push(self.diagnostic(
                    "skipped: it has neither apiVersion nor kind; add them, or list the file in .fleetignore",
                ));
                return Ok(());
            }
            Value::Object(_) => {}
            _ => return Err(self.diagnostic("the document is not a map; fix it, or list the file in .fleetignore")),
        }
        for (field, other) in [("apiVersion", "kind"), ("kind", "apiVersion")] {
            if self.value[field].as_str().is_none_or(str::is_empty) {
                return Err(self.diagnostic(format!("the document has {other} but no {field}; add it")));
            }
        }
        let is_list = text(&self.value, "/kind").ends_with("List") || self.value["metadata"]["name"].is_null();
        if is_list && let Some(items @ (Value::Array(_) | Value::Null)) = self.value.get_mut("items").map(Value::take) {
            return self.unfold_items(items, found, warnings);
        }
        self.name_if_generated();
        self.check().and_then(|()| check_size(&self.value)).map_err(|error| self.diagnostic(error.message))?;
        found.push(self);
        Ok(())
    }

    /// Nothing tracks a hook by its name, so it may have a `generateName` alone. Patches and kustomize need a name.
    fn name_if_generated(&mut self) {
        let is_hook = order::is_hook(&self.value) || argo::is_hook(&self.value);
        let prefix = text(&self.value, "/metadata/generateName");
        if is_hook && !prefix.is_empty() && text(&self.value, "/metadata/name").is_empty() {
            // As the server does, so that a Job's name fits a label.
            self.value["metadata"]["name"] = format!("{prefix:.58}{}", order::PLACEHOLDER).into();
        }
    }

    /// The items of a typed list, such as a ConfigMapList, need not repeat their type.
    fn unfold_items(
        self,
        items: Value,
        found: &mut Vec<Self>,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<(), Diagnostic> {
        let Value::Array(items) = items else { return Ok(()) };
        let kind = text(&self.value, "/kind").trim_end_matches("List");
        for mut value in items {
            if value.is_object() && value["kind"].is_null() && value["apiVersion"].is_null() && !kind.is_empty() {
                value["kind"] = kind.into();
                value["apiVersion"] = self.value["apiVersion"].clone();
            }
            Self { value, file: self.file.clone(), line: self.line }.unfold(found, warnings)?;
        }
        Ok(())
    }

    /// Checks the metadata that Tidegate itself relies on.
    pub fn check(&self) -> Result<(), Diagnostic> {
        let kind = text(&self.value, "/kind");
        let metadata = &self.value["metadata"];
        for field in ["name", "namespace"] {
            match &metadata[field] {
                Value::Null => {}
                // The name becomes part of a URL.
                Value::String(name) if name.contains(['/', '%']) || name == "." || name == ".." => {
                    return Err(Diagnostic::new(format!(
                        "metadata.{field} of this {kind} is {name:?}; it cannot be a path or hold a %"
                    )));
                }
                Value::String(_) => {}
                _ => {
                    return Err(format!("metadata.{field} of this {kind} must be text; put it in quotes").into());
                }
            }
        }
        if text(metadata, "/name").is_empty() {
            return Err(format!("this {kind} has no metadata.name; add one (generateName cannot be tracked)").into());
        }
        match ["labels", "annotations"].into_iter().find(|map| !metadata[map].is_null() && !metadata[map].is_object()) {
            Some(map) => Err(Diagnostic::new(format!("metadata.{map} of this {kind} must be a map"))),
            None => Ok(()),
        }
    }
}

/// To skip such a document would prune its object.
fn is_meant_as_object(value: &Value) -> bool {
    let has = |name: &str| value.as_object().is_some_and(|map| map.keys().any(|key| key.eq_ignore_ascii_case(name)));
    value["metadata"]["name"].is_string() || (has("apiVersion") && has("kind"))
}

fn check_size(object: &Value) -> Result<(), Diagnostic> {
    let bytes = |field: &str| -> usize {
        object[field].as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str()).map(str::len).sum()
    };
    // Padding makes base64 look up to two bytes longer for each key, and a server must decide such a close case.
    let decoded =
        |field: &str| (bytes(field) / 4 * 3).saturating_sub(2 * object[field].as_object().map_or(0, |map| map.len()));
    let kind = text(object, "/kind");
    let data = match (text(object, "/apiVersion"), kind) {
        ("v1", "ConfigMap") => bytes("data") + decoded("binaryData"),
        ("v1", "Secret") => decoded("data").max(bytes("stringData")),
        _ => 0,
    };
    if data > limits::DATA_BYTES {
        return Err(format!("this {kind} has more than Kubernetes' limit of 1 MiB of data; split it").into());
    }
    if object.to_string().len() > limits::OBJECT_BYTES {
        return Err(format!("this {kind} is larger than the 3 MiB that an API server takes; split it").into());
    }
    Ok(())
}
