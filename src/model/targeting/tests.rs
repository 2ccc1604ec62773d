//! Which clusters a bundle targets, and how their options merge.

use serde_json::{Value, json};
use tidegate_api::{BundleSpec, ClusterGroup};
use tidegate_testing::parse;

use super::*;

fn groups() -> Vec<ClusterGroup> {
    parse(
        "[{metadata: {name: eu, labels: {tier: gold}}, spec: {selector: {matchLabels: {region: eu}}}},
          {metadata: {name: prod, labels: {tier: iron}}, spec: {selector: {matchLabels: {env: prod}}}},
          {metadata: {name: nobody}, spec: {}}]",
    )
}

fn clusters() -> [ClusterFacts; 3] {
    [
        ("a", "{env: prod, region: eu}"),
        ("b", "{env: prod, management.cattle.io/cluster-display-name: Berlin}"),
        ("c", "{env: dev}"),
    ]
    .map(|(name, labels)| ClusterFacts::new(name, &parse(labels), &groups()))
}

/// For each targeted cluster, its name and its overlays.
fn outcome(spec: &str) -> String {
    let spec: BundleSpec = parse(spec);
    let targeting = Targeting::new(&spec).unwrap();
    let targeted = clusters().into_iter().filter_map(|cluster| {
        let options = targeting.options(&targeting.choose(&cluster).unwrap()?);
        Some(format!("{}{}", cluster.name, options.yaml.overlays.concat()))
    });
    targeted.collect::<Vec<_>>().join(" ")
}

#[test]
fn all_criteria_that_are_set_must_hold() {
    for (matcher, want) in [
        ("{name: blank}", ""),
        ("{clusterSelector: {}}", "a b c"),
        ("{clusterName: c}", "c"),
        ("{clusterName: Berlin}", "b"),
        ("{clusterName: c, clusterSelector: {matchLabels: {env: prod}}}", ""),
        ("{clusterSelector: {matchExpressions: [{key: region, operator: NotIn, values: [eu]}]}}", "b c"),
        ("{clusterGroup: prod}", "a b"),
        ("{clusterGroup: nobody}", ""),
        ("{clusterGroupSelector: {matchLabels: {tier: gold}}}", "a"),
        ("{clusterGroup: prod, clusterGroupSelector: {matchLabels: {tier: gold}}}", ""),
        ("{clusterGroupSelector: {matchExpressions: [{key: tier, operator: DoesNotExist}]}}", "c"),
    ] {
        assert_eq!(outcome(&format!("targets: [{matcher}]")), want, "{matcher}");
    }
}

#[test]
fn customizations_change_options_and_never_add_a_cluster() {
    let eu = "{clusterGroup: eu, yaml: {overlays: ['1']}}";
    let all = "{clusterSelector: {}, yaml: {overlays: ['2']}}";
    let not_a = "{clusterName: a, doNotDeploy: true}";
    let prod = "{clusterGroup: prod, yaml: {overlays: ['0']}}";
    for (mode, targets, want) in [
        ("FirstMatch", [eu, prod].join(","), "a1 b0"),
        ("FirstMatch", [eu, all, prod].join(","), "a1 b2"),
        ("AllMatches", [eu, all, prod].join(","), "a012 b02"),
        ("FirstMatch", [not_a, eu, prod].join(","), "b0"),
        ("FirstMatch", [eu, not_a, prod].join(","), "a1 b0"),
        ("AllMatches", [eu, not_a, prod].join(","), "b0"),
    ] {
        let spec = format!(
            "{{targetCustomizationMode: {mode}, targets: [{targets}], targetRestrictions: [{{clusterGroup: prod}}]}}"
        );
        assert_eq!(outcome(&spec), want, "{spec}");
    }
}

#[test]
fn targets_obey_order_and_restrictions() {
    for (spec, want) in [
        ("targets: [{clusterName: a, doNotDeploy: true}, {clusterSelector: {}}]", "b c"),
        ("{targets: [{clusterSelector: {}}], targetRestrictions: [{clusterName: a}, {clusterName: c}]}", "a c"),
        ("{targets: [{clusterGroup: eu}], targetRestrictions: [{clusterGroup: prod}]}", ""),
        (
            "{targetCustomizationMode: AllMatches, targets: [
               {customization: true, clusterGroup: eu, yaml: {overlays: ['1']}},
               {customization: true, clusterGroup: prod, yaml: {overlays: ['2']}}]}",
            "a12 b2",
        ),
    ] {
        assert_eq!(outcome(spec), want, "{spec}");
    }
}

#[test]
fn an_invalid_selector_is_an_error_and_never_an_empty_match() {
    let invalid = "{matchExpressions: [{key: env, operator: in, values: [dev]}]}";
    let spec: BundleSpec = parse(&format!("targets: [{{name: dev, clusterSelector: {invalid}}}]"));
    let error = Targeting::new(&spec).err().unwrap().to_string();
    assert!(error.contains("clusterSelector of target \"dev\"") && error.contains("use In"), "{error}");

    let group: ClusterGroup = parse(&format!("{{metadata: {{name: dev}}, spec: {{selector: {invalid}}}}}"));
    let cluster = ClusterFacts::new("c", &parse("{env: dev}"), [&group]);
    let choose = |spec| Targeting::new(&parse(spec)).unwrap().choose(&cluster);
    assert!(choose("targets: [{clusterGroup: dev}]").unwrap_err().message.contains("ClusterGroup dev"));
    assert_eq!(choose("targets: [{clusterName: c}]"), Ok(Some(Choice(vec![0]))));
}

#[test]
fn options_merge_field_by_field() {
    for (base, overlay, want) in [
        (
            "{namespace: a, serviceAccount: s}",
            "{namespace: b, serviceAccount: ''}",
            "{namespace: b, serviceAccount: s}",
        ),
        ("{namespace: a}", "{namespace: '-'}", "{}"),
        ("{keepResources: true}", "{keepResources: false}", "{keepResources: false}"),
        ("{yaml: {overlays: [a]}}", "{yaml: {overlays: [b, a]}}", "{yaml: {overlays: [a, b, a]}}"),
        (
            "{helm: {timeoutSeconds: 5, maxHistory: 1}}",
            "{helm: {timeoutSeconds: -1, maxHistory: 2}}",
            "{helm: {maxHistory: 2}}",
        ),
        (
            "{helm: {values: {m: {a: 1, b: 1}, l: [1], z: 1}}}",
            "{helm: {values: {m: {b: 2}, l: [2], z: null}}}",
            "{helm: {values: {m: {a: 1, b: 2}, l: [2], z: null}}}",
        ),
        ("{correctDrift: {enabled: true}}", "{correctDrift: {force: true}}", "{correctDrift: {force: true}}"),
        (
            "{diff: {comparePatches: [{kind: A, jsonPointers: [/x]}, {kind: B}]}}",
            "{diff: {comparePatches: [{kind: C}, {kind: A, jsonPointers: [/z]}]}}",
            "{diff: {comparePatches: [{kind: A, jsonPointers: [/z]}, {kind: B}, {kind: C}]}}",
        ),
        (
            "{downstreamResources: [{kind: Secret, name: s}]}",
            "{downstreamResources: [{kind: secret, name: s}]}",
            "{downstreamResources: [{kind: secret, name: s}]}",
        ),
    ] {
        assert_eq!(json!(merge::options(&parse(base), [&parse(overlay)])), parse::<Value>(want), "{overlay}");
    }
}
