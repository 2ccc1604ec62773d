//! What needs a hub of its own: stopping the controller, and taking the hub apart.

use anyhow::{Context, Result};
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
