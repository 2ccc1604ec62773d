//! Service accounts, the bundle's namespace, and copies from the hub.

use anyhow::Result;
use serde_json::json;

use crate::world::*;

#[test]
fn a_bundle_can_do_and_read_only_what_its_service_account_can() -> Result<()> {
    let world = World::new("confined", &["a"])?;
    let member = |arguments: &str| world.member("a").kubectl(arguments);
    let commit =
        world.push_bundle("targetCustomizations: [{clusterName: a, serviceAccount: '-'}]", &[&config_map("v", "1")])?;
    world.gitrepo(&format!("{EVERYWHERE}, serviceAccount: tenant"))?;
    world.until_commit(&commit, "ErrApplied", "no service account tenant in confined-agent")?;
    member("create namespace confined")?;
    member("-n confined create role edit --verb=* --resource=configmaps,secrets")?;
    member("-n confined create rolebinding edit --role=edit --serviceaccount=confined-agent:tenant")?;
    member("-n confined-agent create serviceaccount tenant")?;
    world.settle(commit)?;

    let refused = "User \"system:serviceaccount:confined-agent:tenant\" cannot";
    world.until_commit(&world.push_bundle("", &[&web("web:1")])?, "ErrApplied", refused)?;
    world.repo.git(&["rm", "objects.yaml"])?;
    world.settle(world.push_chart("", &[&config_map("v", "2")])?)?;
    let spying = r#"# {{ lookup "v1" "Secret" "confined-agent" "tidegate-agent" }}"#;
    world.until_commit(&world.push_chart("", &[&config_map("v", "3"), spying])?, "ErrApplied", refused)?;
    let settings =
        "helm: {valuesFrom: [{secretKeyRef: {namespace: confined-agent, name: tidegate-agent, key: kubeconfig}}]}";
    let commit = world.push_chart(settings, &[&config_map("v", "3")])?;
    assert!(message(&world.until_commit(&commit, "ErrApplied", "valuesFrom: cannot read")?, "Ready").contains(refused));
    assert_eq!(world.values("v")?, "2");
    Ok(())
}

#[test]
fn only_our_own_keys_are_set_on_the_namespace() -> Result<()> {
    let world = World::new("marked", &["a", "b"])?;
    let marks = |cluster| {
        let metadata = &world.member(cluster).get("/api/v1/namespaces/marked")?["metadata"];
        anyhow::Ok(json!([metadata["labels"]["ours"], metadata["labels"]["theirs"], metadata["annotations"]["note"]]))
    };
    let settings = "createNamespace: false\nnamespaceLabels: {ours: x}\ntargetCustomizations: [{clusterName: a, namespaceAnnotations: {note: x}}]";
    let commit = world.push_bundle(settings, &[&config_map("v", "1")])?;
    world.gitrepo(EVERYWHERE)?;
    world.until_commit(&commit, "ErrApplied", "createNamespace is false")?;
    for cluster in ["a", "b"] {
        world
            .member(cluster)
            .apply("{apiVersion: v1, kind: Namespace, metadata: {name: marked, labels: {theirs: x}}}")?;
    }
    world.settle(commit)?;
    assert_eq!([marks("a")?, marks("b")?], [json!(["x", "x", "x"]), json!(["x", "x", null])]);
    world.deploy("", &[&config_map("v", "1")])?;
    assert_eq!(marks("a")?, json!([null, "x", null]));
    Ok(())
}

#[test]
fn copies_follow_their_source_and_go_with_the_bundle() -> Result<()> {
    let world = World::new("copied", &["a"])?;
    let source = |value| world.lab.hub.apply(&config_map("shared, namespace: copied", value));
    let commit =
        world.push_bundle("downstreamResources: [{kind: ConfigMap, name: shared}]", &[&config_map("v", "1")])?;
    world.gitrepo(EVERYWHERE)?;
    world.until_commit(&commit, "ErrApplied", "the hub has no ConfigMap copied/shared")?;
    for value in ["1", "2"] {
        source(value)?;
        world.until_values("shared", value)?;
    }
    world.deploy("", &[&config_map("v", "1")])?;
    assert_eq!(world.values("shared")?, "-");
    let commit =
        world.push_bundle("downstreamResources: [{kind: Secret, name: gitcredential}]", &[&config_map("v", "1")])?;
    world.until_commit(&commit, "ErrApplied", "holds a GitRepo's").map(drop)
}

#[test]
fn a_deployment_waits_for_values_that_are_missing() -> Result<()> {
    let mut world = World::new("partial", &["a"])?;
    world.until("clusters", "a", "Ready", "")?;
    world.agents.clear();
    let settings = "patches: [{operations: [{path: /data/value, value: patched}]}]";
    // No other test shares this Content.
    let commit = world.push_bundle(settings, &[&config_map("v", "partial")])?;
    world.gitrepo(EVERYWHERE)?;
    world.until_commit(&commit, "WaitApplied", "")?;
    let namespace = tidegate_model::base::names::cluster_namespace("partial", "a");
    assert!(
        world.lab.hub.kubectl(&format!("-n {namespace} delete secrets -l tidegate.io/values"))?.contains("deleted")
    );
    let content = world.deployment("a", "partial")?["metadata"]["labels"]["fleet.cattle.io/content-name"].clone();
    world.kubectl(&format!("delete contents {}", content.as_str().unwrap()))?;
    world.start_agent("a")?;
    world.settle(commit)?;
    assert_eq!(world.values("v")?, "patched");
    Ok(())
}
