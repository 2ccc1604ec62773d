//! Judges the drift and health of a deployment's objects. Only an object that changed is looked at again.

use std::sync::Arc;

use serde_json::Value;
use tidegate::api::{DiffOptions, HealthSummary, ModifiedStatus, NonReadyStatus, ResourceCounts, ResourceKey};
use tidegate::compare::{self, Exemptions};
use tidegate::names::sha256_hex;
use tidegate::object::text;
use tidegate::runtime::connect::describe;

use super::apply;
use super::desired::Wanted;
use super::health;
use super::values::Sources;
use crate::Agent;
use crate::member::{Objects, Revision, Served, Watch};

/// How often a check starts over because the object changed in the middle of it.
const ATTEMPTS: usize = 4;

pub struct Monitor {
    /// The revision that is monitored.
    pub id: String,
    name: String,
    identity: Arc<Objects>,
    objects: Vec<Tracked>,
    pub sources: Sources,
    /// The exemptions under which the objects were last judged; `None` before the first check.
    judged_under: Option<DiffOptions>,
}

struct Tracked {
    wanted: Wanted,
    watch: Option<(Served, Arc<Watch>)>,
    seen: Option<Seen>,
}

/// The verdict on one version of an object.
struct Seen {
    uid: String,
    version: String,
    /// A hash of all but the status. While it stays the same, so does the drift.
    shape: String,
    drift: Option<String>,
    trouble: Option<HealthSummary>,
}

impl Seen {
    fn of(key: &ResourceKey, live: &Value, drift: Option<String>) -> Self {
        let (uid, version) = (text(live, "/metadata/uid").into(), text(live, "/metadata/resourceVersion").into());
        Self { uid, version, shape: shape(live), drift, trouble: health::trouble(key, live) }
    }
}

fn shape(live: &Value) -> String {
    sha256_hex(compare::comparable(live).to_string())
}

#[derive(Default)]
pub struct Findings {
    pub modified: Vec<ModifiedStatus>,
    pub non_ready: Vec<NonReadyStatus>,
    pub counts: ResourceCounts,
    /// Why some object could not be checked.
    pub error: Option<String>,
    /// Some object is outside every watch, so a change to it would wake nothing.
    pub unwatched: bool,
}

impl Monitor {
    /// `answers` are the server's to the writes of the first objects. They are those objects' first observations,
    /// so that a report needs no further read.
    pub async fn new(
        agent: &Agent,
        name: &str,
        revision: &Revision,
        wanted: Vec<Wanted>,
        answers: Vec<Value>,
    ) -> anyhow::Result<Self> {
        let identity = agent.identities.of(&revision.options.service_account)?;
        let (mut objects, mut answers) = (Vec::new(), answers.into_iter());
        for wanted in wanted {
            let mut tracked =
                Tracked { seen: answers.next().map(|live| Seen::of(&wanted.key, &live, None)), wanted, watch: None };
            // A failure shows when the object is checked.
            let _ = tracked.watch(agent, &identity, name).await;
            objects.push(tracked);
        }
        let sources = Sources::watch(agent, name, identity.clone(), &revision.values_sources);
        Ok(Self { id: revision.id.clone(), name: name.into(), identity, objects, sources, judged_under: None })
    }

    pub fn keys(&self) -> Vec<ResourceKey> {
        self.objects.iter().map(|tracked| tracked.wanted.key.clone()).collect()
    }

    pub async fn check(&mut self, agent: &Agent, diff: &DiffOptions) -> Findings {
        let mut findings = Findings::default();
        let mut exemptions = Exemptions::new(diff).unwrap_or_else(|error| {
            findings.error = Some(error.to_string());
            Exemptions::default()
        });
        exemptions.hides_values = self.sources.has_secrets();
        let judged_under = self.judged_under.replace(diff.clone());
        let mut unreachable = false;
        for tracked in &mut self.objects {
            if judged_under.as_ref().is_some_and(|old| old != diff) {
                tracked.seen = None;
            }
            let checked = match &judged_under {
                None if tracked.seen.is_some() => Ok(()),
                // Waiting for a server that is down once for each object would hold up the report.
                _ if unreachable => Err(None),
                _ => tracked.refresh(agent, &self.identity, &self.name, &exemptions).await.map_err(Some),
            };
            findings.unwatched |= tracked.watched_version().is_none();
            match checked {
                Ok(()) => findings.add(tracked, &exemptions),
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

impl Tracked {
    fn watched_version(&self) -> Option<String> {
        self.watch.as_ref()?.1.version_of(&self.wanted.key)
    }

    /// Joins the watch on the object's kind, if the cluster has that kind.
    async fn watch(&mut self, agent: &Agent, objects: &Objects, name: &str) -> kube::Result<()> {
        if self.watch.is_none() {
            let served = objects.served(&self.wanted.key.api_version, &self.wanted.key.kind).await?;
            self.watch = served.map(|served| (served.clone(), agent.watches.join(&served.resource, None, name)));
        }
        Ok(())
    }

    /// Brings `seen` up to date. It is `None` afterwards if the object is missing.
    async fn refresh(
        &mut self,
        agent: &Agent,
        objects: &Objects,
        name: &str,
        exemptions: &Exemptions,
    ) -> kube::Result<()> {
        if self.seen.as_ref().is_some_and(|seen| self.watched_version().as_ref() == Some(&seen.version)) {
            return Ok(());
        }
        let before = self.seen.take();
        self.watch(agent, objects, name).await?;
        let (Wanted { key, object, .. }, manager) = (&self.wanted, &self.wanted.manager(name));
        let Some((served, _)) = &self.watch else { return Ok(()) };
        for attempt in 1..=ATTEMPTS {
            let Some(live) = objects.get(served, key).await? else { return Ok(()) };
            let drift = match before.as_ref().filter(|before| before.shape == shape(&live)) {
                Some(before) => before.drift.clone(),
                None if exemptions.ignores(key) => None,
                None => match objects.apply(served, key, object, manager, true).await {
                    Ok(then)
                        if attempt < ATTEMPTS
                            && then["metadata"]["resourceVersion"] != live["metadata"]["resourceVersion"] =>
                    {
                        continue;
                    }
                    Ok(then) => exemptions.drift(key, &live, &then, object),
                    // The edit cannot be undone by an apply, as when an immutable field differs.
                    Err(error) if apply::is_invalid(&error) => {
                        let mut then = live.clone();
                        json_patch::merge(&mut then, object);
                        exemptions.drift(key, &live, &then, object)
                    }
                    Err(error) => return Err(error),
                },
            };
            self.seen = Some(Seen::of(key, &live, drift));
            break;
        }
        Ok(())
    }
}

impl Findings {
    fn add(&mut self, tracked: &Tracked, exemptions: &Exemptions) {
        let key = tracked.wanted.key.clone();
        if tracked.seen.is_none() && exemptions.ignores(&key) {
            return;
        }
        self.counts.desired_ready += 1;
        let Some(seen) = &tracked.seen else {
            self.counts.missing += 1;
            return self.modified.push(ModifiedStatus { key, missing: true, ..ModifiedStatus::default() });
        };
        *match (&seen.drift, &seen.trouble) {
            (Some(_), _) => &mut self.counts.modified,
            (None, Some(_)) => &mut self.counts.not_ready,
            (None, None) => &mut self.counts.ready,
        } += 1;
        self.non_ready.extend(seen.trouble.clone().map(|summary| NonReadyStatus {
            uid: seen.uid.clone(),
            key: key.clone(),
            summary,
        }));
        self.modified.extend(seen.drift.clone().map(|patch| ModifiedStatus {
            key,
            patch,
            ..ModifiedStatus::default()
        }));
    }
}
