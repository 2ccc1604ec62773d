//! An object that moves to another bundle keeps its gates, and the original stays until its replacement runs.

use anyhow::{Result, ensure};
use serde_json::Value;
use tidegate_e2e::eventually;

use crate::gates::canary;
use crate::slips::{json_of, start, until_reason};
use crate::world::*;

#[test]
fn objects_that_move_into_an_ungated_bundle_bring_their_gate() -> Result<()> {
    let world = start("smuggled", &["a", "b"], &canary("approval: true", ""))?;
    world.repo.git(&["rm", "-r", "web"])?;
    world.repo.write("other/v.yaml", &config_map("v", "2"))?;
    let planned = json_of(&world, "plan --base HEAD")?;
    let receiver = &planned["rollouts"][0];
    assert_eq!([&receiver["bundle"], &receiver["steps"][1]["kind"]], ["smuggled-other", "approval"], "{planned}");
    world.push(&[])?;
    until_reason(&world, "smuggled-other", "Approval")?;
    world.until_values("v", "21")?;
    world.says("approve smuggled --gitrepo", 0, &[]);
    world.until_values("v", "22")
}

#[test]
fn a_gate_follows_an_object_into_another_gitrepo_and_another_namespace() -> Result<()> {
    let world = start("emigrated", &["a", "b"], "")?;
    world.gitrepo(&format!("{EVERYWHERE}, {}", canary("approval: true", "")))?;
    world.until("gitrepos", "emigrated", "Ready", "")?;
    world.put("GitRepo", "new", &format!("spec: {{repo: '{}', paths: [web], {EVERYWHERE}}}", world.repo.url))?;
    let is_loosened = |bundle: &str| {
        eventually(|| {
            let status = world.get("bundles", bundle)?["status"].clone();
            ensure!(status["rollout"]["loosened"].is_string(), "{status}");
            Ok(())
        })
    };
    is_loosened("new-web")?;

    let ungated = "defaultNamespace: emigrated-elsewhere\nrolloutStrategy: {partitions: [{clusterSelector: {}}]}";
    world.repo.write("third/fleet.yaml", ungated)?;
    world.repo.git(&["mv", "web/v.yaml", "third/v.yaml"])?;
    world.push(&[("web/w.yaml", &config_map("w", "1"))])?;
    is_loosened("emigrated-third")
}

#[test]
fn a_moved_object_stays_until_its_replacement_has_passed_the_gates() -> Result<()> {
    let world = start("disguised", &["a", "b"], "")?;
    // The word `secret` has the hub store the files apart from the Bundle.
    let settings = format!("defaultNamespace: disguised\n{}", canary("soak: 1s", "progressDeadline: 3s,"));
    world.settle(world.push(&[("web/app.yaml", &format!("# no secret\n{}", web("app:1")))])?)?;
    world.settle(world.push(&[("web/fleet.yaml", &settings)])?)?;
    let uid = || Ok::<_, anyhow::Error>(world.live("b", "deployments/web")?["metadata"]["uid"].clone());
    let original = uid()?;

    // It gets another name and another namespace, in a chart that has no gates.
    let replacement = |image: &str| {
        let name = "metadata: {name: '{{ .Release.Name }}', namespace: disguised-new }";
        web(image).replace("metadata: {name: web}", name).replace("}}}}", "} } } }")
    };
    world.repo.git(&["rm", "web/app.yaml"])?;
    world.repo.write("chart/fleet.yaml", "defaultNamespace: disguised-new")?;
    world.push(&[("chart/Chart.yaml", CHART), ("chart/templates/all.yaml", &replacement("missing"))])?;
    until_reason(&world, "disguised-chart", "Partition")?;
    eventually(|| {
        let old = world.get("bundles", "disguised-web")?;
        ensure!(
            old["status"]["rollout"]["complete"] == true && condition(&old, "Warning")["status"] == "True",
            "{old}"
        );
        Ok(())
    })?;
    assert_eq!(uid()?, original);
    assert!(world.deployment("b", "disguised-chart")?["spec"]["deploymentID"].is_null());

    world.settle(world.push(&[("chart/templates/all.yaml", &replacement("app:2"))])?)?;
    until_null(|| world.live("b", "deployments/web"))
}

#[test]
fn a_plan_shows_the_moves_and_the_gates_of_what_still_waits() -> Result<()> {
    let settings = canary("approval: true", "");
    let world = start("backlog", &["a", "b"], &settings)?;
    world.repo.git(&["mv", "web/v.yaml", "other/v.yaml"])?;
    world.push(&[("web/w.yaml", &config_map("w", "1"))])?;
    until_reason(&world, "backlog-web", "Approval")?;
    until_reason(&world, "backlog-other", "Approval")?;

    // This changes only the canary, and ships what waits to the other cluster.
    let overlay = "targetCustomizations: [{clusterName: a, yaml: {overlays: [a]}}]";
    world.repo.write("web/fleet.yaml", &format!("defaultNamespace: backlog\n{settings}\n{overlay}"))?;
    world.repo.write("web/overlays/a/x.yaml", &config_map("x", "1"))?;
    let planned = json_of(&world, "plan --base HEAD")?;
    let steps = planned["rollouts"][0]["steps"].as_array().into_iter().flatten();
    assert_eq!(steps.map(|step| &step["kind"]).collect::<Vec<_>>(), ["wave", "approval", "wave"], "{planned}");
    let waiting = planned["fromRunning"].as_array().into_iter().flatten().find(|it| it["bundle"] == "backlog-web");
    let object = &waiting.unwrap_or(&Value::Null)["objects"][0];
    assert_eq!([&object["name"], &object["action"]], ["v", "move"], "{planned}");
    Ok(())
}

#[test]
fn a_workload_that_moves_behind_a_typing_error_or_a_kustomization_keeps_its_gate() -> Result<()> {
    let world = start("stowaway", &["a", "b"], "")?;
    let until_handing_over = |world: &World| {
        eventually(|| {
            let deployment = world.deployment("b", "stowaway-web")?;
            ensure!(deployment["status"]["leavingObjects"][0]["name"] == "old-web", "{deployment}");
            Ok(())
        })
    };
    let kustomization = |resources: &str| format!("namePrefix: old-\nresources: [{resources}]");
    world.settle(
        world
            .push(&[("web/app.yaml", &web("app:1")), ("web/kustomization.yaml", &kustomization("app.yaml, v.yaml"))])?,
    )?;
    let settings = format!("defaultNamespace: stowaway\n{}", canary("soak: 1s", ""));
    world.settle(world.push(&[("web/fleet.yaml", &settings)])?)?;

    world.repo.write("web/kustomization.yaml", &kustomization("v.yaml"))?;
    world.repo.write("other/site.yaml", &web("missing").replace("name: web}", "name: site}"))?;
    world.until_commit(&world.push(&[("other/fleet.yaml", "labels: [oops")])?, "Stalled", "")?;
    // The typing error is mended only after the other half of the commit has reached every cluster.
    until_handing_over(&world)?;
    world.push(&[("other/fleet.yaml", "defaultNamespace: stowaway")])?;
    until_reason(&world, "stowaway-other", "Partition")?;
    // Neither does a new name for the receiver end the wait.
    world.repo.git(&["mv", "other", "third"])?;
    world.push(&[])?;
    until_reason(&world, "stowaway-third", "Partition")?;
    until_handing_over(&world)?;
    assert!(world.live("b", "deployments/site")?.is_null());
    for cluster in ["a", "b"] {
        assert!(!world.live(cluster, "deployments/old-web")?.is_null(), "{cluster}");
    }

    world.settle(world.push(&[("third/site.yaml", &web("app:2").replace("name: web}", "name: site}"))])?)?;
    until_null(|| world.live("b", "deployments/old-web"))
}
