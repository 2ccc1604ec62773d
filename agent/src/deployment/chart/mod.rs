//! Deploys a chart as a real Helm release, in which the agent alone decides what is adopted and what is deleted.

mod pass;
mod release;
pub mod shield;

use anyhow::anyhow;
use pass::Pass;
pub use release::{claim_release, retire_old_releases, uninstall};
use serde_json::{Map, Value};
use shield::shield;
use tidegate_api::{Options, ResourceKey};
use tidegate_model::base::object;
use tidegate_model::base::object::ObjectId;
use tidegate_model::base::secrets::Masker;
use tidegate_model::error::describe;
use tidegate_model::manifest::chart::Chart;
use tidegate_model::variant::Parcel;
use tidegate_render::helm::Helm;
use tokio::task::block_in_place;

use crate::deployment::adopt::Legacy;
use crate::deployment::desired::{DesiredObject, owner};
use crate::deployment::{Job, apply, claim, desired, namespace, prune, values};
use crate::helm;
use crate::helm::History;
use crate::member::{Release, Revision};

/// Gives all the objects of the revision.
pub async fn deploy(
    job: &mut Job<'_>,
    chart: &Chart,
    parcel: &Parcel,
    revision: &mut Revision,
) -> anyhow::Result<Vec<DesiredObject>> {
    let mut masker = Masker::default();
    parcel.values.values().for_each(|value| masker.learn_values(value));
    let deployed = deploy_unmasked(job, chart, parcel, revision, &mut masker).await;
    deployed.map_err(|error| anyhow!(masker.mask(&describe(&*error))))
}

async fn deploy_unmasked(
    job: &mut Job<'_>,
    chart: &Chart,
    parcel: &Parcel,
    revision: &mut Revision,
    masker: &mut Masker,
) -> anyhow::Result<Vec<DesiredObject>> {
    let (options, objects) = (job.options, job.objects.clone());
    let helm = Helm::new(job.name, options)?;
    let release = Release::of(job.name, options);
    namespace::prepare(job).await?;
    let mut history = claim_release(job, &release).await?;

    // Values may come from a copy, and the CRDs depend on the values.
    let mut all = desired::place(job, parcel.copies.clone(), options).await?;
    if !all.is_empty() {
        apply::apply(job, &mut all).await?;
    }
    let mut values = parcel.values.clone();
    revision.values_sources = values::read_into(&mut values, &objects, options, &parcel.copies, masker).await?;
    let turn = helm::Turn::take().await;
    let mut definitions = crds(job, job.legacy.as_deref(), &helm, chart, &values).await?;
    if !definitions.is_empty() {
        apply::apply(job, &mut definitions).await?;
    }
    all.extend(definitions);

    let is_install = history.settle(job.record.adopted.is_some()).await?;
    let before: Vec<ResourceKey> = job.record.inventory.iter().map(|item| item.key.clone()).collect();
    let mut pass = Pass {
        had_objects: before.iter().any(|key| all.iter().all(|other| other.key != *key)),
        released: history.objects()?,
        deployed: history.deployed_objects()?,
        wanted: Vec::new(),
        found: Vec::new(),
        shielded: Vec::new(),
    };
    let command = helm::upgrade(&helm, chart, &values, options, is_install)?;
    let post_render = async |output: Vec<u8>| pass.post_render(job, chart, parcel, &output, masker).await;
    let upgraded = helm::run(&helm, command, options, &objects.config, turn, post_render).await;
    for key in &pass.shielded {
        shield(job, key, false).await?;
    }
    let found = claim::look_up(job, &pass.wanted).await?;
    let is_ours = |live: &Value| owner(live).is_some_and(|owner| owner == job.name || owner.is_empty());
    let answers: Vec<Value> = found.into_iter().map(|live| live.filter(is_ours).unwrap_or_default()).collect();
    pass.wanted.iter_mut().zip(&answers).for_each(|(wanted, answer)| wanted.take_imprint(answer, job.name));
    claim::note_written(job, pass.wanted.iter().zip(&answers)).await?;
    namespace::note_made(job, &pass.wanted, &pass.found).await?;
    if upgraded.is_err() && is_install && options.helm.atomic == Some(true) {
        // Helm would undo an install by deleting every object, the adopted ones too.
        History::read(&objects.client, &release).await?.erase().await?;
        prune::prune(job, &[before, pass.adopted()].concat()).await?;
    }
    upgraded?;
    let number = History::read(&objects.client, &release).await?.confirm().await?;
    revision.release = format!("{release}:{number}");
    all.extend(pass.wanted);
    Ok(all)
}

/// What to apply of `crds/`, which Helm would install and never upgrade. As with Helm, a CRD that is another's is left to it.
pub async fn crds(
    job: &Job<'_>,
    legacy: Option<&Legacy>,
    helm: &Helm,
    chart: &Chart,
    values: &Map<String, Value>,
) -> anyhow::Result<Vec<DesiredObject>> {
    let version = job.objects.client.apiserver_version().await?.git_version;
    let crds = block_in_place(|| helm.crds(chart, values, job.options, Some(&version)))?;
    let (definitions, others) = crds.into_iter().partition(|found| object::is_crd(&object::key(found)));
    let mut wanted = desired::place(job, definitions, &Options::default()).await?;
    let mut found = claim::look_up(job, &wanted).await?.into_iter();
    wanted.retain(|crd| {
        let is_free = found.next().flatten().is_none_or(|live| {
            owner(&live).is_some()
                || job.options.helm.take_ownership == Some(true)
                || legacy.is_some_and(|legacy| legacy.owns(job.name, &crd.key, &live))
        });
        is_free && job.agent.records.holders(job.name, &ObjectId::from(&crd.key)).is_empty()
    });
    wanted.extend(desired::place(job, others, job.options).await?);
    Ok(wanted)
}

pub fn enter_in_release(job: &Job<'_>, all: &mut [DesiredObject]) {
    let release = Release::of(job.name, job.options);
    for wanted in all {
        helm::mark(&mut wanted.object, &release.name, &release.namespace);
        wanted.by_helm = true;
    }
}
