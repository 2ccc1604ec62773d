//! A plan while it is put together, and how far each cluster has come in it.

use k8s_openapi::jiff::Timestamp;
use tidegate_api::Requests;
use tidegate_model::status::Running;
use tidegate_model::strategy::{Group, Strategy};

use super::order;
use super::output::{Plan, Step};
use super::target::RolloutTarget;

pub struct Progress<'a> {
    pub targets: &'a [RolloutTarget],
    pub strategy: &'a Strategy,
    pub requests: &'a Requests,
    pub now: Timestamp,
    pub plan: Plan,
}

impl Progress<'_> {
    /// Whether someone has run `tidegate approve --now` for all clusters.
    pub fn skips_gates(&self) -> bool {
        self.requests.now.iter().any(|name| name == "*")
    }

    /// The same, until the rollout is complete.
    pub fn is_emergency(&self) -> bool {
        self.skips_gates() && !self.plan.status.complete
    }

    pub fn is_skipped(&self, index: usize) -> bool {
        order::is_skipped(&self.targets[index], self.strategy)
    }

    /// Whether this plan gives it another deployment.
    pub fn is_started(&self, index: usize) -> bool {
        matches!(self.plan.steps[index], Step::Promote | Step::JoinEarlier)
    }

    /// A removal uses none, as `removalLimit` bounds those.
    pub fn uses_budget(&self, index: usize) -> bool {
        let target = &self.targets[index];
        let went_offline =
            target.promoted && !target.behind && target.offline_since.is_some() && !self.plan.status.complete;
        let is_unavailable = !self.is_skipped(index) && (target.running == Running::Unavailable || went_offline);
        !target.is_leaving && (self.is_started(index) || is_unavailable)
    }

    /// Whether it has the current revision and is Ready. A change of its own that only waits holds up no other cluster.
    pub fn is_finished(&self, index: usize) -> bool {
        let target = &self.targets[index];
        let has_revision = !target.behind || (target.own_change.is_some() && !target.is_refused());
        has_revision && !target.has_error && target.running == Running::Available && !self.uses_budget(index)
    }

    /// Whether it counts against its partition. Automatic partitions only pace, so they wait for no window or removal.
    pub fn holds_up(&self, index: usize, group: &Group) -> bool {
        let target = &self.targets[index];
        let only_waits = target.is_leaving || (target.awaits_window() && !self.is_started(index));
        !self.is_finished(index) && !self.is_skipped(index) && (group.is_manual || !only_waits)
    }
}
