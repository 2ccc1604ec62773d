//! Hands the checks that gates ask for to those who run them: the hub, or the cluster's agent.

use tidegate_api::{CheckRequest, CheckResult};
use tidegate_model::check;
use tidegate_model::features::Feature;

use super::snapshot::ClusterState;

/// A check that the hub answers.
#[derive(Clone, Debug, PartialEq)]
pub struct HubCheck {
    pub request: CheckRequest,
    /// Why nobody can run it. That is then its result.
    pub error: Option<String>,
}

#[derive(Default)]
pub struct Assigned {
    pub to_hub: Vec<HubCheck>,
    pub to_agent: Vec<CheckRequest>,
}

/// Also fills in their templates.
pub fn assign(cluster: &ClusterState, requests: &[CheckRequest]) -> Assigned {
    let mut assigned = Assigned::default();
    for request in requests {
        let filled = check::for_cluster(&request.check, &cluster.template_context.clone().unwrap_or_default());
        let error = match filled {
            Ok(check) if !check.is_on_member() => {
                assigned.to_hub.push(HubCheck { request: CheckRequest { check, ..request.clone() }, error: None });
                continue;
            }
            Ok(check) if cluster.agent_features.has(Feature::RUNS_CHECKS) => {
                assigned.to_agent.push(CheckRequest { check, ..request.clone() });
                continue;
            }
            Ok(_) => "the cluster's agent cannot run checks; upgrade it".into(),
            Err(error) => error.to_string(),
        };
        assigned.to_hub.push(HubCheck { request: request.clone(), error: Some(error) });
    }
    assigned
}

/// The hub's results for a cluster, and its agent's. An agent is not heard on what it was not asked.
pub fn results(cluster: &ClusterState) -> Vec<CheckResult> {
    let of_agent = cluster.existing.iter().flat_map(|deployment| {
        let was_asked = |result: &&CheckResult| deployment.spec.checks.iter().any(|request| request.run == result.run);
        deployment.reported().checks.iter().filter(was_asked)
    });
    of_agent.chain(&cluster.hub_checks).cloned().collect()
}
