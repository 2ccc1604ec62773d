//! Turns the bytes of a file into documents.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::tree::{Document, Lines};
use super::{scalar, tree};
use crate::base::limits;
use crate::diagnostic::Diagnostic;

pub fn documents(bytes: &[u8], mut lines: Option<&mut Lines>) -> Result<Vec<Document>, Diagnostic> {
    let text = decode(bytes)?;
    // JSON first, as YAML parsers refuse some of it, such as surrogate pairs.
    if text.trim_start().starts_with(['{', '['])
        && let Some(documents) = json_documents(&text)
    {
        return documents;
    }
    let mut budget = tree::Budget::default();
    let mut documents = Vec::new();
    for (first_line, part) in split(&text)? {
        let lines = lines.as_deref_mut().filter(|_| documents.is_empty());
        documents.extend(tree::parse(part.trim_start_matches('\u{feff}'), first_line, &mut budget, lines)?);
    }
    Ok(documents)
}

/// UTF-8, or UTF-16 after a byte order mark.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Diagnostic> {
    let wrong = || Diagnostic::new("the text is not UTF-8, nor UTF-16 with a byte order mark; save the file as UTF-8");
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, []) = rest.as_chunks() else { return Err(wrong()) };
        char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>().map_err(|_| wrong())
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => Cow::Owned(utf16(rest, u16::from_le_bytes)?),
        [0xfe, 0xff, rest @ ..] => Cow::Owned(utf16(rest, u16::from_be_bytes)?),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => Cow::Borrowed(
            str::from_utf8(rest).map_err(|error| wrong().at_line(1 + newlines(&rest[..error.valid_up_to()])))?,
        ),
    };
    // The parser takes a NUL for the end of its input, which would drop the objects after it.
    match text.find('\0') {
        Some(at) => Err(wrong().at_line(1 + newlines(text[..at].as_bytes()))),
        None => Ok(text),
    }
}

fn newlines(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte == b'\n').count()
}

/// The values of a JSON stream, or `None` if the text is not one.
fn json_documents(text: &str) -> Option<Result<Vec<Document>, Diagnostic>> {
    // Each value is skipped over first, so that one which is too large takes no memory.
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut documents = Vec::new();
    let mut line = 1;
    let mut counted = 0;
    loop {
        let start = text.len() - text[stream.byte_offset()..].trim_start().len();
        let Some(skipped) = stream.next() else { return Some(Ok(documents)) };
        skipped.ok()?;
        line += newlines(&text.as_bytes()[counted..start]);
        counted = start;
        let source = &text[start..stream.byte_offset()];
        if source.matches('{').count() * limits::YAML_MAP_SIZE + source.matches([',', ':']).count()
            > limits::YAML_DOCUMENT_SIZE
        {
            return Some(Err(tree::too_large().at_line(line)));
        }
        let mut value = serde_json::from_str(source).ok()?;
        whole_floats_to_integers(&mut value);
        documents.push(Document { value, line, repeated_key: None });
    }
}

fn whole_floats_to_integers(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => *value = scalar::number(number.as_f64().unwrap_or_default()),
        Value::Array(items) => items.iter_mut().for_each(whole_floats_to_integers),
        Value::Object(map) => map.values_mut().for_each(whole_floats_to_integers),
        _ => {}
    }
}

/// The parts between `---` lines, each with its first line. kubectl splits before it parses, so anchors do not
/// cross a separator and a byte order mark may follow one.
fn split(text: &str) -> Result<Vec<(usize, &str)>, Diagnostic> {
    let mut parts = Vec::new();
    let mut first_line = 1;
    let mut start = 0;
    let mut at = 0;
    for (index, line) in text.split_inclusive('\n').enumerate() {
        if let Some(rest) = line.strip_prefix("---") {
            let rest = rest.trim();
            if !rest.is_empty() && !rest.starts_with('#') {
                let message = "only a comment may follow \"---\"; move the rest to the next line";
                return Err(Diagnostic::new(message).at_line(index + 1));
            }
            parts.push((first_line, &text[start..at]));
            first_line = index + 2;
            start = at + line.len();
        }
        at += line.len();
    }
    parts.push((first_line, &text[start..]));
    Ok(parts)
}
