//! Reads a chart's `valuesFrom` from ConfigMaps and Secrets on the member.

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::Api;
use serde_json::{Map, Value};
use tidegate_api::{KeyRef, Options, ResourceKey};
use tidegate_model::base::names::sha256_hex;
use tidegate_model::base::object::is_secret;
use tidegate_model::base::secrets::Masker;
use tidegate_model::manifest::chart::Chart;
use tidegate_model::targeting::merge;
use tidegate_plan::member::{Confinement, DeployError, Result, ValuesSource, WithContext};

use crate::member::Objects;

/// One key of a ConfigMap or Secret that `valuesFrom` names.
pub struct Reference<'a> {
    object: ResourceKey,
    key: &'a str,
    /// The revision's own copy of the object from the hub, which need not be applied yet.
    pub copy: Option<&'a Value>,
}

pub fn references<'a>(options: &'a Options, copies: &'a [Value]) -> Vec<Reference<'a>> {
    let mut references = Vec::new();
    for entry in &options.helm.values_from {
        for (kind, key_ref) in [("ConfigMap", &entry.config_map_key_ref), ("Secret", &entry.secret_key_ref)] {
            let Some(KeyRef { name, namespace, key }) = key_ref else { continue };
            // A copy from the hub is in the release's namespace, whichever the reference names.
            let uses_target = namespace.is_empty() || options.copies(kind, name);
            let namespace = if uses_target { options.target_namespace() } else { namespace }.into();
            references.push(Reference {
                object: ResourceKey { api_version: "v1".into(), kind: kind.into(), namespace, name: name.clone() },
                key: if key.is_empty() { "values.yaml" } else { key },
                copy: copies.iter().find(|copy| copy["kind"] == kind && copy["metadata"]["name"] == *name),
            });
        }
    }
    references
}

impl Reference<'_> {
    pub fn is_secret(&self) -> bool {
        is_secret(&self.object)
    }

    /// The error for a source that does not exist.
    pub fn absence(&self) -> DeployError {
        DeployError::Values(format!("valuesFrom: {} does not exist or has no key {}; create it", self.object, self.key))
    }

    /// Returns what was read, or `None` if the object or its key does not exist.
    pub async fn merge_into(
        &self,
        values: &mut Map<String, Value>,
        objects: &Objects,
        confinement: Option<&Confinement>,
        masker: &mut Masker,
    ) -> Result<Option<ValuesSource>> {
        let Self { object, key, copy } = self;
        if confinement.is_some_and(|confinement| !confinement.has(&object.namespace)) {
            return Err(DeployError::Values(format!(
                "valuesFrom: {object} is outside the namespaces to which a GitRepoRestriction confines the bundle; \
                 keep the values in one of those"
            )));
        }
        let bytes = match copy.map(|copy| copy["data"][key].as_str()) {
            Some(text) if is_secret(object) => text.and_then(|text| BASE64_STANDARD.decode(text).ok()),
            Some(text) => text.map(Into::into),
            None => read_key(objects, object, key).await.context(format!("valuesFrom: cannot read {object}"))?,
        };
        let Some(bytes) = bytes else { return Ok(None) };
        let more = merge::values_in(&bytes).map_err(|error| {
            let line = error.line.unwrap_or(1);
            let cause = if is_secret(object) { "it is not a map in YAML" } else { &error.message };
            DeployError::Values(format!("valuesFrom: line {line} of the key {key} of {object}: {cause}"))
        })?;
        if is_secret(object) {
            more.values().for_each(|value| masker.learn_strings(value));
        }
        merge::values(values, more);
        Ok(Some(ValuesSource { object: object.clone(), key: key.to_string(), sha256sum: sha256_hex(&bytes) }))
    }
}

/// Has `masker` withhold what the chart renders, if a Secret may go into that. `values` are the merged ones.
pub fn guard_render(masker: &mut Masker, chart: &Chart, values: &Map<String, Value>, references: &[Reference]) {
    if references.iter().any(Reference::is_secret) || chart.may_look_up_secrets_with(values) {
        masker.withhold_render_of(chart.files.keys().cloned().collect());
    }
}

/// Whether a source no longer holds what was read from it.
pub async fn has_changed(objects: &Objects, source: &ValuesSource) -> kube::Result<bool> {
    let bytes = read_key(objects, &source.object, &source.key).await?;
    Ok(bytes.is_none_or(|bytes| sha256_hex(bytes) != source.sha256sum))
}

async fn read_key(objects: &Objects, object: &ResourceKey, key: &str) -> kube::Result<Option<Vec<u8>>> {
    let client = objects.client.clone();
    if is_secret(object) {
        let secret = Api::<Secret>::namespaced(client, &object.namespace).get_opt(&object.name).await?;
        Ok(secret.and_then(|secret| Some(secret.data?.remove(key)?.0)))
    } else {
        let map = Api::<ConfigMap>::namespaced(client, &object.namespace).get_opt(&object.name).await?;
        Ok(map.and_then(|map| Some(map.data?.remove(key)?.into_bytes())))
    }
}
