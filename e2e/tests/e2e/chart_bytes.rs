//! A chart gets the files, and gives the objects, that it does under `helm install`.

use anyhow::Result;
use serde_json::json;

use crate::world::*;

#[test]
fn a_chart_gives_the_bytes_of_helm_install() -> Result<()> {
    let world = World::new("same-bytes", &["a"])?;
    let map = |name: &str, value: &str| {
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata:\n  value: {value}\n")
    };
    let blocks = [
        map("block", "|\n    global\n      daemon"),
        map("kept", "|+\n    a\n\n"),
        map("folded", ">\n    a\n    b\n\n      c\n    d"),
        map("revision", "|\n    {{ .Release.Revision }} {{ .Release.IsInstall }}"),
        map(
            "hidden",
            "{{ printf \"%s%s%s\" (.Files.Get \"conf/.env\") (.Files.Get \".top\") (.Files.Get \"a.orig\") | quote }}",
        ),
        map("values", "{{ .Values.text }}"),
        map("stale", "new"),
    ];
    let list = "apiVersion: v1\nkind: List\nitems:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: anchor}, data: &d {value: x}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: alias}, data: *d}";
    let test = "apiVersion: v1\nkind: Pod\nmetadata: {generateName: test-, annotations: {helm.sh/hook: test}}
spec: {containers: [{name: a, image: a}]}";
    let files = [
        ("Chart.yaml", CHART),
        ("values.yaml", "text: default"),
        ("env/prod.yaml", "text: prod"),
        (".helmignore", "*.orig\n"),
        (".top", "top"),
        ("a.orig", "ignored"),
        ("conf/.env", "A=1"),
        ("templates/blocks.yaml", &blocks.join("---\n")),
        ("templates/blocks.yaml.orig", &map("stale", "old")),
        ("templates/list.yaml", list),
        ("templates/test.yaml", test),
        ("fleet.yaml", "defaultNamespace: same-bytes\nhelm: {valuesFiles: [env/prod.yaml]}"),
    ];
    world.settle(world.push(&files)?)?;
    let folder = world.repo.folder.display();
    world.helm("b", &format!("install --create-namespace app {folder} -f {folder}/env/prod.yaml"))?;
    let rendered: serde_json::Value = serde_json::from_str(&world.says("render -o json", 0, &[]))?;
    for name in ["block", "kept", "folded", "revision", "hidden", "values", "stale", "anchor", "alias"] {
        let want = world.value("b", name)?;
        assert_eq!(world.value("a", name)?, want, "{name}");
        let previewed = rendered["items"].as_array().unwrap().iter().find(|item| item["metadata"]["name"] == name);
        assert_eq!(previewed.unwrap()["data"]["value"], json!(want), "{name}");
    }
    assert_eq!([world.value("a", "block")?, world.value("a", "hidden")?], ["global\n  daemon\n", "A=1top"]);
    Ok(())
}

#[test]
fn a_hook_may_take_the_place_or_the_name_of_an_object() -> Result<()> {
    let world = World::new("namesakes", &["a"])?;
    let hook = |events: &str, manifest: &str| {
        manifest.replacen("metadata: {", &format!("metadata: {{annotations: {{helm.sh/hook: '{events}'}}, "), 1)
    };
    let account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: app}}";
    let generated = hook("post-install,post-upgrade", &job("x", "one", "")).replace("name: x", "generateName: after-");
    let shared = format!("# Both\n{account}\n---\n# Hook\n{}\n---\n# Job\n{generated}", hook("pre-install", account));
    world.repo.write("kustomization.yaml", "")?;
    world.settle(world.push_chart("", &[&shared, &config_map("runs", "1"), &config_map("idle", "1")])?)?;
    let idle = world.uid("configmaps/idle")?;

    let runs = hook("pre-install,pre-upgrade", &config_map("runs", "2"));
    world.settle(world.push_chart("", &[&shared, &runs, &hook("pre-install", &config_map("idle", "1"))])?)?;
    assert_eq!((world.values("runs")?, world.uid("configmaps/idle")?), ("2".into(), idle));
    assert!(!world.live("a", "configmaps/runs")?.to_string().contains("resource-policy"));
    assert_eq!(world.on("a", "get jobs -o name")?.matches("/after-").count(), 2);
    assert!(!world.live("a", "serviceaccounts/app")?.is_null());
    Ok(())
}
