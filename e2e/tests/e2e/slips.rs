//! Every change passes the gates, whatever caused it, and the commands say what each cluster runs.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tidegate_e2e::eventually;

use crate::gates::{canary, outcomes};
use crate::world::*;

/// Gives `v` a key from the Cluster's label `tier`.
const BY_LABEL: &str = "patches: [{target: {kind: ConfigMap, name: v}, operations: [{op: add, path: /data/tier, value: 't-${ .ClusterLabels.tier }'}]}]";

/// Writes a folder with the ConfigMap `v`.
fn folder(world: &World, name: &str, settings: &str, value: &str) -> Result<()> {
    world.repo.write(&format!("{name}/fleet.yaml"), &format!("defaultNamespace: {}\n{settings}", world.name))?;
    world.repo.write(&format!("{name}/v.yaml"), &config_map("v", value))
}

/// Deploys the folder `web` with the value 1, and another that keeps the repository from being empty.
fn start(name: &'static str, clusters: &[&'static str], settings: &str) -> Result<World<'static>> {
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

fn until_reason(world: &World, bundle: &str, reason: &str) -> Result<Value> {
    eventually(|| {
        let bundle = world.get("bundles", bundle)?;
        let is_current = bundle["status"]["observedGeneration"] == bundle["metadata"]["generation"];
        ensure!(is_current && condition(&bundle, "Reconciling")["reason"] == reason, "{}", bundle["status"]);
        Ok(bundle)
    })
}

fn json_of(world: &World, arguments: &str) -> Result<Value> {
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
    world.says("rollback relabel", 1, &["spec.revision"]);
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
fn objects_that_move_into_an_ungated_bundle_bring_their_gate() -> Result<()> {
    let world = start("smuggled", &["a", "b"], &canary("approval: true", ""))?;
    world.repo.git(&["rm", "-r", "web"])?;
    world.repo.write("other/v.yaml", &config_map("v", "2"))?;
    let planned = json_of(&world, "plan --base HEAD")?;
    let receiver = &planned["rollouts"][0];
    assert_eq!([&receiver["bundle"], &receiver["steps"][1]["kind"]], ["smuggled-other", "approval"], "{planned}");
    world.push(&[])?;
    until_reason(&world, "smuggled-other", "Approval")?;
    world.until_values("v", "21")?;
    world.says("approve smuggled --gitrepo", 0, &[]);
    world.until_values("v", "22")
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
fn a_gate_follows_an_object_into_another_gitrepo_and_another_namespace() -> Result<()> {
    let world = start("emigrated", &["a", "b"], "")?;
    world.gitrepo(&format!("{EVERYWHERE}, {}", canary("approval: true", "")))?;
    world.until("gitrepos", "emigrated", "Ready", "")?;
    world.put("GitRepo", "new", &format!("spec: {{repo: '{}', paths: [web], {EVERYWHERE}}}", world.repo.url))?;
    let is_loosened = |bundle: &str| {
        eventually(|| {
            let status = world.get("bundles", bundle)?["status"].clone();
            ensure!(status["rollout"]["loosened"].is_string(), "{status}");
            Ok(())
        })
    };
    is_loosened("new-web")?;

    let ungated = "defaultNamespace: emigrated-elsewhere\nrolloutStrategy: {partitions: [{clusterSelector: {}}]}";
    world.repo.write("third/fleet.yaml", ungated)?;
    world.repo.git(&["mv", "web/v.yaml", "third/v.yaml"])?;
    world.push(&[("web/w.yaml", &config_map("w", "1"))])?;
    is_loosened("emigrated-third")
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
fn a_moved_object_stays_until_its_replacement_has_passed_the_gates() -> Result<()> {
    let world = start("disguised", &["a", "b"], "")?;
    // The word `secret` has the hub store the files apart from the Bundle.
    let settings = format!("defaultNamespace: disguised\n{}", canary("soak: 1s", "progressDeadline: 3s,"));
    world.settle(world.push(&[("web/app.yaml", &format!("# no secret\n{}", web("app:1")))])?)?;
    world.settle(world.push(&[("web/fleet.yaml", &settings)])?)?;
    let uid = || Ok::<_, anyhow::Error>(world.live("b", "deployments/web")?["metadata"]["uid"].clone());
    let original = uid()?;

    // It gets another name and another namespace, in a chart that has no gates.
    let replacement = |image: &str| {
        let name = "metadata: {name: '{{ .Release.Name }}', namespace: disguised-new }";
        web(image).replace("metadata: {name: web}", name).replace("}}}}", "} } } }")
    };
    world.repo.git(&["rm", "web/app.yaml"])?;
    world.repo.write("chart/fleet.yaml", "defaultNamespace: disguised-new")?;
    world.push(&[("chart/Chart.yaml", CHART), ("chart/templates/all.yaml", &replacement("missing"))])?;
    until_reason(&world, "disguised-chart", "Partition")?;
    eventually(|| {
        let old = world.get("bundles", "disguised-web")?;
        ensure!(
            old["status"]["rollout"]["complete"] == true && condition(&old, "Warning")["status"] == "True",
            "{old}"
        );
        Ok(())
    })?;
    assert_eq!(uid()?, original);
    assert!(world.deployment("b", "disguised-chart")?["spec"]["deploymentID"].is_null());

    world.settle(world.push(&[("chart/templates/all.yaml", &replacement("app:2"))])?)?;
    until_null(|| world.live("b", "deployments/web"))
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
fn a_plan_shows_the_moves_and_the_gates_of_what_still_waits() -> Result<()> {
    let settings = canary("approval: true", "");
    let world = start("backlog", &["a", "b"], &settings)?;
    world.repo.git(&["mv", "web/v.yaml", "other/v.yaml"])?;
    world.push(&[("web/w.yaml", &config_map("w", "1"))])?;
    until_reason(&world, "backlog-web", "Approval")?;
    until_reason(&world, "backlog-other", "Approval")?;

    // This changes only the canary, and ships what waits to the other cluster.
    let overlay = "targetCustomizations: [{clusterName: a, yaml: {overlays: [a]}}]";
    world.repo.write("web/fleet.yaml", &format!("defaultNamespace: backlog\n{settings}\n{overlay}"))?;
    world.repo.write("web/overlays/a/x.yaml", &config_map("x", "1"))?;
    let planned = json_of(&world, "plan --base HEAD")?;
    let steps = planned["rollouts"][0]["steps"].as_array().into_iter().flatten();
    assert_eq!(steps.map(|step| &step["kind"]).collect::<Vec<_>>(), ["wave", "approval", "wave"], "{planned}");
    let waiting = planned["fromRunning"].as_array().into_iter().flatten().find(|it| it["bundle"] == "backlog-web");
    let object = &waiting.unwrap_or(&Value::Null)["objects"][0];
    assert_eq!([&object["name"], &object["action"]], ["v", "move"], "{planned}");
    Ok(())
}

#[test]
fn a_workload_that_moves_behind_a_typing_error_or_a_kustomization_keeps_its_gate() -> Result<()> {
    let world = start("stowaway", &["a", "b"], "")?;
    let kustomization = |resources: &str| format!("namePrefix: old-\nresources: [{resources}]");
    world.settle(
        world
            .push(&[("web/app.yaml", &web("app:1")), ("web/kustomization.yaml", &kustomization("app.yaml, v.yaml"))])?,
    )?;
    let settings = format!("defaultNamespace: stowaway\n{}", canary("soak: 1s", ""));
    world.settle(world.push(&[("web/fleet.yaml", &settings)])?)?;

    world.repo.write("web/kustomization.yaml", &kustomization("v.yaml"))?;
    world.repo.write("other/site.yaml", &web("missing").replace("name: web}", "name: site}"))?;
    world.until_commit(&world.push(&[("other/fleet.yaml", "labels: [oops")])?, "Stalled", "")?;
    world.push(&[("other/fleet.yaml", "defaultNamespace: stowaway")])?;
    until_reason(&world, "stowaway-other", "Partition")?;
    // Neither does a new name for the receiver end the wait.
    world.repo.git(&["mv", "other", "third"])?;
    world.push(&[])?;
    until_reason(&world, "stowaway-third", "Partition")?;
    eventually(|| {
        let notice = world.deployment("b", "stowaway-web")?;
        ensure!(condition(&notice, "Deployed")["reason"] == "HandingOver", "{notice}");
        Ok(())
    })?;
    assert!(world.live("b", "deployments/site")?.is_null());
    for cluster in ["a", "b"] {
        assert!(!world.live(cluster, "deployments/old-web")?.is_null(), "{cluster}");
    }

    world.settle(world.push(&[("third/site.yaml", &web("app:2").replace("name: web}", "name: site}"))])?)?;
    until_null(|| world.live("b", "deployments/old-web"))
}
