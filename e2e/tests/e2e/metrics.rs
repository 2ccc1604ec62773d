//! The controller's metrics, as a real Prometheus sees them.

use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tidegate_e2e::{Lab, eventually, free_port, http_get, run};
use tidegate_model::base::object::{items, text};

use crate::world::*;

const MONITORING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../charts/tidegate/monitoring");

#[test]
fn prometheus_scrapes_them_and_runs_the_charts_rules_and_panels() -> Result<()> {
    let (lab, ours) = (Lab::start(&["a"])?, format!("127.0.0.1:{}", free_port()?));
    let _controller = lab.controller_with(&["--metrics-listen", &ours, "--deployment-metrics"], &[])?;
    let alerts = format!("{MONITORING}/alerts.yaml");
    let promtool = || std::env::var("LAB_PROMTOOL").map(Command::new);
    run(promtool()?.args(["check", "rules", "--lint-fatal", &alerts]), "")?;
    let settings = json!({
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [alerts],
        "scrape_configs": [{"job_name": "tidegate", "static_configs": [{"targets": [ours]}]}],
    });
    let (_prometheus, port) = lab.prometheus("prometheus", &settings)?;

    let world = World::in_lab(&lab, "measured", &["a"])?;
    world.deploy("", &[&config_map("v", "1")])?;
    world.on("a", "delete configmap v")?;
    world.put("Cluster", "dark", "spec: {}")?;
    world.put("GitRepo", "odd", r#"spec: {repo: nowhere, branch: 'a"b\c'}"#)?;
    world.put("HelmOp", "empty", "spec: {}")?;
    let query = |expression: &str| -> Result<Value> {
        let server = format!("http://127.0.0.1:{port}");
        Ok(serde_json::from_str(&run(promtool()?.args(["query", "instant", "-o", "json", &server, expression]), "")?)?)
    };
    for (expression, want) in [
        ("up", "1"),
        ("tidegate_clusters", "2"),
        ("fleet_bundle_desired_ready", "2"),
        ("fleet_bundle_modified{repo='measured'}", "1"),
        ("fleet_bundledeployment_state{cluster_name='a', state='Modified'}", "1"),
        ("fleet_cluster_state{name='dark', state='WaitCheckIn'}", "1"),
        (r#"fleet_gitrepo_ready_clusters{branch='a"b\\c'}"#, "0"),
        ("tidegate_commit_to_ready_seconds_count", "1"),
        ("tidegate_rollout_updated_clusters", "1"),
        ("ALERTS{alertname='TidegateDrift', name='measured'}", "1"),
        ("ALERTS{alertname='TidegateClusterOffline', name='dark'}", "1"),
        ("ALERTS{alertname='TidegateGitRepoFailing', name='odd'}", "1"),
        ("ALERTS{alertname='TidegateHelmOpFailing', name='empty'}", "1"),
        ("count(ALERTS)", "4"),
    ] {
        eventually(|| {
            let found = query(expression)?;
            ensure!(items(&found, "").len() == 1 && found[0]["value"][1] == want, "{expression} is {found}");
            Ok(())
        })?;
    }

    world.kubectl("delete gitrepo odd")?;
    crate::notifying::webhook(&world, "")?;
    world.lab.tidegate("-n measured pause bundle measured")?;
    world.push_bundle("", &[&config_map("v", "2")])?;
    let dashboard: Value = serde_json::from_slice(&std::fs::read(format!("{MONITORING}/dashboard.json"))?)?;
    let rules = tidegate_model::base::yaml::read(&std::fs::read(&alerts)?)?.remove(0).value;
    let panels = items(&dashboard, "/panels").iter().flat_map(|panel| items(panel, "/targets"));
    for expression in panels.chain(items(&rules, "/groups/0/rules")).map(|one| text(one, "/expr")) {
        query(&expression.replace("$namespace", ".*"))?;
        let words = expression.split(|c: char| !c.is_alphanumeric() && c != '_');
        for metric in words.filter(|word| word.starts_with("fleet_") || word.starts_with("tidegate_")) {
            eventually(|| {
                let known = http_get(port, "localhost", "/api/v1/label/__name__/values")?.1;
                ensure!(known.contains(&format!("\"{metric}\"")), "there is no {metric}");
                Ok(())
            })?;
        }
    }
    eventually(|| {
        ensure!(items(&query("tidegate_gitrepo_failing")?, "").len() == 1, "a series has outlived its GitRepo");
        Ok(())
    })
}
