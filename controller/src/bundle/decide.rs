//! Decides, with no I/O, what to write for each cluster of a Bundle and what to report of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::ResourceExt;
use tidegate::api::{BundleDeployment, BundleDeploymentStatus, Dependency, State, labels};
use tidegate::rollout::{self, Hold, Limit, Running, Seat, Step};
use tidegate::runtime::Key;
use tidegate::status::{self, Report};
use tidegate::stored::DeploymentId;

use super::resolve::Wanted;
use crate::hub::bundle_of;
use crate::rollup::Progress;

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
pub struct Orders<'a> {
    pub bundle: &'a Key,
    pub labels: &'a BTreeMap<String, String>,
    pub depends_on: &'a [Dependency],
    pub intent: Intent,
    /// The Bundle or its GitRepo says `keepResources`, which may not have reached the deployments yet.
    pub keep: bool,
    pub budget: Limit,
}

/// One cluster, as this Bundle sees it.
pub struct Place {
    pub cluster: Key,
    pub namespace: String,
    /// Whether that namespace is ready for deployments.
    pub prepared: bool,
    pub paused: bool,
    /// `None` if the cluster is not targeted. After an error it keeps what it has.
    pub wanted: Option<Result<Arc<Wanted>, String>>,
    pub existing: Option<Arc<BundleDeployment>>,
    /// The dependency that it would have to wait for. An error if waiting cannot help.
    pub waits_for: Option<Result<String, String>>,
}

#[derive(Debug)]
pub enum Write {
    Create(BundleDeployment),
    Update(BundleDeployment),
    /// An update that gives the order to remove.
    Withdraw(BundleDeployment),
    Delete(BundleDeployment),
}

#[derive(Debug, Default)]
pub struct Decision {
    pub writes: Vec<(Key, Write)>,
    /// The state of each cluster once the writes are made.
    pub reports: BTreeMap<Key, Report>,
    pub progress: Progress,
}

pub fn decide(orders: &Orders, places: &[Place]) -> Decision {
    let Orders { bundle, intent, budget, .. } = *orders;
    let bundle_paused = intent == Intent::Deploy { paused: true };
    let mut decision = Decision::default();
    let mut targeted = Vec::new();
    for place in places {
        match &place.wanted {
            Some(wanted) => targeted.push(Candidate::new(bundle, place, wanted, bundle_paused)),
            None => withdraw(place, orders, bundle_paused || place.paused, &mut decision),
        }
    }
    let plan = rollout::plan(&targeted.iter().map(Candidate::seat).collect::<Vec<_>>(), budget);
    decision.progress = Progress { unavailable: plan.unavailable, max_unavailable: plan.max_unavailable, created: 0 };
    for (candidate, step) in targeted.iter().zip(plan.steps) {
        let next = candidate.next(orders, step);
        let report = next.as_ref().map(report).unwrap_or_default();
        let report = match (&candidate.wanted, step) {
            (Err(error), _) => report.failed(error.clone()),
            _ if next.is_none() => report.explained("waiting for the cluster's namespace on the hub".into()),
            (_, Step::Hold(Hold::Dependency)) => match candidate.place.waits_for.clone() {
                Some(Err(cycle)) => report.failed(cycle),
                other => report.explained(other.and_then(Result::ok).unwrap_or_default()),
            },
            _ if !matches!(report.state, State::Pending | State::OutOfSync | State::WaitApplied) => report,
            _ if candidate.paused => {
                report.explained(format!("the {} is paused", if bundle_paused { "bundle" } else { "cluster" }))
            }
            (_, Step::Hold(Hold::Budget)) => {
                report.explained(format!("waiting its turn: maxUnavailable is {}", plan.max_unavailable))
            }
            _ => report,
        };
        let cluster = &candidate.place.cluster;
        decision.reports.insert(cluster.clone(), report);
        match (candidate.existing, next) {
            (None, Some(next)) => {
                decision.progress.created += 1;
                decision.writes.push((cluster.clone(), Write::Create(next)));
            }
            (Some(existing), Some(next)) if *existing != next => {
                decision.writes.push((cluster.clone(), Write::Update(next)))
            }
            _ => {}
        }
    }
    decision
}

fn status_of(deployment: &BundleDeployment) -> std::borrow::Cow<'_, BundleDeploymentStatus> {
    deployment.status.as_ref().map_or_else(Default::default, std::borrow::Cow::Borrowed)
}

fn report(deployment: &BundleDeployment) -> Report {
    Report::new(&deployment.spec, &status_of(deployment))
}

/// Deals with a deployment on a cluster that is not targeted.
fn withdraw(place: &Place, orders: &Orders, paused: bool, decision: &mut Decision) {
    let Some(existing) = place.existing.as_deref() else { return };
    if orders.intent == Intent::Abandon && !existing.spec.remove {
        return;
    }
    let removed = status_of(existing).removed_generation;
    if existing.spec.deployment_id.is_empty()
        || (existing.spec.remove && removed.is_some() && removed == existing.metadata.generation)
    {
        return decision.writes.push((place.cluster.clone(), Write::Delete(existing.clone())));
    }
    let mut next = existing.clone();
    (next.spec.remove, next.spec.paused) = (true, paused);
    // A wish to keep the objects counts even if the rollout has not brought it this far.
    if orders.keep || existing.spec.staged_options.keep_resources == Some(true) {
        next.spec.options.keep_resources = Some(true);
    }
    decision.reports.insert(place.cluster.clone(), report(&next));
    if next.spec != existing.spec {
        decision.writes.push((
            place.cluster.clone(),
            if existing.spec.remove { Write::Update(next) } else { Write::Withdraw(next) },
        ));
    }
}

/// A targeted cluster.
struct Candidate<'a> {
    place: &'a Place,
    existing: Option<&'a BundleDeployment>,
    wanted: Result<&'a Wanted, String>,
    paused: bool,
}

impl<'a> Candidate<'a> {
    fn new(bundle: &Key, place: &'a Place, wanted: &'a Result<Arc<Wanted>, String>, bundle_paused: bool) -> Self {
        let (mut existing, mut wanted) = (place.existing.as_deref(), wanted.as_deref().map_err(String::clone));
        if let Some(other) = existing.map(bundle_of).filter(|owner| owner.as_ref() != Some(bundle)) {
            let other = other.map_or("another source".into(), |other| format!("the Bundle {other}"));
            (existing, wanted) =
                (None, Err(format!("the cluster has a deployment of this name from {other}; rename one of them")));
        }
        if let (Ok(next), Some(existing)) = (&wanted, existing) {
            let live = DeploymentId::content_in(&existing.spec.deployment_id);
            if next.variant.is_empty
                && next.variant.options.allow_empty != Some(true)
                && !live.is_empty()
                && live != next.variant.content
            {
                wanted = Err(
                    "the bundle has no objects left, so nothing is changed; to prune them all, set `allowEmpty: true`"
                        .into(),
                );
            }
        }
        Self { place, existing, wanted, paused: bundle_paused || place.paused }
    }

    fn seat(&self) -> Seat {
        let live = self.existing.map(|existing| existing.spec.deployment_id.as_str());
        Seat {
            running: self
                .existing
                .map_or(Running::Nothing, |existing| status::running(&existing.spec, &status_of(existing))),
            behind: self.can_be_written() && self.wanted.as_ref().is_ok_and(|wanted| live != Some(wanted.id.as_str())),
            paused: self.paused,
            waiting: self.place.waits_for.is_some(),
        }
    }

    fn can_be_written(&self) -> bool {
        self.existing.is_some() || self.place.prepared
    }

    /// The deployment as it should be. Staging and promoting are one write when nothing holds the cluster.
    fn next(&self, orders: &Orders, step: Step) -> Option<BundleDeployment> {
        let Orders { bundle, labels: bundle_labels, .. } = orders;
        let mut next = match self.existing {
            Some(existing) => existing.clone(),
            None if self.wanted.is_err() || !self.can_be_written() => return None,
            None => BundleDeployment::new(&bundle.name, Default::default()),
        };
        (next.spec.paused, next.spec.remove) = (self.paused, false);
        let Ok(wanted) = &self.wanted else { return Some(next) };
        let restaged =
            next.spec.staged_deployment_id != wanted.id.as_str() || next.spec.staged_options != wanted.variant.options;
        let commit =
            if restaged { bundle_labels.get(labels::COMMIT) } else { next.labels().get(labels::COMMIT) }.cloned();
        let cluster = &self.place.cluster;
        let ours = [
            (labels::BUNDLE_NAME, Some(bundle.name.clone())),
            (labels::BUNDLE_NAMESPACE, Some(bundle.namespace.clone())),
            (labels::CLUSTER, Some(cluster.name.clone())),
            (labels::CLUSTER_NAMESPACE, Some(cluster.namespace.clone())),
            (labels::MANAGED, Some("true".into())),
            (labels::CONTENT_NAME, Some(wanted.variant.content.clone())),
            (labels::COMMIT, commit),
        ];
        let inherited =
            bundle_labels.iter().filter(|(key, _)| is_inherited(key)).map(|(key, value)| (key.clone(), value.clone()));
        next.metadata.labels =
            Some(inherited.chain(ours.into_iter().filter_map(|(key, value)| Some((key.into(), value?)))).collect());
        next.metadata.namespace = Some(self.place.namespace.clone());

        let spec = &mut next.spec;
        spec.depends_on = orders.depends_on.to_vec();
        (spec.staged_deployment_id, spec.staged_options) = (wanted.id.as_str().into(), wanted.variant.options.clone());
        // Options that change no object, such as comparePatches, need no rollout.
        if step == Step::Promote || (spec.deployment_id == spec.staged_deployment_id && !self.paused) {
            (spec.deployment_id, spec.options) = (wanted.id.as_str().into(), wanted.variant.options.clone());
        }
        Some(next)
    }
}

/// Which labels of a Bundle its deployments get, as in Fleet. The commit has a rule of its own.
fn is_inherited(key: &str) -> bool {
    let foreign = key.starts_with("kubectl.kubernetes.io/") || key.contains("cattle.io/");
    key != labels::COMMIT && (!foreign || key.starts_with("fleet.cattle.io/"))
}
