//! `tidegate plan`, for one changed line.

use std::process::Command;
use std::time::Instant;

use anyhow::ensure;
use tidegate_e2e::{Lab, Repository, program};

use crate::contender::TIDEGATE;
use crate::figures::Figures;
use crate::input::{bundle_name, cluster_name, config_map, small_chart};
use crate::meter;

const SETTINGS: &str = "rolloutStrategy:
  partitions:
    - {name: canary, clusterSelector: {matchLabels: {ring: '0'}}, gate: {soak: 1h}}
    - {name: rest, clusterSelector: {}, maxUnavailable: 10%}
targetCustomizations: [{clusterSelector: {matchLabels: {ring: '1'}}, defaultNamespace: other}]";
pub const TIME: &str = "Seconds";
pub const CPU: &str = "CPU with children, s";

#[derive(Clone, Copy, PartialEq)]
pub enum Input {
    Raw,
    /// Each cluster has a value of its own, and so needs its own renders.
    ChartForEach,
}

pub fn title(input: Input, bundles: usize, clusters: usize) -> String {
    let style = if input == Input::Raw { "raw bundles" } else { "chart with a value for each" };
    format!("{TIDEGATE}: plan of one line, for {bundles} {style} on {clusters} clusters")
}

pub fn run(figures: &mut Figures) -> anyhow::Result<()> {
    let lab = Lab::bare(&[], &[])?;
    lab.hub.stop();
    let raw = [(100, 200), (1_000, 200), (100, 2_000), (1_000, 2_000)]
        .map(|(bundles, clusters)| (Input::Raw, bundles, clusters));
    for (number, (input, bundles, clusters)) in
        raw.into_iter().chain([20, 200].map(|clusters| (Input::ChartForEach, 1, clusters))).enumerate()
    {
        let mut section = figures.section(title(input, bundles, clusters));
        let repository = lab.git.create(&format!("plan-{number}"))?;
        (0..bundles).try_for_each(|index| write(&repository, input, index, "old"))?;
        repository.push("Base")?;
        write(&repository, input, 0, "new")?;
        let export = lab.folder().join("clusters.yaml");
        std::fs::write(&export, (0..clusters).map(cluster).collect::<String>())?;

        // The clock of the CPU has steps of 10 ms, which a short plan would not fill.
        let repeats = if input == Input::Raw { 5 } else { 1 };
        let cpu_before = meter::cpu_seconds(std::process::id())?;
        let start = Instant::now();
        for _ in 0..repeats {
            let mut command = Command::new(program("tidegate")?);
            let output = command
                .current_dir(&repository.folder)
                .args(["plan", "--base=HEAD", "--clusters"])
                .arg(&export)
                .output()?;
            let summary = format!("Changes to 1 bundle on {clusters} clusters.");
            ensure!(String::from_utf8_lossy(&output.stdout).contains(&summary), "the plan is wrong: {output:?}");
        }
        section.add(TIME, start.elapsed().as_secs_f64() / f64::from(repeats));
        section.add(CPU, (meter::cpu_seconds(std::process::id())? - cpu_before) / f64::from(repeats));
    }
    Ok(())
}

fn cluster(index: usize) -> String {
    format!("---\nkind: Cluster\nmetadata: {{name: {}, labels: {{ring: '{}'}}}}\n", cluster_name(index), index % 20)
}

fn write(repository: &Repository, input: Input, index: usize, value: &str) -> anyhow::Result<()> {
    let name = bundle_name(index);
    let files = match input {
        Input::Raw => vec![("fleet.yaml", SETTINGS.into()), ("a.yaml", config_map(&name, value))],
        Input::ChartForEach => {
            let settings = format!("{SETTINGS}\nhelm: {{values: {{value: '{value}-${{ .ClusterName }}'}}}}");
            small_chart(&name, "none").into_iter().chain([("fleet.yaml", settings)]).collect()
        }
    };
    files.iter().try_for_each(|(file, content)| repository.write(&format!("{name}/{file}"), content))
}
