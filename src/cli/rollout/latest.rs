//! Finds the change that `rollback` and `retry` mean when they are given no revision.

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{Bundle, HistoryEntry, RolloutStatus, outcome};
use tidegate_model::source::{SourceObject, commit_of, is_behind};
use tidegate_model::status::conditions::{self, SYNCED};

use super::decide::Change;

fn rollouts(bundles: &[Bundle]) -> impl Iterator<Item = &RolloutStatus> {
    bundles.iter().filter_map(|bundle| Some(&bundle.status.as_ref()?.rollout))
}

fn started_at(entry: &HistoryEntry) -> Option<Timestamp> {
    entry.started_at.parse().ok()
}

/// The commit of the rollout that started last. Of a GitRepo, only what that brought is rolled back or tried again.
pub fn commit(bundles: &[Bundle]) -> String {
    let latest = rollouts(bundles).filter_map(RolloutStatus::current).max_by_key(|entry| started_at(entry));
    latest.map(|entry| entry.commit.clone()).unwrap_or_default()
}

/// The change that came last. One from Clusters counts only once the rollouts of the latest commit are over.
pub fn change(bundles: &[Bundle]) -> Change {
    let commit = commit(bundles);
    let of_commit = || rollouts(bundles).filter(|it| it.current().is_some_and(|entry| entry.commit == commit));
    let is_under_way = of_commit().any(|rollout| !rollout.complete && !rollout.rolled_back);
    let commit_time = of_commit().filter_map(|rollout| started_at(rollout.current()?)).max();
    let newest =
        rollouts(bundles).filter_map(|it| it.history.iter().find(|entry| entry.outcome != outcome::SUPERSEDED));
    let own: Vec<_> = newest.filter(|entry| !entry.clusters.is_empty() && started_at(entry) >= commit_time).collect();
    let Some(latest) = own.iter().max_by_key(|entry| started_at(entry)).filter(|_| !is_under_way) else {
        return Change::Commit(commit);
    };
    let same = own.iter().filter(|entry| entry.clusters.iter().any(|cluster| latest.clusters.contains(cluster)));
    Change::OfClusters(same.map(|entry| entry.revision.clone()).collect())
}

/// The source's newest commit, if an error has kept it from every cluster. A rollback would then undo a good commit.
pub fn undeployed_commit(bundles: &[Bundle], repo: Option<&SourceObject>) -> Option<String> {
    let read = repo.and_then(SourceObject::status);
    let has_unread_folder =
        read.and_then(|it| conditions::find(&it.conditions, SYNCED)).is_some_and(|it| !it.is_true());
    let newest = read.map_or(commit_of(bundles.first()?), |status| &status.commit);
    let is_broken = |bundle: &Bundle| {
        let unrendered = bundle.status.as_ref().map(|status| status.unrendered.clone()).unwrap_or_default();
        if newest.is_empty() {
            return unrendered.all_but && unrendered.clusters.is_empty();
        }
        let is_whole_source = bundles.len() > 1;
        let is_unread = has_unread_folder && (is_whole_source || is_behind(bundle));
        // An error that was there before the newest commit has kept nothing of it back.
        let is_hidden = bundle.status.iter().any(|status| status.rollout.has_hidden_inputs);
        is_unread
            || (unrendered.all_but && unrendered.clusters.is_empty())
            || (is_hidden && unrendered != Default::default())
    };
    let has_started =
        !newest.is_empty() && rollouts(bundles).filter_map(RolloutStatus::current).any(|it| it.commit == newest);
    let has_halted = rollouts(bundles).any(|rollout| !rollout.halted.is_empty());
    let broken = bundles.iter().find(|bundle| is_broken(bundle)).filter(|_| !has_started && !has_halted)?;
    Some(if newest.is_empty() {
        format!("the latest change to {}", broken.name_any())
    } else {
        format!("the commit {newest:.12}")
    })
}
