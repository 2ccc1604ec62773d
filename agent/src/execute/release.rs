//! Claims, uninstalls and retires a deployment's Helm releases.

use std::collections::BTreeSet;

use tidegate_model::base::object::ObjectId;
use tidegate_plan::member::{
    DeployError, PruneAction, PruneContext, Purpose, Receivers, Release, Result, Seen, ownership, plan,
};
use tidegate_render::helm::Helm;

use crate::context::DeployContext;
use crate::helm::command;
use crate::helm::history::History;
use crate::helm::process::{self, Permit};
use crate::observe;

/// Stores the release in the record, unless it is someone else's.
pub async fn claim(cx: &mut DeployContext<'_>, release: &Release) -> Result<History> {
    let history = History::read(&cx.objects.client, release).await?;
    if !cx.record.releases.contains(release) {
        let _claiming = cx.agent.records.claiming.lock().await;
        let claim = observe::claims::of_release(cx, release, &history).await;
        ownership(Purpose::Release, release, &claim, cx.options)?;
        cx.record.releases.push(release.clone());
        cx.save().await?;
    }
    Ok(history)
}

/// Whether no other deployment has the release in its record.
pub fn is_ours_alone(cx: &DeployContext<'_>, release: &Release) -> bool {
    cx.agent.records.release_holders(cx.name, release).is_empty()
}

/// Runs `helm uninstall`, with its hooks, on a manifest that is cut down to what the planner would delete.
pub async fn uninstall(cx: &DeployContext<'_>, receivers: &Seen<Receivers>) -> Result<()> {
    for release in &cx.record.releases {
        let mut history = History::read(&cx.objects.client, release).await?;
        if history.latest_number().is_none() || !is_ours_alone(cx, release) {
            continue;
        }
        let observed = observe::live::of_items(cx, &cx.record.inventory).await;
        let mut deletable = BTreeSet::new();
        // Helm deletes all at once, so it gets the last wave alone.
        let wave_being_deleted = cx.record.inventory.iter().map(|item| item.wave).max();
        for action in plan::prune(&observed.items, &PruneContext { wave_being_deleted, ..cx.for_deletion(receivers) }) {
            // Helm would fail on what the account may not delete. The prune reports that, and goes on.
            if let PruneAction::Delete(deletion) = action
                && observed.apis[&deletion.key].dry_run_delete().await.is_ok()
            {
                deletable.insert(ObjectId::from(&deletion.key));
            }
        }
        drop(observed);
        history.drop_unserved(&cx.objects).await?;
        history.retain_objects(|key| deletable.contains(&ObjectId::from(key))).await?;
        let helm = Helm::of_release(&release.name, &release.namespace)?;
        command::write_kubeconfig(&helm, &cx.objects.config)?;
        let command = command::uninstall(&helm, cx.options)?;
        let no_render = async |_| Err(DeployError::Helm("an uninstall renders nothing".into()));
        process::run(&helm, command, cx.options, Permit::acquire().await, no_render).await?;
    }
    Ok(())
}

/// Erases the history of each release but the applied one. That deletes no object, and no later `helm uninstall` can.
pub async fn retire_old(cx: &mut DeployContext<'_>) -> Result<()> {
    for old in plan::retired_releases(&cx.record) {
        if is_ours_alone(cx, &old) {
            History::read(&cx.objects.client, &old).await?.erase().await?;
        }
        cx.record.releases.retain(|release| *release != old);
        cx.save().await?;
    }
    Ok(())
}
