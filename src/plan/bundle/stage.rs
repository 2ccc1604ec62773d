//! What a Bundle's planner knows of its stage, and the holds and exemptions that follow from that.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use tidegate_api::{CheckRequest, GateStatus};
use tidegate_model::Key;
use tidegate_model::status::Running;
use tidegate_model::strategy::Gate;

use super::report::StageReport;
use crate::rollout::{Exemption, Hold, RolloutTarget, checks};

#[derive(Clone, Default)]
pub struct StageContext {
    /// See [`StageReport::version`].
    pub version: String,
    /// The commit came by a rollback.
    pub is_rollback: bool,
    /// A person asked for that rollback.
    pub is_asked_back: bool,
    /// The commits of the branch that were read after this one.
    pub later_commits: Arc<BTreeSet<String>>,
    /// A deployment with a later stamp has changed since a commit last passed the stage.
    pub passed_since: Option<Timestamp>,
    /// When the stage's soak ended, while its gate waits for the agents' word.
    pub confirmation_request: Option<Timestamp>,
    /// The stage's gate and its state, while its checks are to run.
    pub checking: Option<Arc<(Gate, GateStatus)>>,
    /// The partitions that have clusters in other stages.
    pub elsewhere: BTreeSet<String>,
    /// By Bundle: the earlier stage in which a part of its change has failed.
    pub failed_in: Arc<BTreeMap<String, String>>,
    /// The other Bundles of the commit that have halted, or cannot be staged on some cluster.
    pub troubled: Vec<(String, Arc<StageReport>)>,
    /// A Bundle of the commit that is not on the hub.
    pub missing: Option<String>,
    /// Some other Bundle of the commit has yet to be rendered.
    pub awaits_render: bool,
}

impl StageContext {
    pub(super) fn check_requests(&self, target: &RolloutTarget) -> Vec<CheckRequest> {
        // The stage's list lags behind a cluster that has just joined.
        let is_ready = |state: &GateStatus| {
            !target.behind && target.running == Running::Available && !state.unchecked.contains(&target.name)
        };
        let checking = self.checking.as_deref().filter(|(_, state)| is_ready(state));
        checking.map(|(gate, state)| checks::requests(gate, state, &target.name)).unwrap_or_default()
    }

    pub(super) fn holds_any(&self) -> bool {
        !self.troubled.is_empty() || self.missing.is_some()
    }

    /// No cluster gets a part of a commit whose other parts cannot follow. A rollback goes as far as it can.
    pub(super) fn adjust(&self, cluster: &Key, target: &mut RolloutTarget) {
        if target.own_change.is_some() {
            return;
        }
        if self.is_rollback {
            target.exemption = Some(Exemption::RollsBack);
            target.blocked_by.take_if(|hold| matches!(hold, Hold::RolledBack | Hold::Dependency(_)));
            return;
        }
        if !target.behind || matches!(target.exemption, Some(Exemption::Joins | Exemption::JoinsEarlier)) {
            return;
        }
        let find = |is_it: &dyn Fn(&StageReport) -> bool| {
            self.troubled.iter().find(|(_, report)| is_it(report)).map(|(name, _)| name.clone())
        };
        if let Some(bundle) = find(&|report| report.unstaged.contains(cluster)).or(self.missing.clone()) {
            target.excluded_by.get_or_insert(Hold::SiblingUnstaged { bundle });
        } else if let Some(bundle) = find(&|report| report.halted.is_some()) {
            target.blocked_by.get_or_insert(Hold::SiblingHalted { bundle });
        }
    }
}
