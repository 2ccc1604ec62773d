//! A git host's call makes a GitRepo poll.

use anyhow::{Result, ensure};
use serde_json::json;
use tidegate_e2e::{Lab, announce, eventually, free_port, http};

use crate::private_git::{secret, until_read};
use crate::world::*;

#[test]
fn a_webhook_wakes_the_gitrepos_whose_secret_signed_it() -> Result<()> {
    let (lab, port) = (Lab::start(&[])?, free_port()?);
    let _controller = lab.controller_with(&["--webhook-listen", &format!("127.0.0.1:{port}")], &[])?;
    let world = World::in_lab(&lab, "hooks", &[])?;
    let start = "POST / HTTP/1.1\r\nHost: hub\r\nX-GitHub-Event: push\r\n";
    let announce = |url: &str, commit: &str, key: &str| announce(port, url, commit, key);
    let (url, first) = (&world.repo.url, world.push_bundle("", &[&config_map("v", "1")])?);
    for (name, webhook_secret) in [("broken", "absent"), ("own", "own"), ("shared", "")] {
        let spec = format!("spec: {{repo: '{url}', disablePolling: true, webhookSecret: '{webhook_secret}'}}");
        world.put("GitRepo", name, &spec)?;
        until_read(&world, name, &first)?;
    }

    let second = world.push_bundle("", &[&config_map("v", "2")])?;
    assert_eq!(announce(url, &second, "")?.0, 401);
    secret(&lab, "hooks", "own", "Opaque", json!({"github": "own key"}))?;
    secret(&lab, "tidegate-system", "gitjob-webhook", "Opaque", json!({"github": "shared key"}))?;
    let refusal = announce(url, &second, "wrong")?;
    assert_eq!((refusal.0, &refusal), (401, &announce(&format!("{url}-unknown"), &second, "wrong")?));
    until_read(&world, "own", &first)?;
    assert_eq!(announce(url, &second, "own key")?.0, 200);
    until_read(&world, "own", &second)?;
    until_read(&world, "shared", &first)?;

    // The commit is announced before the server has it.
    world.repo.git(&["commit", "--allow-empty", "--message", "Late"])?;
    let late = world.repo.git(&["rev-parse", "HEAD"])?;
    assert_eq!(announce(url, &late, "shared key")?.0, 200);
    until_read(&world, "shared", &second)?;
    world.repo.git(&["push"])?;
    until_read(&world, "shared", &late)?;
    until_read(&world, "broken", &first)?;
    assert_eq!(world.get("gitrepos", "shared")?["metadata"]["generation"], 1);

    assert_eq!(http(port, &format!("{start}Content-Length: {}\r\n\r\n", (25 << 20) + 1))?.0, 413);
    assert_eq!(http(port, "GET / HTTP/1.1\r\nHost: hub\r\n\r\n")?.0, 200);
    assert_eq!(http(port, "PUT / HTTP/1.1\r\nHost: hub\r\n\r\n")?.0, 405);

    // A group's webhook is also called for the projects that no GitRepo follows.
    world.put("GitRepo", "own", "spec: {repo: 'https://127.0.0.1:1/group/a', webhookSecret: own}")?;
    eventually(|| {
        ensure!(announce("https://127.0.0.1:1/group/b", &late, "own key")?.0 == 200);
        Ok(())
    })?;
    assert_eq!(announce("https://127.0.0.1:1/other/b", &late, "own key")?.0, 401);
    Ok(())
}
