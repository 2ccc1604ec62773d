//! Gates, rollback, windows and offline clusters, on real clusters.

use anyhow::{Result, ensure};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tidegate_e2e::eventually;

use crate::world::*;

pub fn canary(gate: &str, more: &str) -> String {
    format!(
        "rolloutStrategy: {{partitions: [{{name: canary, clusterName: a, gate: {{{gate}}}}}, {{name: rest, clusterName: b}}], {more}}}"
    )
}

pub fn outcomes(world: &World) -> Result<Vec<String>> {
    let history: Value =
        serde_json::from_str(&world.lab.tidegate(&format!("history {0} -n {0} -o json", world.name))?)?;
    Ok(tidegate_model::base::object::items(&history, "/bundles/0/history")
        .iter()
        .map(|entry| entry["outcome"].as_str().unwrap().into())
        .collect())
}

fn until_event(world: &World, words: &str) -> Result<()> {
    eventually(|| {
        ensure!(world.kubectl("get events")?.contains(words), "no Event says {words}");
        Ok(())
    })
}

/// A Quartz line for one instant, some seconds from now.
fn once_in(seconds: i64) -> String {
    (Timestamp::now() + SignedDuration::from_secs(seconds)).strftime("%S %M %H %d %m ? %Y").to_string()
}

#[test]
fn a_commit_that_never_becomes_ready_reaches_the_canary_only_and_is_rolled_back() -> Result<()> {
    let world = World::new("canary", &["a", "b"])?;
    let first = world.push_bundle("", &[&config_map("v", "1"), &web("web:1")])?;
    world.gitrepo(&format!("{EVERYWHERE}, {}", canary("", "onFailure: Rollback")))?;
    world.settle(first)?;

    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
                  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    let bad = [&config_map("v", "2"), &config_map("new", "2"), claim, &web("web:missing")];
    world.push_bundle("", &bad)?;
    world.until_values("v", "21")?;
    world.until("bundles", "canary", "OutOfSync", "web:missing")?;
    let settings = "rolloutStrategy: {progressDeadline: 10s}";
    world.push_bundle(settings, &bad)?;
    let bundle = world.until(
        "bundles",
        "canary",
        "Stalled",
        "is rolled back: 1 of the clusters in canary failed: canary/a was not Ready within 10s",
    )?;
    assert_eq!(bundle["status"]["summary"]["nonReadyResources"][0]["name"], "canary/a");
    world.until_values("new", "--")?;
    world.says("rollback canary", 0, &["is rolled back already"]);
    assert_eq!(world.values("v")?, "11");
    assert!(world.live("a", "persistentvolumeclaims/data")?["metadata"]["uid"].is_string());

    // A commit that changes no object does not bring the bad revision back.
    let commit = world.push_bundle(&format!("{settings}\nlabels: {{a: b}}\nallowEmpty: false"), &bad)?;
    world.until_commit(&commit, "Stalled", "is rolled back")?;
    world.deploy("", &[&config_map("v", "3"), &web("web:1")])?;
    world.until("bundles", "canary", "Ready", "")?;
    assert_eq!(outcomes(&world)?, ["Complete", "RolledBack", "Complete"]);

    world.says("history canary", 0, &["was not Ready within 10s (", "deployment.apps canary/web", "web:missing"]);

    world.says("retry canary", 1, &["neither halted nor been rolled back"]);
    world.lab.tidegate("rollback canary --gitrepo -n canary")?;
    world.until_values("v", "11")
}

#[test]
fn a_revision_that_was_rolled_back_is_tried_again_through_its_gate() -> Result<()> {
    let world = World::new("second", &["a", "b"])?;
    let settings = canary("approval: true", "");
    let push = |settings: &str, value| {
        let settings = format!("defaultNamespace: second\n{settings}");
        world.push(&[("web/fleet.yaml", &settings), ("web/v.yaml", &config_map("v", value))])
    };
    let approve = |held| {
        world.until("bundles", "second-web", "OutOfSync", "run `tidegate approve second-web`")?;
        world.until_values("v", held)?;
        world.says("approve second-web", 0, &[]);
        world.until("bundles", "second-web", "Ready", "")
    };
    world.settle(push("", "1")?)?;
    push(&settings, "2")?;
    approve("21")?;
    world.says("rollback second", 1, &["pass --gitrepo"]);
    world.says("rollback second-web", 0, &[]);
    world.until("bundles", "second-web", "Stalled", "run `tidegate retry second-web`")?;
    world.until_values("v", "11")?;
    world.says("retry second-web", 0, &["starts again"]);
    approve("21")?;
    assert_eq!(world.values("v")?, "22");

    let commit = push(&settings.replace("clusterName: a", "clusterName: absent"), "2")?;
    let warning = message(&world.until_commit(&commit, "Ready", "")?, "Warning").to_owned();
    for gap in ["second/a is in no partition", "canary of second-web has a gate and no cluster"] {
        assert!(warning.contains(gap), "{warning}");
    }
    Ok(())
}

#[test]
fn a_gate_waits_for_the_soak_and_an_approval_of_this_revision() -> Result<()> {
    let world = World::new("approval", &["a", "b", "c"])?;
    let (settings, approve) = (canary("soak: 3s, approval: true", ""), |more| {
        world.lab.tidegate(&format!("approve approval -n approval{more}"))
    });
    world.push_bundle(&settings, &[&config_map("v", "1")])?;
    world.gitrepo(EVERYWHERE)?;
    let bundle = world.until("bundles", "approval", "Pending", "waits for approval")?;
    assert_eq!(
        (world.values("v")?.as_str(), &condition(&bundle, "Reconciling")["reason"]),
        ("1--", &json!("Approval"))
    );
    until_event(&world, "waits out its soak")?;
    assert!(approve(" --revision 0000000").is_err());
    approve("")?;
    let status = &world.until("bundles", "approval", "Pending", "in no partition")?["status"];
    assert_eq!(
        json!([status["partitions"][0]["name"], status["partitions"][0]["summary"]["ready"]]),
        json!(["canary", 1])
    );
    world.until_values("v", "11-")?;

    // A change that arrives during an error must not inherit the approval.
    world.put("Schedule", "invalid", "spec: {schedule: never, targets: {clusters: [{clusterSelector: {}}]}}")?;
    world.until("bundles", "approval", "ErrApplied", "the Schedule invalid")?;
    let commit = world.push_bundle(&settings, &[&config_map("v", "2")])?;
    world.until_commit(&commit, "ErrApplied", "the Schedule invalid")?;
    world.kubectl("delete schedule invalid")?;
    world.until("bundles", "approval", "OutOfSync", "waits for approval")?;
    assert_eq!(world.values("v")?, "21-");
    approve(" --now --cluster b")?;
    world.until_values("v", "22-")?;
    until_event(&world, "`tidegate approve --now` lets revision")
}

#[test]
fn changes_wait_for_their_window_and_a_freeze_wins() -> Result<()> {
    let mut world = World::new("windows", &["a", "b"])?;
    let commit = world.deploy("", &[&config_map("v", "1")])?;
    world.put("Cluster", "b", "spec: {schedule: '* * * * *'}")?;
    world.put(
        "Schedule",
        "freeze",
        "spec: {schedule: '* * * * *', deny: true, targets: {clusters: [{clusterName: b}]}}",
    )?;
    eventually(|| {
        ensure!(world.get("schedules", "freeze")?["status"]["matchingClusters"] == json!(["b"]));
        Ok(())
    })?;
    world.member("b").kubectl("-n windows delete configmap v")?;
    world.until_commit(&commit, "Modified", "missing")?;

    world.push_bundle("schedule: '0 0 1 1 *'\nscheduleWindow: 1s", &[&config_map("v", "2")])?;
    let bundle = world.until("bundles", "windows", "OutOfSync", "waiting for its window, at")?;
    assert_eq!(
        (condition(&bundle, "Scheduled")["status"].as_str(), bundle["status"]["unavailable"].as_i64()),
        (Some("True"), Some(0))
    );
    eventually(|| {
        ensure!(
            world.deployment("a", "windows")?["status"]["scheduledAt"]
                .as_str()
                .is_some_and(|at| at.ends_with("-01-01T00:00:00Z"))
        );
        Ok(())
    })?;
    world.push_bundle(&format!("schedule: '{}'", once_in(5)), &[&config_map("v", "2")])?;
    world.until_values("v", "2-")?;
    world.kubectl("delete schedule freeze")?;
    world.until_values("v", "22")?;

    // A promotion that its agent did not begin in time goes back to waiting.
    world.agents.remove("a");
    let commit = world.push_bundle("", &[&config_map("v", "3")])?;
    world.until_commit(&commit, "WaitApplied", "")?;
    world.put("Cluster", "a", "spec: {schedule: '0 0 1 1 *', scheduleWindow: 1s}")?;
    world.until("clusters", "a", "OutOfSync", "waiting for its window")?;
    world.start_agent("a")?;
    eventually(|| {
        ensure!(world.deployment("a", "windows")?["status"]["scheduled"] == true);
        Ok(())
    })?;
    assert_eq!(world.value("a", "v")?, "2");
    world.put("Cluster", "a", "spec: {schedule: '0 0 30 2 *'}")?;
    world.until("bundles", "windows", "ErrApplied", "never fires")?;
    world.put("Cluster", "a", "spec: {paused: false}")?;
    world.until_values("v", "33")
}

#[test]
fn an_offline_cluster_shows_as_such_uses_no_budget_and_catches_up() -> Result<()> {
    let mut world = World::new("dark", &["b"])?;
    let (lab, settings) = (world.lab, "rolloutStrategy: {maxUnavailable: 1}");
    let bootstrap = lab.add_cluster("dark", "a", &[])?;
    let start = || lab.agent(&lab.members[0], &bootstrap, &["--system-namespace=dark-agent", "--checkin-interval=4s"]);
    world.agents.insert("a", start()?);
    world.until("clusters", "a", "Ready", "")?;
    world.deploy(settings, &[&config_map("v", "1")])?;

    world.agents.remove("a");
    world.until("clusters", "a", "Offline", "last seen at 2")?;
    assert_eq!(world.until("gitrepos", "dark", "Offline", "Offline(1)")?["status"]["summary"]["offline"], 1);
    world.until("bundles", "dark", "Offline", "Offline(1) [Cluster dark/a]")?;
    for value in ["2", "3"] {
        world.push_bundle(settings, &[&config_map("v", value)])?;
        world.until_values("v", value)?;
    }
    world.until("bundles", "dark", "OutOfSync", "the cluster is offline")?;
    world.agents.insert("a", start()?);
    world.until_values("v", "33")
}

#[test]
fn a_freeze_holds_a_rollback_even_while_a_schedule_is_invalid() -> Result<()> {
    let world = World::new("frozen", &["a"])?;
    for value in ["1", "2"] {
        world.deploy("", &[&config_map("v", value)])?;
    }
    let everywhere = "targets: {clusters: [{clusterSelector: {}}]}";
    world.put("Schedule", "freeze", &format!("spec: {{schedule: '* * * * *', deny: true, {everywhere}}}"))?;
    world.put("Schedule", "invalid", &format!("spec: {{schedule: never, {everywhere}}}"))?;
    world.until("bundles", "frozen", "ErrApplied", "the Schedule invalid")?;
    world.lab.tidegate("rollback frozen -n frozen")?;
    let waits = "is to be rolled back once a pause or a freeze ends";
    world.until("bundles", "frozen", "ErrApplied", waits)?;
    world.kubectl("delete schedule invalid")?;
    world.until("bundles", "frozen", "Stalled", waits)?;
    assert_eq!(world.values("v")?, "2");

    world.kubectl("delete schedule freeze")?;
    world.until_values("v", "1")
}

#[test]
fn a_dead_canary_does_not_pass_its_soak() -> Result<()> {
    let mut world = World::new("dead-canary", &["a", "b"])?;
    world.deploy("", &[&config_map("v", "1")])?;
    // The long soak holds the gate until the agent is surely dead, however slow this machine is.
    world.push_bundle(&canary("soak: 1h", ""), &[&config_map("v", "2")])?;
    world.until("bundles", "dead-canary", "OutOfSync", "waits out its soak")?;
    world.agents.remove("a");
    world.push_bundle(&canary("soak: 2s", ""), &[&config_map("v", "2")])?;
    eventually(|| world.lab.tidegate("approve dead-canary --loosen -n dead-canary"))?;
    let bundle = world.until("bundles", "dead-canary", "OutOfSync", "to confirm")?;
    assert_eq!(condition(&bundle, "Reconciling")["reason"], "Soak");
    assert_eq!(world.value("b", "v")?, "1");

    // The new agent has watched for no time, so the soak starts again, and its second answer opens the gate.
    let first_request = world.deployment("a", "dead-canary")?["spec"]["confirmationRequest"].clone();
    world.start_agent("a")?;
    world.until_values("v", "22")?;
    let confirmation = &world.deployment("a", "dead-canary")?["status"]["confirmation"];
    assert!(confirmation["readyMilliseconds"].as_i64() >= Some(2000), "{confirmation} after {first_request}");
    Ok(())
}

#[test]
fn require_approval_asks_before_the_last_partition() -> Result<()> {
    let world = World::new("required", &["a", "b"])?;
    world.deploy("", &[&config_map("v", "1")])?;
    let settings = |prod: &str| {
        format!(
            "rolloutStrategy: {{partitions: [{{name: canary, clusterName: a}}, {{name: prod, clusterName: b, {prod}}}]}}"
        )
    };
    let commit = world.push_bundle(&settings("gate: {approval: true}"), &[&config_map("v", "2")])?;
    world.says("check", 1, &["fleet.yaml", "requireApproval"]);
    world.until_commit(&commit, "ErrApplied", "requireApproval")?;
    assert_eq!(world.values("v")?, "11");

    let commit = world.push_bundle(&settings("requireApproval: true"), &[&config_map("v", "2")])?;
    let bundle = world.until("bundles", "required", "OutOfSync", "waits for approval to start")?;
    assert_eq!(condition(&bundle, "Reconciling")["reason"], "Approval");
    assert_eq!(world.values("v")?, "21");
    world.says("approve required", 0, &["prod"]);
    world.settle(commit)?;
    assert_eq!(world.values("v")?, "22");
    Ok(())
}
