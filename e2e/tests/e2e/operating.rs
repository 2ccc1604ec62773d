//! `why`, `status`, `diff`, `wait`, `pause`, `resume`, `sync` and `ui`.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tidegate_e2e::{eventually, free_port, http_get, program};
use tidegate_model::base::object::{items, text};

use crate::world::*;

#[test]
fn the_command_that_why_gives_moves_the_cluster_and_wait_follows() -> Result<()> {
    let world = World::new("asked", &["a ring=canary", "b"])?;
    let gated = "rolloutStrategy: {partitions: [{name: canary, clusterName: a, gate: {approval: true}}, {name: rest, clusterName: b}]}";
    world.deploy("", &[&config_map("v", "1")])?;
    let commit = world.push_bundle(gated, &[&config_map("v", "2")])?;
    world.says(&format!("wait asked --commit {commit} -l ring=canary"), 0, &["Ready: 1 of 1"]);
    assert_eq!(world.values("v")?, "21");
    world.until("bundles", "asked", "OutOfSync", "waits for approval")?;
    world.says(&format!("wait --commit {commit} --timeout 1s"), 3, &["1 of 2", "approval"]);
    world.says("wait --commit 0000000 --timeout 1s", 3, &[]);
    let why: Value = serde_json::from_str(&world.says("why asked b -o json", 0, &[]))?;
    assert_eq!(json!([why["hold"], why["partition"], why["state"]]), json!(["Approval", "rest", "OutOfSync"]));
    world.lab.tidegate(text(&why, "/actions/0/command").trim_start_matches("tidegate "))?;
    world.says("wait", 0, &["Ready: 2 of 2"]);
    assert_eq!(world.values("v")?, "22");
    world.says("why asked nowhere", 1, &["has no Cluster nowhere"]);

    let commit = world.push_bundle("", &["kind: ConfigMap"])?;
    world.says(&format!("wait asked --commit {commit}"), 1, &["objects.yaml:"]);
    let halting = "rolloutStrategy: {onFailure: Halt, progressDeadline: 1s}";
    let commit = world.push_bundle(halting, &[&config_map("Not_A_Name", "3")])?;
    world.says(&format!("wait asked --commit {commit}"), 1, &["has halted"]);
    world.put("Cluster", "dark", "spec: {}")?;
    let commit = world.push_bundle("", &[&config_map("v", "4")])?;
    world.until_commit(&commit, "OutOfSync", "waits for approval")?;
    world.says("approve asked --loosen", 0, &[]);
    world.says(&format!("wait asked --commit {commit} --skip-offline"), 0, &["offline: dark"]);
    world.says("wait asked --timeout 1s", 3, &["dark"]);
    Ok(())
}

#[test]
fn deleting_the_folder_of_a_halted_bundle_is_a_fix_that_wait_waits_for() -> Result<()> {
    let world = World::new("unhalted", &["a"])?;
    let (home, halting) = ("defaultNamespace: unhalted", "rolloutStrategy: {onFailure: Halt, progressDeadline: 1s}");
    world.push(&[
        ("good/fleet.yaml", home),
        ("good/v.yaml", &config_map("v", "1")),
        ("bad/fleet.yaml", &format!("{home}\n{halting}")),
        ("bad/web.yaml", &web("web:missing")),
    ])?;
    world.gitrepo(&format!("{EVERYWHERE}, rolloutStrategy: {{removalLimit: 0}}"))?;
    world.until("bundles", "unhalted-bad", "Stalled", "has halted")?;
    world.until("bundles", "unhalted-good", "Ready", "")?;
    world.repo.git(&["rm", "-r", "bad"])?;
    let commit = world.push(&[])?;
    world.until_commit(&commit, "Stalled", "the removal waits")?;
    world.says(&format!("wait --commit {commit} --timeout 2s"), 3, &["to be removed"]);
    world.says("approve unhalted-bad", 0, &[]);
    world.says(&format!("wait --commit {commit}"), 0, &[]);
    Ok(())
}

#[test]
fn diff_groups_drift_and_its_compare_patches_accept_it() -> Result<()> {
    let world = World::new("diffed", &["a", "b"])?;
    let objects = [config_map("v", "1"), web("nginx")];
    let objects = objects.each_ref().map(String::as_str);
    world.deploy("", &objects)?;
    world.says("diff", 0, &["No drift"]);
    let mut watch = world.lab.hub.command(program("tidegate")?);
    let watch = world.lab.spawn("watch", watch.args("-n diffed status --watch -o json -k bundle".split(' ')))?;
    eventually(|| watch.log().contains(r#""state":"Ready""#).then_some(()).context("no first line"))?;
    for cluster in ["a", "b"] {
        world.on(cluster, r#"patch configmap v -p {"data":{"value":"edited"}}"#)?;
    }
    world.on("a", "set image deployment/web web=other")?;
    eventually(|| {
        let found: Value = serde_json::from_str(&world.cli("diff -o json")?.1)?;
        let clusters: Vec<_> = items(&found, "/groups").iter().map(|group| group["clusters"].to_string()).collect();
        ensure!(clusters.len() == 2 && clusters.contains(&r#"["a","b"]"#.into()), "{found}");
        ensure!(watch.log().contains(r#""state":"Modified""#), "{}", watch.log());
        Ok(())
    })?;
    world.says(
        "diff diffed --cluster b",
        2,
        &["diffed on b", "modified by kubectl-patch", r#"/data/value: git has "1""#],
    );
    let status = world.until("gitrepos", "diffed", "Modified", "")?["status"].clone();
    assert_eq!(json!([status["desiredReadyClusters"], status["resourceCounts"]["desiredReady"]]), json!([2, 4]));
    eventually(|| {
        let status = world.get("gitrepos", "diffed")?["status"].clone();
        let web = items(&status, "/resources").iter().find(|one| one["name"] == "web").context("no web")?;
        ensure!(web["perClusterState"] == json!({"modified": ["diffed/a"], "ready": ["diffed/b"]}), "{web}");
        ensure!(status["perClusterResourceCounts"]["diffed/b"]["modified"] == 1, "{status}");
        Ok(())
    })?;

    world.deploy(&world.says("diff --compare-patches", 2, &[]), &objects)?;
    world.says("diff", 0, &[]);
    assert_eq!(world.values("v")?, "editededited");
    Ok(())
}

#[test]
fn a_pause_outlasts_commits_and_sync_polls_at_once() -> Result<()> {
    let world = World::new("held", &["a", "b"])?;
    world.push_bundle("", &[&config_map("v", "1")])?;
    world.put(
        "GitRepo",
        "held",
        &format!("spec: {{repo: '{}', pollingInterval: 1h, {EVERYWHERE}}}", world.repo.url),
    )?;
    world.until_values("v", "11")?;
    for (subject, value, while_paused) in [("b", "2", "21"), ("bundle held", "3", "22"), ("held", "4", "33")] {
        world.says(&format!("pause {subject}"), 0, &["paused"]);
        let commit = world.push_bundle("", &[&config_map("v", value)])?;
        world.says("sync held", 0, &[]);
        world.until_commit(&commit, "OutOfSync", "paused")?;
        world.until_values("v", while_paused)?;
        world.says("why held b", 0, &["paused", "tidegate -n held resume"]);
        world.says(&format!("resume {subject}"), 0, &["resumed"]);
        world.settle(commit)?;
    }
    world.on("a", "delete configmap v")?;
    world.until("clusters", "a", "Modified", "")?;
    world.until("clusters", "b", "Ready", "")?;
    let names = |filter: &str| -> Result<Vec<String>> {
        let rows: Value = serde_json::from_str(&world.says(&format!("status -o json {filter}"), 0, &[]))?;
        Ok(items(&rows, "/items").iter().map(|row| text(row, "/name").into()).collect())
    };
    assert_eq!([names("-k cluster -s ready")?, names("-k cluster --not-ready")?], [["b"], ["a"]]);
    world.says("sync held --force", 0, &[]);
    world.until_values("v", "44")
}

#[test]
fn wait_and_a_pause_both_outlast_a_deleted_folder() -> Result<()> {
    let world = World::new("awaited", &["a", "b"])?;
    for folder in ["one", "two", "three"] {
        world.repo.write(&format!("{folder}/fleet.yaml"), "defaultNamespace: awaited")?;
        world.repo.write(&format!("{folder}/a.yaml"), &config_map(folder, "1"))?;
    }
    world.settle(world.push(&[])?)?;
    for (subject, folder, left) in [("cluster b", "two", "-1"), ("bundle awaited-three", "three", "11")] {
        world.says(&format!("pause {subject}"), 0, &[]);
        world.repo.git(&["rm", "-r", folder])?;
        world.says("plan --base HEAD", 2, &["is paused"]);
        let wait = format!("wait --commit {}", world.push(&[])?);
        eventually(|| {
            world.cli(&format!("why awaited-{folder} b"))?.1.contains("to be removed").then_some(()).context("not yet")
        })?;
        world.until_values(folder, left)?;
        world.says(&format!("{wait} --timeout 2s"), 3, &[]);
        world.says(&format!("resume {subject}"), 0, &[]);
        world.says(&wait, 0, &[]);
        assert_eq!(world.values(folder)?, "--");
    }
    let slow = format!("repo: '{}', pollingInterval: 1h, paths: [one], targetNamespace: awaited-slow", world.repo.url);
    world.put("GitRepo", "slow", &format!("spec: {{{slow}, targets: [{{clusterName: a}}]}}"))?;
    world.says("wait slow", 0, &[]);
    world.says("wait slow --cluster a --cluster b --timeout 1s", 3, &["b gets none"]);
    let commit = world.settle(world.push(&[("one/a.yaml", &config_map("one", "2"))])?)?;
    world.says(&format!("wait --commit {commit} --timeout 1s"), 3, &["the GitRepo slow"]);
    Ok(())
}

#[test]
fn each_way_of_failing_to_read_the_hub_has_its_mend() -> Result<()> {
    let world = World::new("refused", &[])?;
    let mut kubeconfig: Value = serde_json::from_slice(&std::fs::read(&world.lab.hub.kubeconfig)?)?;
    let saved = |name: &str, content: &Value| {
        let path = world.lab.folder().join(format!("refused-{name}"));
        std::fs::write(&path, content.to_string()).map(|()| path)
    };
    world.kubectl("create serviceaccount nobody")?;
    kubeconfig["users"][0]["user"]["token"] = world.kubectl("create token nobody")?.trim().into();
    let forbidden = saved("forbidden", &kubeconfig)?;
    kubeconfig["clusters"][0]["cluster"]["server"] = format!("https://127.0.0.1:{}", free_port()?).into();
    let cases = [
        (forbidden, "Ask the hub's administrator"),
        (saved("down", &kubeconfig)?, "Check that the hub is up"),
        (world.member("c").kubeconfig.clone(), "lacks Tidegate's CRDs"),
    ];
    world.push_bundle("", &[&config_map("v", "1")])?;
    for (path, mend) in cases {
        for command in
            ["status", "why a b", "diff", "wait", "pause a", "sync", "plan --base HEAD", "ui --listen 127.0.0.1:0"]
        {
            world.says(&format!("{command} --kubeconfig {}", path.display()), 1, &[mend]);
        }
    }

    let (reader, writer) = std::io::pipe()?;
    drop(reader);
    let mut closed = world.lab.hub.command(program("tidegate")?);
    let closed = closed.args(["completions", "bash"]).stdout(writer).stderr(Stdio::piped()).output()?;
    assert!(closed.status.success() && closed.stderr.is_empty(), "{closed:?}");
    world.repo.write("objects.yaml", &config_map("v", "2"))?;
    world.put("Cluster", "a", "spec: {}")?;
    for (variables, is_coloured) in
        [(&["CLICOLOR_FORCE"][..], true), (&["CLICOLOR_FORCE", "NO_COLOR"], false), (&[], false)]
    {
        let mut plan = world.lab.hub.command(program("tidegate")?);
        plan.current_dir(&world.repo.folder).env_remove("NO_COLOR").envs(variables.iter().map(|name| (name, "1")));
        let output = plan.args("-n refused plan --base HEAD".split(' ')).output()?;
        assert_eq!(output.stdout.contains(&0x1b), is_coloured, "{variables:?}");
    }
    Ok(())
}

#[test]
fn the_dashboards_json_is_only_for_this_machine() -> Result<()> {
    let (world, port) = (World::new("served", &["a"])?, free_port()?);
    world.deploy("", &[&config_map("v", "1")])?;
    world.says("ui --listen 0.0.0.0:0", 2, &["only on loopback"]);
    let mut command = world.lab.hub.command(program("tidegate")?);
    let _ui = world.lab.spawn("ui", command.args(["-n", "served", "ui", &format!("--listen=127.0.0.1:{port}")]))?;
    let until_cell = |cell: &str| {
        eventually(|| {
            let map: Value = serde_json::from_str(&http_get(port, "localhost", "/api/v1/map")?.1)?;
            let shown = json!(["bundles", "clusters", "offline", "cells"].map(|field| &map[field]));
            ensure!(shown == json!([["served/served"], ["served/a"], [], [cell]]), "{map}");
            Ok(())
        })
    };
    until_cell("R")?;
    world.on("a", "delete configmap v")?;
    until_cell("M")?;
    for (host, path, status) in [
        ("127.0.0.1:1", "/", 200),
        ("localhost", "/api/v1/bundles/served/served/clusters/served/a", 200),
        ("localhost", "/api/v1/bundles/served/none", 404),
        ("localhost.example.com", "/api/v1/map", 403),
        ("example.com", "/", 403),
    ] {
        assert_eq!(http_get(port, host, path)?.0, status, "{host}{path}");
    }
    Ok(())
}
