//! One real agent with 100 raw bundles.

use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::Patch;
use serde_json::json;
use tidegate_api::Bundle;
use tidegate_e2e::{Lab, Link, Process, RUNTIME, Relay};
use tidegate_runtime::write;

use crate::contender::Contender;
use crate::input::{Summaries, bundle_name};
use crate::meter::{DEPLOYMENTS, line};
use crate::{input, meter};

const BUNDLES: usize = 100;
const LOOK: Duration = Duration::from_millis(5);
const SETTLE: Duration = Duration::from_secs(15);
const IDLE: Duration = Duration::from_secs(600);
const UNSEEN: Duration = Duration::from_secs(120);
const OUTAGE: Duration = Duration::from_secs(90);

struct Site {
    agent: Process,
    _controllers: Vec<Process>,
    bundles: Summaries,
    relay: Relay,
    lab: Lab,
}

impl Site {
    fn new(contender: &Contender) -> anyhow::Result<Self> {
        meter::heading(format_args!("{contender}: one real agent with {BUNDLES} raw bundles"));
        let (lab, _controllers) = contender.start(&["a"])?;
        let relay = Relay::to(&lab.hub)?;
        let bundles = Summaries::of::<Bundle>(&lab.hub);
        let agent = contender.agent(&lab, &relay)?;
        input::put_bundles(&lab.hub, BUNDLES, |index| input::bundle(index, 1, false))?;
        line("First install", format_args!("{:.1?}", meter::until(LOOK, || Ok(bundles.ready(1) == BUNDLES))?));
        std::thread::sleep(SETTLE);
        Ok(Self { agent, _controllers, bundles, relay, lab })
    }

    fn memory(&self, what: &str) -> anyhow::Result<()> {
        let [now, peak] = ["VmRSS", "VmHWM"].map(|field| meter::mebibytes(self.agent.id(), field));
        line(what, format_args!("{:.1} MiB, at most {:.1}", now?, peak?));
        Ok(())
    }
}

pub fn busy(contender: &Contender) -> anyhow::Result<()> {
    let site = Site::new(contender)?;
    site.memory("Memory")?;
    let maps = Api::<ConfigMap>::namespaced(site.lab.members[0].client.clone(), "default");
    let edit = |index: usize| {
        let patch = Patch::Merge(json!({"data": {"value": "edited"}}));
        let start = Instant::now();
        RUNTIME.block_on(maps.patch(&bundle_name(index), &Default::default(), &patch))?;
        meter::until(LOOK, || {
            anyhow::ensure!(start.elapsed() < UNSEEN, "not seen within {UNSEEN:?}");
            Ok(site.bundles.count(|bundle| bundle.data["status"]["summary"]["modified"] == 1) > index)
        })?;
        Ok(start.elapsed())
    };
    let title = "Hand edit to Modified on the Bundle";
    match (0..10).map(edit).collect::<anyhow::Result<_>>() {
        Ok(samples) => meter::percentiles(title, samples),
        Err(error) if contender.is_fleet() => line(title, error),
        Err(error) => return Err(error),
    }
    let foreign = json!({"data": {"value": "x".repeat(1_000)}});
    meter::each(10_000, async |index| {
        Ok(write::apply(&maps, &format!("other-{index}"), foreign.clone()).await.map(drop)?)
    })?;
    std::thread::sleep(SETTLE);
    site.memory("Memory beside 10,000 ConfigMaps of others")?;
    if contender.is_fleet() {
        return Ok(());
    }
    input::put_bundles(&site.lab.hub, BUNDLES + 1, |index| input::bundle(index, 2, index == BUNDLES))?;
    let mut peak = 0_f64;
    meter::until(LOOK, || {
        let running = site.agent.children("helm").into_iter().filter_map(|helm| meter::mebibytes(helm, "VmHWM").ok());
        peak = running.fold(peak, f64::max);
        Ok(site.bundles.ready(1) == BUNDLES + 1)
    })?;
    line("helm, while it installs a large chart", format_args!("{peak:.0} MiB"));
    Ok(())
}

pub fn idle(contender: &Contender) -> anyhow::Result<()> {
    let site = Site::new(contender)?;
    let bytes = site.relay.bytes();
    let writes = site.lab.hub.writes(DEPLOYMENTS)?;
    std::thread::sleep(IDLE);
    let daily = (site.relay.bytes() - bytes) as f64 * 86_400. / IDLE.as_secs_f64() / 1e6;
    line(&format!("Idle traffic, from {IDLE:?}"), format_args!("{daily:.2} MB a day"));
    line("Idle writes to deployments", site.lab.hub.writes(DEPLOYMENTS)? - writes);
    site.relay.set(Link::Down);
    input::put_bundles(&site.lab.hub, 1, |index| input::bundle(index, 2, false))?;
    std::thread::sleep(OUTAGE);
    site.relay.set(Link::Up(Duration::ZERO));
    let back = meter::until(LOOK, || Ok(site.bundles.ready(1) == BUNDLES))?;
    line(&format!("From the end of an outage of {OUTAGE:?} to Ready"), format_args!("{back:.1?}"));
    Ok(())
}
