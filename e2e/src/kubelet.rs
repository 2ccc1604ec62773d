//! A stand-in for the kubelet. No container runs: it only writes the status that a pod would get.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Namespace, Pod};
use kube::api::{Patch, PatchParams};
use kube::runtime::watcher;
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};
use tidegate_model::Key;
use tidegate_runtime::connect::found;
use tidegate_runtime::{Change, Queue, Store};

/// A pod with this in the name of an image never starts.
const UNPULLABLE: &str = "missing";
/// The pod of a Job with this in the name of an image, or as the label `lab/jobs` of its namespace, fails.
const FAILING: &str = "failing";

pub async fn run(client: Client) {
    let pods = Arc::new(Store::<Pod>::default());
    let queue = Queue::default();
    let wake = |change: Change<Pod>| {
        if let Change::Object { before: None, latest, .. } = change {
            queue.wake(Key::of(latest));
        }
    };
    let start = |key: Key| {
        let pod = pods.get(&key);
        let api = Api::<Pod>::namespaced(client.clone(), &key.namespace);
        let namespaces = Api::<Namespace>::all(client.clone());
        async move {
            if let Some(pod) = pod {
                let namespace = namespaces.get_metadata(&key.namespace).await?;
                let has_outage = namespace.labels().get("lab/jobs").is_some_and(|state| state == FAILING);
                found(
                    api.patch_status(
                        &key.name,
                        &PatchParams::default(),
                        &Patch::Merge(json!({"status": status(&pod, has_outage)})),
                    )
                    .await,
                )?;
            }
            anyhow::Ok(None)
        }
    };
    tokio::join!(
        pods.follow(Api::all(client.clone()), watcher::Config::default(), wake),
        queue.process("pod", 4, Duration::from_secs(2), start)
    );
}

fn status(pod: &Pod, has_outage: bool) -> Value {
    let mut containers = pod.spec.iter().flat_map(|spec| &spec.containers);
    if let Some(container) =
        containers.find(|container| container.image.as_ref().is_some_and(|image| image.contains(UNPULLABLE)))
    {
        let image = container.image.clone().unwrap_or_default();
        let waiting = json!({"reason": "ImagePullBackOff", "message": format!("Back-off pulling image {image:?}")});
        let status = json!({"name": container.name, "image": image, "imageID": "", "ready": false, "restartCount": 0, "state": {"waiting": waiting}});
        return json!({"phase": "Pending", "containerStatuses": [status]});
    }
    if pod.owner_references().iter().any(|owner| owner.kind == "Job") {
        let fails = has_outage || json!(pod.spec).to_string().contains(FAILING);
        return json!({"phase": if fails { "Failed" } else { "Succeeded" }});
    }
    json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": pod.metadata.creation_timestamp}]})
}
