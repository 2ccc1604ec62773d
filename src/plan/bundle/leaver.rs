//! One cluster that is no longer targeted: how the rollout planner sees its removal, and its next deployment.
//!
//! A deployment is deleted once it is removed. The Bundle's status then remembers what the cluster ran, so that the
//! cluster still counts for its gate, and a rollback can give that back.

use std::sync::Arc;
use std::time::Duration;

use tidegate_api::{ClusterChange, LastReady, RemovedFrom, State};
use tidegate_model::status::{self, Report, Running};
use tidegate_model::stored::DeploymentId;
use tidegate_model::window::Phase;

use super::context::BundleContext;
use super::deployment::Deployment;
use super::output::{BundlePlan, ClusterPlan, Write};
use super::removal::{self, Decision};
use super::removal_states::{RemovalStates, held};
use super::revisions::Revisions;
use super::snapshot::ClusterState;
use super::state::DeploymentState;
use super::{copies, holds, labels, proof};
use crate::rollout::{Evidence, Exemption, Hold, OwnChange, RolloutTarget, Step};

/// How many different deployments, and how many clusters in all, `status.rollout.removed` holds.
const MAX_REMOVED_ENTRIES: usize = 100;
const MAX_REMOVED_CLUSTERS: usize = 1_000;

pub struct Leaver<'a> {
    context: &'a BundleContext<'a>,
    pub cluster: &'a ClusterState,
    /// `None` if the deployment has been removed and deleted.
    existing: Option<&'a Deployment>,
    decision: Decision,
    /// If other Bundles replace this one on the cluster: those that have yet to reach it.
    awaited_replacements: Option<Vec<String>>,
}

/// A removal that the agent has been asked for.
struct Requested {
    revision: String,
    /// What the cluster last ran that had passed its gate, unless another Bundle has replaced that.
    ran: Option<LastReady>,
}

impl<'a> Leaver<'a> {
    /// `bundle_count` is [`removal::count_for_bundle`].
    pub fn new(context: &'a BundleContext, cluster: &'a ClusterState, bundle_count: usize) -> Self {
        let existing = cluster.existing.as_deref();
        let decide = |existing| removal::decide(context, cluster, existing, bundle_count);
        let awaited_replacements = context.snapshot.siblings.awaited_replacements(&cluster.key);
        Self { context, cluster, existing, decision: existing.map_or(Decision::Delete, decide), awaited_replacements }
    }

    /// Whether this plan is the first to stage the removal.
    pub fn is_restaged(&self) -> bool {
        let is_staged = |Deployment { spec, .. }: &Deployment| {
            spec.remove || spec.staged_deployment_id.is_empty() || spec.refused.as_ref().is_some_and(|it| it.removal)
        };
        matches!(self.decision, Decision::Remove { .. } | Decision::AwaitApproval(_))
            && !self.existing.is_none_or(is_staged)
    }

    /// Whether the removal cannot be staged yet.
    pub fn is_undecided(&self) -> bool {
        matches!(
            self.decision,
            Decision::AwaitSiblings | Decision::AwaitRenameApproval { .. } | Decision::AwaitAgentUpgrade
        )
    }

    pub fn awaits_siblings(&self) -> bool {
        self.decision == Decision::AwaitSiblings
    }

    /// Whether this plan stages a removal that came from the Cluster alone.
    pub fn starts_own_change(&self) -> bool {
        self.context.origin.is_none() && self.is_restaged()
    }

    fn requested(&self) -> Option<Requested> {
        let Some(existing) = self.existing else {
            let entry = self.context.removed.get(self.cluster.key.to_string().as_str())?;
            return Some(Requested { revision: entry.revision.clone(), ran: entry.last_ready.clone() });
        };
        let spec = &existing.spec;
        let is_requested = spec.remove && matches!(self.decision, Decision::Remove { .. } | Decision::Delete);
        let revision = spec.cluster_change.as_ref().map_or(&spec.revision, |change| &change.revision).clone();
        let is_replaced = self.awaited_replacements.is_some() || spec.deployment_id.is_empty();
        let ran = || spec.last_ready.clone().unwrap_or_else(|| existing.live());
        is_requested.then(|| Requested { revision, ran: (!is_replaced).then(ran) })
    }

    /// Its live revision, if that has proven itself and the agent has yet to be asked to remove it.
    fn proven_revision(&self, revisions: &Revisions) -> Option<LastReady> {
        let existing = self.existing.filter(|own| !own.spec.remove && own.has_been_ready())?;
        let history = &self.context.rollout.history;
        let current = &revisions.status.revision;
        proof::has_passed_gate(self.context.snapshot, self.cluster, existing, history, current).then(|| existing.live())
    }

    /// Its revision, if the removal came from the Cluster alone.
    fn own_revision(&self, revisions: &Revisions) -> Option<String> {
        match self.existing {
            _ if self.is_restaged() => self.starts_own_change().then(|| revisions.of_clusters.clone()),
            Some(existing) => existing.spec.cluster_change.as_ref().map(|change| change.revision.clone()),
            None => self.requested().map(|requested| requested.revision).filter(|it| revisions.is_of_clusters(it)),
        }
    }

    /// What a rollback gives back to a cluster that has been asked to remove it.
    fn rollback_target(&self) -> Option<LastReady> {
        proof::as_of_now(self.context.snapshot, self.cluster, &self.requested()?.ran?)
    }

    /// `None` if the removal is no part of a rollout: its Bundle is deleted, or it belongs to a finished revision.
    pub fn rollout_target(&self, revisions: &Revisions) -> Option<RolloutTarget> {
        let BundleContext { snapshot, now, .. } = *self.context;
        let cluster = self.cluster;
        if !snapshot.intent.is_deploy() {
            return None;
        }
        let can_roll_back = self.rollback_target().is_some();
        let own_change =
            self.own_revision(revisions).map(|revision| OwnChange { revision, can_roll_back, is_other_variant: false });
        let is_own = own_change.is_some();
        let target = RolloutTarget {
            name: cluster.key.to_string(),
            partitions: cluster.partitions.clone(),
            earlier_partitions: cluster.earlier_partitions.clone(),
            is_leaving: true,
            own_change,
            paused: snapshot.intent.is_paused() || cluster.paused || cluster.opening.phase != Phase::Open,
            window: cluster.opening.phase,
            running: Running::Available,
            been_ready: true,
            ..RolloutTarget::default()
        };
        let offline_since = cluster.offline_since.map(|since| since.max(snapshot.watching_since));
        let Some(requested) = self.requested() else {
            return self.waiting(RolloutTarget { behind: true, offline_since, ..target });
        };
        if !is_own && !revisions.is_under_way(&requested.revision) {
            return None;
        }
        let target = RolloutTarget { promoted: !is_own, can_roll_back: can_roll_back && !is_own, ..target };
        if requested.ran.is_none() && !snapshot.siblings.unfinished_replacements.is_empty() {
            // The cluster is trying the new Bundle, which proves nothing of a removal. Nor has it a deadline here.
            return Some(RolloutTarget { running: Running::Unavailable, paused: true, ..target });
        }
        Some(match self.existing.filter(|_| self.decision != Decision::Delete) {
            Some(existing) => RolloutTarget {
                running: Running::Unavailable,
                been_ready: false,
                failure: status::message(existing.reported()).map(Into::into),
                since: snapshot.watching_since.max(existing.spec.promoted_at.parse().unwrap_or(now)),
                offline_since,
                ..target
            },
            // Nothing is left that could fail during a soak.
            None => RolloutTarget { evidence: Some(Evidence { at: now, ready_for: Duration::MAX }), ..target },
        })
    }

    /// Adds what holds a removal that the agent has not been asked for.
    fn waiting(&self, target: RolloutTarget) -> Option<RolloutTarget> {
        Some(match &self.decision {
            Decision::Ignore | Decision::Delete => return None,
            Decision::Refused => RolloutTarget { blocked_by: Some(Hold::RolledBack), ..target },
            Decision::Remove { .. } => match self.awaited_replacements.clone() {
                _ if self.existing.is_some_and(removal::changes_nothing) => {
                    RolloutTarget { exemption: Some(Exemption::IsReplaced), ..target }
                }
                Some(by) => RolloutTarget {
                    exemption: Some(Exemption::IsReplaced),
                    blocked_by: (!by.is_empty()).then_some(Hold::Replaced { by }),
                    ..target
                },
                // The canaries have moved to the new Bundle, so this one's gates can no longer see them fail.
                None => {
                    let by = self.context.snapshot.siblings.unfinished_replacements.clone();
                    let is_expedited = self.context.requests.now.iter().any(|name| name == "*" || *name == target.name);
                    RolloutTarget {
                        blocked_by: (!by.is_empty() && !is_expedited).then_some(Hold::Replaced { by }),
                        ..target
                    }
                }
            },
            _ => RolloutTarget { excluded_by: Some(Hold::Removal(self.message().unwrap_or_default())), ..target },
        })
    }

    /// What keeps the removal out of the rollout, or keeps the agent from it.
    fn message(&self) -> Option<String> {
        let approve = format!("run `tidegate approve {}`", self.context.name());
        match &self.decision {
            Decision::Ignore | Decision::Delete | Decision::Refused => None,
            Decision::Remove { .. } => (self.cluster.opening.phase != Phase::Open)
                .then(|| holds::explain(&Hold::Window, self.context.snapshot, self.cluster)),
            Decision::AwaitAgentUpgrade => {
                Some("the cluster's agent would delete its volumes; upgrade the agent, which then keeps them".into())
            }
            Decision::AwaitSiblings => Some(String::new()),
            Decision::AwaitRenameApproval { successor, .. } => Some(format!(
                "its chart has moved to the bundle {successor}, which would replace its Helm release by a new one; to \
                 keep the release, set its name as helm.releaseName there, or else {approve}"
            )),
            Decision::AwaitApproval(cause) => {
                Some(format!("the removal waits, as {cause}; undo that change, or {approve}"))
            }
        }
    }

    /// Adds the cluster to the plan. `target` has its place among the rollout's targets, if it is one.
    pub fn plan(&self, revisions: &Revisions, target: Option<(usize, &RolloutTarget)>, plan: &mut BundlePlan) {
        let index = target.map(|(index, _)| index);
        let step = index.map_or(Step::Promote, |index| plan.rollout.steps[index].clone());
        let is_refused = index.is_some_and(|index| plan.rollout.refused.contains(&index));
        let rollback_target =
            self.rollback_target().filter(|_| matches!(step, Step::RollBack | Step::RollBackOwnChange));
        // It stays on record until a rollback has made its deployment again.
        let is_recorded = self.decision != Decision::Delete || index.is_none() || self.record(plan);
        let mut old = self.existing.map(|existing| DeploymentState::from_spec(&existing.spec)).unwrap_or_default();
        if let Some((live, existing)) = old.live.as_mut().zip(self.existing.filter(|_| self.is_restaged())) {
            live.commit = existing.live().commit;
        }
        old.cluster_change = self.own_revision(revisions).map(|revision| ClusterChange { revision, previous: None });
        if let Some((_, target)) = target.filter(|(_, target)| target.behind && !self.is_undecided()) {
            old.partition = self.context.partition_of(target).unwrap_or(old.partition);
        }
        let states = RemovalStates { context: self.context, cluster: self.cluster };
        let next = match (&self.decision, rollback_target) {
            (_, Some(last)) => states.restored(old, last),
            (Decision::Ignore, _) => return,
            (Decision::Delete, _) => {
                let deletion = self.existing.filter(|_| is_recorded).map(|existing| Write::Delete(existing.clone()));
                plan.writes.extend(deletion.map(|write| (self.cluster.key.clone(), write)));
                return;
            }
            (Decision::Refused, _) => states.refused(old),
            // Otherwise the upgrade of its agent would carry out what was rolled back.
            (Decision::AwaitAgentUpgrade, _) if plan.rollout.status.rolled_back => states.refused(old),
            (Decision::Remove { .. }, _) if is_refused => states.refused(old),
            (Decision::Remove { .. }, _) if step.hold().is_some() && !old.removal.is_requested => states.staged(old),
            (Decision::Remove { .. }, _) => {
                old.last_ready = self.proven_revision(revisions).or(old.last_ready);
                states.removing(old, &revisions.status.revision)
            }
            (Decision::AwaitApproval(_), _) => {
                let since = old.held_at.unwrap_or(self.context.now);
                plan.awaiting_approval.push((since, self.message().unwrap_or_default()));
                held(old, since, None)
            }
            (Decision::AwaitRenameApproval { since, .. }, _) => {
                plan.awaiting_approval.push((*since, self.message().unwrap_or_default()));
                old
            }
            // Its objects can then move to the new Bundle. If all do, nothing is left that the removal could take.
            (Decision::AwaitAgentUpgrade, _)
                if self.awaited_replacements.is_some() && self.context.renamed_at.is_none() =>
            {
                states.staged(old)
            }
            (Decision::AwaitAgentUpgrade | Decision::AwaitSiblings, _) => old,
        };
        let next = if self.is_undecided() { next } else { copies::rotate(self.context, self.cluster, next) };
        let mut deployment =
            Deployment { spec: Arc::new(next.to_spec()), ..self.existing.cloned().unwrap_or_default() };
        if self.existing.is_none() {
            let spec = deployment.spec.clone();
            let content = DeploymentId::content_in(&spec.deployment_id);
            labels::set(&mut deployment, self.context.snapshot, self.cluster, content, &spec.commit);
        }
        // The Bundle has the window, so it must outlast the wait for that.
        plan.removal_waits |= !deployment.spec.remove || self.cluster.opening.phase != Phase::Open;
        plan.awaits_siblings |= self.awaits_siblings()
            || self.awaited_replacements.is_some()
            || !self.context.snapshot.siblings.unfinished_replacements.is_empty()
            || status::awaits_receivers(deployment.reported());
        plan.clusters.insert(self.cluster.key.clone(), self.explained(&deployment, &step));
        plan.writes.extend(self.write(deployment).map(|write| (self.cluster.key.clone(), write)));
    }

    /// Enters a finished removal in the status. Returns whether its deployment may be deleted.
    fn record(&self, plan: &mut BundlePlan) -> bool {
        let Some(Requested { revision, ran }) = self.requested() else { return true };
        let status = &mut plan.rollout.status;
        let has_room = status.removed.iter().map(|entry| entry.clusters.len()).sum::<usize>() < MAX_REMOVED_CLUSTERS;
        let known = status.removed.iter().position(|entry| entry.revision == revision && entry.last_ready == ran);
        let cluster = self.cluster.key.to_string();
        match known {
            Some(at) if has_room => status.removed[at].clusters.push(cluster),
            None if has_room && status.removed.len() < MAX_REMOVED_ENTRIES => {
                status.removed.push(RemovedFrom { revision, clusters: vec![cluster], last_ready: ran });
            }
            // Its gate may still need it.
            _ => return status.complete || status.rules.partitions.is_empty(),
        }
        true
    }

    fn explained(&self, next: &Deployment, step: &Step) -> ClusterPlan {
        let spec = &next.spec;
        let report = Report { offline: self.cluster.offline_since.is_some(), ..Report::new(spec, next.reported()) };
        let is_refused = spec.refused.as_ref().is_some_and(|refused| refused.removal) && !self.is_undecided();
        let hold = if is_refused { Some(&Hold::RolledBack) } else { step.hold() };
        let hold = hold.filter(|hold| !matches!(hold, Hold::Removal(_)));
        let hold = hold.map(|hold| (hold.clone(), holds::explain(hold, self.context.snapshot, self.cluster)));
        let awaits_window = self.context.snapshot.intent.is_deploy() && self.cluster.opening.phase != Phase::Open;
        let report = match is_refused {
            true => Report { staged: true, ..report.unstaged() },
            false if spec.remove && awaits_window => {
                Report { removing: true, removal_waits: true, state: State::OutOfSync, ..report }
            }
            false => Report { removing: true, ..report },
        };
        let message = hold.as_ref().map(|(_, message)| message.clone()).or_else(|| self.message());
        ClusterPlan {
            report: if let Some(message) = message { report.with_message(&message) } else { report },
            explained: hold.as_ref().map(|(hold, _)| hold.clone()),
            hold,
        }
    }

    fn write(&self, deployment: Deployment) -> Option<Write> {
        let Some(existing) = self.existing else { return Some(Write::Create(deployment)) };
        if deployment.spec == existing.spec {
            return None;
        }
        if existing.spec.remove {
            return Some(Write::Update(deployment));
        }
        let record = self.cluster.recent_removals.record.as_ref().ok();
        let record = record.filter(|_| self.decision == Decision::Remove { is_counted: true });
        Some(Write::Untarget {
            deployment,
            record: record.map(|record| record.with(&self.context.snapshot.key, self.context.now)),
        })
    }
}
