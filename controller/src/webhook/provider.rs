//! Tells which git host sent a webhook, and verifies its signature or token.

use std::collections::BTreeMap;

use axum::http::HeaderMap;
use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use k8s_openapi::ByteString;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tidegate_model::ApiError;

/// Why a Secret does not authenticate a call. The message follows the Secret's name in the log. No call is retried.
#[derive(Debug, thiserror::Error)]
pub enum VerifyError {
    #[error("cannot be read: {0}")]
    Unreadable(ApiError),
    #[error("does not exist")]
    NoSecret,
    #[error("has no key {0}")]
    NoKey(&'static str),
    #[error("does not match the call")]
    Mismatch,
    #[error("cannot be checked: {0}")]
    Panicked(#[from] tokio::task::JoinError),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    /// Also Gitea and Forgejo.
    Gogs,
    GitHub,
    GitLab,
    BitbucketCloud,
    BitbucketServer,
    AzureDevOps,
}

/// In this order, because Gitea also sends GitHub's headers, and Bitbucket Cloud those of Bitbucket Server.
const IDENTIFYING_HEADERS: [(&str, Provider); 8] = [
    ("x-gogs-event", Provider::Gogs),
    ("x-gitea-event", Provider::Gogs),
    ("x-github-event", Provider::GitHub),
    ("x-gitlab-event", Provider::GitLab),
    ("x-hook-uuid", Provider::BitbucketCloud),
    ("x-event-key", Provider::BitbucketServer),
    ("x-vss-activityid", Provider::AzureDevOps),
    ("x-vss-subscriptionid", Provider::AzureDevOps),
];

/// The first of these headers that is present, or the empty string.
pub fn header<'a>(headers: &'a HeaderMap, names: &[&str]) -> &'a str {
    names.iter().find_map(|name| headers.get(*name)?.to_str().ok()).unwrap_or_default()
}

impl Provider {
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        IDENTIFYING_HEADERS.iter().find(|(name, _)| headers.contains_key(*name)).map(|(_, provider)| *provider)
    }

    /// `secret` is the Secret's data. An empty key counts as absent, so that it cannot match an absent header.
    pub fn verify(
        self,
        headers: &HeaderMap,
        body: &[u8],
        secret: &BTreeMap<String, ByteString>,
    ) -> Result<(), VerifyError> {
        let key = |name: &'static str| {
            let value = secret.get(name).map(|value| value.0.trim_ascii_end());
            value.filter(|value| !value.is_empty()).ok_or(VerifyError::NoKey(name))
        };
        let sent = |names| header(headers, names);
        let is_authentic = match self {
            Self::Gogs => is_signed(key("gogs")?, body, sent(&["x-gogs-signature", "x-gitea-signature"])),
            Self::GitHub => is_signed(key("github")?, body, sent(&["x-hub-signature-256"])),
            Self::GitLab => is_same(key("gitlab")?, sent(&["x-gitlab-token"]).as_bytes()),
            Self::BitbucketCloud => is_same(key("bitbucket")?, sent(&["x-hook-uuid"]).as_bytes()),
            Self::BitbucketServer => is_signed(key("bitbucket-server")?, body, sent(&["x-hub-signature"])),
            Self::AzureDevOps => {
                let login = BASE64_STANDARD.encode([key("azure-username")?, key("azure-password")?].join(&b':'));
                is_same(format!("Basic {login}").as_bytes(), sent(&["authorization"]).as_bytes())
            }
        };
        if is_authentic { Ok(()) } else { Err(VerifyError::Mismatch) }
    }
}

fn is_signed(key: &[u8], body: &[u8], signature: &str) -> bool {
    let signature = hex::decode(signature.strip_prefix("sha256=").unwrap_or(signature)).unwrap_or_default();
    Hmac::<Sha256>::new_from_slice(key).is_ok_and(|mac| mac.chain_update(body).verify_slice(&signature).is_ok())
}

/// Compares hashes, so that the timing does not reveal the secret's length either.
fn is_same(secret: &[u8], sent: &[u8]) -> bool {
    Sha256::digest(secret)[..].ct_eq(&Sha256::digest(sent)[..]).into()
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// From lines of `name: value`.
    pub fn headers(lines: &str) -> HeaderMap {
        let pairs = lines.lines().filter_map(|line| line.split_once(": "));
        pairs.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }

    #[test]
    fn each_provider_passes_with_its_own_key_and_proof_only() {
        // printf body | openssl dgst -sha256 -hmac right
        let mac = "50a860dcf0fb2e138d223c7c12206af706ad63d5a9d8d7554b6c4174323c48d2";
        for (event, proof, keys) in [
            ("X-Gogs-Event: push\nX-GitHub-Event: push", format!("X-Gogs-Signature: {mac}"), "gogs"),
            ("X-Gitea-Event: push", format!("X-Gitea-Signature: {mac}"), "gogs"),
            ("X-GitHub-Event: push", format!("X-Hub-Signature-256: sha256={mac}"), "github"),
            ("X-Gitlab-Event: Push Hook", "X-Gitlab-Token: right".into(), "gitlab"),
            ("X-Event-Key: repo:push", "X-Hook-UUID: right".into(), "bitbucket"),
            ("X-Event-Key: repo:refs_changed", format!("X-Hub-Signature: sha256={mac}"), "bitbucket-server"),
            ("X-Vss-ActivityId: 1", "Authorization: Basic cmlnaHQ6cmlnaHQ=".into(), "azure-username azure-password"),
        ] {
            let passes = |lines: &str, body: &str, keys: &str, value: &str| {
                let secret = keys.split(' ').map(|key| (key.into(), ByteString(value.into()))).collect();
                Provider::of(&headers(lines)).unwrap().verify(&headers(lines), body.as_bytes(), &secret).is_ok()
            };
            let proven = format!("{event}\n{proof}");
            assert!(passes(&proven, "body", keys, "right") && passes(&proven, "body", keys, "right\n"), "{proven}");
            assert!(!passes(&proven, "body", keys, "wrong") && !passes(&proven, "body", "other", "right"), "{proven}");
            assert!(!passes(event, "body", keys, "right") && !passes(event, "body", keys, ""), "{event}");
            assert_eq!(passes(&proven, "edited", keys, "right"), !proof.contains(mac), "{proven}");
        }
        assert_eq!(Provider::of(&headers("Host: hub")), None);
    }
}
