//! The status of a Cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{AgentStatus, ClusterDisplay, ClusterStatus, State};
use tidegate_model::base::{names, support};
use tidegate_model::relations::is_deleted;
use tidegate_model::status::conditions::{STALLED, Verdict, WARNING};
use tidegate_model::status::{Tally, conditions};
use tidegate_model::variant::Recipe;
use tidegate_model::window::Phase;
use tidegate_model::{Key, window};
use tidegate_runtime::dispatch::windows::Calendars;

use super::headline;
use super::headline::{Headline, OFFLINE};
use super::lease::{check_in, orphans, unclaimed};
use crate::hub::{Hub, time_until};

pub const PROCESSED: &str = "Processed";
const IMPORTED: &str = "Imported";
pub const WAIT_CHECK_IN: &str = "WaitCheckIn";
const OLD_AGENT: &str = "its agent is older than 0.2.0, and knows nothing of moves, correctDrift, readBack, ignore, \
    deleteNamespace and allowedTargetNamespaceSelector; upgrade it";

pub async fn cluster(hub: Arc<Hub>, key: Key) -> anyhow::Result<()> {
    let Some(cluster) = hub.caches.clusters.get(&key).filter(|cluster| !is_deleted(&**cluster) && hub.owns(&**cluster))
    else {
        return Ok(());
    };
    let provision = hub.state.provisions.read().get(&key).filter(|found| found.cluster_uid == cluster.uid()).cloned();
    // Provisioning wakes this when it is done.
    let Some(provision) = provision else { return Ok(()) };
    let (mut tally, mut repos) = (Tally::default(), BTreeMap::new());
    for (bundle, account) in hub.caches.reports.all() {
        let Some(report) = account.reports.get(&key) else { continue };
        tally.add(|| bundle.name.clone(), report);
        if let Some(repo) = account.repo.clone().filter(|_| !report.removing) {
            *repos.entry(repo).or_insert(true) &= report.state == State::Ready;
        }
    }
    let old = cluster.status.clone().unwrap_or_default();
    let namespace = names::cluster_namespace(&key.namespace, &key.name);
    hub.until_current().await;
    let (agent, dark_at) = check_in(&hub, &namespace, &old.agent);
    let now = Timestamp::now();
    let own = Recipe::default()
        .window(&tidegate_runtime::dispatch::targets::context(&cluster), &cluster.spec)
        .map_err(|error| error.to_string());
    let windows =
        own.and_then(|own| Calendars::default().of(&hub.caches, &cluster, &hub.caches.facts_of(&cluster), own));
    let opening =
        windows.as_ref().ok().filter(|windows| !windows.is_empty()).map(|windows| window::opening(windows, now));
    if let Some(next) = dark_at.into_iter().chain(opening.and_then(|opening| opening.until)).min() {
        hub.queues.cluster_status.wake_after(key.clone(), time_until(next));
    }
    let error = provision.outcome.as_ref().err().map(String::as_str);
    let headline = match agent.last_seen.as_str() {
        "" => {
            Headline::other(WAIT_CHECK_IN, "its agent has never checked in; start tidegate-agent on the member", true)
        }
        seen if agent.offline => Headline::other(OFFLINE, &format!("its agent was last seen at {seen}"), false),
        _ => Headline::of(&tally, "Bundle"),
    };
    let install = hub.state.installs.read().get(&key).filter(|found| found.cluster_uid == cluster.uid()).cloned();
    let mut steps = vec![Verdict::unless(PROCESSED, error)];
    let imported = match &install {
        Some(install) => Some(Verdict::unless(IMPORTED, install.error.as_deref())),
        // It stands until the first attempt after a restart.
        None => conditions::find(&old.conditions, IMPORTED)
            .filter(|_| !cluster.spec.kube_config_secret.is_empty())
            .map(|found| Verdict::because(IMPORTED, found.is_true(), &found.reason, &found.message)),
    };
    let not_imported = imported.as_ref().filter(|verdict| !verdict.holds).map(|verdict| verdict.message.clone());
    steps.extend(imported);
    let headline =
        headline.stalled_by(error.or(not_imported.as_deref()).or(windows.as_ref().err().map(String::as_str)));
    let mut warnings: Vec<String> =
        support::cluster(&cluster.spec).iter().map(ToString::to_string).chain(tally.warnings()).collect();
    warnings.extend((agent.version.is_empty() && !agent.offline).then(|| OLD_AGENT.into()));
    let orphans = orphans(&hub, &namespace);
    warnings.extend((!orphans.is_empty()).then(|| {
        let command = format!("tidegate -n {} cluster remove-orphan {} {}", key.namespace, key.name, orphans.join(" "));
        format!("the member still runs deployments that the hub no longer knows; to remove them, run `{command}`")
    }));
    let unclaimed = unclaimed(&hub, &namespace);
    warnings.extend((!unclaimed.is_empty()).then(|| {
        format!("no bundle claims these Helm releases of Fleet's, which are left alone: {}", unclaimed.join(", "))
    }));
    let new = ClusterStatus {
        unclaimed,
        conditions: headline.conditions(&old.conditions, &warnings, steps),
        agent_install: install.map_or_else(|| old.agent_install.clone(), |install| install.inputs),
        namespace: if error.is_none() { namespace } else { String::new() },
        ready_git_repos: repos.values().map(|ready| i64::from(*ready)).sum(),
        desired_ready_git_repos: repos.values().map(|_| 1).sum(),
        orphans,
        agent,
        scheduled: opening.is_some(),
        active_schedule: opening.is_some_and(|opening| opening.phase == Phase::Open),
        display: ClusterDisplay { ready_bundles: tally.fraction(), state: headline.state },
        resource_counts: tally.counts,
        summary: tally.summary,
        observed_generation: cluster.metadata.generation.unwrap_or_default(),
    };
    if let Some(wait) = is_mere_progress(&old, &new).then(|| hub.pace.turn(&key)).flatten() {
        hub.queues.cluster_status.wake_after(key, wait);
        return Ok(());
    }
    let stored = headline::publish(&hub, &*cluster, [&old, &new], |status| &status.conditions).await?;
    hub.caches.clusters.catch_up(stored.as_ref()).await;
    Ok(())
}

/// Whether only deployments on their way to Ready, or a heartbeat, set the two apart.
fn is_mere_progress(old: &ClusterStatus, new: &ClusterStatus) -> bool {
    let rest = |status: &ClusterStatus| {
        let condition = |type_| conditions::find(&status.conditions, type_).map(|found| found.message.clone());
        let (summary, agent) = (&status.summary, AgentStatus { last_seen: String::new(), ..status.agent.clone() });
        let trouble = ([summary.err_applied, summary.modified], [STALLED, WARNING].map(condition));
        (trouble, agent, status.namespace.clone(), status.observed_generation, status.agent_install.clone())
    };
    let has_broken = old.summary.ready == old.summary.desired_ready && new.summary.not_ready > 0;
    old != new && rest(old) == rest(new) && !has_broken
}
