//! Manifests that other GitOps tools are reported to fail on, or to find drifted for ever.

use anyhow::Result;
use serde_json::{Value, json};

use crate::world::*;

fn manifests(group: &str, is_second: bool) -> Vec<String> {
    let pick = |first: &'static str, second: &'static str| if is_second { second } else { first };
    let service = format!(
        "apiVersion: v1\nkind: Service\nmetadata: {{name: web}}\nspec: {{type: {}, clusterIP: '', ports: [{{port: 80}}]}}",
        pick("NodePort", "ClusterIP")
    );
    let secret =
        format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: login}}\nstringData: {{{}: a}}", pick("old", "new"));
    let role = format!(
        "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {{name: {group}}}\nrules: []
aggregationRule: {{clusterRoleSelectors: [{{matchLabels: {{rbac.authorization.k8s.io/aggregate-to-view: 'true'}} }}]}}"
    );
    let database = format!(
        "apiVersion: apps/v1\nkind: StatefulSet\nmetadata: {{name: db}}\nspec:\n  replicas: 0\n  selector: {{matchLabels: {{a: b}} }}
  template: {{metadata: {{labels: {{a: b}} }}, spec: {{containers: [{{name: a, image: a}}]}} }}
  volumeClaimTemplates: [{{ {} metadata: {{name: data}}, spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}} }} }} }}]",
        pick("", "apiVersion: v1, kind: PersistentVolumeClaim,")
    );
    let exported = "apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: exported}\nstatus: {loadBalancer: {} }";
    let crd = format!(
        "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {{name: topics.{group}.example.com}}
spec:\n  group: {group}.example.com\n  scope: Namespaced\n  preserveUnknownFields: false\n  names: {{kind: Topic, plural: topics}}
  versions: [{{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object, nullable: false}} }} }}]"
    );
    vec![service, secret, role, database, exported.into(), crd]
}

#[test]
fn they_apply_in_place_with_no_drift() -> Result<()> {
    for (name, is_chart) in [("reported-raw", false), ("reported-chart", true)] {
        let mut world = World::new(name, &["a"])?;
        let push = |world: &World, manifests: &[String]| {
            let manifests: Vec<&str> = manifests.iter().map(String::as_str).collect();
            if is_chart { world.push_chart("", &manifests) } else { world.push_bundle("", &manifests) }
        };
        world.settle(push(&world, &manifests(name, false))?)?;
        let uid = world.uid("services/web")?;
        let mut second = manifests(name, true);
        world.settle(push(&world, &second)?)?;
        assert_eq!(
            (world.uid("services/web")?, &world.live("a", "services/web")?["spec"]["ports"][0]["nodePort"]),
            (uid, &Value::Null)
        );
        assert_eq!(world.live("a", "secrets/login")?["data"], json!({"new": "YQ=="}));

        // A new agent compares every object anew.
        world.start_agent("a")?;
        second.push(config_map("v", "1"));
        world.settle(push(&world, &second)?)?;

        second.push(
            "apiVersion: v1\nkind: Service\nmetadata: {name: old}\nspec: {topologyKeys: [a], ports: [{port: 80}]}"
                .into(),
        );
        world.until_commit(&push(&world, &second)?, "ErrApplied", "topologyKeys")?;
    }
    Ok(())
}

#[test]
fn a_chart_may_have_links_and_may_be_a_package_in_the_repository() -> Result<()> {
    let world = World::new("linked-chart", &["a"])?;
    world.repo.write("common/v.yaml", &format!("# Linked\n{}", config_map("v", "1").replace("}}", "} }")))?;
    world.repo.write("app/Chart.yaml", CHART)?;
    world.repo.write("app/.helmignore", "vendor")?;
    world.repo.write("app/templates/NOTES.txt", "Thanks")?;
    std::os::unix::fs::symlink("../../common/v.yaml", world.repo.folder.join("app/templates/v.yaml"))?;
    std::os::unix::fs::symlink("nowhere", world.repo.folder.join("app/vendor"))?;
    world.repo.write("app/fleet.yaml", "defaultNamespace: linked-chart")?;
    let server = tidegate_e2e::ChartRepository::start()?;
    world.repo.write("packed/fleet.yaml", "defaultNamespace: linked-chart\nhelm: {chart: web.tgz}")?;
    let package = server.add(crate::remote_charts::chart("web", "1.0.0")?.path())?;
    std::fs::copy(package, world.repo.folder.join("packed/web.tgz"))?;
    let commit = world.push(&[])?;
    world.gitrepo(&format!("paths: [app, packed], {EVERYWHERE}"))?;
    world.until_commit(&commit, "Ready", "")?;
    assert!(world.values("v")? == "1" && !world.uid("configmaps/web-1.0.0")?.is_empty());
    Ok(())
}
