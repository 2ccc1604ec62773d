//! Tells whether a workload's replicas are an autoscaler's doing.

use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use kube::Api;
use kube::api::ListParams;
use serde_json::{Value, json};
use tidegate::api::ResourceKey;
use tidegate::object::text;
use tidegate::runtime::connect::code;

use super::desired::{Wanted, owner};
use crate::member::Objects;

pub const REPLICAS: &str = "/spec/replicas";

/// The HorizontalPodAutoscalers of one revision.
pub struct Scalers(Vec<Value>);

impl Scalers {
    pub fn among(all: &[Wanted]) -> Self {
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
        wanted: &Wanted,
        live: &Value,
    ) -> kube::Result<bool> {
        let (key, [asked, running]) =
            (&wanted.key, [&wanted.object, live].map(|object| object.pointer(REPLICAS)?.as_i64()));
        let Some(running) = running.filter(|running| asked.is_some_and(|asked| asked != *running)) else {
            return Ok(false);
        };
        let allows = |scaler: &Value| {
            let (spec, target) = (&scaler["spec"], &scaler["spec"]["scaleTargetRef"]);
            let range = spec["minReplicas"].as_i64().unwrap_or(1)..=spec["maxReplicas"].as_i64().unwrap_or_default();
            [text(scaler, "/metadata/namespace"), text(target, "/kind"), text(target, "/name")]
                == [&key.namespace, &key.kind, &key.name]
                && range.contains(&running)
        };
        if key.namespace.is_empty() || self.0.iter().any(allows) {
            return Ok(!key.namespace.is_empty());
        }
        let scalers = Api::<HorizontalPodAutoscaler>::namespaced(objects.client.clone(), &key.namespace);
        match scalers.list(&ListParams::default()).await {
            Err(error) if code(&error) == Some(403) => Ok(false),
            found => Ok(found?
                .iter()
                .map(|scaler| json!(scaler))
                .any(|scaler| owner(&scaler) != Some(deployment) && allows(&scaler))),
        }
    }
}
