//! One case for each hold, with a snapshot of the wording.

use std::collections::HashSet;

use tidegate_runtime::{Caches, intern};

use super::*;

const NOW: &str = "2026-03-02T12:00:00Z";
const CANARY: &str = "partitions: [{name: canary, clusterName: a, gate: GATE}, {name: rest, clusterName: b}]";

/// A Bundle `web` whose new revision `a` runs and `b` lacks, and then `changes` as merge patches by name.
fn fleet(changes: &str) -> View {
    let parse = |text: &str| tidegate_model::base::yaml::read(text.as_bytes()).unwrap().remove(0).value;
    let mut all = parse(
        "{web: {metadata: {generation: 1, labels: {fleet.cattle.io/repo-name: shop, fleet.cattle.io/commit: 0123456789abcdef},
                           annotations: {tidegate.io/folder: web}},
                spec: {targets: [{name: stores, clusterSelector: {matchLabels: {ring: store}}}]},
                status: {observedGeneration: 1, rollout: {revision: r2, history: [{revision: r2, startedAt: '2026-03-02T11:00:00Z'}]}}}}",
    );
    for (name, runs) in [("a", "new:1"), ("b", "old:1")] {
        let namespace = names::cluster_namespace("fleet-default", name);
        all[name] = json!({"metadata": {"labels": {"ring": "store"}}, "spec": {}, "status": {"namespace": namespace}});
        all[format!("on-{name}")] = json!({
            "metadata": {"name": "web", "namespace": namespace, "labels": {
                labels::BUNDLE_NAMESPACE: "fleet-default", labels::CLUSTER_NAMESPACE: "fleet-default", labels::CLUSTER: name,
            }},
            "spec": {"stagedDeploymentID": "new:1", "deploymentID": runs, "revision": if name == "a" { "r2" } else { "r1" }},
            "status": {"appliedDeploymentID": runs, "ready": true, "nonModified": true, "resourceCounts": {"desiredReady": 1}},
        });
    }
    if changes.contains("on-c") {
        let namespace = names::cluster_namespace("fleet-default", "c");
        all["c"] = json!({"spec": {}, "status": {"namespace": namespace}});
        all["on-c"] = all["on-b"].clone();
        json_patch::merge(
            &mut all["on-c"],
            &json!({"metadata": {"namespace": namespace, "labels": {labels::CLUSTER: "c"}}}),
        );
    }
    json_patch::merge(&mut all, &parse(&format!("{{{changes}}}")));
    let caches = Caches::default();
    for (name, mut object) in all.as_object().cloned().unwrap() {
        if !name.starts_with("on-") {
            json_patch::merge(&mut object, &json!({"metadata": {"name": name, "namespace": "fleet-default"}}));
        }
        match name.as_str() {
            "a" | "b" | "c" => caches.clusters.remember(serde_json::from_value(object).unwrap()),
            "on-a" | "on-b" | "on-c" => {
                caches.deployments.remember(intern::deployment(serde_json::from_value(object).unwrap()))
            }
            "freeze" => caches.schedules.remember(serde_json::from_value(object).unwrap()),
            _ => caches.bundles.remember(serde_json::from_value(object).unwrap()),
        }
    }
    View::of(caches, NOW.parse().unwrap())
}

#[test]
fn every_hold_is_explained() {
    let strategy = |text: &str| format!("web: {{spec: {{rolloutStrategy: {{{text}}}}}}}");
    let gate = |gate: &str, more: &str| format!("{}, {more}", strategy(&CANARY.replace("GATE", gate)));
    let unhealthy = "on-a: {status: {ready: false}}";
    let offline = "{status: {agent: {offline: true, lastSeen: '2026-03-01T09:00:00Z'}}}";
    let mut output = String::new();
    let mut holds = HashSet::new();
    for (case, changes) in [
        ("approval", gate("{approval: true}", "")),
        ("soak", gate("{soak: 30m}", "")),
        ("confirmation", gate("{soak: 30m}", "").replace("web: {spec", "web: {status: {rollout: {gates: [{name: canary, readySince: '2026-03-02T10:00:00Z'}]}}, spec")),
        ("approval to start", strategy("partitions: [{clusterName: a}, {name: prod, clusterName: b, requireApproval: true}]")),
        ("partition", gate("{}", unhealthy)),
        ("empty gate", gate("{}", &format!("a: {offline}, on-a: {{spec: {{revision: r1}}}}"))),
        ("budget", format!("{}, {unhealthy}", strategy("maxUnavailable: 1"))),
        ("no partition", strategy("partitions: [{clusterName: a}]")),
        ("max new", format!("{}, on-a: null, on-b: null", strategy("maxNew: 1"))),
        ("halted", "web: {status: {rollout: {halted: a was not Ready within 600s}}}".into()),
        ("rolled back", "web: {status: {rollout: {halted: a was not Ready within 600s, rolledBack: true}}}".into()),
        ("paused bundle", "web: {spec: {paused: true}}".into()),
        ("paused cluster", "b: {spec: {paused: true}}".into()),
        ("suspended", "on-b: {status: {suspended: suspended on the member by an annotation on configmap.v1 shop/v}}".into()),
        ("still Fleet's", "on-b: {status: {suspended: Fleet's agent runs on the member, adoption: {waiting: true}}}".into()),
        ("window", "b: {spec: {schedule: '0 2 * * *', scheduleTimeZone: Europe/Berlin}}".into()),
        ("freeze", "freeze: {spec: {schedule: '0 0 * * *', duration: 18h, deny: true, targets: {clusters: [{clusterName: b}]}}}".into()),
        ("dependency", "web: {spec: {dependsOn: [{name: db}]}}, db: {spec: {}}".into()),
        ("offline", format!("b: {offline}")),
        ("held removal", "b: {metadata: {labels: null}}, on-b: {spec: {heldAt: '2026-03-02T11:30:00.000Z'}}".into()),
        ("not targeted", "b: {metadata: {labels: {ring: lab}}}, on-b: null".into()),
        ("excluded", "on-b: null, web: {spec: {targets: [{name: small, clusterName: b, doNotDeploy: true, customization: true}, {clusterSelector: {}}]}}".into()),
        ("unrendered", "on-b: {spec: {lastReady: {deploymentID: 'older:1'}}}, web: {status: {unrendered: {clusters: [fleet-default/b]}, conditions: [{type: Stalled, status: 'True', message: 'web/a.yaml:2: invalid YAML'}]}}".into()),
        ("modified", "web: {spec: {targets: [{name: small, clusterName: b, customization: true}, {clusterSelector: {}}]}}, on-b: {spec: {deploymentID: 'new:1'},
            status: {appliedDeploymentID: 'new:1', nonModified: false, modifiedStatus: [{apiVersion: v1, kind: ConfigMap, namespace: shop, name: v, missing: true}]}}".into()),
        ("renamed", "web: {metadata: {annotations: {tidegate.io/renamed-from: old}}}, old: {metadata: {labels: {fleet.cattle.io/repo-name: shop}}, spec: {}}".into()),
        ("refused", "on-b: {spec: {commit: fedcba9876543210, refused: {deploymentIDs: ['new:1']}}, metadata: {labels: {fleet.cattle.io/commit: 0123456789abcdef}}}".into()),
        ("removal behind a gate", gate("{approval: true}", "b: {metadata: {labels: null}}, on-b: {spec: {heldAt: '2026-03-02T11:30:00.000Z', removalStagedAt: '2026-03-02T11:30:00.000Z'}}")),
        ("first cluster", format!("{}, on-a: {{spec: {{revision: r1}}}}, c: {{metadata: {{labels: {{ring: store}}}}}}, on-c: {{spec: {{deploymentID: 'new:1', revision: r2}}}}", strategy("partitions: [{name: canary, clusterName: a, gate: {}}, {name: prod, clusterSelector: {}}]"))),
        ("replaced", "web: {metadata: {annotations: {tidegate.io/retired: '2026-03-02T11:30:00.000Z'}}}, new: {metadata: {labels: {fleet.cattle.io/repo-name: shop}, annotations: {tidegate.io/replaces: web}}, spec: {}, status: {unrendered: {allBut: true}}}".into()),
        ("outdated agent", "on-b: {spec: {stagedDeploymentID: 'old:1'}}, web: {status: {outdatedAgents: {clusters: {clusters: [fleet-default/b]}, missingFeatures: content/v2}}}".into()),
    ] {
        let why = Why::of(&fleet(&changes), &Key::new("fleet-default", "web"), &Key::new("fleet-default", "b")).unwrap();
        holds.extend(why.entry.hold.as_ref().map(|(hold, _)| std::mem::discriminant(hold)));
        let text = why.text(str::to_owned, str::to_owned);
        output += &format!("# {case}\n{text}\n");
    }
    assert_eq!(holds.len(), 19, "a kind of hold has no case");
    insta::assert_snapshot!(output);
}

#[test]
fn retry_is_offered_for_a_failed_job_only() {
    for has_failed_job in [true, false] {
        let view = fleet(&format!("on-a: {{status: {{ready: false, hasFailedJob: {has_failed_job}}}}}"));
        let why = Why::of(&view, &Key::new("fleet-default", "web"), &Key::new("fleet-default", "a")).unwrap();
        assert_eq!(why.text(str::to_owned, str::to_owned).contains("tidegate retry web"), has_failed_job);
    }
}

#[test]
fn the_cluster_that_has_halted_a_rollout_says_so_and_offers_a_rollback() {
    let view = fleet(
        "web: {status: {rollout: {halted: too late, failed: [fleet-default/a]}}},
         on-a: {spec: {lastReady: {deploymentID: 'old:1'}}, status: {appliedDeploymentID: 'old:1'}}",
    );
    let why = Why::of(&view, &Key::new("fleet-default", "web"), &Key::new("fleet-default", "a")).unwrap();
    assert!(why.chain.iter().any(|link| link.step == "rollout" && link.text.contains("too late")));
    assert!(why.actions.iter().any(|action| action.command.contains("rollback web")));
}

#[test]
fn the_removal_of_a_deleted_bundle_names_the_window_that_holds_it() {
    let past = "1970-01-01T00:00:00Z";
    for (not_after, reason, is_held) in [(past, "", true), ("", "", false), (past, conditions::UNDER_WAY, false)] {
        let view = fleet(&format!(
            "web: null, on-a: {{spec: {{remove: true, notAfter: '{not_after}'}},
             status: {{conditions: [{{type: Deployed, status: 'False', reason: '{reason}'}}]}}}}"
        ));
        let why = Why::of(&view, &Key::new("fleet-default", "web"), &Key::new("fleet-default", "a")).unwrap();
        assert_eq!(why.entry.hold.map(|(hold, _)| hold), is_held.then_some(Hold::Window));
    }
}
