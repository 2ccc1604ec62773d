//! Changes an immutable field, by deleting the object and creating it anew. That takes an opt-in.

use std::time::Duration;

use anyhow::{bail, ensure};
use kube::api::PropagationPolicy;
use serde_json::Value;
use tidegate_api::labels;
use tidegate_model::manifest::protection;
use tidegate_runtime::connect::code;
use tokio::time::{Instant, sleep};

use super::apply::{refusal, refused_fields};
use super::desired::DesiredObject;
use super::{Job, prune};
use crate::member::Served;

const GONE_TIMEOUT: Duration = Duration::from_secs(30);

/// Decides on an apply that the server refused with `error`. Succeeds if the object is to be replaced, and gives it.
pub async fn permit(
    job: &Job<'_>,
    served: &Served,
    wanted: &DesiredObject,
    error: kube::Error,
) -> anyhow::Result<Value> {
    // An apply gets as far as validating values only if every field is known, which a create does not check.
    let (key, fields) = (&wanted.key, refused_fields(&error));
    // The server validates a new object before it finds the name taken. So a wrong value cannot pass for this.
    let is_immutable = !fields.is_empty()
        && job.objects.try_create(served, key, wanted.to_send()).await.is_err_and(|error| code(&error) == Some(409));
    let live = if is_immutable { job.objects.get(served, key).await? } else { None };
    let Some(live) = live else { return Err(refusal(wanted, &error)) };

    if protection::may_replace(key, &wanted.object, &live, job.may_replace) {
        return Ok(live);
    }
    let how = match () {
        () if protection::holds_data(key) => "to delete it with all that it holds,",
        () if protection::is_kept(&live) => "to delete it and create it anew,",
        () => "to delete it and create it anew, set helm.force or",
    };
    let mend = format!("{how} annotate its manifest {}: \"true\"", labels::REPLACE);
    // The server's own message repeats the whole value.
    bail!("{key}: a change to {} is refused, as it is immutable; {mend}", fields.join(" and "))
}

/// Deletes the object and waits until it is gone. A StatefulSet leaves its pods and claims to its successor.
pub async fn clear(job: &Job<'_>, served: &Served, wanted: &DesiredObject, live: &Value) -> anyhow::Result<()> {
    let (key, deadline) = (&wanted.key, Instant::now() + GONE_TIMEOUT);
    let policy = if key.kind == "StatefulSet" { PropagationPolicy::Orphan } else { PropagationPolicy::Background };
    tracing::info!("replacing {key}");
    job.objects.delete(served, key, live, policy, false).await.map_err(|error| refusal(wanted, &error))?;
    while let Some(live) = job.objects.get(served, key).await.map_err(|error| refusal(wanted, &error))? {
        ensure!(Instant::now() < deadline, "{key} is to be replaced, and {}", prune::why_it_lingers(&live));
        sleep(Duration::from_millis(200)).await;
    }
    Ok(())
}
