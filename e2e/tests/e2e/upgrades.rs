//! What each release stored on a hub and a member opens whole, and nothing is deployed again.
//!
//! `STORE=VERSION make test ONLY=upgrades` adds the fixture of a release.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tidegate_e2e::{Lab, eventually};
use tidegate_model::base::object::{items, text};

use crate::released::{self, HOME, NAME};
use crate::world::*;

const BUNDLES: [&str; 4] = ["raw", "kustomized", "chart", "both"];

/// Every style of bundle, and every option that goes into a deployment ID.
fn repository() -> BTreeMap<String, String> {
    let raw = "defaultNamespace: kept\nnamespaceLabels: {a: b}\nnamespaceAnnotations: {c: d}\nyaml: {overlays: [one]}
downstreamResources: [{kind: ConfigMap, name: copied}]
patches: [{target: {name: raw}, operations: [{op: add, path: /data/cluster, value: '${ .ClusterName }'}]}]";
    let chart = "namespace: kept\ncreateNamespace: false\nserviceAccount: deployer
helm: {releaseName: named, disableDNS: true, values: {word: '${ .ClusterLabels.env }', big: 21600000, half: 0.5, on: yes},
  valuesFrom: [{configMapKeyRef: {name: values, namespace: default}}]}";
    let manifest = |name: &str, value: &str| format!("---\n{}", config_map(name, value));
    let files = [
        ("raw/fleet.yaml", raw.into()),
        ("raw/all.yaml", format!("{}\n---\n{}", manifest("raw", "1"), web("web:1"))),
        ("raw/overlays/one/all_patch.yaml", "kind: ConfigMap\ndata: {more: é, mode: '0644'}".into()),
        ("kustomized/fleet.yaml", "defaultNamespace: kept".into()),
        ("kustomized/kustomization.yaml", "resources: [all.yaml]\ncommonAnnotations: {by: kustomize}".into()),
        ("kustomized/all.yaml", manifest("kustomized", "1")),
        ("chart/fleet.yaml", chart.into()),
        ("chart/Chart.yaml", CHART.into()),
        ("chart/README.md", "It changes no deployment.".into()),
        ("chart/templates/all.yaml", manifest("chart", "{{ .Values.word }}")),
        ("both/fleet.yaml", "defaultNamespace: kept".into()),
        ("both/Chart.yaml", CHART.into()),
        ("both/kustomization.yaml", "commonAnnotations: {by: kustomize}".into()),
        ("both/templates/all.yaml", manifest("both", "1")),
    ];
    files.map(|(path, content)| (path.into(), content)).into()
}

/// What the bundles count on, and that Tidegate did not store.
fn prepare(world: &World, files: &BTreeMap<String, String>) -> Result<String> {
    let member = world.member("a");
    world.kubectl("create configmap copied --from-literal=value=1")?;
    member.kubectl("-n default create configmap values --from-literal=values.yaml={}")?;
    member.kubectl(&format!("-n {HOME} create serviceaccount deployer"))?;
    member.kubectl(&format!(
        "create clusterrolebinding a --clusterrole=cluster-admin --serviceaccount={HOME}:deployer"
    ))?;
    push(world, files)
}

fn push(world: &World, files: &BTreeMap<String, String>) -> Result<String> {
    world.push(&files.iter().map(|(path, content)| (&**path, &**content)).collect::<Vec<_>>())
}

fn store(file: &Path) -> Result<()> {
    let (lab, files) = (Lab::start(&["a"])?, repository());
    let (_controller, member) = (lab.controller()?, &lab.members[0]);
    let world = World::in_lab(&lab, NAME, &["a env=prod"])?;
    member.kubectl("create namespace kept")?;
    let commit = prepare(&world, &files)?;
    world.gitrepo(&format!("{EVERYWHERE}, forceSyncGeneration: 2"))?;
    world.settle(commit)?;
    released::write(file, &lab, &files, &[])
}

/// All that would change if anything were staged or deployed again.
fn orders(world: &World) -> Result<Value> {
    let of = |folder: &&str| {
        let name = format!("{NAME}-{folder}");
        let (spec, bundle) = (&world.deployment("a", &name)?["spec"], world.get("bundles", &name)?);
        Ok(json!([spec["deploymentID"], spec["stagedDeploymentID"], bundle["status"]["rollout"]["revision"]]))
    };
    BUNDLES.iter().map(of).collect()
}

fn upgrade_from(version: &str, stored: &Value) -> Result<()> {
    let lab = Lab::start(&["a"])?;
    let (mut world, member) = (World::in_lab(&lab, NAME, &[])?, &lab.members[0]);
    member.kubectl(&format!("create namespace {HOME}"))?;
    let commit = prepare(&world, &serde_json::from_value(stored["repository"].clone())?)?;
    released::restore(&lab, stored)?;
    world.on("a", r#"patch configmap raw -p {"data":{"early":"1"}}"#)?;
    let versions = || {
        let of = |kind, field| {
            world.on("a", &format!("get {kind} -o jsonpath={{.items[*].metadata.{field}}} -l tidegate.io/deployment"))
        };
        anyhow::Ok([of("configmaps", "resourceVersion")?, of("deployments", "generation")?])
    };
    let before = (orders(&world)?, versions()?, world.helm("a", "list")?);

    // First from the stored Bundles alone, and then from the repository.
    let _controller = lab.controller()?;
    let agent = released::start_agent(&lab)?;
    world.gitrepo(&format!("{EVERYWHERE}, forceSyncGeneration: 2, branch: absent"))?;
    world.until("gitrepos", NAME, "Stalled", "absent")?;
    for bundle in BUNDLES {
        world.until("bundles", &format!("{NAME}-{bundle}"), if bundle == "raw" { "Modified" } else { "Ready" }, "")?;
    }
    assert_eq!(orders(&world)?, before.0);
    world.gitrepo(&format!("{EVERYWHERE}, forceSyncGeneration: 2"))?;
    world.until_commit(&commit, "Modified", "early")?;
    assert_eq!((orders(&world)?, versions()?, world.helm("a", "list")?), before);

    // A correction takes out a key that kubectl has added, unless 0.2.0 ran then, for which that was no drift.
    world.on("a", r#"patch configmap raw -p {"data":{"late":"1"}}"#)?;
    world.until("bundles", "kept-raw", "Modified", "late")?;
    world.gitrepo(&format!("{EVERYWHERE}, forceSyncGeneration: 2, correctDrift: {{enabled: true}}"))?;
    until_null(|| Ok(world.live("a", "configmaps/raw")?["data"]["late"].clone()))?;
    assert_eq!(world.live("a", "configmaps/raw")?["data"]["early"] == "1", version == "0.2.0");
    world.on("a", r#"patch configmap raw -p {"data":{"early":null}}"#)?;
    world.gitrepo(&format!("{EVERYWHERE}, forceSyncGeneration: 2"))?;
    for bundle in BUNDLES {
        until_null(|| {
            Ok(world.deployment("a", &format!("{NAME}-{bundle}"))?["spec"]["options"]["correctDrift"].clone())
        })?;
    }
    world.settle(commit)?;

    // The agent knows what it applied, and what is its to delete.
    for bundle in BUNDLES {
        world.on("a", &format!(r#"patch configmap {bundle} -p {{"data":{{"value":"edited"}}}}"#))?;
        world.until("bundles", &format!("{NAME}-{bundle}"), "Modified", r#"{"data":{"value":"#)?;
    }
    assert_eq!(items(&world.deployment("a", "kept-raw")?, "/status/modifiedStatus").len(), 1);
    let applies = || agent.whole_log().matches("applied").count();
    assert_eq!(applies(), 0, "{}", agent.whole_log());
    world.push(&[("raw/more.yaml", &format!("---\n{}", config_map("more", "1")))])?;
    eventually(|| (applies() == 1).then_some(()).context("the log does not tell of a real apply"))?;
    world.agents.insert("a", agent);
    world.kubectl("delete gitrepo kept")?;
    eventually(|| {
        let left = world.on("a", "get configmaps,deployments -l tidegate.io/deployment -o name")?
            + &world.helm("a", "list -q")?;
        ensure!(left.is_empty(), "still there: {left}");
        Ok(())
    })
}

#[test]
fn each_release_is_upgraded_with_no_redeploy() -> Result<()> {
    released::store_or_upgrade("releases", store, upgrade_from)
}

/// A bundle with waves, whose objects have this value.
fn staged_files(value: &str) -> BTreeMap<String, String> {
    let early = config_map("early", value).replace("name: early", "name: early, annotations: {tidegate.io/wave: '-1'}");
    let objects = format!("---\n{early}\n---\n{}", config_map("late", value));
    [("fleet.yaml".into(), "defaultNamespace: kept".into()), ("objects.yaml".into(), objects)].into()
}

const STAGES: &str = "targets: [{clusterSelector: {}}], stages: [{name: prod, clusterName: a}]";

/// A cluster that is pinned to the second of three commits.
fn store_stages(file: &Path) -> Result<()> {
    let lab = Lab::start(&["a"])?;
    let _controller = lab.controller()?;
    let world = World::in_lab(&lab, NAME, &["a"])?;
    push(&world, &staged_files("1"))?;
    world.gitrepo(STAGES)?;
    world.says("wait kept --stage prod", 0, &[]);
    world.says(&format!("wait kept --stage prod --commit {}", push(&world, &staged_files("2"))?), 0, &[]);
    world.says("pin kept --cluster a --reason=stocktaking", 0, &[]);
    let files = staged_files("3");
    let last = push(&world, &files)?;
    eventually(|| world.kubectl("get sourcerevisions -o yaml")?.find(&last).context("it is not kept yet"))?;
    eventually(|| world.kubectl("get audittrails -o yaml")?.find("stocktaking").context("it is not audited yet"))?;
    released::write(file, &lab, &files, &["-A sourcerevisions,assignments,promotions,audittrails"])
}

fn upgrade_stages_from(stored: &Value) -> Result<()> {
    let lab = Lab::start(&["a"])?;
    let world = World::in_lab(&lab, NAME, &[])?;
    lab.members[0].kubectl(&format!("create namespace {HOME}"))?;
    let head = push(&world, &serde_json::from_value(stored["repository"].clone())?)?;
    released::restore(&lab, stored)?;
    world.gitrepo(STAGES)?;
    let before = world.deployment("a", NAME)?["spec"]["deploymentID"].take();
    let _controller = lab.controller()?;
    let agent = released::start_agent(&lab)?;
    world.until("clusters", "a", "Ready", "")?;
    eventually(|| world.kubectl("get sourcerevisions -o yaml")?.find(&head).context("it is not read yet"))?;
    world.on("a", r#"patch configmap late -p {"data":{"value":"edited"}}"#)?;
    world.until("bundles", NAME, "Modified", r#"{"data":{"value":"2""#)?;
    assert_eq!(world.deployment("a", NAME)?["spec"]["deploymentID"], before);
    assert!(!agent.whole_log().contains("applied"), "{}", agent.whole_log());
    world.says("audit", 0, &["stocktaking"]);

    // The oldest commit is in no repository any more, so only what was stored can bring it back.
    let revisions = items(stored, "/hub").iter().filter(|object| object["kind"] == "SourceRevision");
    let oldest = revisions.min_by_key(|revision| text(revision, "/spec/readAt")).context("none was stored")?;
    let until_value = |want: &str| {
        eventually(|| (world.value("a", "early")? == want).then_some(()).with_context(|| format!("it is not {want}")))
    };
    world.says(&format!("pin kept --cluster a --commit {}", text(oldest, "/spec/commit")), 0, &[]);
    until_value("1")?;
    world.says("unpin kept --cluster a", 0, &[]);
    until_value("3")
}

#[test]
fn the_pins_and_kept_commits_of_each_release_survive_an_upgrade() -> Result<()> {
    released::store_or_upgrade("releases-with-stages", store_stages, |_, stored| upgrade_stages_from(stored))
}
