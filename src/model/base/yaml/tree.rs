//! Builds the value of one YAML document from the parser's events.

use std::collections::{BTreeMap, HashMap};

use granit_parser::{Event, Parser, ScalarStyle, StrInput};
use serde_json::{Map, Value};

use super::scalar;
use crate::base::{limits, pointer};
use crate::diagnostic::Diagnostic;

/// One document of a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    pub value: Value,
    /// The line of the file on which it starts.
    pub line: usize,
    /// The first key that a map has twice, with different values. The last value counts.
    pub repeated_key: Option<Diagnostic>,
}

/// The line of each key and list item of a document, by JSON Pointer.
pub type Lines = BTreeMap<String, usize>;

/// What anchors and aliases have copied in one file so far.
#[derive(Default)]
pub struct Budget {
    nodes: usize,
    bytes: usize,
}

impl Budget {
    /// Counts one copy of `value`, to be placed at `depth`. Fails at once past a limit.
    fn spend(&mut self, value: &Value, depth: usize) -> Result<(), Diagnostic> {
        self.nodes += 1;
        self.bytes += value.as_str().map_or(0, str::len);
        if self.nodes > limits::YAML_ALIAS_NODES || self.bytes > limits::BUNDLE_BYTES {
            let nodes = limits::YAML_ALIAS_NODES;
            let mib = limits::BUNDLE_BYTES >> 20;
            return Err(Diagnostic::new(format!(
                "aliases expand past the limit of {nodes} nodes or {mib} MiB; use fewer of them"
            )));
        }
        check_depth(depth)?;
        match value {
            Value::Array(items) => items.iter().try_for_each(|item| self.spend(item, depth + 1)),
            Value::Object(map) => map.iter().try_for_each(|(key, item)| {
                self.bytes += key.len();
                self.spend(item, depth + 1)
            }),
            _ => Ok(()),
        }
    }
}

fn check_depth(depth: usize) -> Result<(), Diagnostic> {
    if depth > limits::YAML_DEPTH {
        return Err(Diagnostic::new(format!("the document is nested deeper than the limit of {}", limits::YAML_DEPTH)));
    }
    Ok(())
}

/// The document in `text`, which starts on `first_line` of its file; `None` if it is empty.
pub fn parse(
    text: &str,
    first_line: usize,
    budget: &mut Budget,
    lines: Option<&mut Lines>,
) -> Result<Option<Document>, Diagnostic> {
    let parser = Parser::new_from_str(text);
    let mut builder = Builder {
        parser,
        first_line,
        line: first_line,
        anchors: HashMap::new(),
        budget,
        lines,
        size: 0,
        repeated_key: None,
    };
    let found = builder.document().map_err(|error| error.at_line(builder.line));
    // It looks like a space, and is read as a letter. It may be no more than text, so only a symptom makes it an error.
    let is_misread = |document: &Option<Document>| document.as_ref().is_some_and(|it| has_joined_words(&it.value));
    let may_be_cause = text.contains(NO_BREAK_SPACE) && found.as_ref().map_or(true, is_misread);
    match text.lines().position(has_no_break_separator).filter(|_| may_be_cause) {
        Some(index) => {
            let message = "the line has a no-break space (U+00A0), as in text from a web page; type a plain space";
            Err(Diagnostic::new(message).at_line(first_line + index))
        }
        None => found,
    }
}

const NO_BREAK_SPACE: char = '\u{a0}';

/// Whether one is in the indentation, or follows the line's dash or its key.
fn has_no_break_separator(line: &str) -> bool {
    let rest = line.trim_start_matches([' ', '-']);
    rest.starts_with(NO_BREAK_SPACE) || is_joined_pair(rest)
}

fn is_joined_pair(text: &str) -> bool {
    let is_key = |key: &str| key.chars().all(|c| c.is_ascii_alphanumeric() || "._-/".contains(c));
    text.split_once(':').is_some_and(|(key, rest)| is_key(key) && rest.starts_with(NO_BREAK_SPACE))
}

/// Whether an indentation has become part of a key, or a key and its value have become one text.
fn has_joined_words(value: &Value) -> bool {
    match value {
        Value::Object(map) => map
            .iter()
            .any(|(key, item)| key.trim_start_matches('-').starts_with(NO_BREAK_SPACE) || has_joined_words(item)),
        Value::Array(items) => items.iter().any(has_joined_words),
        Value::String(text) => !text.contains('\n') && (is_joined_pair(text) || text.starts_with("-\u{a0}")),
        _ => false,
    }
}

pub fn too_large() -> Diagnostic {
    Diagnostic::new("the document has more fields than any API server would store; if it is a List, split it")
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    first_line: usize,
    /// The file's line of the latest event, which is the one that an error is about.
    line: usize,
    anchors: HashMap<usize, Value>,
    budget: &'a mut Budget,
    lines: Option<&'a mut Lines>,
    /// In the units of [`limits::YAML_DOCUMENT_SIZE`].
    size: usize,
    repeated_key: Option<Diagnostic>,
}

impl<'a> Builder<'a> {
    fn document(&mut self) -> Result<Option<Document>, Diagnostic> {
        let mut document = None;
        while let Some(event) = self.next()? {
            if !event.is_node() {
                continue;
            }
            if document.is_some() {
                return Err("a second document starts here; put a \"---\" line before it".into());
            }
            let line = self.line;
            let value = self.node(event, "", 0)?;
            document = Some(Document { value, line, repeated_key: self.repeated_key.take() });
        }
        Ok(document.filter(|document| !document.value.is_null()))
    }

    fn next(&mut self) -> Result<Option<Event<'a>>, Diagnostic> {
        let Some(next) = self.parser.next_event() else { return Ok(None) };
        let line = next.as_ref().map_or_else(|error| error.marker().line(), |(_, span)| span.start.line());
        self.line = self.first_line + line.saturating_sub(1);
        next.map(|(event, _)| Some(event)).map_err(|error| Diagnostic::new(format!("invalid YAML: {}", error.info())))
    }

    /// The next event within a list or map, or `None` at its end.
    fn next_inside(&mut self) -> Result<Option<Event<'a>>, Diagnostic> {
        Ok(self.next()?.filter(Event::is_node))
    }

    fn node(&mut self, event: Event<'a>, path: &str, depth: usize) -> Result<Value, Diagnostic> {
        check_depth(depth)?;
        self.size += if matches!(event, Event::MappingStart { .. }) { limits::YAML_MAP_SIZE } else { 1 };
        if self.size > limits::YAML_DOCUMENT_SIZE {
            return Err(too_large());
        }
        let anchor = event.anchor_id();
        let value = match event {
            Event::Scalar { value, style, tag, .. } => {
                let tag = tag.as_ref().map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:").unwrap_or_default());
                scalar::resolve(&value, matches!(style, ScalarStyle::Plain { .. }), tag.as_deref())?
            }
            Event::Alias { anchor_id, .. } => {
                let value = self.anchors.get(&anchor_id).ok_or("an alias refers to a node that contains it")?;
                self.budget.spend(value, depth)?;
                value.clone()
            }
            Event::SequenceStart { .. } => {
                let mut items = Vec::new();
                while let Some(event) = self.next_inside()? {
                    let path = self.note_line(path, &items.len().to_string());
                    items.push(self.node(event, &path, depth + 1)?);
                }
                Value::Array(items)
            }
            _ => Value::Object(self.map(path, depth)?),
        };
        if let Some(anchor) = anchor {
            self.budget.spend(&value, depth)?;
            self.anchors.insert(anchor, value.clone());
        }
        Ok(value)
    }

    fn map(&mut self, path: &str, depth: usize) -> Result<Map<String, Value>, Diagnostic> {
        let mut map = Map::new();
        let mut has_merged = false;
        while let Some(event) = self.next_inside()? {
            let merges = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let key = match self.node(event, path, depth + 1)? {
                Value::String(key) => key,
                key @ (Value::Bool(_) | Value::Number(_)) => key.to_string(),
                Value::Null => return Err("a key is empty or null; put it in quotes".into()),
                _ => return Err("a key is a map or a list; if this is text such as {{ x }}, put it in quotes".into()),
            };
            let path = self.note_line(path, &key);
            let line = self.line;
            let event = self.next_inside()?.ok_or("a key has no value")?;
            let value = self.node(event, &path, depth + 1)?;
            if merges {
                merge(&mut map, value)?;
                has_merged = true;
            } else {
                if !has_merged && self.repeated_key.is_none() && map.get(&key).is_some_and(|first| *first != value) {
                    let message = format!("the key {key:?} is given twice, and the first would be lost; merge them");
                    self.repeated_key = Some(Diagnostic::new(message).at_line(line));
                }
                map.insert(key, value);
            }
        }
        Ok(map)
    }

    /// Records the current line as that of `key`, and returns the key's path if lines are wanted.
    fn note_line(&mut self, parent: &str, key: &str) -> String {
        let Some(lines) = &mut self.lines else { return String::new() };
        let path = pointer::join(parent, key);
        lines.insert(path.clone(), self.line);
        path
    }
}

/// `<<` overrides the keys before it, and of several maps the first wins.
fn merge(map: &mut Map<String, Value>, value: Value) -> Result<(), Diagnostic> {
    let sources = if let Value::Array(items) = value { items } else { vec![value] };
    for source in sources.into_iter().rev() {
        let Value::Object(source) = source else { return Err("\"<<\" takes a map or a list of maps".into()) };
        map.extend(source);
    }
    Ok(())
}
