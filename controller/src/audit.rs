//! The reconciler that keeps the AuditTrail of a namespace.
//!
//! Requests to a stage are in its Assignment. Any other command leaves an annotation on the object that it steers, which
//! this takes off once the trail has it. `tidegate_plan::audit` decides what the trail holds.

use std::sync::Arc;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams};
use kube::{Api, Resource, ResourceExt};
use serde_json::{Map, Value, json};
use tidegate_api::{AuditAction, AuditEntry, AuditTrail, labels};
use tidegate_model::audit::{self, TRAIL_NAME};
use tidegate_model::source::Source;
use tidegate_model::status::conditions::exact_time;
use tidegate_model::{BoxError, Key};
use tidegate_runtime::connect::{code, found};
use tidegate_runtime::{Change, Store, write};

use crate::hub::{COALESCE, Hub};

/// The annotations of a Bundle that steer it. Each stage has its own, whose keys start with these.
const STEERING: [&str; 3] = [labels::REQUESTS, labels::REMOVALS_APPROVED, labels::VOLUMES_APPROVED];

pub trait Steered: Resource<DynamicType = (), Scope = NamespaceResourceScope> {}

impl<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>> Steered for K {}

pub fn wake(hub: &Hub, namespace: &str) {
    hub.queues.trails.wake_after(Key::new(namespace, TRAIL_NAME), COALESCE);
}

/// Wakes the trail for a command's annotation, and notes an edit that has none, as with kubectl.
pub fn notice<K: Steered>(hub: &Hub, change: &Change<K>, is_paused: fn(&K) -> bool) {
    let Change::Object { before, latest, gone: false } = *change else { return };
    let namespace = latest.namespace().unwrap_or_default();
    let records = || latest.annotations().keys().filter(|key| key.starts_with(labels::AUDIT_PREFIX));
    if records().next().is_some() {
        wake(hub, &namespace);
    }
    let Some(before) = before.filter(|before| before.uid() == latest.uid()) else { return };
    if records().any(|key| !before.annotations().contains_key(key)) || !hub.owns(latest) || !hub.probes.is_leading() {
        return;
    }
    let is_edited = |(key, value): &(&String, &String)| {
        STEERING.iter().any(|start| key.starts_with(start)) && before.annotations().get(*key) != Some(value)
    };
    let (action, detail) = match (is_paused(before), is_paused(latest), latest.annotations().iter().find(is_edited)) {
        (false, true, _) => (AuditAction::Pause, "spec.paused was set without tidegate".into()),
        (true, false, _) => (AuditAction::Resume, "spec.paused was cleared without tidegate".into()),
        (.., Some((key, _))) => (AuditAction::Edit, format!("the annotation {key} was set without tidegate")),
        _ => return,
    };
    let entry = AuditEntry {
        id: format!("edit-{}", latest.resource_version().unwrap_or_default()),
        time: exact_time(Timestamp::now()),
        action: Some(action),
        detail,
        ..AuditEntry::default()
    };
    hub.state.edits.lock().entry(namespace.clone()).or_default().push(about(latest, entry));
    wake(hub, &namespace);
}

fn about<K: Steered>(object: &K, entry: AuditEntry) -> AuditEntry {
    let kind = K::kind(&()).into_owned();
    let source = match kind.as_str() {
        "GitRepo" => Some(Source::GitRepo(Key::of(object))),
        "HelmOp" => Some(Source::HelmOp(Key::of(object))),
        _ => Source::of_bundle(object),
    };
    let git_repo = source.and_then(|source| source.repo()).unwrap_or_default().name;
    AuditEntry { kind, names: vec![object.name_any()], git_repo, ..entry }
}

/// An object with annotations that the trail is to take.
struct Annotated {
    resource: ApiResource,
    name: String,
    /// By key.
    entries: Vec<(String, AuditEntry)>,
}

fn annotated<K: Steered>(hub: &Hub, store: &Store<K>, namespace: &str) -> Vec<Annotated> {
    let read = |object: Arc<K>| {
        let entry = |(key, value): (&String, &String)| Some((key.clone(), about(&*object, audit::read(key, value)?)));
        let entries: Vec<_> = object.annotations().iter().filter_map(entry).collect();
        (!entries.is_empty() && hub.owns(&*object)).then(|| Annotated {
            resource: ApiResource::erase::<K>(&()),
            name: object.name_any(),
            entries,
        })
    };
    store.in_namespace(namespace).into_iter().filter_map(read).collect()
}

pub async fn reconcile(hub: Arc<Hub>, key: Key) -> Result<(), BoxError> {
    hub.until_current().await;
    let caches = &hub.caches;
    let namespace = key.namespace.as_str();
    let old = caches.trails.get(&key);
    let trail = old.as_ref().map(|old| old.spec.clone()).unwrap_or_default();
    let api_of =
        |object: &Annotated| Api::<DynamicObject>::namespaced_with(hub.client.clone(), namespace, &object.resource);
    let objects = [
        annotated(&hub, &caches.gitrepos, namespace),
        annotated(&hub, &caches.helmops, namespace),
        annotated(&hub, &caches.bundles, namespace),
        annotated(&hub, &caches.clusters, namespace),
    ];
    let objects: Vec<Annotated> = objects.into_iter().flatten().collect();

    let edits = hub.state.edits.lock().get(namespace).cloned().unwrap_or_default();
    let mut entries = edits.clone();
    if let Some(first) = objects.first() {
        let verified = are_names_checked(&api_of(first), &first.name).await?;
        let own = objects.iter().flat_map(|object| &object.entries);
        entries.extend(own.map(|(_, entry)| AuditEntry { verified, ..entry.clone() }));
    }
    for assignment in caches.assignments.in_namespace(namespace) {
        let Some(source) = hub.own_source(&Key::of(&*assignment)).map(|it| it.source()) else { continue };
        let requests = assignment.spec.requests.iter().rev();
        entries.extend(requests.filter_map(|handled| tidegate_plan::audit::of_promotion(&trail, &source, handled)));
    }

    let spec = tidegate_plan::audit::append(&trail, entries, Timestamp::now());
    if spec != trail {
        let api = Api::<AuditTrail>::namespaced(hub.client.clone(), namespace);
        // The write names the version that was read, since each shard adds to the same trail.
        caches.trails.remember(match old {
            Some(old) => {
                api.replace(TRAIL_NAME, &write::post_params(), &AuditTrail { metadata: old.metadata.clone(), spec })
                    .await?
            }
            None => api.create(&write::post_params(), &AuditTrail::new(TRAIL_NAME, spec)).await?,
        });
    }
    hub.state.edits.lock().retain(|_, waiting| {
        waiting.retain(|entry| !edits.contains(entry));
        !waiting.is_empty()
    });
    for object in &objects {
        let none: Map<String, Value> = object.entries.iter().map(|(key, _)| (key.clone(), Value::Null)).collect();
        let patch = Patch::Merge(json!({"metadata": {"annotations": none}}));
        found(api_of(object).patch_metadata(&object.name, &write::patch_params(), &patch).await)?;
    }
    Ok(())
}

/// That the admission policy exists does not show that it is enforced, so this tries a false name.
async fn are_names_checked(api: &Api<DynamicObject>, name: &str) -> kube::Result<bool> {
    let forged = Patch::Merge(json!({"metadata": {"annotations": {format!("{}test", labels::AUDIT_PREFIX): "\n"}}}));
    match api.patch_metadata(name, &PatchParams::default().dry_run(), &forged).await {
        Ok(_) => Ok(false),
        Err(error) if matches!(code(&error), Some(403 | 404 | 422)) => Ok(code(&error) == Some(422)),
        Err(error) => Err(error),
    }
}
