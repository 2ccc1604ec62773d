//! The problems and warnings that a Bundle's plan reports.

use tidegate_api::{RolloutStatus, labels, outcome};
use tidegate_model::status::{Cause, Notice};

use super::context::BundleContext;
use super::output::BundlePlan;
use crate::rollout::{Exemption, RolloutTarget};

/// Why the rollout has stopped, if it has.
pub fn halt(context: &BundleContext, plan: &BundlePlan, targets: &[RolloutTarget]) -> Option<Notice> {
    let RolloutStatus { revision, halted, rolled_back, refused, history, .. } = &plan.rollout.status;
    let retry = format!("push a fix, or run `tidegate retry {}`", context.name());
    // With no cluster left to roll out to, a halt holds nothing up.
    let is_held = |target: &RolloutTarget| {
        !target.is_leaving || (target.behind && target.exemption != Some(Exemption::IsReplaced))
    };
    if !halted.is_empty() && (*rolled_back || targets.iter().any(is_held)) && !targets.is_empty() {
        let (cause, outcome) = match (rolled_back, plan.rollout.rollback_waits) {
            (true, true) => (Cause::RollbackWaits, "is to be rolled back once a pause or a freeze ends"),
            (true, false) => (Cause::RolledBack, "is rolled back"),
            (false, _) => (Cause::Halted, "has halted"),
        };
        return Some(Notice::new(cause, format!("revision {revision} {outcome}: {halted}; {retry}")));
    }
    let latest = history.iter().find(|entry| entry.outcome == outcome::ROLLED_BACK);
    let why = latest.map(|entry| format!(" (revision {}: {})", entry.revision, entry.cause)).unwrap_or_default();
    let message = format!("the newest change for {refused} of its clusters is rolled back{why}; {retry}");
    (*refused > 0).then(|| Notice::new(Cause::RolledBack, message))
}

/// What a person should know even if every cluster is Ready.
pub fn warnings(context: &BundleContext, plan: &BundlePlan) -> Vec<Notice> {
    let bundle = context.name();
    let rendering = context.snapshot.resolved.warnings.iter();
    let mut warnings: Vec<Notice> = rendering.map(|warning| Notice::new(Cause::Render, warning)).collect();
    if let [first, others @ ..] = &plan.rollout.unpartitioned[..] {
        let more = if others.is_empty() { String::new() } else { format!(" (and {} more)", others.len()) };
        let message = format!("{}{more} is in no partition of {bundle}, so it gets no change", plan.targets[*first]);
        warnings.push(Notice::new(Cause::Partitions, message));
    }
    for name in &plan.rollout.empty_gates {
        let message = format!(
            "the partition {name} of {bundle} has a gate and no cluster that is not pinned, so no change gets past it"
        );
        warnings.push(Notice::new(Cause::Partitions, message));
    }
    if !plan.rollout.status.loosened.is_empty() {
        let message = format!(
            "{bundle} has weaker gates or other health rules than it had, or than the objects that moved into it had, or a cluster \
             has moved ahead of a gate; the earlier rules hold until a revision has passed them, or you run `tidegate approve {bundle} --loosen`"
        );
        warnings.push(Notice::new(Cause::Loosened, message));
    }
    if let Some(Err(error)) = context.approved_until {
        let key = labels::REMOVALS_APPROVED;
        let message = format!("the annotation {key} of {bundle} approves nothing, as {error}; use `tidegate approve`");
        warnings.push(Notice::new(Cause::InvalidApproval, message));
    }
    warnings
}
