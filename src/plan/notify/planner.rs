//! Finds the facts that are new, gathers those that belong together, and queues a message for each group.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tidegate_api::{EventType, Notification, Notifier, NotifierStatus, NotifierType, StageAssignment};
use tidegate_model::base::names::sha256_hex;
use tidegate_model::base::{limits, secrets};
use tidegate_model::status::conditions::time;

use super::events::Events;
use super::fact::{Fact, Kind, Memory};
use super::rollout::{Rollout, seconds};
use super::snapshot::{Snapshot, SourceView};
use super::wording::some_of;
use super::{audit, branch, clusters, queue, stage, statuses};

const BUNDLES: usize = 100;
const CLUSTERS: usize = 500;
/// Neither a deadline that passes nor a heartbeat that comes changes an object, so nothing else would wake the plan.
const RECHECK: Duration = Duration::from_secs(5);

/// The groups of facts that wait for more. Losing this only makes them wait anew.
#[derive(Default)]
pub struct Gathering(BTreeMap<GroupKey, Gathered>);

/// The event, the group, and for a fact that stands alone its source, topic and value.
type GroupKey = (Option<EventType>, String, [String; 3]);

struct Gathered {
    first: Timestamp,
    last: Timestamp,
    /// It grows as facts come.
    size: usize,
}

pub struct Plan {
    pub status: NotifierStatus,
    /// When time alone may change this plan.
    pub wake_at: Option<Timestamp>,
}

pub fn plan(notifier: &Notifier, snapshot: &Snapshot, gathering: &mut Gathering, now: Timestamp) -> Plan {
    let type_ = notifier.spec.type_.unwrap_or_default();
    let mut status = notifier.status.clone().unwrap_or_default();
    if status.observed_type.replace(type_).is_some_and(|old| old != type_) {
        (status.queue, status.firing, status.reported) = Default::default();
    }
    let memory = status.reported.drain(..).map(|last| ((last.source.clone(), last.topic.clone()), last)).collect();
    let since = notifier.metadata.creation_timestamp.as_ref().map_or(0, |made| made.0.as_second());
    let mut planner = Planner { notifier, type_, status, memory, since, now, wake_at: None };
    let facts = if type_.is_git_host() { planner.statuses(snapshot) } else { planner.events(snapshot) };
    planner.gather(facts, gathering);
    if !type_.is_git_host() {
        planner.audit(snapshot);
    }
    planner.resolve_alerts();
    let has_unready = snapshot.sources.iter().flat_map(|it| &it.bundles).any(|view| !view.unready.is_empty());
    let wake_at = planner.wake_at.into_iter().chain(has_unready.then(|| now + RECHECK)).min();
    Plan { status: NotifierStatus { reported: planner.memory.into_values().collect(), ..planner.status }, wake_at }
}

fn rollouts(source: &SourceView, now: Timestamp) -> Vec<Rollout> {
    let assigned = &source.assignment.spec.stages;
    let of_stage = |name: &str| {
        let own = assigned.iter().find(|own| own.name == name);
        stage::rollout(source, name, own.unwrap_or(&StageAssignment { name: name.into(), ..Default::default() }))
    };
    match (source.object.as_ref().map_or(&[][..], |object| object.stages()), assigned.first()) {
        ([], Some(all)) if all.held => vec![stage::held(source, all)],
        ([], _) => vec![branch::rollout(source, now)],
        (stages, _) => stages.iter().map(|stage| of_stage(&stage.matcher.name)).collect(),
    }
}

struct Planner<'a> {
    notifier: &'a Notifier,
    type_: NotifierType,
    status: NotifierStatus,
    memory: Memory,
    /// When the Notifier was made, in seconds.
    since: i64,
    now: Timestamp,
    wake_at: Option<Timestamp>,
}

impl Planner<'_> {
    fn statuses(&self, snapshot: &Snapshot) -> Vec<Fact> {
        let sources = || snapshot.sources.iter().filter(|source| source.repository.is_some());
        let names: BTreeSet<&String> = sources().map(|source| &source.key.name).collect();
        let gone = self.memory.values().filter(|last| !names.contains(&last.source)).map(statuses::end);
        let own = |source| statuses::facts(source, &rollouts(source, self.now), &self.memory, self.since);
        gone.chain(sources().filter(|source| source.is_current()).flat_map(own)).collect()
    }

    fn events(&mut self, snapshot: &Snapshot) -> Vec<Fact> {
        let sources: BTreeMap<&String, &SourceView> = snapshot.sources.iter().map(|it| (&it.key.name, it)).collect();
        let clusters: BTreeSet<String> = snapshot.clusters.iter().map(clusters::topic).collect();
        self.memory.retain(|(source, topic), _| match sources.get(source) {
            Some(source) => still_exists(source, topic),
            None => source.is_empty() && clusters.contains(topic),
        });
        let own = |source| {
            let events = Events { source, all: &snapshot.sources, memory: &self.memory, since: self.since };
            events.facts(&rollouts(source, self.now))
        };
        let of_sources = snapshot.sources.iter().filter(|source| source.is_current()).flat_map(own);
        of_sources.chain(clusters::facts(&snapshot.clusters, &self.memory, self.now)).collect()
    }

    fn gather(&mut self, facts: Vec<Fact>, gathering: &mut Gathering) {
        let mut order = Vec::new();
        let mut groups = BTreeMap::<GroupKey, Vec<Fact>>::new();
        for fact in facts.into_iter().filter(|fact| fact.is_news(&self.memory)) {
            let alone = fact.group.is_empty().then(|| [fact.source.clone(), fact.topic.clone(), fact.value.clone()]);
            let key = (fact.notification.event, fact.group.clone(), alone.unwrap_or_default());
            order.extend((!groups.contains_key(&key)).then(|| key.clone()));
            groups.entry(key).or_default().push(fact);
        }
        let now = self.now;
        gathering.0.retain(|key, _| groups.contains_key(key));
        for key in order {
            let facts = &groups[&key];
            let size = facts.iter().map(|it| 1 + it.notification.bundles.len() + it.notification.clusters.len()).sum();
            let gathered = gathering.0.entry(key.clone()).or_insert(Gathered { first: now, last: now, size });
            if size > gathered.size {
                gathered.last = now;
                gathered.size = size;
            }
            let due_at = |Fact { wait, .. }: &Fact| match wait.expects_more {
                true => gathered.first + wait.longest,
                false => (gathered.last + wait.quiet).min(gathered.first + wait.longest),
            };
            match facts.iter().map(due_at).max().filter(|due| *due > now) {
                Some(due) => self.wake_at = self.wake_at.into_iter().chain([due, now + RECHECK]).min(),
                None if self.report(facts) => drop(gathering.0.remove(&key)),
                None => {}
            }
        }
    }

    /// Returns whether the queue had room.
    fn report(&mut self, facts: &[Fact]) -> bool {
        let notification = self.finished(merge(facts));
        let id = notification.id.clone();
        if self.wants(&facts[0]) {
            if !queue::push(&mut self.status, notification.clone()) {
                return false;
            }
            if self.type_ == NotifierType::Alertmanager && facts[0].kind == Kind::Problem {
                self.status.firing.push(notification);
            }
        }
        self.status.sequence += 1;
        facts.iter().for_each(|fact| fact.remember(&mut self.memory, &id));
        // One fact can lead to another, as a start does to its success.
        self.wake_at = Some(self.now);
        true
    }

    fn is_listed(&self, event: EventType) -> bool {
        self.notifier.spec.events.is_empty() || self.notifier.spec.events.contains(&event)
    }

    fn wants(&self, fact: &Fact) -> bool {
        let problems = [EventType::RolloutFailed, EventType::SourceFailed, EventType::Drifted];
        match (fact.kind, fact.notification.event) {
            (Kind::Past, _) => false,
            (_, None) => fact.notification.state.is_some(),
            // Its alert ends instead.
            (Kind::Over(_), _) if self.type_ == NotifierType::Alertmanager => false,
            // The end of a problem means little to someone who gets only other problems.
            (Kind::Over(Some(problem)), Some(EventType::Recovered)) => {
                let is_wanted = self.is_listed(problem) || !problems.into_iter().any(|it| self.is_listed(it));
                is_wanted && self.is_listed(EventType::Recovered)
            }
            (_, Some(event)) => self.is_listed(event),
        }
    }

    /// With its ID and time, and within its bounds. A leader that plans the same again gives it the same ID.
    fn finished(&self, mut notification: Notification) -> Notification {
        let Notification { event, git_repos, stage, commit, .. } = &notification;
        let identity = format!(
            "{:?} {} {event:?} {git_repos:?} {stage} {commit}",
            self.notifier.metadata.uid, self.status.sequence
        );
        notification.id = sha256_hex(identity)[..32].into();
        notification.time = time(self.now);
        notification.cluster_count = notification.clusters.len() as i64;
        notification.clusters.truncate(CLUSTERS);
        notification.bundles.truncate(BUNDLES);
        notification.git_repos.truncate(BUNDLES);
        notification.message = limits::cut(&secrets::mask_logins(&notification.message), 2 * limits::DETAIL_BYTES);
        notification
    }

    fn audit(&mut self, snapshot: &Snapshot) {
        let entries = &snapshot.trail.spec.entries;
        // A trail that was deleted counts from one again.
        if entries.last().is_none_or(|last| last.sequence < self.status.audit_sequence) {
            self.status.audit_sequence = 0;
        }
        let seen = self.status.audit_sequence;
        for entry in entries.iter().filter(|entry| entry.sequence > seen) {
            let is_selected = self.notifier.spec.selector.is_none() || audit::is_selected(snapshot, entry);
            if is_selected && self.is_listed(EventType::Audit) && seconds(&entry.time) >= self.since {
                let notification = self.finished(audit::notification(entry));
                if !queue::push(&mut self.status, notification) {
                    return;
                }
                self.status.sequence += 1;
            }
            self.status.audit_sequence = entry.sequence;
        }
    }

    /// Ends each alert whose problem has ended, or has been reported anew.
    fn resolve_alerts(&mut self) {
        let open: BTreeSet<&String> = self.memory.values().map(|last| &last.open).collect();
        let ended: Vec<Notification> = self.status.firing.extract_if(.., |alert| !open.contains(&alert.id)).collect();
        for alert in ended {
            // With no room it ends by itself, as it is no longer sent again.
            queue::push(&mut self.status, Notification { resolved: true, ..alert });
        }
    }
}

/// Whether the stage and the Bundle that a topic names are still the source's.
fn still_exists(source: &SourceView, topic: &str) -> bool {
    let stages = source.object.as_ref().map_or(&[][..], |object| object.stages());
    let has_stage =
        |name: &str| stages.iter().any(|it| it.matcher.name == name) || (name.is_empty() && stages.is_empty());
    match topic.split('/').collect::<Vec<_>>()[..] {
        [_, stage] => has_stage(stage),
        [_, bundle, stage] => has_stage(stage) && source.bundles.iter().any(|view| view.name() == bundle),
        _ => true,
    }
}

fn merge(facts: &[Fact]) -> Notification {
    let all = |list: fn(&Notification) -> &Vec<String>| {
        BTreeSet::from_iter(facts.iter().flat_map(|fact| list(&fact.notification))).into_iter().cloned().collect()
    };
    let mut merged = Notification {
        git_repos: all(|it| &it.git_repos),
        bundles: all(|it| &it.bundles),
        clusters: all(|it| &it.clusters),
        ..facts[0].notification.clone()
    };
    if merged.git_repos.len() > 1 {
        (merged.commit, merged.commit_message) = Default::default();
    }
    merged.message = match merged.event {
        None => merged.message,
        Some(EventType::ClusterOffline | EventType::ClusterOnline) => clusters::message(&merged),
        Some(_) => format!("{}: {}", some_of(&merged.git_repos), merged.message),
    };
    merged
}
