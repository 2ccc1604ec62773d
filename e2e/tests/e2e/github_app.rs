//! A GitHub App as a GitRepo's credentials.

use std::time::Duration;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::MutexGuard;
use serde_json::json;
use tidegate_e2e::git_https::HttpsServer;
use tidegate_e2e::github::{APP_ID, App, INSTALLATION_ID};
use tidegate_e2e::keys::Keys;
use tidegate_e2e::{Certificate, eventually};

use crate::private_git::{secret, until_read};
use crate::world::*;

#[test]
fn each_repository_gets_a_narrow_token_that_is_kept_and_renewed() -> Result<()> {
    let world = World::new("octocat", &[])?;
    let keys = Keys::new()?;
    for name in ["app", "other"] {
        keys.ssh(name, "rsa -b 2048 -m PEM")?;
    }
    let server = HttpsServer::start(world.lab, Certificate::Issued, "")?;
    *server.app.lock() = Some(App::new(&keys.read("app")?, &["octocat", "octocat-lib"])?);
    let app = || MutexGuard::map(server.app.lock(), |app| app.as_mut().unwrap());
    let store = |installation: &str, key: &str| {
        let data = json!({"github_app_id": format!("{APP_ID}\n"), "github_app_installation_id": installation, "github_app_private_key": key});
        secret(world.lab, "octocat", "app", "Opaque", data)
    };
    let refused = |words: &str| world.until("gitrepos", "octocat", "Stalled", words);
    let until_polled = |times: usize| {
        let wanted = server.logins_seen() + times;
        eventually(|| {
            ensure!(server.logins_seen() >= wanted);
            Ok(())
        })
    };

    let library = world.lab.git.create("octocat-lib")?;
    library.write("a.yaml", &config_map("a", "1"))?;
    let pinned = library.push("Library")?;
    world.repo.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{pinned},lib")])?;
    std::fs::create_dir(world.repo.folder.join("lib"))?;
    let commit = world.push(&[(".gitmodules", "[submodule \"lib\"]\npath = lib\nurl = ../octocat-lib.git")])?;
    let trust = BASE64_STANDARD.encode(&server.authority);
    let spec =
        format!("repo: '{}', caBundle: {trust}, clientSecretName: app, pollingInterval: 200ms", server.url("octocat"));
    store("", &keys.read("app")?)?;
    world.put("GitRepo", "octocat", &format!("spec: {{{spec}}}"))?;
    refused("no github_app_installation_id")?;
    store(INSTALLATION_ID, &keys.read("other")?)?;
    refused("a wrong signature")?;

    keys.ssh_keygen("-p -m PKCS8 -f app -N  -P ")?;
    store(INSTALLATION_ID, &keys.read("app")?.replace('\n', "\r\n"))?;
    until_read(&world, "octocat", &commit)?;
    world.until("gitrepos", "octocat", "NoTargets", "")?;
    until_polled(5)?;
    assert_eq!(app().minted, 2);

    // All tokens are revoked, and the next ones are short-lived.
    app().lifetime = Duration::from_secs(8);
    app().tokens.clear();
    eventually(|| {
        ensure!(app().minted >= 4);
        Ok(())
    })?;
    until_read(&world, "octocat", &world.push(&[("b.yaml", &config_map("b", "1"))])?)?;
    assert_eq!(app().late_requests, 0);

    app().repositories.clear();
    app().tokens.clear();
    assert!(!refused("install it on this repository")?.to_string().contains("sesame"));
    Ok(())
}
