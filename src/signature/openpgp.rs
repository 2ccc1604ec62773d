//! OpenPGP signatures. The library checks only the mathematics, so expiry, revocation and key flags are judged here.

use k8s_openapi::jiff::Timestamp;
use pgp::armor::Dearmor;
use pgp::composed::{Deserializable, DetachedSignature, SignedPublicKey, SignedPublicSubKey};
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::{Packet, PacketParser, PublicKey, Signature, SignatureType};
use pgp::types::{ExpirationDuration, KeyDetails, Tag};
use tidegate_model::Diagnostic;
use tidegate_model::base::limits;

use crate::refusal::Refusal;

const BEGIN: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";
const WEAK_HASHES: [HashAlgorithm; 3] = [HashAlgorithm::Md5, HashAlgorithm::Sha1, HashAlgorithm::Ripemd160];

#[derive(Default)]
pub struct Keys {
    /// Two exports of one key are joined, so that an old one cannot hide a revocation.
    all: Vec<SignedPublicKey>,
    /// They may stand alone, as revocation certificates do.
    revocations: Vec<Signature>,
}

impl Keys {
    pub fn add(&mut self, text: &str) -> Result<(), Diagnostic> {
        let unreadable = || Diagnostic::new("it is no public OpenPGP key; store the output of `gpg --export --armor`");
        if !text.contains(BEGIN) {
            return Err(unreadable());
        }
        for block in text.split(BEGIN).skip(1) {
            let lines: Vec<&str> = block.lines().map(str::trim).collect();
            let armored = format!("{BEGIN}{}\n", lines.join("\n"));
            let mut bytes = Vec::new();
            std::io::copy(&mut Dearmor::new(armored.as_bytes()), &mut bytes).map_err(|_| unreadable())?;
            let mut has_key = false;
            let revoked = self.revocations.len();
            for packet in PacketParser::new(bytes.as_slice()).flatten() {
                match packet {
                    Packet::PublicKey(_) => has_key = true,
                    Packet::Signature(it) if it.typ() == Some(SignatureType::KeyRevocation) => {
                        self.revocations.push(it)
                    }
                    _ => {}
                }
            }
            if has_key {
                for key in SignedPublicKey::from_bytes_many(bytes.as_slice()).map_err(|_| unreadable())? {
                    self.join(key.map_err(|_| unreadable())?);
                }
            } else if self.revocations.len() == revoked {
                return Err(unreadable());
            }
        }
        Ok(())
    }

    fn join(&mut self, key: SignedPublicKey) {
        let Some(known) = self.all.iter_mut().find(|known| known.fingerprint() == key.fingerprint()) else {
            return self.all.push(key);
        };
        known.details.revocation_signatures.extend(key.details.revocation_signatures);
        known.details.direct_signatures.extend(key.details.direct_signatures);
        known.details.users.extend(key.details.users);
        for subkey in key.public_subkeys {
            match known.public_subkeys.iter_mut().find(|known| known.key == subkey.key) {
                Some(known) => known.signatures.extend(subkey.signatures),
                None => known.public_subkeys.push(subkey),
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn verify(&self, armored: &str, payload: &[u8], now: Timestamp) -> Result<String, Refusal> {
        let signature = DetachedSignature::from_string(armored).map_err(|_| Refusal::BadSignature)?.0.signature;
        if signature.hash_alg().is_some_and(|hash| WEAK_HASHES.contains(&hash)) {
            return Err(Refusal::Unsupported("a weak hash"));
        }
        let fingerprint = signature.issuer_fingerprint().first().map(|it| format!("{it:X}"));
        let issuer = fingerprint.or_else(|| signature.issuer_key_id().first().map(|id| id.to_string().to_uppercase()));
        let mut verdict = Err(Refusal::UnknownKey(format!("the OpenPGP key {}", issuer.unwrap_or_default())));
        for key in &self.all {
            let subkey = key.public_subkeys.iter().find(|subkey| is_issuer(&signature, &subkey.key));
            let checked = match subkey {
                Some(subkey) => signature.verify(&subkey.key, payload),
                None if is_issuer(&signature, &key.primary_key) => signature.verify(&key.primary_key, payload),
                None => continue,
            };
            verdict =
                checked.map_err(|_| Refusal::BadSignature).and_then(|()| self.judge(key, subkey, &signature, now));
            if verdict.is_ok() {
                break;
            }
        }
        verdict
    }

    /// Whether the key, or this subkey of it, may sign now.
    fn judge(
        &self,
        key: &SignedPublicKey,
        subkey: Option<&SignedPublicSubKey>,
        signature: &Signature,
        now: Timestamp,
    ) -> Result<String, Refusal> {
        let primary = &key.primary_key;
        let user = key.details.users.iter().find(|user| user.is_primary()).or(key.details.users.first());
        let name = user.map(|user| limits::cut(&String::from_utf8_lossy(user.id.id()), 200)).unwrap_or_default();
        let signer = format!("{name} with the OpenPGP key {:X}", primary.fingerprint());
        let is_revocation = |it: &Signature| it.typ() == Some(SignatureType::SubkeyRevocation);
        if !key.details.revocation_signatures.is_empty()
            || self.revocations.iter().any(|revocation| revocation.verify_key(primary).is_ok())
            || subkey.is_some_and(|subkey| subkey.signatures.iter().any(is_revocation))
        {
            return Err(Refusal::RevokedKey(signer));
        }
        let own = self_signature(key);
        let binding = subkey.map_or(own, |subkey| binding(primary, subkey));
        let (Some(own), Some(binding)) = (own, binding.filter(|binding| binding.key_flags().sign())) else {
            return Err(Refusal::UnknownKey(signer));
        };
        let has_ended = |start: pgp::types::Timestamp, length: Option<ExpirationDuration>| {
            let seconds = length.and_then(ExpirationDuration::as_secs);
            seconds.is_some_and(|seconds| i64::from(start.as_secs()) + i64::from(seconds) <= now.as_second())
        };
        if has_ended(primary.created_at(), own.key_expiration_time())
            || subkey.is_some_and(|subkey| has_ended(subkey.key.created_at(), binding.key_expiration_time()))
            || signature.created().is_some_and(|created| has_ended(created, signature.signature_expiration_time()))
        {
            return Err(Refusal::ExpiredKey(signer));
        }
        Ok(signer)
    }
}

fn is_issuer(signature: &Signature, key: &impl KeyDetails) -> bool {
    signature.issuer_fingerprint().contains(&&key.fingerprint())
        || signature.issuer_key_id().contains(&&key.legacy_key_id())
}

/// The key's latest word on itself, which has its expiry and its flags.
fn self_signature(key: &SignedPublicKey) -> Option<&Signature> {
    let primary = &key.primary_key;
    let of_users = key.details.users.iter().flat_map(|user| {
        let certifications = user.signatures.iter().filter(|it| it.typ() != Some(SignatureType::CertRevocation));
        certifications
            .filter(|it| is_issuer(it, primary) && it.verify_certification(primary, Tag::UserId, &user.id).is_ok())
    });
    // One with no flags only adds something, such as another key that may revoke this one.
    let direct =
        key.details.direct_signatures.iter().filter(|it| it.key_flags().certify() && it.verify_key(primary).is_ok());
    of_users.chain(direct).max_by_key(|signature| signature.created())
}

/// The latest signature by which the key claims the subkey, if the subkey has agreed to that.
fn binding<'a>(primary: &PublicKey, subkey: &'a SignedPublicSubKey) -> Option<&'a Signature> {
    let valid = subkey.signatures.iter().filter(|it| it.verify_subkey_binding(primary, &subkey.key).is_ok());
    let latest = valid.max_by_key(|signature| signature.created())?;
    latest.embedded_signature()?.verify_primary_key_binding(&subkey.key, primary).ok().map(|()| latest)
}
