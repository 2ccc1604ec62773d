//! Why a commit, a tag or an artifact is not deployed.

/// The text completes a sentence about the commit, the tag or the artifact.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("is not signed; push one that a listed key has signed")]
    Unsigned,
    #[error("has a signature that is damaged, or is not of its content")]
    BadSignature,
    #[error("is signed with {0}, which is not supported; sign it with an SSH or OpenPGP key, and SHA-256 or better")]
    Unsupported(&'static str),
    #[error("is signed by {0}, which is not listed as a signer")]
    UnknownKey(String),
    #[error("is signed by {0}, whose key is expired or not yet valid; push one that a valid key has signed")]
    ExpiredKey(String),
    #[error("is signed by {0}, whose key is revoked; push one that a valid key has signed")]
    RevokedKey(String),
    /// The Secret is missing or cannot be used.
    #[error("cannot be verified: {0}")]
    NoKeys(String),
}

impl Refusal {
    /// The reason of the condition `Verified`.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Unsigned => "Unsigned",
            Self::BadSignature => "BadSignature",
            Self::Unsupported(_) => "Unsupported",
            Self::UnknownKey(_) => "UnknownKey",
            Self::ExpiredKey(_) => "ExpiredKey",
            Self::RevokedKey(_) => "RevokedKey",
            Self::NoKeys(_) => "NoKeys",
        }
    }
}
