//! Leaves each deployment as a Helm release that Fleet's agent will upgrade in place, and forgets it.
//!
//! No release bears the name of Fleet's agent, which therefore uninstalls none that its hub has no bundle for.

use std::collections::BTreeSet;

use anyhow::{Context, bail, ensure};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use tidegate_api::ResourceKey;
use tidegate_model::base::names::FIELD_MANAGER;
use tidegate_model::base::object::ObjectId;
use tidegate_model::base::{object, yaml};
use tidegate_model::error::describe;
use tidegate_model::manifest::protection::{RESOURCE_POLICY, is_part_of_agent};

use super::{DEFAULT_ACCOUNT, marks};
use crate::deployment::chart::shield;
use crate::deployment::desired::{DesiredObject, HELM_MANAGER, Kept, owner};
use crate::deployment::scale::REPLICAS;
use crate::fleet;
use crate::fleet::Fleet;
use crate::helm::{History, history};
use crate::member::{Adopted, Objects, Record, Records, Release, Revision, managers};

pub async fn hand_back(objects: &Objects, records: &Records, fleet: &Fleet) -> anyhow::Result<()> {
    if let Some(sign) = fleet.agent(records).await {
        bail!("Fleet's agent runs on the member ({sign}); stop it until the deployments are handed back");
    }
    let (names, mut failures) = (records.names(), 0);
    for name in &names {
        if let Err(error) = one(objects, records, name).await {
            tracing::error!("cannot hand {name} back: {}", describe(&*error));
            failures += 1;
        }
    }
    ensure!(
        failures == 0,
        "{failures} of {} deployments were not handed back; mend that, and run this again",
        names.len()
    );
    tracing::info!("{} has no deployment left to hand back; Fleet's agent can start", records.home);
    Ok(())
}

async fn one(objects: &Objects, records: &Records, name: &str) -> anyhow::Result<()> {
    let record = records.get(name)?;
    let Kept { objects: applied } = match &record.applied {
        Some(revision) => records.content(name, revision).await?,
        None => Kept { objects: Vec::new() },
    };
    if applied.iter().any(|wanted| is_part_of_agent(&wanted.object)) {
        return Ok(());
    }
    let namespaces = applied.iter().map(|wanted| &wanted.key).filter(|key| object::is_namespace(key));
    let mut moved = BTreeSet::new();
    for key in record.inventory.iter().map(|item| &item.key).chain(namespaces) {
        let manifest = applied.iter().find(|wanted| wanted.key == *key).map(|wanted| &wanted.object);
        let keeps_crds =
            record.applied.as_ref().is_none_or(|applied| applied.options.delete_crd_resources != Some(true));
        let has_moved = give(objects, name, key, manifest, keeps_crds).await.with_context(|| key.to_string())?;
        moved.extend(has_moved.then(|| ObjectId::from(key)));
    }
    if let Some(revision) = &record.applied {
        leave_release(objects, name, revision, record.adopted.as_ref(), &applied, &moved).await?;
    }
    records.save(name, &Record::default()).await?;
    tracing::info!("handed {name} back");
    Ok(())
}

async fn leave_release(
    objects: &Objects,
    name: &str,
    revision: &Revision,
    adopted: Option<&Adopted>,
    applied: &[DesiredObject],
    moved: &BTreeSet<ObjectId>,
) -> anyhow::Result<()> {
    let release = Release::of(name, &revision.options);
    let mut history = History::read(&objects.client, &release).await?;
    let (adopted, needs_account) =
        (adopted.filter(|adopted| adopted.release == release), adopted.is_some_and(|adopted| adopted.needs_account));
    let latest = match (
        history.decoded()?.into_iter().max_by_key(|one| one["info"]["status"] == "deployed"),
        revision.release.is_empty(),
    ) {
        // Somebody else's release has this name.
        (Some(_), true) if adopted.is_none() => None,
        (_, true) => Some(wrapper(name, &release, revision, applied)?),
        (latest, false) => latest,
    };
    let Some(mut latest) = latest else { return Ok(()) };
    // Fleet's next upgrade would delete what another bundle has taken over.
    if !moved.is_empty() {
        history::narrow(&mut latest, |key| !moved.contains(&ObjectId::from(key)))?;
    }
    // Fleet deploys again only if the revision that it last made is gone.
    let (fleets, last) = (adopted.map_or(0, |adopted| adopted.number), history.latest_number());
    let account = match revision.options.service_account.as_str() {
        "" if needs_account => DEFAULT_ACCOUNT,
        named => named,
    };
    let notes = json!({
        "fleet.cattle.io/bundle-id": name, "fleet.cattle.io/service-account": account,
        marks::AGENT_NAMESPACE: null, fleet::HANDED_BACK: "true",
    });
    let changes =
        json!({"version": last.max(fleets) + 1, "apply_method": "ssa", "chart": {"metadata": {"annotations": notes}}});
    let renumbered = latest["version"].as_u64().unwrap_or(last);
    json_patch::merge(&mut latest, &changes);
    history.append(&latest).await?;
    history.remove(renumbered).await?;
    history.remove(fleets).await
}

/// Fleet's apply is not forced, so it can neither change nor drop a field that another manager has. Tells whether
/// the object has moved to another deployment, and is left to that.
async fn give(
    objects: &Objects,
    name: &str,
    key: &ResourceKey,
    manifest: Option<&Value>,
    keeps_crds: bool,
) -> kube::Result<bool> {
    let Some((served, live)) = objects.find(key).await? else { return Ok(false) };
    if owner(&live).is_some_and(|owner| owner != name && !owner.is_empty()) {
        return Ok(true);
    }
    let replicas = manifest.and_then(|manifest| manifest.pointer(REPLICAS));
    if replicas.is_some() && replicas != live.pointer(REPLICAS) {
        tracing::warn!(
            "{key} is scaled away from its manifest, on which Fleet's upgrade fails; take replicas out of git"
        );
    }
    let ours = [FIELD_MANAGER, HELM_MANAGER, marks::KEEPER, &format!("{FIELD_MANAGER}-{name}"), &shield::manager(name)];
    let is_ours = |entry: &Value| ours.iter().any(|manager| managers::is_of(entry, manager));
    managers::rewrite(objects, &served, key, &live, |entries| managers::fold(entries, is_ours, fleet::MANAGER)).await?;
    // Fleet counts on the live object having this, when the CRD leaves its render.
    if object::is_crd(key) && keeps_crds {
        objects.merge(&served, key, &json!({"metadata": {"annotations": {RESOURCE_POLICY: "keep"}}})).await?;
    }
    Ok(false)
}

/// The release in which Fleet keeps raw YAML. Its next upgrade deletes what is in here and not in its own render, so
/// copies, CRDs and Namespaces are left out.
fn wrapper(name: &str, release: &Release, revision: &Revision, all: &[DesiredObject]) -> anyhow::Result<Value> {
    let is_copy = |key: &ResourceKey| {
        let mut copies = revision.options.downstream_resources.iter();
        copies.any(|copy| copy.kind.eq_ignore_ascii_case(&key.kind) && copy.name == key.name)
    };
    let listed = all
        .iter()
        .filter(|DesiredObject { key, .. }| !is_copy(key) && !object::is_crd(key) && !object::is_namespace(key));
    let now = Timestamp::now();
    Ok(json!({
        "name": release.name, "namespace": release.namespace,
        "info": {"status": "deployed", "description": "Handed back by Tidegate", "first_deployed": now, "last_deployed": now},
        "chart": {"metadata": {"apiVersion": "v2", "name": name, "version": "0.0.0"}},
        "manifest": yaml::write_all(listed.map(|wanted| &wanted.object))?,
    }))
}
