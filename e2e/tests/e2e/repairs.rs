//! What touches one cluster, or one copied Secret, and starts no rollout.

use anyhow::{Result, ensure};
use serde_json::json;
use tidegate_e2e::eventually;

use crate::world::*;

#[test]
fn one_cluster_applies_its_bundle_again_with_no_rollout() -> Result<()> {
    let world = World::new("reapply", &["a", "b"])?;
    world.deploy("", &[&config_map("v", "1")])?;
    let history = || anyhow::Ok(world.get("bundles", "reapply")?["status"]["rollout"]["revision"].clone());
    let before = history()?;
    for _ in 0..2 {
        for cluster in ["a", "b"] {
            world.on(cluster, r#"patch configmap v -p {"data":{"value":"x"}}"#)?;
        }
        world.says("sync reapply --bundle --cluster a", 0, &[]);
        world.until_values("v", "1x")?;
    }
    assert_eq!(history()?, before);
    world.says("sync reapply --bundle --cluster nowhere", 1, &["nowhere"]);
    world.says("sync reapply --bundle", 2, &["--cluster"]);
    Ok(())
}

#[test]
fn each_cluster_gets_its_own_secret_and_restarts_what_reads_it() -> Result<()> {
    let world = World::new("own-copies", &["a", "b"])?;
    for cluster in ["a", "b"] {
        world.kubectl(&format!("create secret generic db-{cluster} --from-literal=password={cluster}"))?;
    }
    let settings = "downstreamResources: [{kind: Secret, name: db, from: 'db-${ .ClusterName }', restart: true}]";
    world.deploy(settings, &[&web("web:1").replace("env: []", "envFrom: [{secretRef: {name: db}}]")])?;
    let state = |cluster: &str| {
        let password = world.live(cluster, "secrets/db")?["data"]["password"].clone();
        anyhow::Ok(json!([password, world.live(cluster, "deployments/web")?["metadata"]["generation"]]))
    };
    assert_eq!([state("a")?, state("b")?], [json!(["YQ==", 1]), json!(["Yg==", 1])]);
    world.kubectl(r#"patch secret db-a -p {"stringData":{"password":"c"}}"#)?;
    eventually(|| {
        ensure!(state("a")? == json!(["Yw==", 2]));
        Ok(())
    })?;
    assert_eq!(state("b")?, json!(["Yg==", 1]));
    Ok(())
}

#[test]
fn cluster_add_sets_template_values_and_keeps_their_spelling() -> Result<()> {
    let world = World::new("add-values", &["a"])?;
    world.says("cluster add a --value storeId=0010 --value replicas=3", 0, &[]);
    world.says("cluster add a --value open=true", 0, &[]);
    let values = world.get("clusters", "a")?["spec"]["templateValues"].clone();
    assert_eq!(values, json!({"storeId": "0010", "replicas": 3, "open": true}));
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: v}\ndata: {value: {{ toJson .Values | quote }} }";
    let settings = "helm:\n  values:\n    id: ${ .ClusterValues.storeId }\n    replicas: ${ .ClusterValues.replicas }";
    world.settle(world.push_chart(settings, &[template])?)?;
    assert_eq!(world.values("v")?, r#"{"id":"0010","replicas":3}"#);
    Ok(())
}
