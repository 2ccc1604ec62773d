//! Tests of scanning folders on disk into Bundles.

use std::fs;

use serde_json::{Value, json};
use tidegate_api::Bundle;
use tidegate_model::base::resources::{self, Files};
use tidegate_testing::parse;

use super::*;

const CONFIG_MAP: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";

/// Has no server: every chart repository is down, and a chart in a folder is taken to be complete.
struct LocalCharts;

impl ChartSource for LocalCharts {
    fn remote(&self, helm: &tidegate_api::HelmOptions, _: &str) -> Option<Result<Files, ChartError>> {
        (!helm.repo.is_empty()).then(|| Err(ChartError::transient("down")))
    }

    fn complete(&self, _: &mut Files, _: &str, _: bool, _: &ReadChart) -> Result<(), ChartError> {
        Ok(())
    }

    fn unpack(&self, _: &[u8]) -> Result<Files, ChartError> {
        Err(ChartError::permanent("no package"))
    }

    fn base(&self, _: &str, _: bool, _: &str) -> Result<RemoteFiles, ChartError> {
        Err(ChartError::transient("down"))
    }
}

/// Scans a folder of these files. A content of `-> target` makes a link.
fn scan_of(spec: &str, files: &[(&str, &str)]) -> Scan {
    let root = tempfile::tempdir().unwrap();
    for (path, content) in files {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        match content.strip_prefix("-> ") {
            Some(target) => std::os::unix::fs::symlink(target, path).unwrap(),
            None => fs::write(path, content).unwrap(),
        }
    }
    let spec = parse(&format!("{{repo: any, {spec}}}"));
    scan(&Folder(root.path().into()), &LocalCharts, &Request { name: "shop".into(), spec, ..Request::default() })
}

fn only(spec: &str, fleet_yaml: &str) -> Scan {
    scan_of(spec, &[("app/fleet.yaml", fleet_yaml), ("app/a.yaml", CONFIG_MAP)])
}

fn names(scan: &Scan) -> String {
    scan.bundles.iter().map(ResourceExt::name_any).collect::<Vec<_>>().join(" ")
}

fn files(bundle: &Bundle) -> String {
    bundle.spec.resources.iter().map(|file| file.name.as_str()).collect::<Vec<_>>().join(" ")
}

fn lines<'a>(messages: impl IntoIterator<Item = &'a Diagnostic>) -> String {
    messages.into_iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}

#[test]
fn discovery_finds_fleets_bundles() {
    let tree = [
        ("apps/web/fleet.yaml", ""),
        ("apps/web/a.yaml", CONFIG_MAP),
        ("apps/web/cache/fleet.yml", "# nothing"),
        ("apps/web/cache/a.yaml", CONFIG_MAP),
        ("apps/db/deep/a.yml", CONFIG_MAP),
        ("apps/json/a.json", "{}"),
        ("named/fleet.yaml", "name: other"),
        ("named/dev.yaml", "namespace: dev"),
        ("named/a.yaml", CONFIG_MAP),
        ("site/web", "-> ../apps/web/cache"),
    ];
    for (spec, want) in [
        ("paths: [apps]", "shop-apps shop-apps-web shop-apps-web-cache"),
        ("paths: ['/apps/*/']", "shop-apps-db shop-apps-web shop-apps-web-cache"),
        ("paths: ['a?ps/[w]eb/cache', apps/web/cache, ./named]", "shop-apps-web-cache other"),
        ("paths: ['site/*']", "shop-site-web"),
        (
            "paths: [apps], bundles: [{base: apps/web}, {base: named, options: dev.yaml}]",
            "shop-apps-web shop-named-dev",
        ),
        ("", "shop shop-apps-web shop-apps-web-cache other"),
    ] {
        let scan = scan_of(spec, &tree);
        assert_eq!((names(&scan), lines(scan.errors())), (want.into(), String::new()), "{spec}");
    }
    assert_eq!(files(&scan_of("paths: [apps/web]", &tree).bundles[0]), "a.yaml");
}

#[test]
fn a_search_that_may_have_missed_bundles_says_so() {
    for (path, want) in
        [("ap", "matches no folder"), ("../x", "leads out"), ("'[a'", "not a glob"), ("doc", "holds no")]
    {
        let scan = scan_of(&format!("paths: [app, {path}]"), &[("app/a.yaml", CONFIG_MAP), ("doc/README.md", "")]);
        assert_eq!(names(&scan), "shop-app");
        assert!(lines(&scan.search_errors).contains(want), "{path}: {:?}", scan.search_errors);
    }
}

#[test]
fn a_bad_folder_fails_alone() {
    for (path, content, want) in [
        ("bad/fleet.yaml", "a: [", "bad/fleet.yaml:"),
        ("bad/fleet.yaml", "-> gone", "bad/fleet.yaml: is a link to nothing"),
        ("bad/x.yaml", "-> ../../outside", "bad/x.yaml: leads out of the repository"),
        ("bad/x.yaml", "-> /etc/hostname", "bad/x.yaml: leads out of the repository"),
        ("bad/x.yaml", "-> ../.git/config", "bad/x.yaml: leads out of the repository"),
        ("bad/x.yaml", "-> x.yaml", "bad/x.yaml: is a loop of links"),
        ("bad/again", "-> .", "bad/again: is a loop of links"),
        ("bad/.fleetignore", "ok\n[a", "bad/.fleetignore:2:"),
        ("bad/fleet.yaml", "name: Not_Valid", "bad: name: \"Not_Valid\" is not a valid name"),
    ] {
        let scan = scan_of("paths: ['*']", &[("good/a.yaml", CONFIG_MAP), ("bad/a.yaml", CONFIG_MAP), (path, content)]);
        assert_eq!((names(&scan), scan.failures[0].0.as_str()), ("shop-good".into(), "bad"));
        assert!(lines(scan.errors()).starts_with(want), "{want}: {:?}", scan.failures);
    }
}

#[test]
fn a_scan_is_transient_only_if_a_failure_of_a_chart_is() {
    for (fleet_yaml, want) in [("helm: {repo: any, chart: web}", true), ("helm: {chart: nowhere}", false)] {
        let scan = only("", fleet_yaml);
        assert_eq!((scan.failures.len(), scan.transient), (1, want), "{fleet_yaml}");
    }
}

#[test]
fn folders_that_share_a_name_both_fail() {
    let scan =
        scan_of("paths: [a/b, a-b, c]", &["a/b/x.yaml", "a-b/x.yaml", "c/x.yaml"].map(|path| (path, CONFIG_MAP)));
    assert_eq!((names(&scan), scan.failures.len()), ("shop-c".into(), 2));
}

#[test]
fn fleetignore_governs_its_own_subtree() {
    let kept = ["app/keep.md", "app2/old.yaml", "deep/top.yaml", "z.yaml"];
    let ignored = ["README.md", ".hidden/a.yaml", "app/old.yaml", "deep/tests/a.yaml", "top.yaml", "build/a.yaml"];
    let mut tree: Vec<_> = kept.iter().chain(&ignored).map(|path| (*path, "")).collect();
    tree.push((".fleetignore", "\u{feff}*.md\r\n# notes\r\ntests/*\r\n/top.yaml\r\nbuild/\r\ngone\r\n"));
    tree.extend([("app/.fleetignore", "old.yaml\n!keep.md"), ("gone", "-> nowhere")]);
    assert_eq!(files(&scan_of("", &tree).bundles[0]), kept.join(" "));
}

#[test]
fn files_of_any_kind_survive_the_bundle() {
    let files = resources::Files::from([("a.bin".into(), vec![0, 0xff]), ("b.yaml".into(), b"x: 1\n".to_vec())]);
    let encodings =
        |compress| resources::encode(&files, compress).into_iter().map(|file| file.encoding).collect::<Vec<_>>();
    assert_eq!(encodings(false), ["base64+gz", ""]);
    assert_eq!(encodings(true), ["base64+gz"; 2]);
    assert_eq!(resources::decode(&resources::encode(&files, true)).unwrap(), files);
}

#[test]
fn fleet_yaml_is_read_as_leniently_as_in_fleet() {
    let scan = only(
        "",
        "defaultnamespace: &ns web\nhelm: {values: , releaseName: *ns}\nlables: {}\ntargetCustomizations:\n\
         - clusterSelector: {matchLabels: {gpu: true}}\n- clusterName: dev\n- name: all\nscheduler: {gate: 1}\nforceSyncGeneration: 2",
    );
    let spec = json!(scan.bundles[0].spec);
    assert_eq!((&spec["defaultNamespace"], &spec["helm"]), (&json!("web"), &json!({"releaseName": "web"})));
    assert_eq!(spec["targets"][0]["clusterSelector"], json!({"matchLabels": {"gpu": "true"}}));
    let warnings = lines(&scan.warnings);
    for want in [
        "app/fleet.yaml:3: the unknown key lables is ignored; did you mean \"labels\"?",
        "app/fleet.yaml:5: targetCustomizations[0].clusterSelector.matchLabels.gpu is read as \"true\"",
        "targetCustomizations[2] has no criterion",
        "app/fleet.yaml:8: the unknown key scheduler is ignored",
        "app/fleet.yaml:9: forceSyncGeneration has no effect here",
    ] {
        assert!(warnings.contains(want), "{want}\n{warnings}");
    }
}

#[test]
fn a_misspelt_or_misplaced_gate_or_schedule_is_an_error() {
    for (text, key) in [
        ("shedule: '@daily'", "shedule"),
        ("onFailure: Halt", "onFailure"),
        ("rolloutStratgy: {partitions: [{gate: {}}]}", "rolloutStratgy"),
        ("rolloutStrategy: {gate: {}}", "rolloutStrategy.gate"),
        ("rolloutStrategy: {partition: [{gate: {}}]}", "rolloutStrategy.partition"),
        ("rolloutStrategy: {partitions: [{gates: []}]}", "rolloutStrategy.partitions[0].gates"),
        ("rolloutStrategy: {partitions: [{soak: 1h}]}", "rolloutStrategy.partitions[0].soak"),
        ("rolloutStrategy: {partitions: [{gate: {manual: true}}]}", "rolloutStrategy.partitions[0].gate.manual"),
    ] {
        let scan = only("", text);
        let errors: String = scan.errors().map(ToString::to_string).collect();
        assert!(
            errors.starts_with(&format!("app/fleet.yaml:1: the unknown key {key} cannot be ignored; ")),
            "{errors}"
        );
        assert!(scan.bundles.is_empty());
    }
}

#[test]
fn a_wrong_type_names_the_line_the_field_and_the_fix() {
    for (text, want) in [
        ("helm:\n  version: 1.2", ":2: helm.version must be text; put it in quotes"),
        ("helm: {force: 'true'}", ":1: helm.force must be true or false, without quotes"),
        (
            "rolloutStrategy: {partitions: [{gate: }]}",
            ":1: rolloutStrategy.partitions[0].gate must be a map; `gate: {}` waits for all its clusters",
        ),
        ("rolloutStrategy: {onFailure: halt}", ":1: rolloutStrategy.onFailure must be one of Halt, Rollback"),
        ("helm: {values: []}", ":1: helm.values must be a map"),
        ("\noverrideTargets: [{clusterSelector: dev}]", ":2: overrideTargets[0].clusterSelector must be a map"),
        ("targetCustomizationMode: All", ":1: targetCustomizationMode must be one of FirstMatch, AllMatches"),
        (
            "rolloutStrategy: {maxUnavailable: 0.5}",
            ":1: rolloutStrategy.maxUnavailable must be a whole number or a percentage",
        ),
        ("- a", ": the file must be a map"),
    ] {
        assert_eq!(lines(only("", text).errors()), format!("app/fleet.yaml{want}"));
    }
}

#[test]
fn targets_come_from_the_gitrepo_unless_overridden() {
    let custom = "targetCustomizations: [{clusterName: a}]";
    let first = "{name: target000, clusterName: a, customization: true}";
    for (spec, text, targets, restrictions) in [
        ("targets: [{clusterGroup: g}]", custom, format!("[{first}, {{clusterGroup: g}}]"), "[{clusterGroup: g}]"),
        (
            "targets: [{clusterGroup: g}]",
            "overrideTargets: [{clusterName: o}]",
            "[{clusterName: o}]".into(),
            "[{clusterName: o}]",
        ),
        ("", custom, format!("[{first}]"), "[]"),
        ("", "", "[{name: default, clusterGroup: default}]".into(), "[]"),
    ] {
        let spec = only(spec, text).bundles.remove(0).spec;
        assert_eq!(json!(spec.targets), parse::<Value>(&targets));
        assert_eq!(json!(spec.target_restrictions), parse::<Value>(restrictions));
    }
}

#[test]
fn a_repository_cannot_outrank_its_gitrepo() {
    let bundle = &only(
        "targetNamespace: fixed, serviceAccount: tenant, keepResources: true",
        "labels: {fleet.cattle.io/repo-name: other, app: web}\n\
         targetCustomizations: [{clusterName: a, namespace: '-', serviceAccount: admin, keepResources: false}]",
    )
    .bundles[0];
    let options = &bundle.spec.targets[0].options;
    assert_eq!(json!(options), json!({"namespace": "fixed", "serviceAccount": "tenant", "keepResources": true}));
    assert_eq!(json!(bundle.labels()), json!({"app": "web"}));
}
