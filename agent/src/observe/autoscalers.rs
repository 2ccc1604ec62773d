//! Tells whether an autoscaler accounts for a workload's replicas differing from its manifest.

use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use kube::Api;
use kube::api::ListParams;
use serde_json::{Value, json};
use tidegate_api::ResourceKey;
use tidegate_model::base::object::{is_autoscaler, text};
use tidegate_plan::member::{DesiredObject, health, owner};
use tidegate_runtime::connect::code;

use crate::member::Objects;

pub const REPLICAS: &str = "/spec/replicas";

/// The HorizontalPodAutoscalers of one revision.
pub struct Autoscalers(Vec<Value>);

impl Autoscalers {
    pub fn among(all: &[DesiredObject]) -> Self {
        Self(all.iter().filter(|desired| is_autoscaler(&desired.key)).map(|desired| desired.object.clone()).collect())
    }

    /// Whether one of them names this workload as its target.
    pub fn target(&self, key: &ResourceKey) -> bool {
        self.0.iter().any(|autoscaler| scales(autoscaler, key))
    }

    /// Whether the live replicas differ from the manifest's, and are within the range of an autoscaler of this
    /// revision or of anybody else.
    pub async fn explain_replicas(
        &self,
        objects: &Objects,
        deployment: &str,
        desired: &DesiredObject,
        live: &Value,
    ) -> kube::Result<bool> {
        let Some(replicas) = differing_replicas(desired, live) else { return Ok(false) };
        if !self.depend_on_others(desired, live) {
            return Ok(true);
        }
        let api = Api::<HorizontalPodAutoscaler>::namespaced(objects.client.clone(), &desired.key.namespace);
        let explains = |found: Value| owner(&found) != Some(deployment) && allows(&found, &desired.key, replicas);
        match api.list(&ListParams::default()).await {
            Err(error) if code(&error) == Some(403) => Ok(false),
            list => Ok(list?.iter().map(|found| json!(found)).any(explains)),
        }
    }

    /// Whether that answer depends on other people's autoscalers, which are not watched.
    pub fn depend_on_others(&self, desired: &DesiredObject, live: &Value) -> bool {
        differing_replicas(desired, live)
            .is_some_and(|replicas| !self.0.iter().any(|autoscaler| allows(autoscaler, &desired.key, replicas)))
    }
}

/// Whether it has no pods although its manifest wants some. It is then healthy whatever those would do.
pub fn is_scaled_to_zero(desired: &DesiredObject, live: &Value) -> bool {
    health::is_workload(&desired.key) && live["spec"]["replicas"] == 0 && desired.object["spec"]["replicas"] != 0
}

/// Whether an autoscaler could have done that. An ordinary one cannot, but KEDA does, and owns one meanwhile.
pub async fn may_be_scaled_to_zero(objects: &Objects, key: &ResourceKey) -> kube::Result<bool> {
    let api = Api::<HorizontalPodAutoscaler>::namespaced(objects.client.clone(), &key.namespace);
    match api.list(&ListParams::default()).await {
        Err(error) if code(&error) == Some(403) => Ok(true),
        list => Ok(list?.iter().map(|found| json!(found)).any(|found| scales(&found, key) && reaches_zero(&found))),
    }
}

fn reaches_zero(autoscaler: &Value) -> bool {
    autoscaler["spec"]["minReplicas"] == 0 || autoscaler["metadata"]["ownerReferences"].is_array()
}

/// The live replicas, if the manifest asks for another number.
fn differing_replicas(desired: &DesiredObject, live: &Value) -> Option<i64> {
    let asked = desired.object.pointer(REPLICAS)?.as_i64()?;
    live.pointer(REPLICAS)?.as_i64().filter(|running| *running != asked && !desired.key.namespace.is_empty())
}

fn allows(autoscaler: &Value, key: &ResourceKey, replicas: i64) -> bool {
    let spec = &autoscaler["spec"];
    let range = spec["minReplicas"].as_i64().unwrap_or(1)..=spec["maxReplicas"].as_i64().unwrap_or_default();
    scales(autoscaler, key) && range.contains(&replicas)
}

fn scales(autoscaler: &Value, key: &ResourceKey) -> bool {
    text(autoscaler, "/metadata/namespace") == key.namespace
        && text(autoscaler, "/spec/scaleTargetRef/kind") == key.kind
        && text(autoscaler, "/spec/scaleTargetRef/name") == key.name
}
