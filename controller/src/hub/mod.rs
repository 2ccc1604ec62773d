//! The state that all the reconcilers share: the client, the caches and the work queues.

pub mod address;
mod pace;
mod queues;
pub mod state;
mod stopwatch;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use address::Address;
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::jiff::Timestamp;
use kube::{Api, Client, Resource, ResourceExt};
use pace::Pace;
use parking_lot::Mutex;
pub use queues::{Queues, Request};
use state::ControllerState;
use stopwatch::Stopwatch;
use tidegate_api::{Bundle, labels};
use tidegate_model::Key;
use tidegate_model::relations::is_deleted;
use tidegate_model::source::SourceObject;
use tidegate_runtime::probes::Probes;
use tidegate_runtime::{Caches, Queue};

/// How long a summary waits for more changes, so that a burst costs one write.
pub const COALESCE: Duration = Duration::from_millis(200);

/// How long a Bundle waits for more of its agents to report.
const REPORT_DELAY: Duration = Duration::from_millis(50);

/// Timers do not follow a clock that is set, so they are never trusted for longer.
pub const LONGEST_SLEEP: Duration = Duration::from_secs(600);

static CRD_NAMES: LazyLock<Vec<String>> =
    LazyLock::new(|| tidegate_api::crds().iter().map(ResourceExt::name_any).collect());

pub struct Hub {
    pub client: Client,
    pub content_key: Vec<u8>,
    /// Empty for the controller that reconciles the objects with no shard label.
    pub shard: String,
    pub address: Address,
    pub agent_image: String,
    pub decryption: tidegate_keys::Settings,
    /// Whether the API server shortens the tokens that it issues.
    pub cuts_tokens: tokio::sync::OnceCell<bool>,
    pub probes: Arc<Probes>,
    pub pace: Pace,
    pub stopwatch: Stopwatch,
    pub caches: Caches,
    pub queues: Queues,
    pub state: ControllerState,
    /// Since when the hub has been watched without a break. No deadline and no missed heartbeat counts from earlier.
    pub watching_since: Mutex<Timestamp>,
}

impl Hub {
    /// Whether this process writes for an object.
    pub fn owns(&self, object: &impl Resource) -> bool {
        self.is_own_shard(object.labels().get(labels::SHARD))
    }

    pub fn is_own_shard(&self, label: Option<&String>) -> bool {
        label.map_or("", String::as_str) == self.shard
    }

    /// The GitRepo or the HelmOp with this key, if this process writes for it.
    pub fn own_source(&self, key: &Key) -> Option<SourceObject> {
        self.caches.source(key).filter(|source| self.is_own_shard(source.label(labels::SHARD)))
    }

    /// Whether every cache has listed and is being watched. Until then, "not seen yet" would read as "deleted".
    pub fn is_current(&self) -> bool {
        self.caches.deployments.is_current() && self.is_current_but_for_deployments()
    }

    pub fn is_current_but_for_deployments(&self) -> bool {
        let caches = &self.caches;
        caches.gitrepos.is_current()
            && caches.helmops.is_current()
            && caches.bundles.is_current()
            && caches.contents.is_current()
            && caches.secrets.is_current()
            && caches.config_maps.is_current()
            && caches.clusters.is_current()
            && caches.groups.is_current()
            && caches.mappings.is_current()
            && caches.namespaces.is_current()
            && caches.leases.is_current()
            && caches.schedules.is_current()
            && caches.tokens.is_current()
            && caches.registrations.is_current()
            && caches.restrictions.is_current()
            && caches.policies.is_current()
            && caches.revisions.is_current()
            && caches.assignments.is_current()
            && caches.promotions.is_current()
            && caches.notifiers.is_current()
            && caches.trails.is_current()
    }

    pub async fn until_current(&self) {
        while !self.is_current() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// Queues an object again, for which this shard must first watch the deployments of another namespace.
    pub fn await_watch(&self, queue: &Queue<Key>, object: Key) {
        self.state.scope_changed.notify_one();
        queue.wake_after(object, COALESCE);
    }

    /// Waits until each Bundle is in the status index, so that a restart does not report emptier clusters for a moment.
    pub async fn until_indexed(&self) {
        let bundles: Vec<Key> = self.caches.bundles.all().iter().map(|bundle| Key::of(&**bundle)).collect();
        for key in bundles {
            while self.caches.bundles.get(&key).is_some_and(|bundle| !is_deleted(&*bundle))
                && self.caches.reports.get(&key).is_none()
            {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        }
    }

    /// Whether objects in `namespace` are going because the namespace or a CRD is. That looks like a deletion of
    /// each of them, but is no request to remove workloads. Read live, since a cache may be behind.
    pub async fn is_being_dismantled(&self, namespace: &str) -> kube::Result<bool> {
        let found = Api::<Namespace>::all(self.client.clone()).get_metadata_opt(namespace).await?;
        Ok(found.is_none_or(|found| is_deleted(&found)) || !crds_are_installed(&self.client).await?)
    }

    /// Whether the files and values that a Bundle refers to are still there.
    pub fn has_parts_of(&self, bundle: &Bundle) -> bool {
        let files = &bundle.spec.contents_id;
        let values = &bundle.spec.values_hash;
        (files.is_empty() || self.caches.contents.get(&Key::new("", files)).is_some())
            && (values.is_empty() || self.has_values(&bundle.namespace().unwrap_or_default(), values))
    }

    pub fn has_values(&self, namespace: &str, hash: &str) -> bool {
        self.caches.secrets.get(&Key::new(namespace, &tidegate_model::stored::values::secret_name(hash))).is_some()
    }

    /// A deployment's name that has become free on a cluster may be wanted by a Bundle of the same name in any namespace.
    pub fn wake_bundles_named(&self, name: &str) {
        self.caches.bundles.named(name).iter().for_each(|bundle| self.queues.bundles.wake(Key::of(&**bundle)));
    }

    /// Takes in the answer to a write of a Bundle's status. If that shows a change to the Bundle, it must come by the
    /// watch, in sequence with the changes to the other Bundles of its source.
    pub async fn remember_status(&self, before: &Bundle, stored: Option<Bundle>) {
        match stored {
            Some(stored) if stored.annotations() == before.annotations() => self.caches.bundles.remember(stored),
            Some(stored) => self.caches.bundles.until_seen(&stored).await,
            None => {}
        }
    }

    /// Wakes a Bundle after a delay. Under load that grows with its clusters, as the cost of a reconcile does.
    pub fn wake_bundle_soon(&self, bundle: Key) {
        let clusters = || self.caches.reports.get(&bundle).map_or(0, |report| report.clusters.len());
        let wait = self.pace.wait(REPORT_DELAY, || Duration::from_millis(5 * clusters() as u64));
        self.queues.bundles.wake_after(bundle, wait);
    }

    /// Wakes every Bundle that has a `dependsOn`.
    pub fn wake_dependants(&self) {
        for dependant in self.caches.bundles.all().iter().filter(|other| !other.spec.depends_on.is_empty()) {
            self.wake_bundle_soon(Key::of(&**dependant));
        }
    }

    /// How long a summary of many Bundles waits for more changes.
    pub fn summary_wait(&self) -> Duration {
        self.pace.wait(COALESCE, || Duration::from_micros(200 * self.caches.deployments.count() as u64))
    }

    pub fn wake_notifiers(&self, namespace: &str) {
        for notifier in self.caches.notifiers.in_namespace(namespace) {
            self.queues.notifiers.wake_after(Key::of(&*notifier), self.summary_wait());
        }
    }

    pub fn wake_awaiting_siblings(&self, namespace: &str) {
        for key in self.state.awaiting_siblings.lock().iter().filter(|key| key.namespace == namespace) {
            self.queues.bundles.wake_after(key.clone(), COALESCE / 4);
        }
    }

    /// Queues the status of a Cluster, and those of the groups that it may be in.
    pub fn wake_cluster_status(&self, cluster: &Key) {
        self.queues.cluster_status.wake_after(cluster.clone(), COALESCE);
        for group in self.caches.groups.in_namespace(&cluster.namespace) {
            self.queues.group_status.wake_after(Key::of(&*group), self.summary_wait());
        }
    }
}

/// The time from now until an instant, or none if that has passed.
pub fn time_until(instant: Timestamp) -> Duration {
    Timestamp::now().duration_until(instant).try_into().unwrap_or_default()
}

/// Whether every CRD exists and none is being deleted, by a live read.
pub async fn crds_are_installed(client: &Client) -> kube::Result<bool> {
    let api = Api::<CustomResourceDefinition>::all(client.clone());
    for name in CRD_NAMES.iter() {
        let crd = api.get_metadata_opt(name).await?;
        if crd.is_none_or(|crd| crd.metadata.deletion_timestamp.is_some()) {
            return Ok(false);
        }
    }
    Ok(true)
}
