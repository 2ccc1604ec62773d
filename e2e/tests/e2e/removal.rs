//! What is deleted from a member, and what never is.

use anyhow::{Context, Result, ensure};
use tidegate_e2e::{Lab, eventually};

use crate::world::*;

#[test]
fn pruning_takes_only_what_left_git_and_is_still_ours() -> Result<()> {
    let world = World::new("prune", &["a"])?;
    let edit = |arguments: &str| world.member("a").kubectl(&format!("-n prune {arguments}"));
    let names = ["stays", "goes", "kept", "replaced", "slow"];
    let all = || names.iter().map(|name| world.values(name)).collect::<Result<String>>();
    let objects = names.map(|name| config_map(name, "1"));
    world.deploy("", &objects.each_ref().map(String::as_str))?;
    edit("annotate configmap kept helm.sh/resource-policy=keep")?;
    edit("delete configmap replaced")?;
    edit("create configmap replaced --from-literal=value=2")?;
    edit(r#"patch configmap slow -p {"metadata":{"finalizers":["example.com/hold"]}}"#)?;

    let commit = world.push_bundle("", &[&objects[0]])?;
    world.until_commit(&commit, "Modified", "prune/slow is being deleted, and waits for example.com/hold")?;
    assert_eq!(all()?, "1-121");
    edit(r#"patch configmap slow --type=merge -p {"metadata":{"finalizers":null}}"#)?;
    world.until_commit(&commit, "Ready", "")?;

    world.until_commit(&world.push_bundle("", &[])?, "ErrApplied", "allowEmpty")?;
    assert_eq!(all()?, "1-12-");
    world.deploy("allowEmpty: true", &[])?;
    assert_eq!(all()?, "--12-");
    Ok(())
}

#[test]
fn an_order_to_remove_outlives_its_bundle_and_waits_for_the_agent() -> Result<()> {
    let mut world = World::new("offline", &["a"])?;
    world.deploy("", &[&config_map("v", "1")])?;
    world.agents.clear();
    world.kubectl("delete gitrepo offline --timeout=60s")?;
    assert!(world.get("bundles", "offline")?.is_null());
    assert_eq!(world.deployment("a", "offline")?["spec"]["remove"], true);
    eventually(|| {
        ensure!(world.get("clusters", "a")?["status"]["summary"]["removing"] == 1);
        Ok(())
    })?;
    assert_eq!(world.value("a", "v")?, "1");

    world.start_agent("a")?;
    until_null(|| world.deployment("a", "offline"))?;
    assert_eq!(world.values("v")?, "-");
    let left = world.member("a").kubectl("-n offline-agent get secrets -o name")?;
    assert_eq!(left, "secret/tidegate-agent\nsecret/tidegate-agent-key\n");
    Ok(())
}

#[test]
fn only_an_order_removes() -> Result<()> {
    let mut world = World::new("orders", &["a"])?;
    let commit = world.deploy("", &[&config_map("v", "1")])?;
    let uid = |world: &World| anyhow::Ok(world.live("a", "configmaps/v")?["metadata"]["uid"].clone());
    let first = uid(&world)?;
    let redeployed = |world: &World, old: serde_json::Value| {
        eventually(|| {
            let new = world.deployment("a", "orders")?;
            ensure!(new["metadata"]["uid"] != old["metadata"]["uid"] && new["status"]["ready"] == true, "{new}");
            Ok(())
        })
    };

    let old = world.deployment("a", "orders")?;
    world
        .lab
        .hub
        .kubectl(&format!("-n {} delete bundledeployment orders", old["metadata"]["namespace"].as_str().unwrap()))?;
    redeployed(&world, old)?;

    // Paused, the order waits; with the targets mended, it is taken back.
    world.gitrepo("paused: true, targets: [{clusterName: nobody}]")?;
    world.until_commit(&commit, "NoTargets", "")?;
    eventually(|| (world.deployment("a", "orders")?["spec"]["remove"] == true).then_some(()).context("no order"))?;
    world.gitrepo(&format!("paused: true, {EVERYWHERE}"))?;
    world.until_commit(&commit, "Ready", "")?;
    world.gitrepo(EVERYWHERE)?;

    let old = world.deployment("a", "orders")?;
    world.kubectl("delete cluster a --timeout=60s")?;
    until_null(|| world.deployment("a", "orders"))?;
    world.lab.add_cluster("orders", "a", &[])?;
    world.start_agent("a")?;
    redeployed(&world, old)?;

    world.gitrepo(&format!("{EVERYWHERE}, keepResources: true, branch: gone"))?;
    world.kubectl("delete gitrepo orders --timeout=60s")?;
    until_null(|| world.deployment("a", "orders"))?;
    assert_eq!(uid(&world)?, first);
    Ok(())
}

#[test]
fn deleting_a_hub_namespace_orders_nothing() -> Result<()> {
    let (tenant, fleet) = (World::new("leaving", &[])?, World::new("staying", &["a"])?);
    tenant.put(
        "BundleNamespaceMapping",
        "out",
        "bundleSelector: {}, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: staying}}",
    )?;
    tenant.deploy("namespace: staying", &[&config_map("v", "1")])?;
    tenant.kubectl("delete namespace leaving --timeout=120s")?;
    let spec = &fleet.deployment("a", "leaving")?["spec"];
    assert!(spec["deploymentID"].is_string() && spec["remove"].is_null(), "{spec}");
    assert_eq!(fleet.values("v")?, "1");
    Ok(())
}

#[test]
fn a_kind_that_may_not_be_read_or_deleted_is_reported_and_stops_no_other() -> Result<()> {
    let world = World::new("forbidden", &["a"])?;
    let allow = |services: &str, accounts: &str| {
        world.member("a").apply(&format!(
            "---\n{{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {{name: edit, namespace: forbidden}}, rules: [
              {{apiGroups: [''], resources: [configmaps, secrets], verbs: ['*']}},
              {{apiGroups: [''], resources: [services], verbs: [{services}]}},
              {{apiGroups: [''], resources: [serviceaccounts], verbs: [{accounts}]}}]}}"
        ))
    };
    world.member("a").kubectl("create namespace forbidden")?;
    world.member("a").kubectl("-n forbidden-agent create serviceaccount tenant")?;
    world.on("a", "create rolebinding edit --role=edit --serviceaccount=forbidden-agent:tenant")?;
    allow("'*'", "'*'")?;
    let service = "{apiVersion: v1, kind: Service, metadata: {name: s}, spec: {ports: [{port: 80}]} }";
    let (account, settings) =
        ("{apiVersion: v1, kind: ServiceAccount, metadata: {name: s} }", "serviceAccount: tenant");
    world.settle(world.push_chart(settings, &[service, account, &config_map("old", "1"), &config_map("v", "1")])?)?;
    allow("get, patch", "create")?;
    world.push_chart(settings, &[&config_map("v", "2")])?;
    world.until_drift("s", "cannot delete resource \"services\"")?;
    world.until_drift("s", "cannot get resource \"serviceaccounts\"")?;
    assert_eq!(world.values("v")? + &world.values("old")?, "2-");

    world.kubectl("delete gitrepo forbidden --timeout=60s")?;
    world.until_values("v", "-")?;
    eventually(|| {
        ensure!(message(&world.get("clusters", "a")?, "Warning").contains("cannot be deleted"));
        Ok(())
    })?;
    allow("'*'", "'*'")?;
    until_null(|| world.deployment("a", "forbidden"))?;
    assert_eq!(world.uid("services/s")? + &world.uid("serviceaccounts/s")?, "");
    Ok(())
}

#[test]
fn a_namespace_goes_only_if_we_made_it_and_nothing_else_needs_it() -> Result<()> {
    let world = World::new("spaces", &["a"])?;
    world.member("a").kubectl("create namespace spaces-theirs")?;
    world.lab.hub.kubectl("create namespace spaces-ours")?;
    let kept =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}}";
    for (folder, namespace, settings, object) in [
        ("ours", "ours", "", config_map("v", "1")),
        ("theirs", "theirs", "", config_map("v", "1")),
        ("first", "shared", "", config_map("first", "1")),
        ("second", "shared", "", config_map("second", "1")),
        ("kept", "kept", "", kept.into()),
        ("crd", "crd", "deleteCRDResources: true", crd("spaces.example.com")),
    ] {
        world.repo.write(&format!("{folder}/a.yaml"), &object)?;
        let settings = format!("defaultNamespace: spaces-{namespace}\ndeleteNamespace: true\n{settings}");
        world.repo.write(&format!("{folder}/fleet.yaml"), &settings)?;
    }
    world.settle(world.push(&[])?)?;
    let left = || {
        let exists =
            |name: &&str| !world.member("a").get(&format!("/api/v1/namespaces/spaces-{name}")).unwrap().is_null();
        ["ours", "theirs", "shared", "kept", "crd"].into_iter().filter(exists).collect::<Vec<_>>().join(" ")
    };
    let leaving = ["ours", "theirs", "first", "kept", "crd"];
    world.repo.git(&[&["rm", "-r"], &leaving[..]].concat())?;
    world.push(&[])?;
    leaving.iter().try_for_each(|name| until_null(|| world.deployment("a", &format!("spaces-{name}"))))?;
    assert_eq!(left(), "theirs shared kept");
    assert!(world.member("a").kubectl("get crd sites.spaces.example.com").is_err());
    assert_eq!(world.lab.hub.get("/api/v1/namespaces/spaces-ours")?["status"]["phase"], "Active");

    world.kubectl("delete gitrepo spaces --timeout=60s")?;
    until_null(|| world.deployment("a", "spaces-second"))?;
    assert_eq!(left(), "theirs kept");
    Ok(())
}

#[test]
fn keep_resources_leaves_a_charts_objects_and_no_release() -> Result<()> {
    let world = World::new("keeping", &["a"])?;
    world.settle(world.push_chart("keepResources: true\nhelm: {releaseName: other}", &[&config_map("v", "1")])?)?;
    world.kubectl("delete gitrepo keeping --timeout=60s")?;
    until_null(|| world.deployment("a", "keeping"))?;
    assert_eq!(world.values("v")? + &world.on("a", "get secrets -o name")?, "1");
    Ok(())
}

#[test]
fn a_release_has_one_owner_and_goes_by_its_record_even_past_a_failing_hook() -> Result<()> {
    let world = World::new("recorded", &["a"])?;
    let long = "a-folder-whose-name-is-longer-than-a-helm-release-may-be";
    let hook =
        job("hook", "failing", "").replace("name: hook ", "name: hook, annotations: {helm.sh/hook: pre-delete} ");
    let maps: Vec<String> = (0..12).map(|index| config_map(&format!("v{index}"), "1")).chain([hook]).collect();
    let write = |folder: &str, settings: &str, templates: &str| {
        world.repo.write(&format!("{folder}/Chart.yaml"), CHART)?;
        world.repo.write(&format!("{folder}/fleet.yaml"), &format!("defaultNamespace: recorded\n{settings}"))?;
        world.push(&[(&format!("{folder}/templates/all.yaml"), templates)])
    };
    world.settle(write(long, "", &maps.join("\n---\n"))?)?;
    let name = tidegate_model::base::names::bundle("recorded", long, "");
    let rival = write("rival", &format!("helm: {{releaseName: {name}}}"), &config_map("rival", "1"))?;
    world.until_commit(&rival, "ErrApplied", &format!("belongs to the bundle {name}; set another helm.releaseName"))?;
    world.repo.git(&["rm", "-r", "rival"])?;
    world.push(&[])?;
    until_null(|| world.deployment("a", "recorded-rival"))?;

    for (value, is_cut) in [(2, true), (1, false)] {
        (0..12).try_for_each(|index| {
            world.on("a", &format!(r#"patch configmap v{index} -p {{"data":{{"value":"{value}"}}}}"#)).map(drop)
        })?;
        eventually(|| {
            ensure!((world.deployment("a", &name)?["status"]["incompleteState"] == true) == is_cut);
            Ok(())
        })?;
    }

    world.kubectl("delete gitrepo recorded --timeout=60s")?;
    eventually(|| {
        let cluster = world.get("clusters", "a")?;
        ensure!(message(&cluster, "Warning").contains("--no-hooks"), "{}", message(&cluster, "Warning"));
        Ok(())
    })?;
    world.lab.tidegate(&format!("-n recorded cluster remove-orphan a {name} --no-hooks"))?;
    until_null(|| world.deployment("a", &name))?;
    assert_eq!(world.values("v0")? + &world.helm("a", "list -q")?, "-");
    Ok(())
}

#[test]
fn the_removal_limit_counts_a_relabelling_that_arrives_cluster_by_cluster() -> Result<()> {
    let lab = Lab::start(&["a", "b", "c"])?;
    let mut controller = lab.controller()?;
    let world = World::in_lab(&lab, "gradual", &["a ring=1", "b ring=1", "c ring=1"])?;
    let commit = world.push_bundle("rolloutStrategy: {removalLimit: 2}", &[&config_map("v", "1")])?;
    world.gitrepo("targets: [{clusterSelector: {matchLabels: {ring: '1'}}}]")?;
    world.until_commit(&commit, "Ready", "")?;
    for cluster in ["a", "b"] {
        world.kubectl(&format!("label cluster {cluster} ring-"))?;
        until_null(|| world.deployment(cluster, "gradual"))?;
    }

    // The count outlives a restart and a new revision.
    controller.restart()?;
    world.deploy("rolloutStrategy: {removalLimit: 2}", &[&config_map("v", "2")])?;
    world.kubectl("annotate bundle gradual tidegate.io/removals-approved=true")?;
    world.kubectl("label cluster c ring-")?;
    let bundle = world.until("bundles", "gradual", "Stalled", "more than the removalLimit of 2")?;
    assert_eq!(condition(&bundle, "Stalled")["causes"][0], "HeldRemoval");
    assert_eq!(condition(&bundle, "Warning")["causes"][0], "InvalidApproval");
    assert_eq!(world.values("v")?, "--2");
    world.says("approve gradual", 0, &[]);
    world.until_values("v", "---")
}
