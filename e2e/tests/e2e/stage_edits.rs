//! Edits of a GitRepo, and unrelated commits, that must take nothing past a stage or a window.

use anyhow::{Result, ensure};
use serde_json::Value;
use tidegate_e2e::eventually;
use tidegate_model::base::object::items;

use crate::slips::json_of;
use crate::stages::{ENVIRONMENTS, release, stages, start, until_both, until_stage};
use crate::world::*;

/// It opens for an hour in 2099.
const CLOSED_ON_B: &str = "targetCustomizations: [{clusterName: b, schedule: '0 0 0 1 1 ? 2099'}]";

/// Each word is a stage's name and its cluster, with `:` between.
fn named(words: &str) -> String {
    let stage = |(name, cluster): (&str, &str)| format!("{{name: {name}, clusterName: {cluster}}}");
    let all: Vec<String> = words.split(' ').filter_map(|word| word.split_once(':')).map(stage).collect();
    format!("{EVERYWHERE}, stages: [{}]", all.join(", "))
}

#[test]
fn neither_another_stages_name_nor_another_order_passes_a_failed_commit() -> Result<()> {
    let world = World::new("shuffled", &ENVIRONMENTS)?;
    let first = start(&world, &named("dev:a test:b prod:c"))?;
    let breaks_b = "targetCustomizations: [{clusterName: b, kustomize: {dir: absent}}]";
    world.repo.write("one/fleet.yaml", &format!("defaultNamespace: shuffled\n{breaks_b}"))?;
    let second = world.push(&[("two/map.yaml", &config_map("two", "2"))])?;
    until_stage(&world, "test", &second, "Failed")?;
    for (edited, passed, failed) in [("local:a dev:b prod:c", "local", "dev"), ("dev:b local:a prod:c", "local", "dev")]
    {
        world.gitrepo(&named(edited))?;
        world.until("gitrepos", "shuffled", "ErrApplied", "")?;
        until_stage(&world, passed, &second, "Passed")?;
        until_stage(&world, failed, &second, "Failed")?;
        assert_eq!(until_stage(&world, "prod", &first, "Passed")?["nextCommit"], Value::Null);
    }
    assert_eq!(world.value("c", "two")?, "1");
    Ok(())
}

#[test]
fn a_stages_rollback_outlasts_an_unrelated_commit_and_shows_its_cause() -> Result<()> {
    let world = World::new("stuck", &ENVIRONMENTS[..1])?;
    let first = start(&world, &format!("{}, rolloutStrategy: {{onFailure: Rollback}}", named("dev:a")))?;
    let failed = world.push(&[("one/job.yaml", &job("migrate", "failing", ""))])?;
    world.until("gitrepos", "stuck", "Stalled", "is rolled back")?;
    let unrelated = world.push(&[("two/map.yaml", &config_map("two", "2"))])?;
    eventually(|| {
        let dev = until_stage(&world, "dev", &first, "Passed")?;
        ensure!(dev["nextCommit"] == unrelated.as_str() && dev["waitsFor"] == "Approval", "{dev}");
        Ok(())
    })?;
    world.says("stages stuck", 0, &[&format!("rolled back from {failed:.12}")]);
    let history = json_of(&world, "history stuck-one")?.to_string();
    assert!(history.contains("migrate"), "{history}");
    std::fs::remove_file(world.repo.folder.join("one/job.yaml"))?;
    until_stage(&world, "dev", &world.push(&[])?, "Passed")?;
    world.until_values("two", "2")
}

#[test]
fn a_customizations_window_holds_a_removal_in_a_stage_and_through_a_rename() -> Result<()> {
    let world = World::new("shuttered", &ENVIRONMENTS[..2])?;
    start(&world, &stages("", ""))?;
    let windowed = world.push(&[("one/fleet.yaml", &format!("defaultNamespace: shuttered\n{CLOSED_ON_B}"))])?;
    until_stage(&world, "staging", &windowed, "Passed")?;
    std::fs::remove_dir_all(world.repo.folder.join("one"))?;
    world.until_commit(&world.push(&[])?, "OutOfSync", "window")?;
    assert_eq!(world.values("one")?, "-1");

    // The new manifest has neither the stages nor the pause.
    world.says("pause gitrepo shuttered", 0, &[]);
    release(&world, "2")?;
    std::fs::remove_dir_all(world.repo.folder.join("one"))?;
    world.push(&[])?;
    world.put(
        "GitRepo",
        "renamed",
        &format!("spec: {{repo: '{}', pollingInterval: 1s, {EVERYWHERE}}}", world.repo.url),
    )?;
    eventually(|| {
        let spec = &world.get("gitrepos", "renamed")?["spec"];
        ensure!(spec["paused"] == true && items(spec, "/stages").len() == 3, "{spec}");
        Ok(())
    })?;
    world.kubectl("delete gitrepo shuttered --timeout=80s")?;
    eventually(|| {
        let orphans = &world.get("clusters", "b")?["status"]["orphans"];
        ensure!(items(orphans, "").contains(&"shuttered-one".into()), "{orphans}");
        Ok(())
    })?;
    assert_eq!([world.values("one")?, world.values("two")?], ["-1", "11"]);
    world.says("resume gitrepo renamed", 0, &[]);
    world.until_values("two", "22")
}

#[test]
fn a_removal_that_waits_for_its_window_is_not_ready_and_survives_a_rename() -> Result<()> {
    let world = World::new("latched", &ENVIRONMENTS[..2])?;
    world.settle(release(&world, "1")?)?;
    until_both(&world, "11")?;
    world.settle(world.push(&[("one/fleet.yaml", &format!("defaultNamespace: latched\n{CLOSED_ON_B}"))])?)?;
    std::fs::remove_dir_all(world.repo.folder.join("one"))?;
    world.until_commit(&world.push(&[])?, "OutOfSync", "window")?;
    world.put(
        "GitRepo",
        "renamed",
        &format!("spec: {{repo: '{}', pollingInterval: 1s, {EVERYWHERE}}}", world.repo.url),
    )?;
    world.kubectl("delete gitrepo latched --timeout=80s")?;
    world.until("gitrepos", "renamed", "Ready", "")?;
    until_null(|| world.deployment("b", "latched-one"))?;
    assert_eq!(world.values("one")?, "-1");
    Ok(())
}

#[test]
fn an_edit_of_the_gitrepo_rides_on_no_promotion_or_hotfix_and_can_be_rolled_back() -> Result<()> {
    let world = World::new("unsettled", &ENVIRONMENTS)?;
    let gated = stages("requireApproval: true", "requireApproval: true");
    let pipeline = |paths: &str| world.gitrepo(&format!("{gated}, paths: [{paths}]"));
    let first = release(&world, "1")?;
    world.gitrepo(&format!("{EVERYWHERE}, paths: [one, two]"))?;
    world.until_commit(&first, "Ready", "")?;
    pipeline("one, two")?;
    let second = world.push(&[("one/map.yaml", &config_map("one", "2"))])?;
    until_stage(&world, "dev", &second, "Passed")?;
    world.says("pause cluster b", 0, &[]);
    world.says("promote unsettled --to staging --yes", 0, &[]);
    world.says(&format!("promote unsettled --to prod --commit {second} --yes"), 0, &[]);
    pipeline("one")?;
    world.until_values("two", "-11")?;
    eventually(|| {
        ensure!(world.cli("promote unsettled --to staging --dry-run")?.1.contains("change with it: paths"));
        Ok(())
    })?;
    world.says("promote unsettled --to staging --yes", 0, &[]);
    // Otherwise the first reading would pass staging, and production was promised that one.
    eventually(|| {
        let dry_run = json_of(&world, "promote unsettled --to staging --dry-run")?;
        ensure!(!dry_run["changes"][0]["summary"].to_string().contains("paths"), "{dry_run}");
        Ok(())
    })?;
    world.says("resume cluster b", 0, &[]);
    world.until_values("two", "--1")?;
    until_stage(&world, "staging", &second, "Passed")?;
    assert_eq!(until_stage(&world, "prod", &first, "Passed")?["waitsFor"], "Approval");

    world.repo.git(&["switch", "--create", "hotfix", &first])?;
    let hotfix = world.push(&[("one/map.yaml", &config_map("one", "3"))])?;
    world.says(&format!("promote unsettled --to prod --now --commit {hotfix} --yes"), 0, &[]);
    until_stage(&world, "prod", &hotfix, "Passed")?;
    assert_eq!([world.values("one")?, world.values("two")?], ["223", "--1"]);

    world.says("rollback unsettled --gitrepo --stage dev --yes", 0, &[]);
    world.until_values("two", "1-1")
}
