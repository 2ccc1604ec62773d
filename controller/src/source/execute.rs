//! The source reconciler's effects: it reads and publishes a commit, or deletes a deleted source's Bundles.

use std::sync::Arc;
use std::time::Instant;

use kube::{Api, ResourceExt};
use tidegate_api::{Bundle, labels};
use tidegate_fetch::git::Mirrors;
use tidegate_model::BoxError;
use tidegate_model::base::syntax;
use tidegate_model::source::{Source, SourceObject, settings};
use tidegate_plan::bundle::Version;
use tidegate_plan::promotion::Wanted;
use tidegate_runtime::connect::found;
use tidegate_runtime::hub::read;
use tidegate_runtime::write;
use tokio::task::{JoinError, spawn_blocking};

use super::context::{RepoMemory, Rescan};
use super::outcome::{Outcome, Scanned};
use super::plan::{Entries, Inputs, Publication};
use super::read::{Goal, Poll, Reader, prepare};
use super::rename::Released;
use super::{plan, publish, rename, report, revision};
use crate::hub::Hub;
use crate::promotion::objects;

/// Fails only if the thread that fetches panics.
pub async fn poll(poll: &Poll<'_>, memory: &mut RepoMemory) -> Result<Outcome, JoinError> {
    let Poll { hub, object, .. } = *poll;
    let reader = match prepare(poll).await {
        Ok(reader) => reader,
        Err(outcome) => {
            // Only another reading clears that error.
            memory.published.take_if(|_| matches!(*outcome, Outcome::NoChartCredentials(_)));
            return Ok(*outcome);
        }
    };
    let inputs = Inputs {
        version: Version::of_meta(object.meta()),
        labels: object.meta().labels.clone().unwrap_or_default(),
        rules: poll.rules.clone(),
        secret_versions: reader.secret_versions(),
        has_predecessor: memory.has_predecessor,
    };
    let revisions = hub.caches.revisions_of(&object.key());
    // A tag that is signed anew must replace the signature that was kept.
    let head = revisions.head().filter(|head| head.unverified().is_none());
    let is_kept = |last: &&Publication| !last.is_kept || head.is_some_and(|it| it.spec.commit == last.commit);
    let poll_request = object.annotation(labels::POLL).cloned();
    let is_due = |retry: &Rescan| retry.at <= Instant::now() || retry.poll_request != poll_request;
    let last = memory.published.as_ref().filter(is_kept).filter(|_| !memory.rescan.as_ref().is_some_and(is_due));
    let intact = last.map(|last| publish::intact_bundles(hub, object, last)).unwrap_or_default();
    let current = last.and_then(|last| plan::current_commit(last, &inputs, intact.len()));
    let earlier = last.filter(|last| last.inputs == inputs).map(|last| publish::earlier_scan(hub, last, intact));
    let goal = Goal::Head { current, earlier: earlier.unwrap_or_default() };
    let mut scanned = match in_background(poll, reader, goal, memory).await? {
        Ok(scanned) => scanned,
        Err(outcome) => return Ok(*outcome),
    };

    let Scanned { commit, scan, folders, .. } = &mut scanned;
    if *commit != poll.last.commit {
        report::close_commit(hub, object);
    }
    let last = memory.published.take();
    let failures = memory.rescan.take().filter(|rescan| rescan.commit == *commit).map_or(0, |rescan| rescan.failures);
    let (published, bundles) = match publish::bundles(hub, object, commit, scan, last.is_some()).await {
        Ok(published) => published,
        Err(error) => return Ok(Outcome::PublishFailed { head: scanned.commit, error }),
    };
    let kept = match inputs.has_predecessor {
        true => Ok(Ok(Entries::new())),
        false => {
            let earlier = last.map(|last| last.kept).unwrap_or_default();
            revision::keep(hub, object, commit, scan, Some(&published), earlier).await
        }
    };
    let kept = match kept {
        Ok(kept) => kept,
        Err(error) => return Ok(Outcome::PublishFailed { head: scanned.commit, error: error.into() }),
    };
    let is_kept = kept.is_ok() && !inputs.has_predecessor;
    let kept = kept.unwrap_or_else(|error| {
        // With no stages, only a later rollback needs it.
        if object.stages().is_empty() { &mut scan.warnings } else { &mut scan.search_errors }.push(error);
        Entries::new()
    });
    if scan.transient {
        let at = Instant::now() + plan::rescan_delay(poll.interval, failures);
        memory.rescan = Some(Rescan { commit: commit.clone(), at, failures: failures + 1, poll_request });
    }
    if !published.has_transient_error {
        let folders = Arc::new(std::mem::take(folders));
        memory.published = Some(Publication { commit: commit.clone(), inputs, bundles, is_kept, kept, folders });
    }
    Ok(Outcome::Published { scanned, published })
}

/// Reads one commit that someone has asked for, and keeps it for the stages. It does not become the source's head.
pub async fn fetch_hotfix(poll: &Poll<'_>, memory: &mut RepoMemory, wanted: &Wanted) -> Result<(), BoxError> {
    let named = &wanted.commit;
    let revisions = poll.hub.caches.revisions_of(&poll.object.key());
    let like = revisions.get(&wanted.like);
    if !revisions.of_commit_for(named, like).is_empty() {
        return Ok(());
    }
    let mut object = poll.object.clone();
    if let (SourceObject::GitRepo(repo), Some(settings)) = (&mut object, like.and_then(|it| it.spec.settings.as_ref()))
    {
        Arc::make_mut(repo).spec = settings::replace(&repo.spec, settings)?;
    }
    let poll = &Poll { object: &object, verifier: poll.verifier.clone(), ..*poll };
    let reader = prepare(poll).await.map_err(|outcome| outcome.error())?;
    let scanned = in_background(poll, reader, Goal::Hotfix(named.into()), memory).await?;
    let Scanned { commit, scan, .. } = scanned.map_err(|outcome| outcome.error())?;
    if !syntax::names_commit(named, &commit, &scan.version) {
        return Err("the remote has a branch or a tag of that name; give the whole commit".into());
    }
    // A kept revision with an error would stand for this commit from now on.
    if let Some(error) = scan.errors().next().filter(|_| scan.transient) {
        return Err(error.clone().into());
    }
    revision::keep(poll.hub, poll.object, &commit, &scan, None, Entries::new()).await??;
    Ok(())
}

async fn in_background(
    poll: &Poll<'_>,
    reader: Box<dyn Reader>,
    goal: Goal,
    memory: &mut RepoMemory,
) -> Result<Result<Scanned, Box<Outcome>>, JoinError> {
    let sources = poll.sources.clone();
    let mut mirrors = memory.mirrors.take().unwrap_or_else(|| Mirrors::new(&sources.cache));
    let (scanned, mirrors) =
        spawn_blocking(move || (reader.read(&goal, &mut mirrors, &sources.charts), mirrors)).await?;
    memory.mirrors = Some(mirrors);
    Ok(scanned)
}

pub fn finalizer_of(source: &Source) -> &'static str {
    if matches!(source, Source::HelmOp(_)) { labels::HELMOP_FINALIZER } else { labels::GITREPO_FINALIZER }
}

pub async fn set_finalizer(hub: &Hub, object: &SourceObject, is_wanted: bool) -> kube::Result<()> {
    let name = finalizer_of(&object.source());
    match object {
        SourceObject::GitRepo(repo) => write::finalizer(&hub.client, &**repo, name, is_wanted).await,
        SourceObject::HelmOp(helmop) => write::finalizer(&hub.client, &**helmop, name, is_wanted).await,
    }
}

/// Deletes the Bundles of a deleted source, and removes its finalizer once they are gone. The deletion of each Bundle
/// wakes the reconciler again. Returns the name of the GitRepo that has yet to take some of them over.
pub async fn finalize(hub: &Hub, object: &SourceObject) -> kube::Result<Option<String>> {
    let source = object.source();
    let namespace = &source.key().namespace;
    let has_finalizer = object.meta().finalizers.iter().flatten().any(|name| name == finalizer_of(&source));
    if has_finalizer && !hub.is_being_dismantled(namespace).await? {
        let bundles = read::bundles(&hub.client, &source).await?;
        if !bundles.is_empty() {
            let Released { bundles, awaited } = match object.gitrepo() {
                Some(repo) => rename::release(hub, repo, bundles).await?,
                None => Released { bundles: bundles.into_iter().map(Into::into).collect(), awaited: None },
            };
            let api = Api::<Bundle>::namespaced(hub.client.clone(), namespace);
            for bundle in bundles {
                found(api.delete(&bundle.name_any(), &write::delete_params(bundle.uid(), None)).await)?;
            }
            return Ok(awaited);
        }
        objects::delete_all(hub, &source).await?;
    }
    set_finalizer(hub, object, false).await.map(|()| None)
}
