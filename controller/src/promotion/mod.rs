//! The promotion reconciler, which says in a source's Assignment which commit each of its stages runs.
//!
//! `tidegate_plan::promotion::plan` decides. `execute` stores that, `objects` makes and deletes what goes with it,
//! and `identity` tells whether the API server vouches for the name in a request. `inherit` stands in for all that during a rename.

mod execute;
mod identity;
pub mod inherit;
pub mod objects;
pub mod requests;

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use tidegate_api::AssignmentSpec;
use tidegate_model::source::SourceObject;
use tidegate_model::stages::{self, StageRule};
use tidegate_model::{BoxError, Key};
use tidegate_plan::promotion::{self, Request};
use tidegate_runtime::snapshot;

use crate::hub::{Hub, LONGEST_SLEEP, time_until};
use crate::source::rename;

pub async fn reconcile(hub: Arc<Hub>, key: Key) -> Result<(), BoxError> {
    hub.until_current().await;
    let Some(repo) = hub.own_source(&key).filter(|repo| !repo.is_deleted()) else {
        hub.caches.layouts.lock().remove(&key);
        hub.state.fetches.lock().remove(&key);
        return Ok(());
    };
    // The source's status has the error, and its clusters keep what they have.
    let Ok(rules) = stages::parse(repo.stages()) else { return Ok(()) };
    let names = requests::stage_names(&rules);
    if let Some(gitrepo) = repo.gitrepo()
        && let Some(predecessor) = rename::predecessor(&hub, gitrepo)
    {
        inherit::follow(&hub, gitrepo, &predecessor).await?;
        return Ok(objects::provide_promotions(&hub, &repo, &names).await?);
    }
    let mut requests = requests::read(&hub, &key, &names);
    let assignment = match hub.caches.assignments.get(&key) {
        Some(assignment) => assignment,
        None => objects::create_assignment(&hub, &repo, &requests).await?,
    };
    objects::provide_promotions(&hub, &repo, &names).await?;
    requests.retain(|request| !request.is_handled_in(&assignment.spec));
    for request in &mut requests {
        request.is_verified = identity::is_checked(&hub.client, &stages::promotion_key(&key, &request.stage)).await?;
    }

    let (plan, revisions) = plan(&hub, &repo, &rules, &assignment.spec, &requests);
    if let Some(time) = plan.wake_at {
        hub.queues.promotions.wake_after(key.clone(), time_until(time).min(LONGEST_SLEEP));
    }
    let stored = execute::store(&hub, &repo, &assignment, plan.assignment, &revisions).await?;
    execute::ask_for_commits(&hub, &key, plan.to_fetch);
    objects::provide_bundles(&hub, &repo, &revisions).await?;
    Ok(objects::delete_revisions(&hub, &key, revisions.expired(&stored)).await?)
}

fn plan(
    hub: &Hub,
    repo: &SourceObject,
    rules: &[StageRule],
    assignment: &AssignmentSpec,
    requests: &[Request],
) -> (promotion::PromotionPlan, promotion::Revisions) {
    let mut state = snapshot::stages::promotion_state(&hub.caches, repo);
    for cluster in requests.iter().map(|request| &request.spec.cluster) {
        state.stage_of.extend(snapshot::stages::name_of(&hub.caches, rules, cluster).map(|it| (cluster.clone(), it)));
    }
    if let Some(fetches) = hub.state.fetches.lock().get(&repo.key()) {
        state.fetch_errors =
            fetches.iter().filter_map(|(wanted, error)| Some((wanted.commit.clone(), error.clone()?))).collect();
    }
    (promotion::plan(rules, assignment, requests, &state, Timestamp::now()), state.revisions)
}
