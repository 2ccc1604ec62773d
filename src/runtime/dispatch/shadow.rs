//! What a process that does not render a Bundle can tell of it, from what the one that does has written. That is
//! another shard, or the CLI.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{Bundle, BundleStatus};
use tidegate_model::Key;
use tidegate_model::base::names;
use tidegate_model::relations::{cluster_of, is_deleted, is_offline, repo_of};
use tidegate_model::source::is_retired;
use tidegate_model::status::conditions::STALLED;
use tidegate_model::status::{Report, conditions};
use tidegate_model::stored::DeploymentId;
use tidegate_model::variant::{Checked, Recipe};

use super::candidate::status_of;
use super::decide::Intent;
use super::targets::{Chosen, DesiredDeployment, Resolved, Stored};
use super::windows::Calendars;
use super::{BundleReport, Caches, Pass, Version, targets};

fn problem(status: &BundleStatus) -> Option<&str> {
    conditions::find(&status.conditions, STALLED).filter(|found| found.is_true()).map(|found| found.message.as_str())
}

/// Why the hub has no revision for a cluster, if it has none. That is in no deployment.
fn failure(status: &BundleStatus, cluster: &Key) -> Option<String> {
    let name = cluster.to_string();
    let example =
        || status.summary.non_ready_resources.iter().find(|one| one.name == name).map(|one| one.message.as_str());
    status.unrendered.has(&name).then(|| example().or(problem(status)).unwrap_or_default().into())
}

pub fn account(caches: &Caches, key: &Key, bundle: Option<&Bundle>) -> BundleReport {
    let status = bundle.and_then(|bundle| bundle.status.clone()).unwrap_or_default();
    let mut account = BundleReport {
        version: Version { generation: status.observed_generation, ..bundle.map(Version::of).unwrap_or_default() },
        labels: bundle.map(|bundle| bundle.labels().clone()).unwrap_or_default(),
        repo: bundle.and_then(repo_of),
        knows_targets: !status.unrendered.all_but,
        problem: problem(&status).map(String::from),
        ..BundleReport::default()
    };
    for deployment in caches.deployments_of(key) {
        let Some(cluster) = cluster_of(&*deployment).and_then(|cluster| caches.clusters.get(&cluster)) else {
            continue;
        };
        let mut report = Report { staged: true, ..Report::new(&deployment.spec, &status_of(&deployment)) };
        report.removing |= deployment.spec.staged_deployment_id.is_empty();
        report.offline = is_offline(&cluster);
        account.reports.extend((bundle.is_some() || report.removing).then(|| (Key::of(&*cluster), report)));
    }
    // A cluster that has never had a revision has no deployment either.
    let checked = bundle
        .filter(|_| status.unrendered != Default::default())
        .and_then(|bundle| Some((bundle, Checked::new(&bundle.spec).ok()?)));
    for one in checked.iter().flat_map(|(bundle, checked)| targets::choose(caches, bundle, checked).0) {
        account.reports.entry(Key::of(&*one.cluster)).or_default();
    }
    for (cluster, report) in account.reports.iter_mut().filter(|(_, report)| !report.removing) {
        if let Some(failure) = failure(&status, cluster) {
            *report = report.clone().failed(failure);
        }
    }
    account
}

/// The controller's own pass, with each cluster's staged revision standing in for a render. No deadline runs out in it.
pub fn pass(caches: &Caches, bundle: &Bundle, now: Timestamp) -> Pass {
    let (intent, resolved) = match bundle {
        _ if is_deleted(bundle) => (Intent::Remove, Resolved::default()),
        _ if is_retired(bundle) => (Intent::of_living(caches, bundle), Resolved::retired(bundle)),
        _ => (Intent::of_living(caches, bundle), resolved(caches, bundle)),
    };
    Pass::over(caches, (&Key::of(bundle), Some(bundle)), intent, &resolved, now, now)
}

fn resolved(caches: &Caches, bundle: &Bundle) -> Resolved {
    let checked = match Checked::new(&bundle.spec) {
        Ok(checked) => checked,
        Err(error) => return Resolved { unresolved: Some(targets::said(bundle, &error)), ..Resolved::default() },
    };
    let (status, (chosen, unresolved)) =
        (bundle.status.clone().unwrap_or_default(), targets::choose(caches, bundle, &checked));
    let (mut calendars, mut known) = (Calendars::default(), BTreeMap::new());
    let mut wanted = |one: &Chosen| {
        let (choice, cluster) = (one.choice.clone().map_err(|error| error.to_string())?, Key::of(&*one.cluster));
        failure(&status, &cluster).map_or(Ok(()), Err)?;
        let namespace = names::cluster_namespace(&cluster.namespace, &cluster.name);
        let deployment = caches.deployments.get(&Key::new(&namespace, &bundle.name_any())).unwrap_or_default();
        let staged =
            Some(deployment.spec.staged_deployment_id.as_str()).filter(|id| !id.is_empty()).unwrap_or("unstaged");
        let wanted = known.entry((choice, staged.to_owned())).or_insert_with_key(|(choice, _)| {
            let variant = Stored {
                content: DeploymentId::content_in(staged).into(),
                options: deployment.spec.staged_options.clone(),
                recipe: Recipe::with_window_of(&checked.targeting.options(choice)),
                ..Stored::default()
            };
            Arc::new(DesiredDeployment { id: DeploymentId::written(staged), variant: Arc::new(variant), values: None })
        });
        Ok(Arc::clone(wanted))
    };
    let targets =
        chosen.iter().map(|one| one.target(caches, (bundle, &checked), wanted(one), &mut calendars)).collect();
    let rules = caches.rules(&bundle.namespace().unwrap_or_default());
    Resolved { targets, unresolved, rules, strategy: checked.strategy.clone(), ..Resolved::default() }
}
