//! Repositories behind passwords, keys, private authorities and proxies, and their submodules.

use std::fs;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tidegate_e2e::git_https::{HttpsServer, Proxy};
use tidegate_e2e::git_ssh::SshServer;
use tidegate_e2e::{Certificate, Lab, Repository, eventually};
use tidegate_fetch::git::Auth;
use tidegate_fetch::{Reach, git};

use crate::world::*;

const BASIC: &str = "kubernetes.io/basic-auth";

pub fn secret(lab: &Lab, namespace: &str, name: &str, type_: &str, data: Value) -> Result<()> {
    let metadata = json!({"name": name, "namespace": namespace});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": type_, "stringData": data});
    lab.hub.apply(&secret.to_string()).map(drop)
}

/// Waits until a GitRepo has read `commit` under its present spec, whether or not it has clusters.
pub fn until_read(world: &World, name: &str, commit: &str) -> Result<()> {
    eventually(|| {
        let repo = world.get("gitrepos", name)?;
        let is_current = repo["status"]["observedGeneration"] == repo["metadata"]["generation"];
        let is_polled = condition(&repo, "GitPolling")["status"] == "True";
        ensure!(is_current && is_polled && repo["status"]["commit"] == commit, "not at {commit}: {}", repo["status"]);
        Ok(())
    })
}

fn until_refused(world: &World, words: &str) -> Result<Value> {
    world.until("gitrepos", world.name, "Stalled", words)
}

fn trusting(servers: &[&HttpsServer]) -> String {
    format!("caBundle: {}", BASE64_STANDARD.encode(servers.iter().map(|it| it.authority.as_str()).collect::<String>()))
}

/// A hidden file that is larger than any buffer or window on the way.
fn add_ballast(repo: &Repository) -> Result<()> {
    let noise: Vec<u8> = (0..1 << 19).flat_map(|_| rand::random::<u64>().to_le_bytes()).collect();
    Ok(fs::write(repo.folder.join(".ballast"), noise)?)
}

/// Records a submodule without cloning it.
pub fn add_submodule(parent: &Repository, path: &str, url: &str, commit: &str) -> Result<()> {
    fs::create_dir_all(parent.folder.join(path))?;
    for (key, value) in [("path", path), ("url", url)] {
        parent.git(&["config", "--file", ".gitmodules", &format!("submodule.{path}.{key}"), value])?;
    }
    parent.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{commit},{path}")]).map(drop)
}

#[test]
fn https_needs_the_right_authority_and_password_at_every_poll() -> Result<()> {
    let mut world = World::new("https", &[])?;
    let server = HttpsServer::start(world.lab, Certificate::Issued, "me:p@ss word")?;
    let (ca, commit) = (trusting(&[&server]), world.push_bundle("", &[&config_map("v", "1")])?);
    let put = |name, type_, data| secret(shared_lab(), "https", name, type_, data);
    world.repo.url = server.url("https");
    put("app", "Opaque", json!({"github_app_id": "1"}))?;
    for (spec, words) in [
        (String::new(), "its certificate is not trusted"),
        ("caBundle: AAAA".into(), "holds no PEM certificate"),
        (ca.clone(), "it asks for credentials"),
        (format!("{ca}, clientSecretName: absent"), "the Secret absent does not exist"),
        (format!("{ca}, clientSecretName: app"), "GitHub App"),
    ] {
        world.gitrepo(&spec)?;
        until_refused(&world, words)?;
    }

    put("gitcredential", BASIC, json!({"username": "me", "password": "p@ss word"}))?;
    for spec in [&ca, "insecureSkipTLSVerify: true"] {
        world.gitrepo(spec)?;
        until_read(&world, "https", &commit)?;
    }
    add_ballast(&world.repo)?;
    let commit = world.push_bundle("", &[&config_map("v", "2")])?;
    until_read(&world, "https", &commit)?;

    // The commit is in the clone by now, and is not to be had from there.
    *server.login() = "token:".into();
    world.gitrepo(&format!("{ca}, revision: '{commit}'"))?;
    assert!(!until_refused(&world, "it refuses the credentials")?.to_string().contains("p@ss"));
    put("gitcredential", BASIC, json!({"username": "", "password": "token\n"}))?;
    until_read(&world, "https", &commit)
}

#[test]
fn a_redirect_takes_credentials_to_the_same_server_only() -> Result<()> {
    let mut world = World::new("redirect", &[])?;
    let server = HttpsServer::start(world.lab, Certificate::Issued, "me:hunter2")?;
    let other = HttpsServer::start(world.lab, Certificate::SelfSigned, "")?;
    for port in [server.port, other.port] {
        let commit = world.push_bundle("", &[&config_map("v", &port.to_string())])?;
        world.repo.url = server.url(&format!("moved/{port}/redirect")).replace("://", "://me:hunter2@");
        world.gitrepo(&trusting(&[&server, &other]))?;
        until_read(&world, "redirect", &commit)?;
    }
    world.gitrepo(&trusting(&[&server]))?;
    assert!(!until_refused(&world, "not trusted")?["status"].to_string().contains("hunter2"));
    assert_eq!(other.logins_seen(), 0);
    Ok(())
}

#[test]
fn the_proxy_is_used_unless_the_host_is_exempt() -> Result<()> {
    let lab = Lab::start(&[])?;
    let server = HttpsServer::start(&lab, Certificate::Issued, "")?;
    let proxy = Proxy::start(server.port)?;
    let _controller = lab.controller_with(&[], &[("HTTPS_PROXY", &proxy.url), ("NO_PROXY", "127.0.0.1")])?;
    let mut world = World::in_lab(&lab, "proxy", &[])?;
    for (host, is_proxied) in [("127.0.0.1", false), ("localhost", true)] {
        let commit = world.push_bundle("", &[&config_map("v", host)])?;
        world.repo.url = server.url("proxy").replace("127.0.0.1", host);
        world.gitrepo(&trusting(&[&server]))?;
        until_read(&world, "proxy", &commit)?;
        assert_eq!(proxy.tunnels() > 0, is_proxied);
    }
    Ok(())
}

#[test]
fn ssh_checks_the_host_and_then_shows_the_key() -> Result<()> {
    let mut world = World::new("ssh", &[])?;
    let server = SshServer::start(world.lab)?;
    let put = |key, known_hosts: &str| {
        let data = json!({"ssh-privatekey": server.private_key(key)?, "known_hosts": known_hosts});
        secret(shared_lab(), "ssh", "gitcredential", "kubernetes.io/ssh-auth", data)
    };
    world.repo.url = server.url(&world.repo);
    world.gitrepo("")?;
    until_refused(&world, "it needs an SSH key")?;
    let known = server.known_as("host-ed25519")?;
    for (key, known_hosts, words) in [
        ("ed25519", "", format!("ssh-keyscan -p {} 127.0.0.1", server.port).as_str()),
        ("ed25519", &server.known_as("stranger")?, "differs from known_hosts"),
        ("stranger", &known, "it refuses the SSH key"),
        ("locked", &known, "`passphrase`"),
    ] {
        put(key, known_hosts)?;
        until_refused(&world, words)?;
    }

    let unlock = |passphrase: &str| {
        let data =
            json!({"ssh-privatekey": server.private_key("locked")?, "known_hosts": known, "passphrase": passphrase});
        secret(shared_lab(), "ssh", "gitcredential", "kubernetes.io/ssh-auth", data)
    };
    unlock("wrong")?;
    until_refused(&world, "and its passphrase")?;
    unlock("passphrase\n")?;
    until_read(&world, "ssh", &world.push_bundle("", &[&config_map("v", "locked")])?)?;

    add_ballast(&world.repo)?;
    // The server has three keys, and whichever is listed will do.
    for (key, host_key) in [("ed25519", "host-ed25519"), ("rsa", "host-rsa")] {
        put(key, &server.known_as(host_key)?)?;
        until_read(&world, "ssh", &world.push_bundle("", &[&config_map("v", key)])?)?;
    }
    let metadata = json!({"name": "known-hosts", "namespace": "tidegate-system"});
    let data = json!({"known_hosts": server.known_as("host-ecdsa")?});
    world
        .lab
        .hub
        .apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}).to_string())?;
    put("ed25519", "")?;
    until_read(&world, "ssh", &world.push_bundle("", &[&config_map("v", "shared")])?)?;

    world.repo.url += "-absent";
    world.gitrepo("")?;
    until_refused(&world, "does not appear to be a git repository").map(drop)
}

#[test]
fn submodules_are_folders_and_a_lost_one_fails_only_its_own() -> Result<()> {
    let mut world = World::new("modules", &["a"])?;
    let server = HttpsServer::start(world.lab, Certificate::Issued, "me:hunter2")?;
    let other = HttpsServer::start(world.lab, Certificate::Issued, "")?;
    secret(world.lab, "modules", "gitcredential", BASIC, json!({"username": "me", "password": "hunter2"}))?;
    let (middle, inner) = (world.lab.git.create("modules-middle")?, world.lab.git.create("modules-inner")?);
    inner.write("a.yaml", &config_map("inner", "1"))?;
    let pinned = inner.push("Pinned")?;
    inner.write("a.yaml", &config_map("inner", "later"))?;
    inner.push("Later")?;
    add_submodule(&middle, "app/inner", &other.url("modules-inner"), &pinned)?;
    middle.write("app/fleet.yaml", "")?;
    add_submodule(&world.repo, "middle", "../modules-middle.git", &middle.push("Nest")?)?;
    let commit = world.push(&[("beside/fleet.yaml", ""), ("beside/a.yaml", &config_map("beside", "1"))])?;
    world.repo.url = server.url("modules");
    world.gitrepo(&format!("{EVERYWHERE}, targetNamespace: modules, {}", trusting(&[&server, &other])))?;
    world.until_commit(&commit, "Ready", "")?;
    assert_eq!((world.values("inner")?.as_str(), other.logins_seen()), ("1", 0));

    let whole = world.get("bundles", "modules-middle-app")?;
    for (lost, value, words) in
        [(&middle, "2", "middle: cannot fetch"), (&inner, "3", "middle/app/inner: cannot fetch")]
    {
        let away = lost.bare.with_extension("away");
        fs::rename(&lost.bare, &away)?;
        let commit = world.push(&[("beside/a.yaml", &config_map("beside", value))])?;
        world.until_commit(&commit, "Stalled", words)?;
        world.until_values("beside", value)?;
        let bundle = world.get("bundles", "modules-middle-app")?;
        assert!(bundle["metadata"]["deletionTimestamp"].is_null() && bundle["spec"] == whole["spec"]);
        fs::rename(&away, &lost.bare)?;
        world.until_commit(&commit, "Ready", "")?;
    }

    add_submodule(&world.repo, "local", &inner.bare.to_string_lossy(), &pinned)?;
    world.until_commit(&world.push(&[])?, "Stalled", "its URL is a local path").map(drop)
}

#[test]
fn a_folder_is_downloaded_at_a_branch_a_tag_or_a_commit() -> Result<()> {
    let repo = shared_lab().git.create("download")?;
    repo.write("chart/templates/a", "a")?;
    std::os::unix::fs::symlink("../version", repo.folder.join("chart/version"))?;
    let push = |version| repo.write("version", version).and_then(|()| repo.push("Change"));
    let first = push("1")?;
    push("2")?;
    repo.git(&["push", "origin", "HEAD:refs/tags/v2"])?;
    push("3")?;
    let files = |url: &str, reference: &str, folder: &str| {
        git::files(url, reference, folder, &Auth::default(), &Reach::default())
    };
    for (reference, want) in [("", "3"), ("main", "3"), ("v2", "2"), (&first, "1"), (&first[..8], "1")] {
        let want = [("templates/a".into(), "a".into()), ("version".into(), want.into())];
        assert_eq!(files(&repo.url, reference, "chart/")?, want.into(), "{reference}");
    }
    assert_eq!(files(&repo.url, "", "")?.len(), 3);
    let local = repo.bare.to_string_lossy();
    for (url, reference, folder, words) in [
        (&*repo.url, "v9", "", "no branch, tag or commit"),
        (&repo.url, "", "absent", "does not exist"),
        (&repo.url, "", "../..", "leads out"),
        (&local, "", "", "not on a server"),
        (&format!("file://{local}"), "", "", "not on a server"),
    ] {
        assert!(format!("{:#}", files(url, reference, folder).unwrap_err()).contains(words), "{words}");
    }
    Ok(())
}
