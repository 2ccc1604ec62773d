//! Fuzz tests: our own parsers must not panic on damaged input.

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use tidegate_api::{DiffOptions, ObjectPatch};
use tidegate_testing::fuzz;

use crate::base::version_range::{Range, version};
use crate::base::{object, syntax, yaml};
use crate::manifest::{patches, strategic};
use crate::window::{Window, WindowSpec, opening};
use crate::{compare, template};

fn workload() -> Value {
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "labels": {"a/b": "c"}},
        "spec": {"replicas": 1, "template": {"spec": {"containers": [{"name": "a", "ports": [{"containerPort": 80}]}, {"name": "b"}]}}}})
}

fn parsed<T: serde::de::DeserializeOwned>(text: &str) -> Option<T> {
    serde_json::from_value(yaml::read(text.as_bytes()).ok()?.pop()?.value).ok()
}

#[test]
fn yaml_that_is_read_can_be_written_and_read_again() {
    let examples = [
        "a: &x {b: [1, 0x1f, 0644, 1_000, 1.5e3, yes, ~]}\nc:\n  <<: *x\n  d: !!str 1\n---\n- 'it''s'\n- \"\\u00e9\\n\"\n",
        "text: |+\n  one\n\n  two\nfolded: >-\n  a\n  b\n? [k]\n: v # note\n80: !!binary aGk=\n",
        "{\"kind\": \"List\", \"items\": [{\"a\": -0.0, \"t\": 2001-12-14T21:59:43Z}]}",
    ];
    fuzz(&examples, |text| {
        let Ok((documents, _)) = yaml::read_with_lines(text.as_bytes()) else { return false };
        for value in documents.into_iter().map(|document| json!({"a": document.value})) {
            assert_eq!(yaml::read(yaml::write(&value).unwrap().as_bytes()).unwrap()[0].value, value);
        }
        true
    });
}

#[test]
fn a_window_opens_and_closes_after_now() {
    let now: Timestamp = "2026-03-29T00:30:00Z".parse().unwrap();
    let examples =
        ["*/15 2-4,22 1 jan-mar MON-FRI;1h30m;Europe/Berlin", "0 30 2 ? * 7 2026-2030;0.5h;", "@daily;90s;Asia/Tokyo"];
    fuzz(&examples, |text| {
        let part = |index| text.split(';').nth(index).unwrap_or_default().to_owned();
        let spec = WindowSpec { schedule: part(0), length: part(1), zone: part(2), deny: text.len() % 2 == 0 };
        let Ok(window) = Window::parse(&spec, now) else {
            return false;
        };
        let opening = opening(&[window], now);
        assert!(opening.until.into_iter().chain(opening.opens_at).all(|at| at >= now), "{opening:?}");
        true
    });
}

#[test]
fn version_ranges_and_names_never_panic() {
    fuzz(
        &[">=1.2.3-rc.1 <2.x || ^0.0.3, !=1.4", "~1.2 || 1 - 2.3.*", "v1.2.3+build", "https://a:b@[::1]:8/c.git"],
        |text| {
            let _ = syntax::duration(text);
            let _ = syntax::label_pair(text);
            crate::base::secrets::mask_url(text);
            let versions = ["0.0.0", "1.2.3-rc.2", text].into_iter().filter_map(version);
            Range::parse(text).map(|range| versions.filter(|version| range.matches(version)).count()).is_ok()
        },
    );
}

#[test]
fn patches_of_each_kind_never_panic() {
    let operations = "operations: [{op: remove, path: /spec/template/spec/containers/0}, {op: add, path: /metadata/labels/a~1b, value: x}]";
    fuzz(&[&format!("[{{target: {{kind: Deployment}}, {operations}}}]")], |text| {
        parsed(text)
            .is_some_and(|all: Vec<ObjectPatch>| patches::apply(&mut [workload()], &all, &Default::default()).is_ok())
    });
    fuzz(
        &[&format!(
            "comparePatches: [{{name: 'w.*', jsonPointers: [/spec/replicas, /spec/template/spec/containers/1/name], {operations}}}]"
        )],
        |text| {
            let Some(exemptions) = parsed(text).and_then(|diff: DiffOptions| compare::Exemptions::new(&diff).ok())
            else {
                return false;
            };
            let wanted = workload();
            let mut live = workload();
            live["spec"]["template"]["spec"]["containers"] = json!([{"name": "b"}]);
            assert_eq!(exemptions.drift(&object::key(&wanted), &wanted, &wanted, &wanted), None);
            exemptions.drift(&object::key(&wanted), &live, &wanted, &wanted);
            compare::keep_live_fields(&wanted, &wanted, &live, &exemptions.pointers(&object::key(&wanted))).is_object()
        },
    );
    let containers = "$setElementOrder/containers: [{name: b}], containers: [{name: a, ports: [{containerPort: 80, $patch: delete}]}, {$patch: replace}]";
    fuzz(
        &[
            &format!("{{spec: {{replicas: null, $retainKeys: [template], template: {{spec: {{{containers}}}}}}}}}"),
            "spec: {template: {spec: {containers: [{name: a, image: b}]}}}",
        ],
        |text| parsed(text).is_some_and(|patch| strategic::patch(&mut workload(), patch).is_ok()),
    );
}

#[test]
fn templates_never_panic() {
    let examples = [
        r#"${ printf "%5d-%s" (add 1 (mul 2 3)) (substr 0 2 "héllo") | trunc 4 | repeat 2 | indent 3 }"#,
        r#"${ range $i, $x := list 1 2 }${ if eq (mod $x 2) (div 4 2) }${ index (splitList "," "a,b") 1 | b64enc }${ end }${ end }"#,
        r#"${ semverCompare "^1" "1.2.3" }${ regexReplaceAll "a(.)" "abc" "$1" }${ dict "a" 1 | toJson | quote }"#,
    ];
    fuzz(&examples, |text| template::value(&text.into(), "a", &Default::default()).is_ok());
}
