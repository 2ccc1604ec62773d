//! Keeps Helm from deleting an object, so that the agent can decide.

use serde_json::json;
use tidegate::api::ResourceKey;
use tidegate::render::protection::{RESOURCE_POLICY, SHIELDED};
use tidegate::runtime::connect::code;

use crate::deployment::Job;

/// Puts Helm's `keep` on a live object, or takes it off again if we put it there.
/// What the account may not read or patch, Helm cannot have applied as that account, and is reported by the prune.
pub async fn shield(job: &Job<'_>, key: &ResourceKey, on: bool) -> kube::Result<()> {
    match try_shield(job, key, on).await {
        Err(error) if code(&error) == Some(403) => Ok(()),
        other => other,
    }
}

async fn try_shield(job: &Job<'_>, key: &ResourceKey, on: bool) -> kube::Result<()> {
    let Some((served, live)) = job.objects.find(key).await? else { return Ok(()) };
    let annotations = &live["metadata"]["annotations"];
    if if on { annotations[RESOURCE_POLICY] != "keep" } else { !annotations[SHIELDED].is_null() } {
        // The mark holds what the policy was before, so that it can be put back.
        let earlier = annotations[if on { RESOURCE_POLICY } else { SHIELDED }].as_str().unwrap_or_default();
        let (policy, mark) =
            if on { (Some("keep"), Some(earlier)) } else { (Some(earlier).filter(|policy| !policy.is_empty()), None) };
        job.objects
            .merge(&served, key, &json!({"metadata": {"annotations": {RESOURCE_POLICY: policy, SHIELDED: mark}}}))
            .await?;
    }
    Ok(())
}
