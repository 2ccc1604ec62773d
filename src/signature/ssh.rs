//! SSH signatures, by a listed key or by a certificate from a listed authority.

use k8s_openapi::jiff::Timestamp;
use ssh_key::public::KeyData;
use ssh_key::{Certificate, HashAlg, PublicKey, SshSig};
use tidegate_model::Diagnostic;

use crate::allowed_signers::{AllowedSigner, each_line, key_in, matches};
use crate::refusal::Refusal;

/// What git signs for. A signature for any other purpose must not pass as one of a commit.
const NAMESPACE: &str = "git";

#[derive(Default)]
pub struct Keys {
    allowed: Vec<AllowedSigner>,
    revoked: Vec<KeyData>,
}

impl Keys {
    pub fn allow(&mut self, text: &str) -> Result<(), Diagnostic> {
        each_line(text, AllowedSigner::parse).map(|all| self.allowed.extend(all))
    }

    pub fn revoke(&mut self, text: &str) -> Result<(), Diagnostic> {
        let keys = each_line(text, |line| key_in(line).map(|(_, key)| bare(&key).clone()))?;
        self.revoked.extend(keys);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.allowed.is_empty()
    }

    pub fn verify(&self, armored: &str, payload: &[u8], now: Timestamp) -> Result<String, Refusal> {
        let signature = SshSig::from_pem(armored.trim()).map_err(|_| Refusal::BadSignature)?;
        let key = bare(signature.public_key());
        let certificate = signature.public_key().certificate();
        SshSig::new(key.clone(), signature.namespace(), signature.hash_alg(), signature.signature().clone())
            .and_then(|by_key| PublicKey::from(key.clone()).verify(NAMESPACE, payload, &by_key))
            .map_err(|_| Refusal::BadSignature)?;

        // The signature carries its own key, so this much proves nothing about who made it.
        let fingerprint = format!("the SSH key {}", key.fingerprint(HashAlg::Sha256));
        let is_revoked =
            [key].into_iter().chain(certificate.map(Certificate::signature_key)).any(|it| self.revoked.contains(it));
        let mut verdict = Err(Refusal::UnknownKey(fingerprint.clone()));
        for allowed in self.allowed.iter().filter(|allowed| matches(&allowed.namespaces, NAMESPACE)) {
            let (name, is_valid) = match certificate.filter(|_| allowed.is_authority) {
                Some(certificate) => (certified(certificate, allowed), is_current(certificate, now)),
                None => ((!allowed.is_authority && allowed.key == *key).then_some(&allowed.principals), true),
            };
            let Some(signer) = name.map(|name| format!("{name} with {fingerprint}")) else { continue };
            if is_revoked {
                return Err(Refusal::RevokedKey(signer));
            } else if is_valid && (allowed.valid_after..=allowed.valid_before).contains(&now) {
                return Ok(signer);
            }
            verdict = Err(Refusal::ExpiredKey(signer));
        }
        verdict
    }
}

fn bare(key: &KeyData) -> &KeyData {
    key.certificate().map_or(key, Certificate::public_key)
}

/// The principal for which the authority vouches.
fn certified<'a>(certificate: &'a Certificate, authority: &AllowedSigner) -> Option<&'a String> {
    let is_issued = *certificate.signature_key() == authority.key
        && certificate.cert_type().is_user()
        && certificate.verify_signature().is_ok();
    certificate.valid_principals().iter().find(|name| is_issued && matches(&authority.principals, name))
}

fn is_current(certificate: &Certificate, now: Timestamp) -> bool {
    u64::try_from(now.as_second())
        .is_ok_and(|now| (certificate.valid_after()..certificate.valid_before()).contains(&now))
}
