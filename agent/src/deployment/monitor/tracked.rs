//! One object under watch, and the verdict on the version of it that was last seen.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use tidegate_api::{HealthSummary, IgnoreOptions, labels};
use tidegate_model::base::names::sha256_hex;
use tidegate_model::base::object::{ObjectId, text};
use tidegate_model::base::{limits, object, pointer};
use tidegate_model::compare;
use tidegate_model::compare::fields;

use super::cause::Inquiry;
use super::correct::Correction;
use super::drift::Drift;
use super::{Context, drift, health};
use crate::deployment::Agent;
use crate::deployment::desired::{DesiredObject, owner};
use crate::deployment::scale::REPLICAS;
use crate::member::{Ending, Objects, Record, Served, Watch};

/// How often a check or a repair starts over because the object changed in the middle of it.
pub const ATTEMPTS: usize = 4;
const RECHECK: Duration = Duration::from_secs(10);

pub struct Tracked {
    pub wanted: DesiredObject,
    pub watch: Option<(Served, Arc<Watch>)>,
    /// Its kind promises a `Ready` condition.
    expects_ready: bool,
    /// `None` if the object is missing.
    pub seen: Option<Seen>,
    /// `seen` is from our own write, or the object is missing, and nothing has happened since.
    is_settled: bool,
    /// The verdict rests on something that is not watched, and holds only until then.
    expires_at: Option<Instant>,
    pub suspension: Option<String>,
    pub ending: Option<Ending>,
    pub inquiry: Option<Inquiry>,
    pub correction: Correction,
}

pub struct Seen {
    pub uid: String,
    version: String,
    /// A hash of all but the status. While it stays the same, so does the drift.
    shape: String,
    pub drift: Option<Drift>,
    pub trouble: Option<HealthSummary>,
    /// It has moved to another bundle.
    pub is_given: bool,
}

fn shape(live: &Value) -> String {
    sha256_hex(compare::comparable(live).to_string())
}

impl Tracked {
    pub fn new(wanted: DesiredObject) -> Self {
        let (watch, expects_ready, seen, is_settled, expires_at, suspension, ending, inquiry, correction) =
            Default::default();
        Self { wanted, watch, expects_ready, seen, is_settled, expires_at, suspension, ending, inquiry, correction }
    }

    pub fn forget(&mut self) {
        (self.seen, self.is_settled) = (None, false);
    }

    pub fn is_watched(&self) -> bool {
        // An object that has lost our label is outside the watch, and so is one that comes back without it.
        (self.watched_version().is_some() && self.expires_at.is_none()) || (self.seen.is_none() && self.has_ended())
    }

    /// Whether the last check found it gone, and not just cleaned up.
    pub fn is_missing(&self) -> bool {
        self.seen.is_none() && self.is_settled && !self.has_ended()
    }

    /// Whether it is a Job that has run to its end.
    fn has_ended(&self) -> bool {
        matches!(self.ending, Some(Ending::Complete | Ending::Failed(_)))
    }

    fn watched_version(&self) -> Option<String> {
        self.watch.as_ref()?.1.version_of(&self.wanted.key)
    }

    /// Joins the watch on the object's kind, if the cluster has that kind.
    pub async fn watch(&mut self, agent: &Agent, objects: &Objects, name: &str) -> kube::Result<()> {
        let key = &self.wanted.key;
        if self.watch.is_none()
            && let Some(served) = objects.served(&key.api_version, &key.kind).await?
        {
            self.expects_ready = agent.identities.own().promises_ready(&served).await?;
            self.watch = Some((served.clone(), agent.watches.join(&served, None, name)));
        }
        Ok(())
    }

    /// Takes the answer to our write for the first observation, unless it may differ from the manifest.
    pub fn begin_with(&mut self, answer: Value, name: &str, ignore: &IgnoreOptions) {
        let ours = fields::applied(&answer, &self.wanted.manager(name));
        if !answer.is_null() && self.wanted.spared.is_none() && compare::additions(&answer, ours).is_empty() {
            self.note(&answer, None, false, ignore);
            self.is_settled = true;
        }
    }

    fn note(&mut self, live: &Value, drift: Option<Drift>, is_given: bool, ignore: &IgnoreOptions) {
        let key = &self.wanted.key;
        let (uid, version) = (text(live, "/metadata/uid").into(), text(live, "/metadata/resourceVersion").into());
        let trouble = health::trouble(key, live, ignore, self.expects_ready);
        let shape = shape(live);
        let earlier = self.inquiry.take().filter(|_| self.seen.as_ref().is_some_and(|seen| seen.shape == shape));
        self.inquiry = trouble.as_ref().and_then(|_| earlier.or_else(|| Inquiry::into(key, live)));
        self.ending = object::is_job(key).then(|| Ending::of(live));
        self.seen = Some(Seen { uid, version, shape, drift, trouble, is_given });
    }

    /// Brings `seen` up to date.
    pub async fn refresh(&mut self, context: &Context<'_>, record: &Record) -> kube::Result<()> {
        if self.expires_at.take_if(|at| *at <= Instant::now()).is_some() {
            self.forget();
        }
        let version = self.watched_version();
        let is_unchanged = match &self.seen {
            Some(seen) => std::mem::take(&mut self.is_settled) || version.as_ref() == Some(&seen.version),
            None => self.is_settled && version.is_none() && self.has_ended(),
        };
        if is_unchanged {
            return Ok(());
        }
        self.is_settled = false;
        self.watch(context.agent, context.objects, context.name).await?;
        let Some((served, watch)) = self.watch.clone() else {
            self.is_settled = true;
            return Ok(());
        };
        for attempt in 1..=ATTEMPTS {
            let Some(live) = context.objects.get(&served, &self.wanted.key).await? else {
                (self.seen, self.suspension, self.inquiry, self.is_settled) = (None, None, None, true);
                self.ending = self.ending_of_absent(&watch, record).await;
                break;
            };
            self.suspension = self.suspension_in(&live);
            let id = ObjectId::from(&self.wanted.key);
            let taker = owner(&live).filter(|owner| *owner != context.name);
            let is_given = taker.is_some_and(|taker| context.agent.records.holds(taker, &id));
            let drift = match self.seen.as_ref().filter(|before| before.shape == shape(&live)) {
                _ if is_given || context.exemptions.ignores(&self.wanted.key) => None,
                Some(before) if !before.is_given => before.drift.clone(),
                _ => match drift::find(context, &served, &self.wanted, &live).await {
                    Err(error) if attempt < ATTEMPTS && drift::is_overtaken(&error) => continue,
                    Err(error) => {
                        self.seen = None;
                        return Err(error);
                    }
                    Ok(drift) => drift,
                },
            };
            let is_open = context.scalers.rest_on_others(&self.wanted, &live)
                && !context
                    .exemptions
                    .pointers(&self.wanted.key)
                    .iter()
                    .any(|outer| pointer::is_within(REPLICAS, outer));
            self.expires_at = is_open.then(|| self.expires_at.unwrap_or_else(|| Instant::now() + RECHECK));
            self.note(&live, drift, is_given, context.ignore);
            break;
        }
        Ok(())
    }

    /// An annotation that comes from git would suspend the very revision that takes it out again.
    fn suspension_in(&self, live: &Value) -> Option<String> {
        let [live, manifest] =
            [live, &self.wanted.object].map(|object| &object["metadata"]["annotations"][labels::SUSPEND]);
        let reason = live.as_str().filter(|reason| manifest.is_null() && *reason != "false")?;
        let (key, reason) = (&self.wanted.key, limits::cut(reason, 200));
        Some(format!(
            "suspended on the member by {}={reason:?} on {key}; remove that annotation to go on",
            labels::SUSPEND
        ))
    }

    /// How a Job that is gone had ended. If nobody saw it go, one that cleans itself up has run to its end.
    async fn ending_of_absent(&self, watch: &Watch, record: &Record) -> Option<Ending> {
        let key = &self.wanted.key;
        let item = record.inventory.iter().find(|item| object::is_job(key) && item.key == *key)?;
        let cleans_up = !self.wanted.object["spec"]["ttlSecondsAfterFinished"].is_null();
        match (watch.ending_of(key, &item.uid).await, item.ending.clone()) {
            (Some(Ending::Running), _) => Some(Ending::Cut),
            (Some(ending), _) | (None, Some(ending)) => Some(ending),
            (None, None) => Some(if cleans_up { Ending::Complete } else { Ending::Cut }),
        }
    }
}
