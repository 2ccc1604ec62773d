//! What three stages and twenty kept commits cost, beside a GitRepo with no stages and two commits.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tidegate_api::{Bundle, Cluster};
use tidegate_e2e::{Lab, Repository};
use tidegate_model::base::names::DEFAULT_WORKSPACE;

use crate::contender::Contender;
use crate::figures::Figures;
use crate::input::{BUNDLES, Size, Summaries, bundle_name, cluster_name, config_map};
use crate::meter::{self, Load};
use crate::simulated::Agents;

const LOOK: Duration = Duration::from_millis(200);
const KEPT: usize = 20;

pub const PEAK: &str = "The controller's peak memory, MiB";
pub const WRITES: &str = "All writes of both rounds, per deployment";

pub fn title(has_stages: bool, size: Size) -> String {
    let what = if has_stages { format!("three stages and {KEPT} earlier commits") } else { "no stages".into() };
    format!("a GitRepo with {what}: {size}, with simulated agents")
}

pub fn run(size: Size, figures: &mut Figures) -> anyhow::Result<()> {
    [false, true].into_iter().try_for_each(|has_stages| measure(size, has_stages, figures))
}

fn measure(size: Size, has_stages: bool, figures: &mut Figures) -> anyhow::Result<()> {
    let mut section = figures.section(title(has_stages, size));
    let hub = Contender::Tidegate.start(&[])?;
    let lab = &hub.lab;
    let _agents = Agents::start(&hub.join(0..size.clusters)?, false, 1)?;
    let clusters = Summaries::of::<Cluster>(&lab.hub);
    let bundles = Summaries::of::<Bundle>(&lab.hub);
    meter::until(LOOK, || Ok(clusters.online() == size.clusters))?;
    // A twentieth of the clusters is dev, and as many are staging.
    let share = size.clusters.div_ceil(20);
    for (index, env) in ["dev", "staging"].into_iter().enumerate() {
        let names: Vec<String> = (index * share..(index + 1) * share).map(cluster_name).collect();
        lab.hub.kubectl(&format!("-n {DEFAULT_WORKSPACE} label clusters {} env={env}", names.join(" ")))?;
    }
    let settle = |commit: &str| {
        meter::until(LOOK, || {
            let status = status(lab)?;
            let last = &status["stages"][2];
            let has_passed = !has_stages || (last["commit"] == commit && last["state"] == "Passed");
            let is_ready = status["commit"] == commit && status["display"]["state"] == "Ready";
            Ok(has_passed && is_ready && bundles.ready(size.clusters) == BUNDLES)
        })
    };
    let rest = || {
        meter::until(LOOK, || Ok(clusters.ready(BUNDLES) == size.clusters))?;
        meter::until_quiet(&lab.hub)
    };
    let repository = lab.git.create("bench")?;
    let mut writes = 0.;
    let mut round = |title: &str, push: &dyn Fn() -> anyhow::Result<String>| {
        let before = Load::of(&lab.hub)?;
        let cpu_before = meter::cpu_seconds(hub.controller.id())?;
        let start = Instant::now();
        settle(&push()?)?;
        section.add(&format!("{title}, s"), start.elapsed().as_secs_f64());
        rest()?;
        let load = Load::of(&lab.hub)?.since(before);
        writes += load.all_writes;
        section.add_load(title, load, size.deployments());
        section
            .add(&format!("{title}: the controller's CPU, s"), meter::cpu_seconds(hub.controller.id())? - cpu_before);
        section.add(&format!("{title}: its peak memory so far, MiB"), meter::mebibytes(hub.controller.id(), "VmHWM")?);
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
            meter::until(LOOK, || Ok(status(lab)?["commit"] == commit.as_str()))?;
        }
        settle(&commit)?;
        rest()?;
    }
    round("Update of every bundle", &|| push(&repository, BUNDLES, "last"))?;
    let kept = lab.hub.kubectl(&format!("-n {DEFAULT_WORKSPACE} get sourcerevisions -o name"))?;
    section.add("Commits that are kept", kept.lines().count() as f64);
    section.add(WRITES, writes / size.deployments() as f64);
    section.add(PEAK, meter::mebibytes(hub.controller.id(), "VmHWM")?);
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
