//! Notifiers send one message for one thing that happened, and lose none.

use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use tidegate_e2e::receivers::{Provider, Receiver, TOKEN};
use tidegate_e2e::{Lab, eventually, free_port, http_get, require, within};
use tidegate_model::base::names;
use tidegate_model::base::object::{items, text};

use crate::gates::canary;
use crate::private_git::secret;
use crate::stages::{ENVIRONMENTS, release, stages, start};
use crate::world::*;

const HOSTILE: &str = "<!channel> @here <at>all</at> [pay](https://user:hunter2@evil.test) 🔥";

fn path(world: &World, name: &str) -> String {
    format!("/apis/tidegate.io/v1alpha1/namespaces/{}/notifiers/{name}", world.name)
}

/// Makes a Notifier and its Secret, which has the stand-ins' token unless `keys` names another.
pub fn notifier(world: &World, name: &str, spec: &str, mut keys: Value) -> Result<()> {
    keys["token"] = format!("{}\r\n", keys["token"].as_str().unwrap_or(TOKEN)).into();
    secret(world.lab, world.name, name, "Opaque", keys)?;
    let head = format!("apiVersion: tidegate.io/v1alpha1, kind: Notifier, metadata: {{name: {name}}}");
    world.lab.hub.apply_at(&path(world, name), &format!("---\n{{{head}, spec: {{secretName: {name}, {spec}}}}}"))
}

pub fn webhook(world: &World, spec: &str) -> Result<Receiver> {
    let receiver = Receiver::start(Provider::Webhook)?;
    notifier(world, "hook", &format!("type: webhook, {spec}"), json!({"address": receiver.url}))?;
    until_reason(world, "hook", "")?;
    Ok(receiver)
}

/// An empty reason is that of a Notifier that is Ready.
pub fn until_reason(world: &World, name: &str, reason: &str) -> Result<Value> {
    eventually(|| {
        let notifier = world.lab.hub.get(&path(world, name))?;
        let ready = condition(&notifier, "Ready");
        ensure!(!ready.is_null() && text(ready, "/reason") == reason, "{}", notifier["status"]);
        Ok(notifier)
    })
}

fn events(receiver: &Receiver, event: &str) -> Result<Vec<Value>> {
    Ok(receiver.bodies()?.into_iter().filter(|body| body["type"] == format!("io.tidegate.{event}")).collect())
}

/// The data of the first such event that is about this commit.
pub fn until_event(receiver: &Receiver, event: &str, commit: &str) -> Result<Value> {
    eventually(|| {
        let found = events(receiver, event)?.into_iter().find(|body| body["data"]["commit"] == commit);
        found
            .map(|body| body["data"].clone())
            .ok_or_else(|| anyhow::anyhow!("no {event} of {commit} in {:#?}", told(receiver)))
    })
}

fn told(receiver: &Receiver) -> Vec<String> {
    let line = |call: &tidegate_e2e::receivers::Call| format!("{} {}", call.body["type"], call.body["data"]["message"]);
    receiver.state().accepted.iter().map(line).collect()
}

/// Stands in for the agent of a cluster. It is offline once `seconds` have passed.
fn heartbeat(world: &World, cluster: &str, seconds: u32) -> Result<()> {
    let lease = format!(
        "/apis/coordination.k8s.io/v1/namespaces/{}/leases/agent",
        names::cluster_namespace(world.name, cluster)
    );
    let spec = json!({"holderIdentity": "lab", "leaseDurationSeconds": seconds, "renewTime": format!("{:.6}", Timestamp::now())});
    within(Duration::from_secs(300), || world.lab.hub.merge_at(&lease, &json!({"spec": spec})))
}

#[test]
fn a_bad_commit_in_five_bundles_on_200_clusters_is_told_once_even_through_an_outage_and_a_crash() -> Result<()> {
    let (lab, metrics) = (Lab::start(&["a"])?, free_port()?);
    let mut controller = lab.controller_with(&["--metrics-listen", &format!("127.0.0.1:{metrics}")], &[])?;
    let world = World::in_lab(&lab, "loud", &["a"])?;
    let others: Vec<String> = (1..200).map(|index| format!("edge-{index}")).collect();
    others.iter().try_for_each(|name| world.put("Cluster", name, "spec: {}"))?;
    others.iter().try_for_each(|name| heartbeat(&world, name, 3_600))?;
    let receiver = webhook(&world, "events: [RolloutFailed, ApprovalNeeded]")?;
    receiver.state().outage = Some((503, None));
    let push = |image: &str| {
        let partitions = "[{name: canary, clusterName: a, gate: {approval: true}}, {name: rest, clusterSelector: {}}]";
        for name in ["b1", "b2", "b3", "b4", "b5"] {
            let settings = format!("defaultNamespace: loud\nrolloutStrategy: {{partitions: {partitions}}}");
            world.repo.write(&format!("{name}/fleet.yaml"), &settings)?;
            world.repo.write(&format!("{name}/job.yaml"), &job(&format!("{name}-{image}"), image, ""))?;
        }
        world.push(&[])
    };
    let bad = push("failing")?;
    world.gitrepo(EVERYWHERE)?;

    let id = until_reason(&world, "hook", "ReceiverFailed")?["status"]["queue"][0]["id"].clone();
    eventually(|| {
        let served = http_get(metrics, "localhost", "/metrics")?.1;
        require(served.contains(r#"tidegate_notifier_failing{name="hook",namespace="loud"} 1"#), &served)
    })?;
    controller.kill();
    receiver.state().outage = None;
    controller.restart()?;
    let data = until_event(&receiver, "RolloutFailed", &bad)?;
    assert_eq!(json!([data["gitRepo"], data["clusters"], data["totalClusters"]]), json!(["loud", ["a"], 200]));
    assert!(
        ["at canary", "1 of 200", "retry loud"].iter().all(|words| text(&data, "/message").contains(words)),
        "{data}"
    );
    assert_eq!([&receiver.bodies()?[0]["id"], &receiver.state().turned_away[0].body["id"]], [&id, &id]);

    // The queue is in order, so no other message of the bad commit comes after this one.
    until_event(&receiver, "ApprovalNeeded", &push("working")?)?;
    let failures = events(&receiver, "RolloutFailed")?;
    assert!(failures.len() <= 2, "{:#?}", told(&receiver));
    Ok(())
}

#[test]
fn a_rollout_is_told_from_its_start_to_its_recovery_and_text_stays_text() -> Result<()> {
    let world = World::new("narrated", &["a", "b"])?;
    let settings = canary("approval: true", "onFailure: Rollback");
    world.deploy("", &[&config_map("v", "0")])?;
    let [slack, teams] = [Provider::Slack, Provider::Teams].map(|provider| Receiver::start(provider).unwrap());
    let address = format!("{}/api/chat.postMessage", slack.url);
    notifier(
        &world,
        "slack",
        "type: slack, events: [RolloutFailed, RolledBack]",
        json!({"address": address, "channel": "ops"}),
    )?;
    notifier(&world, "teams", "type: teams, events: [RolloutFailed]", json!({"address": teams.url}))?;
    let receiver = webhook(&world, "")?;

    world.repo.write("fleet.yaml", &format!("defaultNamespace: narrated\n{settings}"))?;
    world.repo.write("job.yaml", &job("migrate", "failing", ""))?;
    let bad = world.repo.push(HOSTILE)?;
    let failed = until_event(&receiver, "RolloutFailed", &bad)?;
    assert_eq!(json!([failed["bundles"], failed["clusters"]]), json!([["narrated"], ["a"]]));
    until_event(&receiver, "RolledBack", &bad)?;
    for (chat, count) in [(&slack, 2), (&teams, 1)] {
        let sent = eventually(|| {
            let all = json!(chat.bodies()?);
            ensure!(items(&all, "").len() == count, "{all}");
            Ok(all)
        })?
        .to_string();
        assert!(sent.contains("!channel") && sent.contains(&bad[..12]), "{sent}");
        assert!(!["<", "@here", "](", "://", "hunter2"].iter().any(|part| sent.contains(part)), "{sent}");
    }

    std::fs::remove_file(world.repo.folder.join("job.yaml"))?;
    let good = world.push_bundle(&settings, &[&config_map("v", "1")])?;
    let asked = until_event(&receiver, "ApprovalNeeded", &good)?;
    world.says(text(&asked, "/command").trim_start_matches("tidegate -n narrated "), 0, &[]);
    until_event(&receiver, "Recovered", &good)?;
    world.on("b", "delete configmap v")?;
    assert_eq!(until_event(&receiver, "Drifted", &good)?["clusters"], json!(["b"]));
    let broken = world.push(&[("fleet.yaml", "targets: [")])?;
    until_event(&receiver, "SourceFailed", &broken)?;

    let mut all: Vec<String> =
        receiver.bodies()?.iter().map(|body| text(body, "/type").replace("io.tidegate.", "")).collect();
    all.sort();
    let want = "ApprovalNeeded Audit Drifted Recovered RolledBack RolloutFailed RolloutStarted RolloutStarted RolloutSucceeded SourceFailed";
    assert_eq!(all.join(" "), want, "{:#?}", told(&receiver));
    assert!(!json!(receiver.bodies()?).to_string().contains("hunter2"));
    Ok(())
}

#[test]
fn each_stage_is_told_of_and_so_is_a_removal_that_waits() -> Result<()> {
    let world = World::new("heralded", &ENVIRONMENTS[..2])?;
    let first = start(&world, &stages("requireApproval: true", ""))?;
    let receiver = webhook(&world, "")?;
    world.repo.write("three/fleet.yaml", "defaultNamespace: heralded")?;
    world.repo.write("three/map.yaml", &config_map("three", "1"))?;
    let second = release(&world, "2")?;
    assert_eq!(until_event(&receiver, "RolloutSucceeded", &second)?["stage"], "dev");
    let asked = until_event(&receiver, "ApprovalNeeded", &second)?;
    world.says(text(&asked, "/command").trim_start_matches("tidegate -n heralded "), 0, &[]);

    let bad = world.push(&[("two/job.yaml", &job("migrate", "failing", ""))])?;
    let failed = until_event(&receiver, "RolloutFailed", &bad)?;
    assert_eq!(
        json!([failed["stage"], failed["bundles"], failed["clusters"]]),
        json!(["dev", ["heralded-two"], ["a"]])
    );
    world.says(&format!("rollback heralded --gitrepo --stage dev --to {first}"), 0, &[]);
    until_event(&receiver, "RolledBack", &bad)?;
    assert_eq!(until_event(&receiver, "RemovalHeld", &bad)?["bundles"], json!(["heralded-three"]));
    assert_eq!(events(&receiver, "Recovered")?, Vec::<Value>::new());
    Ok(())
}

#[test]
fn an_outage_is_one_message_and_a_receiver_is_left_alone_when_it_asks() -> Result<()> {
    let world = World::new("darkened", &[])?;
    let beat = |seconds| ["e1", "e2", "e3"].into_iter().try_for_each(|name| heartbeat(&world, name, seconds));
    ["e1", "e2", "e3", "never"].into_iter().try_for_each(|name| world.put("Cluster", name, "spec: {}"))?;
    beat(3_600)?;
    let receiver = webhook(&world, "")?;
    world.says("notify test hook", 0, &[]);
    receiver.state().outage = Some((429, Some(3)));
    beat(6)?;
    until_reason(&world, "hook", "ReceiverFailed")?;
    receiver.state().outage = None;
    assert_eq!(until_event(&receiver, "ClusterOffline", "")?["clusters"], json!(["e1", "e2", "e3"]));
    {
        let state = receiver.state();
        assert!(state.accepted[1].at - state.turned_away[state.turned_away.len() - 1].at >= Duration::from_secs(3));
    }
    beat(3_600)?;
    assert_eq!(until_event(&receiver, "ClusterOnline", "")?["clusters"], json!(["e1", "e2", "e3"]));
    assert_eq!(told(&receiver).len(), 3, "{:#?}", told(&receiver));

    receiver.state().outage = Some((307, None));
    world.says("notify test hook", 1, &["redirect"]);
    notifier(&world, "hook", "type: github, events: [Drifted]", json!({"address": receiver.url}))?;
    until_reason(&world, "hook", "InvalidSpec")?;
    notifier(&world, "hook", "type: slack", json!({"address": "hooks.example.com/sesame"}))?;
    assert!(!until_reason(&world, "hook", "InvalidSecret")?.to_string().contains("sesame"));
    world.says("notify test hook", 1, &["address"]);
    Ok(())
}
