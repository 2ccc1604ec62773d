//! The names, labels and annotations that Fleet puts on objects and releases.
//!
//! An adoption leaves them in place: taking an annotation off a Deployment would raise its generation, and Fleet looks
//! for them if it comes back.

use serde_json::Value;

/// The field manager of Fleet's agent.
pub const MANAGER: &str = "fleetagent";
/// The field manager to which an adoption gives Fleet's marks, so that no apply of ours removes them.
pub const MARKS_MANAGER: &str = "tidegate-fleet-marks";
/// The service account as which Fleet deploys a bundle that names none, where it exists.
pub const DEFAULT_ACCOUNT: &str = "fleet-default";

pub const SET_ID: &str = "objectset.rio.cattle.io/id";
const SET_HASH: &str = "objectset.rio.cattle.io/hash";
pub const RELEASE_NAME: &str = "meta.helm.sh/release-name";
pub const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";
/// The label on a Secret or ConfigMap that Fleet copied from the hub.
pub const COPY_OF: &str = "fleet.cattle.io/bundledeployment";
/// Every mark on an object, as the map in `metadata` and the key.
pub const ON_OBJECTS: [(&str, &str); 6] = [
    ("annotations", SET_ID),
    ("annotations", RELEASE_NAME),
    ("annotations", RELEASE_NAMESPACE),
    ("labels", SET_HASH),
    ("labels", COPY_OF),
    ("labels", "app.kubernetes.io/managed-by"),
];

// The annotations on the chart in a release.
pub const BUNDLE_ID: &str = "fleet.cattle.io/bundle-id";
pub const SERVICE_ACCOUNT: &str = "fleet.cattle.io/service-account";
/// Fleet's agent uninstalls only a release that names its namespace.
pub const AGENT_NAMESPACE: &str = "fleet.cattle.io/agent-namespace";
/// Ours, on a release that was handed back and waits for Fleet. It can be adopted again.
pub const HANDED_BACK: &str = "tidegate.io/handed-back";

/// An annotation on the chart in a decoded release.
pub fn on_chart<'a>(release: &'a Value, name: &str) -> Option<&'a str> {
    release["chart"]["metadata"]["annotations"][name].as_str().filter(|text| !text.is_empty())
}

/// A stored manifest, as it was before Fleet marked it.
pub fn unmarked(manifest: &Value) -> Value {
    let mut manifest = manifest.clone();
    remove(&mut manifest, "/metadata/annotations", SET_ID);
    remove(&mut manifest, "/metadata/labels", SET_HASH);
    manifest
}

/// Removes a key from the map at a JSON Pointer.
pub fn remove(from: &mut Value, pointer: &str, key: &str) {
    if let Some(Value::Object(map)) = from.pointer_mut(pointer) {
        map.remove(key);
    }
}
