//! Decides which deployment spec applies, whether the agent accepts it, and what it allows the agent to change.

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{BundleDeployment, BundleDeploymentSpec, Stamp};
use tidegate_model::status::is_too_late;

use super::record::{AcceptedSpec, Record};

/// The removal of an orphan, with the options that it was deployed with. Only the member still knows those.
pub fn orphan_removal(deployment: &BundleDeployment, record: Record) -> BundleDeployment {
    let accepted = record.accepted.map(|accepted| accepted.options);
    let mut options = accepted.or(record.applied.map(|applied| applied.options)).unwrap_or_default();
    options.keep_resources = deployment.spec.options.keep_resources.or(options.keep_resources);
    let spec = BundleDeploymentSpec { options, remove: true, ..deployment.spec.clone() };
    BundleDeployment { spec, ..deployment.clone() }
}

/// The spec that applies until the agent has heard from the hub. It asks for what is already applied.
pub fn remembered(name: &str, record: Record) -> Option<BundleDeployment> {
    let accepted = record.accepted?;
    let spec = BundleDeploymentSpec {
        deployment_id: record.applied?.id,
        options: accepted.options,
        paused: accepted.is_idle,
        ..BundleDeploymentSpec::default()
    };
    Some(BundleDeployment::new(name, spec))
}

/// The stamp of the last accepted spec, if this one is older and would change something. The agent then refuses it,
/// since a hub that was restored from a backup would prune by going back in time.
pub fn refused_for(deployment: &BundleDeployment, record: &Record) -> Option<Stamp> {
    let changes_something = deployment.spec.remove || !record.is_at(&deployment.spec.deployment_id);
    later_stamp(deployment, record).filter(|_| changes_something)
}

fn later_stamp(deployment: &BundleDeployment, record: &Record) -> Option<Stamp> {
    let last = record.accepted.as_ref()?;
    let stamp = &deployment.spec.stamp;
    let time: Timestamp = stamp.time.parse().ok()?;
    let last_time: Timestamp = last.stamp.time.parse().ok()?;
    // Sequence numbers count within one BundleDeployment.
    let is_same_object = deployment.uid().as_ref() == Some(&last.uid);
    let is_older = time < last_time || (time == last_time && is_same_object && stamp.sequence < last.stamp.sequence);
    is_older.then(|| last.stamp.clone())
}

/// What the member must remember of a spec that the agent accepts. The stamp never goes back.
pub fn accepted(deployment: &BundleDeployment, record: &Record) -> AcceptedSpec {
    let spec = &deployment.spec;
    AcceptedSpec {
        uid: deployment.uid().unwrap_or_default(),
        stamp: later_stamp(deployment, record).unwrap_or_else(|| spec.stamp.clone()),
        options: spec.options.clone(),
        is_idle: spec.paused || spec.remove,
    }
}

/// What an accepted spec asks of the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// It is paused, or its change waits for the next window.
    None,
    Remove,
    /// Apply the revision, and then prune.
    Deploy,
    /// The revision is applied, so only leftovers remain to be pruned.
    Prune,
}

pub fn work(spec: &BundleDeploymentSpec, record: &Record, now: Timestamp) -> Work {
    if spec.paused {
        Work::None
    } else if !spec.remove && record.is_at(&spec.deployment_id) {
        Work::Prune
    } else if is_too_late(spec, now) && !is_under_way(spec, record) {
        Work::None
    } else if spec.remove {
        Work::Remove
    } else {
        Work::Deploy
    }
}

/// Hooks and waves that have begun go on after the window, so that an app is not left behind its migration.
fn is_under_way(spec: &BundleDeploymentSpec, record: &Record) -> bool {
    !spec.remove && record.progress_of(&spec.deployment_id).is_some_and(|progress| progress.failure.is_none())
}

/// Whether the work on `old` should be dropped in favour of `new`. A pause lets it finish.
pub fn supersedes(new: &BundleDeploymentSpec, old: &BundleDeploymentSpec) -> bool {
    !new.paused
        && (new.remove != old.remove || new.skip_hooks != old.skip_hooks || new.deployment_id != old.deployment_id)
}

/// Whether the applied revision may be written again, to correct drift or to claim an object back.
pub fn allows_correction(spec: &BundleDeploymentSpec, record: &Record) -> bool {
    !spec.paused && !spec.remove && !record.unfinished
}
