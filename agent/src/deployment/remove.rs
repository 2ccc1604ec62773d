//! The steps of removing a deployment.

use anyhow::Context;
use tidegate_api::ResourceKey;
use tidegate_model::manifest::protection;
use tidegate_runtime::connect::is_transient;

use super::desired::owner;
use super::moves::Thing;
use super::prune::Leftover;
use super::{Job, chart, deploy, namespace, prune};
use crate::member::{Record, Stage};

/// Gives what is still there. Nothing is deleted until all that moves to other bundles has been taken over.
pub async fn remove(job: &mut Job<'_>, skips_hooks: bool) -> anyhow::Result<Vec<Leftover>> {
    chart::shield::lower_leftovers(job).await;
    let (mut awaited, mut receivers, mut has_given, mut is_agent) = (Vec::new(), None, false, false);
    for item in &job.record.inventory {
        let live = match job.objects.find(&item.key).await.with_context(|| format!("cannot read {}", item.key)) {
            Ok(Some((_, live))) => live,
            // Helm would delete it without asking whether it moves.
            Err(error) if is_transient(&error) && !job.record.releases.is_empty() && !skips_hooks => return Err(error),
            // An object that cannot be read is reported when its turn comes.
            _ => continue,
        };
        is_agent |= protection::is_part_of_agent(&live);
        match owner(&live) {
            Some(owner) if owner == job.name => awaited.extend(prune::awaited(job, &item.key, &mut receivers).await),
            other => has_given |= other.is_some_and(|owner| job.agent.records.holds(owner, &(&item.key).into())),
        }
    }
    // A release may move even where none of its objects does.
    for release in &job.record.releases {
        if awaited.is_empty() && job.agent.records.release_holders(job.name, release).is_empty() {
            let (namespace, name) = (release.namespace.clone(), release.name.clone());
            let key = ResourceKey { api_version: "helm".into(), kind: "Release".into(), namespace, name };
            awaited.extend(prune::awaited_as(job, Thing::Release(release), &key, &mut receivers).await);
        }
    }
    if !awaited.is_empty() {
        return Ok(awaited);
    }

    (job.record.applied, job.record.unfinished) = (None, false);
    // Until an adoption is complete, what is there is Fleet's.
    let is_lent = is_agent || job.record.adopted.as_ref().is_some_and(|adopted| adopted.stage == Stage::Begun);
    let keep = job.options.keep_resources == Some(true) || is_lent;
    if keep {
        job.record.inventory.clear();
        job.record.marked_namespace.clear();
    }
    if is_lent {
        // Its release stays too, so that Helm can look after it again.
        job.record.releases.clear();
    }
    job.save().await?;
    // A chart's delete hooks would clean up after objects that live on in another bundle.
    if !keep && !has_given && !skips_hooks {
        let mend = format!(
            "cannot uninstall the release (`tidegate cluster remove-orphan CLUSTER {} --no-hooks` goes on)",
            job.name
        );
        chart::uninstall(job).await.context(mend)?;
    }
    let mut leftovers = deploy::tidy(job, &[]).await?;
    if leftovers.is_empty() {
        namespace::unmark(job).await?;
        job.record = Record::default();
        job.save().await?;
        if !keep && job.options.delete_namespace == Some(true) {
            leftovers.extend(namespace::delete(job).await?);
        }
    }
    Ok(leftovers)
}
