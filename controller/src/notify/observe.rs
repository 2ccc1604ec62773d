//! Reads what one Notifier selects out of the caches.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kube::ResourceExt;
use kube::core::{Selector, SelectorExt};
use tidegate_api::{Bundle, Cluster, State};
use tidegate_fetch::notify::Receiver;
use tidegate_model::Key;
use tidegate_model::audit::TRAIL_NAME;
use tidegate_model::base::names;
use tidegate_model::relations::{is_deleted, repo_of};
use tidegate_model::source::SourceObject;
use tidegate_plan::notify::{BundleView, ClusterView, Snapshot, SourceView};

use crate::hub::Hub;

/// `git_host` is the receiver, if it takes commit statuses.
pub fn snapshot(hub: &Hub, namespace: &str, selector: &Selector, git_host: Option<&Receiver>) -> Snapshot {
    let caches = &hub.caches;
    let mut by_source = BTreeMap::<Option<Key>, Vec<Arc<Bundle>>>::new();
    let (deleted, living): (Vec<_>, Vec<_>) =
        caches.bundles.in_namespace(namespace).into_iter().partition(|bundle| is_deleted(&**bundle));
    let is_removing = |bundle: &&Arc<Bundle>| {
        let report = caches.reports.get(&Key::of(&***bundle));
        report.is_some_and(|report| report.clusters.values().any(|cluster| !cluster.offline))
    };
    let removing: Vec<Key> = deleted.iter().filter(is_removing).filter_map(|bundle| repo_of(bundle)).collect();
    for bundle in living {
        by_source.entry(repo_of(&bundle)).or_default().push(bundle);
    }
    let mut objects = caches.sources_in(namespace);
    objects.retain(|it| !it.is_deleted() && selector.matches(it.meta().labels.as_ref().unwrap_or(&BTreeMap::new())));
    let urls: Vec<&str> = objects.iter().map(|it| it.gitrepo().map_or("oci://", |repo| &repo.spec.repo)).collect();
    let mut repositories = git_host.map(|host| host.repositories(&urls)).unwrap_or_default().into_iter();

    let mut sources = Vec::new();
    for object in &objects {
        let key = object.key();
        sources.push(SourceView {
            object: Some(object.clone()),
            server: server_of(object),
            repository: repositories.next().flatten(),
            assignment: caches.assignments.get(&key).unwrap_or_default(),
            revisions: caches.revisions_of(&key),
            bundles: by_source.remove(&Some(key.clone())).into_iter().flatten().map(|it| bundle(hub, it)).collect(),
            is_removing: removing.contains(&key),
            key,
        });
    }
    for lone in by_source.remove(&None).into_iter().flatten().filter(|it| selector.matches(it.labels())) {
        sources.push(SourceView { key: Key::of(&*lone), bundles: vec![bundle(hub, lone)], ..SourceView::default() });
    }
    let clusters = caches.clusters.in_namespace(namespace);
    let clusters = clusters.iter().filter(|it| !is_deleted(&***it) && selector.matches(it.labels()));
    Snapshot {
        sources,
        clusters: clusters.filter_map(|it| cluster(hub, it)).collect(),
        trail: caches.trails.get(&Key::new(namespace, TRAIL_NAME)).unwrap_or_default(),
    }
}

fn server_of(source: &SourceObject) -> String {
    let url = match source {
        SourceObject::GitRepo(repo) => repo.spec.repo.clone(),
        SourceObject::HelmOp(helmop) => {
            let helm = &helmop.spec.bundle.options.helm;
            if helm.repo.is_empty() { helm.chart.clone() } else { helm.repo.clone() }
        }
    };
    tidegate_fetch::git::Address::parse(&url.replace("oci://", "https://")).map(|it| it.host).unwrap_or_default()
}

fn bundle(hub: &Hub, bundle: Arc<Bundle>) -> BundleView {
    let report = hub.caches.reports.get(&Key::of(&*bundle)).unwrap_or_default();
    let is_unready = |state| matches!(state, State::NotReady | State::WaitApplied | State::ErrApplied);
    let unready = report.clusters.iter().filter(|(_, report)| is_unready(report.state) || report.counted_as_failed);
    let with_deployment = |cluster: &Key| {
        let key = Key::new(&names::cluster_namespace(&cluster.namespace, &cluster.name), &bundle.name_any());
        Some((cluster.clone(), hub.caches.deployments.get(&key)?))
    };
    BundleView { unready: unready.filter_map(|(cluster, _)| with_deployment(cluster)).collect(), bundle, report }
}

/// One that has never checked in has not gone offline.
fn cluster(hub: &Hub, cluster: &Cluster) -> Option<ClusterView> {
    let status = cluster.status.as_ref()?;
    let last_seen = status.agent.last_seen.parse().ok()?;
    let lease = hub.caches.leases.get(&Key::new(&status.namespace, names::AGENT)).and_then(|it| it.spec.clone());
    let lease = lease.unwrap_or_default();
    Some(ClusterView {
        name: cluster.name_any(),
        is_offline: status.agent.offline,
        last_heartbeat: lease.renew_time.map_or(last_seen, |time| time.0),
        // A lease lasts for three heartbeats.
        interval: Duration::from_secs(lease.lease_duration_seconds.unwrap_or_default().max(0) as u64) / 3,
    })
}
