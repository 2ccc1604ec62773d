//! Chaos, and bad input that must stop nothing else.

use std::net::TcpListener;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use tidegate_e2e::{Lab, chaos, eventually, free_port, require};
use tidegate_model::base::object::text;
use tidegate_model::stored::DeploymentId;

use crate::stages::until_stage;
use crate::world::*;

#[test]
fn a_short_run_of_chaos_loses_nothing() -> Result<()> {
    chaos::run(&Lab::start(&chaos::MEMBERS)?, 0, Duration::from_secs(1))
}

#[test]
fn a_malformed_object_and_repositories_that_hang_stop_nothing_else() -> Result<()> {
    let (lab, silent) = (Lab::start(&["a"])?, TcpListener::bind("127.0.0.1:0")?);
    let mut controller = lab.controller_with(&["--git-timeout=10m"], &[])?;
    let world = World::in_lab(&lab, "troubled", &["a"])?;
    let deep = format!("{}1{}", "{a: ".repeat(200), "}".repeat(200));
    world.put("Cluster", "deep", &format!("spec: {{templateValues: {deep}}}"))?;
    world.put("Bundle", "deep", &format!("spec: {{helm: {{values: {deep}}}}}"))?;
    for index in 0..3 {
        world.put(
            "GitRepo",
            &format!("silent-{index}"),
            &format!("spec: {{repo: 'http://{}/a'}}", silent.local_addr()?),
        )?;
    }
    world.deploy("", &[&config_map("v", "1")])?;
    controller.restart()?;
    world.deploy("", &[&config_map("v", "2")])?;
    assert!(controller.whole_log().contains("cannot read troubled/deep"), "{}", controller.log());
    let commit = world.push_bundle(&format!("patches: [{{operations: [{{path: /a, value: {deep}}}]}}]"), &[])?;
    world.until_commit(&commit, "Stalled", "nested deeper than the limit").map(drop)
}

#[test]
fn a_hub_that_answers_500_for_a_moment_fails_no_stage() -> Result<()> {
    let world = World::new("hiccup", &["a"])?;
    let hub = &world.lab.hub;
    let commit = world.push_bundle("", &[&config_map("hiccup", "1")])?;
    world.gitrepo(&format!("{EVERYWHERE}, stages: [{{name: dev, clusterName: a, gate: {{soak: 1h}}}}]"))?;
    until_stage(&world, "dev", &commit, "Soaking")?;
    let deployment = world.deployment("a", "hiccup")?;
    let content = DeploymentId::content_in(text(&deployment, "/spec/deploymentID"));
    let path = format!("/apis/fleet.cattle.io/v1alpha1/contents/{content}");

    // The API server answers 500 if it cannot reach a webhook.
    let webhook = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/hiccup";
    let configuration = format!(
        "---\n{{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {{name: hiccup}},
          webhooks: [{{name: hiccup.example.com, admissionReviewVersions: [v1], sideEffects: None,
            clientConfig: {{url: 'https://127.0.0.1:{}'}}, matchConditions: [{{name: own, expression: 'request.name == \"{content}\"'}}],
            rules: [{{apiGroups: [fleet.cattle.io], apiVersions: ['*'], resources: [contents], operations: [CREATE, UPDATE]}}]}}]}}",
        free_port()?
    );
    hub.apply_at(webhook, &configuration)?;
    eventually(|| require(hub.merge_at(&path, &json!({})).is_err(), "the webhook is not called"))?;
    let refusals = || hub.requests(&["resource=\"contents\"", "verb=\"APPLY\"", "code=\"500\""]);
    hub.delete_at(&path)?;
    eventually(|| require(refusals()? > 1, "the controller has not tried twice"))?;
    hub.delete_at(webhook)?;

    eventually(|| require(!hub.get(&path)?.is_null(), "the Content is not back"))?;
    until_stage(&world, "dev", &commit, "Soaking").map(drop)
}
