//! A GitRepo that is renamed takes over the objects of its earlier name.

use anyhow::{Result, ensure};
use tidegate_e2e::eventually;

use crate::moves::folder;
use crate::slips::json_of;
use crate::stages::{ENVIRONMENTS, release, stages, until_both, until_stage};
use crate::volumes::{bind, claim};
use crate::world::*;

fn create(world: &World, name: &str, more: &str) -> Result<()> {
    let spec = format!("repo: '{}', pollingInterval: 1s, {EVERYWHERE}, {more}", world.repo.url);
    world.put("GitRepo", name, &format!("spec: {{{spec}}}"))
}

/// Deploys, as the GitRepo `one`, a chart whose objects are named after its release, and a raw bundle.
fn start(name: &'static str) -> Result<World<'static>> {
    let world = World::new(name, &["a"])?;
    folder(&world, "db", "", true, &["'{{ .Release.Name }}'"])?;
    folder(&world, "raw", "", false, &["raw"])?;
    world.push(&[("db/templates/claim.yaml", &claim("name: '{{ .Release.Name }}'"))])?;
    create(&world, "one", "")?;
    bind(&world, "one-db")?;
    world.until("gitrepos", "one", "Ready", "")?;
    Ok(world)
}

#[test]
fn a_gitrepo_that_is_created_before_the_old_one_is_deleted_takes_over_every_object() -> Result<()> {
    let world = start("rechristened")?;
    folder(&world, "fixed", "name: fixed", true, &["fixed"])?;
    world.push(&[])?;
    world.until("bundles", "fixed", "Ready", "")?;
    let objects = ["persistentvolumeclaims/one-db", "configmaps/one-db", "configmaps/raw", "configmaps/fixed"];
    let uids = || objects.iter().map(|object| world.uid(object)).collect::<Result<Vec<_>>>();
    let before = uids()?;
    let has_taken_over = |old: &str, new: &str| {
        until_null(|| world.get("gitrepos", old))?;
        world.until("gitrepos", new, "Ready", "")?;
        until_null(|| world.deployment("a", &format!("{old}-db")))?;
        until_null(|| world.deployment("a", &format!("{old}-raw")))?;
        assert_eq!(uids()?, before);
        assert_eq!(world.helm("a", "list -q")?, "fixed\none-db\n");
        anyhow::Ok(())
    };

    // The old one is deleted before the new one can read the repository.
    create(&world, "two", "clientSecretName: absent")?;
    world.kubectl("delete gitrepo one --wait=false")?;
    eventually(|| {
        ensure!(!world.kubectl("get events --field-selector reason=HandingOver -o name")?.is_empty());
        Ok(())
    })?;
    assert_eq!(world.deployment("a", "one-db")?["spec"]["remove"], serde_json::Value::Null);
    create(&world, "two", "")?;
    has_taken_over("one", "two")?;

    // The record is restored from the Bundles, and passes on to a third name.
    world.kubectl("annotate gitrepo two tidegate.io/lineage-")?;
    create(&world, "three", "")?;
    world.until("bundles", "three-db", "ErrApplied", "two-db")?;
    assert!(world.get("gitrepos", "two")?["metadata"]["annotations"]["tidegate.io/lineage"].is_string());
    world.kubectl("delete gitrepo two --wait=false")?;
    has_taken_over("two", "three")
}

#[test]
fn a_gitrepo_that_is_created_after_the_old_one_is_gone_takes_its_claims_back() -> Result<()> {
    let world = start("reborn")?;
    let data = world.uid("persistentvolumeclaims/one-db")?;
    world.kubectl("delete gitrepo one --timeout=60s")?;
    until_null(|| world.deployment("a", "one-db"))?;
    create(&world, "two", "")?;
    world.until("gitrepos", "two", "Ready", "")?;
    assert_eq!(world.uid("persistentvolumeclaims/one-db")?, data);
    assert_eq!(world.helm("a", "list -q")?, "one-db\n");
    eventually(|| {
        let status = world.get("clusters", "a")?["status"].clone();
        ensure!(status["orphans"].is_null() && status["keptVolumes"].is_null(), "{status}");
        Ok(())
    })?;

    // One that deploys other paths is no rename.
    create(&world, "other", "paths: [db]")?;
    bind(&world, "other-db")?;
    world.until("gitrepos", "other", "Ready", "")?;
    assert_eq!(world.helm("a", "list -q")?, "one-db\nother-db\n");
    Ok(())
}

#[test]
fn a_deletion_outlasts_no_broken_successor_and_takes_nothing_down() -> Result<()> {
    let world = start("heirless")?;
    let data = world.uid("persistentvolumeclaims/one-db")?;
    create(&world, "two", "clientSecretName: absent")?;
    world.until("gitrepos", "two", "Stalled", "")?;
    world.kubectl("delete gitrepo one --timeout=150s")?;
    assert_eq!(world.deployment("a", "one-db")?["spec"]["remove"], serde_json::Value::Null);

    create(&world, "two", "")?;
    world.until("gitrepos", "two", "Ready", "")?;
    assert_eq!(world.uid("persistentvolumeclaims/one-db")?, data);
    Ok(())
}

#[test]
fn a_renamed_gitrepo_keeps_each_stages_commit_its_hold_and_its_pins() -> Result<()> {
    let world = World::new("restaged", &ENVIRONMENTS)?;
    folder(&world, "old", "", true, &["'{{ .Release.Name }}'"])?;
    folder(&world, "fixed", "name: restaged-fixed-name", false, &["fixed"])?;
    let first = release(&world, "1")?;
    world.gitrepo(&stages("", ""))?;
    until_stage(&world, "prod", &first, "Passed")?;
    until_stage(&world, "prod", &release(&world, "2")?, "Passed")?;
    world.says("pin restaged --cluster b", 0, &[]);
    let spec =
        format!("repo: '{}', pollingInterval: 1s, {}", world.repo.url, stages("", "").replace("staging,", "qa,"));
    world.put("GitRepo", "next", &format!("spec: {{{spec}}}"))?;
    world.until("bundles", "next-one", "Pending", "restaged-fixed-name")?;
    world.says("rollback next --gitrepo --stage prod", 1, &["restaged"]);

    // What happens to the old one while both exist counts too.
    world.says(&format!("rollback restaged --gitrepo --stage prod --to {first}"), 0, &[]);
    world.repo.git(&["rm", "-r", "old"])?;
    let third = release(&world, "3")?;
    until_stage(&world, "dev", &third, "Passed")?;
    until_both(&world, "321")?;
    let uids = || {
        let objects = ["one", "fixed", "restaged-old"].map(|name| format!("configmaps/{name}"));
        let on = |cluster| objects.iter().map(move |object| (cluster, object));
        let uid = |(cluster, object): (&str, &String)| Ok(world.live(cluster, object)?["metadata"]["uid"].clone());
        ["a", "b", "c"].into_iter().flat_map(on).map(uid).collect::<Result<Vec<_>>>()
    };
    let before = uids()?;
    assert_eq!(before.iter().filter(|uid| uid.is_null()).count(), 1);
    world.kubectl("delete gitrepo restaged --timeout=80s")?;
    for (cluster, bundle) in [("a", "one"), ("b", "old"), ("c", "old"), ("c", "two")] {
        until_null(|| world.deployment(cluster, &format!("restaged-{bundle}")))?;
    }
    world.until("bundles", "next-one", "Ready", "")?;
    world.until("bundles", "restaged-fixed-name", "Ready", "")?;
    assert_eq!((uids()?, world.values("one")?), (before, "321".into()));
    assert_eq!(world.kubectl("get sourcerevisions -o name")?.lines().count(), 3);
    assert_eq!(json_of(&world, "stages next")?["stages"][2]["held"], true);

    world.says("unpin next --cluster b", 0, &[]);
    world.says(&format!("promote next --to prod --commit {third}"), 0, &[]);
    until_both(&world, "333")?;
    world.until_values("restaged-old", "---")
}
