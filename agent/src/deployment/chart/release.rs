//! The life of a release beyond its upgrades: claiming, uninstalling and retiring it.

use std::collections::BTreeSet;

use anyhow::{bail, ensure};
use kube::api::PropagationPolicy;
use tidegate_model::base::object::ObjectId;
use tidegate_render::helm::Helm;

use crate::deployment::moves::{Thing, still_wants};
use crate::deployment::{Job, prune};
use crate::helm;
use crate::helm::History;
use crate::member::Release;

/// Enters the release in the record, unless it is somebody else's.
pub async fn claim_release(job: &mut Job<'_>, release: &Release) -> anyhow::Result<History> {
    let history = History::read(&job.objects.client, release).await?;
    if job.record.releases.contains(release) {
        return Ok(history);
    }
    let (_alone, shown) = (job.agent.records.claiming.lock().await, format!("the Helm release {release}"));
    let holders = job.agent.records.release_holders(job.name, release);
    for holder in &holders {
        if still_wants(job.agent, holder, Thing::Release(release)).await {
            job.is_blocked = true;
            bail!("{shown} belongs to the bundle {holder}; set another helm.releaseName");
        }
    }
    ensure!(
        history.latest_number() == 0
            || history.is_ours()
            || !holders.is_empty()
            || job.legacy.as_ref().is_some_and(|legacy| legacy.release == *release)
            || job.options.helm.take_ownership == Some(true),
        "{shown} exists and was not deployed by Tidegate; to adopt it, set helm.takeOwnership"
    );
    job.record.releases.push(release.clone());
    job.save().await.map(|()| history)
}

/// Runs `helm uninstall`, with its hooks, on a manifest that holds only what we may delete.
pub async fn uninstall(job: &mut Job<'_>) -> anyhow::Result<()> {
    for release in job.record.releases.clone() {
        let mut history = History::read(&job.objects.client, &release).await?;
        if history.latest_number() == 0 || !job.agent.records.release_holders(job.name, &release).is_empty() {
            continue;
        }
        let mut deletable = BTreeSet::new();
        for item in &job.record.inventory {
            // What cannot be read or deleted is left to the prune, which reports it and goes on.
            if let Ok(Some((served, live))) = job.objects.find(&item.key).await
                && prune::may_delete(job, item, &live)
                && job.objects.delete(&served, &item.key, &live, PropagationPolicy::Background, true).await.is_ok()
            {
                deletable.insert(ObjectId::from(&item.key));
            }
        }
        history.narrow(|key| deletable.contains(&ObjectId::from(key))).await?;
        let helm = Helm::of_release(&release.name, &release.namespace)?;
        let command = helm::uninstall(&helm, job.options)?;
        helm::run(&helm, command, job.options, &job.objects.config, helm::Turn::take().await, async |_| {
            bail!("an uninstall renders nothing")
        })
        .await?;
    }
    Ok(())
}

/// Erases the history of each release but the applied one. That deletes no object, and no later `helm uninstall` can.
pub async fn retire_old_releases(job: &mut Job<'_>) -> anyhow::Result<()> {
    let applied = job.record.applied.as_ref().map(|revision| revision.release.clone()).unwrap_or_default();
    for old in job.record.releases.clone().iter().filter(|old| !applied.starts_with(&format!("{old}:"))) {
        if job.agent.records.release_holders(job.name, old).is_empty() {
            History::read(&job.objects.client, old).await?.erase().await?;
        }
        job.record.releases.retain(|release| release != old);
        job.save().await?;
    }
    Ok(())
}
