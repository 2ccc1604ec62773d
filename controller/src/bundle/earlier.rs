//! Makes values for revisions that the Bundle no longer has: with the present copies of Secrets, or for a cluster that
//! joins a partition which still runs one.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use tidegate_api::LastReady;
use tidegate_model::base::object;
use tidegate_model::stored::DeploymentId;
use tidegate_model::stored::values::{self, PackedValues};
use tidegate_model::stored::versioned::Format;
use tidegate_model::variant::{ClusterTemplates, CopyRequest, DeploymentValues};
use tidegate_model::{ApiError, Key};
use tidegate_plan::bundle::{self, BundleSnapshot, Earlier, ResolveError, Rotated};
use tidegate_runtime::hub::read::{self, ReadError};
use tidegate_runtime::snapshot::targets::template_context;

use super::inputs::Copies;
use crate::hub::Hub;

/// What is known of one Bundle's earlier revisions, until a Secret that they copy changes.
#[derive(Default)]
pub struct EarlierValues {
    copies: Copies,
    /// By hash, those that a joining cluster has needed.
    templates: BTreeMap<String, Option<Arc<ClusterTemplates>>>,
    /// By deployment ID. `None` if its copies are current.
    rotated: BTreeMap<String, Option<Arc<Rotated>>>,
}

impl EarlierValues {
    /// Fills in `rotated` and `earlier` for each cluster of the snapshot.
    pub async fn complete(&mut self, hub: &Hub, snapshot: &mut BundleSnapshot) -> Result<(), ApiError> {
        if !self.copies.are_current(hub) {
            *self = Self::default();
        }
        let own = snapshot.key.namespace.clone();
        let mut in_use = BTreeMap::new();
        for index in 0..snapshot.clusters.len() {
            for id in bundle::ids_with_copies(snapshot, &snapshot.clusters[index]) {
                let cluster = &mut snapshot.clusters[index];
                let rotated = match in_use.get(&id).or(self.rotated.get(&id)).cloned() {
                    Some(known) => known,
                    None => self.rotate(hub, &own, &cluster.namespace, &id).await?,
                };
                cluster.rotated.extend(rotated.clone().map(|rotated| (id.clone(), rotated)));
                in_use.insert(id, rotated);
            }
        }
        self.rotated = in_use;
        let models = bundle::models(snapshot);
        self.templates.retain(|hash, _| models.iter().any(|(_, model)| model.spec.templates == *hash));
        for (index, model) in models {
            let mut deployment = model.live();
            if snapshot.resolved.rules.confine(&mut deployment.options).is_ok() {
                snapshot.clusters[index].earlier =
                    self.evaluate(hub, &own, &snapshot.clusters[index].key, deployment).await?;
            }
        }
        Ok(())
    }

    /// `own` is the Bundle's namespace, and `namespace` the cluster's.
    async fn rotate(
        &mut self,
        hub: &Hub,
        own: &str,
        namespace: &str,
        id: &str,
    ) -> Result<Option<Arc<Rotated>>, ApiError> {
        let Some(hash) = DeploymentId::values_in(id) else { return Ok(None) };
        let Some(old) = stored::<DeploymentValues>(hub, namespace, hash).await? else { return Ok(None) };
        let mut new = old.clone();
        for copy in new.copies.iter_mut().filter(|copy| object::is_secret(&object::key(copy))) {
            // If the original is gone, the cluster keeps its copy.
            if let Some(present) = self.copy(hub, own, &CopyRequest::of(copy)).await? {
                *copy = present;
            }
        }
        let packed = PackedValues::new(&new, &hub.content_key).ok().filter(|_| new != old);
        Ok(packed.map(|values| {
            Arc::new(Rotated { id: DeploymentId::without_values(id).with_values(&values.hash).as_str().into(), values })
        }))
    }

    /// `None` if the original is gone or may not be copied. That answer is kept, so a hub's passing fault must not give it.
    async fn copy(&mut self, hub: &Hub, own: &str, request: &CopyRequest) -> Result<Option<Value>, ApiError> {
        match self.copies.get(hub, own, request).await {
            Err(ResolveError::Transient(cause)) => Err(cause),
            copy => Ok(copy.ok()),
        }
    }

    /// Another cluster's deployment, with this cluster's values. `None` if those cannot be made.
    async fn evaluate(
        &mut self,
        hub: &Hub,
        own: &str,
        cluster: &Key,
        model: LastReady,
    ) -> Result<Option<Earlier>, ApiError> {
        let copied = &model.options.downstream_resources;
        let has_values = DeploymentId::values_in(&model.deployment_id).is_some();
        let templates = match model.templates.as_str() {
            // The controller of 0.2.0 stored none, so the values may have come from templates that are lost.
            "" if has_values => None,
            "" => Some(Arc::default()),
            hash => match self.templates.get(hash) {
                Some(known) => known.clone(),
                None => {
                    let read = stored(hub, own, hash).await?.map(Arc::new);
                    self.templates.entry(hash.into()).or_insert(read).clone()
                }
            },
        };
        let Some((templates, cluster)) = templates.zip(hub.caches.clusters.get(cluster)) else { return Ok(None) };
        let context = template_context(&cluster);
        let Ok(mut values) = tokio::task::block_in_place(|| templates.deployment_values(&context)) else {
            return Ok(None);
        };
        for resource in copied {
            let Ok(request) = CopyRequest::new(resource, &context) else { return Ok(None) };
            let Some(copy) = self.copy(hub, own, &request).await? else { return Ok(None) };
            values.copies.push(copy);
        }
        let id = DeploymentId::without_values(&model.deployment_id);
        if values == DeploymentValues::default() {
            return Ok(Some(Earlier {
                deployment: LastReady { deployment_id: id.as_str().into(), ..model },
                values: None,
            }));
        }
        Ok(PackedValues::new(&values, &hub.content_key).ok().map(|packed| Earlier {
            deployment: LastReady { deployment_id: id.with_values(&packed.hash).as_str().into(), ..model },
            values: Some(packed),
        }))
    }
}

/// `None` if the Secret is missing or damaged.
async fn stored<T: Format>(hub: &Hub, namespace: &str, hash: &str) -> Result<Option<T>, ApiError> {
    match read::values(&hub.client, namespace, hash).await {
        Ok(secret) => Ok(values::open(&secret).ok()),
        Err(ReadError::Invalid(_)) => Ok(None),
        Err(ReadError::Api { source, .. }) => Err(source),
    }
}
