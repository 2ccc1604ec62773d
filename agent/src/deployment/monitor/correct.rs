//! Undoes drift in place, by the same apply as before: no Helm revision is made, and no hook runs.

use std::time::{Duration, Instant};

use anyhow::{Context as _, ensure};
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use tidegate_api::DiffOptions;
use tidegate_model::base::object::{ObjectId, text};
use tidegate_model::base::{limits, object};
use tidegate_model::compare;
use tidegate_model::compare::{Exemptions, fields};
use tidegate_model::error::describe;

use super::tracked::{ATTEMPTS, Tracked};
use super::{Findings, Monitor, drift};
use crate::deployment::desired::{owner, unserved};
use crate::deployment::scale::{REPLICAS, Scalers};
use crate::deployment::{Job, apply, claim, namespace};

/// So many corrections in a row come at once, as a person may well try more than once.
const PROMPT: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(10 * 60);
/// A correction that holds for this long beyond its pause ends the row.
const PEACE: Duration = Duration::from_secs(5 * 60);

/// The corrections of one object.
#[derive(Default)]
pub struct Correction {
    in_a_row: u32,
    /// When the next may come, by both clocks.
    next: Option<(Instant, Timestamp)>,
    failure: Option<String>,
}

impl Correction {
    fn rest(&self) -> Duration {
        self.next.map_or(Duration::ZERO, |(at, _)| at.saturating_duration_since(Instant::now()))
    }

    fn count(&mut self, failure: Option<String>) {
        let is_new = self.next.is_none_or(|(at, _)| at.elapsed() > PEACE);
        self.in_a_row = if is_new { 1 } else { self.in_a_row + 1 };
        let doublings = self.in_a_row.checked_sub(PROMPT).or(failure.as_ref().map(|_| 0));
        let pause = doublings.map_or(Duration::ZERO, |times| (FIRST_PAUSE * (1 << times.min(10))).min(LONGEST_PAUSE));
        (self.next, self.failure) = (Some((Instant::now() + pause, Timestamp::now() + pause)), failure);
    }

    fn explain(&self, manager: &str) -> String {
        let cause = match (&self.failure, manager) {
            (Some(failure), _) => format!("cannot correct it: {failure}"),
            (None, "") => "something keeps undoing the correction".into(),
            (None, manager) => format!("{manager} keeps changing it back; stop that, or add a comparePatch"),
        };
        let next = self.next.map(|(_, at)| at).unwrap_or_default();
        format!("{}; the next correction is at {next:.0}", limits::cut(&cause, limits::DETAIL_BYTES / 2))
    }
}

impl Tracked {
    /// If it has drifted, the managers that did it.
    fn culprits(&self, exemptions: &Exemptions) -> Option<String> {
        match &self.seen {
            Some(seen) => Some(seen.drift.as_ref()?.status.manager.clone()),
            None => (self.is_missing() && !exemptions.ignores(&self.wanted.key)).then(String::new),
        }
    }
}

impl Monitor {
    /// Corrects what the last check found. Tells whether it tried anything.
    pub async fn correct(&mut self, job: &mut Job<'_>, diff: &DiffOptions) -> bool {
        let (Ok(exemptions), mut has_tried) = (Exemptions::new(diff), false) else { return false };
        for tracked in &mut self.objects {
            let Some(culprits) = tracked.culprits(&exemptions).filter(|_| tracked.correction.rest().is_zero()) else {
                continue;
            };
            let failure = repair(job, tracked, &exemptions, &self.scalers).await.err().map(|error| describe(&*error));
            match &failure {
                Some(failure) => tracing::warn!("cannot correct drift: {failure}"),
                None => tracing::info!(changed_by = culprits, "corrected {}", tracked.wanted.key),
            }
            tracked.correction.count(failure);
            tracked.forget();
            has_tried = true;
        }
        has_tried
    }

    /// Notes why each object that has drifted is left so, and gives the wait until the next correction.
    pub fn defer(&self, diff: &DiffOptions, findings: &mut Findings) -> Option<Duration> {
        let (exemptions, mut waits) = (Exemptions::new(diff).ok()?, Vec::new());
        for tracked in self.objects.iter().filter(|tracked| tracked.culprits(&exemptions).is_some()) {
            let rest = tracked.correction.rest();
            waits.push(rest);
            for status in
                findings.modified.iter_mut().filter(|status| status.key == tracked.wanted.key && !rest.is_zero())
            {
                let joint = if status.note.is_empty() { "" } else { "; " };
                status.note = format!("{}{joint}{}", status.note, tracked.correction.explain(&status.manager));
            }
        }
        waits.into_iter().min()
    }
}

async fn repair(
    job: &mut Job<'_>,
    tracked: &Tracked,
    exemptions: &Exemptions,
    scalers: &Scalers,
) -> anyhow::Result<()> {
    let (mut wanted, key) = (tracked.wanted.clone(), &tracked.wanted.key);
    let (served, _) = tracked.watch.as_ref().with_context(|| unserved(key))?;
    let (id, exempt) = (ObjectId::from(key), exemptions.pointers(key));
    let holder = claim::holders(job, &id).into_iter().next();
    let live = job.objects.get(served, key).await.map_err(|error| apply::refusal(&wanted, &error))?;
    let is_ours = live.as_ref().and_then(owner) == Some(job.name);
    ensure!(is_ours || holder.is_none(), "the bundle {} has it too", holder.unwrap_or_default());
    match &live {
        None => namespace::prepare(job).await?,
        Some(live) => {
            let is_same = job.record.inventory.iter().any(|item| item.uid == text(live, "/metadata/uid"));
            ensure!(
                is_ours || is_same || object::is_namespace(key) || job.options.helm.take_ownership == Some(true),
                "someone else has made an object of this name; to adopt it, set helm.takeOwnership"
            );
            let is_scaled = scalers.allow(&job.objects, job.name, &wanted, live).await?;
            let pointers: Vec<String> = exempt.iter().cloned().chain(is_scaled.then(|| REPLICAS.into())).collect();
            wanted.spared = Some(compare::spare(&wanted.object, &wanted.object, live, &pointers));
        }
    }
    let has_additions = tracked.seen.as_ref().and_then(|seen| seen.drift.as_ref()).is_some_and(|it| it.has_additions);
    let mut retries = 1..ATTEMPTS;
    let answer: Value = loop {
        let answer = apply::write(job, &wanted, tokio::time::Instant::now()).await?;
        if !has_additions {
            break answer;
        }
        let added = drift::additions(&answer, fields::applied(&answer, &wanted.manager(job.name)), &exempt);
        match drift::strip(&job.objects, served, &wanted, &answer, &added, false).await {
            Err(error) if drift::is_overtaken(&error) && retries.next().is_some() => {}
            stripped => break stripped.map_err(|error| apply::refusal(&wanted, &error))?.unwrap_or(answer),
        }
    };
    claim::note_written(job, [(&wanted, &answer)].into_iter()).await
}

#[cfg(test)]
mod tests {
    #[test]
    fn corrections_in_a_row_come_ever_more_slowly() {
        let mut correction = super::Correction::default();
        let pauses = [(); 11].map(|()| {
            correction.count(None);
            correction.rest().as_secs_f64().round()
        });
        assert_eq!(pauses, [0., 0., 10., 20., 40., 80., 160., 320., 600., 600., 600.]);
    }
}
