//! Undoing drift, leaving exempt fields alone, and suspending a deployment on site.

use anyhow::{Result, ensure};
use serde_json::json;
use tidegate_e2e::{Link, Relay, eventually};

use crate::world::*;

const CORRECT: &str = "correctDrift: {enabled: true}";

fn pair(first: u8, second: u8) -> String {
    format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: v}}, data: {{value: '{first}', free: '{second}'}} }}")
}

#[test]
fn a_chart_is_corrected_in_place_and_exempt_fields_are_left_alone() -> Result<()> {
    let world = World::new("corrected", &["a"])?;
    let settings = format!("{CORRECT}\ndiff: {{comparePatches: [{{kind: ConfigMap, jsonPointers: [/data/free]}}]}}");
    let site = "{apiVersion: corrected.example.com/v1, kind: Site, metadata: {name: home}, spec: {size: 1} }";
    let hook = "{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: 'post-install,post-upgrade,post-rollback'} } }";
    let push = |map: &str| world.settle(world.push_chart(&settings, &[map, site, hook, &web("web:1")])?);
    let data = || anyhow::Ok(world.live("a", "configmaps/v")?["data"].clone());
    world.repo.write("crds/site.yaml", &crd("corrected.example.com"))?;
    let commit = push(&pair(1, 1))?;
    let (uid, hook) = (world.uid("configmaps/v")?, world.uid("configmaps/hook")?);

    world.on("a", r#"patch configmap v -p {"data":{"value":"9","free":"9"}}"#)?;
    world.on("a", r#"patch sites.corrected.example.com home --type=merge -p {"spec":{"size":9}}"#)?;
    world.on("a", "set env deployment/web SNEAKED=in")?;
    eventually(|| {
        ensure!(world.on("a", "get sites.corrected.example.com home -o jsonpath={.spec.size}")? == "1");
        ensure!(!world.live("a", "deployments/web")?["spec"].to_string().contains("SNEAKED"));
        Ok(())
    })?;
    world.on("a", "delete deployment web")?;
    eventually(|| world.on("a", "get deployment web"))?;
    world.until_commit(&commit, "Ready", "")?;
    assert_eq!(data()?, json!({"value": "1", "free": "9"}));
    assert_eq!([world.uid("configmaps/v")?, world.uid("configmaps/hook")?], [uid, hook]);
    assert_eq!(world.deployment("a", "corrected")?["status"]["release"], "corrected/corrected:1");

    push(&pair(2, 1))?;
    assert_eq!(data()?, json!({"value": "2", "free": "9"}));
    push(&pair(2, 3))?;
    assert_eq!(data()?, json!({"value": "2", "free": "3"}));
    Ok(())
}

#[test]
fn a_fight_with_another_controller_slows_down_and_names_it() -> Result<()> {
    let world = World::new("fight", &["a"])?;
    let settings = format!("{CORRECT}\ndiff: {{comparePatches: [{{jsonPointers: [/data/free]}}]}}");
    world.deploy(&settings, &[&pair(1, 1), &config_map("other", "1")])?;
    let change = || world.on("a", r#"patch configmap v --field-manager=rival -p {"data":{"value":"9","free":"9"}}"#);
    eventually(|| {
        change()?;
        let status = world.deployment("a", "fight")?["status"]["modifiedStatus"].clone();
        ensure!(
            status[0]["manager"] == "rival" && status.to_string().contains("rival keeps changing it back"),
            "{status}"
        );
        Ok(())
    })?;
    world.on("a", "delete configmap other")?;
    world.until_values("other", "1")?;
    world.until_values("v", "1")?;
    world.deploy(&settings, &[&pair(2, 1)])?;
    assert_eq!(world.live("a", "configmaps/v")?["data"], json!({"value": "2", "free": "9"}));
    Ok(())
}

#[test]
fn without_the_hub_an_agent_corrects_and_can_be_suspended_on_site() -> Result<()> {
    let mut world = World::new("onsite", &[])?;
    let (relay, bootstrap) = (Relay::to(&world.lab.hub)?, world.lab.add_cluster("onsite", "a", &[])?);
    relay.reroute(&bootstrap, &bootstrap)?;
    world.start_agent("a")?;
    world.settle(world.push(&[
        ("other/fleet.yaml", &format!("namespace: onsite\n{CORRECT}")),
        ("other/a.yaml", &config_map("other", "1")),
    ])?)?;
    let commit = world.deploy(CORRECT, &[&config_map("v", "1"), &config_map("old", "1")])?;
    let edit =
        |world: &World, name: &str| world.on("a", &format!(r#"patch configmap {name} -p {{"data":{{"value":"9"}}}}"#));

    relay.set(Link::Down);
    world.agents.clear();
    edit(&world, "v")?;
    world.start_agent("a")?;
    world.until_values("v", "1")?;
    world.on("a", "annotate configmap old tidegate.io/suspend=debugging")?;
    edit(&world, "v")?;
    edit(&world, "other")?;
    world.until_values("other", "1")?;

    relay.set(Link::Up(Default::default()));
    let note = r#"suspended on the member by tidegate.io/suspend="debugging" on configmap.v1 onsite/old"#;
    assert!(message(&world.until_commit(&commit, "Modified", note)?, "Warning").contains(note));
    let commit = world.push_bundle(CORRECT, &[&config_map("v", "2")])?;
    world.until_commit(&commit, "OutOfSync", note)?;
    assert_eq!(world.values("v")? + &world.values("old")?, "91");
    world.on("a", "annotate configmap old tidegate.io/suspend-")?;
    world.until_commit(&commit, "Ready", "")?;
    assert_eq!(world.values("v")? + &world.values("old")?, "2-");
    Ok(())
}

#[test]
fn a_correction_never_adopts_and_a_secret_is_never_echoed() -> Result<()> {
    let mut world = World::new("echoed", &["a"])?;
    world.deploy(CORRECT, &[&config_map("v", "1")])?;
    world.agents.clear();
    world.on("a", "delete configmap v")?;
    world.on("a", "create configmap v --from-literal=value=2")?;
    world.start_agent("a")?;
    world.until_drift("v", "someone else has made an object of this name")?;
    assert_eq!(world.values("v")?, "2");

    world.member("a").apply(
        "---\n{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: echoed}, spec: {
           matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: echoed}},
             resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [secrets], operations: [CREATE]}]},
           validations: [{expression: \"!('word' in object.data)\", messageExpression: \"'no ' + string(object.data.word)\"}]}}
         \n---\n{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: echoed},
           spec: {policyName: echoed, validationActions: [Deny]}}",
    )?;
    eventually(|| {
        world
            .on("a", "create secret generic s --from-literal=word=a --dry-run=server")
            .err()
            .ok_or(anyhow::anyhow!("allowed"))
    })?;
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {word: hunter22} }";
    world.until_commit(&world.push_bundle("", &[secret])?, "ErrApplied", "no ***")?;
    world.repo.git(&["rm", "objects.yaml"])?;
    world.until_commit(&world.push_chart("", &[secret])?, "ErrApplied", "helm: ")?;
    let told =
        [world.deployment("a", "echoed")?.to_string(), world.kubectl("get events -o json")?, world.agents["a"].log()];
    assert!(
        told.iter().all(|text| text.contains("no ***") && !text.contains("hunter22") && !text.contains("aHVudGVyMjI")),
        "{told:?}"
    );
    Ok(())
}

#[test]
fn what_a_chart_looks_up_in_a_secret_is_not_shown() -> Result<()> {
    let world = World::new("lookups", &["a"])?;
    world.member("a").kubectl("create namespace lookups")?;
    world.on("a", "create secret generic s --from-literal=word=hunter22")?;
    let map = config_map("v", r#"{{ (lookup "v1" "Secret" "lookups" "s").data.word | b64dec }}"#);
    world.settle(world.push_chart("", &[&map])?)?;
    world.on("a", r#"patch configmap v -p {"data":{"value":"9"}}"#)?;
    world.until_drift("v", r#"{"data":{"value":"***"}}"#)
}
