//! Changes the cluster as far as a deployment spec asks and allows: it deploys, prunes or removes.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::BundleDeployment;
use tidegate_model::status::is_too_late;
use tidegate_plan::member::spec::Work;
use tidegate_plan::member::{DeployError, Leftover, Occasion, Requests, Result, Trigger, spec};

use super::deploy::{clean_up, deploy, rename_if_same};
use super::memory::Reconciliation;
use super::remove::remove;
use crate::context::{Agent, DeployContext};
use crate::execute::{jobs, prune};
use crate::render::{decrypt, revision};
use crate::report;

/// After this long, the work is reported as under way, and a newer spec may interrupt it.
const SLOW: Duration = Duration::from_secs(5);

pub async fn act(run: &mut Reconciliation<'_>) -> Result<()> {
    let deployment = run.deployment;
    let spec = &deployment.spec;
    if spec.deployment_id.is_empty() {
        return Ok(());
    }
    let now = Timestamp::now();
    let mut cx = DeployContext::new(run.agent, run.name, &spec.options)?;
    cx.pending_receivers = &spec.heirs;
    cx.approved_volumes = &spec.approved_volumes;
    cx.is_window_closed = is_too_late(spec, now);
    cx.trigger = Trigger::of(spec);
    cx.revision_id = if spec.remove { "" } else { &spec.deployment_id };
    run.memory.later_stamp = spec::refused_for(deployment, &cx.record);
    if let Some(later) = &run.memory.later_stamp {
        return Err(DeployError::Member(format!(
            "this deployment spec is older than the one of {} that the member has accepted, so nothing is changed; the \
             hub may have been restored from a backup",
            later.time
        )));
    }
    if !spec.remove || !cx.record.is_removed() {
        cx.record.accepted = Some(spec::accepted(deployment, &cx.record));
    }
    let work = spec::work(spec, &cx.record, now);
    if work != Work::None {
        carry_out(run, &mut cx, work).await?;
    }
    // With nothing on the member, there is nothing to remember.
    if cx.record.applied.is_some() {
        cx.save().await?;
    }
    Ok(())
}

async fn carry_out(run: &mut Reconciliation<'_>, cx: &mut DeployContext<'_>, mut work: Work) -> Result<()> {
    let Reconciliation { agent, deployment, memory, outcome, .. } = run;
    let spec = &deployment.spec;
    let monitor = match memory.monitor_for(cx).await {
        // Without the monitor, a suspension would go unseen.
        Err(error) if error.is_transient() => return Err(error),
        monitor => monitor.unwrap_or_default(),
    };
    if let Some(monitor) = monitor {
        let follows_values = spec.options.helm.redeploy_on_values_change == Some(true) && !cx.is_window_closed;
        if work == Work::Prune && follows_values && !monitor.changed_values().await?.is_empty() {
            work = Work::Deploy;
        }
        let has_work = work != Work::Prune
            || Requests::of(spec) != cx.record.requests
            || !prune::departing(cx, &monitor.keys_with_hooks()).is_empty();
        if has_work && monitor.check(agent, spec, &cx.record).await.suspension.is_some() {
            return Ok(());
        }
    }
    // A chart may wait for long, and must not keep its own fix waiting. Every step is safe to interrupt.
    if work == Work::Remove {
        outcome.leftovers = tokio::select! {
            leftovers = remove(cx, spec.skip_hooks) => leftovers?,
            () = until_superseded(agent, deployment) => return Err(DeployError::Superseded),
        };
        outcome.is_removed = outcome.leftovers.iter().all(Leftover::is_kept_volume);
        if cx.record.applied.is_none() {
            memory.monitor = None;
        }
        return Ok(());
    }
    if jobs::carry_out_requests(cx, spec).await? {
        work = Work::Deploy;
    }
    if work == Work::Deploy {
        let fetched = match memory.fetched.take().filter(|fetched| fetched.id == spec.deployment_id) {
            Some(fetched) => fetched,
            None => revision::fetch(agent, &spec.deployment_id).await?,
        };
        let fetched = memory.fetched.insert(fetched);
        decrypt::decrypt(agent, cx.name, cx.options, fetched).await?;
        if rename_if_same(cx, fetched).await? {
            memory.fetched = None;
            work = Work::Prune;
        }
    }
    if let Some(fetched) = memory.fetched.as_ref().filter(|_| work == Work::Deploy) {
        jobs::note_new_secret(cx, fetched.without_secrets());
        cx.occasion = Occasion::of(spec, &cx.record);
        let is_reapply = cx.record.progress_of(cx.revision_id).is_some_and(|it| it.is_asked && !it.skips_hooks);
        let synced = cx.record.applied.as_ref().map(|applied| applied.options.force_sync_generation);
        memory.monitor = Some(tokio::select! {
            monitor = deploy(cx, fetched, memory.monitor.as_ref()) => monitor?,
            () = until_superseded(agent, deployment) => return Err(DeployError::Superseded),
        });
        memory.fetched = None;
        outcome.is_forced = is_reapply || synced.is_some_and(|synced| synced != spec.options.force_sync_generation);
    }
    if let Ok(Some(monitor)) = memory.monitor_for(cx).await {
        outcome.leftovers = clean_up(cx, &monitor.keys_with_hooks()).await?;
    }
    Ok(())
}

/// Runs beside an apply or a removal. It reports one that is slow, and ends when the spec asks for something else.
async fn until_superseded(agent: &Agent, deployment: &BundleDeployment) {
    tokio::time::sleep(SLOW).await;
    // The report at the end of the work makes up for a failure of this one.
    let _ = report::status::send_under_way(agent, deployment).await;
    let name = deployment.name_any();
    while !agent.deployment(&name).is_some_and(|latest| spec::supersedes(&latest.spec, &deployment.spec)) {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
