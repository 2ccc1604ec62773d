//! Writes one object by server-side apply. If an immutable field changes and the rules allow it, it is replaced.

use std::time::Duration;

use serde_json::Value;
use tidegate_api::{IgnoreOptions, ResourceKey, labels};
use tidegate_plan::member::{
    Deletion, DeployError, DesiredObject, Disposition, Item, KeepReason, PruneContext, Result, Seen, Trigger,
    WaitReason, disposition, health, is_terminating,
};
use tidegate_runtime::connect::code;
use tokio::time::{Instant, sleep};

use crate::context::DeployContext;
use crate::member::{ObjectApi, refusal};
use crate::observe;

/// How long a new CRD may take to be established, and a replaced object to be gone.
const TIMEOUT: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(100);

/// Returns the server's answer. `patience` is how long to wait for the object's kind to be served.
pub async fn apply(cx: &DeployContext<'_>, desired: &DesiredObject, patience: Duration) -> Result<Value> {
    let key = &desired.key;
    let api = until_served(cx, key, patience).await?;
    let manager = desired.manager(cx.name);
    let live = match api.apply(desired.to_send(), &manager, false).await {
        Ok(live) => live,
        Err(error) => {
            let deletion = plan_replacement(cx, &api, desired, error).await?;
            delete_and_wait(&api, desired, &deletion).await?;
            let created = api.apply(desired.to_send(), &manager, false).await;
            created.map_err(|error| refusal::about(desired, &error))?
        }
    };
    if is_terminating(&live) {
        return Err(DeployError::Member(format!("{key} is being deleted, and can be made again once it is gone")));
    }
    Ok(live)
}

/// Tries the apply, so that an invalid object stops the revision before anything changes. Returns whether the object
/// must be replaced.
pub async fn dry_run(cx: &DeployContext<'_>, desired: &DesiredObject) -> Result<bool> {
    if desired.has_moved {
        return Ok(false);
    }
    let api = until_served(cx, &desired.key, Duration::ZERO).await?;
    match api.apply(desired.to_send(), &desired.manager(cx.name), true).await {
        Err(error) if refusal::is_invalid(&error) => plan_replacement(cx, &api, desired, error).await.map(|_| true),
        // Any other refusal may be for lack of an object that comes earlier in this bundle.
        _ => Ok(false),
    }
}

/// Decides on an apply that the server refused with `error`. Fails unless the object is to be replaced.
async fn plan_replacement(
    cx: &DeployContext<'_>,
    api: &ObjectApi,
    desired: &DesiredObject,
    error: kube::Error,
) -> Result<Deletion> {
    let key = &desired.key;
    // An apply gets as far as validating values only if every field is known, which a create does not check.
    let fields = refusal::refused_fields(&error);
    // The server validates a new object before it finds the name taken, so a 409 shows that the values are valid.
    let is_immutable =
        !fields.is_empty() && api.dry_run_create(desired.to_send()).await.is_err_and(|error| code(&error) == Some(409));
    let live = if is_immutable { api.get().await? } else { None };
    let Some(live) = live else { return Err(refusal::about(desired, &error)) };

    let item = Item { key: key.clone(), ..Item::default() };
    let trigger = Trigger::Replace { manifest: &desired.object, is_forced: cx.is_replace_forced };
    let bound_claims = &observe::volumes::bound_claims(cx.agent).await;
    let rules = PruneContext { trigger, bound_claims, ..cx.for_deletion(&Seen::NOT_READ) };
    let how = match disposition(&item, Seen::Present(&live), &rules) {
        Disposition::Delete(deletion) => return Ok(deletion),
        Disposition::Wait(reason) => return Err(DeployError::Member(format!("{key} {reason}"))),
        Disposition::Keep(KeepReason::BoundVolume) => "to delete it with all that it holds, set deleteVolumes and",
        Disposition::Keep(KeepReason::HoldsData) => "to delete it with all that it holds,",
        Disposition::Keep(KeepReason::ReplaceNotAllowed) => "to delete it and create it anew, set helm.force or",
        _ => "to delete it and create it anew,",
    };
    // The server's own message would repeat the whole value.
    Err(DeployError::invalid(format!(
        "{key}: a change to {} is refused, as it is immutable; {how} annotate its manifest {}: \"true\"",
        fields.join(" and "),
        labels::REPLACE
    )))
}

async fn delete_and_wait(api: &ObjectApi, desired: &DesiredObject, deletion: &Deletion) -> Result<()> {
    let key = &desired.key;
    let deadline = Instant::now() + TIMEOUT;
    tracing::info!("replacing {key}");
    api.delete(deletion).await.map_err(|error| refusal::about(desired, &error))?;
    while let Some(live) = api.get().await.map_err(|error| refusal::about(desired, &error))? {
        if Instant::now() >= deadline {
            let reason = WaitReason::terminating(&live);
            return Err(DeployError::Member(format!("{key} is to be replaced, and {reason}")));
        }
        sleep(POLL * 2).await;
    }
    Ok(())
}

async fn until_served(cx: &DeployContext<'_>, key: &ResourceKey, patience: Duration) -> Result<ObjectApi> {
    let deadline = Instant::now() + patience;
    loop {
        match cx.objects.api(key).await? {
            Some(api) => return Ok(api),
            None if Instant::now() < deadline => sleep(POLL).await,
            None => return Err(refusal::unknown_kind(key)),
        }
    }
}

/// Waits until a CRD is established, and keeps `live` up to date meanwhile.
pub async fn until_established(cx: &DeployContext<'_>, crd: &DesiredObject, live: &mut Value) -> Result<()> {
    let key = &crd.key;
    let deadline = Instant::now() + TIMEOUT;
    while let Some(problem) = health::problem(key, live, &IgnoreOptions::default(), false) {
        if problem.error || Instant::now() >= deadline {
            return Err(DeployError::Member(format!("{key}: {}", problem.message.join(", "))));
        }
        sleep(POLL).await;
        let found = until_served(cx, key, Duration::ZERO).await?.get().await?;
        *live = found.ok_or_else(|| DeployError::Member(format!("{key} was deleted while it was applied")))?;
    }
    Ok(())
}
