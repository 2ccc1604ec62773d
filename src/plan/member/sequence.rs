//! Decides which hooks run, and puts hooks and waves in order.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use tidegate_api::{BundleDeploymentSpec, ResourceKey, labels};
use tidegate_model::base::object::{self, text};
use tidegate_model::manifest::kinds;
use tidegate_model::manifest::order::{self, Event, Hook};

use super::desired::{DesiredObject, HOOK_OF, owner};
use super::record::{JobState, Record};

/// Why objects are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Occasion {
    Install,
    #[default]
    Upgrade,
    /// A rollback to a revision whose Jobs have run here.
    Return,
    /// Only a copied Secret is new. That passes no gate, so it must not start a migration on every cluster at once.
    NewSecret,
    /// The revision's hooks have run already: under Fleet, or before a Job failed that is now run again.
    WithoutHooks,
    BeforeRemoval,
    AfterRemoval,
}

/// When a hook runs, beside the waves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Before,
    InWave,
    /// Once the last wave is written. As with Helm, it need not be healthy: the hook may be what it lacks.
    After,
    OnceHealthy,
    OnFailure,
}

impl Occasion {
    pub fn of(spec: &BundleDeploymentSpec, record: &Record) -> Self {
        let id = &spec.deployment_id;
        let progress = record.progress_of(id).cloned().unwrap_or_default();
        let has_run = record.applied_id() == Some(id) || record.past_revisions.has(id);
        if record.applied.is_none() {
            Self::Install
        } else if progress.is_new_secret {
            Self::NewSecret
        } else if progress.skips_hooks {
            Self::WithoutHooks
        } else if spec.rollback && has_run && !progress.is_asked {
            Self::Return
        } else {
            Self::Upgrade
        }
    }

    /// Whether the revision's Jobs have run here, and are not to run again.
    pub fn repeats_revision(self) -> bool {
        matches!(self, Self::Return | Self::NewSecret)
    }

    /// When a hook runs for this event, if at all. On a return, what the old revision's upgrade hooks store is put
    /// back, and what they run is not run again.
    pub fn phase(self, event: Event, key: &ResourceKey) -> Option<Phase> {
        let upgrades = self == Self::Upgrade || (self.repeats_revision() && !object::is_task(key));
        let syncs = upgrades || self == Self::Install;
        let (phase, runs) = match event {
            Event::PreInstall => (Phase::Before, self == Self::Install),
            Event::PostInstall => (Phase::After, self == Self::Install),
            Event::PreUpgrade => (Phase::Before, upgrades),
            Event::PostUpgrade => (Phase::After, upgrades),
            Event::PreRollback => (Phase::Before, self == Self::Return),
            Event::PostRollback => (Phase::After, self == Self::Return),
            Event::PreDelete => (Phase::Before, self == Self::BeforeRemoval),
            Event::PostDelete => (Phase::After, self == Self::AfterRemoval),
            Event::Sync => (Phase::InWave, syncs),
            Event::PostSync => (Phase::OnceHealthy, syncs),
            Event::SyncFail => (Phase::OnFailure, syncs),
            Event::Test => return None,
        };
        runs.then_some(phase)
    }

    /// Empty for an ordinary object.
    pub fn phases(self, object: &Value) -> Vec<Phase> {
        let key = object::key(object);
        Hook::of(object).unwrap_or_default().events.into_iter().filter_map(|event| self.phase(event, &key)).collect()
    }

    pub fn hides_upgrade_hooks(self) -> bool {
        self.repeats_revision() || self == Self::WithoutHooks
    }

    /// The events that Helm is to see on a chart's hook. Helm only upgrades, so a return must pass for an upgrade.
    pub fn events_for_helm(self, hook: &Value) -> Vec<Event> {
        let key = object::key(hook);
        let events = Hook::of(hook).unwrap_or_default().events.into_iter();
        let translate = |event| match (self.phase(event, &key), event) {
            _ if !self.hides_upgrade_hooks() => Some(event),
            (Some(Phase::Before), _) => Some(Event::PreUpgrade),
            (Some(Phase::After), _) => Some(Event::PostUpgrade),
            (_, Event::PreUpgrade | Event::PostUpgrade) => None,
            _ => Some(event),
        };
        events.filter_map(translate).collect()
    }
}

/// Each number is the index of a desired object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Run these hooks one after the other, and then delete those that ask for it.
    Hooks(Phase, Vec<usize>),
    /// Write these objects. If `is_awaited`, the next step waits until they are healthy.
    Wave { number: i32, objects: Vec<usize>, is_awaited: bool },
}

/// `ours` are the indexes to write, in the order of their kinds.
pub fn steps(desired: &[DesiredObject], ours: &[usize], occasion: Occasion) -> Vec<Step> {
    let hooks_in = |phase| hooks(desired, ours, occasion, phase);
    let mut in_waves = BTreeMap::<i32, Vec<usize>>::new();
    hooks_in(Phase::InWave)
        .into_iter()
        .for_each(|at| in_waves.entry(order::wave(&desired[at].object)).or_default().push(at));
    let (first, others): (Vec<usize>, Vec<usize>) = ours
        .iter()
        .filter(|&&at| !order::is_hook(&desired[at].object))
        .partition(|&&at| object::is_namespace(&desired[at].key) || desired[at].is_copy);
    let numbers: BTreeSet<i32> =
        others.iter().map(|&at| order::wave(&desired[at].object)).chain(in_waves.keys().copied()).collect();
    let once_healthy = hooks_in(Phase::OnceHealthy);

    // Any hook or wave may have objects in a Namespace, or read a copy of a Secret, so those come first.
    let mut steps = vec![Step::Wave { number: i32::MIN, objects: first, is_awaited: false }];
    steps.push(Step::Hooks(Phase::Before, hooks_in(Phase::Before)));
    for &number in &numbers {
        let objects = others.iter().copied().filter(|&at| order::wave(&desired[at].object) == number).collect();
        let is_awaited = numbers.last() != Some(&number) || !once_healthy.is_empty();
        steps.push(Step::Wave { number, objects, is_awaited });
        steps.push(Step::Hooks(Phase::InWave, in_waves.remove(&number).unwrap_or_default()));
    }
    steps.push(Step::Hooks(Phase::After, hooks_in(Phase::After)));
    steps.push(Step::Hooks(Phase::OnceHealthy, once_healthy));
    steps.retain(|(Step::Hooks(_, objects) | Step::Wave { objects, .. })| !objects.is_empty());
    steps
}

/// The hooks of one phase, by weight. Among equal weights, what a Job may need comes before the Job.
pub fn hooks(desired: &[DesiredObject], ours: &[usize], occasion: Occasion, phase: Phase) -> Vec<usize> {
    let mut found: Vec<usize> =
        ours.iter().copied().filter(|&at| occasion.phases(&desired[at].object).contains(&phase)).collect();
    found.sort_by_key(|&at| {
        let DesiredObject { key, object, .. } = &desired[at];
        let rank = if object::is_task(key) { usize::MAX } else { kinds::apply_rank(key) };
        (Hook::of(object).unwrap_or_default().weight, rank, &key.name)
    });
    found
}

/// Names one run of a hook in [`super::Progress::done`]. A retry gives a hook with a `generateName` another name.
pub fn hook_entry(phase: Phase, hook: &DesiredObject) -> String {
    let ResourceKey { kind, namespace, name, .. } = &hook.key;
    let generated = text(&hook.object, "/metadata/generateName");
    let name = if !generated.is_empty() && name.starts_with(generated) { generated } else { name };
    format!("{phase:?} {kind} {namespace}/{name}")
}

/// Whether a live Job or Pod is a hook of this deployment that has not ended, and that `run` has not started.
pub fn is_stale_hook(live: &Value, deployment: &str, run: Option<&str>) -> bool {
    let is_ours = owner(live) == Some(deployment) || live["metadata"]["labels"][HOOK_OF] == deployment;
    let has_ended =
        JobState::of(live) != JobState::Running || matches!(text(live, "/status/phase"), "Succeeded" | "Failed");
    let mark = live["metadata"]["annotations"][labels::HOOK_RUN].as_str().unwrap_or_default();
    is_ours && order::is_hook(live) && !has_ended && run.is_none_or(|run| !mark.starts_with(run))
}
