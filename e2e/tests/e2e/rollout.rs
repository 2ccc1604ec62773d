//! The seven states, as pauses, budgets and bad commits bring them about.

use anyhow::{Result, ensure};
use serde_json::json;
use tidegate_e2e::eventually;

use crate::world::*;

#[test]
fn every_state_is_reached_and_every_roll_up_agrees() -> Result<()> {
    let mut world = World::new("states", &["a"])?;
    world.put("ClusterGroup", "default", "spec: {selector: {}}")?;
    let everywhere = |world: &World, commit: &str, state: &str, counter: &str, words: &str| -> Result<()> {
        world.until_commit(commit, state, words)?;
        for (plural, name) in
            [("gitrepos", "states"), ("bundles", "states"), ("clusters", "a"), ("clustergroups", "default")]
        {
            let summary = &world.until(plural, name, state, words)?["status"]["summary"];
            assert_eq!(json!([summary[counter], summary["desiredReady"]]), json!([1, 1]), "{plural}: {summary}");
        }
        Ok(())
    };

    let commit = world.push_bundle("", &[&web("web:1")])?;
    world.gitrepo("paused: true")?;
    everywhere(&world, &commit, "Pending", "pending", "the bundle is paused")?;

    world.agents.clear();
    world.gitrepo("paused: false")?;
    everywhere(&world, &commit, "WaitApplied", "waitApplied", "")?;
    assert!(world.live("a", "deployments/web")?.is_null());

    world.start_agent("a")?;
    everywhere(&world, &commit, "Ready", "ready", "")?;
    world.kubectl(
        "wait --for=condition=Ready gitrepo/states bundle/states cluster/a clustergroup/default --timeout=60s",
    )?;

    world.member("a").kubectl("-n states scale deployment web --replicas=5")?;
    everywhere(
        &world,
        &commit,
        "Modified",
        "modified",
        r#"deployment.apps states/web modified {"spec":{"replicas":2}}"#,
    )?;

    world.kubectl(r#"patch cluster a --type=merge -p {"spec":{"paused":true}}"#)?;
    world.until("clusters", "a", "Modified", "")?;
    let commit = world.push_bundle("", &[&web("web:missing")])?;
    everywhere(&world, &commit, "OutOfSync", "outOfSync", "the cluster is paused")?;

    world.kubectl(r#"patch cluster a --type=merge -p {"spec":{"paused":false}}"#)?;
    everywhere(&world, &commit, "NotReady", "notReady", "deployment.apps states/web [progressing]")?;

    let commit = world.push_bundle("", &[&web("web:2").replace("replicas: 2", "replicas: -1")])?;
    everywhere(&world, &commit, "ErrApplied", "errApplied", "deployment.apps states/web: ")?;

    let commit = world.push_bundle("", &[&web("web:2")])?;
    everywhere(&world, &commit, "Ready", "ready", "")?;
    for kind in ["GitRepo", "Bundle", "Cluster", "ClusterGroup"] {
        let events = world.kubectl(&format!("get events --field-selector involvedObject.kind={kind},type=Warning"))?;
        assert!(events.contains("ErrApplied") && events.contains("Modified"), "{kind}: {events}");
    }
    Ok(())
}

#[test]
fn max_unavailable_stops_a_bad_commit_at_the_first_cluster() -> Result<()> {
    let world = World::new("budget", &["a", "b", "c"])?;
    let settings = "rolloutStrategy: {maxUnavailable: 1}";
    let commit = world.push_bundle(settings, &[&config_map("v", "1"), &web("web:missing")])?;
    world.gitrepo(EVERYWHERE)?;
    world.until_commit(&commit, "Pending", "NotReady(1)")?;
    assert_eq!(world.values("v")?, "1--");

    world.deploy(settings, &[&config_map("v", "2"), &web("web:1")])?;
    assert_eq!(world.values("v")?, "222");

    let commit = world.push_bundle(settings, &[&config_map("v", "3"), &web("web:missing")])?;
    world.until_commit(&commit, "OutOfSync", "NotReady(1)")?;
    let status = &world.until("bundles", "budget", "OutOfSync", "maxUnavailable is 1")?["status"];
    assert_eq!(
        json!([status["unavailable"], status["maxUnavailable"], status["summary"]["outOfSync"]]),
        json!([1, 1, 2])
    );
    assert_eq!(world.values("v")?, "322");
    let held = &world.deployment("c", "budget")?["spec"];
    assert_ne!(held["stagedDeploymentID"], held["deploymentID"]);
    Ok(())
}

#[test]
fn a_commit_that_changes_no_object_writes_no_deployment() -> Result<()> {
    let world = World::new("quiet", &["a"])?;
    let first = world.deploy("", &[&config_map("v", "1")])?;
    let before = world.deployment("a", "quiet")?;
    world.push(&[("README.md", "words"), ("overlays/other/objects_patch.yaml", "data: {value: '2'}")])?;
    let second = world.deploy("# a comment", &[&format!("# another\n{}", config_map("v", "1"))])?;
    assert_eq!(world.deployment("a", "quiet")?, before);
    assert_eq!(before["metadata"]["labels"]["fleet.cattle.io/commit"], first);
    assert_eq!(world.get("bundles", "quiet")?["metadata"]["labels"]["fleet.cattle.io/commit"], second);

    world.member("a").kubectl("-n quiet delete configmap v")?;
    world.gitrepo(&format!("{EVERYWHERE}, forceSyncGeneration: 1"))?;
    world.until_values("v", "1")?;
    eventually(|| {
        ensure!(world.deployment("a", "quiet")?["status"]["syncGeneration"] == 1);
        Ok(())
    })
}

#[test]
fn a_field_that_is_not_supported_is_reported() -> Result<()> {
    let world = World::new("unsupported", &["a"])?;
    let commit = world.deploy("correctDrift: {keepFailHistory: true}\ncolour: true", &[&config_map("v", "1")])?;
    let repo = world.until_commit(&commit, "Ready", "")?;
    let warning = message(&repo, "Warning");
    assert!(
        warning.contains("correctDrift.keepFailHistory is not supported")
            && warning.contains("fleet.yaml:3: the unknown key colour"),
        "{warning}"
    );
    Ok(())
}

#[test]
fn a_revision_waits_for_an_agent_that_lacks_a_feature_and_the_others_go_on() -> Result<()> {
    let mut world = World::new("features", &["a", "b"])?;
    let strategy = "rolloutStrategy: {maxUnavailable: 1}";
    world.deploy(strategy, &[&config_map("v", "1")])?;
    // The agent is stopped, or its next heartbeat would list its own features again.
    world.agents.remove("a");
    let namespace = tidegate_model::base::names::cluster_namespace("features", "a");
    let lease = serde_json::json!({"metadata": {"annotations": {
        "tidegate.io/agent-version": "9.0.0", "tidegate.io/agent-features": "9.0.0 deployment/v1,content/v9",
    }}});
    let patch = world.lab.folder().join("features-lease.json");
    std::fs::write(&patch, lease.to_string())?;
    world
        .lab
        .hub
        .kubectl(&format!("-n {namespace} patch lease agent --type=merge --patch-file {}", patch.display()))?;
    let before = world.deployment("a", "features")?["spec"].clone();

    let commit = world.push_bundle(strategy, &[&config_map("v", "2")])?;
    let words = "needs content/v1, which the cluster's agent lacks; upgrade the agent";
    world.until_commit(&commit, "OutOfSync", words)?;
    world.until_values("v", "2")?;
    let bundle = world.until("bundles", "features", "OutOfSync", words)?;
    assert_eq!(condition(&bundle, "Reconciling")["reason"], "AgentUpgrade");
    assert_eq!(world.deployment("a", "features")?["spec"], before);
    world.says("why features a", 0, &["OutOfSync", words]);
    world.says("status", 0, &[words]);
    world.says("wait features --timeout 1s", 3, &["features/a"]);

    world.start_agent("a")?;
    world.until_commit(&commit, "Ready", "")?;
    assert_eq!(world.values("v")?, "22");
    Ok(())
}
