//! What applies to all the clusters of a Bundle, parsed once from its snapshot.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use tidegate_api::{HeldRemovals, Origin, RemovedFrom, Requests, RolloutStatus, labels};
use tidegate_model::source::{is_retired, read_time, retired_time};

use super::holds;
use super::snapshot::{BundleSnapshot, ClusterState};
use super::state::MoveGuard;
use crate::rollout::{self, RolloutTarget};

/// Why the annotation `tidegate.io/removals-approved` is ignored.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum InvalidApproval {
    #[error("it is not a time")]
    NotATime,
    /// It would approve removals that nobody has seen yet.
    #[error("it lay in the future when it was set")]
    Future,
}

pub struct BundleContext<'a> {
    pub snapshot: &'a BundleSnapshot,
    /// In whole milliseconds, as times are stored.
    pub now: Timestamp,
    pub rollout: RolloutStatus,
    pub requests: Requests,
    /// Those of the render. A retired Bundle has others while some Bundle replaces it.
    pub inputs: Option<String>,
    /// Where a change comes from that this plan finds. `None` if it comes from a Cluster.
    pub origin: Option<Origin>,
    /// How often `tidegate retry` has run, with a request that this plan is to carry out.
    pub attempt: u32,
    /// The entries of `status.rollout.removed`, by cluster.
    pub removed: BTreeMap<&'a str, &'a RemovedFrom>,
    /// When the hub learnt what the Bundle now says.
    pub read_at: Timestamp,
    /// When the Bundle's folder was found renamed, if its chart's release would change with that.
    pub renamed_at: Option<Timestamp>,
    /// What began to wait up to this time is approved.
    pub approved_until: Option<Result<Timestamp, InvalidApproval>>,
    /// The entries of `tidegate.io/volumes-approved`.
    pub volume_approvals: BTreeSet<&'a str>,
    /// The entries of `tidegate.io/reapply`, by cluster.
    pub reapplies: BTreeMap<String, String>,
}

impl<'a> BundleContext<'a> {
    pub fn new(snapshot: &'a BundleSnapshot, now: Timestamp) -> Self {
        let now = whole_milliseconds(now);
        let status = snapshot.bundle.as_ref().and_then(|bundle| bundle.status.as_ref());
        let mut rollout = status.map(|status| status.rollout.clone()).unwrap_or_default();
        rollout.rules = snapshot.gate_rules().unwrap_or_default().into_owned();
        if rollout.has_hidden_inputs && snapshot.clusters.iter().any(|cluster| is_revealed(snapshot, cluster)) {
            // They count as new, or they could pass through the gates of the revision before them.
            rollout.inputs.clear();
        }
        let requests = snapshot.annotation(labels::REQUESTS).and_then(|json| serde_json::from_str(json).ok());
        let requests = requests.filter(|requests: &Requests| requests.revision == rollout.revision).unwrap_or_default();
        let suffix = if snapshot.bundle.as_deref().is_some_and(is_retired) && snapshot.siblings.is_replaced() {
            "-replaced"
        } else {
            ""
        };
        let inputs = snapshot.resolved.inputs.as_ref().map(|inputs| format!("{inputs}{suffix}"));
        let removed = status.iter().flat_map(|status| &status.rollout.removed);
        let by_cluster = |entry: &'a RemovedFrom| entry.clusters.iter().map(move |cluster| (cluster.as_str(), entry));
        let retired = snapshot.bundle.as_deref().filter(|bundle| is_retired(bundle));
        let retired_at = retired.map(|bundle| retired_time(bundle).unwrap_or_default());
        let held = status.map(|status| status.held_removals.clone()).unwrap_or_default();
        Self {
            snapshot,
            now,
            read_at: read_at(snapshot, &rollout, now),
            // Without the inputs, nothing can be put down to a Cluster.
            origin: inputs.as_ref().map_or(Some(Origin::Bundle), |inputs| rollout::origin(&rollout, inputs)),
            inputs,
            attempt: rollout.attempt.saturating_add(u32::from(requests.retries > rollout.retries)),
            removed: removed.flat_map(by_cluster).collect(),
            rollout,
            volume_approvals: snapshot.annotation(labels::VOLUMES_APPROVED).unwrap_or_default().split(',').collect(),
            reapplies: serde_json::from_str(snapshot.annotation(labels::REAPPLY).unwrap_or_default())
                .unwrap_or_default(),
            requests,
            renamed_at: retired_at.filter(|_| snapshot.siblings.successor.is_some()).map(whole_milliseconds),
            approved_until: snapshot.annotation(labels::REMOVALS_APPROVED).map(|text| parse_approval(text, &held, now)),
        }
    }

    pub fn name(&self) -> &str {
        &self.snapshot.key.name
    }

    /// The name of a cluster's first partition, if the Bundle has gates.
    pub fn partition_of(&self, target: &RolloutTarget) -> Option<String> {
        let place = *target.partitions.first()?;
        Some(self.snapshot.resolved.strategy.rules.partitions.get(place)?.name(place))
    }

    /// Whether `tidegate approve` covers what has waited since `held_at`.
    pub fn approves(&self, held_at: Option<Timestamp>) -> bool {
        matches!((held_at, self.approved_until), (Some(held_at), Some(Ok(until))) if held_at <= until)
    }

    /// `current`, with the pending receivers of this moment.
    pub fn refreshed_guard(&self, current: &MoveGuard, cluster: &ClusterState) -> MoveGuard {
        let receivers = self.snapshot.siblings.pending_receivers(&cluster.key);
        // With no receiver pending, this deployment is as new as anything that its source has staged on the cluster.
        let caught_up_to = if receivers.is_empty() { cluster.last_staged_at } else { None };
        MoveGuard {
            pending_receivers: receivers.iter().map(ToString::to_string).collect(),
            staged_at: current.staged_at.max(caught_up_to),
        }
    }
}

/// Whether the newest revision can be staged on a cluster again, after an error or with a newer agent.
fn is_revealed(snapshot: &BundleSnapshot, cluster: &ClusterState) -> bool {
    let Some(Ok(desired)) = &cluster.desired else { return false };
    snapshot.was_left_out(cluster) && holds::excluding(cluster, desired, cluster.existing.as_deref()).is_none()
}

fn whole_milliseconds(time: Timestamp) -> Timestamp {
    Timestamp::from_millisecond(time.as_millisecond()).unwrap_or(time)
}

fn parse_approval(text: &str, held: &HeldRemovals, now: Timestamp) -> Result<Timestamp, InvalidApproval> {
    match text.parse::<Timestamp>() {
        // `latest` may come from an earlier leader, whose clock was ahead of this one.
        Ok(until) if text == held.latest || (until <= now && text != held.ignored_approval) => Ok(until),
        Ok(_) => Err(InvalidApproval::Future),
        Err(_) => Err(InvalidApproval::NotATime),
    }
}

/// A Bundle that is written by hand was never read from a source, so the start of its revision stands in.
fn read_at(snapshot: &BundleSnapshot, rollout: &RolloutStatus, now: Timestamp) -> Timestamp {
    let is_current = rollout.inputs == snapshot.resolved.inputs.as_deref().unwrap_or_default();
    let revision_start = rollout.current().filter(|_| is_current).and_then(|entry| entry.started_at.parse().ok());
    let read = snapshot.bundle.as_deref().and_then(|bundle| retired_time(bundle).or(read_time(bundle)));
    // The history has whole seconds, so the next reconcile will find this same time there.
    let this_second = Timestamp::from_second(now.as_second()).unwrap_or(now);
    // A time from a clock that runs ahead would outrank the specs that follow.
    whole_milliseconds(read.or(revision_start).unwrap_or(this_second).min(now))
}
