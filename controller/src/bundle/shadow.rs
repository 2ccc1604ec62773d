//! The account of a Bundle that another shard looks after, from what that shard has written. Dependencies and the
//! roll-ups of clusters need it.

use kube::ResourceExt;
use tidegate::api::{Bundle, State};
use tidegate::runtime::Key;
use tidegate::status::Report;
use tidegate::status::conditions::{self, STALLED};

use super::candidate::status_of;
use crate::hub::{Hub, bundle_of, cluster_of, repo_of};
use crate::ledger::{Account, Version};

pub fn account(hub: &Hub, key: &Key, bundle: Option<&Bundle>) -> Account {
    let status = bundle.and_then(|bundle| bundle.status.clone()).unwrap_or_default();
    let problem = conditions::find(&status.conditions, STALLED)
        .filter(|found| found.is_true())
        .map(|found| found.message.clone());
    let mut account = Account {
        version: Version { generation: status.observed_generation, ..bundle.map(Version::of).unwrap_or_default() },
        labels: bundle.map(|bundle| bundle.labels().clone()).unwrap_or_default(),
        repo: bundle.and_then(repo_of),
        knows_targets: problem.is_none(),
        problem,
        ..Account::default()
    };
    for deployment in
        hub.caches.deployments.named(&key.name).iter().filter(|found| bundle_of(found).as_ref() == Some(key))
    {
        let Some(cluster) = cluster_of(&**deployment).and_then(|cluster| hub.caches.clusters.get(&cluster)) else {
            continue;
        };
        let mut report = Report::new(&deployment.spec, &status_of(deployment));
        report.removing |= deployment.spec.staged_deployment_id.is_empty();
        report.offline = cluster.status.as_ref().is_none_or(|status| status.agent.offline);
        (report.staged, report.current) = (true, report.current && account.problem.is_none());
        account.reports.extend((bundle.is_some() || report.removing).then(|| (Key::of(&*cluster), report)));
    }
    // An error of the hub's is in no deployment. A summary names ten clusters; if it has more, all may have it.
    let failed: Vec<_> =
        status.summary.non_ready_resources.iter().filter(|one| one.bundle_state == State::ErrApplied).collect();
    let is_everywhere = status.summary.err_applied == status.summary.desired_ready;
    for (namespace, name) in failed.iter().filter_map(|one| one.name.split_once('/')) {
        account.reports.entry(Key::new(namespace, name)).or_default();
    }
    for (cluster, report) in
        account.reports.iter_mut().filter(|(_, report)| !report.removing && account.problem.is_some())
    {
        if let Some(one) = failed.iter().find(|one| is_everywhere || one.name == cluster.to_string()) {
            *report = report.clone().failed(one.message.clone());
        }
    }
    account
}
