//! `make bench`: Tidegate's speed and memory on real API servers, beside the floor and, if given, Fleet.

mod agent;
mod contender;
mod dashboard;
mod fanout;
mod floor;
mod input;
mod meter;
mod plan;
mod push;
mod simulated;
mod stages;

use std::path::PathBuf;

use clap::Parser;
use contender::Contender;
use input::Size;

#[derive(Parser)]
struct Arguments {
    /// What to measure
    #[arg(default_values = ["plan", "push", "agent", "floor", "fanout", "dashboard"])]
    parts: Vec<Part>,
    /// The sizes of the fleet for `floor`, `fanout`, `stages` and `dashboard`
    #[arg(long, value_delimiter = ',', default_value = "20,200")]
    clusters: Vec<usize>,
    /// Deploy charts of 200 objects and 400 KB, in place of one small ConfigMap
    #[arg(long)]
    large: bool,
    /// Split Tidegate's work between two controllers
    #[arg(long)]
    shards: bool,
    /// Measure Fleet too, from a folder with its fleetcontroller, fleetagent and crds.yaml
    #[arg(long, value_name = "FOLDER", value_parser = fleet_folder)]
    fleet: Option<PathBuf>,
    /// Leave Tidegate out
    #[arg(long, requires = "fleet")]
    only_fleet: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    /// `tidegate plan` for 1,000 clusters
    Plan,
    /// From a webhook to Ready on three real agents, and the writes that it takes
    Push,
    /// One real agent with 100 bundles: memory and drift
    Agent,
    /// The same agent's traffic in ten idle minutes, and its return after an outage
    Idle,
    /// A bare client that makes the two writes of each deployment
    Floor,
    /// The controller, with simulated agents
    Fanout,
    /// The same from a GitRepo, with no stages and with three
    Stages,
    /// 50 people who have signed in: their first view, and the time until they see a change
    Dashboard,
}

fn fleet_folder(text: &str) -> Result<PathBuf, String> {
    let folder = PathBuf::from(text);
    let missing = ["fleetcontroller", "fleetagent", "crds.yaml"].into_iter().find(|name| !folder.join(name).is_file());
    missing.map_or(Ok(folder), |name| Err(format!("it has no {name}")))
}

fn main() -> anyhow::Result<()> {
    let Arguments { parts, clusters, large, shards, fleet, only_fleet } = Arguments::parse();
    let ours = (!only_fleet).then_some(Contender::Tidegate { shards });
    let contenders: Vec<Contender> = ours.into_iter().chain(fleet.map(Contender::Fleet)).collect();
    let sizes = || clusters.iter().map(|clusters| Size { clusters: *clusters, is_large: large });
    for part in parts {
        match part {
            Part::Plan => plan::run()?,
            Part::Push => push::run()?,
            Part::Agent => contenders.iter().try_for_each(agent::busy)?,
            Part::Idle => contenders.iter().try_for_each(agent::idle)?,
            Part::Floor => sizes().try_for_each(floor::run)?,
            Part::Stages => sizes().try_for_each(|size| stages::run(Size { is_large: false, ..size }))?,
            Part::Dashboard => sizes().try_for_each(|size| dashboard::run(Size { is_large: false, ..size }))?,
            Part::Fanout => {
                sizes().try_for_each(|size| contenders.iter().try_for_each(|contender| fanout::run(contender, size)))?
            }
        }
    }
    Ok(())
}
