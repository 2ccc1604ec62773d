//! Gives the output of a template the type that it has in Fleet.
//!
//! Fleet writes the values as YAML, templates that text and reads it again. So the output is read as YAML if the
//! template could be written without quotes, and is a string if not.

use serde_json::Value;

use crate::base::yaml;
use crate::diagnostic::Diagnostic;

/// The value of the string `source`, whose templates gave `output`.
pub fn scalar(source: &str, output: String) -> Result<Value, Diagnostic> {
    if !is_plain(source) {
        return Ok(output.into());
    }
    let trimmed = output.trim_matches([' ', '\t', '\r', '\n']);
    let value = if output.trim_start_matches(' ').starts_with('\n') {
        document(&output)
    } else if trimmed.is_empty() || trimmed.starts_with(['"', '\'', '[', '{']) || is_plain(trimmed) {
        document(trimmed)
    } else {
        // In Fleet, such text breaks the document, loses its end as a comment, or adds keys.
        Ok(output.into())
    };
    value.map_err(|_| "the result is not a valid YAML value; pipe it through quote or toJson".into())
}

/// The output as text, if `value` is a number or a Boolean that is spelt otherwise, as for `0010`, `1.10` or `no`.
pub fn keeping_spelling(value: Value, output: &str) -> Value {
    let spelling = (value.is_number() || value.is_boolean()).then(|| value.to_string());
    let is_respelt = spelling.is_some_and(|spelling| spelling != output.trim()) && is_plain(output.trim());
    if is_respelt { output.trim().into() } else { value }
}

/// The value of a whole document. The parser's own message is left out, as it may quote the text.
pub fn document(text: &str) -> Result<Value, Diagnostic> {
    let mut documents = yaml::read(text.as_bytes()).map_err(|error| {
        let line = error.line.unwrap_or(1);
        format!("line {line} of the result is not valid YAML; check its indentation, and use quote or toJson on data")
    })?;
    if documents.len() > 1 {
        return Err("the result holds several YAML documents; make it one".into());
    }
    Ok(documents.pop().map_or(Value::Null, |document| document.value))
}

/// Whether Go's YAML writer can leave `text` without quotes.
fn is_plain(text: &str) -> bool {
    let is_special = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}'..);
    let first_word = text.split(' ').next().unwrap_or_default();
    !(matches!(first_word, "" | "-" | "?")
        || text.starts_with(|c| "#,[]{}&*!|>'\"%@`".contains(c))
        || ["---", "..."].iter().any(|marker| text.starts_with(marker))
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #")
        || text.contains(is_special))
}
