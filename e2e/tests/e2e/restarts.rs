//! What needs a hub of its own: stopping the controller, and taking the hub apart.

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tidegate_e2e::{Lab, eventually};

use crate::world::*;

#[test]
fn a_restart_changes_nothing_and_a_deleted_crd_removes_nothing() -> Result<()> {
    let lab = Lab::start(&["a"])?;
    lab.hub.kubectl("create deployment fleet-controller --image=fleet")?;
    let mut refusing = lab.controller()?;
    assert!(!eventually(|| refusing.outcome().context("it runs"))?);
    assert!(refusing.log().contains("give Tidegate a hub of its own"), "{}", refusing.log());
    lab.hub.kubectl("delete deployment fleet-controller")?;

    let controller = lab.controller()?;
    let mut world = World::in_lab(&lab, "restart", &["a"])?;
    world.push(&[("other/fleet.yaml", "namespace: restart"), ("other/a.yaml", &config_map("other", "1"))])?;
    world.deploy("", &[&config_map("v", "1"), &config_map("old", "1")])?;
    let untouched =
        |world: &World| anyhow::Ok([world.deployment("a", "restart-other")?, world.live("a", "configmaps/other")?]);
    let before = untouched(&world)?;

    drop(controller);
    world.agents.clear();
    world.push_bundle("", &[&config_map("v", "2")])?;
    let _controller = lab.controller()?;
    world.start_agent("a")?;
    let commit = world.deploy("", &[&config_map("v", "3")])?;
    assert_eq!(world.values("v")? + &world.values("old")?, "3-");
    assert_eq!(untouched(&world)?, before);

    world.member("a").kubectl("-n restart delete configmap other")?;
    world.until_commit(&commit, "Modified", "missing")?;

    lab.hub.kubectl("delete crd bundles.fleet.cattle.io --timeout=120s")?;
    let spec = &world.deployment("a", "restart")?["spec"];
    assert!(spec["deploymentID"].is_string() && spec["remove"].is_null(), "{spec}");
    assert!(lab.tidegate("status").unwrap_err().to_string().contains("tidegate crds | kubectl apply"));
    Ok(())
}

#[test]
fn a_hub_that_is_restored_from_a_backup_deletes_nothing() -> Result<()> {
    let lab = Lab::start(&["a"])?;
    let _controller = lab.controller()?;
    let world = World::in_lab(&lab, "restored", &["a"])?;
    let by_hand = |maps: &[&str]| {
        let files: Vec<_> =
            maps.iter().map(|name| json!({"name": format!("{name}.yaml"), "content": config_map(name, "1")})).collect();
        world.put(
            "Bundle",
            "hand",
            &format!("spec: {{namespace: restored, {EVERYWHERE}, resources: {}}}", json!(files)),
        )?;
        world.until_values(maps[maps.len() - 1], "1")
    };
    by_hand(&["first"])?;
    world.deploy("", &[&config_map("v", "1")])?;
    world.until("bundles", "hand", "Ready", "")?;
    lab.back_up_hub()?;

    by_hand(&["first", "second"])?;
    let commit = world.deploy("", &[&config_map("v", "2"), &config_map("new", "2")])?;
    world.put(
        "Bundle",
        "later",
        &format!(
            "spec: {{namespace: restored, {EVERYWHERE}, resources: [{{content: \"{}\"}}]}}",
            config_map("later", "1")
        ),
    )?;
    world.until_values("later", "1")?;
    let uids = || ["v", "new", "second", "later"].map(|name| world.uid(&format!("configmaps/{name}")).unwrap());
    let before = uids();

    // With git out of reach, the hub cannot find out that it is behind.
    let served = world.repo.folder.with_extension("git");
    std::fs::rename(&served, served.with_extension("away"))?;
    lab.restore_hub()?;
    world.until("bundles", "restored", "ErrApplied", "as after a restore of the hub")?;
    world.until("bundles", "hand", "ErrApplied", "tidegate approve hand")?;
    let command = "tidegate -n restored cluster remove-orphan a later";
    eventually(|| {
        let cluster = world.get("clusters", "a")?;
        ensure!(
            cluster["status"]["orphans"] == json!(["later"]) && message(&cluster, "Warning").contains(command),
            "{cluster}"
        );
        Ok(())
    })?;
    std::fs::rename(served.with_extension("away"), &served)?;
    world.until_commit(&commit, "Ready", "")?;
    assert_eq!((uids(), world.values("v")?), (before, "2".into()));

    assert!(
        lab.tidegate("-n restored cluster remove-orphan a hand").unwrap_err().to_string().contains("not an orphan")
    );
    lab.tidegate(command.trim_start_matches("tidegate "))?;
    world.until_values("later", "-")?;
    until_null(|| world.deployment("a", "later"))?;
    lab.tidegate("-n restored approve hand")?;
    world.until_values("second", "-")?;
    // The agent tells of its orphans with its next heartbeat.
    until_null(|| Ok(world.until("clusters", "a", "Ready", "")?["status"]["orphans"].take()))
}
