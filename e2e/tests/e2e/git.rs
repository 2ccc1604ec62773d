//! From a git server to Bundles, with what can go wrong on the way.

use std::fs;
use std::net::TcpListener;

use anyhow::{Result, ensure};
use tidegate_e2e::eventually;

use crate::world::*;

#[test]
fn a_gitrepo_follows_a_branch_a_tag_or_a_commit() -> Result<()> {
    let world = World::new("refs", &["a"])?;
    world.gitrepo(EVERYWHERE)?;
    world.until("gitrepos", "refs", "Stalled", "no default branch")?;
    let first = world.deploy("", &[&config_map("v", "1")])?;
    let tagged = world.push_bundle("", &[&config_map("v", "2")])?;
    world.repo.git(&["tag", "--annotate", "v2", "--message", "Two"])?;
    let main = world.deploy("", &[&config_map("v", "3")])?;
    world.repo.git(&["push", "--tags"])?;
    world.repo.git(&["switch", "--create", "next"])?;
    let next = world.push_bundle("", &[&config_map("v", "4")])?;

    let pinned = format!("revision: '{first}'");
    for (spec, commit, value) in [
        ("branch: next", &next, "4"),
        ("branch: next, revision: v2", &tagged, "2"),
        (&pinned, &first, "1"),
        ("", &main, "3"),
    ] {
        world.gitrepo(&format!("{EVERYWHERE}, {spec}"))?;
        world.until_commit(commit, "Ready", "")?;
        assert_eq!(world.values("v")?, value);
    }
    let absent = format!("revision: '{}'", "1".repeat(40));
    for (spec, words) in [
        ("branch: nxet", "no branch \"nxet\"; did you mean \"next\"?"),
        ("revision: v9", "no tag"),
        (&absent, "no commit"),
    ] {
        world.gitrepo(&format!("{EVERYWHERE}, {spec}"))?;
        world.until_commit(&main, "Stalled", words)?;
    }

    world.gitrepo(&format!("{EVERYWHERE}, branch: next"))?;
    world.until_commit(&next, "Ready", "")?;
    world.repo.git(&["reset", "--hard", &first])?;
    world.deploy("", &[&config_map("v", "5")])?;
    assert_eq!(world.values("v")?, "5");
    Ok(())
}

#[test]
fn a_failed_fetch_keeps_what_is_deployed_and_is_retried() -> Result<()> {
    let world = World::new("outage", &["a"])?;
    let commit = world.deploy("", &[&config_map("v", "1")])?;
    let away = world.repo.bare.with_extension("away");
    fs::rename(&world.repo.bare, &away)?;
    let repo = world.until_commit(&commit, "Stalled", "cannot fetch git://")?;
    assert_eq!(condition(&repo, "GitPolling")["status"], "False");
    world.until("bundles", "outage", "Ready", "")?;
    fs::rename(&away, &world.repo.bare)?;
    world.until_commit(&commit, "Ready", "")?;

    // What went well under the last spec says nothing of this one.
    let silent = TcpListener::bind("127.0.0.1:0")?;
    world.put("GitRepo", "outage", &format!("spec: {{repo: 'http://{}/a', {EVERYWHERE}}}", silent.local_addr()?))?;
    let repo = world.until("gitrepos", "outage", "GitUpdating", "")?;
    for step in ["Accepted", "GitPolling", "Synced"] {
        assert!(condition(&repo, step).is_null(), "{step}: {}", repo["status"]);
    }
    drop(silent);

    let url = world.repo.url.replace("git://", "http://me:hunter2@");
    world.put("GitRepo", "outage", &format!("spec: {{repo: '{url}', {EVERYWHERE}}}"))?;
    let repo = world.until_commit(&commit, "Stalled", "cannot fetch http://***@")?;
    assert!(!repo["status"].to_string().contains("hunter2"));
    assert_eq!(world.values("v")?, "1");
    Ok(())
}

#[test]
fn a_bad_folder_or_path_keeps_its_bundle_and_holds_up_no_other() -> Result<()> {
    let world = World::new("folders", &["a"])?;
    let gitrepo = |paths: &str| world.gitrepo(&format!("{EVERYWHERE}, targetNamespace: folders, paths: [{paths}]"));
    let version = |value| {
        world.push(&[("apps/one/a.yaml", &config_map("one", value)), ("apps/two/a.yaml", &config_map("two", value))])
    };
    let both = || anyhow::Ok(world.values("one")? + &world.values("two")?);
    let commit = version("1")?;
    gitrepo("'apps/*'")?;
    world.until_commit(&commit, "Ready", "")?;

    world.repo.write("apps/one/fleet.yaml", "\npaused: maybe")?;
    world.until_commit(&version("2")?, "Stalled", "apps/one/fleet.yaml:2: paused must be true or false")?;
    world.until_values("two", "2")?;
    assert_eq!(both()?, "12");

    world.repo.write("apps/one/fleet.yaml", "")?;
    world.repo.write("apps/one/b.yaml", "a: 1\n b: 2")?;
    world.until_commit(&version("3")?, "ErrApplied", "apps/one/b.yaml:2: invalid YAML")?;
    world.until_values("two", "3")?;
    assert_eq!(both()?, "13");

    fs::remove_file(world.repo.folder.join("apps/one/b.yaml"))?;
    let commit = version("4")?;
    gitrepo("apps/one, apps/tow")?;
    world.until_commit(&commit, "Stalled", "\"apps/tow\" matches no folder")?;
    assert!(world.get("bundles", "folders-apps-two")?["metadata"]["deletionTimestamp"].is_null());

    gitrepo("apps/one")?;
    world.until_values("two", "-")?;
    world.until_values("one", "4")
}

#[test]
fn a_gitrepo_restores_its_own_bundles_and_never_takes_anothers() -> Result<()> {
    let world = World::new("names", &["a"])?;
    world.put("Bundle", "names", "spec: {}")?;
    let commit = world.push_bundle("", &[&config_map("v", "1")])?;
    world.gitrepo(EVERYWHERE)?;
    world.until_commit(&commit, "Stalled", "the Bundle names belongs to someone else")?;
    // kubectl might wait for the Bundle that takes its place.
    world.kubectl("delete bundle names --wait=false")?;
    world.until_commit(&commit, "Ready", "")?;
    world.kubectl(
        r#"patch bundle names --type=json -p [{"op":"replace","path":"/spec/defaultNamespace","value":"Bad"}]"#,
    )?;
    assert_eq!(world.until("bundles", "names", "Ready", "")?["spec"]["defaultNamespace"], "names");
    let uid = world.get("bundles", "names")?["metadata"]["uid"].clone();
    world.kubectl("delete bundle names --wait=false")?;
    eventually(|| {
        ensure!(world.until("bundles", "names", "Ready", "")?["metadata"]["uid"] != uid, "it is the old Bundle");
        Ok(())
    })
}

#[test]
fn a_bundle_that_the_hub_refuses_holds_up_no_other() -> Result<()> {
    let world = World::new("rejected", &[])?;
    let object = config_map("v", "1");
    world.repo.write("a/fleet.yaml", "annotations: {'not a key': x}")?;
    let commit = world.push(&[("a/a.yaml", &object), ("b/a.yaml", &object), ("c/a.yaml", &object)])?;
    world.gitrepo("paths: [a, b, c]")?;
    world.until_commit(&commit, "Stalled", "a: the hub refuses the Bundle rejected-a")?;
    let unpublished =
        |name| anyhow::Ok(world.get("bundles", name)?["metadata"]["annotations"]["tidegate.io/unpublished"].clone());
    eventually(|| {
        ensure!(unpublished("rejected-b")? == "the folder \"a\"", "the first Bundle does not name the missing folder");
        Ok(())
    })?;
    assert!(unpublished("rejected-c")?.is_null());

    world.until_commit(&world.push(&[("a/fleet.yaml", "")])?, "NoTargets", "")?;
    for name in ["rejected-a", "rejected-b", "rejected-c"] {
        assert!(unpublished(name)?.is_null(), "{name}");
    }
    Ok(())
}
