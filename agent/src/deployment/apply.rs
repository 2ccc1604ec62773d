//! Applies a revision: check first, enter the objects in the record, then write them in order.

use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use serde_json::Value;
use tidegate::api::Options;
use tidegate::object::{self, ObjectId, text};
use tidegate::render::placement::Scopes;
use tidegate::runtime::connect::describe;
use tidegate::runtime::{Key, write};
use tidegate::secrets;

use super::desired::{Desired, Wanted, owner, unserved};
use super::health;
use crate::Agent;
use crate::member::{Item, Record, Served};

/// How long a new CRD may take to be served.
const ESTABLISH_TIMEOUT: Duration = Duration::from_secs(30);
const ESTABLISH_POLL: Duration = Duration::from_millis(100);

/// An object that was written, with the server's answer.
pub struct Applied {
    pub wanted: Wanted,
    pub served: Served,
    pub live: Value,
}

/// `options` are the order's, which may differ from the revision's in what changes no object.
pub async fn apply(
    agent: &Agent,
    name: &str,
    desired: &Desired,
    options: &Options,
    record: &mut Record,
) -> anyhow::Result<Vec<Applied>> {
    agent.objects.forget_kinds();
    let wanted = desired.place(agent, name, |_| None).await?;
    let namespace = options.target_namespace();
    let defines_it = wanted.iter().any(|wanted| object::is_namespace(&wanted.key) && wanted.key.name == namespace);
    if options.create_namespace != Some(false) && !defines_it && !wanted.is_empty() {
        write::ensure_namespace(&agent.objects.client, namespace)
            .await
            .with_context(|| format!("cannot create the namespace {namespace}"))?;
    }
    let found = rehearse(agent, &wanted).await?;
    claim(agent, name, options, wanted.iter().zip(found), record).await?;

    let mut applied = Vec::new();
    let written = write_all(agent, wanted, &mut applied).await;
    let uids: std::collections::HashMap<ObjectId, &Applied> =
        applied.iter().map(|done| (ObjectId::from(&done.wanted.key), done)).collect();
    for item in &mut record.inventory {
        if let Some(done) = uids.get(&ObjectId::from(&item.key)) {
            (item.key, item.uid) = (done.wanted.key.clone(), text(&done.live, "/metadata/uid").into());
        }
    }
    if written.is_ok() {
        agent.records.save_content(name, &desired.revision.sha256sum, &desired.packed).await?;
        (record.applied, record.unfinished) = (Some(desired.revision.clone()), false);
    }
    agent.records.save(name, record).await?;
    written?;
    if let Err(error) = agent.records.drop_content(name, Some(&desired.revision.sha256sum)).await {
        tracing::warn!("deployment {name}: cannot delete old content: {}", describe(&error));
    }
    Ok(applied)
}

/// What claiming needs to know of an object that exists.
struct Existing {
    uid: String,
    owner: Option<String>,
}

/// Reads each object, and tries it as a dry run, so that an invalid one stops the revision before anything changes.
async fn rehearse(agent: &Agent, all: &[Wanted]) -> anyhow::Result<Vec<Option<Existing>>> {
    let (own_kinds, mut found) = (Scopes::defined_by(all.iter().map(|wanted| &wanted.object)), Vec::new());
    for wanted @ Wanted { key, object } in all {
        // The bundle's own CRD may bring a kind, a version or a field that the cluster does not know yet.
        if own_kinds.of_own_crd(key).is_some() {
            let live = match agent.objects.served_in_any_version(key).await? {
                Some(served) => agent.objects.get(&served, key).await.map_err(|error| refusal(wanted, &error))?,
                None => None,
            };
            found.push(live);
            continue;
        }
        let served = agent.objects.served(&key.api_version, &key.kind).await?.with_context(|| unserved(key))?;
        found.push(agent.objects.get(&served, key).await.map_err(|error| refusal(wanted, &error))?);
        match agent.objects.apply(&served, key, object, true).await {
            Err(error) if is_invalid(&error) => return Err(refusal(wanted, &error)),
            // Any other refusal may be for want of an object that comes earlier in this bundle.
            _ => {}
        }
    }
    let existing =
        |live: Value| Existing { uid: text(&live, "/metadata/uid").into(), owner: owner(&live).map(String::from) };
    Ok(found.into_iter().map(|live| live.map(existing)).collect())
}

/// Whether the object itself is at fault. The server answers 500 to a field that the schema lacks.
pub fn is_invalid(error: &kube::Error) -> bool {
    let kube::Error::Api(status) = error else { return false };
    let names_a_field = status.details.iter().flat_map(|details| &details.causes).any(|cause| !cause.field.is_empty());
    (status.code == 422 && names_a_field) || status.message.starts_with("failed to create typed patch object")
}

/// The server's complaint about an object, without the data of a Secret.
pub fn refusal(wanted: &Wanted, error: &kube::Error) -> anyhow::Error {
    let mut message = describe(error);
    if let Some((_, cause)) =
        message.strip_prefix("failed to create typed patch object").and_then(|rest| rest.split_once("): "))
    {
        message = cause.to_owned();
    }
    if object::is_secret(&wanted.key) {
        message = secrets::mask_message(&message, &wanted.object);
    }
    anyhow!("{}: {message}", wanted.key)
}

/// Enters the objects in the stored record, unless one of them is somebody else's.
async fn claim<'a>(
    agent: &Agent,
    name: &str,
    options: &Options,
    objects: impl Iterator<Item = (&'a Wanted, Option<Existing>)>,
    record: &mut Record,
) -> anyhow::Result<()> {
    let _alone = agent.records.claiming.lock().await;
    let held = agent.records.held_by_others(name);
    let mut inventory: std::collections::BTreeMap<ObjectId, Item> =
        record.inventory.iter().map(|item| (ObjectId::from(&item.key), item.clone())).collect();
    for (Wanted { key, .. }, existing) in objects {
        let id = ObjectId::from(key);
        // A holder that the hub no longer knows has left its objects behind.
        let is_ordered = |holder: &&String| {
            !agent.orders.is_current() || agent.orders.get(&Key::new(&agent.hub.namespace, holder)).is_some()
        };
        if let Some(holder) = held.get(&id).filter(is_ordered) {
            bail!("{key} belongs to the bundle {holder}; take it out of one of the two");
        }
        let item = inventory.entry(id).or_insert_with(|| Item { key: key.clone(), ..Item::default() });
        let Some(existing) = existing else {
            (item.uid, item.created) = (String::new(), true);
            continue;
        };
        let is_ours = existing.owner.is_some() || existing.uid == item.uid;
        // A Namespace can be shared: one that we did not create is never deleted.
        ensure!(
            is_ours || object::is_namespace(key) || options.helm.take_ownership == Some(true),
            "{key} exists and was not deployed by Tidegate; to adopt it, set `helm: {{takeOwnership: true}}` in fleet.yaml"
        );
        item.created &= existing.uid == item.uid || (item.uid.is_empty() && is_ours);
        item.uid = existing.uid;
    }
    (record.inventory, record.unfinished) = (inventory.into_values().collect(), true);
    agent.records.save(name, record).await
}

async fn write_all(agent: &Agent, all: Vec<Wanted>, applied: &mut Vec<Applied>) -> anyhow::Result<()> {
    let mut awaited = 0;
    for wanted in all {
        if !object::is_crd(&wanted.key) {
            for crd in applied[awaited..].iter_mut().filter(|done| object::is_crd(&done.wanted.key)) {
                establish(agent, crd).await?;
            }
            awaited = applied.len();
        }
        let has_own_crd =
            || Scopes::defined_by(applied.iter().map(|done| &done.wanted.object)).of_own_crd(&wanted.key).is_some();
        let deadline = tokio::time::Instant::now() + ESTABLISH_TIMEOUT / 3;
        let served = loop {
            match agent.objects.served(&wanted.key.api_version, &wanted.key.kind).await? {
                Some(served) => break served,
                // Discovery trails a CRD's condition by a moment.
                None if has_own_crd() && tokio::time::Instant::now() < deadline => {
                    tokio::time::sleep(ESTABLISH_POLL).await
                }
                None => bail!(unserved(&wanted.key)),
            }
        };
        let live = agent
            .objects
            .apply(&served, &wanted.key, &wanted.object, false)
            .await
            .map_err(|error| refusal(&wanted, &error))?;
        ensure!(
            live["metadata"]["deletionTimestamp"].is_null(),
            "{} is being deleted, and can be made again once it is gone",
            wanted.key
        );
        applied.push(Applied { wanted, served, live });
    }
    Ok(())
}

async fn establish(agent: &Agent, crd: &mut Applied) -> anyhow::Result<()> {
    let (key, deadline) = (&crd.wanted.key, tokio::time::Instant::now() + ESTABLISH_TIMEOUT);
    while let Some(trouble) = health::trouble(key, &crd.live) {
        ensure!(!trouble.error && tokio::time::Instant::now() < deadline, "{key}: {}", trouble.message.join(", "));
        tokio::time::sleep(ESTABLISH_POLL).await;
        crd.live = agent
            .objects
            .get(&crd.served, key)
            .await?
            .with_context(|| format!("{key} was deleted while it was applied"))?;
    }
    Ok(())
}
