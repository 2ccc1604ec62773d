//! Reads what a service account's token says of itself. Nothing is verified, as the hub does that.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;

/// The UID of the account that a requested token is for.
pub fn account_uid(token: &str) -> Option<String> {
    claims(token)?["kubernetes.io"]["serviceaccount"]["uid"].as_str().map(String::from)
}

/// The Secret that a lasting token is from. `None` for a requested token, which expires.
pub fn lasting_secret(token: &str) -> Option<String> {
    claims(token)?["kubernetes.io/serviceaccount/secret.name"].as_str().map(String::from)
}

fn claims(token: &str) -> Option<Value> {
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()
}
