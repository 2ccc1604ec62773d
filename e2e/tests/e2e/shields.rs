//! Helm deletes nothing that leaves a chart, and what kept it from that is gone afterwards.

use anyhow::{Result, ensure};
use tidegate_e2e::eventually;

use crate::moves::folder;
use crate::world::*;

/// A ConfigMap's name, and the rest of its metadata.
fn kept(name: &str) -> String {
    format!("{name}, annotations: {{helm.sh/resource-policy: keep}} ")
}

fn is_kept(world: &World, name: &str) -> bool {
    let live = world.live("a", &format!("configmaps/{name}")).unwrap();
    live["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
}

/// Pushes the chart `one` with a hook that ends when the test says so. Helm deletes only after that.
fn start_slow_upgrade(world: &World) -> Result<()> {
    let hook = job("slow", "app", "suspend: true");
    let hook = hook.replace("name: slow", "name: slow, annotations: {helm.sh/hook: pre-upgrade}");
    world.push(&[("one/templates/hook.yaml", &format!("---\n{hook}"))])?;
    eventually(|| world.on("a", "get job slow")).map(drop)
}

fn taken_while_helm_upgrades(name: &'static str, by_chart: bool) -> Result<()> {
    let world = World::new(name, &["a"])?;
    // With `atomic`, a chart shields what it takes too.
    let settings = if by_chart { "helm: {atomic: true}" } else { "" };
    folder(&world, "one", "", true, &["a", "x", &kept("loses"), "gains", &kept("left")])?;
    folder(&world, "two", settings, by_chart, &["b"])?;
    world.settle(world.push(&[])?)?;
    let names = ["x", "loses", "gains", "left"];
    let uids = || names.map(|name| world.uid(&format!("configmaps/{name}")).unwrap());
    let before = uids();

    let taken = ["b", "x", "loses", &kept("gains")];
    folder(&world, "one", "", true, &["a"])?;
    folder(&world, "two", &format!("{settings}\npaused: true"), by_chart, &taken)?;
    start_slow_upgrade(&world)?;
    folder(&world, "two", settings, by_chart, &taken)?;
    let commit = world.push(&[])?;
    world.until_values("x", "two")?;
    world.until("bundles", &format!("{name}-two"), "Ready", "")?;
    assert_eq!(names.map(|name| is_kept(&world, name)), [true; 4]);

    world.on("a", r#"patch job slow --type=merge -p {"spec":{"suspend":false}}"#)?;
    world.settle(commit)?;
    assert_eq!(uids(), before);
    assert_eq!(names.map(|name| is_kept(&world, name)), [false, false, true, true]);
    Ok(())
}

#[test]
fn a_raw_bundle_takes_objects_while_helm_upgrades_their_giver() -> Result<()> {
    taken_while_helm_upgrades("shield-raw", false)
}

#[test]
fn a_chart_takes_objects_while_helm_upgrades_their_giver() -> Result<()> {
    taken_while_helm_upgrades("shield-chart", true)
}

#[test]
fn an_upgrade_that_is_cut_short_leaves_no_shield() -> Result<()> {
    let world = World::new("shield-cut", &["a"])?;
    folder(&world, "one", "", true, &["a", "x", &kept("z")])?;
    world.settle(world.push(&[])?)?;
    folder(&world, "one", "", true, &["a"])?;
    start_slow_upgrade(&world)?;
    folder(&world, "one", "", true, &["a", "x", "z"])?;
    world.settle(world.push(&[("one/templates/hook.yaml", "")])?)?;
    assert_eq!(world.values("x")? + &world.values("z")?, "oneone");
    assert!(!is_kept(&world, "x") && !is_kept(&world, "z"));
    Ok(())
}

#[test]
fn a_rollback_spares_what_an_interrupted_upgrade_has_adopted() -> Result<()> {
    let world = World::new("shield-undone", &["a"])?;
    let settings = "helm: {atomic: true, takeOwnership: true}";
    folder(&world, "one", settings, true, &["a"])?;
    world.settle(world.push(&[])?)?;
    world.on("a", "create configmap theirs")?;
    let before = world.uid("configmaps/theirs")?;
    folder(&world, "one", settings, true, &["a", "theirs"])?;
    start_slow_upgrade(&world)?;
    let failing = web("web:1").replace("replicas: 2", "replicas: -1");
    let commit = world.push(&[("one/templates/hook.yaml", &format!("---\n{failing}"))])?;
    world.until_commit(&commit, "ErrApplied", "rolled back")?;
    assert_eq!(world.uid("configmaps/theirs")?, before);
    Ok(())
}

#[test]
fn odd_managed_fields_change_nothing_about_what_is_pruned() -> Result<()> {
    let world = World::new("shield-odd", &["a"])?;
    let (member, crd) = (world.member("a"), crd("shield.example.com"));
    let old = "{name: v1beta1, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}";
    member.apply(&format!("---\n{}", crd.replace("versions: [", &format!("versions: [{old}, "))))?;
    eventually(|| member.kubectl("get sites.v1beta1.shield.example.com"))?;
    let (a, site) = (config_map("a", "1"), "{apiVersion: shield.example.com/v1, kind: Site, metadata: {name: s} }");
    world.settle(world.push_chart("", &[&format!("---\n{a}"), &config_map("x", "1"), site])?)?;

    // Nobody holds this annotation, as if a webhook had added it.
    world.on("a", "annotate configmap x helm.sh/resource-policy=keep")?;
    let mut entries = world.live("a", "configmaps/x")?["metadata"]["managedFields"].take();
    entries.as_array_mut().unwrap().retain(|entry| entry["manager"] == "helm");
    world.on("a", &format!(r#"patch configmap x --type=merge -p {{"metadata":{{"managedFields":{entries}}}}}"#))?;
    // This object was written in a version that then goes, so the server refuses every apply to it.
    world.on("a", "label sites.v1beta1.shield.example.com s old=true")?;
    member.apply(&format!("---\n{crd}"))?;
    eventually(|| {
        let tried = member.apply(&format!("---\n{}", site.replace("name: s", "name: s, namespace: shield-odd")));
        ensure!(tried.is_err_and(|error| error.to_string().contains("invalid group/version")), "it is still taken");
        Ok(())
    })?;

    world.settle(world.push_chart("", &[&format!("---\n{a}")])?)?;
    assert!(is_kept(&world, "x"));
    assert_eq!(world.on("a", "get sites.v1.shield.example.com -o name")?, "");
    Ok(())
}

#[test]
fn an_upgrade_stops_if_helm_could_delete_what_cannot_be_protected() -> Result<()> {
    let world = World::new("unpatchable", &["a"])?;
    let allow_on_config_maps = |verbs: &str| {
        world.member("a").apply(&format!(
            "---\n{{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {{name: edit, namespace: unpatchable}},
              rules: [{{apiGroups: [''], resources: [secrets, serviceaccounts], verbs: ['*']}},
                      {{apiGroups: [''], resources: [configmaps], verbs: [{verbs}]}}]}}"
        ))
    };
    world.member("a").kubectl("create namespace unpatchable")?;
    world.member("a").kubectl("-n unpatchable-agent create serviceaccount tenant")?;
    world.on("a", "create rolebinding edit --role=edit --serviceaccount=unpatchable-agent:tenant")?;
    allow_on_config_maps("'*'")?;
    folder(&world, "one", "serviceAccount: tenant", true, &["x"])?;
    folder(&world, "two", "", false, &["b"])?;
    let account = "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: stays} }";
    world.settle(world.push(&[("one/templates/account.yaml", account)])?)?;
    let before = world.uid("configmaps/x")?;

    allow_on_config_maps("get, list, watch, create, update, delete")?;
    eventually(|| {
        let can_patch =
            world.on("a", "auth can-i patch configmaps --as=system:serviceaccount:unpatchable-agent:tenant");
        ensure!(can_patch.is_err(), "the account may still patch");
        Ok(())
    })?;
    folder(&world, "one", "serviceAccount: tenant", true, &[])?;
    folder(&world, "two", "paused: true", false, &["b", "x"])?;
    world.push(&[])?;
    world.until("bundles", "unpatchable-one", "ErrApplied", "cannot patch resource \"configmaps\"")?;
    assert_eq!(world.uid("configmaps/x")?, before);

    allow_on_config_maps("'*'")?;
    folder(&world, "two", "", false, &["b", "x"])?;
    world.settle(world.push(&[])?)?;
    assert_eq!(world.uid("configmaps/x")?, before);
    Ok(())
}
