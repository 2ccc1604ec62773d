//! A user name and password for HTTP basic authentication.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use url::Url;

/// Not `Debug`, so that it cannot be logged.
#[derive(Clone, Default)]
pub struct Login {
    pub username: String,
    pub password: String,
}

impl Login {
    /// The login that is written into `url`, decoded.
    pub fn in_url(url: &Url) -> Option<Self> {
        if url.username().is_empty() && url.password().is_none() {
            return None;
        }
        let password = percent_decode(url.password().unwrap_or_default());
        Some(Self { username: percent_decode(url.username()), password })
    }

    pub fn encoded(&self) -> String {
        BASE64_STANDARD.encode(format!("{}:{}", self.username, self.password))
    }

    /// The value of the `Authorization` header.
    pub fn header(&self) -> String {
        format!("Basic {}", self.encoded())
    }
}

pub fn percent_decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
