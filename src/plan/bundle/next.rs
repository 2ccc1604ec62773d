//! Computes a targeted cluster's next deployment from its current one and the rollout's step.
//!
//! Each field has one rule, in a function of its own. Staging and promoting are one write when nothing holds.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{KeptVolume, LastReady, labels};
use tidegate_model::features::Feature;
use tidegate_model::window::{Opening, Phase};
use tidegate_model::{status, volumes};

use super::candidate::Candidate;
use super::deployment::Deployment;
use super::desired::DesiredDeployment;
use super::siblings::PendingReceiver;
use super::state::{DeploymentState, Live, MoveGuard, Removal, Staged, Stamp, not_after};
use crate::rollout::{self, Hold, Step};

/// `None` if the cluster has no deployment and gets none yet. `index` is its place among the rollout's targets.
pub fn deployment(candidate: &Candidate, rollout: &rollout::Plan, index: usize) -> Option<Deployment> {
    let step = &rollout.steps[index];
    let can_create = candidate.desired().is_some() && candidate.cluster.is_provisioned;
    let mut deployment = match candidate.existing {
        Some(existing) => existing.clone(),
        None if can_create && *step != Step::Hold(Hold::MaxNew) => Deployment::default(),
        None => return None,
    };
    let old = DeploymentState::from_spec(&deployment.spec);
    let can_confirm = candidate.cluster.agent_features.has(Feature::CONFIRMS_SOAKS);
    let next = Next {
        candidate,
        current: &deployment,
        old: &old,
        step,
        revision: &rollout.status.revision,
        is_expedited: rollout.expedited[index],
        confirmation_request: rollout.confirmation_requests.get(&index).copied().filter(|_| can_confirm),
    };
    let spec = next.state().to_spec();
    if let Some(desired) = candidate.desired() {
        deployment.metadata.labels = Some(labels_of(candidate, &deployment, desired));
        deployment.metadata.name = Some(candidate.context.name().into());
        deployment.metadata.namespace = Some(candidate.cluster.namespace.clone());
    }
    if spec != *deployment.spec {
        deployment.spec = Arc::new(spec);
    }
    Some(deployment)
}

/// What happens to the live revision.
enum Transition {
    Keep,
    Promote,
    RollBack(Box<LastReady>),
    /// The staged revision becomes live with no rollout, because that changes no object on the member.
    Align,
    /// The promotion is taken back. The cluster gets the newest revision once Fleet's agent has stopped.
    Revoke,
}

struct Next<'a> {
    candidate: &'a Candidate<'a>,
    /// The existing deployment, or an empty one.
    current: &'a Deployment,
    old: &'a DeploymentState,
    step: &'a Step,
    revision: &'a str,
    is_expedited: bool,
    confirmation_request: Option<Timestamp>,
}

impl Next<'_> {
    fn state(&self) -> DeploymentState {
        let Self { candidate, old, .. } = *self;
        let staged = match candidate.desired() {
            Some(desired) => Staged { id: Some(desired.id.as_str().into()), options: desired.variant.options.clone() },
            None => old.staged.clone(),
        };
        let bundle = candidate.context.snapshot.bundle.as_ref().filter(|_| candidate.desired().is_some());
        let transition = self.transition(&staged);
        let live = self.live(&transition, &staged);
        let rollback = match transition {
            Transition::Promote => false,
            Transition::RollBack(_) => true,
            _ => old.rollback,
        };
        let is_new = candidate.existing.is_none() || old.removal.is_requested || id_of(&old.live) != id_of(&live);
        let (stamp, held_at) = self.stamp_or_hold(is_new, &live, &staged);
        DeploymentState {
            last_ready: self.last_ready(&transition),
            paused: candidate.paused,
            removal: Removal::default(),
            depends_on: bundle.map_or(&old.depends_on, |bundle| &bundle.spec.depends_on).clone(),
            promoted_at: self.promoted_at(&transition, &live),
            not_after: self.not_after(&transition, &live, rollback),
            scheduled_at: candidate.cluster.opening.opens_at.filter(|_| *self.step == Step::Hold(Hold::Window)),
            move_guard: self.move_guard(is_new),
            confirmation_request: self.confirmation_request.or(old.confirmation_request).filter(|_| !is_new),
            approved_volumes: if is_new { Vec::new() } else { self.approved_volumes() },
            staged,
            live,
            rollback,
            stamp,
            held_at,
        }
    }

    fn applied_id(&self) -> Option<&str> {
        Some(self.current.reported().applied_deployment_id.as_str()).filter(|id| !id.is_empty())
    }

    fn transition(&self, staged: &Staged) -> Transition {
        if *self.step == Step::RollBack
            && let Some(last) = self.candidate.rollback_target()
        {
            return Transition::RollBack(Box::new(last));
        }
        let staged = staged.id.as_deref();
        // The member is ahead of a restored hub, and has this very revision.
        let is_applied = Stamp::ahead_of(self.current).is_some() && staged.is_some() && self.applied_id() == staged;
        // Only options that change no object differ, such as comparePatches.
        let is_live = id_of(&self.old.live) == staged && !self.candidate.paused;
        if *self.step == Step::Promote {
            Transition::Promote
        } else if self.candidate.awaits_fleet {
            Transition::Revoke
        } else if is_applied || is_live {
            Transition::Align
        } else {
            Transition::Keep
        }
    }

    fn live(&self, transition: &Transition, staged: &Staged) -> Option<Live> {
        let from_staged = |revision| Some(Live { id: staged.id.clone()?, options: staged.options.clone(), revision });
        match transition {
            Transition::Keep => self.old.live.clone(),
            Transition::Promote => from_staged(Some(self.revision.into())),
            Transition::Align => from_staged(self.old.live.as_ref().and_then(|live| live.revision.clone())),
            Transition::RollBack(last) => {
                Some(Live { id: last.deployment_id.clone(), options: last.options.clone(), revision: None })
            }
            Transition::Revoke => None,
        }
    }

    fn last_ready(&self, transition: &Transition) -> Option<LastReady> {
        match (transition, &self.old.live) {
            (Transition::Promote, Some(live)) if self.candidate.has_proven_live_revision(self.revision) => {
                Some(LastReady { deployment_id: live.id.clone(), options: live.options.clone() })
            }
            _ => self.old.last_ready.clone(),
        }
    }

    /// The start of the progress deadline. It is unset while the agent cannot start, and set again once it can.
    fn promoted_at(&self, transition: &Transition, live: &Option<Live>) -> Option<Timestamp> {
        let Self { candidate, old, .. } = *self;
        let is_offline = candidate.cluster.offline_since.is_some();
        let is_unproven = !candidate.has_been_ready();
        let is_suspended = is_unproven && candidate.cluster.suspension().is_some();
        if is_suspended || (is_offline && *self.step == Step::Promote) {
            return None;
        }
        let is_resumed = is_unproven && old.paused && !candidate.paused;
        let is_unblocked = !is_offline && old.promoted_at.is_none() && live.is_some();
        if is_resumed || is_unblocked || matches!(transition, Transition::Promote | Transition::RollBack(_)) {
            return Some(candidate.context.now);
        }
        old.promoted_at
    }

    /// The end of the window in which the agent may start a change. It is updated only if the agent has work to do.
    fn not_after(&self, transition: &Transition, live: &Option<Live>, rollback: bool) -> Option<Timestamp> {
        let candidate = self.candidate;
        let now = candidate.context.now;
        let opening = candidate.cluster.opening;
        let is_frozen = opening.phase == Phase::Frozen;
        let current = if matches!(transition, Transition::Revoke) { None } else { self.old.not_after };
        let is_unapplied = id_of(live) != self.applied_id();
        let has_work = is_unapplied
            || self.current.reported().resource_counts.orphaned > 0
            || live.as_ref().is_some_and(|live| live.options.helm.redeploy_on_values_change == Some(true));
        // A window that has closed reopens only by a promotion, and one that is not fully known only closes.
        let stays_closed = self.step.hold().is_some() && !rollback && current.is_some_and(|end| now >= end);
        let may_open = candidate.desired().is_some() && !candidate.promotion_lapsed && !stays_closed;
        let needs_update = matches!(self.step, Step::Promote | Step::RollBack) || (has_work && (may_open || is_frozen));
        if !needs_update {
            return current;
        }
        let ignores_windows = self.is_expedited || (rollback && is_unapplied && !is_frozen);
        not_after(current, if ignores_windows { Opening::default() } else { opening }, now)
    }

    /// An approval stays once it is given, because the agent stops listing a volume as soon as it may delete it.
    fn approved_volumes(&self) -> Vec<String> {
        let approvals = &self.candidate.context.volume_approvals;
        let mut approved = self.old.approved_volumes.clone();
        for KeptVolume { uid, .. } in &self.current.reported().kept_volumes {
            if approvals.contains(volumes::approval(uid, &self.current.spec.stamp).as_str()) && !approved.contains(uid)
            {
                approved.push(uid.clone());
            }
        }
        approved
    }

    /// `is_new`: the agent gets another live revision, or a removal is taken back.
    fn move_guard(&self, is_new: bool) -> MoveGuard {
        let Self { candidate, old, .. } = *self;
        let context = candidate.context;
        // Between changes, the list is updated only for an agent that waits on it. Most have nothing to prune.
        let is_awaited = status::awaits_receivers(self.current.reported());
        let is_changed = candidate.existing.is_some() && (is_new || candidate.is_restaged());
        let guard = if is_awaited && candidate.desired().is_none() {
            // The Bundle's own next revision may want the object back.
            let own = PendingReceiver::Bundle(context.name().into());
            MoveGuard { pending_receivers: vec![own.to_string()], staged_at: old.move_guard.staged_at }
        } else if is_awaited || is_changed {
            context.refreshed_guard(&old.move_guard, candidate.cluster)
        } else {
            old.move_guard.clone()
        };
        if candidate.is_restaged() {
            return MoveGuard { staged_at: guard.staged_at.max(Some(context.read_at)), ..guard };
        }
        guard
    }

    /// The stamp, and since when the spec has waited for approval because the agent refuses that stamp.
    fn stamp_or_hold(&self, is_new: bool, live: &Option<Live>, staged: &Staged) -> (Option<Stamp>, Option<Timestamp>) {
        let Self { candidate, old, .. } = *self;
        let context = candidate.context;
        if is_new && live.is_some() {
            return (Some(Stamp::after(old.stamp, context.read_at)), None);
        }
        let is_newest = candidate.desired().is_some() && id_of(live) == staged.id.as_deref();
        let Some(agents) = Stamp::ahead_of(self.current).filter(|_| is_newest) else { return (old.stamp, None) };
        // Specs with the same time differ by a cluster's labels, which no fetch brings up to date.
        let has_caught_up = old.stamp.is_none_or(|own| own.time < agents.time) && agents.time < context.read_at;
        if has_caught_up || context.approves(old.held_at) {
            return (Some(Stamp::after(Some(agents), context.read_at)), None);
        }
        (old.stamp, old.held_at.or(Some(context.now)))
    }
}

fn id_of(live: &Option<Live>) -> Option<&str> {
    live.as_ref().map(|live| live.id.as_str())
}

fn labels_of(candidate: &Candidate, current: &Deployment, desired: &DesiredDeployment) -> BTreeMap<String, String> {
    let snapshot = candidate.context.snapshot;
    let mut all = snapshot.labels().clone();
    all.retain(|key, _| is_inherited(key));
    let own = [
        (labels::BUNDLE_NAME, snapshot.key.name.as_str()),
        (labels::BUNDLE_NAMESPACE, &snapshot.key.namespace),
        (labels::CLUSTER, &candidate.cluster.key.name),
        (labels::CLUSTER_NAMESPACE, &candidate.cluster.key.namespace),
        (labels::MANAGED, "true"),
        (labels::CONTENT_NAME, &desired.variant.content),
    ];
    all.extend(own.map(|(key, value)| (key.into(), value.into())));
    // A commit that changes nothing for this cluster must cause no write.
    let is_changed = candidate.is_restaged() || current.spec.staged_options != desired.variant.options;
    let commit_from = if is_changed { snapshot.labels() } else { current.labels() };
    if let Some(commit) = commit_from.get(labels::COMMIT) {
        all.insert(labels::COMMIT.into(), commit.clone());
    }
    all
}

/// Which labels of a Bundle its deployments get, as in Fleet. The commit has a rule of its own.
fn is_inherited(key: &str) -> bool {
    let is_foreign = key.starts_with("kubectl.kubernetes.io/") || key.contains("cattle.io/");
    key != labels::COMMIT && (!is_foreign || key.starts_with("fleet.cattle.io/"))
}
