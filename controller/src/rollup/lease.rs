//! What an agent's Lease tells: its heartbeat, its versions, and what the member has that the hub does not know.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use tidegate_api::{AgentStatus, labels};
use tidegate_model::Key;
use tidegate_model::base::{limits, names, syntax};
use tidegate_model::relations::bundle_of;
use tidegate_model::status::conditions;

use crate::hub::Hub;

/// Judges the Lease, and tells when the cluster is offline if no beat comes. Three missed beats make it offline, and
/// one seen brings it back. Only every fifth beat is copied, so that a heartbeat is not also a Cluster write.
pub fn check_in(hub: &Hub, namespace: &str, old: &AgentStatus) -> (AgentStatus, Option<Timestamp>) {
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
pub fn orphans(hub: &Hub, namespace: &str) -> Vec<String> {
    let told = told(hub, namespace, labels::ORPHANS);
    let is_unknown = |name: &&str| {
        syntax::short_name(name).is_ok() && hub.caches.deployments.get(&Key::new(namespace, name)).is_none()
    };
    let mut deployed = hub.caches.deployments.in_namespace(namespace);
    deployed.retain(|found| {
        !found.spec.remove && bundle_of(&**found).is_some_and(|bundle| hub.caches.bundles.get(&bundle).is_none())
    });
    let all = told.split(',').filter(is_unknown).map(String::from).chain(deployed.iter().map(|found| found.name_any()));
    all.take(limits::ORPHANS).collect()
}

pub fn unclaimed(hub: &Hub, namespace: &str) -> Vec<String> {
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
