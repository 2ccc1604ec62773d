//! The ways in which a cluster joins, and what each credential may not do.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use tidegate_e2e::{Cluster, Lab, Process, eventually, program, run};
use tidegate_model::base::names::cluster_namespace;
use tidegate_model::base::object::text;
use tidegate_runtime::kubeconfig::Access;

use crate::world::*;

fn secret(cluster: &Cluster, namespace: &str, name: &str, key: &str) -> Result<String> {
    eventually(|| {
        let secret = cluster.get(&format!("/api/v1/namespaces/{namespace}/secrets/{name}"))?;
        Ok(String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str().context("no such Secret")?)?)?)
    })
}

fn file(world: &World, name: &str, content: &str) -> Result<PathBuf> {
    let path = world.lab.folder().join(format!("{}-{name}.bootstrap", world.name));
    std::fs::write(&path, content)?;
    Ok(path)
}

fn as_holder(world: &World, kubeconfig: &str, command: &str) -> Result<String> {
    world.lab.hub.kubectl(&format!("--kubeconfig {} {command}", file(world, "holder", kubeconfig)?.display()))
}

fn until_log(agent: &Process, words: &str) -> Result<()> {
    eventually(|| {
        ensure!(agent.log().contains(words), "{}", agent.log());
        Ok(())
    })
}

#[test]
fn a_token_enrols_clusters_within_its_bounds_and_ends() -> Result<()> {
    let world = World::new("enrolled", &["c"])?;
    let spec = "clusterLabels: {ring: store}, allowedLabels: {site: '[0-9]+'}, allowedNamePattern: 'store-.*|c'";
    world.put("ClusterRegistrationToken", "stores", &format!("spec: {{ttl: 1h, {spec}}}"))?;
    let token = secret(&world.lab.hub, "enrolled", "stores", "kubeconfig")?;
    assert_eq!(
        secret(&world.lab.hub, "enrolled", "stores", "values")?,
        format!("bootstrapBase64: {}\n", BASE64_STANDARD.encode(&token))
    );
    let start = |member: &str, home: &str, flags: &str| {
        let home = format!("--system-namespace=enrolled-{home}");
        let flags: Vec<&str> = flags.split_whitespace().chain([home.as_str()]).collect();
        world.lab.agent(world.member(member), &file(&world, &home[19..], &token)?, &flags)
    };
    // As format version 1 stores the proof with which an agent gets into its Cluster again.
    let proof = "0123456789abcdef".repeat(2);
    world.member("a").kubectl("create namespace enrolled-one")?;
    let stored = format!("tidegate-agent-enrolment --from-literal=version=1 --from-literal=clientRandom={proof}");
    world.member("a").kubectl(&format!("-n enrolled-one create secret generic {stored}"))?;
    let (mut named, _unnamed) = (start("a", "one", "--cluster-name=store-1 --label=site=1")?, start("b", "two", "")?);
    let cluster = world.until("clusters", "store-1", "Ready", "")?;
    assert_eq!(cluster["metadata"]["labels"], json!({"ring": "store", "site": "1"}));
    assert_eq!(
        cluster["metadata"]["annotations"]["tidegate.io/enrolled-by"],
        tidegate_model::base::names::sha256_hex(proof)
    );
    eventually(|| {
        let agent = world.get("clusters", "store-1")?["status"]["agent"].clone();
        ensure!(
            agent["version"] == env!("CARGO_PKG_VERSION") && text(&agent, "/kubernetesVersion").starts_with("v1."),
            "{agent}"
        );
        ensure!(world.kubectl("get clusters -o name")?.contains("/cluster-"));
        Ok(())
    })?;

    for (home, flags, refusal) in [
        ("taken", "--cluster-name=c", "there is a Cluster c already"),
        ("twin", "--cluster-name=store-1", "there is a Cluster store-1 already"),
        ("name", "--cluster-name=bank", "does not allow the name"),
        ("label", "--label=env=prod", "do not allow the label env=prod"),
        ("value", "--label=site=1x", "do not allow the label site=1x"),
        ("fixed", "--label=ring=canary", "do not allow the label ring=canary"),
    ] {
        until_log(&start("a", home, flags)?, refusal)?;
    }
    let other = cluster_namespace("enrolled", "c");
    for command in [
        "get clusterregistrations",
        "get secrets",
        "get clusters -n enrolled",
        &format!("create token agent -n {other}"),
    ] {
        assert!(as_holder(&world, &token, command).unwrap_err().to_string().contains("forbidden"), "{command}");
    }

    // An agent that has lost its credential gets its own Cluster again, and the old credential ends.
    let old = secret(world.member("a"), "enrolled-one", "tidegate-agent", "kubeconfig")?;
    as_holder(&world, &old, "get bundledeployments")?;
    named.kill();
    let lease = format!("-n {} delete lease agent", cluster_namespace("enrolled", "store-1"));
    world.lab.hub.kubectl(&lease)?;
    eventually(|| world.lab.hub.kubectl(&lease.replace("delete", "get")))?;
    world.member("a").kubectl("-n enrolled-one delete secret tidegate-agent")?;
    named.restart()?;
    eventually(|| as_holder(&world, &old, "get bundledeployments").err().context("it still works"))?;
    as_holder(
        &world,
        &secret(world.member("a"), "enrolled-one", "tidegate-agent", "kubeconfig")?,
        "get bundledeployments",
    )?;
    let namespace = Access::parse(token.as_bytes())?.namespace;
    eventually(|| {
        ensure!(world.lab.hub.kubectl(&format!("-n {namespace} get secrets,clusterregistrations -o name"))?.is_empty());
        Ok(())
    })?;
    assert_eq!(world.kubectl("get clusters -o name")?.lines().count(), 3);

    // A deleted Cluster does not come back by the token that is still there.
    world.kubectl("delete cluster store-1 --timeout=60s")?;
    until_null(|| world.lab.hub.get(&format!("/api/v1/namespaces/{}", cluster_namespace("enrolled", "store-1"))))?;
    named.restart()?;
    until_log(&named, "the hub has revoked it")?;
    assert!(world.get("clusters", "store-1")?.is_null());

    world.put("ClusterRegistrationToken", "stores", &format!("spec: {{ttl: 1s, {spec}}}"))?;
    until_null(|| world.get("clusterregistrationtokens", "stores"))?;
    until_null(|| world.lab.hub.get(&format!("/api/v1/namespaces/{namespace}")))?;
    until_log(&start("a", "late", "")?, "may have expired")
}

#[test]
fn the_hub_installs_an_agent_through_a_kubeconfig_that_is_only_data() -> Result<()> {
    let (world, tenant) = (World::new("imported", &[])?, World::new("imported-tenant", &[])?);
    let store = |kubeconfig: &Value| {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a", "namespace": "imported"}, "data": {"value": BASE64_STANDARD.encode(kubeconfig.to_string())}});
        world.lab.hub.apply(&secret.to_string())
    };
    let (member, witness) = (world.member("a"), world.lab.folder().join("imported.ran"));
    let mut kubeconfig: Value = serde_json::from_slice(&std::fs::read(&member.kubeconfig)?)?;
    let spec = "kubeConfigSecret: a, agentNamespace: imported-agent, privateRepoURL: mirror.example";
    store(&kubeconfig)?;
    world.put("Cluster", "a", &format!("spec: {{{spec}}}"))?;
    world.until("clusters", "a", "Stalled", "has \"certificate-authority\" in its cluster")?;
    let server = &mut kubeconfig["clusters"][0]["cluster"];
    let authority = BASE64_STANDARD.encode(std::fs::read(text(server, "/certificate-authority"))?);
    *server = json!({"server": server["server"], "certificate-authority-data": authority});
    let mut running = kubeconfig.clone();
    running["users"][0]["user"] = json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never", "command": "touch", "args": [witness]}});
    store(&running)?;
    world.until("clusters", "a", "Stalled", "has \"exec\" in its user")?;
    assert!(!witness.exists());

    store(&kubeconfig)?;
    let bootstrap = secret(member, "imported-agent", "tidegate-agent-bootstrap", "kubeconfig")?;
    let _agent = world.lab.agent(member, &file(&world, "a", &bootstrap)?, &["--system-namespace=imported-agent"])?;
    assert_eq!(condition(&world.until("clusters", "a", "Ready", "")?, "Imported")["status"], "True");
    let killed = "-n imported-agent create secret generic sh.helm.release.v1.tidegate-agent.v9";
    member.kubectl(killed)?;
    let labels = "owner=helm name=tidegate-agent status=pending-upgrade";
    member.kubectl(&format!("{} {labels}", killed.replace("create secret generic", "label secret")))?;
    world.put("Cluster", "a", &format!("spec: {{{spec}, agentEnvVars: [{{name: SITE, value: north}}], agentSchedulingCustomization: {{podDisruptionBudget: {{maxUnavailable: '1'}}}}}}"))?;
    eventually(|| {
        let pod = member
            .kubectl("-n imported-agent get deployment/tidegate-agent poddisruptionbudget/tidegate-agent -o json")?;
        ensure!(pod.contains("north") && pod.contains("mirror.example/tidegate:"), "{pod}");
        Ok(())
    })?;

    assert!(!member.kubectl("-n imported-agent get secrets")?.contains("agent.v9"));

    tenant.put("Cluster", "a", "spec: {kubeConfigSecret: a, kubeConfigSecretNamespace: imported}")?;
    tenant.until("clusters", "a", "Stalled", "annotated tidegate.io/shared-with=imported-tenant")?;
    world.gitrepo(EVERYWHERE)?;
    let commit = world.push_bundle("downstreamResources: [{kind: Secret, name: a}]", &[&config_map("v", "1")])?;
    world.until_commit(&commit, "ErrApplied", "holds a member's kubeconfig").map(drop)
}

#[test]
fn the_agents_own_chart_is_never_pruned() -> Result<()> {
    let world = World::new("itself", &["a"])?;
    world.repo.copy_from(concat!(env!("CARGO_MANIFEST_DIR"), "/../charts/tidegate-agent").as_ref())?;
    let settings =
        |values: &str| format!("defaultNamespace: itself\nhelm: {{releaseName: tidegate-agent, values: {{{values}}}}}");
    world.settle(world.push(&[("fleet.yaml", &settings("metrics: {service: true}"))])?)?;
    world.settle(world.push(&[("fleet.yaml", &settings(""))])?)?;
    world.kubectl("delete gitrepo itself --timeout=60s")?;
    until_null(|| world.deployment("a", "itself"))?;
    world.on(
        "a",
        "get deployment/tidegate-agent service/tidegate-agent-metrics clusterrolebinding/tidegate-member-itself",
    )?;
    assert_eq!(world.helm("a", "list -q")?, "tidegate-agent\n");
    Ok(())
}

#[test]
fn an_agents_word_never_points_the_hub_at_another_namespace() -> Result<()> {
    let mut world = World::new("lying", &["a", "b"])?;
    world.deploy("", &[&config_map("v", "1")])?;
    let (credential, other) =
        (secret(world.member("a"), "lying-agent", "tidegate-agent", "kubeconfig")?, cluster_namespace("lying", "b"));
    world.agents.remove("a");
    let claim = format!(
        r#"-n lying patch cluster a --subresource=status --type=merge -p {{"status":{{"namespace":"{other}"}}}}"#
    );
    assert!(as_holder(&world, &credential, &claim).unwrap_err().to_string().contains("forbidden"));
    // All that it may write is its Lease, and that says which cluster it is for.
    let mut lease = json!({"metadata": {"annotations": {"fleet.cattle.io/cluster": "b", "tidegate.io/orphans": "$(reboot),ok"}}, "spec": {"holderIdentity": other}});
    (lease["apiVersion"], lease["kind"], lease["metadata"]["name"]) =
        ("coordination.k8s.io/v1".into(), "Lease".into(), "agent".into());
    let apply = "apply --server-side --force-conflicts --field-manager=liar -f";
    as_holder(&world, &credential, &format!("{apply} {}", file(&world, "lease", &lease.to_string())?.display()))?;
    eventually(|| {
        ensure!(world.get("clusters", "a")?["status"]["orphans"] == json!(["ok"]));
        Ok(())
    })?;
    world.lab.hub.kubectl(&claim)?;
    world.kubectl("delete cluster a --timeout=60s")?;
    until_null(|| world.deployment("a", "lying"))?;
    assert_eq!(world.lab.hub.get(&format!("/api/v1/namespaces/{other}"))?["status"]["phase"], "Active");
    world.deploy("", &[&config_map("v", "2")]).map(drop)
}

#[test]
fn the_hub_manages_itself_and_a_credential_outlasts_a_month_even_where_tokens_are_short() -> Result<()> {
    let lasts = |cluster: &Cluster, home: &str| {
        let token = secret(cluster, home, "tidegate-agent", "renewalToken")?;
        let claims: Value =
            serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1).context("no JWT")?)?)?;
        anyhow::Ok(claims["exp"].as_i64().zip(claims["iat"].as_i64()).map(|(end, start)| (end - start) / 86_400))
    };
    let usual = World::new("lasting", &["a"])?;
    assert_eq!(lasts(usual.member("a"), "lasting-agent")?, Some(365));

    let lab = Lab::with_flags(&[], &["--service-account-max-token-expiration=24h"])?;
    let _controller = lab.controller()?;
    let mut agent = lab.agent(&lab.hub, &lab.folder().join("absent"), &["--local"])?;
    eventually(|| {
        lab.hub.kubectl("-n fleet-local wait --for=condition=Ready cluster/local clustergroup/default --timeout=1s")
    })?;
    eventually(|| lasts(&lab.hub, "tidegate-system")?.is_none().then_some(()).context("it expires"))?;
    agent.restart()?;
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("a.yaml"), config_map("v", "1"))?;
    run(lab.hub.command(program("tidegate")?).args(["-n", "fleet-local", "apply", "own"]).arg(folder.path()), "")?;
    eventually(|| lab.hub.kubectl("-n default get configmap v")).map(drop)
}
