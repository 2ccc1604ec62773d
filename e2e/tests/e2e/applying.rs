//! How the agent writes objects.

use anyhow::Result;
use serde_json::json;

use crate::world::*;

#[test]
fn a_bundle_holds_a_crd_its_objects_and_every_built_in_workload() -> Result<()> {
    let world = World::new("ordered", &["a"])?;
    let site = "{apiVersion: ordered.example.com/v1, kind: Site, metadata: {name: home, namespace: ordered-too}, spec: {size: 1}}";
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: ordered-too}}";
    let role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: 'ordered: who?'}}";
    let job = "{apiVersion: batch/v1, kind: Job, metadata: {name: once},
                spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}";
    let set = web("db:1").replace("kind: Deployment", "kind: StatefulSet").replace("web", "db");
    let daemons =
        web("log:1").replace("kind: Deployment", "kind: DaemonSet").replace("replicas: 2,", "").replace("web", "log");
    let commit = world.deploy("", &[site, job, &set, &daemons, role, namespace, &crd("ordered.example.com")])?;
    let member = world.member("a");
    assert_eq!(
        member.get("/apis/ordered.example.com/v1/namespaces/ordered-too/sites/home")?["spec"],
        json!({"size": 1})
    );
    assert_eq!(member.get("/apis/batch/v1/namespaces/ordered/jobs/once")?["status"]["succeeded"], 1);

    member.kubectl(r#"-n ordered-too patch sites.ordered.example.com home --type=merge -p {"spec":{"size":2}}"#)?;
    world.until_commit(
        &commit,
        "Modified",
        r#"site.ordered.example.com ordered-too/home modified {"spec":{"size":1}}"#,
    )?;

    world.kubectl("delete gitrepo ordered --timeout=60s")?;
    until_null(|| world.deployment("a", "ordered"))?;
    assert_eq!(member.get("/api/v1/namespaces/ordered-too")?["status"]["phase"], "Active");
    assert!(member.get("/apis/ordered.example.com/v1/namespaces/ordered-too/sites/home")?.is_null());
    assert!(member.get("/apis/rbac.authorization.k8s.io/v1/clusterroles/ordered:%20who%3F")?.is_null());
    assert!(
        !member.get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/sites.ordered.example.com")?.is_null()
    );
    Ok(())
}

#[test]
fn an_invalid_object_stops_the_revision_before_anything_changes() -> Result<()> {
    let world = World::new("invalid", &["a"])?;
    world.deploy("", &[&config_map("v", "1")])?;
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {pin: 47114711}}";
    for (bad, words) in [
        (
            web("web:1").replace("replicas", "replica").as_str(),
            "deployment.apps invalid/web: .spec.replica: field not declared",
        ),
        ("{apiVersion: nowhere.example.com/v1, kind: Site, metadata: {name: s}}", "this cluster has no kind Site"),
        (secret, "secret.v1 invalid/s: data.pin must be text"),
    ] {
        let commit = world.push_bundle("", &[&config_map("v", "2"), bad])?;
        let repo = world.until_commit(&commit, "ErrApplied", words)?;
        assert_eq!(world.values("v")?, "1");
        assert!(!repo["status"].to_string().contains("47114711"));
    }
    Ok(())
}

#[test]
fn a_failed_apply_is_retried_and_a_revert_undoes_its_first_half() -> Result<()> {
    let world = World::new("retried", &["a"])?;
    world.deploy("", &[&config_map("v", "1")])?;
    let elsewhere =
        "{apiVersion: v1, kind: Service, metadata: {name: s, namespace: retried-later}, spec: {ports: [{port: 80}]}}";
    let half = [config_map("v", "2"), config_map("new", "2")];
    let commit = world.push_bundle("", &[&half[0], &half[1], elsewhere])?;
    world.until_commit(&commit, "ErrApplied", "\"retried-later\" not found")?;
    assert_eq!(world.values("v")?, "2");

    world.deploy("", &[&config_map("v", "1")])?;
    assert_eq!(world.values("v")? + &world.values("new")?, "1-");

    let commit = world.push_bundle("", &[elsewhere])?;
    world.until_commit(&commit, "ErrApplied", "not found")?;
    world.member("a").kubectl("create namespace retried-later")?;
    world.until_commit(&commit, "Ready", "").map(drop)
}

#[test]
fn bundles_can_share_a_namespace_manifest() -> Result<()> {
    let world = World::new("sharing", &["a"])?;
    let namespace =
        |label| format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: sharing, labels: {{{label}: x}}}}}}");
    world.push(&[("other/fleet.yaml", ""), ("other/a.yaml", &namespace("other"))])?;
    let commit = world.deploy("", &[&namespace("first")])?;
    assert_eq!(world.member("a").get("/api/v1/namespaces/sharing")?["metadata"]["labels"]["other"], "x");
    world.member("a").kubectl("label namespace sharing first-")?;
    world.until_commit(&commit, "Modified", r#"Modified(1) [Bundle sharing]; namespace.v1 sharing modified"#).map(drop)
}

#[test]
fn an_object_has_one_owner() -> Result<()> {
    let world = World::new("owners", &["a"])?;
    world.member("a").kubectl("create namespace owners")?;
    world.member("a").kubectl("-n owners create configmap v --from-literal=value=0")?;
    let commit = world.push_bundle("", &[&config_map("v", "1")])?;
    world.gitrepo(EVERYWHERE)?;
    world.until_commit(&commit, "ErrApplied", "takeOwnership")?;
    assert_eq!(world.values("v")?, "0");
    world.deploy("helm: {takeOwnership: true}", &[&config_map("v", "1")])?;

    world.push(&[
        ("rival/fleet.yaml", "namespace: owners\nhelm: {takeOwnership: true}"),
        ("rival/a.yaml", &config_map("v", "2")),
    ])?;
    world.until("bundles", "owners-rival", "ErrApplied", "belongs to the bundle owners;")?;
    world.repo.git(&["rm", "-r", "rival"])?;
    world.push(&[])?;
    until_null(|| world.deployment("a", "owners-rival"))?;
    assert_eq!(world.values("v")?, "1");
    Ok(())
}

#[test]
fn a_misspelt_field_is_named_and_never_has_its_object_replaced() -> Result<()> {
    let world = World::new("misspelt", &["a"])?;
    let (force, good) = ("helm: {force: true}", job("once", "one", ""));
    world.deploy(force, &[&good])?;
    let first = world.uid("jobs/once")?;
    // Each has its own typing error, so that no report of the one before can pass for its own.
    for (settings, image, field) in
        [("", "one", "paralelism"), (force, "one", "parallellism"), (force, "two", "paralel")]
    {
        let commit = world.push_bundle(settings, &[&job("once", image, &format!("{field}: 1"))])?;
        world.until_commit(&commit, "ErrApplied", &format!(".spec.{field}: field not declared"))?;
        assert_eq!(world.uid("jobs/once")?, first);
    }
    world.repo.git(&["rm", "objects.yaml"])?;
    let commit = world.push_chart(force, &[&job("once", "two", "parallel: 1")])?;
    world.until_commit(&commit, "ErrApplied", ".spec.parallel: field not declared")?;
    assert_eq!(world.uid("jobs/once")?, first);
    Ok(())
}
