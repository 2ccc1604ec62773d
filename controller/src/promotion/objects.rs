//! Makes and deletes the objects that go with a source's stages.

use std::sync::Arc;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ListParams, ObjectMeta, Patch};
use kube::{Api, ResourceExt};
use tidegate_api::{Assignment, AssignmentSpec, Bundle, Promotion, SourceRevision, labels};
use tidegate_model::source::{Source, SourceObject};
use tidegate_model::status::conditions::exact_time;
use tidegate_model::stored::revision;
use tidegate_model::{Key, stages};
use tidegate_plan::promotion::{Request, Revisions};
use tidegate_runtime::connect::found;
use tidegate_runtime::snapshot;
use tidegate_runtime::write::{self, Kind};

use crate::hub::Hub;

/// They have no owner reference, or one that is restored from a backup would be deleted at once.
pub fn metadata(repo: &SourceObject, name: String) -> ObjectMeta {
    let source = repo.source();
    let (label, value) = source.label();
    let labels = Some([(label.into(), value.into())].into());
    ObjectMeta { name: Some(name), namespace: repo.meta().namespace.clone(), labels, ..ObjectMeta::default() }
}

/// Requests that are older than the Assignment have been carried out, or are for another history.
pub async fn create_assignment(hub: &Hub, repo: &SourceObject, requests: &[Request]) -> kube::Result<Arc<Assignment>> {
    let made = requests.iter().filter(|request| request.spec.action.is_some());
    let requests = made.map(|request| request.handled(String::new(), "it is older than the Assignment".into()));
    let spec = AssignmentSpec { requests: requests.collect(), ..AssignmentSpec::default() };
    let new = Assignment { metadata: metadata(repo, repo.key().name), spec };
    let stored = write::api_of(&hub.client, &new).create(&write::post_params(), &new).await?;
    hub.caches.assignments.remember(stored.clone());
    Ok(Arc::new(stored))
}

/// RBAC cannot limit `create` to a name, so people only patch these.
pub async fn provide_promotions(hub: &Hub, repo: &SourceObject, stages: &[&str]) -> kube::Result<()> {
    let key = repo.key();
    let api = Api::<Promotion>::namespaced(hub.client.clone(), &key.namespace);
    for wanted in stages.iter().map(|stage| stages::promotion_key(&key, stage)) {
        if hub.caches.promotions.get(&wanted).is_none() {
            let new = Promotion { metadata: metadata(repo, wanted.name), spec: Default::default() };
            write::create_if_absent(&api, &new).await?.into_iter().for_each(|it| hub.caches.promotions.remember(it));
        }
    }
    for promotion in hub.caches.promotions.in_namespace(&key.namespace) {
        let own = Key::of(&*promotion);
        if stages::of_promotion(&own).is_some_and(|(repo, stage)| repo == key && !stages.contains(&stage)) {
            found(api.delete(&own.name, &write::delete_params(promotion.uid(), None)).await)?;
        }
    }
    Ok(())
}

/// Brings back, as retired, each Bundle that some stage's commit has and the branch no longer does.
pub async fn provide_bundles(hub: &Hub, repo: &SourceObject, revisions: &Revisions) -> kube::Result<()> {
    let Some(layout) = snapshot::stages::layout(&hub.caches, repo) else { return Ok(()) };
    let wanted = layout.stages.iter().filter_map(|stage| stage.commit()).flat_map(|commit| commit.bundles.values());
    for bundle in wanted.filter(|bundle| hub.caches.bundles.get(&Key::of(&***bundle)).is_none()) {
        let name = bundle.name_any();
        let api = write::api_of(&hub.client, &**bundle);
        let _lock = hub.state.publishing.lock().await;
        let is_on_branch =
            revisions.head().and_then(|head| revision::open(head).ok()).is_some_and(|all| all.contains_key(&name));
        if is_on_branch || api.get_metadata_opt(&name).await?.is_some() {
            continue;
        }
        let mut new = Bundle::new(&name, bundle.spec.clone());
        new.metadata.labels.clone_from(&bundle.metadata.labels);
        // The commit may have been read under another shard.
        new.labels_mut().remove(labels::SHARD);
        new.labels_mut().extend(repo.label(labels::SHARD).map(|shard| (labels::SHARD.into(), shard.clone())));
        new.finalizers_mut().push(labels::BUNDLE_FINALIZER.into());
        let kept =
            bundle.annotations().iter().filter(|(key, _)| [labels::FOLDER, labels::CHART].contains(&key.as_str()));
        new.annotations_mut().extend(kept.map(|(key, value)| (key.clone(), value.clone())));
        new.annotations_mut().insert(labels::RETIRED.into(), exact_time(Timestamp::now()));
        // As the publisher does it, so that its next apply replaces all of this.
        hub.caches.bundles.remember(api.patch(&name, &write::apply_params(), &Patch::Apply(&new)).await?);
    }
    Ok(())
}

pub async fn delete_revisions(hub: &Hub, repo: &Key, names: Vec<String>) -> kube::Result<()> {
    let api = Api::<SourceRevision>::namespaced(hub.client.clone(), &repo.namespace);
    for name in names {
        found(api.delete(&name, &write::delete_params(None, None)).await)?;
        hub.caches.revisions.forget(&Key::new(&repo.namespace, &name));
    }
    Ok(())
}

/// For a source that is deleted, once its Bundles are gone.
pub async fn delete_all(hub: &Hub, repo: &Source) -> kube::Result<()> {
    delete_each::<Promotion>(hub, repo).await?;
    delete_each::<Assignment>(hub, repo).await?;
    delete_each::<SourceRevision>(hub, repo).await
}

async fn delete_each<K: Kind<Scope = NamespaceResourceScope>>(hub: &Hub, repo: &Source) -> kube::Result<()> {
    let own = ListParams::default().labels(&repo.selector());
    let api = Api::<K>::namespaced(hub.client.clone(), &repo.key().namespace);
    api.delete_collection(&write::delete_params(None, None), &own).await.map(drop)
}
