//! Says of each stage which commit it has, what waits, and for what.

use k8s_openapi::jiff::Timestamp;
use tidegate_api::{AssignmentSpec, PinStatus, StageAssignment, StageOutcome, StageState, StageStatus, StageWait};
use tidegate_model::base::limits;
use tidegate_model::stages::StageRule;
use tidegate_model::status::conditions::time;
use tidegate_model::status::{Cause, Notice};

use super::eligible::Pipeline;
use super::progress::{Progress, PromotionState};
use crate::rollout::checks;

/// What a GitRepo's status has of its stages.
#[derive(Default)]
pub struct Description {
    pub stages: Vec<StageStatus>,
    pub pins: Vec<PinStatus>,
    pub problem: Option<Notice>,
    pub warnings: Vec<Notice>,
}

pub fn describe(repo: &str, rules: &[StageRule], assignment: &AssignmentSpec, state: &PromotionState) -> Description {
    let pipeline = Pipeline { rules, assignment, state };
    let mut description = Description::default();
    let names = rules.iter().map(|rule| &rule.name);
    let default = assignment.stages.iter().map(|stage| &stage.name).filter(|_| rules.is_empty());
    for name in names.chain(default) {
        let rule = rules.iter().find(|rule| rule.name == *name);
        let stage = pipeline.stage(name).cloned().unwrap_or_default();
        let mut status = StageStatus { name: name.clone(), ..present(rule, &stage, state.progress.get(name)) };
        if let Some(failed) = pipeline.rolled_back_from(name).filter(|_| status.state == StageState::Passed) {
            status.message = format!("it was rolled back from {:.12}: {}", failed.commit, failed.cause);
            status.checks.clone_from(&failed.checks);
        }
        let (next_commit, waits_for) = next(pipeline, rule, &stage, name).unzip();
        let to = if rules.is_empty() { String::new() } else { format!(" --to {name}") };
        if waits_for == Some(StageWait::PresentCommit) && is_kept_for_later_stage(pipeline, &status) {
            let separator = if status.message.is_empty() { "" } else { "; " };
            status.message += &format!(
                "{separator}it stays because it is promoted to a later stage; to give it up, run `tidegate promote \
                 {repo}{to}`"
            );
        }
        description.stages.push(StageStatus { next_commit: next_commit.unwrap_or_default(), waits_for, ..status });

        if stage.held {
            let commit = stage.assigned.as_ref().map_or("", |assigned| &assigned.commit);
            let message =
                format!("the stage {name} is held at {commit:.12} until you run `tidegate promote {repo}{to}`");
            description.warnings.push(Notice::new(Cause::Stages, message));
        }
        let newest = pipeline.arrivals(name).first().copied();
        if let Some((next, bundle)) = newest.and_then(|it| Some((it, pipeline.withdrawn_bundle(name, it)?))) {
            let message = format!(
                "the commit {:.12} changes {bundle} in the stage {name}, and the stages before no longer run that bundle; \
                 give it back to them, or run `tidegate promote {repo}{to}`",
                next.spec.commit
            );
            description.warnings.push(Notice::new(Cause::Stages, message));
        }
        let is_empty = state.progress.get(name).is_some_and(|progress| progress.clusters.is_empty());
        let is_open = stage.history.first().is_some_and(|entry| entry.outcome == StageOutcome::Progressing);
        if is_empty && is_open && rules.last().is_some_and(|last| last.name != *name) {
            let message = format!(
                "the stage {name} has no cluster, so no commit gets past it; give it one, unpin one, or drop it"
            );
            description.warnings.push(Notice::new(Cause::Stages, message));
        }
        let is_back = stage.assigned.as_ref().is_some_and(|assigned| assigned.rollback) && !stage.held;
        if let Some(failed) = stage.history.get(usize::from(is_back)).filter(|it| it.outcome == StageOutcome::Failed) {
            let (cause, outcome) =
                if is_back { (Cause::RolledBack, " and is rolled back") } else { (Cause::StageFailed, "") };
            let message = format!(
                "the commit {:.12} has failed in the stage {name}{outcome}: {}; push a fix, or run `tidegate retry {repo} \
                 --gitrepo`",
                failed.commit, failed.cause
            );
            description.problem.get_or_insert(Notice::new(cause, message));
        }
    }
    for pin in &assignment.pins {
        description.pins.push(PinStatus { cluster: pin.cluster.clone(), commit: pin.assigned.commit.clone() });
    }
    if let [first, others @ ..] = &description.pins[..] {
        let more =
            if others.is_empty() { String::new() } else { format!(", and {} more clusters are pinned", others.len()) };
        let message = format!("{} is pinned at {:.12}{more}", first.cluster, first.commit);
        description.warnings.push(Notice::new(Cause::Stages, message));
    }
    description
}

/// Whether the stage's commit has yet to become Ready, and gives way to no newer one because a later stage waits for it.
fn is_kept_for_later_stage(pipeline: Pipeline, status: &StageStatus) -> bool {
    status.state == StageState::Progressing
        && pipeline.approved(&status.name).is_none()
        && pipeline.current(&status.name).is_some_and(|current| pipeline.is_promoted(&status.name, current))
}

fn present(rule: Option<&StageRule>, stage: &StageAssignment, progress: Option<&Progress>) -> StageStatus {
    let soak = rule.map(|rule| rule.gate.soak).unwrap_or_default();
    let soak_until = stage.gate.ready_since.parse().ok().map(|since: Timestamp| time(since + soak));
    let unready = progress.and_then(|progress| progress.unready().next());
    let outcome = stage.history.first().map(|entry| entry.outcome);
    let is_proven = outcome == Some(StageOutcome::Passed) || rule.is_none();
    let mut checks = checks::worst([&stage.gate]);
    checks.extend(stage.history.first().into_iter().flat_map(|entry| entry.checks.clone()));
    let (state, message) = match (outcome, progress, unready) {
        (None, ..) => (StageState::Pending, "no commit has reached it".into()),
        (Some(StageOutcome::Failed), ..) => (StageState::Failed, stage.history[0].cause.clone()),
        (_, None, _) => (StageState::Progressing, "its bundles are being rendered".into()),
        _ if soak_until.is_some() && !stage.confirmation_request.is_empty() => {
            (StageState::Soaking, "its agents have yet to confirm that they were Ready throughout the soak".into())
        }
        _ if !stage.gate.soak_ended_at.is_empty() => {
            let worst = checks.first().map(ToString::to_string).unwrap_or_default();
            (StageState::Soaking, format!("it waits for its checks to pass after the soak: {worst}"))
        }
        _ if soak_until.is_some() => (StageState::Soaking, String::new()),
        (_, _, Some(unready)) => (StageState::Progressing, unready.failure.cause.clone()),
        (_, Some(progress), _) if progress.awaits_checks => {
            (StageState::Progressing, "the checks of a bundle's partition have not passed; see `tidegate why`".into())
        }
        _ if is_proven => (StageState::Passed, String::new()),
        (_, Some(progress), _) if progress.ready() == 0 => {
            (StageState::Progressing, "no cluster of the stage is online and targeted, so no commit passes it".into())
        }
        _ => (StageState::Progressing, String::new()),
    };
    StageStatus {
        commit: stage.assigned.as_ref().map(|assigned| assigned.commit.clone()).unwrap_or_default(),
        state,
        message: limits::cut(&message, limits::DETAIL_BYTES),
        ready_clusters: progress.map_or(0, Progress::ready) as i64,
        desired_ready_clusters: progress.map_or(0, |progress| progress.clusters.len()) as i64,
        soak_until: soak_until.unwrap_or_default(),
        checks,
        held: stage.held,
        ..StageStatus::default()
    }
}

fn next(
    pipeline: Pipeline,
    rule: Option<&StageRule>,
    stage: &StageAssignment,
    name: &str,
) -> Option<(String, StageWait)> {
    // With no arrival that it takes unasked, a stage that was rolled back waits for a person too.
    let repeated = pipeline.arrivals(name).first().copied().filter(|_| pipeline.next_arrival(name).is_none());
    let needs_approval = stage.held || repeated.is_some() || rule.is_some_and(|rule| rule.requires_approval);
    let approved = pipeline.approved(name);
    if let Some(awaited) = pipeline.awaited(name).filter(|it| approved.is_none() && pipeline.can_arrive(name, it)) {
        return Some((awaited.spec.commit.clone(), StageWait::PreviousStage));
    }
    let current = pipeline.current(name);
    let is_newer = |it: &&tidegate_api::SourceRevision| current.is_none_or(|own| own.spec.read_at < it.spec.read_at);
    // This is what `tidegate promote` would take, even if the stage was rolled back from it.
    let mut passed = pipeline.state.revisions.iter().take_while(is_newer);
    let on_offer = passed.find(|it| stage.held && pipeline.is_on_offer(name, it));
    match approved.or(on_offer).or(repeated).or(pipeline.next_arrival(name)) {
        Some(next) if pipeline.is_in_doubt(name, next) => Some((next.spec.commit.clone(), StageWait::PreviousStage)),
        Some(next) if approved.is_none() && needs_approval => Some((next.spec.commit.clone(), StageWait::Approval)),
        Some(next) => Some((next.spec.commit.clone(), StageWait::PresentCommit)),
        None => {
            let previous = &pipeline.previous(name)?.name;
            let is_under_way = |it: &&_| pipeline.outcome(previous, it) == Some(StageOutcome::Progressing);
            let coming = pipeline.current(previous).filter(is_newer).filter(is_under_way)?;
            Some((coming.spec.commit.clone(), StageWait::PreviousStage))
        }
    }
}
