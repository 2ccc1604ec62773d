//! The Bundles that every contender gets, and how it is told that they are Ready.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use kube::Api;
use kube::api::{ApiResource, DynamicObject};
use kube::runtime::watcher;
use serde_json::{Value, json};
use tidegate_api::Bundle;
use tidegate_e2e::{Cluster, RUNTIME};
use tidegate_model::base::names::{DEFAULT_WORKSPACE, sha256_hex};
use tidegate_runtime::{Change, Store, write};

use crate::meter;

pub const BUNDLES: usize = 50;

#[derive(Clone, Copy)]
pub struct Size {
    pub clusters: usize,
    pub is_large: bool,
}

impl Size {
    pub fn of(clusters: usize) -> Self {
        Self { clusters, is_large: false }
    }

    pub fn deployments(self) -> usize {
        self.clusters * BUNDLES
    }

    pub fn objects(self) -> usize {
        if self.is_large { 200 } else { 1 }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{BUNDLES} {} on {} clusters", if self.is_large { "large charts" } else { "bundles" }, self.clusters)
    }
}

pub fn bundle_name(index: usize) -> String {
    format!("bundle-{index:03}")
}

pub fn cluster_name(index: usize) -> String {
    format!("cluster-{index:04}")
}

pub fn config_map(name: &str, value: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  value: '{value}'\n")
}

/// The files of a chart with three small objects. Its ConfigMap has the release's value `value`.
pub fn small_chart(name: &str, value: &str) -> [(&'static str, String); 3] {
    let others = format!(
        "---\napiVersion: v1\nkind: ServiceAccount\nmetadata:\n  name: {name}\n\
         ---\napiVersion: v1\nkind: Service\nmetadata:\n  name: {name}\nspec:\n  ports: [{{port: 80}}]\n"
    );
    [
        ("Chart.yaml", format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n")),
        ("values.yaml", format!("value: '{value}'\n")),
        ("templates/all.yaml", config_map(name, "{{ .Values.value }}") + &others),
    ]
}

/// A Bundle with these files, for every cluster.
pub fn bundle_of(files: impl IntoIterator<Item = (impl Into<String>, String)>) -> Value {
    let files: Vec<Value> =
        files.into_iter().map(|(name, content)| json!({"name": name.into(), "content": content})).collect();
    json!({"spec": {"resources": files, "defaultNamespace": "default", "targets": [{"clusterSelector": {}}]}})
}

pub fn bundle(index: usize, round: usize, is_large: bool) -> Value {
    let name = bundle_name(index);
    let template = |object: usize| {
        let noise: String = (0..30).map(|part| sha256_hex(format!("{name} {round} {object} {part}"))).collect();
        (format!("templates/{object}.yaml"), config_map(&format!("{name}-{object}"), &noise))
    };
    let files = match is_large {
        true => (0..200)
            .map(template)
            .chain([("Chart.yaml".into(), "apiVersion: v2\nname: large\nversion: 1.0.0".into())])
            .collect(),
        false => vec![("a.yaml".into(), config_map(&name, &round.to_string()))],
    };
    bundle_of(files)
}

pub fn put_bundles(hub: &Cluster, count: usize, bundle: impl Fn(usize) -> Value) -> anyhow::Result<()> {
    put_bundles_in(hub, DEFAULT_WORKSPACE, count, bundle)
}

pub fn put_bundles_in(
    hub: &Cluster,
    namespace: &str,
    count: usize,
    bundle: impl Fn(usize) -> Value,
) -> anyhow::Result<()> {
    let api = Api::<Bundle>::namespaced(hub.client.clone(), namespace);
    meter::each(count, async |index| Ok(write::apply(&api, &bundle_name(index), bundle(index)).await.map(drop)?))
        .map(drop)
}

/// A watch on the summaries of one kind.
pub struct Summaries {
    store: Arc<Store<DynamicObject>>,
    largest: Arc<AtomicUsize>,
    task: tokio::task::AbortHandle,
}

impl Summaries {
    pub fn of<K: kube::Resource<DynamicType = ()>>(hub: &Cluster) -> Self {
        let api = Api::all_with(hub.client.clone(), &ApiResource::erase::<K>(&()));
        let store = Arc::<Store<_>>::default();
        let config = watcher::Config::default();
        let largest = Arc::<AtomicUsize>::default();
        let own = store.clone();
        let noted = largest.clone();
        let measure = move |change: Change<DynamicObject>| {
            if let Change::Object { latest, .. } = change {
                noted.fetch_max(latest.data["status"].to_string().len(), Ordering::Relaxed);
            }
        };
        let task = RUNTIME.spawn(async move { own.follow_mapped(api, config, Ok, measure).await }).abort_handle();
        Self { store, largest, task }
    }

    pub fn count(&self, is_so: impl Fn(&DynamicObject) -> bool) -> usize {
        self.store.all().iter().filter(|object| is_so(object)).count()
    }

    /// How many have this many deployments Ready.
    pub fn ready(&self, deployments: usize) -> usize {
        self.count(|object| {
            let status = &object.data["status"];
            status["summary"]["ready"] == deployments
                && status["observedGeneration"].as_i64().is_none_or(|seen| Some(seen) == object.metadata.generation)
        })
    }

    /// How many Clusters have an agent that has checked in.
    pub fn online(&self) -> usize {
        self.count(|cluster| cluster.data["status"]["agent"]["lastSeen"].is_string())
    }

    /// At any time so far.
    pub fn largest_status(&self) -> usize {
        self.largest.load(Ordering::Relaxed)
    }
}

impl Drop for Summaries {
    fn drop(&mut self) {
        self.task.abort();
    }
}
