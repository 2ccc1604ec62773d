//! The steps of deploying a revision of any style, of tidying up after it, and of removing a deployment.

use anyhow::ensure;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::Api;
use tidegate_api::ResourceKey;
use tidegate_model::base::object;
use tidegate_model::error::describe;

use super::desired::{Desired, DesiredObject, Kept};
use super::monitor::Monitor;
use super::prune::Leftover;
use super::{Job, adopt, apply, chart, desired, namespace, prune};
use crate::member::{Release, Revision};

pub async fn deploy(job: &mut Job<'_>, desired: &Desired) -> anyhow::Result<Monitor> {
    let (agent, name) = (job.agent, job.name);
    check_account(job).await?;
    namespace::check_labels(job).await?;
    job.objects.forget_kinds();
    chart::shield::lower_leftovers(job).await;
    job.previous = desired::applied_manifests(agent, name).await?;
    let mut revision = Revision { id: desired.id.clone(), options: job.options.clone(), ..Revision::default() };
    revision.looks_up = desired.payload.chart.as_ref().is_some_and(|chart| chart.may_look_up_secrets());
    let released = adopt::begin(job, desired, &mut revision).await?;
    let (objects, answers) = match (&desired.payload.chart, released) {
        (Some(chart), None) => (chart::deploy(job, chart, &desired.parcel, &mut revision).await?, Vec::new()),
        (_, released) => {
            static TURNS: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(4);
            let _turn = TURNS.acquire().await?;
            let mut wanted = match released {
                Some(wanted) => wanted,
                None => desired.place_objects(job).await?,
            };
            if !wanted.is_empty() {
                namespace::prepare(job).await?;
            }
            let answers = apply::apply(job, &mut wanted).await?;
            (wanted, answers)
        }
    };
    strand_volumes(job, &objects);
    let kept = Kept { objects };
    agent.records.save_content(name, &mut revision, &kept).await?;
    (job.record.applied, job.record.unfinished) = (Some(revision.clone()), false);
    adopt::note_applied(&mut job.record);
    job.save().await?;
    tracing::info!("applied {} objects", kept.objects.len());
    if let Err(error) = agent.records.drop_content(name, Some(&revision)).await {
        tracing::warn!("cannot delete old content: {}", describe(&error));
    }
    Monitor::new(agent, name, &revision, kept.objects, answers).await
}

/// A mistyped key is enough to change where a bundle goes, and must not cost its data.
fn strand_volumes(job: &mut Job<'_>, wanted: &[DesiredObject]) {
    let (here, record) = (Release::of(job.name, job.options), &mut job.record);
    let applied = record.applied.as_ref().map(|old| Release::of(job.name, &old.options));
    let has_moved = applied.iter().chain(&record.releases).any(|earlier| *earlier != here);
    // Of raw YAML that was never applied in full, only the objects tell where it went.
    let is_deserted = |namespace: &str| {
        applied.is_none() && !namespace.is_empty() && wanted.iter().all(|wanted| wanted.key.namespace != namespace)
    };
    for item in &mut record.inventory {
        let is_left = object::is_volume(&item.key) && wanted.iter().all(|wanted| wanted.key != item.key);
        item.stranded |= is_left && (has_moved || is_deserted(&item.key.namespace));
    }
}

/// The server lets anyone's name be impersonated, so a misspelt account would only show as a lack of rights.
pub async fn check_account(job: &Job<'_>) -> anyhow::Result<()> {
    let (account, home) = (job.agent.identities.account(job.options), &job.agent.identities.namespace);
    if !account.is_empty() {
        let accounts = Api::<ServiceAccount>::namespaced(job.agent.identities.own().client.clone(), home);
        ensure!(
            accounts.get_metadata_opt(account).await?.is_some(),
            "the member has no service account {account} in {home}; create it, or set the agent's serviceAccountNamespace"
        );
    }
    Ok(())
}

/// Lets go of what earlier revisions had and the applied one has not.
pub async fn tidy(job: &mut Job<'_>, wanted: &[ResourceKey]) -> anyhow::Result<Vec<Leftover>> {
    chart::retire_old_releases(job).await?;
    adopt::finish(job).await?;
    prune::prune(job, wanted).await
}
