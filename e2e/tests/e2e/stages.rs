//! A whole commit moves from dev to production, and can go back.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tidegate_e2e::eventually;
use tidegate_model::base::object::{items, text};

use crate::slips::json_of;
use crate::volumes::{bind, claim};
use crate::world::*;

pub const ENVIRONMENTS: [&str; 3] = ["a env=dev", "b env=staging", "c env=prod"];

/// `staging` and `prod` are further fields of those stages.
pub fn stages(staging: &str, prod: &str) -> String {
    let stage =
        |env: &str, more: &str| format!("{{name: {env}, clusterSelector: {{matchLabels: {{env: {env}}}}}, {more}}}");
    format!("{EVERYWHERE}, stages: [{}, {}, {}]", stage("dev", ""), stage("staging", staging), stage("prod", prod))
}

/// Pushes the folders `one` and `two`, each with a ConfigMap of its name.
pub fn release(world: &World, value: &str) -> Result<String> {
    for name in ["one", "two"] {
        world.repo.write(&format!("{name}/fleet.yaml"), &format!("defaultNamespace: {}", world.name))?;
        world.repo.write(&format!("{name}/map.yaml"), &config_map(name, value))?;
    }
    world.push(&[])
}

/// Waits until one stage has a commit and is in this state.
pub fn until_stage(world: &World, name: &str, commit: &str, state: &str) -> Result<Value> {
    eventually(|| {
        let repo = world.get("gitrepos", world.name)?;
        let stage = items(&repo, "/status/stages").iter().find(|stage| stage["name"] == name).unwrap_or(&Value::Null);
        ensure!(
            text(stage, "/commit") == commit && stage["state"] == state,
            "{name} is not {state} at {commit}: {}",
            repo["status"]
        );
        Ok(stage.clone())
    })
}

pub fn until_both(world: &World, want: &str) -> Result<()> {
    ["one", "two"].into_iter().try_for_each(|name| world.until_values(name, want))
}

/// Every cluster runs the value 1, and the GitRepo then gets its stages.
pub fn start(world: &World, stages: &str) -> Result<String> {
    let first = world.settle(release(world, "1")?)?;
    world.gitrepo(stages)?;
    until_stage(world, "dev", &first, "Passed")?;
    Ok(first)
}

#[test]
fn each_stage_has_its_own_commit_and_one_promotion_moves_all_bundles() -> Result<()> {
    let world = World::new("ladder", &ENVIRONMENTS)?;
    let first = release(&world, "1")?;
    world.gitrepo(&stages("gate: {soak: 1s}", "requireApproval: true"))?;
    until_stage(&world, "staging", &first, "Passed")?;
    assert_eq!(until_stage(&world, "prod", "", "Pending")?["waitsFor"], "Approval");
    until_both(&world, "11-")?;
    world.says("promote ladder --to prod", 0, &["ladder-one", "ladder-two"]);
    world.says(&format!("wait ladder --commit {first} --timeout 60s"), 0, &[]);

    let second = release(&world, "2")?;
    until_stage(&world, "staging", &second, "Passed")?;
    world.gitrepo(&stages("gate: {soak: 1h}", "requireApproval: true"))?;
    let mut commits = Vec::new();
    for value in ["3", "4", "5"] {
        commits.push(release(&world, value)?);
        until_stage(&world, "dev", &commits[commits.len() - 1], "Passed")?;
    }
    let staging = until_stage(&world, "staging", &commits[0], "Soaking")?;
    assert_eq!([&staging["nextCommit"], &staging["waitsFor"]], [&commits[2], "PresentCommit"]);
    until_both(&world, "531")?;
    world.says(&format!("wait ladder --commit {} --stage dev --timeout 30s", commits[1]), 0, &[]);
    world.says(&format!("wait ladder --commit {second} --timeout 2s"), 3, &[]);
    let why = json_of(&world, "why ladder-one c")?;
    assert_eq!([&why["stage"], &why["stageCommit"], &why["commit"], &why["state"]], ["prod", &first, &first, "Ready"]);
    assert_eq!(json_of(&world, "status -k gitrepo")?["items"][0]["stages"][2]["nextCommit"], second.as_str());

    world.repo.write("one/map.yaml", &config_map("one", "6"))?;
    let planned = json_of(&world, "plan --base HEAD")?;
    let kinds: Vec<&Value> = items(&planned, "/rollouts/0/steps").iter().map(|step| &step["kind"]).collect();
    assert_eq!(kinds, ["stage", "wave", "stage", "wave", "soak", "approval", "stage", "wave"]);
    assert_eq!(items(&planned, "/fromRunning").len(), 2, "{planned}");
    let relabelled = json_of(&world, "plan --relabel c env=dev")?;
    assert_eq!(relabelled["groups"][0]["objects"][0]["fields"][0]["after"], "5", "{relabelled}");

    let preview = json_of(&world, "promote ladder --to prod --dry-run")?;
    let change = &preview["changes"][0];
    assert_eq!(
        [&change["from"], &change["to"], &change["groups"][1]["clusters"][0]],
        [&first, &second, "c"],
        "{preview}"
    );
    assert_eq!(world.values("one")?, "531");
    world.says("promote ladder --to prod --yes --reason release", 0, &[]);
    until_both(&world, "532")?;
    let listed = json_of(&world, "stages ladder")?;
    let request = &listed["requests"][0];
    assert_eq!(
        json!([request["commit"], request["request"]["reason"], request["verified"]]),
        json!([second, "release", true])
    );
    assert_eq!(items(&listed, "/commits").len(), 5);

    world.kubectl("delete gitrepo ladder --timeout=80s")?;
    assert_eq!(world.kubectl("get sourcerevisions,assignments,promotions -o name")?, "");
    Ok(())
}

#[test]
fn a_rollback_of_three_commits_needs_no_git_server_and_keeps_a_claim() -> Result<()> {
    let world = World::new("backwards", &["a env=prod", "b env=dev"])?;
    world.repo.write("old/fleet.yaml", "defaultNamespace: backwards")?;
    world.repo.write("old/map.yaml", &config_map("old", "1"))?;
    let two_stages = "stages: [{name: dev, clusterName: b}, {name: prod, clusterName: a}]";
    let first = start(&world, &format!("{EVERYWHERE}, {two_stages}"))?;
    // Only a's claim is ever bound.
    let only_prod = "defaultNamespace: backwards\ntargetCustomizations: [{clusterName: b, doNotDeploy: true}]";
    let with_claim = world.push(&[("db/fleet.yaml", only_prod), ("db/claim.yaml", &claim("name: data"))])?;
    let uid = bind(&world, "data")?;
    until_stage(&world, "prod", &with_claim, "Passed")?;
    world.repo.git(&["rm", "-r", "old"])?;
    until_stage(&world, "prod", &release(&world, "3")?, "Passed")?;
    let last = release(&world, "4")?;
    until_stage(&world, "prod", &last, "Passed")?;
    until_null(|| world.get("bundles", "backwards-old"))?;

    let moved = world.repo.bare.with_extension("away");
    std::fs::rename(&world.repo.bare, &moved)?;
    world.says("rollback backwards-one", 1, &["--gitrepo"]);
    world.says(
        &format!("rollback backwards --gitrepo --stage prod --to {first:.7}"),
        0,
        &["backwards-db", "backwards-old"],
    );
    until_both(&world, "14")?;
    world.until_values("old", "1-")?;
    assert_eq!(world.until("bundles", "backwards-db", "Stalled", "")?["status"]["heldRemovals"]["count"], 1);
    world.says("approve backwards --gitrepo", 0, &["backwards-db"]);
    until_null(|| world.deployment("a", "backwards-db"))?;
    assert_eq!(world.uid("persistentvolumeclaims/data")?, uid);
    world.says(&format!("wait backwards --commit {last}"), 1, &["rolled back"]);

    std::fs::rename(&moved, &world.repo.bare)?;
    let fix = release(&world, "5")?;
    until_stage(&world, "dev", &fix, "Passed")?;
    assert_eq!(until_stage(&world, "prod", &first, "Passed")?["held"], true);
    world.says("promote backwards --to prod", 0, &[]);
    until_stage(&world, "prod", &fix, "Passed")?;
    assert_eq!([world.values("one")?, world.values("old")?], ["55", "--"]);
    assert_eq!(world.uid("persistentvolumeclaims/data")?, uid);
    Ok(())
}

#[test]
fn a_failure_or_an_unreadable_folder_holds_the_whole_commit() -> Result<()> {
    let world = World::new("spoilt", &["a env=dev", "b env=prod"])?;
    let two_stages = "stages: [{name: dev, clusterName: a}, {name: prod, clusterName: b}]";
    let strategy = "rolloutStrategy: {onFailure: Rollback}";
    let first = start(&world, &format!("{EVERYWHERE}, {two_stages}, {strategy}"))?;
    world.repo.write("two/web.yaml", &web("missing"))?;
    world.repo.write("one/map.yaml", &config_map("one", "2"))?;
    // Only this commit has the short deadline, which a good one could miss on a busy machine.
    let bad = world.push(&[("two/fleet.yaml", "defaultNamespace: spoilt\nrolloutStrategy: {progressDeadline: 3s}")])?;
    world.until_commit(&bad, "Stalled", "")?;
    until_stage(&world, "dev", &first, "Passed")?;
    until_both(&world, "11")?;
    world.says(&format!("wait spoilt --commit {bad} --stage prod"), 1, &["failed"]);

    world.repo.write("two/web.yaml", &web("app:1"))?;
    world.repo.write("three/fleet.yaml", "labels: [oops")?;
    let unreadable = release(&world, "3")?;
    until_stage(&world, "dev", &unreadable, "Failed")?;
    until_both(&world, "31")?;
    world.says(&format!("promote spoilt --to prod --now --commit {unreadable}"), 1, &["cannot be read"]);

    world.repo.git(&["rm", "-r", "three"])?;
    let good = release(&world, "4")?;
    until_stage(&world, "prod", &good, "Passed")?;
    until_both(&world, "44")
}

#[test]
fn a_stage_that_skips_commits_keeps_moved_objects_and_a_renamed_release() -> Result<()> {
    let world = World::new("leapfrog", &["a env=prod", "b env=dev"])?;
    let named = config_map("x", "1").replace("name: x", "name: '{{ .Release.Name }}' ");
    world.repo.write("chart/fleet.yaml", "defaultNamespace: leapfrog")?;
    world.repo.write("chart/Chart.yaml", CHART)?;
    world.repo.write("chart/templates/all.yaml", &named)?;
    world.repo.write("one/wanderer.yaml", &config_map("wanderer", "1"))?;
    let two_stages = "stages: [{name: dev, clusterName: b}, {name: prod, clusterName: a, requireApproval: true}]";
    let first = start(&world, &format!("{EVERYWHERE}, {two_stages}"))?;
    let uid = world.uid("configmaps/wanderer")?;

    world.repo.git(&["mv", "one/wanderer.yaml", "two/"])?;
    until_stage(&world, "dev", &world.push(&[])?, "Passed")?;
    world.repo.git(&["mv", "chart", "renamed"])?;
    let renamed = world.push(&[])?;
    world.until("bundles", "leapfrog-chart", "Stalled", "its chart has moved")?;
    world.says("approve leapfrog-chart", 0, &["in dev"]);
    until_stage(&world, "dev", &renamed, "Passed")?;
    world.until_values("leapfrog-chart", "1-")?;

    // Approving dev has approved nothing for production.
    let last = release(&world, "2")?;
    until_stage(&world, "dev", &last, "Passed")?;
    world.says("promote leapfrog --to prod", 0, &[]);
    until_both(&world, "22")?;
    world.until("bundles", "leapfrog-chart", "Stalled", "its chart has moved")?;
    assert_eq!(world.values("leapfrog-chart")?, "1-");
    assert_eq!(world.uid("configmaps/wanderer")?, uid);

    world.says(&format!("rollback leapfrog --gitrepo --stage prod --to {first}"), 0, &[]);
    until_stage(&world, "prod", &first, "Passed")?;
    assert_eq!([world.values("one")?, world.values("leapfrog-renamed")?], ["12", "-1"]);
    assert_eq!(world.uid("configmaps/wanderer")?, uid);
    Ok(())
}
