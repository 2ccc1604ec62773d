//! A ClusterGroup's `maxDisrupted` holds across bundles and repositories.

use anyhow::Result;
use tidegate_api::labels;

use crate::slips::{json_of, until_reason};
use crate::stages::{release, until_both};
use crate::world::*;

#[test]
fn a_cluster_waits_while_its_partner_is_down() -> Result<()> {
    let world = World::new("pair", &["a", "b"])?;
    world.put("ClusterGroup", "pair", "spec: {selector: {}, maxDisrupted: 50%}")?;
    world.settle(release(&world, "1")?)?;
    let by_hand = |image: &str| {
        let resources = serde_json::json!([{"name": "web.yaml", "content": format!("---\n{}", web(image))}]);
        world.put("Bundle", "web", &format!("spec: {{defaultNamespace: pair, {EVERYWHERE}, resources: {resources}}}"))
    };
    by_hand("missing")?;
    until_reason(&world, "web", "Budget")?;
    assert!(world.live("b", "deployments/web")?.is_null());

    release(&world, "2")?;
    until_both(&world, "21")?;
    until_reason(&world, "pair-one", "Budget")?;
    assert_eq!(json_of(&world, "why pair-one b")?["hold"], "Budget");
    world.says("approve pair-two --now", 0, &[]);
    world.says("approve pair-one --now --cluster b", 0, &[]);
    world.until_values("one", "22")?;

    by_hand("app:1")?;
    until_both(&world, "22")?;
    world.until("bundles", "web", "Ready", "").map(drop)
}

#[test]
fn a_budget_that_cannot_be_kept_holds_every_change() -> Result<()> {
    let world = World::new("unkept", &["a"])?;
    world.settle(release(&world, "1")?)?;
    world.put("ClusterGroup", "pair", "spec: {selector: {}, maxDisrupted: one}")?;
    world.until("clustergroups", "pair", "Stalled", "spec.maxDisrupted")?;
    release(&world, "2")?;
    until_reason(&world, "unkept-one", "Budget")?;
    assert_eq!(world.values("one")?, "1");
    world.put("ClusterGroup", "pair", "spec: {selector: {}, maxDisrupted: 1}")?;
    until_both(&world, "2")?;

    let _shard = world.lab.controller_with(&["--shard", "unkept"], &[])?;
    let resources = serde_json::json!([{"name": "a.yaml", "content": config_map("other", "1")}]);
    let metadata = format!("{{name: other, namespace: unkept, labels: {{{}: unkept}}}}", labels::SHARD);
    let spec = format!("{{defaultNamespace: unkept, {EVERYWHERE}, resources: {resources}}}");
    world.lab.hub.apply(&format!(
        "---\n{{apiVersion: fleet.cattle.io/v1alpha1, kind: Bundle, metadata: {metadata}, spec: {spec}}}"
    ))?;
    until_reason(&world, "other", "Budget")?;
    world.until("clustergroups", "pair", "Stalled", "shards")?;
    assert_eq!(world.values("other")?, "-");
    Ok(())
}
