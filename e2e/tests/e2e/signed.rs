//! `verify`: only what a listed key has signed is deployed, promoted or rolled back to.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tidegate_e2e::eventually;
use tidegate_e2e::keys::Keys;

use crate::private_git::secret;
use crate::stages::{ENVIRONMENTS, release, stages, until_both, until_stage};
use crate::world::*;

const VERIFY: &str = "verify: {secretName: signers}";

fn until_verdict(world: &World, commit: &str, reason: &str) -> Result<Value> {
    eventually(|| {
        let repo = world.get("gitrepos", world.name)?;
        let is_there = repo["status"]["pollingCommit"] == commit && condition(&repo, "Verified")["reason"] == reason;
        ensure!(is_there, "not {reason} at {commit}: {}", repo["status"]);
        assert_eq!(condition(&repo, "Stalled")["status"] == "True", reason != "Signed");
        Ok(repo)
    })
}

#[test]
fn the_last_signed_commit_stays_and_status_names_the_signer_or_the_cause() -> Result<()> {
    let world = World::new("signed", &["a"])?;
    let keys = Keys::new()?;
    let allowed = format!("dev@example.com {}", keys.ssh("dev", "ed25519")?);
    let releaser = keys.openpgp("release@example.com", "ed25519 sign")?;
    let push = |key: &str, value: &str| keys.sign_with(&world.repo, key).and_then(|()| release(&world, value));
    let list = |data: Value| secret(world.lab, "signed", "signers", "Opaque", data);

    world.put("Policy", "signed", "gitRepo: {requireVerify: true}")?;
    world.gitrepo(EVERYWHERE)?;
    world.until("gitrepos", "signed", "Stalled", "spec.verify is required")?;
    let first = push("dev", "1")?;
    world.gitrepo(&format!("{EVERYWHERE}, {VERIFY}"))?;
    until_verdict(&world, &first, "NoKeys")?;
    list(json!({"allowed_signers": allowed}))?;
    assert!(message(&until_verdict(&world, &first, "Signed")?, "Verified").contains("dev@example.com"));
    world.settle(first.clone())?;

    let unsigned = push("", "2")?;
    assert_eq!(until_verdict(&world, &unsigned, "Unsigned")?["status"]["commit"], first.as_str());
    world.says(&format!("wait signed --commit {unsigned} --timeout 60s"), 1, &["is not signed"]);
    let third = push(&releaser, "3")?;
    assert!(message(&until_verdict(&world, &third, "UnknownKey")?, "Ready").contains(&releaser));
    assert_eq!(world.values("one")?, "1");
    list(json!({"allowed_signers": allowed, "release.asc": keys.gpg("--armor --export", "")?}))?;
    world.settle(third)?;

    // The commit is in the hub's clone already when its tag is made.
    let tagged = push("", "4")?;
    until_verdict(&world, &tagged, "Unsigned")?;
    keys.sign_with(&world.repo, &releaser)?;
    world.repo.git(&["tag", "--sign", "--message", "Release", "v4"])?;
    world.repo.git(&["push", "--tags"])?;
    world.gitrepo(&format!("{EVERYWHERE}, {VERIFY}, revision: v4"))?;
    assert!(message(&until_verdict(&world, &tagged, "Signed")?, "Verified").contains("release@example.com"));
    until_both(&world, "4")
}

#[test]
fn a_commit_whose_key_is_revoked_reaches_no_further_stage() -> Result<()> {
    let world = World::new("revoked", &ENVIRONMENTS[..2])?;
    let keys = Keys::new()?;
    let [kept, lost] = ["kept", "lost"].map(|name| keys.ssh(name, "ed25519").unwrap());
    let push = |key: &str, value: &str| keys.sign_with(&world.repo, key).and_then(|()| release(&world, value));
    let revoke = |key: &str| {
        let data = json!({"allowed_signers": format!("a {kept}\nb {lost}"), "revoked_keys": key});
        secret(world.lab, "revoked", "signers", "Opaque", data)
    };
    let pipeline = |staging: &str| world.gitrepo(&format!("{}, {VERIFY}", stages(staging, "")));
    revoke("")?;
    let first = push("kept", "1")?;
    pipeline("")?;
    until_stage(&world, "staging", &first, "Passed")?;
    pipeline("requireApproval: true")?;
    let second = push("lost", "2")?;
    until_stage(&world, "dev", &second, "Passed")?;

    revoke(&lost)?;
    until_verdict(&world, &second, "RevokedKey")?;
    pipeline("")?;
    world.says(&format!("promote revoked --to staging --commit {second} --yes"), 1, &["revoked"]);
    world.repo.git(&["switch", "--create", "hotfix", &first])?;
    let hotfix = push("", "3")?;
    world.says(&format!("promote revoked --to staging --commit {hotfix} --now --yes"), 1, &["is not signed"]);
    until_stage(&world, "staging", &first, "Passed")?;
    until_both(&world, "21")?;
    world.says("rollback revoked --gitrepo --stage dev --yes", 0, &[]);
    until_both(&world, "11")
}
