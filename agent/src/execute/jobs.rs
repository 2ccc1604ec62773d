//! Decides when a Job runs again: on a retry if it has failed, and not on a rollback.

use std::collections::BTreeSet;

use tidegate_api::BundleDeploymentSpec;
use tidegate_model::base::object;
use tidegate_model::manifest::order::is_hook;
use tidegate_plan::member::sequence::{Occasion, Phase};
use tidegate_plan::member::{DesiredObject, JobState, Requests, Result, Revision, owner};

use super::write;
use crate::context::{DeployContext, random_run};
use crate::member::refusal;

/// Carries out `tidegate retry` and `tidegate sync --bundle`. Returns whether the revision is to be applied again.
pub async fn carry_out_requests(cx: &mut DeployContext<'_>, spec: &BundleDeploymentSpec) -> Result<bool> {
    let requests = Requests::of(spec);
    if requests == cx.record.requests {
        return Ok(false);
    }
    let id = &spec.deployment_id;
    let is_reapply = requests.reapply != cx.record.requests.reapply && cx.record.applied_id() == Some(id);
    let mut has_failed_job = false;
    for item in cx.record.inventory.clone().into_iter().filter(|item| object::is_job(&item.key)) {
        let live = cx.objects.find(&item.key).await?.map(|(_, live)| live);
        let live = live.filter(|live| owner(live) == Some(cx.name));
        if matches!(live.as_ref().map(JobState::of).or(item.job_state), Some(JobState::Failed(_))) {
            has_failed_job = true;
            if live.is_some() {
                write::delete_to_run_again(cx, &item.key).await?;
            }
        }
    }
    if let Some(progress) = cx.record.progress.as_mut().filter(|progress| progress.failure.is_some()) {
        progress.failure = None;
        progress.run = random_run();
        progress.done.retain(|entry| !entry.starts_with(&format!("{:?}", Phase::OnFailure)));
    }
    let applies_again = cx.record.is_at(id) && (is_reapply || has_failed_job);
    if applies_again {
        cx.record.unfinished = true;
        cx.progress().is_asked = true;
        cx.progress().skips_hooks = !is_reapply;
    }
    cx.record.requests = requests;
    cx.save().await.map(|()| applies_again)
}

/// Notes whether the revision differs only in copied Secrets from the applied one, or from one that was begun. It then
/// goes on from there.
pub fn note_new_secret(cx: &mut DeployContext<'_>, without_secrets: String) {
    if without_secrets.is_empty() {
        return;
    }
    let record = &mut cx.record;
    if let Some(begun) = record.progress.as_mut().filter(|begun| begun.without_secrets == without_secrets) {
        begun.revision = cx.revision_id.into();
        return;
    }
    let is_namesake = |applied: &Revision| applied.without_secrets == without_secrets && applied.id != cx.revision_id;
    let is_new_secret = !record.unfinished && record.applied.as_ref().is_some_and(is_namesake);
    let progress = cx.progress();
    progress.is_new_secret = is_new_secret;
    progress.without_secrets = without_secrets;
}

/// Where the revision has run before, takes the Jobs out that would be created or replaced, and so run again.
pub async fn leave_out_old(cx: &DeployContext<'_>, all: &mut Vec<DesiredObject>) -> Result<()> {
    let mut old = BTreeSet::new();
    let jobs = all.iter_mut().filter(|desired| object::is_job(&desired.key) && !is_hook(&desired.object));
    for job in jobs.filter(|_| cx.occasion.repeats_revision()) {
        if let Some((api, _)) = cx.objects.find(&job.key).await? {
            let dry_run = api.apply(&job.object, &job.manager(cx.name), true).await;
            if !dry_run.is_err_and(|error| refusal::is_invalid(&error)) {
                continue;
            }
            // The new Secret has changed its template. It may still run, so it stays as it is.
            if let Some(previous) = cx.previous.get(&job.id()).filter(|_| cx.occasion == Occasion::NewSecret) {
                job.object.clone_from(previous);
                continue;
            }
        }
        tracing::info!("{} has run before, and is not run again", job.key);
        old.insert(job.id());
    }
    all.retain(|desired| !old.contains(&desired.id()));
    Ok(())
}
