//! Tells the promotion planner how far a Bundle has come with a stage's commit, and gets the agents' word on its soak.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tidegate_api::{GateStatus, OnFailure};
use tidegate_model::status::Running;
use tidegate_model::strategy::Strategy;
use tidegate_model::window::Phase;

use super::checks;
use super::deployment::Deployment;
use super::output::BundlePlan;
use super::report::{StageReport, Standing};
use super::snapshot::BundleSnapshot;
use super::stage::StageContext;
use crate::rollout::{self, Evidence, HEARTBEAT_POLL, Hold, RolloutTarget, Step};

/// What has not changed since a commit passed needs no new evidence.
const PROVEN: Evidence = Evidence { at: Timestamp::MAX, ready_for: Duration::MAX };

pub fn has_changed(stage: &StageContext, existing: &Option<Arc<Deployment>>) -> bool {
    let stamp = existing.as_ref().filter(|own| !own.spec.remove).map(|own| own.spec.stamp.time.parse().ok());
    stamp.is_some_and(|stamp| stage.passed_since.is_none() || stamp > stage.passed_since)
}

/// Passes the stage's request on to the deployments that have changed.
pub fn request_confirmations(
    snapshot: &BundleSnapshot,
    targets: &[RolloutTarget],
    existing: &[Option<Arc<Deployment>>],
    plan: &mut rollout::Plan,
    now: Timestamp,
) {
    let Some(stage) = &snapshot.stage else { return };
    let Some(since) = stage.confirmation_request else { return };
    for (index, target) in targets.iter().enumerate() {
        if has_changed(stage, &existing[index]) && target.running == Running::Available && !target.behind {
            let request = plan.confirmation_requests.entry(index).or_insert(since);
            *request = since.max(*request);
            plan.wake_no_later_than(Some(now + HEARTBEAT_POLL));
        }
    }
}

pub fn report(
    snapshot: &BundleSnapshot,
    targets: &[RolloutTarget],
    existing: &[Option<Arc<Deployment>>],
    plan: &BundlePlan,
    now: Timestamp,
) -> Option<StageReport> {
    let stage = snapshot.stage.as_ref()?;
    let strategy = &snapshot.resolved.strategy;
    let status = &plan.rollout.status;
    let mut report = StageReport {
        version: stage.version.clone(),
        is_planned: true,
        rolls_back: strategy.on_failure == Some(OnFailure::Rollback),
        ..StageReport::default()
    };
    for (index, (cluster, target)) in plan.targets.iter().zip(targets).enumerate() {
        let step = &plan.rollout.steps[index];
        if target.has_error || matches!(target.excluded_by, Some(Hold::AgentUpgrade { .. })) {
            report.unstaged.insert(cluster.clone());
        }
        if target.behind && target.blocked_by == Some(Hold::RolledBack) && target.own_change.is_none() {
            report.halted = Some("its change was rolled back before".into());
        }
        let standing = standing(target, step, strategy, has_changed(stage, &existing[index]), now);
        report.standings.extend(standing.map(|standing| (cluster.clone(), standing)));
    }
    let carried = snapshot.clusters.iter().filter(|cluster| cluster.carries_stage_checks);
    report.checks = carried.map(|cluster| (cluster.key.clone(), checks::results(cluster))).collect();
    // An error that hides the targets may concern any cluster.
    if snapshot.resolved.unresolved.is_some() {
        report.halted = snapshot.resolved.first_error().map(ToString::to_string);
    }
    if !status.halted.is_empty() && !targets.is_empty() {
        report.halted = Some(status.halted.clone());
    }
    let is_begun = |gate: &&GateStatus| !status.complete && !gate.soaked && !gate.ready_since.is_empty();
    // Checks that have no data may wait for good, and the next commit may be what mends them.
    let is_stuck = |gate: &GateStatus| !gate.soak_ended_at.is_empty() && !rollout::checks::await_answer(gate);
    for gate in status.gates.iter().chain(&status.earlier_gates).filter(is_begun) {
        report.is_soaking |= !is_stuck(gate);
        report.awaits_checks |= is_stuck(gate);
    }
    Some(report)
}

/// `None` if the cluster says nothing of the commit.
fn standing(
    target: &RolloutTarget,
    step: &Step,
    strategy: &Strategy,
    has_changed: bool,
    now: Timestamp,
) -> Option<Standing> {
    let is_own = target.own_change.is_some() || target.is_reapplying() || (target.joined_late && !target.been_ready);
    let applying = |since: Timestamp| Standing::Applying { deadline: since + strategy.progress_deadline };
    let is_offline = target.offline_since.is_some();
    Some(match step {
        _ if target.has_error => Standing::Unrendered,
        Step::Hold(Hold::NoPartition) => return None,
        Step::Hold(Hold::AgentUpgrade { .. }) => Standing::Skipped,
        Step::Hold(_) if is_own => return None,
        Step::Hold(_) if is_offline && strategy.skips_offline => Standing::Skipped,
        Step::Hold(Hold::Window) if target.window != Phase::Frozen => Standing::Queued,
        Step::Hold(Hold::Soak { .. } | Hold::Confirmation { .. } | Hold::MaxNew) => Standing::Queued,
        Step::Hold(_) => Standing::Blocked,
        Step::Stay => match (target.running, target.offline_since) {
            (Running::Nothing, _) => return None,
            (_, Some(_)) if !strategy.skips_offline => Standing::Blocked,
            // The commit may have cut the cluster off.
            (_, Some(since)) if has_changed && target.promoted && !target.paused => applying(target.since.max(since)),
            (_, Some(_)) => Standing::Skipped,
            (Running::Available, _) => Standing::Ready(if has_changed { target.evidence } else { Some(PROVEN) }),
            _ if target.been_ready => Standing::Unhealthy,
            _ if is_own => Standing::Amending,
            _ if target.paused => Standing::Blocked,
            _ if target.has_failed_for_good => Standing::Applying { deadline: target.since },
            _ => applying(target.since),
        },
        _ if is_own => Standing::Amending,
        _ => applying(now),
    })
}
