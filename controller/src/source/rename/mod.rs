//! Lets a GitRepo take over from one that differs only in its name, in either order of creation and deletion.

mod decide;

use std::sync::Arc;
use std::time::Duration;

use decide::{Coverage, Handover, Repo};
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::jiff::Timestamp;
use kube::api::Patch;
use kube::core::PartialObjectMeta;
use kube::{Api, ResourceExt};
use serde_json::json;
use tidegate_api::{Bundle, GitRepo, labels};
use tidegate_model::relations::is_deleted;
use tidegate_model::source::lineage::{self, DeletedRepo, DeletedRepos, fingerprint};
use tidegate_model::source::{Source, renames};
use tidegate_model::status::events::Event;
use tidegate_model::status::is_being_removed;
use tidegate_model::stored::versioned::ReadError;
use tidegate_model::{Diagnostic, Key};
use tidegate_plan::bundle::{Deployment, Version};
use tidegate_runtime::connect::found;
use tidegate_runtime::hub::read;
use tidegate_runtime::write;

use crate::hub::Hub;
use crate::promotion::inherit;
use crate::rollup;

/// How long a deletion waits for a successor that cannot stage its Bundles.
const HANDOVER_LIMIT: Duration = Duration::from_secs(45);

/// The GitRepo with a record of whose release names it keeps, if not its own. The record is stored before any Bundle.
///
/// One that cannot be read refuses the GitRepo, since a guess could replace its releases.
pub async fn with_lineage(hub: &Hub, repo: &Arc<GitRepo>) -> kube::Result<Result<Arc<GitRepo>, Diagnostic>> {
    let key = Key::of(&**repo);
    let unreadable = |annotation: &str, place: &str, error: ReadError| {
        Diagnostic::new(format!("the annotation {annotation} of {place} {error}; restore it, or delete it"))
    };
    match lineage::recorded(repo) {
        Ok(Some(_)) => return Ok(Ok(repo.clone())),
        Ok(None) => {}
        Err(error) => return Ok(Err(unreadable(labels::LINEAGE, "this GitRepo", error))),
    }
    let releases_of = if let Some(name) = with_bundles(hub, repo.clone()).releases_of() {
        name
    } else {
        // A twin is remembered before it goes, so with the record read second, and live, it is in one of the two.
        let twins = twins(hub, repo);
        let namespace = Api::<Namespace>::all(hub.client.clone()).get_metadata(&key.namespace).await?;
        match DeletedRepos::of_namespace(&namespace.metadata) {
            Ok(deleted) => decide::inherited(repo, &twins, &deleted, Timestamp::now()),
            Err(error) => return Ok(Err(unreadable(labels::DELETED_GITREPOS, "its namespace", error))),
        }
    };
    if releases_of == key.name && !takes_name_back(hub, repo) {
        return Ok(Ok(repo.clone()));
    }
    let record = lineage::annotation(repo, &releases_of);
    let patch = Patch::Merge(json!({"metadata": {"uid": repo.uid(), "annotations": {labels::LINEAGE: record}}}));
    let stored = write::api_of(&hub.client, &**repo).patch(&key.name, &write::patch_params(), &patch).await?;
    hub.caches.gitrepos.catch_up(Some(&stored)).await;
    tracing::info!("keeps the release names of the GitRepo {releases_of}");
    let mut repo = GitRepo::clone(repo);
    repo.annotations_mut().insert(labels::LINEAGE.into(), record);
    Ok(Ok(Arc::new(repo)))
}

/// Whether a new GitRepo takes back a name that a twin's releases still have. It is that twin's successor only once
/// its release names are settled, and it may get no Bundle before then.
fn takes_name_back(hub: &Hub, repo: &GitRepo) -> bool {
    hub.caches.bundles_of(&Key::of(repo)).is_empty()
        && twins(hub, repo).iter().any(|twin| twin.releases_of() == repo.metadata.name)
}

/// The GitRepo that this one is a new name for, while it exists.
pub fn predecessor(hub: &Hub, repo: &GitRepo) -> Option<Arc<GitRepo>> {
    repo.annotations().get(labels::LINEAGE)?;
    decide::predecessor(repo, &twins(hub, repo)).map(|twin| twin.object.clone())
}

/// Gives a GitRepo those safeguards of its predecessor that its manifest lacks. Returns whether it had to.
pub async fn keep_safeguards(hub: &Hub, new: &GitRepo, old: &GitRepo) -> kube::Result<bool> {
    let lacking = decide::lacking_safeguards(&new.spec, &old.spec);
    if lacking.is_empty() {
        return Ok(false);
    }
    let message = format!(
        "it has taken these from the GitRepo {}: {}",
        old.name_any(),
        Vec::from_iter(lacking.keys().cloned()).join(", ")
    );
    let patch = Patch::Merge(json!({"metadata": {"uid": new.uid()}, "spec": lacking}));
    let stored = write::api_of(&hub.client, new).patch(&new.name_any(), &write::patch_params(), &patch).await?;
    hub.caches.gitrepos.catch_up(Some(&stored)).await;
    rollup::overall::announce(hub, &stored, Event { is_warning: true, reason: "Inherited".into(), message }).await;
    Ok(true)
}

/// The GitRepos for which this one may be the [`predecessor`].
pub fn followers(hub: &Hub, repo: &Key) -> Vec<Key> {
    let all = hub.caches.gitrepos.in_namespace(&repo.namespace).into_iter();
    let renamed =
        all.filter(|other| other.name_any() != repo.name && other.annotations().contains_key(labels::LINEAGE));
    renamed.map(|other| Key::of(&*other)).collect()
}

/// The Bundles of a deleted GitRepo that may be deleted now, and the successor for which the others wait.
pub struct Released {
    pub bundles: Vec<Arc<Bundle>>,
    pub awaited: Option<String>,
}

/// Remembers a deleted GitRepo for a successor that is yet to come, and hands its Bundles over to one that is there.
pub async fn release(hub: &Hub, repo: &Arc<GitRepo>, bundles: Vec<Bundle>) -> kube::Result<Released> {
    let old = Repo { object: repo.clone(), bundles: bundles.into_iter().map(Arc::new).collect() };
    let remaining: Vec<Arc<Bundle>> = old.bundles.iter().filter(|bundle| !is_deleted(&***bundle)).cloned().collect();
    if remaining.iter().any(|bundle| renames::is_chart(bundle)) {
        remember(hub, &old).await?;
    }
    let twins = twins(hub, repo);
    let Some(successor) = decide::successor(&old, &twins) else {
        return Ok(Released { bundles: remaining, awaited: None });
    };
    let mut released = Released { bundles: Vec::new(), awaited: None };
    let successor_key = Key::of(&*successor.object);
    if let Some(predecessor) = predecessor(hub, &successor.object) {
        inherit::follow(hub, &successor.object, &predecessor).await?;
    }
    // The cache may lag behind the successor's status. A Bundle missing from it would pass for a folder that is gone.
    let stored = read::bundles(&hub.client, &Source::GitRepo(successor_key.clone())).await?;
    let successor = &Repo { object: successor.object.clone(), bundles: stored.into_iter().map(Arc::new).collect() };
    let is_overdue =
        repo.metadata.deletion_timestamp.as_ref().is_some_and(|at| at.0 + HANDOVER_LIMIT <= Timestamp::now());
    for bundle in remaining {
        let handover = match decide::handover(&bundle, repo, successor, |new| coverage(hub, &bundle, new)) {
            Handover::Wait if is_overdue => Handover::Abandon,
            decided => decided,
        };
        let counterpart = lineage::name_under(&successor.object, &bundle, repo);
        let counterpart = successor.bundles.iter().find(|new| Some(new.name_any()) == counterpart);
        if let Some(new) = counterpart.filter(|_| bundle.annotations().contains_key(labels::PAUSED)) {
            pause(hub, new).await?;
        }
        match handover {
            Handover::Abandon => abandon(hub, &bundle).await?,
            Handover::Relabel => relabel(hub, &bundle, &successor_key).await?,
            Handover::Delete | Handover::Wait => {}
        }
        match handover {
            Handover::Delete | Handover::Abandon => released.bundles.push(bundle),
            Handover::Wait | Handover::Relabel => released.awaited = Some(successor_key.name.clone()),
        }
    }
    Ok(released)
}

async fn remember(hub: &Hub, old: &Repo) -> kube::Result<()> {
    let repo = &old.object;
    let deleted = DeletedRepo {
        name: repo.name_any(),
        fingerprint: fingerprint(&repo.spec),
        releases_of: old.releases_of().unwrap_or_else(|| repo.name_any()),
        at: repo.metadata.deletion_timestamp.as_ref().map(|time| time.0).unwrap_or_default(),
    };
    let api = Api::<PartialObjectMeta<Namespace>>::all(hub.client.clone());
    let namespace = api.get(&repo.namespace().unwrap_or_default()).await?;
    write::read_modify_write(&api, namespace, |namespace| {
        // A record that cannot be read is left to its owner. New GitRepos report it.
        let record = DeletedRepos::of_namespace(&namespace.metadata).ok();
        let next = record.map(|record| record.with(deleted.clone(), Timestamp::now()).to_annotation());
        Ok(next.map_or(json!({}), |next| json!({"metadata": {"annotations": {labels::DELETED_GITREPOS: next}}})))
    })
    .await
}

/// A deletion must not hang, and must not take down what the successor is meant to take over.
async fn abandon(hub: &Hub, bundle: &Bundle) -> kube::Result<()> {
    let patch = Patch::Merge(json!({"metadata": {"uid": bundle.uid(), "annotations": {labels::ABANDONED: "true"}}}));
    found(write::api_of(&hub.client, bundle).patch_metadata(&bundle.name_any(), &write::patch_params(), &patch).await)?;
    Ok(())
}

/// Does what `tidegate pause bundle` did to the old Bundle, since a new name must not end the pause.
async fn pause(hub: &Hub, bundle: &Bundle) -> kube::Result<()> {
    let metadata = json!({"uid": bundle.uid(), "annotations": {labels::PAUSED: "true"}});
    let patch = Patch::Merge(json!({"metadata": metadata, "spec": {"paused": true}}));
    let paused =
        found(write::api_of(&hub.client, bundle).patch(&bundle.name_any(), &write::patch_params(), &patch).await)?;
    hub.caches.bundles.catch_up(paused.as_ref()).await;
    Ok(())
}

async fn relabel(hub: &Hub, bundle: &Bundle, successor: &Key) -> kube::Result<()> {
    let source = Source::GitRepo(successor.clone());
    let (label, name) = source.label();
    let patch = Patch::Merge(json!({"metadata": {"uid": bundle.uid(), "labels": {label: name}}}));
    found(write::api_of(&hub.client, bundle).patch_metadata(&bundle.name_any(), &write::patch_params(), &patch).await)?;
    hub.queues.sources.wake(successor.clone());
    Ok(())
}

fn coverage(hub: &Hub, bundle: &Bundle, counterpart: &Bundle) -> Coverage {
    let report = hub.caches.reports.get(&Key::of(counterpart));
    let report = report.filter(|report| report.version == Version::of(counterpart) && report.is_complete);
    let beside = |old: &Arc<Deployment>| {
        let new = hub.caches.deployments.get(&Key::new(&old.namespace().unwrap_or_default(), &counterpart.name_any()));
        let is_untargeted = |cluster| report.as_ref().is_some_and(|report| !report.clusters.contains_key(&cluster));
        if new.is_some_and(|new| !new.spec.staged_deployment_id.is_empty()) {
            Coverage::Whole
        } else if old.cluster().is_none_or(is_untargeted) {
            Coverage::Partial
        } else {
            Coverage::Unfinished
        }
    };
    let old = hub.caches.deployments_of(&Key::of(bundle));
    let running =
        old.iter().filter(|old| !is_being_removed(&old.spec, Timestamp::now()) && !old.spec.deployment_id.is_empty());
    running.map(beside).min().unwrap_or(Coverage::Whole)
}

fn with_bundles(hub: &Hub, object: Arc<GitRepo>) -> Repo {
    Repo { bundles: hub.caches.bundles_of(&Key::of(&*object)), object }
}

/// The other GitRepos of its namespace that have its fingerprint.
fn twins(hub: &Hub, repo: &GitRepo) -> Vec<Repo> {
    let own = fingerprint(&repo.spec);
    let mut others = hub.caches.gitrepos.in_namespace(&repo.namespace().unwrap_or_default());
    others.retain(|other| other.metadata.name != repo.metadata.name && fingerprint(&other.spec) == own);
    others.into_iter().map(|other| with_bundles(hub, other)).collect()
}
