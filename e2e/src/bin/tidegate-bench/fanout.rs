//! A first install and an update of many Bundles on many clusters.

use std::time::{Duration, Instant};

use serde_json::json;
use tidegate_api::{Bundle, Cluster};
use tidegate_e2e::{Lab, Process};

use crate::contender::Contender;
use crate::input::{BUNDLES, Size, Summaries};
use crate::meter::{Asked, line};
use crate::simulated::Agents;
use crate::{input, meter};

const LOOK: Duration = Duration::from_millis(100);
/// What the bounds on its lists leave room for, with this input.
const STATUS_BYTES: usize = 32 << 10;

pub fn run(contender: &Contender, size: Size) -> anyhow::Result<()> {
    meter::heading(format_args!("{contender}: {size}, with simulated agents"));
    let (lab, controllers) = contender.start(&[])?;
    let agents = Agents::start(&contender.join(&lab, size.clusters)?, contender.is_fleet(), size.objects())?;
    let bundles = Summaries::of::<Bundle>(&lab.hub);
    let clusters = Summaries::of::<Cluster>(&lab.hub);
    let is_online = |cluster: &kube::api::DynamicObject| cluster.data["status"]["agent"]["lastSeen"].is_string();
    meter::until(LOOK, || Ok(clusters.count(is_online) == size.clusters))?;
    for (round, title) in [(1, "First install"), (2, "Update")] {
        let cpu = || controllers.iter().map(|one| meter::cpu_seconds(one.id())).collect::<anyhow::Result<Vec<_>>>();
        let asked = Asked::of(&lab.hub)?;
        let cpu_before = cpu()?;
        let start = Instant::now();
        input::put_bundles(&lab.hub, BUNDLES, |index| {
            let mut bundle = input::bundle(index, round, size.is_large);
            bundle["metadata"] = json!({"labels": input::shard_labels(contender.has_shards(), index)});
            bundle
        })?;
        meter::until(LOOK, || {
            Ok(agents.reports() >= round * size.deployments() && bundles.ready(size.clusters) == BUNDLES)
        })?;
        line(&format!("{title}, until every Bundle is Ready"), format_args!("{:.1} s", start.elapsed().as_secs_f64()));
        meter::until(LOOK, || Ok(clusters.ready(BUNDLES) == size.clusters))?;
        line("  until every Cluster is too", format_args!("{:.1} s", start.elapsed().as_secs_f64()));
        // What is left of this round must not count for the next.
        meter::until(LOOK, || is_quiet(&lab))?;
        asked.report(&lab.hub, size.deployments())?;
        let spent = cpu()?.into_iter().zip(cpu_before).map(|(now, before)| format!("{:.1} s", now - before));
        line("  controller's CPU", spent.collect::<Vec<_>>().join(" and "));
    }
    let peak = |one: &Process| Ok(format!("{:.0} MiB", meter::mebibytes(one.id(), "VmHWM")?));
    line("Controller's peak memory", controllers.iter().map(peak).collect::<anyhow::Result<Vec<_>>>()?.join(" and "));
    let sent = |one: &Process| Ok(format!("{:.0} MB", meter::sent_megabytes(one.id())?));
    line("Sent by the controller", controllers.iter().map(sent).collect::<anyhow::Result<Vec<_>>>()?.join(" and "));
    line("API server's peak memory", format_args!("{:.0} MiB", meter::mebibytes(lab.hub.server_id(), "VmHWM")?));
    let [bundle, cluster] = [bundles, clusters].map(|all| all.largest_status());
    line("Largest status", format_args!("{bundle} bytes of a Bundle, {cluster} of a Cluster"));
    if contender.is_fleet() {
        return Ok(());
    }
    anyhow::ensure!(bundle.max(cluster) <= STATUS_BYTES, "a status has grown past {STATUS_BYTES} bytes");
    Ok(())
}

/// Whether the API server takes under a third of a core.
pub fn is_quiet(lab: &Lab) -> anyhow::Result<bool> {
    let before = meter::cpu_seconds(lab.hub.server_id())?;
    std::thread::sleep(Duration::from_secs(2));
    Ok(meter::cpu_seconds(lab.hub.server_id())? - before < 2. / 3.)
}
