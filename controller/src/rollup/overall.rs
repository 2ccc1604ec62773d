//! The overall state of a GitRepo, Bundle, Cluster or ClusterGroup, and the conditions and Events that follow from it.

use std::fmt;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::{Event, EventSource};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;
use kube::{Api, ResourceExt};
use serde::Serialize;
use tidegate_api::{Condition, State};
use tidegate_model::describe;
use tidegate_model::source::SourceObject;
use tidegate_model::status::conditions::{ERROR, READY, RECONCILING, STALLED, Verdict, WARNING};
use tidegate_model::status::{Notice, Tally, conditions, events};
use tidegate_plan::rollout::Hold;
use tidegate_runtime::write::{self, Kind};

use crate::hub::Hub;

/// The value of `status.display.state`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OverallState {
    /// The worst state of any deployment.
    Worst(State),
    Stalled,
    Offline,
    WaitCheckIn,
    NoTargets,
    NoClusters,
    GitUpdating,
}

impl fmt::Display for OverallState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Worst(state) => write!(f, "{state}"),
            other => write!(f, "{other:?}"),
        }
    }
}

#[derive(Clone)]
pub struct Overall {
    pub state: OverallState,
    pub message: String,
    pub is_reconciling: bool,
    /// What keeps a rollout waiting, with its message.
    pub hold: Option<(Hold, String)>,
    /// What someone must fix before anything moves.
    pub(super) problem: Option<Notice>,
    /// The message of the first deployment that `message` names.
    pub(super) first_example: Option<String>,
}

impl Overall {
    pub fn new(state: OverallState, message: &str) -> Self {
        let is_reconciling = matches!(state, OverallState::WaitCheckIn | OverallState::GitUpdating);
        Self { state, message: message.into(), is_reconciling, hold: None, problem: None, first_example: None }
    }

    /// The worst state in `tally`, or Ready if it is empty. `noun` says what its examples name.
    pub fn of(tally: &Tally, noun: &str) -> Self {
        let state = match tally.worst().unwrap_or(State::Ready) {
            State::Ready if tally.summary.offline > 0 => OverallState::Offline,
            worst => OverallState::Worst(worst),
        };
        let first = tidegate_model::status::breakdown(&tally.summary).next().and_then(|worst| worst.example);
        Self {
            is_reconciling: tally.is_moving(),
            first_example: first.map(|example| example.message.clone()),
            ..Self::new(state, &tally.message(noun))
        }
    }

    /// Puts a problem first. A state of ErrApplied stays, as it is worse than Stalled.
    pub fn stalled_by(self, problem: Option<Notice>) -> Self {
        let Some(problem) = problem else { return self };
        let (state, message) = if self.state != OverallState::Worst(State::ErrApplied) {
            (OverallState::Stalled, problem.message.clone())
        } else if self.first_example.as_ref() == Some(&problem.message) {
            (self.state, self.message)
        } else {
            (self.state, format!("{}; {}", problem.message, self.message))
        };
        Self { problem: Some(problem), ..Self::new(state, &message) }
    }

    pub fn is_ready(&self) -> bool {
        self.state == OverallState::Worst(State::Ready)
    }

    pub fn is_error(&self) -> bool {
        self.problem.is_some() || self.state == OverallState::Worst(State::ErrApplied)
    }

    /// `Ready`, the two kstatus conditions, `Warning` if there are any warnings, and then `more`.
    pub fn conditions(&self, old: &[Condition], warnings: &[Notice], more: Vec<Verdict>) -> Vec<Condition> {
        let reconciling = match &self.hold {
            Some((hold, message)) => Verdict::because(RECONCILING, self.is_reconciling, hold.reason(), message),
            None => Verdict::plain(RECONCILING, self.is_reconciling),
        };
        let stalled = match self.problem.as_slice() {
            [] => Verdict::plain(STALLED, false),
            problem => Verdict::reporting(STALLED, ERROR, problem),
        };
        let mut verdicts =
            vec![Verdict::because(READY, self.is_ready(), self.state, &self.message), reconciling, stalled];
        if !warnings.is_empty() {
            verdicts.push(Verdict::reporting(WARNING, WARNING, warnings));
        }
        conditions::settle(old, verdicts.into_iter().chain(more), Timestamp::now())
    }
}

/// Writes a status if it changed, and then its Events. Returns what was stored.
pub async fn write<K: Kind<Scope = NamespaceResourceScope>, S: PartialEq + Serialize>(
    hub: &Hub,
    object: &K,
    old: &S,
    new: &S,
    events: Vec<events::Event>,
) -> kube::Result<Option<K>> {
    if old == new {
        return Ok(None);
    }
    let Some(stored) = write::replace_status(&hub.client, object, new).await? else { return Ok(None) };
    for event in events {
        announce(hub, object, event).await;
    }
    Ok(Some(stored))
}

/// Events are best effort: losing one must not repeat the write that it tells of.
pub async fn announce<K: Kind>(hub: &Hub, object: &K, event: events::Event) {
    if let Err(error) = record(hub, object, event).await {
        tracing::debug!("cannot record an Event: {}", describe(&error));
    }
}

pub async fn announce_of_source(hub: &Hub, source: &SourceObject, event: events::Event) {
    match source {
        SourceObject::GitRepo(repo) => announce(hub, &**repo, event).await,
        SourceObject::HelmOp(helmop) => announce(hub, &**helmop, event).await,
    }
}

async fn record<K: Kind>(hub: &Hub, object: &K, event: events::Event) -> kube::Result<Event> {
    let now = Some(Time(Timestamp::now()));
    let event = Event {
        metadata: ObjectMeta { generate_name: Some(format!("{}-", object.name_any())), ..ObjectMeta::default() },
        involved_object: object.object_ref(&()),
        type_: Some(if event.is_warning { "Warning" } else { "Normal" }.into()),
        reason: Some(event.reason),
        message: Some(event.message),
        source: Some(EventSource { component: Some("tidegate-controller".into()), host: None }),
        count: Some(1),
        first_timestamp: now.clone(),
        last_timestamp: now,
        ..Event::default()
    };
    let events = Api::namespaced(hub.client.clone(), &object.namespace().unwrap_or_default());
    events.create(&write::post_params(), &event).await
}
