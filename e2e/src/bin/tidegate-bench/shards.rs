//! The fan-out in four namespaces, by one controller and by four shards.

use serde_json::{Value, json};
use tidegate_api::labels;
use tidegate_e2e::Process;

use crate::contender::Contender;
use crate::fanout::Fanout;
use crate::figures::Figures;
use crate::input::{self, BUNDLES, Size};
use crate::simulated::Agents;

const SHARDS: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    One,
    /// Each shard has the Bundles and Clusters of one namespace.
    Apart,
    /// Each has a quarter of those of every namespace.
    Mixed,
}

impl Layout {
    /// For an object with this number in the namespace with that number. The first shard has no label.
    fn labels(self, namespace: usize, number: usize) -> Value {
        let shard = match self {
            Self::One => 0,
            Self::Apart => namespace,
            Self::Mixed => number % SHARDS,
        };
        if shard == 0 { json!({}) } else { json!({labels::SHARD: format!("shard-{shard}")}) }
    }
}

pub fn title(layout: Layout, size: Size) -> String {
    let who = match layout {
        Layout::One => "one controller",
        Layout::Apart => "four shards with a namespace each",
        Layout::Mixed => "four shards in the same namespaces",
    };
    format!("{who}: {size}, in {SHARDS} namespaces")
}

pub fn run(size: Size, figures: &mut Figures) -> anyhow::Result<()> {
    anyhow::ensure!(size.clusters.is_multiple_of(SHARDS), "--clusters must be a multiple of {SHARDS}");
    [Layout::One, Layout::Apart, Layout::Mixed].into_iter().try_for_each(|layout| measure(layout, size, figures))
}

fn measure(layout: Layout, size: Size, figures: &mut Figures) -> anyhow::Result<()> {
    let mut section = figures.section(title(layout, size));
    let mut hub = Contender::Tidegate.start(&[])?;
    let start = |shard| hub.lab.controller_with(&[&format!("--shard=shard-{shard}")], &[]);
    let mut others =
        (1..if layout == Layout::One { 1 } else { SHARDS }).map(start).collect::<anyhow::Result<Vec<_>>>()?;
    let name = |namespace: usize| format!("team-{namespace}");
    let share = size.clusters / SHARDS;
    let mut accesses = Vec::new();
    for namespace in 0..SHARDS {
        hub.lab.hub.create_namespace(&name(namespace))?;
        let numbers = namespace * share..(namespace + 1) * share;
        accesses.extend(hub.join_in(&name(namespace), numbers, |number| layout.labels(namespace, number))?);
    }
    // As on a hub that has been running, each finds its namespaces when it starts.
    others.iter_mut().chain([&mut hub.controller]).try_for_each(Process::restart)?;
    let agents = Agents::start(&accesses, false, 1)?;
    let controllers = others.iter().chain([&hub.controller]).collect();
    let put_bundles = |round| {
        (0..SHARDS).try_for_each(|namespace| {
            input::put_bundles_in(&hub.lab.hub, &name(namespace), BUNDLES, |number| {
                let mut bundle = input::bundle(number, round, false);
                bundle["metadata"] = json!({"labels": layout.labels(namespace, number)});
                bundle
            })
        })
    };
    Fanout { lab: &hub.lab, controllers, agents: &agents, size, namespaces: SHARDS }
        .measure(&mut section, put_bundles)
        .map(drop)
}
