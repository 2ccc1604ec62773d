//! Has the API server refuse a request that names another user than the one who writes it.
//!
//! The controller makes these policies, and not the CRD chart, since Kubernetes before 1.30 would refuse that whole chart.

use k8s_openapi::api::admissionregistration::v1::{ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding};
use kube::{Api, Client};
use serde_json::json;
use tidegate_api::labels::{AUDIT_PREFIX, VOUCHED_AUDIT_PREFIX};
use tidegate_runtime::connect::code;
use tidegate_runtime::write;

/// The dashboard writes for the people who have signed in. This right lets it do that, and nothing else. It must hold
/// in all namespaces, since the owner of one often has every verb there.
const MAY_VOUCH: &str = "authorizer.group('tidegate.io').resource('audittrails').check('vouch').allowed()";

pub async fn ensure_policies(client: &Client) -> kube::Result<()> {
    let is_unchanged = "oldObject != null && object.spec == oldObject.spec";
    let is_own = format!(
        "has(object.spec.requestedBy) && (has(object.spec.via) ? object.spec.via == request.userInfo.username && {MAY_VOUCH} \
         : object.spec.requestedBy == request.userInfo.username)"
    );
    let promotions = Policy {
        name: "tidegate-promotions",
        group: "tidegate.io",
        resources: &["promotions"],
        expression: format!("!has(object.spec.action) || ({is_unchanged}) || ({is_own})"),
        subject: "spec.requestedBy must be",
    };
    let was_there = "oldObject != null && has(oldObject.metadata.annotations) && key in oldObject.metadata.annotations";
    let is_unchanged =
        format!("{was_there} && oldObject.metadata.annotations[key] == object.metadata.annotations[key]");
    let is_own = r"object.metadata.annotations[key].startsWith(request.userInfo.username + '\n')";
    let is_own = format!("({is_own} && (!key.startsWith('{VOUCHED_AUDIT_PREFIX}') || {MAY_VOUCH}))");
    let is_allowed = format!("!key.startsWith('{AUDIT_PREFIX}') || {is_own} || ({is_unchanged})");
    let annotations = Policy {
        name: "tidegate-audit",
        group: "fleet.cattle.io",
        resources: &["gitrepos", "helmops", "bundles", "clusters"],
        expression: format!("!has(object.metadata.annotations) || object.metadata.annotations.all(key, {is_allowed})"),
        subject: "an annotation for the audit trail must start with",
    };
    for policy in [promotions, annotations] {
        match policy.apply(client).await {
            Err(error) if matches!(code(&error), Some(403 | 404)) => {
                tracing::warn!(
                    "names are unverified, as the ValidatingAdmissionPolicy {} cannot be made: {error}",
                    policy.name
                );
            }
            other => other?,
        }
    }
    Ok(())
}

struct Policy {
    name: &'static str,
    group: &'static str,
    resources: &'static [&'static str],
    expression: String,
    /// The start of the refusal.
    subject: &'static str,
}

impl Policy {
    async fn apply(&self, client: &Client) -> kube::Result<()> {
        let Self { name, group, resources, expression, subject } = self;
        let policy = json!({"spec": {
            "failurePolicy": "Fail",
            "matchConstraints": {"resourceRules": [
                {"apiGroups": [group], "apiVersions": ["*"], "resources": resources, "operations": ["CREATE", "UPDATE"]},
            ]},
            "validations": [{
                "expression": expression,
                "messageExpression": format!("'{subject} your own name, which is ' + request.userInfo.username"),
                "reason": "Invalid",
            }],
        }});
        let binding = json!({"spec": {"policyName": name, "validationActions": ["Deny"]}});
        write::apply(&Api::<ValidatingAdmissionPolicy>::all(client.clone()), name, policy).await?;
        write::apply(&Api::<ValidatingAdmissionPolicyBinding>::all(client.clone()), name, binding).await.map(drop)
    }
}
