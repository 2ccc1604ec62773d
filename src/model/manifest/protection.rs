//! Which objects are kept from being deleted. The agent acts on this, and `plan` foretells it.

use serde_json::Value;
use tidegate_api::{Options, ResourceKey, labels};

use super::kinds;
use crate::base::object;

pub const RESOURCE_POLICY: &str = "helm.sh/resource-policy";
/// Says that the agent, and not a user, set the resource policy, so that Helm would leave the deleting to it.
pub const SHIELDED: &str = "tidegate.io/shielded";

/// Whether a bundle may be left with no objects. An empty result is usually a mistake, and would prune everything.
pub fn allows_empty(options: &Options) -> bool {
    options.allow_empty == Some(true)
}

pub fn is_part_of_agent(object: &Value) -> bool {
    object["metadata"]["annotations"][labels::PART_OF_AGENT] == "true"
}

pub fn is_kept(live: &Value) -> bool {
    let annotations = &live["metadata"]["annotations"];
    let policy = annotations[RESOURCE_POLICY].as_str().filter(|_| annotations[SHIELDED].is_null());
    policy.is_some_and(|policy| policy.trim().eq_ignore_ascii_case("keep")) || is_part_of_agent(live)
}

/// Deleting a custom resource may make its operator delete what it stands for.
pub fn holds_data(key: &ResourceKey) -> bool {
    object::is_crd(key) || object::is_namespace(key) || object::is_volume(key) || kinds::is_namespaced(key).is_none()
}

/// Whether `live` may be deleted and created anew from `manifest`, to change an immutable field.
pub fn may_replace(key: &ResourceKey, manifest: &Value, live: &Value, is_forced: bool) -> bool {
    match manifest["metadata"]["annotations"][labels::REPLACE].as_str() {
        Some(wish) => wish == "true",
        None => is_forced && !holds_data(key) && !is_kept(live),
    }
}

#[cfg(test)]
mod tests {
    use tidegate_testing::parse;

    use super::*;

    #[test]
    fn force_replaces_only_what_holds_no_data_and_is_not_kept() {
        for (kind, annotations, want) in [
            ("Service", "{}", true),
            ("Service", "{helm.sh/resource-policy: keep}", false),
            ("Service", "{helm.sh/resource-policy: keep, tidegate.io/shielded: ''}", true),
            ("Service", "{tidegate.io/replace: 'false'}", false),
            ("PersistentVolumeClaim", "{}", false),
            ("PersistentVolumeClaim", "{tidegate.io/replace: 'true'}", true),
        ] {
            let object = parse(&format!("{{apiVersion: v1, kind: {kind}, metadata: {{annotations: {annotations}}}}}"));
            assert_eq!(may_replace(&object::key(&object), &object, &object, true), want, "{object}");
        }
    }
}
