//! What the hub, the agent and the CLI share about claims and volumes, which are deleted only when someone asks.

use tidegate_api::{BundleDeploymentSpec, BundleDeploymentStatus, Options, ResourceKey, Stamp};

use crate::base::limits;
use crate::base::names::sha256_hex;
use crate::base::object::is_volume;

/// Whether bound claims and volumes may be deleted with no approval.
pub fn may_delete(options: &Options) -> bool {
    options.delete_volumes == Some(true)
}

/// The entry of `tidegate.io/volumes-approved` for one kept volume.
///
/// It includes the stamp of the deployment's spec. If a later revision takes the volume back and yet another drops it
/// again, the old approval thus no longer counts.
pub fn approval(uid: &str, stamp: &Stamp) -> String {
    sha256_hex(format!("{uid} {} {}", stamp.time, stamp.sequence))[..16].into()
}

/// The claims and volumes of the applied revision, as its agent reports them.
pub fn applied(status: &BundleDeploymentStatus) -> impl Iterator<Item = &ResourceKey> {
    status.applied_objects.iter().map(|object| &object.key).filter(|key| is_volume(key))
}

/// Whether an agent that does not keep volumes could delete one in removing this deployment.
pub fn are_at_risk_in_removal(spec: &BundleDeploymentSpec, status: &BundleDeploymentStatus) -> bool {
    let options = &spec.options;
    // A namespace can hold claims that are in no inventory, such as a StatefulSet's.
    let takes_namespace = options.delete_namespace == Some(true) && !status.applied_deployment_id.is_empty();
    // The status lists neither what has left the bundle nor the objects past its limit.
    let counts = status.resource_counts;
    let has_unlisted = counts.orphaned > 0 || counts.desired_ready > limits::STATUS_RESOURCES as i64;
    let has_volumes = takes_namespace || has_unlisted || applied(status).next().is_some();
    has_volumes && options.keep_resources != Some(true) && !may_delete(options)
}
