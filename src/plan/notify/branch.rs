//! How far the head of a branch has come, for a source with no stages. Each Bundle then has a rollout of its own.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;
use tidegate_api::{CommitState, HistoryEntry, RolloutStatus, State};
use tidegate_model::Key;
use tidegate_model::source::{SourceObject, is_retired};
use tidegate_model::status::{self, Cause, Report};
use tidegate_model::stored::revision;
use tidegate_model::strategy::Strategy;

use super::rollout::{Change, Commit, Failure, Rollback, Rollout, seconds};
use super::snapshot::{BundleView, SourceView};
use super::wording;

struct Part<'a> {
    view: &'a BundleView,
    rollout: &'a RolloutStatus,
    entry: &'a HistoryEntry,
}

pub fn rollout(source: &SourceView, now: Timestamp) -> Rollout {
    let part = |view| {
        let rollout = BundleView::rollout(view, "")?;
        Some(Part { view, rollout, entry: rollout.current()? })
    };
    let parts: Vec<Part> = source.bundles.iter().filter(|it| !it.report.clusters.is_empty()).filter_map(part).collect();
    let newest = parts.iter().map(|part| part.entry).max_by_key(|entry| &entry.started_at);
    let head = source.status().map(|status| &status.commit).or(newest.map(|entry| &entry.commit));
    let head = head.cloned().unwrap_or_default();

    let is_done = |Part { view, rollout, .. }: &Part| {
        rollout.complete && !view.report.clusters.values().any(|report| report.removal_waits)
    };
    let has_problem = source.bundles.iter().any(|view| view.report.problem.is_some());
    // After a rollback, the one stage lasts until its clusters are back on the head.
    let is_returning = !source.assignment.spec.stages.is_empty();
    let is_complete =
        !parts.is_empty() && parts.iter().all(is_done) && !has_problem && !source.is_removing && !is_returning;
    let changed = || parts.iter().filter(|part| part.entry.commit == head && !is_retired(&part.view.bundle));
    let (dropped, dropped_at) = dropped(source, &head).unwrap_or_default();
    let started_at = changed().map(|part| seconds(&part.entry.started_at)).max().unwrap_or(dropped_at);
    let is_paused = source.object.as_ref().is_some_and(SourceObject::is_paused);
    let change = Change {
        id: head.clone(),
        commit: head.clone(),
        started_at: if is_paused { 0 } else { started_at },
        bundles: changed().map(|part| part.view.name()).chain(dropped).collect(),
        is_complete,
    };
    let failure = unrendered(source, &head).or_else(|| halted(source, &parts)).or_else(|| failing(source, &parts, now));
    let rollback = rollback(&parts);
    let (state, cause) = match (&failure, &rollback) {
        (Some(failure), _) => (CommitState::Failed, wording::causes(&failure.causes)),
        (None, Some(_)) => (CommitState::Failed, "it was rolled back".into()),
        _ if is_complete => (CommitState::Succeeded, String::new()),
        _ if parts.is_empty() && !has_problem && !source.is_removing => {
            (CommitState::Superseded, "it targets no cluster".into())
        }
        _ => (CommitState::Pending, String::new()),
    };
    let clusters: BTreeSet<&Key> = source.bundles.iter().flat_map(|view| view.report.clusters.keys()).collect();
    Rollout {
        total_clusters: clusters.len(),
        changes: vec![change],
        failure,
        healthy_at: is_complete.then(|| head.clone()),
        rollback,
        commits: vec![Commit { commit: head, state, cause, past: None }],
        ..Rollout::default()
    }
}

/// The Bundles that the commit has dropped, if any, and when it was read. They may be gone from the hub already.
fn dropped(source: &SourceView, commit: &str) -> Option<(Vec<String>, i64)> {
    let mut of_branch = source.revisions.iter().filter(|it| !it.spec.hotfix).skip_while(|it| it.spec.commit != commit);
    let new = of_branch.next()?;
    let old = of_branch.next()?;
    if new.spec.digest == old.spec.digest || !new.spec.error.is_empty() {
        return None;
    }
    let kept = revision::open(new).ok()?;
    let names = Vec::from_iter(revision::open(old).ok()?.into_keys().filter(|name| !kept.contains_key(name)));
    (!names.is_empty()).then(|| (names, seconds(&new.spec.read_at)))
}

fn unrendered(source: &SourceView, head: &str) -> Option<Failure> {
    let mut failure = Failure { commit: head.into(), verb: "cannot be rendered".into(), ..Failure::default() };
    for view in &source.bundles {
        let Some(problem) = view.report.problem.as_ref().filter(|it| it.cause == Cause::Render) else { continue };
        let erring = view.report.clusters.iter().filter(|(_, report)| report.state == State::ErrApplied);
        failure.clusters.extend(erring.map(|(cluster, _)| cluster.to_string()));
        failure.bundles.insert(view.name());
        failure.causes.push(problem.message.clone());
        failure.stopped += 1;
    }
    (failure.stopped > 0).then(|| Failure { command: "check".into(), ..failure })
}

/// Of several commits that have halted, the newest.
fn halted(source: &SourceView, parts: &[Part]) -> Option<Failure> {
    // A rollback by hand halts too, with no cluster that has failed.
    let has_halted = |part: &&Part| !part.rollout.halted.is_empty() && !part.rollout.failed.is_empty();
    let commit = &parts.iter().filter(has_halted).max_by_key(|part| &part.entry.started_at)?.entry.commit;
    let own = || parts.iter().filter(|part| part.entry.commit == *commit);
    let stopped: Vec<&Part> = own().filter(has_halted).collect();
    let failed = stopped.iter().flat_map(|part| {
        part.view.unready.iter().filter(|(cluster, _)| part.rollout.failed.contains(&cluster.to_string()))
    });
    let partitions: BTreeSet<&str> =
        failed.map(|(_, it)| it.spec.partition.as_str()).filter(|it| !it.is_empty()).collect();
    let place = partitions.first().map(|name| format!(" at {name}")).unwrap_or_default();
    let whole = if source.object.is_some() { " --gitrepo" } else { "" };
    Some(Failure {
        commit: commit.clone(),
        attempt: attempt(own()),
        stopped: stopped.len(),
        may_spread: own().any(|part| part.rollout.halted.is_empty() && !part.view.unready.is_empty()),
        verb: format!("has halted{place}"),
        bundles: stopped.iter().map(|part| part.view.name()).collect(),
        clusters: stopped.iter().flat_map(|part| part.rollout.failed.clone()).collect(),
        causes: stopped.iter().map(|part| part.rollout.halted.clone()).collect(),
        command: format!("retry {}{whole}", source.key.name),
    })
}

fn attempt<'a>(parts: impl Iterator<Item = &'a Part<'a>>) -> String {
    let each = parts.map(|part| (seconds(&part.entry.started_at), part.rollout.retries));
    let (started_at, retries) = each.fold((0, 0), |all, one| (all.0.max(one.0), all.1 + one.1));
    format!("{started_at}.{retries}")
}

/// With no gate and no `onFailure`, nothing halts. People must still hear of a commit that does not become Ready.
fn failing(source: &SourceView, parts: &[Part], now: Timestamp) -> Option<Failure> {
    let open = || parts.iter().filter(|part| !part.rollout.complete && part.rollout.halted.is_empty());
    let commit = &open()
        .filter(|it| failing_on(it.view, now).next().is_some())
        .max_by_key(|it| &it.entry.started_at)?
        .entry
        .commit;
    let own = open().filter(|part| part.entry.commit == *commit);
    let found = own.flat_map(|part| failing_on(part.view, now).map(|(cluster, report)| (part.view, cluster, report)));
    let attempt = attempt(parts.iter().filter(|part| part.entry.commit == *commit));
    Some(Failure { commit: commit.clone(), attempt, ..on_clusters(source, found)? })
}

fn failing_on(view: &BundleView, now: Timestamp) -> impl Iterator<Item = (&Key, &Report)> {
    let spec = &view.bundle.spec;
    let strategy = Strategy::parse(&spec.rollout_strategy, spec.options.helm.timeout_seconds.try_into().unwrap_or(0));
    let limit = strategy.map(|strategy| strategy.progress_deadline).ok();
    let reports =
        view.unready.iter().filter_map(|(key, deployment)| Some((key, view.report.clusters.get(key)?, deployment)));
    reports.filter_map(move |(cluster, report, deployment)| {
        let spec = &deployment.spec;
        let status = deployment.reported();
        let is_late =
            spec.promoted_at.parse().ok().zip(limit).is_some_and(|(at, limit): (Timestamp, _)| at + limit <= now);
        let is_trying = status::has_begun(spec, status) && status.ready_deployment_id != spec.deployment_id;
        let has_failed =
            report.state == State::ErrApplied || status::has_failed_for_good(spec, status) || (is_trying && is_late);
        let has_newest = spec.deployment_id == spec.staged_deployment_id;
        (has_failed && has_newest && !report.offline && !spec.paused).then_some((cluster, report))
    })
}

/// A failure of these deployments, that has stopped nothing yet.
pub fn on_clusters<'a>(
    source: &SourceView,
    found: impl Iterator<Item = (&'a BundleView, &'a Key, &'a Report)>,
) -> Option<Failure> {
    let mut failure = Failure { verb: "is failing".into(), ..Failure::default() };
    for (view, cluster, report) in found {
        if failure.command.is_empty() {
            failure.command = format!("why {} {}", view.name(), source.cluster_name(&cluster.to_string()));
        }
        failure.bundles.insert(view.name());
        failure.clusters.insert(cluster.to_string());
        failure.causes.push(report.cause().unwrap_or("it is not Ready".into()));
    }
    (!failure.clusters.is_empty()).then_some(failure)
}

fn rollback(parts: &[Part]) -> Option<Rollback> {
    let undone = || parts.iter().filter(|part| part.rollout.rolled_back);
    let entry = undone().map(|part| part.entry).max_by_key(|entry| &entry.started_at)?;
    let of_commit = || parts.iter().filter(|part| part.entry.commit == entry.commit);
    Some(Rollback {
        id: format!("{}.{}", entry.commit, attempt(of_commit())),
        at: seconds(&entry.started_at),
        from: entry.commit.clone(),
        to: String::new(),
        bundles: of_commit().filter(|part| part.rollout.rolled_back).map(|part| part.view.name()).collect(),
    })
}
