//! Reads an encrypted YAML or JSON file, and writes plain values for it.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use granit_parser::{Event, Parser, ScalarStyle, StrInput, StructureStyle};
use serde_json::Value;

use super::ciphertext::{Ciphertext, PREFIX, Type};
use super::layout::{Comment, Content, Layout, Leaf};
use crate::base::yaml;
use crate::diagnostic::Diagnostic;

/// [`yaml::read`] must have taken the text, which bounds its depth.
pub fn read(text: &str) -> Result<Layout, Diagnostic> {
    let parser = Parser::new_from_str(text);
    let mut walk = Walk { text, parser, line: 1, keys: Vec::new(), layout: Layout::default() };
    while let Some((event, span)) = walk.next()? {
        if event.is_node() {
            walk.node(&event, span, "")?;
        }
    }
    walk.find_comments();
    Ok(walk.layout)
}

struct Walk<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    line: usize,
    /// Where each key starts, with its path.
    keys: Vec<(usize, String)>,
    layout: Layout,
}

impl<'a> Walk<'a> {
    fn next(&mut self) -> Result<Option<(Event<'a>, Range<usize>)>, Diagnostic> {
        let Some(next) = self.parser.next_event() else { return Ok(None) };
        let (event, span) = next.map_err(|error| {
            Diagnostic::new(format!("invalid YAML: {}", error.info())).at_line(error.marker().line())
        })?;
        self.line = span.start.line();
        Ok(Some((event, span.byte_range().unwrap_or_default())))
    }

    fn edited(&self) -> Diagnostic {
        Diagnostic::new("SOPS did not write this line; change the file with `sops edit`").at_line(self.line)
    }

    /// Gives the offset at which the node ends.
    fn node(&mut self, event: &Event, span: Range<usize>, path: &str) -> Result<usize, Diagnostic> {
        match event {
            Event::Scalar { value, style, tag, .. } => {
                let content = match style {
                    _ if tag.as_ref().is_some_and(|tag| tag.suffix() == "binary") => {
                        Content::Plain(BASE64_STANDARD.decode(value.replace('\n', "")).map_err(|_| self.edited())?)
                    }
                    ScalarStyle::Plain { .. } => Content::of(&as_in_mac(value), self.line)?,
                    _ => Content::of(value, self.line)?,
                };
                self.leaf(content, span.clone(), path)?;
                Ok(span.end)
            }
            Event::SequenceStart { .. } => loop {
                let (item, span) = self.next()?.ok_or_else(|| self.edited())?;
                if !item.is_node() {
                    return Ok(span.end);
                }
                self.node(&item, span, path)?;
            },
            Event::MappingStart { style, .. } => self.map(path, matches!(style, StructureStyle::Flow)),
            _ => Err(self.edited()),
        }
    }

    fn leaf(&mut self, content: Content, span: Range<usize>, path: &str) -> Result<(), Diagnostic> {
        match content {
            // A comment in a list has become an item.
            Content::Encrypted(ciphertext) if ciphertext.type_ == Type::Comment => {
                let before = self.text[..span.start].trim_end().strip_suffix('-').ok_or_else(|| self.edited())?;
                self.layout.comments.push(Comment {
                    span: before.len()..span.end,
                    ciphertext,
                    paths: vec![path.into()],
                });
            }
            content => self.layout.leaves.push(Leaf { span, line: self.line, path: path.into(), content }),
        }
        Ok(())
    }

    fn map(&mut self, path: &str, is_flow: bool) -> Result<usize, Diagnostic> {
        let mut last_end = None;
        let mut metadata_start = None;
        loop {
            let (key, key_span) = self.next()?.ok_or_else(|| self.edited())?;
            self.layout.metadata.extend(metadata_start.take().map(|start| start..key_span.start));
            if !key.is_node() {
                return Ok(key_span.end);
            }
            let (name, _) = key.scalar().ok_or_else(|| self.edited())?;
            let own = format!("{path}{name}:");
            self.keys.push((key_span.start, own.clone()));
            let (value, span) = self.next()?.ok_or_else(|| self.edited())?;
            let counts = (self.layout.leaves.len(), self.layout.comments.len());
            let end = self.node(&value, span, &own)?;
            if own == "sops:" {
                self.layout.leaves.truncate(counts.0);
                self.layout.comments.truncate(counts.1);
                match last_end.filter(|_| is_flow) {
                    // The comma before it goes too.
                    Some(last_end) => self.layout.metadata.push(last_end..end),
                    None => metadata_start = Some(key_span.start),
                }
            }
            last_end = Some(end);
        }
    }

    /// Such a comment is in a map that holds the key before it, or the key after it.
    fn find_comments(&mut self) {
        for (start, _) in self.text.match_indices(&format!("#{PREFIX}")) {
            let written = self.text[start + 1..].lines().next().unwrap_or_default();
            let Some(ciphertext) = Ciphertext::parse(written.trim_end()) else { continue };
            let after = self.keys.partition_point(|(at, _)| *at < start);
            let mut paths = vec![":".to_owned()];
            for (_, near) in self.keys.iter().take(after + 1).skip(after.saturating_sub(1)) {
                paths.extend(near.match_indices(':').map(|(at, _)| near[..=at].to_owned()));
            }
            self.layout.comments.push(Comment { span: start..start + 1 + written.len(), ciphertext, paths });
        }
    }
}

/// A scalar with no quotes as the MAC counts it. SOPS writes every other type in the form that it counts.
fn as_in_mac(text: &str) -> String {
    let float = text.parse::<f64>().ok().filter(|float| float.is_finite() && text.contains(['.', 'e', 'E']));
    match text {
        "null" | "~" => String::new(),
        "true" => "True".into(),
        "false" => "False".into(),
        _ => float.map_or(text.into(), |float| float.to_string()),
    }
}

/// A plain value on one line, which is valid wherever the encrypted one stood.
pub fn scalar(ciphertext: &Ciphertext, plain: &[u8], is_json: bool) -> Vec<u8> {
    if str::from_utf8(plain).is_err() && !is_json {
        return format!("!!binary {}", BASE64_STANDARD.encode(plain)).into();
    }
    let value = ciphertext.typed(plain);
    let is_word = |text: &&str| {
        text.starts_with(|it: char| it.is_ascii_alphabetic() || it == '/')
            && text.chars().all(|it| it.is_ascii_alphanumeric() || "-_./=+@".contains(it))
            && yaml::read(text.as_bytes()).is_ok_and(|read| read.first().is_some_and(|it| it.value == value))
    };
    match value.as_str().filter(|_| !is_json).filter(is_word) {
        Some(word) => word.into(),
        None => quoted(&value).into(),
    }
}

/// JSON, with escapes for the characters that YAML would refuse or take for line breaks.
pub fn quoted(value: &Value) -> String {
    let escaped = |it: char| match it {
        '\u{7f}'..='\u{a0}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(it))
        }
        _ => it.into(),
    };
    value.to_string().chars().map(escaped).collect()
}
