//! Has the API server refuse a Promotion that names another user than the one who writes it.

use k8s_openapi::api::admissionregistration::v1::{ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding};
use kube::api::{Patch, PatchParams};
use kube::{Api, Client};
use serde_json::json;
use tidegate_api::Promotion;
use tidegate_model::Key;
use tidegate_runtime::connect::code;
use tidegate_runtime::write;

const POLICY: &str = "tidegate-promotions";

/// The controller does this, and not the CRD chart, since Kubernetes before 1.30 would refuse that whole chart.
pub async fn ensure_policy(client: &Client) -> kube::Result<()> {
    let is_unchanged = "oldObject != null && object.spec == oldObject.spec";
    let is_own = "has(object.spec.requestedBy) && object.spec.requestedBy == request.userInfo.username";
    let policy = json!({"spec": {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [
            {"apiGroups": ["tidegate.io"], "apiVersions": ["*"], "resources": ["promotions"], "operations": ["CREATE", "UPDATE"]},
        ]},
        "validations": [{
            "expression": format!("!has(object.spec.action) || ({is_unchanged}) || ({is_own})"),
            "messageExpression": "'spec.requestedBy must be your own name, which is ' + request.userInfo.username",
            "reason": "Invalid",
        }],
    }});
    let binding = json!({"spec": {"policyName": POLICY, "validationActions": ["Deny"]}});
    let applied = async {
        write::apply(&Api::<ValidatingAdmissionPolicy>::all(client.clone()), POLICY, policy).await?;
        write::apply(&Api::<ValidatingAdmissionPolicyBinding>::all(client.clone()), POLICY, binding).await
    };
    match applied.await {
        Err(error) if matches!(code(&error), Some(403 | 404)) => {
            tracing::warn!(
                "the names in promotions are unverified, as no ValidatingAdmissionPolicy can be made: {error}"
            );
            Ok(())
        }
        other => other.map(drop),
    }
}

/// Whether the server checks names. That the policy exists does not show that it is enforced, so this tries a false one.
pub async fn is_checked(client: &Client, promotion: &Key) -> kube::Result<bool> {
    let api = Api::<Promotion>::namespaced(client.clone(), &promotion.namespace);
    let forged = Patch::Merge(json!({"spec": {"action": "Fetch", "requestedBy": "", "id": "a test of the policy"}}));
    match api.patch(&promotion.name, &PatchParams::default().dry_run(), &forged).await {
        Ok(_) => Ok(false),
        Err(error) if matches!(code(&error), Some(403 | 422)) => Ok(code(&error) == Some(422)),
        Err(error) => Err(error),
    }
}
