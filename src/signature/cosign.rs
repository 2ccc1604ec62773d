//! Checks the signatures that cosign makes with a key. No transparency log is asked, and keyless ones never pass.

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;
use tidegate_api::Signature;
use tidegate_model::Diagnostic;
use tidegate_model::base::object::{items, text};
use webpki::RawPublicKeyEntity;

use crate::refusal::Refusal;

const STATEMENT: &str = "application/vnd.in-toto+json";
/// An attestation has another, and says something about an artifact without approving it.
const SIGN_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";

/// Each with the name of its entry in the Secret.
#[derive(Default)]
pub struct Keys(Vec<(String, SubjectPublicKeyInfoDer<'static>)>);

impl Keys {
    pub fn add(&mut self, name: &str, pem: &str) -> Result<(), Diagnostic> {
        let pem: String = pem.lines().map(|line| format!("{}\n", line.trim())).collect();
        let keys: Result<Vec<_>, _> = SubjectPublicKeyInfoDer::pem_slice_iter(pem.as_bytes()).collect();
        let keys = keys
            .ok()
            .filter(|keys| !keys.is_empty() && keys.iter().all(|key| RawPublicKeyEntity::try_from(key).is_ok()));
        let advice = "store the file cosign.pub here, and SSH keys in allowed_signers";
        let keys = keys.ok_or_else(|| format!("it is no public key in PEM; {advice}"))?;
        self.0.extend(keys.into_iter().map(|key| (name.into(), key)));
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn verify(&self, Signature { armored, artifact, payload }: &Signature) -> Result<String, Refusal> {
        check_subject(&payload.0, artifact)?;
        let signature = BASE64_STANDARD.decode(armored).map_err(|_| Refusal::BadSignature)?;
        let has_signed = |key: &SubjectPublicKeyInfoDer| {
            let Ok(key) = RawPublicKeyEntity::try_from(key) else { return false };
            webpki::ALL_VERIFICATION_ALGS
                .iter()
                .any(|algorithm| key.verify_signature(*algorithm, &payload.0, &signature).is_ok())
        };
        let signer = self.0.iter().find(|(_, key)| has_signed(key));
        // The signature does not say whose it is.
        signer.map(|(name, _)| format!("the key {name}")).ok_or_else(|| Refusal::UnknownKey("another key".into()))
    }
}

/// A signature can be copied to another artifact, so what it signs must name this one.
fn check_subject(payload: &[u8], digest: &str) -> Result<(), Refusal> {
    let is_its = if payload.starts_with(b"DSSEv1 ") {
        let parts: Vec<&[u8]> = payload.splitn(5, |byte| *byte == b' ').collect();
        let statement: Value = serde_json::from_slice(parts[parts.len() - 1]).unwrap_or_default();
        if parts.get(2) != Some(&STATEMENT.as_bytes()) || statement["predicateType"] != SIGN_PREDICATE {
            return Err(Refusal::Unsigned);
        }
        items(&statement, "/subject")
            .iter()
            .any(|it| digest.strip_prefix("sha256:") == Some(text(it, "/digest/sha256")))
    } else {
        let claim: Value = serde_json::from_slice(payload).unwrap_or_default();
        text(&claim, "/critical/image/docker-manifest-digest") == digest
    };
    if is_its { Ok(()) } else { Err(Refusal::BadSignature) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_signature_of_this_very_artifact_counts() {
        let claim = |digest: &str| format!(r#"{{"critical": {{"image": {{"docker-manifest-digest": "{digest}"}}}}}}"#);
        let statement = |predicate: &str, digest: &str| {
            format!(
                r#"DSSEv1 28 {STATEMENT} 9 {{"predicateType": "{predicate}", "subject": [{{"digest": {{"sha256": "{digest}"}}}}]}}"#
            )
        };
        for (payload, want) in [
            (claim("sha256:aa"), Ok(())),
            (claim("sha256:bb"), Err(Refusal::BadSignature)),
            (statement(SIGN_PREDICATE, "aa"), Ok(())),
            (statement(SIGN_PREDICATE, "bb"), Err(Refusal::BadSignature)),
            (statement("https://spdx.dev/Document", "aa"), Err(Refusal::Unsigned)),
            ("DSSEv1 ".into(), Err(Refusal::Unsigned)),
            (String::new(), Err(Refusal::BadSignature)),
        ] {
            assert_eq!(check_subject(payload.as_bytes(), "sha256:aa"), want, "{payload}");
        }
    }
}
