//! Turns an object of Fleet's hub into a manifest: no status, no bookkeeping, and no field that our CRD lacks.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use kube::api::ObjectMeta;
use serde_json::{Map, Value, json};
use tidegate_api::{
    BundleNamespaceMapping, Cluster, ClusterGroup, GitRepo, GitRepoRestriction, HelmOp, Policy, Schedule,
};

use super::report::{Report, Section};

/// The prefixes of annotations that tools keep for themselves.
const BOOKKEEPING: [&str; 3] = ["objectset.rio.cattle.io/", "meta.helm.sh/", "kubectl.kubernetes.io/last-applied"];

/// The manifests of one kind.
pub struct ManifestFile {
    pub plural: String,
    pub objects: Vec<Value>,
}

/// The kinds that are copied, in the order to apply them: no GitRepo may run before its rules and clusters are there.
pub fn kinds() -> [CustomResourceDefinition; 8] {
    [
        GitRepoRestriction::crd(),
        Policy::crd(),
        Schedule::crd(),
        ClusterGroup::crd(),
        Cluster::crd(),
        BundleNamespaceMapping::crd(),
        GitRepo::crd(),
        HelmOp::crd(),
    ]
}

/// Selectors and templates may name any label or annotation, so all stay.
fn metadata(live: &Value) -> Value {
    let mut kept = live.as_object().cloned().unwrap_or_default();
    if let Some(Value::Object(annotations)) = kept.get_mut("annotations") {
        annotations.retain(|key, _| !BOOKKEEPING.iter().any(|start| key.starts_with(start)));
    }
    kept.retain(|field, value| {
        ["name", "namespace", "labels", "annotations"].contains(&field.as_str()) && !is_unset(value)
    });
    kept.into()
}

pub fn namespace(name: &str, live: Option<ObjectMeta>) -> Value {
    let labels = live.and_then(|live| live.labels).unwrap_or_default();
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata(&json!({"name": name, "labels": labels}))})
}

/// The manifest for a live object. A field that is set and left out goes into the report.
pub fn of(crd: &CustomResourceDefinition, live: Value, report: &mut Report) -> Option<Value> {
    let Value::Object(mut fields) = live else { return None };
    let metadata = metadata(fields.get("metadata")?);
    let head = json!({"apiVersion": "fleet.cattle.io/v1alpha1", "kind": crd.spec.names.kind, "metadata": metadata});
    fields.retain(|field, _| !["apiVersion", "kind", "metadata", "status"].contains(&field.as_str()));
    let mut manifest = Value::Object(fields);
    let mut unknown = Vec::new();
    prune(&mut manifest, &json!(crd.spec.versions[0].schema)["openAPIV3Schema"], "", &mut unknown);
    json_patch::merge(&mut manifest, &head);
    for field in unknown {
        report.add(Section::Unsupported, &manifest, format!("{field} is not supported, and is left out"));
    }
    Some(manifest)
}

/// Whether a value is Go's zero value, which Fleet writes for a field that is not set.
pub fn is_unset(value: &Value) -> bool {
    match value {
        Value::Object(map) => map.values().all(|value| *value != "" && is_unset(value)),
        other => [json!(null), json!(false), json!(0), json!(""), json!([])].contains(other),
    }
}

/// Removes nulls, and the fields that `schema` lacks. Adds the paths of the latter to `unknown`, if they were set.
fn prune(value: &mut Value, schema: &Value, path: &str, unknown: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| prune(item, &schema["items"], path, unknown)),
        Value::Object(map) if schema["properties"].is_object() => Map::retain(map, |field, value| {
            let known = &schema["properties"][field];
            let path = if path.is_empty() { field.clone() } else { format!("{path}.{field}") };
            if !known.is_null() {
                prune(value, known, &path, unknown);
            } else if !is_unset(value) {
                unknown.push(path);
            }
            !known.is_null() && !value.is_null()
        }),
        _ => {}
    }
}
