//! Computes and writes the status of a Schedule.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use tidegate_api::ScheduleStatus;
use tidegate_model::Key;
use tidegate_model::base::limits;
use tidegate_model::status::conditions::{self, READY, Verdict};
use tidegate_model::window::Window;
use tidegate_runtime::snapshot::windows;
use tidegate_runtime::write;

use crate::hub::{Hub, time_until};

pub async fn schedule(hub: Arc<Hub>, key: Key) -> kube::Result<()> {
    let Some(schedule) = hub.caches.schedules.get(&key).filter(|schedule| hub.owns(&**schedule)) else { return Ok(()) };
    let now = Timestamp::now();
    let window = Window::parse(&windows::window_of(&schedule), now);
    let criteria = windows::criteria_of(&schedule);
    let error = window.as_ref().err().or(criteria.as_ref().err()).map(ToString::to_string);
    let closes = window.as_ref().ok().and_then(|window| window.open_until(now));
    let opens = window.as_ref().ok().and_then(|window| window.next_start(now));
    if let Some(next) = closes.or(opens) {
        hub.queues.schedule_status.wake_after(key.clone(), time_until(next));
    }
    let members = hub.caches.members(&key.namespace).into_iter().map(|(_, facts)| facts);
    let matching = members.filter(|facts| criteria.iter().flatten().any(|criteria| criteria.matches(facts)));
    let old = schedule.status.clone().unwrap_or_default();
    let new = ScheduleStatus {
        conditions: conditions::settle(&old.conditions, [Verdict::unless(READY, error.as_deref())], now),
        active: closes.is_some(),
        next_start_time: opens.map(conditions::time).unwrap_or_default(),
        matching_clusters: matching.map(|facts| facts.name).take(limits::RESOURCE_KEYS).collect(),
        observed_generation: schedule.metadata.generation.unwrap_or_default(),
    };
    if new != old {
        let stored = write::replace_status(&hub.client, &*schedule, &new).await?;
        hub.caches.schedules.catch_up(stored.as_ref()).await;
    }
    Ok(())
}
