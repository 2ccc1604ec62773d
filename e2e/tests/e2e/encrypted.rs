//! Bundles with files that SOPS has encrypted, from git to the member.

use std::io::Read;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use regex::bytes::Regex;
use serde_json::{Value, json};
use tidegate_e2e::keys::{AgeKey, Keys};
use tidegate_e2e::{Lab, eventually};
use tidegate_model::base::names::cluster_namespace;
use tidegate_model::base::object::{items, text};

use crate::gates::canary;
use crate::slips::{json_of, until_reason};
use crate::world::*;

const ON_MEMBER: &str = "decryption: {provider: sops, secretName: sops-keys}";
const ONLY_DATA: &str = "--encrypted-regex ^(data|stringData)$";

fn secret(name: &str, value: &str) -> String {
    format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: {name}}}\nstringData: {{value: {value}}}\n")
}

fn write(world: &World, keys: &Keys, flags: &str, path: &str, plain: &str) -> Result<()> {
    world.repo.write(path, &keys.encrypt(flags, path.rsplit('/').next().unwrap_or(path), plain)?)
}

fn key_secret(namespace: &str, keys: &[&AgeKey]) -> String {
    let data: String = keys.iter().map(|key| key.private.as_str()).collect();
    let metadata = json!({"name": "sops-keys", "namespace": namespace});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"k.agekey": data}}).to_string()
}

fn give_keys(world: &World, cluster: &str, keys: &[&AgeKey]) -> Result<()> {
    world.member(cluster).apply(&key_secret(&format!("{}-agent", world.name), keys)).map(drop)
}

fn own_recipient(world: &World, cluster: &str, other_than: &str) -> Result<String> {
    eventually(|| {
        let recipient = text(&world.get("clusters", cluster)?, "/status/agent/ageRecipient").to_owned();
        ensure!(!recipient.is_empty() && recipient != other_than, "no new recipient");
        Ok(recipient)
    })
}

fn plain(secret: &Value, key: &str) -> Result<String> {
    Ok(String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str().unwrap_or_default())?)?)
}

fn value(world: &World, cluster: &str, name: &str) -> Result<String> {
    plain(&world.live(cluster, &format!("secrets/{name}"))?, "value")
}

/// Whether the bytes hold `word`, under any layers of base64 and gzip.
fn holds(bytes: &[u8], word: &str) -> Result<bool> {
    let [plain, encoded, packed] = [word, "[A-Za-z0-9+/]{12,}={0,2}", r"(?-u)\x1f\x8b\x08"].map(Regex::new);
    let (plain, encoded, packed) = (plain?, encoded?, packed?);
    let mut layers = vec![bytes.to_vec()];
    while let Some(layer) = layers.pop() {
        if plain.is_match(&layer) {
            return Ok(true);
        }
        layers.extend(encoded.find_iter(&layer).filter_map(|found| BASE64_STANDARD.decode(found.as_bytes()).ok()));
        for found in packed.find_iter(&layer) {
            let mut unpacked = Vec::new();
            let _ = flate2::read::GzDecoder::new(&layer[found.start()..]).read_to_end(&mut unpacked);
            layers.push(unpacked);
        }
    }
    Ok(false)
}

/// A bundle of each style, in which every secret starts with `sesame`. Its chart has new pods at every upgrade.
fn write_every_style(world: &World, keys: &Keys, recipient: &str) -> Result<()> {
    let whole = format!("--age {recipient}");
    let only_data = format!("{whole} {ONLY_DATA}");
    let settings = format!("defaultNamespace: {}\n", world.name);
    write(
        world,
        keys,
        &only_data,
        "raw/two.yaml",
        &[secret("one", "sesame-1"), secret("two", "sesame-2")].join("---\n"),
    )?;
    write(
        world,
        keys,
        &whole,
        "raw/whole.json",
        &json!(tidegate_model::base::yaml::read(config_map("whole", "sesame-3").as_bytes())?[0].value).to_string(),
    )?;
    write(world, keys, &only_data, "kust/secret.yaml", &secret("listed", "sesame-4"))?;
    write(world, keys, &whole, "kust/db.env", "PASSWORD=sesame-5\n")?;
    write(world, keys, &whole, "kust/key.pem", "sesame-6\n")?;
    write(
        world,
        keys,
        &whole,
        "chart/secrets.yaml",
        "db: {password: 'sesame-7 ${ x }', port: 5432, user: sesame-lost}",
    )?;
    let kustomization =
        "namePrefix: k-\nresources: [secret.yaml]\nsecretGenerator: [{name: made, envs: [db.env], files: [key.pem]}]";
    let values = "helm: {valuesFiles: [secrets.yaml, later.yaml], values: {db: {password: early}}}";
    let rendered = secret("values", "'{{ .Values.db.user }}:{{ .Values.db.password }}:{{ add1 .Values.db.port }}'");
    let workload = web("web:1").replace("creationTimestamp: null", "annotations: {roll: '{{ randAlpha 8 }}'} ");
    for (path, content) in [
        ("raw/fleet.yaml", settings.as_str()),
        ("raw/plain.yaml", &config_map("plain", "open-text")),
        ("kust/fleet.yaml", &settings),
        ("kust/kustomization.yaml", kustomization),
        ("chart/fleet.yaml", &format!("{settings}{values}")),
        ("chart/later.yaml", "db: {user: app}"),
        ("chart/Chart.yaml", CHART),
        ("chart/templates/all.yaml", &format!("{rendered}---\n{workload}")),
    ] {
        world.repo.write(path, content)?;
    }
    Ok(())
}

fn check_every_style(world: &World) -> Result<()> {
    for (name, want) in
        [("one", "sesame-1"), ("two", "sesame-2"), ("k-listed", "sesame-4"), ("values", "app:sesame-7 ${ x }:5433")]
    {
        assert_eq!(value(world, "a", name)?, want);
    }
    assert_eq!(world.value("a", "whole")?, "sesame-3");
    let all = world.live("a", "secrets")?;
    let made: Vec<_> =
        items(&all, "/items").iter().filter(|it| text(it, "/metadata/name").starts_with("k-made-")).collect();
    assert_eq!(made.len(), 1);
    assert_eq!([plain(made[0], "PASSWORD")?, plain(made[0], "key.pem")?], ["sesame-5", "sesame-6\n"]);
    Ok(())
}

#[test]
fn on_a_member_every_style_decrypts_and_the_hub_never_has_plain_text() -> Result<()> {
    let lab = Lab::start(&["a"])?;
    let controller = lab.controller()?;
    let world = World::in_lab(&lab, "sealed", &["a"])?;
    let keys = Keys::new()?;
    let (old, new) = (keys.age()?, keys.age()?);
    write_every_style(&world, &keys, &old.recipient)?;
    let commit = world.push(&[])?;
    world.says("check", 0, &["errors: 0, warnings: 0"]);
    world.gitrepo(EVERYWHERE)?;
    for bundle in ["raw", "kust", "chart"] {
        world.until("bundles", &format!("sealed-{bundle}"), "ErrApplied", "spec.decryption")?;
    }
    give_keys(&world, "a", &[&old])?;
    world.gitrepo(&format!("{EVERYWHERE}, {ON_MEMBER}"))?;
    world.settle(commit)?;
    check_every_style(&world)?;

    // A rotation of the key encrypts everything again.
    let versions =
        || world.on("a", "get deployments,secrets,configmaps -o jsonpath={.items[*].metadata.resourceVersion}");
    let before = versions()?;
    give_keys(&world, "a", &[&old, &new])?;
    for path in
        ["raw/two.yaml", "raw/whole.json", "kust/secret.yaml", "kust/db.env", "kust/key.pem", "chart/secrets.yaml"]
    {
        let rotate = format!("rotate --add-age {} --rm-age {}", new.recipient, old.recipient);
        let rotated = keys.sops(&rotate, &path.replace('/', "-"), std::fs::read(world.repo.folder.join(path))?)?;
        std::fs::write(world.repo.folder.join(path), rotated)?;
    }
    let planned = world.says("plan --base HEAD", 2, &["stand-ins"]);
    world.settle(world.push(&[])?)?;
    assert_eq!(versions()?, before);
    give_keys(&world, "a", &[&new])?;
    world.says("sync sealed --force", 0, &[]);
    eventually(|| {
        ensure!(versions()? != before);
        Ok(())
    })?;
    world.until("gitrepos", "sealed", "Ready", "")?;
    check_every_style(&world)?;

    // Drift, a server's refusal and a template's failure all would quote plain text.
    world.on("a", r#"patch configmap whole -p {"data":{"value":"sesame-live"}}"#)?;
    world.until("bundles", "sealed-raw", "Modified", "whole")?;
    let drift = world.says("diff", 2, &["/data/value"]);
    let labelled = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: whole, labels: {a: 'sesame!'}}";
    write(&world, &keys, &format!("--age {} --encrypted-regex ^labels$", new.recipient), "raw/whole.yaml", labelled)?;
    std::fs::remove_file(world.repo.folder.join("raw/whole.json"))?;
    world.push(&[("chart/templates/fail.yaml", "{{ fail (.Values.db.password | replace \"-\" \"+\") }}")])?;
    world.until("bundles", "sealed-raw", "ErrApplied", "***")?;
    world.until("bundles", "sealed-chart", "ErrApplied", "templates/fail.yaml:1")?;

    let dump = lab.dump_hub()?;
    assert!(holds(&dump, "open-text")?, "the search finds nothing in what is compressed");
    assert!(!holds(&dump, "sesame")?);
    let shown = [planned, drift, controller.whole_log(), world.agents["a"].whole_log()].concat();
    assert!(!holds(shown.as_bytes(), "sesame")?, "{shown}");
    Ok(())
}

#[test]
fn a_missing_key_deletes_nothing_and_a_changed_secret_passes_the_gates() -> Result<()> {
    let mut world = World::new("keyless", &["a ring=canary", "b"])?;
    let keys = Keys::new()?;
    let key = keys.age()?;
    let flags = format!("--age {} {ONLY_DATA}", key.recipient);
    let gated = canary("approval: true", "");
    world.gitrepo(&format!("{EVERYWHERE}, {ON_MEMBER}"))?;
    world.deploy("", &[&secret("db", "one"), &config_map("leaving", "1")])?;

    write(&world, &keys, &flags, "db.yaml", &secret("db", "two"))?;
    let commit = world.push_bundle(&gated, &[&config_map("v", "1")])?;
    let failed = world.until_commit(&commit, "ErrApplied", &key.recipient)?;
    assert!(["db.yaml", "sops-keys"].iter().all(|it| message(&failed, "Ready").contains(it)), "{failed}");
    assert_eq!([value(&world, "a", "db")?, world.values("leaving")?], ["one", "11"]);
    ["a", "b"].iter().try_for_each(|cluster| give_keys(&world, cluster, &[&key]))?;
    until_reason(&world, "keyless", "Approval")?;
    assert_eq!([value(&world, "a", "db")?, value(&world, "b", "db")?], ["two", "one"]);
    world.says("approve keyless", 0, &[]);
    world.settle(commit)?;
    assert_eq!(value(&world, "b", "db")?, "two");

    let edited = std::fs::read_to_string(world.repo.folder.join("db.yaml"))?.replace("name: db", "name: renamed");
    world.until_commit(&world.push(&[("db.yaml", &edited)])?, "ErrApplied", "MAC does not match")?;
    assert_eq!(value(&world, "a", "db")?, "two");

    // An agent of 0.2.0 lists no features.
    world.agents.remove("a");
    let lease = format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases/agent", cluster_namespace("keyless", "a"));
    world.lab.hub.merge_at(&lease, &json!({"metadata": {"annotations": {"tidegate.io/agent-features": null}}}))?;
    let before = world.deployment("a", "keyless")?["spec"]["stagedDeploymentID"].clone();
    write(&world, &keys, &flags, "db.yaml", &secret("db", "three"))?;
    world.push(&[])?;
    eventually(|| {
        let why = json_of(&world, "why keyless a")?.to_string();
        ensure!(why.contains("has encrypted files"), "{why}");
        Ok(())
    })?;
    assert_eq!(world.deployment("a", "keyless")?["spec"]["stagedDeploymentID"], before);
    Ok(())
}

#[test]
fn each_agent_has_a_key_of_its_own_that_serves_only_the_listed_tenants() -> Result<()> {
    let mut world = World::new("stores", &["a", "b"])?;
    let keys = Keys::new()?;
    let mut customizations = Vec::new();
    for cluster in ["a", "b"] {
        let flags = format!("--age {} {ONLY_DATA}", own_recipient(&world, cluster, "")?);
        write(&world, &keys, &flags, &format!("overlays/{cluster}/objects_patch.yaml"), &secret("till", cluster))?;
        customizations.push(json!({"clusterName": cluster, "yaml": {"overlays": [cluster]}}));
    }
    world.gitrepo(&format!("{EVERYWHERE}, decryption: {{}}"))?;
    world.deploy(&format!("targetCustomizations: {}", json!(customizations)), &[&secret("till", "none")])?;
    assert_eq!([value(&world, "a", "till")?, value(&world, "b", "till")?], ["a", "b"]);

    // After this rotation, the old key still decrypts.
    let old = own_recipient(&world, "a", "")?;
    let rename = r#"[{"op":"move","from":"/data/current.agekey","path":"/data/old.agekey"}]"#;
    world.member("a").kubectl(&format!("-n stores-agent patch secret tidegate-agent-key --type=json -p {rename}"))?;
    world.start_agent("a")?;
    own_recipient(&world, "a", &old)?;

    // Another tenant has copied a file that is encrypted for that key.
    let tenant = World::new("lodger", &[])?;
    let stores = "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: stores}}";
    tenant.put("BundleNamespaceMapping", "all", &format!("bundleSelector: {{}}, {stores}"))?;
    tenant
        .repo
        .write("copy.yaml", &std::fs::read_to_string(world.repo.folder.join("overlays/a/objects_patch.yaml"))?)?;
    let commit = tenant.push_bundle("", &[])?;
    tenant.gitrepo("targets: [{clusterName: a}], decryption: {}")?;
    tenant.until_commit(&commit, "ErrApplied", "tidegate.io/namespaces")?;
    assert_eq!(tenant.live("a", "secrets/till")?, Value::Null);
    world.member("a").kubectl("-n stores-agent annotate secret tidegate-agent-key tidegate.io/namespaces=lodger")?;
    tenant.settle(commit)?;
    assert_eq!(value(&tenant, "a", "till")?, "a");
    Ok(())
}

#[test]
fn on_the_hub_one_key_serves_its_own_namespace_and_no_content_has_plain_text() -> Result<()> {
    let world = World::new("central", &["a"])?;
    let keys = Keys::new()?;
    let key = keys.age()?;
    write_every_style(&world, &keys, &key.recipient)?;
    let commit = world.push(&[])?;
    // The member's Secret of that name plays no part.
    give_keys(&world, "a", &[&key])?;
    world.gitrepo(&format!("{EVERYWHERE}, decryption: {{secretName: sops-keys, location: Hub}}"))?;
    world.until("bundles", "central-raw", "ErrApplied", &key.recipient)?;
    world.on("a", "delete secret sops-keys -n central-agent")?;
    world.lab.hub.apply(&key_secret("central", &[&key]))?;
    world.settle(commit)?;
    check_every_style(&world)?;
    for bundle in ["central-raw", "central-kust", "central-chart"] {
        let deployment = world.deployment("a", bundle)?;
        let name = text(&deployment, "/spec/deploymentID").split(':').next().unwrap_or_default();
        let content = world.lab.hub.get(&format!("/apis/fleet.cattle.io/v1alpha1/contents/{name}"))?;
        let stored = json!([content, deployment, world.get("bundles", bundle)?]).to_string();
        assert!(holds(stored.as_bytes(), "AES256_GCM")? && !holds(stored.as_bytes(), "sesame")?);
    }
    world.push(&[(
        "raw/fleet.yaml",
        "defaultNamespace: central\ndownstreamResources: [{kind: Secret, name: sops-keys}]",
    )])?;
    world.until("bundles", "central-raw", "ErrApplied", "the hub's keys").map(drop)
}

#[test]
fn a_plan_never_calls_it_the_same_when_an_object_that_it_cannot_name_goes() -> Result<()> {
    let world = World::new("unnamed", &[])?;
    let keys = Keys::new()?;
    write(&world, &keys, &format!("--age {}", keys.age()?.recipient), "db.yaml", &secret("db", "1"))?;
    world.push_bundle("", &[&config_map("v", "1")])?;
    world.put("Cluster", "a", "spec: {}")?;
    world.gitrepo(&format!("{EVERYWHERE}, {ON_MEMBER}"))?;
    world.repo.git(&["rm", "db.yaml"])?;
    assert_eq!(json_of(&world, "plan --base HEAD --gitrepo unnamed")?["groups"][0]["action"], "change");
    world.says("plan --base HEAD --gitrepo unnamed", 2, &["is not all known"]);
    Ok(())
}

#[test]
fn an_operators_resource_is_applied_as_it_is_and_render_marks_its_stand_ins() -> Result<()> {
    let world = World::new("operated", &["a"])?;
    let keys = Keys::new()?;
    let flags = format!("--age {} {ONLY_DATA}", keys.age()?.recipient);
    let site = "apiVersion: operated.test/v1\nkind: SopsSecret\nmetadata: {name: db}\nspec: {stringData: {a: b}}";
    write(&world, &keys, &flags, "db.yaml", site)?;
    world.deploy("", &[&crd("operated.test").replace("kind: Site", "kind: SopsSecret")])?;
    let live = world.member("a").get("/apis/operated.test/v1/namespaces/operated/sites/db")?;
    assert!(text(&live, "/spec/stringData/a").starts_with("ENC[") && live["sops"].is_object(), "{live}");

    write(&world, &keys, &flags, "secret.yaml", &secret("db", "real"))?;
    let rendered = json_of(&world, "render")?;
    let shown = items(&rendered, "/items").iter().find(|it| it["kind"] == "Secret").unwrap_or(&Value::Null);
    assert!(world.member("a").apply(&shown.to_string()).is_err_and(|error| error.to_string().contains("notDecrypted")));
    Ok(())
}
