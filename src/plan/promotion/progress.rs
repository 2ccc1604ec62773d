//! The input of the promotion planner: the revisions, the requests, and how far each stage's clusters have come.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use tidegate_api::{CheckResult, State};
use tidegate_model::Key;

use super::layout::{Stage, Withdrawn};
use super::revisions::Revisions;
use crate::bundle::{BundleReport, Standing};
use crate::rollout::Evidence;

#[derive(Default)]
pub struct PromotionState {
    pub revisions: Revisions,
    /// By stage. One is absent until all its Bundles have been planned for its present commit and clusters.
    pub progress: BTreeMap<String, Progress>,
    /// The stages that have no commit yet, and whose clusters run the Bundles as the hub has them.
    pub settled: BTreeSet<String>,
    /// For each stage that has no commit: the revisions that last changed its clusters. An empty name is one that is not kept.
    pub running: BTreeMap<String, BTreeSet<String>>,
    /// By `namespace/name`, the stage of each cluster, whether it is pinned or not. Read only if there is a request.
    pub stage_of: BTreeMap<String, String>,
    pub withdrawn: Withdrawn,
    /// The Bundles whose rollout of a commit has halted or was rolled back, each with that commit.
    pub failed_changes: BTreeSet<(String, String)>,
    /// By commit, why it could not be read from the remote.
    pub fetch_errors: BTreeMap<String, String>,
}

/// All the Bundles of one stage.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    pub clusters: BTreeMap<Key, ClusterProgress>,
    /// The first Bundle whose rollout has stopped.
    pub halted: Option<Failure>,
    /// The Bundles that some cluster has applied and is not Ready on.
    pub unready_bundles: BTreeSet<String>,
    /// Some partition within the stage is soaking.
    pub is_soaking: bool,
    /// The checks of some partition have not passed. That holds the stage's gate, but keeps no newer commit out.
    pub awaits_checks: bool,
    /// Some cluster is applying the commit, or will with nobody's help.
    pub is_moving: bool,
    /// The clusters on which some Bundle cannot be applied.
    pub erring: BTreeSet<Key>,
    /// By cluster, the results of checks.
    pub checks: BTreeMap<Key, Vec<CheckResult>>,
    /// Some Bundle has `onFailure: Rollback`.
    pub rolls_back: bool,
}

/// One cluster, by the deployment that is furthest from Ready.
#[derive(Clone, Debug)]
pub struct ClusterProgress {
    pub standing: Standing,
    /// What to say and do if that deployment counts as failed.
    pub failure: Failure,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Failure {
    pub cause: String,
    /// The Bundle has `onFailure: Rollback`.
    pub rolls_back: bool,
}

impl Progress {
    /// Up to 100 clusters that have the commit and are not Ready on it, or have failed a check.
    pub(super) fn failing(&self) -> Vec<String> {
        let is_failing = |(key, cluster): &(&Key, &ClusterProgress)| {
            matches!(cluster.standing, Standing::Applying { .. } | Standing::Unhealthy | Standing::Unrendered)
                || self.checks.get(*key).is_some_and(|results| results.iter().any(|result| result.failures > 0))
        };
        self.clusters.iter().filter(is_failing).map(|(key, _)| key.to_string()).take(100).collect()
    }

    /// `reports` has each Bundle that is on the hub, with its latest report.
    pub fn of(stage: &Stage, reports: &[(String, Option<Arc<BundleReport>>)]) -> Option<Self> {
        let commit = stage.commit()?;
        let mut progress = Self::default();
        for (name, report) in reports.iter().filter(|(name, _)| stage.hold(name).is_none()) {
            let report = report.as_ref()?;
            let own = report.stages.get(&stage.name)?;
            if own.version != commit.context.version || !own.is_planned {
                return None;
            }
            let failure = |cause: String| Failure { cause, rolls_back: own.rolls_back };
            progress.halted = progress.halted.or(own.halted.as_ref().map(|why| failure(format!("{name}: {why}"))));
            progress.is_soaking |= own.is_soaking;
            progress.awaits_checks |= own.awaits_checks;
            progress.rolls_back |= own.rolls_back;
            for (cluster, results) in &own.checks {
                progress.checks.entry(cluster.clone()).or_default().extend_from_slice(results);
            }
            for (cluster, standing) in &own.standings {
                let deployment = report.clusters.get(cluster);
                match deployment.map(|deployment| deployment.state) {
                    Some(State::NotReady) => progress.unready_bundles.extend([name.clone()]),
                    Some(State::ErrApplied) => progress.erring.extend([cluster.clone()]),
                    _ => {}
                }
                let detail = || deployment.and_then(|it| it.cause()).map(|it| format!(": {it}")).unwrap_or_default();
                progress.add(cluster, *standing, || failure(format!("{name} on {}{}", cluster.name, detail())));
            }
        }
        if let Some(name) = commit.bundles.keys().find(|name| reports.iter().all(|(other, _)| other != *name)) {
            let failure = || Failure { cause: format!("the Bundle {name} is missing on the hub"), rolls_back: false };
            let clusters: Vec<Key> = progress.clusters.keys().cloned().collect();
            clusters.iter().for_each(|cluster| progress.add(cluster, Standing::Blocked, failure));
        }
        Some(progress)
    }

    pub(super) fn add(&mut self, cluster: &Key, standing: Standing, failure: impl Fn() -> Failure) {
        self.is_moving |= matches!(standing, Standing::Applying { .. } | Standing::Queued);
        let known = self.clusters.get_mut(cluster);
        match (known, standing) {
            (Some(ClusterProgress { standing: Standing::Ready(known), .. }), Standing::Ready(other)) => {
                let weaker = |(one, other): (Evidence, Evidence)| Evidence {
                    at: one.at.min(other.at),
                    ready_for: one.ready_for.min(other.ready_for),
                };
                *known = known.zip(other).map(weaker);
            }
            (Some(known), _) if distance(known.standing) >= distance(standing) => {}
            (_, Standing::Ready(_)) => {
                self.clusters.insert(cluster.clone(), ClusterProgress { standing, failure: Failure::default() });
            }
            _ => {
                self.clusters.insert(cluster.clone(), ClusterProgress { standing, failure: failure() });
            }
        }
    }

    pub fn ready(&self) -> usize {
        self.clusters.values().filter(|cluster| matches!(cluster.standing, Standing::Ready(_))).count()
    }

    /// The clusters that are not Ready, and that the rollout does not skip.
    pub fn unready(&self) -> impl Iterator<Item = &ClusterProgress> {
        self.clusters.values().filter(|cluster| !matches!(cluster.standing, Standing::Ready(_) | Standing::Skipped))
    }
}

/// How far from Ready it is. Of two deadlines, the earlier counts.
fn distance(standing: Standing) -> (u8, std::cmp::Reverse<Option<Timestamp>>) {
    let (rank, deadline) = match standing {
        Standing::Ready(_) => (0, None),
        Standing::Amending => (1, None),
        Standing::Queued => (2, None),
        Standing::Blocked => (3, None),
        Standing::Skipped => (4, None),
        Standing::Applying { deadline } => (5, Some(deadline)),
        Standing::Unhealthy => (6, None),
        Standing::Unrendered => (7, None),
    };
    (rank, std::cmp::Reverse(deadline))
}
