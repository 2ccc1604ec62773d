//! Finds why a workload or a volume claim is not healthy, in its pods and Events. Those are read, and not watched.

use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::{Event, Pod};
use kube::Api;
use kube::api::ListParams;
use serde_json::{Value, json};
use tidegate_api::ResourceKey;
use tidegate_model::base::limits;
use tidegate_model::base::object::text;
use tidegate_model::targeting::selector;

use super::health;
use crate::member::Objects;

/// Most trouble is only a rollout, and passes before it is worth a question.
const PACE: Duration = Duration::from_secs(2);
const MOST_READ: u32 = 100;

pub struct Inquiry {
    namespace: String,
    uid: String,
    pods: Option<String>,
    asked_at: Instant,
    cause: Option<String>,
}

impl Inquiry {
    /// `None` for a kind whose own status says all.
    pub fn into(key: &ResourceKey, live: &Value) -> Option<Self> {
        let pods = match (key.group(), key.kind.as_str()) {
            ("apps", _) | ("batch", "Job") => {
                Some(selector::parse(&serde_json::from_value(live["spec"]["selector"].clone()).ok()?).ok()?.to_string())
            }
            ("", "PersistentVolumeClaim") => None,
            _ => return None,
        };
        let (namespace, uid) = (key.namespace.clone(), text(live, "/metadata/uid").into());
        Some(Self { namespace, uid, pods, asked_at: Instant::now(), cause: None })
    }

    /// An account that may not read pods or Events gets no cause.
    pub async fn cause(&mut self, objects: &Objects) -> Option<String> {
        if self.asked_at.elapsed() >= PACE {
            let cause =
                if let Some(cause) = self.in_pods(objects).await { Some(cause) } else { self.in_events(objects).await };
            (self.cause, self.asked_at) =
                (cause.map(|cause| limits::cut(&cause, limits::DETAIL_BYTES)), Instant::now());
        }
        self.cause.clone()
    }

    async fn in_pods(&self, objects: &Objects) -> Option<String> {
        let selected = ListParams::default().labels(self.pods.as_ref()?).limit(MOST_READ);
        let mut pods =
            Api::<Pod>::namespaced(objects.client.clone(), &self.namespace).list(&selected).await.ok()?.items;
        pods.retain(|pod| pod.metadata.deletion_timestamp.is_none());
        pods.sort_by_key(|pod| std::cmp::Reverse(pod.metadata.creation_timestamp.clone()));
        pods.iter().find_map(|pod| health::what_stops(&json!(pod)))
    }

    async fn in_events(&self, objects: &Objects) -> Option<String> {
        let warnings = ListParams::default().fields(&format!("involvedObject.uid={},type=Warning", self.uid));
        let events = Api::<Event>::namespaced(objects.client.clone(), &self.namespace);
        let events = events.list(&warnings.limit(MOST_READ)).await.ok()?.items;
        events.into_iter().max_by_key(|event| event.last_timestamp.clone())?.message
    }
}
