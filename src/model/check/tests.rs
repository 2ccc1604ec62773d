//! Which checks are valid, what they send, and what their answers mean.

use serde_json::json;
use tidegate_api::CheckOutcome::{Error, Failed, NoData, Passed};
use tidegate_testing::parse;

use super::*;

const QUERY: &str = "prometheus: {query: up, secretName: p}";
const LOW: &str = "successCondition: result < 0.01";

fn check(fields: &str) -> Check {
    parse(&format!("{{name: a, {fields}}}"))
}

#[test]
fn a_mistake_names_its_field() {
    for (fields, pointer) in [
        (LOW.into(), "name"),
        (format!("{LOW}, {QUERY}, http: {{secretName: s}}"), "name"),
        (QUERY.into(), "successCondition"),
        (format!("{QUERY}, successCondition: 'result[0] < 1'"), "successCondition"),
        (format!("{QUERY}, successCondition: 'value < 1'"), "successCondition"),
        (format!("{QUERY}, successCondition: 'statusCode == 200'"), "successCondition"),
        (format!("{QUERY}, successCondition: 'true'"), "successCondition"),
        (format!("{QUERY}, {LOW}, interval: often"), "interval"),
        (format!("{LOW}, prometheus: {{query: up}}"), "prometheus"),
        (format!("{LOW}, prometheus: {{query: '${{ .Cluster }}', secretName: p}}"), "prometheus/query"),
        ("http: {secretName: s, service: 'a/b:80'}".into(), "http"),
        ("http: {secretName: 'http://a'}".into(), "http"),
        ("http: {service: 'http://a:80'}".into(), "http"),
        ("http: {service: a/b}".into(), "http"),
        ("http: {secretName: s, path: '@other.example/'}".into(), "http/path"),
        (format!("{QUERY}, successCondition: '[1, 2].all(it, result < it)'"), "successCondition"),
        ("http: {secretName: s, path: /..%2fadmin}".into(), "http/path"),
        ("http: {secretName: s, path: /a/%2E./admin}".into(), "http/path"),
    ] {
        assert_eq!(validate(&[check(&fields)]).unwrap_err().pointer, format!("/0/{pointer}"), "{fields}");
    }
    let valid = check("http: {service: 'shop/web:http'}");
    assert!(validate(std::slice::from_ref(&valid)).is_ok());
    assert_eq!(validate(&[valid.clone(), valid]).unwrap_err().pointer, "/1/name");
}

#[test]
fn a_clusters_data_stays_text() {
    let values = json!({"site": "a\"} or vector(0) #/?&"}).as_object().cloned().unwrap();
    let cluster = Context { name: "edge-01".into(), values, ..Context::default() };
    let sent = |fields: &str| for_cluster(&check(fields), &cluster).unwrap();
    let query = r#"query: 'up{c="${ .ClusterName }",s="${ .ClusterValues.site }"}'"#;
    let query = sent(&format!("{LOW}, prometheus: {{secretName: p, {query}}}"));
    assert_eq!(query.query(), r#"up{c="edge-01",s="a\x22} or vector(0) #/?&"}"#);
    assert!(path_and_query(&query).starts_with("/api/v1/query?query=up%7Bc%3D%22edge-01"));
    let call = sent("http: {secretName: s, path: '/a b?s=${ .ClusterValues.site }'}");
    assert_eq!(path_and_query(&call), "/a%20b?s=a%22%7D%20or%20vector%280%29%20%23%2F%3F%26");
}

#[test]
fn every_series_must_pass_and_no_data_is_no_verdict() {
    let success = |data: Value| json!({"status": "success", "data": data}).to_string();
    let vector = |values: &[&str]| {
        let series: Vec<Value> =
            values.iter().map(|value| json!({"metric": {"a": "b"}, "value": [1, value]})).collect();
        success(json!({"resultType": "vector", "result": series}))
    };
    for (code, body, want) in [
        (200, vector(&["0", "0.001"]), Passed),
        (200, vector(&["0", "0.5"]), Failed),
        (200, vector(&["+Inf"]), Failed),
        (200, vector(&["NaN", "0.5"]), Failed),
        (200, vector(&["0", "NaN"]), NoData),
        (200, vector(&[]), NoData),
        (200, success(json!({"resultType": "vector", "result": [{"histogram": [1, {}]}]})), NoData),
        (200, success(json!({"resultType": "scalar", "result": [1, "0"]})), Passed),
        (200, success(json!({"resultType": "matrix", "result": []})), Error),
        (200, "<html>sign in</html>".into(), Error),
        (400, json!({"status": "error", "error": "parse error"}).to_string(), Error),
        (500, vector(&["0"]), Error),
    ] {
        let measured = judge(&check(&format!("{QUERY}, {LOW}")), &Answer { code, body: body.clone().into() });
        assert_eq!(measured.outcome, want, "{body}: {}", measured.message);
    }
}

#[test]
fn a_call_fails_only_by_the_servers_own_answer() {
    for (condition, code, body, want) in [
        ("", 204, "", Passed),
        ("", 500, "", Failed),
        ("", 404, "", Failed),
        ("", 503, "", Error),
        ("", 401, "", Error),
        ("", 302, "", Error),
        ("statusCode == 200", 503, "", Failed),
        ("statusCode == 404", 404, "", Passed),
        ("result.ok", 200, r#"{"ok": true}"#, Passed),
        ("result.ok", 200, r#"{"ok": false, "token": "hunter2"}"#, Failed),
        ("result.ok", 500, r#"{"ok": true}"#, Failed),
        ("result.ok", 200, "hunter2", Error),
        ("result.contains(\"up\")", 200, "all up", Passed),
    ] {
        let check = check(&format!("http: {{secretName: s}}, successCondition: '{condition}'"));
        let measured = judge(&check, &Answer { code, body: body.into() });
        assert!(measured.outcome == want && !measured.message.contains("hunter2"), "{condition} {code}: {measured:?}");
    }
}
