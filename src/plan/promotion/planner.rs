//! Plans one GitRepo's Assignment: first what people have asked, then each stage's verdict and its next commit.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{
    AssignedRevision, AssignmentSpec, GateStatus, HandledRequest, Pin, SourceRevision, StageAssignment,
    StageHistoryEntry, StageOutcome,
};
use tidegate_model::base::limits;
use tidegate_model::stages::{ALL, StageRule};
use tidegate_model::status::conditions::{exact_time, time};

use super::eligible::Pipeline;
use super::progress::{Failure, Progress, PromotionState};
use super::requests::{self, Effect, Refusal, Request};
use super::revisions::{KEPT, Revisions, not_before};
use super::stage_names::follow_criteria;
use super::succession::{successors, withdraw_approval};
use super::verdict::{self, Verdict};
use crate::rollout::checks;

/// How long nothing must have moved in a stage before it gives up a commit that has neither passed nor failed. Between
/// two steps of a rollout nothing moves either, for a moment.
const IDLE_LIMIT: Duration = Duration::from_secs(5);
/// How many commits in a row may give way to a possible fix. With no limit, steady pushes would let none pass.
const MAX_SUPERSEDED: i64 = 2;
const REQUESTS_PER_STAGE: usize = 20;

#[derive(Debug, Default)]
pub struct PromotionPlan {
    /// The `renames` of a revision that it assigns anew are still those of the one before.
    pub assignment: AssignmentSpec,
    /// The commits that a request waits for, and that must be read from the remote.
    pub to_fetch: Vec<Wanted>,
    /// When time alone may change this plan.
    pub wake_at: Option<Timestamp>,
}

/// A commit that is not kept.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wanted {
    pub commit: String,
    /// The SourceRevision whose settings it is to be read with, or empty for the present ones.
    pub like: String,
}

/// `requests` are the specs of the stages' Promotions, whether they have been handled or not.
pub fn plan(
    rules: &[StageRule],
    current: &AssignmentSpec,
    requests: &[Request],
    state: &PromotionState,
    now: Timestamp,
) -> PromotionPlan {
    let plan = PromotionPlan { assignment: current.clone(), ..PromotionPlan::default() };
    let mut planner = Planner { rules, state, now, plan, changed: Vec::new() };
    planner.follow_rules();
    for request in requests.iter().filter(|request| !request.is_handled_in(current)) {
        planner.handle(request);
    }
    for rule in rules {
        planner.judge(rule);
        planner.advance(rule);
    }
    if rules.is_empty() {
        planner.follow_branch();
    }
    planner.plan
}

/// The Assignment after an edit of the list of stages, with no stage judged or advanced.
pub(super) fn with_rules(
    rules: &[StageRule],
    current: &AssignmentSpec,
    state: &PromotionState,
    now: Timestamp,
) -> AssignmentSpec {
    let plan = PromotionPlan { assignment: current.clone(), ..PromotionPlan::default() };
    let mut planner = Planner { rules, state, now, plan, changed: Vec::new() };
    planner.follow_rules();
    planner.plan.assignment
}

impl Request {
    pub fn is_handled_in(&self, assignment: &AssignmentSpec) -> bool {
        let last = assignment.requests.iter().find(|handled| handled.stage == self.stage);
        self.spec.action.is_none() || last.is_some_and(|last| last.request == self.spec)
    }

    /// Its entry in the Assignment.
    pub fn handled(&self, commit: String, refusal: String) -> HandledRequest {
        let Self { stage, spec, time: at, is_verified } = self.clone();
        HandledRequest { stage, request: spec, commit, time: time(at), verified: is_verified, refusal }
    }
}

struct Planner<'a> {
    rules: &'a [StageRule],
    state: &'a PromotionState,
    now: Timestamp,
    plan: PromotionPlan,
    /// The stages that this plan has given another commit. Their progress is that of the one before.
    changed: Vec<String>,
}

impl<'a> Planner<'a> {
    fn pipeline(&self) -> Pipeline<'_> {
        Pipeline { rules: self.rules, assignment: &self.plan.assignment, state: self.state }
    }

    fn stage(&mut self, name: &str) -> &mut StageAssignment {
        let stages = &mut self.plan.assignment.stages;
        let index = stages.iter().position(|stage| stage.name == name).unwrap_or_else(|| {
            stages.push(StageAssignment { name: name.into(), ..StageAssignment::default() });
            stages.len() - 1
        });
        &mut stages[index]
    }

    /// The same revision, borrowed from the state and not from the plan.
    fn own(&self, revision: Option<&SourceRevision>) -> Option<&'a SourceRevision> {
        self.state.revisions.get(&revision?.name_any())
    }

    fn progress(&self, name: &str) -> Option<&'a Progress> {
        self.state.progress.get(name).filter(|_| !self.changed.iter().any(|changed| changed == name))
    }

    fn wake_at(&mut self, time: Option<Timestamp>) {
        self.plan.wake_at = self.plan.wake_at.into_iter().chain(time).min();
    }

    /// Drops the stages that the GitRepo has lost. A new one starts with what its clusters run.
    fn follow_rules(&mut self) {
        let Self { rules, state, .. } = *self;
        let stages = &mut self.plan.assignment.stages;
        follow_criteria(rules, stages);
        let has_rule = |stage: &StageAssignment| rules.iter().any(|rule| rule.name == stage.name);
        let is_first = stages.iter().all(|stage| stage.name == ALL && !has_rule(stage));
        let all = stages.iter().find(|stage| stage.name == ALL).cloned();
        if !is_first {
            stages.extend(successors(rules, stages, state));
        }
        stages.retain(|stage| has_rule(stage) || (rules.is_empty() && stage.name == ALL));
        stages.sort_by_key(|stage| rules.iter().position(|rule| rule.name == stage.name));
        let running = match all.as_ref().and_then(|all| all.assigned.as_ref()) {
            Some(assigned) => state.revisions.get(&assigned.revision),
            None => state.revisions.head().filter(|head| head.spec.without_stages),
        };
        let is_everywhere = rules.iter().all(|rule| state.settled.contains(&rule.name));
        for rule in rules {
            self.stage(&rule.name).criteria.clone_from(&rule.criteria_hash);
            self.stage(&rule.name).held |= is_first && all.as_ref().is_some_and(|all| all.held);
            let Some(running) = running.filter(|_| is_first) else { continue };
            if !state.settled.contains(&rule.name) {
                // Its clusters are behind. If they are so on one commit, that is the stage's.
                let behind = state.running.get(&rule.name).filter(|names| names.len() == 1).and_then(|it| it.first());
                if let Some(behind) = behind.and_then(|name| state.revisions.get(name)).filter(|it| *it != running) {
                    self.assign(&rule.name, behind, None, false);
                }
                continue;
            }
            self.assign(&rule.name, running, None, false);
            if is_everywhere && running.spec.error.is_empty() {
                self.pass(&rule.name);
            }
        }
    }

    fn handle(&mut self, request: &Request) {
        let Request { stage: name, spec, time, .. } = request;
        let before = self.plan.assignment.clone();
        let effect = requests::decide(self.rules, &before, self.state, name, spec);
        let revision = self.own(effect.as_ref().ok().and_then(Effect::revision));
        let asked_at = Some((*time).min(self.now));
        match (&effect, revision) {
            (Err(Refusal::NotFetched(commit)), _) => {
                let like = self.pipeline().current(name).map(ResourceExt::name_any).unwrap_or_default();
                return self.plan.to_fetch.push(Wanted { commit: commit.clone(), like });
            }
            // A GitRepo with no stages follows its branch, which is all that a promotion can bring back.
            (Ok(Effect::Approve(_)), _) if self.rules.is_empty() => {
                self.plan.assignment.stages.iter_mut().for_each(|stage| stage.held = false);
            }
            (Ok(Effect::Approve(_)), Some(revision)) => {
                let stage = self.stage(name);
                stage.approved_commit.clone_from(&revision.spec.commit);
                stage.approved_revision = revision.name_any();
                stage.approved_at = asked_at.map(exact_time).unwrap_or_default();
            }
            (Ok(Effect::Promote(_) | Effect::Retry(_)), Some(revision)) => self.promote(name, revision, asked_at),
            (Ok(Effect::RollBack(_)), Some(revision)) => self.roll_back(name, revision, asked_at),
            (Ok(Effect::Pin(_)), Some(revision)) => self.pin(name, &spec.cluster, revision, *time),
            (Ok(Effect::Unpin), _) => self.plan.assignment.pins.retain(|pin| pin.cluster != spec.cluster),
            _ => {}
        }
        let commit = revision.map(|revision| revision.spec.commit.clone()).unwrap_or_default();
        let refusal = effect.err().map(|refusal| limits::cut(&refusal.to_string(), limits::DETAIL_BYTES));
        let log = &mut self.plan.assignment.requests;
        log.insert(0, request.handled(commit, refusal.unwrap_or_default()));
        if let Some((oldest, _)) = log.iter().enumerate().filter(|(_, it)| it.stage == *name).nth(REQUESTS_PER_STAGE) {
            log.remove(oldest);
        }
    }

    /// Gives the stage a commit that a person has named. That ends a hold, and tries a failed commit again.
    fn promote(&mut self, name: &str, revision: &SourceRevision, asked_at: Option<Timestamp>) {
        let outcome = self.pipeline().outcome(name, revision);
        let is_current = self.pipeline().current(name) == Some(revision);
        if !is_current || outcome == Some(StageOutcome::Failed) {
            self.assign(name, revision, asked_at, false);
        }
        // With no stage after it, a commit that is not the branch's stays only while it is held.
        let is_off_branch = self.rules.is_empty() && self.state.revisions.head() != Some(revision);
        let stage = self.stage(name);
        stage.retries += i64::from(outcome == Some(StageOutcome::Failed));
        stage.held = is_off_branch;
        stage.assigned.iter_mut().for_each(|assigned| assigned.rollback = false);
        withdraw_approval(stage);
    }

    fn roll_back(&mut self, name: &str, revision: &SourceRevision, asked_at: Option<Timestamp>) {
        let revisions = &self.state.revisions;
        // The later stages must not take them either, even if someone has promoted them already.
        let mut undone = Vec::new();
        for entry in self.stage(name).history.iter_mut().filter(|entry| entry.outcome != StageOutcome::Failed) {
            if revisions.get(&entry.revision).is_some_and(|later| later.spec.read_at > revision.spec.read_at) {
                entry.outcome = StageOutcome::RolledBack;
                undone.push(entry.revision.clone());
            }
        }
        let later = self.plan.assignment.stages.iter_mut().skip_while(|stage| stage.name != name);
        later.filter(|stage| undone.contains(&stage.approved_revision)).for_each(withdraw_approval);
        self.assign(name, revision, asked_at, true);
        let stage = self.stage(name);
        stage.held = true;
        withdraw_approval(stage);
    }

    fn pin(&mut self, name: &str, cluster: &str, revision: &SourceRevision, asked_at: Timestamp) {
        let of_stage = self.pipeline().stage(name).and_then(|stage| stage.assigned.clone());
        let pins = &mut self.plan.assignment.pins;
        let old = pins.extract_if(.., |pin| pin.cluster == cluster).next().map(|pin| pin.assigned).or(of_stage);
        let assigned = self.assigned(old, revision, Some(asked_at.min(self.now)), false);
        self.plan.assignment.pins.push(Pin { cluster: cluster.into(), assigned });
    }

    /// The time never comes from the clock: a restored hub that goes on by itself must write stamps that agents refuse.
    fn assigned(
        &self,
        old: Option<AssignedRevision>,
        revision: &SourceRevision,
        asked_at: Option<Timestamp>,
        rollback: bool,
    ) -> AssignedRevision {
        let read_at = revision.spec.read_at.parse().unwrap_or_default();
        let head = self.state.revisions.head().filter(|_| self.rules.is_empty() && old.is_none());
        let last = old.as_ref().map(|old| old.since.as_str()).or(head.map(|head| head.spec.read_at.as_str()));
        AssignedRevision {
            revision: revision.name_any(),
            commit: revision.spec.commit.clone(),
            since: exact_time(not_before(asked_at.unwrap_or_default().max(read_at), last)),
            rollback,
            renames: old.map(|old| old.renames).unwrap_or_default(),
        }
    }

    fn assign(&mut self, name: &str, revision: &SourceRevision, asked_at: Option<Timestamp>, rollback: bool) {
        let pipeline = self.pipeline();
        let has_passed = |revision| pipeline.outcome(name, revision) == Some(StageOutcome::Passed);
        // A commit that changes no bundle has nothing new to show.
        let is_same =
            pipeline.current(name).is_some_and(|old| old.spec.digest == revision.spec.digest && has_passed(old));
        let is_proven = (is_same && revision.spec.error.is_empty()) || (rollback && has_passed(revision));
        let old = self.stage(name).assigned.clone();
        let assigned = self.assigned(old, revision, asked_at, rollback);
        let started_at = time(self.now);
        let stage = self.stage(name);
        if let Some(last) = stage.history.first_mut().filter(|last| last.outcome == StageOutcome::Progressing) {
            last.outcome = StageOutcome::Superseded;
            last.checks = checks::worst([&stage.gate]);
        }
        let AssignedRevision { revision, commit, .. } = assigned.clone();
        stage.history.retain(|entry| entry.revision != revision);
        stage.history.insert(0, StageHistoryEntry { revision, commit, started_at, ..StageHistoryEntry::default() });
        stage.history.truncate(KEPT);
        stage.assigned = Some(assigned);
        stage.gate = GateStatus::default();
        stage.confirmation_request.clear();
        stage.idle_since.clear();
        if is_proven {
            self.pass(name);
        }
        self.changed.push(name.into());
    }

    fn pass(&mut self, name: &str) {
        let stage = self.stage(name);
        stage.passed_since = stage.assigned.as_ref().map(|assigned| assigned.since.clone()).unwrap_or_default();
        Self::conclude(stage, StageOutcome::Passed, "");
    }

    fn conclude(stage: &mut StageAssignment, outcome: StageOutcome, cause: &str) {
        if let Some(entry) = stage.history.first_mut() {
            entry.outcome = outcome;
            entry.checks = checks::worst([&stage.gate]);
            entry.cause = limits::cut(cause, limits::DETAIL_BYTES);
        }
        stage.superseded = 0;
        stage.gate = GateStatus::default();
        stage.confirmation_request.clear();
        stage.idle_since.clear();
    }

    fn judge(&mut self, rule: &StageRule) {
        let name = &rule.name;
        let Some(current) = self.own(self.pipeline().current(name)) else { return };
        if self.pipeline().outcome(name, current) != Some(StageOutcome::Progressing) {
            return;
        }
        let now = self.now;
        let verdict = match self.progress(name) {
            _ if !current.spec.error.is_empty() => {
                Verdict::Failed(Failure { cause: current.spec.error.clone(), rolls_back: false })
            }
            Some(progress) => verdict::judge(&rule.gate, &mut self.stage(name).gate, progress, now),
            None => return,
        };
        match verdict {
            Verdict::Passed => self.pass(name),
            Verdict::Failed(Failure { cause, rolls_back }) => {
                let failing = self.progress(name).map(Progress::failing).unwrap_or_default();
                Self::conclude(self.stage(name), StageOutcome::Failed, &cause);
                self.stage(name)
                    .history
                    .iter_mut()
                    .take(1)
                    .for_each(|entry| entry.failed_clusters.clone_from(&failing));
                // The other bundles of the commit go back too, or the clusters would be left with a part of it.
                if let Some(earlier) = self.own(self.pipeline().last_passed(name)).filter(|_| rolls_back) {
                    self.assign(name, earlier, None, true);
                }
            }
            Verdict::Progressing { deadline } => self.wake_at(deadline),
            Verdict::Soaking { until } => self.wake_at(Some(until)),
            Verdict::Checking => self.stage(name).confirmation_request.clear(),
            Verdict::Unconfirmed { since } => self.stage(name).confirmation_request = exact_time(since),
        }
    }

    /// Gives the stage its next commit, if there is one and the present one may be left.
    fn advance(&mut self, rule: &StageRule) {
        let name = &rule.name;
        let stage = self.stage(name).clone();
        let approved = self.own(self.pipeline().approved(name));
        let is_automatic = !stage.held && !rule.requires_approval;
        let next = approved.or(self.own(self.pipeline().next_arrival(name)).filter(|_| is_automatic));
        let Some(next) = next.filter(|next| !self.pipeline().is_in_doubt(name, next)) else {
            return self.stage(name).idle_since.clear();
        };
        let is_open = stage.history.first().is_some_and(|entry| entry.outcome == StageOutcome::Progressing);
        let is_soaking = is_open && !stage.gate.ready_since.is_empty();
        if !is_open || (approved.is_some() && !is_soaking) || self.may_supersede(rule, next) {
            match approved {
                Some(_) => self.promote(name, next, stage.approved_at.parse().ok()),
                None => self.assign(name, next, None, false),
            }
        }
    }

    /// Whether `next` replaces a commit that has neither passed nor failed.
    fn may_supersede(&mut self, rule: &StageRule, next: &SourceRevision) -> bool {
        let name = &rule.name;
        let Some(current) = self.own(self.pipeline().current(name)) else { return true };
        let Some(progress) = self.progress(name) else { return false };
        let now = self.now;
        let is_promoted = self.pipeline().is_promoted(name, current);
        let stage = self.stage(name);
        let soak_end = stage.gate.ready_since.parse().ok().map(|since: Timestamp| since + rule.gate.soak);
        if soak_end.is_none() && progress.erring.len() > rule.gate.max_failures {
            return true;
        }
        let is_unready = soak_end.is_none() && !is_promoted && !progress.unready_bundles.is_empty();
        if is_unready
            && stage.superseded < MAX_SUPERSEDED
            && !Revisions::changed_between(current, next).is_disjoint(&progress.unready_bundles)
        {
            stage.superseded += 1;
            return true;
        }
        // A dead agent confirms no soak, but it is soon offline, and its deadline then ends the wait.
        let awaits_word = !stage.confirmation_request.is_empty() || checks::await_answer(&stage.gate);
        let is_confirming = awaits_word && progress.unready().next().is_none();
        let is_soaking = progress.is_soaking || soak_end.is_some_and(|end| now < end || is_confirming);
        // A later stage waits for this very commit, so standing still is no reason to give it up.
        let is_awaited = is_promoted && stage.approved_revision != next.name_any();
        if progress.is_moving || is_soaking || is_awaited {
            stage.idle_since.clear();
            return false;
        }
        let idle_since = stage.idle_since.parse().unwrap_or(now);
        stage.idle_since = exact_time(idle_since);
        self.wake_at(Some(idle_since + IDLE_LIMIT));
        idle_since + IDLE_LIMIT <= now
    }

    /// With no stages, the one stage exists from a rollback until its clusters are back on the head of the branch.
    fn follow_branch(&mut self) {
        let Some(head) = self.state.revisions.head() else { return };
        if self.pipeline().stage(ALL).is_none_or(|stage| stage.held) {
            return;
        }
        if self.pipeline().current(ALL) != Some(head) || self.stage(ALL).assigned.iter().any(|it| it.rollback) {
            let asked = self.plan.assignment.requests.first().and_then(|request| request.time.parse().ok());
            self.assign(ALL, head, asked, false);
        } else if self.progress(ALL).is_some_and(|progress| progress.unready().next().is_none()) {
            self.plan.assignment.stages.clear();
        }
    }
}
