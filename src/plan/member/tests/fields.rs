//! Which fields are taken from other managers, and what stands in the way of an apply.

use serde_json::{Value, json};
use tidegate_testing::parse;

use crate::member::{obstacles, takeover};

fn with_managers(fields: &str, managers: &[(&str, &str, &str)]) -> Value {
    let mut live: Value = parse(&format!("{{apiVersion: v1, {fields}}}"));
    let entry = |(manager, operation, set): &(&str, &str, &str)| json!({"manager": manager, "operation": operation, "apiVersion": "v1", "fieldsV1": parse::<Value>(set)});
    live["metadata"]["managedFields"] = managers.iter().map(entry).collect();
    live
}

#[test]
fn what_git_drops_is_taken_unless_someone_has_a_claim_on_it() {
    let (key, none) = ("'f:data': {'f:b': {}}", "'f:data': {'f:a': {}}");
    for (manager, operation, ours, is_taken) in [
        ("kubectl-client-side-apply", "Update", key, true),
        ("kubectl-edit", "Update", none, true),
        ("kustomize-controller", "Apply", key, true),
        ("terraform", "Update", key, true),
        ("cainjector", "Update", none, false),
        ("tidegate-other", "Apply", key, false),
    ] {
        let theirs = "'f:data': {'f:b': {}, 'f:own': {}}";
        let live = with_managers("data: {b: x, own: x}", &[("tidegate", "Apply", ours), (manager, operation, theirs)]);
        let paths = takeover::dropped(&live, &parse("data: {b: x}"), &parse("{}"), "tidegate");
        assert_eq!(paths == [["f:data", "f:b"]], is_taken, "{manager}");
        assert_eq!(paths.is_empty(), !is_taken, "{manager}");
        if is_taken {
            let entries = takeover::with_fields_taken(&live, &paths, "tidegate");
            assert_eq!(entries[0]["fieldsV1"]["f:data"]["f:b"], json!({}));
            assert_eq!(entries[1]["fieldsV1"], parse::<Value>("'f:data': {'f:own': {}}"));
        }
    }
}

#[test]
fn a_renumbered_port_is_a_suspect_and_the_outcome_lacks_it() {
    let step = r#"k:{"port":83,"protocol":"TCP"}"#;
    let live = with_managers(
        "spec: {clusterIP: x, old: 1, ports: [{name: http, port: 83, protocol: TCP}]}",
        &[
            ("tidegate", "Apply", "'f:spec': {'f:old': {}}"),
            ("kubectl-edit", "Update", &format!("'f:spec': {{'f:ports': {{'{step}': {{'f:name': {{}}}}}}}}")),
        ],
    );
    let manifest = parse("spec: {ports: [{name: http, port: 80}]}");
    let suspects = obstacles::suspects(&live, &manifest, &["spec.ports[1].name"]);
    assert_eq!(suspects, [["f:spec", "f:ports", step]]);
    let spec = |removed| obstacles::outcome(&live, &manifest, "tidegate", removed)["spec"].clone();
    assert_eq!(spec(&suspects), parse::<Value>("{clusterIP: x, ports: [{name: http, port: 80}]}"));
    assert_eq!(spec(&[])["ports"].as_array().unwrap().len(), 2);
}

#[test]
fn entries_of_one_manager_in_two_versions_become_one() {
    let mut live = with_managers("", &[("operator", "Update", "'f:a': {}"), ("operator", "Update", "'f:b': {}")]);
    live["metadata"]["managedFields"][0]["apiVersion"] = "v1beta1".into();
    let want = with_managers("", &[("operator", "Update", "{'f:a': {}, 'f:b': {}}")]);
    assert_eq!(json!(takeover::in_own_version(&live)), want["metadata"]["managedFields"]);
    assert_eq!(takeover::in_own_version(&want), None);
}
