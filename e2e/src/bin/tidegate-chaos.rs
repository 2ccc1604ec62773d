//! `make chaos`: rollouts under faults, once for each seed.

use std::time::{Duration, Instant};

use clap::Parser;
use tidegate_e2e::{Lab, chaos};

#[derive(Parser)]
struct Arguments {
    /// The seeds
    #[arg(required = true)]
    seeds: Vec<u64>,
    /// How long a fault may last
    #[arg(long, default_value = "4s", value_parser = tidegate_model::base::syntax::duration)]
    longest: Duration,
}

fn main() -> anyhow::Result<()> {
    let Arguments { seeds, longest } = Arguments::parse();
    let lab = Lab::start(&chaos::MEMBERS)?;
    for seed in seeds {
        let start = Instant::now();
        chaos::run(&lab, seed, longest)?;
        println!("seed {seed} passed in {:.0?}", start.elapsed());
    }
    Ok(())
}
