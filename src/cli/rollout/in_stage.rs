//! Presents a Bundle that has stages as one Bundle for each, so that the commands can treat each as any other.

use std::collections::BTreeSet;

use anyhow::ensure;
use kube::{Api, Client, ResourceExt};
use serde_json::Value;
use tidegate_api::{Assignment, Bundle, HistoryEntry, StageOutcome, outcome};
use tidegate_model::relations::repo_of;
use tidegate_model::{Key, stages};
use tidegate_runtime::{Caches, snapshot};

/// An annotation that such a Bundle has in memory only.
const STAGE: &str = "tidegate.io/stage";

/// The Bundle itself if it has a rollout outside any stage, and then one for each stage and pin.
pub fn each(stored: Bundle) -> Vec<Bundle> {
    let status = stored.status.clone().unwrap_or_default();
    let begun = status.stages.iter().filter(|stage| !stage.rollout.revision.is_empty());
    let mut all: Vec<Bundle> = begun.map(|stage| narrowed(&stored, &stage.name)).collect();
    if all.is_empty() || !status.rollout.revision.is_empty() {
        let mut own = stored;
        // The stored count includes the pins'.
        let of_pins: i64 = status.stages.iter().map(|stage| stage.held_removals.count).sum();
        own.status.iter_mut().for_each(|status| status.held_removals.count -= of_pins);
        all.insert(0, own);
    }
    all
}

fn narrowed(stored: &Bundle, stage: &str) -> Bundle {
    let mut bundle = stored.clone();
    stages::narrow(&mut bundle, stored, stage);
    bundle.annotations_mut().insert(STAGE.into(), stage.into());
    bundle
}

pub fn name(bundle: &Bundle) -> Option<&str> {
    bundle.annotations().get(STAGE).map(String::as_str)
}

/// `other` in the stage of `bundle`.
pub fn like(bundle: &Bundle, other: &Bundle) -> Bundle {
    name(bundle).filter(|_| name(other).is_none()).map_or_else(|| other.clone(), |stage| narrowed(other, stage))
}

/// The Bundle's history. A rollout that was complete counts as halted if its commit then failed the stage's gate.
pub async fn history(client: &Client, bundle: &Bundle) -> kube::Result<Vec<HistoryEntry>> {
    let mut history = bundle.status.as_ref().map(|status| status.rollout.history.clone()).unwrap_or_default();
    let Some((stage, repo)) = name(bundle).zip(repo_of(bundle)) else { return Ok(history) };
    let assignment = Api::<Assignment>::namespaced(client.clone(), &repo.namespace).get_opt(&repo.name).await?;
    let stages = assignment.iter().flat_map(|assignment| &assignment.spec.stages).filter(|it| it.name == stage);
    for judged in stages.flat_map(|stage| &stage.history) {
        let Some(entry) = history.iter_mut().find(|entry| entry.commit == judged.commit) else { continue };
        entry.checks.extend_from_slice(&judged.checks);
        if judged.outcome == StageOutcome::Failed && entry.cause.is_empty() {
            entry.outcome = outcome::HALTED.into();
            entry.cause = format!("its commit failed in the stage: {}", judged.cause);
        }
    }
    Ok(history)
}

pub fn label(bundle: &Bundle) -> String {
    name(bundle).map_or(bundle.name_any(), |stage| format!("{} in {stage}", bundle.name_any()))
}

/// An entry of a command's JSON, with the Bundle's name and any stage.
pub fn item(bundle: &Bundle, mut fields: Value) -> Value {
    fields["name"] = bundle.name_any().into();
    if let Some(stage) = name(bundle) {
        fields["stage"] = stage.into();
    }
    fields
}

pub fn has(caches: &Caches, bundle: &Bundle, cluster: &Key) -> bool {
    let mut all = snapshot::stages::of_bundle(caches, bundle).into_iter().flatten();
    let own = all.find(|stage| stage.clusters.contains(cluster)).filter(|stage| !stage.is_default);
    own.as_ref().map(|stage| stage.name.as_str()) == name(bundle)
}

/// Those of the one stage in which something `waits`. An approval for dev must not reach production.
pub fn only_one(mut bundles: Vec<Bundle>, waits: impl Fn(&Bundle) -> bool) -> anyhow::Result<Vec<Bundle>> {
    let stage = |bundle: &Bundle| name(bundle).map(String::from);
    let waiting: BTreeSet<Option<String>> = bundles.iter().filter(|bundle| waits(bundle)).map(stage).collect();
    let names: Vec<&str> = waiting.iter().map(|name| name.as_deref().unwrap_or(stages::ALL)).collect();
    ensure!(waiting.len() < 2, "something waits in several stages; say which with --stage: {}", names.join(", "));
    let is_one_stage = bundles.iter().map(stage).collect::<BTreeSet<_>>().len() < 2;
    ensure!(
        is_one_stage || !waiting.is_empty(),
        "nothing waits for this approval; a stage waits for `tidegate promote`"
    );
    bundles.retain(|bundle| is_one_stage || waiting.contains(&stage(bundle)));
    Ok(bundles)
}
