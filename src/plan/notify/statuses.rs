//! The commit statuses of one GitRepo: one for each stage, on the commits that are there or on their way.

use tidegate_api::{CommitState, Notification, NotifierStatus, Reported};
use tidegate_model::status::conditions::{SYNCED, VERIFIED};

use super::events::FAILING_SECONDS;
use super::fact::{Fact, Kind, Memory, Wait};
use super::rollout::{Commit, Rollout};
use super::snapshot::{SourceView, failed};

/// `since` is when the Notifier was made, in seconds.
pub fn facts(source: &SourceView, rollouts: &[Rollout], memory: &Memory, since: i64) -> Vec<Fact> {
    let Some(repository) = &source.repository else { return Vec::new() };
    let name = &source.key.name;
    let unreadable = unreadable(source);
    let mut facts: Vec<Fact> = Vec::new();
    for (index, rollout) in rollouts.iter().enumerate() {
        for Commit { commit, state, cause, past } in unreadable.iter().filter(|_| index == 0).chain(&rollout.commits) {
            let topic = format!("{}/{commit}", rollout.stage);
            let last = memory.get(&(name.clone(), topic.clone())).and_then(state_of);
            let is_old = last.is_none() && past.is_some_and(|at| at < since);
            if commit.is_empty() || is_old || facts.iter().any(|fact| fact.topic == topic) {
                continue;
            }
            let may_pass =
                rollout.failure.as_ref().is_some_and(|it| it.stopped == 0) && past.is_none() && unreadable.is_none();
            let (state, wait) = match (*state, last) {
                (CommitState::Failed, None) if may_pass => (CommitState::Pending, 0),
                (CommitState::Failed, _) => (CommitState::Failed, if may_pass { FAILING_SECONDS } else { 1 }),
                // A later edit of a Cluster or a target starts a rollout that is not the commit's.
                (CommitState::Pending, Some(CommitState::Succeeded)) => (CommitState::Succeeded, 0),
                (state, _) => (state, 0),
            };
            let reported =
                Reported { source: name.clone(), topic, repository: repository.clone(), ..Reported::default() };
            facts.push(Fact { wait: Wait::seconds(wait, wait), ..fact(&reported, state, cause) });
        }
    }
    let own = memory.range((name.clone(), String::new())..).take_while(|((source, _), _)| source == name);
    let ended = own.map(|(_, last)| last).filter(|last| facts.iter().all(|fact| fact.topic != last.topic));
    let ended: Vec<Fact> = ended.map(end).collect();
    [ended, facts].concat()
}

/// A commit that is refused, or cannot be read, before any rollout.
fn unreadable(source: &SourceView) -> Option<Commit> {
    let (object, status) = source.object.as_ref().zip(source.status())?;
    let (commit, condition) = [(&status.polling_commit, VERIFIED), (&status.commit, SYNCED)]
        .into_iter()
        .find_map(|(commit, type_)| Some((commit.clone(), failed(object, type_)?)))?;
    Some(Commit { commit, state: CommitState::Failed, cause: condition.message.clone(), past: None })
}

/// For a status that no longer follows a commit. One that is pending must not stay so.
pub fn end(last: &Reported) -> Fact {
    let mut fact = Fact { kind: Kind::Over(None), ..fact(last, CommitState::Superseded, "") };
    fact.notification.state = fact.notification.state.filter(|_| state_of(last) == Some(CommitState::Pending));
    fact
}

/// A status that was posted, to post it again as a test.
pub fn again(status: &NotifierStatus) -> Option<Notification> {
    let posted = |last| Some(fact(last, state_of(last)?, "").notification);
    let all: Vec<Notification> = status.reported.iter().filter_map(posted).collect();
    // The cause of a failure is not kept, and would be lost on the host.
    all.into_iter().min_by_key(|notification| notification.state == Some(CommitState::Failed))
}

fn state_of(reported: &Reported) -> Option<CommitState> {
    serde_json::from_value(reported.value.as_str().into()).ok()
}

fn fact(Reported { source, topic, repository, .. }: &Reported, state: CommitState, cause: &str) -> Fact {
    let (stage, commit) = topic.split_once('/').unwrap_or_default();
    let message = match state {
        CommitState::Pending => "On its way".into(),
        CommitState::Succeeded => "Rolled out".into(),
        CommitState::Failed if cause.is_empty() => "Failed".into(),
        CommitState::Failed => format!("Failed: {}", tidegate_model::base::limits::cut(cause, 300)),
        CommitState::Superseded if cause.is_empty() => "Not rolled out by itself: superseded or withdrawn".into(),
        CommitState::Superseded => format!("Not rolled out: {cause}"),
    };
    let notification = Notification {
        git_repos: vec![source.clone()],
        stage: stage.into(),
        commit: commit.into(),
        message,
        state: Some(state),
        repository: repository.clone(),
        ..Notification::default()
    };
    Fact { source: source.clone(), topic: topic.clone(), value: format!("{state:?}"), notification, ..Fact::default() }
}
