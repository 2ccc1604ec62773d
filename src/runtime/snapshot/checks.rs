//! Adds to a Bundle's snapshot what its gates' checks need.

use std::sync::Arc;

use tidegate_model::Key;
use tidegate_plan::bundle::BundleSnapshot;
use tidegate_plan::promotion::Stage;

use super::targets::template_context;
use crate::caches::Caches;

pub fn read(caches: &Caches, snapshot: &mut BundleSnapshot, stage: Option<&Stage>) {
    let checking = stage.and_then(Stage::commit).filter(|commit| commit.context.checking.is_some());
    let has_checks = [&snapshot.gate_rules().unwrap_or_default(), &snapshot.resolved.strategy.rules]
        .into_iter()
        .flat_map(|rules| &rules.partitions)
        .flat_map(|partition| &partition.gate)
        .any(|gate| !gate.checks.is_empty());
    if checking.is_none() && !has_checks {
        return;
    }
    let own = &snapshot.key;
    for cluster in &mut snapshot.clusters {
        cluster.template_context = caches.clusters.get(&cluster.key).map(|it| Arc::new(template_context(&it)));
        let runs_there = |name: &&String| {
            caches.deployments.get(&Key::new(&cluster.namespace, name)).is_some_and(|deployment| {
                let is_staying = !deployment.spec.remove && deployment.spec.removal_staged_at.is_empty();
                is_staying
                    && !deployment.spec.deployment_id.is_empty()
                    && deployment.bundle() == Some(Key::new(&own.namespace, name))
            })
        };
        let first = checking.and_then(|commit| commit.bundles.keys().find(runs_there));
        cluster.carries_stage_checks = first == Some(&own.name);
    }
}
