//! Judges the drift and health of a deployment's objects. Only an object that changed is looked at again.

mod cause;
mod correct;
pub mod drift;
pub mod health;
mod tracked;

use std::sync::Arc;

use serde_json::Value;
use tidegate_api::{
    DiffOptions, HealthSummary, IgnoreOptions, ModifiedStatus, NonReadyStatus, Options, ResourceCounts, ResourceKey,
};
use tidegate_model::base::limits;
use tidegate_model::base::object::ObjectId;
use tidegate_model::compare::Exemptions;
use tidegate_model::error::describe;
use tracked::{Seen, Tracked};

use super::apply;
use super::desired::DesiredObject;
use super::scale::Scalers;
use super::values::Sources;
use crate::deployment::Agent;
use crate::member::{Ending, Objects, Record, Revision};

pub struct Monitor {
    /// The revision that is monitored.
    pub id: String,
    name: String,
    identity: Arc<Objects>,
    objects: Vec<Tracked>,
    scalers: Scalers,
    looks_up: bool,
    pub sources: Sources,
    /// The options under which the objects were last judged.
    judged_under: (DiffOptions, IgnoreOptions),
}

/// What the check of one object needs to know of its deployment.
struct Context<'a> {
    agent: &'a Agent,
    name: &'a str,
    objects: &'a Objects,
    exemptions: &'a Exemptions,
    ignore: &'a IgnoreOptions,
    scalers: &'a Scalers,
}

#[derive(Default)]
pub struct Findings {
    pub modified: Vec<ModifiedStatus>,
    pub non_ready: Vec<NonReadyStatus>,
    pub counts: ResourceCounts,
    /// Why some object could not be checked.
    pub error: Option<String>,
    /// Something may change without a watch telling of it.
    pub needs_polling: bool,
    /// Where and why someone has suspended the deployment.
    pub suspension: Option<String>,
    /// Another deployment has taken over some object.
    pub has_given: bool,
    /// How each Job has ended, which must be remembered, as it may be cleaned up.
    pub endings: Vec<(ObjectId, Ending)>,
}

impl Monitor {
    /// `answers` are the server's to the writes of the objects. They are those objects' first observations, so that
    /// a report needs no further read.
    pub async fn new(
        agent: &Agent,
        name: &str,
        revision: &Revision,
        wanted: Vec<DesiredObject>,
        answers: Vec<Value>,
    ) -> anyhow::Result<Self> {
        let options = &revision.options;
        let (identity, scalers) = (agent.identity(name, options)?, Scalers::among(&wanted));
        let (mut objects, mut answers) = (Vec::new(), answers.into_iter());
        for wanted in wanted {
            let mut tracked = Tracked::new(wanted);
            // A failure shows when the object is checked.
            if tracked.watch(agent, &identity, name).await.is_ok() {
                tracked.begin_with(answers.next().unwrap_or_default(), name, &options.ignore);
            } else {
                answers.next();
            }
            objects.push(tracked);
        }
        Ok(Self {
            id: revision.id.clone(),
            name: name.into(),
            sources: Sources::watch(agent, name, identity.clone(), &revision.values_sources),
            identity,
            objects,
            scalers,
            looks_up: revision.looks_up,
            judged_under: (options.diff.clone(), options.ignore.clone()),
        })
    }

    pub fn keys(&self) -> Vec<ResourceKey> {
        self.objects.iter().map(|tracked| tracked.wanted.key.clone()).collect()
    }

    pub async fn check(&mut self, agent: &Agent, options: &Options, record: &Record) -> Findings {
        let mut findings = Findings::default();
        let mut exemptions = Exemptions::new(&options.diff).unwrap_or_else(|error| {
            findings.error = Some(error.to_string());
            Exemptions::default()
        });
        exemptions.hides_values = self.looks_up || self.sources.has_secrets();
        if (&self.judged_under.0, &self.judged_under.1) != (&options.diff, &options.ignore) {
            self.judged_under = (options.diff.clone(), options.ignore.clone());
            self.objects.iter_mut().for_each(Tracked::forget);
        }
        let (name, objects, scalers) = (&self.name, &*self.identity, &self.scalers);
        let context = Context { agent, name, objects, exemptions: &exemptions, ignore: &options.ignore, scalers };
        let mut unreachable = false;
        for tracked in &mut self.objects {
            // Waiting for a server that is down once for each object would hold up the report.
            let checked = if unreachable { Err(None) } else { tracked.refresh(&context, record).await.map_err(Some) };
            findings.needs_polling |= !tracked.is_watched();
            findings.suspension = findings.suspension.or(tracked.suspension.clone());
            match checked {
                Ok(()) => findings.add(tracked, &context).await,
                Err(error) => {
                    unreachable |= error.as_ref().is_some_and(|error| !matches!(error, kube::Error::Api(_)));
                    let error = error
                        .map(|error| format!("cannot check {}", describe(&*apply::refusal(&tracked.wanted, &error))));
                    findings.error = findings.error.or(error);
                    findings.counts.desired_ready += 1;
                    findings.counts.unknown += 1;
                }
            }
        }
        match self.sources.changed().await {
            Ok(changed) => {
                findings.modified.extend(changed.into_iter().filter(|source| !exemptions.ignores(&source.key)))
            }
            Err(error) => {
                findings.error = findings.error.or(Some(format!("cannot check valuesFrom: {}", describe(&*error))))
            }
        }
        findings
    }
}

impl Findings {
    async fn add(&mut self, tracked: &mut Tracked, context: &Context<'_>) {
        let key = tracked.wanted.key.clone();
        self.endings.extend(tracked.ending.clone().map(|ending| (ObjectId::from(&key), ending)));
        let (uid, drift, mut trouble) = match (&tracked.seen, &tracked.ending) {
            (Some(Seen { is_given: true, .. }), _) => return self.has_given = true,
            (Some(seen), _) => (seen.uid.clone(), seen.drift.clone(), seen.trouble.clone()),
            (None, _) if context.exemptions.ignores(&key) => return,
            (None, Some(Ending::Complete)) => Default::default(),
            (None, Some(Ending::Failed(cause))) => {
                (String::new(), None, health::failed(&format!("it was cleaned up after it failed: {cause}")))
            }
            (None, _) => {
                (self.counts.desired_ready, self.counts.missing) =
                    (self.counts.desired_ready + 1, self.counts.missing + 1);
                return self.modified.push(ModifiedStatus { key, missing: true, ..ModifiedStatus::default() });
            }
        };
        self.counts.desired_ready += 1;
        *match (&drift, &trouble) {
            (Some(_), _) => &mut self.counts.modified,
            (None, Some(_)) => &mut self.counts.not_ready,
            (None, None) => &mut self.counts.ready,
        } += 1;
        if let Some(HealthSummary { message, .. }) = &mut trouble
            && self.non_ready.len() < limits::STATUS_OBJECTS
            && let Some(inquiry) = &mut tracked.inquiry
        {
            message.extend(inquiry.cause(context.objects).await);
            self.needs_polling = true;
        }
        self.non_ready.extend(trouble.map(|summary| NonReadyStatus { uid, key, summary }));
        self.modified.extend(drift.map(|drift| drift.status));
    }
}
