//! The status of a Cluster, and of a ClusterGroup.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use tidegate::api::{
    AgentStatus, Cluster, ClusterDisplay, ClusterGroupDisplay, ClusterGroupStatus, ClusterStatus, State, labels,
};
use tidegate::fleet::windows::Calendars;
use tidegate::fleet::{bundle_of, is_deleted};
use tidegate::runtime::Key;
use tidegate::status::Tally;
use tidegate::status::conditions::{self, STALLED, Verdict, WARNING};
use tidegate::targeting::selector;
use tidegate::variant::Recipe;
use tidegate::window::{self, Phase};
use tidegate::{limits, names, support, syntax};

use super::headline::{self, Headline, OFFLINE};
use crate::hub::{Hub, time_until};

const PROCESSED: &str = "Processed";
const IMPORTED: &str = "Imported";
const WAIT_CHECK_IN: &str = "WaitCheckIn";
const OLD_AGENT: &str = "its agent is older than 0.2.0, and knows nothing of moves, correctDrift, readBack, ignore, \
    deleteNamespace and allowedTargetNamespaceSelector; upgrade it";

pub async fn cluster(hub: Arc<Hub>, key: Key) -> anyhow::Result<()> {
    let Some(cluster) = hub.caches.clusters.get(&key).filter(|cluster| !is_deleted(&**cluster) && hub.owns(&**cluster))
    else {
        return Ok(());
    };
    let provision = hub.ledger.provisions.read().get(&key).filter(|found| found.cluster_uid == cluster.uid()).cloned();
    // Provisioning wakes this when it is done.
    let Some(provision) = provision else { return Ok(()) };
    let (mut tally, mut repos) = (Tally::default(), BTreeMap::new());
    for (bundle, account) in hub.caches.accounts.all() {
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
        .window(&tidegate::fleet::targets::context(&cluster), &cluster.spec)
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
    let install = hub.ledger.installs.read().get(&key).filter(|found| found.cluster_uid == cluster.uid()).cloned();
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

/// Judges the Lease, and tells when the cluster is offline if no beat comes. Three missed beats make it offline, and
/// one seen brings it back. Only every fifth beat is copied, so that a heartbeat is not also a Cluster write.
fn check_in(hub: &Hub, namespace: &str, old: &AgentStatus) -> (AgentStatus, Option<Timestamp>) {
    let lease = hub.caches.leases.get(&Key::new(namespace, names::AGENT)).unwrap_or_default();
    let [version, kubernetes_version] = [labels::AGENT_VERSION, labels::KUBERNETES_VERSION]
        .map(|key| limits::cut(lease.annotations().get(key).map_or("", String::as_str), 63));
    let lease = lease.spec.clone().unwrap_or_default();
    let Some(beat) = lease.renew_time.map(|time| time.0) else {
        return (AgentStatus { offline: true, ..old.clone() }, None);
    };
    let (three_beats, seen) =
        (i64::from(lease.lease_duration_seconds.unwrap_or_default()), old.last_seen.parse::<Timestamp>().ok());
    // The hub's times have whole seconds, so the beat may have been up to one later.
    let dark_at = beat.max(*hub.seeing_since.lock()) + SignedDuration::from_secs(three_beats.max(0) + 1);
    let offline = Timestamp::now() >= dark_at || (old.offline && seen >= Some(beat));
    let is_news =
        offline != old.offline || seen.is_none_or(|seen| beat.as_second() - seen.as_second() >= three_beats * 5 / 3);
    let namespace = limits::cut(&lease.holder_identity.unwrap_or_default(), 63);
    let last_seen = if is_news { conditions::time(beat) } else { old.last_seen.clone() };
    let agent = AgentStatus { last_seen, offline, namespace, version, kubernetes_version };
    (agent, (!offline).then_some(dark_at))
}

/// What the agent has no order for, and what has an order but no Bundle. The agent's word is not trusted to be names.
fn orphans(hub: &Hub, namespace: &str) -> Vec<String> {
    let told = told(hub, namespace, labels::ORPHANS);
    let is_unknown = |name: &&str| {
        syntax::short_name(name).is_ok() && hub.caches.deployments.get(&Key::new(namespace, name)).is_none()
    };
    let mut deployed = hub.caches.deployments.in_namespace(namespace);
    deployed.retain(|found| {
        !found.spec.remove && bundle_of(found).is_some_and(|bundle| hub.caches.bundles.get(&bundle).is_none())
    });
    let all = told.split(',').filter(is_unknown).map(String::from).chain(deployed.iter().map(|found| found.name_any()));
    all.take(limits::ORPHANS).collect()
}

fn unclaimed(hub: &Hub, namespace: &str) -> Vec<String> {
    let is_release = |text: &&str| {
        (3..=120).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || "-./".contains(c))
    };
    told(hub, namespace, labels::UNCLAIMED)
        .split(',')
        .filter(is_release)
        .take(limits::ORPHANS)
        .map(Into::into)
        .collect()
}

/// An annotation of the agent's Lease.
fn told(hub: &Hub, namespace: &str, key: &str) -> String {
    let lease = hub.caches.leases.get(&Key::new(namespace, names::AGENT));
    lease.and_then(|lease| lease.annotations().get(key).cloned()).unwrap_or_default()
}

fn is_online(cluster: &Cluster) -> bool {
    cluster.status.as_ref().is_some_and(|status| !status.agent.offline)
}

pub async fn group(hub: Arc<Hub>, key: Key) -> anyhow::Result<()> {
    let Some(group) = hub.caches.groups.get(&key).filter(|group| hub.owns(&**group)) else { return Ok(()) };
    let mut members = hub.caches.members(&key.namespace);
    members.retain(|(_, facts)| facts.groups.iter().any(|joined| joined.name == key.name));
    let (accounts, mut tally, mut not_ready) = (hub.caches.accounts.all(), Tally::default(), Vec::new());
    for (cluster, facts) in &members {
        let (cluster_key, mut ready) = (Key::of(&**cluster), is_online(cluster));
        for (bundle, report) in
            accounts.iter().filter_map(|(bundle, account)| Some((bundle, account.reports.get(&cluster_key)?)))
        {
            tally.add(|| bundle.name.clone(), report);
            ready &= report.removing || report.state == State::Ready;
        }
        not_ready.extend((!ready).then(|| facts.name.clone()));
    }
    let (count, not_ready_count) = (i64::try_from(members.len())?, i64::try_from(not_ready.len())?);
    not_ready.truncate(limits::STATUS_ENTRIES);
    let listed = not_ready.join(",");
    let headline = match Headline::of(&tally, "Bundle") {
        _ if count == 0 => Headline::other("NoClusters", "no cluster matches spec.selector", false),
        fine if fine.is_ready() && not_ready_count > 0 => {
            let is_new = members
                .iter()
                .any(|(cluster, _)| cluster.status.as_ref().is_none_or(|status| status.agent.last_seen.is_empty()));
            Headline::other(
                if is_new { WAIT_CHECK_IN } else { OFFLINE },
                &format!("no agent is checking in for {listed}"),
                true,
            )
        }
        headline => headline,
    };
    let error = group.spec.selector.as_ref().and_then(|written| selector::parse(written).err());
    let error = error.map(|error| format!("spec.selector is invalid: {error}"));
    let headline = headline.stalled_by(error.as_deref());
    let old = group.status.clone().unwrap_or_default();
    let names = if listed.is_empty() { listed } else { format!(" ({listed})") };
    let new = ClusterGroupStatus {
        conditions: headline.conditions(&old.conditions, &[], vec![Verdict::unless(PROCESSED, error.as_deref())]),
        cluster_count: count,
        non_ready_cluster_count: not_ready_count,
        non_ready_clusters: not_ready,
        display: ClusterGroupDisplay {
            ready_clusters: format!("{}/{count}{names}", count - not_ready_count),
            ready_bundles: tally.fraction(),
            state: headline.state,
        },
        resource_counts: tally.counts,
        summary: tally.summary,
        observed_generation: group.metadata.generation.unwrap_or_default(),
    };
    let stored = headline::publish(&hub, &*group, [&old, &new], |status| &status.conditions).await?;
    hub.caches.groups.catch_up(stored.as_ref()).await;
    Ok(())
}
