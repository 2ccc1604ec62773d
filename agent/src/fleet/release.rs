//! The Helm release that Fleet made of a deployment, and which live objects belong to it.

use std::collections::BTreeSet;

use kube::Client;
use serde_json::Value;
use tidegate_api::ResourceKey;
use tidegate_model::base::limits;
use tidegate_model::base::object::{self, items, text};
use tidegate_model::manifest::chart::objects_in;
use tidegate_model::manifest::kinds;
use tidegate_model::manifest::order::is_hook;
use tidegate_plan::member::{DesiredObject, Release, Result};

use super::marks::{self, COPY_OF, RELEASE_NAME, RELEASE_NAMESPACE, SET_ID};
use crate::helm::history::History;
use crate::member::managers;

pub struct FleetRelease {
    pub release: Release,
    bundle: String,
    /// Fleet's last revision, decoded.
    pub latest: Value,
    /// That revision succeeded, and none has followed it.
    pub is_deployed: bool,
    /// The objects and hooks of the deployed revision and of any after it, newest first.
    manifests: Vec<(ResourceKey, Value)>,
}

impl FleetRelease {
    /// `None` if Fleet made no revision of the release for this bundle.
    pub async fn read(client: &Client, release: Release, bundle: &str) -> Result<Option<Self>> {
        let history = History::read(client, &release).await?;
        let mut revisions = history.decoded()?;
        revisions.retain(|revision| marks::on_chart(revision, marks::BUNDLE_ID) == Some(bundle));
        let is_deployed = |revision: &Value| revision["info"]["status"] == "deployed";
        let mut manifests = Vec::new();
        for revision in revisions[revisions.iter().rposition(is_deployed).unwrap_or_default()..].iter().rev() {
            for part in std::iter::once(revision).chain(items(revision, "/hooks")) {
                let objects = objects_in(text(part, "/manifest").as_bytes())?;
                manifests.extend(objects.into_iter().map(|manifest| (key_in(&release, &manifest), manifest)));
            }
        }
        let Some(latest) = revisions.pop() else { return Ok(None) };
        let is_deployed = is_deployed(&latest) && latest["version"].as_u64() == history.latest_number();
        Ok(Some(Self { release, bundle: bundle.into(), latest, is_deployed, manifests }))
    }

    pub fn number(&self) -> u64 {
        self.latest["version"].as_u64().unwrap_or_default()
    }

    /// `namespace/name:revision`, as a status shows it.
    pub fn revision_name(&self) -> String {
        format!("{}:{}", self.release, self.number())
    }

    pub fn manifest(&self, key: &ResourceKey) -> Option<&Value> {
        self.manifests.iter().find(|(stored, _)| is_same(stored, key)).map(|(_, manifest)| manifest)
    }

    pub fn objects(&self) -> impl Iterator<Item = (&ResourceKey, &Value)> {
        self.manifests.iter().filter(|(_, manifest)| !is_hook(manifest)).map(|(key, manifest)| (key, manifest))
    }

    pub fn hooks(&self) -> impl Iterator<Item = &ResourceKey> {
        self.manifests.iter().filter(|(_, manifest)| is_hook(manifest)).map(|(key, _)| key)
    }

    /// Annotations alone prove nothing, as operators copy them to their own objects. Nor does the manifest alone, as
    /// Fleet lets a later bundle take an object.
    pub fn owns(&self, key: &ResourceKey, live: &Value) -> bool {
        let annotations = &live["metadata"]["annotations"];
        let is_in_release =
            annotations[RELEASE_NAME] == self.release.name && annotations[RELEASE_NAMESPACE] == self.release.namespace;
        let is_in_no_release = annotations[RELEASE_NAME].is_null()
            && managers::entries(live).iter().any(|entry| managers::is_of(entry, marks::MANAGER));
        match self.manifest(key) {
            Some(manifest) => {
                is_in_release
                    || (is_in_no_release && annotations[SET_ID] == manifest["metadata"]["annotations"][SET_ID])
            }
            // What a chart has in `crds/` is in no manifest, and neither is a copy from the hub.
            None if object::is_crd(key) => is_in_no_release && annotations[SET_ID].is_null(),
            None => live["metadata"]["labels"][COPY_OF] == self.bundle,
        }
    }

    /// Its objects that are not among `desired`.
    pub fn unclaimed(&self, desired: &[DesiredObject]) -> Vec<ResourceKey> {
        let keys = self.objects().map(|(key, _)| key);
        let sorted: BTreeSet<_> = keys.filter(|key| !desired.iter().any(|object| is_same(key, &object.key))).collect();
        sorted.into_iter().take(limits::ORPHANS).cloned().collect()
    }
}

/// A manifest with no namespace is in the release's.
fn key_in(release: &Release, manifest: &Value) -> ResourceKey {
    let mut key = object::key(manifest);
    if kinds::is_namespaced(&key) == Some(false) {
        key.namespace.clear();
    } else if key.namespace.is_empty() {
        key.namespace.clone_from(&release.namespace);
    }
    key
}

/// A stored key has a namespace even if its custom kind is cluster-scoped. Only `desired` shows the real scope.
fn is_same(stored: &ResourceKey, desired: &ResourceKey) -> bool {
    stored.name == desired.name
        && stored.kind == desired.kind
        && stored.group() == desired.group()
        && (desired.namespace.is_empty() || stored.namespace == desired.namespace)
}
