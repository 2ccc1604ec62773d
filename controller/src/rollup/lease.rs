//! Reads an agent's Lease: its heartbeat, its versions, and what the member runs that the hub has no record of.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use tidegate_api::{AgentStatus, KeptVolume, labels};
use tidegate_model::Key;
use tidegate_model::base::{limits, names, syntax};
use tidegate_model::features::Features;
use tidegate_model::status::conditions;

use crate::hub::Hub;

/// The agent's status, and when the cluster will be offline if no heartbeat comes.
///
/// Three missed heartbeats make it offline, and one brings it back. Only every fifth is copied to `lastSeen`, so that
/// a heartbeat is not also a write of the Cluster.
pub fn check_in(hub: &Hub, namespace: &str, old: &AgentStatus) -> (AgentStatus, Option<Timestamp>) {
    let lease = hub.caches.leases.get(&Key::new(namespace, names::AGENT)).unwrap_or_default();
    let short_annotation = |key| limits::cut(lease.annotations().get(key).map_or("", String::as_str), 63);
    let version = short_annotation(labels::AGENT_VERSION);
    let kubernetes_version = short_annotation(labels::KUBERNETES_VERSION);
    let features = limits::cut(&Features::declared(lease.annotations()).to_string(), limits::DETAIL_BYTES);
    let age_recipient = lease.annotations().get(labels::AGE_RECIPIENT).filter(|text| is_age_recipient(text));
    let age_recipient = age_recipient.cloned().unwrap_or_default();
    let lease = lease.spec.clone().unwrap_or_default();
    let Some(beat) = lease.renew_time.map(|time| time.0) else {
        return (AgentStatus { offline: true, ..old.clone() }, None);
    };
    let lease_seconds = i64::from(lease.lease_duration_seconds.unwrap_or_default());
    let seen = old.last_seen.parse::<Timestamp>().ok();
    // The hub's times have whole seconds, so the beat may have been up to one later.
    let offline_at = beat.max(*hub.watching_since.lock()) + SignedDuration::from_secs(lease_seconds.max(0) + 1);
    let offline = Timestamp::now() >= offline_at || (old.offline && seen >= Some(beat));
    let is_due =
        offline != old.offline || seen.is_none_or(|seen| beat.as_second() - seen.as_second() >= lease_seconds * 5 / 3);
    let namespace = limits::cut(&lease.holder_identity.unwrap_or_default(), 63);
    let last_seen = if is_due { conditions::time(beat) } else { old.last_seen.clone() };
    let agent = AgentStatus { last_seen, offline, namespace, version, features, kubernetes_version, age_recipient };
    (agent, (!offline).then_some(offline_at))
}

/// People paste it into commands.
fn is_age_recipient(text: &str) -> bool {
    text.starts_with("age1") && text.len() < 100 && text.chars().all(|it| it.is_ascii_alphanumeric())
}

/// What the member runs with no deployment on the hub, and the deployments that have no Bundle. The agent's list is
/// not trusted to hold only names.
pub fn orphans(hub: &Hub, namespace: &str) -> Vec<String> {
    let listed = annotation(hub, namespace, labels::ORPHANS);
    let is_unknown = |name: &&str| {
        syntax::short_name(name).is_ok() && hub.caches.deployments.get(&Key::new(namespace, name)).is_none()
    };
    let mut deployed = hub.caches.deployments.in_namespace(namespace);
    deployed.retain(|found| {
        !found.spec.remove && found.bundle().is_some_and(|bundle| hub.caches.bundles.get(&bundle).is_none())
    });
    let all =
        listed.split(',').filter(is_unknown).map(String::from).chain(deployed.iter().map(|found| found.name_any()));
    all.take(limits::ORPHANS).collect()
}

/// The volumes of these orphans, as the agent lists them. Its list is not trusted to be short.
pub fn kept_volumes(hub: &Hub, namespace: &str, orphans: &[String]) -> Vec<KeptVolume> {
    let listed = annotation(hub, namespace, labels::KEPT_VOLUMES);
    let mut volumes: Vec<KeptVolume> = serde_json::from_str(&listed).unwrap_or_default();
    volumes.retain(|volume| orphans.contains(&volume.orphan) && serde_json::json!(volume).to_string().len() < 600);
    volumes.truncate(limits::KEPT_VOLUMES);
    volumes
}

/// Fleet's Helm releases that no bundle claims, as the agent lists them.
pub fn unclaimed(hub: &Hub, namespace: &str) -> Vec<String> {
    let is_release = |text: &&str| {
        (3..=120).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || "-./".contains(c))
    };
    annotation(hub, namespace, labels::UNCLAIMED)
        .split(',')
        .filter(is_release)
        .take(limits::ORPHANS)
        .map(Into::into)
        .collect()
}

/// An annotation of the agent's Lease.
fn annotation(hub: &Hub, namespace: &str, key: &str) -> String {
    let lease = hub.caches.leases.get(&Key::new(namespace, names::AGENT));
    lease.and_then(|lease| lease.annotations().get(key).cloned()).unwrap_or_default()
}
