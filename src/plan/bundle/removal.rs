//! Decides what becomes of a deployment whose cluster is no longer targeted. Every rule for a removal is in [`decide`].
//!
//! The controller sets `spec.remove`, the agent removes the objects and reports that, and only then does the
//! controller delete the deployment.

use std::collections::BTreeSet;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use tidegate_api::labels;
use tidegate_model::features::Feature;
use tidegate_model::status::{self, Report};
use tidegate_model::stored::versioned::ReadError;
use tidegate_model::volumes;
use tidegate_model::window::Phase;

use super::context::BundleContext;
use super::deployment::Deployment;
use super::holds;
use super::output::{BundlePlan, ClusterPlan, Write};
use super::snapshot::{BundleSnapshot, ClusterState, Intent};
use super::state::{DeploymentState, Live, MoveGuard, Removal, Staged, Stamp, not_after};
use crate::rollout::Hold;

#[derive(Debug, PartialEq)]
enum Decision {
    /// Nobody asked for a removal, so the deployment is left as an orphan.
    Ignore,
    /// Delete the BundleDeployment. That removes nothing from the member.
    Delete,
    /// Set `spec.remove`. A removal that nobody has approved counts against `removalLimit`.
    Remove {
        is_counted: bool,
    },
    /// The rest of the change is still being written, and may show that the folder was only renamed.
    AwaitSiblings,
    /// Removing would replace the chart's Helm release by that of the Bundle `successor`.
    AwaitRenameApproval {
        successor: String,
        since: Timestamp,
    },
    AwaitApproval(ApprovalCause),
    /// The cluster's agent is too old to keep the claims and volumes.
    AwaitAgentUpgrade,
}

#[derive(Debug, PartialEq, thiserror::Error)]
enum ApprovalCause {
    #[error("the hub may have been restored from a backup")]
    RestoredHub,
    #[error("one change would remove more than the removalLimit of {0} deployments")]
    Limit(usize),
    #[error("the annotation {key} on the cluster's namespace {0}", key = labels::RECENT_REMOVALS)]
    UnreadableRecord(ReadError),
}

/// The clusters that the Bundle is leaving now or has left lately without an approval.
pub fn count_for_bundle(snapshot: &BundleSnapshot) -> usize {
    let leaving = snapshot.clusters.iter().filter(|cluster| cluster.is_leaving()).map(|cluster| &cluster.namespace);
    leaving.chain(&snapshot.recently_removed_from).collect::<BTreeSet<_>>().len()
}

/// The Bundles that are leaving the cluster now or have left it lately without an approval.
fn count_for_cluster(context: &BundleContext, cluster: &ClusterState) -> usize {
    let leaving = cluster.leaving_bundles.iter().chain([&context.snapshot.key]).map(ToString::to_string);
    let recent = cluster.recent_removals.record.iter().flat_map(|record| record.bundles(context.now)).cloned();
    leaving.chain(recent).collect::<BTreeSet<_>>().len()
}

fn decide(context: &BundleContext, cluster: &ClusterState, existing: &Deployment, bundle_count: usize) -> Decision {
    let snapshot = context.snapshot;
    let spec = &existing.spec;
    let held_at = spec.held_at.parse().ok();
    if snapshot.intent == Intent::Abandon && !spec.remove {
        return Decision::Ignore;
    }
    let removed_generation = existing.reported().removed_generation;
    let is_done = spec.remove && removed_generation.is_some() && removed_generation == existing.metadata.generation;
    let is_agent_ahead = Stamp::ahead_of(existing).is_some();
    let is_refused = spec.remove && is_agent_ahead;
    // With no Bundle to approve it on, a removal that the agent refuses is dropped. Its objects become orphans.
    if spec.deployment_id.is_empty() || is_done || (is_refused && !snapshot.intent.is_deploy()) {
        return Decision::Delete;
    }
    let keeps_volumes = cluster.agent_features.has(Feature::KEEPS_VOLUMES) || keeps_resources(snapshot, existing);
    let may_lose_volumes = !keeps_volumes && volumes::are_at_risk_in_removal(spec, existing.reported());
    if may_lose_volumes && !spec.remove && !owns_nothing(existing) {
        // The deletion of a Bundle never hangs, so its deployment is left as an orphan.
        return if snapshot.intent.is_deploy() { Decision::AwaitAgentUpgrade } else { Decision::Ignore };
    }
    let is_approved = context.approves(held_at) || context.approves(context.renamed_at) || owns_nothing(existing);
    if !snapshot.intent.is_deploy() || ((spec.remove || is_approved) && !is_refused) {
        return Decision::Remove { is_counted: false };
    }
    if let (Some(successor), Some(since)) = (&snapshot.siblings.successor, context.renamed_at) {
        return Decision::AwaitRenameApproval { successor: successor.clone(), since };
    }
    if snapshot.siblings.is_publishing && held_at.is_none() {
        return Decision::AwaitSiblings;
    }
    let limit = snapshot.resolved.strategy.removal_limit;
    let is_over_limit = bundle_count.max(count_for_cluster(context, cluster)) > limit;
    let unreadable = cluster.recent_removals.record.as_ref().err();
    // A removal that is held stays held, even if the mistake is then corrected for all but a few clusters.
    if !is_refused && held_at.is_none() && !is_over_limit && unreadable.is_none() {
        return Decision::Remove { is_counted: true };
    }
    Decision::AwaitApproval(match unreadable {
        _ if is_agent_ahead => ApprovalCause::RestoredHub,
        Some(error) => ApprovalCause::UnreadableRecord(*error),
        None => ApprovalCause::Limit(limit),
    })
}

/// `keepResources` counts even if the rollout has not brought it to this cluster.
fn keeps_resources(snapshot: &BundleSnapshot, existing: &Deployment) -> bool {
    snapshot.repo.as_ref().is_some_and(|repo| repo.spec.keep_resources)
        || snapshot.bundle.as_ref().is_some_and(|bundle| bundle.spec.options.keep_resources == Some(true))
        || existing.spec.staged_options.keep_resources == Some(true)
}

/// Whether all its objects have moved to other bundles, as after a folder is renamed.
fn owns_nothing(deployment: &Deployment) -> bool {
    let reported = deployment.reported();
    reported.ready
        && reported.applied_deployment_id == deployment.spec.deployment_id
        && reported.resource_counts == Default::default()
        && deployment.spec.options.delete_namespace != Some(true)
}

/// Adds one untargeted cluster to the plan. `bundle_count` is [`count_for_bundle`].
pub fn plan(context: &BundleContext, cluster: &ClusterState, bundle_count: usize, plan: &mut BundlePlan) {
    let Some(existing) = cluster.existing.as_deref() else { return };
    let old = DeploymentState::from_spec(&existing.spec);
    let approve = format!("run `tidegate approve {}`", context.name());
    let decision = decide(context, cluster, existing, bundle_count);
    let (next, message) = match &decision {
        Decision::Ignore => return,
        Decision::Delete => {
            plan.writes.insert(cluster.key.clone(), Write::Delete(existing.clone()));
            return;
        }
        Decision::Remove { .. } => {
            let is_closed = cluster.opening.phase != Phase::Open;
            let message = is_closed.then(|| holds::explain(&Hold::Window, context.snapshot, cluster));
            (removing(context, cluster, existing, old), message)
        }
        Decision::AwaitAgentUpgrade => {
            (old, Some("the cluster's agent would delete its volumes; upgrade the agent, which then keeps them".into()))
        }
        Decision::AwaitSiblings => (old, Some(String::new())),
        Decision::AwaitRenameApproval { successor, since } => {
            let message = format!(
                "its chart has moved to the bundle {successor}, which would replace its Helm release by a new one; to \
                 keep the release, set its name as helm.releaseName there, or else {approve}"
            );
            plan.awaiting_approval.push((*since, message.clone()));
            (old, Some(message))
        }
        Decision::AwaitApproval(cause) => {
            let message = format!("the removal waits, as {cause}; take that back, or {approve}");
            let since = old.held_at.unwrap_or(context.now);
            plan.awaiting_approval.push((since, message.clone()));
            (held(old, since), Some(message))
        }
    };
    plan.removal_waits |= !matches!(decision, Decision::Remove { .. });
    plan.awaits_siblings |= decision == Decision::AwaitSiblings || status::awaits_receivers(existing.reported());

    let deployment = Deployment { spec: Arc::new(next.to_spec()), ..existing.clone() };
    let mut report = Report { removing: true, ..Report::new(&deployment.spec, existing.reported()) };
    if let Some(message) = message {
        report = report.with_message(&message);
    }
    plan.clusters.insert(cluster.key.clone(), ClusterPlan { report, ..ClusterPlan::default() });
    if deployment.spec == existing.spec {
        return;
    }
    let record = match (&decision, &cluster.recent_removals.record) {
        (Decision::Remove { is_counted: true }, Ok(record)) => Some(record.with(&context.snapshot.key, context.now)),
        _ => None,
    };
    let write = if existing.spec.remove { Write::Update(deployment) } else { Write::Untarget { deployment, record } };
    plan.writes.insert(cluster.key.clone(), write);
}

/// A deployment whose removal waits for approval. Nothing is staged, so its objects are free to move to other bundles.
fn held(old: DeploymentState, since: Timestamp) -> DeploymentState {
    DeploymentState {
        staged: Staged { id: None, ..old.staged },
        removal: Removal { is_requested: false, ..old.removal },
        held_at: Some(since),
        ..old
    }
}

/// A deployment that asks its agent to remove the objects.
fn removing(
    context: &BundleContext,
    cluster: &ClusterState,
    existing: &Deployment,
    old: DeploymentState,
) -> DeploymentState {
    let snapshot = context.snapshot;
    let is_new = !old.removal.is_requested;
    let guard = if is_new || status::awaits_receivers(existing.reported()) {
        context.refreshed_guard(&old.move_guard, cluster)
    } else {
        old.move_guard
    };
    // A deletion or an approval is a request of this moment. Any other removal follows from what the Bundle says.
    let time = if snapshot.intent == Intent::Remove || old.held_at.is_some() { context.now } else { context.read_at };
    let mut live = old.live;
    if let Some(Live { options, .. }) = &mut live {
        if keeps_resources(snapshot, existing) {
            options.keep_resources = Some(true);
        }
        // Taking `deleteVolumes` out counts even if the rollout has not brought that to this cluster.
        options.delete_volumes = options.delete_volumes.filter(|_| volumes::may_delete(&old.staged.options));
    }
    DeploymentState {
        live,
        removal: Removal { is_requested: true, ..old.removal },
        paused: cluster.paused || snapshot.intent.is_paused(),
        not_after: not_after(old.not_after, cluster.opening, context.now),
        stamp: if is_new { Some(Stamp::after(old.stamp, time)) } else { old.stamp },
        move_guard: if is_new { MoveGuard { staged_at: guard.staged_at.max(Some(time)), ..guard } } else { guard },
        held_at: None,
        approved_volumes: if is_new { Vec::new() } else { old.approved_volumes },
        ..old
    }
}
