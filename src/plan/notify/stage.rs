//! How far the commits of one stage have come, by its history in the Assignment.

use std::collections::BTreeSet;

use tidegate_api::{
    CommitState, SourceRevision, StageAssignment, StageHistoryEntry, StageOutcome, StageState, StageWait, State,
};
use tidegate_model::Key;
use tidegate_model::stored::revision;

use super::rollout::{Change, Commit, Failure, Rollback, Rollout, seconds};
use super::snapshot::SourceView;
use super::{branch, wording};
use crate::promotion::Revisions;

/// A stage may pass one commit and take the next between two plans, so the entries before the newest count too.
const RECENT: usize = 3;

/// For the one stage that holds a source with none at some commit. No gate judges that, and it has no history from before.
pub fn held(source: &SourceView, stage: &StageAssignment) -> Rollout {
    let mut stage = stage.clone();
    let status = source.status().and_then(|status| status.stages.first());
    if let Some((entry, status)) = stage.history.first_mut().zip(status)
        && status.commit == entry.commit
        && status.state == StageState::Passed
    {
        entry.outcome = StageOutcome::Passed;
    }
    let mut rollout = rollout(source, "", &stage);
    rollout.commits.truncate(1);
    let Some(assigned) = stage.assigned.as_ref().filter(|assigned| assigned.rollback) else { return rollout };
    let later = source.revisions.get(&assigned.revision).map(|it| source.revisions.commits_after(it));
    let later = source.revisions.iter().filter(|it| later.iter().any(|all| all.contains(&it.spec.commit)));
    let (waiting, undone): (Vec<_>, Vec<_>) = later.partition(|it| it.spec.read_at > assigned.since);
    let commit = |revision: &SourceRevision, state, cause: &str| Commit {
        commit: revision.spec.commit.clone(),
        state,
        cause: cause.into(),
        past: Some(seconds(&revision.spec.read_at).max(seconds(&assigned.since))),
    };
    rollout.commits.extend(waiting.first().map(|it| commit(it, CommitState::Pending, "")));
    rollout.commits.extend(undone.iter().take(RECENT).map(|it| commit(it, CommitState::Failed, "it was rolled back")));
    rollout
}

pub fn rollout(source: &SourceView, name: &str, stage: &StageAssignment) -> Rollout {
    let case = Case { source, name, stage };
    let status = source.status().into_iter().flat_map(|it| &it.stages).find(|it| it.name == stage.name);
    let next = status.filter(|it| !it.next_commit.is_empty() && !it.held);
    let failure = case.failure();
    let present = stage.history.first().filter(|_| !case.is_rolled_back());
    let erring =
        present.filter(|entry| entry.outcome == StageOutcome::Progressing).and_then(|entry| case.erring(entry));

    let mut commits: Vec<Commit> = stage.history.iter().take(RECENT).enumerate().map(commit).collect();
    if let Some((first, erring)) = commits.first_mut().zip(erring.as_ref()) {
        first.state = CommitState::Failed;
        first.cause = wording::causes(&erring.causes);
    }
    // A commit that has failed here may be on offer again. It is not on its way until someone promotes it.
    let coming = next
        .filter(|next| commits.iter().all(|it| it.commit != next.next_commit || it.state == CommitState::Superseded));
    commits.splice(
        ..0,
        coming.map(|next| Commit {
            commit: next.next_commit.clone(),
            state: CommitState::Pending,
            cause: String::new(),
            past: None,
        }),
    );
    Rollout {
        stage: name.into(),
        total_clusters: status.map_or(0, |status| status.desired_ready_clusters as usize),
        changes: (usize::from(case.is_rolled_back())..RECENT).filter_map(|index| case.change(index)).collect(),
        healthy_at: present
            .filter(|it| it.outcome == StageOutcome::Passed && failure.is_none())
            .map(|it| it.commit.clone()),
        failure: erring.or(failure),
        rollback: case.rollback(),
        awaits_promotion: next
            .filter(|it| it.waits_for == Some(StageWait::Approval) && case.would_change(&it.next_commit))
            .map(|it| it.next_commit.clone()),
        commits,
    }
}

fn commit((index, entry): (usize, &StageHistoryEntry)) -> Commit {
    let (state, cause) = match entry.outcome {
        StageOutcome::Progressing => (CommitState::Pending, ""),
        StageOutcome::Passed => (CommitState::Succeeded, ""),
        StageOutcome::Failed => (CommitState::Failed, entry.cause.as_str()),
        StageOutcome::RolledBack => (CommitState::Failed, "it was rolled back"),
        StageOutcome::Superseded => (CommitState::Superseded, ""),
    };
    Commit {
        commit: entry.commit.clone(),
        state,
        cause: cause.into(),
        past: (index > 0).then(|| seconds(&entry.started_at)),
    }
}

struct Case<'a> {
    source: &'a SourceView,
    name: &'a str,
    stage: &'a StageAssignment,
}

impl Case<'_> {
    fn is_rolled_back(&self) -> bool {
        self.stage.assigned.as_ref().is_some_and(|assigned| assigned.rollback)
    }

    fn would_change(&self, commit: &str) -> bool {
        let revisions = &self.source.revisions;
        let own = self.stage.assigned.as_ref().and_then(|assigned| revisions.get(&assigned.revision));
        own.zip(revisions.of_commit(commit).first().copied())
            .is_none_or(|(own, next)| own.spec.digest != next.spec.digest)
    }

    /// The Bundles in which an entry of the history differs from the one before it.
    fn changed(&self, index: usize) -> BTreeSet<String> {
        let revision = |index| self.source.revisions.get(&self.stage.history.get::<usize>(index)?.revision);
        // A rollback moves the entry that it returns to up to the front.
        let before = if index == 1 && self.is_rolled_back() { 0 } else { index + 1 };
        match (revision(before), revision(index)) {
            (Some(old), Some(new)) => Revisions::changed_between(old, new),
            (None, Some(first)) => revision::open(first).unwrap_or_default().into_keys().collect(),
            _ => BTreeSet::new(),
        }
    }

    fn change(&self, index: usize) -> Option<Change> {
        let entry = self.stage.history.get(index)?;
        let revision = self.source.revisions.get(&entry.revision)?;
        let bundles = self.changed(index);
        Some(Change {
            id: revision.spec.digest.clone(),
            commit: entry.commit.clone(),
            started_at: if index == 0 && !bundles.is_empty() { seconds(&entry.started_at) } else { 0 },
            bundles,
            is_complete: entry.outcome == StageOutcome::Passed,
        })
    }

    fn failure(&self) -> Option<Failure> {
        let history = &self.stage.history;
        let index = history.iter().position(|entry| entry.outcome == StageOutcome::Failed)?;
        let entry = &history[index];
        let read_at = |entry: &StageHistoryEntry| self.source.revisions.get(&entry.revision).map(|it| &it.spec.read_at);
        // A rollback passes too, and mends nothing.
        let is_mend =
            |later: &StageHistoryEntry| later.outcome == StageOutcome::Passed && read_at(later) >= read_at(entry);
        (!history[..index].iter().any(is_mend)).then(|| Failure {
            commit: entry.commit.clone(),
            attempt: entry.started_at.clone(),
            stopped: 1,
            verb: "has failed".into(),
            bundles: self.changed(index),
            clusters: entry.failed_clusters.iter().cloned().collect(),
            causes: vec![entry.cause.clone()],
            command: match self.source.revisions.get(&entry.revision).is_some_and(|it| !it.spec.error.is_empty()) {
                true => "check".into(),
                false => format!("retry {} --gitrepo --stage {}", self.source.key.name, self.stage.name),
            },
            ..Failure::default()
        })
    }

    /// The stage fails the commit only at its deadline.
    fn erring(&self, entry: &StageHistoryEntry) -> Option<Failure> {
        let found = self.source.bundles.iter().flat_map(|view| {
            let standings = view.report.stages.get(&self.stage.name).into_iter().flat_map(|own| &own.standings);
            let reports = standings
                .filter_map(move |(cluster, _): &(Key, _)| Some((view, cluster, view.report.clusters.get(cluster)?)));
            reports.filter(|(_, _, report)| report.state == State::ErrApplied && !report.offline)
        });
        let failure = branch::on_clusters(self.source, found).filter(|_| !self.name.is_empty())?;
        Some(Failure { commit: entry.commit.clone(), attempt: entry.started_at.clone(), ..failure })
    }

    fn rollback(&self) -> Option<Rollback> {
        let assigned = self.stage.assigned.as_ref().filter(|assigned| assigned.rollback)?;
        let head = self.source.status().map(|status| &status.commit);
        Some(Rollback {
            id: assigned.since.clone(),
            at: seconds(&self.stage.history.first()?.started_at),
            from: self.stage.history.get(1).map(|entry| &entry.commit).or(head).cloned().unwrap_or_default(),
            to: assigned.commit.clone(),
            bundles: if self.stage.history.len() > 1 { self.changed(0) } else { BTreeSet::new() },
        })
    }
}
