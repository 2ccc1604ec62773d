//! Tests of rendering raw YAML and overlays, which need no program.

use serde_json::{Value, json};
use tidegate_model::manifest::normalize;
use tidegate_testing::parse;

use super::*;

const WEB: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  template:
    spec:
      containers: [{name: app, image: app:1, args: [a, b]}, {name: proxy, image: proxy:1}]
";

fn config_map(name: &str, value: u8) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {{v: '{value}'}}\n")
}

fn try_render(options: &str, files: &[(&str, &str)]) -> Result<Rendered, Diagnostic> {
    let files = files.iter().map(|(name, text)| (name.to_string(), text.as_bytes().to_vec())).collect();
    render(&files, &parse(&format!("{{{options}}}")), Settings::default())
}

fn keys(rendered: &Rendered) -> Vec<String> {
    rendered.keys.iter().map(ToString::to_string).collect()
}

fn warnings(rendered: &Rendered) -> Vec<String> {
    rendered.warnings.iter().map(ToString::to_string).collect()
}

fn patched(base: &str, patch: &str) -> Result<Rendered, Diagnostic> {
    try_render("yaml: {overlays: [x]}", &[("a.yaml", base), ("overlays/x/a_patch.yaml", patch)])
}

#[test]
fn only_manifest_files_count() {
    let list = r#"{"apiVersion": "v1", "kind": "SecretList", "items": [{"metadata": {"name": "listed"}}]}"#;
    let mixed = format!("replicas: 2\n---\n{}", config_map("kept", 1));
    let unused = config_map("unused", 1);
    let mut files =
        vec![("deep/list.json", list), ("mixed.yml", &mixed), ("other/fleet.yaml", ""), ("values.yaml", "a: 1")];
    files.extend(["a.txt", "a.YAML", "other/a.yaml", "overlays/x/a.yaml"].map(|name| (name, unused.as_str())));
    let rendered = try_render("", &files).unwrap();
    assert_eq!(keys(&rendered), ["secret.v1 default/listed", "configmap.v1 default/kept"]);
    let locations: Vec<_> = rendered.warnings.iter().map(|warning| (warning.file.as_str(), warning.line)).collect();
    assert_eq!(locations, [("mixed.yml", Some(1)), ("values.yaml", Some(1))]);
}

#[test]
fn half_an_object_is_an_error() {
    for (text, want) in [
        ("kind: ConfigMap", "has kind but no apiVersion"),
        ("apiVersion: v1", "has apiVersion but no kind"),
        ("{apiVersion: v1, kind: Pod, metadata: {generateName: a}}", "has no metadata.name"),
        ("{apiVersion: v1, kind: Pod, metadata: {name: 12}}", "put it in quotes"),
        ("{apiVersion: v1, kind: Pod, metadata: {name: ../a}}", "cannot be a path"),
        ("[{apiVersion: v1, kind: Pod}]", "bare list"),
        ("just words", "not a map"),
    ] {
        let error =
            try_render("", &[("a.yaml", &format!("{}---\n{text}", config_map("a", 1)))]).unwrap_err().to_string();
        assert!(error.starts_with("a.yaml:6: ") && error.contains(want), "{error}");
    }
}

#[test]
fn of_an_object_defined_twice_the_last_wins() {
    let explicit = config_map("a, namespace: web", 2);
    let rendered =
        try_render("defaultNamespace: web", &[("1.yaml", &config_map("a", 1)), ("2.yaml", &explicit)]).unwrap();
    assert_eq!((rendered.objects.len(), &rendered.objects[0]["data"]["v"]), (1, &json!("2")));
    assert_eq!(warnings(&rendered), ["2.yaml:1: configmap.v1 web/a is also defined at 1.yaml:1; the last one wins"]);
}

#[test]
fn objects_are_placed_and_come_in_dependency_order() {
    let text = "
{apiVersion: example.com/v1, kind: Site, metadata: {name: s, namespace: ignored}}
---
{apiVersion: v1, kind: Service, metadata: {name: s, namespace: own}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: s}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: sites.example.com}
spec: {group: example.com, scope: Cluster, names: {kind: Site}}";
    assert_eq!(
        keys(&try_render("defaultNamespace: web", &[("a.yaml", text)]).unwrap()),
        [
            "customresourcedefinition.apiextensions.k8s.io sites.example.com",
            "serviceaccount.v1 web/s",
            "service.v1 own/s",
            "site.example.com s"
        ]
    );
    assert!(try_render("namespace: web", &[("a.yaml", text)]).unwrap_err().message.contains("is cluster-scoped"));
    let moved =
        try_render("namespace: web, defaultNamespace: x", &[("a.yaml", &config_map("a, namespace: own", 1))]).unwrap();
    assert_eq!((keys(&moved), moved.warnings.len()), (vec!["configmap.v1 web/a".into()], 1));
}

#[test]
fn overlays_replace_add_and_patch_in_order() {
    let one = config_map("a", 1);
    let two = config_map("b", 2);
    let rendered = try_render(
        "yaml: {overlays: [first, second, frist]}",
        &[
            ("a.yaml", "not: [valid"),
            ("gone.yaml", WEB),
            ("overlays/first/a.yaml", &one),
            ("overlays/first/a_patch.yaml", "data: {v: '3', w: '3'}"),
            ("overlays/first/gone.yaml", ""),
            ("overlays/second/a_patch.yaml", "[{op: replace, path: /data/w, value: '4'}]"),
            ("overlays/second/sub/b.yaml", &two),
        ],
    )
    .unwrap();
    let data: Vec<_> = rendered.objects.iter().map(|object| &object["data"]).collect();
    assert_eq!(json!(data), json!([{"v": "3", "w": "4"}, {"v": "2"}]));
    assert_eq!(warnings(&rendered), ["the overlay \"frist\" has no files under overlays/; did you mean \"first\"?"]);
}

#[test]
fn lists_merge_by_key_in_built_in_kinds_only() {
    let patch = "spec: {template: {spec: {containers: [{name: app, args: [c]}]}}}";
    let containers =
        |base: &str| patched(base, patch).unwrap().objects[0]["spec"]["template"]["spec"]["containers"].clone();
    assert_eq!(
        containers(WEB),
        parse::<Value>("[{name: app, image: app:1, args: [c]}, {name: proxy, image: proxy:1}]")
    );
    assert_eq!(containers(&WEB.replace("apps/v1", "example.com/v1")), parse::<Value>("[{name: app, args: [c]}]"));
}

#[test]
fn a_patch_keeps_the_other_documents_of_its_file() {
    let base = format!("{}---\n{}", config_map("a", 1), config_map("b", 1));
    for (patch, want) in [("data: {v: '2'}", ["2", "1"]), ("{metadata: {name: b}, data: {v: '2'}}", ["1", "2"])] {
        let objects = patched(&base, patch).unwrap().objects;
        assert_eq!(json!([objects[0]["data"]["v"], objects[1]["data"]["v"]]), json!(want));
    }
}

#[test]
fn a_patch_that_cannot_apply_names_its_file() {
    for (patch, want) in [
        ("[{op: remove, path: /spec/nothing}]", "/spec/nothing"),
        ("spec: {template: {spec: {containers: [{image: x}]}}}", "needs the key name"),
        ("spec: {$patch: purge}", "use replace or delete"),
        ("words", "a map or a list"),
    ] {
        let error = patched(WEB, patch).unwrap_err().to_string();
        assert!(error.starts_with("overlays/x/a_patch.yaml:1: cannot patch a.yaml") && error.contains(want), "{error}");
    }
    let error = try_render("yaml: {overlays: [x]}", &[("a.yaml", WEB), ("overlays/x/a_patch.yml", "{}")]).unwrap_err();
    assert_eq!(error.message, "there is no file a.yml to patch; did you mean \"a.yaml\"?");
}

#[test]
fn manifests_are_made_fit_for_server_side_apply() {
    for (written, want) in [
        (
            "kind: Secret, metadata: {name: a, uid: u, labels: null}, data: {a: eA==, b: eA==}, stringData: {b: hi}",
            "kind: Secret, metadata: {name: a}, data: {a: eA==, b: aGk=}",
        ),
        (
            "kind: Pod, metadata: {name: a}, status: {}, spec: {containers: [{env: [{name: A}, {name: B}, {name: A, value: z}]}]}",
            "kind: Pod, metadata: {name: a}, spec: {containers: [{env: [{name: B}, {name: A, value: z}]}]}",
        ),
    ] {
        let with_fields = |fields| parse::<Value>(&format!("{{apiVersion: v1, {fields}}}"));
        let mut object = with_fields(written);
        normalize::for_apply(&mut object).unwrap();
        assert_eq!(object, with_fields(want));
    }
}
