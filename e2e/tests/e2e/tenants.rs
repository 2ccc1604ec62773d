//! GitRepoRestriction and Policy, each rule tried by what it forbids.

use anyhow::{Result, ensure};
use tidegate_e2e::eventually;

use crate::world::*;

fn tenant(name: &'static str) -> Result<World<'static>> {
    let world = World::new(name, &["a"])?;
    world.member("a").kubectl(&format!("create namespace {name}"))?;
    world.member("a").kubectl(&format!("-n {name}-agent create serviceaccount tenant"))?;
    world.member("a").kubectl(&format!(
        "create clusterrolebinding {name} --clusterrole=cluster-admin --serviceaccount={name}-agent:tenant"
    ))?;
    Ok(world)
}

#[test]
fn a_restriction_holds_for_gitrepos_and_for_bundles_written_by_hand() -> Result<()> {
    let world = tenant("restricted")?;
    let restrict = |pattern: &str, more: &str| {
        let lists =
            "allowedServiceAccounts: [tenant], allowedTargetNamespaces: [restricted], allowedClientSecretNames: [ours]";
        world.put("GitRepoRestriction", "rules", &format!("{lists}, allowedRepoPatterns: ['{pattern}'], {more}"))
    };
    restrict("git://127.0.0.1:[0-9]+/restricted", "")?;
    let allowed = "serviceAccount: tenant, targetNamespace: restricted";
    // There is no commit until the controller has seen the restriction.
    world.gitrepo(&format!("{EVERYWHERE}, {allowed}"))?;
    world.until("gitrepos", "restricted", "Stalled", "spec.repo is not allowed")?;
    let commit = world.push_bundle(
        "targetCustomizations: [{clusterName: a, serviceAccount: other, namespace: default}]",
        &[&config_map("v", "1")],
    )?;
    for (spec, refusal) in [
        ("targetNamespace: restricted", "spec.serviceAccount is required"),
        ("serviceAccount: other", "spec.serviceAccount \"other\" is not allowed"),
        ("serviceAccount: tenant", "spec.targetNamespace is required"),
        ("serviceAccount: tenant, targetNamespace: default", "spec.targetNamespace \"default\" is not allowed"),
        (&format!("{allowed}, clientSecretName: theirs"), "spec.clientSecretName \"theirs\" is not allowed"),
        (allowed, "spec.repo is not allowed"),
    ] {
        world.gitrepo(&format!("{EVERYWHERE}, {spec}"))?;
        assert_eq!(
            condition(&world.until("gitrepos", "restricted", "Stalled", refusal)?, "Accepted")["status"],
            "False"
        );
    }
    assert_eq!(world.kubectl("get bundles -o name")?, "");
    restrict(".*/restricted.git", "allowedTargetNamespaceSelector: {matchLabels: {team: web}}")?;
    world.until_commit(&commit, "ErrApplied", "allowedTargetNamespaceSelector team in (web)")?;
    world.member("a").kubectl("label namespace restricted team=web")?;
    world.settle(commit)?;
    assert_eq!(world.values("v")?, "1");

    let allowed = "serviceAccount: tenant, namespace: restricted";
    for (options, target, refusal) in [
        ("namespace: restricted", "", "serviceAccount is required"),
        (allowed, "serviceAccount: '-'", "serviceAccount is required"),
        (allowed, "namespace: default", "namespace \"default\" is not allowed"),
        ("serviceAccount: tenant, defaultNamespace: restricted", "", "namespace is required"),
    ] {
        let files = format!("resources: [{{content: \"{}\"}}]", config_map("hand", "1"));
        world.put(
            "Bundle",
            "hand",
            &format!("spec: {{{files}, {options}, targets: [{{clusterName: a, {target}}}]}}"),
        )?;
        world.until("bundles", "hand", "ErrApplied", refusal)?;
        assert!(world.deployment("a", "hand")?.is_null());
    }
    Ok(())
}

#[test]
fn a_rollback_never_returns_to_rights_that_a_policy_has_taken_away() -> Result<()> {
    let world = tenant("tightened")?;
    let bundle = |value: &str, account: &str| {
        let files = format!("resources: [{{content: \"{}\"}}]", config_map("v", value));
        let spec = format!("{files}, namespace: tightened, serviceAccount: '{account}', {EVERYWHERE}");
        world.put("Bundle", "hand", &format!("spec: {{{spec}}}"))?;
        world.until("bundles", "hand", "Ready", "")
    };
    bundle("1", "")?;
    world.put("Policy", "rules", "allowedServiceAccounts: [tenant]")?;
    let revision = bundle("2", "tenant")?["status"]["rollout"]["revision"].clone();
    world.says("rollback hand", 1, &["no cluster has an earlier Ready deployment"]);
    world
        .kubectl(&format!(r#"annotate bundle hand tidegate.io/requests={{"revision":{revision},"rollback":true}}"#))?;
    eventually(|| {
        ensure!(world.get("bundles", "hand")?["status"]["rollout"]["halted"].is_string());
        Ok(())
    })?;
    assert_eq!(world.deployment("a", "hand")?["spec"]["options"]["serviceAccount"], "tenant");
    Ok(())
}

#[test]
fn a_policy_gives_defaults_and_takes_effect_at_once() -> Result<()> {
    let world = tenant("policed")?;
    let commit = world.deploy("", &[&config_map("v", "1")])?;
    let policy = |fields: &str| world.put("Policy", "rules", &format!("requireServiceAccount: true, {fields}"));
    policy("")?;
    world.until("bundles", "policed", "ErrApplied", "serviceAccount is required")?;
    world.until("gitrepos", "policed", "ErrApplied", "spec.serviceAccount is required")?;
    world.gitrepo(&format!("{EVERYWHERE}, serviceAccount: tenant"))?;
    world.until("gitrepos", "policed", "ErrApplied", "allowedServiceAccounts")?;
    assert!(world.deployment("a", "policed")?["spec"]["options"]["serviceAccount"].is_null());
    world.gitrepo(EVERYWHERE)?;
    assert_eq!(world.values("v")?, "1");
    let rules = "gitRepo: {defaultServiceAccount: tenant, forbidOverrideTargets: true}";
    policy(rules)?;
    world.settle(commit)?;
    assert_eq!(world.deployment("a", "policed")?["spec"]["options"]["serviceAccount"], "tenant");

    let commit = world.push_bundle("overrideTargets: [{clusterSelector: {}}]", &[&config_map("v", "2")])?;
    world.until_commit(&commit, "Stalled", "fleet.yaml:2: a Policy forbids overrideTargets")?;
    let commit = world.push(&[("fleet.yaml", "namespace: policed-new\ncreateNamespace: true")])?;
    world.until_commit(&commit, "ErrApplied", "\"policed-new\" not found")?;
    policy(&format!("{rules}, allowNamespaceCreation: true"))?;
    world.settle(commit).map(drop)
}

#[test]
fn a_user_with_rights_in_single_namespaces_can_ask_why_and_wait() -> Result<()> {
    let world = World::new("scoped", &["a"])?;
    world.deploy("", &[&config_map("v", "1")])?;
    let hub = &world.lab.hub;
    let allow = |namespace: &str| {
        hub.apply(&format!(
            "---\n{{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {{name: read, namespace: {namespace}}},
              rules: [{{apiGroups: [fleet.cattle.io], resources: ['*'], verbs: [get, list, watch]}}]}}"
        ))?;
        hub.kubectl(&format!("-n {namespace} create rolebinding read --role=read --serviceaccount=scoped:reader"))
    };
    world.kubectl("create serviceaccount reader")?;
    let mut config: serde_json::Value = serde_json::from_str(&hub.kubectl("config view --raw --flatten -o json")?)?;
    config["users"][0]["user"] = serde_json::json!({"token": world.kubectl("create token reader")?.trim()});
    let kubeconfig = world.lab.folder().join("scoped-reader.kubeconfig");
    std::fs::write(&kubeconfig, config.to_string())?;
    let as_reader = |command: &str| format!("{command} --kubeconfig {}", kubeconfig.display());

    allow("scoped")?;
    let namespace = tidegate_model::base::names::cluster_namespace("scoped", "a");
    world.says(&as_reader("why scoped a"), 1, &["cannot list", &namespace]);
    allow(&namespace)?;
    world.says(&as_reader("why scoped a"), 0, &["Ready", "the cluster has it"]);
    let commit = world.push_bundle("", &[&config_map("v", "2")])?;
    world.says(&as_reader(&format!("wait --commit {commit}")), 0, &["1 of 1"]);
    Ok(())
}
