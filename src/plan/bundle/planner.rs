//! Plans one Bundle: its revisions, then the rollout over its clusters, then each of their deployments.

use std::borrow::Cow;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use tidegate_api::{ClusterSet, GateRules, Origin, OutdatedAgents, RolloutStatus, State, labels};
use tidegate_model::base::limits;
use tidegate_model::features::Features;
use tidegate_model::status::{self, Cause, Notice, Report};
use tidegate_model::strategy::Strategy;

use super::candidate::{Candidate, Staging};
use super::context::{BundleContext, InvalidApproval};
use super::deployment::Deployment;
use super::joining::Peers;
use super::leaver::Leaver;
use super::output::{BundlePlan, ClusterPlan, Write};
use super::revisions::Revisions;
use super::snapshot::BundleSnapshot;
use super::state::Stamp;
use super::{checks, holds, next, notices, removal, standing};
use crate::rollout::{self, DependencyWait, Disruption, Hold, RETIRED_INPUTS, RolloutTarget, Step};

pub fn plan(snapshot: &BundleSnapshot, now: Timestamp) -> BundlePlan {
    plan_within(&mut Disruption::default(), snapshot, now)
}

/// The same within the budgets of ClusterGroups. Each cluster that it changes is added to those.
pub fn plan_within(disruption: &mut Disruption, snapshot: &BundleSnapshot, now: Timestamp) -> BundlePlan {
    let context = BundleContext::new(snapshot, now);
    let resolved = &snapshot.resolved;
    let mut plan = BundlePlan {
        max_new: resolved.strategy.max_new(resolved.targets.len()),
        awaits_siblings: snapshot.siblings.awaits_donor
            || !snapshot.siblings.predecessors.is_empty()
            || !snapshot.siblings.replaced.is_empty()
            || snapshot.siblings.successor.is_some(),
        ..BundlePlan::default()
    };
    let removals = removal::count_for_bundle(snapshot);
    let mut candidates = Vec::new();
    let mut leavers = Vec::new();
    for cluster in &snapshot.clusters {
        match &cluster.desired {
            Some(desired) => candidates.push(Candidate::new(&context, cluster, desired)),
            None => leavers.push(Leaver::new(&context, cluster, removals)),
        }
    }

    let mut revisions = advance_revisions(&context, &candidates, &leavers);
    let mut targets: Vec<_> = candidates.iter().map(|candidate| candidate.rollout_target(&revisions)).collect();
    plan.targets = candidates.iter().map(|candidate| candidate.cluster.key.clone()).collect();
    let mut leaver_indexes = Vec::new();
    for leaver in &leavers {
        let target = leaver.rollout_target(&revisions);
        leaver_indexes.push(target.is_some().then_some(targets.len()));
        plan.targets.extend(target.is_some().then(|| leaver.cluster.key.clone()));
        targets.extend(target);
    }
    let is_target = |(leaver, index): (&Leaver<'_>, &Option<usize>)| index.map(|_| leaver.cluster.existing.clone());
    let existing = candidates.iter().map(|candidate| candidate.cluster.existing.clone());
    let existing: Vec<_> = existing.chain(leavers.iter().zip(&leaver_indexes).filter_map(is_target)).collect();
    let mut strategy = resolved.strategy.clone();
    strategy.elsewhere = snapshot.stage.as_ref().map(|stage| stage.elsewhere.clone()).unwrap_or_default();
    strategy.failed_in = snapshot.stage.as_ref().and_then(|stage| stage.failed_in.get(&snapshot.key.name).cloned());
    strategy.rules.in_stage = snapshot.repo.as_ref().is_some_and(|repo| !repo.stages().is_empty());
    if !strategy.rules.has_gates() {
        strategy.rules = GateRules::default();
    }
    review_rules(&context, &strategy, &existing, &mut targets, &mut revisions.status);
    if let Some(stage) = &snapshot.stage {
        plan.targets.iter().zip(&mut targets).for_each(|(cluster, target)| stage.adjust(cluster, target));
        plan.awaits_siblings |= stage.holds_any() && targets.iter().any(|target| target.behind);
    }
    let BundleContext { requests, now, .. } = &context;
    plan.rollout = rollout::plan_within(disruption, &targets, &strategy, &revisions.status, requests, *now);
    standing::request_confirmations(snapshot, &targets, &existing, &mut plan.rollout, *now);
    for (index, candidate) in candidates.iter().enumerate() {
        let stage = snapshot.stage.as_ref().filter(|_| candidate.cluster.carries_stage_checks);
        plan.rollout.request_checks(index, stage.map(|it| it.check_requests(&targets[index])).unwrap_or_default());
        plan_target(candidate, &revisions, &targets[index], index, &mut plan);
    }
    if !snapshot.siblings.unfinished_replacements.is_empty() {
        // The approvals of the new Bundle come first.
        plan.rollout.status.missing_approvals.clear();
    }
    plan.rollout.status.removed.clear();
    for (leaver, index) in leavers.iter().zip(leaver_indexes) {
        leaver.plan(&revisions, index.map(|index| (index, &targets[index])), &mut plan);
    }

    if context.requests.revision == revisions.status.revision {
        plan.expedited = context.requests.now.iter().filter(|name| !name.contains('@')).cloned().collect();
    }
    plan.stages_more =
        leavers.iter().any(Leaver::awaits_siblings) || plan.rollout.steps.contains(&Step::Hold(Hold::MaxNew));
    plan.unrendered = cluster_set(&candidates, |staging| matches!(staging, Staging::Failed(_)));
    plan.outdated_agents = outdated_agents(&candidates);
    let error = resolved.first_error().map(|error| Notice::new(Cause::Render, error));
    plan.problem = notices::halt(&context, &plan, &targets).or(error).or(plan.first_held_removal());
    plan.warnings = notices::warnings(&context, &plan);
    if context.approved_until == Some(Err(InvalidApproval::Future)) {
        plan.ignored_approval = snapshot.annotation(labels::REMOVALS_APPROVED).unwrap_or_default().into();
    }
    plan.stage = standing::report(snapshot, &targets, &existing, &plan, context.now);
    let window_changes = snapshot.clusters.iter().filter_map(|cluster| cluster.opening.until);
    plan.wake_at = window_changes.chain(plan.rollout.wake_at).min();
    plan
}

/// Starts a revision if the Bundle's inputs change what some cluster should run, or if a Cluster does.
fn advance_revisions<'a>(context: &'a BundleContext, candidates: &[Candidate], leavers: &[Leaver]) -> Revisions<'a> {
    let snapshot = context.snapshot;
    let mut status = context.rollout.clone();
    if let Some(inputs) = &context.inputs {
        // What was approved for a rename must not count once the new folder is dropped too.
        let was_retired = status.inputs.starts_with(RETIRED_INPUTS) && inputs.starts_with(RETIRED_INPUTS);
        let is_back = |candidate: &Candidate| candidate.refused.removal && candidate.desired().is_some();
        let is_changed = was_retired
            || candidates.iter().any(is_back)
            || candidates.iter().any(Candidate::is_restaged)
            || leavers.iter().any(Leaver::is_restaged);
        let hides_answer = |candidate: &Candidate| match candidate.staging {
            Staging::Possible(_) => false,
            // Otherwise the upgrade of its agent would start a new revision, and so undo a halt or a rollback.
            Staging::Held(_) => status.halted.is_empty(),
            Staging::Failed(_) => true,
        };
        let is_known = is_changed || !leavers.iter().any(Leaver::is_undecided);
        let is_new = status.has_hidden_inputs || status.inputs != *inputs;
        let has_hidden_inputs = is_new && candidates.iter().any(hides_answer);
        rollout::advance(&mut status, inputs, is_known.then_some(is_changed), snapshot.commit(), context.now);
        status.has_hidden_inputs = has_hidden_inputs && status.revision == context.rollout.revision;
    }
    let changed =
        candidates.iter().filter(|candidate| candidate.starts_own_change()).map(|candidate| candidate.cluster);
    let leaving = leavers.iter().filter(|leaver| leaver.starts_own_change()).map(|leaver| leaver.cluster);
    let clusters: Vec<String> = changed.chain(leaving).map(|cluster| cluster.key.to_string()).collect();
    let mut of_clusters = String::new();
    if !clusters.is_empty() {
        of_clusters = rollout::record_cluster_change(&mut status, &clusters, &context.requests, context.now);
    }
    Revisions { peers: Peers::new(snapshot, &status, context.attempt), status, of_clusters }
}

/// Notes whether the gates are loosened. Meanwhile a waiting cluster that has moved ahead stays where it was.
fn review_rules(
    context: &BundleContext,
    strategy: &Strategy,
    existing: &[Option<Arc<Deployment>>],
    targets: &mut [RolloutTarget],
    status: &mut RolloutStatus,
) {
    let resolved = &context.snapshot.resolved;
    // A gate with no cluster can never open, so giving it one is no loosening.
    let is_first_of_gate = |place: usize| {
        let has_gate = strategy.rules.partitions.get(place).is_some_and(|partition| partition.gate.is_some());
        has_gate && targets.iter().filter(|target| target.partitions.contains(&place)).nth(1).is_none()
    };
    let moved_from = |(index, existing): (usize, &Option<Arc<Deployment>>)| {
        let spec = &existing.as_ref().filter(|_| targets[index].behind)?.spec;
        // An edit of a ClusterGroup can move a cluster and change what it runs in one step.
        let has_waited = spec.deployment_id != spec.staged_deployment_id || context.origin == Some(Origin::Hub);
        let now_in = *targets[index].partitions.first().filter(|_| has_waited)?;
        let was_in = strategy.partition_names().position(|name| name == spec.partition)?;
        (was_in > now_in && !is_first_of_gate(now_in)).then_some((index, was_in))
    };
    let moved: Vec<(usize, usize)> = existing.iter().enumerate().filter_map(moved_from).collect();
    // Without the inputs, the strategy may only stand in for one that is invalid.
    if resolved.inputs.is_some() {
        let names: Vec<String> = moved.iter().map(|(index, _)| targets[*index].name.clone()).collect();
        rollout::review(status, targets, strategy, &names, &context.requests);
    }
    for (index, was_in) in moved.into_iter().filter(|_| !status.loosened.is_empty()) {
        let name = strategy.partition_names().nth(was_in).unwrap_or_default();
        let in_force =
            status.rules.partitions.iter().enumerate().position(|(at, partition)| partition.name(at) == name);
        let target = &mut targets[index];
        target.partitions = vec![was_in];
        // Otherwise the old gate could wait for a cluster that the new one holds.
        target.earlier_partitions = in_force.map_or(target.earlier_partitions.clone(), |at| vec![at]);
    }
}

fn plan_target(
    candidate: &Candidate,
    revisions: &Revisions,
    target: &RolloutTarget,
    index: usize,
    plan: &mut BundlePlan,
) {
    let key = &candidate.cluster.key;
    let step = plan.rollout.steps[index].clone();
    let requests = plan.rollout.check_requests.get(&index).map_or(&[][..], Vec::as_slice);
    let checks::Assigned { to_hub, to_agent } = checks::assign(candidate.cluster, requests);
    plan.hub_checks.extend((!to_hub.is_empty()).then(|| (key.clone(), to_hub)));
    let next = next::deployment(candidate, revisions, target, &plan.rollout, index, to_agent);
    let mut report = next.as_ref().map(|next| report_of(candidate, next, &step)).unwrap_or_default();
    if let Some(cause) = candidate.overridden(revisions).filter(|_| !step.changes_cluster()) {
        report = Report { state: State::NotReady, ..report }
            .with_message(&format!("{cause}, so it proves nothing of this revision"));
    }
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
    match (candidate.existing, next) {
        (None, Some(next)) => {
            plan.created += 1;
            plan.add_write(key, next, Write::Create);
        }
        (Some(existing), Some(next)) if *existing != next => {
            plan.add_write(key, next, Write::Update);
        }
        _ => {}
    }
}

fn report_of(candidate: &Candidate, next: &Deployment, step: &Step) -> Report {
    let spec = if step.changes_cluster() { Cow::Borrowed(&*next.spec) } else { candidate.effective_spec(next) };
    let report = Report::new(&spec, next.reported());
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
        (_, None) if report.state == State::OutOfSync && !candidate.cluster.rotated.is_empty() => {
            report.with_message(&explain(if candidate.paused { &Hold::Paused } else { &Hold::Window }))
        }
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
