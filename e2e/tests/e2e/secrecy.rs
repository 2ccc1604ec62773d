//! What the hub shows holds no Secret's data, whether that is from git or from a member.

use anyhow::Result;
use serde_json::{Value, json};
use tidegate_e2e::{eventually, free_port, http_get, program};

use crate::world::*;

#[test]
fn the_charts_viewer_uses_every_view_and_reads_no_secret() -> Result<()> {
    let world = World::new("viewed", &["a"])?;
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: hunter2-file, b: ''}}";
    let patches = "patches: [{target: {kind: Secret}, operations: [{path: /stringData/b, value: hunter2-patch}]}]";
    let commit = world.push(&[
        ("raw/fleet.yaml", &format!("defaultNamespace: viewed\n{patches}")),
        ("raw/secret.yaml", secret),
        ("chart/fleet.yaml", "defaultNamespace: viewed\nhelm: {templateValues: {word: hunter2-template}}"),
        ("chart/Chart.yaml", CHART),
        ("chart/templates/a.yaml", &config_map("v", "{{ .Values.word }}")),
    ])?;
    let commit = world.settle(commit)?;
    assert_eq!(world.live("a", "secrets/s")?["data"], json!({"a": "aHVudGVyMi1maWxl", "b": "aHVudGVyMi1wYXRjaA=="}));
    assert_eq!(world.value("a", "v")?, "hunter2-template");

    let hub = &world.lab.hub;
    world.kubectl("create serviceaccount viewer")?;
    hub.kubectl("create clusterrolebinding viewed --clusterrole=tidegate-viewer --serviceaccount=viewed:viewer")?;
    let mut config: Value = serde_json::from_str(&hub.kubectl("config view --raw --flatten -o json")?)?;
    config["users"][0]["user"] = json!({"token": world.kubectl("create token viewer")?.trim()});
    let kubeconfig = world.lab.folder().join("viewer.kubeconfig");
    std::fs::write(&kubeconfig, config.to_string())?;
    let as_viewer = |command: &str| format!("{command} --kubeconfig {}", kubeconfig.display());

    let readable = eventually(|| world.kubectl(&as_viewer("get gitrepos,bundles,clusters -o json")))?
        + &hub.kubectl(&as_viewer("get bundledeployments -A -l fleet.cattle.io/bundle-namespace=viewed -o json"))?;
    assert!(readable.contains("viewed-raw") && !readable.contains("hunter2"), "{readable}");
    for hidden in ["secrets", "contents", "clusterregistrations"] {
        assert!(
            format!("{:#}", world.kubectl(&as_viewer(&format!("get {hidden}"))).unwrap_err()).contains("Forbidden")
        );
    }
    world.says(&as_viewer("status"), 0, &["Ready"]);
    world.says(&as_viewer("why viewed-raw a"), 0, &["Ready"]);
    world.says(&as_viewer(&format!("wait --commit {commit}")), 0, &[]);
    let port = free_port()?;
    let ui = as_viewer(&format!("-n viewed ui --listen=127.0.0.1:{port}"));
    let _ui = world.lab.spawn("viewer-ui", hub.command(program("tidegate")?).args(ui.split(' ')))?;
    eventually(|| {
        let (code, body) = http_get(port, &format!("127.0.0.1:{port}"), "/api/v1/map")?;
        anyhow::ensure!(code == 200 && body.contains("viewed-raw"), "{code} {body}");
        Ok(())
    })
}

#[test]
fn a_failed_render_that_read_a_secret_gives_only_its_place_and_kind() -> Result<()> {
    let world = World::new("withheld", &["a"])?;
    world.member("a").kubectl("create namespace withheld")?;
    world.member("a").apply(
        "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: withheld},
          stringData: {word: hunter2, values.yaml: 'word: hunter2'}}",
    )?;
    world.settle(world.push_chart("", &[&config_map("v", "1")])?)?;
    let looked_up = r#"{{- $word := (lookup "v1" "Secret" "withheld" "s").data.word | b64dec | upper }}"#;
    let from_values = "{{- $word := .Values.word | upper }}";
    let values_from = "helm: {valuesFrom: [{secretKeyRef: {name: s}}]}";
    let labelled = |name: &str| {
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n  labels:\n    a: '{{{{ $word }}}}!'")
    };
    for (settings, reading, failing, words) in [
        ("", looked_up, "{{ fail $word }}", "templates/all.yaml:2: the template stopped"),
        (values_from, from_values, "\n{{ fail $word }}", "templates/all.yaml:3: the template stopped"),
        ("", looked_up, "{{ tpl (print \"{{\" $word) . }}", "templates/all.yaml:2: a function failed"),
        ("", looked_up, "{{ $word }}", "templates/all.yaml: the output is not valid YAML"),
        ("", looked_up, &labelled("v"), "templates/all.yaml: an object is invalid"),
        ("", looked_up, "apiVersion: v1\nkind: {{ $word }}\nmetadata: {name: a}", "a kind that the cluster lacks"),
        (values_from, from_values, &labelled("new"), "an object is invalid"),
    ] {
        let commit = world.push_chart(settings, &[&format!("{reading}\n{failing}")])?;
        world.until_commit(&commit, "ErrApplied", words)?;
        let shown = world.kubectl("get gitrepos,bundles,clusters,events -o json")?
            + &world.deployment("a", "withheld")?.to_string()
            + &world.agents["a"].whole_log();
        assert!(!shown.to_lowercase().contains("hunter2"), "{failing}: {shown}");
    }
    let commit = world.push_chart("", &[r#"{{ fail "it needs a replica count" }}"#])?;
    world.until_commit(&commit, "ErrApplied", "it needs a replica count").map(drop)
}
