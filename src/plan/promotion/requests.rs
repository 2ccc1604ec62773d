//! Decides what one person's request does to a stage. The commands ask the same, to show that beforehand.

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{AssignmentSpec, PromotionAction, PromotionSpec, SourceRevision, StageOutcome};
use tidegate_model::base::syntax;
use tidegate_model::stages::StageRule;

use super::eligible::Pipeline;
use super::progress::PromotionState;

/// The spec of one stage's Promotion.
#[derive(Clone)]
pub struct Request {
    pub stage: String,
    pub spec: PromotionSpec,
    /// When the hub stored it.
    pub time: Timestamp,
    /// The API server has checked its `requestedBy`.
    pub is_verified: bool,
}

pub enum Effect<'a> {
    /// The stage takes it once it has passed the stage before, and a running soak has ended.
    Approve(&'a SourceRevision),
    /// The stage takes it at once.
    Promote(&'a SourceRevision),
    /// The same, past its gates, budgets and windows. It then takes no other until it is promoted.
    RollBack(&'a SourceRevision),
    /// The stage takes a commit that has failed there again.
    Retry(&'a SourceRevision),
    Pin(&'a SourceRevision),
    Unpin,
    /// The commit is on the hub now, and nothing changes.
    Fetched(&'a SourceRevision),
}

impl<'a> Effect<'a> {
    pub fn revision(&self) -> Option<&'a SourceRevision> {
        match *self {
            Self::Approve(it) | Self::Promote(it) | Self::RollBack(it) | Self::Retry(it) | Self::Pin(it) => Some(it),
            Self::Fetched(it) => Some(it),
            Self::Unpin => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("give the commit as at least 7 of its digits, as `git rev-parse` prints them")]
    InvalidCommit,
    #[error("more than one commit starts with {0}; give more digits")]
    AmbiguousCommit(String),
    /// The controller reads it from the remote, and then decides again.
    #[error("the hub has not read the commit {0:.12}")]
    NotFetched(String),
    #[error("cannot read the commit {commit:.12}: {error}")]
    CannotFetch { commit: String, error: String },
    #[error("the hub does not keep the commit {0:.12}; `tidegate stages` lists those that it does")]
    NotKept(String),
    #[error("the hub has read the commit again since it showed you the changes; run the command again")]
    Changed,
    #[error("a part of the commit {commit:.12} cannot be read: {error}")]
    Unreadable { commit: String, error: String },
    #[error("the commit {commit:.12} {cause}")]
    Unverified { commit: String, cause: String },
    #[error("no commit has passed the stage before; name one with --commit")]
    NothingPassed,
    #[error(
        "the commit {commit:.12} has not passed {previous}, and is not on its way there; to take it anyway, pass --now"
    )]
    WillNotPass { commit: String, previous: String },
    #[error("the commit {commit:.12} has failed in the stage {stage}; name another commit, or pass --now")]
    HasFailed { commit: String, stage: String },
    #[error(
        "the commit {commit:.12} has a change to {bundle} that has failed or was rolled back; name another commit, or pass --now"
    )]
    HasFailedChange { commit: String, bundle: String },
    #[error(
        "the commit {commit:.12} is newer than the stage's, and has not passed {previous}; name the commit to go back \
         to, or pass --now"
    )]
    NotEarlier { commit: String, previous: String },
    #[error("no earlier commit has passed in the stage; name one with --to")]
    NothingEarlier,
    #[error("no commit has failed in the stage")]
    NothingFailed,
    #[error("the cluster {0} does not exist, or is in another stage")]
    NotInStage(String),
    #[error("the cluster {0} is not pinned")]
    NotPinned(String),
    #[error("this GitRepo follows the GitRepo {0} until that is deleted; ask there, or delete it")]
    Renaming(String),
    #[error("the request has no action")]
    NoAction,
}

pub fn decide<'a>(
    rules: &'a [StageRule],
    assignment: &'a AssignmentSpec,
    state: &'a PromotionState,
    stage: &str,
    request: &PromotionSpec,
) -> Result<Effect<'a>, Refusal> {
    let case = Case { pipeline: Pipeline { rules, assignment, state }, stage, request };
    match request.action.ok_or(Refusal::NoAction)? {
        PromotionAction::Promote => case.promote(),
        PromotionAction::Rollback if request.commit.is_empty() => {
            case.pipeline.last_passed(stage).map(Effect::RollBack).ok_or(Refusal::NothingEarlier)
        }
        PromotionAction::Rollback => case.roll_back(),
        PromotionAction::Retry => verified(case.failed().ok_or(Refusal::NothingFailed)?).map(Effect::Retry),
        PromotionAction::Pin => case.pin(),
        PromotionAction::Unpin if assignment.pins.iter().all(|pin| pin.cluster != request.cluster) => {
            Err(Refusal::NotPinned(request.cluster.clone()))
        }
        // The pin of a cluster that is gone, or in no stage, may be ended through any stage.
        PromotionAction::Unpin if !state.stage_of.contains_key(&request.cluster) => Ok(Effect::Unpin),
        PromotionAction::Unpin => case.check_cluster().map(|()| Effect::Unpin),
        PromotionAction::Fetch => case.fetched().map(Effect::Fetched),
    }
}

struct Case<'a, 'b> {
    pipeline: Pipeline<'a>,
    stage: &'b str,
    request: &'b PromotionSpec,
}

impl<'a> Case<'a, '_> {
    fn promote(&self) -> Result<Effect<'a>, Refusal> {
        let Self { pipeline, stage, request } = *self;
        let revisions = &pipeline.state.revisions;
        let revision = match request.commit.as_str() {
            "" if request.now => revisions.head().ok_or(Refusal::NothingPassed)?,
            "" => revisions.iter().find(|it| pipeline.is_on_offer(stage, it)).ok_or(Refusal::NothingPassed)?,
            _ => self.fetched()?,
        };
        verified(revision)?;
        if pipeline.previous(stage).is_some() || revision.spec.hotfix {
            whole(revision)?;
        }
        if request.now {
            Ok(Effect::Promote(revision))
        } else if pipeline.can_arrive(stage, revision) {
            Ok(Effect::Approve(revision))
        } else {
            let previous = pipeline.previous(stage).map(|rule| format!("the stage {}", rule.name));
            let previous = previous.unwrap_or("the head of the branch".into());
            Err(Refusal::WillNotPass { commit: revision.spec.commit.clone(), previous })
        }
    }

    /// A rollback passes all gates, so it must not be the way by which a commit gets past the stage that stopped it.
    fn roll_back(&self) -> Result<Effect<'a>, Refusal> {
        let Self { pipeline, stage, request } = *self;
        let revision = whole(self.kept()?)?;
        if request.now || pipeline.outcome(stage, revision) == Some(StageOutcome::Passed) {
            return Ok(Effect::RollBack(revision));
        }
        self.check_not_failed(revision)?;
        let is_newer = pipeline.current(stage).is_none_or(|current| current.spec.read_at < revision.spec.read_at);
        match pipeline.previous(stage) {
            Some(previous) if is_newer && !pipeline.has_passed_before(stage, revision) => {
                Err(Refusal::NotEarlier { commit: revision.spec.commit.clone(), previous: previous.name.clone() })
            }
            _ => Ok(Effect::RollBack(revision)),
        }
    }

    /// A pinned cluster waits for no gate, so the same holds for a pin to a commit that has failed.
    fn pin(&self) -> Result<Effect<'a>, Refusal> {
        let Self { pipeline, stage, request } = *self;
        self.check_cluster()?;
        let revision = self.kept()?;
        // A cluster may be held at what it has, whatever that is.
        if pipeline.current(stage).or(pipeline.state.revisions.head()) == Some(revision) {
            return Ok(Effect::Pin(revision));
        }
        whole(revision)?;
        if !request.now && pipeline.outcome(stage, revision) != Some(StageOutcome::Passed) {
            self.check_not_failed(revision)?;
        }
        Ok(Effect::Pin(revision))
    }

    fn check_not_failed(&self, revision: &SourceRevision) -> Result<(), Refusal> {
        let commit = revision.spec.commit.clone();
        match (self.pipeline.failed_in(revision), self.pipeline.failed_bundle(self.stage, revision)) {
            (Some(rule), _) => Err(Refusal::HasFailed { commit, stage: rule.name.clone() }),
            (None, Some(bundle)) => Err(Refusal::HasFailedChange { commit, bundle: bundle.clone() }),
            (None, None) => Ok(()),
        }
    }

    /// The revision of the commit that the request names. Of several, the one that has come furthest.
    fn kept(&self) -> Result<&'a SourceRevision, Refusal> {
        let Self { pipeline, stage, request } = *self;
        let commit = syntax::commit_flag(&request.commit).map_err(|_| Refusal::InvalidCommit)?;
        let goes_back = !matches!(request.action, Some(PromotionAction::Promote | PromotionAction::Fetch));
        let current = pipeline.current(stage);
        let mut all = pipeline.state.revisions.of_commit_for(&commit, current.filter(|_| !goes_back));
        if !request.revision.is_empty() {
            return all.into_iter().find(|it| it.name_any() == request.revision).ok_or(Refusal::Changed);
        }
        // A HelmOp has one version with several sets of values.
        if !syntax::is_version(&commit) && all.iter().any(|revision| revision.spec.commit != all[0].spec.commit) {
            return Err(Refusal::AmbiguousCommit(commit));
        }
        // One that was read with no signature must not hide a later reading of a signed tag.
        if all.iter().any(|revision| revision.unverified().is_none()) {
            all.retain(|revision| revision.unverified().is_none());
        }
        // To roll back to the stage's own commit is to undo an edit of the GitRepo.
        let is_left = |it: &SourceRevision| request.action == Some(PromotionAction::Rollback) && Some(it) == current;
        let ran_here = all.iter().filter(|it| goes_back && pipeline.outcome(stage, it).is_some());
        let ran_here =
            ran_here.min_by_key(|it| (pipeline.outcome(stage, it) == Some(StageOutcome::RolledBack), is_left(it)));
        let passed = all.iter().find(|it| pipeline.has_passed_before(stage, it));
        ran_here.or(passed).or(all.first()).copied().ok_or(Refusal::NotKept(commit))
    }

    /// The same, where the commit may have to be read from the remote first.
    fn fetched(&self) -> Result<&'a SourceRevision, Refusal> {
        self.kept().map_err(|refusal| match refusal {
            Refusal::NotKept(commit) => match self.pipeline.state.fetch_errors.get(&commit) {
                Some(error) => Refusal::CannotFetch { commit, error: error.clone() },
                None => Refusal::NotFetched(commit),
            },
            other => other,
        })
    }

    /// The stage's commit if that has failed, or else the one from which a failure has rolled it back.
    fn failed(&self) -> Option<&'a SourceRevision> {
        let stage = self.pipeline.stage(self.stage)?;
        let is_back = stage.assigned.as_ref()?.rollback && !stage.held;
        let entry = stage.history.get(usize::from(is_back)).filter(|entry| entry.outcome == StageOutcome::Failed)?;
        self.pipeline.state.revisions.get(&entry.revision)
    }

    fn check_cluster(&self) -> Result<(), Refusal> {
        let cluster = &self.request.cluster;
        let is_its = self.pipeline.state.stage_of.get(cluster).is_some_and(|stage| stage == self.stage);
        if is_its { Ok(()) } else { Err(Refusal::NotInStage(cluster.clone())) }
    }
}

fn whole(revision: &SourceRevision) -> Result<&SourceRevision, Refusal> {
    match &verified(revision)?.spec {
        spec if spec.error.is_empty() => Ok(revision),
        spec => Err(Refusal::Unreadable { commit: spec.commit.clone(), error: spec.error.clone() }),
    }
}

fn verified(revision: &SourceRevision) -> Result<&SourceRevision, Refusal> {
    let refusal = |cause: &str| Refusal::Unverified { commit: revision.spec.commit.clone(), cause: cause.into() };
    revision.unverified().map(refusal).map_or(Ok(revision), Err)
}
