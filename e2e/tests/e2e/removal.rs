//! What is deleted from a member, and what never is.

use anyhow::{Result, ensure};
use tidegate_e2e::eventually;

use crate::world::*;

#[test]
fn pruning_takes_only_what_left_git_and_is_still_ours() -> Result<()> {
    let world = World::new("prune", &["a"])?;
    let edit = |arguments: &str| world.member("a").kubectl(&format!("-n prune {arguments}"));
    let names = ["stays", "goes", "kept", "replaced", "slow"];
    let all = || names.iter().map(|name| world.values(name)).collect::<Result<String>>();
    let objects = names.map(|name| config_map(name, "1"));
    world.deploy("", &objects.each_ref().map(String::as_str))?;
    edit("annotate configmap kept helm.sh/resource-policy=keep")?;
    edit("delete configmap replaced")?;
    edit("create configmap replaced --from-literal=value=2")?;
    edit(r#"patch configmap slow -p {"metadata":{"finalizers":["example.com/hold"]}}"#)?;

    let commit = world.push_bundle("", &[&objects[0]])?;
    world.until_commit(&commit, "Modified", "prune/slow is being deleted, and waits for example.com/hold")?;
    assert_eq!(all()?, "1-121");
    edit(r#"patch configmap slow --type=merge -p {"metadata":{"finalizers":null}}"#)?;
    world.until_commit(&commit, "Ready", "")?;

    world.until_commit(&world.push_bundle("", &[])?, "ErrApplied", "allowEmpty")?;
    assert_eq!(all()?, "1-12-");
    world.deploy("allowEmpty: true", &[])?;
    assert_eq!(all()?, "--12-");
    Ok(())
}

#[test]
fn an_order_to_remove_outlives_its_bundle_and_waits_for_the_agent() -> Result<()> {
    let mut world = World::new("offline", &["a"])?;
    world.deploy("", &[&config_map("v", "1")])?;
    world.agents.clear();
    world.kubectl("delete gitrepo offline --timeout=60s")?;
    assert!(world.get("bundles", "offline")?.is_null());
    assert_eq!(world.deployment("a", "offline")?["spec"]["remove"], true);
    eventually(|| {
        ensure!(world.get("clusters", "a")?["status"]["summary"]["removing"] == 1);
        Ok(())
    })?;
    assert_eq!(world.value("a", "v")?, "1");

    world.start_agent("a")?;
    until_null(|| world.deployment("a", "offline"))?;
    assert_eq!(world.values("v")?, "-");
    assert_eq!(world.member("a").kubectl("-n offline-agent get secrets -o name")?, "secret/tidegate-agent\n");
    Ok(())
}

#[test]
fn only_an_order_removes() -> Result<()> {
    let mut world = World::new("orders", &["a"])?;
    let commit = world.deploy("", &[&config_map("v", "1")])?;
    let uid = |world: &World| anyhow::Ok(world.live("a", "configmaps/v")?["metadata"]["uid"].clone());
    let first = uid(&world)?;
    let redeployed = |world: &World, old: serde_json::Value| {
        eventually(|| {
            let new = world.deployment("a", "orders")?;
            ensure!(new["metadata"]["uid"] != old["metadata"]["uid"] && new["status"]["ready"] == true, "{new}");
            Ok(())
        })
    };

    let old = world.deployment("a", "orders")?;
    world
        .lab
        .hub
        .kubectl(&format!("-n {} delete bundledeployment orders", old["metadata"]["namespace"].as_str().unwrap()))?;
    redeployed(&world, old)?;

    // Paused, the order waits; with the targets mended, it is taken back.
    world.gitrepo("paused: true, targets: [{clusterName: nobody}]")?;
    world.until_commit(&commit, "NoTargets", "")?;
    assert_eq!(world.deployment("a", "orders")?["spec"]["remove"], true);
    world.gitrepo(&format!("paused: true, {EVERYWHERE}"))?;
    world.until_commit(&commit, "Ready", "")?;
    world.gitrepo(EVERYWHERE)?;

    let old = world.deployment("a", "orders")?;
    world.kubectl("delete cluster a --timeout=60s")?;
    until_null(|| world.deployment("a", "orders"))?;
    world.lab.add_cluster("orders", "a", &[])?;
    world.start_agent("a")?;
    redeployed(&world, old)?;

    world.gitrepo(&format!("{EVERYWHERE}, keepResources: true, branch: gone"))?;
    world.kubectl("delete gitrepo orders --timeout=60s")?;
    until_null(|| world.deployment("a", "orders"))?;
    assert_eq!(uid(&world)?, first);
    Ok(())
}

#[test]
fn deleting_a_hub_namespace_orders_nothing() -> Result<()> {
    let (tenant, fleet) = (World::new("leaving", &[])?, World::new("staying", &["a"])?);
    tenant.put(
        "BundleNamespaceMapping",
        "out",
        "bundleSelector: {}, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: staying}}",
    )?;
    tenant.deploy("namespace: staying", &[&config_map("v", "1")])?;
    tenant.kubectl("delete namespace leaving --timeout=120s")?;
    let spec = &fleet.deployment("a", "leaving")?["spec"];
    assert!(spec["deploymentID"].is_string() && spec["remove"].is_null(), "{spec}");
    assert_eq!(fleet.values("v")?, "1");
    Ok(())
}
