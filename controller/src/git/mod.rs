//! The GitRepo reconciler. It polls each repository, and publishes each new commit as Bundles.
//!
//! `credentials` reads the Secrets, `plan` decides, `execute` fetches and publishes, and `report` records the
//! outcome for the GitRepo's status. `revision` keeps the commit for stages and rollbacks.
//! `verify` has the keys that must have signed it. `rename` lets one GitRepo take over from another.
//! For another kind of source, see [`tidegate_model::source::Source`].

mod cache;
mod context;
mod credentials;
mod execute;
mod outcome;
mod plan;
pub mod rename;
mod report;
mod revision;
mod verify;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use cache::CacheFolder;
pub use context::{Sources, WORKERS};
use tidegate_api::{GitRepo, labels};
pub use tidegate_fetch::git::set_timeouts;
use tidegate_model::relations::is_deleted;
use tidegate_model::{BoxError, Key};
use tidegate_plan::bundle::Version;
use tidegate_runtime::{Backoff, write};

use self::context::RepoMemory;
use self::outcome::Outcome;
use self::verify::Verifier;
use crate::hub::Hub;
use crate::promotion::inherit;

/// The longest time between two looks at the successor of a deleted GitRepo.
const LONGEST_HANDOVER_WAIT: Duration = Duration::from_secs(15);

/// Returns the time until the next poll, or `None` if only a change or a webhook is to start one.
pub async fn reconcile(hub: Arc<Hub>, sources: Arc<Sources>, key: Key) -> Result<Option<Duration>, BoxError> {
    hub.until_current().await;
    let mut memory = sources.memory.lock().remove(&key).unwrap_or_default();
    let Some(repo) = hub.caches.gitrepos.get(&key).filter(|repo| hub.owns(&**repo)) else {
        report::forget(&hub, &key);
        return Ok(None);
    };
    if is_deleted(&*repo) {
        report::forget(&hub, &key);
        let Some(successor) = execute::finalize(&hub, &repo).await? else { return Ok(None) };
        if memory.awaited.as_ref() != Some(&successor) {
            report::announce_wait(&hub, &repo, &successor).await;
            memory = RepoMemory { awaited: Some(successor), ..RepoMemory::default() };
        }
        let delay = memory.backoff.next(LONGEST_HANDOVER_WAIT);
        sources.memory.lock().insert(key, memory);
        return Ok(Some(delay));
    }
    write::finalizer(&hub.client, &*repo, labels::GITREPO_FINALIZER, true).await?;

    let last = report::last_reading(&hub, &repo);
    let mut _permit = None;
    if plan::is_retry_of_fetch(&last, &Version::of(&*repo)) {
        let Ok(permit) = sources.retry_permits.try_acquire() else {
            sources.memory.lock().insert(key, memory);
            return Ok(Some(Duration::from_secs(1).mul_f64(rand::random_range(1.0..2.0))));
        };
        _permit = Some(permit);
    }

    let rules = hub.caches.rules(&key.namespace);
    // They are read before the poll, so that a commit of the branch is never taken for a hotfix.
    let wanted = wanted_commits(&hub, &key);
    let lineage = rename::with_lineage(&hub, &repo).await?;
    let (outcome, interval) = match (plan::admit(&repo, &rules, sources.allows_local), lineage) {
        (Err(refusal), _) => (Outcome::Refused(refusal), None),
        // A change to the namespace's record wakes no GitRepo.
        (Ok(_), Err(refusal)) => (Outcome::Refused(refusal), Some(plan::longest_backoff(None))),
        (Ok(admitted), Ok(repo)) => {
            // Without the old one's rollbacks and pins, its Bundles would go to every cluster.
            let predecessor = rename::predecessor(&hub, &repo);
            if let Some(predecessor) = &predecessor {
                if rename::keep_safeguards(&hub, &repo, predecessor).await? {
                    return Ok(Some(Duration::ZERO));
                }
                inherit::follow(&hub, &repo, predecessor).await?;
            }
            memory.has_predecessor = predecessor.is_some();
            let repo = GitRepo { spec: admitted.spec, ..GitRepo::clone(&repo) };
            memory.verifier = Verifier::of(&hub, &repo).await?.map(Arc::new);
            verify::review_kept(&hub, &repo, memory.verifier.as_deref()).await?;
            let outcome = execute::poll(&hub, &sources, &repo, &rules, admitted.interval, &mut memory).await?;
            for commit in wanted.iter().filter(|it| hub.caches.revisions_of(&key).of_commit(it).is_empty()) {
                if let Err(error) = execute::fetch_hotfix(&hub, &sources, &repo, &rules, &mut memory, commit).await {
                    note_fetch_error(&hub, &key, commit, error.to_string());
                }
            }
            (outcome, admitted.interval)
        }
    };
    if let Outcome::Refused(_) = &outcome {
        wanted.iter().for_each(|commit| note_fetch_error(&hub, &key, commit, outcome.error()));
    }
    let delay = delay(&outcome, interval, &mut memory);
    sources.memory.lock().insert(key, memory);
    report::record(&hub, &repo, last, &outcome);
    Ok(delay)
}

/// The commits that a promotion waits for.
fn wanted_commits(hub: &Hub, repo: &Key) -> Vec<String> {
    let fetches = hub.state.fetches.lock().get(repo).cloned().unwrap_or_default();
    fetches.into_iter().filter(|(_, error)| error.is_none()).map(|(commit, _)| commit).collect()
}

fn note_fetch_error(hub: &Hub, repo: &Key, commit: &str, error: String) {
    if let Some(outcome) = hub.state.fetches.lock().get_mut(repo).and_then(|fetches| fetches.get_mut(commit)) {
        *outcome = Some(error);
    }
    hub.queues.promotions.wake(repo.clone());
}

/// Adds jitter, so that the polls of many GitRepos spread out.
fn delay(outcome: &Outcome, interval: Option<Duration>, memory: &mut RepoMemory) -> Option<Duration> {
    if plan::needs_retry(outcome) {
        return Some(memory.backoff.next(plan::longest_backoff(interval)));
    }
    memory.backoff = Backoff::default();
    let failures = std::mem::take(&mut memory.fetch_failures);
    let delay = match outcome {
        Outcome::FetchFailed { .. } => {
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
