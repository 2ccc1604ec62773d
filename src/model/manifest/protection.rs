//! The annotations, kinds and options that guard against a deletion. `tidegate_plan::member::deletion` decides with them.

use serde_json::Value;
use tidegate_api::{Options, ResourceKey, labels};

use super::kinds;
use crate::base::object;

pub const RESOURCE_POLICY: &str = "helm.sh/resource-policy";
/// Says that the agent, and not a user, set the resource policy, to keep Helm from pruning the object.
pub const PRUNE_PROTECTED: &str = "tidegate.io/shielded";

/// Whether a bundle may be left with no objects. An empty result is usually a mistake, and would prune everything.
pub fn allows_empty(options: &Options) -> bool {
    options.allow_empty == Some(true)
}

pub fn is_part_of_agent(object: &Value) -> bool {
    object["metadata"]["annotations"][labels::PART_OF_AGENT] == "true"
}

/// For an object that cannot be read: whether it has one of the names that the agent's chart gives.
pub fn may_be_part_of_agent(key: &ResourceKey) -> bool {
    key.name.starts_with("tidegate-agent") || key.name.starts_with("tidegate-member-")
}

/// Whether the object asks never to be deleted. The agent's own prune protection does not count.
pub fn is_kept(live: &Value) -> bool {
    let annotations = &live["metadata"]["annotations"];
    let policy = annotations[RESOURCE_POLICY].as_str().filter(|_| annotations[PRUNE_PROTECTED].is_null());
    policy.is_some_and(|policy| policy.trim().eq_ignore_ascii_case("keep")) || is_part_of_agent(live)
}

/// Whether deleting the object can lose data. The operator of a custom resource may delete what it stands for.
pub fn holds_data(key: &ResourceKey) -> bool {
    object::is_crd(key) || object::is_namespace(key) || object::is_volume(key) || kinds::is_namespaced(key).is_none()
}
