//! The health of custom resources, by conventions and by rules.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tidegate_e2e::eventually;
use tidegate_model::base::object::items;

use crate::gates::{canary, outcomes};
use crate::slips::json_of;
use crate::world::*;

const RULE: &str = "healthCheckExprs: [{apiVersion: ailing.example.com/v9, kind: Site,
    current: status.phase == 'Up', failed: status.phase == 'Broken'}]";

#[test]
fn a_broken_custom_resource_stops_at_the_canary_and_a_final_failure_needs_no_deadline() -> Result<()> {
    let world = World::new("ailing", &["a", "b"])?;
    let with_column = "storage: true, subresources: {status: {}},
        additionalPrinterColumns: [{name: Phase, type: string, jsonPath: .status.phase}],";
    let definition = crd("ailing.example.com").replace("storage: true,", with_column);
    let gated = canary("", "onFailure: Rollback");
    let push = |rules: &str, value: &str| {
        let site = format!(
            "{{apiVersion: ailing.example.com/v1, kind: Site, metadata: {{name: db}}, spec: {{size: {value}}}}}"
        );
        world.push_bundle(&format!("{gated}\n{rules}"), &[&definition, &site, &config_map("v", value)])
    };
    let path = "/apis/ailing.example.com/v1/namespaces/ailing/sites/db";
    let report = |cluster: &str, phase: &str| {
        eventually(|| world.member(cluster).merge_at(&format!("{path}/status"), &json!({"status": {"phase": phase}})))
    };
    let until_unhealthy = |words: &str| world.until("bundles", "ailing", "OutOfSync", words);

    let first = push("", "1")?;
    world.gitrepo(EVERYWHERE)?;
    world.until_values("v", "1-")?;
    eventually(|| {
        let why = json_of(&world, "why ailing a")?;
        ensure!(why["unhealthy"][0]["guess"] == true && why["state"] == "NotReady", "{why}");
        Ok(())
    })?;
    report("a", "Running")?;
    report("b", "Running")?;
    world.settle(first.clone())?;
    assert_eq!(world.deployment("a", "ailing")?["status"]["guessedHealthy"][0]["name"], "db");

    // What is complete is not rolled back by a later verdict, and a commit cannot call it well.
    report("a", "UpdateFailed")?;
    world.until_commit(&first, "NotReady", "UpdateFailed")?;
    assert_eq!(outcomes(&world)?, ["Complete"]);
    push("healthCheckExprs: [{apiVersion: ailing.example.com/v1, current: 'true'}]", "2")?;
    until_unhealthy("rules from before")?;
    assert_eq!(world.values("v")?, "21");

    let third = push(RULE, "3")?;
    world.until_values("v", "31")?;
    report("a", "Up")?;
    world.until_values("v", "33")?;
    report("b", "Up")?;
    world.settle(third)?;
    eventually(|| {
        let deployment = world.deployment("a", "ailing")?;
        ensure!(deployment["spec"]["earlierHealthRules"].is_null() && deployment["status"]["guessedHealthy"].is_null());
        Ok(())
    })?;

    // The deadline is ten minutes.
    report("a", "Starting")?;
    push(RULE, "4")?;
    world.until_values("v", "43")?;
    eventually(|| {
        let deployment = world.deployment("a", "ailing")?;
        ensure!(deployment["status"]["appliedDeploymentID"] == deployment["spec"]["deploymentID"]);
        Ok(())
    })?;
    report("a", "Broken")?;
    world.until_values("v", "33")?;
    assert_eq!(outcomes(&world)?[0], "RolledBack");

    // The failure that a commit finds is not held against it.
    push(RULE, "5")?;
    world.until_values("v", "53")?;
    eventually(|| {
        let deployment = world.deployment("a", "ailing")?;
        ensure!(deployment["status"]["appliedDeploymentID"] == deployment["spec"]["deploymentID"]);
        assert!(deployment["status"]["finalFailure"].is_null());
        Ok(())
    })?;
    report("a", "Up")?;
    world.until_values("v", "55")
}

#[test]
fn a_claim_that_waits_for_its_first_consumer_is_healthy() -> Result<()> {
    let world = World::new("unconsumed", &["a"])?;
    let class =
        "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: unconsumed}, provisioner: example.com/a,
        volumeBindingMode: WaitForFirstConsumer}";
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
        spec: {storageClassName: unconsumed, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    let commit = world.deploy("", &[class, claim])?;
    world.on("a", "annotate pvc data volume.kubernetes.io/selected-node=a")?;
    world.until_commit(&commit, "NotReady", "not bound").map(drop)
}

#[test]
fn the_commands_judge_objects_and_find_a_bad_expression_with_no_cluster() -> Result<()> {
    let world = World::new("bedside", &[])?;
    let site = |name: &str, phase: &str| json!({"apiVersion": "ailing.example.com/v1", "kind": "Site", "metadata": {"name": name}, "status": {"phase": phase}});
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [site("a", "Up"), site("b", "Broken"), site("c", "Running")]});
    world.repo.write("live.json", &list.to_string())?;
    world.repo.write("fleet.yaml", RULE)?;
    let verdicts = |arguments: &str| {
        let all = json_of(&world, arguments)?;
        anyhow::Ok(Value::from_iter(items(&all, "").iter().map(|it| json!([it["name"], it["status"], it["guess"]]))))
    };
    assert_eq!(
        verdicts("health live.json")?,
        json!([["a", "Current", true], ["b", "Failed", true], ["c", "Current", true]])
    );
    let by_rule = json!([["a", "Current", false], ["b", "Failed", false], ["c", "InProgress", false]]);
    assert_eq!(verdicts("health live.json --rules fleet.yaml")?, by_rule);

    let gate = "rolloutStrategy:\n  partitions:\n  - clusterName: a\n    gate:\n      checks:\n      - name: a\n";
    for (settings, place) in [
        (
            "healthCheckExprs:\n- apiVersion: a.io/v1\n  current: 'true'\n  failed: status.phase = 1".to_owned(),
            "fleet.yaml:4",
        ),
        ("healthCheckExprs:\n- apiVersion: a.io/v1\n  current: 'true'\n  faild: status.bad".to_owned(), "fleet.yaml:4"),
        (format!("{gate}        http: {{secretName: a}}\n        successCondition: result <"), "fleet.yaml:8"),
        (format!("{gate}        http: {{secretName: a, address: 'http://a'}}"), "fleet.yaml:7"),
    ] {
        world.repo.write("fleet.yaml", &settings)?;
        world.says("check", 1, &[&format!("error: {place}")]);
    }
    world.says("health live.json --rules fleet.yaml", 1, &["fleet.yaml:7"]);
    Ok(())
}
