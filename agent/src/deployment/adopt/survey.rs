//! Reports what an adoption would do, by dry runs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::ResourceExt;
use serde_json::Value;
use tidegate_api::{Adoption, BundleDeployment, ModifiedStatus, Options, labels};
use tidegate_model::base::secrets::Masker;
use tidegate_model::base::{limits, pointer};
use tidegate_model::compare::{Exemptions, fields};
use tidegate_model::error::describe;
use tidegate_model::manifest::placement::Scopes;

use super::render::render;
use super::{Legacy, marks, remember_manifests};
use crate::deployment::desired::{Desired, DesiredObject};
use crate::deployment::monitor::drift;
use crate::deployment::moves::newest;
use crate::deployment::{Agent, Job, apply, claim, deploy};
use crate::fleet;
use crate::member::Release;

/// Nothing is watched for a survey, so it is made again after this long; or a tenth of it, if it met an obstacle.
const GOOD_FOR: Duration = Duration::from_secs(300);

pub struct Survey {
    inputs: (String, Options, Vec<(Release, String)>),
    made_at: Instant,
    found: Adoption,
}

/// `None` where Fleet plays no part.
pub async fn survey(
    agent: &Agent,
    order: &BundleDeployment,
    waiting: bool,
    last: &mut Option<Survey>,
) -> Option<Adoption> {
    let (name, (id, options)) = (&order.name_any(), newest(order));
    if let Err(error) = agent.fleet.scan(&agent.records).await {
        tracing::warn!("cannot look for Fleet's releases: {}", describe(&error));
    }
    let inputs = (id.to_owned(), options.clone(), agent.fleet.releases_of(name));
    if id.is_empty() || (inputs.2.is_empty() && !waiting) {
        return None;
    }
    let is_good = |last: &Survey| {
        last.inputs == inputs && last.made_at.elapsed() < GOOD_FOR / if last.found.obstacle.is_empty() { 1 } else { 10 }
    };
    if !last.as_ref().is_some_and(is_good) {
        let (mut found, mut masker) = (Adoption { deployment_id: id.into(), ..Adoption::default() }, Masker::default());
        if let Err(error) = look(agent, name, options, &mut found, &mut masker).await {
            found.obstacle = limits::cut(&masker.mask(&describe(&*error)), limits::DETAIL_BYTES);
        }
        *last = Some(Survey { inputs, made_at: Instant::now(), found });
    }
    last.as_ref().map(|last| Adoption { waiting, ..last.found.clone() })
}

async fn look(
    agent: &Agent,
    name: &str,
    options: &Options,
    report: &mut Adoption,
    masker: &mut Masker,
) -> anyhow::Result<()> {
    let mut job = Job::new(agent, name, options)?;
    deploy::check_account(&job).await?;
    let (legacy, desired) =
        (Legacy::find(&job).await?.map(Arc::new), Desired::fetch(agent, &report.deployment_id).await?);
    if let Some(legacy) = &legacy {
        report.release = format!("{}:{}", legacy.release, legacy.number());
        legacy.check_account(&job).await?;
    }
    let mut rendering = render(&job, legacy.as_deref(), &desired, masker).await?;
    let mut all = rendering.objects;
    all.iter().for_each(|wanted| masker.learn_object(&wanted.object));
    if let Some(legacy) = &legacy {
        (report.unclaimed, report.upgrades) =
            (legacy.unclaimed(&all), desired.payload.chart.is_some() && !rendering.keeps_release);
        remember_manifests(&mut job, legacy, &all);
    }
    job.legacy = legacy;
    if !rendering.keeps_release {
        let own_kinds = Scopes::defined_by(all.iter().map(|wanted| &wanted.object));
        claim::check_hooks(&job, &mut rendering.hooks, &own_kinds).await?;
    }
    let found = claim::look_up(&job, &all).await?;
    claim::check(&mut job, &mut all, &found).await?;
    apply::spare(&job, &mut all, &found).await?;
    for (wanted, live) in all.iter().zip(&found) {
        let change = match live {
            Some(live) => change(&job, wanted, live).await?,
            None => Some(ModifiedStatus { missing: true, ..ModifiedStatus::default() }),
        };
        *if change.is_some() { &mut report.changed } else { &mut report.unchanged } += 1;
        report.changes.extend(change.map(|change| {
            let note = limits::cut(&masker.mask(&change.note), limits::DETAIL_BYTES);
            ModifiedStatus { key: wanted.key.clone(), note, ..change }
        }));
    }
    report.changes.sort_by_key(|change| change.note.is_empty());
    report.changes.truncate(limits::STATUS_ENTRIES);
    Ok(())
}

async fn change(job: &Job<'_>, wanted: &DesiredObject, live: &Value) -> anyhow::Result<Option<ModifiedStatus>> {
    let (key, manager) = (&wanted.key, wanted.manager(job.name));
    let Some(served) = job.objects.served(&key.api_version, &key.kind).await? else { return Ok(None) };
    let mut then = match job.objects.apply(&served, key, wanted.to_send(), &manager, true).await {
        Err(error) if apply::is_invalid(&error) => {
            let note = format!("cannot be changed in place: {}", apply::refusal(wanted, &error));
            return Ok(Some(ModifiedStatus { note, ..ModifiedStatus::default() }));
        }
        then => then.map_err(|error| apply::refusal(wanted, &error))?,
    };
    // Fleet does not see what was added by hand. We count it as drift.
    let exempt = Exemptions::new(&job.options.diff)?.pointers(key);
    let mut added = drift::additions(live, fields::applied(&then, &manager), &exempt);
    added.retain(|addition| addition.manager != fleet::MANAGER);
    let stripped = drift::strip(&job.objects, &served, wanted, live, &added, true).await;
    let stripped = stripped.ok().flatten().unwrap_or_else(|| live.clone());
    added.retain(|addition| live.pointer(&addition.pointer) != stripped.pointer(&addition.pointer));
    let corrects = job.options.correct_drift.as_ref().is_some_and(|correction| correction.enabled);
    if let Some(legacy) = &job.legacy {
        drop_abandoned(&mut then, &marks::of_fleet(job, legacy, &served, wanted, live).await);
    }
    let pointers: Vec<&str> = added.iter().map(|addition| addition.pointer.as_str()).collect();
    let restarts = live["spec"]["template"] != then["spec"]["template"]
        || (corrects && pointers.iter().any(|pointer| pointer::is_within(pointer, "/spec/template")));
    let fate = if corrects { "correctDrift would take out" } else { "it would be Modified by" };
    let notes = [
        (!added.is_empty()).then(|| format!("{fate} what was added at {}", pointers.join(", "))),
        (restarts && key.group() == "apps").then(|| "its pods would restart".into()),
    ];
    let mut live = live.clone();
    for one in [&mut live, &mut then] {
        marks::remove(one, "/metadata/labels", labels::DEPLOYMENT);
        for map in ["labels", "annotations"] {
            one["metadata"][map] = one["metadata"][map].as_object().cloned().unwrap_or_default().into();
        }
    }
    let (all, note) = (Exemptions::default(), notes.into_iter().flatten().collect::<Vec<_>>().join("; "));
    let differs = all.drift(key, &live, &then, &wanted.object).is_some() || !added.is_empty();
    Ok(differs.then(|| ModifiedStatus { paths: all.paths(key, &live, &then), note, ..ModifiedStatus::default() }))
}

/// Removes what only Fleet has set, as the real apply will once those fields are ours.
fn drop_abandoned(object: &mut Value, of_fleet: &Value) {
    let others: Vec<Value> =
        fields::sets(object).filter(|(manager, _)| *manager != fleet::MANAGER).map(|(_, set)| set.clone()).collect();
    for path in fields::leaves(of_fleet) {
        // The marks stay, and so do the maps that hold them.
        let least = if path.first() == Some(&"f:metadata") { 3 } else { 1 };
        let mut starts = (least..=path.len()).map(|length| &path[..length]);
        let abandoned = starts.find(|start| !others.iter().any(|set| fields::contains(set, start)));
        let found = abandoned.and_then(|start| fields::locate(object, start));
        let is_something = |value: &Value| !value.is_null() && value.as_object().is_none_or(|map| !map.is_empty());
        if let Some(Ok(path)) = found.filter(|(_, value)| is_something(value)).map(|(pointer, _)| pointer.try_into()) {
            let _ =
                json_patch::patch(object, &[json_patch::PatchOperation::Remove(json_patch::RemoveOperation { path })]);
        }
    }
}
