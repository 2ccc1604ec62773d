//! Works out by dry runs what an adoption would change, for `status.adoption` and `tidegate adoption`.

use std::time::{Duration, Instant};

use kube::ResourceExt;
use serde_json::Value;
use tidegate_api::{Adoption, BundleDeployment, ModifiedStatus, Options, labels};
use tidegate_model::base::secrets::Masker;
use tidegate_model::base::{limits, pointer};
use tidegate_model::compare::{Exemptions, fields};
use tidegate_model::describe;
use tidegate_model::manifest::placement::Scopes;
use tidegate_plan::member::{DesiredObject, Result, SpecRevision};

use super::render::render;
use super::steps;
use crate::context::{Agent, DeployContext};
use crate::execute::fields::set_by_fleet;
use crate::execute::repair::{self, Diagnosis};
use crate::execute::{apply, chart_hooks, claim};
use crate::fleet::{FoundRelease, marks};
use crate::member::refusal;
use crate::monitor::drift;
use crate::observe;
use crate::render::{decrypt, revision};

/// Nothing is watched for a preview, so it is made again after this long, or after a tenth of it if it failed.
const VALID_FOR: Duration = Duration::from_secs(300);

/// The last preview, with the inputs that it was made from.
pub struct Preview {
    options: Options,
    releases: Vec<FoundRelease>,
    expires_at: Instant,
    adoption: Adoption,
}

/// `None` where Fleet plays no part. `waiting` says that Fleet's agent still runs.
pub async fn preview(
    agent: &Agent,
    deployment: &BundleDeployment,
    waiting: bool,
    last: &mut Option<Preview>,
) -> Option<Adoption> {
    let name = &deployment.name_any();
    let SpecRevision { id, options } = SpecRevision::newest(&deployment.spec);
    if let Err(error) = agent.fleet.scan(&agent.records).await {
        tracing::warn!("cannot look for Fleet's releases: {}", describe(&error));
    }
    let releases = agent.fleet.releases_of(name);
    if id.is_empty() || (releases.is_empty() && !waiting) {
        return None;
    }
    let is_valid = last.as_ref().is_some_and(|last| {
        let has_same_inputs =
            last.adoption.deployment_id == id && last.options == *options && last.releases == releases;
        has_same_inputs && Instant::now() < last.expires_at
    });
    if !is_valid {
        let mut adoption = Adoption { deployment_id: id.into(), ..Adoption::default() };
        let mut masker = Masker::default();
        let mut valid_for = VALID_FOR;
        if let Err(error) = fill_in(agent, name, options, &mut adoption, &mut masker).await {
            adoption.obstacle = limits::cut(&error.masked(&masker).to_string(), limits::DETAIL_BYTES);
            valid_for /= 10;
        }
        *last = Some(Preview { options: options.clone(), releases, expires_at: Instant::now() + valid_for, adoption });
    }
    last.as_ref().map(|last| Adoption { waiting, ..last.adoption.clone() })
}

async fn fill_in(
    agent: &Agent,
    name: &str,
    options: &Options,
    adoption: &mut Adoption,
    masker: &mut Masker,
) -> Result<()> {
    let mut cx = DeployContext::new(agent, name, options)?;
    observe::preconditions::service_account(&cx).await?;
    cx.fleet_release = steps::find_release(&cx).await?;
    let mut fetched = revision::fetch(agent, &adoption.deployment_id).await?;
    decrypt::decrypt(agent, name, options, &mut fetched).await?;
    *masker = fetched.masker();
    if let Some(fleets) = &cx.fleet_release {
        adoption.release = fleets.revision_name();
        steps::check_account(&cx, fleets).await?;
    }
    let rendering = render(&cx, &fetched, masker).await?;
    let all = rendering.objects;
    all.iter().for_each(|desired| masker.learn_object(&desired.object));
    if let Some(fleets) = cx.fleet_release.clone() {
        adoption.unclaimed = fleets.unclaimed(&all);
        adoption.upgrades = fetched.payload.chart.is_some() && !rendering.keeps_release;
        steps::use_as_previous(&mut cx, &fleets, &all);
    }
    if !rendering.keeps_release {
        let own_kinds = Scopes::defined_by(all.iter().map(|desired| &desired.object));
        chart_hooks::prepare(&cx, rendering.hooks, &own_kinds).await?;
    }
    let mut batch = observe::live::Batch::observe(&cx, all).await?;
    claim::check(&cx, &mut batch).await?;
    apply::keep_exempt_fields(&cx, &mut batch).await?;
    for (desired, live) in batch.pairs() {
        let change = match live {
            Some(live) => change(&cx, desired, live, masker).await?,
            None => Some(ModifiedStatus { missing: true, ..ModifiedStatus::default() }),
        };
        let Some(change) = change else {
            adoption.unchanged += 1;
            continue;
        };
        let note = limits::cut(&masker.mask(&change.note), limits::DETAIL_BYTES);
        adoption.changes.push(ModifiedStatus { key: desired.key.clone(), note, ..change });
        adoption.changed += 1;
    }
    adoption.changes.sort_by_key(|change| change.note.is_empty());
    adoption.changes.truncate(limits::STATUS_ENTRIES);
    Ok(())
}

/// What the first apply would do to one live object, if anything.
async fn change(
    cx: &DeployContext<'_>,
    desired: &DesiredObject,
    live: &Value,
    masker: &Masker,
) -> Result<Option<ModifiedStatus>> {
    let key = &desired.key;
    let manager = desired.manager(cx.name);
    let Some(api) = cx.objects.api(key).await? else { return Ok(None) };
    let mut after = match api.apply(desired.to_send(), &manager, true).await {
        Err(error) if refusal::is_invalid(&error) || refusal::is_outdated_custom_resource(&error) => {
            let note = match repair::diagnose(&api, desired, &manager, error).await {
                Diagnosis::InPlace(_) => "it is changed in place, and loses what is in the way of its manifest".into(),
                Diagnosis::Unchangeable(error) | Diagnosis::Refused(error) => {
                    format!("cannot be changed in place: {}", refusal::about(desired, &error).masked(masker))
                }
            };
            return Ok(Some(ModifiedStatus { note, ..ModifiedStatus::default() }));
        }
        answer => answer.map_err(|error| refusal::about(desired, &error))?,
    };
    // Fleet does not see what was added by hand. Tidegate counts it as drift.
    let exempt = Exemptions::new(&cx.options.diff)?.pointers(key);
    let mut added = drift::additions(live, fields::applied(&after, &manager), &desired.object, &exempt);
    added.retain(|addition| addition.manager != marks::MANAGER);
    let stripped = drift::remove_additions(&api, live, &added, true).await.ok().flatten();
    let stripped = stripped.as_ref().unwrap_or(live);
    added.retain(|addition| live.pointer(&addition.pointer) != stripped.pointer(&addition.pointer));
    if cx.fleet_release.is_some() {
        drop_abandoned_fields(&mut after, &set_by_fleet(cx, &api, desired, live).await);
    }

    let corrects = cx.options.correct_drift.as_ref().is_some_and(|correction| correction.enabled);
    let pointers: Vec<&str> = added.iter().map(|addition| addition.pointer.as_str()).collect();
    let mut notes = Vec::new();
    if !added.is_empty() {
        let removes = corrects && !added.iter().any(|addition| drift::is_spared(addition, None));
        let effect = if removes { "correctDrift would take out" } else { "it would be Modified by" };
        notes.push(format!("{effect} what was added at {}", pointers.join(", ")));
    }
    let changes_template = live["spec"]["template"] != after["spec"]["template"]
        || (corrects && pointers.iter().any(|pointer| pointer::is_within(pointer, "/spec/template")));
    if changes_template && key.group() == "apps" {
        notes.push("its pods would restart".into());
    }
    let before = without_our_label(live.clone());
    let after = without_our_label(after);
    let no_exemptions = Exemptions::default();
    if added.is_empty() && no_exemptions.drift(key, &before, &after, &desired.object).is_none() {
        return Ok(None);
    }
    let paths = no_exemptions.paths(key, &before, &after);
    Ok(Some(ModifiedStatus { paths, note: notes.join("; "), ..ModifiedStatus::default() }))
}

/// Every object gets our label, so that is no change worth showing. Nor is an absent map that becomes an empty one.
fn without_our_label(mut object: Value) -> Value {
    marks::remove(&mut object, "/metadata/labels", labels::DEPLOYMENT);
    for map in ["labels", "annotations"] {
        object["metadata"][map] = object["metadata"][map].as_object().cloned().unwrap_or_default().into();
    }
    object
}

/// Removes what only Fleet has set, as the real apply will once those fields are ours.
fn drop_abandoned_fields(object: &mut Value, fleet_fields: &Value) {
    let others: Vec<Value> = fields::by_manager(object)
        .filter(|(manager, _)| *manager != marks::MANAGER)
        .map(|(_, set)| set.clone())
        .collect();
    for path in fields::leaves(fleet_fields) {
        // Fleet's labels and annotations stay, and so do the maps that hold them.
        let shortest = if path.first() == Some(&"f:metadata") { 3 } else { 1 };
        let mut prefixes = (shortest..=path.len()).map(|length| &path[..length]);
        let abandoned = prefixes.find(|prefix| !others.iter().any(|set| fields::contains(set, prefix)));
        let Some((pointer, value)) = abandoned.and_then(|prefix| fields::locate(object, prefix)) else { continue };
        let is_empty = value.is_null() || value.as_object().is_some_and(|map| map.is_empty());
        if !is_empty && let Ok(path) = pointer.try_into() {
            let _ =
                json_patch::patch(object, &[json_patch::PatchOperation::Remove(json_patch::RemoveOperation { path })]);
        }
    }
}
