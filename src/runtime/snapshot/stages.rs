//! Reads the caches into a GitRepo's stages, and into the input of the promotion planner.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use kube::ResourceExt;
use tidegate_api::{Bundle, GitRepo, labels, outcome};
use tidegate_model::Key;
use tidegate_model::relations::{is_deleted, repo_of};
use tidegate_model::source::SourceObject;
use tidegate_model::stages::{self, ALL, StageRule};
use tidegate_model::targeting::ClusterFacts;
use tidegate_plan::bundle::{StageContext, Version};
use tidegate_plan::promotion::{Layout, Progress, PromotionState, Runs, Stage};

use crate::caches::{Caches, LayoutInputs};

/// `None` if every cluster follows the GitRepo's branch.
pub fn layout(caches: &Caches, repo: &SourceObject) -> Option<Arc<Layout>> {
    let key = repo.key();
    let assignment = caches.assignments.get(&key);
    if repo.stages().is_empty()
        && assignment.as_ref().is_none_or(|it| it.spec.stages.is_empty() && it.spec.pins.is_empty())
    {
        caches.layouts.lock().remove(&key);
        return None;
    }
    let revisions = caches.revisions_of(&key);
    let inputs = LayoutInputs {
        epoch: caches.fleet_epoch.load(Ordering::SeqCst),
        repo: Version::of_meta(repo.meta()),
        assignment: assignment.as_deref().and_then(ResourceExt::resource_version),
        revisions: revisions.iter().map(ResourceExt::name_any).collect(),
    };
    if let Some((_, known)) = caches.layouts.lock().get(&key).filter(|(known, _)| *known == inputs) {
        return Some(known.clone());
    }
    let layout = Layout::new(repo, assignment.as_ref().map(|it| &it.spec), &revisions, || all_clusters(caches));
    let layout = Arc::new(layout?);
    caches.layouts.lock().insert(key, (inputs, layout.clone()));
    Some(layout)
}

/// The stages in which a Bundle is planned. It has the one stage `None` if every cluster gets it as the hub has it.
pub fn of_bundle(caches: &Caches, bundle: &Bundle) -> Vec<Option<Arc<Stage>>> {
    let Some(key) = repo_of(bundle).filter(|_| !is_deleted(bundle)) else { return vec![None] };
    let has_rollouts = bundle.status.as_ref().is_some_and(|status| !status.stages.is_empty());
    let holding = |kind: &str| {
        let clusters = caches.clusters.all().into_iter().map(|cluster| Key::of(&*cluster));
        let why = format!("the {kind} {} is missing or may not be read, so the cluster keeps what it has", key.name);
        Some(Arc::new(Layout::holding(clusters, why)))
    };
    let layout = match caches.source_of(bundle) {
        None if has_rollouts || bundle.annotations().contains_key(labels::STAGED) => holding("source"),
        None => None,
        Some(_) if has_rollouts && caches.assignments.get(&key).is_none() => holding("Assignment"),
        Some(repo) => layout(caches, &repo),
    };
    layout.map_or(vec![None], |layout| layout.stages.iter().cloned().map(Some).collect())
}

/// The Bundle as one cluster's stage has it.
pub fn as_on_cluster(caches: &Caches, bundle: Arc<Bundle>, cluster: &Key) -> Arc<Bundle> {
    let own = of_bundle(caches, &bundle).into_iter().flatten().find(|stage| stage.clusters.contains(cluster));
    own.map_or(bundle.clone(), |stage| stage.view(&bundle))
}

fn all_clusters(caches: &Caches) -> Vec<(Key, ClusterFacts)> {
    caches.clusters.all().iter().map(|cluster| (Key::of(&**cluster), caches.facts_of(cluster))).collect()
}

fn living_bundles(caches: &Caches, repo: &Key) -> Vec<Arc<Bundle>> {
    caches.bundles_of(repo).into_iter().filter(|bundle| !is_deleted(&**bundle)).collect()
}

/// The Bundles of a stage's commit, and those that the commit lacks and the stage still runs.
pub(super) fn siblings(caches: &Caches, repo: &Key, stage: &Stage) -> Vec<Arc<Bundle>> {
    let Some(commit) = stage.commit() else { return living_bundles(caches, repo) };
    let mut all = commit.bundles.clone();
    for stored in living_bundles(caches, repo) {
        let name = stored.name_any();
        let has_rollout = stage.is_default || stages::rollout_in(&stored, &stage.name).is_some();
        // The others' rollouts are of no interest, and copying them for each reconcile would be costly.
        if commit.is_renamed(&name) || (has_rollout && !all.contains_key(&name)) {
            all.insert(name, stage.view(&stored));
        }
    }
    all.into_values().collect()
}

/// What one Bundle's planner must know of its stage, if that has a commit.
pub(super) fn context(caches: &Caches, repo: &Key, stage: &Stage, own: &str) -> Option<StageContext> {
    let commit = stage.commit()?;
    let mut context = commit.context.clone();
    // With no stages, the bundles of a commit go one by one.
    if stage.is_default {
        return Some(context);
    }
    let stored: BTreeSet<String> = living_bundles(caches, repo).iter().map(|bundle| bundle.name_any()).collect();
    context.missing = commit.bundles.keys().find(|name| !stored.contains(*name)).cloned();
    for name in stored.into_iter().filter(|name| name != own && stage.hold(name).is_none()) {
        let report = caches.reports.get(&Key::new(&repo.namespace, &name));
        match report.as_ref().and_then(|it| it.stages.get(&stage.name)).filter(|it| it.version == context.version) {
            Some(it) if it.halted.is_some() || !it.unstaged.is_empty() => context.troubled.push((name, it.clone())),
            Some(_) => {}
            None => context.awaits_render = true,
        }
    }
    Some(context)
}

/// The input of the promotion planner, but for what only the controller knows.
pub fn promotion_state(caches: &Caches, repo: &SourceObject) -> PromotionState {
    state_in(caches, repo, layout(caches, repo).as_deref())
}

/// The same, as if the GitRepo had the stages of `other`.
pub fn promotion_state_with_stages_of(caches: &Caches, repo: &GitRepo, other: &GitRepo) -> PromotionState {
    let key = Key::of(repo);
    let mut edited = repo.clone();
    edited.spec.stages.clone_from(&other.spec.stages);
    let edited = SourceObject::GitRepo(edited.into());
    let assignment = caches.assignments.get(&key);
    let assignment = assignment.as_ref().map(|it| &it.spec);
    let layout = Layout::new(&edited, assignment, &caches.revisions_of(&key), || all_clusters(caches));
    state_in(caches, &edited, layout.as_ref())
}

fn state_in(caches: &Caches, repo: &SourceObject, layout: Option<&Layout>) -> PromotionState {
    let key = repo.key();
    let mut state = PromotionState { revisions: caches.revisions_of(&key), ..PromotionState::default() };
    let bundles = living_bundles(caches, &key);
    state.failed_changes = bundles.iter().flat_map(|bundle| failed_changes(bundle)).collect();
    let Some(layout) = layout else { return state };
    state.withdrawn.clone_from(&layout.withdrawn);
    let with_report = |bundle: &Arc<Bundle>| (bundle.name_any(), caches.reports.get(&Key::of(&**bundle)));
    let reports: Vec<_> = bundles.iter().map(with_report).collect();
    for stage in layout.stages.iter().filter(|stage| !stage.name.is_empty()) {
        state.progress.extend(Progress::of(stage, &reports).map(|progress| (stage.name.clone(), progress)));
        if matches!(stage.runs, Runs::Nothing(_)) {
            if is_settled(caches, &bundles, stage) {
                state.settled.insert(stage.name.clone());
            }
            let running = running_on(caches, &key, |cluster| stage.clusters.contains(cluster));
            state.running.insert(stage.name.clone(), running);
        }
    }
    state
}

fn failed_changes(bundle: &Bundle) -> impl Iterator<Item = (String, String)> {
    let in_stages = bundle.status.iter().flat_map(|status| &status.stages).map(|stage| &stage.rollout);
    let rollouts = bundle.status.iter().map(|status| &status.rollout).chain(in_stages);
    let of_commits = rollouts.flat_map(|rollout| &rollout.history).filter(|entry| entry.clusters.is_empty());
    let failed = of_commits.filter(|entry| [outcome::HALTED, outcome::ROLLED_BACK].contains(&entry.outcome.as_str()));
    failed.map(|entry| (bundle.name_any(), entry.commit.clone()))
}

/// For each of some clusters that run anything of the GitRepo: the name of the newest revision that has changed it, or
/// an empty name if none of those is kept.
pub fn running_on(caches: &Caches, repo: &Key, is_meant: impl Fn(&Key) -> bool) -> BTreeSet<String> {
    let mut commits = BTreeMap::<Key, BTreeSet<String>>::new();
    for bundle in living_bundles(caches, repo) {
        for deployment in
            caches.deployments_of(&Key::of(&*bundle)).iter().filter(|it| !it.spec.deployment_id.is_empty())
        {
            if let Some(cluster) = deployment.cluster().filter(&is_meant) {
                commits.entry(cluster).or_default().insert(deployment.live().commit);
            }
        }
    }
    let revisions = caches.revisions_of(repo);
    let newest =
        |own: &BTreeSet<String>| revisions.iter().find(|it| own.contains(&it.spec.commit)).map(|it| it.name_any());
    commits.values().map(|own| newest(own).unwrap_or_default()).collect()
}

/// Whether no change waits for any cluster of the stage.
fn is_settled(caches: &Caches, bundles: &[Arc<Bundle>], stage: &Stage) -> bool {
    let deployments = bundles.iter().flat_map(|bundle| caches.deployments_of(&Key::of(&**bundle)));
    let mut own = deployments.filter(|it| it.cluster().is_some_and(|cluster| stage.clusters.contains(&cluster)));
    own.all(|it| it.spec.remove || it.spec.deployment_id == it.spec.staged_deployment_id)
}

/// The name of the stage that a cluster is in, whether it is pinned or not.
pub fn name_of(caches: &Caches, rules: &[StageRule], cluster: &str) -> Option<String> {
    let (namespace, name) = cluster.split_once('/')?;
    let facts = caches.facts_of(&*caches.clusters.get(&Key::new(namespace, name))?);
    if rules.is_empty() { Some(ALL.into()) } else { Some(rules[stages::stage_of(rules, &facts)?].name.clone()) }
}
