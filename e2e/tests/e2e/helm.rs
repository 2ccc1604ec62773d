//! Charts as real Helm releases.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tidegate_e2e::{ChartRepository, PASSWORD, Registry, USERNAME, eventually};

use crate::world::*;

/// A ConfigMap whose value is a Helm expression.
fn templated(name: &str, expression: &str) -> String {
    format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  value: {{{{ {expression} | toString | quote }}}}"
    )
}

fn hook(name: &str, event: &str) -> String {
    templated(name, ".Release.Revision").replace("\ndata", &format!("\n  annotations: {{helm.sh/hook: {event}}}\ndata"))
}

fn history(world: &World) -> Result<String> {
    let revisions: Vec<Value> = serde_json::from_str(&world.helm("a", &format!("history {} -o json", world.name))?)?;
    Ok(revisions
        .iter()
        .map(|revision| format!("{} {}", revision["revision"], revision["status"].as_str().unwrap()))
        .collect::<Vec<_>>()
        .join(", "))
}

#[test]
fn a_chart_is_a_release_with_hooks_lookup_crds_and_history() -> Result<()> {
    let world = World::new("release", &["a"])?;
    let definition = crd("release.example.com");
    world.repo.write("crds/site.yaml", &definition)?;
    world.repo.write("values.yaml", "word: default")?;
    let site = "{apiVersion: release.example.com/v1, kind: Site, metadata: {name: home}}";
    let found = templated("found", r#"(lookup "v1" "Namespace" "" "kube-system").kind"#);
    let kept =
        config_map("kept", "1").replace("name: kept", "name: kept, annotations: {helm.sh/resource-policy: keep}");
    let hooks = [hook("installed", "post-install"), hook("upgraded", "pre-upgrade"), hook("deleted", "pre-delete")]
        .join("\n---\n");
    let always = [&templated("v", ".Values.word"), &found, site, &hooks, &kept, &web("web:1")];
    let commit = world.settle(
        world.push_chart("helm: {values: {word: hunter2}}", &[&always[..], &[&config_map("old", "1")]].concat())?,
    )?;
    let all = || {
        ["v", "found", "installed", "upgraded", "deleted", "old", "kept"]
            .map(|name| world.value("a", name).unwrap())
            .join(" ")
    };
    assert_eq!(all(), "hunter2 Namespace 1 - - 1 1");
    let (bundle, deployment) = (world.until("bundles", "release", "Ready", "")?, world.deployment("a", "release")?);
    assert_eq!(deployment["status"]["release"], "release/release:1");
    assert!(!json!([bundle, deployment]).to_string().contains("hunter2"));
    assert!(bundle["status"]["resourceKey"].to_string().contains(r#""kind":"Site""#), "{}", bundle["status"]);

    world.member("a").kubectl(r#"-n release patch configmap v -p {"data":{"value":"edited"}}"#)?;
    world.until_commit(&commit, "Modified", r#"configmap.v1 release/v modified {"data":{"value":"hunter2"}}"#)?;

    // With no values left, Helm by itself would reuse the old ones.
    world.repo.write("crds/site.yaml", &definition.replace("plural: sites", "plural: sites, shortNames: [rst]"))?;
    world.settle(world.push_chart("", &always)?)?;
    assert_eq!(all(), "default Namespace 1 2 - - 1");
    let stored =
        || world.member("a").get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/sites.release.example.com");
    assert_eq!(stored()?["spec"]["names"]["shortNames"], json!(["rst"]));

    world.settle(world.push(&[("README.md", "words")])?)?;
    world.settle(world.push(&[("values.yaml", "word: third")])?)?;
    assert_eq!(history(&world)?, "2 superseded, 3 deployed");

    world.member("a").kubectl("-n release label configmap found tidegate.io/deployment=another --overwrite")?;
    world.kubectl("delete gitrepo release --timeout=60s")?;
    until_null(|| world.deployment("a", "release"))?;
    assert_eq!(all(), "- Namespace 1 3 3 - 1");
    assert!(!stored()?.is_null() && world.helm("a", "list -q")?.is_empty());
    Ok(())
}

#[test]
fn values_come_in_layers_and_a_changed_source_is_reported_or_deployed() -> Result<()> {
    let world = World::new("layers", &["a size=3", "b"])?;
    let source = |value: &str| {
        let secret = format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: s, namespace: layers}}, stringData: {{values.yaml: 'd: {value}'}}}}"
        );
        ["a", "b"].iter().try_for_each(|member| world.member(member).apply(&secret).map(drop))
    };
    let settings = |more: &str| {
        format!(
            "helm:\n  chart: .\n  values: {{a: 'yes', b: inline, c: inline, d: inline, big: 21600000}}\n  valuesFiles: [env.yaml]\n  \
             templateValues: {{c: '[${{ .ClusterName }}, ${{ .ClusterLabels.size }}]'}}\n  valuesFrom: [{{secretKeyRef: {{name: s}}}}]\n  {more}"
        )
    };
    let template = templated("v", "toJson .Values");
    world.repo.write("env.yaml", "b: 0744")?;
    let commit = world.push_chart(&settings(""), &[&template])?;
    world.gitrepo(EVERYWHERE)?;
    world.until("clusters", "a", "ErrApplied", "secret.v1 layers/s does not exist")?;
    world.until("clusters", "b", "ErrApplied", "size")?;
    world.member("b").kubectl("create namespace layers")?;
    source("one")?;
    world.until("clusters", "a", "Ready", "")?;
    assert_eq!(world.value("a", "v")?, r#"{"a":"yes","b":484,"big":21600000,"c":["a",3],"d":"one"}"#);
    world.kubectl("label cluster b size=1")?;
    world.until_commit(&commit, "Ready", "")?;

    world.member("a").kubectl(r#"-n layers patch configmap v -p {"data":{"value":"edited"}}"#)?;
    world.until_commit(&commit, "Modified", r#"configmap.v1 layers/v modified {"data":{"value":"***"}}"#)?;
    world.gitrepo(&format!("{EVERYWHERE}, forceSyncGeneration: 1"))?;
    world.until_commit(&commit, "Ready", "")?;

    source("two")?;
    world.until_commit(&commit, "Modified", "secret.v1 layers/s modified since valuesFrom read")?;
    assert!(world.value("a", "v")?.contains("one"));
    world.settle(world.push_chart(&settings("redeployOnValuesChange: true"), &[&template])?)?;
    source("three")?;
    eventually(|| {
        ensure!(world.values("v")?.matches("three").count() == 2);
        Ok(())
    })?;

    // The error is b's alone, and b keeps what it runs.
    world.kubectl("label cluster b size-")?;
    world.until("clusters", "b", "ErrApplied", "helm.templateValues.c")?;
    world.until("clusters", "a", "Ready", "")?;
    assert!(world.value("b", "v")?.contains("three"));
    Ok(())
}

#[test]
fn a_bundle_changes_its_style_and_keeps_its_objects() -> Result<()> {
    let world = World::new("styles", &["a"])?;
    let with = |keys: &str| config_map("v", "1").replace("value:", &format!("{keys} value:"));
    let check = |first: &str, keys: Value| -> Result<()> {
        let live = world.live("a", "configmaps/v")?;
        assert_eq!(json!([live["metadata"]["uid"], live["data"]]), json!([first, keys]));
        Ok(())
    };
    world.deploy("", &[&with("raw: x,"), &config_map("raw-only", "1")])?;
    let first = world.uid("configmaps/v")?;

    world.repo.git(&["rm", "objects.yaml"])?;
    world.until_commit(&world.push_chart("", &[])?, "ErrApplied", "allowEmpty")?;
    world.member("a").kubectl("-n styles create configmap theirs")?;
    world.until_commit(
        &world.push_chart("", &[&with(""), &hook("theirs", "pre-install")])?,
        "ErrApplied",
        "would replace",
    )?;
    world.settle(world.push_chart("", &[&with("chart: x,")])?)?;
    check(&first, json!({"value": "1", "chart": "x"}))?;
    assert_eq!(world.values("raw-only")?, "-");

    world.settle(world.push_chart("helm: {releaseName: renamed, force: true}", &[&with("")])?)?;
    world.settle(world.push_chart("helm: {releaseName: renamed, force: true}", &[&with("again: x,")])?)?;
    check(&first, json!({"value": "1", "again": "x"}))?;
    assert_eq!(world.helm("a", "list -q")?, "renamed\n");

    world.repo.git(&["rm", "-r", "Chart.yaml", "templates"])?;
    world.repo.write("kustomization.yaml", "resources: [objects.yaml]")?;
    world.deploy("", &[&with("")])?;
    check(&first, json!({"value": "1"}))?;
    assert_eq!(world.helm("a", "list -q")?, "");
    Ok(())
}

#[test]
fn a_release_that_a_killed_agent_left_pending_recovers() -> Result<()> {
    let mut world = World::new("pending", &["a"])?;
    let mut first = None;
    for (state, done) in [("1 pending-install", "1 deployed"), ("1 deployed, 2 pending-upgrade", "3 deployed")] {
        world.push_chart("helm: {timeoutSeconds: 600}", &[&config_map("v", "1"), &web("web:missing")])?;
        world.gitrepo(EVERYWHERE)?;
        eventually(|| {
            ensure!(
                history(&world)? == state && world.live("a", "deployments/web")?.to_string().contains("web:missing")
            );
            ensure!(condition(&world.deployment("a", "pending")?, "Ready")["status"] == "False");
            Ok(())
        })?;
        let first = first.get_or_insert(world.uid("configmaps/v")?);
        world.agents.clear();
        let commit = world.push_chart("helm: {timeoutSeconds: 600}", &[&config_map("v", "1"), &web("web:1")])?;
        eventually(|| {
            ensure!(world.deployment("a", "pending")?["metadata"]["labels"]["fleet.cattle.io/commit"] == commit);
            Ok(())
        })?;
        world.start_agent("a")?;
        world.settle(commit)?;
        assert!(history(&world)?.ends_with(done) && world.uid("configmaps/v")? == *first, "{}", history(&world)?);
    }
    Ok(())
}

#[test]
fn an_atomic_failure_is_undone_and_spares_what_was_adopted() -> Result<()> {
    let world = World::new("atomic", &["a"])?;
    world.member("a").kubectl("create namespace atomic")?;
    for name in ["theirs", "later"] {
        world.member("a").kubectl(&format!("-n atomic create configmap {name} --from-literal=value=0"))?;
    }
    let before = [world.uid("configmaps/theirs")?, world.uid("configmaps/later")?];
    let (theirs, failing) = (config_map("theirs", "1"), web("web:1").replace("replicas: 2", "replicas: -1"));
    let commit = world.push_chart("", &[&theirs])?;
    world.gitrepo(EVERYWHERE)?;
    world.until_commit(&commit, "ErrApplied", "takeOwnership")?;

    let settings = "helm: {atomic: true, takeOwnership: true, timeoutSeconds: 60, waitForJobs: true, maxHistory: 3}";
    let commit = world.push_chart(settings, &[&theirs, &config_map("new", "1"), &failing])?;
    world.until_commit(&commit, "ErrApplied", "spec.replicas")?;
    world.until_values("new", "-")?;

    world.settle(world.push_chart(settings, &[&theirs])?)?;
    let commit = world.push_chart(settings, &[&config_map("theirs", "2"), &config_map("later", "2"), &failing])?;
    world.until_commit(&commit, "ErrApplied", "rolled back")?;
    world.until_values("theirs", "1")?;
    assert_eq!([world.uid("configmaps/theirs")?, world.uid("configmaps/later")?], before);
    assert!(history(&world)?.split(", ").count() <= 4, "{}", history(&world)?);
    Ok(())
}

#[test]
fn an_immutable_field_and_an_empty_chart_are_errors_that_replace_nothing() -> Result<()> {
    let world = World::new("immutable", &["a"])?;
    let job = |image| job("once", image, "");
    world.settle(world.push_chart("", &[&job("one")])?)?;
    let live = || {
        anyhow::Ok(world.member("a").get("/apis/batch/v1/namespaces/immutable/jobs/once")?["metadata"]["uid"].clone())
    };
    let first = live()?;
    world.until_commit(&world.push_chart("", &[&job("two")])?, "ErrApplied", "immutable")?;
    world.until_commit(&world.push_chart("", &[])?, "ErrApplied", "allowEmpty")?;
    world.until_commit(&world.push_chart("", &["{{ fail \"no way\" }}"])?, "ErrApplied", "no way")?;
    assert_eq!(live()?, first);
    world.settle(world.push_chart("allowEmpty: true", &[])?)?;
    assert!(live()?.is_null());
    Ok(())
}

#[test]
fn remote_charts_reach_members_through_the_hub() -> Result<()> {
    let world = World::new("remote", &["a", "b"])?;
    let (repository, registry) = (ChartRepository::start_private()?, Registry::start()?);
    let folder = tempfile::tempdir()?;
    std::fs::create_dir(folder.path().join("templates"))?;
    std::fs::write(folder.path().join("templates/a.yaml"), templated("{{ .Values.name }}", ".Chart.Version"))?;
    for version in ["1.0.0", "1.1.0", "2.0.0"] {
        std::fs::write(folder.path().join("Chart.yaml"), CHART.replace("1.0.0", version))?;
        repository.add(folder.path())?;
    }
    registry.add(folder.path())?;
    let index = repository.folder().join("index.yaml");
    std::fs::rename(&index, index.with_extension("away"))?;
    let ranged = format!(
        "helm: {{repo: '{}', chart: app, version: ^1, values: {{name: ranged}}}}\ntargetCustomizations: [{{clusterName: b, helm: {{version: 1.0.0}}}}]",
        repository.url
    );
    let oci = format!("helm: {{chart: '{}/app', values: {{name: oci}}}}", registry.url);
    let commit = world.push(&[("ranged/fleet.yaml", &ranged), ("oci/fleet.yaml", &oci)])?;
    world.gitrepo(&format!(
        "{EVERYWHERE}, targetNamespace: remote, helmSecretName: charts, helmRepoURLRegex: '{}'",
        repository.url
    ))?;
    world.until("gitrepos", "remote", "Stalled", "the Secret charts does not exist")?;
    let data = json!({"username": USERNAME, "password": PASSWORD, "basicHTTP": "true"});
    world.lab.hub.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "charts", "namespace": "remote"}, "stringData": data}).to_string())?;

    // The repository is down for this commit, and no other commit follows.
    world.until_commit(&commit, "Stalled", "ranged/fleet.yaml:1")?;
    world.until_values("oci", "2.0.02.0.0")?;
    std::fs::rename(index.with_extension("away"), &index)?;
    world.settle(commit)?;
    assert_eq!(world.values("ranged")?, "1.1.01.0.0");
    Ok(())
}
