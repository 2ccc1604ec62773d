//! Computes and writes the status of a Cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{AgentStatus, Cluster, ClusterDisplay, ClusterStatus, KeptVolume, State};
use tidegate_model::base::{names, support};
use tidegate_model::relations::is_deleted;
use tidegate_model::status::conditions::{STALLED, Verdict, WARNING};
use tidegate_model::status::{Cause, Notice, Tally, conditions, events};
use tidegate_model::variant::ClusterTemplates;
use tidegate_model::window::Phase;
use tidegate_model::{Key, window};
use tidegate_runtime::snapshot::targets::template_context;
use tidegate_runtime::snapshot::windows::WindowParser;

use super::lease::{check_in, kept_volumes, orphans, unclaimed};
use super::overall::{self, Overall, OverallState};
use crate::hub::state::Install;
use crate::hub::{Hub, time_until};

pub const PROCESSED: &str = "Processed";
const IMPORTED: &str = "Imported";

pub async fn cluster(hub: Arc<Hub>, key: Key) -> kube::Result<()> {
    let Some(cluster) = hub.caches.clusters.get(&key).filter(|cluster| !is_deleted(&**cluster) && hub.owns(&**cluster))
    else {
        return Ok(());
    };
    if !hub.caches.has_deployments_of(&key.namespace) {
        hub.await_watch(&hub.queues.cluster_status, key);
        return Ok(());
    }
    let provision = hub.state.provisions.read().get(&key).filter(|found| found.cluster_uid == cluster.uid()).cloned();
    // Provisioning wakes this when it is done.
    let Some(provision) = provision else { return Ok(()) };
    let mut tally = Tally::default();
    let mut repos = BTreeMap::new();
    for (bundle, bundle_report) in hub.caches.reports.all() {
        let Some(report) = bundle_report.clusters.get(&key) else { continue };
        tally.add(|| bundle.name.clone(), report);
        if let Some(repo) = bundle_report.repo.clone().filter(|_| !report.removing) {
            *repos.entry(repo).or_insert(true) &= report.state == State::Ready;
        }
    }
    let old = cluster.status.clone().unwrap_or_default();
    let namespace = names::cluster_namespace(&key.namespace, &key.name);
    hub.until_current().await;
    let (agent, offline_at) = check_in(&hub, &namespace, &old.agent);
    let now = Timestamp::now();
    let own = ClusterTemplates::default().window(&template_context(&cluster), &cluster.spec);
    let mut parser = WindowParser::new(&hub.caches, now);
    let windows = own.and_then(|own| parser.of(&cluster, &hub.caches.facts_of(&cluster), own));
    let opening =
        windows.as_ref().ok().filter(|windows| !windows.is_empty()).map(|windows| window::opening(windows, now));
    if let Some(next) = offline_at.into_iter().chain(opening.and_then(|opening| opening.until)).min() {
        hub.queues.cluster_status.wake_after(key.clone(), time_until(next));
    }
    let error = provision.outcome.as_ref().err().map(ToString::to_string);
    let overall = match agent.last_seen.as_str() {
        "" => {
            let message = "its agent has never checked in; start tidegate-agent on the member";
            Overall::new(OverallState::WaitCheckIn, message)
        }
        seen if agent.offline => Overall::new(OverallState::Offline, &format!("its agent was last seen at {seen}")),
        _ => Overall::of(&tally, "Bundle"),
    };
    let install = hub.state.installs.read().get(&key).filter(|found| found.cluster_uid == cluster.uid()).cloned();
    let imported = imported(&cluster, &old, install.as_ref());
    let problems = [
        error.as_ref().map(|error| Notice::new(Cause::Provisioning, error)),
        imported.as_ref().filter(|step| !step.holds).map(|step| Notice::new(Cause::AgentInstall, &step.message)),
        windows.as_ref().err().map(|error| Notice::new(Cause::Spec, error)),
    ];
    let overall = overall.stalled_by(problems.into_iter().flatten().next());
    let steps = [Verdict::unless(PROCESSED, error.as_deref())].into_iter().chain(imported).collect();
    let orphans = orphans(&hub, &namespace);
    let unclaimed = unclaimed(&hub, &namespace);
    let kept_volumes = kept_volumes(&hub, &namespace, &orphans);
    let warnings = warnings(&cluster, &tally, &orphans, &kept_volumes, &unclaimed);
    let new = ClusterStatus {
        unclaimed,
        conditions: overall.conditions(&old.conditions, &warnings, steps),
        agent_install: install.map_or_else(|| old.agent_install.clone(), |install| install.inputs),
        namespace: if error.is_none() { namespace } else { String::new() },
        ready_git_repos: repos.values().map(|ready| i64::from(*ready)).sum(),
        desired_ready_git_repos: repos.len() as i64,
        orphans,
        kept_volumes,
        agent,
        scheduled: opening.is_some(),
        active_schedule: opening.is_some_and(|opening| opening.phase == Phase::Open),
        display: ClusterDisplay { ready_bundles: tally.fraction(), state: overall.state.to_string() },
        resource_counts: tally.counts,
        summary: tally.summary,
        observed_generation: cluster.metadata.generation.unwrap_or_default(),
    };
    if is_only_progress(&old, &new)
        && let Some(wait) = hub.pace.turn(&key)
    {
        hub.queues.cluster_status.wake_after(key, wait);
        return Ok(());
    }
    let is_new_spec = old.observed_generation != new.observed_generation;
    let events = events::between(&old.conditions, &new.conditions, is_new_spec);
    let stored = overall::write(&hub, &*cluster, &old, &new, events).await?;
    hub.caches.clusters.catch_up(stored.as_ref()).await;
    Ok(())
}

/// The `Imported` condition of a Cluster whose agent the hub installs.
fn imported(cluster: &Cluster, old: &ClusterStatus, install: Option<&Install>) -> Option<Verdict> {
    if let Some(install) = install {
        return Some(Verdict::unless(IMPORTED, install.error.as_deref()));
    }
    // After a restart, the stored condition stays until the first attempt.
    let stored = conditions::find(&old.conditions, IMPORTED).filter(|_| !cluster.spec.kube_config_secret.is_empty())?;
    Some(Verdict::because(IMPORTED, stored.is_true(), &stored.reason, &stored.message))
}

fn warnings(
    cluster: &Cluster,
    tally: &Tally,
    orphans: &[String],
    volumes: &[KeptVolume],
    unclaimed: &[String],
) -> Vec<Notice> {
    let unsupported = support::cluster(&cluster.spec).into_iter().map(|warning| Notice::new(Cause::Spec, warning));
    let mut warnings: Vec<Notice> = unsupported.chain(tally.warnings()).collect();
    if !orphans.is_empty() {
        let Key { namespace, name } = Key::of(cluster);
        let command = format!("tidegate -n {namespace} cluster remove-orphan {name} {}", orphans.join(" "));
        let message = "the member still runs deployments that the hub no longer knows; to remove them, run";
        warnings.push(Notice::new(Cause::Orphans, format!("{message} `{command}`")));
    }
    if !volumes.is_empty() {
        let names: Vec<String> = volumes.iter().map(|volume| volume.key.to_string()).collect();
        let message = format!("these hold data, and are deleted only if you add --volumes: {}", names.join(", "));
        warnings.push(Notice::new(Cause::KeptVolumes, message));
    }
    if !unclaimed.is_empty() {
        let message = "no bundle claims these Helm releases of Fleet's, which are left alone";
        warnings.push(Notice::new(Cause::Unclaimed, format!("{message}: {}", unclaimed.join(", "))));
    }
    warnings
}

/// Whether the two differ only by a heartbeat, or by deployments on their way to Ready. Such a write may be delayed.
fn is_only_progress(old: &ClusterStatus, new: &ClusterStatus) -> bool {
    let has_same_causes = |type_| {
        let causes = |status: &ClusterStatus| conditions::find(&status.conditions, type_).map(|one| one.causes.clone());
        causes(old) == causes(new)
    };
    let has_broken = old.summary.ready == old.summary.desired_ready && new.summary.not_ready > 0;
    old != new
        && !has_broken
        && has_same_causes(STALLED)
        && has_same_causes(WARNING)
        && old.summary.err_applied == new.summary.err_applied
        && old.summary.modified == new.summary.modified
        && old.agent == AgentStatus { last_seen: old.agent.last_seen.clone(), ..new.agent.clone() }
        && old.namespace == new.namespace
        && old.observed_generation == new.observed_generation
        && old.agent_install == new.agent_install
}
