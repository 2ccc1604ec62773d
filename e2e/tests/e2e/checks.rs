//! The checks of gates: queries and calls, by the hub and by the agent.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tidegate_e2e::{endpoint, eventually, http_get};
use tidegate_model::base::object::text;

use crate::gates::{canary, outcomes};
use crate::slips::json_of;
use crate::stages::{release, until_both, until_stage};
use crate::world::*;

/// Waits until the first result that `why` shows for a bundle on a cluster has this outcome and these words.
fn until_result(world: &World, bundle_and_cluster: &str, outcome: &str, words: &str) -> Result<Value> {
    eventually(|| {
        let why = json_of(world, &format!("why {bundle_and_cluster}"))?;
        let result = &why["checks"][0];
        ensure!(result["outcome"] == outcome && text(result, "/message").contains(words), "{why}");
        Ok(why)
    })
}

#[test]
fn a_commit_with_ready_pods_and_many_errors_reaches_the_canary_only_and_is_rolled_back() -> Result<()> {
    let world = World::new("erring", &["a", "b"])?;
    // The application's errors depend on what the canary runs.
    let member = world.member("a");
    let application = endpoint("127.0.0.1", move |_, _| {
        let live = member.get("/api/v1/namespaces/erring/configmaps/v").unwrap_or_default();
        let ratio = match text(&live, "/data/value") {
            "2" => "0.4",
            "3" => "NaN",
            _ => "0.001",
        };
        (200, format!("errors{{cluster=\"a\",path=\"/\"}} 0\nerrors{{cluster=\"a\",path=\"/pay\"}} {ratio}\n"))
    })?;
    let target = json!({"job_name": "shop", "static_configs": [{"targets": [format!("127.0.0.1:{application}")]}]});
    let settings = json!({"global": {"scrape_interval": "1s"}, "scrape_configs": [target]});
    let (_prometheus, port) = world.lab.prometheus("erring-prometheus", &settings)?;
    let until_scraped = |value: &str| {
        eventually(|| {
            let answer = http_get(port, "localhost", "/api/v1/query?query=errors")?.1;
            ensure!(answer.contains(&format!("\"{value}\"]")), "{answer}");
            Ok(())
        })
    };
    let point_at = |port: u16| {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "prometheus"}, "stringData": {"address": format!("http://127.0.0.1:{port}\n")}});
        world.lab.hub.apply_at("/api/v1/namespaces/erring/secrets/prometheus", &secret.to_string())
    };
    let check = r#"{name: errors, interval: 1s, successCondition: result < 0.01,
        prometheus: {secretName: prometheus, query: 'errors{cluster="${ .ClusterName }"}'}}"#;
    let gated = canary(&format!("soak: 1s, checks: [{check}]"), "onFailure: Rollback");
    let push = |settings: &str, value: &str| world.push_bundle(settings, &[&config_map("v", value), &web("web:1")]);

    let first = push(&gated, "1")?;
    world.gitrepo(EVERYWHERE)?;
    until_result(&world, "erring b", "Error", "no Secret prometheus")?;
    point_at(port)?;
    world.settle(first)?;

    // A server that is down neither passes the gate nor rolls anything back.
    point_at(tidegate_e2e::free_port()?)?;
    push(&gated, "2")?;
    until_scraped("0.4")?;
    eventually(|| {
        let why = until_result(&world, "erring b", "Error", "cannot be reached")?;
        ensure!(why["hold"] == "Checks", "{why}");
        Ok(())
    })?;
    assert_eq!(world.values("v")?, "21");
    point_at(port)?;
    world.until_values("v", "11")?;
    assert_eq!(outcomes(&world)?, ["RolledBack", "Complete"]);
    let failed = &json_of(&world, "history erring")?["bundles"][0]["history"][0]["checks"][0];
    assert_eq!([&failed["outcome"], &failed["query"]], ["Failed", r#"errors{cluster="a"}"#]);
    assert!(text(failed, "/message").contains("/pay"), "{failed}");

    // Nor does NaN, and a commit cannot take out the check that judges it.
    point_at(tidegate_e2e::free_port()?)?;
    push(&canary("", ""), "3")?;
    until_scraped("NaN")?;
    point_at(port)?;
    until_result(&world, "erring b", "NoData", "NaN")?;
    assert_eq!(world.values("v")?, "31");
    world.says("approve erring --loosen", 0, &[]);
    world.until_values("v", "33")
}

#[test]
fn an_agent_checks_its_own_cluster_for_a_stage_and_a_restart_forgets_no_failure() -> Result<()> {
    const ADDRESS: &str = "127.200.19.1";
    let mut world = World::new("smoked", &["a", "b"])?;
    // After a 500 the server is down, so that each failure is one measurement.
    let code = Arc::new(AtomicU16::new(200));
    let answer = code.clone();
    let port = endpoint(ADDRESS, move |target, _| {
        let failed = answer.compare_exchange(500, 503, Ordering::SeqCst, Ordering::SeqCst);
        (failed.unwrap_or_else(|code| code), json!({"ok": target == "/check?cluster=a"}).to_string())
    })?;
    let check = "{name: smoke, interval: 1s, failureLimit: 1, successCondition: result.ok,
        http: {service: 'smoked/web:http', path: '/check?cluster=${ .ClusterName }'}}";
    let stages =
        format!("stages: [{{name: dev, clusterName: a, gate: {{checks: [{check}]}}}}, {{name: prod, clusterName: b}}]");
    release(&world, "1")?;
    world.gitrepo(&format!("{EVERYWHERE}, rolloutStrategy: {{onFailure: Rollback}}, {stages}"))?;
    until_result(&world, "smoked-two a", "Error", "no such Service")?;

    // A check that cannot be measured keeps no later commit out, as that may be what mends it.
    let second = release(&world, "2")?;
    until_stage(&world, "dev", &second, "Soaking")?;
    until_result(&world, "smoked-two b", "Error", "no such Service")?;
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": {"clusterIP": ADDRESS, "ports": [{"name": "http", "port": port}]}});
    world.member("a").apply_at("/api/v1/namespaces/smoked/services/web", &service.to_string())?;
    until_stage(&world, "prod", &second, "Passed")?;

    code.store(500, Ordering::SeqCst);
    let bad = release(&world, "3")?;
    until_stage(&world, "dev", &bad, "Soaking")?;
    let why = until_result(&world, "smoked-one a", "Error", "503")?;
    assert_eq!(why["checks"][0]["failures"], 1);
    eventually(|| {
        let asked = world.deployment("a", "smoked-one")?["spec"]["checks"].clone();
        ensure!(asked[0]["failures"] == 1, "{asked}");
        Ok(())
    })?;
    assert!(world.deployment("a", "smoked-two")?["spec"]["checks"].is_null());
    world.start_agent("a")?;
    code.store(500, Ordering::SeqCst);
    until_stage(&world, "dev", &second, "Passed")?;
    until_both(&world, "22")?;
    let dev = &json_of(&world, "stages smoked")?["commits"][0]["stages"][0];
    assert_eq!(json!([dev["outcome"], dev["checks"][0]["failures"]]), json!(["Failed", 2]));
    Ok(())
}

#[test]
fn a_partitions_check_holds_its_stage_until_it_passes_and_halts_when_no_cluster_is_left() -> Result<()> {
    let world = World::new("unheard", &["a", "b"])?;
    let code = Arc::new(AtomicU16::new(503));
    let answer = code.clone();
    let port = endpoint("127.0.0.1", move |_, _| (answer.load(Ordering::SeqCst), String::new()))?;
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "web"}, "stringData": {"address": format!("http://127.0.0.1:{port}")}});
    world.lab.hub.apply_at("/api/v1/namespaces/unheard/secrets/web", &secret.to_string())?;
    let gated = canary("maxFailures: 1, checks: [{name: smoke, interval: 1s, http: {secretName: web}}]", "");
    let first = world.push_bundle(&gated, &[&config_map("v", "1")])?;
    world.gitrepo(&format!("{EVERYWHERE}, stages: [{{name: dev, clusterName: a}}, {{name: prod, clusterName: b}}]"))?;
    until_result(&world, "unheard a", "Error", "503")?;
    let second = world.push_bundle(&gated, &[&config_map("v", "2")])?;
    until_stage(&world, "dev", &second, "Progressing")?;
    let commits = json_of(&world, "stages unheard")?["commits"].clone();
    assert_eq!([&commits[1]["commit"], &commits[1]["stages"][0]["outcome"]], [first.as_str(), "Superseded"]);

    code.store(500, Ordering::SeqCst);
    until_stage(&world, "dev", &second, "Failed")?;
    code.store(200, Ordering::SeqCst);
    world.says("retry unheard --gitrepo --stage dev", 0, &[]);
    until_stage(&world, "prod", &second, "Passed").map(drop)
}
