//! What an agent's credentials can reach on the hub.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use tidegate_e2e::eventually;
use tidegate_model::base::names::cluster_namespace;
use tidegate_runtime::kubeconfig::Access;

use crate::world::*;

fn use_bootstrap(world: &World) -> Result<String> {
    world.lab.hub.kubectl(&format!("--kubeconfig {} create token agent-renewal", world.bootstrap("a").display()))
}

fn until_bootstrap_has_ended(world: &World) -> Result<()> {
    eventually(|| {
        let refusal = use_bootstrap(world).err().context("it still works")?;
        ensure!(refusal.to_string().contains("Unauthorized"), "{refusal}");
        Ok(())
    })
}

#[test]
fn a_bootstrap_ends_once_its_agent_has_stored_a_credential_and_no_sooner() -> Result<()> {
    let mut world = World::new("once", &[])?;
    let (member, hub) = (world.member("a"), &world.lab.hub);
    let namespace = cluster_namespace("once", "a");
    let uid =
        |account| hub.kubectl(&format!("-n {namespace} get serviceaccount {account} -o jsonpath={{.metadata.uid}}"));
    world.lab.add_cluster("once", "a", &[])?;
    let unused = uid("agent-bootstrap")?;

    // The agent makes its accounts anew, cannot store its tokens, and exits.
    member.kubectl("create namespace once-agent")?;
    member.kubectl("-n once-agent create quota full --hard=secrets=0")?;
    let full = r#"{"status":{"hard":{"secrets":"0"},"used":{"secrets":"0"}}}"#;
    member.kubectl(&format!("-n once-agent patch quota full --subresource=status --type=merge -p {full}"))?;
    let before = uid("agent")?;
    world.start_agent("a")?;
    eventually(|| world.agents.get_mut("a").unwrap().outcome().context("it runs"))?;
    assert_ne!(uid("agent")?, before);
    assert_eq!(uid("agent-bootstrap")?, unused);

    member.kubectl("-n once-agent delete quota full")?;
    eventually(|| member.kubectl("-n once-agent create secret generic probe --dry-run=server"))?;
    world.start_agent("a")?;
    world.until("clusters", "a", "Ready", "")?;
    until_bootstrap_has_ended(&world)?;

    // The heartbeats of the earlier registration do not end the kubeconfig for the next.
    let unused = uid("agent-bootstrap")?;
    let fresh = world.lab.tidegate("cluster add a -n once")?;
    world.start_agent("a")?;
    world.deploy("", &[&config_map("v", "1")])?;
    assert_eq!(uid("agent-bootstrap")?, unused);
    std::fs::write(world.bootstrap("a"), fresh)?;
    world.start_agent("a")?;
    until_bootstrap_has_ended(&world)?;
    world.deploy("", &[&config_map("v", "2")]).map(drop)
}

#[test]
fn each_credential_reaches_its_own_cluster_only() -> Result<()> {
    let world = World::new("identity", &["a", "b"])?;
    world.deploy("", &[&config_map("v", "1")])?;
    let secret: Secret =
        serde_json::from_value(world.member("a").get("/api/v1/namespaces/identity-agent/secrets/tidegate-agent")?)?;
    let data = secret.data.unwrap();
    let working = Access::parse(&data["kubeconfig"].0)?;
    let renewal = working.with_token(String::from_utf8(data["renewalToken"].0.clone())?);
    until_bootstrap_has_ended(&world)?;
    let bootstrap = Access::parse(&std::fs::read(world.lab.add_cluster("identity", "a", &[])?)?)?;
    let file = world.lab.folder().join("identity.kubeconfig");
    let attempt = |access: &Access, command: &str| {
        std::fs::write(&file, access.to_yaml())?;
        world.lab.hub.kubectl(&format!("--kubeconfig {} {command}", file.display()))
    };

    let other = cluster_namespace("identity", "b");
    let content = world.deployment("a", "identity")?["metadata"]["labels"]["fleet.cattle.io/content-name"].clone();
    let credentials = [("working", &working), ("renewal", &renewal), ("bootstrap", &bootstrap)];
    for (command, allowed) in [
        ("get bundledeployments".into(), "working"),
        (format!("get contents {}", content.as_str().unwrap()), "working"),
        ("create token agent".into(), "renewal"),
        ("create token agent-renewal".into(), "renewal bootstrap"),
        (format!("get bundledeployments -n {other}"), ""),
        (format!("create token agent-renewal -n {other}"), ""),
        ("get serviceaccount agent-renewal".into(), "renewal"),
        ("get contents".into(), ""),
        ("get bundles -n identity".into(), ""),
        ("get secrets -n tidegate-system".into(), ""),
        ("label bundledeployment identity a=b".into(), ""),
    ] {
        for (name, access) in credentials {
            match attempt(access, &command) {
                Ok(_) => assert!(allowed.contains(name), "the {name} token may {command}"),
                Err(error) => assert!(
                    !allowed.contains(name) && error.to_string().contains("forbidden"),
                    "{name}, {command}: {error}"
                ),
            }
        }
    }

    world.kubectl("delete cluster a --timeout=60s")?;
    eventually(|| {
        ensure!(
            attempt(&working, "get bundledeployments").is_err() && attempt(&renewal, "create token agent").is_err()
        );
        Ok(())
    })
}

#[test]
fn an_agent_checks_in_and_outlives_its_bootstrap_and_its_working_token() -> Result<()> {
    let mut world = World::new("renewal", &[])?;
    world.lab.add_cluster("renewal", "a", &[])?;
    world.until("clusters", "a", "WaitCheckIn", "never checked in")?;
    world.start_agent("a")?;
    assert_eq!(world.until("clusters", "a", "Ready", "")?["status"]["agent"]["namespace"], "renewal-agent");

    world.agents.clear();
    let expired = Access::parse(&std::fs::read(world.bootstrap("a"))?)?.with_token("expired".into()).to_yaml();
    std::fs::write(world.bootstrap("a"), &expired)?;
    let patch = serde_json::json!({"stringData": {"kubeconfig": expired}}).to_string().replace(' ', "\\u0020");
    world.member("a").kubectl(&format!("-n renewal-agent patch secret tidegate-agent -p {patch}"))?;
    world.start_agent("a")?;
    world.deploy("", &[&config_map("v", "1")])?;

    world.agents.clear();
    world.member("a").kubectl("-n renewal-agent delete secret tidegate-agent")?;
    world.start_agent("a")?;
    let agent = world.agents.get_mut("a").unwrap();
    assert!(!eventually(|| agent.outcome().ok_or_else(|| anyhow::anyhow!("it runs")))?);
    assert!(agent.log().contains("run `tidegate cluster add`"), "{}", agent.log());
    Ok(())
}
