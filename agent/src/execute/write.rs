//! Writes one object by server-side apply. If the server refuses that, the object is repaired in place, or else replaced
//! if the rules allow it.

use std::time::Duration;

use serde_json::{Value, json};
use tidegate_api::{ResourceKey, labels};
use tidegate_model::base::{limits, object};
use tidegate_model::manifest::order::is_hook;
use tidegate_plan::member::{
    Cause, Deletion, DeployError, DesiredObject, Disposition, Item, KeepReason, PruneContext, Result, Seen, Trigger,
    WaitReason, WithContext, disposition, health, is_terminating,
};
use tokio::time::{Instant, sleep};

use super::repair::{self, Diagnosis};
use crate::context::DeployContext;
use crate::member::{ObjectApi, refusal};
use crate::observe;
use crate::observe::live::Written;

/// How long a new CRD may take to be established, and a replaced object to be gone.
const TIMEOUT: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(100);
/// One repair can uncover the need for another.
const REPAIRS: usize = 4;

/// Returns the server's answer.
pub async fn apply(cx: &DeployContext<'_>, desired: &DesiredObject) -> Result<Value> {
    let live = apply_or_try(cx, desired, false).await?;
    if is_terminating(&live) {
        let key = &desired.key;
        return Err(DeployError::Member(format!("{key} is being deleted, and can be made again once it is gone")));
    }
    Ok(live)
}

/// Repairs or replaces the object, so that the next apply of it succeeds.
pub async fn prepare(cx: &DeployContext<'_>, desired: &DesiredObject) -> Result<()> {
    apply_or_try(cx, desired, true).await.map(drop)
}

async fn apply_or_try(cx: &DeployContext<'_>, desired: &DesiredObject, dry_run: bool) -> Result<Value> {
    let api = until_served(cx, &desired.key, Duration::ZERO).await?;
    let manager = desired.manager(cx.name);
    let about = |error| refusal::about(desired, &error);
    for _ in 0..REPAIRS {
        let error = match api.apply(desired.to_send(), &manager, dry_run).await {
            Ok(live) => return Ok(live),
            Err(error) => error,
        };
        match repair::diagnose(&api, desired, &manager, error).await {
            Diagnosis::Refused(error) => return Err(about(error)),
            Diagnosis::InPlace(repair) => repair::carry_out(&api, repair, &manager).await.map_err(about)?,
            Diagnosis::Unchangeable(error) => {
                let deletion = plan_replacement(cx, &api, desired, &error).await?;
                tracing::info!("replacing {}", desired.key);
                delete_and_wait(&api, &deletion).await?;
                return api.apply(desired.to_send(), &manager, false).await.map_err(about);
            }
        }
    }
    api.apply(desired.to_send(), &manager, dry_run).await.map_err(about)
}

/// Tries the apply, so that an invalid object stops the revision before anything changes. Returns whether the object
/// must be repaired or replaced.
pub async fn dry_run(cx: &DeployContext<'_>, desired: &DesiredObject) -> Result<bool> {
    if desired.has_moved {
        return Ok(false);
    }
    let api = until_served(cx, &desired.key, Duration::ZERO).await?;
    let manager = desired.manager(cx.name);
    let Err(error) = api.apply(desired.to_send(), &manager, true).await else { return Ok(false) };
    match repair::diagnose(&api, desired, &manager, error).await {
        Diagnosis::InPlace(_) => Ok(true),
        Diagnosis::Unchangeable(error) => plan_replacement(cx, &api, desired, &error).await.map(|_| true),
        Diagnosis::Refused(error) if refusal::is_invalid(&error) => Err(refusal::about(desired, &error)),
        // Any other refusal may be for lack of an object that comes earlier in this bundle.
        Diagnosis::Refused(_) => Ok(false),
    }
}

/// Decides on an object that the server will not change, as `error` says. Fails unless it is to be replaced.
async fn plan_replacement(
    cx: &DeployContext<'_>,
    api: &ObjectApi,
    desired: &DesiredObject,
    error: &kube::Error,
) -> Result<Deletion> {
    let key = &desired.key;
    let live = api.get().await?.ok_or_else(|| refusal::about(desired, error))?;
    let is_forced = cx.is_replace_forced || is_hook(&desired.object);
    let reason = match decide_replacement(cx, key, &live, &desired.object, is_forced).await {
        Disposition::Delete(deletion) => return Ok(deletion),
        Disposition::Wait(reason) => return Err(DeployError::Member(format!("{key} {reason}"))),
        Disposition::Keep(reason) => reason,
        Disposition::Forget => return Err(refusal::about(desired, error)),
    };
    if let Some(causes) = refusal::causes_unless_immutable(error) {
        let causes = limits::cut(&causes, limits::DETAIL_BYTES);
        return Err(refusal::masked(
            desired,
            DeployError::invalid(format!("the server refuses this change: {causes}")),
        ));
    }
    let other_way =
        "take that change back, or add the object under another name and move its data. Only if the data may go,";
    let how = match reason {
        KeepReason::BoundVolume => format!("{other_way} set deleteVolumes and"),
        KeepReason::HoldsData => other_way.into(),
        KeepReason::ReplaceNotAllowed if key.kind == "StatefulSet" => {
            "to create it anew around its running pods and their claims, set helm.force or".into()
        }
        KeepReason::ReplaceNotAllowed => "to delete it and create it anew, set helm.force or".into(),
        _ => "to delete it and create it anew,".into(),
    };
    // The server's own message would repeat the whole value.
    Err(DeployError::invalid(format!(
        "{key}: a change to {} is refused, as it is immutable; {how} annotate its manifest {}: \"true\"",
        refusal::refused_fields(error).join(" and "),
        labels::REPLACE
    )))
}

async fn decide_replacement(
    cx: &DeployContext<'_>,
    key: &ResourceKey,
    live: &Value,
    manifest: &Value,
    is_forced: bool,
) -> Disposition {
    let item = Item { key: key.clone(), ..Item::default() };
    let trigger = Trigger::Replace { manifest, is_forced };
    let bound_claims = &observe::volumes::bound_claims(cx.agent).await;
    disposition(&item, Seen::Present(live), &PruneContext { trigger, bound_claims, ..cx.for_deletion(&Seen::NOT_READ) })
}

/// Deletes a Job that has failed, or a hook. A hook that holds data stays.
pub async fn delete_to_run_again(cx: &DeployContext<'_>, key: &ResourceKey) -> Result<()> {
    let Some((api, live)) = cx.objects.find(key).await? else { return Ok(()) };
    let manifest = json!({"metadata": {"annotations": {labels::REPLACE: object::is_task(key).then_some("true")}}});
    match decide_replacement(cx, key, &live, &manifest, true).await {
        Disposition::Delete(deletion) => delete_and_wait(&api, &deletion).await,
        // The error keeps its kind, so that a transient one is tried again.
        Disposition::Wait(WaitReason::Unknown(Cause::Failed(error))) => Err(error.context(key)),
        Disposition::Wait(reason) => Err(DeployError::Member(format!("{key} {reason}"))),
        Disposition::Keep(reason) if object::is_task(key) => {
            Err(DeployError::Member(format!("{key} cannot run again, as {reason}")))
        }
        Disposition::Keep(_) | Disposition::Forget => Ok(()),
    }
}

async fn delete_and_wait(api: &ObjectApi, deletion: &Deletion) -> Result<()> {
    let key = &deletion.key;
    let deadline = Instant::now() + TIMEOUT;
    api.delete(deletion).await.context(key)?;
    while let Some(live) = api.get().await.context(key)? {
        if Instant::now() >= deadline {
            let reason = WaitReason::terminating(&live);
            return Err(DeployError::Member(format!("{key} is to be replaced, and {reason}")));
        }
        sleep(POLL * 2).await;
    }
    Ok(())
}

/// `patience` is how long discovery may take to list the kind.
pub async fn until_served(cx: &DeployContext<'_>, key: &ResourceKey, patience: Duration) -> Result<ObjectApi> {
    let deadline = Instant::now() + patience;
    loop {
        match cx.objects.api(key).await? {
            Some(api) => return Ok(api),
            None if Instant::now() < deadline => sleep(POLL).await,
            None => return Err(refusal::unknown_kind(key)),
        }
    }
}

/// Waits until a CRD is established, and keeps `written` up to date meanwhile.
pub async fn until_established(cx: &DeployContext<'_>, crd: &DesiredObject, written: &mut Written) -> Result<()> {
    let key = &crd.key;
    let deadline = Instant::now() + TIMEOUT;
    while let Some(problem) = health::Judge::default().wave_problem(key, &written.object(), Default::default()) {
        if problem.ends_wait() || Instant::now() >= deadline {
            return Err(DeployError::Member(format!("{key}: {problem}")));
        }
        sleep(POLL).await;
        let found = until_served(cx, key, Duration::ZERO).await?.get().await?;
        let live = found.ok_or_else(|| DeployError::Member(format!("{key} was deleted while it was applied")))?;
        *written = Written::new(&live);
    }
    Ok(())
}
