//! One encrypted value: `ENC[AES256_GCM,data:…,iv:…,tag:…,type:…]`.

use aes_gcm::AesGcm;
use aes_gcm::aead::consts::U32;
use aes_gcm::aead::{Aead, KeyInit, Payload};
use aes_gcm::aes::Aes256;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::base::names::sha256_hex;

pub const PREFIX: &str = "ENC[AES256_GCM,";
/// What a stand-in for text starts with.
pub const STAND_IN: &str = "encrypted0";

pub type DataKey = [u8; 32];

/// SOPS uses a nonce of 32 bytes, and not the usual 12.
pub struct Cipher(AesGcm<Aes256, U32>);

impl Cipher {
    pub fn new(key: &DataKey) -> Self {
        Self(AesGcm::new(key.into()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Text,
    Number,
    Bool,
    Comment,
}

#[derive(Debug)]
pub struct Ciphertext {
    pub written: String,
    pub type_: Type,
    iv: [u8; 32],
    /// The data, and then the tag.
    sealed: Vec<u8>,
}

impl Ciphertext {
    pub fn parse(written: &str) -> Option<Self> {
        let mut parts = written.strip_prefix(PREFIX)?.strip_suffix(']')?.split(',');
        let mut bytes = |name: &str| BASE64_STANDARD.decode(parts.next()?.strip_prefix(name)?).ok();
        let data = bytes("data:")?;
        let iv = bytes("iv:")?;
        let tag = bytes("tag:")?;
        let type_ = match parts.next()?.strip_prefix("type:")? {
            "str" | "bytes" | "time" => Type::Text,
            "int" | "float" => Type::Number,
            "bool" => Type::Bool,
            "comment" => Type::Comment,
            _ => return None,
        };
        Some(Self { written: written.into(), type_, iv: iv.try_into().ok()?, sealed: [data, tag].concat() })
    }

    /// `None` if the key or the path is not the one that it was encrypted with.
    pub fn decrypt(&self, cipher: &Cipher, path: &str) -> Option<Vec<u8>> {
        cipher.0.decrypt((&self.iv).into(), Payload { msg: &self.sealed, aad: path.as_bytes() }).ok()
    }

    /// Plain text of the same type, for a render with no key. That for text is valid as a name and as base64, and changes
    /// when the ciphertext does.
    pub fn stand_in(&self) -> Vec<u8> {
        match self.type_ {
            Type::Text | Type::Comment => format!("{STAND_IN}{:.6}", sha256_hex(&self.written)).into(),
            Type::Number => "1".into(),
            Type::Bool => "True".into(),
        }
    }

    /// Its plain text as a value of its type. No tag covers the type, so a number that does not parse stays text.
    pub fn typed(&self, plain: &[u8]) -> Value {
        let text = String::from_utf8_lossy(plain);
        match self.type_ {
            Type::Number => text.parse().map_or_else(|_| text.as_ref().into(), Value::Number),
            Type::Bool => text.to_lowercase().parse().map_or_else(|_| text.as_ref().into(), Value::Bool),
            Type::Text | Type::Comment => text.into(),
        }
    }
}
