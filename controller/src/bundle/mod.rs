//! The Bundle reconciler, which turns a Bundle into one deployment for each of its clusters.
//!
//! `observe` renders the Bundle and takes a snapshot, `tidegate_plan::bundle::plan` decides, `execute` writes the
//! deployments, and `report` writes the status. The rules are all in the planner.

mod earlier;
mod execute;
mod inputs;
mod observe;
mod report;
mod resolve;
mod variants;

use std::sync::Arc;
use std::time::Duration;

pub use resolve::Renders;
use tidegate_model::{BoxError, Key};
use tidegate_plan::bundle::{self, BundlePlan};
use tidegate_plan::rollout::Hold;
use tidegate_runtime::snapshot::from_status;

use crate::hub::{Hub, time_until};

/// Timers do not follow a clock that is set, so they are never trusted for longer.
const LONGEST_SLEEP: Duration = Duration::from_secs(600);

pub async fn reconcile(hub: Arc<Hub>, renders: Arc<Renders>, key: Key) -> Result<(), BoxError> {
    hub.until_current().await;
    let bundle = hub.caches.bundles.get(&key);
    if !observe::is_owned(&hub, &key, bundle.as_deref()) {
        renders.forget(&key);
        report::index(&hub, &key, Some(Arc::new(from_status::report(&hub.caches, &key, bundle.as_deref()))));
        return Ok(());
    }
    let (snapshot, now) = observe::snapshot(&hub, &renders, key.clone(), bundle).await?;
    let mut plan = bundle::plan(&snapshot, now);
    schedule_next(&hub, &key, &plan);
    if snapshot.siblings.awaits_donor {
        return Ok(());
    }
    let written = execute::deployments(&hub, &snapshot, &mut plan).await;
    if written.is_ok() && plan.created > 0 && plan.holds().any(|(_, hold, _)| *hold == Hold::MaxNew) {
        hub.queues.bundles.wake(key);
    }
    report::publish(&hub, &snapshot, &plan, written.is_ok()).await?;
    written?;
    Ok(execute::release(&hub, &snapshot, &plan).await?)
}

fn schedule_next(hub: &Hub, key: &Key, plan: &BundlePlan) {
    if let Some(time) = plan.wake_at {
        hub.queues.bundles.wake_after(key.clone(), time_until(time).min(LONGEST_SLEEP));
    }
    if !plan.awaits_siblings {
        hub.state.awaiting_siblings.lock().remove(key);
    } else if hub.state.awaiting_siblings.lock().insert(key.clone()) {
        // The sibling may have changed after the snapshot, and before this Bundle was registered as waiting.
        hub.queues.bundles.wake(key.clone());
    }
}
