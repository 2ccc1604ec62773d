//! The steps that an adoption adds before and after a deployment's first apply.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ServiceAccount;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use tidegate_api::BundleDeployment;
use tidegate_model::base::secrets::Masker;
use tidegate_plan::member::{
    Adopted, AdoptionStage, DeployError, DesiredObject, HOOK_OF, Occasion, Record, Release, Result, Revision,
};

use super::render::render;
use crate::context::{Agent, DeployContext};
use crate::execute::{fields, release};
use crate::fleet::FleetRelease;
use crate::fleet::marks::{self, DEFAULT_ACCOUNT};
use crate::helm::history::History;
use crate::render::revision::FetchedRevision;

/// Why nothing may be changed for this deployment, if Fleet's agent is the cause.
pub async fn blocked_by_fleet(agent: &Agent, deployment: &BundleDeployment) -> Option<String> {
    let evidence = agent.fleet.running_agent(&agent.records).await?;
    let name = &deployment.name_any();
    let record = agent.records.get(name).unwrap_or_default();
    let can_run_beside = agent.is_beside_fleet
        && matches!(record.adoption_stage(), None | Some(AdoptionStage::Done))
        && agent.fleet.scan(&agent.records).await.is_ok()
        && agent.fleet.releases_of(name).is_empty();
    let has_nothing_to_remove = deployment.spec.remove && record == Record::default();
    if can_run_beside || has_nothing_to_remove {
        return None;
    }
    Some(format!(
        "Fleet's agent runs on the member ({evidence}), so nothing is changed; `tidegate adoption` shows what will \
         happen once it is stopped"
    ))
}

/// Fleet's release of the deployment. `None` once the deployment has been applied.
pub async fn find_release(cx: &DeployContext<'_>) -> Result<Option<Arc<FleetRelease>>> {
    let release = match &cx.record.adopted {
        Some(adopted) if adopted.stage == AdoptionStage::Begun => Some(adopted.release.clone()),
        None if cx.record.applied.is_none() => {
            cx.agent.fleet.scan(&cx.agent.records).await?;
            let expected = Release::of(cx.name, cx.options);
            let found = cx.agent.fleet.releases_of(cx.name).into_iter().map(|found| found.release);
            found.max_by_key(|release| *release == expected)
        }
        _ => None,
    };
    let Some(release) = release else { return Ok(None) };
    Ok(FleetRelease::read(&cx.objects.client, release, cx.name).await?.map(Arc::new))
}

/// Fails if the deployment would get more rights than it had. Returns whether it ran as Fleet's default account.
pub async fn check_account(cx: &DeployContext<'_>, fleets: &FleetRelease) -> Result<bool> {
    let identities = &cx.agent.identities;
    let named = marks::on_chart(&fleets.latest, marks::SERVICE_ACCOUNT);
    let fleet_namespace = marks::on_chart(&fleets.latest, marks::AGENT_NAMESPACE);
    let is_default = match fleet_namespace {
        // A release that was handed back names its account in full.
        None => named == Some(DEFAULT_ACCOUNT),
        Some(namespace) => {
            let accounts = Api::<ServiceAccount>::namespaced(identities.own().client.clone(), namespace);
            named.is_none() && accounts.get_metadata_opt(DEFAULT_ACCOUNT).await?.is_some()
        }
    };
    let namespace = fleet_namespace.unwrap_or(&identities.namespace);
    match named {
        _ if identities.account(cx.options).is_some() => Ok(is_default),
        _ if is_default => Err(DeployError::invalid(format!(
            "Fleet deployed it as the service account {namespace}/{DEFAULT_ACCOUNT}, and it would gain the agent's \
             rights; give the agent's chart defaultServiceAccount={DEFAULT_ACCOUNT} and \
             serviceAccountNamespace={namespace}, or set serviceAccount in its GitRepo"
        ))),
        Some(named) => Err(DeployError::invalid(format!(
            "Fleet deployed it as the service account {namespace}/{named}; set serviceAccount in its GitRepo"
        ))),
        None => Ok(false),
    }
}

/// Starts an adoption, if Fleet has deployed the bundle. Returns the objects of a chart for which Helm need not run.
pub async fn begin(
    cx: &mut DeployContext<'_>,
    fetched: &FetchedRevision,
    revision: &mut Revision,
    masker: &mut Masker,
) -> Result<Option<Vec<DesiredObject>>> {
    let Some(fleets) = find_release(cx).await? else { return Ok(None) };
    let needs_account = check_account(cx, &fleets).await?;
    cx.fleet_release = Some(fleets.clone());

    let rendering = render(cx, fetched, masker).await?;
    cx.record.adopted = Some(Adopted {
        release: fleets.release.clone(),
        number: fleets.number(),
        stage: AdoptionStage::Begun,
        needs_account,
        unclaimed: fleets.unclaimed(&rendering.objects),
    });
    cx.save().await?;
    // A later upgrade must be allowed to replace what Fleet's hooks have left.
    for key in fleets.hooks() {
        if let Some((api, live)) = cx.objects.find(key).await?
            && fleets.owns(key, &live)
        {
            api.merge(&json!({"metadata": {"labels": {HOOK_OF: cx.name}}})).await?;
        }
    }
    cx.occasion = if fetched.payload.chart.is_some() { Occasion::Upgrade } else { Occasion::WithoutHooks };
    use_as_previous(cx, &fleets, &rendering.objects);
    if !rendering.keeps_release {
        return Ok(None);
    }
    release::claim(cx, &fleets.release).await?;
    revision.release = fleets.revision_name();
    revision.values_sources = rendering.values_sources;
    Ok(Some(rendering.objects))
}

/// Fleet's manifests tell which of the fields that `comparePatches` exempts this revision changes.
pub fn use_as_previous(cx: &mut DeployContext<'_>, fleets: &FleetRelease, all: &[DesiredObject]) {
    for desired in all {
        if let Some(manifest) = fleets.manifest(&desired.key) {
            cx.previous.insert(desired.id(), marks::unmarked(manifest));
        }
    }
}

/// Notes that a revision has been applied. A release that only wrapped raw YAML is then erased like any old one.
pub fn note_applied(record: &mut Record) {
    match &mut record.adopted {
        Some(adopted) if adopted.stage == AdoptionStage::Begun => {
            adopted.stage = AdoptionStage::Applied;
            if !record.releases.contains(&adopted.release) {
                record.releases.push(adopted.release.clone());
            }
        }
        Some(adopted) => adopted.unclaimed.clear(),
        None => {}
    }
}

/// Takes Fleet's name off the release. Its agent would otherwise uninstall it, if it ever ran without that bundle.
pub async fn finish(cx: &mut DeployContext<'_>) -> Result<()> {
    let Some(adopted) = cx.record.adopted.clone().filter(|adopted| adopted.stage == AdoptionStage::Applied) else {
        return Ok(());
    };
    let remove_marks = |release: &mut Value| {
        for key in [marks::AGENT_NAMESPACE, marks::HANDED_BACK] {
            marks::remove(release, "/chart/metadata/annotations", key);
        }
    };
    History::read(&cx.objects.client, &adopted.release).await?.edit_all(remove_marks).await?;
    fields::adopt_namespace_metadata(cx).await?;
    cx.agent.fleet.forget(&adopted.release);
    tracing::info!("adopted from Fleet's release {}", adopted.release);
    cx.record.adopted = Some(Adopted { stage: AdoptionStage::Done, ..adopted });
    cx.save().await
}
