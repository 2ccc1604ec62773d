//! Reconstructs a Bundle's state from what its controller has stored, with no render. The CLI does that, and so do
//! the other shards.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{Bundle, BundleStatus, labels};
use tidegate_model::base::names;
use tidegate_model::features::Features;
use tidegate_model::relations::{is_deleted, is_offline, repo_of};
use tidegate_model::source::is_retired;
use tidegate_model::status::conditions::{self, STALLED};
use tidegate_model::status::{Cause, Notice, Report};
use tidegate_model::variant::Checked;
use tidegate_model::{Diagnostic, Key};
use tidegate_plan::bundle::{
    BundleReport, BundleSnapshot, Desired, Intent, Resolved, STAGE_VERSION, StageReport, Version,
};
use tidegate_plan::promotion::{Stage, StagePlans};
use tidegate_plan::rollout::Hold;

use super::bundle::{deploy_intent, held, take};
use super::targets::{self, Match};
use super::windows::WindowParser;
use super::{disruption, stages};
use crate::caches::Caches;

/// The ID that stands for a newest revision that no deployment has.
const UNSTAGED: &str = "unstaged";

fn problem(status: &BundleStatus) -> Option<Notice> {
    let stalled = conditions::find(&status.conditions, STALLED).filter(|found| found.is_true())?;
    Some(Notice::new(Cause::all_in(stalled).next().unwrap_or(Cause::Render), &stalled.message))
}

/// Why the hub could not render the newest revision for a cluster, if it could not.
fn render_error(status: &BundleStatus, cluster: &Key) -> Option<Diagnostic> {
    let name = cluster.to_string();
    if !status.unrendered.has(&name) {
        return None;
    }
    let example = status.summary.non_ready_resources.iter().find(|example| example.name == name);
    let message = example.map(|example| example.message.clone()).or(problem(status).map(|problem| problem.message));
    Some(Diagnostic::new(message.unwrap_or_default()))
}

/// What the cluster's agent lacks for the newest revision, if anything.
fn missing_features(status: &BundleStatus, cluster: &Key) -> Option<Features> {
    let outdated = &status.outdated_agents;
    outdated.clusters.has(&cluster.to_string()).then(|| Features::parse(&outdated.missing_features))
}

pub fn report(caches: &Caches, key: &Key, bundle: Option<&Arc<Bundle>>) -> BundleReport {
    let status = bundle.and_then(|bundle| bundle.status.clone()).unwrap_or_default();
    let mut report = BundleReport {
        version: Version {
            generation: status.observed_generation,
            ..bundle.map(|it| Version::of(&**it)).unwrap_or_default()
        },
        labels: bundle.map(|bundle| bundle.labels().clone()).unwrap_or_default(),
        repo: bundle.and_then(|bundle| repo_of(bundle)),
        is_complete: !status.unrendered.all_but,
        problem: problem(&status),
        ..BundleReport::default()
    };
    for stage in bundle.map_or(vec![None], |bundle| stages::of_bundle(caches, bundle)) {
        let stage = stage.as_deref();
        let view = bundle.map(|bundle| stage.map_or(bundle.clone(), |stage| stage.view(bundle)));
        let clusters = cluster_reports(caches, key, view.as_deref(), stage);
        if let Some(((stage, commit), view)) =
            stage.zip(stage.and_then(Stage::commit)).zip(view.filter(|it| is_observed(it)))
        {
            let halted = view.status.as_ref().map(|status| status.rollout.halted.clone()).filter(|why| !why.is_empty());
            let unstaged = clusters.iter().filter(|(_, report)| !report.staged).map(|(key, _)| key.clone()).collect();
            let version = commit.context.version.clone();
            let own = StageReport { version, is_planned: true, unstaged, halted, ..StageReport::default() };
            report.stages.insert(stage.name.clone(), Arc::new(own));
        }
        report.clusters.extend(clusters);
    }
    report
}

/// Whether the controller has planned this very Bundle. A stage keeps nothing of one that it has finished removing.
pub fn is_observed(bundle: &Bundle) -> bool {
    let Some(status) = &bundle.status else { return false };
    Some(status.observed_generation) == bundle.metadata.generation
        || (is_retired(bundle)
            && status.rollout.revision.is_empty()
            && bundle.annotations().contains_key(STAGE_VERSION))
}

fn cluster_reports(
    caches: &Caches,
    key: &Key,
    bundle: Option<&Bundle>,
    stage: Option<&Stage>,
) -> BTreeMap<Key, Report> {
    let status = bundle.and_then(|bundle| bundle.status.clone()).unwrap_or_default();
    let mut clusters = BTreeMap::new();
    for deployment in caches.deployments_of(key) {
        let cluster = deployment.cluster().filter(|cluster| targets::is_in(stage, cluster));
        let Some(cluster) = cluster.and_then(|cluster| caches.clusters.get(&cluster)) else { continue };
        let report = Report {
            staged: true,
            removing: deployment.spec.remove || deployment.spec.staged_deployment_id.is_empty(),
            offline: is_offline(&cluster),
            ..Report::new(&deployment.spec, deployment.reported())
        };
        if bundle.is_some() || report.removing {
            clusters.insert(Key::of(&*cluster), report);
        }
    }
    // A cluster on which nothing could ever be staged has no deployment.
    if let Some(bundle) = bundle
        && (status.unrendered != Default::default() || status.outdated_agents != Default::default())
        && let Ok(checked) = Checked::new(&bundle.spec)
    {
        for matched in targets::matching(caches, bundle, &checked, stage).0 {
            clusters.entry(Key::of(&*matched.cluster)).or_default();
        }
    }
    for (cluster, report) in clusters.iter_mut().filter(|(_, report)| !report.removing) {
        if let Some(error) = render_error(&status, cluster) {
            *report = report.clone().failed(&error.message);
        } else if let Some(missing) = missing_features(&status, cluster) {
            *report = report.clone().unstaged().with_message(&Hold::AgentUpgrade { missing }.to_string());
        }
    }
    clusters
}

/// The plans that the controller has made of a Bundle, one for each of its stages.
pub fn plans(caches: &Caches, bundle: &Arc<Bundle>, now: Timestamp) -> StagePlans {
    let take = |stage: Option<Arc<Stage>>| {
        let snapshot = match stage.as_deref() {
            Some(stage) if stage.hold(&bundle.name_any()).is_some() => held(caches, stage.view(bundle), stage),
            stage => snapshot(caches, stage.map_or(bundle.clone(), |stage| stage.view(bundle)), stage, now),
        };
        (stage, snapshot)
    };
    let snapshots: Vec<_> = stages::of_bundle(caches, bundle).into_iter().map(take).collect();
    let clusters = snapshots.iter().flat_map(|(_, snapshot)| &snapshot.clusters);
    let waiting = clusters
        .filter(|it| it.existing.as_ref().is_none_or(|it| it.spec.deployment_id != it.spec.staged_deployment_id));
    let shard = bundle.labels().get(labels::SHARD).map_or("", String::as_str);
    let budgets =
        disruption::read(caches, &waiting.map(|cluster| cluster.key.namespace.as_str()).collect(), Some(shard));
    StagePlans::new(Some(bundle.clone()), snapshots, budgets, now)
}

/// A snapshot in which each cluster's staged revision stands in for a render, and in which no deadline runs out.
fn snapshot(caches: &Caches, bundle: Arc<Bundle>, stage: Option<&Stage>, now: Timestamp) -> BundleSnapshot {
    let (intent, resolved) = if is_deleted(&*bundle) {
        (Intent::Remove, Resolved::default())
    } else if is_retired(&bundle) {
        let retired = Resolved::retired(&bundle, caches.rules(&bundle.namespace().unwrap_or_default()));
        // With no inputs, the plan starts no revision.
        (deploy_intent(caches, &bundle), Resolved { inputs: None, ..retired })
    } else {
        (deploy_intent(caches, &bundle), resolve(caches, &bundle, stage, now))
    };
    let start = BundleSnapshot {
        key: Key::of(&*bundle),
        bundle: Some(bundle),
        intent,
        resolved: Arc::new(resolved),
        watching_since: now,
        ..BundleSnapshot::default()
    };
    let mut snapshot = take(caches, start, stage, now);
    // Users need no right to read Leases, so the features come from the statuses. That of the Bundle has the last word.
    for cluster in &mut snapshot.clusters {
        let reported =
            caches.clusters.get(&cluster.key).and_then(|found| Some(found.status.as_ref()?.agent.features.clone()));
        let status = snapshot.bundle.as_ref().and_then(|bundle| bundle.status.as_ref());
        let missing = status.and_then(|status| missing_features(status, &cluster.key)).unwrap_or_default();
        cluster.agent_features = Features::parse(&reported.unwrap_or_default()).missing_from(&missing);
    }
    snapshot
}

fn resolve(caches: &Caches, bundle: &Bundle, stage: Option<&Stage>, now: Timestamp) -> Resolved {
    let checked = match Checked::new(&bundle.spec) {
        Ok(checked) => checked,
        Err(error) => return Resolved::failed(targets::in_folder(bundle, &error).into()),
    };
    let status = bundle.status.clone().unwrap_or_default();
    let (matches, unresolved) = targets::matching(caches, bundle, &checked, stage);
    let mut stand_ins = BTreeMap::new();
    let mut desired = |matched: &Match| -> Desired {
        let choice = matched.choice.clone()?;
        let cluster = Key::of(&*matched.cluster);
        if let Some(error) = render_error(&status, &cluster) {
            return Err(error.into());
        }
        let namespace = names::cluster_namespace(&cluster.namespace, &cluster.name);
        let deployment = caches.deployments.get(&Key::new(&namespace, &bundle.name_any())).unwrap_or_default();
        let needs = missing_features(&status, &cluster).unwrap_or_default();
        let staged = deployment.spec.staged_deployment_id.as_str();
        let id = if staged.is_empty() || !needs.is_empty() { UNSTAGED } else { staged };
        let stand_in = stand_ins.entry((choice, id.to_owned(), needs)).or_insert_with_key(|(choice, id, needs)| {
            let options = deployment.spec.staged_options.clone();
            targets::unrendered(id, options, &checked.targeting.options(choice), needs.clone())
        });
        Ok(Arc::clone(stand_in))
    };
    let mut parser = WindowParser::new(caches, now);
    Resolved {
        targets: matches.iter().map(|one| one.target(bundle, &checked, desired(one), &mut parser)).collect(),
        unresolved: unresolved.map(Into::into),
        rules: caches.rules(&bundle.namespace().unwrap_or_default()),
        strategy: checked.strategy.clone(),
        ..Resolved::default()
    }
}
