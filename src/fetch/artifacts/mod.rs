//! Reads and writes repositories that are OCI artifacts. Every call here blocks.
//!
//! A tag is resolved to a digest once. Signatures and files are then read by that, so both are of the same bytes.

mod cosign;
mod layers;
mod pack;
mod push;
mod remote;
mod tree;

pub use pack::{Packed, pack};
pub use push::push;
pub use remote::{Artifact, Head, Remote, is_artifact};
