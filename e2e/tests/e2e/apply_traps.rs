//! What `kubectl apply` changes in place and server-side apply alone refuses, in raw YAML and in a chart.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tidegate_e2e::{eventually, run, tool};

use crate::world::*;

/// Deploys manifests as raw YAML or as a chart, and waits until they are Ready.
type Deploy<'a> = &'a dyn Fn(&str, &[&str]) -> Result<String>;

/// Runs `test` in a world for each style.
fn in_both_styles(names: [&'static str; 2], test: impl Fn(&World, Deploy) -> Result<()>) -> Result<()> {
    let raw = World::new(names[0], &["a"])?;
    test(&raw, &|settings, manifests| raw.deploy(settings, manifests))?;
    let chart = World::new(names[1], &["a"])?;
    // A template takes two braces for an action.
    let spaced = |manifests: &[&str]| Vec::from_iter(manifests.iter().map(|it| it.replace('{', "{ ")));
    test(&chart, &|settings, manifests| {
        chart.settle(chart.push_chart(settings, &Vec::from_iter(spaced(manifests).iter().map(String::as_str)))?)
    })
}

fn workload(spec: &str, container: &str) -> String {
    format!(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: web}}\nspec: {{{spec} selector: {{matchLabels: {{app: web}}}},
          template: {{metadata: {{labels: {{app: web}}}}, spec: {{containers: [{{name: web, image: web, {container}}}]}}}}}}"
    )
}

fn container(world: &World) -> Result<Value> {
    Ok(world.live("a", "deployments/web")?["spec"]["template"]["spec"]["containers"][0].clone())
}

/// A CRD of the kind Site. Each version is given as its name and the properties of its spec. The last is stored.
fn site_crd(group: &str, versions: &[(&str, &str)]) -> String {
    let version = |(at, (name, properties)): (usize, &(&str, &str))| {
        format!(
            "{{name: {name}, served: true, storage: {}, subresources: {{status: {{}}}}, schema: {{openAPIV3Schema: {{type: object,
              properties: {{spec: {{type: object, properties: {{{properties}}}}},
                status: {{type: object, x-kubernetes-preserve-unknown-fields: true}}}}}}}}}}",
            at + 1 == versions.len()
        )
    };
    let versions: Vec<String> = versions.iter().enumerate().map(version).collect();
    format!(
        "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {{name: sites.{group}}}
spec: {{group: {group}, scope: Namespaced, names: {{kind: Site, plural: sites}}, versions: [{}]}}",
        versions.join(", ")
    )
}

fn install_crd(world: &World, versions: &[(&str, &str)]) -> Result<()> {
    let group = format!("{}.example.com", world.name);
    let member = world.member("a");
    member.apply(&site_crd(&group, versions))?;
    eventually(|| {
        for version in ["v1beta1", "v1"] {
            let is_served = !member.get(&format!("/apis/{group}/{version}/sites"))?.is_null();
            ensure!(is_served == versions.iter().any(|(name, _)| *name == version), "{version} lags");
        }
        Ok(())
    })
}

fn site(world: &World, version: &str, spec: &str) -> String {
    format!("apiVersion: {}.example.com/{version}\nkind: Site\nmetadata: {{name: home}}\nspec: {{{spec}}}", world.name)
}

fn live_site(world: &World) -> Result<Value> {
    world.member("a").get(&format!("/apis/{0}.example.com/v1/namespaces/{0}/sites/home", world.name))
}

#[test]
fn a_default_or_a_hand_edit_that_is_in_the_way_goes_in_the_same_write() -> Result<()> {
    in_both_styles(["obstacle", "obstacle-chart"], |world, deploy| {
        let service = "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {ports: [{name: http, port: 80}]}";
        deploy("", &[&workload("", "livenessProbe: {httpGet: {port: 80}}"), service])?;
        let uids = || anyhow::Ok([world.uid("deployments/web")?, world.uid("services/web")?]);
        let before = uids()?;
        let renumber = r#"patch service web --type=json -p [{"op":"replace","path":"/spec/ports/0/port","value":83}]"#;
        world.on("a", renumber)?;
        world.until_drift("web", "80")?;
        let probe = "/spec/template/spec/containers/0/livenessProbe";
        world.on(
            "a",
            &format!(
                r#"patch deployment web --type=json -p [{{"op":"add","path":"{probe}/httpGet/path","value":"/x"}}]"#
            ),
        )?;
        let generation = world.live("a", "deployments/web")?["metadata"]["generation"].as_i64();

        let recreated = workload("strategy: {type: Recreate},", "livenessProbe: {tcpSocket: {port: 80}}");
        deploy("correctDrift: {enabled: true}", &[&recreated, service])?;
        let live = world.live("a", "deployments/web")?;
        assert_eq!(live["spec"]["strategy"], json!({"type": "Recreate"}));
        assert!(container(world)?["livenessProbe"]["httpGet"].is_null());
        // The change of options may come first, and correct the hand edit.
        assert!(live["metadata"]["generation"].as_i64() <= generation.map(|before| before + 2));
        let has_port_80 = || {
            let ports = world.live("a", "services/web")?["spec"]["ports"].clone();
            ensure!(ports[0]["port"] == 80 && ports[1].is_null(), "{ports}");
            Ok(())
        };
        has_port_80()?;
        world.on("a", renumber)?;
        eventually(has_port_80)?;
        assert_eq!(uids()?, before);
        Ok(())
    })
}

#[test]
fn what_git_drops_goes_after_an_adoption_from_kubectl() -> Result<()> {
    in_both_styles(["from-kubectl", "from-kubectl-chart"], |world, deploy| {
        let map = |data: &str| format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: v}}\ndata: {{{data}}}");
        let with_variable = workload("", "env: [{name: A, value: a}]");
        let member = world.member("a");
        member.kubectl(&format!("create namespace {}", world.name))?;
        let manifests = format!("{}\n---\n{with_variable}", map("a: a, b: b, never: x"));
        run(member.command(tool("kubectl")?).args(["-n", world.name, "apply", "-f", "-"]), &manifests)?;
        world.on("a", r#"patch configmap v --field-manager=operator -p {"data":{"own":"x"}}"#)?;
        let template = world.live("a", "deployments/web")?["spec"]["template"].clone();

        let adopt = "helm: {takeOwnership: true}";
        deploy(adopt, &[&map("a: a, b: b"), &with_variable])?;
        assert_eq!(world.live("a", "configmaps/v")?["data"], json!({"a": "a", "b": "b", "own": "x"}));
        assert_eq!(world.live("a", "deployments/web")?["spec"]["template"], template);
        deploy(adopt, &[&map("a: a"), &workload("", "")])?;
        assert_eq!(world.live("a", "configmaps/v")?["data"], json!({"a": "a", "own": "x"}));
        assert!(container(world)?["env"].is_null());
        Ok(())
    })
}

#[test]
fn a_custom_resource_takes_empty_and_blank_fields_and_follows_its_versions() -> Result<()> {
    in_both_styles(["custom", "custom-chart"], |world, deploy| {
        let old = "budget: {type: object, properties: {min: {type: string}}}, size: {type: integer},
                   note: {type: string, nullable: true}, blank: {type: object}";
        let new = format!("{old}, policy: {{type: string, default: plain}}");
        install_crd(world, &[("v1beta1", old), ("v1", &new)])?;
        deploy("", &[&site(world, "v1beta1", "budget: {min: '1'}, blank: null, note: null")])?;
        let uid = live_site(world)?["metadata"]["uid"].clone();
        assert_eq!(live_site(world)?["spec"].get("note"), Some(&Value::Null));

        deploy("", &[&site(world, "v1beta1", "budget: {}")])?;
        assert_eq!(live_site(world)?["spec"]["budget"], json!({}));
        deploy("", &[&site(world, "v1", "size: 1")])?;
        assert_eq!(live_site(world)?["spec"], json!({"size": 1, "policy": "plain"}));

        let old_name = format!("sites.v1beta1.{}.example.com", world.name);
        world.on(
            "a",
            &format!(r#"patch {old_name} home --subresource=status --type=merge -p {{"status":{{"a":1}}}}"#),
        )?;
        install_crd(world, &[("v1", &new)])?;
        deploy("", &[&site(world, "v1", "size: 2")])?;
        let live = live_site(world)?;
        assert_eq!(
            (&live["spec"]["size"], &live["status"]["a"], &live["metadata"]["uid"]),
            (&json!(2), &json!(1), &uid)
        );
        Ok(())
    })
}

#[test]
fn a_release_that_holds_a_removed_version_is_upgraded_and_uninstalled() -> Result<()> {
    let world = World::new("removed-api", &["a"])?;
    let size = "size: {type: integer}";
    install_crd(&world, &[("v1beta1", size), ("v1", size)])?;
    world.settle(world.push_chart("", &[&site(&world, "v1beta1", "size: 1")])?)?;
    let uid = live_site(&world)?["metadata"]["uid"].clone();
    install_crd(&world, &[("v1", size)])?;
    world.settle(world.push_chart("", &[&site(&world, "v1", "size: 2")])?)?;
    assert_eq!((&live_site(&world)?["spec"]["size"], &live_site(&world)?["metadata"]["uid"]), (&json!(2), &uid));

    install_crd(&world, &[("v1beta1", size), ("v1", size)])?;
    world.settle(world.push_chart("", &[&site(&world, "v1beta1", "size: 3")])?)?;
    install_crd(&world, &[("v1", size)])?;
    world.kubectl("delete gitrepo removed-api --timeout=60s")?;
    until_null(|| live_site(&world))
}

#[test]
fn one_port_keeps_all_its_names_and_shows_drift_only_when_one_goes() -> Result<()> {
    in_both_styles(["two-names", "two-names-chart"], |world, deploy| {
        let with_ports = |names: &[&str]| {
            let ports: Vec<String> =
                names.iter().map(|name| format!("{{name: {name}, containerPort: 8080}}")).collect();
            workload("", &format!("ports: [{}]", ports.join(", ")))
        };
        let hook = job("hook", "one", "")
            .replace("name: hook", "name: hook, annotations: {helm.sh/hook: pre-install}")
            .replace("image: one", "image: one, env: [{name: A, value: a}, {name: A, value: b}]");
        for names in [&["http", "metrics"][..], &["http", "metrics", "admin"], &["web"], &[], &["http", "metrics"]] {
            deploy("", &[&with_ports(names), &format!("# A hook\n{hook}")])?;
            let ports = container(world)?["ports"].as_array().cloned().unwrap_or_default();
            assert_eq!(ports.iter().map(|port| port["name"].as_str().unwrap()).collect::<Vec<_>>(), names);
        }
        let second = "/spec/template/spec/containers/0/ports/1";
        world.on("a", &format!(r#"patch deployment web --type=json -p [{{"op":"remove","path":"{second}"}}]"#))?;
        world.until_drift("web", "metrics")
    })
}

#[test]
fn the_default_service_account_is_configured_and_outlives_the_bundle() -> Result<()> {
    in_both_styles(["default-account", "default-account-chart"], |world, deploy| {
        deploy("", &[&config_map("v", "1")])?;
        eventually(|| world.on("a", "get serviceaccount default"))?;
        let uid = world.uid("serviceaccounts/default")?;
        let account =
            "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: default}\nautomountServiceAccountToken: false";
        deploy("", &[&config_map("v", "1"), account])?;
        assert_eq!(world.live("a", "serviceaccounts/default")?["automountServiceAccountToken"], false);
        deploy("", &[&config_map("v", "2")])?;
        let live = world.live("a", "serviceaccounts/default")?;
        assert_eq!((&live["metadata"]["uid"], &live["automountServiceAccountToken"]), (&json!(uid), &Value::Null));
        Ok(())
    })
}

#[test]
fn only_an_immutable_field_is_called_so() -> Result<()> {
    let world = World::new("grow-only", &["a"])?;
    let rule =
        "size: {type: integer, x-kubernetes-validations: [{rule: 'self >= oldSelf', message: it may only grow}]}";
    install_crd(&world, &[("v1", rule)])?;
    world.deploy("", &[&site(&world, "v1", "size: 2"), &workload("", "")])?;
    let commit = world.push_bundle("", &[&site(&world, "v1", "size: 1"), &workload("", "")])?;
    let repo = world.until_commit(&commit, "ErrApplied", "it may only grow")?;
    assert!(!message(&repo, "Ready").contains("immutable") && !message(&repo, "Ready").contains("delete"));

    let both = workload("strategy: {type: Recreate},", "").replace("app: web", "app: other");
    let commit = world.push_bundle("", &[&site(&world, "v1", "size: 2"), &both])?;
    let repo = world.until_commit(&commit, "ErrApplied", "a change to spec.selector is refused, as it is immutable")?;
    assert!(!message(&repo, "Ready").contains("rollingUpdate"));
    Ok(())
}

#[test]
fn what_aks_and_openshift_append_is_no_drift_and_outlives_a_commit() -> Result<()> {
    let world = World::new("platforms", &["a"])?;
    let objects = |secret: &str| {
        format!(
            "{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: app}}, imagePullSecrets: [{{name: {secret}}}]}}\n---
{{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {{name: platforms}},
  webhooks: [{{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {{url: 'https://127.0.0.1:9'}},
    namespaceSelector: {{matchExpressions: [{{key: {secret}, operator: Exists}}]}}}}]}}"
        )
    };
    let append = |object: &str, manager: &str, list: &str, item: &str| {
        let patch = format!(r#"[{{"op":"add","path":"{list}/-","value":{item}}}]"#);
        world.on("a", &format!("patch {object} --field-manager={manager} --type=json -p {patch}"))
    };
    let (webhook, expressions) =
        ("validatingwebhookconfiguration platforms", "/webhooks/0/namespaceSelector/matchExpressions");
    world.deploy("", &[&objects("one"), &config_map("v", "1")])?;
    append(
        "serviceaccount app",
        "openshift-controller-manager",
        "/imagePullSecrets",
        r#"{"name":"app-dockercfg-x7"}"#,
    )?;
    append(webhook, "admissionsenforcer", expressions, r#"{"key":"control-plane","operator":"DoesNotExist"}"#)?;
    // Drift in another object shows when the agent has looked again.
    world.on("a", r#"patch configmap v -p {"data":{"value":"x"}}"#)?;
    world.until_drift("v", "")?;
    assert_eq!(world.deployment("a", "platforms")?["status"]["resourceCounts"]["modified"], 1);

    world.deploy("", &[&objects("two"), &config_map("v", "2")])?;
    let secrets = world.live("a", "serviceaccounts/app")?["imagePullSecrets"].clone();
    assert_eq!(secrets, json!([{"name": "two"}, {"name": "app-dockercfg-x7"}]));
    assert!(world.on("a", &format!("get {webhook} -o json"))?.contains("control-plane"));
    append(webhook, "kubectl-edit", expressions, r#"{"key":"mine","operator":"Exists"}"#)?;
    world.until_drift("platforms", "")
}
