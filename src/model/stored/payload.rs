//! What a Content holds: gzipped JSON, in as many chunks as it takes.

use k8s_openapi::ByteString;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tidegate_api::{BundleResource, Content, ContentFields};

use super::hash::keyed_hash;
use super::versioned;
use crate::base::names::sha256_hex;
use crate::base::{gzip, limits};
use crate::diagnostic::Diagnostic;
use crate::manifest::Encrypted;
use crate::manifest::chart::Chart;

/// `s-` and 61 digits.
const NAME_BYTES: usize = 63;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Payload {
    /// What the hub rendered for a deployment.
    pub objects: Vec<Value>,
    /// What the member is to render instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart: Option<Chart>,
    /// What the member is to decrypt, and to add to either.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encrypted: Option<Encrypted>,
    /// The files of a Bundle that is too large to hold them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<BundleResource>,
}

impl versioned::Format for Payload {
    const NEWEST: u32 = 2;

    fn lowest_version(&self) -> u32 {
        // Every field is named, so that a new one does not compile until it has its version.
        let Self { objects: _, chart, encrypted, resources: _ } = self;
        let (None | Some(Chart { files: _, kustomization: _ })) = chart;
        if encrypted.is_some() { 2 } else { 1 }
    }
}

impl Payload {
    /// The Contents that store this payload. Agents may get Contents but not list them, and the name is a keyed hash,
    /// so only an agent whose deployment names it can read it.
    pub fn to_contents(&self, key: &[u8]) -> Result<Vec<Content>, Diagnostic> {
        let json = versioned::write(self);
        if json.len() > limits::PAYLOAD_BYTES {
            let limit = limits::PAYLOAD_BYTES >> 20;
            return Err(format!("the bundle comes to more than the limit of {limit} MiB of JSON; split it").into());
        }
        let name = name_of(key, &json);
        let packed = gzip::pack(&json);
        let chunk = |(index, bytes): (usize, &[u8])| {
            Content::new(
                &chunk_name(&name, index),
                ContentFields { content: ByteString(bytes.into()), ..ContentFields::default() },
            )
        };
        let mut chunks: Vec<Content> = packed.chunks(limits::CHUNK_BYTES).enumerate().map(chunk).collect();
        chunks[0].spec.sha256sum = sha256_hex(&json);
        chunks[0].spec.chunks = (chunks.len() - 1) as _;
        Ok(chunks)
    }

    /// The name that [`Self::to_contents`] gives the first Content.
    pub fn name(&self, key: &[u8]) -> String {
        name_of(key, &versioned::write(self))
    }

    /// Unpacks the joined chunks, and verifies them.
    pub fn open(packed: &[u8], sha256sum: &str) -> Result<Self, Diagnostic> {
        let unreadable = |error: String| Diagnostic::new(format!("the stored content {error}"));
        let json =
            gzip::unpack(packed, limits::PAYLOAD_BYTES).map_err(|error| unreadable(format!("is damaged: {error}")))?;
        if sha256_hex(&json) != sha256sum {
            return Err(unreadable("is damaged: its checksum does not match".into()));
        }
        versioned::read(&json).map_err(|error| unreadable(error.to_string()))
    }
}

fn name_of(key: &[u8], json: &[u8]) -> String {
    format!("s-{}", &keyed_hash(key, json)[..NAME_BYTES - 2])
}

pub fn chunk_name(first: &str, index: usize) -> String {
    if index == 0 { first.into() } else { format!("{first}-{index}") }
}

/// The name by which a chunk is referred to.
pub fn first_chunk_name(chunk: &str) -> &str {
    chunk.get(..NAME_BYTES).unwrap_or(chunk)
}
