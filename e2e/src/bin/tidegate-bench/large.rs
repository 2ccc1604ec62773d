//! One changed line in a raw bundle of 5,000 objects, on a real agent.

use std::time::Instant;

use tidegate_e2e::Repository;
use tidegate_model::base::names::DEFAULT_WORKSPACE;

use crate::contender::{Contender, SOURCE, TIDEGATE};
use crate::figures::{Figures, median};
use crate::input::config_map;
use crate::meter;
use crate::site::{LOOK, Site};

const FILES: usize = 50;
const OBJECTS_IN_A_FILE: usize = 100;
const UPDATES: usize = 3;
const OBJECT_METRIC: &str = r#"resource="configmaps""#;
pub const INSTALL: &str = "First install, s";
pub const UPDATE: &str = "Push to Ready, s";
pub const WRITES: &str = "Writes of its objects, dry runs too, at most";
pub const PEAK: &str = "The agent's peak memory, MiB";

pub fn title() -> String {
    format!("{TIDEGATE}: one line in a bundle of {} objects", FILES * OBJECTS_IN_A_FILE)
}

pub fn run(figures: &mut Figures) -> anyhow::Result<()> {
    let mut section = figures.section(title());
    let site = Site::start(&Contender::Tidegate)?;
    let member = &site.hub.lab.members[0];
    let until_ready = |commit: &str| {
        let path = format!("/apis/fleet.cattle.io/v1alpha1/namespaces/{DEFAULT_WORKSPACE}/gitrepos/{SOURCE}");
        meter::until(LOOK * 10, || {
            let status = site.hub.lab.hub.get(&path)?["status"].take();
            Ok(status["commit"] == commit && status["display"]["state"] == "Ready")
        })
    };
    let repository = site.hub.lab.git.create("large")?;
    repository.write("fleet.yaml", "defaultNamespace: default")?;
    (0..FILES).try_for_each(|file| write(&repository, file, "first"))?;
    let commit = repository.push("Add")?;
    let start = Instant::now();
    site.hub.follow(&repository, &commit)?;
    until_ready(&commit)?;
    section.add(INSTALL, start.elapsed().as_secs_f64());

    let mut times = Vec::new();
    let mut most_writes = 0;
    for file in 0..UPDATES {
        meter::until_quiet(member)?;
        let writes = member.writes(OBJECT_METRIC)?;
        write(&repository, file, "second")?;
        let (commit, start) = site.push(&repository)?;
        site.until_value(&format!("object-{file}-0"), "second")?;
        until_ready(&commit)?;
        times.push(start.elapsed().as_secs_f64());
        meter::until_quiet(member)?;
        most_writes = most_writes.max(member.writes(OBJECT_METRIC)? - writes);
    }
    section.add(UPDATE, median(times));
    section.add(WRITES, most_writes as f64);
    section.add(PEAK, meter::mebibytes(site.agent.id(), "VmHWM")?);
    Ok(())
}

/// Only the file's first object gets `value`.
fn write(repository: &Repository, file: usize, value: &str) -> anyhow::Result<()> {
    let object = |index| config_map(&format!("object-{file}-{index}"), if index == 0 { value } else { "same" });
    repository.write(&format!("{file}.yaml"), &Vec::from_iter((0..OBJECTS_IN_A_FILE).map(object)).join("---\n"))
}
