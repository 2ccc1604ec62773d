//! Makes age keys.

use age::secrecy::ExposeSecret;
use age::x25519::Identity;

#[expect(deprecated, reason = "a post-quantum recipient has 2,000 characters, and only the newest sops takes one")]
pub(crate) fn new_identity() -> Identity {
    Identity::generate()
}

/// A new key, as a line of a key file.
pub fn generate() -> String {
    format!("{}\n", new_identity().to_string().expose_secret())
}

/// The public half of the first key in a key file.
pub fn recipient(key_file: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(key_file);
    text.lines().find_map(|line| line.trim().parse().ok()).map(|key: Identity| key.to_public().to_string())
}
