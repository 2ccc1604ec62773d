//! Makes the writes that were decided.

use std::collections::BTreeMap;

use futures::StreamExt;
use kube::ResourceExt;
use kube::core::PartialObjectMetaExt;
use tidegate_model::Key;
use tidegate_model::error::describe;
use tidegate_runtime::connect::{code, found};
use tidegate_runtime::dispatch::Deployment;
use tidegate_runtime::dispatch::decide::{Decision, Write};
use tidegate_runtime::dispatch::places::ClusterState;
use tidegate_runtime::write;

use crate::hub::Hub;

/// How many clusters of one Bundle are written to at once.
const WRITERS: usize = 16;

/// Makes every write that it can, a cluster's values before its deployment. A cluster whose write fails says so.
pub async fn carry_out(hub: &Hub, places: &[ClusterState], decision: &mut Decision) -> anyhow::Result<()> {
    let mut writes: BTreeMap<Key, Write> = std::mem::take(&mut decision.writes).into_iter().collect();
    let mut jobs = Vec::new();
    for place in places {
        let sealed = place.wanted.iter().flatten().find_map(|wanted| wanted.values.as_ref());
        let values = sealed.filter(|sealed| place.prepared && !hub.has_values(&place.namespace, &sealed.hash));
        let (values, write) = (values.map(|sealed| sealed.secret(&place.namespace)), writes.remove(&place.cluster));
        if values.is_some() || write.is_some() {
            jobs.push((place.cluster.clone(), values, write));
        }
    }
    let jobs = jobs.into_iter().map(|(cluster, values, write)| async move {
        let job = async {
            if let Some(values) = values
                && let Some(stored) = write::create_if_absent(&write::api_of(&hub.client, &values), &values).await?
            {
                hub.caches.secrets.remember(stored.metadata.into_response_partial());
            }
            if let Some(write) = write { make(hub, write).await } else { Ok(()) }
        };
        (cluster, job.await)
    });
    let (mut results, mut failure) = (futures::stream::iter(jobs).buffer_unordered(WRITERS), None);
    while let Some((cluster, result)) = results.next().await {
        let Err(error) = result else { continue };
        decision.reports.get_mut(&cluster).into_iter().for_each(|report| report.staged = false);
        if let Some(report) = decision.reports.get_mut(&cluster).filter(|_| !matches!(code(&error), Some(404 | 409))) {
            *report = report.clone().failed(format!("the hub cannot store the deployment: {}", describe(&error)));
        }
        failure = Some(error);
    }
    failure.map_or(Ok(()), |error| Err(error.into()))
}

/// Each write names the version that it was planned from, so a plan from a stale cache changes nothing.
async fn make(hub: &Hub, write: Write) -> kube::Result<()> {
    let (Write::Create(deployment)
    | Write::Update(deployment)
    | Write::Withdraw(deployment)
    | Write::Delete(deployment)) = &write;
    let (mut order, key) = (deployment.order(), Key::of(deployment));
    let api = write::api_of(&hub.client, &order);
    let stored = match &write {
        Write::Create(_) => Some(api.create(&write::post_params(), &order).await?),
        Write::Update(_) | Write::Withdraw(_) => {
            // This ends the server's tracking of who wrote which field, which is half of the object's size.
            order.metadata.managed_fields = Some(vec![Default::default()]);
            match api.replace(&key.name, &write::post_params(), &order).await {
                // It must not count as staged.
                Err(error) if code(&error) == Some(404) && matches!(write, Write::Update(_)) => return Err(error),
                replaced => found(replaced)?,
            }
        }
        Write::Delete(_) => {
            found(api.delete(&key.name, &write::delete_params(deployment.uid(), deployment.resource_version())).await)?;
            None
        }
    };
    match stored {
        Some(stored) => hub.caches.deployments.remember(Deployment::timeless(stored)),
        None => {
            // The watch finds nothing left to report, so the namesakes that wait for this place are woken here.
            hub.caches.deployments.forget(&key);
            hub.wake_bundles_named(&key.name);
        }
    }
    Ok(())
}
