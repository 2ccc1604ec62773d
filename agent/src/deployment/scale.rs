//! Tells whether a workload's replicas are an autoscaler's doing.

use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use kube::Api;
use kube::api::ListParams;
use serde_json::{Value, json};
use tidegate_api::ResourceKey;
use tidegate_model::base::object::text;
use tidegate_runtime::connect::code;

use super::desired::{DesiredObject, owner};
use crate::member::Objects;

pub const REPLICAS: &str = "/spec/replicas";

/// The HorizontalPodAutoscalers of one revision.
pub struct Scalers(Vec<Value>);

impl Scalers {
    pub fn among(all: &[DesiredObject]) -> Self {
        let is_scaler =
            |key: &ResourceKey| (key.group(), key.kind.as_str()) == ("autoscaling", "HorizontalPodAutoscaler");
        Self(all.iter().filter(|wanted| is_scaler(&wanted.key)).map(|wanted| wanted.object.clone()).collect())
    }

    /// Whether the live replicas differ from the manifest's, within the range of an autoscaler of this revision or
    /// of anybody else.
    pub async fn allow(
        &self,
        objects: &Objects,
        deployment: &str,
        wanted: &DesiredObject,
        live: &Value,
    ) -> kube::Result<bool> {
        let Some(running) = other_replicas(wanted, live) else { return Ok(false) };
        if !self.rest_on_others(wanted, live) {
            return Ok(true);
        }
        let scalers = Api::<HorizontalPodAutoscaler>::namespaced(objects.client.clone(), &wanted.key.namespace);
        let is_it = |scaler: Value| owner(&scaler) != Some(deployment) && allows(&scaler, &wanted.key, running);
        match scalers.list(&ListParams::default()).await {
            Err(error) if code(&error) == Some(403) => Ok(false),
            found => Ok(found?.iter().map(|scaler| json!(scaler)).any(is_it)),
        }
    }

    /// Whether that depends on autoscalers that we do not watch.
    pub fn rest_on_others(&self, wanted: &DesiredObject, live: &Value) -> bool {
        other_replicas(wanted, live)
            .is_some_and(|running| !self.0.iter().any(|scaler| allows(scaler, &wanted.key, running)))
    }
}

fn other_replicas(wanted: &DesiredObject, live: &Value) -> Option<i64> {
    let [asked, running] = [&wanted.object, live].map(|object| object.pointer(REPLICAS)?.as_i64());
    running.filter(|_| asked.is_some() && asked != running && !wanted.key.namespace.is_empty())
}

fn allows(scaler: &Value, key: &ResourceKey, running: i64) -> bool {
    let (spec, target) = (&scaler["spec"], &scaler["spec"]["scaleTargetRef"]);
    let range = spec["minReplicas"].as_i64().unwrap_or(1)..=spec["maxReplicas"].as_i64().unwrap_or_default();
    let named = [text(scaler, "/metadata/namespace"), text(target, "/kind"), text(target, "/name")];
    named == [&key.namespace, &key.kind, &key.name] && range.contains(&running)
}
