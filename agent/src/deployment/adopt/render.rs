//! Works out the objects of a revision with no write, and whether a chart's release has them already.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};
use tidegate::helm::Helm;
use tidegate::object::{self, ObjectId, items, text};
use tidegate::render::chart::{CHART_FILE, Chart, is_hook};
use tidegate::render::{kinds, patches};
use tidegate::secrets::Masker;
use tokio::task::block_in_place;

use super::{Legacy, marks};
use crate::deployment::desired::{self, Desired, Wanted};
use crate::deployment::prune::RESOURCE_POLICY;
use crate::deployment::{Job, chart, values};
use crate::helm;
use crate::member::{Release, ValuesSource};

#[derive(Default)]
pub struct Rendering {
    pub objects: Vec<Wanted>,
    /// It is a chart, and Fleet's release needs no upgrade.
    pub keeps_release: bool,
    pub values_sources: Vec<ValuesSource>,
}

pub async fn render(
    job: &Job<'_>,
    legacy: Option<&Legacy>,
    desired: &Desired,
    masker: &mut Masker,
) -> anyhow::Result<Rendering> {
    let (options, parcel) = (job.options, &desired.parcel);
    let Some(chart) = &desired.payload.chart else {
        let objects = desired.place_objects(job).await?;
        let was_hook = |wanted: &&Wanted| legacy.and_then(|legacy| legacy.manifest(&wanted.key)).is_some_and(is_hook);
        if let Some(Wanted { key, .. }) = objects.iter().filter(|wanted| is_hook(&wanted.object)).find(was_hook) {
            anyhow::bail!(
                "Fleet ran {key} as a Helm hook, and outside a chart it would be applied now; make the bundle a chart, \
                 or take off its helm.sh/hook annotation"
            );
        }
        return Ok(Rendering { objects, ..Rendering::default() });
    };
    if let Some(Legacy { release, .. }) = legacy {
        ensure!(
            *release == Release::of(job.name, options),
            "Fleet's release of it is {release}, and a second one would be installed; set helm.releaseName and the namespace to match"
        );
    }
    let (helm, mut values) = (Helm::new(job.name, options)?, parcel.values.clone());
    values.values().for_each(|value| masker.learn_values(value));
    let values_sources = values::read_into(&mut values, &job.objects, options, masker).await?;
    let place = async |mut objects: Vec<Value>| {
        patches::apply(&mut objects, &parcel.patches, options)?;
        objects.retain(|object| !is_hook(object));
        place_in_release(job, objects).await
    };
    let mut objects = place(as_upgrade(job, &helm, chart, &values).await?).await?;
    let (_turn, mut keeps_release) = (helm::Turn::take().await, false);
    if let Some(legacy) = legacy.filter(|legacy| legacy.is_settled)
        && let Ok(stored) = stored(job, legacy, &objects).await
    {
        keeps_release = are_alike(&stored, &objects, &objects);
        // Random values and `.Release.Revision` differ at each run. With the same inputs, Fleet would not have run.
        if !keeps_release && has_same_inputs(&legacy.latest, chart, &values) {
            let flags = ["--dry-run=server", "--take-ownership", "--is-upgrade"].map(String::from);
            let again = block_in_place(|| helm.template(chart, &values, options, &flags))?;
            keeps_release = are_alike(&stored, &objects, &place(again).await?);
        }
        if keeps_release {
            objects = stored;
        }
    }
    objects.extend(desired::place(job, parcel.copies.clone(), options).await?);
    objects.extend(chart::crds(job, legacy, &helm, chart, &values).await?);
    objects.sort_by_key(|wanted| (kinds::apply_rank(&wanted.key), ObjectId::from(&wanted.key)));
    objects.dedup_by_key(|wanted| ObjectId::from(&wanted.key));
    Ok(Rendering { objects, keeps_release, values_sources })
}

/// What the next `helm upgrade` would render.
async fn as_upgrade(
    job: &Job<'_>,
    helm: &Helm,
    chart: &Chart,
    values: &Map<String, Value>,
) -> anyhow::Result<Vec<Value>> {
    let (mut command, mut rendered) = (helm::upgrade(helm, chart, values, job.options, false)?, None);
    command.arg("--dry-run=server");
    let keep = async |output: Vec<u8>| {
        rendered = Some(output);
        Ok(Vec::new())
    };
    helm::run(helm, command, job.options, &job.objects.config, helm::Turn::take().await, keep).await?;
    let mut objects = block_in_place(|| chart.post_render(&rendered.unwrap_or_default()))?;
    objects.iter_mut().for_each(|object| drop(helm::post_renderer::take_note(object)));
    Ok(objects)
}

async fn place_in_release(job: &Job<'_>, objects: Vec<Value>) -> anyhow::Result<Vec<Wanted>> {
    let mut all = desired::place(job, objects, job.options).await?;
    chart::enter_in_release(job, &mut all);
    Ok(all)
}

/// The objects of Fleet's release, as we would have written them.
async fn stored(job: &Job<'_>, legacy: &Legacy, rendered: &[Wanted]) -> anyhow::Result<Vec<Wanted>> {
    ensure!(legacy.unclaimed(rendered).is_empty(), "the release has other objects");
    let of = |wanted: &Wanted| {
        let mut manifest = marks::unmarked(legacy.manifest(&wanted.key).context("the release lacks an object")?);
        if object::is_crd(&wanted.key) && wanted.object["metadata"]["annotations"][RESOURCE_POLICY].is_null() {
            marks::remove(&mut manifest, "/metadata/annotations", RESOURCE_POLICY);
        }
        Ok(manifest)
    };
    place_in_release(job, rendered.iter().map(of).collect::<anyhow::Result<_>>()?).await
}

/// A release stores no subcharts, but their versions.
fn has_same_inputs(release: &Value, chart: &Chart, values: &Map<String, Value>) -> bool {
    let file = |name: &str| {
        let documents = tidegate::yaml::read(chart.files.get(name).map_or(&[][..], Vec::as_slice));
        documents.ok().and_then(|mut documents| documents.pop()).map(|document| document.value).unwrap_or_default()
    };
    let stored: BTreeMap<&str, Vec<u8>> = items(release, "/chart/templates")
        .iter()
        .map(|file| (text(file, "/name"), BASE64_STANDARD.decode(text(file, "/data")).unwrap_or_default()))
        .collect();
    let versions = |metadata: &Value| {
        let all = std::iter::once(metadata).chain(items(metadata, "/dependencies"));
        all.map(|chart| chart["version"].clone()).collect::<Vec<_>>()
    };
    let (ours, values) = (versions(&file(CHART_FILE)), Value::from(values.clone()));
    stored.iter().all(|(name, bytes)| chart.files.get(*name) == Some(bytes))
        && versions(&release["chart"]["metadata"]).iter().all(|version| ours.contains(version))
        && is_alike(&release["config"], &values, &values)
}

fn are_alike(stored: &[Wanted], rendered: &[Wanted], again: &[Wanted]) -> bool {
    (stored.len(), again.len()) == (rendered.len(), rendered.len())
        && (stored.iter().zip(rendered).zip(again))
            .all(|((old, new), again)| is_alike(&old.object, &new.object, &again.object))
}

/// Whether `new` equals `old`, but for values that came out otherwise when rendered `again`.
fn is_alike(old: &Value, new: &Value, again: &Value) -> bool {
    let is_nothing = |value: &Value| value.is_null() || value.as_object().is_some_and(Map::is_empty);
    match (old, new) {
        (Value::Object(one), Value::Object(other)) => {
            one.keys().chain(other.keys()).all(|key| is_alike(&old[key], &new[key], &again[key]))
        }
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && (0..one.len()).all(|index| is_alike(&old[index], &new[index], &again[index]))
        }
        _ if is_nothing(old) || is_nothing(new) => is_nothing(old) && is_nothing(new),
        _ => old == new || new != again,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn only_what_differs_between_two_runs_is_excused() {
        let old = json!({"a": [{"random": "x", "fixed": 1}], "empty": {}});
        let of = |random: &str, fixed: i64| json!({"a": [{"random": random, "fixed": fixed}]});
        for (new, again, want) in [
            (of("x", 1), of("x", 1), true),
            (of("y", 1), of("z", 1), true),
            (of("y", 1), of("y", 1), false),
            (of("y", 2), of("z", 2), false),
            (json!({"a": []}), json!({"a": []}), false),
            (json!({"a": old["a"], "more": "y"}), json!({"a": old["a"], "more": "z"}), false),
        ] {
            assert_eq!(super::is_alike(&old, &new, &again), want, "{new} {again}");
        }
    }
}
