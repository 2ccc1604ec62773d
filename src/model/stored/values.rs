//! Stores values in Secrets that are named by their hash, in the namespace of the object that refers to them.

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use tidegate_api::labels;

use super::hash::keyed_hash;
use super::versioned;
use crate::base::names::sha256_hex;
use crate::base::{gzip, limits};
use crate::diagnostic::Diagnostic;

const HASH_DIGITS: usize = 40;
const DATA_KEY: &str = "json.gz";
const CHECKSUM_KEY: &str = "sha256sum";

pub fn secret_name(hash: &str) -> String {
    format!("tidegate-values-{hash}")
}

/// Values as compressed JSON, ready to be stored in a Secret. They are not encrypted.
#[derive(Debug, PartialEq)]
pub struct PackedValues {
    /// Keyed, so that it does not help to guess a password among the values.
    pub hash: String,
    sha256sum: String,
    packed: Vec<u8>,
}

impl PackedValues {
    pub fn new(values: &impl versioned::Format, key: &[u8]) -> Result<Self, Diagnostic> {
        let json = versioned::write(values);
        let packed = gzip::pack(&json);
        if packed.len() > limits::CHUNK_BYTES {
            let limit = limits::CHUNK_BYTES;
            return Err(Diagnostic::new(format!(
                "the values take more than the limit of {limit} bytes compressed; move some into the chart"
            )));
        }
        Ok(Self { hash: keyed_hash(key, &json)[..HASH_DIGITS].into(), sha256sum: sha256_hex(&json), packed })
    }

    pub fn secret(&self, namespace: &str) -> Secret {
        let data = [(DATA_KEY, self.packed.clone()), (CHECKSUM_KEY, self.sha256sum.clone().into_bytes())];
        Secret {
            metadata: ObjectMeta {
                name: Some(secret_name(&self.hash)),
                namespace: Some(namespace.into()),
                labels: Some([(labels::VALUES.into(), "true".into())].into()),
                ..ObjectMeta::default()
            },
            type_: Some(labels::VALUES.into()),
            immutable: Some(true),
            data: Some(data.into_iter().map(|(key, bytes)| (key.into(), ByteString(bytes))).collect()),
            ..Secret::default()
        }
    }
}

/// The values in a Secret, verified by their checksum.
pub fn open<T: versioned::Format>(secret: &Secret) -> Result<T, Diagnostic> {
    let bytes = |key: &str| secret.data.as_ref().and_then(|data| data.get(key)).map_or(&[][..], |bytes| &bytes.0);
    let json = gzip::unpack(bytes(DATA_KEY), limits::PAYLOAD_BYTES)
        .ok()
        .filter(|json| sha256_hex(json).as_bytes() == bytes(CHECKSUM_KEY));
    let name = secret.metadata.name.as_deref().unwrap_or_default();
    let json = json.ok_or_else(|| format!("the hub's Secret {name} is damaged; delete it, and it is written again"))?;
    versioned::read(&json).map_err(|error| Diagnostic::new(format!("the hub's Secret {name} {error}")))
}
