//! Files that kubectl, Helm or kustomize take give the same here, and slips are named. No cluster is involved.

use anyhow::Result;
use tidegate_e2e::{ChartGit, ChartRepository};

use crate::checking;
use crate::remote_charts::chart;
use crate::world::{CHART, config_map};

#[track_caller]
fn says(arguments: &str, files: &[(&str, &str)], succeeds: bool, words: &[&str]) -> String {
    let bytes: Vec<_> = files.iter().map(|(path, text)| (*path, text.as_bytes())).collect();
    let (succeeded, output) = checking::tidegate(arguments, &bytes).unwrap();
    assert!(succeeded == succeeds && words.iter().all(|word| output.contains(word)), "{words:?}\n{output:.2000}");
    output
}

#[test]
fn a_slip_in_fleet_yaml_is_an_error_that_names_the_mend() {
    let gate = |soak: &str| {
        format!("rolloutStrategy:\n  partitions:\n  - name: a\n    gate:\n      soak: {soak}\n  - name: b")
    };
    let selector = |text: &str| format!("targetCustomizations:\n- name: a\n  clusterSelector:\n    {text}");
    let hidden = "targetCustomizations:\n- clusterSelector: {}\n- clusterName: a\n  namespace: b";
    for (settings, line, words) in [
        ("overrideTarget: [{clusterName: a}]", 1, "\"overrideTargets\""),
        ("targetNamespace: web", 1, "\"defaultNamespace\""),
        ("pause: true", 1, "\"paused\""),
        ("rolloutStrategy:\n  maxUnavailble: 1", 2, "\"maxUnavailable\""),
        ("maxUnavailable: 1", 1, "indentation"),
        ("helm:\n  verison: 1.0.0", 2, "\"version\""),
        (&selector("matchLabel: {a: b}"), 4, "\"matchLabels\""),
        (&selector("env: prod"), 4, "matchLabels"),
        (&selector("matchLabels: {release: 1.10}"), 4, "quotes"),
        (&selector("matchExpressions: [{key: a, operator: in, values: [b]}]"), 4, "use In"),
        (&gate("1d"), 5, "24h"),
        (&gate("30"), 5, "30s"),
        ("correctDrift: true", 1, "{enabled: true}"),
        ("paused: true\npaused: false", 2, "twice"),
        ("paused: false\n---\npaused: true", 3, "second document"),
        (hidden, 3, "can never apply"),
        ("yaml: {overlays: [prdo]}", 1, "\"prod\""),
        (
            "patches: [{target: {kind: A}, operations: [{op: add, path: /a, value: '${ .ClusterLabel.region }'}]}]",
            1,
            "\"ClusterLabels\"",
        ),
        (
            "patches: [{target: {kind: A}, operations: [{op: add, path: /a, value: '${ repeat 99999999 .ClusterName }${ repeat 99999999 `a` }'}]}]",
            1,
            "limit",
        ),
    ] {
        let files = [
            ("fleet.yaml", settings),
            ("a.yaml", &config_map("a", "1")),
            ("overlays/prod/b.yaml", &config_map("b", "1")),
        ];
        says("check", &files, false, &[&format!("error: fleet.yaml:{line}: "), words]);
    }
}

#[test]
fn an_overlay_that_is_absent_beside_its_siblings_is_no_slip() {
    for (absent, present) in [("prod-ap", "prod-eu"), ("site2", "site3"), ("site1", "site10")] {
        let (settings, path) = (format!("yaml: {{overlays: [{absent}]}}"), format!("overlays/{present}/a.yaml"));
        says("check", &[("fleet.yaml", &settings), ("a.yaml", &config_map("a", "1")), (&path, "")], true, &["warning"]);
    }
}

#[test]
fn a_slip_in_a_manifest_is_named() {
    let head = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n";
    let list = |line: &str, count| {
        format!("apiVersion: a.example/v1\nkind: A\nmetadata: {{name: a}}\nspec:\n{}", line.repeat(count))
    };
    let json =
        format!(r#"{{"apiVersion": "a.example/v1", "kind": "A", "spec": [{}1]}}"#, r#"{"a":1},"#.repeat(300_000));
    for (manifest, words) in [
        (head.replace("kind: ", "kind:\u{a0}"), "a.yaml:2: the line has a no-break space (U+00A0)"),
        (head.replace("name: ", "name:\u{a0}"), "a.yaml:4: the line has a no-break space"),
        (head.replace("  name", "\u{a0}\u{a0}name"), "a.yaml:4: the line has a no-break space"),
        (head.replace("apiVersion", "apiversion").replace("kind", "Kind"), "neither apiVersion nor kind"),
        (format!("{head}data:\n  a: b\n  a: c"), "a.yaml:7: the key \"a\" is given twice"),
        (format!("{head}data: {{a: {}}}", "x".repeat((1 << 20) + 1)), "1 MiB"),
        (list("- {a: 1}\n", 330_000), "more fields than any API server"),
        (json, "more fields than any API server"),
        (list(&format!("- {}\n", "x".repeat(1_000)), 4_000), "3 MiB"),
    ] {
        says("check --strict", &[("a.yaml", &manifest)], false, &[words]);
    }
    let prose = format!("{head}data:\n  a: |\n    Note:\u{a0}prix\n    \u{a0}fin\n  b: 'a\u{a0}b'");
    says("check --strict", &[("a.yaml", &prose)], true, &[]);
}

#[test]
fn a_misspelt_dependency_of_the_same_repository_is_named() {
    let object = config_map("a", "1");
    for (name, is_fine) in [("shop-database", true), ("shop-databse", false), ("other-cache", true)] {
        let settings = format!("dependsOn: [{{name: {name}}}]");
        let files = [
            ("web/fleet.yaml", &*settings),
            ("web/a.yaml", &object),
            ("database/fleet.yaml", ""),
            ("database/a.yaml", &object),
        ];
        says("check --strict", &files, is_fine, if is_fine { &[] } else { &["\"shop-database\""] });
    }
}

#[test]
fn an_extension_may_be_in_capitals() {
    let (a, b) = (config_map("a", "1"), config_map("b", "1"));
    says("render", &[("B.YAML", &b)], true, &["name: b"]);
    says("check --strict", &[("a.yaml", &a), ("B.YAML", &b)], true, &["note: B.YAML"]);
    says(
        "render",
        &[
            ("Chart.yaml", CHART),
            ("templates/a.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Values.to }}"),
            ("fleet.YAML", "helm: {values: {to: set}}"),
        ],
        true,
        &["name: set"],
    );
    says("check", &[("b.yaml", &a), ("b.YAML", &b)], false, &["b.YAML", "b.yaml"]);
    says("check", &[("a.yaml", &a), ("fleet.yaml", ""), ("fleet.YAML", "")], false, &["fleet.YAML", "fleet.yaml"]);
}

#[test]
fn check_names_the_files_that_fleet_reads_otherwise() {
    let object = config_map("a", "1");
    let chart =
        |settings| vec![("Chart.yaml", CHART), ("values.yaml", ""), ("env/values.yaml", ""), ("fleet.yaml", settings)];
    for (files, words) in [
        (chart("helm: {valuesFiles: [env/values.yaml]}"), "note: fleet.yaml:1: helm.valuesFiles"),
        (chart("helm: {chart: ., valuesFiles: [env/values.yaml]}"), "note: fleet.yaml:1: the chart's own values.yaml"),
        (
            vec![("fleet.yaml", "helm: {valuesFiles: [./sub/a.yaml]}"), ("sub/a.yaml", &object), ("b.yaml", &object)],
            "warning: fleet.yaml:1: helm.valuesFiles",
        ),
        (vec![("kustomization.yml", "resources: [a.yaml]"), ("a.yaml", &object)], "note: kustomization.yml"),
        (vec![(".fleetignore", "sub/b.yaml"), ("a.yaml", &object)], "note: .fleetignore:1"),
        (vec![("empty/fleet.yml", ""), ("a.yaml", &object)], "allowEmpty"),
    ] {
        says("check", &files, true, &[words]);
    }
    let files = [("fleet.yaml", "rolloutStrategy: {partitions: [{clusterName: a}]}"), ("a.yaml", &object)];
    assert!(!says("render --cluster b", &files, true, &["no partition", "no labels"]).contains("ConfigMap"));
    says("render --cluster a", &files, true, &["ConfigMap"]);
}

#[test]
fn a_kustomization_inflates_charts_from_the_repository_and_from_servers() -> Result<()> {
    let server = ChartRepository::start()?;
    server.add(chart("web", "1.0.0")?.path())?;
    let template = |value: &str| {
        format!(
            "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{{{ .Release.Name }}}}\ndata:\n  a: {{{{ {value} }}}}"
        )
    };
    let inflate = |kustomization: &str, value: &str, succeeds, words: &[&str]| {
        let files = [
            ("app/fleet.yaml", ""),
            ("app/kustomization.yaml", kustomization),
            ("app/charts/c/Chart.yaml", CHART),
            ("app/charts/c/values.yaml", "path: default"),
            ("app/charts/c/templates/a.yaml", &template(value)),
            ("app/prod.yaml", "path: from-file"),
            ("shared/c/Chart.yaml", CHART),
            ("shared/c/values.yaml", "path: shared"),
            ("shared/c/templates/a.yaml", &template(value)),
        ];
        says("render app", &files, succeeds, words);
    };
    let local = |more: &str| format!("namePrefix: p-\nhelmCharts: [{{name: c, releaseName: x, {more}}}]");
    inflate(&local(""), ".Values.path", true, &["name: p-x", "a: default"]);
    inflate(&local("valuesFile: prod.yaml"), ".Values.path", true, &["a: from-file"]);
    inflate(&local("valuesInline: {path: 'https://site.invalid/a'}"), ".Values.path", true, &["site.invalid"]);
    inflate(
        &format!("helmCharts: [{{name: web, repo: '{}', version: 1.0.0, valuesInline: {{a: b}}}}]", server.url),
        "1",
        true,
        &["name: web-1.0.0"],
    );
    assert_eq!(server.take_requests().len(), 2);

    inflate(&local(""), "randAlpha 20", false, &["each time"]);
    inflate("helmCharts: [{name: absent}]", "1", false, &["charts/absent"]);
    inflate("helmCharts: [{name: c, releaseName: --post-renderer=x}]", "1", false, &["may start with"]);
    inflate(&format!("{}\nhelmGlobals: {{configHome: .}}", local("")), "1", false, &["configHome"]);
    inflate(&format!("{}\ngenerators: [prod.yaml]", local("")), "1", false, &["generators"]);
    inflate(&local(&format!("valuesFile: '{}/values.yaml'", server.url)), "1", false, &["is remote"]);
    assert_eq!(server.take_requests(), []);
    Ok(())
}

#[test]
fn remote_bases_are_fetched_with_their_own_bases() -> Result<()> {
    let (git, server) = (ChartGit::start()?, ChartRepository::start()?);
    std::fs::write(server.folder().join("one.yaml"), config_map("file", "1"))?;
    git.repository.write("base/kustomization.yaml", &format!("resources: [a.yaml, '{}/one.yaml']", server.url))?;
    git.repository.write("base/a.yaml", &config_map("base", "1"))?;
    git.repository.write("prod/kustomization.yaml", "namePrefix: prod-\nresources: [../base]")?;
    git.repository.push("Add bases")?;
    let kustomization = format!("resources: ['{}//prod?ref=main', 'system:local.yaml']", git.repository.url);
    let files = [("kustomization.yaml", &*kustomization), ("system:local.yaml", &config_map("local", "1"))];
    says("render", &files, false, &["--allow-remote-bases"]);
    assert_eq!(server.take_requests(), []);
    says("render --allow-remote-bases", &files, true, &["name: prod-base", "name: prod-file", "name: local"]);
    assert_eq!(server.take_requests().len(), 1);
    Ok(())
}

#[test]
fn indexes_of_mirrors_and_of_nexus_are_read() -> Result<()> {
    let server = ChartRepository::start()?;
    let package = server.add(chart("web", "1.0.0")?.path())?;
    std::fs::create_dir_all(server.folder().join("team/charts"))?;
    std::fs::rename(package, server.folder().join("team/charts/web.tgz"))?;
    let entry = |name: &str| format!("{{name: {name}, version: '1.0.0', urls: [charts/web.tgz]}}");
    for index in [
        format!("apiVersion: '1.0'\nentries: {{web: [{}]}}", entry("web")),
        format!("entries: {{web: [{}, {}], other: null}}", entry("one/web"), entry("two/web")),
    ] {
        std::fs::write(server.folder().join("team/index.yaml"), index)?;
        let settings = format!("helm: {{repo: '{}/team', chart: web}}", server.url);
        says("render", &[("fleet.yaml", &settings)], true, &["name: web-1.0.0"]);
    }
    Ok(())
}
