//! Decides whether a listed key has signed a commit or a tag, with SSH or OpenPGP, or an artifact, with cosign.
//!
//! A key must be valid now. The time in a commit or a signature is the signer's own word, so it excuses nothing.

mod allowed_signers;
mod cosign;
mod openpgp;
mod refusal;
mod ssh;

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::jiff::Timestamp;
pub use refusal::Refusal;
use tidegate_api::Signature;
use tidegate_model::Diagnostic;
use tidegate_model::base::yaml;

const ALLOWED_SIGNERS: &str = "allowed_signers";
const REVOKED_KEYS: &str = "revoked_keys";

/// The keys in the Secret that `verify` names.
#[derive(Default)]
pub struct Signers {
    ssh: ssh::Keys,
    openpgp: openpgp::Keys,
    cosign: cosign::Keys,
}

impl Signers {
    /// Any entry that cannot be read is an error, since it may be the one that revokes a key.
    pub fn new(secret: &BTreeMap<String, ByteString>) -> Result<Self, Diagnostic> {
        let mut signers = Self::default();
        for (name, bytes) in secret {
            let read = |add: &mut dyn FnMut(&str) -> Result<(), Diagnostic>| {
                yaml::decode(&bytes.0).and_then(|text| add(&text)).map_err(|error| error.in_file(name))
            };
            match name.as_str() {
                ALLOWED_SIGNERS => read(&mut |text| signers.ssh.allow(text))?,
                REVOKED_KEYS if bytes.0.starts_with(b"SSHKRL") => {
                    return Err(
                        Diagnostic::new("a KRL is not supported; list the public keys, one on each line").in_file(name)
                    );
                }
                REVOKED_KEYS => read(&mut |text| signers.ssh.revoke(text))?,
                _ if name.ends_with(".asc") => read(&mut |text| signers.openpgp.add(text))?,
                _ if name.to_lowercase().contains("revo") => {
                    let advice = format!("name it {REVOKED_KEYS} for SSH, or end its name in .asc for OpenPGP");
                    return Err(Diagnostic::new(format!("it would not be read; {advice}")).in_file(name));
                }
                _ if name.ends_with(".pub") => read(&mut |text| signers.cosign.add(name, text))?,
                _ => {}
            }
        }
        if signers.ssh.is_empty() && signers.openpgp.is_empty() && signers.cosign.is_empty() {
            let advice = format!(
                "put SSH keys in {ALLOWED_SIGNERS}, OpenPGP keys in entries that end in .asc, and cosign's in .pub"
            );
            return Err(format!("it lists no key; {advice}").into());
        }
        Ok(signers)
    }

    /// Gives the signer, as the listed key names them.
    pub fn verify(&self, signature: Option<&Signature>, now: Timestamp) -> Result<String, Refusal> {
        let signature @ Signature { armored, artifact, payload } = signature.ok_or(Refusal::Unsigned)?;
        match armored.lines().next().unwrap_or_default().trim() {
            _ if !artifact.is_empty() => self.cosign.verify(signature),
            "-----BEGIN SSH SIGNATURE-----" => self.ssh.verify(armored, &payload.0, now),
            "-----BEGIN PGP SIGNATURE-----" => self.openpgp.verify(armored, &payload.0, now),
            "-----BEGIN SIGNED MESSAGE-----" => Err(Refusal::Unsupported("an X.509 certificate")),
            _ => Err(Refusal::BadSignature),
        }
    }
}
