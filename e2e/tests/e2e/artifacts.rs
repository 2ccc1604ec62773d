//! A repository as an OCI artifact: `tidegate push`, the layouts of other tools, credentials, and cosign's signatures.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tidegate_e2e::{Guard, PASSWORD, Registry, USERNAME, eventually};
use tidegate_model::base::object::text;

use crate::private_git::secret;
use crate::slips::json_of;
use crate::world::*;

const DOCKER: &str = "kubernetes.io/dockerconfigjson";

fn host(registry: &Registry) -> &str {
    registry.url.split('/').nth(2).unwrap_or_default()
}

/// The entries of a Secret.
pub fn docker_config(registry: &Registry, username: &str) -> Value {
    let login = json!({"auth": BASE64_STANDARD.encode(format!("{username}:{PASSWORD}"))});
    json!({".dockerconfigjson": json!({"auths": {host(registry): login}}).to_string()})
}

/// Makes the GitRepo follow the artifact `shop`, with the Secret `registry`.
fn follow(world: &World, registry: &Registry, more: &str) -> Result<()> {
    let trust = registry.ca.as_ref().map(|ca| format!("caBundle: {},", BASE64_STANDARD.encode(ca))).unwrap_or_default();
    let source = format!("repo: '{}/shop', {trust} clientSecretName: registry", registry.url);
    let spec = format!("{source}, pollingInterval: 300ms, targetNamespace: {}, {EVERYWHERE}, {more}", world.name);
    world.put("GitRepo", world.name, &format!("spec: {{{spec}}}"))
}

fn open_registry(world: &World) -> Result<Registry> {
    secret(world.lab, world.name, "registry", "Opaque", json!({"basicHTTP": "true"}))?;
    Registry::start()
}

/// Pushes the working copy, with this value in its ConfigMap `v`. Gives the reference by digest.
fn push(world: &World, registry: &Registry, tag: &str, value: &str) -> Result<String> {
    world.repo.write("v.yaml", &config_map("v", value))?;
    Ok(world.says(&format!("push {}/shop:{tag} --plain-http", registry.url), 0, &[]).trim().into())
}

fn stalled(world: &World, words: &str) -> Result<Value> {
    world.until("gitrepos", world.name, "Stalled", words)
}

#[test]
fn a_pushed_folder_deploys_and_a_registry_that_loses_it_changes_nothing() -> Result<()> {
    let world = World::new("pushed", &["a"])?;
    let registry = open_registry(&world)?;
    world.repo.write(".shared/linked.yaml", &config_map("linked", "1"))?;
    symlink(".shared", world.repo.folder.join("link"))?;
    world.push(&[("tracked.yaml", &config_map("tracked", "1"))])?;
    let commit = world.push(&[(".gitignore", "*.yaml\n!v.yaml"), ("private.yaml", &config_map("private", "1"))])?;
    let first = push(&world, &registry, "1.0.0", "1")?;
    let again = json_of(&world, &format!("push {}/shop:other --plain-http", registry.url))?;
    assert_eq!([&again["reference"], &again["ignored"]], [&json!(first), &json!(["private.yaml"])]);
    assert_eq!(again["uncommitted"], json!(["v.yaml"]));

    follow(&world, &registry, "revision: 1.x, ociRegistrySecret: storage, imageScanInterval: 1m")?;
    world.says(&format!("wait pushed --commit {commit}"), 0, &[]);
    assert_eq!(["v", "linked", "tracked", "private"].map(|name| world.values(name).unwrap()).concat(), "111-");
    let second = push(&world, &registry, "1.1.0", "2")?;
    push(&world, &registry, "2.0.0", "9")?;
    world.says("wait pushed --commit 1.1.0", 0, &[]);
    assert!(second.ends_with(text(&world.get("gitrepos", "pushed")?, "/status/digest")));

    let repository = registry.storage().join("docker/registry/v2/repositories/charts/shop");
    fs::remove_dir_all(repository.join("_manifests/tags/1.1.0"))?;
    stalled(&world, "lacks 1.1.0")?;
    world.repo.write(".empty/.keep", "")?;
    world.says(&format!("push {}/shop:1.2.0 .empty --plain-http", registry.url), 0, &[]);
    stalled(&world, "holds no bundle")?;
    fs::remove_dir_all(repository)?;
    stalled(&world, "has no version")?;
    drop(registry);
    stalled(&world, "cannot fetch")?;
    assert_eq!(world.values("v")?, "2");
    world.says("rollback pushed --gitrepo --to 1.0.0 --yes", 0, &[]);
    world.until_values("v", "1")
}

#[test]
fn wait_fails_for_the_git_commit_of_a_broken_artifact_that_was_replaced() -> Result<()> {
    let world = World::new("overwritten", &["a"])?;
    let registry = open_registry(&world)?;
    let good = world.push(&[("fleet.yaml", "defaultNamespace: overwritten")])?;
    push(&world, &registry, "1.0.0", "1")?;
    follow(&world, &registry, "revision: 1.x, stages: [{name: dev, clusterName: a}]")?;
    world.says(&format!("wait overwritten --commit {good}"), 0, &[]);
    let broken = world.push(&[("other.yaml", "a: [")])?;
    push(&world, &registry, "1.1.0", "1")?;
    world.says(&format!("wait overwritten --commit {broken} --timeout 60s"), 1, &[]);
    eventually(|| {
        let listed = world.get("gitrepos", "overwritten")?["status"]["brokenCommits"].to_string();
        listed.contains(&broken).then_some(()).ok_or(anyhow::anyhow!("it lists {listed}"))
    })?;
    world.repo.git(&["rm", "other.yaml"])?;
    let revert = world.push(&[])?;
    push(&world, &registry, "1.2.0", "2")?;
    world.says(&format!("wait overwritten --commit {revert} --timeout 60s"), 0, &[]);
    world.says(&format!("wait overwritten --commit {broken}"), 1, &["could not read", &broken[..12]]);
    Ok(())
}

#[test]
fn a_good_artifact_mends_the_git_commit_that_a_broken_one_was_made_from() -> Result<()> {
    let world = World::new("repushed", &["a"])?;
    let registry = open_registry(&world)?;
    let push_folder =
        |tag, folder| world.says(&format!("push {}/shop:{tag} {folder} --plain-http", registry.url), 0, &[]);
    let settings = "defaultNamespace: repushed";
    let files = [("good/fleet.yaml", settings), ("good/v.yaml", &config_map("v", "1")), ("bad/v.yaml", "a: [")];
    let commit = world.push(&files)?;
    let wait = |commit: &str| format!("wait repushed --commit {commit} --timeout 60s");
    push_folder("1.0.0", "bad");
    follow(&world, &registry, "revision: 1.x")?;
    world.says(&wait(&commit), 1, &[]);
    push_folder("1.1.0", "good");
    world.until("gitrepos", "repushed", "Ready", "")?;
    let later = world.push(&[("good/v.yaml", &config_map("v", "2"))])?;
    push_folder("1.2.0", "good");
    world.says(&wait(&later), 0, &[]);
    world.says(&wait(&commit), 0, &[]);
    Ok(())
}

#[test]
fn the_layouts_of_flux_argo_cd_oras_and_helm_are_read() -> Result<()> {
    let world = World::new("layouts", &["a"])?;
    let registry = open_registry(&world)?;
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    fs::create_dir(folder.join("web"))?;
    follow(&world, &registry, "")?;
    stalled(&world, "has no latest")?;
    for (value, layers) in [
        ("argo", "."),
        ("flux", "web.tgz:application/vnd.cncf.flux.content.v1.tar+gzip"),
        ("files", "other.yaml web/v.yaml"),
        ("folder", "other.yaml web"),
    ] {
        fs::write(folder.join("other.yaml"), config_map("other", "1"))?;
        fs::write(folder.join("web/v.yaml"), config_map("v", value))?;
        tidegate_e2e::run(std::process::Command::new("tar").current_dir(folder).args(["czf", "web.tgz", "web"]), "")?;
        registry.run("oras", folder, &format!("push --plain-http {}/charts/shop:latest {layers}", host(&registry)))?;
        world.until_values("v", value)?;
    }
    registry.add(crate::remote_charts::chart("shop", "1.0.0")?.path())?;
    follow(&world, &registry, "revision: 1.0.0")?;
    eventually(|| {
        ensure!(!world.live("a", "configmaps/shop-1.0.0")?.is_null());
        Ok(())
    })
}

#[test]
fn only_what_cosign_2_or_3_has_signed_with_a_listed_key_is_deployed() -> Result<()> {
    let world = World::new("cosigned", &["a"])?;
    let registry = open_registry(&world)?;
    let keys = tempfile::tempdir()?;
    let run = |program: &str, arguments: &str| registry.run(program, keys.path(), arguments);
    for name in ["ours", "other"] {
        run("cosign", &format!("generate-key-pair --output-key-prefix {name}"))?;
    }
    let list = |name: &str| {
        let key = fs::read_to_string(keys.path().join(format!("{name}.pub")))?.replace('\n', "\r\n");
        secret(world.lab, "cosigned", "signers", "Opaque", json!({"release.pub": key}))
    };
    let until_reason = |reference: &str, reason: &str| {
        eventually(|| {
            let repo = world.get("gitrepos", "cosigned")?;
            let commit = text(&repo, "/status/pollingCommit");
            let is_polled = !commit.is_empty() && reference.contains(commit);
            ensure!(is_polled && condition(&repo, "Verified")["reason"] == reason, "{}", repo["status"]);
            Ok(())
        })
    };
    list("ours")?;
    follow(&world, &registry, "verify: {secretName: signers}")?;
    let mut signed = String::new();
    for (version, program, flags) in [("2", "cosign2", ""), ("3", "cosign", " --use-signing-config=false")] {
        let sign = |key: &str, what: &str| {
            run(program, &format!("sign --yes --tlog-upload=false{flags} --key {key}.key {what}"))
        };
        let reference = push(&world, &registry, "latest", version)?;
        until_reason(&reference, "Unsigned")?;
        sign("other", &reference)?;
        until_reason(&reference, "UnknownKey")?;
        assert_ne!(world.values("v")?, version);
        sign("ours", &reference)?;
        world.until_values("v", version)?;

        // The registry offers that signature for another artifact.
        let forged = push(&world, &registry, "latest", &format!("forged{version}"))?;
        let tag =
            |reference: &str| reference.replace("@sha256:", ":sha256-") + if version == "2" { ".sig" } else { "" };
        run(
            "oras",
            &format!("tag --plain-http {} {}", tag(&reference), tag(&forged).rsplit(':').next().unwrap_or_default()),
        )?;
        until_reason(&forged, "BadSignature")?;
        assert_eq!(world.values("v")?, version);
        signed = reference;
    }

    follow(
        &world,
        &registry,
        &format!("verify: {{secretName: signers}}, revision: '{}'", signed.rsplit('@').next().unwrap_or_default()),
    )?;
    until_reason(&signed, "Signed")?;
    run("cosign", "generate-key-pair --output-key-prefix new")?;
    list("new")?;
    until_reason(&signed, "UnknownKey")
}

#[test]
fn a_login_may_be_renewed_or_come_from_a_helper_that_the_operator_allows() -> Result<()> {
    let world = World::new("helped", &["a"])?;
    let registry = Registry::start_with(Guard::TlsAndPassword)?;
    let files = tempfile::tempdir()?;
    fs::write(files.path().join("ca.pem"), registry.ca.as_deref().unwrap_or_default())?;
    let push = |value: &str, username: &str| {
        fs::write(files.path().join("config.json"), text(&docker_config(&registry, username), "/.dockerconfigjson"))?;
        world.repo.write("v.yaml", &config_map("v", value))?;
        let flags = format!("--cacerts-file {0}/ca.pem --registry-config {0}/config.json", files.path().display());
        world.cli(&format!("push {}/shop:latest {flags}", registry.url))
    };
    assert!(push("1", "stranger")?.2.contains("credentials were refused"));
    push("1", USERNAME)?;
    secret(world.lab, "helped", "registry", DOCKER, docker_config(&registry, USERNAME))?;
    follow(&world, &registry, "")?;
    world.until_values("v", "1")?;

    registry.rename_user("second")?;
    stalled(&world, "credentials were refused")?;
    push("2", "second")?;
    secret(world.lab, "helped", "registry", DOCKER, docker_config(&registry, "second"))?;
    world.until_values("v", "2")?;

    registry.rename_user("third")?;
    let answer = json!({"Username": "third", "Secret": PASSWORD});
    for name in ["lab", "unlisted"] {
        let helper = world.lab.folder().join(format!("docker-credential-{name}"));
        fs::write(&helper, format!("#!/bin/sh\n[ \"$1 $(cat)\" = 'get {}' ] && echo '{answer}'\n", host(&registry)))?;
        fs::set_permissions(helper, fs::Permissions::from_mode(0o755))?;
    }
    let name_helper = |world: &World, name: &str| {
        let config = json!({"credHelpers": {host(&registry): name}}).to_string();
        secret(world.lab, world.name, "registry", DOCKER, json!({".dockerconfigjson": config}))
    };
    push("3", "third")?;
    name_helper(&world, "unlisted")?;
    stalled(&world, "--allow-credential-helper")?;
    name_helper(&world, "lab")?;
    world.until_values("v", "3")?;

    let tenant = World::new("unhelped", &[])?;
    name_helper(&tenant, "lab")?;
    follow(&tenant, &registry, "")?;
    stalled(&tenant, "--allow-credential-helper").map(drop)
}
