//! Reads a repository's `index.yaml`.
//!
//! An index can be tens of megabytes, of which three fields matter. They are picked from the parser's events, and no
//! tree is built.

use std::collections::{BTreeMap, HashMap};

use granit_parser::{Event, Parser, StrInput};

use super::cache::{OVERHEAD, Weigh};

/// The releases of each chart, by its name.
#[derive(Default)]
pub struct Index(pub BTreeMap<String, Vec<Release>>);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Release {
    pub version: String,
    pub url: String,
    pub digest: String,
}

impl Weigh for Index {
    const CAPACITY: usize = 32 << 20;
    fn bytes(&self) -> usize {
        let release = |it: &Release| it.version.len() + it.url.len() + it.digest.len() + 2 * OVERHEAD;
        self.0.iter().map(|(name, releases)| name.len() + OVERHEAD + releases.iter().map(release).sum::<usize>()).sum()
    }
}

/// The longest text that is kept, so that aliases cannot multiply a long one.
const TEXT_BYTES: usize = 4_096;
const RELEASES: usize = 500_000;
const KEPT_BYTES: usize = 4 * Index::CAPACITY;

/// Why a text is not a usable index. The message completes "it is not a chart index, as ...".
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum IndexError {
    #[error("invalid YAML at line {0}")]
    Syntax(usize),
    #[error("a key has no value")]
    NoValue,
    #[error("it has no `entries`")]
    NoEntries,
    #[error("it lists more than the limit of {RELEASES} releases or {} MiB", KEPT_BYTES >> 20)]
    TooLarge,
}

pub fn read(bytes: &[u8]) -> Result<Index, IndexError> {
    let text = String::from_utf8_lossy(bytes);
    let parser = Parser::new_from_str(text.trim_start_matches('\u{feff}'));
    let mut reader = Reader { parser, anchors: HashMap::new(), releases: 0, kept: 0 };
    let mut index = None;
    while let Some(event) = reader.event()? {
        if event.is_node() {
            reader.map(event, |reader, key, value| match key {
                "entries" => reader.entries(value, index.insert(Index::default())),
                _ => reader.skip(value),
            })?;
            break;
        }
    }
    index.ok_or(IndexError::NoEntries)
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// The scalars that have an anchor. An alias of anything else reads as empty.
    anchors: HashMap<usize, String>,
    releases: usize,
    /// The bytes of text in the releases so far.
    kept: usize,
}

impl<'a> Reader<'a> {
    fn entries(&mut self, start: Event<'a>, index: &mut Index) -> Result<(), IndexError> {
        self.map(start, |reader, name, list| {
            let releases = index.0.entry(name.to_owned()).or_default();
            reader.list(list, |reader, item| {
                let release = reader.release(item)?;
                if !release.url.is_empty() {
                    releases.push(release);
                }
                Ok(())
            })
        })
    }

    fn release(&mut self, start: Event<'a>) -> Result<Release, IndexError> {
        let mut release = Release::default();
        self.map(start, |reader, key, value| match key {
            "version" => reader.text(value).map(|text| release.version = text),
            "digest" => reader.text(value).map(|text| release.digest = text),
            "urls" => reader.list(value, |reader, url| {
                if release.url.is_empty() { reader.text(url).map(|text| release.url = text) } else { reader.skip(url) }
            }),
            _ => reader.skip(value),
        })?;
        self.releases += 1;
        self.kept += release.version.len() + release.url.len() + release.digest.len();
        if self.releases > RELEASES || self.kept > KEPT_BYTES {
            return Err(IndexError::TooLarge);
        }
        Ok(release)
    }

    fn event(&mut self) -> Result<Option<Event<'a>>, IndexError> {
        let next = self.parser.next_event().transpose();
        let next = next.map_err(|error| IndexError::Syntax(error.marker().line()))?;
        let Some((event, _)) = next else { return Ok(None) };
        if let (Some(anchor), Some((text, _))) = (event.anchor_id(), event.scalar()) {
            self.anchors.insert(anchor, text.to_owned());
        }
        Ok(Some(event))
    }

    /// The next node within a list or map, or `None` at its end.
    fn inside(&mut self) -> Result<Option<Event<'a>>, IndexError> {
        Ok(self.event()?.filter(Event::is_node))
    }

    fn map(
        &mut self,
        start: Event<'a>,
        mut each: impl FnMut(&mut Self, &str, Event<'a>) -> Result<(), IndexError>,
    ) -> Result<(), IndexError> {
        if !matches!(start, Event::MappingStart { .. }) {
            return self.skip(start);
        }
        while let Some(key) = self.inside()? {
            let key = self.text(key)?;
            let value = self.inside()?.ok_or(IndexError::NoValue)?;
            each(self, &key, value)?;
        }
        Ok(())
    }

    fn list(
        &mut self,
        start: Event<'a>,
        mut each: impl FnMut(&mut Self, Event<'a>) -> Result<(), IndexError>,
    ) -> Result<(), IndexError> {
        if !matches!(start, Event::SequenceStart { .. }) {
            return self.skip(start);
        }
        while let Some(item) = self.inside()? {
            each(self, item)?;
        }
        Ok(())
    }

    /// A scalar as it is written, so that the version `1.10` stays what it is.
    fn text(&mut self, node: Event<'a>) -> Result<String, IndexError> {
        let text = match &node {
            Event::Alias { anchor_id, .. } => self.anchors.get(anchor_id).map(String::as_str),
            _ => node.scalar().map(|(text, _)| text),
        };
        let text = text.filter(|text| text.len() <= TEXT_BYTES).unwrap_or_default().to_owned();
        self.skip(node).map(|()| text)
    }

    fn skip(&mut self, node: Event<'a>) -> Result<(), IndexError> {
        let opens = |event: &Event| matches!(event, Event::MappingStart { .. } | Event::SequenceStart { .. });
        let mut depth = usize::from(opens(&node));
        while depth > 0 {
            depth = self.inside()?.map_or(depth - 1, |event| depth + usize::from(opens(&event)));
        }
        Ok(())
    }
}
