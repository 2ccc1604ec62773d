//! Applies objects by server-side apply: check first, claim them, then write them in order.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use serde_json::Value;
use tidegate_model::base::object;
use tidegate_model::base::object::ObjectId;
use tidegate_model::base::secrets::Masker;
use tidegate_model::compare;
use tidegate_model::compare::Exemptions;
use tidegate_model::error::describe;
use tidegate_model::manifest::placement::Scopes;
use tokio::time::{Instant, sleep};

use super::desired::{DesiredObject, owner, unserved};
use super::monitor::health;
use super::scale::{REPLICAS, Scalers};
use super::{Job, claim, desired, namespace, replace};
use crate::member::Served;

/// How long a new CRD may take to be served.
const ESTABLISH_TIMEOUT: Duration = Duration::from_secs(30);
const ESTABLISH_POLL: Duration = Duration::from_millis(100);
/// How the server begins to refuse a manifest that does not fit the schema.
const UNTYPED: &str = "failed to create typed patch object";

/// Gives the server's answer for each object.
pub async fn apply(job: &mut Job<'_>, all: &mut [DesiredObject]) -> anyhow::Result<Vec<Value>> {
    let own_kinds = Scopes::defined_by(all.iter().map(|wanted| &wanted.object));
    let found = claim::look_up(job, all).await?;
    claim::check(job, all, &found).await?;
    spare(job, all, &found).await?;
    // The bundle's own CRDs may bring a kind, a version or a field that the cluster does not know yet.
    rehearse(job, all.iter().filter(|wanted| own_kinds.of_own_crd(&wanted.key).is_none()).collect()).await?;
    claim::claim(job, all, &found).await?;
    let mut answers = Vec::new();
    let written = write_all(job, all, &own_kinds, &mut answers).await;
    all.iter_mut().zip(&answers).for_each(|(wanted, answer)| wanted.take_imprint(answer, job.name));
    claim::note_written(job, all.iter().zip(&answers)).await?;
    namespace::note_made(job, all, &found).await?;
    written.map(|()| answers)
}

/// Has the write leave alone what `comparePatches` exempts or an autoscaler has set, unless this revision changes it.
pub async fn spare(job: &Job<'_>, all: &mut [DesiredObject], found: &[Option<Value>]) -> anyhow::Result<()> {
    let (exemptions, scalers) = (Exemptions::new(&job.options.diff)?, Scalers::among(all));
    let mut given = BTreeMap::new();
    for (wanted, live) in all.iter_mut().zip(found).filter_map(|(wanted, live)| Some((wanted, live.as_ref()?))) {
        let mut pointers = exemptions.pointers(&wanted.key);
        pointers.extend(scalers.allow(&job.objects, job.name, wanted, live).await?.then(|| REPLICAS.into()));
        if !pointers.is_empty() {
            let id = ObjectId::from(&wanted.key);
            if let Some(giver) = owner(live).filter(|owner| *owner != job.name && !given.contains_key(&id)) {
                given.extend(desired::applied_manifests(job.agent, giver).await?);
            }
            // In an object that is adopted, nothing counts as changed.
            let previous = given.get(&id).or(job.previous.get(&id)).unwrap_or(&wanted.object);
            let spared = compare::spare(&wanted.object, previous, live, &pointers);
            wanted.spared = (spared != wanted.object).then_some(spared);
        }
    }
    Ok(())
}

/// Tries each object as a dry run, so that an invalid one stops the revision before anything changes. Gives those
/// that must be replaced.
pub async fn rehearse<'a>(job: &Job<'_>, all: Vec<&'a DesiredObject>) -> anyhow::Result<Vec<&'a DesiredObject>> {
    let mut to_replace = Vec::new();
    for wanted in all.into_iter().filter(|wanted| !wanted.is_given) {
        let served = served(job, wanted, Instant::now()).await?;
        match job.objects.apply(&served, &wanted.key, wanted.to_send(), &wanted.manager(job.name), true).await {
            Err(error) if is_invalid(&error) => {
                replace::permit(job, &served, wanted, error).await?;
                to_replace.push(wanted);
            }
            // Any other refusal may be for want of an object that comes earlier in this bundle.
            _ => {}
        }
    }
    Ok(to_replace)
}

/// Whether the object itself is at fault. The server answers 500 to a field that the schema lacks.
pub fn is_invalid(error: &kube::Error) -> bool {
    !refused_fields(error).is_empty()
        || matches!(error, kube::Error::Api(status) if status.message.starts_with(UNTYPED))
}

/// The fields whose values the server's validation has refused.
pub fn refused_fields(error: &kube::Error) -> Vec<&str> {
    let kube::Error::Api(status) = error else { return Vec::new() };
    let causes = status.details.iter().filter(|_| status.code == 422).flat_map(|details| &details.causes);
    let mut fields: Vec<&str> = causes.map(|cause| cause.field.as_str()).filter(|field| !field.is_empty()).collect();
    fields.dedup();
    fields
}

/// The server's complaint about an object, without the data of a Secret.
pub fn refusal(wanted: &DesiredObject, error: &kube::Error) -> anyhow::Error {
    let mut message = describe(error);
    if let Some((_, cause)) = message.strip_prefix(UNTYPED).and_then(|rest| rest.split_once("): ")) {
        message = cause.to_owned();
    }
    let mut masker = Masker::default();
    [&wanted.object, wanted.to_send()].into_iter().for_each(|object| masker.learn_object(object));
    anyhow!("{}: {}", wanted.key, masker.mask(&message))
}

async fn write_all(
    job: &Job<'_>,
    all: &[DesiredObject],
    own_kinds: &Scopes,
    answers: &mut Vec<Value>,
) -> anyhow::Result<()> {
    let (crds, rest) = all.split_at(all.iter().take_while(|wanted| object::is_crd(&wanted.key)).count());
    for wanted in crds {
        answers.push(write(job, wanted, Instant::now()).await?);
    }
    for (crd, live) in crds.iter().zip(answers.iter_mut()) {
        establish(job, crd, live).await?;
    }
    // Discovery trails a CRD's condition by a moment.
    let deadline = Instant::now() + ESTABLISH_TIMEOUT / 3;
    for wanted in rest {
        answers
            .push(write(job, wanted, own_kinds.of_own_crd(&wanted.key).map_or_else(Instant::now, |_| deadline)).await?);
    }
    Ok(())
}

async fn served(job: &Job<'_>, DesiredObject { key, .. }: &DesiredObject, deadline: Instant) -> anyhow::Result<Served> {
    loop {
        match job.objects.served(&key.api_version, &key.kind).await? {
            Some(served) => return Ok(served),
            None if Instant::now() < deadline => sleep(ESTABLISH_POLL).await,
            None => bail!(unserved(key)),
        }
    }
}

/// Gives the server's answer, or null for an object that is not ours to write.
pub async fn write(job: &Job<'_>, wanted: &DesiredObject, served_by: Instant) -> anyhow::Result<Value> {
    if wanted.is_given {
        return Ok(Value::Null);
    }
    let (served, key, manager) = (served(job, wanted, served_by).await?, &wanted.key, wanted.manager(job.name));
    let apply = async || job.objects.apply(&served, key, wanted.to_send(), &manager, false).await;
    let live = match apply().await {
        Ok(live) => live,
        Err(error) => {
            replace::clear(job, &served, wanted, &replace::permit(job, &served, wanted, error).await?).await?;
            apply().await.map_err(|error| refusal(wanted, &error))?
        }
    };
    ensure!(
        live["metadata"]["deletionTimestamp"].is_null(),
        "{key} is being deleted, and can be made again once it is gone"
    );
    Ok(live)
}

async fn establish(job: &Job<'_>, crd: &DesiredObject, live: &mut Value) -> anyhow::Result<()> {
    let (key, deadline) = (&crd.key, Instant::now() + ESTABLISH_TIMEOUT);
    while let Some(trouble) = health::trouble(key, live, &Default::default(), false).filter(|_| !crd.is_given) {
        ensure!(!trouble.error && Instant::now() < deadline, "{key}: {}", trouble.message.join(", "));
        sleep(ESTABLISH_POLL).await;
        let found = job.objects.get(&served(job, crd, Instant::now()).await?, key).await?;
        *live = found.with_context(|| format!("{key} was deleted while it was applied"))?;
    }
    Ok(())
}
