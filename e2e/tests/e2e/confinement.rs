//! A chart of a tenant that is confined to namespaces reaches nothing outside them, even with the agent's own rights.

use anyhow::{Result, ensure};
use tidegate_e2e::eventually;

use crate::world::*;

const OUTSIDE: &str = "is outside the namespaces";

/// Gives the member the namespaces `NAME`, `NAME-shared` and `NAME-other`, each with a ConfigMap `given`.
fn world_with_namespaces(name: &'static str) -> Result<World<'static>> {
    let world = World::new(name, &["a"])?;
    for suffix in ["", "-shared", "-other"] {
        let member = world.member("a");
        member.kubectl(&format!("create namespace {name}{suffix}"))?;
        member.kubectl(&format!(
            "-n {name}{suffix} create configmap given --from-literal=value=in{suffix} --from-literal=values.yaml={{}}"
        ))?;
    }
    world.gitrepo(&format!("{EVERYWHERE}, targetNamespace: {name}"))?;
    Ok(world)
}

fn looking_in(namespace: &str) -> String {
    config_map("v", &format!(r#"{{{{ (lookup "v1" "ConfigMap" "{namespace}" "given").data.value }}}}"#))
}

fn values_from(namespace: &str) -> String {
    format!("helm: {{valuesFrom: [{{configMapKeyRef: {{name: given, namespace: {namespace}}}}}]}}")
}

fn restrict(world: &World, fields: &str, option: &str) -> Result<()> {
    world.put("GitRepoRestriction", "rules", fields)?;
    eventually(|| {
        ensure!(!world.deployment("a", world.name)?["spec"]["options"][option].is_null());
        Ok(())
    })
}

#[test]
fn a_list_of_namespaces_holds_for_lookup_values_and_crds() -> Result<()> {
    let world = world_with_namespaces("fenced")?;
    let definition = |group: &str| {
        world.member("a").get(&format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/sites.{group}"))
    };
    world.repo.write("crds/site.yaml", &crd("fenced.example.com"))?;
    world.settle(world.push_chart(&values_from("fenced-shared"), &[&looking_in("fenced-other")])?)?;
    assert_eq!(world.value("a", "v")?, "in-other");
    let before = (world.deployment("a", "fenced")?["spec"]["deploymentID"].clone(), world.helm("a", "list")?);
    restrict(&world, "allowedTargetNamespaces: [fenced, fenced-shared]", "allowedTargetNamespaces")?;
    world.until("bundles", "fenced", "Ready", "")?;
    assert_eq!((world.deployment("a", "fenced")?["spec"]["deploymentID"].clone(), world.helm("a", "list")?), before);

    for template in [
        looking_in("fenced-other") + "\n# changed",
        config_map("v", r#"{{ len (lookup "v1" "ConfigMap" "" "").items }}"#),
        config_map("v", r#"{{ len (lookup "v1" "Namespace" "" "").items }}"#),
    ] {
        world.until_commit(&world.push_chart("", &[&template])?, "ErrApplied", OUTSIDE)?;
    }
    let commit = world.push_chart(&values_from("fenced-other"), &[&config_map("v", "2")])?;
    world.until_commit(&commit, "ErrApplied", "\"fenced-other\" is not allowed")?;
    assert_eq!(world.value("a", "v")?, "in-other");

    // Helm's hooks and waits work within the namespaces, and a CRD that is there is neither changed nor deleted.
    let installed = definition("fenced.example.com")?["spec"].clone();
    let changed = crd("fenced.example.com").replace("plural: sites", "plural: sites, shortNames: [fst]");
    world.repo.write("crds/site.yaml", &changed)?;
    let hook = job("hook", "done", "").replace("name: hook", "name: hook, annotations: {helm.sh/hook: pre-upgrade}");
    let settings =
        values_from("fenced-shared").replace("helm: {", "deleteCRDResources: true\nhelm: {timeoutSeconds: 60, ");
    world.settle(world.push_chart(&settings, &[&looking_in("fenced-shared"), &hook, &web("web:1")])?)?;
    assert_eq!(world.value("a", "v")?, "in-shared");
    assert_eq!(definition("fenced.example.com")?["spec"], installed);

    let commit = world.push(&[("crds/more.yaml", &crd("more.fenced.example.com"))])?;
    world.until_commit(&commit, "ErrApplied", "crds/")?;
    assert!(definition("more.fenced.example.com")?.is_null());
    world.kubectl("delete gitrepo fenced --timeout=60s")?;
    until_null(|| world.deployment("a", "fenced"))?;
    assert_eq!(world.value("a", "v")?, "-");
    assert_eq!(definition("fenced.example.com")?["spec"], installed);
    Ok(())
}

#[test]
fn a_selector_of_namespaces_holds_for_lookup_and_values() -> Result<()> {
    let world = world_with_namespaces("picked")?;
    world.member("a").kubectl("label namespace picked picked-shared team=picked")?;
    world.settle(world.push_chart("", &[&config_map("v", "1")])?)?;
    let option = "allowedTargetNamespaceSelector";
    restrict(&world, &format!("{option}: {{matchLabels: {{team: picked}}}}"), option)?;

    world.until_commit(&world.push_chart("", &[&looking_in("picked-other")])?, "ErrApplied", OUTSIDE)?;
    let commit = world.push_chart(&values_from("picked-other"), &[&config_map("v", "2")])?;
    world.until_commit(&commit, "ErrApplied", &format!("picked-other/given {OUTSIDE}"))?;
    assert_eq!(world.value("a", "v")?, "1");
    world.settle(world.push_chart(&values_from("picked-shared"), &[&looking_in("picked-shared")])?)?;
    assert_eq!(world.value("a", "v")?, "in-shared");
    Ok(())
}
