//! Agents that speak the real protocol to the hub, each with its own token and connections, and apply nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, Patch};
use kube::runtime::watcher;
use kube::{Api, Client, ResourceExt};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tidegate_api::{BundleDeployment, labels};
use tidegate_e2e::RUNTIME;
use tidegate_model::receipt::Receipt;
use tidegate_model::stored::DeploymentId;
use tidegate_runtime::hub::heartbeat::Heartbeat;
use tidegate_runtime::kubeconfig::Access;
use tidegate_runtime::{Backoff, Change, Store, connect, write};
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
    stores: Vec<Arc<Store<SlimDeployment>>>,
    _tasks: JoinSet<()>,
}

/// One of them. Its heartbeat and its watch are the real agent's code, with the same back-off.
struct Agent {
    client: Client,
    namespace: String,
    is_fleet: bool,
    objects: usize,
    reports: Arc<AtomicUsize>,
}

impl Agents {
    pub fn start(accesses: &[Access], is_fleet: bool, objects: usize) -> anyhow::Result<Self> {
        let reports = Arc::<AtomicUsize>::default();
        let mut stores = Vec::new();
        let mut tasks = JoinSet::new();
        for access in accesses {
            let config = access.config()?;
            let client = RUNTIME.block_on(async { connect::client(config.clone()) })?;
            if !is_fleet {
                tasks.spawn_on(check_in(client.clone(), config, access.token.clone()), RUNTIME.handle());
            }
            let store = Arc::<Store<_>>::default();
            let agent =
                Agent { client, namespace: access.namespace.clone(), is_fleet, objects, reports: reports.clone() };
            tasks.spawn_on(agent.serve(store.clone()), RUNTIME.handle());
            stores.push(store);
        }
        Ok(Self { reports, stores, _tasks: tasks })
    }

    /// How many revisions they have reported as Ready.
    pub fn reports(&self) -> usize {
        self.reports.load(Ordering::Relaxed)
    }

    /// How many have listed their deployments, and watch them.
    pub fn watching(&self) -> usize {
        self.stores.iter().filter(|store| store.is_current()).count()
    }
}

async fn check_in(client: Client, config: kube::Config, token: String) {
    let annotations = json!({labels::AGENT_VERSION: VERSION, labels::RECEIPT: Receipt::default().annotation(VERSION)});
    let run =
        || Heartbeat::new(client.clone(), &config, "simulated", BEAT).run(|| token.clone(), || annotations.clone());
    // Real agents have not all started in the same second.
    let _ = tokio::time::timeout(BEAT.mul_f64(rand::random_range(0.2..1.)), run()).await;
    run().await;
}

impl Agent {
    async fn serve(self, store: Arc<Store<SlimDeployment>>) {
        let api = Api::<SlimDeployment>::namespaced(self.client.clone(), &self.namespace);
        let (sender, mut promoted) = tokio::sync::mpsc::unbounded_channel();
        let slim = |mut deployment: SlimDeployment| {
            deployment.metadata.labels = None;
            Ok(deployment)
        };
        let follow = store.follow_mapped(api.clone(), watcher::Config::default(), slim, |change| {
            if let Change::Object { before, latest, gone: false } = change
                && latest.spec.id != before.map_or("", |before| &before.spec.id)
            {
                let _ = sender.send(latest.clone());
            }
        });
        let report = async {
            while let Some(deployment) = promoted.recv().await {
                let mut backoff = Backoff::default();
                while self.report(&api, &deployment).await.is_err() {
                    tokio::time::sleep(backoff.next(Duration::from_secs(10))).await;
                }
                self.reports.fetch_add(1, Ordering::Relaxed);
            }
        };
        tokio::join!(follow, report);
    }

    async fn report(&self, api: &Api<SlimDeployment>, deployment: &SlimDeployment) -> anyhow::Result<()> {
        let name = deployment.name_any();
        let id = &deployment.spec.id;
        let from_cache = if self.is_fleet { "" } else { "?resourceVersion=0" };
        let content = format!("/apis/fleet.cattle.io/v1alpha1/contents/{}{from_cache}", DeploymentId::content_in(id));
        self.client.request_text(http::Request::get(content).body(Vec::new())?).await?;
        if self.is_fleet {
            let status = Patch::Merge(json!({"status": fleet_status(&name, id, self.objects)}));
            api.patch_status(&name, &write::patch_params(), &status).await?;
        } else {
            write::replace_status(&self.client, deployment, &status(&name, id, self.objects)).await?;
        }
        Ok(())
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
