//! Spreading the work: shards that have namespaces of their own, and commands that read several hubs.

use anyhow::Result;
use serde_json::{Value, json};
use tidegate_e2e::{Lab, eventually, free_port, require};

use crate::world::*;

#[test]
fn a_shard_starts_to_watch_a_namespace_with_its_first_object_there() -> Result<()> {
    let lab = Lab::start(&["a"])?;
    let _first = lab.controller()?;
    let world = World::in_lab(&lab, "theirs", &["a"])?;
    world.deploy("", &[&config_map("v", "1")])?;
    let _east = lab.controller_with(&["--shard=east", "--leader-elect"], &[])?;
    eventually(|| lab.hub.kubectl("-n tidegate-system get lease tidegate-controller-shard-east"))?;

    // Each of these needs the other shard's deployment.
    let manifest = json!(config_map("second", "1"));
    world.lab.hub.apply(&format!(
        "---\n{{apiVersion: fleet.cattle.io/v1alpha1, kind: Bundle,
          metadata: {{name: second, namespace: theirs, labels: {{fleet.cattle.io/shard-ref: east}}}},
          spec: {{{EVERYWHERE}, defaultNamespace: theirs, dependsOn: [{{name: theirs}}], resources: [{{name: a.yaml, content: {manifest}}}]}}}}"
    ))?;
    world.until("bundles", "second", "Ready", "")?;
    world.kubectl("label cluster a fleet.cattle.io/shard-ref=east")?;
    world.on("a", "delete configmap v")?;
    eventually(|| {
        let display = world.get("clusters", "a")?["status"]["display"].take();
        require(display == json!({"readyBundles": "1/2", "state": "Modified"}), display)
    })
}

/// The contexts `east` and `west` are two API servers with the same namespace. Nothing listens at `gone`.
fn kubeconfig(world: &World) -> Result<String> {
    let mut all = json!({"apiVersion": "v1", "kind": "Config", "clusters": [], "users": [], "contexts": []});
    for (name, cluster) in [("east", &world.lab.hub), ("west", world.member("b")), ("gone", &world.lab.hub)] {
        let mut own: Value = serde_json::from_slice(&std::fs::read(&cluster.kubeconfig)?)?;
        own["contexts"][0]["context"] = json!({"cluster": name, "user": name});
        if name == "gone" {
            own["clusters"][0]["cluster"]["server"] = format!("https://127.0.0.1:{}", free_port()?).into();
        }
        for list in ["clusters", "users", "contexts"] {
            own[list][0]["name"] = name.into();
            all[list].as_array_mut().unwrap().push(own[list][0].take());
        }
    }
    let file = world.lab.folder().join("hubs.kubeconfig");
    std::fs::write(&file, all.to_string())?;
    Ok(format!("--kubeconfig={}", file.display()))
}

#[test]
fn status_and_wait_answer_for_all_the_hubs_that_they_are_given() -> Result<()> {
    let lab = Lab::start(&["a", "b"])?;
    let _controller = lab.controller()?;
    let world = World::in_lab(&lab, "hubs", &["a"])?;
    let commit = world.deploy("", &[&config_map("v", "1")])?;
    // The second hub has the same GitRepo, and no controller.
    let west = world.member("b");
    west.apply(&lab.tidegate("crds")?)?;
    west.create_namespace("hubs")?;
    let gitrepo = "{apiVersion: fleet.cattle.io/v1alpha1, kind: GitRepo, metadata: {name: hubs, namespace: hubs}, spec: {repo: x}}";
    eventually(|| west.apply(&format!("---\n{gitrepo}")))?;
    let file = kubeconfig(&world)?;

    let listed: Value =
        serde_json::from_str(&world.says(&format!("status {file} --context east,west -k gitrepo -o json"), 0, &[]))?;
    let shown = |item: &Value| format!("{} {}", item["context"], item["ready"]);
    assert_eq!(
        Vec::from_iter(listed["items"].as_array().unwrap().iter().map(shown)),
        [r#""west" false"#, r#""east" true"#]
    );
    world.says(&format!("status {file} --context east --context gone"), 1, &["CONTEXT", "east", "the context gone"]);

    let wait = format!("wait hubs {file} --commit {commit} --timeout 2s");
    world.says(&format!("{wait} --context east --context east"), 0, &["1 of 1"]);
    let waited: Value = serde_json::from_str(&world.says(&format!("{wait} --context east,west -o json"), 3, &[]))?;
    assert_eq!([&waited["contexts"]["east"]["result"], &waited["contexts"]["west"]["result"]], ["Ready", "TimedOut"]);
    world.says(&format!("{wait} --context east,gone"), 1, &["the context gone"]);
    world.says(&format!("pause gitrepo hubs {file} --context east,west"), 1, &["several contexts"]);
    Ok(())
}
