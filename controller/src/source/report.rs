//! Records the outcome of a poll as the [`Reading`] from which `rollup` computes the source's status.

use tidegate_api::GitRepo;
use tidegate_model::Key;
use tidegate_model::base::{limits, support};
use tidegate_model::source::{Scan, SourceObject};
use tidegate_model::status::conditions::{VERIFIED, Verdict};
use tidegate_model::status::events::Event;
use tidegate_plan::bundle::Version;
use tidegate_runtime::hub::publish::Published;

use super::outcome::{Outcome, Scanned};
use crate::hub::Hub;
use crate::hub::state::Reading;
use crate::rollup;

/// The result of the last poll or, before the first since a restart, what the status says of it.
pub fn last_reading(hub: &Hub, repo: &SourceObject) -> Reading {
    let remembered = hub.state.readings.read().get(&repo.key()).cloned();
    let of_this_object = remembered.filter(|last| Some(&last.version.uid) == repo.meta().uid.as_ref());
    of_this_object.unwrap_or_else(|| rollup::reading_in(repo))
}

/// Keeps the verdict on the last commit, before another is published. Until that is done, the Bundles are of both.
pub fn close_commit(hub: &Hub, repo: &SourceObject) {
    let mut reading = last_reading(hub, repo);
    if !reading.broken_commits.contains(&reading.commit) && rollup::was_broken(&hub.caches, repo, &reading.commit) {
        let newest = [reading.commit.clone()].into_iter().chain(reading.made_from.clone());
        reading.broken_commits.splice(..0, newest);
        store(hub, repo.key(), reading);
    }
}

pub fn record(hub: &Hub, repo: &SourceObject, outcome: &Outcome) {
    let key = repo.key();
    let last = last_reading(hub, repo);
    if let Outcome::Published { scanned: Scanned { commit, .. }, .. } = outcome
        && last.commit != *commit
    {
        tracing::info!("read commit {commit}");
        hub.stopwatch.start(&key, Some(commit));
    }
    store(hub, key, next_reading(last, repo, outcome));
}

fn store(hub: &Hub, key: Key, reading: Reading) {
    let stored = hub.state.readings.write().insert(key.clone(), reading.clone());
    if stored != Some(reading) {
        hub.queues.source_status.wake(key);
    }
}

/// A deleted GitRepo gets no more status, so an Event says why it is still there.
pub async fn announce_wait(hub: &Hub, repo: &GitRepo, successor: &str) {
    let message =
        format!("its Bundles stay until the GitRepo {successor} can take their objects over; see that one's status");
    tracing::info!("{message}");
    rollup::overall::announce(hub, repo, Event { is_warning: false, reason: "HandingOver".into(), message }).await;
}

/// For a source that is deleted, or belongs to another shard.
pub fn forget(hub: &Hub, key: &Key) {
    hub.state.readings.write().remove(key);
    hub.stopwatch.start(key, None);
}

/// A step that the poll did not reach keeps its last result.
fn next_reading(last: Reading, repo: &SourceObject, outcome: &Outcome) -> Reading {
    let mut reading = Reading { version: Version::of_meta(repo.meta()), refusal: None, ..last };
    reading.verified.take_if(|_| repo.gitrepo().is_none_or(|repo| repo.spec.verify.is_none()));
    let signed_by = |signer: &Option<String>| signer.as_ref().map(|it| Verdict::because(VERIFIED, true, "Signed", it));
    match outcome {
        Outcome::Refused(refusal) => reading.refusal = Some(refusal.to_string()),
        Outcome::NoChartCredentials(error) => reading.sync_error = Some(error.to_string()),
        Outcome::NoCredentials(message) => reading.fetch_error = Some(message.clone()),
        Outcome::FetchFailed { head, message } => {
            reading.fetch_error = Some(message.clone());
            reading.polling_commit = head.clone().unwrap_or(reading.polling_commit);
        }
        Outcome::Unverified { head, refusal, .. } => {
            set_fetched(&mut reading, head);
            reading.verified = Some(Verdict::because(VERIFIED, false, refusal.reason(), &outcome.error()));
        }
        Outcome::Unchanged { head, signer } => {
            set_fetched(&mut reading, head);
            reading.verified = signed_by(signer);
        }
        Outcome::PublishFailed { head, error } => {
            set_fetched(&mut reading, head);
            reading.sync_error = Some(format!("cannot write the Bundles: {error}"));
        }
        Outcome::Published { scanned: Scanned { commit, scan, signer, fetch_error, .. }, published } => {
            reading.verified = signed_by(signer);
            set_fetched(&mut reading, commit);
            reading.fetch_error.clone_from(fetch_error);
            reading.package_version.clone_from(&scan.version);
            reading.digest.clone_from(&scan.digest);
            set_messages(&mut reading, repo, scan, published);
            reading.ancestors = ancestors(&reading, commit, &scan.ancestors);
            reading.made_from.clone_from(&scan.made_from);
            // A second artifact from one git commit has that commit judged anew.
            reading.broken_commits.retain(|it| reading.ancestors.contains(it) && Some(it) != scan.made_from.as_ref());
            if reading.sync_error.is_some() {
                reading.broken_commits.insert(0, commit.clone());
            }
            reading.commit.clone_from(commit);
            reading.force_sync_generation = repo.force_sync_generation();
        }
    }
    reading
}

/// Those that the clone knows, and those of the last commit if that is among them. A new clone knows only the parents.
fn ancestors(last: &Reading, commit: &String, known: &[String]) -> Vec<String> {
    let follows = *commit == last.commit || known.contains(&last.commit);
    let earlier = last.ancestors.iter().filter(|earlier| follows && *earlier != commit && !known.contains(earlier));
    known.iter().chain(earlier).take(limits::ANCESTORS).cloned().collect()
}

fn set_fetched(reading: &mut Reading, commit: &str) {
    reading.fetch_error = None;
    reading.polling_commit = commit.into();
}

fn set_messages(reading: &mut Reading, repo: &SourceObject, scan: &Scan, published: &Published) {
    let mut errors: Vec<String> = scan.errors().chain(&published.errors).map(ToString::to_string).collect();
    let unsupported = repo.gitrepo().map(|repo| support::gitrepo(&repo.spec)).unwrap_or_default();
    reading.warnings = unsupported.iter().chain(&scan.warnings).map(ToString::to_string).collect();
    if !published.kept.is_empty() {
        let notes = if errors.is_empty() { &mut reading.warnings } else { &mut errors };
        let until = if repo.is_paused() { " while the GitRepo is paused" } else { "" };
        notes.push(format!("kept as they were{until}: {}", published.kept.join(", ")));
    }
    reading.sync_error = (!errors.is_empty()).then(|| errors.join("; "));
}
