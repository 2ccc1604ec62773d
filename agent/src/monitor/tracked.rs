//! One applied object under watch, with its drift and health as of the last version that was read.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use tidegate_api::labels;
use tidegate_model::base::names::sha256_hex;
use tidegate_model::base::object::{self, text};
use tidegate_model::base::{limits, pointer};
use tidegate_model::compare::{self, fields};
use tidegate_plan::member::health::{Judge, KindFacts, Verdict};
use tidegate_plan::member::{DesiredObject, JobState, Record, health, owner, uid};

use super::backoff::CorrectionBackoff;
use super::diagnosis::Diagnosis;
use super::drift::{self, CheckContext, Drift};
use crate::context::Agent;
use crate::member::{ObjectApi, Objects, Watch};
use crate::observe::autoscalers::{REPLICAS, is_scaled_to_zero, may_be_scaled_to_zero};

/// How long a result holds that depends on someone else's autoscaler, or on a StorageClass.
const RECHECK: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Tracked {
    pub desired: DesiredObject,
    /// `None` while the cluster lacks its kind.
    pub watch: Option<(ObjectApi, Arc<Watch>)>,
    /// It has been seen without a final failure under this revision. Otherwise that may be what the revision mends.
    has_been_unfailed: bool,
    /// `None` if the object is missing, or has not been read.
    pub last: Option<Observation>,
    /// `last` comes from our own write, or the object was found missing, and nothing has happened since.
    is_fresh: bool,
    /// When the object must be checked again, because the result depends on something that is not watched.
    expires_at: Option<Instant>,
    pub suspension: Option<String>,
    pub job_state: Option<JobState>,
    pub diagnosis: Option<Diagnosis>,
    pub backoff: CorrectionBackoff,
}

#[derive(Clone)]
pub struct Observation {
    pub uid: String,
    resource_version: String,
    /// A hash of all but the status. While it stays the same, so does the drift.
    content_hash: String,
    pub drift: Option<Drift>,
    pub verdict: Verdict,
    /// The JSON Pointers to the keys of a ConfigMap or a Secret that its manifest lacks.
    pub foreign_keys: Vec<String>,
    /// Another bundle has taken it over.
    pub has_moved: bool,
    is_stopped: bool,
}

fn content_hash(live: &Value) -> String {
    sha256_hex(compare::comparable(live).to_string())
}

impl Tracked {
    pub fn new(desired: DesiredObject) -> Self {
        Self { desired, ..Self::default() }
    }

    /// Has the next check read the object again.
    pub fn invalidate(&mut self) {
        self.last = None;
        self.is_fresh = false;
    }

    /// An object that has lost our label is outside the watch, and so is one that comes back without it.
    pub fn needs_polling(&self) -> bool {
        let is_watched = self.watched_version().is_some() && self.expires_at.is_none();
        let is_cleaned_up = self.last.is_none() && self.is_finished_job();
        !is_watched && !is_cleaned_up
    }

    /// Whether the last check found it gone, and it is not a Job that was cleaned up.
    pub fn is_missing(&self) -> bool {
        self.last.is_none() && self.is_fresh && !self.is_finished_job()
    }

    fn is_finished_job(&self) -> bool {
        matches!(self.job_state, Some(JobState::Complete | JobState::Failed(_)))
    }

    fn watched_version(&self) -> Option<String> {
        let (_, watch) = self.watch.as_ref()?;
        watch.version_of(&self.desired.key)
    }

    /// Joins the watch on the object's kind, if the cluster has that kind.
    pub async fn join_watch(&mut self, agent: &Agent, objects: &Objects, name: &str) -> kube::Result<()> {
        if self.watch.is_none()
            && let Some(api) = objects.api(&self.desired.key).await?
        {
            let watch = agent.watches.join(&api.served.resource, None, name);
            self.watch = Some((api, watch));
        }
        Ok(())
    }

    /// Takes the answer to our write as the first observation, unless it may differ from the manifest.
    pub async fn start_from(&mut self, agent: &Agent, answer: &Value, name: &str, judge: &Judge) {
        let our_fields = fields::applied(answer, &self.desired.manager(name));
        let has_additions = !compare::additions(answer, our_fields, &self.desired.object).is_empty();
        let is_as_written = self.desired.with_live_fields.is_none() && !has_additions;
        let Some((api, _)) = self.watch.as_ref().filter(|_| !answer.is_null()) else { return };
        // An error shows when the object is checked.
        let Ok(facts) = agent.identities.own().kind_facts(api, answer).await else { return };
        let verdict = judge.verdict(&self.desired.key, answer, facts);
        self.has_been_unfailed = !verdict.was_final();
        if is_as_written && !is_scaled_to_zero(&self.desired, answer) {
            self.observe(answer, verdict, None, false, false);
            self.is_fresh = true;
        }
    }

    /// The last observation, if it still holds and has found the object healthy and with no drift.
    pub fn in_sync(&self) -> Option<&Observation> {
        let last = self.last.as_ref()?;
        let is_current = self.expires_at.is_none() && self.watched_version().as_ref() == Some(&last.resource_version);
        let is_as_applied = last.drift.is_none() && !last.has_moved && !last.is_stopped;
        (is_current && is_as_applied && last.verdict.problem().is_none()).then_some(last)
    }

    /// Goes on from the observation of an object that this revision has left as it was.
    pub fn continue_from(&mut self, observation: Observation) {
        self.has_been_unfailed = true;
        self.last = Some(observation);
    }

    /// Whether it is of no use to wait for it under this revision.
    pub fn has_failed_for_good(&self) -> bool {
        // Nothing mends a Job that has failed.
        matches!(self.job_state, Some(JobState::Failed(_)) if self.last.is_none())
            || self.last.as_ref().is_some_and(|last| {
                last.verdict.is_final() && !last.has_moved && (self.has_been_unfailed || self.job_state.is_some())
            })
    }

    fn observe(&mut self, live: &Value, verdict: Verdict, drift: Option<Drift>, has_moved: bool, is_stopped: bool) {
        let key = &self.desired.key;
        let problem = verdict.problem();
        self.has_been_unfailed |= !verdict.was_final();
        // Its StorageClass may be yet to come.
        if problem.is_some() && KindFacts::storage_class_of(live).is_some() {
            self.expires_at.get_or_insert_with(|| Instant::now() + RECHECK);
        }
        let content_hash = content_hash(live);
        let is_unchanged = self.last.as_ref().is_some_and(|last| last.content_hash == content_hash);
        if problem.is_none() {
            self.diagnosis = None;
        } else if self.diagnosis.is_none() || !is_unchanged {
            self.diagnosis = Diagnosis::of(key, live);
        }
        self.job_state = object::is_job(key).then(|| JobState::of(live));
        let resource_version = text(live, "/metadata/resourceVersion").into();
        self.last = Some(Observation {
            uid: uid(live).into(),
            resource_version,
            content_hash,
            drift,
            verdict,
            foreign_keys: compare::foreign_keys(live, &self.desired.object),
            has_moved,
            is_stopped,
        });
    }

    /// Why a workload's or a Job's health says nothing of its manifest, if it does not.
    pub fn overridden(&self) -> Option<String> {
        let key = &self.desired.key;
        let cause = match &self.last {
            None if matches!(self.job_state, Some(JobState::Failed(_) | JobState::Deleted)) => {
                "was deleted before it had succeeded"
            }
            _ if !health::is_workload(key) => return None,
            None => "was deleted",
            Some(last) if last.has_moved => return None,
            Some(last) if last.is_stopped => "was scaled to zero",
            Some(last) if last.drift.as_ref().is_some_and(|drift| drift.changes_pods) => "runs other pods than git has",
            Some(_) => return None,
        };
        Some(format!("{key} {cause}"))
    }

    /// Brings `last` up to date. It calls the server only if the object may have changed.
    pub async fn refresh(&mut self, cx: &CheckContext<'_>, record: &Record) -> kube::Result<()> {
        if self.expires_at.take_if(|at| *at <= Instant::now()).is_some() {
            self.invalidate();
        }
        let version = self.watched_version();
        let is_unchanged = match &self.last {
            Some(last) => std::mem::take(&mut self.is_fresh) || version.as_ref() == Some(&last.resource_version),
            None => self.is_fresh && version.is_none() && self.is_finished_job(),
        };
        if is_unchanged {
            return Ok(());
        }
        self.is_fresh = false;
        self.join_watch(cx.agent, cx.objects, cx.name).await?;
        let Some((api, watch)) = self.watch.clone() else {
            self.is_fresh = true;
            return Ok(());
        };
        let mut attempt = 1;
        while let Some(live) = api.get().await? {
            match self.check(cx, &api, &live, record).await {
                Ok(()) => return Ok(()),
                Err(error) if attempt < drift::ATTEMPTS && drift::is_conflict(&error) => attempt += 1,
                Err(error) => {
                    self.last = None;
                    return Err(error);
                }
            }
        }
        self.last = None;
        self.suspension = None;
        self.diagnosis = None;
        self.is_fresh = true;
        self.job_state = self.state_of_deleted_job(&watch, record).await;
        Ok(())
    }

    async fn check(
        &mut self,
        cx: &CheckContext<'_>,
        api: &ObjectApi,
        live: &Value,
        record: &Record,
    ) -> kube::Result<()> {
        self.suspension = self.suspension_in(live);
        let desired = &self.desired;
        let is_held_by = |other: &str| cx.agent.records.peek(other, |record| record.holds(&desired.id())) == Some(true);
        let has_moved = owner(live).is_some_and(|owner| owner != cx.name && is_held_by(owner));
        let drift = match &self.last {
            _ if has_moved || cx.exemptions.ignores(&desired.key) => None,
            Some(last) if !last.has_moved && last.content_hash == content_hash(live) => last.drift.clone(),
            _ => drift::find(cx, api, desired, live, record.spared_keys(&desired.id())).await?,
        };
        let are_replicas_exempt =
            || cx.exemptions.pointers(&desired.key).iter().any(|outer| pointer::is_within(REPLICAS, outer));
        if cx.autoscalers.depend_on_others(desired, live) && !are_replicas_exempt() {
            self.expires_at.get_or_insert_with(|| Instant::now() + RECHECK);
        } else {
            self.expires_at = None;
        }
        let is_stopped = is_scaled_to_zero(desired, live) && !may_be_scaled_to_zero(cx.objects, &desired.key).await?;
        let verdict = cx.judge.verdict(&desired.key, live, cx.agent.identities.own().kind_facts(api, live).await?);
        self.observe(live, verdict, drift, has_moved, is_stopped);
        Ok(())
    }

    fn suspension_in(&self, live: &Value) -> Option<String> {
        let reason = live["metadata"]["annotations"][labels::SUSPEND].as_str()?;
        // An annotation that comes from git would suspend the very revision that takes it out again.
        let is_from_git = !self.desired.object["metadata"]["annotations"][labels::SUSPEND].is_null();
        if is_from_git || reason == "false" {
            return None;
        }
        Some(format!(
            "suspended on the member by {}={:?} on {}; remove that annotation to go on",
            labels::SUSPEND,
            limits::cut(reason, 200),
            self.desired.key
        ))
    }

    /// How a Job that is gone had ended. If nobody saw it go, one that cleans itself up counts as complete.
    async fn state_of_deleted_job(&self, watch: &Watch, record: &Record) -> Option<JobState> {
        let key = &self.desired.key;
        let item = record.inventory.iter().find(|item| object::is_job(key) && item.key == *key)?;
        let cleans_itself_up = !self.desired.object["spec"]["ttlSecondsAfterFinished"].is_null();
        let assumed = if cleans_itself_up { JobState::Complete } else { JobState::Deleted };
        Some(match watch.last_job_state(key, &item.uid).await {
            Some(JobState::Running) => JobState::Deleted,
            Some(state) => state,
            None => item.job_state.clone().unwrap_or(assumed),
        })
    }
}
