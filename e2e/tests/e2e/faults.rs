//! Chaos, and bad input that must stop nothing else.

use std::net::TcpListener;
use std::time::Duration;

use anyhow::Result;
use tidegate_e2e::{Lab, chaos};

use crate::world::*;

#[test]
fn a_short_run_of_chaos_loses_nothing() -> Result<()> {
    chaos::run(&Lab::start(&chaos::MEMBERS)?, 0, Duration::from_secs(1))
}

#[test]
fn a_malformed_object_and_repositories_that_hang_stop_nothing_else() -> Result<()> {
    let (lab, silent) = (Lab::start(&["a"])?, TcpListener::bind("127.0.0.1:0")?);
    let mut controller = lab.controller_with(&["--git-timeout=10m"], &[])?;
    let world = World::in_lab(&lab, "troubled", &["a"])?;
    let deep = format!("{}1{}", "{a: ".repeat(200), "}".repeat(200));
    world.put("Cluster", "deep", &format!("spec: {{templateValues: {deep}}}"))?;
    world.put("Bundle", "deep", &format!("spec: {{helm: {{values: {deep}}}}}"))?;
    for index in 0..3 {
        world.put(
            "GitRepo",
            &format!("silent-{index}"),
            &format!("spec: {{repo: 'http://{}/a'}}", silent.local_addr()?),
        )?;
    }
    world.deploy("", &[&config_map("v", "1")])?;
    controller.restart()?;
    world.deploy("", &[&config_map("v", "2")])?;
    assert!(controller.whole_log().contains("cannot read troubled/deep"), "{}", controller.log());
    let commit = world.push_bundle(&format!("patches: [{{operations: [{{path: /a, value: {deep}}}]}}]"), &[])?;
    world.until_commit(&commit, "Stalled", "nested deeper than the limit").map(drop)
}
