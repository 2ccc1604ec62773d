//! Agents that speak the real protocol to the hub, each with its own token and connections, and apply nothing.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, Patch};
use kube::core::PartialObjectMeta;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tidegate_api::{BundleDeployment, labels};
use tidegate_e2e::RUNTIME;
use tidegate_model::base::names::AGENT;
use tidegate_model::receipt::Receipt;
use tidegate_model::stored::DeploymentId;
use tidegate_runtime::kubeconfig::Access;
use tidegate_runtime::{connect, write};
use tokio::task::JoinSet;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const BEAT: Duration = Duration::from_secs(60);

/// The little that a simulated agent reads of its deployment.
#[derive(Clone, Debug, Deserialize, Serialize, kube::Resource)]
#[resource(inherit = BundleDeployment)]
pub struct SlimDeployment {
    pub metadata: ObjectMeta,
    spec: Spec,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
struct Spec {
    #[serde(default, rename = "deploymentID")]
    id: String,
}

pub struct Agents {
    reports: Arc<AtomicUsize>,
    _tasks: JoinSet<()>,
}

impl Agents {
    pub fn start(accesses: &[Access], is_fleet: bool, objects: usize) -> anyhow::Result<Self> {
        let reports = Arc::<AtomicUsize>::default();
        let mut tasks = JoinSet::new();
        for access in accesses {
            let client = RUNTIME.block_on(async { connect::client(access.config()?) })?;
            let namespace = access.namespace.clone();
            if !is_fleet {
                tasks.spawn_on(check_in(Api::namespaced(client.clone(), &namespace)), RUNTIME.handle());
            }
            tasks.spawn_on(serve(client, namespace, is_fleet, objects, reports.clone()), RUNTIME.handle());
        }
        Ok(Self { reports, _tasks: tasks })
    }

    /// How many revisions they have reported as Ready.
    pub fn reports(&self) -> usize {
        self.reports.load(Ordering::Relaxed)
    }
}

async fn check_in(leases: Api<PartialObjectMeta<Lease>>) {
    let mut pause = BEAT.mul_f64(rand::random());
    loop {
        let beat = json!({
            "metadata": {"annotations": {labels::AGENT_VERSION: VERSION, labels::RECEIPT: Receipt::default().annotation(VERSION)}},
            "spec": {"holderIdentity": "simulated", "leaseDurationSeconds": BEAT.as_secs() * 3, "renewTime": MicroTime(Timestamp::now())},
        });
        let is_heard = leases.patch(AGENT, &write::patch_params(), &Patch::Merge(beat)).await.is_ok();
        tokio::time::sleep(if is_heard { std::mem::replace(&mut pause, BEAT) } else { BEAT / 10 }).await;
    }
}

async fn serve(client: Client, namespace: String, is_fleet: bool, objects: usize, reports: Arc<AtomicUsize>) {
    let api = Api::<SlimDeployment>::namespaced(client.clone(), &namespace);
    let mut applied = HashMap::new();
    let mut deployments = watcher(api.clone(), watcher::Config::default()).default_backoff().applied_objects().boxed();
    while let Some(deployment) = deployments.next().await {
        let Some(deployment) = deployment.ok().filter(|deployment| !deployment.spec.id.is_empty()) else { continue };
        let name = deployment.name_any();
        let id = &deployment.spec.id;
        if applied.insert(name.clone(), id.clone()).as_ref() == Some(id) {
            continue;
        }
        let attempt = async || {
            let content = format!("/apis/fleet.cattle.io/v1alpha1/contents/{}", DeploymentId::content_in(id));
            client.request_text(http::Request::get(content).body(Vec::new())?).await?;
            match is_fleet {
                true => {
                    let status = Patch::Merge(json!({"status": fleet_status(&name, id, objects)}));
                    anyhow::Ok(api.patch_status(&name, &write::patch_params(), &status).await.map(drop)?)
                }
                false => {
                    Ok(write::replace_status(&client, &deployment, &status(&name, id, objects)).await.map(drop)?)
                }
            }
        };
        while attempt().await.is_err() {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        reports.fetch_add(1, Ordering::Relaxed);
    }
}

fn conditions(types: &[(&str, &str)], times: &[&str]) -> Vec<Value> {
    let now = tidegate_model::status::conditions::time(Timestamp::now());
    let condition = |(type_, status): &(&str, &str)| {
        let mut condition = json!({"type": type_, "status": status});
        times.iter().for_each(|time| condition[time] = now.as_str().into());
        condition
    };
    types.iter().map(condition).collect()
}

fn keys(name: &str, objects: usize) -> impl Iterator<Item = Value> {
    (0..objects).map(move |index| json!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": "default", "name": format!("{name}-{index}")}))
}

/// What Tidegate's agent writes of a deployment that is Ready.
pub fn status(name: &str, id: &str, objects: usize) -> Value {
    let types = [("Ready", "True"), ("Deployed", "True"), ("Monitored", "True"), ("Scheduled", "False")];
    let mut status = json!({
        "appliedDeploymentID": id, "readyDeploymentID": id, "ready": true, "nonModified": true, "syncGeneration": 0,
        "conditions": conditions(&types, &["lastUpdateTime", "lastTransitionTime"]),
        "appliedObjects": Vec::from_iter(keys(name, objects)),
        "resourceCounts": {"desiredReady": objects, "ready": objects},
        "display": {"deployed": "True", "monitored": "True", "state": "Ready"},
    });
    if objects > 1 {
        status["release"] = format!("default/{name}:1").into();
        status["resources"] = keys(name, objects).collect();
    }
    status
}

/// The same of Fleet's, which leaves `display` to its controller.
fn fleet_status(name: &str, id: &str, objects: usize) -> Value {
    let types = ["Installed", "Deployed", "Ready", "Monitored"].map(|type_| (type_, "True"));
    json!({
        "appliedDeploymentID": id, "ready": true, "nonModified": true, "syncGeneration": 0,
        "release": format!("default/{name}:1"),
        "conditions": conditions(&types, &["lastUpdateTime"]),
        "resources": Vec::from_iter(keys(name, objects)),
        "resourceCounts": {"desiredReady": objects, "ready": objects},
    })
}
