//! Users' YAML and JSON, read and written as kubectl does.
//!
//! kubectl reads YAML 1.1: `yes` is a boolean, `0644` is octal and `<<` merges. No serde crate agrees with it on
//! all of that, so users' files go through this module alone.

mod scalar;
mod simple;
mod stream;
#[cfg(test)]
mod tests;
mod tree;

use serde_json::Value;
pub use simple::is_simple;
pub use stream::decode;
pub use tree::{Document, Lines};

use crate::diagnostic::Diagnostic;

/// Every document of a file that is not empty.
pub fn read(bytes: &[u8]) -> Result<Vec<Document>, Diagnostic> {
    stream::documents(bytes, None)
}

/// Like [`read`], and also the lines of the first document.
pub fn read_with_lines(bytes: &[u8]) -> Result<(Vec<Document>, Lines), Diagnostic> {
    let mut lines = Lines::new();
    Ok((stream::documents(bytes, Some(&mut lines))?, lines))
}

/// One document that [`read`] and kubectl turn back into `value`.
pub fn write(value: &Value) -> Result<String, Diagnostic> {
    serde_saphyr::to_string(value).map_err(unwritable)
}

/// A stream of documents with no block scalar, for a program that trims each document and so would change its last one.
pub fn write_all_quoted<'a>(values: impl IntoIterator<Item = &'a Value>) -> Result<String, Diagnostic> {
    let write = |value| {
        let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
        serde_saphyr::to_string_with_options(value, options).map_err(unwritable)
    };
    Ok(values.into_iter().map(write).collect::<Result<Vec<_>, _>>()?.join("---\n"))
}

fn unwritable(error: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(format!("cannot write YAML: {error}"))
}

/// A stream of documents.
pub fn write_all<'a>(values: impl IntoIterator<Item = &'a Value>) -> Result<String, Diagnostic> {
    Ok(values.into_iter().map(write).collect::<Result<Vec<_>, _>>()?.join("---\n"))
}
