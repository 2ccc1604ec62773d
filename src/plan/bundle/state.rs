//! A deployment's spec in typed form. The stored form has text for times and `""` for none,
//! and only `to_spec` writes it.

use k8s_openapi::jiff::Timestamp;
use tidegate_api::{
    BundleDeploymentSpec, CheckRequest, ClusterChange, Dependency, HealthCheckExpr, LastReady, Options, Refused,
};
use tidegate_model::status::conditions::{exact_time, time};
use tidegate_model::window::{Opening, Phase};

use super::deployment::Deployment;

/// See [`BundleDeploymentSpec`] for the fields that have the same name there.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeploymentState {
    pub staged: Staged,
    pub live: Option<Live>,
    pub last_ready: Option<LastReady>,
    pub rollback: bool,
    pub refused: Option<Refused>,
    pub cluster_change: Option<ClusterChange>,
    pub amended: bool,
    pub untried: bool,
    pub joined_during: String,
    pub partition: String,
    pub revised_at: Option<Timestamp>,
    pub paused: bool,
    pub removal: Removal,
    pub depends_on: Vec<Dependency>,
    pub promoted_at: Option<Timestamp>,
    pub not_after: Option<Timestamp>,
    pub scheduled_at: Option<Timestamp>,
    pub stamp: Option<Stamp>,
    pub held_at: Option<Timestamp>,
    pub move_guard: MoveGuard,
    pub moved_in: Vec<String>,
    pub approved_volumes: Vec<String>,
    pub confirmation_request: Option<Timestamp>,
    pub checks: Vec<CheckRequest>,
    pub earlier_health_rules: Option<Vec<HealthCheckExpr>>,
    pub attempt: u32,
    pub reapply: String,
}

/// The newest revision, which the rollout may still hold back.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Staged {
    /// `None` while a removal waits for approval. The options stay, since their `keepResources` counts for it.
    pub id: Option<String>,
    pub options: Options,
}

/// The revision that the agent is to apply.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Live {
    pub id: String,
    pub options: Options,
    /// The Bundle's revision that promoted it. A rollback has none.
    pub revision: Option<String>,
    pub commit: String,
    pub templates: String,
}

impl Live {
    pub fn returning_to(last: LastReady) -> Self {
        let LastReady { deployment_id: id, options, commit, templates, .. } = last;
        Self { id, options, revision: None, commit, templates }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Removal {
    pub is_requested: bool,
    pub skip_hooks: bool,
    /// Set while it waits for its turn in the rollout: the time for its stamp.
    pub staged_at: Option<Timestamp>,
}

/// Keeps the agent from deleting an object that is moving to another bundle.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MoveGuard {
    /// Stored as `heirs`.
    pub pending_receivers: Vec<String>,
    pub staged_at: Option<Timestamp>,
}

/// Dates a spec, so that an agent can refuse the specs of a hub that was restored from a backup.
///
/// The time is that at which the Bundle was read, not that of the write. A restored hub that goes on with an old
/// rollout thus writes old stamps, until its source brings a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp {
    pub time: Timestamp,
    sequence: i64,
}

impl Stamp {
    fn parse(stored: &tidegate_api::Stamp) -> Option<Self> {
        Some(Self { time: stored.time.parse().ok()?, sequence: stored.sequence })
    }

    /// The stamp that follows `last`, for a Bundle that was read at `time`.
    pub fn after(last: Option<Self>, time: Timestamp) -> Self {
        match last {
            Some(last) if time <= last.time => Self { time: last.time, sequence: last.sequence.saturating_add(1) },
            _ => Self { time, sequence: 0 },
        }
    }

    /// The agent's own stamp, if the agent refuses the deployment's spec as older.
    pub fn ahead_of(deployment: &Deployment) -> Option<Self> {
        let agents = Self::parse(deployment.reported().later_stamp.as_ref()?);
        agents.filter(|_| agents > Self::parse(&deployment.spec.stamp))
    }
}

impl DeploymentState {
    pub fn from_spec(spec: &BundleDeploymentSpec) -> Self {
        let spec = spec.clone();
        let non_empty = |text: String| Some(text).filter(|text| !text.is_empty());
        let revision = non_empty(spec.revision);
        Self {
            staged: Staged { id: non_empty(spec.staged_deployment_id), options: spec.staged_options },
            live: non_empty(spec.deployment_id).map(|id| Live {
                id,
                options: spec.options,
                revision,
                commit: spec.commit,
                templates: spec.templates,
            }),
            refused: spec.refused,
            cluster_change: spec.cluster_change,
            amended: spec.amended,
            untried: spec.untried,
            joined_during: spec.joined_during,
            partition: spec.partition,
            revised_at: spec.revised_at.parse().ok(),
            last_ready: spec.last_ready,
            rollback: spec.rollback,
            paused: spec.paused,
            removal: Removal {
                is_requested: spec.remove,
                skip_hooks: spec.skip_hooks,
                staged_at: spec.removal_staged_at.parse().ok(),
            },
            depends_on: spec.depends_on,
            promoted_at: spec.promoted_at.parse().ok(),
            not_after: spec.not_after.parse().ok(),
            scheduled_at: spec.scheduled_at.parse().ok(),
            stamp: Stamp::parse(&spec.stamp),
            held_at: spec.held_at.parse().ok(),
            confirmation_request: spec.confirmation_request.parse().ok(),
            approved_volumes: spec.approved_volumes,
            checks: spec.checks,
            earlier_health_rules: spec.earlier_health_rules,
            attempt: spec.attempt,
            reapply: spec.reapply,
            moved_in: spec.moved_in,
            move_guard: MoveGuard { pending_receivers: spec.heirs, staged_at: spec.staged_at.parse().ok() },
        }
    }

    #[expect(clippy::wrong_self_convention, reason = "a state is written once, and copying its options is costly")]
    pub fn to_spec(self) -> BundleDeploymentSpec {
        let live = self.live.unwrap_or_default();
        let stamp = |stamp: Stamp| tidegate_api::Stamp { time: exact_time(stamp.time), sequence: stamp.sequence };
        BundleDeploymentSpec {
            staged_deployment_id: self.staged.id.unwrap_or_default(),
            staged_options: self.staged.options,
            deployment_id: live.id,
            options: live.options,
            revision: live.revision.unwrap_or_default(),
            commit: live.commit,
            templates: live.templates,
            refused: self.refused,
            cluster_change: self.cluster_change,
            amended: self.amended,
            untried: self.untried,
            joined_during: self.joined_during,
            partition: self.partition,
            revised_at: self.revised_at.map(exact_time).unwrap_or_default(),
            removal_staged_at: self.removal.staged_at.map(exact_time).unwrap_or_default(),
            last_ready: self.last_ready,
            rollback: self.rollback,
            paused: self.paused,
            remove: self.removal.is_requested,
            skip_hooks: self.removal.skip_hooks,
            depends_on: self.depends_on,
            promoted_at: self.promoted_at.map(time).unwrap_or_default(),
            not_after: self.not_after.map(time).unwrap_or_default(),
            scheduled_at: self.scheduled_at.map(time).unwrap_or_default(),
            stamp: self.stamp.map(stamp).unwrap_or_default(),
            held_at: self.held_at.map(exact_time).unwrap_or_default(),
            confirmation_request: self.confirmation_request.map(exact_time).unwrap_or_default(),
            approved_volumes: self.approved_volumes,
            checks: self.checks,
            earlier_health_rules: self.earlier_health_rules,
            attempt: self.attempt,
            reapply: self.reapply,
            moved_in: self.moved_in,
            heirs: self.move_guard.pending_receivers,
            staged_at: self.move_guard.staged_at.map(exact_time).unwrap_or_default(),
        }
    }
}

/// Until when the agent may start a change. A `current` value that is still right is kept, to save a write.
pub fn not_after(current: Option<Timestamp>, opening: Opening, now: Timestamp) -> Option<Timestamp> {
    if opening.phase == Phase::Open {
        let end = opening.until?;
        return current.filter(|current| now < *current && *current <= end).or(Some(end));
    }
    // The epoch is in the past on a member's clock too, however wrong that clock is.
    current.filter(|current| *current <= now).or(Some(Timestamp::UNIX_EPOCH))
}
