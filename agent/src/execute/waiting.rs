//! Waits for a hook to end, or for the objects of a wave to be healthy.
//!
//! The agent waits only briefly in one go. After that it reports what it waits for, and other deployments get their turn.

use std::time::Duration;

use serde_json::Value;
use tidegate_api::ResourceKey;
use tidegate_model::base::object;
use tidegate_plan::member::health::{Judge, KindFacts, Problem};
use tidegate_plan::member::{Awaited, DeployError, DesiredObject, Result};
use tokio::time::{Instant, sleep};

use crate::context::DeployContext;
use crate::member::refusal;
use crate::observe::live::Written;

const POLL: Duration = Duration::from_millis(250);
const TTL: &str = "ttlSecondsAfterFinished";

pub fn has_ttl(desired: &DesiredObject) -> bool {
    object::is_job(&desired.key) && !desired.object["spec"][TTL].is_null()
}

/// A Job that is awaited gets its time to live only afterwards. Otherwise it could be gone before its end is recorded.
pub fn without_ttl(desired: &DesiredObject) -> DesiredObject {
    let mut held = desired.clone();
    if has_ttl(desired) {
        let mut manifest = desired.to_send().clone();
        manifest["spec"].as_object_mut().map(|spec| spec.remove(TTL));
        held.with_live_fields = Some(manifest);
    }
    held
}

/// Returns why the object has failed, or `None` once it is done. Keeps `written` up to date. `what` is for the status.
pub async fn until_done(
    cx: &DeployContext<'_>,
    key: &ResourceKey,
    written: &mut Written,
    what: &str,
    judge: impl Fn(&Value, KindFacts) -> Option<Problem>,
) -> Result<Option<String>> {
    let api = cx.objects.api(key).await?.ok_or_else(|| refusal::unknown_kind(key))?;
    let mut live = written.object();
    let facts = cx.agent.identities.own().kind_facts(&api, &live).await?;
    let deadline = Instant::now() + cx.patience;
    while let Some(problem) = judge(&live, facts) {
        let message = problem.to_string();
        if problem.ends_wait() {
            return Ok(Some(message));
        }
        if Instant::now() >= deadline {
            let version = object::text(&live, "/metadata/resourceVersion").into();
            let awaited = Awaited { key: key.clone(), version, message: format!("waits for {what} {key}: {message}") };
            return Err(DeployError::Waiting(Box::new(awaited)));
        }
        sleep(POLL).await;
        live =
            api.get().await?.ok_or_else(|| DeployError::Member(format!("{key} was deleted while it was awaited")))?;
        *written = Written::new(&live);
    }
    Ok(None)
}

/// Waits for each object of a wave that has been written.
pub async fn for_wave(
    cx: &DeployContext<'_>,
    number: i32,
    all: &[DesiredObject],
    indexes: &[usize],
    written: &mut [Written],
) -> Result<()> {
    let judge = Judge::new(cx.options, None)?;
    for &index in indexes {
        let key = &all[index].key;
        let what = format!("wave {number} at");
        if let Some(problem) =
            until_done(cx, key, &mut written[index], &what, |live, facts| judge.wave_problem(key, live, facts)).await?
        {
            let message = format!("wave {number} has failed, so the later ones are not applied: {key}: {problem}");
            return Err(if object::is_job(key) { DeployError::Job(message) } else { DeployError::Member(message) });
        }
    }
    Ok(())
}
