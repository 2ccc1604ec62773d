//! The states of a deployment on its way out: held, waiting for its turn, being removed, or given back by a rollback.

use k8s_openapi::jiff::Timestamp;
use tidegate_api::{LastReady, Refused};
use tidegate_model::window::Phase;
use tidegate_model::{status, volumes};

use super::context::BundleContext;
use super::snapshot::{ClusterState, Intent};
use super::state::{DeploymentState, Live, MoveGuard, Removal, Staged, Stamp, not_after};
use super::{refusal, removal};

pub struct RemovalStates<'a> {
    pub context: &'a BundleContext<'a>,
    pub cluster: &'a ClusterState,
}

impl RemovalStates<'_> {
    fn is_paused(&self) -> bool {
        self.cluster.paused || self.context.snapshot.intent.is_paused()
    }

    /// The time for the removal's stamp. A deletion or an approval is a request of this moment. Any other removal
    /// follows from what the Bundle says.
    fn asked_at(&self, old: &DeploymentState) -> Timestamp {
        let context = self.context;
        match old.removal.staged_at {
            _ if context.snapshot.intent == Intent::Remove => context.now,
            Some(staged_at) => staged_at,
            None if old.held_at.is_some() => context.now,
            None => context.read_at,
        }
    }

    /// A deployment whose removal waits for its turn in the rollout.
    pub fn staged(&self, old: DeploymentState) -> DeploymentState {
        let asked_at = self.asked_at(&old);
        let since = old.held_at.unwrap_or(self.context.now);
        DeploymentState { paused: self.is_paused(), ..held(old, since, Some(asked_at)) }
    }

    /// A deployment that stays as it is, although its cluster is not targeted.
    pub fn refused(&self, old: DeploymentState) -> DeploymentState {
        let live = old.live.clone().unwrap_or_default();
        DeploymentState {
            staged: Staged { id: Some(live.id), options: live.options },
            removal: Removal::default(),
            refused: Some(Refused { removal: true, ..refusal::in_force(self.context, self.cluster) }),
            paused: self.is_paused(),
            held_at: None,
            ..old
        }
    }

    /// A deployment that has the agent apply again what it was asked to remove.
    pub fn restored(&self, old: DeploymentState, last: LastReady) -> DeploymentState {
        self.refused(DeploymentState {
            live: Some(Live::returning_to(last)),
            rollback: true,
            promoted_at: Some(self.context.now),
            not_after: None,
            stamp: Some(Stamp::after(old.stamp, self.context.read_at)),
            ..old
        })
    }

    /// A deployment that asks its agent to remove the objects. `revision` is the Bundle's current one.
    pub fn removing(&self, old: DeploymentState, revision: &str) -> DeploymentState {
        let Self { context, cluster } = *self;
        let existing = cluster.existing.as_deref();
        let is_new = !old.removal.is_requested;
        let time = self.asked_at(&old);
        let guard = if is_new || existing.is_some_and(|existing| status::awaits_receivers(existing.reported())) {
            context.refreshed_guard(&old.move_guard, cluster)
        } else {
            old.move_guard
        };
        let mut live = old.live;
        if let Some(live) = &mut live {
            if existing.is_some_and(|existing| removal::keeps_resources(context.snapshot, existing)) {
                live.options.keep_resources = Some(true);
            }
            // Taking `deleteVolumes` out counts even if the rollout has not brought that to this cluster.
            live.options.delete_volumes =
                live.options.delete_volumes.filter(|_| volumes::may_delete(&old.staged.options));
            if is_new {
                live.revision = Some(revision.into());
            }
        }
        let is_able = !self.is_paused() && cluster.opening.phase == Phase::Open && cluster.offline_since.is_none();
        DeploymentState {
            live,
            removal: Removal { is_requested: true, staged_at: None, ..old.removal },
            refused: without_refused_removal(old.refused),
            paused: self.is_paused(),
            // The deadline runs only while the agent is free to work.
            promoted_at: old.promoted_at.filter(|_| !is_new).or(Some(context.now)).filter(|_| is_able),
            not_after: not_after(old.not_after, cluster.opening, context.now),
            stamp: if is_new { Some(Stamp::after(old.stamp, time)) } else { old.stamp },
            move_guard: if is_new { MoveGuard { staged_at: guard.staged_at.max(Some(time)), ..guard } } else { guard },
            held_at: None,
            approved_volumes: if is_new { Vec::new() } else { old.approved_volumes },
            ..old
        }
    }
}

/// A deployment whose removal waits. Nothing is staged, so its objects are free to move to other bundles.
pub fn held(old: DeploymentState, since: Timestamp, staged_at: Option<Timestamp>) -> DeploymentState {
    DeploymentState {
        staged: Staged { id: None, ..old.staged },
        removal: Removal { is_requested: false, staged_at, ..old.removal },
        refused: without_refused_removal(old.refused),
        held_at: Some(since),
        ..old
    }
}

fn without_refused_removal(refused: Option<Refused>) -> Option<Refused> {
    refusal::unless_empty(Refused { removal: false, ..refused? })
}
