//! What people do about a failing canary opens no gate, and takes nothing from production.

use anyhow::{Result, ensure};
use tidegate_e2e::eventually;

use crate::gates::canary;
use crate::slips::{folder, start, until_reason};
use crate::world::*;

#[test]
fn a_canary_that_is_mended_with_kubectl_passes_no_gate() -> Result<()> {
    let world = World::new("first-aid", &["a", "b"])?;
    let exempting = |pointer: &str| {
        format!("{}\ndiff: {{comparePatches: [{{jsonPointers: [{pointer}]}}]}}", canary("", "progressDeadline: 6s"))
    };
    let settings = exempting("/spec/replicas");
    world.deploy(&settings, &[&web("app:1")])?;
    let image = |cluster| {
        Ok::<_, anyhow::Error>(
            world.live(cluster, "deployments/web")?["spec"]["template"]["spec"]["containers"][0]["image"].clone(),
        )
    };
    let commands = ["set image deploy/web web=app:1", "scale deploy/web --replicas 0", "delete deploy/web"];
    for (round, command) in commands.into_iter().enumerate() {
        let bad = format!("missing:{round}");
        world.push_bundle(&settings, &[&web(&bad)])?;
        eventually(|| {
            ensure!(image("a")? == bad);
            Ok(())
        })?;
        world.on("a", command)?;
        eventually(|| {
            let status = world.deployment("a", world.name)?["status"].clone();
            ensure!(status["ready"] == true && status["overridden"].is_string(), "{status}");
            Ok(())
        })?;
        world.until("bundles", world.name, "Stalled", "")?;
        if round == 0 {
            world.push_bundle(&exempting("/spec/template"), &[&web(&bad)])?;
            eventually(|| {
                let status = world.deployment("a", world.name)?["status"].clone();
                ensure!(status["nonModified"] == true && status["overridden"].is_string(), "{status}");
                Ok(())
            })?;
        }
        world.says("why first-aid a", 0, &["NotReady", "proves nothing"]);
        assert_eq!(image("b")?, "app:1", "{command}");
    }
    Ok(())
}

#[test]
fn a_removal_is_rolled_back_to_the_revision_that_passed() -> Result<()> {
    let settings = canary("approval: true", "");
    let world = start("unapproved", &["a", "b"], &settings)?;
    folder(&world, "web", &settings, "2")?;
    world.push(&[])?;
    until_reason(&world, "unapproved-web", "Approval")?;
    world.repo.git(&["rm", "-r", "web"])?;
    world.push(&[])?;
    world.until_values("v", "-1")?;
    until_reason(&world, "unapproved-web", "Approval")?;
    world.says("rollback unapproved-web", 0, &[]);
    world.until_values("v", "11")
}

#[test]
fn a_renamed_gitrepo_can_be_rolled_back_and_loses_nothing_with_a_deployment() -> Result<()> {
    let settings = canary("approval: true", "");
    let world = start("second-name", &["a", "b"], &settings)?;
    folder(&world, "web", &settings, "2")?;
    world.push(&[])?;
    until_reason(&world, "second-name-web", "Approval")?;
    world.put("GitRepo", "new", &format!("spec: {{repo: '{}', {EVERYWHERE}}}", world.repo.url))?;
    eventually(|| {
        ensure!(!world.deployment("b", "new-web")?.is_null());
        Ok(())
    })?;
    world.kubectl("delete gitrepo second-name --wait=false")?;
    until_reason(&world, "new-web", "Approval")?;

    // The deletion of a Cluster takes its deployments one by one, in any order.
    let uid = || Ok::<_, anyhow::Error>(world.live("b", "configmaps/v")?["metadata"]["uid"].clone());
    let before = uid()?;
    let namespace = world.deployment("b", "new-web")?["metadata"]["namespace"].clone();
    world.lab.hub.kubectl(&format!("-n {} delete bundledeployment new-web", namespace.as_str().unwrap()))?;
    until_reason(&world, "new-web", "Approval")?;

    world.says("rollback new-web", 0, &["will be rolled back"]);
    world.until_values("v", "11")?;
    assert_eq!(uid()?, before);
    Ok(())
}

#[test]
fn a_removal_waits_for_the_window_of_its_customization() -> Result<()> {
    let world =
        start("night-removal", &["a", "b"], "targetCustomizations: [{clusterName: b, schedule: '0 3 29 2 *'}]")?;
    world.repo.git(&["rm", "-r", "web"])?;
    world.push(&[])?;
    world.until_values("v", "-1")?;
    eventually(|| {
        let spec = world.deployment("b", "night-removal-web")?["spec"].clone();
        ensure!(spec["remove"] == true && spec["notAfter"] == "1970-01-01T00:00:00Z", "{spec}");
        Ok(())
    })?;
    until_null(|| world.deployment("a", "night-removal-web"))?;
    world.push(&[("other/o.yaml", &config_map("other", "2"))])?;
    world.until_values("other", "22")?;
    assert!(!world.get("bundles", "night-removal-web")?.is_null());
    assert_eq!(world.values("v")?, "-1");
    Ok(())
}
