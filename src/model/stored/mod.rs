//! The forms in which bundles, rendered objects and values are stored on the hub, and the names derived from them.
//!
//! These formats must stay stable: a change to the bytes that are hashed here would redeploy every fleet.

mod hash;
mod id;
mod parts;
mod payload;
pub mod revision;
#[cfg(test)]
mod tests;
pub mod values;
pub mod versioned;

pub use hash::keyed_hash;
pub use id::DeploymentId;
pub use parts::Parts;
pub use payload::{Payload, chunk_name, first_chunk_name};
