//! Works out the objects of a revision with no write, and whether a chart's release has them already.

use std::time::Duration;

use anyhow::ensure;
use serde_json::{Map, Value};
use tidegate_api::ResourceKey;
use tidegate_model::base::object;
use tidegate_model::base::object::ObjectId;
use tidegate_model::base::secrets::Masker;
use tidegate_model::manifest::chart::{Chart, is_hook};
use tidegate_model::manifest::placement::Scopes;
use tidegate_model::manifest::protection::{RESOURCE_POLICY, is_kept};
use tidegate_model::manifest::{kinds, patches};
use tidegate_render::helm::Helm;
use tokio::task::block_in_place;

use super::likeness::{are_alike, has_same_inputs, is_recorded_in_full};
use super::{Legacy, marks};
use crate::deployment::desired::{Desired, DesiredObject};
use crate::deployment::{Job, chart, desired, values};
use crate::helm;
use crate::member::{Release, ValuesSource};

#[derive(Default)]
pub struct Rendering {
    pub objects: Vec<DesiredObject>,
    /// It is a chart, and Fleet's release needs no upgrade.
    pub keeps_release: bool,
    pub values_sources: Vec<ValuesSource>,
    /// Those of the chart, which an upgrade would run.
    pub hooks: Vec<Value>,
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
        let was_hook =
            |wanted: &&DesiredObject| legacy.and_then(|legacy| legacy.manifest(&wanted.key)).is_some_and(is_hook);
        if let Some(DesiredObject { key, .. }) = objects.iter().filter(|wanted| is_hook(&wanted.object)).find(was_hook)
        {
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
    let values_sources = values::read_into(&mut values, &job.objects, options, &parcel.copies, masker).await?;
    let crds = chart::crds(job, legacy, &helm, chart, &values).await?;
    let place = async |mut objects: Vec<Value>| {
        patches::apply(&mut objects, &parcel.patches, options)?;
        place_in_release(job, objects, &crds).await
    };
    let upgrade = as_upgrade(job, &helm, chart, &values).await?;
    let hooks = upgrade.iter().filter(|object| is_hook(object)).cloned().collect();
    let (mut objects, mut keeps_release) = (place(upgrade).await?, false);
    if let Some(legacy) = legacy.filter(|legacy| legacy.is_settled)
        && let Ok(stored) = place_in_release(job, stored(legacy, &objects), &crds).await
    {
        // Random values, the time and `.Release` differ at each run. With the same inputs, Fleet would not have run.
        let is_same = has_same_inputs(&legacy.latest, chart, &values);
        keeps_release = are_alike(&stored, &objects, &objects)
            || (is_same && is_recorded_in_full(chart) && parcel.patches.is_empty() && options.patches.is_empty());
        if !keeps_release && is_same {
            tokio::time::sleep(Duration::from_secs(1)).await;
            let (_turn, flags) = (helm::Turn::take().await, ["--dry-run=server", "--take-ownership"].map(String::from));
            if let Ok(again) = block_in_place(|| helm.template(chart, &values, options, &flags)) {
                keeps_release = are_alike(&stored, &objects, &place(again).await?);
            }
        }
        if keeps_release {
            objects = stored;
        }
    }
    objects.extend(desired::place(job, parcel.copies.clone(), options).await?);
    objects.extend(crds);
    objects.sort_by_key(|wanted| (kinds::apply_rank(&wanted.key), ObjectId::from(&wanted.key)));
    objects.dedup_by_key(|wanted| ObjectId::from(&wanted.key));
    Ok(Rendering { objects, keeps_release, values_sources, hooks })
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
    let mut objects = block_in_place(|| tidegate_render::kustomize::post_render(chart, &rendered.unwrap_or_default()))?;
    objects.iter_mut().for_each(|object| drop(helm::post_renderer::take_note(object)));
    Ok(objects)
}

/// `crds` tell the scope of kinds that the cluster may lack so far.
async fn place_in_release(
    job: &Job<'_>,
    mut objects: Vec<Value>,
    crds: &[DesiredObject],
) -> anyhow::Result<Vec<DesiredObject>> {
    let own_kinds = Scopes::defined_by(objects.iter().chain(crds.iter().map(|crd| &crd.object)));
    objects.retain(|object| !is_hook(object));
    let mut all = desired::place_among(job, objects, job.options, &own_kinds).await?;
    chart::enter_in_release(job, &mut all);
    Ok(all)
}

/// The objects of Fleet's release, as we would have written them.
fn stored(legacy: &Legacy, rendered: &[DesiredObject]) -> Vec<Value> {
    let unmarked = |(key, manifest): (&ResourceKey, &Value)| {
        let mut manifest = marks::unmarked(manifest);
        let is_kept_by_git = |wanted: &DesiredObject| wanted.key.name == key.name && is_kept(&wanted.object);
        if object::is_crd(key) && !rendered.iter().any(is_kept_by_git) {
            marks::remove(&mut manifest, "/metadata/annotations", RESOURCE_POLICY);
        }
        manifest
    };
    legacy.objects().map(unmarked).collect()
}
