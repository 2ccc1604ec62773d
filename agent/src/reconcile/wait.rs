//! Looks at the object that a wave or a hook waits for, so that the revision is applied again only when that has moved.

use tidegate_model::base::object::text;
use tidegate_plan::member::{Awaited, Result};

use super::memory::Reconciliation;
use crate::monitor::Diagnosis;

/// `None` once the object has changed or is gone. Otherwise the text for the status, with the cause that its pods show.
pub async fn unchanged(run: &mut Reconciliation<'_>, awaited: &Awaited) -> Result<Option<String>> {
    let objects = run.agent.identity(run.name, &run.deployment.spec.options)?;
    let Some(api) = objects.api(&awaited.key).await? else { return Ok(None) };
    let live = api.get().await?.filter(|live| text(live, "/metadata/resourceVersion") == awaited.version);
    let Some(live) = live else { return Ok(None) };
    let diagnosis = &mut run.memory.diagnosis;
    if diagnosis.is_none() {
        *diagnosis = Diagnosis::of(&awaited.key, &live);
    }
    let cause = match diagnosis {
        Some(diagnosis) => diagnosis.cause(&objects).await,
        None => None,
    };
    Ok(Some(cause.map_or_else(|| awaited.message.clone(), |cause| format!("{}, {cause}", awaited.message))))
}
