//! Which commit runs where.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tidegate_api::{SourceRevision, StageOutcome};
use tidegate_model::Key;
use tidegate_model::source::SourceObject;
use tidegate_plan::promotion::Revisions;
use tidegate_view::Entry;

use super::fleet::EXAMPLES;
use super::intents::{Action, Intent, Kind};
use super::viewer::Viewer;

/// How far one cluster has come with one source.
pub struct Place {
    /// The newest commit that has changed it. If it has all of `wanted`, that one.
    pub runs: String,
    pub wanted: String,
    /// Some bundle has yet to change there.
    pub is_behind: bool,
    pub stage: String,
}

/// `entries` are the cluster's deployments of that source.
pub fn place(source: &SourceObject, revisions: &Revisions, entries: &[&Entry]) -> Place {
    let assigned = entries.iter().map(|entry| &entry.stage_commit).find(|commit| !commit.is_empty());
    let wanted = assigned.or(source.status().map(|status| &status.commit)).cloned().unwrap_or_default();
    let is_behind = entries.iter().any(|entry| !entry.is_current || entry.removing);
    let brought = || entries.iter().map(|entry| &entry.commit).filter(|commit| !commit.is_empty());
    // A commit that has reached only some of its bundles counts only if the cluster has no other.
    let earlier = || brought().filter(|commit| **commit != wanted);
    let newest = || revisions.iter().map(|it| &it.spec.commit).find(|kept| earlier().any(|commit| commit == *kept));
    let runs = if is_behind {
        newest().or(earlier().next()).or(brought().next()).cloned().unwrap_or_default()
    } else {
        wanted.clone()
    };
    Place { runs, wanted, is_behind, stage: entries.first().map(|entry| entry.stage.clone()).unwrap_or_default() }
}

/// None, for someone who may not list them.
pub fn revisions(viewer: &Viewer, source: &SourceObject) -> Revisions {
    let key = source.key();
    if viewer.scope.lists("sourcerevisions", &key.namespace) {
        viewer.caches().revisions_of(&key)
    } else {
        Revisions::default()
    }
}

/// The commits that the hub keeps or that clusters run, newest first.
pub fn of_source(viewer: &Viewer, source: &SourceObject) -> Vec<Value> {
    let caches = viewer.caches();
    let key = source.key();
    let revisions = revisions(viewer, source);
    let bundles = caches.bundles_of(&key).into_iter().filter(|_| viewer.scope.lists("bundles", &key.namespace));
    let rollouts: Vec<_> = bundles.map(|bundle| viewer.shared.view.rollout(&Key::of(&*bundle))).collect();
    let mut by_cluster = BTreeMap::<&str, Vec<&Entry>>::new();
    for (_, entry) in rollouts.iter().flat_map(|rollout| viewer.entries(rollout)) {
        by_cluster.entry(&entry.cluster).or_default().push(entry);
    }
    // For each commit, the clusters that run it, and how many are to get it.
    let mut clusters = BTreeMap::<String, (Vec<&str>, usize)>::new();
    for (cluster, entries) in by_cluster {
        let Place { runs, wanted, is_behind, .. } = place(source, &revisions, &entries);
        clusters.entry(wanted).or_default().1 += usize::from(is_behind);
        clusters.entry(runs).or_default().0.push(cluster);
    }
    clusters.remove("");

    let mut kept: Vec<(&String, Option<&SourceRevision>)> = Vec::new();
    let all =
        revisions.iter().map(|it| (&it.spec.commit, Some(it))).chain(clusters.keys().map(|commit| (commit, None)));
    all.for_each(|(commit, revision)| {
        kept.extend(kept.iter().all(|(other, _)| *other != commit).then_some((commit, revision)))
    });
    let item = |(commit, revision): (&String, Option<&SourceRevision>)| {
        let spec = revision.map(|it| &it.spec);
        let text = |of: fn(&tidegate_api::SourceRevisionSpec) -> &String| spec.map_or("", |spec| of(spec));
        let (running, arriving) = clusters.get(commit).cloned().unwrap_or_default();
        let (stages, intents) = in_stages(viewer, source, &revisions, commit);
        json!({
            "commit": commit, "version": text(|it| &it.version), "subject": text(|it| &it.subject), "author": text(|it| &it.author),
            "readAt": text(|it| &it.read_at), "hotfix": spec.is_some_and(|it| it.hotfix),
            "error": revision.and_then(SourceRevision::unverified).unwrap_or(text(|it| &it.error)),
            "clusterCount": running.len(), "clusters": running[..running.len().min(EXAMPLES)], "arriving": arriving,
            "stages": stages, "intents": if viewer.shared.allows_actions { intents } else { Vec::new() },
        })
    };
    kept.into_iter().map(item).collect()
}

/// What became of a commit in each stage, and the rollbacks that lead to it.
fn in_stages(viewer: &Viewer, source: &SourceObject, revisions: &Revisions, commit: &str) -> (Vec<Value>, Vec<Intent>) {
    let key = source.key();
    let Some(assignment) =
        viewer.caches().assignments.get(&key).filter(|_| viewer.scope.lists("assignments", &key.namespace))
    else {
        return Default::default();
    };
    let back = |stage: &str| Intent { commit: commit.into(), ..Intent::of_stage(Action::Rollback, source, stage) };
    let mut stages = Vec::new();
    let mut intents = Vec::new();
    for stage in assignment.spec.stages.iter().filter(|_| !source.stages().is_empty()) {
        let Some(index) = stage.history.iter().position(|entry| entry.commit == commit) else { continue };
        let entry = &stage.history[index];
        stages.push(json!({"name": stage.name, "outcome": entry.outcome, "cause": entry.cause, "current": index == 0}));
        intents.extend((index > 0 && entry.outcome == StageOutcome::Passed).then(|| back(&stage.name)));
    }
    let is_whole = revisions.iter().any(|it| it.spec.commit == commit && it.spec.error.is_empty() && !it.spec.hotfix);
    let is_head = revisions.head().is_some_and(|head| head.spec.commit == commit);
    intents.extend(
        (source.stages().is_empty() && is_whole && !is_head).then(|| back("")).filter(|it| it.revision != commit),
    );
    (stages, intents)
}

pub fn all(viewer: &Viewer) -> Value {
    let caches = viewer.caches();
    let gitrepos = viewer.list(&caches.gitrepos).into_iter().map(SourceObject::GitRepo);
    let sources = gitrepos.chain(viewer.list(&caches.helmops).into_iter().map(SourceObject::HelmOp));
    let item = |source: SourceObject| {
        let Key { namespace, name } = source.source().key().clone();
        let stages: Vec<&String> = source.stages().iter().map(|stage| &stage.matcher.name).collect();
        json!({"kind": Kind::of(&source), "namespace": namespace, "name": name, "stageNames": stages, "commits": of_source(viewer, &source)})
    };
    json!({"items": Vec::from_iter(sources.map(item))})
}
