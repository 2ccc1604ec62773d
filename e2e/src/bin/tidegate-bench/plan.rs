//! `tidegate plan`, for a change to every bundle.

use std::process::Command;
use std::time::Instant;

use anyhow::ensure;
use tidegate_e2e::{Lab, program};

use crate::input::{BUNDLES, bundle_name, cluster_name, config_map};
use crate::meter;

const CLUSTERS: usize = 1_000;
const SETTINGS: &str = "rolloutStrategy:
  partitions:
    - {name: canary, clusterSelector: {matchLabels: {ring: '0'}}, gate: {soak: 1h}}
    - {name: rest, clusterSelector: {}, maxUnavailable: 10%}
targetCustomizations: [{clusterSelector: {matchLabels: {ring: '1'}}, defaultNamespace: other}]";

pub fn run() -> anyhow::Result<()> {
    meter::heading(format_args!("Tidegate: plan for {BUNDLES} raw bundles on {CLUSTERS} clusters"));
    let lab = Lab::bare(&[], &[])?;
    let repository = lab.git.create("plan")?;
    let export = lab.folder().join("clusters.yaml");
    lab.hub.stop();
    let cluster = |index| {
        format!("---\nkind: Cluster\nmetadata: {{name: {}, labels: {{ring: '{}'}}}}\n", cluster_name(index), index % 20)
    };
    std::fs::write(&export, (0..CLUSTERS).map(cluster).collect::<String>())?;
    let write = |value: &str| {
        (0..BUNDLES).map(bundle_name).try_for_each(|name| {
            repository.write(&format!("{name}/fleet.yaml"), SETTINGS)?;
            repository.write(&format!("{name}/a.yaml"), &config_map(&name, value))
        })
    };
    write("old")?;
    repository.push("Base")?;
    write("new")?;
    let once = |_| {
        let mut command = Command::new(program("tidegate")?);
        let start = Instant::now();
        let output = command
            .current_dir(&repository.folder)
            .args(["plan", "--base=HEAD", "--clusters"])
            .arg(&export)
            .output()?;
        let summary = format!("Changes to {BUNDLES} bundles on {CLUSTERS} clusters.");
        ensure!(String::from_utf8_lossy(&output.stdout).contains(&summary), "the plan is wrong: {output:?}");
        Ok(start.elapsed())
    };
    meter::percentiles("From a file of clusters", (0..5).map(once).collect::<anyhow::Result<_>>()?);
    Ok(())
}
