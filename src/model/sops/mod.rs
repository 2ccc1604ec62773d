//! Files that SOPS has encrypted: how they are recognized, read with no key, and decrypted with their data key.
//!
//! SOPS encrypts each value of a file with one data key, and stores that in the file, encrypted for each recipient.
//! `tidegate-keys` opens the data key. A file is decrypted in place, so its layout and its order stay.

mod ciphertext;
mod dotenv;
mod file;
mod layout;
mod metadata;
pub mod objects;
#[cfg(test)]
mod tests;
mod tree;
pub mod values;

pub use ciphertext::DataKey;
pub use file::{File, Opened};
pub use metadata::{KeyEntry, KeyKind, Metadata};
