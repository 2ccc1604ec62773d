//! The status of a GitRepo.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{GitRepo, GitRepoDisplay, GitRepoStatus, State};
use tidegate_model::Key;
use tidegate_model::base::limits;
use tidegate_model::relations::is_deleted;
use tidegate_model::status::conditions::{Verdict, WARNING};
use tidegate_model::status::{Tally, conditions};
use tidegate_runtime::dispatch::Version;

use super::headline;
use super::headline::Headline;
use super::resources::Resources;
use crate::hub::Hub;
use crate::hub::state::Reading;

const ACCEPTED: &str = "Accepted";
const GIT_POLLING: &str = "GitPolling";
const SYNCED: &str = "Synced";
const IN_PROGRESS: &str = "InProgress";

/// The reading that a status tells of. It stands until the first poll after a restart.
pub fn reading_in(repo: &GitRepo) -> Reading {
    let status = repo.status.clone().unwrap_or_default();
    let message = |type_| {
        conditions::find(&status.conditions, type_).map(|found| found.message.clone()).filter(|text| !text.is_empty())
    };
    let generation = if status.git_job_status == IN_PROGRESS { 0 } else { status.observed_generation };
    Reading {
        version: Version { generation, ..Version::of(repo) },
        refusal: message(ACCEPTED),
        fetch_error: message(GIT_POLLING),
        sync_error: message(SYNCED),
        warnings: message(WARNING).iter().flat_map(|all| all.split("; ")).map(String::from).collect(),
        commit: status.commit,
        polling_commit: status.polling_commit,
        force_sync_generation: status.update_generation,
    }
}

/// The Bundles of a GitRepo, added up.
#[derive(Default)]
struct Bundles {
    tally: Tally,
    resources: Resources,
    /// For each cluster, whether all its deployments are Ready.
    clusters: BTreeMap<Key, bool>,
    problem: Option<String>,
    warnings: Vec<String>,
    /// Some Bundle has changed since it was last accounted for.
    behind: bool,
}

impl Bundles {
    fn of(hub: &Hub, repo: &Key) -> Self {
        let mut all = Self::default();
        for bundle in hub.caches.bundles_of(repo).iter().filter(|bundle| !is_deleted(&***bundle)) {
            let account = hub.caches.reports.get(&Key::of(&**bundle)).unwrap_or_default();
            let rendered = bundle.status.as_ref().map_or(&[][..], |status| &status.resource_key);
            all.resources.add(&hub.caches, &Key::of(&**bundle), rendered, &account);
            all.behind |= account.version != Version::of(&**bundle);
            all.problem = all.problem.or(account.problem.clone());
            all.warnings.extend(account.warnings.iter().cloned());
            for (cluster, report) in &account.reports {
                all.tally.add(|| bundle.name_any(), report);
                if !report.removing {
                    *all.clusters.entry(cluster.clone()).or_insert(true) &=
                        report.state == State::Ready && !report.offline;
                }
            }
        }
        for (bundle, account) in
            hub.caches.reports.all().iter().filter(|(_, account)| account.repo.as_ref() == Some(repo))
        {
            if hub.caches.bundles.get(bundle).is_none_or(|bundle| is_deleted(&*bundle)) {
                account
                    .reports
                    .values()
                    .filter(|report| report.removing)
                    .for_each(|report| all.tally.add(|| bundle.name.clone(), report));
            }
        }
        all.warnings.extend(all.tally.warnings());
        all
    }
}

pub async fn gitrepo(hub: Arc<Hub>, key: Key) -> anyhow::Result<()> {
    let Some(repo) = hub.caches.gitrepos.get(&key).filter(|repo| !is_deleted(&**repo) && hub.owns(&**repo)) else {
        return Ok(());
    };
    let version = Version::of(&*repo);
    // The reading comes first: the Bundles that are read after it are then at least as new as its commit.
    let reading = hub.state.readings.read().get(&key).filter(|reading| reading.version.uid == version.uid).cloned();
    let reading = reading.unwrap_or_else(|| reading_in(&repo));
    let bundles = Bundles::of(&hub, &key);
    if bundles.behind && reading.version == version {
        // The pass over that Bundle wakes this again.
        return Ok(());
    }

    let error = reading.refusal.as_deref().or(reading.fetch_error.as_deref()).or(reading.sync_error.as_deref());
    let job = match error {
        _ if reading.version != version => IN_PROGRESS,
        Some(_) => "Failed",
        None => "Current",
    };
    let deployed = match bundles.tally.worst() {
        Some(_) => Headline::of(&bundles.tally, "Bundle"),
        None => Headline::other(
            "NoTargets",
            "no cluster matches; check spec.targets, which defaults to the ClusterGroup default, and any overrideTargets",
            false,
        ),
    };
    let headline = match job {
        IN_PROGRESS => Headline::other("GitUpdating", "reading the repository", true),
        _ => deployed.stalled_by(error.or(bundles.problem.as_deref())),
    };
    let steps = [(ACCEPTED, &reading.refusal), (GIT_POLLING, &reading.fetch_error), (SYNCED, &reading.sync_error)];
    // A step that went well under the last spec says nothing of this one. A failure stays until it is seen to be mended.
    let steps = steps.into_iter().filter(|(type_, error)| {
        error.is_some() || (job != IN_PROGRESS && (*type_ == ACCEPTED || !reading.commit.is_empty()))
    });
    let steps = steps.map(|(type_, error)| Verdict::unless(type_, error.as_deref())).collect();
    let mut warnings = reading.warnings.clone();
    let said = warnings.join("; ");
    warnings.extend(bundles.warnings.into_iter().filter(|warning| !said.contains(warning)));

    let old = repo.status.clone().unwrap_or_default();
    let polled = old.polling_commit != reading.polling_commit;
    if headline.is_ready() {
        hub.stopwatch.stop(&key, &reading.commit);
    }
    let (resources, per_cluster_resource_counts) = bundles.resources.finish();
    let new = GitRepoStatus {
        resources,
        per_cluster_resource_counts,
        conditions: headline.conditions(&old.conditions, &warnings, steps),
        last_polling_triggered: if polled {
            conditions::time(Timestamp::now())
        } else {
            old.last_polling_triggered.clone()
        },
        commit: reading.commit.clone(),
        polling_commit: reading.polling_commit.clone(),
        observed_generation: version.generation,
        update_generation: reading.force_sync_generation,
        git_job_status: job.into(),
        ready_clusters: bundles.clusters.values().map(|ready| i64::from(*ready)).sum(),
        desired_ready_clusters: bundles.clusters.values().map(|_| 1).sum(),
        display: GitRepoDisplay {
            ready_bundle_deployments: bundles.tally.fraction(),
            error: headline.is_error(),
            message: limits::cut(&headline.message, limits::MESSAGE_BYTES),
            state: headline.state,
        },
        resource_counts: bundles.tally.counts,
        summary: bundles.tally.summary,
    };
    let stored = headline::publish(&hub, &*repo, [&old, &new], |status| &status.conditions).await?;
    hub.caches.gitrepos.catch_up(stored.as_ref()).await;
    Ok(())
}
