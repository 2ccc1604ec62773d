//! Modified means that someone changed it.

use anyhow::Result;
use serde_json::{Value, json};
use tidegate_model::base::object::items;

use crate::world::*;

#[test]
fn edits_and_deletions_are_found_and_compare_patches_exempt_them() -> Result<()> {
    let world = World::new("drift", &["a"])?;
    let edit = |arguments: &str| world.member("a").kubectl(&format!("-n drift {arguments}"));
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {word: hunter2}}";
    let objects = [&web("web:1"), secret, &config_map("v", "1")];
    let commit = world.deploy("", &objects)?;

    // The label makes the agent compare the Deployment with its defaults and quantities, and find nothing.
    edit("label deployment web added=by-hand")?;
    edit("delete configmap v")?;
    world.until_commit(&commit, "Modified", "configmap.v1 drift/v missing")?;
    edit(r#"patch secret s -p {"stringData":{"word":"other"}}"#)?;
    world.until_commit(&commit, "Modified", r#"secret.v1 drift/s modified {"data":{"word":"***"}}"#)?;
    assert_eq!(world.deployment("a", "drift")?["status"]["modifiedStatus"].as_array().map(Vec::len), Some(2));

    edit("scale deployment web --replicas=4")?;
    let id = world.deployment("a", "drift")?["spec"]["deploymentID"].clone();
    let settings = "diff: {comparePatches: [
        {apiVersion: apps/v1, kind: Deployment, operations: [{op: remove, path: /spec/nothing}, {op: remove, path: /spec/replicas}]},
        {kind: Secret, jsonPointers: [/data]}, {kind: ConfigMap, name: v, operations: [{op: ignore}]}]}";
    let commit = world.deploy(settings, &objects)?;
    assert_eq!(
        json!([
            world.deployment("a", "drift")?["spec"]["deploymentID"],
            world.live("a", "deployments/web")?["spec"]["replicas"]
        ]),
        json!([id, 4])
    );

    edit("set image deployment/web web=web:9")?;
    world.until_commit(&commit, "Modified", r#""image":"web:1""#)?;
    edit("set image deployment/web web=web:1")?;
    world.until_commit(&commit, "Ready", "").map(drop)
}

#[test]
fn drift_is_reported_while_paused_and_without_our_label() -> Result<()> {
    let world = World::new("unlabelled", &["a"])?;
    let commit = world.deploy("", &[&config_map("v", "1")])?;
    world.gitrepo(&format!("{EVERYWHERE}, paused: true"))?;
    world.member("a").kubectl("-n unlabelled label configmap v tidegate.io/deployment-")?;
    world.until_commit(&commit, "Modified", "tidegate.io/deployment")?;
    world.member("a").kubectl("-n unlabelled delete configmap v")?;
    world.until_commit(&commit, "Modified", "missing").map(drop)
}

#[test]
fn drift_has_both_values_and_counts_the_keys_that_kubectl_adds() -> Result<()> {
    let world = World::new("bothways", &["a"])?;
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {value: from-git}}";
    let objects = [&config_map("v", "1"), secret];
    let commit = world.deploy("", &objects)?;
    let by_controller = "/api/v1/namespaces/bothways/configmaps/v?fieldManager=operator";
    world.member("a").merge_at(by_controller, &json!({"data": {"status": "made"}}))?;
    world.on("a", r#"patch configmap v -p {"data":{"value":"2","extra":"3"}}"#)?;
    world.on("a", r#"patch secret s -p {"stringData":{"value":"hunter22","extra":"hunter22"}}"#)?;
    world.until_drift("s", "extra")?;
    world.until_commit(&commit, "Modified", "")?;
    let (_, shown, _) = world.cli("diff -o json")?;
    let found: Value = serde_json::from_str(&shown)?;
    let fields = items(&found, "/groups").iter().flat_map(|group| items(group, "/drift/changes"));
    let field = |it: &Value| json!([it["path"], it["desired"], it["live"], it["manager"], it["time"].is_string()]);
    let (by, masked) = ("kubectl-patch", "\"***\"");
    let want = json!([
        ["/data/extra", null, "\"3\"", by, true],
        ["/data/value", "\"1\"", "\"2\"", by, true],
        ["/data/extra", null, masked, by, true],
        ["/data/value", masked, masked, by, true],
    ]);
    assert_eq!(Value::from_iter(fields.map(field)), want);
    world.says("diff", 2, &[r#"git has "1", the cluster has "2""#]);

    world.deploy("correctDrift: {enabled: true}", &objects)?;
    assert_eq!(world.live("a", "configmaps/v")?["data"], json!({"value": "1", "status": "made"}));
    assert_eq!(world.live("a", "secrets/s")?["data"], json!({"value": "ZnJvbS1naXQ="}));
    Ok(())
}
