//! Finds the commits that a stage may take.

use kube::ResourceExt;
use tidegate_api::{AssignmentSpec, SourceRevision, StageAssignment, StageHistoryEntry, StageOutcome};
use tidegate_model::stages::StageRule;

use super::progress::PromotionState;
use super::revisions::Revisions;
use super::verdict;

/// A GitRepo's stages at one moment.
#[derive(Clone, Copy)]
pub struct Pipeline<'a> {
    pub rules: &'a [StageRule],
    pub assignment: &'a AssignmentSpec,
    pub state: &'a PromotionState,
}

impl<'a> Pipeline<'a> {
    pub fn stage(&self, name: &str) -> Option<&'a StageAssignment> {
        self.assignment.stages.iter().find(|stage| stage.name == name)
    }

    pub fn current(&self, name: &str) -> Option<&'a SourceRevision> {
        self.state.revisions.get(&self.stage(name)?.assigned.as_ref()?.revision)
    }

    pub fn outcome(&self, name: &str, revision: &SourceRevision) -> Option<StageOutcome> {
        let entry = self.stage(name)?.history.iter().find(|entry| entry.revision == revision.name_any());
        entry.map(|entry| entry.outcome)
    }

    /// The stage before this one.
    pub fn previous(&self, name: &str) -> Option<&'a StageRule> {
        let index = self.rules.iter().position(|rule| rule.name == name)?;
        self.rules.get(index.checked_sub(1)?)
    }

    /// Whether it has passed the stage before. The first stage may have any commit of the branch.
    pub fn has_passed_before(&self, name: &str, revision: &SourceRevision) -> bool {
        match self.previous(name) {
            Some(previous) => self.outcome(&previous.name, revision) == Some(StageOutcome::Passed),
            None => !revision.spec.hotfix,
        }
    }

    /// Whether the stage before still runs it, and is not known to be well on it.
    pub fn is_in_doubt(&self, name: &str, revision: &SourceRevision) -> bool {
        let is_current = |previous: &&StageRule| {
            self.current(&previous.name).is_some_and(|current| current.spec.digest == revision.spec.digest)
        };
        self.previous(name).filter(is_current).is_some_and(|previous| {
            self.state.progress.get(&previous.name).is_none_or(|it| verdict::is_failing(&previous.gate, it))
        })
    }

    /// Those that have passed the stage before and are newer than what this one has or has given up, newest first.
    ///
    /// A hotfix goes nowhere unasked, or the right to promote to the first stage would reach the last.
    pub fn arrivals(&self, name: &str) -> Vec<&'a SourceRevision> {
        let history = self.stage(name).into_iter().flat_map(|stage| stage.history.iter().enumerate());
        let counts = history.filter(|(age, entry)| *age == 0 || entry.outcome != StageOutcome::Passed);
        let read = counts.filter_map(|(_, entry)| self.state.revisions.get(&entry.revision));
        let latest = read.map(|revision| &revision.spec.read_at).max();
        let newer = self.state.revisions.iter().take_while(|revision| Some(&revision.spec.read_at) > latest);
        let passed = newer.filter(|revision| !revision.spec.hotfix && self.has_passed_before(name, revision));
        let sound = passed.filter(|revision| revision.unverified().is_none() && !self.is_unproven(name, revision));
        sound.filter(|revision| !self.predates_hotfix(name, revision)).collect()
    }

    /// Whether an earlier stage has failed it, was rolled back from it, or is still trying it, as after a reorder.
    fn is_unproven(&self, name: &str, revision: &SourceRevision) -> bool {
        let mut earlier = self.rules.iter().take_while(|rule| rule.name != name);
        earlier.any(|it| {
            matches!(
                self.outcome(&it.name, revision),
                Some(StageOutcome::Failed | StageOutcome::Progressing | StageOutcome::RolledBack)
            )
        })
    }

    /// Whether a `promote` that names no commit may take it.
    pub fn is_on_offer(&self, name: &str, revision: &SourceRevision) -> bool {
        !revision.spec.hotfix && self.has_passed_before(name, revision) && !self.is_unproven(name, revision)
    }

    /// A Bundle that it changes in this stage, and takes out of all the stages before.
    pub fn withdrawn_bundle(&self, name: &str, revision: &SourceRevision) -> Option<&'a String> {
        self.state.withdrawn.get(name)?.get(&revision.name_any())
    }

    /// The first stage in which it has failed.
    pub fn failed_in(&self, revision: &SourceRevision) -> Option<&'a StageRule> {
        self.rules.iter().find(|rule| self.outcome(&rule.name, revision) == Some(StageOutcome::Failed))
    }

    /// A Bundle that it would change in this stage to something whose rollout has failed. That matters for a commit
    /// that no stage has passed, such as one from before the GitRepo had stages.
    pub fn failed_bundle(&self, name: &str, revision: &SourceRevision) -> Option<&'a String> {
        let revisions = &self.state.revisions;
        let has_passed = |stage: &StageAssignment| {
            matches!(self.outcome(&stage.name, revision), Some(StageOutcome::Passed | StageOutcome::RolledBack))
        };
        let current =
            self.current(name).or(revisions.head()).filter(|_| !self.assignment.stages.iter().any(has_passed))?;
        let changed = Revisions::changed_between(current, revision);
        let repeats = |(bundle, commit): &&(String, String)| {
            let is_same = |failed: &&SourceRevision| {
                failed.spec.read_at <= revision.spec.read_at
                    && !Revisions::changed_between(failed, revision).contains(bundle)
            };
            changed.contains(bundle) && revisions.of_commit(commit).iter().any(is_same)
        };
        self.state.failed_changes.iter().find(repeats).map(|(bundle, _)| bundle)
    }

    /// The history's entry for the commit from which a failure has rolled the stage back.
    pub fn rolled_back_from(&self, name: &str) -> Option<&'a StageHistoryEntry> {
        let stage = self.stage(name).filter(|it| !it.held && it.assigned.as_ref().is_some_and(|it| it.rollback))?;
        stage.history.get(1).filter(|entry| entry.outcome == StageOutcome::Failed)
    }

    /// Whether it has all that a failure has rolled back here, unchanged. A rollback must outlast an unrelated commit.
    fn repeats_failure(&self, name: &str, revision: &SourceRevision) -> bool {
        let failed = self.rolled_back_from(name).and_then(|entry| self.state.revisions.get(&entry.revision));
        let Some((failed, current)) = failed.zip(self.current(name)) else { return false };
        let changed = Revisions::changed_between(current, failed);
        !changed.is_empty() && changed.is_disjoint(&Revisions::changed_between(failed, revision))
    }

    /// Whether the stage runs a hotfix, and this commit was on the branch when that was promoted. An edit of the GitRepo
    /// has a commit read again, which makes it no newer.
    pub fn predates_hotfix(&self, name: &str, revision: &SourceRevision) -> bool {
        let Some(hotfix) = self.current(name).filter(|current| current.spec.hotfix) else { return false };
        let commit = &revision.spec.commit;
        let since = self.stage(name).and_then(|stage| stage.assigned.as_ref()).map(|assigned| &assigned.since);
        let is_earlier = |read: &&SourceRevision| Some(&read.spec.read_at) <= since;
        !self.state.revisions.includes(commit, &hotfix.spec.commit)
            && (hotfix.spec.ancestors.contains(commit) || self.state.revisions.of_commit(commit).iter().any(is_earlier))
    }

    /// Whether it has passed the stage before `name`, or still can.
    pub fn can_arrive(&self, name: &str, revision: &SourceRevision) -> bool {
        let Some(previous) = self.previous(name) else { return !revision.spec.hotfix };
        match self.outcome(&previous.name, revision) {
            Some(outcome) => matches!(outcome, StageOutcome::Passed | StageOutcome::Progressing),
            None => {
                let is_ahead = self.current(&previous.name).is_some_and(|it| it.spec.read_at > revision.spec.read_at);
                let is_promoted =
                    self.stage(&previous.name).is_some_and(|it| it.approved_revision == revision.name_any());
                (is_promoted || !(is_ahead || revision.spec.hotfix)) && self.can_arrive(&previous.name, revision)
            }
        }
    }

    /// The one that someone has promoted, and that the stage has yet to take.
    pub fn awaited(&self, name: &str) -> Option<&'a SourceRevision> {
        self.state.revisions.get(&self.stage(name)?.approved_revision).filter(|it| it.unverified().is_none())
    }

    /// The same, once it has passed the stage before.
    pub fn approved(&self, name: &str) -> Option<&'a SourceRevision> {
        self.awaited(name).filter(|revision| self.has_passed_before(name, revision))
    }

    /// The one that the stage takes unasked. It skips none that someone has promoted to a later stage.
    pub fn next_arrival(&self, name: &str) -> Option<&'a SourceRevision> {
        let arrivals = self.arrivals(name);
        let needs_person = |it| self.repeats_failure(name, it) || self.withdrawn_bundle(name, it).is_some();
        let newest = || arrivals.first().filter(|revision| !needs_person(**revision));
        arrivals.iter().find(|revision| self.is_promoted(name, revision)).or_else(newest).copied()
    }

    /// Whether someone has promoted it to this stage or a later one, which has yet to take it.
    pub fn is_promoted(&self, name: &str, revision: &SourceRevision) -> bool {
        let mut later =
            self.rules.iter().skip_while(|rule| rule.name != name).filter_map(|rule| self.stage(&rule.name));
        later.any(|stage| stage.approved_revision == revision.name_any())
    }

    /// What a rollback returns to: the latest earlier revision that passed in this stage.
    pub fn last_passed(&self, name: &str) -> Option<&'a SourceRevision> {
        let current = self.current(name);
        let passed = self.stage(name)?.history.iter().skip(1).filter(|entry| entry.outcome == StageOutcome::Passed);
        let revisions = passed.filter_map(|entry| self.state.revisions.get(&entry.revision));
        revisions.filter(|old| old.unverified().is_none()).find(|old| {
            current.is_none_or(|it| old.spec.read_at < it.spec.read_at && old.spec.digest != it.spec.digest)
        })
    }
}
