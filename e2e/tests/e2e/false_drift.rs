//! What the server and its controllers do by themselves is no drift, and a real change beside it still is.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tidegate_e2e::{admission, eventually};

use crate::world::*;

/// An object, what is done to it that is no drift, a real change, and the patch that this must show.
struct Case(&'static str, String, &'static str, &'static str, &'static str);

fn cases(name: &str) -> Vec<Case> {
    let hooks = |hook: &str, ca: &str| {
        format!(
            "{{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {{name: {name}-{hook}}},
              webhooks: [{{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], timeoutSeconds: 3, rules: [],
                clientConfig: {{url: 'https://127.0.0.1:1', {ca} }} }}]}}"
        )
    };
    let (inject, slow) = (
        r#"{"webhooks":[{"name":"a.example.com","clientConfig":{"caBundle":"Y2E="}}]}"#,
        r#"{"webhooks":[{"name":"a.example.com","timeoutSeconds":9}]}"#,
    );
    let set = "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {replicas: 0, selector: {matchLabels: {app: db} },
        updateStrategy: {type: RollingUpdate, rollingUpdate: null}, template: {metadata: {labels: {app: db} }, spec: {containers: [
          {name: db, image: 'db:1', resources: {requests: {cpu: 1000m, memory: 1000M} } }], volumes: [{name: tmp, emptyDir: {} }]} },
        volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi} } } }]} }";
    let container = |fields: &str| {
        format!(r#"{{"spec":{{"template":{{"spec":{{"containers":[{{"name":"db",{fields}}}]}}}}}}}}"#).leak()
    };
    let role = format!(
        "{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: {name} }}, rules: [],
          aggregationRule: {{clusterRoleSelectors: [{{matchLabels: {{kubernetes.io/bootstrapping: rbac-defaults}} }}]}} }}"
    );
    let definition = crd(&format!("{name}.example.com"));
    vec![
        Case("statefulset db", set.into(), container(r#""resources":{"requests":{"cpu":"1","memory":"1G"}}"#), container(r#""resources":{"requests":{"cpu":"2"}}"#), "1000m"),
        Case("statefulset db2", set.replace("name: db},", "name: db2},"), container(r#""imagePullPolicy":"IfNotPresent""#), container(r#""imagePullPolicy":"Always""#), "added: /spec/template/spec/containers/0/imagePullPolicy"),
        Case("statefulset db3", set.replace("name: db},", "name: db3},"), r#"{"spec":{"template":{"metadata":{"annotations":{"restartedAt":"now"}}}}}"#, container(r#""env":[{"name":"A","value":"b"}]"#), "added: /spec/template/spec/containers/0/env"),
        Case("service web", "{apiVersion: v1, kind: Service, metadata: {name: web, annotations: {} }, spec: {clusterIP: '', ports: [{port: 80, nodePort: null}], externalIPs: [], loadBalancerSourceRanges: []} }".into(), "{}", r#"{"spec":{"externalIPs":["192.0.2.1"]}}"#, r#"{"spec":{"externalIPs":null}} by kubectl-patch"#),
        Case("configmap empty", "{apiVersion: v1, kind: ConfigMap, metadata: {name: empty}, data: {a: '', b: null}, binaryData: {} }".into(), r#"{"metadata":{"labels":{"theirs":"1"}}}"#, r#"{"data":{"a":"1"}}"#, r#"{"data":{"a":""}} by kubectl-patch"#),
        Case("secret s", "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {word: hunter2} }".into(), r#"{"data":{"word":"aHVudGVyMg=="}}"#, r#"{"stringData":{"word":"other"}}"#, r#"{"data":{"word":"***"}}"#),
        Case("validatingwebhookconfiguration NAME-unset", hooks("unset", ""), inject, slow, r#""timeoutSeconds":3"#),
        Case("validatingwebhookconfiguration NAME-blank", hooks("blank", "caBundle: Cg=="), inject, slow, r#""timeoutSeconds":3"#),
        Case("validatingwebhookconfiguration NAME-given", hooks("given", "caBundle: bWluZQ=="), "{}", inject, "bWluZQ=="),
        Case("clusterrole NAME", role, "{}", r#"{"aggregationRule":{"clusterRoleSelectors":[{"matchLabels":{"a":"b"}}]}}"#, "rbac-defaults"),
        Case("role plain", "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: plain}, rules: []}".into(), "{}", r#"{"rules":[{"apiGroups":[""],"resources":["pods"],"verbs":["get"]}]}"#, r#"{"rules":"#),
        Case("crd sites.NAME.example.com", definition.replacen("spec:", "status: {conditions: [], storedVersions: []}, spec:", 1), "{}", r#"{"spec":{"versions":[{"name":"v1","served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object"}}}]}}"#, "preserve-unknown-fields"),
    ]
}

fn each_case_in_both_directions(name: &'static str, push: fn(&World, &[&str]) -> Result<String>) -> Result<()> {
    let (mut world, cases) = (World::new(name, &["a"])?, cases(name));
    let marker = config_map("marker", "1");
    let commit =
        world.settle(push(&world, &cases.iter().map(|case| case.1.as_str()).chain([&*marker]).collect::<Vec<_>>())?)?;
    let patch = |world: &World, case: &Case, patch: &str| {
        world.on("a", &format!("patch {} -p {patch}", case.0.replace("NAME", name)))
    };
    cases.iter().try_for_each(|case| patch(&world, case, case.2).map(drop))?;
    // A new agent has no verdict from its own writes, so it compares every object.
    world.agents.clear();
    world.on("a", "delete configmap marker")?;
    world.start_agent("a")?;
    world.until_commit(&commit, "Modified", "marker missing")?;
    let status = world.deployment("a", name)?["status"].clone();
    assert_eq!(status["modifiedStatus"].as_array().map(Vec::len), Some(1), "{status}");

    // A status lists ten objects, so each half is looked at alone.
    for (round, half) in cases.chunks(6).enumerate() {
        half.iter().try_for_each(|case| patch(&world, case, case.3).map(drop))?;
        for Case(object, .., want) in half {
            let object = object.split(' ').nth(1).unwrap().replace("NAME", name);
            world.until_drift(&object, want)?;
        }
        world.gitrepo(&format!("{EVERYWHERE}, forceSyncGeneration: {}", round + 1))?;
        world.until_commit(&commit, "Ready", "")?;
    }
    Ok(())
}

#[test]
fn raw_objects_show_only_real_drift() -> Result<()> {
    each_case_in_both_directions("true-raw", |world, objects| world.push_bundle("", objects))
}

#[test]
fn kustomized_objects_show_only_real_drift() -> Result<()> {
    each_case_in_both_directions("true-kustomized", |world, objects| {
        world.repo.write("kustomization.yaml", "resources: [objects.yaml]")?;
        world.push_bundle("", objects)
    })
}

#[test]
fn a_charts_objects_show_only_real_drift() -> Result<()> {
    each_case_in_both_directions("true-chart", |world, objects| world.push_chart("", objects))
}

#[test]
fn replicas_within_an_autoscalers_range_are_no_drift_and_are_not_reset() -> Result<()> {
    let world = World::new("scaled", &["a"])?;
    let scaler = "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web, namespace: scaled},
        spec: {minReplicas: 1, maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web} } }";
    let replicas = || anyhow::Ok(world.live("a", "deployments/web")?["spec"]["replicas"].clone());
    let commit = world.deploy("", &[&web("web:1"), scaler])?;
    for outside in [0, 6] {
        world.on("a", &format!("scale deployment web --replicas={outside}"))?;
        world.until_commit(&commit, "Modified", r#"{"spec":{"replicas":2}}"#)?;
        world.on("a", "scale deployment web --replicas=3")?;
        world.until_commit(&commit, "Ready", "")?;
    }
    world.deploy("", &[&web("web:2"), scaler])?;
    assert_eq!(replicas()?, 3);

    // Without its autoscaler the manifest holds again, and then somebody else's counts too.
    // The second commit lets the agent see the workload as in sync, so that it might leave it out.
    world.deploy("", &[&web("web:2"), scaler, &config_map("marker", "1")])?;
    world.deploy("", &[&web("web:2")])?;
    assert_eq!(replicas()?, 2);
    world.member("a").apply(&format!("---\n{scaler}"))?;
    world.on("a", "scale deployment web --replicas=4")?;
    world.deploy("correctDrift: {enabled: true}", &[&web("web:3")])?;
    assert_eq!(replicas()?, 4);
    world.on("a", "delete horizontalpodautoscaler web")?;
    eventually(|| {
        ensure!(replicas()? == 2);
        Ok(())
    })
}

#[test]
fn what_a_mutating_webhook_does_is_no_drift() -> Result<()> {
    let mut world = World::new("mutated", &["a"])?;
    // It injects a sidecar, stamps each write anew, and moves the image to a mirror only on creation.
    admission::mutate_deployments(world.member("a"), "mutated", |request| {
        let containers = "/spec/template/spec/containers";
        let mut patch = vec![json!({"op": "add", "path": "/metadata/labels/stamp", "value": request["uid"]})];
        if request["operation"] == "CREATE" {
            patch.push(json!({"op": "replace", "path": format!("{containers}/0/image"), "value": "mirror/web:1"}));
            patch.push(
                json!({"op": "add", "path": format!("{containers}/0"), "value": {"name": "mesh", "image": "mesh"}}),
            );
        }
        Value::from(patch)
    })?;
    world.member("a").kubectl("create namespace mutated")?;
    eventually(|| {
        ensure!(world.on("a", "create deployment probe --image=a --dry-run=server -o json")?.contains("mesh"));
        Ok(())
    })?;
    let commit = world.deploy("", &[&web("web:1"), &config_map("marker", "1")])?;
    world.agents.clear();
    world.on("a", "delete configmap marker")?;
    world.start_agent("a")?;
    world.until_commit(&commit, "Modified", "marker missing")?;
    assert_eq!(world.deployment("a", "mutated")?["status"]["resourceCounts"]["modified"], 0);
    world.on("a", "scale deployment web --replicas=1")?;
    world.until_drift("web", r#"modified {"spec":{"replicas":2}} by kubectl"#)
}

#[test]
fn a_job_that_was_cleaned_up_is_judged_by_how_it_ended() -> Result<()> {
    let mut world = World::new("cleaned", &["a"])?;
    let (at_once, correct) = ("ttlSecondsAfterFinished: 0", "correctDrift: {enabled: true}");
    let gone = |world: &World, name: &str| until_null(|| world.live("a", &format!("jobs/{name}")));
    let jobs = [job("quick", "a", at_once), job("plain", "a", "")];
    let commit = world.deploy(correct, &[&jobs[0], &jobs[1], &config_map("marker", "1")])?;
    world.on("a", "delete job plain")?;
    gone(&world, "quick")?;
    world.agents.clear();
    world.on("a", "delete configmap marker")?;
    world.start_agent("a")?;
    world.until_values("marker", "1")?;
    world.until_commit(&commit, "Ready", "")?;
    assert_eq!(world.on("a", "get jobs -o name")?, "");

    let commit = world.push_bundle("", &[&job("bad", "failing", at_once), &job("stuck", "missing", at_once)])?;
    world.until_commit(&commit, "NotReady", "cleaned/bad [error] it was cleaned up after it failed")?;
    world.until_commit(&commit, "NotReady", "cleaned/stuck [progressing] it has not finished")?;
    world.on("a", "delete job stuck")?;
    world.until_drift("stuck", "missing")
}
