//! Takes the snapshot of one Bundle. The caches change meanwhile, so the sequence of the reads matters.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{Bundle, Cluster, Partition};
use tidegate_model::Key;
use tidegate_model::base::names;
use tidegate_model::features::Features;
use tidegate_model::relations::{is_deleted, repo_of};
use tidegate_model::source::{Source, is_behind, is_retired};
use tidegate_model::status::awaits_receivers;
use tidegate_model::targeting::{Criteria, Targeting};
use tidegate_model::variant::ClusterTemplates;
use tidegate_plan::bundle::{
    BundleReport, BundleSnapshot, ClusterState, Dependencies, Deployment, Head, Intent, Predecessor, Resolved,
    Siblings, StoredRemovals, Version,
};

use tidegate_plan::promotion::Stage;

use super::targets::{is_in, reachable_namespaces, template_context};
use super::windows::{WindowParser, openings};
use super::{checks, inheritance, stages};
use crate::caches::Caches;

/// The intent of a Bundle that is not being deleted.
pub fn deploy_intent(caches: &Caches, bundle: &Bundle) -> Intent {
    Intent::deploy(bundle, caches.source_of(bundle).as_ref())
}

/// The snapshot for a stage whose clusters keep what they have. It has those that the Bundle runs on or is for.
pub fn held(caches: &Caches, bundle: Arc<Bundle>, stage: &Stage) -> BundleSnapshot {
    let key = Key::of(&*bundle);
    let targeting = Targeting::new(&bundle.spec).ok().filter(|_| !is_retired(&bundle));
    let reachable = reachable_namespaces(caches, &bundle).0;
    let state = |cluster: Arc<Cluster>| {
        let own = Key::of(&*cluster);
        let is_targeted = reachable.contains(&own.namespace)
            && targeting.as_ref().is_some_and(|it| matches!(it.choose(&caches.facts_of(&cluster)), Ok(Some(_))));
        let mut state = cluster_state(caches, &cluster, &names::cluster_namespace(&own.namespace, &own.name), &key);
        state.existing.take_if(|existing| !existing.belongs_to(&key));
        (is_targeted || state.existing.is_some()).then_some(state)
    };
    let clusters =
        stage.clusters.iter().filter_map(|cluster| living_cluster(caches, cluster)).filter_map(state).collect();
    BundleSnapshot {
        intent: deploy_intent(caches, &bundle),
        key,
        bundle: Some(bundle.clone()),
        clusters,
        ..Default::default()
    }
}

/// Completes `snapshot`, whose key, Bundle, intent and render are set, with all that the caches have on it.
pub fn take(caches: &Caches, mut snapshot: BundleSnapshot, stage: Option<&Stage>, now: Timestamp) -> BundleSnapshot {
    let key = &snapshot.key;
    let bundle = snapshot.bundle.as_deref();
    // Once a Bundle is gone, only its deployments name its source.
    let source = match bundle {
        Some(bundle) => Source::of_bundle(bundle),
        None => caches.deployments_of(key).pop().and_then(|deployment| deployment.source()),
    };
    let mut clusters = targeted(caches, key, &snapshot.resolved, now);
    clusters.extend(untargeted(caches, &snapshot, stage, now));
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
    if let Some((bundle, repo)) =
        bundle.zip(bundle.and_then(repo_of)).filter(|_| stage.and_then(Stage::commit).is_none())
    {
        snapshot.head = head_of(caches, bundle, &repo);
    }
    // The siblings are read after the deployments, so that they include every change that is staged in those.
    let assigned = stage.filter(|stage| stage.commit().is_some()).zip(bundle.and_then(repo_of));
    let mut siblings = Vec::new();
    if let Some((stage, repo)) = &assigned {
        siblings = stages::siblings(caches, repo, stage);
        snapshot.stage = stages::context(caches, repo, stage, &key.name);
    } else if source.is_some() {
        siblings = caches.bundles.in_namespace(&key.namespace);
        siblings.retain(|sibling| Source::of_bundle(&**sibling) == source);
    }
    snapshot.siblings = Siblings::new(&key.name, &with_reports(caches, siblings.clone()));
    if let Some(bundle) = bundle.filter(|_| snapshot.clusters.iter().any(ClusterState::runs_nothing)) {
        let earlier = inheritance::under_earlier_name(caches, bundle);
        snapshot.siblings.replaced.extend(earlier.map(|old| match stage.and_then(|stage| stage.clusters.first()) {
            Some(cluster) => stages::as_on_cluster(caches, old, cluster),
            None => old,
        }));
    }
    match (stage.and_then(Stage::commit), bundle) {
        (Some(commit), Some(bundle)) => {
            if commit.is_incomplete {
                snapshot.siblings.add_unreadable();
            }
            inheritance::read_moves(bundle, &snapshot.resolved, &siblings, &mut snapshot.siblings);
        }
        _ => {
            let latest = caches.bundles.get(key);
            snapshot.siblings.is_publishing |= latest.as_deref().map(Version::of) != bundle.map(Version::of);
            if let Some(bundle) = bundle {
                inheritance::read_moves(bundle, &snapshot.resolved, &siblings, &mut snapshot.siblings);
                inheritance::find_moves(caches, bundle, &snapshot.resolved, &mut snapshot.siblings);
            }
        }
    }
    if let Some(bundle) = bundle.filter(|bundle| !bundle.spec.depends_on.is_empty()) {
        let mut all = caches.bundles.all();
        // Those run on none of this Bundle's clusters.
        all.retain(|other| caches.has_deployments_of(other.metadata.namespace.as_deref().unwrap_or_default()));
        if let Some((_, repo)) = &assigned {
            all.retain(|other| repo_of(other).as_ref() != Some(repo));
            all.extend(siblings);
        }
        snapshot.dependencies = Dependencies::new(bundle, &with_reports(caches, all));
    }
    snapshot.repo = bundle.and_then(|bundle| caches.source_of(bundle));
    for cluster in snapshot.clusters.iter_mut().filter(|cluster| cluster.runs_nothing()) {
        cluster.predecessors = predecessors(caches, &snapshot.siblings.replaced, &cluster.namespace);
    }
    place_under_gate_rules(caches, &mut snapshot);
    checks::read(caches, &mut snapshot, stage);
    let elsewhere = stage.filter(|stage| !stage.is_default).map(|stage| partitions_elsewhere(caches, &snapshot, stage));
    if let Some((context, elsewhere)) = snapshot.stage.as_mut().zip(elsewhere) {
        context.elsewhere = elsewhere;
    }
    snapshot
}

fn head_of(caches: &Caches, bundle: &Bundle, repo: &Key) -> Option<Head> {
    let revisions = caches.revisions_of(repo);
    let head = &revisions.head_with(bundle)?.spec;
    // That commit may have changed the Bundle since this version of it was taken.
    let latest = caches.bundles.get(&Key::of(bundle))?;
    let is_latest = Version::of(&*latest) == Version::of(bundle) && !is_behind(&latest) && !is_retired(&latest);
    Some(Head { commit: head.commit.clone(), read_at: head.read_at.parse().ok()? }).filter(|_| is_latest)
}

/// The partitions with gates that have clusters in other stages. A pinned cluster waits for no other.
fn partitions_elsewhere(caches: &Caches, snapshot: &BundleSnapshot, own: &Stage) -> BTreeSet<String> {
    let layout = snapshot.repo.as_ref().and_then(|repo| stages::layout(caches, repo)).unwrap_or_default();
    let others =
        || layout.stages.iter().filter(|stage| !stage.is_pin && !stage.name.is_empty() && stage.name != own.name);
    let mut names = BTreeSet::new();
    for rules in [&snapshot.gate_rules().unwrap_or_default(), &snapshot.resolved.strategy.rules] {
        for (index, (partition, criteria)) in rules.partitions.iter().zip(criteria_of(&rules.partitions)).enumerate() {
            let mut clusters = others().flat_map(|stage| &stage.clusters).filter_map(|key| caches.clusters.get(key));
            if partition.gate.is_some() && (own.is_pin || clusters.any(|it| criteria.matches(&caches.facts_of(&it)))) {
                names.insert(partition.name(index));
            }
        }
    }
    names
}

fn predecessors(caches: &Caches, replaced: &[Arc<Bundle>], namespace: &str) -> Vec<Predecessor> {
    let running = |bundle: &Arc<Bundle>| {
        let deployment = caches.deployments.get(&Key::new(namespace, &bundle.name_any()))?;
        let is_its = deployment.bundle() == Some(Key::of(&**bundle)) && !deployment.spec.deployment_id.is_empty();
        is_its.then(|| Predecessor { bundle: bundle.clone(), deployment })
    };
    replaced.iter().filter_map(running).collect()
}

/// Fills in each cluster's partitions under the rules in force. Those are the Bundle's own, unless it has loosened them.
fn place_under_gate_rules(caches: &Caches, snapshot: &mut BundleSnapshot) {
    let Some(rules) = snapshot.gate_rules().filter(|rules| !rules.partitions.is_empty()) else { return };
    let are_own = rules.partitions == snapshot.resolved.strategy.rules.partitions;
    let criteria = criteria_of(&rules.partitions);
    for state in &mut snapshot.clusters {
        state.earlier_partitions = match caches.clusters.get(&state.key) {
            Some(cluster) if !are_own => matching(&criteria, caches, &cluster),
            _ => state.partitions.clone(),
        };
    }
}

/// Partitions that are invalid match no cluster.
fn criteria_of(partitions: &[Partition]) -> Vec<Criteria> {
    Criteria::of_each("partition", partitions.iter().map(|partition| &partition.matcher)).unwrap_or_default()
}

fn matching(criteria: &[Criteria], caches: &Caches, cluster: &Cluster) -> Vec<usize> {
    let facts = caches.facts_of(cluster);
    (0..criteria.len()).filter(|index| criteria[*index].matches(&facts)).collect()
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

/// The other clusters that have a deployment of the Bundle, or that its status remembers a removal from. While its
/// targets are not fully known, those that run it get that error.
fn untargeted(caches: &Caches, snapshot: &BundleSnapshot, stage: Option<&Stage>, now: Timestamp) -> Vec<ClusterState> {
    let BundleSnapshot { key, bundle, resolved, .. } = snapshot;
    let targeted: BTreeSet<&str> = resolved.targets.iter().map(|target| target.namespace.as_str()).collect();
    let targeting = bundle.as_ref().and_then(|bundle| Targeting::new(&bundle.spec).ok());
    let unmatched = || bundle.as_ref().map(|bundle| bundle.spec.options.clone()).unwrap_or_default();
    let mut parser = WindowParser::new(caches, now);
    let partitions =
        bundle.as_ref().map(|bundle| criteria_of(&bundle.spec.rollout_strategy.partitions)).unwrap_or_default();
    // By namespace, each cluster.
    let mut others = BTreeMap::new();
    for deployment in caches.deployments_of(key) {
        let namespace = deployment.namespace().unwrap_or_default();
        others.extend(
            deployment.cluster().filter(|_| !targeted.contains(namespace.as_str())).map(|key| (namespace, key)),
        );
    }
    let removed = bundle.iter().flat_map(|bundle| &bundle.status).flat_map(|status| &status.rollout.removed);
    for (namespace, name) in removed.flat_map(|entry| &entry.clusters).filter_map(|cluster| cluster.split_once('/')) {
        let own = names::cluster_namespace(namespace, name);
        if !targeted.contains(own.as_str()) {
            others.insert(own, Key::new(namespace, name));
        }
    }
    let mut states = Vec::new();
    for (namespace, cluster) in others.into_iter().filter(|(_, cluster)| is_in(stage, cluster)) {
        let Some(cluster) = living_cluster(caches, &cluster) else { continue };
        let state = cluster_state(caches, &cluster, &namespace, key);
        // Another Bundle of this name may have taken the place since the removal.
        if state.existing.as_ref().is_some_and(|existing| !existing.belongs_to(key)) {
            continue;
        }
        let is_running = state.existing.as_ref().is_some_and(|existing| !existing.spec.remove);
        let facts = caches.facts_of(&cluster);
        let options = targeting.as_ref().map_or_else(unmatched, |targeting| targeting.options_on_leaving(&facts));
        let own = ClusterTemplates::with_window_of(&options).window(&template_context(&cluster), &cluster.spec);
        let windows = own.and_then(|own| parser.of(&cluster, &facts, own)).ok();
        states.push(ClusterState {
            desired: resolved.unresolved.clone().filter(|_| is_running).map(Err),
            partitions: matching(&partitions, caches, &cluster),
            opening: openings([windows.as_ref()], now)[0],
            ..state
        });
    }
    states
}

fn last_staged_at(caches: &Caches, cluster: &ClusterState) -> Option<Timestamp> {
    let own = cluster.existing.as_deref().filter(|own| awaits_receivers(own.reported()))?;
    let source = own.source();
    let mut all = caches.deployments.in_namespace(&cluster.namespace);
    all.retain(|other| other.source() == source);
    all.iter().filter_map(|other| other.spec.staged_at.parse().ok()).max()
}

/// Reads what `removalLimit` counts on each cluster that the Bundle is leaving.
fn read_removals(caches: &Caches, clusters: &mut [ClusterState], limit: usize) {
    let leaving: Vec<_> = clusters.iter_mut().filter(|cluster| cluster.is_leaving()).collect();
    // Matching every other Bundle is costly, and cannot change the outcome once this one alone is over the limit.
    let is_within_limit = leaving.len() <= limit;
    for cluster in leaving {
        if is_within_limit
            && cluster.existing.as_ref().is_some_and(|existing| existing.spec.removal_staged_at.is_empty())
        {
            read_leaving_bundles(caches, cluster);
        }
        if let Some(namespace) = caches.namespaces.get(&Key::new("", &cluster.namespace)) {
            cluster.recent_removals = StoredRemovals::of(&namespace.metadata);
        }
    }
}

/// Each Bundle is reconciled by itself, and none may have noticed the change yet, so their targets are matched here.
fn read_leaving_bundles(caches: &Caches, state: &mut ClusterState) {
    let Some(cluster) = caches.clusters.get(&state.key) else { return };
    let facts = caches.facts_of(&cluster);
    let is_untargeted = |bundle: &Bundle| {
        is_retired(bundle)
            || !reachable_namespaces(caches, bundle).0.contains(&state.key.namespace)
            || Targeting::new(&bundle.spec).is_ok_and(|targeting| matches!(targeting.choose(&facts), Ok(None)))
    };
    let is_running =
        |deployment: &Arc<Deployment>| !deployment.spec.remove && !deployment.spec.deployment_id.is_empty();
    let running = caches.deployments.in_namespace(&state.namespace).into_iter().filter(is_running);
    let bundles = running.filter_map(|deployment| caches.bundles.get(&deployment.bundle()?));
    let bundles =
        bundles.filter(|bundle| !is_deleted(&**bundle)).map(|it| stages::as_on_cluster(caches, it, &state.key));
    let (leaving, staying): (Vec<_>, Vec<_>) = bundles.partition(|it| is_untargeted(it));
    state.loses_all = staying.is_empty() && leaving.iter().filter(|bundle| !is_retired(bundle)).count() >= 2;
    state.leaving_bundles = leaving.iter().map(|bundle| Key::of(&**bundle)).collect();
}
