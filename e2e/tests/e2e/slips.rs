//! Every change passes the gates, whatever caused it, and the commands say what each cluster runs.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tidegate_api::labels;
use tidegate_e2e::{eventually, require};
use tidegate_model::base::object::items;

use crate::gates::{canary, outcomes};
use crate::world::*;

/// Gives `v` a key from the Cluster's label `tier`.
const BY_LABEL: &str = "patches: [{target: {kind: ConfigMap, name: v}, operations: [{op: add, path: /data/tier, value: 't-${ .ClusterLabels.tier }'}]}]";

/// Writes a folder with the ConfigMap `v`.
pub fn folder(world: &World, name: &str, settings: &str, value: &str) -> Result<()> {
    world.repo.write(&format!("{name}/fleet.yaml"), &format!("defaultNamespace: {}\n{settings}", world.name))?;
    world.repo.write(&format!("{name}/v.yaml"), &config_map("v", value))
}

/// Deploys the folder `web` with the value 1, and another that keeps the repository from being empty.
pub fn start(name: &'static str, clusters: &[&'static str], settings: &str) -> Result<World<'static>> {
    let world = World::new(name, clusters)?;
    folder(&world, "web", "", "1")?;
    let other = format!("defaultNamespace: {name}");
    world.settle(world.push(&[("other/fleet.yaml", &other), ("other/o.yaml", &config_map("other", "1"))])?)?;
    if !settings.is_empty() {
        folder(&world, "web", settings, "1")?;
        world.settle(world.push(&[])?)?;
    }
    Ok(world)
}

pub fn until_reason(world: &World, bundle: &str, reason: &str) -> Result<Value> {
    eventually(|| {
        let bundle = world.get("bundles", bundle)?;
        let is_current = bundle["status"]["observedGeneration"] == bundle["metadata"]["generation"];
        ensure!(is_current && condition(&bundle, "Reconciling")["reason"] == reason, "{}", bundle["status"]);
        Ok(bundle)
    })
}

pub fn json_of(world: &World, arguments: &str) -> Result<Value> {
    let (_, output, errors) = world.cli(&format!("{arguments} -o json"))?;
    serde_json::from_str(&output).map_err(|_| anyhow::anyhow!("`{arguments}`: {errors}"))
}

#[test]
fn a_dropped_folder_leaves_production_only_past_its_gate() -> Result<()> {
    let world = start("dropped", &["a", "b"], &canary("approval: true", ""))?;
    world.repo.git(&["rm", "-r", "web"])?;
    let planned = json_of(&world, "plan --base HEAD")?;
    assert_eq!(planned["rollouts"][0]["steps"][1]["kind"], "approval", "{planned}");
    let commit = world.push(&[])?;
    until_reason(&world, "dropped-web", "Approval")?;
    world.until_commit(&commit, "OutOfSync", "")?;
    assert_eq!(world.values("v")?, "-1");

    world.says(&format!("rollback dropped --gitrepo --revision {commit}"), 0, &["dropped-web"]);
    world.until_values("v", "11")?;
    world.until("bundles", "dropped-web", "Stalled", "")?;
    world.says("retry dropped-web", 0, &[]);
    until_reason(&world, "dropped-web", "Approval")?;
    assert_eq!(world.values("v")?, "-1");
    world.says("approve dropped-web", 0, &[]);
    world.until_values("v", "--")?;
    until_null(|| world.get("bundles", "dropped-web"))
}

#[test]
fn a_renamed_folder_keeps_its_gate_and_can_go_back() -> Result<()> {
    let world = start("moved-gate", &["a", "b"], &canary("approval: true", ""))?;
    world.repo.git(&["mv", "web", "shop"])?;
    world.push(&[("shop/fleet.yaml", "defaultNamespace: moved-gate-elsewhere")])?;
    until_reason(&world, "moved-gate-shop", "Approval")?;
    world.until_values("v", "-1")?;

    world.says("rollback moved-gate-shop", 0, &[]);
    world.until_values("v", "11")?;
    folder(&world, "shop", "", "2")?;
    let commit = world.push(&[])?;
    world.until_values("v", "21")?;
    until_reason(&world, "moved-gate-shop", "Approval")?;
    world.says("approve moved-gate-shop --loosen", 0, &[]);
    world.settle(commit)?;
    assert_eq!(world.values("v")?, "22");
    until_null(|| world.get("bundles", "moved-gate-web"))
}

#[test]
fn a_relabel_is_previewed_recorded_and_rolled_back() -> Result<()> {
    let world = World::new("relabel", &["a tier=prod"])?;
    let settings = "targetCustomizations: [{clusterSelector: {matchLabels: {tier: prod}}, yaml: {overlays: [prod]}}]";
    world.repo.write("overlays/prod/p.yaml", &config_map("p", "1"))?;
    world.deploy(settings, &[&config_map("v", "1")])?;
    for base in ["", " --base HEAD"] {
        let planned = json_of(&world, &format!("plan --relabel a tier=production{base}"))?;
        let object = &planned["groups"][0]["objects"][0];
        assert_eq!([&object["name"], &object["action"]], ["p", "delete"], "{planned}");
    }
    world.kubectl("label --overwrite clusters.fleet.cattle.io a tier=production")?;
    world.until_values("p", "-")?;
    world.until("bundles", "relabel", "Ready", "")?;
    assert_eq!(json_of(&world, "history relabel")?["bundles"][0]["history"][0]["clusters"], json!(["relabel/a"]));
    world.says("rollback relabel", 0, &[]);
    world.until_values("p", "1")?;
    world.says("rollback relabel", 1, &["--gitrepo --to"]);
    world.kubectl("label --overwrite clusters.fleet.cattle.io a tier=prod")?;
    world.until("bundles", "relabel", "Ready", "")?;
    assert_eq!(outcomes(&world)?, ["RolledBack", "Complete"]);
    Ok(())
}

#[test]
fn a_cluster_that_would_lose_all_its_bundles_by_a_label_is_held() -> Result<()> {
    let world = start("emptied-out", &["a env=prod"], "")?;
    world.gitrepo("targets: [{clusterSelector: {matchLabels: {env: prod}}}]")?;
    world.until("gitrepos", "emptied-out", "Ready", "")?;
    world.kubectl("label clusters.fleet.cattle.io a env-")?;
    for bundle in ["emptied-out-web", "emptied-out-other"] {
        assert_eq!(world.until("bundles", bundle, "Stalled", "")?["status"]["heldRemovals"]["count"], 1);
    }
    assert_eq!(world.values("v")?, "1");
    world.says("approve emptied-out --gitrepo", 0, &[]);
    world.until_values("v", "-")
}

#[test]
fn a_joiner_and_a_new_password_are_held_by_no_gate() -> Result<()> {
    let mut world = World::new("latecomer", &["a tier=canary", "b tier=prod"])?;
    let lab = world.lab;
    let password = |value: &str| {
        let metadata = "metadata: {name: db, namespace: latecomer}";
        lab.hub.apply(&format!("---\n{{apiVersion: v1, kind: Secret, {metadata}, data: {{password: {value}}}}}"))
    };
    password("b2xk")?;
    let partitions = "[{name: canary, clusterName: a, gate: {approval: true}}, {name: prod, clusterSelector: {}}]";
    let settings = format!("{BY_LABEL}\ndownstreamResources: [{{kind: Secret, name: db}}]");
    world.deploy(&settings, &[&config_map("v", "1")])?;
    world
        .push_bundle(&format!("{settings}\nrolloutStrategy: {{partitions: {partitions}}}"), &[&config_map("v", "2")])?;
    until_reason(&world, "latecomer", "Approval")?;

    password("bmV3")?;
    lab.add_cluster("latecomer", "c", &["tier=late"])?;
    world.start_agent("c")?;
    world.until_values("v", "211")?;
    assert_eq!(world.live("c", "configmaps/v")?["data"]["tier"], "t-late");
    world.says("rollback latecomer", 0, &[]);
    world.until_values("v", "111")?;
    eventually(|| {
        for cluster in ["a", "b", "c"] {
            ensure!(world.live(cluster, "secrets/db")?["data"]["password"] == "bmV3", "{cluster} has the old one");
        }
        Ok(())
    })
}

#[test]
fn status_and_commands_go_by_what_each_cluster_runs() -> Result<()> {
    let settings = canary("soak: 1h", "");
    let world = start("truthful", &["a", "b"], &settings)?;
    let first = world.deployment("b", "truthful-web")?["status"]["appliedCommit"].clone();
    folder(&world, "web", &settings, "release")?;
    let release = world.push(&[])?;
    until_reason(&world, "truthful-web", "Soak")?;
    let why = json_of(&world, "why truthful-web b")?;
    assert!(first.is_string() && why["commit"] == first && why["desiredCommit"] == release.as_str(), "{why}");
    let history = json_of(&world, &format!("history truthful --gitrepo --revision {release}"))?;
    let entry = &history["bundles"][0]["history"][0];
    assert_eq!(json!([history["bundles"][1], entry["ready"], entry["desiredReady"]]), json!([null, 1, 2]));

    world.on("b", "delete configmap v")?;
    eventually(|| {
        ensure!(world.get("gitrepos", "truthful")?["status"]["summary"]["drifted"] == 1);
        Ok(())
    })?;

    world.repo.write("web/fix.yaml", &config_map("fix", "1"))?;
    let planned = json_of(&world, "plan --base HEAD")?;
    let count = |list: &str| planned[list][0]["objects"].as_array().map(Vec::len);
    assert_eq!([count("groups"), count("fromRunning")], [Some(1), Some(2)], "{planned}");
    let fix = world.push(&[])?;
    world.until_values("fix", "1-")?;
    world.until_commit(&fix, "OutOfSync", "")?;
    world.says("approve truthful-web --now", 0, &["release", "truthful/fix"]);

    // One push brings several commits, and the hub reads only the last.
    let mut readmes = Vec::new();
    for text in ["one", "two", "three"] {
        world.repo.write("README.md", text)?;
        world.repo.git(&["add", "."])?;
        world.repo.git(&["commit", "--message", text])?;
        readmes.push(world.repo.git(&["rev-parse", "HEAD"])?.trim().to_owned());
    }
    world.settle(world.push(&[("README.md", "four")])?)?;
    for commit in [&fix, &readmes[0]] {
        world.says(&format!("wait truthful --commit {commit} --timeout 30s"), 0, &[]);
    }

    world.repo.git(&["rm", "web/fix.yaml"])?;
    world.until_commit(&world.push(&[])?, "OutOfSync", "")?;
    world.says(&format!("wait truthful --commit {fix}"), 1, &["undone"]);

    for file in ["web/v.yaml", "web/fleet.yaml"] {
        let commit = world.push(&[(file, "a: [")])?;
        eventually(|| {
            let repo = world.get("gitrepos", "truthful")?;
            ensure!(repo["status"]["commit"] == commit.as_str() && condition(&repo, "Stalled")["status"] == "True");
            Ok(())
        })?;
        world.says("rollback truthful-web", 1, &["reached no cluster"]);
    }
    Ok(())
}

#[test]
fn wait_fails_for_a_broken_commit_that_was_reverted() -> Result<()> {
    let world = start("reverted", &["a"], "")?;
    let good = world.repo.git(&["rev-parse", "HEAD"])?;
    let wait = |commit: &str| format!("wait reverted --commit {} --timeout 60s", commit.trim());
    let mut broken = Vec::new();
    // A Bundle that cannot be rendered, a folder that cannot be read, and one that never gets a Bundle.
    for file in ["web/v.yaml", "web/fleet.yaml", "new/fleet.yaml"] {
        let commit = world.push(&[(file, "a: [")])?;
        world.says(&wait(&commit), 1, &[file]);
        eventually(|| {
            ensure!(world.get("gitrepos", "reverted")?["status"]["brokenCommits"][0] == commit.as_str());
            Ok(())
        })?;
        broken.push(commit);
        world.repo.git(&["revert", "--no-commit", "HEAD"])?;
        world.says(&wait(&world.push(&[])?), 0, &[]);
    }
    world.says(&wait(&world.push(&[("README.md", "later")])?), 0, &[]);
    world.says(&wait(&good), 0, &[]);
    for commit in &broken {
        world.says(&wait(commit), 1, &["could not read", &commit[..12]]);
    }
    Ok(())
}

#[test]
fn wait_gives_no_old_verdict_on_a_commit_that_is_to_be_read_again() -> Result<()> {
    let world = start("reread", &["a"], "")?;
    let commit = world.push(&[("new/fleet.yaml", "a: [")])?;
    let listed = world.until_commit(&commit, "Stalled", "new/fleet.yaml")?["status"]["brokenCommits"].clone();
    assert_eq!(listed, json!([commit]));
    // No controller has this shard, so the edit stays unread.
    world.kubectl(&format!("label gitrepo reread {}=nobody", labels::SHARD))?;
    world.kubectl(r#"patch gitrepo reread --type=merge -p {"spec":{"paths":["web","other"]}}"#)?;
    world.says(&format!("wait reread --commit {commit} --timeout 1s"), 3, &["is being read"]);
    Ok(())
}

#[test]
fn a_commit_stays_broken_while_its_revert_is_half_published() -> Result<()> {
    let world = start("halfway", &["a"], "")?;
    let broken = world.push(&[("web/v.yaml", "a: [")])?;
    world.until_commit(&broken, "ErrApplied", "web/v.yaml")?;
    // The revision is written after the Bundles, and before the GitRepo is at the new commit.
    world.lab.hub.apply(
        "---\n{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: halfway}, spec: {
           matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: halfway}},
             resourceRules: [{apiGroups: ['*'], apiVersions: ['*'], resources: [sourcerevisions, configmaps], operations: [CREATE]}]},
           validations: [{expression: 'false'}]}}
         \n---\n{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: halfway},
           spec: {policyName: halfway, validationActions: [Deny]}}",
    )?;
    eventually(|| require(world.kubectl("create configmap probe --dry-run=server").is_err(), "still allowed"))?;
    world.repo.git(&["revert", "--no-commit", "HEAD"])?;
    let revert = world.push(&[])?;
    world.until("bundles", "halfway-web", "Ready", "")?;
    let repo = world.until_commit(&broken, "Stalled", "ValidatingAdmissionPolicy")?;
    assert_eq!(repo["status"]["brokenCommits"], json!([broken]));

    world.lab.hub.kubectl("delete validatingadmissionpolicybinding halfway")?;
    assert_eq!(world.until_commit(&revert, "Ready", "")?["status"]["brokenCommits"], json!([broken]));
    world.says(&format!("wait halfway --commit {broken}"), 1, &[&broken[..12]]);
    Ok(())
}

#[test]
fn a_renamed_gitrepo_keeps_a_rollback() -> Result<()> {
    let world = start("relapse", &["a"], "")?;
    folder(&world, "web", "", "2")?;
    world.settle(world.push(&[])?)?;
    world.says("rollback relapse-web", 0, &[]);
    world.until_values("v", "1")?;
    world.put("GitRepo", "new", &format!("spec: {{repo: '{}', {EVERYWHERE}}}", world.repo.url))?;
    world.kubectl("delete gitrepo relapse --timeout=80s")?;
    assert_eq!(world.until("bundles", "new-web", "Stalled", "")?["status"]["rollout"]["refused"], 1);
    assert_eq!(world.values("v")?, "1");
    Ok(())
}

#[test]
fn a_renamed_gitrepo_keeps_a_pause() -> Result<()> {
    let world = start("dormant", &["a"], "")?;
    world.says("pause bundle dormant-web", 0, &[]);
    folder(&world, "web", "", "2")?;
    world.until_commit(&world.push(&[])?, "OutOfSync", "")?;
    world.put("GitRepo", "new", &format!("spec: {{repo: '{}', {EVERYWHERE}}}", world.repo.url))?;
    world.kubectl("delete gitrepo dormant --timeout=80s")?;
    until_reason(&world, "new-web", "Paused")?;
    world.until("bundles", "new-other", "Ready", "")?;
    assert_eq!(world.values("v")?, "1");
    world.says("resume bundle new-web", 0, &[]);
    world.until_values("v", "2")
}

#[test]
fn the_removal_of_a_chart_of_hooks_alone_passes_the_gates() -> Result<()> {
    let world = start("hooked", &["a", "b"], "")?;
    let hook = config_map("farewell", "1")
        .replace("name: farewell", "name: farewell, annotations: {helm.sh/hook: pre-delete} ");
    let settings = "defaultNamespace: hooked\nallowEmpty: true";
    let files = [("hooks/Chart.yaml", CHART), ("hooks/templates/hook.yaml", &hook), ("hooks/fleet.yaml", settings)];
    world.settle(world.push(&files)?)?;
    world.settle(world.push(&[("hooks/fleet.yaml", &format!("{settings}\n{}", canary("approval: true", "")))])?)?;
    world.repo.git(&["rm", "-r", "hooks"])?;
    world.push(&[])?;
    until_reason(&world, "hooked-hooks", "Approval")?;
    world.until_values("farewell", "1-")
}

#[test]
fn a_dropped_fleet_yaml_or_path_passes_the_gates_too() -> Result<()> {
    let world = start("unlisted", &["a", "b"], &canary("approval: true", ""))?;
    world.gitrepo(&format!("{EVERYWHERE}, paths: [other]"))?;
    until_reason(&world, "unlisted-web", "Approval")?;
    world.until_values("v", "-1")?;
    world.gitrepo(EVERYWHERE)?;
    world.until_values("v", "11")?;

    world.repo.git(&["rm", "web/fleet.yaml"])?;
    world.until_commit(&world.push(&[])?, "OutOfSync", "")?;
    world.until_values("v", "-1")
}

#[test]
fn dropping_the_newest_file_passes_the_gates() -> Result<()> {
    let world = start("unmerged", &["a", "b"], "")?;
    folder(&world, "web", &canary("approval: true", ""), "1")?;
    world.settle(world.push(&[])?)?;
    let commit = world.push(&[("web/db.yaml", &config_map("db", "1"))])?;
    until_reason(&world, "unmerged-web", "Approval")?;
    world.says("approve unmerged-web", 0, &[]);
    world.settle(commit)?;
    world.repo.git(&["rm", "web/db.yaml"])?;
    world.push(&[])?;
    until_reason(&world, "unmerged-web", "Approval")?;
    world.until_values("db", "-1")
}

#[test]
fn a_label_that_picks_another_customization_needs_the_approval() -> Result<()> {
    let patch = "patches: [{target: {kind: ConfigMap, name: v}, operations: [{path: /data/value, value: '2'}]}]";
    let picked =
        |label: &str, options: &str| format!("{{clusterSelector: {{matchLabels: {{slip: {label}}}}}, {options}}}");
    let others = [picked("values", patch), picked("namespace", "defaultNamespace: mislabelled-other")].join(", ");
    let world = start(
        "mislabelled",
        &["a", "b"],
        &format!("{}\ntargetCustomizations: [{others}]", canary("approval: true", "")),
    )?;
    for label in ["values", "namespace"] {
        world.kubectl(&format!("label clusters.fleet.cattle.io b slip={label}"))?;
        until_reason(&world, "mislabelled-web", "Approval")?;
        assert_eq!(world.values("v")?, "11");
        world.kubectl("label clusters.fleet.cattle.io b slip-")?;
        world.until("bundles", "mislabelled-web", "Ready", "")?;
    }
    Ok(())
}

#[test]
fn neither_a_pin_nor_a_rollback_releases_what_a_gate_holds() -> Result<()> {
    let gated = canary("approval: true", "");
    let world = start("tacked", &["a", "b"], &gated)?;
    let good = world.repo.git(&["rev-parse", "HEAD"])?.trim().to_owned();
    folder(&world, "web", &gated, "2")?;
    let held = world.push(&[])?;
    world.until_values("v", "21")?;
    let pinned = json_of(&world, "pin tacked --cluster b --dry-run")?["changes"][0].clone();
    assert!(pinned["to"] != held.as_str() && pinned["groups"] == json!([]), "{pinned}");

    world.push(&[("other/o.yaml", &config_map("other", "2"))])?;
    world.until_values("other", "22")?;
    world.says("pin tacked --cluster b", 1, &["--commit"]);
    world.says(&format!("rollback tacked --gitrepo --to {held}"), 1, &["tacked-web", "--now"]);
    let changed = |flags: String| -> Result<Vec<Value>> {
        let preview = json_of(&world, &format!("rollback tacked --gitrepo --dry-run {flags}"))?;
        let groups = items(&preview, "/changes/0/groups").iter().filter(|group| group["bundle"] == "tacked-web");
        Ok(groups.map(|group| group["clusters"].clone()).collect())
    };
    assert_eq!(changed(format!("--to {held} --now"))?, [json!(["b"])]);
    assert_eq!(changed(format!("--to {good}"))?, [json!(["a"])]);
    assert_eq!(world.values("v")?, "21");
    Ok(())
}
