//! Which cluster gets what, as Clusters, groups and mappings change.

use std::path::Path;

use anyhow::Result;
use serde_json::json;

use crate::world::*;

#[test]
fn the_example_gives_each_cluster_its_own_variant() -> Result<()> {
    let world = World::new("shop", &["a env=dev", "b env=prod"])?;
    world.repo.copy_from(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/shop"))?;
    let commit = world.push(&[])?;
    world.gitrepo(EVERYWHERE)?;
    let status = &world.until_commit(&commit, "Ready", "")?["status"];
    assert_eq!(json!([status["display"]["readyBundleDeployments"], status["readyClusters"]]), json!(["4/4", 2]));
    assert_eq!(world.live("a", "deployments/web")?["spec"]["replicas"], 1);
    assert_eq!(world.live("b", "deployments/web")?["spec"]["replicas"], 3);
    let keys = &world.get("bundles", "shop-web")?["status"]["resourceKey"];
    assert_eq!(keys[0], json!({"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "shop", "name": "web"}));

    world.kubectl("delete gitrepo shop --timeout=60s")?;
    for cluster in ["a", "b"] {
        until_null(|| world.deployment(cluster, "shop-web"))?;
        assert!(world.live(cluster, "deployments/web")?.is_null() && world.live(cluster, "services/web")?.is_null());
    }
    Ok(())
}

#[test]
fn a_change_to_a_cluster_or_a_group_takes_effect_at_once() -> Result<()> {
    let world = World::new("groups", &["a ring=one", "b ring=two"])?;
    world.push(&[("overlays/edge/objects_patch.yaml", "data: {value: e}")])?;
    let settings = "targetCustomizations:
        - {clusterSelector: {matchLabels: {skip: 'yes'}}, doNotDeploy: true}
        - {clusterSelector: {matchLabels: {edge: 'yes'}}, yaml: {overlays: [edge]}}";
    let commit = world.push_bundle(settings, &[&config_map("v", "1")])?;
    world.gitrepo("disablePolling: true")?;
    world.until_commit(&commit, "NoTargets", "no cluster matches")?;
    world.until("bundles", "groups", "NoTargets", "")?;
    for kind in ["gitrepo", "bundle"] {
        assert!(world.kubectl(&format!("wait --for=condition=Ready {kind}/groups --timeout=1s")).is_err());
    }

    world.put("ClusterGroup", "default", "spec: {selector: {matchLabels: {ring: one}}}")?;
    world.until_values("v", "1-")?;
    world.kubectl("label cluster b ring=one edge=yes --overwrite")?;
    world.until_values("v", "1e")?;

    world.put("ClusterGroup", "default", "spec: {selector: {matchExpressions: [{key: ring, operator: Is}]}}")?;
    world.until("clustergroups", "default", "Stalled", "not an operator")?;
    world.until("bundles", "groups", "ErrApplied", "ClusterGroup default is invalid")?;
    assert!(world.deployment("a", "groups")?["spec"]["remove"].is_null());

    world.put("ClusterGroup", "default", "spec: {selector: {}}")?;
    world.kubectl("label cluster a skip=yes")?;
    world.until_values("v", "-e")?;
    until_null(|| world.deployment("a", "groups"))
}

#[test]
fn a_mapping_lets_a_hand_written_bundle_reach_another_namespace() -> Result<()> {
    let (tenant, fleet) = (World::new("tenant", &[])?, World::new("mapped", &["a"])?);
    let resources = json!([{"content": config_map("v", "1")}]);
    tenant.put("Bundle", "visitor", &format!("spec: {{namespace: mapped, resources: {resources}, {EVERYWHERE}}}"))?;
    tenant.until("bundles", "visitor", "NoTargets", "")?;
    tenant.put(
        "BundleNamespaceMapping",
        "out",
        "bundleSelector: {}, namespaceSelector: {matchLabels: {open: 'yes'}}",
    )?;
    fleet.kubectl("label namespace mapped open=yes")?;
    tenant.until("bundles", "visitor", "Ready", "")?;
    assert_eq!(fleet.values("v")?, "1");
    Ok(())
}
