//! Renders a revision for an adoption, without a write, and finds out whether Fleet's release has those objects already.

use std::time::Duration;

use serde_json::Value;
use tidegate_model::base::object;
use tidegate_model::base::secrets::Masker;
use tidegate_model::manifest::chart::objects_in;
use tidegate_model::manifest::order::is_hook;
use tidegate_model::manifest::placement::Scopes;
use tidegate_model::manifest::protection::{RESOURCE_POLICY, is_kept};
use tidegate_model::manifest::{self, kinds};
use tidegate_plan::member::{DeployError, DesiredObject, Release, Result, ValuesSource};
use tokio::task::block_in_place;

use crate::context::DeployContext;
use crate::execute::chart;
use crate::fleet::same_chart::{are_alike, has_same_inputs, is_recorded_in_full};
use crate::fleet::{FleetRelease, marks};
use crate::helm::post_renderer;
use crate::helm::process::{self, Permit};
use crate::render::chart::PreparedChart;
use crate::render::place;
use crate::render::revision::FetchedRevision;

#[derive(Default)]
pub struct Rendering {
    pub objects: Vec<DesiredObject>,
    /// It is a chart, and Fleet's release needs no upgrade.
    pub keeps_release: bool,
    pub values_sources: Vec<ValuesSource>,
    /// The chart's hooks, which an upgrade would run.
    pub hooks: Vec<Value>,
}

pub async fn render(cx: &DeployContext<'_>, fetched: &FetchedRevision, masker: &mut Masker) -> Result<Rendering> {
    let Some(files) = &fetched.payload.chart else { return render_raw(cx, fetched).await };
    let options = cx.options;
    let overrides = &fetched.overrides;
    let fleets = cx.fleet_release.as_deref();
    if let Some(FleetRelease { release, .. }) = fleets.filter(|fleets| fleets.release != Release::of(cx.name, options))
    {
        return Err(DeployError::invalid(format!(
            "Fleet's release of it is {release}, and a second one would be installed; set helm.releaseName and the namespace to match"
        )));
    }
    let chart = PreparedChart::new(cx, files, overrides, masker).await?;
    let crds = chart::crds(cx, &chart).await?;
    let mut rendered = dry_run_upgrade(cx, &chart).await?;
    manifest::finish(&mut rendered, &overrides.patches, options, true)?;
    let hooks = rendered.iter().filter(|object| is_hook(object)).cloned().collect();
    let mut objects = place_in_release(cx, rendered, &crds).await?;

    let mut keeps_release = false;
    if let Some(fleets) = fleets.filter(|fleets| fleets.is_deployed)
        && let Ok(stored) = place_in_release(cx, stored_objects(fleets, &objects), &crds).await
    {
        // Random values, the time and `.Release` differ at each run. With the same inputs, Fleet would not have run.
        let has_same_inputs = has_same_inputs(&fleets.latest, files, &chart.values);
        let is_patched = !overrides.patches.is_empty() || !options.patches.is_empty();
        keeps_release =
            are_alike(&stored, &objects, &objects) || (has_same_inputs && is_recorded_in_full(files) && !is_patched);
        if !keeps_release && has_same_inputs {
            // A second render, a second later, shows which values differ at each run.
            tokio::time::sleep(Duration::from_secs(1)).await;
            let _permit = Permit::acquire().await;
            let flags = ["--dry-run=server", "--take-ownership"].map(String::from);
            if let Ok(mut again) = block_in_place(|| chart.helm.template(files, &chart.values, options, &flags)) {
                manifest::finish(&mut again, &overrides.patches, options, true)?;
                keeps_release = are_alike(&stored, &objects, &place_in_release(cx, again, &crds).await?);
            }
        }
        if keeps_release {
            objects = stored;
        }
    }
    objects.extend(place::all(cx, overrides.copies.clone(), options).await?);
    objects.extend(crds);
    objects.sort_by_key(|desired| (kinds::apply_rank(&desired.key), desired.id()));
    objects.dedup_by_key(|desired| desired.id());
    Ok(Rendering { objects, keeps_release, values_sources: chart.values_sources, hooks })
}

async fn render_raw(cx: &DeployContext<'_>, fetched: &FetchedRevision) -> Result<Rendering> {
    let mut objects = place::raw_revision(cx, fetched, "").await?;
    objects.retain(|desired| !is_hook(&desired.object));
    Ok(Rendering { objects, ..Rendering::default() })
}

/// What the next `helm upgrade` would render.
async fn dry_run_upgrade(cx: &DeployContext<'_>, chart: &PreparedChart<'_>) -> Result<Vec<Value>> {
    let mut command = chart.upgrade_command(cx.options, false)?;
    command.arg("--dry-run=server");
    let mut rendered = Vec::new();
    let capture = async |output: Vec<u8>| {
        rendered = output;
        Ok(Vec::new())
    };
    process::run(&chart.helm, command, cx.options, Permit::acquire().await, capture).await?;
    // Fleet's release has been through a post-renderer too, so what that loses must not count as a difference.
    let mut objects = block_in_place(|| match objects_in(&rendered) {
        Ok(objects) => Ok(tidegate_render::kustomize::post_render(chart.files, objects)?),
        Err(_) => chart.objects(&rendered, cx.options),
    })?;
    for object in &mut objects {
        post_renderer::take_filename(object);
    }
    Ok(objects)
}

/// `crds` tell the scope of kinds that the cluster may lack so far.
async fn place_in_release(
    cx: &DeployContext<'_>,
    mut objects: Vec<Value>,
    crds: &[DesiredObject],
) -> Result<Vec<DesiredObject>> {
    let own_kinds = Scopes::defined_by(objects.iter().chain(crds.iter().map(|crd| &crd.object)));
    objects.retain(|object| !is_hook(object));
    let mut all = place::all_with_kinds(cx, objects, cx.options, &own_kinds).await?;
    place::in_release(cx, &mut all);
    Ok(all)
}

/// The objects of Fleet's release, without what Fleet added to them.
fn stored_objects(fleets: &FleetRelease, rendered: &[DesiredObject]) -> Vec<Value> {
    let mut objects = Vec::new();
    for (key, manifest) in fleets.objects() {
        let mut manifest = marks::unmarked(manifest);
        let is_kept_by_git = |desired: &DesiredObject| desired.key.name == key.name && is_kept(&desired.object);
        if object::is_crd(key) && !rendered.iter().any(is_kept_by_git) {
            marks::remove(&mut manifest, "/metadata/annotations", RESOURCE_POLICY);
        }
        objects.push(manifest);
    }
    objects
}
