//! Decides whether a cluster that is no longer targeted may lose the bundle. Every rule for that is in [`decide`].
//! The rollout then says when.
//!
//! The controller sets `spec.remove`, the agent removes the objects and reports that, and only then does the
//! controller delete the deployment.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;
use tidegate_api::{Origin, labels};
use tidegate_model::features::Feature;
use tidegate_model::stored::versioned::ReadError;
use tidegate_model::{status, volumes};

use super::context::BundleContext;
use super::deployment::Deployment;
use super::refusal;
use super::snapshot::{BundleSnapshot, ClusterState, Intent};
use super::state::Stamp;

#[derive(Debug, PartialEq)]
pub enum Decision {
    /// Nobody asked for a removal, so the deployment is left as an orphan.
    Ignore,
    /// Delete the BundleDeployment. That removes nothing from the member.
    Delete,
    /// Set `spec.remove`, when its turn comes. A removal that nobody has approved counts against `removalLimit`.
    Remove {
        is_counted: bool,
    },
    /// A rollback has refused the removal.
    Refused,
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
pub enum ApprovalCause {
    #[error("the hub may have been restored from a backup")]
    RestoredHub,
    #[error(
        "this change, with the removals of the last 10 minutes from the same bundle or cluster, would remove more than the removalLimit of {0} deployments"
    )]
    Limit(usize),
    #[error("the cluster goes back to a commit that does not have the bundle")]
    EarlierCommit,
    #[error("the cluster's labels or groups would take all its bundles from it")]
    LosesAll,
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

pub fn decide(context: &BundleContext, cluster: &ClusterState, existing: &Deployment, bundle_count: usize) -> Decision {
    let snapshot = context.snapshot;
    let spec = &existing.spec;
    let held_at = spec.held_at.parse().ok();
    // After a rename of its GitRepo, the objects must be free for the new Bundle, and no window would hold the removal.
    let is_handed_over = snapshot.intent == Intent::Abandon && snapshot.annotation(labels::ABANDONED).is_some();
    if is_handed_over && !status::is_being_removed(spec, context.now) {
        return Decision::Delete;
    }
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
    let is_replaced = snapshot.siblings.awaited_replacements(&cluster.key).is_some();
    if snapshot.intent.is_deploy() && !spec.remove && !is_replaced && refusal::in_force(context, cluster).removal {
        return Decision::Refused;
    }
    let keeps_volumes = cluster.agent_features.has(Feature::KEEPS_VOLUMES) || keeps_resources(snapshot, existing);
    let may_lose_volumes = !keeps_volumes && volumes::are_at_risk_in_removal(spec, existing.reported());
    if may_lose_volumes && !spec.remove && !owns_nothing(existing) {
        // The deletion of a Bundle never hangs, so its deployment is left as an orphan.
        return if snapshot.intent.is_deploy() { Decision::AwaitAgentUpgrade } else { Decision::Ignore };
    }
    let is_approved = context.approves(held_at) || context.approves(context.renamed_at) || owns_nothing(existing);
    let is_admitted = spec.remove || !spec.removal_staged_at.is_empty();
    if !snapshot.intent.is_deploy() || ((is_admitted || is_approved) && !is_refused) {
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
    let loses_all = cluster.loses_all && context.origin != Some(Origin::Bundle);
    if snapshot.goes_back(existing) || snapshot.stage.as_ref().is_some_and(|stage| stage.is_asked_back) {
        return Decision::AwaitApproval(ApprovalCause::EarlierCommit);
    }
    // A removal that is held stays held, even if the mistake is then corrected for all but a few clusters.
    if !is_refused && held_at.is_none() && !is_over_limit && !loses_all && unreadable.is_none() {
        return Decision::Remove { is_counted: true };
    }
    Decision::AwaitApproval(match unreadable {
        _ if is_agent_ahead => ApprovalCause::RestoredHub,
        Some(error) => ApprovalCause::UnreadableRecord(*error),
        None if cluster.loses_all && !is_over_limit => ApprovalCause::LosesAll,
        None => ApprovalCause::Limit(limit),
    })
}

/// `keepResources` counts even if the rollout has not brought it to this cluster.
pub fn keeps_resources(snapshot: &BundleSnapshot, existing: &Deployment) -> bool {
    snapshot.repo.as_ref().is_some_and(|repo| repo.keeps_resources())
        || snapshot.bundle.as_ref().is_some_and(|bundle| bundle.spec.options.keep_resources == Some(true))
        || existing.spec.staged_options.keep_resources == Some(true)
}

/// Whether all its objects have moved to other bundles, as after a folder is renamed.
pub fn owns_nothing(deployment: &Deployment) -> bool {
    let reported = deployment.reported();
    reported.ready
        && reported.applied_deployment_id == deployment.spec.deployment_id
        && reported.resource_counts == Default::default()
        && deployment.spec.options.delete_namespace != Some(true)
}

/// Whether the removal would do nothing on the member. That of a chart which has only hooks runs those.
pub fn changes_nothing(deployment: &Deployment) -> bool {
    let reported = deployment.reported();
    let has_only_hooks = !reported.release.is_empty() && reported.applied_objects.is_empty();
    owns_nothing(deployment) && !has_only_hooks
}
