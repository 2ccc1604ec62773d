//! Watches the hub, and maps each change to the work that it wakes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::core::PartialObjectMeta;
use kube::runtime::watcher::Config;
use kube::{Api, Resource, ResourceExt};
use tidegate_api::{
    Assignment, Bundle, BundleDeployment, Cluster, ClusterGroup, Schedule, SourceRevision, State, labels,
};
use tidegate_model::base::limits::BUNDLE_PAGE;
use tidegate_model::base::names::LASTING_TOKEN;
use tidegate_model::features::Features;
use tidegate_model::receipt::Receipt;
use tidegate_model::relations::{cluster_of, is_deleted, repo_of};
use tidegate_model::source::Source;
use tidegate_model::variant::may_copy;
use tidegate_model::{Diagnostic, Key, stages, status};
use tidegate_plan::bundle::Deployment;
use tidegate_runtime::{Change, MaybeParsed, Queue, intern};

use crate::cluster::{install, token};
use crate::hub::{COALESCE, Hub};
use crate::promotion::requests;
use crate::source::{finalizer_of, rename};
use crate::{audit, scope};

pub async fn follow(hub: &Hub) {
    let caches = &hub.caches;
    let client = || hub.client.clone();
    let all = Config::default;
    let managed = all().labels(&format!("{}=true", labels::MANAGED));
    tokio::join!(
        caches.gitrepos.follow(Api::all(client()), all(), |change| {
            steered(hub, &change, |repo| repo.spec.paused);
            source(hub, change, Source::GitRepo);
        }),
        caches.helmops.follow(Api::all(client()), all(), |change| {
            steered(hub, &change, |helmop| helmop.spec.bundle.paused);
            source(hub, change, Source::HelmOp);
        }),
        caches.bundles.follow(Api::all(client()), all().page_size(BUNDLE_PAGE), |change| bundle(hub, change)),
        scope::follow(hub, async |config| {
            caches
                .deployments
                .follow_mapped(Api::all(client()), config, without_times, |change| deployment(hub, change))
                .await;
        }),
        caches.clusters.follow(Api::all(client()), all(), |change| cluster(hub, change)),
        caches.groups.follow(Api::all(client()), all(), |change| group(hub, change)),
        caches.schedules.follow(Api::all(client()), all(), |change| schedule(hub, change)),
        caches.restrictions.follow(Api::all(client()), all(), |change| rules(hub, change)),
        caches.policies.follow(Api::all(client()), all(), |change| rules(hub, change)),
        caches.tokens.follow(Api::all(client()), all(), |change| wake(&hub.queues.tokens, change)),
        caches.registrations.follow(Api::all(client()), all(), |change| wake(&hub.queues.registrations, change)),
        caches.revisions.follow(Api::all(client()), all().page_size(BUNDLE_PAGE), |change| revision(hub, change)),
        caches.assignments.follow(Api::all(client()), all(), |change| assignment(hub, change)),
        caches.promotions.follow_mapped(Api::all(client()), all(), requests::with_time, |change| {
            let Change::Object { latest, .. } = change else { return };
            stages::of_promotion(&Key::of(latest)).into_iter().for_each(|(repo, _)| hub.queues.promotions.wake(repo));
        }),
        caches.notifiers.follow(Api::all(client()), all(), |change| {
            // The answer to a write of its status may already have shown an edit, so any change counts.
            wake(&hub.queues.notifiers, change);
        }),
        caches.trails.follow(Api::all(client()), all(), |change| {
            let Change::Object { latest, .. } = change else { return };
            hub.wake_notifiers(&latest.namespace().unwrap_or_default());
        }),
        caches.mappings.follow(Api::all(client()), all(), |_| retarget(hub)),
        caches.contents.follow_mapped(Api::all(client()), all(), Ok, |change| {
            if matches!(change, Change::Object { gone: true, .. }) {
                wake_bundles(hub);
            }
        }),
        caches.secrets.follow_mapped(Api::all(client()), all(), without_annotations, |change| secret(hub, change)),
        caches
            .config_maps
            .follow_mapped(Api::all(client()), all(), without_annotations, |change| bundle_input(hub, change)),
        caches.namespaces.follow_mapped(Api::all(client()), all(), Ok, |change| {
            let Change::Object { latest, .. } = change else { return };
            token::of_namespace(latest).into_iter().for_each(|token| hub.queues.tokens.wake(token));
            match cluster_of(latest) {
                Some(cluster) => hub.queues.clusters.wake(cluster),
                None if caches.mappings.all().is_empty() => {}
                None => retarget(hub),
            }
        }),
        caches.leases.follow_mapped(Api::all(client()), managed, by_hub_clock, |change| lease(hub, change)),
    );
}

/// For the kinds that people steer, and that Notifiers tell of.
fn steered<K: audit::Steered>(hub: &Hub, change: &Change<K>, is_paused: fn(&K) -> bool) {
    audit::notice(hub, change, is_paused);
    if let Change::Object { latest, .. } = change {
        hub.wake_notifiers(&latest.namespace().unwrap_or_default());
    }
}

fn lease(hub: &Hub, change: Change<Lease>) {
    let Change::Object { before, latest, gone } = change else { return restart_clocks(hub) };
    let features = |lease: Option<&Lease>| Features::declared(lease.map_or(&BTreeMap::new(), Lease::annotations));
    if features(before) != features(if gone { None } else { Some(latest) }) {
        wake_bundles(hub);
    }
    // The agent may write its Lease's annotations, but not those of its namespace.
    let Some(cluster) = cluster_owning(hub, &latest.namespace().unwrap_or_default()) else { return };
    if gone {
        hub.state.provisions.write().entry(cluster.clone()).and_modify(|provision| provision.is_damaged = true);
        hub.queues.clusters.wake_after(cluster.clone(), COALESCE);
    }
    // From an agent that gives no receipts, any heartbeat may be the first of a new registration.
    let receipt = |lease: &Lease| Receipt::declared(lease.annotations());
    if receipt(latest).is_none() || before.and_then(receipt) != receipt(latest) {
        hub.queues.credentials.wake(cluster.clone());
    }
    hub.queues.cluster_status.wake(cluster);
}

/// The Cluster whose hub namespace this is.
fn cluster_owning(hub: &Hub, namespace: &str) -> Option<Key> {
    cluster_of(&*hub.caches.namespaces.get(&Key::new("", namespace))?)
}

/// A member's clock may be wrong, so a heartbeat counts from when the hub stored it.
fn by_hub_clock(object: MaybeParsed<Lease>) -> Result<Lease, Diagnostic> {
    let mut lease = object.parsed()?;
    let stored = lease.managed_fields().iter().filter_map(|entry| entry.time.as_ref()).map(|time| time.0).max();
    if let (Some(renewed), Some(stored)) = (lease.spec.as_mut().and_then(|spec| spec.renew_time.as_mut()), stored) {
        *renewed = MicroTime(stored);
    }
    Ok(lease)
}

fn without_times(object: MaybeParsed<BundleDeployment>) -> Result<Deployment, Diagnostic> {
    object.parsed().map(intern::deployment_without_times)
}

/// Annotations can embed a whole Secret, and none is needed.
fn without_annotations<K>(mut object: PartialObjectMeta<K>) -> Result<PartialObjectMeta<K>, Diagnostic> {
    object.metadata.annotations = None;
    Ok(object)
}

fn wake<K: Resource, Q>(queue: &Queue<Q>, change: Change<K>)
where
    Q: From<Key> + Clone + Ord + std::fmt::Display + Send + 'static,
{
    if let Change::Object { latest, .. } = change {
        queue.wake(Key::of(latest).into());
    }
}

fn rules<K: Resource>(hub: &Hub, change: Change<K>) {
    let Change::Object { latest, .. } = change else { return };
    let repos = hub.caches.sources_in(&latest.namespace().unwrap_or_default());
    repos.iter().for_each(|repo| hub.queues.sources.wake(repo.key()));
    wake_bundles(hub);
}

/// A Secret may also be a token's, a Notifier's, a member's kubeconfig, or an agent's lasting token.
fn secret<K: Resource>(hub: &Hub, change: Change<K>) {
    if let Change::Object { latest, gone, .. } = change
        && !latest.labels().contains_key(labels::VALUES)
    {
        let key = Key::of(latest);
        hub.wake_notifiers(&key.namespace);
        if gone && hub.caches.tokens.get(&key).is_some() {
            hub.queues.tokens.wake(key.clone());
        }
        if gone
            && key.name.starts_with(LASTING_TOKEN)
            && let Some(cluster) = cluster_owning(hub, &key.namespace)
        {
            hub.queues.credentials.wake_after(cluster, COALESCE);
        }
        let installs = hub.state.installs.read();
        let uses_it = |cluster: &&Key| {
            hub.caches.clusters.get(cluster).and_then(|found| install::secret_of(&found)).as_ref() == Some(&key)
        };
        installs.keys().filter(uses_it).for_each(|cluster| hub.queues.installs.wake(cluster.clone()));
    }
    bundle_input(hub, change);
}

/// A Secret or ConfigMap may be one that a Bundle copies, or hold its values.
fn bundle_input<K: Resource>(hub: &Hub, change: Change<K>) {
    let Change::Object { latest, gone, .. } = change else { return };
    if gone && latest.labels().contains_key(labels::VALUES) {
        return wake_bundles(hub);
    }
    for bundle in hub.caches.bundles.in_namespace(&latest.namespace().unwrap_or_default()) {
        let options =
            std::iter::once(&bundle.spec.options).chain(bundle.spec.targets.iter().map(|target| &target.options));
        if options.flat_map(|options| &options.downstream_resources).any(|copied| may_copy(copied, &latest.name_any()))
        {
            hub.wake_bundle_soon(Key::of(&*bundle));
        }
    }
}

/// Whether more than the status changed.
fn is_edit<K: Resource>(change: &Change<K>) -> bool {
    is_users_edit(change)
        || matches!(change, Change::Object { before: Some(before), latest, .. } if before.finalizers() != latest.finalizers())
}

/// Whether more than the status and the finalizers changed.
fn is_users_edit<K: Resource>(change: &Change<K>) -> bool {
    let Change::Object { before, latest, gone } = change else { return false };
    let is_same = |before: &K| {
        before.uid() == latest.uid()
            && before.meta().generation == latest.meta().generation
            && before.labels() == latest.labels()
            && before.annotations() == latest.annotations()
            && is_deleted(before) == is_deleted(*latest)
    };
    *gone || !before.is_some_and(is_same)
}

fn source<K: Resource>(hub: &Hub, change: Change<K>, kind: fn(Key) -> Source) {
    let Change::Object { latest, .. } = change else {
        let readings = hub.state.readings.read();
        let failed =
            readings.iter().filter(|(_, reading)| reading.fetch_error.is_some() || reading.sync_error.is_some());
        return failed.for_each(|(repo, _)| hub.queues.sources.wake(repo.clone()));
    };
    let source = kind(Key::of(latest));
    let Some(key) = source.repo() else { return };
    hub.queues.source_status.wake_after(key.clone(), if is_edit(&change) { COALESCE } else { hub.summary_wait() });
    if is_edit(&change) {
        wake_bundles_of(hub, &key);
        wake_promotions(hub, &key);
        if matches!(change, Change::Object { gone: true, .. }) {
            rename::followers(hub, &key).into_iter().for_each(|follower| hub.queues.sources.wake(follower));
        }
        // The poll that puts our finalizer on needs no second one.
        if is_users_edit(&change) || !latest.finalizers().iter().any(|name| name == finalizer_of(&source)) {
            hub.queues.sources.wake(key);
        }
    }
}

fn revision(hub: &Hub, change: Change<SourceRevision>) {
    let Change::Object { latest, gone, .. } = change else { return };
    let repo = Key::new(&latest.namespace().unwrap_or_default(), &latest.spec.git_repo);
    wake_promotions(hub, &repo);
    hub.queues.source_status.wake_after(repo.clone(), COALESCE);
    let is_assigned = |assignment: Arc<Assignment>| {
        let of_stages = assignment.spec.stages.iter().flat_map(|stage| &stage.assigned);
        let of_pins = assignment.spec.pins.iter().map(|pin| &pin.assigned);
        of_stages.chain(of_pins).any(|assigned| assigned.revision == latest.name_any())
    };
    if hub.caches.assignments.get(&repo).is_some_and(is_assigned) {
        wake_bundles_of(hub, &repo);
    }
    // After a restore of the hub, a commit that leaves a Bundle alone can still end the wait for an approval.
    for bundle in hub.caches.bundles_of(&repo) {
        if bundle.status.as_ref().is_some_and(|status| status.held_removals.count > 0) {
            hub.queues.bundles.wake(Key::of(&*bundle));
        }
    }
    if gone && hub.caches.revisions_of(&repo).head().is_none_or(|head| head.spec.read_at < latest.spec.read_at) {
        hub.queues.sources.wake(repo);
    }
}

fn assignment(hub: &Hub, change: Change<Assignment>) {
    let Change::Object { latest, .. } = change else { return };
    let repo = Key::of(latest);
    if !latest.spec.requests.is_empty() {
        audit::wake(hub, &repo.namespace);
    }
    hub.wake_notifiers(&repo.namespace);
    wake_bundles_of(hub, &repo);
    hub.queues.source_status.wake_after(repo.clone(), COALESCE);
    wake_promotions(hub, &repo);
}

fn wake_promotions(hub: &Hub, repo: &Key) {
    rename::followers(hub, repo).into_iter().chain([repo.clone()]).for_each(|key| hub.queues.promotions.wake(key));
}

fn wake_bundles_of(hub: &Hub, repo: &Key) {
    hub.caches.bundles_of(repo).iter().for_each(|bundle| hub.queues.bundles.wake(Key::of(&**bundle)));
}

fn bundle(hub: &Hub, change: Change<Bundle>) {
    // A source sets `spec.paused` on its own Bundles, which is no action of a person.
    steered(hub, &change, |bundle| bundle.spec.paused && Source::of_bundle(bundle).is_none());
    let Change::Object { latest, gone, .. } = change else { return };
    if is_edit(&change) {
        hub.queues.bundles.wake(Key::of(latest));
        hub.wake_dependants();
    } else {
        hub.wake_bundle_soon(Key::of(latest))
    }
    hub.wake_awaiting_siblings(&latest.namespace().unwrap_or_default());
    if let Some(repo) = repo_of(latest).filter(|_| gone) {
        hub.queues.source_status.wake_after(repo.clone(), COALESCE);
        hub.queues.promotions.wake(repo.clone());
        hub.queues.sources.wake(repo);
    }
}

/// While a watch was broken, heartbeats and reports could not arrive. That must not be held against any cluster.
fn restart_clocks(hub: &Hub) {
    *hub.watching_since.lock() = Timestamp::now();
}

fn schedule(hub: &Hub, change: Change<Schedule>) {
    let Change::Object { latest, .. } = change else { return };
    if is_edit(&change) {
        let clusters = hub.caches.clusters.in_namespace(&latest.namespace().unwrap_or_default());
        clusters.iter().for_each(|cluster| hub.queues.cluster_status.wake_after(Key::of(&**cluster), COALESCE));
        retarget(hub);
    }
}

/// The longest that a failure waits for its Bundle's reconcile, however busy the hub is.
const FAILURE_DELAY: Duration = Duration::from_secs(1);

fn deployment(hub: &Hub, change: Change<Deployment>) {
    let Change::Object { latest, gone, .. } = change else { return restart_clocks(hub) };
    // The first list is no sign of load.
    if hub.caches.deployments.is_current() {
        hub.pace.note_change();
    }
    latest.bundle().into_iter().for_each(|bundle| hub.wake_bundle_soon(bundle));
    if latest.status.iter().any(|status| status::state(&latest.spec, status) == State::ErrApplied) {
        latest.bundle().into_iter().for_each(|bundle| hub.queues.bundles.wake_after(bundle, FAILURE_DELAY));
    }
    if gone || latest.bundle().is_none_or(|bundle| hub.caches.bundles.get(&bundle).is_none()) {
        latest.cluster().into_iter().for_each(|cluster| hub.queues.cluster_status.wake_after(cluster, COALESCE));
    }
    if gone {
        hub.wake_bundles_named(&latest.name_any());
    }
}

fn cluster(hub: &Hub, change: Change<Cluster>) {
    steered(hub, &change, |cluster| cluster.spec.paused);
    let Change::Object { before, latest, .. } = change else { return };
    let namespace = |cluster: &Cluster| cluster.status.as_ref().map(|status| status.namespace.clone());
    let is_offline = |cluster: &Cluster| cluster.status.as_ref().map(|status| status.agent.offline);
    hub.wake_cluster_status(&Key::of(latest));
    if is_edit(&change) || before.map(namespace) != Some(namespace(latest)) {
        hub.queues.clusters.wake(Key::of(latest));
        retarget(hub);
    } else if before.map(is_offline) != Some(is_offline(latest)) {
        wake_bundles(hub);
    }
}

fn group(hub: &Hub, change: Change<ClusterGroup>) {
    let Change::Object { latest, .. } = change else { return };
    hub.queues.group_status.wake_after(Key::of(latest), hub.summary_wait());
    if is_edit(&change) {
        retarget(hub);
    }
}

/// Makes every Bundle and Schedule match its targets again.
fn retarget(hub: &Hub) {
    hub.caches.fleet_epoch.fetch_add(1, Ordering::SeqCst);
    for schedule in hub.caches.schedules.all() {
        hub.queues.schedule_status.wake_after(Key::of(&*schedule), COALESCE);
    }
    wake_bundles(hub);
}

/// The status index also has the Bundles that are gone, and whose deployments are still to be removed.
fn wake_bundles(hub: &Hub) {
    let existing = hub.caches.bundles.all().into_iter().map(|bundle| Key::of(&*bundle));
    for key in existing.chain(hub.caches.reports.all().into_keys()) {
        hub.wake_bundle_soon(key);
    }
}
