//! A HelmOp deploys a chart with no git repository.

use std::fs;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;
use tidegate_e2e::{ChartRepository, Guard, Lab, PASSWORD, Registry, USERNAME, eventually};
use tidegate_model::base::names::sha256_hex;
use tidegate_model::base::object::{items, text};

use crate::artifacts::docker_config;
use crate::private_git::secret;
use crate::slips::json_of;
use crate::stages::ENVIRONMENTS;
use crate::world::*;

/// Its ConfigMap `v` has the value `mark`, and then the chart's value `more`.
fn chart(version: &str, mark: &str) -> Result<TempDir> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("Chart.yaml"), format!("apiVersion: v2\nname: web\nversion: {version}\n"))?;
    fs::create_dir(folder.path().join("templates"))?;
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: v}\ndata:\n  value: 'MARK{{ .Values.more }}'\n";
    fs::write(folder.path().join("templates/map.yaml"), template.replace("MARK", mark))?;
    Ok(folder)
}

fn put(world: &World, helm: &str, more: &str) -> Result<()> {
    world.put("HelmOp", "web", &format!("spec: {{defaultNamespace: {}, helm: {{{helm}}}, {more}}}", world.name))
}

fn until_ready(world: &World, version: &str) -> Result<Value> {
    eventually(|| {
        let helmop = world.get("helmops", "web")?;
        let status = &helmop["status"];
        let is_current = status["observedGeneration"] == helmop["metadata"]["generation"];
        ensure!(is_current && status["version"] == version && status["display"]["state"] == "Ready", "{status}");
        Ok(helmop)
    })
}

#[test]
fn a_range_goes_only_up_and_a_chart_is_downloaded_once() -> Result<()> {
    let lab = Lab::start(&["a"])?;
    let mut controller = lab.controller()?;
    let world = World::in_lab(&lab, "ranged", &["a"])?;
    let server = ChartRepository::start_private()?;
    server.add(chart("1.0.0", "A")?.path())?;
    server.add(chart("2.0.0", "X")?.path())?;
    let url = server.url.clone();
    let helm = |version: &str, more: &str| {
        format!("repo: '{url}', chart: web, version: '{version}', values: {{more: '{more}'}}")
    };
    let unpolled = format!("{EVERYWHERE}, helmSecretName: login");
    let polled = format!("{unpolled}, pollingInterval: 300ms");
    let stalled = |words: &str| world.until("helmops", "web", "Stalled", words);

    put(&world, &helm("1.x", ""), EVERYWHERE)?;
    stalled("set spec.helmSecretName")?;
    secret(&lab, "ranged", "login", "Opaque", json!({"username": USERNAME, "password": format!("{PASSWORD}\n")}))?;
    put(&world, &helm("1.x", ""), &unpolled)?;
    let digest = format!("sha256:{}", sha256_hex(fs::read(server.folder().join("web-1.0.0.tgz"))?));
    assert_eq!(until_ready(&world, "1.0.0")?["status"]["digest"], digest);

    // With no polling, neither a restart nor an edit moves it, and a version that is published again is not read.
    server.add(chart("1.0.0", "X")?.path())?;
    server.add(chart("1.1.0", "B")?.path())?;
    controller.restart()?;
    put(&world, &helm("1.x", "1"), &unpolled)?;
    world.until_values("v", "A1")?;
    world.says("sync web", 0, &["helmop web"]);
    world.says("wait web --commit 1.1.0", 0, &[]);
    assert_eq!(world.values("v")?, "B1");
    put(&world, &helm("1.x", "1"), &polled)?;
    let withdrawn = server.add(chart("1.2.0", "C")?.path())?;
    until_ready(&world, "1.2.0")?;

    fs::remove_file(withdrawn)?;
    server.add(chart("0.1.0", "X")?.path())?;
    assert_eq!(condition(&stalled("lacks 1.2.0")?, "Polled")["status"], "False");
    fs::write(server.folder().join("index.yaml"), "entries: {}")?;
    stalled("has no chart")?;
    server.redirect("index.yaml", "/limited/index.yaml");
    stalled("rate limit")?;
    drop(server);
    controller.restart()?;
    put(&world, &helm("1.x", "2"), &polled)?;
    world.until_values("v", "C2")?;
    assert_eq!(stalled("cannot fetch")?["status"]["version"], "1.2.0");
    put(&world, &helm("3.0.0", "3"), &polled)?;
    stalled("cannot fetch")?;
    assert_eq!(world.values("v")?, "C2");
    put(&world, &helm("1.0.0", "4"), &polled)?;
    world.until_values("v", "A4")?;

    world.kubectl("delete helmop web --timeout=60s")?;
    assert_eq!(world.kubectl("get bundles,sourcerevisions,assignments,promotions -o name")?, "");
    world.until_values("v", "-")
}

#[test]
fn versions_pass_the_stages_beside_a_gitrepo_of_the_same_name() -> Result<()> {
    let world = World::new("charted", &ENVIRONMENTS[..2])?;
    let registry = Registry::start_with(Guard::TlsAndPassword)?;
    let mut entries = docker_config(&registry, USERNAME);
    entries["cacerts"] = json!(registry.ca);
    secret(world.lab, "charted", "pull", "kubernetes.io/dockerconfigjson", entries)?;
    let put = |more: &str, staging: &str| {
        let stages = format!("[{{name: dev, clusterName: a}}, {{name: staging, clusterName: b, {staging}}}]");
        let helm = format!("repo: '{}/web', version: ^1, values: {{more: '{more}'}}", registry.url);
        put(&world, &helm, &format!("{EVERYWHERE}, helmSecretName: pull, pollingInterval: 300ms, stages: {stages}"))
    };
    registry.add(chart("1.0.0", "A")?.path())?;
    put("", "")?;
    world.says("wait web --commit 1.0.0 --stage staging", 0, &[]);
    put("", "requireApproval: true")?;
    registry.add(chart("1.1.0+up2", "B")?.path())?;
    world.until_values("v", "BA")?;
    put("1", "requireApproval: true")?;
    world.says("wait web --stage dev", 0, &[]);
    world.until_values("v", "B1A")?;
    world.says("why web b", 0, &["the HelmOp web, with the version 1.0.0", "promote --to staging helmop.web"]);

    world.push(&[("other/a.yaml", &config_map("other", "1"))])?;
    world.put("GitRepo", "web", &format!("spec: {{repo: '{}', paths: [other]}}", world.repo.url))?;
    world.until("gitrepos", "web", "NoTargets", "")?;
    world.says("promote helmop.web --to staging --commit 1.1.0+up2 --yes", 0, &["(1.1.0+up2)"]);
    world.until_values("v", "B1B1")?;
    registry.add(chart("2.0.1", "H")?.path())?;
    world.says("promote helmop.web --to staging --commit 2.0.1 --now --yes", 0, &[]);
    world.until_values("v", "B1H1")?;
    world.kubectl("delete gitrepo web --timeout=60s")?;

    drop(registry);
    world.says("pause web", 0, &["helmop web paused"]);
    world.says("resume helmop web", 0, &[]);
    world.says("rollback web --helmop --stage staging --to 1.0.0 --yes", 0, &[]);
    world.until_values("v", "B1A")?;
    let status = json_of(&world, "status --kind helmop")?;
    assert_eq!(text(&status, "/items/0/version"), "1.1.0+up2");
    assert_eq!(items(&status, "/items/0/stages").len(), 2);
    Ok(())
}

#[test]
fn a_target_may_name_another_chart_if_the_policy_allows_it() -> Result<()> {
    let world = World::new("assorted", &["a", "b"])?;
    let server = ChartRepository::start()?;
    server.add(chart("1.0.0", "A")?.path())?;
    server.add(chart("2.0.0", "B")?.path())?;
    let top = format!("repo: '{}', chart: web, version: 1.x", server.url);
    let targets = |helm: &str| format!("targets: [{{clusterName: b, helm: {{{helm}}}}}, {{clusterSelector: {{}}}}]");
    world.put("Policy", "own", &format!("gitRepo: {{allowedRepoPatterns: ['{}.*']}}", server.url))?;
    put(&world, &top, &targets("version: 2.x, values: {more: '${ .ClusterName }'}"))?;
    until_ready(&world, "1.0.0")?;
    assert_eq!(world.values("v")?, "ABb");

    put(&world, &top, &targets(&format!("chart: '{}/web-2.0.0.tgz'", server.url)))?;
    world.until_values("v", "AB")?;

    put(&world, &top, &targets("repo: 'http://127.0.0.2:9'"))?;
    world.until("helmops", "web", "Stalled", "spec.targets[0].helm: the chart's server is not allowed")?;
    put(&world, &format!("chart: '{}/web-2.0.0.tgz'", server.url), EVERYWHERE)?;
    until_ready(&world, "2.0.0")?;
    assert_eq!(world.values("v")?, "BB");
    Ok(())
}

#[test]
fn a_tag_that_is_no_version_is_followed_when_it_moves() -> Result<()> {
    let world = World::new("tagged-chart", &["a"])?;
    let registry = Registry::start()?;
    secret(world.lab, world.name, "plain", "Opaque", json!({"basicHTTP": "true"}))?;
    let helm = format!("repo: '{}/web', version: stable", registry.url);
    put(&world, &helm, &format!("{EVERYWHERE}, helmSecretName: plain, pollingInterval: 300ms"))?;
    for (version, mark) in [("1.0.0", "A"), ("1.1.0", "B")] {
        let folder = chart(version, mark)?;
        registry.add(folder.path())?;
        let tagged = format!("{}/web:{version}", registry.url.trim_start_matches("oci://"));
        registry.run("oras", folder.path(), &format!("tag --plain-http {tagged} stable"))?;
        world.until_values("v", mark)?;
    }
    Ok(())
}

#[test]
fn helmops_on_one_repository_share_each_request_for_its_index() -> Result<()> {
    let world = World::new("thrifty", &[])?;
    let server = ChartRepository::start()?;
    server.add(chart("1.0.0", "A")?.path())?;
    let spec = format!("{{pollingInterval: 1s, helm: {{repo: '{}', chart: web}}}}", server.url);
    let one = |index| {
        format!(
            "---\n{{apiVersion: fleet.cattle.io/v1alpha1, kind: HelmOp, metadata: {{name: op{index}, namespace: thrifty}}, spec: {spec}}}\n"
        )
    };
    let start = Instant::now();
    world.lab.hub.apply(&(0..20).map(one).collect::<String>())?;
    let until_all_have = |version| {
        eventually(|| {
            ensure!(world.kubectl("get helmops -o jsonpath={..status.version}")? == [version; 20].join(" "));
            Ok(())
        })
    };
    until_all_have("1.0.0")?;
    server.add(chart("1.1.0", "B")?.path())?;
    until_all_have("1.1.0")?;
    let (indexes, charts): (Vec<_>, Vec<_>) =
        server.take_requests().into_iter().partition(|(file, _)| file == "index.yaml");
    // The bound grows with the time, so a slow machine cannot fail it.
    assert!(indexes.len() as u64 <= start.elapsed().as_secs() + 1, "{}", indexes.len());
    assert_eq!(charts.len(), 2);
    world.kubectl("delete helmops --all --wait=false").map(drop)
}
