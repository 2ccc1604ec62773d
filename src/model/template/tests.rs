//! What templates give and refuse. The functions' results are compared with Helm's in the end-to-end tests.

use serde_json::{Value, json};
use tidegate_api::HelmOptions;
use tidegate_testing::parse;

use super::{Context, check, check_values, functions, is_templated, value, values};

fn cluster() -> Context {
    Context {
        name: "edge-1".into(),
        namespace: "shops".into(),
        labels: parse(
            "{num: '3', b: 'yes', v: '1.10', e: '', example.com/tier: Gold, fleet.cattle.io/a: f,
              management.cattle.io/a: m, other.cattle.io/a: o, kubectl.kubernetes.io/a: k}",
        ),
        annotations: parse(
            r#"{inject: "x\nadmin: true", comment: 'a #b', star: '*.example.com', broken: '[hunter2',
                quotes: "it's \"x\"", nested: '${ .ClusterName }', fleet.cattle.io/a: f}"#,
        ),
        values: parse("{size: 21600000, ratio: 0.5, list: [a, 1], map: {a: {b: 1}}, secret: hunter2, pin: 4711}"),
        respells: false,
    }
}

fn error(source: &str) -> String {
    value(&json!({"a": [{"b": source}]}), "top", &cluster()).expect_err(source).message
}

#[test]
fn results_are_read_as_yaml_and_keep_their_spelling() {
    for (source, want) in [
        ("${ .ClusterName }.${ .ClusterNamespace }", json!("edge-1.shops")),
        ("${ .ClusterLabels.num }", json!(3)),
        ("${ .ClusterLabels.b }", json!("yes")),
        ("${ .ClusterLabels.v }", json!("1.10")),
        ("${ .ClusterLabels.v | quote }", json!("1.10")),
        ("${ .ClusterLabels.v | squote }", json!("1.10")),
        ("${ .ClusterLabels.e }", json!(null)),
        ("${ .ClusterValues.size }", json!(21600000)),
        ("${ .ClusterValues.map | toJson }", json!({"a": {"b": 1}})),
        ("${ toPrettyJson .ClusterValues.list }", json!(["a", 1])),
        ("${ .ClusterValues.list | toJson | nindent 4 }", json!(["a", 1])),
        (r#"${ list "a" "a" | uniq | toJson }"#, json!(["a"])),
        (r#"${ get .ClusterLabels "example.com/tier" | lower }"#, json!("gold")),
        (r#"${ index .ClusterLabels "absent" | default .ClusterName }"#, json!("edge-1")),
        (r#"${ index .ClusterLabels "absent" }"#, json!("<no value>")),
        (r#"${ if hasKey .ClusterValues "size" }a${ else }b${ end }"#, json!("a")),
        (r#"${ gt .ClusterValues.pin 2.0 }${ printf "%.1f" .ClusterValues.pin }"#, json!("true4711.0")),
        ("${`${USER}`}", json!("${USER}")),
        (r#"${"${USER}"}"#, json!("${USER}")),
        ("{{ .Release.Name }}-${ 1 }", json!("{{ .Release.Name }}-1")),
        ("${ .ClusterLabels.num }\n", json!("3\n")),
        ("a: ${ .ClusterLabels.num }", json!("a: 3")),
        ("${ .ClusterLabels.num } #b", json!("3 #b")),
        ("[${ .ClusterLabels.num }]", json!("[3]")),
        (r#""${ .ClusterLabels.num }""#, json!("\"3\"")),
        ("global.fleet.clusterLabels.num", json!("3")),
        ("global.fleet.clusterLabels.absent", json!("")),
    ] {
        assert_eq!(value(&json!(source), "a", &cluster()), Ok(want), "{source}");
        assert_eq!(check(&json!(source), "a"), Ok(()));
        assert!(is_templated(&json!({"a": [source]})));
    }
    assert!(is_templated(&json!({"${ 1 }": 1})));
    assert!(!is_templated(&json!({"a": ["$a {{ b }}", 1, null]})));
}

#[test]
fn cluster_data_stays_within_its_scalar() {
    let cluster = cluster();
    for key in ["inject", "comment", "star", "quotes", "nested"] {
        for source in [format!("${{ .ClusterAnnotations.{key} }}"), format!("${{ quote .ClusterAnnotations.{key} }}")] {
            let result = value(&json!({"a": source, "admin": false}), "top", &cluster);
            assert_eq!(result, Ok(json!({"a": cluster.annotations[key], "admin": false})));
        }
    }
}

#[test]
fn keys_are_templated_but_replace_no_neighbour() {
    let run = |map: Value| value(&map, "top", &cluster()).map_err(|error| error.message);
    let map = json!({"${ .ClusterName }": 1, "${ .ClusterLabels.num }": 2, "${ quote .ClusterLabels.v }": 3});
    assert_eq!(run(map), Ok(json!({"edge-1": 1, "3": 2, "1.10": 3})));
    assert!(run(json!({"${ .ClusterName }": 1, "edge-1": 2})).unwrap_err().contains("same as another key"));
    assert!(run(json!({"${ 1 }": 1, "${1}": 2})).unwrap_err().contains("same as another key"));
    assert!(run(json!({"${ .ClusterLabels.e }": 1})).unwrap_err().contains("comes out empty"));
}

#[test]
fn only_what_fleet_shows_is_visible() {
    let sources = json!({
        "labels": r#"${ regexFindAll `\S+/a` (keys .ClusterLabels | join " ") -1 | toJson }"#,
        "annotation": r#"${ hasKey .ClusterAnnotations "fleet.cattle.io/a" }"#,
        "hidden": "global.fleet.clusterLabels.other.cattle.io/a",
    });
    let want = json!({"labels": ["fleet.cattle.io/a", "management.cattle.io/a"], "annotation": false, "hidden": ""});
    assert_eq!(value(&sources, "a", &cluster()), Ok(want));
    assert_eq!(value(&json!("${ len .ClusterLabels }"), "a", &Context::default()), Ok(json!(0)));
}

#[test]
fn helm_options_combine_as_in_fleet() {
    let label = "global.fleet.clusterLabels.num";
    let mut helm: HelmOptions = serde_json::from_value(json!({
        "values": {"a": {"old": 1}, "b": "${ 1 }", "c": [label, {"d": label}, [{"d": label}]]},
        "templateValues": {"a": "${- range .ClusterValues.list }\n- ${ . }\n${- end }", "${ e }": "on", "f": ""},
    }))
    .unwrap();
    let substituted = json!([label, {"d": "3"}, [{"d": label}]]);
    let want = json!({"a": ["a", 1], "b": 1, "c": substituted, "${ e }": true, "f": null});
    assert_eq!(values(&helm, &cluster()).map(Value::Object), Ok(want));
    assert_eq!(check_values(&helm), Ok(()));

    for broken in ["${ nope }", "a: [", "a\n---\nb"] {
        helm.template_values.insert("g".into(), broken.into());
        let error = check_values(&helm).unwrap_err();
        assert!(error.message.starts_with("helm.templateValues.g: "), "{error}");
        assert_eq!(values(&helm, &cluster()), Err(error));
    }
    helm.values.0.insert("b".into(), "${env:USER}".into());
    assert!(check_values(&helm).unwrap_err().message.starts_with("helm.values.b: "));

    helm.disable_pre_process = Some(true);
    let want = json!({"a": {"old": 1}, "b": "${env:USER}", "c": substituted});
    assert_eq!(values(&helm, &cluster()).map(Value::Object), Ok(want));
    assert_eq!(check_values(&helm), Ok(()));
}

#[test]
fn the_error_for_a_shell_variable_names_both_ways_to_keep_it() {
    for source in ["${NAME}", "${env:USER}", "${A:-b}", "${title}", "${date}", "${a.b}", "${}", "${", "${$a}", "${A%/}"]
    {
        let message = error(source);
        assert!(message.contains("${`${NAME}`}") && message.contains("disablePreProcess"), "{message}");
    }
}

#[test]
fn mistakes_are_found_with_no_cluster_in_branches_not_taken() {
    for (inside, want) in [
        ("${ uper 1 }", "did you mean \"upper\"?"),
        ("${ print (randAlpha 3) }", "randAlpha is refused: it is random"),
        ("${ now }", "now is refused"),
        ("${ `a` | env }", "env is refused"),
        ("${ with getHostByName `a` }${ end }", "getHostByName is refused"),
        ("${ toYaml . }", "only within a chart"),
        ("${ trunc 1 }", "it takes 2 and is given 1"),
        ("${ with $a := 1 }${ end }${ $a }", "$a is not defined"),
        ("${ template `a` }", "not available"),
        ("${ $_ := set .ClusterValues `a` 1 }", "given as a variable"),
        ("${ if 1 }", "an end is missing"),
        ("${ end }a", "invalid template"),
        ("${ else }a${ else }", "invalid template"),
        ("${ if 1 }${ else if 2 }", "invalid template"),
    ] {
        let source = format!("${{ if false }}{inside}${{ end }}");
        let message = check(&json!({"a": [{"b": source}]}), "top").expect_err(inside).message;
        assert!(message.starts_with("top.a[0].b: ") && message.contains(want), "{message}");
        assert_eq!(message, error(&source));
    }
}

#[test]
fn errors_name_the_cause_and_no_value() {
    for (source, want) in [
        ("${ .ClusterLabels.zone }", "top.a[0].b: the key \"zone\" is missing"),
        ("${ .ClusterLables }", "did you mean \"ClusterLabels\"?"),
        ("${ .ClusterAnnotations.broken }", "quote or toJson"),
        ("${ len .ClusterValues.pin }", "len: argument 1"),
        ("${ printf .ClusterValues.pin }", "must be a string, not int"),
        ("${ index (list) .ClusterValues.pin }", "out of range"),
        ("${ range $i, $n := .ClusterValues.pin }${ end }", "one variable"),
        ("${ .ClusterValues.secret.a }", "field a"),
        ("${ semverCompare .ClusterValues.secret `1` }", "not a version range"),
        ("${ regexFind (print .ClusterValues.secret `(`) `` }", "not valid"),
        ("${ fail .ClusterValues.secret }", "calls fail"),
        ("${ fail `set a zone` }", "fail: set a zone"),
        ("${ 1 }${ end }", "has no block"),
        ("${ 1", "unclosed action"),
        ("${ div 1 0 }", "division by zero"),
        ("${ if 1 }${ end `hunter2` }", "invalid template"),
    ] {
        let message = error(source);
        assert!(message.contains(want) && !message.contains("hunter2") && !message.contains("4711"), "{message}");
    }
}

#[test]
fn size_and_work_are_bounded() {
    for source in [
        "${ repeat 9223372036854775807 `ab` }",
        "${ repeat 2000000 `a` }",
        "${ until 9223372036854775807 }",
        "${ seq -9223372036854775807 9223372036854775807 }",
        "${ indent 9999999999 `a` }",
        "${ range 99999 }${ range 99999 }${ end }${ end }",
        "${ $a := `a` }${ range 99 }${ $a = print $a $a }${ end }",
        "${ $a := 1 }${ range 99 }${ $a = list $a $a }${ end }",
        "${ $a := 1 }${ range 9999 }${ $a = list $a }${ end }",
        "${ $a := repeat 99999 `a` }${ replace `` $a $a }",
        "${ $a := repeat 99999 `a` }${ regexReplaceAll `.+` $a (repeat 9999 `$0`) }",
        "${ join (repeat 99999 `a`) (until 9999) }",
        "${ printf (repeat 9999 `%65000[1]d`) 1 }",
        "${ until 99999 | uniq }",
        &format!("${{ {}1{} }}", "(".repeat(60), ")".repeat(60)),
        &format!("${{ $d := dict }}${{ 1{} }}", " | set $d `a`".repeat(9999)),
    ] {
        assert!(error(source).contains("limit"), "{source}");
    }
    assert!(error(&"${ if 1 }".repeat(9999)).contains("depth"));
    assert!(error(&("${ if 1 }".to_owned() + &"${ else if 1 }".repeat(9999))).contains("limit"));
    let deepest = "${ if 1 }".repeat(98) + &"${ else if 1 }".repeat(100) + &"${ end }".repeat(98);
    assert!(error(&deepest).contains("limit"));
    let allowed = "${ range 1 }".repeat(50) + "a" + &"${ end }".repeat(50);
    assert_eq!(value(&json!(allowed), "a", &cluster()), Ok(json!("a")));
    let many = json!(vec!["${ repeat 999999 `a` }\n"; 99]);
    assert!(value(&many, "a", &cluster()).unwrap_err().message.contains("limit"));
    assert_eq!(value(&json!("${ until 9999 | len }"), "a", &cluster()), Ok(json!(9999)));
}

#[test]
fn no_function_panics() {
    let table = functions::for_engine();
    let samples = json!([null, 0, 1, i64::MIN, i64::MAX, 1e300, "", "ä%[ä\\", [], {}]);
    let samples: Vec<_> = samples.as_array().unwrap().iter().map(super::data::from_json).collect();
    for name in functions::names().filter(|name| !name.starts_with("must")) {
        for count in (0..=3).filter(|count| functions::check(name, *count as usize).is_ok()) {
            for pick in 0..samples.len().pow(count) {
                let sample = |at| samples[pick / samples.len().pow(at) % samples.len()].clone();
                super::budget::refill();
                _ = table[name](&(0..count).map(sample).collect::<Vec<_>>());
            }
        }
    }
}

#[test]
fn the_manual_lists_every_function() {
    let manual = include_str!("../../../docs/fleet-yaml.md");
    for name in functions::names().filter(|name| !name.starts_with("must")) {
        assert!(manual.contains(&format!("`{name}`")), "{name}");
    }
}
