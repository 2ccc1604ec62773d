//! Takes over, in place, what Rancher Fleet deployed under the same name.
//!
//! An adoption is a first deploy in which Fleet's objects are not foreign. It deletes none of them.

mod hand_back;
mod legacy;
mod likeness;
pub mod marks;
mod render;
mod survey;

use std::sync::Arc;

use anyhow::anyhow;
pub use hand_back::hand_back;
use kube::ResourceExt;
pub use legacy::{DEFAULT_ACCOUNT, Legacy};
use serde_json::json;
pub use survey::{Survey, survey};
use tidegate_api::BundleDeployment;
use tidegate_model::base::object::ObjectId;
use tidegate_model::base::secrets::Masker;
use tidegate_model::error::describe;

use super::claim::HOOK_OF;
use super::desired::{Desired, DesiredObject};
use super::{Job, chart};
use crate::deployment::Agent;
use crate::fleet;
use crate::helm::History;
use crate::member::{Adopted, Record, Revision, Stage};

/// Why nothing may be changed for this order, if Fleet's agent is the cause.
pub async fn rival(agent: &Agent, order: &BundleDeployment) -> Option<String> {
    let (sign, name) = (agent.fleet.agent(&agent.records).await?, &order.name_any());
    let record = agent.records.get(name).unwrap_or_default();
    let is_free = agent.is_beside_fleet
        && record.adopted.as_ref().is_none_or(|adopted| adopted.stage == Stage::Done)
        && agent.fleet.scan(&agent.records).await.is_ok()
        && agent.fleet.releases_of(name).is_empty();
    let has_nothing_to_remove = order.spec.remove && record == Record::default();
    (!is_free && !has_nothing_to_remove).then(|| {
        format!(
            "Fleet's agent runs on the member ({sign}), so nothing is changed; `tidegate adoption` shows what will \
             happen once it is stopped"
        )
    })
}

/// Readies the job, if Fleet has deployed the bundle. Gives the objects of a chart for which Helm need not run.
pub async fn begin(
    job: &mut Job<'_>,
    desired: &Desired,
    revision: &mut Revision,
) -> anyhow::Result<Option<Vec<DesiredObject>>> {
    let Some(legacy) = Legacy::find(job).await?.map(Arc::new) else { return Ok(None) };
    let (needs_account, mut masker) = (legacy.check_account(job).await?, Masker::default());
    let rendering = render::render(job, Some(&legacy), desired, &mut masker).await;
    let rendering = rendering.map_err(|error| anyhow!(masker.mask(&describe(&*error))))?;
    job.record.adopted = Some(Adopted {
        release: legacy.release.clone(),
        number: legacy.number(),
        stage: Stage::Begun,
        needs_account,
        unclaimed: legacy.unclaimed(&rendering.objects),
    });
    job.save().await?;
    // A later upgrade replaces what the hooks have left.
    for key in legacy.hooks().filter(|_| desired.payload.chart.is_some()) {
        if let Some((served, _)) = job.objects.find(key).await?.filter(|(_, live)| legacy.owns(job.name, key, live)) {
            job.objects.merge(&served, key, &json!({"metadata": {"labels": {HOOK_OF: job.name}}})).await?;
        }
    }
    remember_manifests(job, &legacy, &rendering.objects);
    job.legacy = Some(legacy.clone());
    if !rendering.keeps_release {
        return Ok(None);
    }
    chart::claim_release(job, &legacy.release).await?;
    (revision.release, revision.values_sources) =
        (format!("{}:{}", legacy.release, legacy.number()), rendering.values_sources);
    Ok(Some(rendering.objects))
}

/// Fleet's manifests tell which of the fields that `comparePatches` exempts this revision changes.
fn remember_manifests(job: &mut Job<'_>, legacy: &Legacy, all: &[DesiredObject]) {
    for DesiredObject { key, .. } in all {
        job.previous.extend(legacy.manifest(key).map(|manifest| (ObjectId::from(key), marks::unmarked(manifest))));
    }
}

/// Notes that a revision has been applied. A release that only wrapped raw YAML is then erased like any old one.
pub fn note_applied(record: &mut Record) {
    match &mut record.adopted {
        Some(adopted) if adopted.stage == Stage::Begun => {
            adopted.stage = Stage::Applied;
            if !record.releases.contains(&adopted.release) {
                record.releases.push(adopted.release.clone());
            }
        }
        Some(adopted) => adopted.unclaimed.clear(),
        None => {}
    }
}

/// Takes Fleet's name off the release. Its agent would otherwise uninstall it, if it ever ran without that bundle.
pub async fn finish(job: &mut Job<'_>) -> anyhow::Result<()> {
    let Some(adopted) = job.record.adopted.clone().filter(|adopted| adopted.stage == Stage::Applied) else {
        return Ok(());
    };
    let disown = |release: &mut serde_json::Value| {
        for key in [marks::AGENT_NAMESPACE, fleet::HANDED_BACK] {
            marks::remove(release, "/chart/metadata/annotations", key);
        }
    };
    History::read(&job.objects.client, &adopted.release).await?.edit_all(disown).await?;
    marks::take_namespace_keys(job).await?;
    job.agent.fleet.forget(&adopted.release);
    tracing::info!("adopted from Fleet's release {}", adopted.release);
    job.record.adopted = Some(Adopted { stage: Stage::Done, ..adopted });
    job.save().await
}
