//! Stands in for a member and its agent.

use std::collections::BTreeMap;

use serde_json::json;
use tidegate_api::{BundleDeploymentStatus, Stamp};
use tidegate_model::status::conditions::{DEPLOYED, ERROR};
use tidegate_model::stored::DeploymentId;
use tidegate_plan::bundle::Deployment;

/// How many seconds a new content takes to be Ready. One with `bad` in it never is.
const START_TIME: i64 = 2;

#[derive(Default)]
pub struct Member {
    pub env: String,
    pub is_offline: bool,
    /// By bundle.
    pub applied: BTreeMap<String, Applied>,
    /// By bundle, the latest that it has accepted.
    stamps: BTreeMap<String, Stamp>,
}

pub struct Applied {
    pub content: String,
    id: String,
    pub ready_at: i64,
}

impl Applied {
    pub fn is_ready(&self, second: i64) -> bool {
        self.ready_at <= second && !self.content.contains("bad")
    }
}

impl Member {
    /// Does what a deployment asks, and returns its report.
    pub fn serve(&mut self, name: &str, deployment: &Deployment, second: i64) -> BundleDeploymentStatus {
        let spec = &deployment.spec;
        let later = self.stamps.get(name).filter(|own| **own > spec.stamp).cloned();
        if later.is_none() && !spec.deployment_id.is_empty() {
            self.stamps.insert(name.into(), spec.stamp.clone());
            if spec.remove {
                self.applied.remove(name);
                return BundleDeploymentStatus {
                    removed_generation: deployment.metadata.generation,
                    ..Default::default()
                };
            }
            if self.applied.get(name).is_none_or(|applied| applied.id != spec.deployment_id) {
                let content = DeploymentId::content_in(&spec.deployment_id).into();
                let applied = Applied { content, id: spec.deployment_id.clone(), ready_at: second + START_TIME };
                self.applied.insert(name.into(), applied);
            }
        }
        let old = deployment.reported();
        let applied = self.applied.get(name);
        let id = applied.map_or("", |applied| &applied.id);
        let ready_for = applied.filter(|applied| applied.is_ready(second)).map(|applied| second - applied.ready_at);
        let answer = json!({"request": spec.confirmation_request, "readyMilliseconds": ready_for.unwrap_or(0) * 1000});
        let given = old.confirmation.as_ref().filter(|given| given.request == spec.confirmation_request);
        let refusal = json!({"type": DEPLOYED, "status": "False", "reason": ERROR, "message": "the spec is old"});
        let status = json!({
            "appliedDeploymentID": id,
            "readyDeploymentID": if ready_for.is_some() { id } else { &old.ready_deployment_id },
            "ready": ready_for.is_some(),
            "nonModified": true,
            "resourceCounts": {"desiredReady": 1},
            "confirmation": given.map_or(answer, |given| json!(given)),
            "conditions": Vec::from_iter(later.as_ref().filter(|_| !spec.deployment_id.is_empty()).map(|_| refusal)),
            "laterStamp": later,
        });
        serde_json::from_value(status).unwrap()
    }
}
