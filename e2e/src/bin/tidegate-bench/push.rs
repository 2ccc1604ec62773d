//! Commits that reach three real agents, and the writes that each kind takes.

use std::time::{Duration, Instant};

use anyhow::ensure;
use tidegate_e2e::{Lab, announce, free_port};
use tidegate_model::base::names::DEFAULT_WORKSPACE;

use crate::input::config_map;
use crate::meter::{self, DEPLOYMENTS, line};

const MEMBERS: [&str; 3] = ["a", "b", "c"];
const LOOK: Duration = Duration::from_millis(10);

pub fn run() -> anyhow::Result<()> {
    meter::heading("Tidegate: one bundle on three real agents");
    let lab = Lab::start(&MEMBERS)?;
    let port = free_port()?;
    let mut running = vec![lab.controller_with(&["--webhook-listen", &format!("127.0.0.1:{port}")], &[])?];
    for member in &lab.members {
        running.push(lab.agent(member, &lab.add_cluster(DEFAULT_WORKSPACE, &member.name, &[])?, &[])?);
    }
    let repository = lab.git.create("push")?;
    lab.hub.kubectl(&format!("-n {DEFAULT_WORKSPACE} create secret generic hook --from-literal=github=key"))?;
    lab.hub.apply(&format!(
        "{{apiVersion: fleet.cattle.io/v1alpha1, kind: GitRepo, metadata: {{name: push, namespace: {DEFAULT_WORKSPACE}}},
          spec: {{repo: '{}', branch: main, pollingInterval: 1h, webhookSecret: hook, targets: [{{clusterSelector: {{}}}}]}}}}",
        repository.url
    ))?;
    let push = |path: &str, content: &str| {
        repository.write(path, content)?;
        let commit = repository.push("Change")?;
        let start = Instant::now();
        ensure!(announce(port, &repository.url, &commit, "key")?.0 == 200, "the webhook was refused");
        meter::until(LOOK, || {
            let repo =
                lab.hub.get(&format!("/apis/fleet.cattle.io/v1alpha1/namespaces/{DEFAULT_WORKSPACE}/gitrepos/push"))?;
            Ok(repo["status"]["commit"] == commit && repo["status"]["display"]["state"] == "Ready")
        })?;
        let taken = start.elapsed();
        // The controller spaces out the polls of one repository.
        std::thread::sleep(Duration::from_secs(1).saturating_sub(taken));
        Ok(taken)
    };
    let counted = |what: &str, rounds: usize, round: &mut dyn FnMut(usize) -> anyhow::Result<Duration>| {
        std::thread::sleep(Duration::from_secs(2));
        let before = lab.hub.writes(DEPLOYMENTS)?;
        let samples = (0..rounds).map(round).collect::<anyhow::Result<Vec<_>>>()?;
        std::thread::sleep(Duration::from_secs(4));
        let each = (lab.hub.writes(DEPLOYMENTS)? - before) as f64 / (rounds * MEMBERS.len()) as f64;
        line(&format!("Writes to a deployment {what}"), format_args!("{each:.2}"));
        anyhow::Ok(samples)
    };
    push("a.yaml", &config_map("a", "first"))?;
    let samples = counted("for an update", 100, &mut |round| push("a.yaml", &config_map("a", &round.to_string())))?;
    meter::percentiles("Webhook to Ready", samples);
    counted("for a commit that changes nothing", 5, &mut |round| push("README.md", &round.to_string()))?;
    push("fleet.yaml", "rolloutStrategy: {maxUnavailable: 1}")?;
    push("web.yaml", &web("first"))?;
    counted("for one that is held and slow", 5, &mut |round| push("web.yaml", &web(&round.to_string())))?;
    let mut restart = |_| {
        running.iter_mut().try_for_each(tidegate_e2e::Process::restart)?;
        std::thread::sleep(Duration::from_secs(10));
        Ok(Duration::ZERO)
    };
    counted("for a restart of everything", 1, &mut restart).map(drop)
}

fn web(tag: &str) -> String {
    format!(
        "---\n{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web}}, spec: {{replicas: 3, minReadySeconds: 1, selector: {{matchLabels: {{app: web}}}},
          template: {{metadata: {{labels: {{app: web}}}}, spec: {{containers: [{{name: web, image: 'web:{tag}'}}]}}}}}}}}"
    )
}
