//! Notices when a ConfigMap or Secret that `valuesFrom` read has changed since the revision was applied.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::ApiResource;
use tidegate_api::ModifiedStatus;
use tidegate_model::Key;
use tidegate_model::base::object::is_secret;
use tidegate_plan::member::ValuesSource;

use crate::context::Agent;
use crate::member::{Objects, Watch};
use crate::render::values;

/// One source, under a watch of its own.
pub struct WatchedSource {
    source: ValuesSource,
    watch: Arc<Watch>,
    /// The resource version at which `has_changed` was found.
    read_at: Option<String>,
    has_changed: bool,
}

impl WatchedSource {
    pub fn new(agent: &Agent, deployment: &str, source: &ValuesSource) -> Self {
        let object = &source.object;
        let resource =
            if is_secret(object) { ApiResource::erase::<Secret>(&()) } else { ApiResource::erase::<ConfigMap>(&()) };
        let only = Key::new(&object.namespace, &object.name);
        let watch = agent.watches.join(&resource, Some(only), deployment);
        Self { source: source.clone(), watch, read_at: None, has_changed: false }
    }

    pub fn is_secret(&self) -> bool {
        is_secret(&self.source.object)
    }

    /// The entry for the status, if the source has changed.
    pub async fn change(&mut self, objects: &Objects) -> kube::Result<Option<ModifiedStatus>> {
        let version = self.watch.version_of(&self.source.object);
        if version.is_none() || version != self.read_at {
            self.has_changed = values::has_changed(objects, &self.source).await?;
            self.read_at = version;
        }
        if !self.has_changed {
            return Ok(None);
        }
        let patch =
            format!("since valuesFrom read its key {}; change forceSyncGeneration to deploy it", self.source.key);
        Ok(Some(ModifiedStatus { key: self.source.object.clone(), patch, ..ModifiedStatus::default() }))
    }
}
