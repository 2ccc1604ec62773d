//! A first install and an update of many Bundles on many clusters.

use std::time::{Duration, Instant};

use tidegate_api::{Bundle, Cluster};
use tidegate_e2e::{Lab, Process};

use crate::contender::Contender;
use crate::figures::{Figures, Section};
use crate::floor::ROUNDS;
use crate::input::{self, BUNDLES, Size, Summaries};
use crate::meter::{self, Load};
use crate::simulated::Agents;

const LOOK: Duration = Duration::from_millis(100);
/// What the bounds on its lists leave room for, with this input.
const STATUS_BYTES: usize = 32 << 10;
/// Of several controllers, these are the largest.
pub const CPU: &str = "The controller's CPU for both, s";
pub const PEAK: &str = "The controller's peak memory, MiB";

pub fn title(who: &str, size: Size) -> String {
    format!("{who}: {size}, with simulated agents")
}

pub fn run(contender: &Contender, size: Size, figures: &mut Figures) -> anyhow::Result<()> {
    let mut section = figures.section(title(contender.name(), size));
    let hub = contender.start(&[])?;
    let agents = Agents::start(&hub.join(0..size.clusters)?, contender.is_fleet(), size.objects())?;
    let fleet = Fanout { lab: &hub.lab, controllers: vec![&hub.controller], agents: &agents, size, namespaces: 1 };
    let largest_status = fleet.measure(&mut section, |round| {
        input::put_bundles(&hub.lab.hub, BUNDLES, |index| input::bundle(index, round, size.is_large))
    })?;
    anyhow::ensure!(
        contender.is_fleet() || largest_status <= STATUS_BYTES,
        "a status has grown past {STATUS_BYTES} bytes"
    );
    Ok(())
}

pub struct Fanout<'a> {
    pub lab: &'a Lab,
    pub controllers: Vec<&'a Process>,
    pub agents: &'a Agents,
    pub size: Size,
    /// Each has its own Bundles, and an equal share of the clusters.
    pub namespaces: usize,
}

impl Fanout<'_> {
    /// `put_bundles` writes all Bundles for one round. Gives the bytes of the largest status.
    pub fn measure(
        &self,
        section: &mut Section,
        put_bundles: impl Fn(usize) -> anyhow::Result<()>,
    ) -> anyhow::Result<usize> {
        let Self { lab, size, namespaces, .. } = *self;
        let bundles = Summaries::of::<Bundle>(&lab.hub);
        let clusters = Summaries::of::<Cluster>(&lab.hub);
        meter::until(LOOK, || Ok(clusters.online() == size.clusters))?;
        meter::until_quiet(&lab.hub)?;
        let cpu_before = self.each_controller(meter::cpu_seconds)?;
        for (round, title, time) in ROUNDS {
            let before = Load::of(&lab.hub)?;
            let start = Instant::now();
            put_bundles(round)?;
            meter::until(LOOK, || {
                let is_reported = self.agents.reports() >= round * size.deployments();
                Ok(is_reported && bundles.ready(size.clusters / namespaces) == BUNDLES * namespaces)
            })?;
            section.add(time, start.elapsed().as_secs_f64());
            meter::until(LOOK, || Ok(clusters.ready(BUNDLES) == size.clusters))?;
            meter::until_quiet(&lab.hub)?;
            section.add_load(title, Load::of(&lab.hub)?.since(before), size.deployments());
        }
        let cpu =
            self.each_controller(meter::cpu_seconds)?.into_iter().zip(cpu_before).map(|(now, before)| now - before);
        section.add(CPU, cpu.fold(0., f64::max));
        section.add(PEAK, self.each_controller(|id| meter::mebibytes(id, "VmHWM"))?.into_iter().fold(0., f64::max));
        section.add("The API server's peak memory, MiB", meter::mebibytes(lab.hub.server_id(), "VmHWM")?);
        let largest_status = bundles.largest_status().max(clusters.largest_status());
        section.add("The largest status, bytes", largest_status as f64);
        Ok(largest_status)
    }

    fn each_controller(&self, read: impl Fn(u32) -> anyhow::Result<f64>) -> anyhow::Result<Vec<f64>> {
        self.controllers.iter().map(|controller| read(controller.id())).collect()
    }
}
