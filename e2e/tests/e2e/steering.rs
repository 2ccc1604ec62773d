//! Who may steer a stage, hotfixes, and pins.

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tidegate_e2e::{Lab, eventually, program};

use crate::slips::{json_of, until_reason};
use crate::stages::{ENVIRONMENTS, release, stages, start, until_both, until_stage};
use crate::world::*;

#[test]
fn the_right_to_promote_is_for_one_stage_and_one_name() -> Result<()> {
    let world = World::new("warden", &ENVIRONMENTS)?;
    let first = start(&world, &stages("requireApproval: true", "requireApproval: true"))?;
    let second = release(&world, "2")?;
    until_stage(&world, "dev", &second, "Passed")?;
    let user = "system:serviceaccount:warden:tester";
    world.kubectl("create serviceaccount tester")?;
    world
        .kubectl("create role promote --verb=patch --resource=promotions.tidegate.io --resource-name=warden.staging")?;
    world.kubectl("create rolebinding promote --role=promote --serviceaccount=warden:tester")?;
    world.kubectl("create clusterrolebinding warden --clusterrole=tidegate-viewer --serviceaccount=warden:tester")?;
    let token = world.kubectl("create token tester")?;
    let kubeconfig = world.lab.folder().join("warden.kubeconfig");
    std::fs::copy(&world.lab.hub.kubeconfig, &kubeconfig)?;
    let as_tester = format!("--kubeconfig {}", kubeconfig.display());
    world.lab.hub.kubectl(&format!("{as_tester} config set-credentials tester --token={}", token.trim()))?;
    world.lab.hub.kubectl(&format!("{as_tester} config set-context --current --user=tester"))?;

    world.says(&format!("{as_tester} promote warden --to prod --now"), 1, &["warden.prod"]);
    world.says(&format!("{as_tester} rollback warden --gitrepo --stage prod --to {first}"), 1, &["warden.prod"]);
    world.says(&format!("{as_tester} pin warden --cluster c --commit {second}"), 1, &["warden.prod"]);
    let patch = |stage: &str, spec: serde_json::Value| {
        world.kubectl(&format!("{as_tester} patch promotion warden.{stage} --type=merge -p {}", json!({"spec": spec})))
    };
    let refusal = |result: Result<String>| result.err().map(|error| error.to_string()).unwrap_or_default();
    assert!(
        refusal(patch("prod", json!({"action": "Promote", "now": true, "requestedBy": user}))).contains("Forbidden")
    );
    for name in [json!("admin"), json!(null)] {
        assert!(refusal(patch("staging", json!({"action": "Promote", "requestedBy": name}))).contains(user));
    }
    world.kubectl("create role owner --verb=* --resource=audittrails.tidegate.io")?;
    world.kubectl("create rolebinding owner --role=owner --serviceaccount=warden:tester")?;
    eventually(|| world.kubectl(&format!("{as_tester} auth can-i delete audittrails.tidegate.io")))?;
    assert!(
        refusal(patch("staging", json!({"action": "Promote", "requestedBy": "admin", "via": user}))).contains(user)
    );
    patch("staging", json!({"action": "Pin", "cluster": "warden/c", "commit": second, "requestedBy": user}))?;
    eventually(|| json_of(&world, "stages warden")?["requests"][0]["refusal"].as_str().map(drop).context("no answer"))?;

    // The objects are in Secrets, which a viewer may not read.
    let promoted = json_of(&world, &format!("{as_tester} promote warden --to staging"))?;
    assert_eq!(
        json!([promoted["changes"][0]["bundles"][1]["name"], promoted["changes"][0]["groups"]]),
        json!(["warden-two", []])
    );
    let record = &promoted["requests"][0];
    assert_eq!(json!([record["request"]["requestedBy"], record["verified"]]), json!([user, true]));
    until_stage(&world, "staging", &second, "Passed")?;
    until_both(&world, "221")
}

#[test]
fn a_name_that_the_server_does_not_check_is_marked() -> Result<()> {
    let lab = Lab::with_flags(&["a"], &["--disable-admission-plugins=ValidatingAdmissionPolicy"])?;
    let mut controller = lab.controller()?;
    let world = World::in_lab(&lab, "unvouched", &["a"])?;
    world.settle(release(&world, "1")?)?;
    assert_eq!(json_of(&world, "pin unvouched --cluster a")?["requests"][0]["verified"], false);
    world.says("stages unvouched", 0, &["(unverified)"]);

    // The audit trail also gets what was done and undone while no controller ran.
    controller.kill();
    world.says("pause unvouched", 0, &[]);
    world.says("resume unvouched", 0, &[]);
    controller.restart()?;
    let entries = crate::audit::until_entries(&world, 3)?;
    let found = Vec::from_iter(entries.iter().map(|entry| json!([entry["action"], entry["verified"]])));
    assert_eq!(json!(found), json!([["Pin", false], ["Pause", false], ["Resume", false]]));
    Ok(())
}

#[test]
fn a_hotfix_reaches_production_without_what_is_soaking() -> Result<()> {
    let world = World::new("urgent", &ENVIRONMENTS)?;
    let first = start(&world, &stages("gate: {soak: 1h}", ""))?;
    let soaking = release(&world, "2")?;
    until_stage(&world, "staging", &soaking, "Soaking")?;
    world.says(&format!("wait urgent --commit {soaking} --stage staging --timeout 1s"), 3, &["gate"]);
    world.says(&format!("wait urgent --commit {soaking} --stage staging --cluster b"), 0, &[]);
    world.repo.git(&["checkout", "-b", "hotfix", &first])?;
    let hotfix = world.push(&[("one/map.yaml", &config_map("one", "h"))])?;

    world.says(&format!("promote urgent --to prod --now --commit {}", "0".repeat(40)), 1, &["cannot read"]);
    world.says(&format!("promote urgent --to prod --commit {hotfix}"), 1, &["--now"]);
    world.says(&format!("promote urgent --to prod --now --commit {hotfix:.10}"), 0, &["urgent-one"]);
    world.says(&format!("wait urgent --commit {hotfix} --stage prod --timeout 60s"), 0, &[]);
    assert_eq!([world.values("one")?, world.values("two")?], ["22h", "221"]);
    assert_eq!(world.get("gitrepos", "urgent")?["status"]["commit"], soaking.as_str());
    Ok(())
}

#[test]
fn pins_and_a_rollback_need_no_stages_and_outlive_a_force_push() -> Result<()> {
    let world = World::new("pinned", &["a", "b"])?;
    let first = world.settle(release(&world, "1")?)?;
    world.says("pin pinned --cluster b", 0, &[&first[..12]]);
    let second = world.settle(release(&world, "2")?)?;
    assert_eq!(world.values("one")?, "21");
    assert_eq!(world.get("gitrepos", "pinned")?["status"]["pins"], json!([{"cluster": "pinned/b", "commit": first}]));
    world.says(&format!("wait pinned --commit {second} --timeout 2s"), 3, &["pinned/b"]);
    world.says(&format!("wait pinned --commit {second} --cluster a"), 0, &[]);

    world.repo.git(&["checkout", "--orphan", "fresh"])?;
    world.repo.git(&["branch", "-M", "main"])?;
    world.settle(release(&world, "3")?)?;
    world.says(&format!("rollback pinned --gitrepo --to {second}"), 0, &[]);
    until_both(&world, "21")?;
    world.settle(release(&world, "4")?)?;
    world.says("unpin pinned --cluster b", 0, &[]);
    until_both(&world, "22")?;
    world.says("promote pinned", 0, &[]);
    until_both(&world, "44")?;
    eventually(|| {
        let repo = world.until("gitrepos", "pinned", "Ready", "")?;
        ensure!(repo["status"]["stages"].is_null() && condition(&repo, "Warning").is_null(), "{}", repo["status"]);
        Ok(())
    })
}

#[test]
fn a_partitions_approval_is_for_one_stage() -> Result<()> {
    let world = World::new("twofold", &["a env=dev", "b env=prod"])?;
    let two_stages = "stages: [{name: dev, clusterName: a}, {name: prod, clusterName: b}]";
    let strategy = "rolloutStrategy: {partitions: [{name: all, clusterSelector: {}, requireApproval: true}]}";
    start(&world, &format!("{EVERYWHERE}, {two_stages}, {strategy}"))?;
    until_stage(&world, "prod", &world.push(&[])?, "Passed")?;
    let second = release(&world, "2")?;
    until_stage(&world, "dev", &second, "Progressing")?;
    world.says("promote twofold --to prod --now", 0, &[]);
    until_stage(&world, "prod", &second, "Progressing")?;
    until_reason(&world, "twofold-two", "Approval")?;
    eventually(|| world.cli("approve twofold --gitrepo --stage dev").map(drop))?;
    world.says("approve twofold-one --stage qa", 1, &["no rollout"]);
    until_both(&world, "21")?;
    until_stage(&world, "dev", &second, "Passed")?;
    world.says("approve twofold --gitrepo", 0, &["in prod"]);
    until_both(&world, "22")?;
    assert_eq!(
        json_of(&world, "history twofold-one --stage prod")?["bundles"][0]["history"][0]["commit"],
        second.as_str()
    );
    Ok(())
}

#[test]
fn on_a_terminal_a_command_asks_first() -> Result<()> {
    let world = World::new("hesitant", &["a"])?;
    world.settle(release(&world, "1")?)?;
    let pin = format!("{} -n hesitant pin hesitant --cluster a", program("tidegate")?.display());
    for (answer, pins) in [("n\n", 0), ("y\n", 1)] {
        let mut script = world.lab.hub.command("script".into());
        let _ = tidegate_e2e::run(script.args(["--quiet", "--return", "--command", &pin, "/dev/null"]), answer);
        assert_eq!(json_of(&world, "stages hesitant")?["pins"].as_array().map(Vec::len), Some(pins));
    }
    Ok(())
}
