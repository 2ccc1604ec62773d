//! What each release stored on a hub and a member opens whole, and nothing is deployed again.
//!
//! `STORE=VERSION make test ONLY=upgrades` adds the fixture of a release.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tidegate_e2e::{Cluster, Lab, eventually, program, run, tool};
use tidegate_model::base::object::{items, text};
use tidegate_model::base::{gzip, names};

use crate::promises::PROMISES;
use crate::world::*;

const NAME: &str = "kept";
const HOME: &str = "kept-agent";
const BUNDLES: [&str; 4] = ["raw", "kustomized", "chart", "both"];

/// Every style of bundle, and every option that goes into a deployment ID.
fn repository() -> BTreeMap<String, String> {
    let raw = "defaultNamespace: kept\nnamespaceLabels: {a: b}\nnamespaceAnnotations: {c: d}\nyaml: {overlays: [one]}
downstreamResources: [{kind: ConfigMap, name: copied}]
patches: [{target: {name: raw}, operations: [{op: add, path: /data/cluster, value: '${ .ClusterName }'}]}]";
    let chart = "namespace: kept\ncreateNamespace: false\nserviceAccount: deployer
helm: {releaseName: named, disableDNS: true, values: {word: '${ .ClusterLabels.env }', big: 21600000, half: 0.5, on: yes},
  valuesFrom: [{configMapKeyRef: {name: values, namespace: default}}]}";
    let manifest = |name: &str, value: &str| format!("---\n{}", config_map(name, value));
    let files = [
        ("raw/fleet.yaml", raw.into()),
        ("raw/all.yaml", format!("{}\n---\n{}", manifest("raw", "1"), web("web:1"))),
        ("raw/overlays/one/all_patch.yaml", "kind: ConfigMap\ndata: {more: é, mode: '0644'}".into()),
        ("kustomized/fleet.yaml", "defaultNamespace: kept".into()),
        ("kustomized/kustomization.yaml", "resources: [all.yaml]\ncommonAnnotations: {by: kustomize}".into()),
        ("kustomized/all.yaml", manifest("kustomized", "1")),
        ("chart/fleet.yaml", chart.into()),
        ("chart/Chart.yaml", CHART.into()),
        ("chart/README.md", "It changes no deployment.".into()),
        ("chart/templates/all.yaml", manifest("chart", "{{ .Values.word }}")),
        ("both/fleet.yaml", "defaultNamespace: kept".into()),
        ("both/Chart.yaml", CHART.into()),
        ("both/kustomization.yaml", "commonAnnotations: {by: kustomize}".into()),
        ("both/templates/all.yaml", manifest("both", "1")),
    ];
    files.map(|(path, content)| (path.into(), content)).into()
}

/// What the bundles count on, and that Tidegate did not store.
fn prepare(world: &World, files: &BTreeMap<String, String>) -> Result<String> {
    let member = world.member("a");
    world.kubectl("create configmap copied --from-literal=value=1")?;
    member.kubectl("-n default create configmap values --from-literal=values.yaml={}")?;
    member.kubectl(&format!("-n {HOME} create serviceaccount deployer"))?;
    member.kubectl(&format!(
        "create clusterrolebinding a --clusterrole=cluster-admin --serviceaccount={HOME}:deployer"
    ))?;
    world.push(&files.iter().map(|(path, content)| (&**path, &**content)).collect::<Vec<_>>())
}

fn dump(cluster: &Cluster, queries: &[&str]) -> Result<Vec<Value>> {
    let list = |query: &&str| {
        let found: Value =
            serde_json::from_str(&cluster.kubectl(&format!("get {query} -o json --show-managed-fields"))?)?;
        anyhow::Ok(if found["kind"] == "List" { items(&found, "/items").to_vec() } else { vec![found] })
    };
    Ok(queries.iter().map(list).collect::<Result<Vec<_>>>()?.concat())
}

fn store(file: &Path) -> Result<()> {
    let (lab, files) = (Lab::start(&["a"])?, repository());
    let (_controller, member) = (lab.controller()?, &lab.members[0]);
    let world = World::in_lab(&lab, NAME, &["a env=prod"])?;
    member.kubectl("create namespace kept")?;
    let commit = prepare(&world, &files)?;
    world.gitrepo(&format!("{EVERYWHERE}, forceSyncGeneration: 2"))?;
    world.settle(commit)?;
    let place = format!("namespace {}", names::cluster_namespace(NAME, "a"));
    let key = "-n tidegate-system secret tidegate-content-key";
    let hub = [&*place, key, "-A secrets -l tidegate.io/values", "-A contents,clusters,bundles,bundledeployments"];
    let (stored, objects) = (
        "-n kept-agent secrets --field-selector type=tidegate.io/state",
        "-n kept configmaps,deployments -l tidegate.io/deployment",
    );
    let member = dump(member, &["namespace kept", objects, "-n kept secrets -l owner=helm", stored])?;
    let lines = |objects: Vec<Value>| objects.iter().map(Value::to_string).collect::<Vec<_>>().join(",\n");
    let (files, hub, member) = (json!(files), lines(dump(&lab.hub, &hub)?), lines(member));
    Ok(std::fs::write(
        file,
        format!("{{\"repository\": {files},\n\"hub\": [\n{hub}\n],\n\"member\": [\n{member}\n]}}\n"),
    )?)
}

/// Puts the objects back as they were, with their managers and statuses. Only their UIDs are new, in records too.
fn restore(cluster: &Cluster, objects: &[Value]) -> Result<()> {
    let mut uids = Vec::<[String; 2]>::new();
    for mut object in objects.iter().cloned() {
        if text(&object, "/metadata/name").starts_with("record.") {
            let record = gzip::unpack(&BASE64_STANDARD.decode(text(&object, "/data/json.gz"))?, 1 << 20)?;
            let record = uids.iter().fold(String::from_utf8(record)?, |record, [old, new]| record.replace(old, new));
            object["data"]["json.gz"] = BASE64_STANDARD.encode(gzip::pack(record.as_bytes())).into();
        }
        let [uid, _, managers] =
            ["uid", "resourceVersion", "managedFields"].map(|field| object["metadata"][field].take());
        let kubectl =
            |words: &[&str]| run(cluster.command(tool("kubectl")?).args(words).arg("-f-"), &object.to_string());
        uids.push([text(&uid, "").into(), kubectl(&["create", "-o=jsonpath={.metadata.uid}"])?]);
        kubectl(&["patch", "--type=merge", "-p", &json!({"metadata": {"managedFields": managers}}).to_string()])?;
        if text(&object, "/apiVersion").starts_with("fleet") && object["status"].is_object() {
            kubectl(&[
                "patch",
                "--subresource=status",
                "--type=merge",
                "-p",
                &json!({"status": object["status"]}).to_string(),
            ])?;
        }
    }
    Ok(())
}

/// A credential of format version 1. Its tokens and its hub must be this lab's.
fn give_credential(lab: &Lab) -> Result<()> {
    let namespace = names::cluster_namespace(NAME, "a");
    let token = |account| eventually(|| lab.hub.kubectl(&format!("-n {namespace} create token {account}")));
    let own: Value = serde_json::from_slice(&std::fs::read(&lab.hub.kubeconfig)?)?;
    let kubeconfig = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "hub",
        "clusters": [{"name": "hub", "cluster": own["clusters"][0]["cluster"]}],
        "users": [{"name": "agent", "user": {"token": token("agent")?.trim()}}],
        "contexts": [{"name": "hub", "context": {"cluster": "hub", "user": "agent", "namespace": namespace}}],
    });
    let data = json!({"version": "1", "kubeconfig": kubeconfig.to_string(), "renewalToken": token("agent-renewal")?.trim(), "bootstrapHash": "0"});
    let metadata = json!({"name": "tidegate-agent", "namespace": HOME});
    lab.members[0]
        .apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}).to_string())
        .map(drop)
}

/// All that would change if anything were staged or deployed again.
fn orders(world: &World) -> Result<Value> {
    let of = |folder: &&str| {
        let name = format!("{NAME}-{folder}");
        let (spec, bundle) = (&world.deployment("a", &name)?["spec"], world.get("bundles", &name)?);
        Ok(json!([spec["deploymentID"], spec["stagedDeploymentID"], bundle["status"]["rollout"]["revision"]]))
    };
    BUNDLES.iter().map(of).collect()
}

fn upgrade_from(stored: &Value) -> Result<()> {
    let lab = Lab::start(&["a"])?;
    let (mut world, member) = (World::in_lab(&lab, NAME, &[])?, &lab.members[0]);
    member.kubectl(&format!("create namespace {HOME}"))?;
    let commit = prepare(&world, &serde_json::from_value(stored["repository"].clone())?)?;
    restore(&lab.hub, items(stored, "/hub"))?;
    restore(member, items(stored, "/member"))?;
    world.on("a", r#"patch configmap raw -p {"data":{"early":"1"}}"#)?;
    let versions = || {
        let of = |kind, field| {
            world.on("a", &format!("get {kind} -o jsonpath={{.items[*].metadata.{field}}} -l tidegate.io/deployment"))
        };
        anyhow::Ok([of("configmaps", "resourceVersion")?, of("deployments", "generation")?])
    };
    let before = (orders(&world)?, versions()?, world.helm("a", "list")?);

    // First from the stored Bundles alone, and then from the repository.
    let _controller = lab.controller()?;
    give_credential(&lab)?;
    let agent = lab.spawn("agent", member.command(program("tidegate-agent")?).args(["--system-namespace", HOME]))?;
    world.gitrepo(&format!("{EVERYWHERE}, forceSyncGeneration: 2, branch: absent"))?;
    world.until("gitrepos", NAME, "Stalled", "absent")?;
    for bundle in BUNDLES {
        world.until("bundles", &format!("{NAME}-{bundle}"), if bundle == "raw" { "Modified" } else { "Ready" }, "")?;
    }
    assert_eq!(orders(&world)?, before.0);
    world.gitrepo(&format!("{EVERYWHERE}, forceSyncGeneration: 2"))?;
    world.until_commit(&commit, "Modified", "early")?;
    assert_eq!((orders(&world)?, versions()?, world.helm("a", "list")?), before);

    // A correction takes out a key that kubectl has added, unless that was before the upgrade.
    world.on("a", r#"patch configmap raw -p {"data":{"late":"1"}}"#)?;
    world.until("bundles", "kept-raw", "Modified", "late")?;
    world.gitrepo(&format!("{EVERYWHERE}, forceSyncGeneration: 2, correctDrift: {{enabled: true}}"))?;
    until_null(|| Ok(world.live("a", "configmaps/raw")?["data"]["late"].clone()))?;
    assert_eq!(world.live("a", "configmaps/raw")?["data"]["early"], "1");
    world.on("a", r#"patch configmap raw -p {"data":{"early":null}}"#)?;
    world.gitrepo(&format!("{EVERYWHERE}, forceSyncGeneration: 2"))?;
    for bundle in BUNDLES {
        until_null(|| {
            Ok(world.deployment("a", &format!("{NAME}-{bundle}"))?["spec"]["options"]["correctDrift"].clone())
        })?;
    }
    world.settle(commit)?;

    // The agent knows what it applied, and what is its to delete.
    for bundle in BUNDLES {
        world.on("a", &format!(r#"patch configmap {bundle} -p {{"data":{{"value":"edited"}}}}"#))?;
        world.until("bundles", &format!("{NAME}-{bundle}"), "Modified", r#"{"data":{"value":"#)?;
    }
    assert_eq!(items(&world.deployment("a", "kept-raw")?, "/status/modifiedStatus").len(), 1);
    let applies = || agent.whole_log().matches("applied").count();
    assert_eq!(applies(), 0, "{}", agent.whole_log());
    world.push(&[("raw/more.yaml", &format!("---\n{}", config_map("more", "1")))])?;
    eventually(|| (applies() == 1).then_some(()).context("the log does not tell of a real apply"))?;
    world.agents.insert("a", agent);
    world.kubectl("delete gitrepo kept")?;
    eventually(|| {
        let left = world.on("a", "get configmaps,deployments -l tidegate.io/deployment -o name")?
            + &world.helm("a", "list -q")?;
        ensure!(left.is_empty(), "still there: {left}");
        Ok(())
    })
}

#[test]
fn each_release_is_upgraded_with_no_redeploy() -> Result<()> {
    let folder = Path::new(PROMISES).join("releases");
    if let Ok(version) = std::env::var("STORE") {
        let file = folder.join(format!("{version}.json"));
        ensure!(!file.exists(), "what {version} stored is never written again");
        return store(&file);
    }
    let own = folder.join(concat!(env!("CARGO_PKG_VERSION"), ".json"));
    ensure!(own.exists(), "run `STORE={} make test ONLY=upgrades`", env!("CARGO_PKG_VERSION"));
    for file in folder.read_dir()?.map(|entry| entry.map(|entry| entry.path())) {
        println!("{file:?}");
        upgrade_from(&serde_json::from_slice(&std::fs::read(file?)?)?)?;
    }
    Ok(())
}
