//! One real agent with 100 small charts.

use std::time::Instant;

use crate::contender::Contender;
use crate::figures::{Figures, median};
use crate::input::{self, bundle_name, bundle_of, small_chart};
use crate::meter;
use crate::site::{LOOK, Site};

const CHARTS: usize = 100;
const UPGRADES: usize = 5;
pub const INSTALL: &str = "First install, s";
pub const UPGRADE: &str = "Upgrade of one, s";
pub const PEAK: &str = "Peak memory with children, MiB";

pub fn title(who: &str) -> String {
    format!("{who}: one real agent with {CHARTS} charts")
}

pub fn run(contender: &Contender, figures: &mut Figures) -> anyhow::Result<()> {
    let mut section = figures.section(title(contender.name()));
    let site = Site::start(contender)?;
    // From the first write of a Bundle until all are Ready.
    let deploy = |count: usize, value: &str| {
        meter::until_quiet(&site.hub.lab.members[0])?;
        let start = Instant::now();
        input::put_bundles(&site.hub.lab.hub, count, |index| bundle_of(small_chart(&bundle_name(index), value)))?;
        site.until_value(&bundle_name(0), value)?;
        meter::until(LOOK, || Ok(site.bundles.ready(1) == CHARTS))?;
        anyhow::Ok(start.elapsed().as_secs_f64())
    };
    let cpu_before = meter::cpu_seconds(site.agent.id())?;
    let ((install, upgrades), peak) = meter::peak_with_children(site.agent.id(), || {
        let install = deploy(CHARTS, "first")?;
        Ok((install, (0..UPGRADES).map(|round| deploy(1, &round.to_string())).collect::<anyhow::Result<_>>()?))
    })?;
    section.add(INSTALL, install);
    section.add(UPGRADE, median(upgrades));
    section.add(PEAK, peak);
    section.add("CPU with children, s", meter::cpu_seconds(site.agent.id())? - cpu_before);
    Ok(())
}
