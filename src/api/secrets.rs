//! How a GitRepo's encrypted files are decrypted, and how its commits are verified.

use k8s_openapi::ByteString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::is_default;

/// How encrypted files are decrypted.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Decryption {
    /// The files' format. `sops` is the default, and the only one.
    pub provider: DecryptionProvider,
    /// The Secret with the keys. It is in the agent's namespace on each member or, with `location: Hub`, beside the GitRepo.
    pub secret_name: String,
    /// Where the keys are. Defaults to `Member`, where each agent also has a key of its own.
    pub location: KeyLocation,
}

/// The format of encrypted files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DecryptionProvider {
    /// SOPS.
    #[default]
    Sops,
}

/// Where the keys for encrypted files are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum KeyLocation {
    /// On each member. The hub cannot read the files.
    #[default]
    Member,
    /// On the hub.
    Hub,
}

/// Whose commits and tags are deployed.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verify {
    /// The Secret beside the GitRepo that lists their public keys, in `allowed_signers` or in keys that end in `.asc` or, for cosign, in `.pub`.
    pub secret_name: String,
}

/// The signature of a commit, a tag or an artifact.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Signature {
    /// The signature, as git stores it. One from cosign is in base64.
    pub armored: String,
    /// For one from cosign, the digest of the artifact that it must be for.
    pub artifact: String,
    /// What was signed.
    #[schemars(with = "String", extend("format" = "byte"))]
    pub payload: ByteString,
}
