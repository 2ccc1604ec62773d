//! The events of one source: its rollouts, what waits for a person, its own failures, and drift.

use std::collections::BTreeSet;

use tidegate_api::{EventType, Notification};
use tidegate_model::source::SourceObject;
use tidegate_model::status::conditions::{self, RECONCILING, SYNCED, VERIFIED};

use super::fact::{Fact, Kind, Memory, Wait};
use super::rollout::{Change, Failure, Rollout};
use super::snapshot::{BundleView, SourceView, failed, reading_failure};
use super::wording::{self, count, in_stage, some_of};

/// How long clusters must go on failing to be reported. An agent's next attempt often works.
pub const FAILING_SECONDS: u64 = 10;

pub struct Events<'a> {
    pub source: &'a SourceView,
    /// The others that the Notifier selects, and this one.
    pub all: &'a [SourceView],
    pub memory: &'a Memory,
    /// When the Notifier was made, in seconds.
    pub since: i64,
}

impl Events<'_> {
    pub fn facts(&self, rollouts: &[Rollout]) -> Vec<Fact> {
        let mut facts = Vec::new();
        for rollout in rollouts {
            facts.extend(self.progress(rollout));
            facts.extend(self.failure(rollout).or_else(|| self.recovery(rollout)));
            facts.extend(self.rollback(rollout));
            facts.extend(self.promotion(rollout));
            facts.extend(self.source.bundles.iter().filter_map(|view| self.approval(rollout, view)));
        }
        facts.extend([self.held_removal(), self.source_failure(), Some(self.drift())].into_iter().flatten());
        facts
    }

    fn fact(&self, event: EventType, topic: String, commit: &str, message: String) -> Fact {
        let source = self.source;
        let kept = source.revisions.iter().find(|it| it.spec.commit == commit).map(|it| &it.spec);
        let title = kept.map(|kept| if kept.subject.is_empty() { &kept.version } else { &kept.subject });
        let notification = Notification {
            event: Some(event),
            git_repos: vec![source.key.name.clone()],
            commit: commit.into(),
            commit_message: title.cloned().unwrap_or_default(),
            message,
            ..Notification::default()
        };
        Fact { source: source.key.name.clone(), topic, notification, ..Fact::default() }
    }

    /// `what` completes "the commit ...".
    fn of_rollout(&self, event: EventType, topic: &str, rollout: &Rollout, commit: &str, what: &str) -> Fact {
        let message = format!("{} {what}", wording::commit(commit));
        let mut fact = self.fact(event, format!("{topic}/{}", rollout.stage), commit, message);
        fact.notification.stage.clone_from(&rollout.stage);
        fact.notification.total_clusters = rollout.total_clusters as i64;
        fact
    }

    fn command(&self, arguments: &str) -> String {
        format!("tidegate -n {} {arguments}", self.source.key.namespace)
    }

    /// The flag with which a command acts on all its Bundles.
    fn whole(&self) -> &str {
        if self.source.object.is_some() { " --gitrepo" } else { "" }
    }

    /// The end of the change that was reported as started, and then the start of the next.
    fn progress(&self, rollout: &Rollout) -> Vec<Fact> {
        let place = in_stage(&rollout.stage);
        let clusters = count(rollout.total_clusters, "cluster");
        let fact = |event, topic, change: &Change, what: String| {
            let mut fact = self.of_rollout(event, topic, rollout, &change.commit, &what);
            fact.notification.bundles = change.bundles.iter().cloned().collect();
            fact
        };
        let succeeded = |change: &Change, value: &str, level, kind| Fact {
            value: value.into(),
            level,
            kind,
            ..fact(EventType::RolloutSucceeded, "succeeded", change, format!("has rolled out to {clusters}{place}"))
        };
        let mut facts = Vec::new();
        let last = self.memory.get(&(self.source.key.name.clone(), format!("started/{}", rollout.stage)));
        let next = rollout.changes.first().filter(|change| change.started_at > 0);
        if let Some(last) = last {
            // A later commit that changes nothing completes the change before it.
            let is_its = |change: &&Change| match rollout.stage.as_str() {
                "" => next.is_none_or(|next| next.id == last.value),
                _ => change.id == last.value,
            };
            let ended = rollout.changes.iter().find(is_its).filter(|change| change.is_complete);
            facts.extend(ended.map(|change| succeeded(change, &last.value, last.level, Kind::Event)));
        }
        if let Some(change) = next {
            let kind = if last.is_none() && change.started_at < self.since { Kind::Past } else { Kind::Event };
            let what = format!("is rolling out{place}, with {}", count(change.bundles.len(), "bundle"));
            let started = fact(EventType::RolloutStarted, "started", change, what);
            facts.push(Fact { value: change.id.clone(), level: change.started_at, kind, ..started });
            if kind == Kind::Past && change.is_complete {
                facts.push(succeeded(change, &change.id, change.started_at, kind));
            }
        }
        facts
    }

    fn failure(&self, rollout: &Rollout) -> Option<Fact> {
        let Failure { commit, attempt, stopped, may_spread, verb, bundles, clusters, causes, command } =
            rollout.failure.clone()?;
        let share = match clusters.len() {
            0 => String::new(),
            failed => format!("; {failed} of {} failed", count(rollout.total_clusters.max(failed), "cluster")),
        };
        let what = format!("{verb}{}{share}: {}", in_stage(&rollout.stage), wording::causes(&causes));
        let mut fact = self.of_rollout(EventType::RolloutFailed, "failed", rollout, &commit, &what);
        fact.notification.bundles = bundles.into_iter().collect();
        fact.notification.clusters = clusters.iter().map(|cluster| self.source.cluster_name(cluster)).collect();
        fact.notification.command = self.command(&command);
        Some(Fact {
            value: format!("{commit:.12}.{attempt}"),
            level: stopped as i64,
            most_repeats: Some(1),
            kind: Kind::Problem,
            wait: if stopped > 0 {
                Wait::seconds(2, 15).expecting(may_spread)
            } else {
                Wait::seconds(FAILING_SECONDS, 30)
            },
            ..fact
        })
    }

    fn recovery(&self, rollout: &Rollout) -> Option<Fact> {
        let what = format!("is Ready{}, and the failure has ended", in_stage(&rollout.stage));
        let fact = self.of_rollout(EventType::Recovered, "failed", rollout, rollout.healthy_at.as_ref()?, &what);
        Some(Fact { kind: Kind::Over(Some(EventType::RolloutFailed)), ..fact })
    }

    fn rollback(&self, rollout: &Rollout) -> Option<Fact> {
        let rollback = rollout.rollback.as_ref()?;
        let to = if rollback.to.is_empty() { String::new() } else { format!(", to {}", wording::commit(&rollback.to)) };
        let what = format!("is rolled back{}{to}", in_stage(&rollout.stage));
        let mut fact = self.of_rollout(EventType::RolledBack, "rollback", rollout, &rollback.from, &what);
        fact.notification.bundles = rollback.bundles.iter().cloned().collect();
        let is_known = self.memory.keys().any(|(source, _)| *source == fact.source);
        let kind = if !is_known && rollback.at < self.since { Kind::Past } else { Kind::Event };
        // It comes after the failure that has caused it.
        let wait = Wait::seconds(3, 16).expecting(rollout.failure.as_ref().is_some_and(|it| it.may_spread));
        Some(Fact {
            value: rollback.id.clone(),
            kind,
            wait: if kind == Kind::Past { Wait::default() } else { wait },
            ..fact
        })
    }

    fn promotion(&self, rollout: &Rollout) -> Option<Fact> {
        let commit = rollout.awaits_promotion.as_ref()?;
        let what = format!("waits for its promotion to the stage {}", rollout.stage);
        let mut fact = self.of_rollout(EventType::ApprovalNeeded, "promotion", rollout, commit, &what);
        let arguments = format!("promote {} --to {} --commit {commit:.12}", self.source.key.name, rollout.stage);
        fact.notification.command = self.command(&arguments);
        Some(Fact { value: format!("{commit:.12}"), wait: Wait::seconds(1, 5), ..fact })
    }

    fn approval(&self, rollout: &Rollout, view: &BundleView) -> Option<Fact> {
        let is_held = |view: &BundleView| {
            let all = view.bundle.status.as_ref().map_or(&[][..], |status| &status.conditions);
            conditions::find(all, RECONCILING).is_some_and(|found| found.reason == "Approval")
        };
        let own = view.rollout(&rollout.stage).filter(|own| is_held(view) && own.halted.is_empty())?;
        let gate = own.missing_approvals.first();
        let entry = own.history.iter().find(|entry| entry.awaits_approval).or(gate.and(own.current()))?;
        let place = gate.map(|gate| format!(" at {}", gate.name)).unwrap_or_default();
        let what = format!("waits for approval{place}{}", in_stage(&rollout.stage));
        let topic = format!("approval/{}", view.name());
        let mut fact = self.of_rollout(EventType::ApprovalNeeded, &topic, rollout, &entry.commit, &what);
        fact.notification.bundles = vec![view.name()];
        let stage = if rollout.stage.is_empty() { String::new() } else { format!(" --stage {}", rollout.stage) };
        let arguments = match entry.clusters.is_empty() && !entry.commit.is_empty() {
            true => format!("approve {}{}{stage} --revision {:.12}", self.source.key.name, self.whole(), entry.commit),
            false => format!("approve {}{stage}", view.name()),
        };
        fact.notification.command = self.command(&arguments);
        let is_coming = |other: &BundleView| {
            let own =
                other.rollout(&rollout.stage).filter(|own| own.missing_approvals.first() == gate && !is_held(other));
            gate.is_some() && own.and_then(|own| own.current()).is_some_and(|its| its.commit == entry.commit)
        };
        Some(Fact {
            value: format!("{}.{}.{}", entry.revision, own.retries, own.missing_approvals.len()),
            group: format!("{arguments}{place}"),
            wait: Wait::seconds(2, 15).expecting(self.source.bundles.iter().any(is_coming)),
            ..fact
        })
    }

    fn held_removal(&self) -> Option<Fact> {
        let held = |view: &BundleView| {
            let status = view.bundle.status.as_ref().filter(|status| status.held_removals.count > 0)?;
            let of_stages = status.stages.iter().map(|stage| &stage.held_removals.latest);
            let latest = of_stages.chain([&status.held_removals.latest]).max()?;
            Some((view.name(), status.held_removals.count as usize, super::rollout::seconds(latest)))
        };
        let all: Vec<_> = self.source.bundles.iter().filter_map(held).collect();
        let level = all.iter().map(|(_, _, latest)| *latest).max()?;
        let bundles: Vec<String> = all.iter().map(|(name, ..)| name.clone()).collect();
        let deployments = count(all.iter().map(|(_, count, _)| count).sum(), "deployment");
        let message = format!("the removal of {deployments} waits for approval, from {}", some_of(&bundles));
        let commit = self.source.status().map_or("", |status| &status.commit);
        let mut fact = self.fact(EventType::RemovalHeld, "removal".into(), commit, message);
        let views = self.source.bundles.iter().filter(|view| bundles.contains(&view.name()));
        let leaving = views.flat_map(|view| &view.report.clusters).filter(|(_, report)| report.removing);
        fact.notification.clusters = self.names(leaving.map(|(cluster, _)| cluster));
        fact.notification.bundles = bundles;
        fact.notification.command =
            self.command(&format!("approve {}{} --removal", self.source.key.name, self.whole()));
        Some(Fact { level, wait: Wait::seconds(2, 15), ..fact })
    }

    fn names<'a>(&self, clusters: impl Iterator<Item = &'a tidegate_model::Key>) -> Vec<String> {
        BTreeSet::from_iter(clusters)
            .into_iter()
            .map(|cluster| self.source.cluster_name(&cluster.to_string()))
            .collect()
    }

    fn source_failure(&self) -> Option<Fact> {
        let object = self.source.object.as_ref()?;
        let status = object.status()?;
        let polling = object.polling_condition();
        let outage = format!("server {}", self.source.server);
        // A server that goes down, or comes back, does so for each of its sources at the next poll of that.
        let others =
            || self.all.iter().filter(|other| other.server == self.source.server).filter_map(|it| it.object.as_ref());
        let is_unreachable = |other: &SourceObject| failed(other, other.polling_condition()).is_some();
        let Some(condition) = reading_failure(object) else {
            let last = self.memory.get(&(self.source.key.name.clone(), "source".into()))?;
            let was_outage = last.value == polling;
            return Some(Fact {
                kind: Kind::Over(Some(EventType::SourceFailed)),
                group: if was_outage { outage } else { String::new() },
                wait: Wait::seconds(2, 60).expecting(was_outage && others().any(is_unreachable)),
                ..self.fact(EventType::Recovered, "source".into(), &status.commit, "can be read again".into())
            });
        };
        let commit = match condition.type_.as_str() {
            VERIFIED => &status.polling_commit,
            SYNCED => &status.commit,
            _ => "",
        };
        let prefix = if condition.type_ == SYNCED {
            format!("a part of {} cannot be read: ", wording::commit(commit))
        } else {
            String::new()
        };
        let mut fact = self.fact(EventType::SourceFailed, "source".into(), commit, prefix + &condition.message);
        fact.notification.command = self.command("status --not-ready");
        fact.kind = Kind::Problem;
        Some(match condition.type_ == polling {
            true => Fact {
                value: polling.into(),
                group: outage,
                // One failed poll is no outage. The next follows after five seconds.
                wait: Wait::seconds(7, 30).expecting(!others().all(is_unreachable)),
                ..fact
            },
            false => Fact { value: format!("{}.{commit:.12}", condition.type_), wait: Wait::seconds(1, 5), ..fact },
        })
    }

    fn drift(&self) -> Fact {
        let each = self.source.bundles.iter().flat_map(|view| view.report.clusters.iter().map(move |it| (view, it)));
        let drifted: Vec<_> = each.filter(|(_, (_, report))| report.drifted).collect();
        let commit = self.source.status().map_or("", |status| &status.commit);
        let Some((first, _)) = drifted.first() else {
            let fact = self.fact(EventType::Recovered, "drift".into(), commit, "no cluster has drift any more".into());
            return Fact { kind: Kind::Over(Some(EventType::Drifted)), wait: Wait::seconds(5, 5), ..fact };
        };
        let clusters = self.names(drifted.iter().map(|(_, (cluster, _))| *cluster));
        // The values stay out, as even a ConfigMap's are not for everyone who reads a channel.
        let objects = drifted.iter().flat_map(|(_, (_, report))| &report.modified).map(|it| it.key.to_string());
        let objects = some_of(&Vec::from_iter(BTreeSet::from_iter(objects)));
        let message = format!("objects were changed or deleted on {}: {objects}", count(clusters.len(), "cluster"));
        let mut fact = self.fact(EventType::Drifted, "drift".into(), commit, message);
        fact.notification.bundles =
            BTreeSet::from_iter(drifted.iter().map(|(view, _)| view.name())).into_iter().collect();
        fact.notification.clusters = clusters;
        fact.notification.command = self.command(&format!("diff {}", first.name()));
        // So drift that spreads is reported again each time that it has doubled.
        Fact { level: drifted.len().ilog2().into(), kind: Kind::Problem, wait: Wait::seconds(5, 30), ..fact }
    }
}
