//! The table of goals, worked out from the medians.

use crate::contender::{FLEET, TIDEGATE};
use crate::figures::Figures;
use crate::input::Size;
use crate::{charts, fanout, floor, idle, large, monorepo, outage, plan, shards, stages};

struct Goal {
    what: String,
    /// `None` if one of its parts was not run.
    measured: Option<f64>,
    at_most: f64,
}

impl Goal {
    fn verdict(&self) -> &'static str {
        match self.measured {
            None => "Not measured",
            Some(measured) if measured <= self.at_most => "Met",
            Some(_) => "Missed",
        }
    }
}

/// `size` is that of the fleet for which `shards` and `stages` have run.
pub fn print(figures: &Figures, size: Size) {
    println!("\n| Work | Measure | Goal, at most | Measured | Result |\n|---|---|---|---|---|");
    for (work, goals) in all(figures, size) {
        for (index, goal) in goals.iter().enumerate() {
            let measured = goal.measured.map(|value| format!("{value:.2}")).unwrap_or_default();
            let work = if index == 0 { work } else { "" };
            println!("| {work} | {} | {} | {measured} | {} |", goal.what, goal.at_most, goal.verdict());
        }
    }
}

fn all(figures: &Figures, size: Size) -> Vec<(&'static str, Vec<Goal>)> {
    let goal = |what: &str, measured, at_most| Goal { what: what.into(), measured, at_most };
    let of = |section: String, name: &str| figures.median(&section, name);
    let ratio = |one: String, other: String, name: &str| Some(of(one, name)? / of(other, name)?);
    let beside_fleet = |title: &dyn Fn(&str) -> String, name| ratio(title(TIDEGATE), title(FLEET), name);

    let monorepo = |bundles| monorepo::title(TIDEGATE, bundles);
    let plan = |bundles, clusters| plan::title(plan::Input::Raw, bundles, clusters);
    let chart_plan = |clusters| plan::title(plan::Input::ChartForEach, 1, clusters);
    let fanout = |clusters| fanout::title(TIDEGATE, Size::of(clusters));
    let floors = |clusters, name| ratio(fanout(clusters), floor::title(Size::of(clusters)), name);
    let shard_share = |layout, name| ratio(shards::title(layout, size), shards::title(shards::Layout::One, size), name);
    let stage_share = |name| ratio(stages::title(true, size), stages::title(false, size), name);
    let large_share = of(large::title(), large::UPDATE).zip(of(large::title(), large::INSTALL));
    let idle = |who, minutes| of(idle::title(who), &idle::traffic(minutes));
    vec![
        (
            "One line among 1,000 bundles",
            vec![
                goal("Bundle writes", of(monorepo(1_000), monorepo::WRITES), 10.),
                goal(
                    "Push to applied, in times that of 10 bundles",
                    ratio(monorepo(1_000), monorepo(10), monorepo::TIME),
                    1.5,
                ),
                goal(
                    "The same, in times Fleet's",
                    beside_fleet(&|who| monorepo::title(who, 1_000), monorepo::TIME),
                    0.2,
                ),
            ],
        ),
        (
            "One line in a bundle of 5,000 objects",
            vec![
                goal("Writes of those objects", of(large::title(), large::WRITES), 2.),
                goal(
                    "Time to Ready, in times the first install's",
                    large_share.map(|(update, first)| update / first),
                    0.1,
                ),
                goal("The agent's peak, MiB", of(large::title(), large::PEAK), 100.),
            ],
        ),
        (
            "`plan` of one line",
            vec![
                goal(
                    "CPU for ten times the bundles, in times",
                    ratio(plan(1_000, 200), plan(100, 200), plan::CPU),
                    12.,
                ),
                goal("For ten times the clusters", ratio(plan(100, 2_000), plan(100, 200), plan::CPU), 12.),
                goal("The same, with a chart value for each", ratio(chart_plan(200), chart_plan(20), plan::CPU), 12.),
                goal("Seconds for 1,000 bundles on 2,000 clusters", of(plan(1_000, 2_000), plan::TIME), 3.),
            ],
        ),
        (
            "100 charts on one member",
            vec![
                goal("Install, in times Fleet's", beside_fleet(&charts::title, charts::INSTALL), 1.),
                goal("Upgrade of one, in times Fleet's", beside_fleet(&charts::title, charts::UPGRADE), 1.),
                goal("Peak memory with children, in times Fleet's", beside_fleet(&charts::title, charts::PEAK), 0.5),
            ],
        ),
        (
            "Fan-out",
            vec![
                goal("First install of 10,000, in floors", floors(200, floor::INSTALL), 1.2),
                goal("Update of 10,000, in floors", floors(200, floor::UPDATE), 1.2),
                goal("First install of 100,000, in floors", floors(2_000, floor::INSTALL), 1.2),
                goal("Update of 100,000, in floors", floors(2_000, floor::UPDATE), 1.2),
                goal("The controller's peak at 100,000, MiB", of(fanout(2_000), fanout::PEAK), 400.),
                goal("CPU from 20 to 200 clusters, in times", ratio(fanout(200), fanout(20), fanout::CPU), 11.),
                goal("CPU from 200 to 2,000 clusters, in times", ratio(fanout(2_000), fanout(200), fanout::CPU), 11.),
            ],
        ),
        (
            "The busiest of four shards",
            vec![
                goal(
                    "Share of one controller's memory, with a namespace each",
                    shard_share(shards::Layout::Apart, fanout::PEAK),
                    0.35,
                ),
                goal("Share of its CPU", shard_share(shards::Layout::Apart, fanout::CPU), 0.35),
                goal(
                    "Share of its memory, in the same namespaces",
                    shard_share(shards::Layout::Mixed, fanout::PEAK),
                    0.35,
                ),
                goal("Share of its CPU", shard_share(shards::Layout::Mixed, fanout::CPU), 0.35),
            ],
        ),
        (
            "An idle agent",
            vec![
                goal("MB a day, with a heartbeat each minute", idle(TIDEGATE, 1), 1.5),
                goal(
                    "With one each 15 minutes, in times Fleet's",
                    idle(TIDEGATE, 15).zip(idle(FLEET, 15)).map(|(ours, its)| ours / its),
                    1.,
                ),
            ],
        ),
        (
            "The hub returns to 2,000 agents",
            vec![
                goal("Seconds until all are back", of(outage::title(outage::AGENTS), outage::BACK), 60.),
                goal("Rollouts that fail", of(outage::title(outage::AGENTS), outage::FAILED), 0.),
            ],
        ),
        (
            "Three stages and 20 kept commits",
            vec![
                goal("The controller's peak, in times that with none", stage_share(stages::PEAK), 1.1),
                goal("Writes, likewise", stage_share(stages::WRITES), 1.1),
            ],
        ),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_goal_goes_by_the_medians_and_needs_all_its_parts() {
        let mut figures = Figures::default();
        for (bundles, seconds, writes) in [(1_000, 9., 4.), (1_000, 2., 11.), (1_000, 1., 5.), (10, 1., 4.)] {
            let mut section = figures.section(monorepo::title(TIDEGATE, bundles));
            section.add(monorepo::TIME, seconds);
            section.add(monorepo::WRITES, writes);
        }
        let (_, goals) = &all(&figures, Size::of(200))[0];
        assert_eq!(Vec::from_iter(goals.iter().map(Goal::verdict)), ["Met", "Missed", "Not measured"]);
        assert_eq!(goals[1].measured, Some(2.));
    }
}
