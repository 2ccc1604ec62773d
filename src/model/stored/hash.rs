//! The keyed hash from which Contents and values Secrets get their names.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// HMAC-SHA256, in hex.
pub fn keyed_hash(key: &[u8], bytes: &[u8]) -> String {
    let hmac = Hmac::<Sha256>::new_from_slice(key).expect("any length is a key");
    hex::encode(hmac.chain_update(bytes).finalize().into_bytes())
}
