//! Decides, with no I/O, what to write for each cluster of a Bundle and what to report of it.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use tidegate_api::{ClusterSet, Dependency, HeldRemovals, Requests, RolloutStatus, State, Summary, labels};
use tidegate_model::status::{Report, Tally};
use tidegate_model::window::Phase;
use tidegate_model::{Key, status};
use tidegate_plan::rollout;
use tidegate_plan::rollout::{Hold, PartitionPlan, Plan, Step};

use super::candidate::{Candidate, status_of};
use super::places::ClusterState;
use super::siblings::Siblings;
use super::targets::Resolved;
use super::{Deployment, stamp, withdraw};

/// What the Bundle asks of its deployments.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Intent {
    Deploy {
        paused: bool,
    },
    /// The Bundle was deleted.
    Remove,
    /// The Bundle is gone, or is going with its namespace or CRD. Earlier orders stand, and no new one is given.
    Abandon,
}

/// What holds for all the clusters of a Bundle.
pub struct BundleContext<'a> {
    pub bundle: &'a Key,
    pub labels: &'a BTreeMap<String, String>,
    pub depends_on: &'a [Dependency],
    pub intent: Intent,
    /// The Bundle or its GitRepo says `keepResources`, which may not have reached the deployments yet.
    pub keep: bool,
    pub resolved: &'a Resolved,
    pub memory: RolloutStatus,
    pub requests: Requests,
    pub now: Timestamp,
    /// No deadline counts from earlier than this.
    pub seeing_since: Timestamp,
    pub siblings: &'a Siblings,
    /// When the hub learnt what the Bundle says now.
    pub read_at: String,
    /// When its folder was found renamed, if its chart's release would change with that.
    pub renamed_at: String,
    /// The removals that began to wait up to this time are approved.
    pub approved_until: String,
}

impl BundleContext<'_> {
    pub fn approves(&self, held_at: &str) -> bool {
        !held_at.is_empty() && held_at <= self.approved_until.as_str()
    }
}

#[derive(Debug)]
pub enum Write {
    Create(Deployment),
    Update(Deployment),
    /// An update that gives the order to remove.
    Withdraw(Deployment),
    Delete(Deployment),
}

#[derive(Debug, Default)]
pub struct Decision {
    pub writes: Vec<(Key, Write)>,
    /// The state of each cluster once the writes are made.
    pub reports: BTreeMap<Key, Report>,
    pub plan: Plan,
    /// The cluster of each of the plan's seats.
    pub seats: Vec<Key>,
    /// Each hold, the most telling first, with what is said of the first cluster that it holds.
    pub holds: BTreeMap<Hold, String>,
    /// The clusters that go past gates and windows.
    pub hurried: Vec<String>,
    pub created: usize,
    pub max_new: usize,
    pub unrendered: ClusterSet,
    pub held: HeldRemovals,
    /// Why the first of those waits.
    pub braked: Option<String>,
    /// Every deployment that is no longer wanted has its order to remove.
    pub is_withdrawn: bool,
    /// Something waits for another Bundle of the same source.
    pub awaits_siblings: bool,
}

impl Decision {
    /// Counts a deletion that has waited for approval since `held_at`, and gives `why` back.
    pub fn brake(&mut self, held_at: &str, why: String) -> String {
        self.held = HeldRemovals { count: self.held.count + 1, latest: held_at.max(&self.held.latest).into() };
        self.braked.get_or_insert_with(|| why.clone());
        why
    }

    /// The clusters of one partition, counted by state. `reports` are this decision's, after its writes.
    pub fn summary_of(&self, partition: &PartitionPlan, reports: &BTreeMap<Key, Report>) -> Summary {
        let mut tally = Tally::default();
        for report in partition.members.iter().filter_map(|seat| reports.get(&self.seats[*seat])) {
            tally.add(String::new, report);
        }
        Summary { non_ready_resources: Vec::new(), ..tally.summary }
    }

    /// What would keep the next change from some cluster for good, although all may be Ready now.
    pub fn gaps(&self, bundle: &str) -> Vec<String> {
        let Plan { unplaced, empty_gates, .. } = &self.plan;
        let unplaced = unplaced.first().map(|seat| {
            let more = if unplaced.len() > 1 { format!(" (and {} more)", unplaced.len() - 1) } else { String::new() };
            format!("{}{more} is in no partition of {bundle}, so it gets no change", self.seats[*seat])
        });
        let empty =
            |name| format!("the partition {name} of {bundle} has a gate and no cluster, so no change gets past it");
        unplaced.into_iter().chain(empty_gates.iter().map(empty)).collect()
    }

    /// Why the rollout has stopped, if it has.
    pub fn halt(&self, bundle: &str) -> Option<String> {
        let RolloutStatus { revision, halted, rolled_back, .. } = &self.plan.memory;
        let done = match (rolled_back, self.plan.rollback_waits) {
            (true, true) => "is to be rolled back once a pause or a freeze ends",
            (true, false) => "is rolled back",
            (false, _) => "has halted",
        };
        // With no cluster left to roll out to, it holds nothing up.
        (!halted.is_empty() && !self.seats.is_empty())
            .then(|| format!("revision {revision} {done}: {halted}; push a fix, or run `tidegate retry {bundle}`"))
    }
}

pub fn decide(orders: &BundleContext, places: &[ClusterState]) -> Decision {
    let (bundle_paused, Resolved { strategy, inputs, .. }) =
        (orders.intent == Intent::Deploy { paused: true }, orders.resolved);
    let mut decision = Decision {
        max_new: strategy.max_new(orders.resolved.targets.len()),
        is_withdrawn: true,
        ..Decision::default()
    };
    let (mut targeted, leaving) = (Vec::new(), places.iter().filter_map(withdraw::unordered).count());
    for place in places {
        match &place.wanted {
            Some(wanted) => targeted.push(Candidate::new(orders, place, wanted, bundle_paused)),
            None => withdraw::decide(place, orders, leaving, &mut decision),
        }
    }
    let mut memory = orders.memory.clone();
    if !inputs.is_empty() {
        let commit = orders.labels.get(labels::COMMIT).map_or("", String::as_str);
        let is_clear = targeted.iter().all(|candidate| candidate.wanted.is_ok());
        let change = Some(targeted.iter().any(Candidate::is_restaged)).filter(|change| *change || is_clear);
        rollout::advance(&mut memory, inputs, change, commit, orders.now);
    }
    let seats: Vec<_> = targeted.iter().map(|candidate| candidate.seat(orders, &memory.revision)).collect();
    let plan = rollout::plan(&seats, strategy, &memory, &orders.requests, orders.now);
    let is_asked = orders.requests.revision == memory.revision;
    for (index, (candidate, seat)) in targeted.iter().zip(&seats).enumerate() {
        let (cluster, step, is_hurried) = (&candidate.place.cluster, &plan.steps[index], plan.hurried[index]);
        let next = candidate.next(orders, step, &memory.revision, is_hurried);
        let mut report = candidate.report(next.as_ref(), step);
        report.staged = candidate.wanted.is_ok() && next.is_some();
        if let Some(next) = &next {
            decision.awaits_siblings |= status::awaits_heirs(&status_of(next));
            if !next.spec.held_at.is_empty() && stamp::refused(next).is_some() {
                let mend = format!("bring the Bundle up to date, or run `tidegate approve {}`", orders.bundle.name);
                let why = format!("{} has taken a later order, as after a restore of the hub; {mend}", cluster.name);
                report = report.explained(decision.brake(&next.spec.held_at, why));
            }
        }
        (report.offline, report.blamed) =
            (candidate.place.dark_since.is_some(), plan.memory.failed.contains(&seat.name));
        let report = match (&candidate.wanted, step, &candidate.place.waits_for) {
            (Err(error), ..) | (_, Step::Hold(Hold::Dependency), Some(Err(error))) => report.failed(error.clone()),
            (_, Step::Hold(hold), _) => {
                let message = explain(hold, candidate.place, &orders.bundle.name, bundle_paused);
                decision.holds.entry(hold.clone()).or_insert_with(|| format!("{}: {message}", cluster.name));
                if report.message.is_empty() { report.explained(message) } else { report }
            }
            _ if next.is_none() => report.explained("waiting for the cluster's namespace on the hub".into()),
            _ if report.state == State::WaitApplied && candidate.paused => {
                report.explained(explain(&Hold::Paused, candidate.place, &orders.bundle.name, bundle_paused))
            }
            _ => report,
        };
        decision.reports.insert(cluster.clone(), report);
        decision.seats.push(cluster.clone());
        match (candidate.existing, next) {
            (None, Some(next)) => {
                decision.created += 1;
                decision.writes.push((cluster.clone(), Write::Create(next)));
            }
            (Some(existing), Some(next)) if *existing != next => {
                decision.writes.push((cluster.clone(), Write::Update(next)))
            }
            _ => {}
        }
    }
    let all_but = targeted.iter().filter(|candidate| candidate.wanted.is_err()).count() * 2 > targeted.len();
    let listed = targeted
        .iter()
        .filter(|candidate| candidate.wanted.is_err() != all_but)
        .take(tidegate_model::base::limits::RESOURCE_KEYS);
    let mut clusters: Vec<String> = listed.map(|candidate| candidate.place.cluster.to_string()).collect();
    clusters.sort();
    Decision {
        unrendered: ClusterSet { all_but, clusters },
        plan,
        hurried: if is_asked { orders.requests.now.clone() } else { Vec::new() },
        ..decision
    }
}

pub fn explain(hold: &Hold, place: &ClusterState, bundle: &str, bundle_paused: bool) -> String {
    let what = if place.opening.phase == Phase::Frozen { "a freeze to end" } else { "its window" };
    match (hold, &place.waits_for, place.opening.opens_at) {
        (Hold::Paused, ..) if !bundle_paused && !place.paused => place.suspension().into(),
        (Hold::Paused, ..) => format!("the {} is paused", if bundle_paused { "bundle" } else { "cluster" }),
        (Hold::Approval { .. }, ..) => format!("{hold}: run `tidegate approve {bundle}`"),
        (Hold::Dependency, Some(Ok(message)), _) => message.clone(),
        (Hold::Window, _, Some(opens_at)) => format!("waiting for {what}, at {opens_at:.0}"),
        (Hold::Window, ..) => format!("waiting for {what}; no opening is in sight, so check the Schedules"),
        _ => hold.to_string(),
    }
}
