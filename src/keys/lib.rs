//! Opens the data keys of SOPS files with the keys in Secrets: age keys by itself, and all others through `sops`.

mod identity;
mod keyring;
mod program;
mod services;
mod shamir;

pub use identity::{generate, recipient};
pub use keyring::Keyring;
pub use services::Settings;
