//! `make bench`: Tidegate's speed and memory on real API servers, beside the floor and, if given, Fleet.

mod agent;
mod charts;
mod contender;
mod dashboard;
mod fanout;
mod figures;
mod floor;
mod goals;
mod idle;
mod input;
mod large;
mod meter;
mod monorepo;
mod outage;
mod plan;
mod push;
mod shards;
mod simulated;
mod site;
mod stages;

use std::path::PathBuf;

use clap::Parser;
use contender::Contender;
use figures::Figures;
use input::Size;

#[derive(Parser)]
struct Arguments {
    /// What to measure. The table of goals comes at the end
    #[arg(default_values = ["plan", "monorepo", "large", "charts", "floor", "fanout", "shards", "stages", "idle", "outage"])]
    parts: Vec<Part>,
    /// How often to run each part. A figure is the median. With 0, it only prints what --figures has
    #[arg(long, default_value = "3")]
    runs: usize,
    /// A file that collects the figures of several calls, for one table
    #[arg(long, value_name = "FILE")]
    figures: Option<PathBuf>,
    /// The sizes of the fleet for `floor`, `fanout` and `dashboard`. `shards` and `stages` take the last
    #[arg(long, value_delimiter = ',', default_value = "20,200")]
    clusters: Vec<usize>,
    /// In `floor` and `fanout`, deploy charts of 200 objects and 400 KB, in place of one small ConfigMap
    #[arg(long)]
    large: bool,
    /// Measure Fleet too, from a folder with its fleetcontroller, fleetagent, fleetcli and crds.yaml
    #[arg(long, value_name = "FOLDER", value_parser = fleet_folder)]
    fleet: Option<PathBuf>,
    /// Leave Tidegate out
    #[arg(long, requires = "fleet")]
    only_fleet: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    /// `tidegate plan` of one line, for up to 1,000 bundles and 2,000 clusters
    Plan,
    /// From a push of one line to its apply, among 10 and 1,000 bundles
    Monorepo,
    /// One line in a bundle of 5,000 objects
    Large,
    /// One real agent with 100 charts
    Charts,
    /// From a webhook to Ready on three real agents, and the writes that it takes
    Push,
    /// One real agent with 100 bundles: memory and drift
    Agent,
    /// Real agents' traffic while they are idle, which takes half an hour
    Idle,
    /// A bare client that makes the two writes of each deployment
    Floor,
    /// The controller, with simulated agents
    Fanout,
    /// The same with one controller and with four shards
    Shards,
    /// The hub stops in the middle of a rollout to 2,000 simulated agents, and returns
    Outage,
    /// The fan-out from a GitRepo, with no stages and with three
    Stages,
    /// 50 people who have signed in: their first view, and the time until they see a change
    Dashboard,
}

fn fleet_folder(text: &str) -> Result<PathBuf, String> {
    let folder = PathBuf::from(text);
    let missing = ["fleetcontroller", "fleetagent", "fleetcli", "crds.yaml"]
        .into_iter()
        .find(|name| !folder.join(name).is_file());
    missing.map_or(Ok(folder), |name| Err(format!("it has no {name}")))
}

fn main() -> anyhow::Result<()> {
    let arguments = Arguments::parse();
    let mut figures = arguments.figures.as_deref().map(Figures::read).transpose()?.unwrap_or_default();
    for part in (0..arguments.runs).flat_map(|_| &arguments.parts) {
        let measured = arguments.measure(*part, &mut figures);
        arguments.figures.iter().try_for_each(|file| figures.write(file))?;
        measured?;
    }
    figures.print_medians();
    goals::print(&figures, arguments.last_size());
    Ok(())
}

impl Arguments {
    fn last_size(&self) -> Size {
        Size::of(self.clusters.last().copied().unwrap_or_default())
    }

    fn measure(&self, part: Part, figures: &mut Figures) -> anyhow::Result<()> {
        let ours = (!self.only_fleet).then_some(Contender::Tidegate);
        let all: Vec<Contender> = ours.into_iter().chain(self.fleet.clone().map(Contender::Fleet)).collect();
        let mut sizes = self.clusters.iter().map(|clusters| Size { is_large: self.large, ..Size::of(*clusters) });
        match part {
            Part::Plan => plan::run(figures),
            Part::Monorepo => all.iter().try_for_each(|contender| monorepo::run(contender, figures)),
            Part::Large => large::run(figures),
            Part::Charts => all.iter().try_for_each(|contender| charts::run(contender, figures)),
            Part::Push => push::run(),
            Part::Agent => all.iter().try_for_each(|contender| agent::run(contender, figures)),
            Part::Idle => all.iter().try_for_each(|contender| idle::run(contender, figures)),
            Part::Floor => sizes.try_for_each(|size| floor::run(size, figures)),
            Part::Fanout => sizes.try_for_each(|size| all.iter().try_for_each(|it| fanout::run(it, size, figures))),
            Part::Shards => shards::run(self.last_size(), figures),
            Part::Outage => outage::run(outage::AGENTS, figures),
            Part::Stages => stages::run(self.last_size(), figures),
            Part::Dashboard => sizes.try_for_each(|size| dashboard::run(Size { is_large: false, ..size })),
        }
    }
}
