//! Reads what people have asked for in a GitRepo's Promotions.

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::Promotion;
use tidegate_model::stages::{self, ALL, StageRule};
use tidegate_model::{Diagnostic, Key};
use tidegate_plan::promotion::Request;
use tidegate_runtime::MaybeParsed;

use crate::hub::Hub;

/// An annotation that a Promotion has in the cache only.
const WRITTEN_AT: &str = "tidegate.io/written-at";

/// Notes when the hub stored the request. A restored hub then stamps it with that time, and not with the present one.
pub fn with_time(object: MaybeParsed<Promotion>) -> Result<Promotion, Diagnostic> {
    let mut promotion = object.parsed()?;
    let stored = promotion.managed_fields().iter().filter_map(|entry| entry.time.as_ref()).map(|time| time.0).max();
    promotion.metadata.annotations = stored.map(|time| [(WRITTEN_AT.into(), time.to_string())].into());
    Ok(promotion)
}

/// The stages that have a Promotion.
pub fn stage_names(rules: &[StageRule]) -> Vec<&str> {
    rules.iter().map(|rule| rule.name.as_str()).chain(rules.is_empty().then_some(ALL)).collect()
}

pub fn read(hub: &Hub, repo: &Key, stages: &[&str]) -> Vec<Request> {
    let request = |stage: &&str| {
        let promotion = hub.caches.promotions.get(&stages::promotion_key(repo, stage))?;
        let written = promotion.annotations().get(WRITTEN_AT).and_then(|time| time.parse().ok());
        let time = written.unwrap_or_else(Timestamp::now);
        Some(Request { stage: (*stage).into(), spec: promotion.spec.clone(), time, is_verified: false })
    };
    stages.iter().filter_map(request).collect()
}
