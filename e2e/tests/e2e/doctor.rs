//! `tidegate doctor` passes a sound installation, and finds each thing that is then broken.

use anyhow::Result;
use serde_json::Value;
use tidegate_e2e::{Lab, eventually, require};
use tidegate_model::base::object::{items, text};

use crate::world::*;

/// Waits until exactly these checks fail.
fn until_failed(world: &World, flags: &str, want: &[&str]) -> Result<()> {
    eventually(|| {
        let (code, printed, errors) = world.cli(&format!("doctor -o json{flags}"))?;
        let report: Value = serde_json::from_str(&printed)?;
        let failed = items(&report, "/checks").iter().filter(|check| check["result"] == "Failed");
        let failed: Vec<&str> = failed.map(|check| text(check, "/check")).collect();
        require(failed == want && code == i32::from(!want.is_empty()), format!("{printed}{errors}"))
    })
}

#[test]
fn each_fault_of_an_installation_fails_its_own_check() -> Result<()> {
    let lab = Lab::start(&["a"])?;
    let _controller = lab.controller()?;
    let mut world = World::in_lab(&lab, "ailing", &["a"])?;
    world.deploy("", &[&config_map("v", "1")])?;
    let cluster = format!(" --kubeconfig={}", world.member("a").kubeconfig.display());
    let member = format!("{cluster} --system-namespace=ailing-agent");
    until_failed(&world, "", &[])?;
    until_failed(&world, &member, &[])?;
    until_failed(&world, &cluster, &["Installation"])?;
    until_failed(&world, &format!("{cluster} --hub --member"), &["CRDs", "Credential"])?;

    world.gitrepo(&format!("{EVERYWHERE}, clientSecretName: absent"))?;
    until_failed(&world, "", &["Git"])?;
    world.kubectl("delete gitrepo ailing --timeout=60s")?;
    world.agents.clear();
    let flags = ["--system-namespace=ailing-agent", "--checkin-interval=1s"];
    let agent = lab.agent(world.member("a"), &world.bootstrap("a"), &flags)?;
    world.on("a", "-n ailing-agent create serviceaccount tidegate-agent")?;
    until_failed(&world, &member, &["Agent's rights"])?;
    eventually(|| {
        require(lab.hub.kubectl("get leases -A -o yaml")?.contains("leaseDurationSeconds: 3\n"), "no heartbeat")
    })?;
    drop(agent);
    until_failed(&world, &member, &["Agent's rights", "Way to the hub"])?;
    until_failed(&world, "", &["Agents"])?;

    world.kubectl("delete cluster a --timeout=60s")?;
    until_failed(&world, &member, &["Agent's rights", "Credential"])?;
    lab.hub.kubectl("delete clusterrolebinding -l app.kubernetes.io/name=tidegate-controller")?;
    let without_stages =
        r#"[{"op":"remove","path":"/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/stages"}]"#;
    lab.hub.kubectl(&format!("patch crd gitrepos.fleet.cattle.io --type=json -p {without_stages}"))?;
    until_failed(&world, "", &["CRDs", "Controller's rights"])
}
