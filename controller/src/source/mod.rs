//! The source reconciler. It polls each GitRepo and HelmOp, and publishes what is new as Bundles.
//!
//! `admit` and `plan` decide, `credentials` reads the Secrets, and `read` has a reader for each kind of source. `execute`
//! runs a poll, `publish` writes its Bundles, and `report` records the outcome for the status. `revision` keeps the commit for stages and rollbacks.
//! `verify` has the keys that must have signed it. `rename` lets one GitRepo take over from another.

mod admit;
mod cache;
mod context;
mod credentials;
mod execute;
mod outcome;
mod plan;
mod publish;
mod read;
pub mod rename;
mod report;
mod revision;
mod verify;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use cache::CacheFolder;
pub use context::{AllowedHelper, Sources, WORKERS};
pub use execute::finalizer_of;
use tidegate_api::labels;
pub use tidegate_fetch::git::set_timeouts;
use tidegate_model::source::SourceObject;
use tidegate_model::{BoxError, Key};
use tidegate_plan::bundle::Version;
use tidegate_plan::promotion::Wanted;
use tidegate_runtime::Backoff;

use self::admit::Admitted;
use self::context::RepoMemory;
use self::outcome::Outcome;
use self::read::Poll;
use self::verify::Verifier;
use crate::hub::Hub;
use crate::promotion::inherit;

/// The longest time between two looks at the successor of a deleted GitRepo.
const LONGEST_HANDOVER_WAIT: Duration = Duration::from_secs(15);

/// Returns the time until the next poll, or `None` if only a change or a webhook is to start one.
pub async fn reconcile(hub: Arc<Hub>, sources: Arc<Sources>, key: Key) -> Result<Option<Duration>, BoxError> {
    hub.until_current().await;
    let mut memory = sources.memory.lock().remove(&key).unwrap_or_default();
    let Some(repo) = hub.own_source(&key) else {
        report::forget(&hub, &key);
        return Ok(None);
    };
    if repo.is_deleted() {
        report::forget(&hub, &key);
        let Some(successor) = execute::finalize(&hub, &repo).await? else { return Ok(None) };
        if let Some(repo) = repo.gitrepo().filter(|_| memory.awaited.as_ref() != Some(&successor)) {
            report::announce_wait(&hub, repo, &successor).await;
            memory = RepoMemory { awaited: Some(successor), ..RepoMemory::default() };
        }
        let delay = memory.backoff.next(LONGEST_HANDOVER_WAIT);
        sources.memory.lock().insert(key, memory);
        return Ok(Some(delay));
    }
    execute::set_finalizer(&hub, &repo, true).await?;

    let last = report::last_reading(&hub, &repo);
    let mut _permit = None;
    if plan::is_retry_of_fetch(&last, &Version::of_meta(repo.meta())) {
        let Ok(permit) = sources.retry_permits.try_acquire() else {
            sources.memory.lock().insert(key, memory);
            return Ok(Some(Duration::from_secs(1).mul_f64(rand::random_range(1.0..2.0))));
        };
        _permit = Some(permit);
    }

    let rules = hub.caches.rules(&key.namespace);
    // They are read before the poll, so that a commit of the branch is never taken for a hotfix.
    let wanted = wanted_commits(&hub, &key);
    let lineage = match &repo {
        SourceObject::GitRepo(repo) => rename::with_lineage(&hub, repo).await?.map(SourceObject::GitRepo),
        other => Ok(other.clone()),
    };
    let (outcome, interval) = match lineage.map(|repo| admit::admit(&repo, &rules, sources.allows_local)) {
        // A change to the namespace's record wakes no GitRepo.
        Err(refusal) => (Outcome::Refused(refusal), Some(plan::longest_backoff(None))),
        Ok(Err(refusal)) => (Outcome::Refused(refusal), None),
        Ok(Ok(Admitted { object, interval })) => {
            let mut verifier = None;
            if let Some(repo) = object.gitrepo() {
                // Without the old one's rollbacks and pins, its Bundles would go to every cluster.
                let predecessor = rename::predecessor(&hub, repo);
                if let Some(predecessor) = &predecessor {
                    if rename::keep_safeguards(&hub, repo, predecessor).await? {
                        return Ok(Some(Duration::ZERO));
                    }
                    inherit::follow(&hub, repo, predecessor).await?;
                }
                memory.has_predecessor = predecessor.is_some();
                verifier = Verifier::of(&hub, repo).await?.map(Arc::new);
                verify::review_kept(&hub, &key, verifier.as_deref()).await?;
            }
            let request = object.annotation(labels::POLL).cloned();
            let is_requested = *memory.poll_request.get_or_insert_with(|| request.clone()) != request;
            let poll = Poll {
                hub: &hub,
                sources: &sources,
                object: &object,
                rules: &rules,
                interval,
                last: &last,
                verifier,
                is_requested,
            };
            let outcome = execute::poll(&poll, &mut memory).await?;
            if !outcome.is_fetch_failure() && !plan::needs_retry(&outcome) {
                memory.poll_request = Some(request);
            }
            for wanted in &wanted {
                if let Err(error) = execute::fetch_hotfix(&poll, &mut memory, wanted).await {
                    note_fetch_error(&hub, &key, wanted, error.to_string());
                }
            }
            (outcome, interval)
        }
    };
    if let Outcome::Refused(_) = &outcome {
        wanted.iter().for_each(|commit| note_fetch_error(&hub, &key, commit, outcome.error()));
    }
    let delay = delay(&outcome, interval, &mut memory);
    sources.memory.lock().insert(key, memory);
    report::record(&hub, &repo, &outcome);
    Ok(delay)
}

/// The commits that a promotion waits for.
fn wanted_commits(hub: &Hub, repo: &Key) -> Vec<Wanted> {
    let fetches = hub.state.fetches.lock().get(repo).cloned().unwrap_or_default();
    fetches.into_iter().filter(|(_, error)| error.is_none()).map(|(commit, _)| commit).collect()
}

fn note_fetch_error(hub: &Hub, repo: &Key, commit: &Wanted, error: String) {
    if let Some(outcome) = hub.state.fetches.lock().get_mut(repo).and_then(|fetches| fetches.get_mut(commit)) {
        *outcome = Some(error);
    }
    hub.queues.promotions.wake(repo.clone());
}

/// Adds jitter, so that the polls of many sources spread out.
fn delay(outcome: &Outcome, interval: Option<Duration>, memory: &mut RepoMemory) -> Option<Duration> {
    if plan::needs_retry(outcome) {
        return Some(memory.backoff.next(plan::longest_backoff(interval)));
    }
    memory.backoff = Backoff::default();
    let failures = std::mem::take(&mut memory.fetch_failures);
    let delay = match outcome {
        _ if outcome.is_fetch_failure() => {
            memory.fetch_failures = failures.saturating_add(1);
            Some(plan::refetch_delay(interval, failures))
        }
        Outcome::Refused(_) => interval,
        _ => {
            let rescan = memory.rescan.as_ref().map(|rescan| rescan.at.saturating_duration_since(Instant::now()));
            interval.into_iter().chain(rescan).min()
        }
    };
    delay.map(|delay| delay.mul_f64(rand::random_range(1.0..1.1)))
}
