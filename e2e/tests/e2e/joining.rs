//! The ways in which a cluster joins, and what each credential may not do.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use tidegate_e2e::{Cluster, Lab, Process, eventually, program, run};
use tidegate_model::base::names::cluster_namespace;
use tidegate_model::base::object::{items, text};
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
    let spec = "maxClusters: 2, clusterLabels: {ring: store}, allowedLabels: {site: '[0-9]+'}, allowedNamePattern: 'store-.*|c'";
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
        ("third", "--cluster-name=store-3", "spec.maxClusters"),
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
    assert_eq!(world.get("clusterregistrationtokens", "stores")?["status"]["enrolledClusters"], 2);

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
fn a_token_admits_one_cluster_unless_it_says_more_or_is_older_than_the_limit() -> Result<()> {
    let world = World::new("counted", &[])?;
    let hub = &world.lab.hub;
    let issue = |name: &str| {
        world.put("ClusterRegistrationToken", name, "spec: {}")?;
        anyhow::Ok(Access::parse(secret(hub, "counted", name, "kubeconfig")?.as_bytes())?.namespace)
    };
    // Makes one request for each agent, all at once. Returns how many are granted.
    let enrol = |namespace: &str, agents: &[&str]| {
        let request = |(index, agent)| {
            format!(
                "---\n{{apiVersion: fleet.cattle.io/v1alpha1, kind: ClusterRegistration, metadata: {{name: r{index}, namespace: {namespace}}},
                  spec: {{clientID: {agent}, clientRandom: {agent:x<32}}}}}\n"
            )
        };
        hub.apply(&agents.iter().enumerate().map(request).collect::<String>())?;
        let answers = eventually(|| {
            let all =
                hub.get(&format!("/apis/fleet.cattle.io/v1alpha1/namespaces/{namespace}/clusterregistrations"))?;
            ensure!(items(&all, "/items").iter().all(|request| request["status"].is_object()), "{all}");
            Ok(all)
        })?;
        hub.kubectl(&format!("-n {namespace} delete clusterregistrations,secrets --all"))?;
        let refusals = items(&answers, "/items").iter().filter(|request| request["status"]["granted"] != true);
        let refusals: Vec<&str> = refusals.map(|request| text(request, "/status/refusal")).collect();
        ensure!(refusals.iter().all(|refusal| refusal.contains("spec.maxClusters")), "{refusals:?}");
        Ok(agents.len() - refusals.len())
    };
    let until_count = |name: &str, want: usize| {
        eventually(|| {
            let token = world.get("clusterregistrationtokens", name)?;
            let is_current = token["status"]["observedGeneration"] == token["metadata"]["generation"];
            ensure!(is_current && token["status"]["enrolledClusters"] == want, "{token}");
            Ok(())
        })
    };

    let namespace = issue("new")?;
    assert_eq!(enrol(&namespace, &["a", "b", "c", "d", "e", "f"])?, 1);
    world.put("ClusterRegistrationToken", "new", "spec: {maxClusters: 3}")?;
    until_count("new", 1)?;
    assert_eq!(enrol(&namespace, &["g", "g", "g"])?, 3);
    assert_eq!(enrol(&namespace, &["h", "i", "j"])?, 1);
    assert_eq!(enrol(&namespace, &["g"])?, 1);
    until_count("new", 3)?;
    assert_eq!(world.kubectl("get clusters -o name")?.lines().count(), 3);
    world.kubectl("delete clusters --all --timeout=60s")?;
    assert_eq!(enrol(&namespace, &["g", "k"])?, 0);

    // As 0.2.0 left the namespace of a token.
    let namespace = issue("old")?;
    hub.kubectl(&format!("annotate namespace {namespace} tidegate.io/admissions-"))?;
    assert_eq!(enrol(&namespace, &["p", "q", "r"])?, 3);
    until_count("old", 3)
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
    let mut agent = lab.agent(&lab.hub, &lab.folder().join("absent"), &["--local", "--checkin-interval=2s"])?;
    eventually(|| {
        lab.hub.kubectl("-n fleet-local wait --for=condition=Ready cluster/local clustergroup/default --timeout=1s")
    })?;
    eventually(|| lasts(&lab.hub, "tidegate-system")?.is_none().then_some(()).context("it expires"))?;

    // Each start renews. That replaces the lasting token, whose Secret the working token cannot find.
    let namespace = cluster_namespace("fleet-local", "local");
    let stored = |key| secret(&lab.hub, "tidegate-system", "tidegate-agent", key);
    let renews = |token: &str| {
        let file = lab.folder().join("lasting.kubeconfig");
        std::fs::write(&file, Access::parse(stored("kubeconfig")?.as_bytes())?.with_token(token.into()).to_yaml())?;
        lab.hub.kubectl(&format!("--kubeconfig {} create token agent", file.display()))
    };
    let first = stored("renewalToken")?;
    renews(&first)?;
    agent.restart()?;
    eventually(|| renews(&first).err().context("the used token still works"))?;
    assert_eq!(lasts(&lab.hub, "tidegate-system")?, None);
    renews(&stored("renewalToken")?)?;
    let fixed = format!("/api/v1/namespaces/{namespace}/secrets/agent-renewal-token");
    assert!(lab.hub.get(&fixed)?.is_null());

    // A restored hub does not know the lasting token. The agent renews without it, here after a 401.
    let on_hub = |command: &str| lab.hub.kubectl(&format!("-n {namespace} {command}"));
    let lost = stored("renewalToken")?;
    let registration = on_hub("get serviceaccount agent-renewal -o jsonpath={.metadata.uid}")?;
    on_hub("delete secrets --all")?;
    eventually(|| renews(&lost).err().context("the lost token still works"))?;
    on_hub("delete serviceaccount agent")?;
    on_hub("create serviceaccount agent")?;
    eventually(|| renews(&stored("renewalToken")?))?;
    assert_eq!(on_hub("get serviceaccount agent-renewal -o jsonpath={.metadata.uid}")?, registration);

    // An agent of 0.2.0 gives no receipt, and knows only the fixed name. That token ends once it is upgraded.
    agent.kill();
    lab.hub.kubectl(&format!("-n {namespace} annotate lease agent tidegate.io/credential-receipt-"))?;
    let older = secret(&lab.hub, &namespace, "agent-renewal-token", "token")?;
    let patch = json!({"stringData": {"renewalToken": older}});
    lab.hub.kubectl(&format!("-n tidegate-system patch secret tidegate-agent -p {patch}"))?;
    agent.restart()?;
    until_null(|| lab.hub.get(&fixed))?;
    assert_eq!(lasts(&lab.hub, "tidegate-system")?, None);

    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("a.yaml"), config_map("v", "1"))?;
    run(lab.hub.command(program("tidegate")?).args(["-n", "fleet-local", "apply", "own"]).arg(folder.path()), "")?;
    eventually(|| lab.hub.kubectl("-n default get configmap v"))?;

    agent.kill();
    let last = stored("renewalToken")?;
    renews(&last)?;
    lab.hub.kubectl("-n fleet-local delete cluster local --timeout=60s")?;
    eventually(|| renews(&last).err().context("it outlives its Cluster")).map(drop)
}
