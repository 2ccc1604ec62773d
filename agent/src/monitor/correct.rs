//! Undoes drift in place, by the same apply as before: no Helm revision is made, and no hook runs.

use std::time::Duration;

use tidegate_api::DiffOptions;
use tidegate_model::compare::{self, Exemptions, fields};
use tidegate_plan::member::{Findings, Purpose, Result, inventory, ownership};

use super::deployment::Monitor;
use super::drift;
use super::tracked::Tracked;
use crate::context::DeployContext;
use crate::execute::{namespace, write};
use crate::member::refusal;
use crate::observe::autoscalers::{Autoscalers, REPLICAS};
use crate::observe::claims;

/// Corrects what the monitor's last check found. Returns whether it tried anything.
pub async fn correct(monitor: &mut Monitor, cx: &mut DeployContext<'_>, diff: &DiffOptions) -> bool {
    let Ok(exemptions) = Exemptions::new(diff) else { return false };
    let mut has_tried = false;
    for tracked in &mut monitor.tracked {
        if !has_drifted(tracked, &exemptions) || !tracked.backoff.remaining().is_zero() {
            continue;
        }
        let failure = correct_one(cx, tracked, &exemptions, &monitor.autoscalers).await.err();
        let failure = failure.map(|failure| failure.masked(&monitor.masker));
        let changed_by = drift_of(tracked).map_or("", |drift| &drift.status.manager);
        match &failure {
            Some(failure) => tracing::warn!("cannot correct drift: {failure}"),
            None => tracing::info!(changed_by, "corrected {}", tracked.desired.key),
        }
        tracked.backoff.count(failure.map(|failure| failure.to_string()));
        tracked.invalidate();
        has_tried = true;
    }
    has_tried
}

/// Notes in `findings` why each drifted object is left as it is. Returns the time until the next correction.
pub fn explain_pauses(monitor: &Monitor, diff: &DiffOptions, findings: &mut Findings) -> Option<Duration> {
    let exemptions = Exemptions::new(diff).ok()?;
    let mut pauses = Vec::new();
    for tracked in monitor.tracked.iter().filter(|tracked| has_drifted(tracked, &exemptions)) {
        let pause = tracked.backoff.remaining();
        pauses.push(pause);
        for status in
            findings.modified.iter_mut().filter(|status| status.key == tracked.desired.key && !pause.is_zero())
        {
            if !status.note.is_empty() {
                status.note.push_str("; ");
            }
            status.note.push_str(&tracked.backoff.explain(&status.manager));
        }
    }
    pauses.into_iter().min()
}

fn drift_of(tracked: &Tracked) -> Option<&drift::Drift> {
    tracked.last.as_ref()?.drift.as_ref()
}

fn has_drifted(tracked: &Tracked, exemptions: &Exemptions) -> bool {
    drift_of(tracked).is_some_and(|drift| !drift.is_spared)
        || (tracked.is_missing() && !exemptions.ignores(&tracked.desired.key))
}

async fn correct_one(
    cx: &mut DeployContext<'_>,
    tracked: &Tracked,
    exemptions: &Exemptions,
    autoscalers: &Autoscalers,
) -> Result<()> {
    let mut desired = tracked.desired.clone();
    let key = &tracked.desired.key;
    let (api, _) = tracked.watch.as_ref().ok_or_else(|| refusal::unknown_kind(key))?;
    let exempt = exemptions.pointers(key);
    let live = api.get().await.map_err(|error| refusal::about(&desired, &error))?;
    ownership(Purpose::CorrectDrift, key, &claims::of_object(cx, key, live.as_ref()), cx.options)?;
    if desired.has_moved {
        return Ok(());
    }
    match &live {
        None => namespace::prepare(cx).await?,
        Some(live) => {
            let mut pointers = exempt.clone();
            if autoscalers.explain_replicas(&cx.objects, cx.name, &desired, live).await? {
                pointers.push(REPLICAS.into());
            }
            let kept = compare::keep_live_fields(&desired.object, &desired.object, live, &pointers);
            desired.with_live_fields =
                Some(compare::with_platform_items(&kept, &kept, live, &desired.manager(cx.name)));
        }
    }
    let has_additions = drift_of(tracked).is_some_and(|drift| drift.has_additions);
    let mut attempt = 1;
    let answer = loop {
        let answer = write::apply(cx, &desired).await?;
        if !has_additions {
            break answer;
        }
        let ours = fields::applied(&answer, &desired.manager(cx.name));
        let mut added = drift::additions(&answer, ours, &desired.object, &exempt);
        added.retain(|addition| !drift::is_spared(addition, cx.record.spared_keys(&desired.id())));
        match drift::remove_additions(api, &answer, &added, false).await {
            Ok(stripped) => break stripped.unwrap_or(answer),
            Err(error) if drift::is_conflict(&error) && attempt < drift::ATTEMPTS => attempt += 1,
            Err(error) => return Err(refusal::about(&desired, &error)),
        }
    };
    inventory::note_written(&mut cx.record.inventory, &desired, &answer);
    cx.save().await
}
