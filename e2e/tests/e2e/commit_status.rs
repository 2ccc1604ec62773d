//! Commit statuses on a real Gitea and on the other hosts' stand-ins, and alerts in a real Alertmanager.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tidegate_e2e::gitea::{Gitea, OWNER};
use tidegate_e2e::receivers::{Provider, Receiver};
use tidegate_e2e::{Lab, eventually, free_port, http_get, require};
use tidegate_model::base::object::{items, text};

use crate::gates::canary;
use crate::notifying::{notifier, until_reason};
use crate::private_git::secret;
use crate::stages::release;
use crate::world::*;

#[test]
fn a_push_to_gitea_starts_the_rollout_and_gets_a_status_for_each_stage() -> Result<()> {
    let (lab, hooks, alerts) = (Lab::start(&["a"])?, free_port()?, free_port()?);
    let listen = format!("--webhook-listen=127.0.0.1:{hooks}");
    let flags = [&listen, "--dashboard-url=https://fleet.example.com/", "--allow-host=127.0.0.1"];
    let _controller = lab.controller_with(&flags, &[])?;
    let gitea = Gitea::start(&lab)?;
    let _alertmanager = lab.alertmanager(alerts)?;

    let world = World::in_lab(&lab, "forge", &["a"])?;
    gitea.api("user/repos", Some(json!({"name": "fleet", "default_branch": "main"})))?;
    let hook = json!({"url": format!("http://127.0.0.1:{hooks}/"), "content_type": "json", "secret": "key"});
    gitea.api(
        &format!("repos/{OWNER}/fleet/hooks"),
        Some(json!({"type": "gitea", "active": true, "events": ["push"], "config": hook})),
    )?;
    secret(&lab, "forge", "push", "Opaque", json!({"gogs": "key"}))?;
    notifier(&world, "gitea", "type: gitea", json!({"address": gitea.url(), "token": gitea.token}))?;
    notifier(
        &world,
        "alerts",
        "type: alertmanager, events: [RolloutFailed, SourceFailed]",
        json!({"address": format!("http://127.0.0.1:{alerts}")}),
    )?;
    notifier(&world, "unlisted", "type: webhook", json!({"address": "http://127.0.0.2:9"}))?;
    assert!(message(&until_reason(&world, "unlisted", "InvalidSecret")?, "Ready").contains("--allow-host"));
    world.repo.git(&["remote", "set-url", "origin", &gitea.push_url("fleet")])?;
    let first = release(&world, "1")?;
    let stages = "[{name: dev, clusterName: a}, {name: prod, clusterName: b, requireApproval: true}]";
    let source = format!("repo: '{}/{OWNER}/fleet.git', disablePolling: true, webhookSecret: push", gitea.url());
    world.put("GitRepo", "forge", &format!("spec: {{{source}, {EVERYWHERE}, stages: {stages}}}"))?;

    // Gitea keeps each status that is posted. A quick rollout may have passed before it was seen as pending.
    let until_states = |commit: &str, stage: &str, want: &str| {
        eventually(|| {
            let all = gitea.api(&format!("repos/{OWNER}/fleet/statuses/{commit}?sort=oldest"), None)?;
            let own = items(&all, "").iter().filter(|it| it["context"] == format!("tidegate/forge/forge/{stage}"));
            let mut own: Vec<&Value> = own.collect();
            own.sort_by_key(|status| status["id"].as_i64());
            let states = Vec::from_iter(own.iter().map(|status| text(status, "/status"))).join(" ");
            ensure!(states == want || states == format!("pending {want}"), "{stage} has {states}, not {want}");
            Ok(own[own.len() - 1].clone())
        })
    };
    let until_alerts = |want: &[&str]| {
        eventually(|| {
            let all: Value = serde_json::from_str(&http_get(alerts, "localhost", "/api/v2/alerts")?.1)?;
            ensure!(items(&all, "").iter().map(|it| text(it, "/labels/alertname")).eq(want.iter().copied()), "{all}");
            Ok(all)
        })
    };
    let status = until_states(&first, "dev", "success")?;
    assert_eq!(status["target_url"], "https://fleet.example.com/#/gitrepos/forge/forge");
    until_states(&first, "prod", "pending")?;

    let bad = world.push(&[("one/job.yaml", &job("migrate", "failing", ""))])?;
    assert!(text(&until_states(&bad, "dev", "failure")?, "/description").contains("forge-one"));
    assert_eq!(until_alerts(&["TidegateRolloutFailed"])?[0]["labels"]["commit"], bad.as_str());
    std::fs::remove_file(world.repo.folder.join("one/job.yaml"))?;
    let mended = release(&world, "2")?;
    until_states(&mended, "dev", "success")?;
    until_states(&first, "prod", "warning")?;
    until_alerts(&[])?;
    world.says("notify test gitea", 0, &[]);

    let unreadable = world.push(&[("one/fleet.yaml", "targets: [")])?;
    until_states(&unreadable, "dev", "failure")?;
    world.kubectl("delete gitrepo forge --wait=false")?;
    until_states(&mended, "prod", "warning").map(drop)
}

#[test]
fn each_host_gets_what_its_documentation_asks_for_and_no_commit_stays_pending() -> Result<()> {
    let world = World::new("hosted", &["a", "b"])?;
    let mut hosts = Vec::new();
    for (provider, type_, path, states) in [
        (Provider::GitHub, "github", "shop/fleet", "pending error success failure"),
        (Provider::GitLab, "gitlab", "shop/east/fleet", "running canceled success failed"),
        (Provider::BitbucketCloud, "bitbucket", "shop/fleet", "INPROGRESS STOPPED SUCCESSFUL FAILED"),
        (Provider::BitbucketDataCenter, "bitbucket", "scm/shop/fleet.git", "INPROGRESS CANCELLED SUCCESSFUL FAILED"),
        (Provider::AzureDevOps, "azuredevops", "org/shop/_git/fleet", "pending notApplicable succeeded failed"),
    ] {
        let (receiver, name) = (Receiver::start(provider)?, format!("{provider:?}").to_lowercase());
        notifier(&world, &name, &format!("type: {type_}"), json!({"address": format!("{}/{path}", receiver.url)}))?;
        hosts.push((receiver, Vec::from_iter(states.split(' '))));
    }
    // Each digit is the index of a state.
    let until_all = |commit: &str, want: &[&str]| {
        hosts.iter().try_for_each(|(receiver, names)| {
            eventually(|| {
                receiver.bodies()?;
                let state = receiver.state();
                let own = state.accepted.iter().filter(|call| call.target.contains(commit));
                let found: String = own
                    .flat_map(|call| names.iter().position(|name| call.body["state"] == *name))
                    .map(|it| it.to_string())
                    .collect();
                require(want.contains(&found.as_str()), format!("{names:?} has {found}, not {want:?}"))
            })
        })
    };
    let gated = canary("approval: true", "");
    let first = world.push_bundle(&gated, &[&config_map("v", "1")])?;
    world.gitrepo(EVERYWHERE)?;
    until_all(&first, &["0"])?;
    world.says("notify test gitlab", 0, &[]);
    let second = world.push_bundle(&gated, &[&config_map("v", "2")])?;
    until_all(&first, &["01"])?;
    until_all(&second, &["0"])?;
    world.until_values("v", "2-")?;
    world.says("approve hosted", 0, &[]);
    until_all(&second, &["02"])?;
    let long = "🔥".repeat(200);
    let unrendered = world.push_bundle(&format!("{gated}\nkustomize: {{dir: '{long}'}}"), &[&config_map("v", "3")])?;
    until_all(&unrendered, &["3", "03"])?;
    until_all(&second, &["02"])
}
