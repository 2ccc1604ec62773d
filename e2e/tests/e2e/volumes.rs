//! Data outlives mistakes: a bound claim is deleted only when someone asks for that.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tidegate_e2e::eventually;
use tidegate_model::base::object::{items, text};

use crate::moves::folder;
use crate::world::*;

const DATA: &str = "persistentvolumeclaims/data";

pub fn claim(metadata: &str) -> String {
    format!(
        "---\n{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{ {metadata} }},
          spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}} }} }} }}"
    )
}

/// The lab has no provisioner, so this does what one would. Returns the claim's UID.
pub fn bind(world: &World, name: &str) -> Result<String> {
    let patch = format!(r#"patch pvc {name} --subresource=status --type=merge -p {{"status":{{"phase":"Bound"}}}}"#);
    eventually(|| world.on("a", &patch))?;
    world.uid(&format!("persistentvolumeclaims/{name}"))
}

/// Waits until a status lists exactly these kept volumes.
fn until_kept(get: impl Fn() -> Result<Value>, want: &[&str]) -> Result<Value> {
    eventually(|| {
        let object = get()?;
        let kept: Vec<&str> = items(&object, "/status/keptVolumes").iter().map(|one| text(one, "/name")).collect();
        ensure!(kept == want, "{}", object["status"]);
        Ok(object)
    })
}

fn until_orphans_keep(world: &World, want: &[&str]) -> Result<Value> {
    until_kept(|| world.get("clusters", "a"), want)
}

/// The Cluster's list is empty for a moment after each removal, until the agent's next heartbeat.
fn remove_with_volumes(world: &World, listed: &str) -> Result<()> {
    eventually(|| {
        until_null(|| world.deployment("a", world.name))?;
        let (code, output, errors) = world.cli(&format!("cluster remove-orphan a {} --volumes", world.name))?;
        ensure!(code == 0 && output.contains(listed), "{output}{errors}");
        Ok(())
    })
}

fn outlives_mistakes(name: &'static str, is_chart: bool) -> Result<()> {
    let world = World::new(name, &["a"])?;
    let bundle = format!("{name}-db");
    let push = |settings: &str, manifest: &str| {
        folder(&world, "db", settings, is_chart, &["v"])?;
        world.push(&[("db/templates/claim.yaml", manifest)])
    };
    let until_deployment_keeps = |want: &[&str]| until_kept(|| world.deployment("a", &bundle), want);
    let data = claim("name: data");
    folder(&world, "other", "", false, &["other"])?;
    let first = push("", &data)?;
    world.gitrepo(EVERYWHERE)?;
    let uid = bind(&world, "data")?;
    world.settle(first)?;

    // The claim drops out of the render. It stays, holds up nothing, and a plain approval does not delete it.
    world.settle(push("", "")?)?;
    assert_eq!(until_deployment_keeps(&["data"])?["status"]["keptVolumes"][0]["uid"], uid);
    let ready = world.until("bundles", &bundle, "Ready", "")?;
    assert!(message(&ready, "Warning").contains(&format!("{name}/data")), "{ready}");
    world.says(&format!("approve {bundle}"), 1, &[]);
    world.settle(push("", &data)?)?;
    until_deployment_keeps(&[])?;
    assert_eq!(world.uid(DATA)?, uid);

    // The folder is dropped, and comes back.
    world.repo.git(&["rm", "-r", "db"])?;
    world.push(&[])?;
    assert_eq!(until_orphans_keep(&world, &["data"])?["status"]["orphans"], json!([bundle]));
    assert_eq!(world.values("v")?, "-");
    world.settle(push("", &data)?)?;
    until_orphans_keep(&world, &[])?;
    assert_eq!(world.uid(DATA)?, uid);

    // An approval of the list deletes it.
    world.settle(push("", "")?)?;
    until_deployment_keeps(&["data"])?;
    world.says(&format!("approve {bundle} --volumes"), 0, &[&format!("{name}/data")]);
    until_null(|| world.live("a", DATA))?;
    until_deployment_keeps(&[])?;
    world.says(&format!("approve {bundle} --volumes"), 1, &[]);

    // So does deleteVolumes.
    let again = push("deleteVolumes: true", &data)?;
    bind(&world, "data")?;
    world.settle(again)?;
    push("deleteVolumes: true", "")?;
    until_null(|| world.live("a", DATA))
}

#[test]
fn a_bound_claim_of_raw_yaml_outlives_mistakes() -> Result<()> {
    outlives_mistakes("data-raw", false)
}

#[test]
fn a_bound_claim_of_a_chart_outlives_mistakes() -> Result<()> {
    outlives_mistakes("data-chart", true)
}

#[test]
fn a_rollback_takes_back_the_bound_claim_that_a_typing_error_moved() -> Result<()> {
    let world = World::new("data-typo", &["a"])?;
    world.member("a").kubectl("create namespace data-tpyo")?;
    let settings = "rolloutStrategy: {onFailure: Rollback, progressDeadline: 3s}";
    let first = world.push_bundle("", &[&claim("name: data")])?;
    world.gitrepo(EVERYWHERE)?;
    let uid = bind(&world, "data")?;
    world.settle(first)?;

    let typo = world.push_bundle("", &[&claim("name: data, namespace: data-tpyo")])?;
    world.until_commit(&typo, "NotReady", "")?;
    until_kept(|| world.deployment("a", "data-typo"), &["data"])?;
    let commit = world.push_bundle(settings, &[&claim("name: data, namespace: data-tpyo")])?;
    world.until_commit(&commit, "Stalled", "is rolled back")?;
    until_kept(|| world.deployment("a", "data-typo"), &[])?;
    assert_eq!(world.uid(DATA)?, uid);
    Ok(())
}

#[test]
fn deleting_a_gitrepo_leaves_bound_claims_with_their_owners_and_namespace_as_orphans() -> Result<()> {
    let world = World::new("data-gone", &["a"])?;
    let objects = [&claim("name: data"), &config_map("owner", "1"), &config_map("v", "1")];
    let commit = world.push_bundle("deleteNamespace: true", &objects.map(String::as_str))?;
    world.gitrepo(EVERYWHERE)?;
    let uid = bind(&world, "data")?;
    world.settle(commit)?;
    // These are in no inventory. `middle` stands for the StatefulSet that an operator makes for its resource `owner`.
    let owned_by = |name: &str, owner: &str| -> Result<String> {
        let uid = world.uid(&format!("configmaps/{owner}"))?;
        let reference = format!("{{apiVersion: v1, kind: ConfigMap, name: {owner}, uid: {uid}}}");
        Ok(format!("name: {name}, namespace: data-gone, ownerReferences: [{reference}]"))
    };
    let middle = owned_by("middle", "owner")?;
    world.member("a").apply(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{{middle}}}}}"))?;
    world.member("a").apply(&claim(&owned_by("owned", "middle")?))?;
    world.member("a").apply(&claim("name: data-db-0, namespace: data-gone"))?;
    let owned = bind(&world, "owned")?;
    bind(&world, "data-db-0")?;

    world.kubectl("delete gitrepo data-gone --timeout=60s")?;
    let cluster = until_orphans_keep(&world, &["owner", "data"])?;
    assert_eq!(condition(&cluster, "Warning")["causes"], json!(["Orphans", "KeptVolumes"]));
    assert_eq!(world.values("v")?, "-");

    world.says("cluster remove-orphan a data-gone", 0, &[]);
    until_null(|| world.deployment("a", "data-gone"))?;
    until_orphans_keep(&world, &["owner", "data"])?;
    assert_eq!([world.uid(DATA)?, world.uid("persistentvolumeclaims/owned")?], [uid, owned]);

    remove_with_volumes(&world, "data-gone/owner")?;
    until_null(|| world.live("a", DATA))?;
    until_orphans_keep(&world, &["data-gone"])?;
    assert!(!world.uid("persistentvolumeclaims/data-db-0")?.is_empty());

    remove_with_volumes(&world, "namespace.v1")?;
    until_null(|| world.member("a").get("/api/v1/namespaces/data-gone"))?;
    until_null(|| Ok(world.get("clusters", "a")?["status"]["orphans"].take()))
}
