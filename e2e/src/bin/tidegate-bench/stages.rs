//! What three stages and twenty kept commits cost, beside a GitRepo with no stages and two commits.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tidegate_api::{Bundle, Cluster};
use tidegate_e2e::{Lab, Repository};
use tidegate_model::base::names::DEFAULT_WORKSPACE;

use crate::contender::Contender;
use crate::fanout::is_quiet;
use crate::input::{BUNDLES, Size, Summaries, bundle_name, cluster_name, config_map};
use crate::meter::{self, Asked, line};
use crate::simulated::Agents;

const LOOK: Duration = Duration::from_millis(200);
const KEPT: usize = 20;

pub fn run(size: Size) -> anyhow::Result<()> {
    [false, true].into_iter().try_for_each(|has_stages| measure(size, has_stages))
}

fn measure(size: Size, has_stages: bool) -> anyhow::Result<()> {
    let what = if has_stages { format!("three stages and {KEPT} earlier commits") } else { "no stages".into() };
    meter::heading(format_args!("A GitRepo with {what}: {size}, with simulated agents"));
    let contender = Contender::Tidegate { shards: false };
    let (lab, controllers) = contender.start(&[])?;
    let _agents = Agents::start(&contender.join(&lab, size.clusters)?, false, 1)?;
    let clusters = Summaries::of::<Cluster>(&lab.hub);
    let bundles = Summaries::of::<Bundle>(&lab.hub);
    let is_online = |cluster: &kube::api::DynamicObject| cluster.data["status"]["agent"]["lastSeen"].is_string();
    meter::until(LOOK, || Ok(clusters.count(is_online) == size.clusters))?;
    // A twentieth of the clusters is dev, and as many are staging.
    let share = size.clusters.div_ceil(20);
    for (index, env) in ["dev", "staging"].into_iter().enumerate() {
        let names: Vec<String> = (index * share..(index + 1) * share).map(cluster_name).collect();
        lab.hub.kubectl(&format!("-n {DEFAULT_WORKSPACE} label clusters {} env={env}", names.join(" ")))?;
    }
    let settle = |commit: &str| {
        meter::until(LOOK, || {
            let status = status(&lab)?;
            let last = &status["stages"][2];
            let has_passed = !has_stages || (last["commit"] == commit && last["state"] == "Passed");
            let is_ready = status["commit"] == commit && status["display"]["state"] == "Ready";
            Ok(has_passed && is_ready && bundles.ready(size.clusters) == BUNDLES)
        })
    };
    let rest = || {
        meter::until(LOOK, || Ok(clusters.ready(BUNDLES) == size.clusters))?;
        meter::until(LOOK, || is_quiet(&lab))
    };
    let repository = lab.git.create("bench")?;
    let round = |title: &str, push: &dyn Fn() -> anyhow::Result<String>| {
        let asked = Asked::of(&lab.hub)?;
        let cpu_before = meter::cpu_seconds(controllers[0].id())?;
        let start = Instant::now();
        settle(&push()?)?;
        line(&format!("{title}, until the GitRepo is Ready"), format_args!("{:.1} s", start.elapsed().as_secs_f64()));
        rest()?;
        asked.report(&lab.hub, size.deployments())?;
        line("  controller's CPU", format_args!("{:.1} s", meter::cpu_seconds(controllers[0].id())? - cpu_before));
        anyhow::Ok(())
    };
    round("First install", &|| {
        let commit = push(&repository, BUNDLES, "first")?;
        lab.hub.apply(&gitrepo(&repository, has_stages).to_string())?;
        Ok(commit)
    })?;
    if has_stages {
        let mut commit = String::new();
        for number in 1..KEPT {
            commit = push(&repository, 1, &number.to_string())?;
            meter::until(LOOK, || Ok(status(&lab)?["commit"] == commit.as_str()))?;
        }
        settle(&commit)?;
        rest()?;
    }
    round("Update of every bundle", &|| push(&repository, BUNDLES, "last"))?;
    let kept = lab.hub.kubectl(&format!("-n {DEFAULT_WORKSPACE} get sourcerevisions -o name"))?;
    line("Commits that are kept", kept.lines().count());
    line("Controller's peak memory", format_args!("{:.0} MiB", meter::mebibytes(controllers[0].id(), "VmHWM")?));
    Ok(())
}

fn status(lab: &Lab) -> anyhow::Result<Value> {
    let path = format!("/apis/fleet.cattle.io/v1alpha1/namespaces/{DEFAULT_WORKSPACE}/gitrepos/bench");
    Ok(lab.hub.get(&path)?["status"].clone())
}

/// Gives the first `count` bundles a new value.
fn push(repository: &Repository, count: usize, value: &str) -> anyhow::Result<String> {
    for name in (0..count).map(bundle_name) {
        repository.write(&format!("{name}/fleet.yaml"), "defaultNamespace: default")?;
        repository.write(&format!("{name}/a.yaml"), &config_map(&name, value))?;
    }
    repository.push(value)
}

fn gitrepo(repository: &Repository, has_stages: bool) -> Value {
    let labelled = |env: &str| json!({"name": env, "clusterSelector": {"matchLabels": {"env": env}}});
    let stages = [labelled("dev"), labelled("staging"), json!({"name": "prod", "clusterSelector": {}})];
    json!({
        "apiVersion": "fleet.cattle.io/v1alpha1", "kind": "GitRepo",
        "metadata": {"name": "bench", "namespace": DEFAULT_WORKSPACE},
        "spec": {
            "repo": repository.url, "pollingInterval": "1s", "targets": [{"clusterSelector": {}}],
            "stages": if has_stages { &stages[..] } else { &[] },
        },
    })
}
