//! `--hand-back`: leaves each deployment as a Helm release that Fleet's agent will upgrade in place, and forgets it.
//!
//! No release gets the name of Fleet's agent, which therefore uninstalls none that its hub has no bundle for.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use tidegate_api::ResourceKey;
use tidegate_model::base::names::FIELD_MANAGER;
use tidegate_model::base::object::{self, ObjectId};
use tidegate_model::base::yaml;
use tidegate_model::manifest::protection::{RESOURCE_POLICY, is_part_of_agent};
use tidegate_plan::member::{
    Adopted, DeployError, DesiredObject, HELM_MANAGER, Record, Release, Result, Revision, WithContext, owner,
};

use crate::execute::prune_protection;
use crate::fleet::{Fleet, marks};
use crate::helm::history::{self, History};
use crate::member::{Objects, Records, managers};
use crate::observe::autoscalers::REPLICAS;

pub async fn hand_back(objects: &Objects, records: &Records, fleet: &Fleet) -> Result<()> {
    if let Some(evidence) = fleet.running_agent(records).await {
        return Err(DeployError::Member(format!(
            "Fleet's agent runs on the member ({evidence}); stop it until the deployments are handed back"
        )));
    }
    let names = records.names();
    let mut failures = 0;
    for name in &names {
        if let Err(error) = hand_back_one(objects, records, name).await {
            tracing::error!("cannot hand {name} back: {error}");
            failures += 1;
        }
    }
    if failures > 0 {
        let total = names.len();
        let message = format!("{failures} of {total} deployments were not handed back; fix that, and run this again");
        return Err(DeployError::Member(message));
    }
    tracing::info!("{} has no deployment left to hand back; Fleet's agent can start", records.agent_namespace);
    Ok(())
}

async fn hand_back_one(objects: &Objects, records: &Records, name: &str) -> Result<()> {
    let record = records.get(name)?;
    let applied = match &record.applied {
        Some(revision) => records.content(name, revision).await?.objects,
        None => Vec::new(),
    };
    if applied.iter().any(|desired| is_part_of_agent(&desired.object)) {
        return Ok(());
    }
    let keeps_crds = record.applied.as_ref().is_none_or(|applied| applied.options.delete_crd_resources != Some(true));
    let namespaces = applied.iter().map(|desired| &desired.key).filter(|key| object::is_namespace(key));
    let mut moved = BTreeSet::new();
    for key in record.inventory.iter().map(|item| &item.key).chain(namespaces) {
        let manifest = applied.iter().find(|desired| desired.key == *key).map(|desired| &desired.object);
        let has_moved = give_fields(objects, name, key, manifest, keeps_crds).await.context(key)?;
        if has_moved {
            moved.insert(ObjectId::from(key));
        }
    }
    if let Some(revision) = &record.applied {
        leave_release(objects, name, revision, record.adopted.as_ref(), &applied, &moved).await?;
    }
    records.save(name, &Record::default()).await?;
    tracing::info!("handed {name} back");
    Ok(())
}

/// Stores the release that Fleet's agent will find.
async fn leave_release(
    objects: &Objects,
    name: &str,
    revision: &Revision,
    adopted: Option<&Adopted>,
    applied: &[DesiredObject],
    moved: &BTreeSet<ObjectId>,
) -> Result<()> {
    let release = Release::of(name, &revision.options);
    let mut history = History::read(&objects.client, &release).await?;
    let fleets_number = adopted.filter(|adopted| adopted.release == release).map(|adopted| adopted.number);
    let stored = history.decoded()?.into_iter().max_by_key(|stored| stored["info"]["status"] == "deployed");
    let is_chart = !revision.release.is_empty();
    let mut latest = match stored {
        Some(stored) if is_chart => stored,
        None if is_chart => return Ok(()),
        // Someone else's release has this name.
        Some(_) if fleets_number.is_none() => return Ok(()),
        _ => release_of_raw_yaml(name, &release, revision, applied)?,
    };
    // Fleet's next upgrade would delete what another bundle has taken over.
    if !moved.is_empty() {
        history::retain_objects(&mut latest, |key| !moved.contains(&ObjectId::from(key)))?;
    }
    let account = match revision.options.service_account.as_str() {
        "" if adopted.is_some_and(|adopted| adopted.needs_account) => marks::DEFAULT_ACCOUNT,
        named => named,
    };
    let annotations = json!({
        marks::BUNDLE_ID: name, marks::SERVICE_ACCOUNT: account, marks::AGENT_NAMESPACE: null, marks::HANDED_BACK: "true",
    });
    let old_number = latest["version"].as_u64().or(history.latest_number());
    let new_number = history.latest_number().max(fleets_number).unwrap_or_default() + 1;
    let changes =
        json!({"version": new_number, "apply_method": "ssa", "chart": {"metadata": {"annotations": annotations}}});
    json_patch::merge(&mut latest, &changes);
    history.append(&latest).await?;
    // Fleet deploys again only if the revision that it last made is gone.
    for number in old_number.into_iter().chain(fleets_number) {
        history.remove(number).await?;
    }
    Ok(())
}

/// Fleet's apply is not forced, so it can neither change nor drop a field that another manager has. Returns whether
/// the object has moved to another deployment, and is left to that.
async fn give_fields(
    objects: &Objects,
    name: &str,
    key: &ResourceKey,
    manifest: Option<&Value>,
    keeps_crds: bool,
) -> kube::Result<bool> {
    let Some((api, live)) = objects.find(key).await? else { return Ok(false) };
    if owner(&live).is_some_and(|owner| owner != name && !owner.is_empty()) {
        return Ok(true);
    }
    let replicas = manifest.and_then(|manifest| manifest.pointer(REPLICAS));
    if replicas.is_some() && replicas != live.pointer(REPLICAS) {
        tracing::warn!(
            "{key} is scaled away from its manifest, on which Fleet's upgrade fails; take replicas out of git"
        );
    }
    let of_namespace = format!("{FIELD_MANAGER}-{name}");
    let ours = [FIELD_MANAGER, HELM_MANAGER, marks::MARKS_MANAGER, &of_namespace, &prune_protection::manager(name)];
    let is_ours = |entry: &Value| ours.iter().any(|manager| managers::is_of(entry, manager));
    let edit =
        |live: &Value| managers::transfer(object::items(live, "/metadata/managedFields"), is_ours, marks::MANAGER);
    managers::rewrite(&api, &live, edit).await?;
    // Fleet relies on the live object having this when the CRD leaves its render.
    if object::is_crd(key) && keeps_crds {
        api.merge(&json!({"metadata": {"annotations": {RESOURCE_POLICY: "keep"}}})).await?;
    }
    Ok(false)
}

/// The release in which Fleet keeps raw YAML. Its next upgrade deletes what is in here and not in its own render, so
/// copies, CRDs and Namespaces are left out.
fn release_of_raw_yaml(name: &str, release: &Release, revision: &Revision, all: &[DesiredObject]) -> Result<Value> {
    let listed = all.iter().filter(|DesiredObject { key, .. }| {
        !revision.options.copies(&key.kind, &key.name) && !object::is_crd(key) && !object::is_namespace(key)
    });
    let now = Timestamp::now();
    Ok(json!({
        "name": release.name, "namespace": release.namespace,
        "info": {"status": "deployed", "description": "Handed back by Tidegate", "first_deployed": now, "last_deployed": now},
        "chart": {"metadata": {"apiVersion": "v2", "name": name, "version": "0.0.0"}},
        "manifest": yaml::write_all(listed.map(|desired| &desired.object))?,
    }))
}
