//! Keeps the SourceRevisions and the Assignment of a renamed GitRepo equal to those of its earlier name.

use kube::ResourceExt;
use tidegate_api::{Assignment, GitRepo, SourceRevision};
use tidegate_model::source::SourceObject;
use tidegate_model::{Key, stages};
use tidegate_plan::promotion::Rename;
use tidegate_runtime::{snapshot, write};

use super::{objects, requests};
use crate::hub::Hub;

pub async fn follow(hub: &Hub, new: &GitRepo, old: &GitRepo) -> kube::Result<()> {
    let key = Key::of(new);
    let source = SourceObject::GitRepo(new.clone().into());
    // The old one has none before its first reconcile, and after the deletion of its last Bundle.
    let Some(theirs) = hub.caches.assignments.get(&Key::of(old)) else { return Ok(()) };
    let Ok(rules) = stages::parse(&new.spec.stages) else { return Ok(()) };
    let rename = Rename { old, new };
    let state = snapshot::stages::promotion_state_with_stages_of(&hub.caches, old, new);
    let own = hub.caches.revisions_of(&key);
    let mut copied = Vec::new();
    for revision in state.revisions.iter() {
        let name = rename.revision_name(&revision.name_any());
        // One that is damaged is of no use to either GitRepo, and a stage that needs it says so.
        if let Some(Ok(spec)) = own.get(&name).is_none().then(|| rename.revision(revision)) {
            let copy = SourceRevision { metadata: objects::metadata(&source, name.clone()), spec };
            let stored = write::create_if_absent(&write::api_of(&hub.client, &copy), &copy).await?;
            stored.into_iter().for_each(|stored| hub.caches.revisions.remember(stored));
        }
        copied.push(name);
    }

    let requests = requests::read(hub, &key, &requests::stage_names(&rules));
    let spec = rename.assignment(&rules, &theirs.spec, &requests, &state);
    let present = hub.caches.assignments.get(&key);
    if present.as_ref().is_none_or(|present| present.spec != spec) {
        let metadata =
            present.as_ref().map_or_else(|| objects::metadata(&source, key.name.clone()), |it| it.metadata.clone());
        let assignment = Assignment { metadata, spec };
        let api = write::api_of(&hub.client, &assignment);
        hub.caches.assignments.remember(match present {
            Some(_) => api.replace(&key.name, &write::post_params(), &assignment).await?,
            None => api.create(&write::post_params(), &assignment).await?,
        });
    }
    objects::provide_bundles(hub, &source, &hub.caches.revisions_of(&key)).await?;
    // The old one's deletion takes its revisions, which must not take these.
    let others = own.iter().map(ResourceExt::name_any).filter(|name| !copied.contains(name));
    objects::delete_revisions(hub, &key, others.filter(|_| old.metadata.deletion_timestamp.is_none()).collect()).await
}
