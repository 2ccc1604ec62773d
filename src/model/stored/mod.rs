//! The forms in which bundles, rendered objects and values are stored on the hub, and the names derived from them.
//!
//! All are promises: a change to the bytes that are hashed here would redeploy every fleet.

mod id;
mod parts;
mod payload;
#[cfg(test)]
mod tests;
pub mod values;
pub mod versioned;

use hmac::{Hmac, KeyInit, Mac};
pub use id::DeploymentId;
pub use parts::Parts;
pub use payload::{Payload, chunk_name, first_chunk_name};
use sha2::Sha256;

fn keyed_hash(key: &[u8], bytes: &[u8]) -> String {
    hex::encode(
        Hmac::<Sha256>::new_from_slice(key).expect("any length is a key").chain_update(bytes).finalize().into_bytes(),
    )
}
