//! One changed line in a repository of raw, kustomize and chart bundles.
//!
//! A simulated agent has every bundle. The three that change, one of each style, also go to a real agent.

use std::time::Duration;

use tidegate_e2e::Repository;

use crate::contender::Contender;
use crate::figures::{Figures, median};
use crate::input::{bundle_name, cluster_name, config_map, small_chart};
use crate::meter;
use crate::simulated::Agents;
use crate::site::Site;

const STYLES: usize = 3;
const BUNDLE_METRIC: &str = r#"resource="bundles""#;
pub const TIME: &str = "Push to applied, s";
pub const WRITES: &str = "Bundle writes, at most";

pub fn title(who: &str, bundles: usize) -> String {
    format!("{who}: one line among {bundles} bundles")
}

pub fn run(contender: &Contender, figures: &mut Figures) -> anyhow::Result<()> {
    [10, 1_000].into_iter().try_for_each(|bundles| measure(contender, bundles, figures))
}

fn measure(contender: &Contender, bundles: usize, figures: &mut Figures) -> anyhow::Result<()> {
    let mut section = figures.section(title(contender.name(), bundles));
    let site = Site::start(contender)?;
    let hub = &site.hub.lab.hub;
    let _simulated = Agents::start(&site.hub.join(1..2)?, contender.is_fleet(), 1)?;
    let repository = site.hub.lab.git.create("monorepo")?;
    (0..bundles).try_for_each(|index| write(&repository, index, "first"))?;
    site.hub.follow(&repository, &repository.push("Add")?)?;
    let settle = || {
        meter::until(Duration::from_millis(200), || Ok(site.bundles.ready(1) + site.bundles.ready(2) == bundles))?;
        meter::until_quiet(hub)
    };
    (0..STYLES).try_for_each(|index| site.until_value(&bundle_name(index), "first"))?;
    settle()?;

    let mut times = Vec::new();
    let mut most_writes = 0;
    let cpu_before = meter::cpu_seconds(site.hub.controller.id())?;
    for index in 0..STYLES {
        let writes = hub.accepted_writes(BUNDLE_METRIC)?;
        write(&repository, index, "second")?;
        let (_, start) = site.push(&repository)?;
        site.until_value(&bundle_name(index), "second")?;
        times.push(start.elapsed().as_secs_f64());
        settle()?;
        most_writes = most_writes.max(hub.accepted_writes(BUNDLE_METRIC)? - writes);
    }
    for (style, time) in ["raw", "kustomize", "chart"].into_iter().zip(&times) {
        section.add(&format!("Push to applied of the {style} bundle, s"), *time);
    }
    section.add(TIME, median(times));
    section.add(WRITES, most_writes as f64);
    let cpu = meter::cpu_seconds(site.hub.controller.id())? - cpu_before;
    section.add("The controller's CPU for a push, s", cpu / STYLES as f64);
    section.add("The controller's peak memory, MiB", meter::mebibytes(site.hub.controller.id(), "VmHWM")?);
    Ok(())
}

fn write(repository: &Repository, index: usize, value: &str) -> anyhow::Result<()> {
    let name = bundle_name(index);
    let mut settings = "defaultNamespace: default\n".to_owned();
    if index >= STYLES {
        settings += &format!("overrideTargets: [{{clusterName: {}}}]\n", cluster_name(1));
    }
    let mut files = vec![("fleet.yaml", settings)];
    match index % STYLES {
        0 => files.push(("a.yaml", config_map(&name, value))),
        1 => files.extend([("a.yaml", config_map(&name, value)), ("kustomization.yaml", "resources: [a.yaml]".into())]),
        _ => files.extend(small_chart(&name, value)),
    }
    files.iter().try_for_each(|(file, content)| repository.write(&format!("apps/{name}/{file}"), content))
}
