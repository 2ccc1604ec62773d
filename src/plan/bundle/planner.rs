//! Plans one Bundle: the removals, then the rollout over the targeted clusters, then each of their deployments.

use k8s_openapi::jiff::Timestamp;
use tidegate_api::{ClusterSet, OutdatedAgents, RolloutStatus, State, labels};
use tidegate_model::base::limits;
use tidegate_model::features::Features;
use tidegate_model::status::{self, Cause, Notice, Report};

use super::candidate::{Candidate, Staging};
use super::context::{BundleContext, InvalidApproval};
use super::deployment::Deployment;
use super::output::{BundlePlan, ClusterPlan, Write};
use super::snapshot::BundleSnapshot;
use super::state::Stamp;
use super::{holds, next, removal};
use crate::rollout::{self, DependencyWait, Hold, Step};

pub fn plan(snapshot: &BundleSnapshot, now: Timestamp) -> BundlePlan {
    let context = BundleContext::new(snapshot, now);
    let resolved = &snapshot.resolved;
    let mut plan = BundlePlan {
        max_new: resolved.strategy.max_new(resolved.targets.len()),
        awaits_siblings: !snapshot.siblings.predecessors.is_empty() || snapshot.siblings.successor.is_some(),
        ..BundlePlan::default()
    };
    let removals = removal::count_for_bundle(snapshot);
    let mut candidates = Vec::new();
    for cluster in &snapshot.clusters {
        match &cluster.desired {
            Some(desired) => candidates.push(Candidate::new(&context, cluster, desired)),
            None => removal::plan(&context, cluster, removals, &mut plan),
        }
    }

    let status = advance_revision(&context, &candidates);
    let targets: Vec<_> = candidates.iter().map(|candidate| candidate.rollout_target(&status.revision)).collect();
    plan.rollout = rollout::plan(&targets, &resolved.strategy, &status, &context.requests, context.now);
    for (index, candidate) in candidates.iter().enumerate() {
        plan_target(candidate, index, &mut plan);
    }

    if context.requests.revision == status.revision {
        plan.expedited.clone_from(&context.requests.now);
    }
    plan.unrendered = cluster_set(&candidates, |staging| matches!(staging, Staging::Failed(_)));
    plan.outdated_agents = outdated_agents(&candidates);
    let error = resolved.first_error().map(|error| Notice::new(Cause::Render, error));
    plan.problem = halt(&context, &plan).or(error).or(plan.first_held_removal());
    plan.warnings = warnings(&context, &plan);
    if context.approved_until == Some(Err(InvalidApproval::Future)) {
        plan.ignored_approval = snapshot.annotation(labels::REMOVALS_APPROVED).unwrap_or_default().into();
    }
    let window_changes = snapshot.clusters.iter().filter_map(|cluster| cluster.opening.until);
    plan.wake_at = window_changes.chain(plan.rollout.wake_at).min();
    plan
}

/// The rollout's status, with a new revision if the Bundle's inputs change what some cluster should run.
fn advance_revision(context: &BundleContext, candidates: &[Candidate]) -> RolloutStatus {
    let mut status = context.rollout.clone();
    if let Some(inputs) = &context.snapshot.resolved.inputs {
        let is_changed = candidates.iter().any(Candidate::is_restaged);
        let hides_answer = |candidate: &Candidate| match candidate.staging {
            Staging::Possible(_) => false,
            // Otherwise the upgrade of its agent would start a new revision, and so undo a halt or a rollback.
            Staging::Held(_) => status.halted.is_empty(),
            Staging::Failed(_) => true,
        };
        let is_known = is_changed || !candidates.iter().any(hides_answer);
        let commit = context.snapshot.labels().get(labels::COMMIT).map_or("", String::as_str);
        rollout::advance(&mut status, inputs, is_known.then_some(is_changed), commit, context.now);
    }
    status
}

fn plan_target(candidate: &Candidate, index: usize, plan: &mut BundlePlan) {
    let key = &candidate.cluster.key;
    let step = plan.rollout.steps[index].clone();
    let next = next::deployment(candidate, &plan.rollout, index);
    let mut report = next.as_ref().map(|next| report_of(candidate, next, &step)).unwrap_or_default();
    report.offline = candidate.cluster.offline_since.is_some();
    report.counted_as_failed = plan.rollout.status.failed.contains(&key.to_string());
    if let Some(next) = &next {
        plan.awaits_siblings |= status::awaits_receivers(next.reported());
        if let (Ok(since), Some(_)) = (next.spec.held_at.parse(), Stamp::ahead_of(next)) {
            let message = format!(
                "{} has applied a later revision, as after a restore of the hub; bring the Bundle up to date, or run \
                 `tidegate approve {}`",
                key.name,
                candidate.context.name()
            );
            report = report.with_message(&message);
            plan.awaiting_approval.push((since, message));
        }
    }
    plan.clusters.insert(key.clone(), explained(candidate, &step, report, next.is_some()));
    plan.targets.push(key.clone());
    match (candidate.existing, next) {
        (None, Some(next)) => {
            plan.created += 1;
            plan.writes.insert(key.clone(), Write::Create(next));
        }
        (Some(existing), Some(next)) if *existing != next => {
            plan.writes.insert(key.clone(), Write::Update(next));
        }
        _ => {}
    }
}

fn report_of(candidate: &Candidate, next: &Deployment, step: &Step) -> Report {
    let report = match step {
        Step::Promote | Step::RollBack => Report::new(&next.spec, next.reported()),
        Step::Stay | Step::Hold(_) => Report::new(&candidate.effective_spec(next), next.reported()),
    };
    match candidate.staging {
        Staging::Possible(_) => Report { staged: true, ..report },
        Staging::Held(_) => report.unstaged(),
        Staging::Failed(_) => report,
    }
}

/// Adds the hub's own reason to what the agent reports.
fn explained(candidate: &Candidate, step: &Step, report: Report, has_deployment: bool) -> ClusterPlan {
    let explain = |hold: &Hold| holds::explain(hold, candidate.context.snapshot, candidate.cluster);
    // Any other message of the agent's comes before that of a hold.
    let has_own_message = candidate.existing.is_some_and(|existing| status::message(existing.reported()).is_some());
    let is_only_suspended = !candidate.paused && !has_own_message;
    let mut explained = None;
    let report = match (&candidate.staging, step.hold()) {
        (Staging::Failed(error), _) => report.failed(&error.to_string()),
        (_, Some(hold @ Hold::Dependency(DependencyWait::Cycle { .. }))) => {
            explained = Some(hold.clone());
            report.failed(&explain(hold))
        }
        (_, Some(hold)) if report.message.is_empty() || (*hold == Hold::Paused && is_only_suspended) => {
            explained = Some(hold.clone());
            report.with_message(&explain(hold))
        }
        (_, None) if !has_deployment => report.with_message("waiting for the cluster's namespace on the hub"),
        (_, None) if report.state == State::WaitApplied && candidate.paused => {
            explained = Some(Hold::Paused);
            report.with_message(&explain(&Hold::Paused))
        }
        _ => report,
    };
    ClusterPlan { report, hold: step.hold().map(|hold| (hold.clone(), explain(hold))), explained }
}

/// The clusters that match, as the shorter of two lists: they, or all the others.
fn cluster_set(candidates: &[Candidate], matches: impl Fn(&Staging) -> bool) -> ClusterSet {
    let all_but = candidates.iter().filter(|candidate| matches(&candidate.staging)).count() * 2 > candidates.len();
    let listed = candidates.iter().filter(|candidate| matches(&candidate.staging) != all_but);
    let mut clusters: Vec<String> =
        listed.take(limits::RESOURCE_KEYS).map(|candidate| candidate.cluster.key.to_string()).collect();
    clusters.sort();
    ClusterSet { all_but, clusters }
}

fn outdated_agents(candidates: &[Candidate]) -> OutdatedAgents {
    let mut all_missing = Features::default();
    for candidate in candidates {
        if let Staging::Held(Hold::AgentUpgrade { missing }) = &candidate.staging {
            all_missing = all_missing.union(missing);
        }
    }
    OutdatedAgents {
        clusters: cluster_set(candidates, |staging| matches!(staging, Staging::Held(Hold::AgentUpgrade { .. }))),
        missing_features: all_missing.to_string(),
    }
}

/// Why the rollout has stopped, if it has.
fn halt(context: &BundleContext, plan: &BundlePlan) -> Option<Notice> {
    let RolloutStatus { revision, halted, rolled_back, .. } = &plan.rollout.status;
    // With no cluster left to roll out to, a halt holds nothing up.
    if halted.is_empty() || plan.targets.is_empty() {
        return None;
    }
    let (cause, outcome) = match (rolled_back, plan.rollout.rollback_waits) {
        (true, true) => (Cause::RollbackWaits, "is to be rolled back once a pause or a freeze ends"),
        (true, false) => (Cause::RolledBack, "is rolled back"),
        (false, _) => (Cause::Halted, "has halted"),
    };
    let retry = format!("run `tidegate retry {}`", context.name());
    Some(Notice::new(cause, format!("revision {revision} {outcome}: {halted}; push a fix, or {retry}")))
}

/// What a person should know even if every cluster is Ready.
fn warnings(context: &BundleContext, plan: &BundlePlan) -> Vec<Notice> {
    let bundle = context.name();
    let rendering = context.snapshot.resolved.warnings.iter();
    let mut warnings: Vec<Notice> = rendering.map(|warning| Notice::new(Cause::Render, warning)).collect();
    if let [first, others @ ..] = &plan.rollout.unpartitioned[..] {
        let more = if others.is_empty() { String::new() } else { format!(" (and {} more)", others.len()) };
        let message = format!("{}{more} is in no partition of {bundle}, so it gets no change", plan.targets[*first]);
        warnings.push(Notice::new(Cause::Partitions, message));
    }
    for name in &plan.rollout.empty_gates {
        let message = format!("the partition {name} of {bundle} has a gate and no cluster, so no change gets past it");
        warnings.push(Notice::new(Cause::Partitions, message));
    }
    if let Some(Err(error)) = context.approved_until {
        let key = labels::REMOVALS_APPROVED;
        let message = format!("the annotation {key} of {bundle} approves nothing, as {error}; use `tidegate approve`");
        warnings.push(Notice::new(Cause::InvalidApproval, message));
    }
    warnings
}
