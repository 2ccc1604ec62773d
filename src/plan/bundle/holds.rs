//! The holds that follow from the Bundle, its siblings or a cluster's agent, and the message for each hold on a given cluster.

use kube::ResourceExt;
use tidegate_model::features::{Feature, Features};
use tidegate_model::volumes;
use tidegate_model::window::Phase;

use super::deployment::Deployment;
use super::desired::{DesiredDeployment, Objects};
use super::snapshot::{BundleSnapshot, ClusterState};
use crate::rollout::Hold;

/// What keeps the revision from being promoted. It is staged meanwhile, and the cluster's partition waits.
pub fn blocking(snapshot: &BundleSnapshot, cluster: &ClusterState) -> Option<Hold> {
    if !snapshot.siblings.predecessors.is_empty() {
        return Some(Hold::Renamed { from: snapshot.siblings.predecessors.clone() });
    }
    snapshot.dependencies.wait(&cluster.key).map(Hold::Dependency)
}

/// What keeps the revision from even being staged. The rollout goes on without the cluster.
pub fn excluding(cluster: &ClusterState, desired: &DesiredDeployment, existing: Option<&Deployment>) -> Option<Hold> {
    let mut needs = desired.needs.clone();
    if existing.is_some_and(|existing| may_lose_volume(existing, desired)) {
        needs = needs.union(&Features::from_iter([Feature::KEEPS_VOLUMES]));
    }
    let missing = needs.missing_from(&cluster.agent_features);
    let is_delivered = |existing: &Deployment| {
        let spec = &existing.spec;
        cluster.current_id(&spec.deployment_id) == desired.id.as_str()
            && cluster.current_id(&spec.staged_deployment_id) == desired.id.as_str()
            && spec.options == desired.variant.options
    };
    if missing.is_empty() || existing.is_some_and(is_delivered) {
        return None;
    }
    Some(Hold::AgentUpgrade { missing })
}

/// Whether the revision may lack a claim or a volume that the cluster has, and does not ask for its deletion.
fn may_lose_volume(existing: &Deployment, desired: &DesiredDeployment) -> bool {
    let mut applied = volumes::applied(existing.reported());
    let may_lack_one = match &desired.variant.objects {
        Objects::NotRendered => false,
        Objects::Rendered(keys) => applied.any(|volume| !keys.contains(volume)),
        Objects::OnMember => applied.next().is_some(),
    };
    may_lack_one && existing.spec.deployment_id != desired.id.as_str() && !volumes::may_delete(&desired.variant.options)
}

/// The hold's own message, with what is known of it on this cluster and the command that ends it.
pub fn explain(hold: &Hold, snapshot: &BundleSnapshot, cluster: &ClusterState) -> String {
    let bundle = &snapshot.key.name;
    match hold {
        Hold::Paused if snapshot.intent.is_paused() => "the bundle is paused".into(),
        Hold::Paused if cluster.paused => "the cluster is paused".into(),
        Hold::Paused => match cluster.paused_predecessor().map(ResourceExt::name_any) {
            Some(old) => {
                format!("the bundle {old}, which this one replaces, is paused: run `tidegate resume bundle {old}`")
            }
            None => cluster.suspension().unwrap_or_default().into(),
        },
        Hold::Approval { .. } | Hold::StartApproval { .. } => format!("{hold}: run `tidegate approve {bundle}`"),
        Hold::AgentUpgrade { missing } if missing.has(Feature::DECRYPTS) => {
            "the new revision has encrypted files, which the cluster's agent cannot decrypt; upgrade the agent".into()
        }
        Hold::RolledBack => format!("{hold}; push a fix, or run `tidegate retry {bundle}`"),
        Hold::Renamed { .. } => format!("{hold}; set that as helm.releaseName, or run `tidegate approve {bundle}`"),
        Hold::Window => {
            let awaited = if cluster.opening.phase == Phase::Frozen { "a freeze to end" } else { "its window" };
            match cluster.opening.opens_at {
                Some(opens_at) => format!("waiting for {awaited}, at {opens_at:.0}"),
                None => format!("waiting for {awaited}; no opening is in sight, so check the Schedules"),
            }
        }
        _ => hold.to_string(),
    }
}
