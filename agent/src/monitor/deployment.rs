//! Sums up the drift and health of all the objects of an applied revision. Only an object that changed is read again.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use tidegate_api::{
    BundleDeploymentSpec, DiffOptions, HealthCheckExpr, IgnoreOptions, ModifiedStatus, NonReadyStatus, Options,
    ResourceKey,
};
use tidegate_model::base::limits;
use tidegate_model::base::object::ObjectId;
use tidegate_model::base::secrets::Masker;
use tidegate_model::compare::{self, Exemptions};
use tidegate_model::describe;
use tidegate_plan::member::health::{Judge, Problem, Verdict};
use tidegate_plan::member::{AppliedObjects, DesiredObject, Findings, JobState, Record, Result, Revision, unchanged};

use super::drift::CheckContext;
use super::tracked::{Observation, Tracked};
use super::values_from::WatchedSource;
use crate::context::{Agent, DeployContext};
use crate::member::{Objects, refusal};
use crate::observe::autoscalers::Autoscalers;
use crate::observe::live::Written;

pub struct Monitor {
    pub revision_id: String,
    name: String,
    identity: Arc<Objects>,
    pub(super) tracked: Vec<Tracked>,
    /// They are not watched, and not pruned either.
    hooks: Vec<ResourceKey>,
    pub(super) autoscalers: Autoscalers,
    values_sources: Vec<WatchedSource>,
    /// Any value may have come from a Secret, so the status shows none.
    hides_values: bool,
    /// Hides the values that were decrypted.
    pub masker: Masker,
    /// The options under which the objects were last checked.
    diff: DiffOptions,
    health_rules: HealthRules,
    judge: Judge,
}

/// What is known of an object when its monitor starts, so that a first report needs no further read.
pub enum Known {
    Written(Written),
    /// The revision has left it alone, so what the monitor before has seen still holds.
    Unchanged(Box<Observation>),
}

/// An object that the cluster has as the applied revision wants it.
pub struct InSync<'a> {
    pub applied: &'a DesiredObject,
    pub observation: &'a Observation,
}

/// All that a [`Judge`] is made from.
type HealthRules = (IgnoreOptions, Vec<HealthCheckExpr>, Option<Vec<HealthCheckExpr>>);

fn health_rules(options: &Options, earlier: Option<&[HealthCheckExpr]>) -> HealthRules {
    (options.ignore.clone(), options.health_check_exprs.clone(), earlier.map(<[_]>::to_vec))
}

impl Monitor {
    pub async fn new(
        cx: &DeployContext<'_>,
        revision: &Revision,
        AppliedObjects { objects, hooks, secrets }: AppliedObjects,
        mut known: BTreeMap<ObjectId, Known>,
    ) -> Result<Self> {
        let &DeployContext { agent, name, .. } = cx;
        let options = &revision.options;
        let identity = agent.identity(name, options)?;
        let judge = Judge::new(options, None)?;
        let autoscalers = Autoscalers::among(&objects);
        let mut tracked: Vec<Tracked> = objects.into_iter().map(Tracked::new).collect();
        for tracked in &mut tracked {
            // A failure to watch shows when the object is checked.
            if tracked.join_watch(agent, &identity, name).await.is_err() {
                continue;
            }
            match known.remove(&tracked.desired.id()) {
                Some(Known::Written(answer)) => tracked.start_from(agent, &answer.object(), name, &judge).await,
                Some(Known::Unchanged(observation)) => tracked.continue_from(*observation),
                None => {}
            }
        }
        let values_sources: Vec<_> =
            revision.values_sources.iter().map(|source| WatchedSource::new(agent, name, source)).collect();
        let mut masker = Masker::default();
        masker.learn_decrypted(&secrets);
        let has_decrypted = revision.decrypted.as_ref().is_some_and(|decrypted| decrypted.is_beyond_secrets);
        Ok(Self {
            masker,
            revision_id: revision.id.clone(),
            name: name.into(),
            identity,
            tracked,
            hooks: hooks.into_iter().map(|hook| hook.key).collect(),
            autoscalers,
            hides_values: revision.looks_up || has_decrypted || values_sources.iter().any(WatchedSource::is_secret),
            values_sources,
            diff: options.diff.clone(),
            health_rules: health_rules(options, None),
            judge,
        })
    }

    pub fn keys(&self) -> Vec<ResourceKey> {
        self.tracked.iter().map(|tracked| tracked.desired.key.clone()).collect()
    }

    /// The manifests of the applied revision.
    pub fn manifests(&self) -> impl Iterator<Item = (ObjectId, &Value)> {
        self.tracked.iter().map(|tracked| (tracked.desired.id(), &tracked.desired.object))
    }

    /// The objects that a revision with these options need not write, if it has the same manifest for them.
    pub fn in_sync(&self, record: &Record, options: &Options) -> BTreeMap<ObjectId, InSync<'_>> {
        let is_judged_alike = self.diff == options.diff && self.health_rules == health_rules(options, None);
        if !is_judged_alike || !unchanged::may_skip_any(record, options) {
            return BTreeMap::new();
        }
        let candidates =
            self.tracked.iter().filter(|it| !it.desired.by_helm && unchanged::may_skip(&it.desired.key, record));
        candidates
            // Its replicas are in sync only by an autoscaler, which the new revision may drop or change.
            .filter(|it| !self.autoscalers.target(&it.desired.key))
            .filter_map(|it| Some((it.desired.id(), InSync { applied: &it.desired, observation: it.in_sync()? })))
            .collect()
    }

    /// All that a prune must leave.
    pub fn keys_with_hooks(&self) -> Vec<ResourceKey> {
        [self.keys(), self.hooks.clone()].concat()
    }

    /// The sources of `valuesFrom` that no longer hold what was deployed.
    pub async fn changed_values(&mut self) -> kube::Result<Vec<ModifiedStatus>> {
        let mut changed = Vec::new();
        for source in &mut self.values_sources {
            changed.extend(source.change(&self.identity).await?);
        }
        Ok(changed)
    }

    pub async fn check(&mut self, agent: &Agent, spec: &BundleDeploymentSpec, record: &Record) -> Findings {
        let options = &spec.options;
        let mut findings = Findings::default();
        let mut exemptions = Exemptions::new(&options.diff).unwrap_or_else(|error| {
            findings.error = Some(error.to_string());
            Exemptions::default()
        });
        exemptions.hides_values = self.hides_values;
        let earlier_rules = spec.earlier_health_rules.as_deref();
        let rules = health_rules(options, earlier_rules);
        if self.diff != options.diff || self.health_rules != rules {
            match Judge::new(options, earlier_rules) {
                Ok(judge) => (self.judge, self.health_rules) = (judge, rules),
                Err(error) => findings.error = Some(error.to_string()),
            }
            self.diff = options.diff.clone();
            self.tracked.iter_mut().for_each(Tracked::invalidate);
        }
        let cx = CheckContext {
            agent,
            name: &self.name,
            objects: &self.identity,
            exemptions: &exemptions,
            judge: &self.judge,
            autoscalers: &self.autoscalers,
        };
        // Waiting for a server that is down once for each object would hold up the report.
        let mut is_reachable = true;
        for tracked in &mut self.tracked {
            let mut is_checked = is_reachable;
            if is_reachable && let Err(error) = tracked.refresh(&cx, record).await {
                is_checked = false;
                is_reachable = matches!(error, kube::Error::Api(_));
                findings.error.get_or_insert(format!("cannot check {}", refusal::about(&tracked.desired, &error)));
            }
            findings.needs_polling |= tracked.needs_polling();
            findings.suspension = findings.suspension.or(tracked.suspension.clone());
            if is_checked {
                add(&mut findings, tracked, &cx).await;
            } else {
                findings.counts.desired_ready += 1;
                findings.counts.unknown += 1;
            }
        }
        match self.changed_values().await {
            Ok(changed) => {
                findings.modified.extend(changed.into_iter().filter(|source| !exemptions.ignores(&source.key)))
            }
            Err(error) => _ = findings.error.get_or_insert(format!("cannot check valuesFrom: {}", describe(&error))),
        }
        findings
    }
}

/// Adds one object that has just been checked.
async fn add(findings: &mut Findings, tracked: &mut Tracked, cx: &CheckContext<'_>) {
    let key = tracked.desired.key.clone();
    if let Some(state) = &tracked.job_state {
        findings.job_states.push((tracked.desired.id(), state.clone()));
    }
    if findings.overridden.is_none() {
        findings.overridden = tracked.overridden();
    }
    findings.has_final_failure |= tracked.has_failed_for_good();
    let last = tracked.last.as_ref();
    if let Some(last) = last.filter(|_| compare::has_keys(&key)) {
        findings.foreign_keys.push((tracked.desired.id(), last.foreign_keys.clone()));
    }
    if last.is_some_and(|last| last.verdict == Verdict::GuessedHealthy) {
        findings.guessed_healthy.push(key.clone());
    }
    let problem = match (last, &tracked.job_state) {
        (Some(last), _) if last.has_moved => {
            findings.has_moved_objects = true;
            return;
        }
        (Some(last), _) => last.verdict.problem().map(Problem::summary),
        (None, _) if cx.exemptions.ignores(&key) => return,
        (None, Some(JobState::Complete)) => None,
        (None, Some(JobState::Failed(cause))) => {
            Some(Problem::failed(format!("it was cleaned up after it failed: {cause}")).summary())
        }
        (None, _) => {
            findings.counts.desired_ready += 1;
            findings.counts.missing += 1;
            findings.modified.push(ModifiedStatus { key, missing: true, ..ModifiedStatus::default() });
            return;
        }
    };
    findings.counts.desired_ready += 1;
    if let Some(drift) = last.and_then(|last| last.drift.as_ref()) {
        findings.counts.modified += 1;
        findings.modified.push(drift.status.clone());
    } else if problem.is_some() {
        findings.counts.not_ready += 1;
    } else {
        findings.counts.ready += 1;
    }
    let Some(mut summary) = problem else { return };
    if findings.non_ready.len() < limits::STATUS_OBJECTS
        && let Some(diagnosis) = &mut tracked.diagnosis
    {
        summary.message.extend(diagnosis.cause(cx.objects).await);
        findings.needs_polling = true;
    }
    let uid = last.map(|last| last.uid.clone()).unwrap_or_default();
    findings.non_ready.push(NonReadyStatus { uid, key, summary });
}
