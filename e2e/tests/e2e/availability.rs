//! Leaders, standbys and shards.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tidegate_e2e::{Lab, Link, Process, Relay, eventually, free_port, http, http_get, run};

use crate::world::*;

const ELECT: [&str; 3] = ["--leader-elect", "--lease-duration=24s", "--log-format=json"];

fn until_answer(port: u16, path: &str, words: &str) -> Result<()> {
    eventually(|| {
        let answer = http_get(port, "localhost", path).map(|(status, body)| format!("{status} {body}"))?;
        answer.contains(words).then_some(()).context(answer)
    })
}

/// When each line with these words was logged. The log is JSON.
fn times(process: &Process, words: &str) -> Vec<String> {
    let lines: Vec<Value> = process.whole_log().lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let found = lines.iter().filter(|line| line["message"].as_str().unwrap().starts_with(words));
    found.map(|line| line["timestamp"].as_str().unwrap().into()).collect()
}

/// Cuts the leader off in silence. It must have ended before its rival leads, which then ends cleanly on SIGTERM.
fn fails_over(
    relay: &Relay,
    leader: &mut Process,
    rival: &mut Process,
    while_led: impl Fn() -> Result<()>,
) -> Result<()> {
    relay.set(Link::Silent);
    eventually(|| (times(rival, "leading").len() == 2).then_some(()).context("the rival does not lead"))?;
    assert_eq!(leader.outcome(), Some(false));
    assert!(times(leader, "cannot renew the Lease")[0] < times(rival, "leading")[1]);
    relay.set(Link::Down);
    while_led()?;
    run(Command::new("sh").args(["-c", "kill -TERM $0", &rival.id().to_string()]), "")?;
    assert!(eventually(|| rival.outcome().context("it runs"))?);
    Ok(())
}

#[test]
fn a_controller_that_is_cut_off_stops_before_its_rival_starts() -> Result<()> {
    let lab = Lab::start(&["a"])?;
    let (relay, kubeconfig) = (Relay::to(&lab.hub)?, lab.folder().join("cut.kubeconfig"));
    relay.reroute(&lab.controller_kubeconfig(), &kubeconfig)?;
    let [probes, metrics, webhooks] = [free_port()?, free_port()?, free_port()?];
    let ports = [("probe", probes), ("metrics", metrics), ("webhook", webhooks)]
        .map(|(name, port)| format!("--{name}-listen=127.0.0.1:{port}"));
    let mut leader = lab.controller_with(&ELECT, &[("KUBECONFIG", kubeconfig.to_str().unwrap())])?;
    let world = World::in_lab(&lab, "leaders", &["a"])?;
    let mut rival = lab.controller_with(
        &[&ELECT[..], &ports.each_ref().map(String::as_str), &["--no-local-repositories"]].concat(),
        &[],
    )?;
    until_answer(probes, "/readyz", "200 ")?;
    until_answer(probes, "/healthz", "200 ")?;
    until_answer(metrics, "/metrics", "tidegate_leading 0")?;

    // The standby passes a webhook on.
    world.kubectl("create secret generic hook --from-literal=gitlab=word")?;
    let commit = world.push_bundle("", &[&config_map("v", "1")])?;
    world.gitrepo(&format!("{EVERYWHERE}, disablePolling: true, webhookSecret: hook"))?;
    world.settle(commit)?;
    let commit = world.push_bundle("", &[&config_map("v", "2")])?;
    let body = serde_json::json!({"ref": "refs/heads/main", "after": commit, "checkout_sha": commit, "project": {"git_http_url": world.repo.url, "default_branch": "main"}}).to_string();
    let headers = format!("X-Gitlab-Event: Push Hook\r\nX-Gitlab-Token: word\r\nContent-Length: {}", body.len());
    assert_eq!(http(webhooks, &format!("POST / HTTP/1.0\r\n{headers}\r\n\r\n{body}"))?.0, 200);
    world.settle(commit)?;

    fails_over(&relay, &mut leader, &mut rival, || {
        world.gitrepo(EVERYWHERE)?;
        world.deploy("", &[&config_map("v", "3")])?;
        world.put("GitRepo", "local", &format!("spec: {{repo: '{}'}}", world.repo.folder.display()))?;
        world.until("gitrepos", "local", "Stalled", "is a path on the hub")?;
        until_answer(metrics, "/metrics", "tidegate_leading 1")
    })?;
    let lease = lab.hub.get("/apis/coordination.k8s.io/v1/namespaces/tidegate-system/leases/tidegate-controller")?;
    assert!(lease["spec"]["holderIdentity"].is_null(), "{lease}");
    Ok(())
}

#[test]
fn an_agent_that_is_cut_off_stops_before_its_rival_starts() -> Result<()> {
    let world = World::new("deputy", &[])?;
    let (member, bootstrap) = (world.member("a"), world.lab.add_cluster("deputy", "a", &[])?);
    let (relay, kubeconfig) = (Relay::to(member)?, world.lab.folder().join("deputy.kubeconfig"));
    relay.reroute(&member.kubeconfig, &kubeconfig)?;
    let start = |flag: String| {
        world.lab.agent(member, &bootstrap, &[&ELECT[..], &["--system-namespace=deputy-agent", &flag]].concat())
    };
    let mut leader = start(format!("--kubeconfig={}", kubeconfig.display()))?;
    world.deploy("", &[&config_map("v", "1")])?;
    let probes = free_port()?;
    let mut rival = start(format!("--probe-listen=127.0.0.1:{probes}"))?;
    until_answer(probes, "/readyz", "200 ")?;
    fails_over(&relay, &mut leader, &mut rival, || world.deploy("", &[&config_map("v", "2")]).map(drop))
}

#[test]
fn an_agent_follows_a_hub_that_has_moved() -> Result<()> {
    let mut world = World::new("removed", &[])?;
    let (relay, bootstrap) = (Relay::to(&world.lab.hub)?, world.lab.add_cluster("removed", "a", &[])?);
    relay.reroute(&bootstrap, &bootstrap)?;
    world.start_agent("a")?;
    world.deploy("", &[&config_map("v", "1")])?;
    drop(relay);
    world.lab.add_cluster("removed", "a", &[])?;
    world.start_agent("a")?;
    world.deploy("", &[&config_map("v", "2")]).map(drop)
}

#[test]
fn a_shard_looks_after_its_own_and_every_status_counts_them_all() -> Result<()> {
    let world = World::new("sharded", &["a"])?;
    let second = world.lab.git.create("sharded-second")?;
    second.write("fleet.yaml", "namespace: sharded")?;
    second.write("a.yaml", &config_map("theirs", "1"))?;
    second.push("Add")?;
    world.lab.hub.apply(&format!(
        "---\n{{apiVersion: fleet.cattle.io/v1alpha1, kind: GitRepo, spec: {{repo: '{}', pollingInterval: 500ms, {EVERYWHERE}}},
          metadata: {{name: second, namespace: sharded, labels: {{fleet.cattle.io/shard-ref: east}}}}}}",
        second.url
    ))?;
    let commit = world.push_bundle("dependsOn: [{name: second}]", &[&config_map("v", "1")])?;
    world.gitrepo(EVERYWHERE)?;
    world.until_commit(&commit, "Pending", "waiting for the dependency second")?;
    assert!(world.get("gitrepos", "second")?["status"].is_null());

    let shard = world.lab.controller_with(&["--shard=east", "--leader-elect"], &[])?;
    world.settle(commit)?;
    assert_eq!(world.until("clusters", "a", "Ready", "")?["status"]["display"]["readyBundles"], "2/2");
    second.write("a.yaml", "a: 1\n b: 2")?;
    second.push("Break")?;
    world.until("clusters", "a", "ErrApplied", "a.yaml:2: invalid YAML")?;
    world.kubectl("delete gitrepo second --timeout=60s")?;
    world.until_values("theirs", "-")?;
    eventually(|| {
        ensure!(world.get("clusters", "a")?["status"]["summary"] == serde_json::json!({"ready": 1, "desiredReady": 1}));
        Ok(())
    })?;
    drop(shard);
    Ok(())
}
