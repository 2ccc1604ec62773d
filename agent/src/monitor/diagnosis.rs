//! Finds why a workload or a volume claim is not healthy, in its pods and Events. Those are read, and not watched.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::{Event, Pod};
use kube::Api;
use kube::api::ListParams;
use serde_json::{Value, json};
use tidegate_api::ResourceKey;
use tidegate_model::base::limits;
use tidegate_model::targeting::selector;
use tidegate_plan::member::{health, uid};

use crate::member::Objects;

/// The time before the first read, and between reads. Most unhealthy objects are only rolling out.
const INTERVAL: Duration = Duration::from_secs(2);
const LIST_LIMIT: u32 = 100;

pub struct Diagnosis {
    namespace: String,
    uid: String,
    pod_selector: Option<String>,
    read_at: Instant,
    cause: Option<String>,
}

impl Diagnosis {
    /// `None` for a kind whose own status says all that there is to say.
    pub fn of(key: &ResourceKey, live: &Value) -> Option<Self> {
        let pod_selector = match (key.group(), key.kind.as_str()) {
            ("apps", _) | ("batch", "Job") => {
                let written = serde_json::from_value(live["spec"]["selector"].clone()).ok()?;
                Some(selector::parse(&written).ok()?.to_string())
            }
            ("", "PersistentVolumeClaim") => None,
            _ => return None,
        };
        let namespace = key.namespace.clone();
        Some(Self { namespace, uid: uid(live).into(), pod_selector, read_at: Instant::now(), cause: None })
    }

    /// An account that may not read pods or Events gets no cause.
    pub async fn cause(&mut self, objects: &Objects) -> Option<String> {
        if self.read_at.elapsed() >= INTERVAL {
            let cause = match self.in_pods(objects).await {
                Some(cause) => Some(cause),
                None => self.in_events(objects).await,
            };
            self.cause = cause.map(|cause| limits::cut(&cause, limits::DETAIL_BYTES));
            self.read_at = Instant::now();
        }
        self.cause.clone()
    }

    async fn in_pods(&self, objects: &Objects) -> Option<String> {
        let selected = ListParams::default().labels(self.pod_selector.as_ref()?).limit(LIST_LIMIT);
        let api = Api::<Pod>::namespaced(objects.client.clone(), &self.namespace);
        let mut pods = api.list(&selected).await.ok()?.items;
        pods.retain(|pod| pod.metadata.deletion_timestamp.is_none());
        pods.sort_by_key(|pod| Reverse(pod.metadata.creation_timestamp.clone()));
        pods.iter().find_map(|pod| health::pod_problem(&json!(pod)))
    }

    async fn in_events(&self, objects: &Objects) -> Option<String> {
        let warnings = ListParams::default().fields(&format!("involvedObject.uid={},type=Warning", self.uid));
        let api = Api::<Event>::namespaced(objects.client.clone(), &self.namespace);
        let events = api.list(&warnings.limit(LIST_LIMIT)).await.ok()?.items;
        events.into_iter().max_by_key(|event| event.last_timestamp.clone())?.message
    }
}
