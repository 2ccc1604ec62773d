//! Random edits, in git and by hand, through Tidegate and through `kubectl apply` or `helm upgrade`. The live objects
//! must agree after each commit. `DIFFERENTIAL_SEEDS=20` runs more sequences.

use std::fs;

use anyhow::{Context, Result};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use tidegate_e2e::{run, tool};
use tidegate_model::base::yaml;
use tidegate_model::compare::comparable;

use crate::world::*;

const COMMITS: usize = 6;
const CONTAINER: &str = "/spec/template/spec/containers/0";
const OBJECTS: [&str; 3] = ["deployments/web", "services/web", "configmaps/web"];

/// A field of one of the [`OBJECTS`], and the values that git may give it. Null leaves it out.
struct Field {
    object: usize,
    pointer: String,
    values: Vec<Value>,
}

fn fields() -> Vec<Field> {
    let field = |object, pointer: &str, values: Value| Field {
        object,
        pointer: pointer.replace("/CONTAINER", CONTAINER),
        values: values.as_array().cloned().unwrap_or_default(),
    };
    let from_field = json!({"fieldRef": {"fieldPath": "metadata.name"}});
    vec![
        field(0, "/spec/replicas", json!([1, 2])),
        field(0, "/spec/minReadySeconds", json!([null, 1])),
        field(
            0,
            "/spec/strategy",
            json!([{"type": "Recreate"}, {"type": "RollingUpdate"}, {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 2, "maxUnavailable": 1}}]),
        ),
        field(0, "/CONTAINER/image", json!(["web:1", "web:2"])),
        field(0, "/CONTAINER/args", json!([null, ["a"], ["b", "a"]])),
        field(
            0,
            "/CONTAINER/env",
            json!([null, [{"name": "A", "value": "1"}], [{"name": "A", "valueFrom": from_field}, {"name": "B", "value": "2"}]]),
        ),
        field(
            0,
            "/CONTAINER/ports",
            json!([null, [{"name": "http", "containerPort": 80}], [{"name": "http", "containerPort": 8080}]]),
        ),
        field(
            0,
            "/CONTAINER/livenessProbe",
            json!([null, {"httpGet": {"port": 80}}, {"tcpSocket": {"port": 80}}, {"exec": {"command": ["true"]}}]),
        ),
        field(0, "/CONTAINER/resources", json!([null, {"requests": {"cpu": "1000m"}}, {"limits": {"memory": "1Gi"}}])),
        field(
            0,
            "/spec/template/spec/volumes",
            json!([null, [{"name": "a", "emptyDir": {}}], [{"name": "a", "configMap": {"name": "web"}}]]),
        ),
        field(
            1,
            "/spec/ports",
            json!([[{"name": "http", "port": 80, "targetPort": 80}], [{"name": "http", "port": 81, "targetPort": 80}, {"name": "admin", "port": 90, "targetPort": 90}]]),
        ),
        field(1, "/spec/sessionAffinity", json!([null, "ClientIP", "None"])),
        field(1, "/metadata/labels/tier", json!([null, "a", "b"])),
        field(2, "/data/a", json!([null, "1", "line\n"])),
        field(2, "/data/z", json!([null, "2", "first\n\n  second\n\n"])),
    ]
}

/// Edits that someone makes on the cluster: an object, a field, and its new value or null to remove it.
fn hand_edits() -> Vec<(usize, String, Value)> {
    vec![
        (0, "/spec/replicas".into(), json!(3)),
        (0, format!("{CONTAINER}/image"), json!("web:hotfix")),
        (0, format!("{CONTAINER}/args/0"), json!("debug")),
        (0, format!("{CONTAINER}/env/0/value"), json!("edited")),
        (0, format!("{CONTAINER}/livenessProbe"), Value::Null),
        (1, "/spec/ports/0/targetPort".into(), json!(83)),
        (1, "/metadata/labels/tier".into(), json!("edited")),
        (2, "/data/a".into(), json!("edited")),
        (2, "/data/z".into(), Value::Null),
    ]
}

fn first_manifests() -> [Value; 3] {
    let metadata = json!({"name": "web", "labels": {"app": "web"}});
    let pod =
        json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "web", "image": "web:1"}]}});
    let spec = json!({"replicas": 1, "selector": {"matchLabels": {"app": "web"}}, "template": pod});
    let ports = json!([{"name": "http", "port": 80, "targetPort": 80}]);
    [
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}),
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"ports": ports}}),
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {}}),
    ]
}

fn set(manifest: &mut Value, pointer: &str, value: &Value) {
    let (parent, name) = pointer.rsplit_once('/').unwrap();
    let parent = manifest.pointer_mut(parent).and_then(Value::as_object_mut).unwrap();
    if value.is_null() {
        parent.remove(name)
    } else {
        parent.insert(name.into(), value.clone())
    };
}

/// What does not depend on the tool or the namespace.
fn essence(live: &Value) -> Value {
    let mut essence = comparable(live);
    essence["metadata"] = live["metadata"]["labels"]["tier"].clone();
    json_patch::merge(&mut essence, &json!({"spec": {"clusterIP": null, "clusterIPs": null}}));
    essence
}

/// Tidegate deploys to the member `a`, and the other tool to `b`.
fn run_sequence(name: &'static str, is_chart: bool, seed: u64) -> Result<()> {
    let world = World::new(name, &["a"])?;
    let other = world.member("b");
    other.kubectl(&format!("create namespace {name}"))?;
    let mut random = StdRng::seed_from_u64(seed);
    let mut manifests = first_manifests();
    let mut log = Vec::new();
    for commit in 0..COMMITS {
        for (object, pointer, value) in hand_edits().sample(&mut random, if commit == 0 { 0 } else { 2 }) {
            // What git lacks stays with either tool, and is drift only to Tidegate.
            if manifests[*object].pointer(pointer).is_some() {
                let patch = json!([{"op": if value.is_null() { "remove" } else { "replace" }, "path": pointer, "value": value}]);
                for cluster in ["a", "b"] {
                    world.on(cluster, &format!("patch {} --type=json -p {patch}", OBJECTS[*object]))?;
                }
                log.push(format!("by hand: {pointer} = {value}"));
            }
        }
        let count = random.random_range(3..8);
        for Field { object, pointer, values } in fields().sample(&mut random, count) {
            let value = values.choose(&mut random).unwrap();
            set(&mut manifests[*object], pointer, value);
            log.push(format!("commit {commit}: {pointer} = {value}"));
        }
        manifests[2]["data"]["commit"] = commit.to_string().into();
        // The ConfigMap comes first, so that a block can end a document that is not the last.
        let mut map = manifests[2].clone();
        let data = yaml::write(&json!({"data": map["data"].take()}))?;
        set(&mut map, "/data", &Value::Null);
        let text = format!("{}{data}---\n{}", yaml::write(&map)?, yaml::write_all(&manifests[..2])?);

        if is_chart {
            world.settle(world.push_chart("", &[&text])?).with_context(|| log.join("\n"))?;
            let chart = tempfile::tempdir()?;
            fs::create_dir(chart.path().join("templates"))?;
            fs::write(chart.path().join("Chart.yaml"), CHART)?;
            fs::write(chart.path().join("templates/all.yaml"), &text)?;
            world.helm("b", &format!("upgrade --install --server-side=false web {}", chart.path().display()))
        } else {
            world.deploy("", &[&text]).with_context(|| log.join("\n"))?;
            run(other.command(tool("kubectl")?).args(["-n", name, "apply", "-f", "-"]), &text)
        }
        .with_context(|| log.join("\n"))?;
        for object in OBJECTS {
            let [ours, theirs] = [essence(&world.live("a", object)?), essence(&world.live("b", object)?)];
            assert!(ours == theirs, "seed {seed}, {object}: {}\n{}", json_patch::diff(&theirs, &ours), log.join("\n"));
        }
    }
    Ok(())
}

fn run_seeds(style: &str, is_chart: bool) -> Result<()> {
    let seeds = std::env::var("DIFFERENTIAL_SEEDS").map_or(Ok(1), |count| count.parse())?;
    (0..seeds).try_for_each(|seed| {
        run_sequence(format!("differs-{style}-{seed}").leak(), is_chart, seed * 2 + u64::from(is_chart))
    })
}

#[test]
fn raw_objects_end_up_as_with_kubectl_apply() -> Result<()> {
    run_seeds("raw", false)
}

#[test]
fn a_charts_objects_end_up_as_with_helm_upgrade() -> Result<()> {
    run_seeds("chart", true)
}
