//! The one-word state and one-line message of a roll-up, with the conditions and the Event that follow from them.

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::{Event, EventSource};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;
use kube::{Api, ResourceExt};
use serde::Serialize;
use tidegate_api::{Condition, State};
use tidegate_model::base::limits;
use tidegate_model::error::describe;
use tidegate_model::status::conditions::{READY, RECONCILING, STALLED, Verdict, WARNING};
use tidegate_model::status::{Tally, conditions};
use tidegate_runtime::write;
use tidegate_runtime::write::Kind;

use crate::hub::Hub;

pub const OFFLINE: &str = "Offline";
pub const EXPEDITED: &str = "Expedited";

#[derive(Clone)]
pub struct Headline {
    pub state: String,
    pub message: String,
    moving: bool,
    /// The kind of hold that keeps a rollout waiting, and the details.
    pub hold: Option<(&'static str, String)>,
    /// What someone must mend before anything moves.
    problem: Option<String>,
}

impl Headline {
    /// The worst state in `tally`, or Ready if it is empty. `noun` says what its examples name.
    pub fn of(tally: &Tally, noun: &str) -> Self {
        let state = match tally.worst().unwrap_or(State::Ready) {
            State::Ready if tally.summary.offline > 0 => OFFLINE.into(),
            worst => worst.to_string(),
        };
        Self { state, message: tally.message(noun), moving: tally.is_moving(), hold: None, problem: None }
    }

    /// A state that is not that of any deployment.
    pub fn other(state: &str, message: &str, moving: bool) -> Self {
        Self { state: state.into(), message: message.into(), moving, hold: None, problem: None }
    }

    /// Puts a problem first, unless a deployment's state already tells of it.
    pub fn stalled_by(self, problem: Option<&str>) -> Self {
        let Some(problem) = problem else { return self };
        let failed = self.state == State::ErrApplied.to_string();
        let message = match failed {
            true if self.message.contains(problem) => self.message,
            true => format!("{problem}; {}", self.message),
            false => problem.into(),
        };
        Self {
            state: if failed { self.state } else { STALLED.into() },
            message,
            moving: false,
            hold: None,
            problem: Some(problem.into()),
        }
    }

    pub fn is_ready(&self) -> bool {
        self.state == State::Ready.to_string()
    }

    pub fn is_error(&self) -> bool {
        self.problem.is_some() || self.state == State::ErrApplied.to_string()
    }

    /// `Ready`, the two kstatus conditions, `Warning` if there are any, and then `more`.
    pub fn conditions(&self, old: &[Condition], warnings: &[String], more: Vec<Verdict>) -> Vec<Condition> {
        let mut verdicts = vec![
            Verdict::because(READY, self.is_ready(), &self.state, &self.message),
            self.hold.as_ref().map_or(Verdict::plain(RECONCILING, self.moving), |(reason, message)| {
                Verdict::because(RECONCILING, self.moving, reason, message)
            }),
            self.problem.as_ref().map_or(Verdict::plain(STALLED, false), |problem| {
                Verdict::because(STALLED, true, conditions::ERROR, problem)
            }),
        ];
        verdicts.extend((!warnings.is_empty()).then(|| Verdict::because(WARNING, true, WARNING, &warnings.join("; "))));
        conditions::settle(old, verdicts.into_iter().chain(more), Timestamp::now())
    }
}

/// Writes a status that changed, and an Event for each piece of news in its conditions. Gives what was stored.
pub async fn publish<K, S>(
    hub: &Hub,
    object: &K,
    [old, new]: [&S; 2],
    conditions: fn(&S) -> &[Condition],
) -> anyhow::Result<Option<K>>
where
    K: Kind<Scope = NamespaceResourceScope>,
    S: PartialEq + Serialize,
{
    if old == new {
        return Ok(None);
    }
    let Some(stored) = write::status(&hub.client, object, new).await? else { return Ok(None) };
    let has_changed = |type_, part: fn(&Condition) -> &str| {
        let [before, after] = [old, new].map(|status| conditions::find(conditions(status), type_));
        after.filter(|after| before.map(part).unwrap_or_default() != part(after))
    };
    let stalled = has_changed(STALLED, |condition| &condition.message).filter(|condition| condition.is_true());
    let ready =
        has_changed(READY, |condition| &condition.reason).or(stalled.and(conditions::find(conditions(new), READY)));
    let hold = has_changed(RECONCILING, |condition| &condition.reason).filter(|condition| !condition.reason.is_empty());
    let notes = [WARNING, EXPEDITED].map(|type_| has_changed(type_, |condition| &condition.message));
    for news in ready.into_iter().chain(hold).chain(notes.into_iter().flatten()) {
        // An Event is a courtesy: losing one must not repeat the status write.
        if let Err(error) = announce(hub, object, news).await {
            tracing::debug!("cannot record an Event: {}", describe(&error));
        }
    }
    Ok(Some(stored))
}

async fn announce<K: Kind>(hub: &Hub, object: &K, news: &Condition) -> kube::Result<()> {
    let now = Some(Time(Timestamp::now()));
    let alarming =
        [STALLED, WARNING, OFFLINE, EXPEDITED, "ErrApplied", "Modified", "NoTargets"].contains(&news.reason.as_str());
    let event = Event {
        metadata: ObjectMeta { generate_name: Some(format!("{}-", object.name_any())), ..ObjectMeta::default() },
        involved_object: object.object_ref(&()),
        type_: Some(if alarming { "Warning" } else { "Normal" }.into()),
        reason: Some(news.reason.clone()),
        message: Some(if news.message.is_empty() {
            "Every deployment is Ready".into()
        } else {
            limits::cut(&news.message, limits::DETAIL_BYTES)
        }),
        source: Some(EventSource { component: Some("tidegate-controller".into()), host: None }),
        count: Some(1),
        first_timestamp: now.clone(),
        last_timestamp: now,
        ..Event::default()
    };
    Api::namespaced(hub.client.clone(), &object.namespace().unwrap_or_default())
        .create(&write::post_params(), &event)
        .await
        .map(drop)
}
