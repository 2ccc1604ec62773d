//! Computes and writes the status of a GitRepo or a HelmOp.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{AssignmentSpec, Bundle, SourceDisplay, SourceStatus, State};
use tidegate_model::base::limits;
use tidegate_model::relations::is_deleted;
use tidegate_model::source::SourceObject;
use tidegate_model::status::conditions::{ACCEPTED, SYNCED, VERIFIED, Verdict, WARNING};
use tidegate_model::status::{Cause, Notice, Tally, conditions, events};
use tidegate_model::{Key, stages};
use tidegate_plan::bundle::Version;
use tidegate_plan::promotion::{self, Description, Stage};
use tidegate_runtime::snapshot;

use super::broken;
use super::overall::{self, Overall, OverallState};
use super::resources::Resources;
use crate::hub::Hub;
use crate::hub::state::Reading;

const IN_PROGRESS: &str = "InProgress";

/// The latest attempt to read a source, as its status records it. After a restart, it stands in until the first poll.
pub fn reading_in(repo: &SourceObject) -> Reading {
    let status = repo.status().cloned().unwrap_or_default();
    let message = |type_| {
        conditions::find(&status.conditions, type_).map(|found| found.message.clone()).filter(|text| !text.is_empty())
    };
    let generation = if status.git_job_status == IN_PROGRESS { 0 } else { status.observed_generation };
    let warning = conditions::find(&status.conditions, WARNING);
    let has_own_warning = warning.is_some_and(|warning| Cause::all_in(warning).any(|cause| cause == Cause::Source));
    Reading {
        version: Version { generation, ..Version::of_meta(repo.meta()) },
        refusal: message(ACCEPTED),
        fetch_error: message(repo.polling_condition()),
        verified: conditions::find(&status.conditions, VERIFIED)
            .map(|stored| Verdict::because(VERIFIED, stored.is_true(), &stored.reason, &stored.message)),
        sync_error: message(SYNCED),
        warnings: message(WARNING).into_iter().filter(|_| has_own_warning).collect(),
        commit: status.commit,
        package_version: status.version,
        digest: status.digest,
        ancestors: status.ancestors,
        broken_commits: status.broken_commits,
        made_from: None,
        polling_commit: status.polling_commit,
        force_sync_generation: status.update_generation,
    }
}

/// The Bundles of a source, added up.
#[derive(Default)]
struct Bundles {
    tally: Tally,
    resources: Resources,
    /// For each cluster, whether all its deployments are Ready.
    clusters: BTreeMap<Key, bool>,
    problem: Option<Notice>,
    warnings: Vec<Notice>,
    /// Some Bundle has changed since its report was made.
    behind: bool,
}

impl Bundles {
    fn of(hub: &Hub, repo: &Key) -> Self {
        let mut all = Self::default();
        for bundle in hub.caches.bundles_of(repo).iter().filter(|bundle| !is_deleted(&***bundle)) {
            let bundle_report = hub.caches.reports.get(&Key::of(&**bundle)).unwrap_or_default();
            let rendered = bundle.status.as_ref().map_or(&[][..], |status| &status.resource_key);
            all.resources.add(&hub.caches, &Key::of(&**bundle), rendered, &bundle_report);
            all.behind |= bundle_report.version != Version::of(&**bundle);
            all.problem = all.problem.or(bundle_report.problem.clone());
            all.warnings.extend(bundle_report.warnings.iter().cloned());
            for (cluster, report) in &bundle_report.clusters {
                all.tally.add(|| bundle.name_any(), report);
                if !report.removing || report.removal_waits {
                    *all.clusters.entry(cluster.clone()).or_insert(true) &=
                        report.state == State::Ready && !report.offline && !report.removing;
                }
            }
        }
        // A Bundle that is going or gone counts until its removals are done.
        for (bundle, bundle_report) in hub.caches.reports.all() {
            let is_gone = || hub.caches.bundles.get(&bundle).is_none_or(|bundle| is_deleted(&*bundle));
            if bundle_report.repo.as_ref() == Some(repo) && is_gone() {
                let removals = bundle_report.clusters.values().filter(|report| report.removing);
                removals.for_each(|report| all.tally.add(|| bundle.name.clone(), report));
            }
        }
        all.warnings.extend(all.tally.warnings());
        all
    }
}

pub async fn source(hub: Arc<Hub>, key: Key) -> kube::Result<()> {
    let Some(repo) = hub.own_source(&key).filter(|repo| !repo.is_deleted()) else {
        return Ok(());
    };
    let version = Version::of_meta(repo.meta());
    // The reading comes first: the Bundles that are read after it are then at least as new as its commit.
    let remembered = || hub.state.readings.read().get(&key).filter(|it| it.version.uid == version.uid).cloned();
    let first = remembered();
    let reading = first.clone().unwrap_or_else(|| reading_in(&repo));
    let mut bundles = Bundles::of(&hub, &key);
    let Some(stages) = describe_stages(&hub, &repo) else {
        // The reports of its Bundles, or the next Assignment, wake this again.
        return Ok(());
    };
    bundles.problem = stages.problem.or(bundles.problem);
    bundles.warnings.extend(stages.warnings);
    let broken_commits = broken::commits(&hub.caches, &repo, &reading);
    if (bundles.behind && reading.version == version) || remembered() != first {
        // The reconcile of that Bundle, or the new reading, wakes this again.
        return Ok(());
    }

    let unverified = reading.verified.clone().filter(|verdict| !verdict.holds).map(|verdict| verdict.message);
    let errors = [
        (Cause::Spec, &reading.refusal),
        (Cause::Fetch, &reading.fetch_error),
        (Cause::Signature, &unverified),
        (Cause::Source, &reading.sync_error),
    ];
    let error = errors.into_iter().find_map(|(cause, message)| Some(Notice::new(cause, message.as_ref()?)));
    let job = match error {
        _ if reading.version != version => IN_PROGRESS,
        Some(_) => "Failed",
        None => "Current",
    };
    let overall = if job == IN_PROGRESS {
        Overall::new(OverallState::GitUpdating, "reading the repository")
    } else if bundles.tally.worst().is_some() {
        Overall::of(&bundles.tally, "Bundle").stalled_by(error.or(bundles.problem))
    } else {
        let message = "no cluster matches; check spec.targets, which defaults to the ClusterGroup default, and any \
                       overrideTargets";
        Overall::new(OverallState::NoTargets, message).stalled_by(error.or(bundles.problem))
    };
    let steps =
        [(ACCEPTED, &reading.refusal), (repo.polling_condition(), &reading.fetch_error), (SYNCED, &reading.sync_error)];
    // A step that went well under the last spec says nothing of this one. A failure stays until the step succeeds.
    let steps = steps.into_iter().filter(|(type_, error)| {
        error.is_some() || (job != IN_PROGRESS && (*type_ == ACCEPTED || !reading.commit.is_empty()))
    });
    let steps = steps.map(|(type_, error)| Verdict::unless(type_, error.as_deref()));
    let steps = steps.chain(reading.verified.clone().filter(|it| !it.holds || job != IN_PROGRESS)).collect();
    let warnings = merge_warnings(&reading.warnings, bundles.warnings);

    let old = repo.status().cloned().unwrap_or_default();
    let polled = old.polling_commit != reading.polling_commit;
    if overall.is_ready() {
        hub.stopwatch.stop(&key, &reading.commit);
    }
    let (resources, per_cluster_resource_counts) = bundles.resources.finish();
    let new = SourceStatus {
        resources,
        per_cluster_resource_counts,
        conditions: overall.conditions(&old.conditions, &warnings, steps),
        last_polling_triggered: if polled {
            conditions::time(Timestamp::now())
        } else {
            old.last_polling_triggered.clone()
        },
        commit: reading.commit.clone(),
        version: reading.package_version.clone(),
        digest: reading.digest.clone(),
        ancestors: reading.ancestors.clone(),
        broken_commits,
        stages: stages.stages,
        pins: stages.pins,
        polling_commit: reading.polling_commit.clone(),
        observed_generation: version.generation,
        update_generation: reading.force_sync_generation,
        git_job_status: job.into(),
        ready_clusters: bundles.clusters.values().map(|ready| i64::from(*ready)).sum(),
        desired_ready_clusters: bundles.clusters.len() as i64,
        display: SourceDisplay {
            ready_bundle_deployments: bundles.tally.fraction(),
            error: overall.is_error(),
            message: limits::cut(&overall.message, limits::MESSAGE_BYTES),
            state: overall.state.to_string(),
        },
        resource_counts: bundles.tally.counts,
        summary: bundles.tally.summary,
    };
    let is_new_input = old.observed_generation != new.observed_generation || old.commit != new.commit;
    let events = events::between(&old.conditions, &new.conditions, is_new_input);
    match &repo {
        SourceObject::GitRepo(repo) => {
            hub.caches.gitrepos.catch_up(overall::write(&hub, &**repo, &old, &new, events).await?.as_ref()).await
        }
        SourceObject::HelmOp(helmop) => {
            hub.caches.helmops.catch_up(overall::write(&hub, &**helmop, &old, &new, events).await?.as_ref()).await
        }
    }
    Ok(())
}

/// `None` while the Bundles' reports are still of another commit than some stage has. They would make it look Ready.
fn describe_stages(hub: &Hub, repo: &SourceObject) -> Option<Description> {
    let caches = &hub.caches;
    let key = repo.key();
    let assignment = caches.assignments.get(&key).unwrap_or_default();
    let (Ok(rules), Some(layout)) = (stages::parse(repo.stages()), snapshot::stages::layout(caches, repo)) else {
        let has_stages =
            |bundle: &Arc<Bundle>| caches.reports.get(&Key::of(&**bundle)).is_some_and(|it| !it.stages.is_empty());
        return (!caches.bundles_of(&key).iter().any(has_stages)).then(Description::default);
    };
    let state = snapshot::stages::promotion_state(caches, repo);
    let is_planned = |stage: &Arc<Stage>| stage.commit().is_none() || state.progress.contains_key(&stage.name);
    let description = promotion::describe(&key.name, &rules, &assignment.spec, &state);
    // So would a first stage that is about to take a new commit.
    let next = promotion::plan(&rules, &assignment.spec, &[], &state, Timestamp::now()).assignment;
    let assigned = |spec: &AssignmentSpec| spec.stages.iter().map(|stage| stage.assigned.clone()).collect::<Vec<_>>();
    (layout.stages.iter().all(is_planned) && assigned(&next) == assigned(&assignment.spec)).then_some(description)
}

/// The warnings from reading the source, and then the Bundles' own. Both steps find some things, which are listed once.
fn merge_warnings(from_source: &[String], mut from_bundles: Vec<Notice>) -> Vec<Notice> {
    let mut warnings = Vec::new();
    for message in from_source {
        let repeated = from_bundles.iter().find(|warning| warning.message == *message);
        warnings.push(repeated.cloned().unwrap_or_else(|| Notice::new(Cause::Source, message)));
        // After a restart, `message` is the whole stored condition, which includes the Bundles' warnings.
        from_bundles.retain(|warning| !message.contains(&warning.message));
    }
    warnings.extend(from_bundles);
    warnings
}
