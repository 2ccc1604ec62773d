//! The commands, as a user runs them.

use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};
use tidegate_e2e::{program, run};
use tidegate_model::base::object::items;

use crate::world::*;

#[test]
fn apply_makes_bundles_from_a_folder_and_status_shows_them() -> Result<()> {
    let world = World::new("applied", &["a"])?;
    let apply = |arguments: &str| {
        let mut command = world.lab.hub.command(program("tidegate")?);
        command
            .current_dir(&world.repo.folder)
            .args("apply applied -n applied --target-namespace applied --targets-file .targets".split(' '));
        run(command.args(arguments.split_whitespace()), "")
    };
    world.repo.write(".targets", EVERYWHERE)?;
    for name in ["one", "two"] {
        world.repo.write(&format!("{name}/fleet.yaml"), "")?;
        world.repo.write(&format!("{name}/a.yaml"), &config_map(name, "1"))?;
    }
    assert!(apply("-o -")?.contains("name: applied-two") && world.get("bundles", "applied-two")?.is_null());
    assert_eq!(apply("")?, "bundle applied/applied-one created\nbundle applied/applied-two created\n");
    world.until("bundles", "applied-one", "Ready", "")?;
    assert_eq!(apply("one")?, "bundle applied/applied-one unchanged\n");

    let mut from_within = world.lab.hub.command(program("tidegate")?);
    from_within.current_dir(world.repo.folder.join("one")).args("apply applied -n applied".split(' '));
    assert_eq!(run(&mut from_within, "")?, "bundle applied/applied created\n");
    world.kubectl("delete bundle applied")?;

    let status: Value = serde_json::from_str(&world.lab.tidegate("status -n applied -o json")?)?;
    assert_eq!(json!([status["items"][0]["name"], status["items"][0]["ready"]]), json!(["applied-one", true]));
    let table = world.lab.tidegate("status -n applied")?;
    assert!(table.lines().any(|line| line.split_whitespace().eq(["Bundle", "applied-one", "1/1", "Ready"])), "{table}");
    let columns = world.kubectl("get bundle applied-one")?;
    assert!(
        columns.split_whitespace().take(8).eq("NAME READY STATE STATUS AGE applied-one 1/1 Ready".split(' ')),
        "{columns}"
    );

    world.until_values("two", "1")?;
    world.repo.write("one/a.yaml", "kind: ConfigMap")?;
    std::fs::remove_dir_all(world.repo.folder.join("two"))?;
    assert!(apply("").unwrap_err().to_string().contains("one/a.yaml:1: the document has kind but no apiVersion"));
    // What was in the deleted folder may have moved to the one that cannot be read.
    assert!(world.get("bundles", "applied-two")?["metadata"]["annotations"]["tidegate.io/retired"].is_null());
    world.repo.write("one/a.yaml", &config_map("one", "1"))?;
    apply("")?;
    world.until_values("two", "-")?;
    world.until("bundles", "applied-one", "Ready", "").map(drop)
}

#[test]
fn render_needs_no_cluster() -> Result<()> {
    let render = |arguments: &str| {
        let mut command = Command::new(program("tidegate")?);
        command.env("KUBECONFIG", "/dev/null").current_dir(env!("CARGO_MANIFEST_DIR"));
        run(command.arg("render").args(arguments.split(' ')), "")
    };
    let list: Value = serde_json::from_str(&render("../examples/shop --label env=prod -o json")?)?;
    let names: Vec<String> =
        items(&list, "/items").iter().map(|object| tidegate_model::base::object::key(object).to_string()).collect();
    assert_eq!(names, ["configmap.v1 shop/settings", "service.v1 shop/web", "deployment.apps shop/web"]);
    assert_eq!(json!([list["kind"], list["items"][2]["spec"]["replicas"]]), json!(["List", 3]));
    assert!(render("../examples/shop/web")?.contains("replicas: 1"));
    assert!(render("nowhere").unwrap_err().to_string().contains("matches no folder"));
    Ok(())
}

#[test]
fn the_cluster_local_comes_with_the_default_group() -> Result<()> {
    let lab = shared_lab();
    lab.add_cluster("fleet-local", "local", &[])?;
    lab.hub.apply(
        "{apiVersion: fleet.cattle.io/v1alpha1, kind: Cluster, metadata: {name: no-spec, namespace: fleet-local}}",
    )?;
    lab.hub.kubectl("-n fleet-local wait --for=condition=Processed cluster/no-spec --timeout=60s")?;
    lab.hub
        .kubectl("-n fleet-local wait --for=jsonpath={.status.clusterCount}=1 clustergroup/default --timeout=60s")
        .map(drop)
}
