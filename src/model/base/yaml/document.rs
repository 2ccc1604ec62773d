//! What reading a YAML file yields.

use std::collections::BTreeMap;

use serde_json::Value;

/// One document of a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    pub value: Value,
    /// The line of the file on which it starts.
    pub line: usize,
}

/// The line of each key and list item of a document, by JSON Pointer.
pub type Lines = BTreeMap<String, usize>;
