//! What the agent reports of the objects on its member: health, generations and `readBack`.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tidegate_e2e::eventually;

use crate::world::*;

#[test]
fn a_message_gives_the_cause_and_a_custom_resource_is_judged_by_its_conditions() -> Result<()> {
    let world = World::new("health", &["a"])?;
    let commit = world.push_bundle("", &[&web("web:missing")])?;
    world.gitrepo(EVERYWHERE)?;
    world.until_commit(&commit, "NotReady", "the container web cannot pull the image web:missing")?;

    let column = r#"storage: true, subresources: {status: {}},
        additionalPrinterColumns: [{name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}],"#;
    let site = "{apiVersion: health.example.com/v1, kind: Site, metadata: {name: home}, spec: {size: 1}}";
    let objects = [&crd("health.example.com").replace("storage: true,", column), site, &web("web:1")];
    let commit = world.push_bundle("", &objects)?;
    world.until_commit(
        &commit,
        "NotReady",
        "health/home [progressing] its controller has not seen this version yet",
    )?;
    let report = |conditions: Value| {
        let status = json!({"status": {"conditions": conditions}});
        world.on("a", &format!("patch sites.health.example.com home --subresource=status --type=merge -p {status}"))
    };
    let ready = json!({"type": "Ready", "status": "True", "observedGeneration": 1});
    report(json!([ready, {"type": "Failed", "status": "False"}, {"type": "Updating", "status": "False"}]))?;
    world.until_commit(&commit, "Ready", "")?;
    report(json!([ready, {"type": "Degraded", "status": "True", "message": "slow"}]))?;
    world.until_commit(&commit, "NotReady", "health/home [error] slow")?;
    world.deploy("ignore: {conditions: [{type: Degraded}]}", &objects)?;

    let applied = world.deployment("a", "health")?["status"]["appliedObjects"].clone();
    let generations: Vec<_> =
        applied.as_array().unwrap().iter().map(|object| json!([object["name"], object["generation"]])).collect();
    assert_eq!(json!(generations), json!([["sites.health.example.com", 1], ["web", 2], ["home", 1]]));
    Ok(())
}

#[test]
fn read_back_mirrors_what_the_account_may_read() -> Result<()> {
    let world = World::new("mirror", &["a"])?;
    world.member("a").kubectl("create namespace mirror")?;
    world.on("a", "create role edit --verb=* --resource=configmaps,secrets")?;
    world.on("a", "create rolebinding edit --role=edit --serviceaccount=mirror-agent:tenant")?;
    world.member("a").kubectl("-n mirror-agent create serviceaccount tenant")?;
    world.on(
        "a",
        "create secret generic tls --from-literal=tls.crt=crt --from-literal=tls.key=hunter22 --save-config",
    )?;
    world.on("a", &format!("create configmap large --from-literal=a={}", "a".repeat(40_000)))?;
    let entries = "{apiVersion: v1, kind: ConfigMap, name: later, jsonPointers: [/data/value]}, {apiVersion: v1, kind: Secret, name: tls},
        {apiVersion: v1, kind: Secret, namespace: mirror-agent, name: tidegate-agent}, {apiVersion: v1, kind: ConfigMap, name: large}";
    world.deploy(&format!("serviceAccount: tenant\nreadBack: [{entries}]"), &[&config_map("v", "1")])?;
    let mirrored = || anyhow::Ok(world.deployment("a", "mirror")?["status"]["readBack"].clone());
    let all = mirrored()?;
    assert_eq!(
        [0, 1, 2, 3].map(|index| all[index]["state"].clone()),
        ["Absent", "Present", "Unknown", "Present"],
        "{all}"
    );
    assert_eq!(all[1]["object"]["data"], json!({"tls.crt": "Y3J0"}));
    assert!(!all.to_string().contains("aHVudGVyMjI") && all[2]["message"].to_string().contains("forbidden"), "{all}");
    assert!(all[3]["object"].is_null() && all[3]["message"].to_string().contains("32 KiB"), "{}", all[3]);

    for (change, want) in [
        ("create configmap later --from-literal=value=1 --from-literal=other=1", json!({"data": {"value": "1"}})),
        (r#"patch configmap later -p {"data":{"value":"2"}}"#, json!({"data": {"value": "2"}})),
        ("delete configmap later", Value::Null),
    ] {
        world.on("a", change)?;
        eventually(|| {
            ensure!(mirrored()?[0]["object"] == want, "{}", mirrored()?[0]);
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn an_immutable_field_is_replaced_only_on_opt_in_and_never_implicitly_with_data() -> Result<()> {
    let world = World::new("replaced", &["a"])?;
    let claim = |class: &str, annotations: &str| {
        format!(
            "{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: data, annotations: {{ {annotations} }} }},
              spec: {{storageClassName: {class}, accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}} }} }} }}"
        )
    };
    let force = "helm: {force: true}";
    world.deploy("", &[&job("once", "one", "")])?;
    let first = world.uid("jobs/once")?;
    let commit = world.push_bundle("correctDrift: {force: true}", &[&job("once", "two", "")])?;
    world.until_commit(
        &commit,
        "ErrApplied",
        "job.batch replaced/once: a change to spec.template is refused, as it is immutable",
    )?;
    world.until_commit(&world.push_bundle(force, &[&job("once", "''", "")])?, "ErrApplied", "Required value")?;
    assert_eq!(world.uid("jobs/once")?, first);
    world.deploy(force, &[&job("once", "two", "")])?;
    let second = world.uid("jobs/once")?;
    world.repo.git(&["rm", "objects.yaml"])?;
    world.settle(world.push_chart(force, &[&job("once", "three", "")])?)?;
    assert!(first != second && second != world.uid("jobs/once")?);

    world.until_commit(&world.push_chart(force, &[&claim("a", "")])?, "NotReady", "not bound")?;
    let volume = world.uid("persistentvolumeclaims/data")?;
    world.until_commit(&world.push_chart(force, &[&claim("b", "")])?, "ErrApplied", "Only if the data may go")?;
    assert_eq!(world.uid("persistentvolumeclaims/data")?, volume);
    world.until_commit(
        &world.push_chart("", &[&claim("b", "tidegate.io/replace: 'true'")])?,
        "NotReady",
        "not bound",
    )?;
    assert_ne!(world.uid("persistentvolumeclaims/data")?, volume);
    Ok(())
}

#[test]
fn an_edit_makes_the_agent_read_only_that_object() -> Result<()> {
    let lab = tidegate_e2e::Lab::start(&["a"])?;
    let _controller = lab.controller()?;
    let world = World::in_lab(&lab, "frugal", &["a"])?;
    let maps: Vec<String> = (0..30).map(|index| config_map(&format!("v{index}"), "1")).collect();
    let commit = world.deploy("", &maps.iter().map(String::as_str).collect::<Vec<_>>())?;
    let edit = |name: &str| {
        world.on("a", &format!(r#"patch configmap {name} -p {{"data":{{"value":"9"}}}}"#))?;
        world.until_commit(&commit, "Modified", &format!("frugal/{name} modified"))
    };
    edit("v0")?;
    let reads = || lab.members[0].requests(&["resource=\"configmaps\"", "verb=\"GET\""]);
    let before = reads()?;
    (0..5).try_for_each(|index| world.on("a", &format!("create configmap foreign{index}")).map(drop))?;
    edit("v1")?;
    // One is kubectl's.
    assert_eq!(reads()? - before, 2);
    Ok(())
}
