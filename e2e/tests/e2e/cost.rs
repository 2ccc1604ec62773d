//! A change writes what it changes, and nothing is missed for that.

use anyhow::{Result, ensure};
use serde_json::Value;
use tidegate_api::labels;
use tidegate_e2e::{Lab, Relay, eventually, require};

use crate::world::*;

fn commit_label(bundle: &Value) -> &Value {
    &bundle["metadata"]["labels"][labels::COMMIT]
}

#[test]
fn a_commit_writes_only_the_bundles_whose_inputs_it_changes() -> Result<()> {
    let world = World::new("mono", &["a"])?;
    let settings = "defaultNamespace: mono";
    let first = world.push(&[
        ("apps/raw/fleet.yaml", settings),
        ("apps/raw/a.yaml", &config_map("raw", "1")),
        ("apps/quiet/fleet.yaml", &format!("{settings}\nunknownKey: 1")),
        ("apps/quiet/a.yaml", &config_map("quiet", "1")),
        ("apps/overlay/fleet.yaml", settings),
        ("apps/overlay/kustomization.yaml", "resources: [../../base]"),
        ("base/kustomization.yaml", "resources: [a.yaml]"),
        ("base/a.yaml", &config_map("base", "1")),
        ("apps/chart/fleet.yaml", &format!("{settings}\nhelm: {{chart: ../../chart}}")),
        ("chart/Chart.yaml", CHART),
        ("chart/templates/a.yaml", &config_map("chart", "1")),
    ])?;
    world.gitrepo(&format!("{EVERYWHERE}, paths: [apps]"))?;
    world.settle(first.clone())?;
    let quiet = world.until("bundles", "mono-apps-quiet", "Ready", "")?;

    for (bundle, file, object) in [
        ("raw", "apps/raw/a.yaml", "raw"),
        ("overlay", "base/a.yaml", "base"),
        ("chart", "chart/templates/a.yaml", "chart"),
        ("chart", "chart/templates/new.yaml", "new"),
    ] {
        let commit = world.push(&[(file, &config_map(object, "2"))])?;
        world.says(&format!("wait mono --commit {commit}"), 0, &["4 of 4"]);
        assert_eq!(world.value("a", object)?, "2");
        assert_eq!(*commit_label(&world.get("bundles", &format!("mono-apps-{bundle}"))?), commit);
    }
    assert_eq!(world.get("bundles", "mono-apps-quiet")?, quiet);
    assert_eq!(*commit_label(&quiet), first);
    assert!(message(&world.get("gitrepos", "mono")?, "Warning").contains("unknownKey"));

    // The commits in between have the bundles that were not read again, too.
    let before_last = world.repo.git(&["rev-parse", "HEAD~2"])?;
    world.says(&format!("rollback mono --gitrepo --to {before_last} --yes"), 0, &[]);
    world.until_values("chart", "1")?;
    assert_eq!([world.value("a", "raw")?, world.value("a", "base")?, world.value("a", "quiet")?], ["2", "2", "1"]);

    world.kubectl("delete bundle mono-apps-raw --timeout=60s")?;
    world.until("bundles", "mono-apps-raw", "Ready", "").map(drop)
}

#[test]
fn an_update_leaves_alone_the_objects_that_are_in_sync() -> Result<()> {
    let lab = Lab::start(&["a"])?;
    let _controller = lab.controller()?;
    let world = World::in_lab(&lab, "sparing", &["a"])?;
    let deploy = |value: &str| {
        let same = (0..20).map(|index| config_map(&format!("same-{index}"), "1"));
        let all: Vec<String> = same.chain([config_map("changed", value)]).collect();
        world.deploy("", &Vec::from_iter(all.iter().map(String::as_str)))
    };
    let writes = || world.member("a").writes(r#"resource="configmaps""#);
    deploy("1")?;
    let before = writes()?;
    deploy("2")?;
    assert_eq!((writes()? - before, world.value("a", "changed")?.as_str()), (2, "2"));

    // What was skipped is still watched, and a new revision still undoes drift.
    world.on("a", r#"patch configmap same-1 -p {"data":{"value":"edited"}}"#)?;
    world.on("a", "delete configmap same-2")?;
    world.until_drift("same-1", "value")?;
    deploy("3")?;
    assert_eq!([world.value("a", "same-1")?, world.value("a", "same-2")?], ["1", "1"]);
    world.deploy("", &[&config_map("changed", "3")])?;
    world.until_values("same-3", "-")
}

#[test]
fn a_heartbeat_is_short_and_still_mends_a_lease_that_has_changed() -> Result<()> {
    const BEATS: u64 = 8;
    let world = World::new("frugal", &[])?;
    let relay = Relay::to(&world.lab.hub)?;
    let bootstrap = world.lab.add_cluster("frugal", "a", &[])?;
    relay.reroute(&bootstrap, &bootstrap)?;
    let _agent = world.lab.agent(
        world.member("a"),
        &bootstrap,
        &["--system-namespace=frugal-agent", "--checkin-interval=1s"],
    )?;
    let cluster = world.until("clusters", "a", "Ready", "")?;
    let namespace = cluster["status"]["namespace"].as_str().unwrap();
    let path = format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/agent");
    let next_beat = || {
        let renewed = || anyhow::Ok(world.lab.hub.get(&path)?["spec"]["renewTime"].take());
        let last = renewed()?;
        eventually(|| require(renewed()? != last, "no heartbeat has come"))
    };
    // The first ones carry the token and new annotations.
    eventually(|| {
        let before = relay.bytes();
        (0..BEATS).try_for_each(|_| next_beat())?;
        let each = (relay.bytes() - before) / BEATS;
        require(each < 600, format!("{each} bytes for each heartbeat"))
    })?;

    let restored = serde_json::json!({
        "metadata": {"annotations": {labels::AGENT_VERSION: "0.1.0"}},
        "spec": {"renewTime": "2020-01-01T00:00:00.000000Z"},
    });
    world.lab.hub.merge_at(&path, &restored)?;
    eventually(|| {
        ensure!(world.lab.hub.get(&path)?["metadata"]["annotations"][labels::AGENT_VERSION] != "0.1.0");
        Ok(())
    })
}
