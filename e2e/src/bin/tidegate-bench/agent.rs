//! One real agent with 100 raw bundles.

use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::Patch;
use serde_json::json;
use tidegate_e2e::{Link, RUNTIME};
use tidegate_runtime::write;

use crate::contender::Contender;
use crate::figures::{Figures, median};
use crate::input::{self, bundle_name};
use crate::meter;
use crate::site::{LOOK, Site};

const BUNDLES: usize = 100;
const EDITS: usize = 5;
const SETTLE: Duration = Duration::from_secs(10);
const OUTAGE: Duration = Duration::from_secs(30);

pub fn run(contender: &Contender, figures: &mut Figures) -> anyhow::Result<()> {
    let mut section = figures.section(format!("{}: one real agent with {BUNDLES} raw bundles", contender.name()));
    let site = Site::start(contender)?;
    let hub = &site.hub.lab.hub;
    let start = Instant::now();
    input::put_bundles(hub, BUNDLES, |index| input::bundle(index, 1, false))?;
    meter::until(LOOK, || Ok(site.bundles.ready(1) == BUNDLES))?;
    section.add("First install, s", start.elapsed().as_secs_f64());
    std::thread::sleep(SETTLE);
    section.add("Memory, MiB", meter::mebibytes(site.agent.id(), "VmRSS")?);

    site.relay.set(Link::Down);
    input::put_bundles(hub, 1, |index| input::bundle(index, 2, false))?;
    std::thread::sleep(OUTAGE);
    site.relay.set(Link::Up(Duration::ZERO));
    let back = meter::until(LOOK, || Ok(site.bundles.ready(1) == BUNDLES))?;
    section.add(&format!("From the end of an outage of {OUTAGE:?} to Ready, s"), back.as_secs_f64());

    let maps = Api::<ConfigMap>::namespaced(site.hub.lab.members[0].client.clone(), "default");
    let edit = |index: usize| {
        let patch = Patch::Merge(json!({"data": {"value": "edited"}}));
        let start = Instant::now();
        RUNTIME.block_on(maps.patch(&bundle_name(index), &Default::default(), &patch))?;
        meter::until(LOOK, || Ok(site.bundles.count(|it| it.data["status"]["summary"]["modified"] == 1) > index))?;
        Ok(start.elapsed().as_secs_f64())
    };
    section.add("Hand edit to Modified on the Bundle, s", median((0..EDITS).map(edit).collect::<anyhow::Result<_>>()?));

    let foreign = json!({"data": {"value": "x".repeat(1_000)}});
    meter::each(10_000, async |index| {
        Ok(write::apply(&maps, &format!("other-{index}"), foreign.clone()).await.map(drop)?)
    })?;
    std::thread::sleep(SETTLE);
    section.add("Memory beside 10,000 ConfigMaps of others, MiB", meter::mebibytes(site.agent.id(), "VmRSS")?);
    section.add("Peak memory, MiB", meter::mebibytes(site.agent.id(), "VmHWM")?);
    Ok(())
}
