//! Small objects and contexts for the tests. The deployment under test is `app`.

use std::sync::Arc;

use serde_json::{Value, json};
use tidegate_api::{Options, ResourceKey, labels};
use tidegate_model::ApiError;
use tidegate_testing::parse;

use crate::member::deletion::{PruneContext, Trigger};
use crate::member::moves::{DesiredKeys, Receiver, Receivers, Relation, ValuesRead};
use crate::member::record::Item;
use crate::member::{Cause, DeployError, Seen};

pub fn key(kind: &str, name: &str) -> ResourceKey {
    let api_version = match kind {
        "CustomResourceDefinition" => "apiextensions.k8s.io/v1",
        "StatefulSet" => "apps/v1",
        "Job" => "batch/v1",
        "Site" => "example.com/v1",
        _ => "v1",
    };
    let namespace = if matches!(kind, "Namespace" | "CustomResourceDefinition") { "" } else { "shop" };
    ResourceKey { api_version: api_version.into(), kind: kind.into(), namespace: namespace.into(), name: name.into() }
}

pub fn item(kind: &str, name: &str) -> Item {
    Item { key: key(kind, name), uid: "u1".into(), created: true, ..Item::default() }
}

/// The object as `app` wrote it, with these fields of `metadata` set or replaced.
pub fn live(key: &ResourceKey, metadata: &str) -> Value {
    let mut live = json!({"apiVersion": key.api_version, "kind": key.kind, "metadata": {
        "name": key.name, "namespace": key.namespace, "uid": "u1", "resourceVersion": "7",
        "labels": {labels::DEPLOYMENT: "app"},
    }});
    for (field, value) in parse::<serde_json::Map<String, Value>>(&format!("{{{metadata}}}")) {
        live["metadata"][field] = value;
    }
    live
}

pub fn options(fields: &str) -> Options {
    parse(&format!("{{{fields}}}"))
}

pub fn api_error(code: u16) -> DeployError {
    DeployError::Api(ApiError::Status { code, message: "refused".into() })
}

pub fn failed<T>(code: u16) -> Seen<T> {
    Seen::Unknown(Cause::Failed(api_error(code)))
}

pub fn keys(objects: &[ResourceKey], values: ValuesRead) -> Arc<DesiredKeys> {
    Arc::new(DesiredKeys { objects: objects.iter().map(Into::into).collect(), release: None, values })
}

/// The bundle `other`, whose newest revision has these objects.
pub fn wanted_by_other(objects: &[ResourceKey]) -> Seen<Receivers> {
    let receiver = Receiver::new("other".into(), Relation::SameSource, Ok(keys(objects, ValuesRead::All)));
    Seen::Present(Receivers { all: vec![receiver], ..Receivers::default() })
}

pub fn context<'a>(trigger: Trigger<'a>, options: &'a Options, receivers: &'a Seen<Receivers>) -> PruneContext<'a> {
    PruneContext {
        deployment: "app",
        options,
        trigger,
        is_window_closed: false,
        pending_receivers: &[],
        receivers,
        bound_claims: &Seen::Absent,
        approved_volumes: &[],
        wave_being_deleted: None,
    }
}
