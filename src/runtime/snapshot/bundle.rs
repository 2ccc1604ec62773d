//! Takes the snapshot of one Bundle. The caches change meanwhile, so the sequence of the reads matters.

use std::collections::BTreeSet;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{Bundle, Cluster, GitRepo};
use tidegate_model::Key;
use tidegate_model::base::names;
use tidegate_model::features::Features;
use tidegate_model::relations::{bundle_of, cluster_of, is_deleted, repo_of};
use tidegate_model::source::{Source, is_retired};
use tidegate_model::status::awaits_receivers;
use tidegate_model::targeting::Targeting;
use tidegate_model::variant::ClusterTemplates;
use tidegate_plan::bundle::{
    BundleReport, BundleSnapshot, ClusterState, Dependencies, Deployment, Intent, Resolved, Siblings, StoredRemovals,
    Version,
};

use super::targets::{reachable_namespaces, template_context};
use super::windows::{WindowParser, openings};
use crate::caches::Caches;

/// The intent of a Bundle that is not being deleted.
pub fn deploy_intent(caches: &Caches, bundle: &Bundle) -> Intent {
    Intent::deploy(bundle, gitrepo_of(caches, bundle).as_deref())
}

fn gitrepo_of(caches: &Caches, bundle: &Bundle) -> Option<Arc<GitRepo>> {
    caches.gitrepos.get(&repo_of(bundle)?)
}

/// Completes `snapshot`, whose key, Bundle, intent and render are set, with all that the caches have on it.
pub fn take(caches: &Caches, mut snapshot: BundleSnapshot, now: Timestamp) -> BundleSnapshot {
    let key = &snapshot.key;
    let bundle = snapshot.bundle.as_deref();
    // Once a Bundle is gone, only its deployments name its source.
    let source = match bundle {
        Some(bundle) => Source::of_bundle(bundle),
        None => caches.deployments_of(key).pop().and_then(|deployment| Source::of_deployment(&*deployment)),
    };
    let mut clusters = targeted(caches, key, &snapshot.resolved, now);
    clusters.extend(untargeted(caches, &snapshot, now));
    for cluster in &mut clusters {
        cluster.last_staged_at = last_staged_at(caches, cluster);
    }
    // A removal is recorded before its deployment is written, so the records are read after the deployments.
    if snapshot.intent.is_deploy() && clusters.iter().any(ClusterState::is_leaving) {
        read_removals(caches, &mut clusters, snapshot.resolved.strategy.removal_limit);
        let namespaces = caches.namespaces.all().into_iter();
        let recorded = namespaces.filter(|namespace| StoredRemovals::of(&namespace.metadata).may_include(key, now));
        snapshot.recently_removed_from = recorded.map(|namespace| namespace.name_any()).collect();
    }
    snapshot.clusters = clusters;
    // The siblings are read after the deployments, so that they include every change that is staged in those.
    if source.is_some() {
        let mut siblings = caches.bundles.in_namespace(&key.namespace);
        siblings.retain(|sibling| Source::of_bundle(&**sibling) == source);
        snapshot.siblings = Siblings::new(&key.name, &with_reports(caches, siblings));
    }
    snapshot.siblings.is_publishing |= caches.bundles.get(key).as_deref().map(Version::of) != bundle.map(Version::of);
    if let Some(bundle) = bundle.filter(|bundle| !bundle.spec.depends_on.is_empty()) {
        snapshot.dependencies = Dependencies::new(bundle, &with_reports(caches, caches.bundles.all()));
    }
    snapshot.repo = bundle.and_then(|bundle| gitrepo_of(caches, bundle));
    snapshot
}

/// Those of `bundles` that are not being deleted, each with its latest report.
fn with_reports(caches: &Caches, bundles: Vec<Arc<Bundle>>) -> Vec<(Arc<Bundle>, Option<Arc<BundleReport>>)> {
    let living = bundles.into_iter().filter(|bundle| !is_deleted(&**bundle));
    living.map(|bundle| (bundle.clone(), caches.reports.get(&Key::of(&*bundle)))).collect()
}

/// A Cluster that is being deleted is left out, because deleting a Cluster removes nothing from its member.
fn living_cluster(caches: &Caches, key: &Key) -> Option<Arc<Cluster>> {
    caches.clusters.get(key).filter(|cluster| !is_deleted(&**cluster))
}

fn cluster_state(caches: &Caches, cluster: &Cluster, namespace: &str, bundle: &Key) -> ClusterState {
    let offline_since = match &cluster.status {
        Some(status) if !status.agent.offline => None,
        Some(status) => Some(status.agent.last_seen.parse().unwrap_or_default()),
        None => Some(Timestamp::UNIX_EPOCH),
    };
    let lease = caches.leases.get(&Key::new(namespace, names::AGENT)).unwrap_or_default();
    ClusterState {
        key: Key::of(cluster),
        namespace: namespace.into(),
        is_provisioned: cluster.status.as_ref().is_some_and(|status| status.namespace == namespace),
        paused: cluster.spec.paused,
        offline_since,
        heard_at: lease.spec.as_ref().and_then(|spec| Some(spec.renew_time.as_ref()?.0)),
        agent_features: Features::declared(lease.annotations()),
        existing: caches.deployments.get(&Key::new(namespace, &bundle.name)),
        ..ClusterState::default()
    }
}

fn targeted(caches: &Caches, key: &Key, resolved: &Resolved, now: Timestamp) -> Vec<ClusterState> {
    let openings = openings(resolved.targets.iter().map(|target| target.windows.as_ref()), now);
    let states = resolved.targets.iter().zip(openings).filter_map(|(target, opening)| {
        let cluster = living_cluster(caches, &target.cluster)?;
        Some(ClusterState {
            desired: Some(target.desired.clone()),
            partitions: target.partitions.clone(),
            opening,
            ..cluster_state(caches, &cluster, &target.namespace, key)
        })
    });
    states.collect()
}

/// The other clusters that have a deployment of the Bundle. While its targets are not fully known, they get that error.
fn untargeted(caches: &Caches, snapshot: &BundleSnapshot, now: Timestamp) -> Vec<ClusterState> {
    let BundleSnapshot { key, bundle, resolved, .. } = snapshot;
    let targeted: BTreeSet<&str> = resolved.targets.iter().map(|target| target.namespace.as_str()).collect();
    let templates =
        bundle.as_ref().map(|bundle| ClusterTemplates::with_window_of(&bundle.spec.options)).unwrap_or_default();
    let mut parser = WindowParser::new(caches, now);
    let mut states = Vec::new();
    for deployment in caches.deployments.named(&key.name) {
        let namespace = deployment.namespace().unwrap_or_default();
        if targeted.contains(namespace.as_str()) || bundle_of(&*deployment).as_ref() != Some(key) {
            continue;
        }
        let Some(cluster) = cluster_of(&*deployment).and_then(|key| living_cluster(caches, &key)) else { continue };
        let own = templates.window(&template_context(&cluster), &cluster.spec);
        let windows = own.and_then(|own| parser.of(&cluster, &caches.facts_of(&cluster), own)).ok();
        states.push(ClusterState {
            desired: resolved.unresolved.clone().filter(|_| !deployment.spec.remove).map(Err),
            opening: openings([windows.as_ref()], now)[0],
            ..cluster_state(caches, &cluster, &namespace, key)
        });
    }
    states
}

fn last_staged_at(caches: &Caches, cluster: &ClusterState) -> Option<Timestamp> {
    let own = cluster.existing.as_deref().filter(|own| awaits_receivers(own.reported()))?;
    let source = Source::of_deployment(own);
    let mut all = caches.deployments.in_namespace(&cluster.namespace);
    all.retain(|other| Source::of_deployment(&**other) == source);
    all.iter().filter_map(|other| other.spec.staged_at.parse().ok()).max()
}

/// Reads what `removalLimit` counts on each cluster that the Bundle is leaving.
fn read_removals(caches: &Caches, clusters: &mut [ClusterState], limit: usize) {
    let leaving: Vec<_> = clusters.iter_mut().filter(|cluster| cluster.is_leaving()).collect();
    // Matching every other Bundle is costly, and cannot change the outcome once this one alone is over the limit.
    // Nor can it release a removal that is held already.
    let is_within_limit = leaving.len() <= limit;
    for cluster in leaving {
        if is_within_limit && cluster.existing.as_ref().is_some_and(|existing| existing.spec.held_at.is_empty()) {
            cluster.leaving_bundles = leaving_bundles(caches, cluster);
        }
        if let Some(namespace) = caches.namespaces.get(&Key::new("", &cluster.namespace)) {
            cluster.recent_removals = StoredRemovals::of(&namespace.metadata);
        }
    }
}

/// Each Bundle is reconciled by itself, and none may have noticed the change yet, so their targets are matched here.
fn leaving_bundles(caches: &Caches, state: &ClusterState) -> BTreeSet<Key> {
    let Some(cluster) = caches.clusters.get(&state.key) else { return BTreeSet::new() };
    let facts = caches.facts_of(&cluster);
    let is_untargeted = |bundle: &Bundle| {
        is_retired(bundle)
            || !reachable_namespaces(caches, bundle).0.contains(&state.key.namespace)
            || Targeting::new(&bundle.spec).is_ok_and(|targeting| matches!(targeting.choose(&facts), Ok(None)))
    };
    let is_running =
        |deployment: &Arc<Deployment>| !deployment.spec.remove && !deployment.spec.deployment_id.is_empty();
    let running = caches.deployments.in_namespace(&state.namespace).into_iter().filter(is_running);
    let bundles = running.filter_map(|deployment| caches.bundles.get(&bundle_of(&*deployment)?));
    bundles.filter(|bundle| !is_deleted(&**bundle) && is_untargeted(bundle)).map(|bundle| Key::of(&*bundle)).collect()
}
