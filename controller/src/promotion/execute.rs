//! Stores a source's new Assignment, and tells of what has changed in it.

use std::sync::Arc;

use tidegate_api::{AssignedRevision, Assignment, AssignmentSpec, SourceRevision, StageOutcome};
use tidegate_model::source::SourceObject;
use tidegate_model::stored::revision;
use tidegate_model::{BoxError, Key};
use tidegate_plan::promotion::{self, Revisions, Wanted, renames};
use tidegate_runtime::hub::read::{self, ReadError};
use tidegate_runtime::write;

use crate::hub::Hub;
use crate::rollup::overall;

/// The write names the version that was planned from, so a plan from a stale cache changes nothing.
pub async fn store(
    hub: &Hub,
    repo: &SourceObject,
    old: &Arc<Assignment>,
    mut spec: AssignmentSpec,
    revisions: &Revisions,
) -> Result<AssignmentSpec, BoxError> {
    if spec == old.spec {
        return Ok(spec);
    }
    for stage in &mut spec.stages {
        let before = old.spec.stages.iter().find(|before| before.name == stage.name);
        // The plan may have passed the revision that it has replaced.
        let has_passed = |earlier: &AssignedRevision| {
            let mut entries = stage.history.iter().chain(before.into_iter().flat_map(|before| &before.history));
            entries.any(|entry| entry.revision == earlier.revision && entry.outcome == StageOutcome::Passed)
        };
        let before = before.and_then(|before| before.assigned.as_ref());
        let is_finished = before.is_some_and(has_passed);
        if let Some(assigned) =
            stage.assigned.as_mut().filter(|assigned| before.is_none_or(|it| it.since != assigned.since))
        {
            let earlier = before.and_then(|it| revisions.get(&it.revision));
            let earlier = earlier.or(revisions.head().filter(|_| repo.stages().is_empty()));
            find_renames(hub, earlier, assigned, is_finished, revisions).await?;
        }
    }
    let new_pins = spec.pins.iter_mut().filter(|pin| !old.spec.pins.contains(pin));
    for pin in new_pins {
        let earlier = revision_on(hub, repo, &pin.cluster).and_then(|name| revisions.get(&name)).or(revisions.head());
        find_renames(hub, earlier, &mut pin.assigned, false, revisions).await?;
    }
    let new = Assignment { metadata: old.metadata.clone(), spec };
    let stored = write::api_of(&hub.client, &new).replace(&repo.key().name, &write::post_params(), &new).await?;
    hub.caches.assignments.remember(stored);
    for event in promotion::events(&old.spec, &new.spec) {
        tracing::info!("{}", event.message);
        overall::announce_of_source(hub, repo, event).await;
    }
    Ok(new.spec)
}

/// The revision that a cluster is assigned now, unless it follows the branch.
fn revision_on(hub: &Hub, repo: &SourceObject, cluster: &str) -> Option<String> {
    let (namespace, name) = cluster.split_once('/')?;
    let layout = tidegate_runtime::snapshot::stages::layout(&hub.caches, repo)?;
    Some(layout.of_cluster(&Key::new(namespace, name))?.commit()?.assigned.revision.clone())
}

/// `is_finished`: the change to `earlier` has reached every cluster.
async fn find_renames(
    hub: &Hub,
    earlier: Option<&SourceRevision>,
    assigned: &mut AssignedRevision,
    is_finished: bool,
    revisions: &Revisions,
) -> Result<(), ReadError> {
    let open = |revision: Option<&SourceRevision>| revision.and_then(|it| revision::open(it).ok()).unwrap_or_default();
    let mut old = open(earlier);
    let mut new = open(revisions.get(&assigned.revision));
    let changed = renames::changed(&old, &new);
    for (_, bundle) in old.iter_mut().chain(&mut new).filter(|(name, _)| changed.contains(*name)) {
        match read::whole_spec(&hub.client, bundle).await {
            Ok(spec) => bundle.spec = spec,
            Err(error) if error.is_transient() => return Err(error),
            // Its render then fails too, and says why.
            Err(_) => {}
        }
    }
    assigned.renames = renames::between(&old, &new, if is_finished { &[] } else { &assigned.renames });
    Ok(())
}

/// Has the source reconciler read these commits from the remote, and forgets the outcome of any other.
pub fn ask_for_commits(hub: &Hub, repo: &Key, commits: Vec<Wanted>) {
    let mut all = hub.state.fetches.lock();
    let known = all.remove(repo).unwrap_or_default();
    if commits.iter().any(|commit| !known.contains_key(commit)) {
        hub.queues.sources.wake(repo.clone());
    }
    if !commits.is_empty() {
        let with_outcome = |commit: Wanted| (commit.clone(), known.get(&commit).cloned().flatten());
        all.insert(repo.clone(), commits.into_iter().map(with_outcome).collect());
    }
}
