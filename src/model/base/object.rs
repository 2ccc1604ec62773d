//! The identity of a Kubernetes object held as JSON.

use serde_json::Value;
use tidegate_api::ResourceKey;

/// What makes two manifests the same object. Unlike a [`ResourceKey`], it leaves out the version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId {
    pub group: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl From<&ResourceKey> for ObjectId {
    fn from(key: &ResourceKey) -> Self {
        Self {
            group: key.group().into(),
            kind: key.kind.clone(),
            namespace: key.namespace.clone(),
            name: key.name.clone(),
        }
    }
}

/// The string at a JSON Pointer, or an empty one.
pub fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The items of the list at a JSON Pointer, or none.
pub fn items<'a>(object: &'a Value, pointer: &str) -> &'a [Value] {
    object.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

pub fn key(object: &Value) -> ResourceKey {
    ResourceKey {
        api_version: text(object, "/apiVersion").into(),
        kind: text(object, "/kind").into(),
        namespace: text(object, "/metadata/namespace").into(),
        name: text(object, "/metadata/name").into(),
    }
}

pub fn is_namespace(key: &ResourceKey) -> bool {
    key.group().is_empty() && key.kind == "Namespace"
}

pub fn is_secret(key: &ResourceKey) -> bool {
    key.group().is_empty() && key.kind == "Secret"
}

pub fn is_autoscaler(key: &ResourceKey) -> bool {
    key.group() == "autoscaling" && key.kind == "HorizontalPodAutoscaler"
}

pub fn is_job(key: &ResourceKey) -> bool {
    key.group() == "batch" && key.kind == "Job"
}

pub fn is_volume(key: &ResourceKey) -> bool {
    key.group().is_empty() && matches!(key.kind.as_str(), "PersistentVolumeClaim" | "PersistentVolume")
}

pub fn is_crd(key: &ResourceKey) -> bool {
    key.group() == "apiextensions.k8s.io" && key.kind == "CustomResourceDefinition"
}

/// A Job or a bare Pod, which runs to an end.
pub fn is_task(key: &ResourceKey) -> bool {
    is_job(key) || (key.group().is_empty() && key.kind == "Pod")
}

/// Whether Kubernetes makes this object in every namespace, and makes it again when it is deleted.
pub fn is_in_every_namespace(key: &ResourceKey) -> bool {
    let names = (key.kind.as_str(), key.name.as_str());
    key.group().is_empty() && matches!(names, ("ServiceAccount", "default") | ("ConfigMap", "kube-root-ca.crt"))
}
