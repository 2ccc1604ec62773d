//! Writes what a release has stored on a hub and a member to a fixture, and puts a fixture back.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tidegate_e2e::{Cluster, Lab, Process, eventually, program, run, tool};
use tidegate_model::base::object::{items, text};
use tidegate_model::base::{gzip, names};

use crate::promises::PROMISES;

/// The namespace on the hub and on the member, and the GitRepo.
pub const NAME: &str = "kept";
/// The agent's namespace.
pub const HOME: &str = "kept-agent";

/// With `STORE` set, adds that version's fixture to the folder. Otherwise upgrades from each fixture in it.
pub fn store_or_upgrade(
    folder: &str,
    store: fn(&Path) -> Result<()>,
    upgrade: fn(&str, &Value) -> Result<()>,
) -> Result<()> {
    let folder = Path::new(PROMISES).join(folder);
    if let Ok(version) = std::env::var("STORE") {
        let file = folder.join(format!("{version}.json"));
        ensure!(!file.exists(), "what {version} stored is never written again");
        return store(&file);
    }
    let own = folder.join(concat!(env!("CARGO_PKG_VERSION"), ".json"));
    ensure!(own.exists(), "run `STORE={} make test ONLY=upgrades`", env!("CARGO_PKG_VERSION"));
    for entry in folder.read_dir()? {
        let file = entry?.path();
        let version = file.file_stem().unwrap_or_default().to_string_lossy();
        println!("from {version}");
        upgrade(&version, &serde_json::from_slice(&std::fs::read(&file)?)?)?;
    }
    Ok(())
}

fn dump(cluster: &Cluster, queries: &[&str]) -> Result<Vec<Value>> {
    let list = |query: &&str| {
        let found: Value =
            serde_json::from_str(&cluster.kubectl(&format!("get {query} -o json --show-managed-fields"))?)?;
        anyhow::Ok(if found["kind"] == "List" { items(&found, "/items").to_vec() } else { vec![found] })
    };
    Ok(queries.iter().map(list).collect::<Result<Vec<_>>>()?.concat())
}

/// `files` are those of the repository. `more` are arguments of `kubectl get` for further objects of the hub.
pub fn write(file: &Path, lab: &Lab, files: &BTreeMap<String, String>, more: &[&str]) -> Result<()> {
    let place = format!("namespace {}", names::cluster_namespace(NAME, "a"));
    let key = "-n tidegate-system secret tidegate-content-key";
    let hub = [&*place, key, "-A secrets -l tidegate.io/values", "-A contents,clusters,bundles,bundledeployments"];
    let member = [
        "namespace kept",
        "-n kept configmaps,deployments -l tidegate.io/deployment",
        "-n kept secrets -l owner=helm",
        "-n kept-agent secrets --field-selector type=tidegate.io/state",
    ];
    let lines = |objects: Vec<Value>| objects.iter().map(Value::to_string).collect::<Vec<_>>().join(",\n");
    let hub = lines(dump(&lab.hub, &[&hub, more].concat())?);
    let member = lines(dump(&lab.members[0], &member)?);
    let files = json!(files);
    let all = format!("{{\"repository\": {files},\n\"hub\": [\n{hub}\n],\n\"member\": [\n{member}\n]}}\n");
    Ok(std::fs::write(file, all)?)
}

pub fn restore(lab: &Lab, stored: &Value) -> Result<()> {
    restore_on(&lab.hub, items(stored, "/hub"))?;
    restore_on(&lab.members[0], items(stored, "/member"))
}

/// The controller must run, as it makes the agent's accounts.
pub fn start_agent(lab: &Lab) -> Result<Process> {
    give_credential(lab)?;
    lab.spawn("agent", lab.members[0].command(program("tidegate-agent")?).args(["--system-namespace", HOME]))
}

/// Puts the objects back as they were, with their managers and statuses. Only their UIDs are new, in records too.
fn restore_on(cluster: &Cluster, objects: &[Value]) -> Result<()> {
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
