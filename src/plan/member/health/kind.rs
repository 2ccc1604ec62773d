//! What other objects of the cluster say of an object's health: its CRD, or a claim's StorageClass.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Value;
use tidegate_model::base::object::text;

/// A column with one of these paths shows what an operator always sets.
const STATE_COLUMNS: [&str; 5] =
    [".status.phase", ".status.state", ".status.status", ".status.health", ".status.conditions"];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct KindFacts {
    /// The CRD has a printer column for the `Ready` condition.
    pub has_ready: bool,
    /// It has one for a phase, a state or any condition.
    pub has_state: bool,
    /// It has the status subresource, so some controller may have something to say.
    pub has_status: bool,
    /// The claim's StorageClass waits for the first consumer.
    pub binds_late: bool,
}

impl KindFacts {
    pub fn of_crd(crd: &CustomResourceDefinition, version: &str) -> Self {
        let Some(version) = crd.spec.versions.iter().find(|it| it.name == version) else { return Self::default() };
        let columns = version.additional_printer_columns.iter().flatten();
        let paths: Vec<String> = columns.map(|column| column.json_path.replace([' ', '"', '\''], "")).collect();
        let has_status = version.subresources.iter().any(|subresources| subresources.status.is_some());
        let is_state = |path: &String| STATE_COLUMNS.contains(&path.split('[').next().unwrap_or_default());
        Self {
            has_ready: paths.iter().any(|path| path.starts_with(".status.conditions[?(@.type==Ready)]")),
            has_state: has_status && paths.iter().any(is_state),
            has_status,
            binds_late: false,
        }
    }

    /// The name of the StorageClass that decides the health of an object, if it is a claim that is not bound.
    pub fn storage_class_of(object: &Value) -> Option<&str> {
        let is_unbound = object["kind"] == "PersistentVolumeClaim" && text(object, "/status/phase") != "Bound";
        Some(text(object, "/spec/storageClassName")).filter(|name| is_unbound && !name.is_empty())
    }

    pub fn of_storage_class(class: &Value) -> Self {
        Self { binds_late: class["volumeBindingMode"] == "WaitForFirstConsumer", ..Self::default() }
    }
}
