//! Bundles near and past the limits.

use std::time::Duration;

use anyhow::{Context, Result};
use tidegate_e2e::within;

use crate::world::*;

/// Text that hardly compresses.
fn noise(bytes: usize, seed: u64) -> String {
    let mut state = seed * 2 + 1;
    let letters = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+/";
    let next = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        letters[(state >> 58) as usize]
    };
    String::from_utf8(std::iter::repeat_with(next).take(bytes).collect()).unwrap()
}

#[test]
fn a_raw_bundle_of_20_mib_deploys() -> Result<()> {
    let world = World::new("large", &["a"])?;
    for index in 0..32 {
        world
            .repo
            .write(&format!("part{index}.yaml"), &config_map(&format!("part{index}"), &noise(640 << 10, index)))?;
    }
    let commit = world.push_bundle("", &[])?;
    world.gitrepo(EVERYWHERE)?;
    // Each stage is slow in a debug build on a busy machine, so each is waited for on its own.
    let patience = Duration::from_secs(300);
    let exists = |get: &dyn Fn() -> Result<serde_json::Value>| {
        within(patience, || get()?.as_object().map(drop).context("absent"))
    };
    exists(&|| world.get("bundles", "large"))?;
    exists(&|| world.deployment("a", "large"))?;
    exists(&|| world.live("a", "configmaps/part0"))?;
    world.settle(commit)?;
    assert!(world.value("a", "part31")? == noise(640 << 10, 31));
    assert!(world.get("bundles", "large")?["spec"]["resources"].is_null());
    world.kubectl("delete gitrepo large --timeout=60s")?;
    until_null(|| world.deployment("a", "large"))?;
    let left = world.member("a").kubectl("-n large-agent get secrets -o name")?;
    assert_eq!(left, "secret/tidegate-agent\nsecret/tidegate-agent-key\n");
    Ok(())
}

#[test]
fn input_past_a_limit_is_refused_and_other_bundles_go_on() -> Result<()> {
    let world = World::new("limits", &["a"])?;
    let levels =
        (1..12).map(|level| format!("l{level}: &l{level} [{}]\n", vec![format!("*l{}", level - 1); 9].join(", ")));
    let bomb = format!("l0: &l0 [x]\n{}", levels.collect::<String>());
    world.repo.write("link/fleet.yaml", "")?;
    std::os::unix::fs::symlink("../../outside.yaml", world.repo.folder.join("link/a.yaml"))?;
    let commit = world.push(&[
        ("good/a.yaml", &config_map("v", "1")),
        ("bomb/a.yaml", &bomb),
        ("huge/a.yaml", &"#".repeat(65 << 20)),
        ("path/fleet.yaml", "helm: {chart: ., valuesFiles: [../../values.yaml]}"),
        ("chart/Chart.yaml", CHART),
        (
            "chart/templates/a.yaml",
            &[config_map("a", &noise(500 << 10, 1)), config_map("b", &noise(500 << 10, 2))].join("\n---\n"),
        ),
    ])?;
    world.gitrepo(&format!("{EVERYWHERE}, paths: ['*'], targetNamespace: limits"))?;
    world.until("bundles", "limits-good", "Ready", "")?;
    world.until("bundles", "limits-bomb", "ErrApplied", "aliases expand past the limit")?;
    world.until("bundles", "limits-chart", "ErrApplied", "too large for a Helm release")?;
    for words in [
        "huge/a.yaml: takes the bundle past the limit of 64 MiB",
        "link/a.yaml: leads out",
        "path/../../values.yaml: leads out",
    ] {
        world.until_commit(&commit, "ErrApplied", words)?;
    }
    Ok(())
}
