//! The events of Clusters. Those that go offline together are one message, and so is their return.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tidegate_api::{EventType, Notification};

use super::fact::{Fact, Kind, Memory, Wait};
use super::snapshot::ClusterView;
use super::wording::{count, some_of};

const QUIET: Duration = Duration::from_secs(2);
/// What a reconnection may take, beyond the time between two heartbeats.
const MARGIN: Duration = Duration::from_secs(10);

pub fn topic(cluster: &ClusterView) -> String {
    format!("cluster/{}", cluster.name)
}

pub fn facts(clusters: &[ClusterView], memory: &Memory, now: Timestamp) -> Vec<Fact> {
    // Heartbeats are spread over their interval, so the clusters of one outage go offline over as long a time.
    let is_late = |it: &ClusterView| !it.is_offline && it.last_heartbeat + it.interval.mul_f32(1.5) < now;
    let some_are_late = clusters.iter().any(is_late);
    let outage_of = |cluster: &ClusterView| memory.get(&(String::new(), topic(cluster))).map(|last| &last.open);
    let lasting: BTreeSet<&String> = clusters.iter().filter(|it| it.is_offline).filter_map(outage_of).collect();
    let fact = |cluster: &ClusterView| {
        let (event, kind, expects_more) = match cluster.is_offline {
            true => (EventType::ClusterOffline, Kind::Problem, some_are_late),
            false => {
                let kind = Kind::Over(Some(EventType::ClusterOffline));
                (EventType::ClusterOnline, kind, lasting.contains(outage_of(cluster)?))
            }
        };
        Some(Fact {
            topic: topic(cluster),
            kind,
            group: "clusters".into(),
            wait: Wait { quiet: QUIET, expects_more, longest: cluster.interval + MARGIN },
            notification: Notification {
                event: Some(event),
                clusters: vec![cluster.name.clone()],
                total_clusters: clusters.len() as i64,
                ..Notification::default()
            },
            ..Fact::default()
        })
    };
    clusters.iter().filter_map(fact).collect()
}

/// The text, once it is known which clusters are told together.
pub fn message(merged: &Notification) -> String {
    let verb = if merged.clusters.len() == 1 { "is" } else { "are" };
    let state = if merged.event == Some(EventType::ClusterOffline) { "offline" } else { "online again" };
    let all = count(merged.total_clusters as usize, "cluster");
    format!("{} of {all} {verb} {state}: {}", merged.clusters.len(), some_of(&merged.clusters))
}
