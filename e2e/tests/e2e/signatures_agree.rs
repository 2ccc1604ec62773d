//! Commits and tags that the real git has signed with `ssh-keygen` and `gpg`, against each kind of listed key.

use anyhow::Result;
use k8s_openapi::ByteString;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use tidegate_api::Signature;
use tidegate_e2e::Repository;
use tidegate_e2e::keys::Keys;
use tidegate_fetch::Reach;
use tidegate_fetch::git::{Auth, GitRef, Mirrors, Origin, resolve, signed};
use tidegate_signature::Signers;

use crate::world::shared_lab;

fn signature_of(repo: &Repository, name: &str) -> Result<Option<Signature>> {
    let origin = Origin::new(&repo.url, &Auth::default(), &Reach::default())?;
    let mut mirrors = Mirrors::new(&shared_lab().folder().join("signatures"));
    Ok(signed(&mut mirrors, &origin, &mut resolve(&origin, GitRef::Any(name))?)?.signature)
}

fn commit(keys: &Keys, repo: &Repository, key: &str) -> Result<Option<Signature>> {
    keys.sign_with(repo, key)?;
    repo.push("Change")?;
    signature_of(repo, "main")
}

/// `Signed`, the reason of the refusal, or `Invalid` for the Secret. `days` are from now.
fn verdict(secret: &[(&str, &str)], signature: &Option<Signature>, days: i64) -> &'static str {
    let secret = secret.iter().map(|(name, text)| (name.to_string(), ByteString(text.as_bytes().into()))).collect();
    let now = Timestamp::now() + SignedDuration::from_hours(24 * days);
    let Ok(signers) = Signers::new(&secret) else { return "Invalid" };
    signers.verify(signature.as_ref(), now).map_or_else(|refusal| refusal.reason(), |_| "Signed")
}

fn tampered(signature: &Option<Signature>) -> Option<Signature> {
    signature.clone().map(|it| Signature { payload: ByteString([it.payload.0, b"x".into()].concat()), ..it })
}

#[test]
fn an_ssh_key_must_be_listed_for_git_and_valid_now() -> Result<()> {
    let (keys, repo) = (Keys::new()?, shared_lab().git.create("ssh-signed")?);
    let [own, rsa, ecdsa, authority] =
        [("own", "ed25519"), ("rsa", "rsa -b 2048"), ("ecdsa", "ecdsa"), ("ca", "ed25519")]
            .map(|(name, type_)| keys.ssh(name, type_).unwrap());
    keys.ssh_keygen("-s ca -I one -n dev@example.com -V -1d:+2d own.pub")?;
    let [by_own, by_rsa, by_ecdsa, certified, unsigned] =
        ["own", "rsa", "ecdsa", "own-cert.pub", ""].map(|key| commit(&keys, &repo, key).unwrap());
    std::fs::write(keys.path("file"), by_own.clone().unwrap_or_default().payload.0)?;
    keys.ssh_keygen("-Y sign -n file -f own file")?;
    let for_a_file = by_own.clone().map(|it| Signature { armored: keys.read("file.sig").unwrap(), ..it });
    let tomorrow = (Timestamp::now() + SignedDuration::from_hours(48)).strftime("%Y%m%d");
    let by_authority = format!("*@example.com cert-authority {authority}");
    for (allowed, revoked, signature, days, want) in [
        (format!("\u{feff}# team\r\n\r\na {rsa}\r\nb {own}\r\n"), "", &by_own, 0, "Signed"),
        (format!("a {rsa}"), "", &by_rsa, 0, "Signed"),
        (format!("a {ecdsa}"), "", &by_ecdsa, 0, "Signed"),
        (format!("a {rsa}"), "", &by_own, 0, "UnknownKey"),
        (format!("a namespaces=\"file\" {own}"), "", &by_own, 0, "UnknownKey"),
        (format!("a cert-authority {own}"), "", &by_own, 0, "UnknownKey"),
        (format!("a {own}"), "", &unsigned, 0, "Unsigned"),
        (format!("a {own}"), "", &tampered(&by_own), 0, "BadSignature"),
        (format!("a {own}"), "", &for_a_file, 0, "BadSignature"),
        (format!("a valid-before={tomorrow} {own}"), "", &by_own, 0, "Signed"),
        (format!("a valid-before={tomorrow} {own}"), "", &by_own, 3, "ExpiredKey"),
        (format!("a valid-after={tomorrow} {own}"), "", &by_own, 0, "ExpiredKey"),
        (format!("a {own}"), &own, &by_own, 0, "RevokedKey"),
        (format!("a {own}"), "half a key", &by_own, 0, "Invalid"),
        (own.clone(), "", &by_own, 0, "Invalid"),
        (by_authority.clone(), "", &certified, 0, "Signed"),
        (by_authority.clone(), "", &certified, 3, "ExpiredKey"),
        (by_authority.clone(), &own, &certified, 0, "RevokedKey"),
        (by_authority.clone(), &authority, &certified, 0, "RevokedKey"),
        (by_authority.replace("*@", "ops@"), "", &certified, 0, "UnknownKey"),
    ] {
        let secret = [("allowed_signers", allowed.as_str()), ("revoked_keys", revoked)];
        assert_eq!(verdict(&secret, signature, days), want, "{allowed} {revoked} {days}");
    }
    Ok(())
}

#[test]
fn an_openpgp_key_and_its_subkey_must_be_listed_and_valid_now() -> Result<()> {
    let (keys, repo) = (Keys::new()?, shared_lab().git.create("pgp-signed")?);
    let export = |key: &str| keys.gpg(&format!("--armor --export {key}"), "");
    let (own, rsa) = (keys.openpgp("own@example.com", "ed25519 sign 2d")?, keys.openpgp("rsa@example.com", "rsa2048")?);
    let parent = keys.openpgp("parent@example.com", "ed25519 cert never")?;
    let without_subkey = export(&parent)?;
    keys.gpg(&format!("--quick-add-key {parent} ed25519 sign 2d"), "")?;
    let [by_own, by_rsa, by_subkey] = [&own, &rsa, &parent].map(|key| commit(&keys, &repo, key).unwrap());
    let [own_key, rsa_key, parent_key] = [&own, &rsa, &parent].map(|key| export(key).unwrap());
    let private = keys.gpg(&format!("--armor --export-secret-keys {own}"), "")?;

    // Each is exported before the next change.
    keys.gpg(&format!("--quick-set-expire {own} 1y"), "")?;
    let extended = export(&own)?;
    let certificate = keys.read(&format!("openpgp-revocs.d/{own}.rev"))?;
    keys.gpg("--import", &certificate.replace(":-----BEGIN", "-----BEGIN"))?;
    let revoked = export(&own)?;
    keys.gpg(&format!("--command-fd=0 --edit-key {parent}"), "key 1\nrevkey\ny\n0\n\ny\nsave\n")?;
    let subkey_revoked = export(&parent)?;
    for (index, (one, other, signature, days, want)) in [
        (&own_key, &rsa_key, &by_own, 0, "Signed"),
        (&(own_key.clone() + &rsa_key).replace('\n', "\r\n"), &own_key, &by_rsa, 0, "Signed"),
        (&parent_key, &without_subkey, &by_subkey, 0, "Signed"),
        (&without_subkey, &rsa_key, &by_subkey, 0, "UnknownKey"),
        (&rsa_key, &parent_key, &by_own, 0, "UnknownKey"),
        (&own_key, &rsa_key, &tampered(&by_own), 0, "BadSignature"),
        (&own_key, &rsa_key, &by_own, 3, "ExpiredKey"),
        (&own_key, &extended, &by_own, 3, "Signed"),
        (&parent_key, &rsa_key, &by_subkey, 3, "ExpiredKey"),
        (&own_key, &revoked, &by_own, 0, "RevokedKey"),
        (&own_key, &certificate, &by_own, 0, "RevokedKey"),
        (&rsa_key, &certificate, &by_rsa, 0, "Signed"),
        (&parent_key, &subkey_revoked, &by_subkey, 0, "RevokedKey"),
        (&own_key, &private, &by_own, 0, "Invalid"),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(verdict(&[("a.asc", one), ("b.asc", other)], signature, days), want, "row {index}");
    }
    Ok(())
}

#[test]
fn a_tags_signature_counts_only_under_its_own_name() -> Result<()> {
    let (keys, repo) = (Keys::new()?, shared_lab().git.create("tag-signed")?);
    let allowed = format!("a {}", keys.ssh("own", "ed25519")?);
    keys.ssh("stranger", "ed25519")?;
    let tag = |key: &str, arguments: &str| {
        keys.sign_with(&repo, key)?;
        repo.git(&[&["tag"], &arguments.split(' ').collect::<Vec<_>>()[..]].concat())
    };
    commit(&keys, &repo, "")?;
    tag("own", "-s -m one signed")?;
    tag("", "replayed signed")?;
    commit(&keys, &repo, "own")?;
    tag("", "light")?;
    tag("", "-a -m one annotated")?;
    tag("stranger", "-s -m one foreign")?;
    repo.git(&["push", "--tags"])?;
    for (name, want) in [
        ("signed", "Signed"),
        ("replayed", "Unsigned"),
        ("light", "Signed"),
        ("annotated", "Signed"),
        ("foreign", "UnknownKey"),
    ] {
        assert_eq!(verdict(&[("allowed_signers", &allowed)], &signature_of(&repo, name)?, 0), want, "{name}");
    }
    Ok(())
}
