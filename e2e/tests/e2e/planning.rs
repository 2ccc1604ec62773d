//! `tidegate plan`, held against what the clusters then do.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::Value;
use tidegate_model::base::object::{items, text};

use crate::world::*;

const SECRET: &str = "{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {value: WORD}}";

/// Each ConfigMap and Secret of the bundles, by cluster and name.
fn objects(world: &World) -> Result<BTreeMap<(String, String), Value>> {
    let mut all = BTreeMap::new();
    for cluster in world.agents.keys() {
        for plural in ["configmaps", "secrets"] {
            let list = world.live(cluster, &format!("{plural}?labelSelector=tidegate.io/deployment"))?;
            let named = |object: &Value| ((cluster.to_string(), text(object, "/metadata/name").into()), object.clone());
            all.extend(items(&list, "/items").iter().map(named));
        }
    }
    Ok(all)
}

/// Plans the working tree, pushes it, and compares. Gives the plan.
fn plan_and_push(world: &World, files: &[(&str, &str)]) -> Result<Value> {
    files.iter().try_for_each(|(path, content)| world.repo.write(path, content))?;
    let (code, out, errors) = world.cli("plan --base origin/main -o json")?;
    assert!(code != 1, "{errors}");
    let export = world.lab.folder().join("planned.yaml");
    std::fs::write(&export, world.kubectl("get clusters,clustergroups,gitrepos -o yaml")?)?;
    let offline = format!("plan --base HEAD -o json --kubeconfig /dev/null --clusters {}", export.display());
    assert_eq!(world.says(&offline, code, &[]), out);

    let (plan, before): (Value, _) = (serde_json::from_str(&out)?, objects(world)?);
    let commit = world.settle(world.push(&[])?)?;
    world.says(&format!("wait --commit {commit} --timeout 90s"), 0, &[]);
    let (after, mut planned) = (objects(world)?, BTreeSet::new());
    for group in items(&plan, "/groups") {
        for (cluster, object) in items(group, "/clusters").iter().flat_map(|cluster| {
            items(group, "/objects").iter().map(move |object| (cluster.as_str().unwrap_or_default(), object))
        }) {
            let key = (cluster.to_owned(), text(object, "/name").to_owned());
            for field in items(object, "/fields").iter().filter(|_| object["kind"] != "Secret") {
                let pointer = format!("/{}", text(field, "/path").replace('.', "/"));
                let live = [&before, &after].map(|all| all[&key].pointer(&pointer).unwrap_or(&Value::Null));
                assert_eq!(live, [&field["before"], &field["after"]], "{key:?}");
            }
            planned.extend((object["action"] != "keep").then(|| (key, text(object, "/action"))));
        }
    }
    let owner = |object: &Value| object["metadata"]["labels"]["tidegate.io/deployment"].clone();
    let happened = before.keys().chain(after.keys()).filter_map(|key| {
        let action = match (before.get(key), after.get(key)) {
            (None, _) => "create",
            (_, None) => "delete",
            (Some(old), Some(new)) if old["metadata"]["uid"] != new["metadata"]["uid"] => "replace",
            (Some(old), Some(new)) if owner(old) != owner(new) => "move",
            (Some(old), Some(new)) if old["data"] != new["data"] => "update",
            _ => return None,
        };
        Some((key.clone(), action))
    });
    assert_eq!(planned, happened.collect(), "{plan:#}");
    assert_eq!(code == 0, planned.is_empty());
    Ok(plan)
}

#[test]
fn a_change_to_the_rules_alone_is_noted_with_its_new_warnings() -> Result<()> {
    let world = World::new("ruled", &[])?;
    world.push_bundle("colour: blue", &[&config_map("v", "1")])?;
    world.put("Cluster", "dark", "spec: {}")?;
    world.gitrepo(EVERYWHERE)?;
    world.repo.write(
        "fleet.yaml",
        "rolloutStrategy: {maxUnavailable: 1, speed: low}\ndefaultNamespace: ruled\ncolour: blue",
    )?;
    let notes = ["gets another rolloutStrategy", "warning: fleet.yaml:1: the unknown key rolloutStrategy.speed"];
    assert!(!world.says("plan --base HEAD", 0, &notes).contains("colour"));
    Ok(())
}

#[test]
fn the_clusters_change_exactly_as_planned() -> Result<()> {
    let world = World::new("planned", &["a ring=canary", "b ring=rest", "c ring=rest"])?;
    let home = "defaultNamespace: planned\n";
    let both = |one: &str, two: &str| format!("---\n{}\n---\n{}", config_map("one", one), config_map("two", two));
    world.settle(world.push(&[
        ("raw/fleet.yaml", home),
        ("raw/all.yaml", &both("1", "1")),
        ("raw/secret.yaml", &SECRET.replace("WORD", "first-password")),
        ("app/fleet.yaml", &format!("{home}helm: {{values: {{site: none}}}}")),
        ("app/Chart.yaml", CHART),
        ("app/templates/a.yaml", &config_map("site", "{{ .Values.site }}").replace("}}'}}", "}}' } }")),
    ])?)?;
    assert!(items(&plan_and_push(&world, &[("README.md", "Hello")])?, "/groups").is_empty());

    world.repo.write("raw/secret.yaml", &SECRET.replace("WORD", "second-password"))?;
    for format in ["text", "json", "markdown"] {
        let said = world.says(&format!("plan --base HEAD -o {format}"), 2, &["key"]);
        assert!(!["password", "cGFzc3dvcm", "Zmlyc3Q", "c2Vjb25k"].iter().any(|word| said.contains(word)), "{said}");
    }
    let waves = "rolloutStrategy: {partitions: [{name: canary, clusterName: a, gate: {soak: 1s}}, {name: rest, clusterSelector: {}}]}";
    let plan =
        plan_and_push(&world, &[("raw/all.yaml", &both("2", "1")), ("raw/fleet.yaml", &format!("{home}{waves}"))])?;
    assert_eq!(items(&plan, "/groups").len(), 1);
    let steps =
        items(&plan, "/rollouts/0/steps").iter().map(|step| format!("{} {}", text(step, "/kind"), step["clusters"]));
    assert_eq!(steps.collect::<Vec<_>>(), [r#"wave ["a"]"#, "soak []", r#"wave ["b","c"]"#]);

    let by_ring = format!("{home}helm: {{values: {{site: '${{ .ClusterLabels.ring }}'}}}}");
    assert_eq!(items(&plan_and_push(&world, &[("app/fleet.yaml", &by_ring)])?, "/groups").len(), 2);

    let not_c = format!("{home}targetCustomizations: [{{clusterName: c, doNotDeploy: true}}]");
    let (one, two) = (config_map("one", "2"), config_map("two", "1"));
    plan_and_push(&world, &[("raw/all.yaml", &one), ("new/fleet.yaml", home), ("new/a.yaml", &two)])?;
    plan_and_push(&world, &[("new/fleet.yaml", &not_c), ("new/b.yaml", &config_map("three", "1"))])?;

    std::fs::remove_dir_all(world.repo.folder.join("app"))?;
    world.says("plan --base HEAD", 2, &["DELETES", "configmap.v1 planned/site on a, b, c"]);
    world.says("plan --base HEAD -o markdown", 2, &["[!CAUTION]"]);
    plan_and_push(&world, &[]).map(drop)
}

#[test]
fn a_plan_tells_its_doubts_and_its_errors() -> Result<()> {
    let world = World::new("doubted", &["a"])?;
    world.settle(world.push_chart("", &[&config_map("v", "1")])?)?;
    let looked_up = config_map("v", r#"{{ len (lookup "v1" "Secret" "a" "b") }}"#).replace("}}'}}", "}}' } }");
    world.repo.write("templates/all.yaml", &looked_up)?;
    world.repo.write("fleet.yaml", "helm: {valuesFrom: [{secretKeyRef: {name: site}}]}\nschedule: '0 3 1 1 *'")?;
    world.says("plan --base HEAD", 2, &["Uncertain", "lookup", "valuesFrom", "-01-01T03:00"]);
    world.repo.write("fleet.yaml", "helm: [")?;
    world.says("plan --base HEAD", 1, &["fleet.yaml:"]);
    world.says("plan --base nowhere", 1, &["nowhere"]);
    world.says("plan --bass HEAD", 1, &["--base"]);

    world.push_chart("", &[&web("app:1")])?;
    world.repo.write("templates/all.yaml", &web("app:1").replace("app: web", "app: other"))?;
    world.says("plan --base HEAD", 1, &["immutable"]);

    // Someone else's commit is no revert of this branch's.
    let theirs = world.push_chart("", &[&web("app:2")])?;
    world.repo.git(&["reset", "--hard", "HEAD~1"])?;
    world.says(&format!("plan --base {theirs}"), 0, &["lacks commits"]);
    Ok(())
}

#[test]
fn a_plan_misses_no_deletion() -> Result<()> {
    let world = World::new("foreseen", &[])?;
    world.put("Cluster", "a", "spec: {}")?;
    let hook = |image| job("migrate, annotations: {helm.sh/hook: pre-upgrade}", image, "");
    world.push(&[
        ("own/fleet.yaml", "defaultNamespace: own\ndeleteNamespace: true"),
        ("own/a.yaml", &config_map("own", "1")),
        ("raw/fleet.yaml", "helm: {force: true}"),
        ("raw/web.yaml", &web("web")),
        ("raw/local.yaml", &config_map("local", "1")),
        ("raw/moving.yaml", &config_map("moving", "1")),
        ("app/fleet.yaml", ""),
        ("app/Chart.yaml", CHART),
        ("app/templates/a.yaml", &hook("one")),
    ])?;
    world.push(&[("own/fleet.yaml", "helm: [")])?;
    world.repo.git(&["rm", "-r", "own", "raw/moving.yaml"])?;
    world.repo.git(&["rm", "--cached", "raw/local.yaml"])?;
    for (path, content) in [
        (".gitignore", "local.yaml"),
        ("raw/web.yaml", &web("web").replace("app: web", "app: other")),
        ("raw/typo.yaml", &SECRET.replace("stringData", "stringdata")),
        ("new/fleet.yaml", ""),
        ("new/a.yaml", &config_map("moving", "2")),
        ("app/templates/a.yaml", &hook("two")),
    ] {
        world.repo.write(path, content)?;
    }
    let said = world.says("plan --base HEAD", 2, &["moves from", r#"+     data.value: "2""#, r#"image: "two""#]);
    let deleted = said.split("DELETES").nth(1).unwrap_or_default();
    for object in ["own/own on a", "namespace.v1 own on a (with all", "default/local", "default/web on a (an immutable"]
    {
        assert!(deleted.contains(object), "{object}: {said}");
    }
    assert!(!deleted.contains("moving") && !said.contains("WORD"), "{said}");
    world.gitrepo(EVERYWHERE)?;
    world.says("plan --base HEAD new", 2, &["other bundles change too"]);
    world.says("plan --base HEAD nwe", 1, &["nwe"]);
    Ok(())
}
