//! `tidegate check` and `tidegate render` on every style of bundle. No cluster is involved.

use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};
use tidegate_e2e::program;

use crate::world::{CHART, config_map};

/// Whether the command succeeded in a folder of these files, and all that it printed.
pub fn tidegate(arguments: &str, files: &[(&str, &[u8])]) -> Result<(bool, String)> {
    let folder = tempfile::tempdir()?;
    for (path, bytes) in files {
        let path = folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap())?;
        std::fs::write(path, bytes)?;
    }
    let output = Command::new(program("tidegate")?).args(arguments.split(' ')).current_dir(folder.path()).output()?;
    Ok((output.status.success(), String::from_utf8([output.stdout, output.stderr].concat())?))
}

#[test]
fn check_gives_the_file_the_line_and_the_mend() -> Result<()> {
    let (object, remote) = (config_map("v", "1"), "resources: ['https://git.invalid/base']");
    for (settings, file, content, want) in [
        (
            "\nkustomize: {dir: prdo}",
            "prod/kustomization.yaml",
            "",
            "error: app/fleet.yaml:2: kustomize.dir: there is no kustomization in \"prdo\"; did you mean \"prod\"?",
        ),
        ("helm:\n  chart: nowhere", "b.txt", "", "error: app/fleet.yaml:2: there is no Chart.yaml in \"nowhere\""),
        ("", "kustomization.yaml", remote, "error: app/kustomization.yaml: https://git.invalid/base is remote"),
        (
            "",
            "kustomization.yaml",
            "patches: [{path: 'http://git.invalid/p'}]",
            "error: app/kustomization.yaml: http://git.invalid/p is remote",
        ),
        (
            "",
            "kustomization.yaml",
            "configMapGenerator: [{name: a, files: ['x=http://git.invalid/a b']}]",
            "error: app/kustomization.yaml: http://git.invalid/a b is remote",
        ),
        ("", "kustomization.yaml", "resources: [../../base]", "error: app/../../base: leads out of the repository"),
        ("", "kustomization.yaml", "resources: [b.yaml]", "error: app/kustomization.yaml: \"b.yaml\" is neither"),
        (
            "",
            "b.yaml",
            "kind: ConfigMap\ndata: {a: {{ .Values.a }}}",
            "error: app/b.yaml:2: a key is a map or a list; if this is text such as {{ x }}",
        ),
        ("\nhelm: {values: {a: '${NAME}'}}", "Chart.yaml", CHART, "disablePreProcess"),
        ("\nhelm: {values: {a: '${ now }'}}", "Chart.yaml", CHART, "error: app/fleet.yaml:2: helm.values.a"),
        ("helm: {atomic: true}", "b.txt", "", "warning: app/fleet.yaml:1: helm.atomic has no effect"),
        (
            "targetNamespace: web\ndefaultNamespace: web",
            "b.txt",
            "",
            "warning: app/fleet.yaml:1: the unknown key targetNamespace is ignored; did you mean",
        ),
        (
            "targetCustomizations:\n- clusterName: a\n  yaml: {overlays: [nope]}",
            "b.txt",
            "",
            "warning: app/fleet.yaml:3: the overlay \"nope\"",
        ),
        (
            "overrideTargets: [{clusterSelecter: {}}]",
            "b.txt",
            "",
            "error: app/fleet.yaml:1: the unknown key overrideTargets[0].clusterSelecter",
        ),
        (
            "dependsOn:\n- selector:\n  matchLabels: {a: b}",
            "b.txt",
            "",
            "error: app/fleet.yaml:3: the unknown key dependsOn[0].matchLabels",
        ),
    ] {
        let files = [
            ("app/fleet.yaml", settings.as_bytes()),
            ("app/a.yaml", object.as_bytes()),
            (&format!("app/{file}"), content.as_bytes()),
        ];
        let (succeeded, output) = tidegate("check", &files)?;
        assert!(output.contains(want) && succeeded == want.starts_with("warning"), "{want}\n{output}");
        assert!(!tidegate("check --strict", &files)?.0);
    }
    Ok(())
}

#[test]
fn a_charts_schema_cannot_read_the_machines_files() -> Result<()> {
    for (target, is_allowed) in [("file:///s.json", false), ("s.json", false), ("#/definitions/a", true)] {
        let schema = json!({"$ref": target, "definitions": {"a": {}}}).to_string();
        let files = [("Chart.yaml", CHART.as_bytes()), ("values.schema.json", schema.as_bytes())];
        let (succeeded, output) = tidegate("render", &files)?;
        assert!(succeeded == is_allowed && output.contains("outside the chart") != is_allowed, "{output}");
    }
    Ok(())
}

#[test]
fn a_repository_renders_the_same_however_its_files_are_saved() -> Result<()> {
    let settings = "defaultNamespace: web\nhelm:\n  chart: chart\n  valuesFiles: [values.yaml]\n";
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: v\ndata:\n  value: {{ .Values.word }}\n";
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let spellings: [fn(&str) -> Vec<u8>; 5] = [
        |text| text.into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        utf16,
        |text| text.replace("defaultNamespace", "DefaultNamespace").replace("valuesFiles", "valuesfiles").into(),
    ];
    for spell in spellings {
        let [settings, values, kustomization] =
            [settings, "word: grüß-${ .ClusterName }\n", "namePrefix: k-\n"].map(spell);
        let files = [
            ("fleet.yaml", &settings[..]),
            ("values.yaml", &values),
            ("kustomization.yaml", &kustomization),
            ("chart/Chart.yaml", CHART.as_bytes()),
            ("chart/templates/a.yaml", template.as_bytes()),
        ];
        let output = tidegate("render --cluster edge --label a=b -o json", &files)?.1;
        let object = &serde_json::from_str::<Value>(&output).unwrap_or_else(|_| panic!("{output}"))["items"][0];
        assert_eq!(
            json!([object["metadata"], object["data"]]),
            json!([{"name": "k-v", "namespace": "web"}, {"value": "grüß-edge"}])
        );
    }
    Ok(())
}
