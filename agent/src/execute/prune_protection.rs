//! Keeps Helm from deleting an object during an upgrade, so that the agent's own prune decides about it afterwards.
//!
//! The protection is Helm's annotation `helm.sh/resource-policy: keep`. A second annotation says that the agent set it,
//! and holds the policy that the object had before.

use serde_json::{Value, json};
use tidegate_api::ResourceKey;
use tidegate_model::compare::fields;
use tidegate_model::describe;
use tidegate_model::manifest::protection::{PRUNE_PROTECTED, RESOURCE_POLICY};
use tidegate_plan::member::{Result, WithContext};
use tidegate_runtime::connect::code;

use crate::context::DeployContext;
use crate::member::ObjectApi;
use crate::member::refusal::is_outdated_custom_resource;

const MANAGER_PREFIX: &str = "tidegate.io/shield-";

/// Each deployment protects under its own field manager, so that a bundle which takes the object does not undo it.
pub fn manager(deployment: &str) -> String {
    format!("{MANAGER_PREFIX}{deployment}")
}

/// Succeeds only if Helm cannot delete the object afterwards.
pub async fn protect(cx: &DeployContext<'_>, key: &ResourceKey) -> Result<()> {
    let protected = async {
        let object = match LiveObject::find(cx, key).await {
            // Helm acts as the same account, and does not delete what it cannot read.
            Err(error) if is_forbidden(&error) => return Ok(()),
            found => found?,
        };
        let Some(object) = object else { return Ok(()) };
        let Err(error) = object.protect().await else { return Ok(()) };
        let is_safe = if is_forbidden(&error) {
            object.api.dry_run_delete().await.is_err_and(|error| is_forbidden(&error))
        } else {
            cx.objects.find(key).await?.is_none()
        };
        if is_safe { Ok(()) } else { Err(error) }
    };
    protected.await.context(format!("cannot keep Helm from deleting {key}"))
}

/// Takes the protection off, unless another deployment has set it too.
pub async fn unprotect(cx: &DeployContext<'_>, key: &ResourceKey) -> kube::Result<()> {
    let unprotected = match LiveObject::find(cx, key).await {
        Ok(Some(object)) => object.unprotect().await,
        other => other.map(drop),
    };
    match unprotected {
        // An account that may not read or patch the object cannot have protected it.
        Err(error) if is_forbidden(&error) || cx.objects.find(key).await?.is_none() => Ok(()),
        other => other,
    }
}

/// Takes off what an interrupted upgrade has left. A protection that stays only spares an object, so it stops nothing.
pub async fn unprotect_after_interruption(cx: &DeployContext<'_>) {
    if !cx.record.unfinished || cx.record.releases.is_empty() {
        return;
    }
    for item in &cx.record.inventory {
        if let Err(error) = unprotect(cx, &item.key).await {
            tracing::warn!("cannot check {} for a leftover {RESOURCE_POLICY}: {}", item.key, describe(&error));
        }
    }
}

fn is_forbidden(error: &kube::Error) -> bool {
    code(error) == Some(403)
}

struct LiveObject {
    api: ObjectApi,
    /// The field manager under which this deployment protects it.
    manager: String,
    live: Value,
}

impl LiveObject {
    async fn find(cx: &DeployContext<'_>, key: &ResourceKey) -> kube::Result<Option<Self>> {
        Ok(cx.objects.find(key).await?.map(|(api, live)| Self { api, manager: manager(cx.name), live }))
    }

    async fn protect(&self) -> kube::Result<()> {
        let policy = self.annotation(RESOURCE_POLICY).unwrap_or_default();
        let is_kept = policy == "keep";
        // No apply removes a field that has no manager, such as a webhook's addition. Unprotecting would.
        if is_kept && self.policy_managers().next().is_none() {
            return Ok(());
        }
        let mut annotations = json!({RESOURCE_POLICY: "keep"});
        let earlier_policy = if is_kept { self.annotation(PRUNE_PROTECTED) } else { Some(policy) };
        if let Some(earlier) = earlier_policy {
            annotations[PRUNE_PROTECTED] = earlier.into();
        }
        match self.apply(Some(&annotations)).await {
            // Its own policy keeps it, and the apply of a bundle that takes it would be refused as well.
            Err(error)
                if is_kept && (is_outdated_custom_resource(&error) || matches!(code(&error), Some(400 | 422))) =>
            {
                Ok(())
            }
            Err(error) if is_outdated_custom_resource(&error) => self.merge(annotations).await,
            // A transient error must stop the upgrade, since a bundle that takes the object would undo a merge patch.
            other => other.map(drop),
        }
    }

    async fn unprotect(mut self) -> kube::Result<()> {
        let is_applied_by_us = !fields::applied(&self.live, &self.manager).is_null();
        let has_earlier_policy = self.annotation(PRUNE_PROTECTED).is_some_and(|earlier| !earlier.is_empty());
        if is_applied_by_us && (self.is_protected_by_others() || !has_earlier_policy) {
            self.live = self.apply(None).await?;
        }
        // Our annotation is still there if there is a policy to put back, or if it came by a merge patch.
        match self.annotation(PRUNE_PROTECTED) {
            Some(earlier) if !self.is_protected_by_others() => {
                let policy = Some(earlier).filter(|policy| !policy.is_empty());
                self.merge(json!({RESOURCE_POLICY: policy, PRUNE_PROTECTED: null})).await
            }
            _ => Ok(()),
        }
    }

    fn is_protected_by_others(&self) -> bool {
        self.policy_managers().any(|manager| manager.starts_with(MANAGER_PREFIX) && manager != self.manager)
    }

    fn annotation(&self, name: &str) -> Option<&str> {
        self.live["metadata"]["annotations"][name].as_str()
    }

    /// The field managers that own the resource policy.
    fn policy_managers(&self) -> impl Iterator<Item = &str> {
        let has_policy = |set: &Value| !set["f:metadata"]["f:annotations"][format!("f:{RESOURCE_POLICY}")].is_null();
        fields::by_manager(&self.live).filter(move |(_, set)| has_policy(set)).map(|(manager, _)| manager)
    }

    /// The UID keeps the apply from creating an object that has been deleted.
    async fn apply(&self, annotations: Option<&Value>) -> kube::Result<Value> {
        let live = &self.live;
        let mut metadata = json!({"name": self.api.key.name, "uid": live["metadata"]["uid"]});
        if let Some(annotations) = annotations {
            metadata["annotations"] = annotations.clone();
        }
        let object = json!({"apiVersion": live["apiVersion"], "kind": live["kind"], "metadata": metadata});
        self.api.apply(&object, &self.manager, false).await
    }

    async fn merge(&self, annotations: Value) -> kube::Result<()> {
        self.api.merge(&json!({"metadata": {"annotations": annotations}})).await
    }
}
