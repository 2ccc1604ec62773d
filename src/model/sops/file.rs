//! One encrypted file, and its forms with plain values, with stand-ins, and with no metadata.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::Value;
use sha2::{Digest, Sha256, Sha512};

use super::ciphertext::{Cipher, Ciphertext, DataKey, PREFIX};
use super::layout::{Comment, Content, Layout, Leaf};
use super::metadata::Metadata;
use super::{dotenv, objects, tree};
use crate::base::names::sha256_hex;
use crate::base::yaml;
use crate::diagnostic::Diagnostic;

/// The paths of the values that say which object a manifest is.
const IDENTITY: [&str; 4] = ["apiVersion:", "kind:", "metadata:name:", "metadata:namespace:"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Yaml,
    Json,
    Dotenv,
    /// Any bytes, as the one value `data` of a JSON file.
    Binary,
}

pub struct File {
    pub name: String,
    pub metadata: Metadata,
    text: String,
    format: Format,
    layout: Layout,
}

/// A file with its plain values, or with stand-ins.
pub struct Opened {
    pub bytes: Vec<u8>,
    /// Each value, by its ciphertext.
    pub values: BTreeMap<String, Value>,
    /// Those that no message may quote. Status has to name objects, so their kinds and names are not among them.
    pub secrets: Vec<String>,
}

impl File {
    /// `None` if it is not encrypted, or if it is for an operator to decrypt. The content says which format it has.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Option<Self>, Diagnostic> {
        let Some(text) = yaml::decode(bytes).ok().filter(|text| text.contains(PREFIX)) else { return Ok(None) };
        // Only a line that SOPS wrote tells an editor's line ends from a value that ends in a carriage return.
        let is_crlf = text
            .split('\n')
            .any(|line| line.trim_start_matches([' ', '\t', '"']).starts_with("sops") && line.ends_with('\r'));
        let text = if is_crlf { text.replace("\r\n", "\n") } else { text.into_owned() };
        Self::of_text(name, text).map_err(|error| error.in_file(name))
    }

    /// Whether [`Self::parse`] finds it encrypted, even if it is damaged.
    pub fn is_encrypted(bytes: &[u8]) -> bool {
        !matches!(Self::parse("", bytes), Ok(None))
    }

    fn of_text(name: &str, text: String) -> Result<Option<Self>, Diagnostic> {
        let (format, layout, sops) = if dotenv::is_encrypted(&text) {
            let (layout, sops) = dotenv::read(&text)?;
            (Format::Dotenv, layout, sops)
        } else if text.lines().any(|line| line == "[sops]") {
            return Err(
                "SOPS's INI format is not supported; encrypt it with `--input-type binary --output-type binary`".into(),
            );
        } else {
            let Some(sops) = metadata_in(&text)? else { return Ok(None) };
            let layout = tree::read(&text)?;
            let is_one_value = matches!(&layout.leaves[..], [Leaf { path, .. }] if path == "data:");
            let format = match text.trim_start().starts_with('{') {
                true if is_one_value => Format::Binary,
                true => Format::Json,
                false => Format::Yaml,
            };
            (format, layout, sops)
        };
        Ok(Some(Self { name: name.into(), metadata: Metadata::parse(&sops)?, text, format, layout }))
    }

    /// Stands for its data key.
    pub fn id(&self) -> String {
        sha256_hex(&self.metadata.mac.written)[..16].into()
    }

    fn encrypted(&self) -> impl Iterator<Item = (&Leaf, &Ciphertext)> {
        self.layout.leaves.iter().filter_map(|leaf| match &leaf.content {
            Content::Encrypted(ciphertext) => Some((leaf, ciphertext)),
            Content::Plain(_) => None,
        })
    }

    /// Its values as they are written.
    pub fn ciphertexts(&self) -> impl Iterator<Item = &str> {
        self.encrypted().map(|(_, ciphertext)| ciphertext.written.as_str())
    }

    /// Whether it may be a manifest whose kind or name is encrypted too.
    pub fn may_hide_objects(&self) -> bool {
        match self.format {
            Format::Binary => [".yaml", ".yml", ".json"].iter().any(|extension| self.name.contains(extension)),
            _ => self.encrypted().any(|(leaf, _)| IDENTITY.contains(&leaf.path.as_str())),
        }
    }

    /// Fails unless every value is as SOPS wrote it, those in plain text too.
    pub fn decrypt(&self, key: &DataKey) -> Result<Opened, Diagnostic> {
        let cipher = Cipher::new(key);
        let Metadata { mac, last_modified, mac_only_encrypted, .. } = &self.metadata;
        let changed = |what: &str| {
            let advice = "restore it from git, and change it only with `sops edit`";
            Diagnostic::new(format!("{what}, so the file was changed after it was encrypted; {advice}"))
                .in_file(&self.name)
        };
        let wanted =
            mac.decrypt(&cipher, last_modified).ok_or_else(|| changed("its data key does not open its MAC"))?;
        let mut hash = Sha512::new();
        if *mac_only_encrypted {
            hash.update(Sha256::digest("sops"));
        }
        let mut values = Vec::new();
        for Leaf { content, path, line, .. } in &self.layout.leaves {
            match content {
                Content::Plain(_) if *mac_only_encrypted => {}
                Content::Plain(bytes) => hash.update(bytes),
                Content::Encrypted(ciphertext) => {
                    let plain = ciphertext.decrypt(&cipher, path);
                    let plain = plain.ok_or_else(|| changed("a value was edited, moved or renamed").at_line(*line))?;
                    hash.update(&plain);
                    values.push(plain);
                }
            }
        }
        if hex::encode_upper(hash.finalize()).as_bytes() != wanted {
            return Err(changed("its MAC does not match"));
        }
        // A JSON file with the one key `data` looks like a binary one. But a binary one of that name would hold JSON.
        let holds_json =
            |bytes: &Vec<u8>| serde_json::from_slice(bytes).is_ok_and(|it: Value| it.is_object() || it.is_array());
        let is_json = self.format == Format::Binary && self.name.ends_with(".json") && !values.iter().any(holds_json);
        let comment = |it: &Comment| it.paths.iter().find_map(|path| it.ciphertext.decrypt(&cipher, path));
        Ok(self.with_values(if is_json { Format::Json } else { self.format }, values, comment))
    }

    /// For a render with no key.
    pub fn with_stand_ins(&self) -> Opened {
        self.with_values(self.format, self.encrypted().map(|(_, ciphertext)| ciphertext.stand_in()).collect(), |_| None)
    }

    /// Its documents with their values still encrypted, and with nothing that SOPS has added.
    pub(super) fn without_metadata(&self) -> Result<Vec<u8>, Diagnostic> {
        if !matches!(self.format, Format::Yaml | Format::Json) {
            return Err(Diagnostic::new("encrypt a values file with `--input-type yaml`").in_file(&self.name));
        }
        Ok(self.edited(Vec::new(), |_| None))
    }

    /// `plain` has the bytes of each encrypted value.
    fn with_values(
        &self,
        format: Format,
        plain: Vec<Vec<u8>>,
        comment: impl Fn(&Comment) -> Option<Vec<u8>>,
    ) -> Opened {
        let mut opened = Opened { bytes: Vec::new(), values: BTreeMap::new(), secrets: Vec::new() };
        let mut edits = Vec::new();
        for ((leaf, ciphertext), plain) in self.encrypted().zip(plain) {
            let value = ciphertext.typed(&plain);
            // To mask each `1` or `true` in a message would hide nothing, and spoil the message.
            if (value.is_string() || value.is_number() && plain.len() > 3) && !IDENTITY.contains(&leaf.path.as_str()) {
                opened.secrets.push(String::from_utf8_lossy(&plain).into());
            }
            opened.values.insert(ciphertext.written.clone(), value);
            match format {
                Format::Binary => opened.bytes = plain,
                Format::Dotenv => edits.push((leaf.span.clone(), dotenv::scalar(&plain))),
                format => edits.push((leaf.span.clone(), tree::scalar(ciphertext, &plain, format == Format::Json))),
            }
        }
        if format != Format::Binary {
            opened.bytes = self.edited(edits, comment);
        }
        opened
    }

    fn edited(&self, mut edits: Vec<(Range<usize>, Vec<u8>)>, open: impl Fn(&Comment) -> Option<Vec<u8>>) -> Vec<u8> {
        for comment in &self.layout.comments {
            let text = String::from_utf8_lossy(&open(comment).unwrap_or_default()).replace(['\r', '\n'], " ");
            edits.push((comment.span.clone(), format!("#{text}").into()));
        }
        edits.extend(self.layout.metadata.iter().map(|span| (span.clone(), Vec::new())));
        edits.sort_by_key(|(span, _)| span.start);
        let text = self.text.as_bytes();
        let mut bytes = Vec::new();
        let mut at = 0;
        for (span, new) in edits {
            if span.start >= at {
                bytes.extend([&text[at..span.start], &new].concat());
                at = span.end;
            }
        }
        [&bytes, &text[at..]].concat()
    }
}

/// The metadata of a YAML or JSON file. SOPS repeats it in each document.
fn metadata_in(text: &str) -> Result<Option<Value>, Diagnostic> {
    let documents = match yaml::read(text.as_bytes()) {
        Ok(documents) => documents,
        // A chart's template is no YAML, and may make an object for an operator.
        Err(_)
            if text.contains("{{")
                || !text.lines().any(|line| line.trim_matches([' ', '\t', '"']).starts_with("sops")) =>
        {
            return Ok(None);
        }
        Err(error) => return Err(error),
    };
    let Some(first) = documents.iter().find(|document| objects::is_to_decrypt(&document.value)) else {
        return Ok(None);
    };
    match documents.iter().find(|other| other.value["sops"]["mac"] != first.value["sops"]["mac"]) {
        Some(other) => {
            let advice = "give it a file of its own, or encrypt all documents together";
            Err(Diagnostic::new(format!("this document was not encrypted with the others; {advice}"))
                .at_line(other.line))
        }
        None => Ok(Some(first.value["sops"].clone())),
    }
}
