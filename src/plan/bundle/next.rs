//! Computes a targeted cluster's next deployment from its current one and the rollout's step.
//!
//! Each field has one rule, in a function of its own. Staging and promoting are one write when nothing holds.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use tidegate_api::{CheckRequest, ClusterChange, HealthCheckExpr, KeptVolume, LastReady, Options, Refused};
use tidegate_model::features::Feature;
use tidegate_model::source::moves::{self, Moved};
use tidegate_model::status::Running;
use tidegate_model::window::{Opening, Phase};
use tidegate_model::{status, volumes};

use super::candidate::Candidate;
use super::deployment::Deployment;
use super::revisions::Revisions;
use super::siblings::PendingReceiver;
use super::state::{DeploymentState, Live, MoveGuard, Removal, Staged, Stamp, not_after};
use super::{copies, labels, proof, refusal};
use crate::rollout::{self, Exemption, Hold, RolloutTarget, Step};

/// `None` if the cluster has no deployment and gets none yet. `index` is its place among the rollout's targets.
pub fn deployment(
    candidate: &Candidate,
    revisions: &Revisions,
    target: &RolloutTarget,
    rollout: &rollout::Plan,
    index: usize,
    checks: Vec<CheckRequest>,
) -> Option<Deployment> {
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
        revisions,
        target,
        rollout,
        index,
        checks,
        confirmation_request: rollout.confirmation_requests.get(&index).copied().filter(|_| can_confirm),
    };
    let spec = copies::rotate(candidate.context, candidate.cluster, next.state()).to_spec();
    if let Some(desired) = candidate.desired() {
        let commit = staged_commit(candidate, &deployment).to_owned();
        labels::set(&mut deployment, candidate.context.snapshot, candidate.cluster, &desired.variant.content, &commit);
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
    PromoteOwnChange,
    RollBack(Box<LastReady>),
    RollBackOwnChange(Box<LastReady>),
    /// A new cluster gets the earlier revision that its partition runs.
    Join(Box<LastReady>),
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
    revisions: &'a Revisions<'a>,
    target: &'a RolloutTarget,
    rollout: &'a rollout::Plan,
    index: usize,
    confirmation_request: Option<Timestamp>,
    /// Those that the agent is to run.
    checks: Vec<CheckRequest>,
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
            Transition::Promote | Transition::PromoteOwnChange => self.goes_back(),
            Transition::RollBack(_) | Transition::RollBackOwnChange(_) => true,
            _ => old.rollback,
        };
        let amended = match transition {
            Transition::PromoteOwnChange => true,
            Transition::Promote | Transition::RollBack(_) | Transition::Revoke => false,
            _ => old.amended,
        };
        let is_new = candidate.existing.is_none() || old.removal.is_requested || id_of(&old.live) != id_of(&live);
        let (stamp, held_at) = self.stamp_or_hold(is_new, &live, &staged);
        DeploymentState {
            last_ready: self.last_ready(&transition),
            cluster_change: self.cluster_change(&transition),
            refused: self.refused(&transition),
            joined_during: self.joined_during(),
            partition: self.partition(),
            revised_at: candidate.revised_at(),
            untried: self.untried(),
            amended,
            paused: candidate.paused,
            removal: Removal::default(),
            depends_on: bundle.map_or(&old.depends_on, |bundle| &bundle.spec.depends_on).clone(),
            promoted_at: self.promoted_at(&live),
            not_after: self.not_after(&transition, &live, rollback),
            scheduled_at: candidate.cluster.opening.opens_at.filter(|_| *self.step == Step::Hold(Hold::Window)),
            move_guard: self.move_guard(is_new),
            moved_in: self.moved_in(),
            confirmation_request: self.confirmation_request.or(old.confirmation_request).filter(|_| !is_new),
            checks: if is_new { Vec::new() } else { self.checks.clone() },
            earlier_health_rules: self.earlier_health_rules(&live),
            approved_volumes: if is_new { Vec::new() } else { self.approved_volumes() },
            // A deployment with nothing to run again needs no write for a retry.
            attempt: if is_new || candidate.is_retried() { candidate.context.attempt } else { old.attempt },
            reapply: candidate
                .context
                .reapplies
                .get(&candidate.cluster.key.to_string())
                .unwrap_or(&old.reapply)
                .clone(),
            staged,
            live,
            rollback,
            stamp,
            held_at,
        }
    }

    /// It is stored only when a revision starts, since a later one may touch the canary and hide that.
    fn untried(&self) -> bool {
        let has_new_revision = self.revisions.status.revision != self.candidate.context.rollout.revision;
        let is_due = self.candidate.is_restaged() || (self.target.behind && has_new_revision);
        self.target.is_untried || (is_due && self.rollout.untried.contains(&self.index))
    }

    fn goes_back(&self) -> bool {
        let is_asked = self.target.exemption == Some(Exemption::RollsBack);
        self.old.live.is_some() && (is_asked || self.candidate.context.snapshot.goes_back(self.current))
    }

    fn applied_id(&self) -> Option<&str> {
        Some(self.current.reported().applied_deployment_id.as_str()).filter(|id| !id.is_empty())
    }

    fn transition(&self, staged: &Staged) -> Transition {
        let candidate = self.candidate;
        let to =
            |last: Option<LastReady>, transition: fn(_) -> _| last.map(Box::new).map_or(Transition::Keep, transition);
        match self.step {
            Step::Promote if self.target.own_change.is_some() => Transition::PromoteOwnChange,
            Step::Promote => Transition::Promote,
            Step::RollBack => to(candidate.rollback_target(), Transition::RollBack),
            Step::RollBackOwnChange => {
                let change = candidate.own_change(self.revisions).unwrap_or_default();
                to(candidate.own_rollback_target(&change), Transition::RollBackOwnChange)
            }
            Step::JoinEarlier => {
                to(candidate.cluster.earlier.as_ref().map(|it| it.deployment.clone()), Transition::Join)
            }
            Step::Stay | Step::Hold(_) => self.without_step(staged),
        }
    }

    fn without_step(&self, staged: &Staged) -> Transition {
        let staged = staged.id.as_deref();
        // The member is ahead of a restored hub, and has this very revision.
        let is_applied = Stamp::ahead_of(self.current).is_some() && staged.is_some() && self.applied_id() == staged;
        // Only options that change no object differ, such as comparePatches.
        let is_live = id_of(&self.old.live) == staged && !self.candidate.paused;
        if self.candidate.awaits_fleet {
            Transition::Revoke
        } else if is_applied || is_live {
            Transition::Align
        } else {
            Transition::Keep
        }
    }

    fn live(&self, transition: &Transition, staged: &Staged) -> Option<Live> {
        let old = self.old.live.clone();
        let commit = staged_commit(self.candidate, self.current).to_owned();
        let templates = self.candidate.desired().and_then(|desired| desired.variant.stored_templates.as_ref());
        let newest = |revision| {
            let templates = templates.map(|templates| templates.hash.clone()).unwrap_or_default();
            Some(Live {
                id: staged.id.clone()?,
                options: self.live_options(staged),
                revision,
                commit: commit.clone(),
                templates,
            })
        };
        match transition {
            // The commit label is about to name a commit that the cluster does not run.
            Transition::Keep if self.candidate.is_restaged() => {
                old.map(|old| Live { commit: self.current.live().commit, ..old })
            }
            Transition::Keep => old,
            Transition::Promote => newest(Some(self.revisions.status.revision.clone())),
            Transition::PromoteOwnChange => newest(old?.revision),
            Transition::Align => {
                let old = old.unwrap_or_default();
                // An upgrade from 0.2.0, which stored neither of these, must write nothing.
                let commit = if old.commit.is_empty() { String::new() } else { commit.clone() };
                newest(old.revision).map(|live| Live { commit, templates: old.templates, ..live })
            }
            Transition::RollBack(last) | Transition::Join(last) => Some(Live::returning_to((**last).clone())),
            Transition::RollBackOwnChange(last) => {
                Some(Live { revision: old?.revision, ..Live::returning_to((**last).clone()) })
            }
            Transition::Revoke => None,
        }
    }

    /// While the rules are loosened, the cluster goes on to heed every condition that it has heeded so far.
    fn live_options(&self, staged: &Staged) -> Options {
        let mut options = staged.options.clone();
        if let Some(live) = self.old.live.as_ref().filter(|_| !self.rollout.status.loosened.is_empty()) {
            options.ignore.conditions.retain(|condition| live.options.ignore.conditions.contains(condition));
        }
        options
    }

    /// While the rules are loosened, the health rules that the cluster had before go on to judge it.
    fn earlier_health_rules(&self, live: &Option<Live>) -> Option<Vec<HealthCheckExpr>> {
        let before = self.old.live.as_ref().map(|old| old.options.health_check_exprs.clone());
        let earlier = self.old.earlier_health_rules.clone().or(before)?;
        let differs = live.as_ref().is_some_and(|live| live.options.health_check_exprs != earlier);
        (differs && !self.rollout.status.loosened.is_empty()).then_some(earlier)
    }

    fn last_ready(&self, transition: &Transition) -> Option<LastReady> {
        let Self { candidate, old, .. } = *self;
        if candidate.existing.is_none() {
            return proof::inherited(candidate.context.snapshot, candidate.cluster);
        }
        // What a cluster leaves as broken must not become what it may return to with no gate.
        let is_escape = (candidate.returns() && self.target.running != Running::Available) || self.goes_back();
        let drops_own_change =
            self.target.own_change.is_none() && old.cluster_change.is_some() && !candidate.has_been_ready();
        let is_replaced = (matches!(transition, Transition::Promote) && !is_escape) || drops_own_change;
        is_replaced.then(|| candidate.proven_revision(self.revisions)).flatten().or_else(|| old.last_ready.clone())
    }

    fn cluster_change(&self, transition: &Transition) -> Option<ClusterChange> {
        let change = self.candidate.own_change(self.revisions)?;
        match transition {
            Transition::PromoteOwnChange if self.candidate.has_been_ready() => {
                Some(ClusterChange { previous: Some(self.current.live()), ..change })
            }
            Transition::RollBackOwnChange(_) => Some(ClusterChange { previous: None, ..change }),
            Transition::RollBack(_) => None,
            _ => Some(change),
        }
    }

    fn refused(&self, transition: &Transition) -> Option<Refused> {
        let Self { candidate, old, .. } = *self;
        let mut refused = Refused {
            removal: candidate.refused.removal && candidate.desired().is_none(),
            ..candidate.refused.clone()
        };
        let is_rollback = matches!(transition, Transition::RollBack(_) | Transition::RollBackOwnChange(_));
        if self.target.exemption == Some(Exemption::RollsBack) {
            // Whoever names a commit to go back to means it, even if it was once rolled back itself.
            refused.deployment_ids.retain(|id| !candidate.is_newest(id));
            return refusal::unless_empty(refused);
        }
        let is_kept_back = self.rollout.refused.contains(&self.index) || candidate.is_refused(self.revisions);
        let live = id_of(&old.live).filter(|_| is_rollback);
        // A rollback that was held up may be carried out under a later revision, which can be the fix.
        let is_its_revision = is_rollback && (self.rollout.status.rolled_back || !self.target.runs_refused);
        let newest = candidate.desired().filter(|_| is_its_revision || is_kept_back).map(|desired| desired.id.as_str());
        live.into_iter().chain(newest).for_each(|id| refusal::add(&mut refused, candidate.cluster, id));
        refusal::unless_empty(refused)
    }

    fn joined_during(&self) -> String {
        let is_joining = self.old.live.is_none() && self.target.joined_late;
        if is_joining { &self.revisions.status.revision } else { &self.old.joined_during }.clone()
    }

    /// It is written only with a change, so that neither an upgrade nor a label alone causes a write.
    fn partition(&self) -> String {
        let is_due = self.candidate.is_restaged() || (self.target.behind && !self.old.partition.is_empty());
        let present = self.candidate.context.partition_of(self.target).filter(|_| is_due);
        present.unwrap_or_else(|| self.old.partition.clone())
    }

    /// The start of the progress deadline. It is unset while the agent cannot start, and set again once it can.
    fn promoted_at(&self, live: &Option<Live>) -> Option<Timestamp> {
        let Self { candidate, old, .. } = *self;
        let is_offline = candidate.cluster.offline_since.is_some();
        let is_unproven = !candidate.has_been_ready();
        let is_suspended = is_unproven && candidate.cluster.suspension().is_some();
        if is_suspended || (is_offline && *self.step == Step::Promote) {
            return None;
        }
        let is_resumed = is_unproven && old.paused && !candidate.paused;
        let is_unblocked = !is_offline && old.promoted_at.is_none() && live.is_some();
        if is_resumed || is_unblocked || candidate.is_retried() || self.step.changes_cluster() {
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
        let needs_update = self.step.changes_cluster() || (has_work && (may_open || is_frozen));
        if !needs_update {
            return current;
        }
        let ignores_windows = self.rollout.expedited[self.index] || (rollback && is_unapplied && !is_frozen);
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

    /// A move stays listed for as long as one revision after another fails to reach the cluster.
    fn moved_in(&self) -> Vec<String> {
        let Self { candidate, old, .. } = *self;
        if !candidate.is_restaged() {
            return old.moved_in.clone();
        }
        let is_open = self.applied_id() != old.staged.id.as_deref();
        let earlier = old.moved_in.iter().filter(|_| is_open).filter_map(|text| Moved::parse(text));
        moves::stored(earlier.chain(candidate.context.snapshot.siblings.moved_in.iter().cloned()).collect())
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
        // A commit that leaves the Bundle as it is shows just as well that the hub is up to date.
        let read_at = context.snapshot.head.as_ref().map_or(context.read_at, |head| head.read_at.min(context.now));
        let has_caught_up = old.stamp.is_none_or(|own| own.time < agents.time) && agents.time < read_at;
        if has_caught_up || context.approves(old.held_at) {
            return (Some(Stamp::after(Some(agents), context.read_at)), None);
        }
        (old.stamp, old.held_at.or(Some(context.now)))
    }
}

fn id_of(live: &Option<Live>) -> Option<&str> {
    live.as_ref().map(|live| live.id.as_str())
}

/// The commit that last changed the deployment. One that changes nothing for this cluster must cause no write.
fn staged_commit<'a>(candidate: &'a Candidate, current: &'a Deployment) -> &'a str {
    let has_new_options =
        candidate.desired().is_some_and(|desired| current.spec.staged_options != desired.variant.options);
    let is_changed = candidate.is_restaged() || has_new_options;
    if is_changed { candidate.context.snapshot.commit() } else { current.commit_label().map_or("", String::as_str) }
}
